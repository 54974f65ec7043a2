//! A rank that waits for a debugger.

use serde::{Deserialize, Serialize};

/// Set under `--hold`.
pub const HOLD_VARIABLE: &str = "MPISCOPE_HOLD";
/// The probe's `int` that a debugger clears, so that the rank goes on once it is continued.
pub const HELD_SYMBOL: &str = "mpiscope_held";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The thread that waits.
    pub tid: u32,
    pub mishap: Mishap,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mishap {
    /// An MPI error or a finding, in words: "MPI_Send failed: invalid rank".
    Told(String),
    Signal(i32),
}
