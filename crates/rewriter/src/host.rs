//! What the rewriter asks of the detector, and what it tells it.

use std::ops::Range;

pub use symbols::{Atomicity, SourceLine};

/// Every call comes on a stack of the lane's own, with all of the program's registers and its `errno` saved.
///
/// The questions and `note_uncovered` come under the lock that [`crate::entry`] and [`crate::forget`] take.
/// `drain` and `name_path` may come as a loop begins, whose runs must stay open: they do not close sites.
pub trait Host: Sync {
    /// Asked once for each address that a copy calls or jumps to, unless by a direct jump within its function.
    fn treatment(&self, target: usize) -> Treatment;
    /// Asked about the instructions that access memory in watched code, while it is copied.
    fn source(&self, instruction: usize) -> SourceLine;
    /// Whether the function waits on a condition variable. A loop around it reads under a lock, and does not poll.
    fn awaits_condition(&self, _function: usize) -> bool {
        false
    }
    /// The calling thread's log is full. It is cleared afterwards, if this has not done so.
    fn drain(&self);
    /// A run has begun under a path for which [`crate::mark_known`] has not been called, or not lately.
    fn name_path(&self, path: u32, at: &Context);
    /// An instruction that orders threads. It is not logged. `address` is 0 for a fence.
    fn synchronise(&self, step: Step, site: SiteId, address: usize, at: &Context);
    /// The function at this address runs as it is.
    fn note_uncovered(&self, function: usize, why: &'static str);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It runs as it is.
    Native,
    /// This function runs in its stead, as it is.
    Redirect(usize),
    /// It is copied, so that what it calls is too, but only its locked instructions and fences are told.
    Follow(Module),
    Watch(Module),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// It begins with the ELF header, which leads to the read-only segments and the GOT.
    pub range: Range<usize>,
    pub code: Range<usize>,
    pub eh_frame_hdr: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Before a store or an update.
    Release,
    /// After a load, or after an update whose result may be used.
    Acquire,
    /// After a load with which a loop of [`Atomicity::Unknown`] code polls, when the loop ends.
    Poll,
    Fence,
}

/// The program's registers, enough to unwind from.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// Within the original instruction.
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

/// Below [`crate::MOST_SITES`].
pub type SiteId = u32;

/// An operand in memory, or adjacent ones of one line that are logged together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// Of the original instruction.
    pub address: usize,
    /// The first of the sites that the compiler has made of one expression, as by unrolling a loop.
    pub expression: SiteId,
    /// The bytes of each access.
    pub width: u16,
    pub writes: bool,
    pub is_atomic: bool,
    /// A scalar load or store in [`Atomicity::Unknown`] code, which is how an atomic one would look too.
    pub may_be_atomic: bool,
    /// A load of which all or a part may go unused, so the source need not read those bytes.
    pub is_speculative: bool,
}
