//! Passes over loops. If every rank has gone through whole periods of its log and all that is in
//! progress looks as it did before, the same will happen again, with nothing new to find.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::Replay;
use crate::Rank;

/// Steps between attempts. An attempt that fails doubles the pause.
const SHORTEST_PAUSE: u64 = 1 << 10;
const LONGEST_PAUSE: u64 = 1 << 20;
/// Attempts cost the size of the state, and take at most about one part in this many of the time.
const EFFORT_DIVISOR: u64 = 32;
/// Periods of the pacing rank after which the state is compared with one sample.
const COMPARISONS: u32 = 8;

struct Sample {
    /// The rank whose periods time the comparisons.
    pacer: Rank,
    state: u64,
    /// Each rank's position in its log.
    positions: Vec<u64>,
    comparisons: u32,
    expires: u64,
}

#[derive(Default)]
pub struct Steadiness {
    sample: Option<Sample>,
    next_attempt: u64,
    pause: u64,
    pub skipped: u64,
}

impl Replay {
    /// A hash of all that is in progress, without times; and how much that is.
    fn fingerprint(&self) -> (u64, u64) {
        let (mut hasher, mut size) = (FxHasher::default(), 0);
        let mut add = |value: u64| {
            value.hash(&mut hasher);
            size += 1;
        };
        for actor in &self.actors {
            add(actor.state as u64 | (actor.ahead.len() as u64) << 8);
            add(actor.awaited.as_ref().map_or(0, |(_, call)| call.id));
            actor.operations.iter().for_each(|operation| {
                add(operation.call.as_ref().map_or(0, |call| call.id) ^ u64::from(operation.is_done))
            });
        }
        for scope in &self.scopes.all {
            add(scope.id);
            scope.meetings.iter().for_each(|meeting| add(meeting.calls));
            for channel in &scope.channels {
                add(channel.messages.len() as u64);
                channel.messages.iter().for_each(|message| add(message.sender.call.id));
                channel.receives.iter().for_each(|receive| add(receive.receiver.call.id));
            }
            for member in &scope.members {
                add(member.memory.as_ref().map_or(0, |memory| memory.size() as u64));
                member.inbox.iter().flat_map(|inbox| &inbox.held).for_each(|receive| add(receive.receiver.call.id));
            }
        }
        (hasher.finish(), size)
    }

    /// Called before each turn.
    #[inline(always)]
    pub(super) fn pass_over_repetitions(&mut self, rank: Rank) {
        if self.clock >= self.steadiness.next_attempt {
            self.attempt(rank);
        }
    }

    #[inline(never)]
    fn attempt(&mut self, rank: Rank) {
        let reader = &self.actors[rank as usize].reader;
        let repetition = reader.repetition().filter(|found| found.left >= 4 * found.period);
        let Some(sample) = &self.steadiness.sample else {
            let Some(repetition) = repetition else {
                self.steadiness.next_attempt = self.clock + self.actors.len().min(64) as u64 + 1;
                return;
            };
            let (state, size) = self.fingerprint();
            let positions = self.actors.iter().map(|actor| actor.reader.position()).collect();
            let round = repetition.period.max(super::TURN) * self.actors.len() as u64;
            self.steadiness.pause = self.steadiness.pause.max(size * EFFORT_DIVISOR * u64::from(COMPARISONS) / 8);
            self.steadiness.sample = Some(Sample {
                pacer: rank,
                state,
                positions,
                comparisons: 0,
                expires: self.clock + 4 * u64::from(COMPARISONS) * round,
            });
            return;
        };
        let has_expired = self.clock >= sample.expires || sample.comparisons >= COMPARISONS;
        let moved = reader.position() - sample.positions.get(rank as usize).copied().unwrap_or(0);
        let is_in_phase =
            rank == sample.pacer && repetition.is_some_and(|found| moved > 0 && moved.is_multiple_of(found.period));
        let has_skipped = is_in_phase && self.skip_if_steady();
        let steadiness = &mut self.steadiness;
        if has_skipped || has_expired {
            steadiness.pause = if has_skipped {
                SHORTEST_PAUSE
            } else {
                (steadiness.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE.max(steadiness.pause))
            };
            (steadiness.sample, steadiness.next_attempt) = (None, self.clock + steadiness.pause);
        }
    }

    fn skip_if_steady(&mut self) -> bool {
        let Some(sample) = self.steadiness.sample.as_mut().filter(|sample| sample.positions.len() == self.actors.len())
        else {
            return false;
        };
        sample.comparisons += 1;
        let mut rounds = u64::MAX;
        let mut strides = Vec::with_capacity(self.actors.len());
        for (actor, &then) in self.actors.iter().zip(&sample.positions) {
            let stride = actor.reader.position() - then;
            if let Some(stride) = std::num::NonZeroU64::new(stride) {
                let repeats = |found: &record::log::Repetition| {
                    found.start + actor.ahead.len() as u64 <= then && stride.get().is_multiple_of(found.period)
                };
                let Some(found) = actor.reader.repetition().filter(repeats) else { return false };
                rounds = rounds.min(found.left / stride);
            }
            strides.push(stride);
        }
        let state = sample.state;
        if rounds == 0 || self.fingerprint().0 != state {
            return false;
        }
        for (actor, stride) in self.actors.iter_mut().zip(strides).filter(|&(_, stride)| stride > 0) {
            actor.reader.skip(rounds * stride);
            self.steadiness.skipped = self.steadiness.skipped.saturating_add(rounds * stride);
        }
        true
    }
}
