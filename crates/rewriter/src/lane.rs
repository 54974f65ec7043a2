//! A thread's memory, which copies reach through the GS register.

use crate::SiteId;

pub const MOST_SITES: u32 = 1 << 21;

/// Accesses of one site at `first`, `first + stride` and so on, up to but without `next`. With a stride of 0 there is
/// one, at `first`. In the log, a run whose `first` is 0 has none, and tells that its site has become active.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub next: usize,
    pub first: usize,
    pub stride: isize,
    /// The lane's path when the run began.
    pub path: u32,
    pub site: SiteId,
}

/// Each active site has an open run. An access that does not continue it moves it to the log, and opens another.
pub struct Lane {}

impl Lane {
    /// Only the pages that are used take memory. Dropping it gives them back.
    pub fn new() -> std::io::Result<Self> {
        todo!()
    }

    /// Makes it the calling thread's.
    pub fn attach(&self) {
        todo!()
    }

    /// Any thread may read it while the lane's own goes on, but not while the log is cleared.
    pub fn log(&self) -> &[Run] {
        todo!()
    }

    /// Only for its own thread.
    pub fn clear_log(&self) {
        todo!()
    }

    /// Ends the site's open run, and leaves it inactive. Only for its own thread.
    pub fn close(&self, _site: SiteId) -> Run {
        todo!()
    }

    /// The open run as it is or has been, never torn, for any thread. `None` if it keeps changing.
    pub fn peek(&self, _site: SiteId) -> Option<Run> {
        todo!()
    }

    /// The sum of a random number for each call that copies are making, and of what it was set to.
    pub fn path(&self) -> u32 {
        todo!()
    }

    pub fn set_path(&self, _path: u32) {
        todo!()
    }

    /// Whether watched code has reached thread-local storage since this was last cleared.
    pub fn has_used_thread_locals(&self) -> bool {
        todo!()
    }

    pub fn clear_thread_locals(&self) {
        todo!()
    }
}

/// Spares [`crate::Host::name_path`] this path, until another takes its place in a table that all lanes share.
pub fn mark_known(_path: u32) {
    todo!()
}

/// Whether [`mark_known`] holds for it.
pub fn is_known(_path: u32) -> bool {
    todo!()
}
