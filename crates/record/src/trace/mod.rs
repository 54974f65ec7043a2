//! What `trace` keeps: every call of every thread, with its times.
//!
//! Each thread writes a lane of two byte streams. *Events* say what was called and what it did; they repeat as the
//! program does, so they compress to almost nothing. *Times* are the clock's steps between entries and exits. A lane is
//! cut into blocks that can be read alone. The probe writes into shared [`Pages`], and the agent compresses them as
//! they are, so it holds nothing that its death could lose.

mod clock;
mod decoder;
mod events;
mod pages;
mod pen;

pub use clock::{Anchor, Clock, nanoseconds};
pub use decoder::{Batch, Block, Call, CallKind, Decoder, Note};
pub use events::{NUMBER_END, pack, unpack};
pub use pages::{DEFINITIONS_LANE, LARGEST_STRETCH, Pages, SAMPLES_LANE, Stretch};
pub use pen::{Departure, Pen};

use crate::Needs;

/// Names an operation from the call that begins it to the one that ends it. Numbers are used again.
pub type Request = u16;
/// The operation ends with the call that begins it.
pub const BLOCKING: Request = Request::MAX;
/// The operation outlasts its call, but its end will not be seen.
pub const UNTRACKED: Request = 0;

coded_enum! {
    pub enum Role {
        /// Only the call's arguments: nothing is matched with it.
        Mention,
        Send,
        Receive,
        Probe,
        PartitionedSend,
        PartitionedReceive,
        Collective,
        /// A start of a persistent collective. Its tag tells which of the scope's.
        Round,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub role: Role,
    pub needs: Needs,
    /// Counts the scopes that the process has defined, from 1; 0 for none.
    pub scope: u32,
    /// The destination, source, root or target, as a rank in the scope; or [`crate::NO_PEER`] and its kin.
    pub peer: i32,
    pub tag: i32,
    /// A receive's room, not its message's size. May be [`crate::UNKNOWN_BYTES`].
    pub bytes: u64,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// A wildcard's source and tag.
    Matched(i32, i32),
    Cancelled,
    /// It was freed, and completes unseen.
    Forgotten,
}
