//! Pairs sends with receives: in each channel, the n-th of one with the n-th of the other.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Listener, Message, Stamp};
use crate::{Rank, ScopeIndex, SiteIndex, Time};

/// A call that lasts this long, and ends soon after its partner has come back to MPI, has waited for that.
const STALLED: u64 = 50_000;
const SOON: u64 = 8;

/// An index into the transfers. 0 is none.
pub type Id = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    pub scope: ScopeIndex,
    pub sender: Rank,
    pub receiver: Rank,
    /// The bits of a partitioned transfer's tag are inverted: it matches no other kind.
    pub tag: i32,
}

impl std::hash::Hash for Channel {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.sender) << 32 | u64::from(self.receiver));
        state.write_u64(u64::from(self.scope) << 32 | u64::from(self.tag as u32));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Send,
    Receive,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Send { Self::Receive } else { Self::Send }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Absent,
    Begun,
    Ended,
}

/// A send, a receive, or a pair.
#[derive(Clone, Copy, Default)]
struct Transfer {
    channel: Channel,
    /// By side. A hidden call has no stamp.
    states: [State; 2],
    begun: [Option<Stamp>; 2],
    /// The entry of the call that completes each side.
    awaited_in: [(Time, SiteIndex); 2],
    received: Option<Stamp>,
    bytes: u64,
    /// Counts the transfers that have been made.
    order: u64,
    /// The receive may belong to a neighbouring send.
    is_doubted: bool,
    /// The next in its channel's queue, or among the vacant ones.
    next: Id,
}

/// Those that wait for a partner. All are of one side.
#[derive(Clone, Copy, Default)]
struct Queue {
    first: Id,
    last: Id,
}

pub struct Transfers {
    all: Vec<Transfer>,
    vacant: Id,
    made: u64,
    queues: FxHashMap<Channel, Queue>,
    /// Empty queues are kept for the next message, until there are this many in all.
    sweep_at: usize,
}

const KEPT_QUEUES: usize = 4 << 10;

impl Default for Transfers {
    fn default() -> Self {
        Self { all: vec![Transfer::default()], vacant: 0, made: 0, queues: FxHashMap::default(), sweep_at: KEPT_QUEUES }
    }
}

impl Transfers {
    #[inline(always)]
    pub fn begin(&mut self, channel: Channel, side: Side, stamp: Option<Stamp>, bytes: u64) -> Id {
        let queue = match self.queues.get_mut(&channel) {
            Some(queue) => queue,
            None => add_queue(&mut self.queues, &mut self.sweep_at, channel),
        };
        let mut id = queue.first;
        if id != 0 && self.all[id as usize].states[side as usize] == State::Absent {
            queue.first = self.all[id as usize].next;
        } else {
            id = self.vacant;
            if id == 0 {
                id = self.all.len() as Id;
                self.all.push(Transfer::default());
            }
            self.made += 1;
            self.vacant = std::mem::replace(
                &mut self.all[id as usize],
                Transfer { channel, order: self.made, ..Transfer::default() },
            )
            .next;
            match queue.first {
                0 => queue.first = id,
                _ => self.all[queue.last as usize].next = id,
            }
            queue.last = id;
        }
        let transfer = &mut self.all[id as usize];
        (transfer.states[side as usize], transfer.begun[side as usize]) = (State::Begun, stamp);
        if side == Side::Send {
            transfer.bytes = bytes;
        }
        id
    }

    pub fn doubt(&mut self, id: Id) {
        self.all[id as usize].is_doubted = true;
    }

    /// When the other side began, if that is known.
    #[inline(always)]
    pub fn partner(&self, id: Id, side: Side) -> Option<Stamp> {
        let transfer = &self.all[id as usize];
        transfer.begun[side.other() as usize].filter(|_| !transfer.is_doubted)
    }

    #[inline(always)]
    pub fn await_in(&mut self, id: Id, side: Side, time: Time, site: SiteIndex) {
        self.all[id as usize].awaited_in[side as usize] = (time, site);
    }

    /// The same, unless the transfer stood still until the other side's completing call.
    #[inline(always)]
    pub fn awaited(&self, id: Id, side: Side, call: Range<Time>) -> Option<Stamp> {
        let (begun, (time, site)) = (self.partner(id, side)?, self.all[id as usize].awaited_in[side.other() as usize]);
        let stood = time.saturating_sub(begun.time.max(call.start));
        let was_stalled = stood > STALLED && time < call.end && call.end - time < stood / SOON;
        Some(if was_stalled { Stamp { time, site, ..begun } } else { begun })
    }

    /// The beginning of the send that a probe finds.
    pub fn waiting_send(&self, channel: Channel) -> Option<Stamp> {
        self.partner(self.queues.get(&channel)?.first, Side::Receive)
    }

    /// `stamp` is `None` if the end was not seen.
    #[inline(always)]
    pub fn end(&mut self, id: Id, side: Side, stamp: Option<Stamp>, listener: &mut impl Listener) {
        let transfer = &mut self.all[id as usize];
        transfer.states[side as usize] = State::Ended;
        if side == Side::Receive {
            transfer.received = stamp.filter(|_| !transfer.is_doubted);
        }
        self.tell(id, listener);
        let transfer = &mut self.all[id as usize];
        if transfer.states == [State::Ended; 2] {
            transfer.next = std::mem::replace(&mut self.vacant, id);
        }
    }

    /// Tells of the message once both its ends are known. The send may be the later one to be seen, and may never end.
    #[inline(always)]
    pub fn tell(&mut self, id: Id, listener: &mut impl Listener) {
        let transfer = &mut self.all[id as usize];
        if let (Some(sent), Some(received)) = (transfer.begun[Side::Send as usize], transfer.received) {
            transfer.received = None;
            let Channel { scope, tag, .. } = transfer.channel;
            listener.message(&Message { sent, received, scope, tag: tag.max(!tag), bytes: transfer.bytes });
        }
    }

    /// Takes a side back. If it was given a partner, that goes to the next of the process's `pending` ones in the
    /// channel, and so on; the last is paired anew.
    #[cold]
    pub fn cancel(&mut self, id: Id, side: Side, pending: impl Iterator<Item = Id>) {
        let (own, other, cancelled) = (side as usize, side.other() as usize, self.all[id as usize]);
        let queue = self.queues.entry(cancelled.channel).or_default();
        if queue.first == id {
            queue.first = cancelled.next;
            self.all[id as usize] = Transfer { next: std::mem::replace(&mut self.vacant, id), ..Transfer::default() };
            return;
        }
        let links = std::iter::successors(Some(queue.first), |&id| Some(self.all[id as usize].next));
        let mut queued: Vec<Id> = links.take_while(|&id| id != 0).filter(|&queued| queued != id).collect();
        let all = &mut self.all;
        (all[id as usize].states[own], all[id as usize].begun[own]) = (State::Absent, None);
        if cancelled.states[other] == State::Absent {
            all[id as usize].next = std::mem::replace(&mut self.vacant, id);
        } else {
            let is_later = |&later: &Id| {
                let later = &all[later as usize];
                later.channel == cancelled.channel
                    && later.order > cancelled.order
                    && later.states[other] != State::Absent
            };
            let mut later: Vec<Id> = pending.filter(|_| side == Side::Receive).filter(is_later).collect();
            later.sort_by_key(|&later| all[later as usize].order);
            all[id as usize].order = later.last().map_or(cancelled.order, |&last| all[last as usize].order);
            let heir = queued.first().copied().filter(|&first| all[first as usize].states[own] != State::Absent);
            // Their holders know them by their ids, so it is the partners' descriptions that move.
            for next in later.into_iter().chain(heir).map(|next| next as usize) {
                let (moved, kept) = (all[id as usize], all[next]);
                (all[id as usize].begun[other], all[next].begun[other]) = (kept.begun[other], moved.begun[other]);
                if side == Side::Receive {
                    (all[id as usize].bytes, all[next].bytes) = (kept.bytes, moved.bytes);
                }
            }
            if let Some(heir) = heir {
                (all[heir as usize].states[other], all[id as usize].states[own]) = (State::Ended, State::Ended);
                queued.remove(0);
            } else {
                queued.insert(0, id);
            }
        }
        queued.iter().zip(queued.iter().skip(1).chain([&0])).for_each(|(&id, &next)| all[id as usize].next = next);
        *queue = Queue { first: queued.first().copied().unwrap_or(0), last: queued.last().copied().unwrap_or(0) };
    }
}

#[inline(never)]
fn add_queue<'a>(queues: &'a mut FxHashMap<Channel, Queue>, sweep_at: &mut usize, channel: Channel) -> &'a mut Queue {
    if queues.len() > *sweep_at {
        queues.retain(|_, queue| queue.first != 0);
        *sweep_at = KEPT_QUEUES + 4 * queues.len();
    }
    queues.entry(channel).or_default()
}
