//! Carries a log from its rank to the agent. It follows the segment in the same file.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::Chunk;

/// A rank waits this long for room, and then gives up its log.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_micros(500);

/// All zeros when empty.
#[repr(C, align(64))]
pub struct Ring<const BYTES: usize = { 2 << 20 }> {
    /// The rank raises these two; `steps` last, so that it never counts a step whose token is unwritten.
    steps: AtomicU64,
    written: AtomicU64,
    is_cut: AtomicBool,
    /// The agent raises this.
    taken: AtomicU64,
    bytes: [AtomicU8; BYTES],
}

impl<const BYTES: usize> Ring<BYTES> {
    #[inline(always)]
    pub fn count(&self, steps: u64) {
        self.steps.store(steps, Ordering::Release);
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Acquire)
    }

    /// Ends the log. Either side may.
    pub fn cut(&self) {
        self.is_cut.store(true, Ordering::Release);
    }

    pub(super) fn is_cut(&self) -> bool {
        self.is_cut.load(Ordering::Acquire)
    }

    /// Writes as much more of `whole` as fits at once. Returns whether all of it has been written.
    pub fn offer(&self, whole: &[u8]) -> bool {
        let written = self.written.load(Ordering::Relaxed);
        let room = BYTES.saturating_sub(written.wrapping_sub(self.taken.load(Ordering::Acquire)) as usize);
        let rest = whole.get(written as usize..).unwrap_or_default();
        self.write(&rest[..room.min(rest.len())]);
        rest.len() <= room
    }

    pub(crate) fn write(&self, mut bytes: &[u8]) {
        let (mut written, mut deadline) = (self.written.load(Ordering::Relaxed), None);
        while !bytes.is_empty() && !self.is_cut() {
            let room = BYTES.saturating_sub(written.wrapping_sub(self.taken.load(Ordering::Acquire)) as usize);
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            for &byte in now {
                self.bytes[written as usize % BYTES].store(byte, Ordering::Relaxed);
                written += 1;
            }
            self.written.store(written, Ordering::Release);
            bytes = later;
            if room > 0 {
                deadline = None;
            } else if Instant::now() < *deadline.get_or_insert_with(|| Instant::now() + PATIENCE) {
                std::thread::sleep(PAUSE);
            } else {
                self.cut();
            }
        }
    }

    /// Moves what is new into the chunk, which may hold what came just before. Returns the share of
    /// the ring that was in use.
    pub fn take(&self, chunk: &mut Chunk) -> f32 {
        (chunk.is_cut, chunk.steps) = (self.is_cut(), self.steps.load(Ordering::Acquire));
        let (taken, written) = (self.taken.load(Ordering::Relaxed), self.written.load(Ordering::Acquire));
        let length = written.saturating_sub(taken).min(BYTES as u64);
        if chunk.bytes.is_empty() {
            chunk.offset = taken;
        }
        chunk.bytes.extend((taken..taken + length).map(|at| self.bytes[at as usize % BYTES].load(Ordering::Relaxed)));
        self.taken.store(taken + length, Ordering::Release);
        length as f32 / BYTES as f32
    }
}

impl Ring {
    /// An empty ring that is never freed, for a log that stays in one process.
    pub fn leaked() -> &'static Self {
        // SAFETY: the layout is not empty, and zeros are a valid ring.
        unsafe { std::alloc::alloc_zeroed(std::alloc::Layout::new::<Self>()).cast::<Self>().as_ref() }.expect("memory")
    }
}
