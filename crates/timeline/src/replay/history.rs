//! How a lane has spent its time: recent stretches one by one, and older ones as sums that grow coarser with age.

use std::ops::Range;

use super::Code;
use crate::{LaneIndex, Rank, ScopeIndex, Time};

/// Stands for the lane's own rank, so that the same code on two ranks compares equal.
pub const OWN: Rank = Rank::MAX;
const RECENT: usize = 64;
/// The sums that are kept, and how many stretches make it time to sum up.
const SUMS: usize = 128;
const CROWDED: usize = 384;
const PARTNERS: usize = 16;

#[derive(Clone, Copy)]
pub struct Stretch {
    pub begin: Time,
    pub end: Time,
    /// Less than its span if it is a sum.
    pub length: u64,
    /// For a wait, these are its cause.
    pub rank: Rank,
    pub code: Code,
}

#[derive(Default)]
pub struct History {
    /// By their ends.
    pub stretches: Vec<Stretch>,
    /// How many of them begin before the last time at which the lane was awaited.
    pub passed: usize,
    /// When it last left a collective that needs everyone: of the whole job, the one before that, and of any scope.
    pub met_all: [Time; 2],
    pub met: (ScopeIndex, Time),
    /// When it last waited for a lane or was waited for, by that lane's low bits.
    partners: [(LaneIndex, Time); PARTNERS],
}

/// The parts of the stretches between two times, newest first.
pub fn between(stretches: &[Stretch], span: Range<Time>) -> impl Iterator<Item = (&Stretch, u64)> {
    stretches.iter().rev().take_while(move |stretch| stretch.end > span.start).map(move |stretch| {
        let (inside, whole) =
            (stretch.end.min(span.end).saturating_sub(stretch.begin.max(span.start)), stretch.end - stretch.begin);
        (
            stretch,
            if stretch.length == whole {
                inside
            } else {
                (stretch.length as f64 * inside as f64 / whole as f64) as u64
            },
        )
    })
}

impl History {
    pub fn last_wait_with(&mut self, partner: LaneIndex) -> &mut Time {
        let entry = &mut self.partners[partner as usize % PARTNERS];
        if entry.0 != partner {
            *entry = (partner, 0);
        }
        &mut entry.1
    }

    /// Moves the stretches, so no wait may refer to one.
    pub fn sum_up(&mut self) {
        let Some(now) = self.stretches.last().map(|last| last.end).filter(|_| self.stretches.len() > CROWDED) else {
            return;
        };
        let count = self.stretches.len() - RECENT;
        let mut old: Vec<Stretch> =
            self.stretches.drain(..count).filter(|stretch| stretch.end > self.met_all[1]).collect();
        let age = |stretch: &Stretch| now.saturating_sub(stretch.end).max(1);
        // A long one keeps its exact times.
        let group = |stretch: &Stretch| {
            (
                age(stretch).ilog2(),
                stretch.rank,
                stretch.code,
                (stretch.length > age(stretch) / 4).then_some(stretch.end),
            )
        };
        old.sort_unstable_by_key(group);
        let sum = |sum: Stretch, next: Stretch| Stretch {
            begin: sum.begin.min(next.begin),
            end: sum.end.max(next.end),
            length: sum.length.saturating_add(next.length),
            ..sum
        };
        let sums = old.chunk_by(|a, b| group(a) == group(b)).filter_map(|alike| alike.iter().copied().reduce(sum));
        let mut sums: Vec<Stretch> = sums.collect();
        if sums.len() > SUMS {
            sums.select_nth_unstable_by_key(SUMS, |sum| age(sum).saturating_mul(1024) / sum.length.max(1));
            sums.truncate(SUMS);
        }
        sums.sort_unstable_by_key(|sum| sum.end);
        self.passed = sums.len() + self.passed.saturating_sub(count);
        self.stretches.splice(0..0, sums);
    }
}
