//! Hands out the slots of [`crate::clock`]. Every clock is as long as the slots in use, so they are reused.

use std::collections::VecDeque;

use crate::clock::{Clock, Slot, Tick};
use crate::spin::Spin;

/// Below this many, a slot is reused only where that can hide no race.
const PLENTY: usize = 256;
/// Up to this many, a thread may have many slots for its tasks; beyond, only a few.
const PLENTY_FOR_TASKS: usize = 48;
const TASK_SLOTS: [usize; 2] = [7, 1];
const OWNERS_REMEMBERED: usize = 64;

struct Slots {
    /// With their last ticks, the longest unused first.
    free: VecDeque<(Slot, Tick)>,
    /// For each slot, the numbers of the threads that have had it, and from when.
    owners: Vec<VecDeque<(Tick, u32)>>,
}

static SLOTS: Spin<Slots> = Spin::new(Slots { free: VecDeque::new(), owners: Vec::new() });

/// A slot for work that knows `clock`, and the slot's last tick.
pub fn take(clock: &Clock, thread: u32) -> (Slot, Tick) {
    let slots = &mut *SLOTS.lock();
    let ordered = slots.free.iter().position(|&(slot, last)| last <= clock.get(slot));
    let reused = ordered.or((slots.owners.len() >= PLENTY).then_some(0)).and_then(|index| slots.free.remove(index));
    let (slot, last) = reused.unwrap_or_else(|| {
        slots.owners.push(VecDeque::new());
        (Slot::try_from(slots.owners.len() - 1).expect("more than 65,536 threads"), 0)
    });
    let owners = &mut slots.owners[usize::from(slot)];
    if owners.len() == OWNERS_REMEMBERED {
        owners.pop_front();
    }
    owners.push_back((last, thread));
    (slot, last)
}

pub fn give_back(slot: Slot, last: Tick) {
    SLOTS.lock().free.push_back((slot, last));
}

/// Whether a thread with this many slots for tasks may take another.
pub fn has_room_for_tasks(taken: usize) -> bool {
    let [many, few] = TASK_SLOTS;
    taken < few || taken < many && SLOTS.lock().owners.len() < PLENTY_FOR_TASKS
}

pub fn owner(slot: Slot, tick: Tick) -> u32 {
    let slots = SLOTS.lock();
    let owners = &slots.owners[usize::from(slot)];
    owners.iter().rev().find(|&&(from, _)| from < tick).unwrap_or(&owners[0]).1
}

/// All that has happened in any slot. `now` gives the tick of a thread that lives.
pub fn everything(now: impl Fn(u32) -> Option<Tick>) -> Clock {
    let (slots, mut clock) = (SLOTS.lock(), Clock::EMPTY);
    for (slot, owners) in (0..).zip(&slots.owners) {
        clock.raise(slot, owners.back().map_or(0, |&(from, thread)| now(thread).unwrap_or(0).max(from)));
    }
    slots.free.iter().for_each(|&(slot, last)| clock.raise(slot, last));
    clock
}
