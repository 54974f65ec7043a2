//! Pairs collective calls by their order in their scope.

use record::ScopeId;
use record::log::Action;

use super::actor::Ticket;
use super::scope::NO_CHANNEL;
use super::windows::Polling;
use super::{Kind, Party, Replay, agreement};

/// Meetings that are remembered as checked, for each scope.
const CHECKED_KEPT: usize = 4096;

pub struct Arrival {
    pub place: u32,
    pub party: Party,
    pub ticket: Ticket,
}

/// One collective call of a scope, which not all members have come to.
#[derive(Default)]
pub struct Meeting {
    pub arrivals: Vec<Arrival>,
    /// The sum of their calls' ids.
    pub calls: u64,
    /// The last search for a cycle that came through here.
    pub searched: u64,
}

impl Replay {
    pub(super) fn arrive(&mut self, party: Party, ticket: Ticket, id: ScopeId) {
        let route = self.route(&party, id, |_, _| Some(NO_CHANNEL));
        let Some(seat) = route.map(|route| route.seat).filter(|seat| !self.scopes[seat.scope].is_astray) else {
            return self.pass(ticket);
        };
        if let Some(operation) = self.actors[party.rank as usize].operation(ticket) {
            operation.route = route;
        }
        let scope = &mut self.scopes[seat.scope];
        let index = scope.members[seat.place as usize].meetings;
        scope.members[seat.place as usize].meetings += 1;
        if index == scope.meetings.len() {
            scope
                .meetings
                .push_back(Meeting { arrivals: Vec::with_capacity(scope.members.len().min(16)), ..Meeting::default() });
        }
        let meeting = &mut scope.meetings[index];
        meeting.calls = meeting.calls.wrapping_add(party.call.id);
        meeting.arrivals.push(Arrival { place: seat.place, party, ticket });
        self.in_progress += 1;
        if meeting.arrivals.len() == scope.members.len() && self.check_meeting(seat.scope, 0) {
            self.adjourn(seat.scope);
        }
    }

    fn adjourn(&mut self, index: u32) {
        let scope = &mut self.scopes[index];
        let Some(meeting) = scope.meetings.pop_front() else { return };
        if meeting.arrivals.len() == self.actors.len() {
            (self.met_at, self.polling) = (self.clock, Polling::None);
        }
        let follows = meeting.arrivals.iter().fold(0, |all, one| all | self.actors[one.party.rank as usize].follows);
        for arrival in meeting.arrivals {
            let member = &mut self.scopes[index].members[arrival.place as usize];
            member.meetings -= 1;
            if let Some(memory) = &mut member.memory {
                memory.forget_completed();
                self.check_attachments(index, arrival.place, true);
            }
            self.in_progress -= 1;
            let actor = &mut self.actors[arrival.party.rank as usize];
            (actor.is_fetching, actor.has_fetched, actor.follows) = (false, false, follows);
            self.complete(arrival.ticket);
        }
    }

    /// From now on the scope's collective calls return at once.
    pub(super) fn lead_astray(&mut self, index: u32) {
        let scope = &mut self.scopes[index];
        scope.is_astray = true;
        scope.members.iter_mut().for_each(|member| member.meetings = 0);
        for arrival in std::mem::take(&mut scope.meetings).into_iter().flat_map(|meeting| meeting.arrivals) {
            self.in_progress -= 1;
            self.pass(arrival.ticket);
        }
    }

    /// Compares the calls that have come so far. Returns whether the scope is still in step.
    pub(super) fn check_meeting(&mut self, index: u32, position: usize) -> bool {
        let scope = &mut self.scopes[index];
        let Some(calls) = scope.meetings.get(position).map(|meeting| meeting.calls) else { return !scope.is_astray };
        if scope.checked.len() >= CHECKED_KEPT {
            scope.checked.clear();
        }
        if !scope.checked.insert(calls) {
            return true;
        }
        let Some((kind, parties)) = agreement::check(scope, &scope.meetings[position].arrivals, &self.patterns) else {
            return true;
        };
        // Whatever follows a call that differs in kind is its echo.
        let is_in_step = !matches!(kind, Kind::Procedures);
        self.breaches.add(kind, &parties, !scope.is_doubted);
        if !is_in_step {
            self.lead_astray(index);
        }
        is_in_step
    }

    /// A mismatch may keep the other members from ever coming.
    pub(super) fn check_open_collectives(&mut self) {
        for index in 0..self.scopes.all.len() as u32 {
            let open = self.scopes[index].meetings.len();
            let _ = (0..open).all(|position| self.check_meeting(index, position));
        }
    }

    /// Reports the scope's first open meeting that a member has finalized without.
    pub(super) fn check_absence(&mut self, index: u32) {
        let scope = &self.scopes[index];
        let finalized = scope.members.iter().filter_map(|member| {
            let rank = member.rank?;
            Some((member.meetings, Party { rank, call: self.actors[rank as usize].finalized_at.clone()? }))
        });
        let Some((position, absent)) = finalized.min_by_key(|&(meetings, _)| meetings) else { return };
        let Some(present) = scope.meetings.get(position).and_then(|meeting| meeting.arrivals.first()) else { return };
        if matches!(present.party.action(), Action::Collective { .. }) {
            self.breaches.add(Kind::Absence, &[&present.party, &absent], !scope.is_doubted);
        }
    }

    pub(super) fn check_leftover_collectives(&mut self) {
        (0..self.scopes.all.len() as u32).for_each(|index| self.check_absence(index));
    }
}
