//! Takes one lane through the replay. A call first begins its operations, and ends once their partners are known.

use record::Needs;
use record::trace::{Request, UNTRACKED};

use super::requests::{Envelope, Pending, Unplaced};
use super::transfers::{Channel, Side};
use super::{Code, Listener, Shared, Stamp, Wait, WaitKind};
use crate::{BLOCKING, Batch, Call, CallKind, Cursor, LaneIndex, Note, Operation, Outcome, Rank, Role, Time, Trace};

const CALLS_IN_A_TURN: u32 = 24;
/// A shorter send, or collective that needs nobody, has not waited.
const SHORTEST_OPTIONAL_WAIT: u64 = 2000;
/// A wildcard that has taken a message is sought this many batches ahead.
const LOOK_AHEAD: usize = 256;

/// Twice a time, plus one for a call's end: so that all which begins at that time comes first.
pub type Turn = u64;

pub struct Walker<'a> {
    lane: LaneIndex,
    rank: Rank,
    /// Its process has other threads, whose calls must keep their order with this one's.
    has_siblings: bool,
    cursor: Cursor<'a>,
    batch: Batch,
    next: usize,
    /// The next call has begun, and these end with it.
    has_begun: bool,
    ending: Vec<Pending>,
    /// When the last call ended.
    reached: Time,
    /// The failed polls just before: when they began, and their time in MPI.
    polls: Option<(Time, u64)>,
}

impl<'a> Walker<'a> {
    pub fn new(trace: &'a Trace, lane: LaneIndex) -> Self {
        let rank = trace.lanes[lane as usize].rank;
        Self {
            lane,
            rank,
            has_siblings: trace.ranks[rank as usize].lanes.len() > 1,
            cursor: trace.cursor(lane, 0..usize::MAX),
            batch: Batch::default(),
            next: 0,
            has_begun: false,
            ending: Vec::new(),
            reached: Time::MAX,
            polls: None,
        }
    }

    pub fn has_lost_calls(&self) -> bool {
        self.cursor.has_skipped()
    }

    /// Returns when its next turn is, or `None` at its end.
    pub fn advance<L: Listener>(&mut self, shared: &mut Shared<L>) -> Option<Turn> {
        let mut batch = std::mem::take(&mut self.batch);
        let turn = self.take_turn(shared, &mut batch);
        self.batch = batch;
        turn
    }

    #[inline(always)]
    fn take_turn<L: Listener>(&mut self, shared: &mut Shared<L>, batch: &mut Batch) -> Option<Turn> {
        // A lane's first turn is at time 0, whenever its first call is.
        let mut calls_left = if self.has_siblings { u32::from(self.reached != Time::MAX) } else { CALLS_IN_A_TURN };
        loop {
            if self.next == batch.calls.len() {
                self.next = 0;
                (self.cursor.read(batch) && !self.cursor.has_skipped()).then_some(())?;
            }
            let call = &batch.calls[self.next];
            if !self.has_begun {
                if calls_left == 0 {
                    self.reached = self.reached.min(call.begin);
                    return Some(2 * call.begin);
                }
                self.begin(shared, batch, call);
            }
            if !self.end(shared, call) {
                self.has_begun = true;
                return Some(2 * call.end + 1);
            }
            (self.has_begun, self.next, calls_left) = (false, self.next + 1, calls_left - 1);
        }
    }

    #[inline(always)]
    fn stamp(&self, call: &Call, time: Time) -> Option<Stamp> {
        (call.kind != CallKind::Hidden).then_some(Stamp { time, lane: self.lane, site: call.site })
    }

    #[inline(always)]
    fn begin<L: Listener>(&mut self, shared: &mut Shared<L>, batch: &Batch, call: &Call) {
        for note in batch.notes(call) {
            match *note {
                Note::Begin(ref operation, request) => {
                    let pending = self.begin_operation(shared, batch, operation, request, self.stamp(call, call.begin));
                    match request {
                        BLOCKING if pending == Pending::Nothing => {}
                        BLOCKING => self.ending.push(pending),
                        UNTRACKED => release(shared, pending, None),
                        _ => shared.requests[self.rank as usize].keep(request, self.lane, pending),
                    }
                }
                Note::End(request, outcome) => self.complete(shared, batch, request, outcome),
                // What was done during a pause is unknown, and is charged to nothing.
                Note::Resume => self.reached = call.begin,
                Note::Pause => {}
            }
        }
        if L::WANTS_WAITS && call.depth == 0 && call.kind != CallKind::Hidden {
            shared.blame.spend(self.lane, Code::Before(call.site), call.begin, call.begin.saturating_sub(self.reached));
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
            Role::Probe => return self.channel(trace, envelope).map_or(Pending::Nothing, Pending::Probe),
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
        &self,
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
        Pending::Transfer(id, Side::Receive)
    }

    #[inline(always)]
    fn post<L: Listener>(
        &self,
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
        &self,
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
    fn complete<L: Listener>(&mut self, shared: &mut Shared<L>, batch: &Batch, request: Request, outcome: Outcome) {
        let mut pending = shared.requests[self.rank as usize].take(request, self.lane);
        if pending == Pending::Unplaced {
            pending = self.place_at_end(shared, batch, request, outcome);
        }
        match (pending, outcome) {
            (Pending::Nothing, _) => {}
            (Pending::Transfer(id, side), Outcome::Cancelled) => shared.transfers.cancel(id, side),
            (_, Outcome::Cancelled | Outcome::Forgotten) => release(shared, pending, None),
            _ => self.ending.push(pending),
        }
    }

    #[inline(never)]
    fn place_at_end<L: Listener>(
        &self,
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

    /// False if it must wait for partners that may yet come.
    #[inline(always)]
    fn end<L: Listener>(&mut self, shared: &mut Shared<L>, call: &Call) -> bool {
        if call.kind == CallKind::Unfinished {
            self.ending.clear();
        }
        if L::WANTS_WAITS && matches!(call.kind, CallKind::Plain | CallKind::Polls) && !self.account(shared, call) {
            return false;
        }
        let stamp = self.stamp(call, call.end);
        self.ending.drain(..).for_each(|pending| release(shared, pending, stamp));
        if call.depth == 0 && call.kind != CallKind::Hidden {
            self.reached = call.end;
        }
        true
    }

    /// Tells of the call's wait, and remembers how its time was spent. False if that cannot be known yet.
    #[inline(always)]
    fn account<L: Listener>(&mut self, shared: &mut Shared<L>, call: &Call) -> bool {
        if call.kind == CallKind::Polls {
            self.polls.get_or_insert((call.begin, 0)).1 += call.busy;
            // The rest of a run of polls is computing.
            let computed = (call.end - call.begin - call.busy) * u64::from(call.depth == 0);
            shared.blame.spend(self.lane, Code::Before(call.site), call.end, computed);
            return true;
        }
        let (begin, polled) = self.polls.unwrap_or((call.begin, 0));
        let Some(last) = self.last_partner(shared, begin, call.end) else { return false };
        let mut waited_until = call.begin;
        if let Some((awaited, kind, scope)) =
            last.filter(|(awaited, ..)| awaited.time > begin && awaited.lane != self.lane)
        {
            let awaited = Stamp { time: awaited.time.min(call.end), ..awaited };
            let mut lost = awaited.time.saturating_sub(call.begin);
            if polled > 0 && call.begin > begin {
                lost += (polled as f64 * (awaited.time.min(call.begin) - begin) as f64 / (call.begin - begin) as f64)
                    as u64;
            }
            let wait = Wait { kind, waiter: Stamp { time: begin, lane: self.lane, site: call.site }, awaited, lost };
            shared.listener.wait(&wait, shared.blame.charge(shared.trace, &wait, scope));
            waited_until = waited_until.max(awaited.time);
        }
        shared.blame.spend(self.lane, Code::In(call.site), call.end, call.end - waited_until);
        for pending in &self.ending {
            if let Pending::Seat(seat @ super::meetings::Seat { needs: Needs::Everyone, .. }) = *pending {
                shared.blame.meet(shared.trace, self.lane, shared.meetings.scope(seat), waited_until);
            }
        }
        self.polls = None;
        true
    }

    /// `None` if one may yet come.
    #[inline(always)]
    fn last_partner<L>(
        &self,
        shared: &Shared<L>,
        begin: Time,
        end: Time,
    ) -> Option<Option<(Stamp, WaitKind, Option<u32>)>> {
        let (is_long, mut last) = (end.saturating_sub(begin) >= SHORTEST_OPTIONAL_WAIT, None::<(Stamp, _, _)>);
        for &pending in &self.ending {
            let (partner, kind, scope) = match pending {
                Pending::Transfer(id, Side::Receive) => {
                    (shared.transfers.partner(id, Side::Receive), WaitKind::LateSender, None)
                }
                Pending::Probe(channel) => (shared.transfers.waiting_send(channel), WaitKind::LateSender, None),
                Pending::Transfer(id, Side::Send) if is_long => {
                    // A receive that comes after the send's end was not waited for.
                    let posted = shared.transfers.partner(id, Side::Send);
                    (posted.map(|posted| posted.filter(|posted| posted.time < end)), WaitKind::LateReceiver, None)
                }
                Pending::Seat(seat) if is_long || seat.needs != Needs::Nobody => {
                    let meetings = &shared.meetings;
                    let is_known = self.has_begun || meetings.is_full(seat);
                    let awaited = is_known.then(|| meetings.awaited(shared.trace, self.rank, seat, begin, end));
                    (awaited, WaitKind::Collective, Some(meetings.scope(seat)))
                }
                _ => continue,
            };
            // In an exchange the partner's one call is both, and what is missed then is its message.
            let is_later = |stamp: &Stamp| {
                last.is_none_or(|(last, ..)| {
                    stamp.time > last.time || stamp.time == last.time && kind == WaitKind::LateSender
                })
            };
            match partner {
                None if !self.has_begun => return None,
                _ => last = partner.flatten().filter(is_later).map(|stamp| (stamp, kind, scope)).or(last),
            }
        }
        Some(last)
    }
}

/// `stamp` is `None` if the end was not seen.
#[inline(always)]
fn release<L: Listener>(shared: &mut Shared<L>, pending: Pending, stamp: Option<Stamp>) {
    match pending {
        Pending::Transfer(id, side) => shared.transfers.end(id, side, stamp, shared.listener),
        Pending::Seat(seat) => shared.meetings.leave(seat, stamp, shared.listener),
        _ => {}
    }
}
