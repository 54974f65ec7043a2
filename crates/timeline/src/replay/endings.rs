//! A lane's calls that have begun, until their partners are known: then they end, and tell of their waits.

use std::collections::VecDeque;

use record::Needs;

use super::blame::SHORTEST_STRETCH;
use super::requests::Pending;
use super::transfers::{self, Channel, Side};
use super::{Code, Listener, Shared, Stamp, Wait, WaitKind};
use crate::{Call, CallKind, LaneIndex, Rank, ScopeIndex, SiteIndex, Time};

/// A shorter send, or collective that needs nobody, has not waited.
const SHORTEST_OPTIONAL_WAIT: u64 = 2000;

struct Begun {
    /// What was computed before it, and until when.
    computed: u64,
    begin: Time,
    end: Time,
    /// The failed polls just before it: when they began, and their time in MPI.
    polls: (Time, u64),
    site: SiteIndex,
    /// How many of the operations end with it.
    operations: u32,
}

pub struct Endings {
    lane: LaneIndex,
    rank: Rank,
    calls: VecDeque<Begun>,
    operations: VecDeque<Pending>,
    /// Those of the call that is beginning.
    added: u32,
    /// When the last call that has begun ends.
    reached: Time,
    polls: Option<(Time, u64)>,
}

impl Endings {
    pub fn new(lane: LaneIndex, rank: Rank) -> Self {
        Self {
            lane,
            rank,
            calls: VecDeque::new(),
            operations: VecDeque::new(),
            added: 0,
            reached: Time::MAX,
            polls: None,
        }
    }

    /// The operation ends with the call. If it cannot have waited, it does so at once.
    #[inline(always)]
    pub fn add<L: Listener>(&mut self, shared: &mut Shared<L>, call: &Call, pending: Pending) {
        let is_long =
            || call.end.saturating_sub(self.polls.map_or(call.begin, |polls| polls.0)) >= SHORTEST_OPTIONAL_WAIT;
        if let (Pending::Transfer(id, side), CallKind::Plain, true) = (pending, call.kind, L::WANTS_WAITS) {
            shared.transfers.await_in(id, side, call.begin, call.site);
        }
        let may_have_waited = match pending {
            Pending::Nothing => return,
            Pending::Transfer(_, Side::Send) => is_long(),
            Pending::Seat(seat) => seat.needs != Needs::Nobody || is_long(),
            _ => true,
        };
        match call.kind {
            CallKind::Unfinished => {}
            CallKind::Hidden => release(shared, pending, None),
            _ if L::WANTS_WAITS && may_have_waited => {
                self.operations.push_back(pending);
                self.added += 1;
            }
            _ => release(shared, pending, Some(Stamp { time: call.end, lane: self.lane, site: call.site })),
        }
    }

    /// Follows the call's operations.
    #[inline(always)]
    pub fn close(&mut self, call: &Call) {
        let (mut begin, mut computed) = (call.begin, 0);
        if call.depth == 0 && call.kind != CallKind::Hidden {
            computed = begin.saturating_sub(std::mem::replace(&mut self.reached, call.end));
        }
        let polls = if call.kind == CallKind::Polls {
            self.polls.get_or_insert((begin, 0)).1 += call.busy;
            // The rest of a run of polls is computing.
            computed += (call.end - begin - call.busy) * u64::from(call.depth == 0);
            begin = call.end;
            None
        } else {
            self.polls.take()
        };
        let end = if call.kind == CallKind::Unfinished { begin } else { call.end };
        if self.added > 0 || computed.max(end - begin) >= SHORTEST_STRETCH {
            let (polls, operations) = (polls.unwrap_or((begin, 0)), std::mem::take(&mut self.added));
            self.calls.push_back(Begun { computed, begin, end, polls, site: call.site, operations });
        }
    }

    /// A receive takes the message that a probe has just found.
    pub fn bind_probe(&mut self, channel: Channel, id: transfers::Id) {
        if let Some(probe) =
            self.operations.iter_mut().rev().take(4).find(|pending| **pending == Pending::Probe(channel))
        {
            *probe = Pending::Probed(id);
        }
    }

    pub fn end_until<L: Listener>(&mut self, shared: &mut Shared<L>, reached: Time) {
        if self.calls.front().is_none_or(|call| call.begin > reached) {
            return;
        }
        shared.blame.forget_old(self.lane);
        while let Some(call) = self.calls.front_mut() {
            // Others may wait for the call while it lasts, and need to know what came before.
            shared.blame.spend(self.lane, Code::Before(call.site), call.begin, std::mem::take(&mut call.computed));
            if call.end > reached {
                break;
            }
            let Some(call) = self.calls.pop_front() else { break };
            self.end(shared, &call);
        }
    }

    #[inline(always)]
    fn end<L: Listener>(&mut self, shared: &mut Shared<L>, call: &Begun) {
        let (since, polled) = call.polls;
        let (mut last, mut met) = (None::<(Stamp, WaitKind, Option<ScopeIndex>)>, None);
        for _ in 0..call.operations {
            let Some(pending) = self.operations.pop_front() else { break };
            let (partner, kind, scope) = self.partner(shared, pending, since, call.end);
            // In an exchange the partner's one call is both, and what is missed then is its message.
            let is_later = |stamp: &Stamp| {
                let time = last.map_or(since, |(last, ..)| last.time);
                stamp.lane != self.lane
                    && (stamp.time > time || stamp.time == time && last.is_some() && kind == WaitKind::LateSender)
            };
            if let Some(stamp) = partner.filter(is_later) {
                last = Some((stamp, kind, scope));
            }
            if matches!(pending, Pending::Seat(seat) if seat.needs == Needs::Everyone) {
                met = scope;
            }
            release(shared, pending, Some(Stamp { time: call.end, lane: self.lane, site: call.site }));
        }
        let mut waited_until = call.begin;
        if let Some((awaited, kind, scope)) = last {
            let awaited = Stamp { time: awaited.time.min(call.end), ..awaited };
            let mut lost = awaited.time.saturating_sub(call.begin);
            if polled > 0 && call.begin > since {
                lost += (polled as f64 * (awaited.time.min(call.begin) - since) as f64 / (call.begin - since) as f64)
                    as u64;
            }
            let wait = Wait { kind, waiter: Stamp { time: since, lane: self.lane, site: call.site }, awaited, lost };
            shared.blame.add(shared.trace, wait, scope, shared.listener);
            waited_until = waited_until.max(awaited.time);
        }
        shared.blame.spend(self.lane, Code::In(call.site), call.end, call.end - waited_until);
        if let Some(scope) = met {
            shared.blame.meet(shared.trace, self.lane, scope, waited_until);
        }
    }

    #[inline(always)]
    fn partner<L>(
        &self,
        shared: &Shared<L>,
        pending: Pending,
        since: Time,
        end: Time,
    ) -> (Option<Stamp>, WaitKind, Option<ScopeIndex>) {
        let Shared { transfers, meetings, trace, .. } = shared;
        match pending {
            Pending::Probed(id) => (transfers.partner(id, Side::Receive), WaitKind::LateSender, None),
            Pending::Transfer(id, Side::Receive) => {
                (transfers.awaited(id, Side::Receive, since..end), WaitKind::LateSender, None)
            }
            // A receive that comes after the send's end was not waited for.
            Pending::Transfer(id, Side::Send) => (
                transfers.awaited(id, Side::Send, since..end).filter(|posted| posted.time < end),
                WaitKind::LateReceiver,
                None,
            ),
            Pending::Probe(channel) => {
                (transfers.waiting_send(channel).filter(|sent| sent.time < end), WaitKind::LateSender, None)
            }
            Pending::Seat(seat) => {
                (meetings.awaited(trace, self.rank, seat, since, end), WaitKind::Collective, Some(meetings.scope(seat)))
            }
            Pending::Nothing | Pending::Unplaced => (None, WaitKind::LateSender, None),
        }
    }
}

/// `stamp` is `None` if the end was not seen.
#[inline(always)]
pub fn release<L: Listener>(shared: &mut Shared<L>, pending: Pending, stamp: Option<Stamp>) {
    match pending {
        Pending::Transfer(id, side) => shared.transfers.end(id, side, stamp, shared.listener),
        Pending::Seat(seat) => shared.meetings.leave(seat, stamp, shared.listener),
        _ => {}
    }
}
