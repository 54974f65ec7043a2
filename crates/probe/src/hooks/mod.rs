//! What each kind of call records. The wrappers build these from their arguments; see `codegen/roles.rs`.

mod collectives;
mod completion;
mod constructors;
mod local;
mod messages;
mod persistent;
mod probes;
mod statuses;
mod windows;

pub use collectives::*;
pub use completion::*;
pub use constructors::*;
pub use local::*;
pub use messages::*;
pub use persistent::*;
pub use probes::*;
pub use statuses::*;
pub use windows::*;

use crate::library::element;
use crate::recorder::Call;

/// The handle behind a pointer argument; `None` for a null pointer, which MPI will reject.
#[inline(always)]
fn handle_behind(call: &Call, pointer: usize) -> Option<u64> {
    // SAFETY: the hooks pass only arguments that point to a handle.
    (pointer != 0).then(|| unsafe { call.mpi.handle_at(pointer, 0) } as u64)
}

/// An integer result of a call that has succeeded.
#[inline(always)]
fn result(pointer: usize) -> i32 {
    // SAFETY: MPI has just written it.
    unsafe { element(pointer, 0) }
}
