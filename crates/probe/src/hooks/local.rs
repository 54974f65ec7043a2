//! Calls that involve no other rank, as far as the recording can tell.

use record::Wait;

use super::handle_behind;
use crate::library::Mpi;
use crate::recorder::{Call, pause_trace};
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

/// One of the questions that any thread may ask at any time. Only a trace records them.
pub struct Query;

impl Hook for Query {
    fn before(&mut self, _: &mut Call) -> Wait {
        Wait::Local
    }

    fn is_idle(&self) -> bool {
        true
    }

    fn is_allowed_anywhere(&self) -> bool {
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

/// `MPI_Pcontrol`, with its level: 0 pauses the trace, 2 only asks for a flush, and negative ones are other tools'.
pub struct Control(pub i32);

impl Hook for Control {
    fn prepare(&mut self, _: &Mpi) {
        if self.0 == 1 || self.0 > 2 {
            pause_trace(false);
        }
    }

    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        if self.0 >= 0 && self.0 != 2 {
            call.trace(|pen| pen.control(self.0 == 0));
        }
        if self.0 == 0 {
            pause_trace(true);
        }
        Wait::Local
    }
}

/// A one-sided or file access: its hook, its count and its datatype, whose size only a trace keeps.
pub struct Moving<H>(pub H, pub i64, pub usize);

impl<H: Hook> Hook for Moving<H> {
    fn prepare(&mut self, mpi: &Mpi) {
        self.0.prepare(mpi);
    }

    fn before(&mut self, call: &mut Call) -> Wait {
        let wait = self.0.before(call);
        if call.is_traced {
            let bytes = call.bytes(self.1, self.2);
            call.trace(|pen| pen.amount(bytes));
        }
        wait
    }

    fn inspect(&mut self, mpi: &Mpi) {
        self.0.inspect(mpi);
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        self.0.after(call, succeeded);
    }
}
