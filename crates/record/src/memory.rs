//! Where the memory lies that a program hands to MPI. No content is recorded.

use serde::{Deserialize, Serialize};

/// An address in terms that debug information can name. `module` is as in [`crate::Frame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Spot {
    Static { module: u32, address: u64 },
    Stack(StackSpot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackSpot {
    pub module: u32,
    /// The call that the frame's function is making.
    pub call: u64,
    /// The address less the frame's canonical frame address, at which the frame ends.
    pub from_cfa: i64,
    /// The same from its stack pointer, and from its frame pointer's register.
    pub from_sp: i64,
    pub from_fp: Option<i64>,
}

impl Spot {
    pub fn module(&self) -> u32 {
        match *self {
            Self::Static { module, .. } | Self::Stack(StackSpot { module, .. }) => module,
        }
    }
}
