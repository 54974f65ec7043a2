//! What `races` adds to a segment: an append-only list of what the detector has found.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use crate::mailbox::copy_out;
use crate::races::Observation;

/// An observation takes one or two KiB.
pub const OBSERVATION_BYTES: usize = 2 << 20;

#[repr(C)]
pub struct Observations {
    length: AtomicUsize,
    bytes: [AtomicU8; OBSERVATION_BYTES],
}

impl Observations {
    /// Takes MessagePack; false if there is no room. Only one thread at a time may call this.
    pub fn append(&self, encoded: &[u8]) -> bool {
        let start = self.length.load(Ordering::Relaxed);
        let Some(room) = self.bytes.get(start..start + encoded.len()) else { return false };
        room.iter().zip(encoded).for_each(|(place, &byte)| place.store(byte, Ordering::Relaxed));
        self.length.store(start + encoded.len(), Ordering::Release);
        true
    }

    /// Those beyond `position`, which is moved to the end.
    pub(super) fn read_from(&self, position: &mut usize) -> Vec<Observation> {
        let bytes = copy_out(self.bytes.get(*position..self.length.load(Ordering::Acquire)).unwrap_or_default());
        *position += bytes.len();
        let mut rest = bytes.as_slice();
        std::iter::from_fn(|| rmp_serde::from_read(&mut rest).ok()).collect()
    }
}
