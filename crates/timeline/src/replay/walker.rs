//! Begins one lane's calls: posts their sends and receives, and arrives at their collectives.

use record::trace::{Request, UNTRACKED};

use super::endings::{Endings, release};
use super::requests::{Envelope, Pending, Unplaced};
use super::transfers::{Channel, Side};
use super::{Listener, Shared, Stamp};
use crate::{BLOCKING, Batch, CallKind, Cursor, LaneIndex, Note, Operation, Outcome, Rank, Role, Time, Trace};

const CALLS_IN_A_ROUND: usize = 128;
/// A wildcard that has taken a message is sought this many batches ahead.
const LOOK_AHEAD: usize = 256;

pub struct Walker<'a> {
    lane: LaneIndex,
    rank: Rank,
    cursor: Cursor<'a>,
    /// Only a thread with siblings keeps calls from one round to the next.
    own_batch: Batch,
    /// The call of the batch that begins now, or next.
    next: usize,
    has_probed: bool,
    pub endings: Endings,
}

/// Begins more calls of a process. Returns the time before which none is left to begin.
pub fn begin_batch<L: Listener>(threads: &mut [Walker], shared: &mut Shared<L>, batch: &mut Batch) -> Time {
    if let [only] = threads {
        if !only.cursor.read_up_to(batch, CALLS_IN_A_ROUND) || only.has_lost_calls() {
            return Time::MAX;
        }
        only.next = 0;
        only.begin(shared, batch, batch.calls.len());
        return batch.calls.iter().rfind(|call| call.depth == 0).map_or(0, |call| call.end);
    }
    // Threads share their requests and channels, so their calls must keep their order.
    let mut calls_left = CALLS_IN_A_ROUND;
    loop {
        let first =
            threads.iter_mut().filter_map(|thread| Some((thread.peek()?, thread))).min_by_key(|(time, _)| *time);
        let Some((time, thread)) = first else { return Time::MAX };
        let Some(fewer) = calls_left.checked_sub(1) else { return time };
        let batch = std::mem::take(&mut thread.own_batch);
        thread.begin(shared, &batch, thread.next + 1);
        (thread.own_batch, calls_left) = (batch, fewer);
    }
}

impl<'a> Walker<'a> {
    pub fn new(trace: &'a Trace, lane: LaneIndex) -> Self {
        let (rank, cursor) = (trace.lanes[lane as usize].rank, trace.cursor(lane, 0..usize::MAX));
        Self {
            lane,
            rank,
            cursor,
            own_batch: Batch::default(),
            next: 0,
            has_probed: false,
            endings: Endings::new(lane, rank),
        }
    }

    pub fn has_lost_calls(&self) -> bool {
        self.cursor.has_skipped()
    }

    /// When the next call begins.
    fn peek(&mut self) -> Option<Time> {
        if self.next == self.own_batch.calls.len() {
            self.next = 0;
            self.cursor.read(&mut self.own_batch);
        }
        self.own_batch.calls.get(self.next).filter(|_| !self.has_lost_calls()).map(|call| call.begin)
    }

    fn begin<L: Listener>(&mut self, shared: &mut Shared<L>, batch: &Batch, until: usize) {
        for call in &batch.calls[self.next..until] {
            let stamp =
                (call.kind != CallKind::Hidden).then_some(Stamp { time: call.begin, lane: self.lane, site: call.site });
            for note in batch.notes(call) {
                let ending = match *note {
                    Note::Begin(ref operation, request) => {
                        let pending = self.begin_operation(shared, batch, operation, request, stamp);
                        if request != BLOCKING {
                            match request {
                                UNTRACKED => release(shared, pending, None),
                                _ => shared.requests[self.rank as usize].keep(request, self.lane, pending),
                            }
                            continue;
                        }
                        pending
                    }
                    Note::End(request, outcome) => self.complete(shared, batch, request, outcome),
                    Note::Pause | Note::Resume => continue,
                };
                self.endings.add(shared, call, ending);
            }
            if L::WANTS_WAITS {
                self.endings.close(call);
            }
            self.next += 1;
        }
    }

    #[inline(always)]
    fn begin_operation<L: Listener>(
        &mut self,
        shared: &mut Shared<L>,
        batch: &Batch,
        operation: &Operation,
        request: Request,
        stamp: Option<Stamp>,
    ) -> Pending {
        let (trace, &Operation { role, scope, peer, tag, bytes, .. }) = (shared.trace, operation);
        let Some(member) = trace.member(self.rank, scope) else { return Pending::Nothing };
        let envelope = Envelope { scope, source: peer, tag };
        let (side, tag) = match role {
            Role::Send => (Side::Send, tag),
            Role::PartitionedSend => (Side::Send, !tag),
            Role::PartitionedReceive => (Side::Receive, !tag),
            Role::Receive => return self.post(shared, batch, envelope, request, stamp),
            Role::Probe => {
                self.has_probed = true;
                return self.channel(trace, envelope).map_or(Pending::Nothing, Pending::Probe);
            }
            Role::Collective | Role::Round => {
                return shared.meetings.arrive(trace, member, operation, stamp).map_or(Pending::Nothing, Pending::Seat);
            }
            Role::Mention => return Pending::Nothing,
        };
        let Some(peer) = trace.peer(member, peer).filter(|_| operation.tag >= 0) else { return Pending::Nothing };
        let (sender, receiver) = if side == Side::Send { (self.rank, peer) } else { (peer, self.rank) };
        let id = shared.transfers.begin(Channel { scope: member.scope, sender, receiver, tag }, side, stamp, bytes);
        shared.transfers.tell(id, shared.listener);
        Pending::Transfer(id, side)
    }

    #[inline(always)]
    fn channel(&self, trace: &Trace, Envelope { scope, source, tag }: Envelope) -> Option<Channel> {
        let member = trace.member(self.rank, scope).filter(|_| tag >= 0)?;
        Some(Channel { scope: member.scope, sender: trace.peer(member, source)?, receiver: self.rank, tag })
    }

    #[inline(always)]
    fn place<L: Listener>(
        &mut self,
        shared: &mut Shared<L>,
        envelope: Envelope,
        posted: Option<Stamp>,
        is_doubted: bool,
    ) -> Pending {
        let Some(channel) = self.channel(shared.trace, envelope) else { return Pending::Nothing };
        let id = shared.transfers.begin(channel, Side::Receive, posted, 0);
        if is_doubted {
            shared.transfers.doubt(id);
        }
        if std::mem::take(&mut self.has_probed) {
            self.endings.bind_probe(channel, id);
        }
        Pending::Transfer(id, Side::Receive)
    }

    #[inline(always)]
    fn post<L: Listener>(
        &mut self,
        shared: &mut Shared<L>,
        batch: &Batch,
        envelope: Envelope,
        request: Request,
        posted: Option<Stamp>,
    ) -> Pending {
        let unplaced = &mut shared.requests[self.rank as usize].unplaced;
        if envelope.is_wild() || unplaced.iter().any(|earlier| earlier.envelope.overlaps(envelope)) {
            if ![BLOCKING, UNTRACKED].contains(&request) {
                unplaced.push_back(Unplaced { request, lane: self.lane, envelope, posted, is_doubted: false });
                return Pending::Unplaced;
            }
            let earlier = unplaced.len();
            return self.place_after(shared, batch, envelope, posted, earlier);
        }
        self.place(shared, envelope, posted, false)
    }

    /// A message has gone to a receive, so each of the earlier ones that it fits has one already. Those that have
    /// theirs from the same channel take their places there first.
    #[inline(never)]
    fn place_after<L: Listener>(
        &mut self,
        shared: &mut Shared<L>,
        batch: &Batch,
        envelope: Envelope,
        posted: Option<Stamp>,
        mut earlier: usize,
    ) -> Pending {
        let (mut index, mut is_doubted) = (0, false);
        while index < earlier && !envelope.is_wild() {
            let unplaced = &mut shared.requests[self.rank as usize].unplaced;
            let receive = &mut unplaced[index];
            if receive.envelope.is_wild() && receive.envelope.overlaps(envelope) {
                if !receive.is_doubted
                    && let Some(Outcome::Matched(source, tag)) = self.look_ahead(batch, receive.request)
                {
                    receive.envelope = Envelope { source, tag, ..receive.envelope };
                } else {
                    (receive.is_doubted, is_doubted) = (true, true);
                }
            }
            if receive.envelope == envelope {
                let receive = *receive;
                unplaced.remove(index);
                let pending = self.place(shared, envelope, receive.posted, is_doubted);
                shared.requests[self.rank as usize].place(&receive, pending);
                earlier -= 1;
            } else {
                index += 1;
            }
        }
        self.place(shared, envelope, posted, is_doubted)
    }

    fn look_ahead(&self, batch: &Batch, request: Request) -> Option<Outcome> {
        let within = |batch: &Batch, from: usize| {
            batch.calls[from..].iter().flat_map(|call| batch.notes(call)).find_map(|note| match *note {
                Note::End(ended, outcome) if ended == request => Some(outcome),
                _ => None,
            })
        };
        within(batch, self.next).or_else(|| {
            let (mut cursor, mut ahead) = (self.cursor.clone(), Batch::default());
            (0..LOOK_AHEAD)
                .map_while(|_| (cursor.read(&mut ahead) && !cursor.has_skipped()).then(|| within(&ahead, 0)))
                .flatten()
                .next()
        })
    }

    #[inline(always)]
    fn complete<L: Listener>(
        &mut self,
        shared: &mut Shared<L>,
        batch: &Batch,
        request: Request,
        outcome: Outcome,
    ) -> Pending {
        let mut pending = shared.requests[self.rank as usize].take(request, self.lane);
        if pending == Pending::Unplaced {
            pending = self.place_at_end(shared, batch, request, outcome);
        }
        match (pending, outcome) {
            (_, Outcome::Done | Outcome::Matched(..)) => return pending,
            (Pending::Transfer(id, side), Outcome::Cancelled) => {
                shared.transfers.cancel(id, side, shared.requests[self.rank as usize].transfers(side));
            }
            _ => release(shared, pending, None),
        }
        Pending::Nothing
    }

    #[inline(never)]
    fn place_at_end<L: Listener>(
        &mut self,
        shared: &mut Shared<L>,
        batch: &Batch,
        request: Request,
        outcome: Outcome,
    ) -> Pending {
        let unplaced = &mut shared.requests[self.rank as usize].unplaced;
        let index = unplaced.iter().position(|receive| receive.request == request);
        let Some((index, receive)) = index.and_then(|index| Some((index, unplaced.remove(index)?))) else {
            return Pending::Nothing;
        };
        let envelope = match outcome {
            Outcome::Matched(source, tag) => Envelope { source, tag, ..receive.envelope },
            Outcome::Cancelled => return Pending::Nothing,
            Outcome::Done | Outcome::Forgotten => receive.envelope,
        };
        let pending = self.place_after(shared, batch, envelope, receive.posted, index);
        if let (Pending::Transfer(id, _), true) = (pending, receive.is_doubted) {
            shared.transfers.doubt(id);
        }
        pending
    }
}
