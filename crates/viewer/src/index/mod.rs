//! Sums over time, at every scale.
//!
//! A lane's calls, messages, waits and steps of the critical path are each a [`Series`]: trees whose leaves cover
//! about a hundred of them, and whose every node holds their [`Tally`] by kind. A query descends until a node is
//! narrower than a pixel. Beneath a leaf, calls are read from the trace; the rest is stored as [`Link`]s.

mod calls;
mod file;
mod links;
mod numbers;
mod replayed;
mod tally;
mod tree;

pub use calls::{CallKey, Calls, State, index_calls, read_leaf, read_states, survey_calls};
pub use file::{Appender, Stored};
pub use links::{Link, survey_links};
pub use replayed::{Message, Replayed, Step, WAIT_KINDS, Wait, index_replay};
pub use tally::{Tallies, Tally};
pub use tree::{Forest, Node, Series};

/// Is part of every cached file's name. Raise it with any change to what the index holds.
pub const FORMAT: u32 = 1;

/// What a survey of some time finds.
pub enum Part<'a, T> {
    Summary(&'a Node<'a>),
    Exact(&'a T),
}
