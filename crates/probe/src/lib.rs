//! The library that ranks preload. It records every MPI call in shared memory, before making it.
//!
//! It runs inside other people's programs, and in every shell and launcher on the way to them, so:
//! it records nothing until MPI starts, or under `races` a thread; it links no MPI; it never sends a message, waits for the agent
//! or follows a handle that MPI has not accepted; and when it fails it stops recording and keeps
//! forwarding. Only its [`stage`], under `stress` and `replay`, alters calls.

mod absent;
mod bindings;
mod check;
mod debugging;
mod entry;
mod hooks;
mod library;
mod lifecycle;
mod loader;
mod races;
mod recorder;
mod shared;
mod stage;
mod thread;
mod variables;
mod visit;

// Each wrapper's contract is that of its procedure in the MPI standard.
#[allow(clippy::missing_safety_doc, clippy::unnecessary_cast, clippy::useless_conversion, unused_variables)]
mod wrappers {
    use std::mem::transmute;

    use record::{BridgeKind, OperationKind, Wait};
    use stacks::frame_pointer;

    use crate::check;
    use crate::entry::Entry;
    use crate::hooks::*;
    use crate::lifecycle::{self, Abort, Finalize, Init};
    use crate::thread::Thread;
    use crate::variables::usage::{self, Thing};
    use crate::visit::{Standing, intercept, intercept_usual, query};

    include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
}
