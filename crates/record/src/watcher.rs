//! What the probe tells the race detector of MPI's calls, and of the memory that MPI may touch between them.

use crate::blocks::Blocks;

/// An MPI call in progress on the calling thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MpiCall {
    /// The frame record of its wrapper, which must still run.
    pub frame: *const usize,
    pub site: u16,
    /// It may order this thread with others.
    pub communicates: bool,
    /// MPI may keep some of the program's memory beyond it.
    pub keeps_memory: bool,
    /// It was made from a callback of MPI's.
    pub is_nested: bool,
}

/// What a call does with some memory, at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Use {
    pub blocks: Blocks,
    /// The call that was given the buffer.
    pub site: u16,
    pub writes: bool,
}

/// An instruction or a library function that has touched a window.
#[repr(C)]
pub struct WindowAccess<'a> {
    /// Stands for the calls.
    pub origin: u64,
    pub writes: bool,
    /// Sorted, and apart: each first byte and the one past the last.
    pub ranges: &'a [(i64, i64)],
}

/// The detector's side. The two libraries come from one build, so they lay it out alike. No method unwinds.
pub trait Watcher: Sync {
    /// Examines what the thread has done before the call. Returns whether other threads may run beside it.
    ///
    /// # Safety
    /// `frame` is as in [`MpiCall`].
    unsafe fn enter(&self, frame: *const usize) -> bool;

    /// The call is about to reach MPI.
    ///
    /// # Safety
    /// See [`MpiCall::frame`].
    unsafe fn depart(&self, call: MpiCall, uses: &[Use]);

    /// The call is about to return.
    ///
    /// # Safety
    /// See [`MpiCall::frame`].
    unsafe fn leave(&self, call: MpiCall, uses: &[Use]);

    /// Memory that MPI has allocated goes back to it.
    fn forget(&self, start: usize, end: usize);

    // Only the rest are called under the probe's lock. They take no lock whose holder could wait for that.

    /// MPI keeps a buffer until [`Self::take_back`]. The footprint is sorted, and relative to `base`.
    fn lend(&self, flight: u32, site: u16, writes: bool, base: usize, footprint: &[Blocks]);

    fn take_back(&self, flight: u32);

    /// All the memory that other ranks can reach from now on, as sorted ranges that lie apart.
    fn expose(&self, ranges: &[(i64, i64)]);

    /// Hands over what has been examined since the last time. `take` must not unwind.
    fn take_window_accesses(&self, take: &mut dyn FnMut(WindowAccess));

    /// Fills in addresses within an origin's instruction and calls, innermost first, and returns their count.
    fn calls(&self, origin: u64, room: &mut [usize]) -> usize;
}
