//! What is recorded about a rank, and the two places where it is kept: a shared-memory segment
//! while the rank lives, and the run folder.
//!
//! The types re-exported here are stored as MessagePack arrays. To keep old run folders readable,
//! add a field only at the end of its struct, with `#[serde(default)]`, and never rename a variant.

#[macro_use]
mod coded;

pub mod blocks;
pub mod choices;
mod code;
mod fault;
#[cfg(feature = "folder")]
pub mod folder;
pub mod hold;
pub mod log;
pub mod mailbox;
pub mod memory;
pub mod node;
mod process;
pub mod races;
mod recording;
pub mod segment;
pub mod sketch;
pub mod trace;
pub mod variables;
pub mod watcher;

pub use code::*;
pub use fault::*;
pub use process::*;
pub use recording::*;
