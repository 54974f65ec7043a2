//! The call log that `check` keeps: each rank's communication, in order.
//!
//! Programs repeat themselves. A step is defined once and named by its slot from then on, and a
//! stretch that repeats earlier steps costs nothing until it ends. The probe writes tokens into a
//! ring, the agent carries them to the run folder in chunks, and the model reads them back as steps.

mod reader;
mod ring;
mod step;
#[cfg(test)]
mod tests;
mod writer;

use serde::{Deserialize, Serialize};

pub use reader::{Next, Reader, Repetition};
pub use ring::Ring;
pub use step::*;
pub use writer::Writer;

/// Steps that have a definition at one time.
const SLOTS: usize = 16 << 10;
/// The longest loop, in steps, that is stored as a repetition.
const WINDOW: usize = 32 << 10;

/// Stored with `postcard`, so a new field needs a new format version, as does a variant that is not added last.
#[derive(Serialize, Deserialize)]
enum Token {
    /// After `copied` more steps, each equal to the one a distance before it, comes the step in `slot`.
    /// From there on the distance is the new one.
    Step {
        copied: u64,
        slot: u16,
        distance: u16,
        definition: Option<Step>,
    },
    Pattern(Pattern),
}

/// A stretch of one process's log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    pub process: crate::ProcessKey,
    /// Where `bytes` lie in the log.
    pub offset: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The log holds at least this many steps.
    pub steps: u64,
    /// The rest of the log is lost.
    pub is_cut: bool,
}

/// The slots of the last steps.
struct History {
    slots: Box<[u16]>,
    steps: u64,
}

impl History {
    fn new() -> Self {
        Self { slots: vec![0; WINDOW].into(), steps: 0 }
    }

    #[inline(always)]
    fn back(&self, distance: u16) -> u16 {
        self.slots[(self.steps as usize).wrapping_sub(distance.into()) % WINDOW]
    }

    #[inline(always)]
    fn push(&mut self, slot: u16) {
        self.slots[self.steps as usize % WINDOW] = slot;
        self.steps += 1;
    }
}
