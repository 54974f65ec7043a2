//! The clocks through which threads tell each other of their past: one for each lock, atomic variable and the like.
//!
//! They are a fixed table, so a million locks cost no more than a thousand. Two that share a clock can hide a race.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::clock::Clock;
use crate::spin::Spin;
use crate::thread::Turn;

const TABLE_BITS: u32 = 13;

#[inline(always)]
pub fn at(key: usize) -> &'static Spin<Clock> {
    static TABLE: std::sync::LazyLock<Box<[Spin<Clock>]>> =
        std::sync::LazyLock::new(|| (0..1 << TABLE_BITS).map(|_| Spin::default()).collect());
    &TABLE[key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - TABLE_BITS)]
}

/// An order whose two ends cannot be paired, so each acquire follows all releases.
pub struct Commons {
    is_used: AtomicBool,
    clock: Spin<Clock>,
}

pub static FENCES: Commons = Commons::new();
/// Pipes, sockets and other descriptors.
pub static MESSAGES: Commons = Commons::new();
/// Of detached tasks.
pub static EVENTS: Commons = Commons::new();

impl Commons {
    pub const fn new() -> Self {
        Self { is_used: AtomicBool::new(false), clock: Spin::new(Clock::EMPTY) }
    }

    /// See [`Turn::release_from`].
    pub fn release_from(&self, turn: &mut Turn, is_from_copy: bool) {
        self.is_used.store(true, Relaxed);
        turn.release_from(&self.clock, is_from_copy);
    }

    #[inline]
    pub fn acquire(&self, turn: &mut Turn) {
        if self.is_used.load(Relaxed) {
            turn.acquire(&self.clock);
        }
    }
}

impl Turn<'_> {
    /// What the atomic accesses around it have seen is not known, so it follows all earlier fences.
    pub fn fence(&mut self) {
        FENCES.release_from(self, true);
        FENCES.acquire(self);
    }

    /// Destructors or a signal handler are about to run as they are. Any later atomic value may be theirs.
    pub fn leave_copies(&mut self) {
        if !self.is_alone() {
            FENCES.release_from(self, true);
        }
    }
}
