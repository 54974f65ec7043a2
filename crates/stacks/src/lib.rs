//! Stacks of the calling process, without ptrace.

#![allow(dead_code)]
mod arch;
mod call_path;
mod images;
mod memory;
mod modules;
mod os;
pub mod python;
mod unwind;

pub use arch::{frame_pointer, thread_pointer};
pub use call_path::{CallPath, Check, call_path};
pub use images::loaded_module_paths;
pub use modules::ModuleTable;

pub fn start_observer(_mailbox: &'static record::mailbox::Mailbox) {}
pub fn init_begins() {}
pub fn init_ends() {}
pub fn mpi_finalized() {}
pub fn forked_child() {}
