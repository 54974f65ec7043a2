//! When no rank can go on in the replay, though some did in the run: why, and which to let go.

use std::rc::Rc;

use record::ANY_SOURCE;
use record::log::{Action, Mode};

use super::actor::{Call, State, Ticket};
use super::scope::Route;
use super::wildcards::LONGEST_BACKLOG;
use super::{Kind, Party, Replay};
use crate::Rank;

/// How far a rank's log is searched for a second thread, before its order of calls is held against it.
const THREAD_SEARCH: usize = 4096;

#[derive(Default)]
pub struct Search {
    number: u64,
    /// For each rank: the last search that came to it, and whether it is on that search's path.
    marks: Vec<(u64, bool)>,
    /// Where the next search starts, so that a standstill of many small cycles takes one pass.
    cursor: usize,
}

/// A blocked rank's operation.
#[derive(Clone)]
struct Wait {
    ticket: Ticket,
    begun: Rc<Call>,
    awaited_at: Rc<Call>,
    route: Option<Route>,
    went_on: bool,
}

impl Wait {
    /// Whether a library may complete it without the other side.
    fn is_optional(&self) -> bool {
        matches!(
            self.begun.step.action,
            Action::Send { mode: Mode::Standard | Mode::Ready, .. } | Action::Collective { .. } | Action::Open(_)
        )
    }

    fn is_send(&self) -> bool {
        matches!(self.begun.step.action, Action::Send { .. })
    }

    fn is_chosen(&self) -> bool {
        matches!(
            self.awaited_at.step.action,
            Action::Complete { chosen: true, .. } | Action::Probe { polled: true, .. }
        )
    }
}

enum Ending {
    /// The path's ranks from this index on wait for each other.
    Cycle(usize),
    /// The path's last rank waits for one that takes no more steps.
    Ended,
}

impl Replay {
    fn wait_of(&mut self, rank: Rank) -> Option<Wait> {
        let actor = &mut self.actors[rank as usize];
        let ((ticket, awaited_at), went_on) = (actor.awaited.clone()?, actor.went_on());
        let operation = actor.operation(ticket)?;
        Some(Wait { ticket, begun: operation.call.clone()?, awaited_at, route: operation.route, went_on })
    }

    /// The ranks that must all act. A meeting's are given only to the first of its members that asks.
    fn awaited_ranks(&mut self, wait: &Wait) -> Vec<Option<Rank>> {
        let Some(route) = wait.route else { return Vec::new() };
        let scope = &mut self.scopes[route.seat.scope];
        if let Some(channel) = scope.channels.get(route.channel as usize) {
            let other = &scope.members[if wait.is_send() { channel.destination } else { channel.source } as usize];
            // A wildcard whose outcome is still to come may be what takes the message.
            let Action::Send { envelope, .. } = wait.begun.step.action else { return vec![other.rank] };
            let is_open = other
                .inbox
                .as_ref()
                .is_some_and(|inbox| inbox.accepts(scope.number(channel.source) as i32, envelope.tag));
            return if is_open { Vec::new() } else { vec![other.rank] };
        }
        let arrived = scope.members[route.seat.place as usize].meetings;
        let is_own = |meeting: &super::collectives::Meeting| {
            meeting.arrivals.iter().any(|arrival| arrival.ticket == wait.ticket)
        };
        let position =
            if arrived == 1 { Some(0) } else { (0..arrived).rev().find(|&position| is_own(&scope.meetings[position])) };
        let Some(position) = position.filter(|&position| {
            std::mem::replace(&mut scope.meetings[position].searched, self.search.number) != self.search.number
        }) else {
            return Vec::new();
        };
        scope.members.iter().filter(|member| member.meetings <= position).map(|member| member.rank).collect()
    }

    /// Follows the waits from a rank until they end in a way that no further log can change.
    fn follow(&mut self, start: Wait) -> Option<(Vec<Wait>, Ending)> {
        let number = self.search.number;
        self.search.marks[start.ticket.rank as usize] = (number, true);
        let mut untried = vec![self.awaited_ranks(&start)];
        let mut path = vec![start];
        while let Some(next) = untried.last_mut() {
            let Some(next) = next.pop() else {
                untried.pop();
                self.search.marks[path.pop()?.ticket.rank as usize].1 = false;
                continue;
            };
            let Some(rank) = next else { continue };
            match (self.actors[rank as usize].state, self.search.marks[rank as usize]) {
                (State::Ended, _) => return Some((path, Ending::Ended)),
                (_, (seen, true)) if seen == number => {
                    let start = path.iter().position(|wait| wait.ticket.rank == rank)?;
                    return Some((path, Ending::Cycle(start)));
                }
                (State::Blocked, (seen, _)) if seen != number => {
                    let wait = self.wait_of(rank)?;
                    self.search.marks[rank as usize] = (number, true);
                    // Members of one meeting wait for the same ranks, so one on the path closes a cycle.
                    let shares = |earlier: &Wait| self.shares_meeting(earlier, &wait);
                    let first = matches!(wait.begun.step.action, Action::Collective { .. })
                        .then(|| path.iter().position(shares))
                        .flatten();
                    if let Some(first) = first.filter(|&first| first + 1 < path.len()) {
                        path[first] = wait;
                        return Some((path, Ending::Cycle(first)));
                    }
                    untried.push(self.awaited_ranks(&wait));
                    path.push(wait);
                }
                _ => {}
            }
        }
        None
    }

    fn shares_meeting(&self, first: &Wait, second: &Wait) -> bool {
        let is_meeting = |wait: &Wait| matches!(wait.begun.step.action, Action::Collective { .. });
        let Some((one, other)) = first.route.zip(second.route).filter(|_| is_meeting(first)) else { return false };
        let attends = |meeting: &super::collectives::Meeting, wait: &Wait| {
            meeting.arrivals.iter().any(|arrival| arrival.ticket == wait.ticket)
        };
        one.seat.scope == other.seat.scope
            && self.scopes[one.seat.scope]
                .meetings
                .iter()
                .any(|meeting| attends(meeting, first) && attends(meeting, second))
    }

    /// Returns whether it let a rank go on.
    pub(super) fn release_a_rank(&mut self) -> bool {
        let ranks = self.actors.len();
        self.search.marks.resize(ranks, (0, false));
        self.search.number += 1;
        let mut last_resort: Option<Wait> = None;
        for rank in (self.search.cursor..ranks).chain(0..self.search.cursor) {
            let Some(wait) = self.wait_of(rank as Rank).filter(|wait| wait.went_on) else { continue };
            let is_overdue = !self.is_patient || self.actors[rank].backlog() >= LONGEST_BACKLOG;
            // A receive is given up only when its message can no longer come.
            let preference = |wait: &Wait| (wait.is_optional(), wait.is_send());
            if is_overdue
                && (wait.is_optional() || self.actors[rank].is_whole)
                && last_resort.as_ref().is_none_or(|best| preference(&wait) > preference(best))
            {
                last_resort = Some(wait.clone());
            }
            if self.search.marks[rank].0 == self.search.number {
                continue;
            }
            let Some((path, ending)) = self.follow(wait) else { continue };
            self.search.cursor = rank;
            let released = match ending {
                Ending::Cycle(start) => self.break_cycle(&path[start..]),
                Ending::Ended => path.last().filter(|last| last.went_on).map(|last| self.abandon(last)).is_some(),
            };
            if released {
                return true;
            }
            // The run itself stands still there.
            path.iter().for_each(|wait| self.search.marks[wait.ticket.rank as usize].1 = false);
        }
        last_resort.map(|wait| self.let_go(&wait)).is_some()
    }

    fn abandon(&mut self, wait: &Wait) {
        match (wait.route, &wait.begun.step.action) {
            (Some(route), Action::Collective { .. } | Action::Open(_)) => {
                let open = self.scopes[route.seat.scope].meetings.len();
                if (0..open).all(|position| self.check_meeting(route.seat.scope, position)) {
                    self.check_absence(route.seat.scope);
                    self.lead_astray(route.seat.scope);
                }
            }
            _ => self.let_go(wait),
        }
    }

    fn let_go(&mut self, wait: &Wait) {
        if wait.is_send() && wait.is_optional() {
            return self.complete(wait.ticket);
        }
        if let Some(route) = wait.route.filter(|_| !wait.is_optional()) {
            let scope = &mut self.scopes[route.seat.scope];
            scope.is_doubted = true;
            let receives = &mut scope.channels[route.channel as usize].receives;
            let before = receives.len();
            receives.retain(|receive| receive.ticket != wait.ticket);
            self.in_progress -= (before - receives.len()) as u64;
        }
        self.pass(wait.ticket);
    }

    /// Whether a wildcard has another message to take, and so would not have waited.
    fn has_another_way(&self, wait: &Wait) -> bool {
        let (Action::Receive { envelope, .. } | Action::Probe { envelope, .. }) = wait.begun.step.action else {
            return false;
        };
        envelope.peer == ANY_SOURCE
            && wait
                .route
                .is_some_and(|route| self.scopes[route.seat.scope].candidate(route.seat.place, envelope).is_some())
    }

    fn gets_threads(&mut self, rank: Rank) -> bool {
        let actor = &mut self.actors[rank as usize];
        (0..THREAD_SEARCH)
            .map_while(|index| actor.peek(index, &mut self.patterns).map(|step| step.action == Action::Threaded))
            .any(|found| found)
    }

    fn break_cycle(&mut self, cycle: &[Wait]) -> bool {
        // Calls that differ in kind explain it better.
        let scopes: Vec<u32> =
            cycle.iter().filter(|wait| !wait.is_send()).filter_map(|wait| Some(wait.route?.seat.scope)).collect();
        if !scopes.into_iter().all(|scope| self.check_meeting(scope, 0)) {
            return true;
        }
        let passed = cycle.iter().filter(|wait| wait.went_on);
        let Some(released) = passed.max_by_key(|wait| {
            (wait.is_optional(), wait.is_chosen(), wait.is_send(), std::cmp::Reverse(wait.ticket.rank))
        }) else {
            return false;
        };
        let is_excused = |wait: &Wait| {
            wait.is_chosen()
                || self.has_another_way(wait)
                || wait.route.is_some_and(|route| self.scopes[route.seat.scope].is_doubted)
        };
        if released.is_optional() && !cycle.iter().any(is_excused) {
            let first = cycle.iter().position(|wait| wait.ticket == released.ticket).unwrap_or(0);
            let parties: Vec<Party> = cycle[first..]
                .iter()
                .chain(&cycle[..first])
                .map(|wait| Party { rank: wait.ticket.rank, call: wait.begun.clone() })
                .collect();
            let parties: Vec<&Party> = parties.iter().collect();
            if self.breaches.is_new(&Kind::Hazard, &parties)
                && !cycle.iter().any(|wait| self.gets_threads(wait.ticket.rank))
            {
                let is_sure = cycle.iter().all(|wait| !self.actors[wait.ticket.rank as usize].has_chosen);
                self.breaches.add(Kind::Hazard, &parties, is_sure);
            }
        }
        self.let_go(released);
        true
    }
}
