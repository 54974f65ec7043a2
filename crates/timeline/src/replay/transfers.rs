//! Pairs sends with receives: in each channel, the n-th of one with the n-th of the other.

use rustc_hash::FxHashMap;

use super::{Listener, Message, Stamp};
use crate::{Rank, ScopeIndex};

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
    received: Option<Stamp>,
    bytes: u64,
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
    queues: FxHashMap<Channel, Queue>,
    /// Empty queues are kept for the next message, until there are this many in all.
    sweep_at: usize,
}

const KEPT_QUEUES: usize = 4 << 10;

impl Default for Transfers {
    fn default() -> Self {
        Self { all: vec![Transfer::default()], vacant: 0, queues: FxHashMap::default(), sweep_at: KEPT_QUEUES }
    }
}

impl Transfers {
    #[inline(always)]
    pub fn begin(&mut self, channel: Channel, side: Side, stamp: Option<Stamp>, bytes: u64) -> Id {
        if self.queues.len() > self.sweep_at {
            self.sweep();
        }
        let queue = self.queues.entry(channel).or_default();
        let mut id = queue.first;
        if id != 0 && self.all[id as usize].states[side as usize] == State::Absent {
            queue.first = self.all[id as usize].next;
        } else {
            id = self.vacant;
            if id == 0 {
                id = self.all.len() as Id;
                self.all.push(Transfer::default());
            }
            self.vacant =
                std::mem::replace(&mut self.all[id as usize], Transfer { channel, ..Transfer::default() }).next;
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

    #[cold]
    fn sweep(&mut self) {
        self.queues.retain(|_, queue| queue.first != 0);
        self.sweep_at = KEPT_QUEUES + 4 * self.queues.len();
    }

    /// When the other side began: `None` if it has not yet, and `Some(None)` if that was hidden.
    #[inline(always)]
    pub fn partner(&self, id: Id, side: Side) -> Option<Option<Stamp>> {
        let (transfer, other) = (&self.all[id as usize], side.other() as usize);
        (transfer.states[other] != State::Absent).then_some(transfer.begun[other].filter(|_| !transfer.is_doubted))
    }

    /// The same for the send that a probe finds.
    pub fn waiting_send(&self, channel: Channel) -> Option<Option<Stamp>> {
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

    /// Takes a side back. A partner that it was given is the first to be paired anew.
    #[cold]
    pub fn cancel(&mut self, id: Id, side: Side) {
        let transfer = &mut self.all[id as usize];
        (transfer.states[side as usize], transfer.begun[side as usize]) = (State::Absent, None);
        let (was_alone, after) = (transfer.states == [State::Absent; 2], transfer.next);
        let queue = self.queues.entry(transfer.channel).or_default();
        if was_alone {
            let queued = std::iter::successors(Some(queue.first), |&id| Some(self.all[id as usize].next));
            let before = queued.take_while(|&other| other != id && other != 0).last();
            *before.map_or(&mut queue.first, |before| &mut self.all[before as usize].next) = after;
            if queue.last == id {
                queue.last = before.unwrap_or(0);
            }
            self.all[id as usize].next = std::mem::replace(&mut self.vacant, id);
        } else if queue.first != 0 && self.all[queue.first as usize].states[side as usize] != State::Absent {
            // Their holders know both by their ids, so the heir gets a copy of the partner.
            let heir = queue.first as usize;
            queue.first = self.all[heir].next;
            self.all[heir].states[side.other() as usize] = State::Ended;
            self.all[id as usize].states[side as usize] = State::Ended;
            if side == Side::Receive {
                (self.all[heir].begun[0], self.all[heir].bytes) =
                    (self.all[id as usize].begun[0], self.all[id as usize].bytes);
            }
        } else {
            if queue.first == 0 {
                queue.last = id;
            }
            self.all[id as usize].next = std::mem::replace(&mut queue.first, id);
        }
    }
}
