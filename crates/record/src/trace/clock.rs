//! The clock that times calls, and what its ticks mean.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// x86-64's time-stamp counter, which takes half as long to read.
    Counter,
    Monotonic,
}

/// Three clocks of a node at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub ticks: u64,
    /// Nanoseconds by a clock that is never set.
    pub steady: u64,
    /// Nanoseconds since 1970.
    pub wall: u64,
}

impl Clock {
    /// The kernel offers the counter only if its rate is constant and all cores agree on it.
    pub fn best() -> Self {
        let offered = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let is_offered = offered.is_ok_and(|names| names.split_whitespace().any(|name| name == "tsc"));
        if cfg!(target_arch = "x86_64") && is_offered { Self::Counter } else { Self::Monotonic }
    }

    #[inline(always)]
    pub fn ticks(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Counter {
            // SAFETY: every x86-64 processor has the instruction.
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        nanoseconds(libc::CLOCK_MONOTONIC)
    }

    /// The best of a few readings, as one may be interrupted.
    pub fn anchor(self) -> Anchor {
        let read = |_| {
            let (before, steady, after) = (self.ticks(), nanoseconds(libc::CLOCK_MONOTONIC), self.ticks());
            (after.wrapping_sub(before), Anchor { ticks: before.midpoint(after), steady, wall: crate::node::now() })
        };
        (0..4).map(read).min().unwrap_or_default().1
    }
}

#[inline(never)]
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    // SAFETY: the struct is plain integers, and valid for writing.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
