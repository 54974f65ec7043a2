//! Stacks of the calling process, without ptrace.
//!
//! This code runs inside somebody else's program, and must leave it as it would have been: no sleep
//! is shortened, no descriptor stays open, no read can fault, and every wait has a bound.
//!
//! - [`call_path`] unwinds the calling thread once, and says how to recognise the path again.
//! - [`start_observer`] starts a thread that answers requests for the stacks of all others.
//! - From [`init_ends`] on, a fatal signal leaves its cause and the stacks in the mailbox.
//! - [`debugging`] admits a debugger, or waits for one.
//! - [`outside`] reads another process with the same unwinder. It alone uses ptrace.
//! - [`python`] reads the interpreter's frames.
//! - [`hide_unbacked_exports`] keeps a preloaded library from claiming functions that nothing implements.

mod arch;
mod call_path;
pub mod debugging;
mod emulator;
mod ending;
pub mod heap;
mod images;
mod linkage;
mod look;
mod memory;
mod modules;
mod observer;
mod os;
pub mod outside;
pub mod python;
pub mod rewritten;
mod unwind;

pub use arch::{frame_pointer, thread_pointer};
pub use call_path::{CallPath, Check, LiveFrame, call_path, has_frame_record, live_frames, live_frames_at};
pub use ending::{unwatch_signals, watch_signals};
pub use images::{Image, Images, in_load_order as loaded_images, loaded_module_paths, loader_generation};
pub use linkage::{Import, hide_unbacked_exports};
pub use memory::copy as copy_memory;
pub use modules::ModuleTable;
pub use observer::{spawn_unlisted, sweep_with};
pub use os::own_stack;
use record::mailbox::Mailbox;

/// Answers the mailbox's requests from now on, and records `exit` there. Only the first call counts.
pub fn start_observer(mailbox: &'static Mailbox) {
    observer::start(mailbox);
    ending::watch_exit();
}

/// Threads that appear from now until [`init_ends`] are marked as born in `MPI_Init`.
pub fn init_begins() {
    look::births::begin();
    python::allow_looks();
}

/// Also puts the handlers of fatal signals in front of those that MPI has just installed.
pub fn init_ends() {
    look::births::end();
    ending::watch_signals();
}

/// From now on, `exit` is recorded without a stack.
pub fn mpi_finalized() {
    observer::expect_end();
}

/// To be called in the child of a `fork`, which has no observer and no right to the mailbox.
pub fn forked_child() {
    observer::disown();
}
