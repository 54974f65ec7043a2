//! Stacks of the calling process, without ptrace.

mod arch;
pub mod python;

pub use arch::{frame_pointer, thread_pointer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    pub slot: *const usize,
    pub value: usize,
}
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallPath {
    pub returns: Vec<usize>,
    pub checks: Vec<Check>,
}

/// # Safety
/// `frame` is a live frame record of the calling thread.
pub unsafe fn call_path(frame: *const usize, _max_frames: usize, _max_checks: usize) -> CallPath {
    // SAFETY: a frame record's second word is its return address.
    CallPath { returns: vec![unsafe { *frame.add(1) }], checks: Vec::new() }
}

#[derive(Default)]
pub struct ModuleTable {
    modules: Vec<record::Module>,
}

impl ModuleTable {
    pub fn frame(&mut self, _address: usize) -> Option<record::Frame> {
        todo!()
    }
    pub fn modules(&self) -> &[record::Module] {
        &self.modules
    }
}

pub fn loaded_module_paths() -> Vec<std::ffi::CString> {
    todo!()
}
pub fn start_observer(_mailbox: &'static record::mailbox::Mailbox) {}
pub fn init_begins() {}
pub fn init_ends() {}
pub fn mpi_finalized() {}
pub fn forked_child() {}
