//! One-sided accesses: whether they fit their window, and whether two conflict.
//!
//! Two accesses are taken to be ordered if the first was complete before the second's rank last
//! ended a wait. That needs no vector clocks, and errs only towards silence.

use std::collections::BTreeMap;

use record::log::{Access, Effect, Epoch};
use record::{ANY_SOURCE, ScopeId};
use rustc_hash::FxHashMap;

use super::attachments::Attachments;
use super::scope::{NO_CHANNEL, Seat};
use super::wildcards::Choices;
use super::{Kind, Party, Replay};

/// Ranges that are remembered for each member's part of a window, and compared with each new one.
const RANGES_KEPT: usize = 1 << 16;
const RANGES_COMPARED: usize = 64;

/// A range's start and end, and the id of the call that touched it.
type Key = (i64, i64, u64);

/// Whether ranks may be waiting for each other by reading windows. Any of them may pass on what it has learnt that way.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Polling {
    #[default]
    None,
    /// One has loaded from its own window, or has fetched from another's.
    Possible,
    /// One has refreshed its view of its own.
    Likely,
}

struct Touch {
    party: Party,
    effect: Effect,
    epoch: Epoch,
    /// The owner's own load or store.
    is_direct: bool,
    began: u64,
    completed: Option<u64>,
    /// Its rank may have waited for others by reading a window.
    is_guarded: bool,
}

/// What may order a new touch with earlier ones.
#[derive(Clone, Copy)]
struct Knowledge {
    /// Its rank's.
    heard: u64,
    met_at: u64,
    polling: Polling,
}

#[derive(Default)]
pub struct Memory {
    /// Of this member's memory.
    touches: BTreeMap<Key, Touch>,
    longest: i64,
    /// This member's own accesses that are not complete, by target.
    unflushed: FxHashMap<u32, Vec<Key>>,
    pub attachments: Attachments,
}

impl Memory {
    /// For when all members have met.
    pub fn forget_completed(&mut self) {
        self.touches.retain(|_, touch| touch.completed.is_none());
    }

    pub fn size(&self) -> usize {
        self.touches.len() + self.unflushed.values().map(Vec::len).sum::<usize>()
    }
}

fn only_reads(effect: Effect) -> bool {
    matches!(effect, Effect::Read | Effect::Accumulate { operation: 0, .. })
}

/// Whether both are atomic updates, by different operations.
pub fn operations_differ(first: Effect, second: Effect) -> bool {
    matches!((first, second), (Effect::Accumulate { operation: one @ 1.., .. }, Effect::Accumulate { operation: other @ 1.., .. }) if one != other)
}

impl Touch {
    /// [`Self::conflict`] where one is direct.
    fn direct_conflict(&self, earlier: &Self, knowledge: Knowledge) -> Option<bool> {
        let (own, remote) = if self.is_direct { (self, earlier) } else { (earlier, self) };
        let (is_same_rank, epochs) = (self.party.rank == earlier.party.rank, [own.epoch, remote.epoch]);
        let is_ordered = earlier.completed.is_some_and(|completed| is_same_rank || completed <= knowledge.heard);
        let are_locked = epochs.iter().all(|epoch| matches!(epoch, Epoch::SharedLock | Epoch::ExclusiveLock));
        let exclude_each_other = !is_same_rank && are_locked && epochs.contains(&Epoch::ExclusiveLock);
        // The detector itself holds loads and stores against the rank's own buffers.
        let is_own = remote.is_direct || remote.epoch == Epoch::Local;
        let is_guarded = self.is_guarded || earlier.is_guarded;
        if is_own
            || is_ordered
            || exclude_each_other
            || is_guarded
            || only_reads(own.effect) && only_reads(remote.effect)
        {
            return None;
        }
        if remote.epoch == Epoch::Active {
            return Some(knowledge.polling != Polling::Likely);
        }
        // Under locks, the unified model lets a rank poll its memory. But what outlasts a barrier rather lacks a flush.
        let has_outlasted_meeting = remote.began < knowledge.met_at;
        match (own.effect, remote.effect) {
            (Effect::Read, Effect::Accumulate { .. }) => None,
            _ if knowledge.polling == Polling::Likely && !has_outlasted_meeting => None,
            (Effect::Write, Effect::Write) if remote.epoch == Epoch::ExclusiveLock => {
                Some(knowledge.polling == Polling::None)
            }
            _ => Some(false),
        }
    }

    /// `None` if they may overlap; else whether it is sure that they may not.
    fn conflict(&self, earlier: &Self, knowledge: Knowledge) -> Option<bool> {
        if self.is_direct || earlier.is_direct {
            return self.direct_conflict(earlier, knowledge);
        }
        let (is_same_rank, epochs) = (self.party.rank == earlier.party.rank, [self.epoch, earlier.epoch]);
        let is_atomic = match (self.effect, earlier.effect) {
            (Effect::Accumulate { pattern, .. }, Effect::Accumulate { pattern: other, .. }) => {
                pattern == other || pattern == 0 || other == 0
            }
            _ => false,
        };
        let is_ordered = if is_same_rank {
            earlier.completed.is_some() || epochs == [Epoch::Local; 2]
        } else {
            earlier.completed.is_some_and(|completed| completed <= knowledge.heard)
                || epochs.contains(&Epoch::ExclusiveLock)
                || self.is_guarded
                || earlier.is_guarded
        };
        if is_ordered || only_reads(self.effect) && only_reads(earlier.effect) {
            return None;
        }
        if is_atomic {
            // Under locks, programs mix atomic operations on purpose. One rank's keep their order.
            let is_at_odds =
                !is_same_rank && epochs == [Epoch::Active; 2] && operations_differ(self.effect, earlier.effect);
            return is_at_odds.then_some(false);
        }
        // Under locks, a rank may also wait for others by reading its own memory.
        Some(is_same_rank || !epochs.contains(&Epoch::SharedLock))
    }
}

impl Replay {
    pub(super) fn memory(&mut self, seat: Seat, place: u32) -> Option<&mut Memory> {
        Some(self.scopes[seat.scope].members.get_mut(place as usize)?.memory.get_or_insert_default())
    }

    pub(super) fn access(&mut self, party: &Party, access: &Access, is_direct: bool) {
        let Some(seat) = self.route(party, access.scope, |_, _| Some(NO_CHANNEL)).map(|route| route.seat) else {
            return;
        };
        let Some(target) = self.scopes[seat.scope].members.get(access.target as usize) else { return };
        let (Some(exposure), Some(owner)) = (target.exposure, target.rank) else { return };
        let is_own = is_direct || access.epoch == Epoch::Local;
        let unit = if is_own || exposure.bytes.is_none() { 1 } else { exposure.displacement_unit };
        let origin = access.displacement.saturating_mul(unit.into());
        let place = |(start, end): (i64, i64)| (origin.saturating_add(start), origin.saturating_add(end));
        let (start, end) = place(access.bounds);
        if start >= end {
            return;
        }
        if let Some(bytes) = exposure.bytes.filter(|&bytes| start < 0 || end as u64 > bytes) {
            if !is_own {
                self.breaches.add(Kind::OutOfWindow { owner, range: start..end, bytes, unit }, &[party], true);
            }
            return;
        }

        // A rank that the replay does not follow may be ahead of the window's meetings.
        let is_in_step = [party.rank, owner].iter().all(|&rank| !self.actors[rank as usize].is_opaque);
        if let Some(memory) =
            self.memory(seat, access.target).filter(|_| exposure.bytes.is_none() && is_in_step && !is_direct)
        {
            memory.attachments.note(party, start..end);
        }

        let actor = &mut self.actors[party.rank as usize];
        let (is_guarded, is_threaded) = (actor.has_fetched || actor.is_opaque, actor.is_threaded);
        // Through a window it may hear of anything.
        actor.follows = Choices::MAX;
        actor.is_fetching |= access.fetches && access.epoch != Epoch::Active;
        if actor.is_fetching || is_direct && access.effect == Effect::Read {
            self.polling = self.polling.max(Polling::Possible);
        }
        let knowledge = Knowledge { heard: actor.heard, met_at: self.met_at, polling: self.polling };
        let (effect, epoch, began) = (access.effect, access.epoch, self.clock);
        for (start, end) in access.blocks.iter().copied().map(place).filter(|_| !is_threaded) {
            let touch = Touch {
                party: party.clone(),
                effect,
                epoch,
                is_direct,
                began,
                completed: is_direct.then_some(began),
                is_guarded,
            };
            let Some(memory) = self.memory(seat, access.target) else { return };
            let near = memory
                .touches
                .range((start.saturating_sub(memory.longest), i64::MIN, 0)..(end.max(start), i64::MIN, 0))
                .rev()
                .take(RANGES_COMPARED);
            let conflict = near
                .filter(|(key, _)| key.1 > start)
                .find_map(|(key, earlier)| Some((key, earlier, touch.conflict(earlier, knowledge)?)));
            let conflict = conflict
                .map(|(key, earlier, is_sure)| (key.0.max(start)..key.1.min(end), earlier.party.clone(), is_sure));
            if memory.touches.len() >= RANGES_KEPT {
                memory.touches.clear();
            }
            memory.longest = memory.longest.max(end.saturating_sub(start));
            let key = (start, end, party.call.id);
            let was_unflushed = memory.touches.insert(key, touch).is_some_and(|same| same.completed.is_none());
            if let Some((range, earlier, is_sure)) = conflict {
                self.breaches.add(Kind::Conflict { owner, range }, &[party, &earlier], is_sure);
            }
            if let Some(own) = self.memory(seat, seat.place).filter(|_| !was_unflushed && !is_direct) {
                let unflushed = own.unflushed.entry(access.target).or_default();
                // Those that have fallen out of the target's table need no completing.
                if unflushed.len() >= 2 * RANGES_KEPT {
                    unflushed.drain(..RANGES_KEPT);
                }
                unflushed.push(key);
            }
        }
    }

    pub(super) fn flush(&mut self, party: &Party, id: ScopeId, target: i32, locally: bool) {
        let Some(seat) = self.route(party, id, |_, _| Some(NO_CHANNEL)).map(|route| route.seat) else { return };
        let actor = &mut self.actors[party.rank as usize];
        actor.has_fetched |= actor.is_fetching;
        let (now, Some(own)) = (self.clock, self.memory(seat, seat.place)) else { return };
        // Whichever target is flushed, the origin buffers of its accesses are free again.
        let targets: Vec<u32> = if target == ANY_SOURCE {
            own.unflushed.keys().copied().collect()
        } else {
            vec![target as u32, seat.place]
        };
        for flushed in targets {
            let Some(mut keys) = self.memory(seat, seat.place).and_then(|own| own.unflushed.remove(&flushed)) else {
                continue;
            };
            let Some(memory) = self.memory(seat, flushed) else { continue };
            let is_named = target == ANY_SOURCE || flushed == target as u32;
            keys.retain(|key| {
                let Some(touch) = memory.touches.get_mut(key) else { return false };
                let completes = touch.epoch == Epoch::Local || is_named && (!locally || only_reads(touch.effect));
                touch.completed = completes.then_some(now);
                !completes
            });
            if let Some(own) = self.memory(seat, seat.place).filter(|_| !keys.is_empty()) {
                own.unflushed.insert(flushed, keys);
            }
        }
    }
}
