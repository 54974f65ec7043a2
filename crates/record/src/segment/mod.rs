//! A rank's shared-memory segment: the probe writes it, the agent reads it.

use std::io;
use std::path::Path;

use crate::Process;
use crate::mailbox::Mailbox;

/// Bytes in a segment's file.
pub const SIZE: usize = 4 << 20;

/// The few counters that tell whether a rank is moving. Reading them touches two cache lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pulse {
    pub version: u64,
    pub progress: u64,
    pub failed_polls: u64,
    pub inside_mpi: bool,
    /// Some thread is in a call that waits for other ranks.
    pub blocked: bool,
}

pub struct Reader;

impl Reader {
    /// Maps a segment whose probe has finished setting it up.
    pub fn open(_path: &Path) -> io::Result<Self> { todo!() }
    pub fn pulse(&self) -> Pulse { todo!() }
    pub fn mailbox(&self) -> &Mailbox { todo!() }
    /// Everything but `watch` and `stacks`, which are the agent's to fill.
    pub fn read(&mut self) -> Process { todo!() }
}
