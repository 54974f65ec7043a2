//! Calls that involve no other rank, as far as the recording can tell.

use record::Wait;

use super::handle_behind;
use crate::library::Mpi;
use crate::recorder::Call;
use crate::visit::Hook;

/// A question about a local object. Only its site is kept, in case MPI aborts in it.
pub struct Inquiry;

impl Hook for Inquiry {
    fn before(&mut self, _: &mut Call) -> Wait {
        Wait::Local
    }

    fn is_idle(&self) -> bool {
        true
    }
}

/// Any other call, with what it waits for.
pub struct Other(pub Wait);

impl Hook for Other {
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        self.0
    }

    fn after(&mut self, call: &mut Call, _: bool) {
        if self.0 != Wait::Local {
            call.progress();
        }
    }
}

/// A call that leaves a datatype ready for use.
pub struct NewType {
    pointer: usize,
    size: Option<u64>,
}

impl NewType {
    pub fn new(pointer: usize) -> Self {
        Self { pointer, size: None }
    }
}

impl Hook for NewType {
    fn before(&mut self, _: &mut Call) -> Wait {
        Wait::Local
    }

    fn inspect(&mut self, mpi: &Mpi) {
        // SAFETY: the call has succeeded, so the argument points to a datatype.
        self.size = mpi.type_size(unsafe { mpi.handle_at(self.pointer, 0) });
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if let Some(datatype) = handle_behind(call, self.pointer).filter(|_| succeeded) {
            call.set_type_size(datatype as usize, self.size);
        }
    }
}

/// `MPI_Type_free`, with the pointer to its datatype.
pub struct FreeType(pub usize);

impl Hook for FreeType {
    fn before(&mut self, call: &mut Call) -> Wait {
        if let Some(datatype) = handle_behind(call, self.0) {
            call.set_type_size(datatype as usize, None);
        }
        Wait::Local
    }
}
