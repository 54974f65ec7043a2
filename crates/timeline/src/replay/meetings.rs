//! Collective calls: on each scope, the n-th of every member.

use std::collections::VecDeque;

use record::Needs;
use rustc_hash::FxHashMap;

use super::{Attendance, Listener, Stamp};
use crate::{Member, Operation, Rank, Role, ScopeIndex, Time, Trace};

/// So many members are searched for the one that a call has waited for.
const SEARCHED: usize = 64;

/// One member's place in a meeting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seat {
    meeting: u32,
    place: u32,
    /// The scope as the process numbers it.
    scope: u32,
    /// The root's place, if the call needs its data.
    root: u32,
    pub needs: Needs,
}

#[derive(Default)]
struct Meeting {
    scope: ScopeIndex,
    absent: u32,
    present: u32,
    latest: Option<Stamp>,
    /// The first group, then the second.
    members: Vec<Attendance>,
}

/// A scope's collective calls, or the starts of one persistent collective.
#[derive(Clone, Default)]
struct Series {
    /// By place.
    calls: Vec<u64>,
    /// The meetings that all have come to, and those that follow.
    full: u64,
    open: VecDeque<u32>,
}

pub struct Meetings {
    all: Vec<Meeting>,
    vacant: Vec<u32>,
    /// By scope: how many of its members have a trace.
    sizes: Vec<u32>,
    series: Vec<Series>,
    rounds: FxHashMap<(ScopeIndex, i32), Series>,
}

impl Meetings {
    pub fn new(trace: &Trace) -> Self {
        let is_traced = |rank: &&Rank| !trace.ranks[**rank as usize].lanes.is_empty();
        let size = |scope: &crate::Scope| scope.groups.iter().flatten().flatten().filter(is_traced).count() as u32;
        Self {
            all: Vec::new(),
            vacant: Vec::new(),
            sizes: trace.scopes.iter().map(size).collect(),
            series: vec![Series::default(); trace.scopes.len()],
            rounds: FxHashMap::default(),
        }
    }

    /// `None` if it has nobody to meet.
    #[inline(always)]
    pub fn arrive(
        &mut self,
        trace: &Trace,
        member: &Member,
        operation: &Operation,
        stamp: Option<Stamp>,
    ) -> Option<Seat> {
        let (scope, groups) = (member.scope, &trace.scopes[member.scope as usize].groups);
        let size = Some(self.sizes[scope as usize]).filter(|&size| size > 1)?;
        let place_of = |group: u8, rank: u32| rank.wrapping_add(u32::from(group) * groups[0].len() as u32);
        let (place, places) = (place_of(member.group, member.rank), groups[0].len() + groups[1].len());
        let series = match operation.role {
            Role::Round => self.rounds.entry((scope, operation.tag)).or_default(),
            _ => &mut self.series[scope as usize],
        };
        if series.calls.is_empty() {
            series.calls = vec![0; places];
        }
        let calls = series.calls.get_mut(place as usize)?;
        let ahead = std::mem::replace(calls, *calls + 1).checked_sub(series.full)? as usize;
        if ahead == series.open.len() {
            let index = self.vacant.pop().unwrap_or_else(|| {
                self.all.push(Meeting::default());
                self.all.len() as u32 - 1
            });
            let meeting = &mut self.all[index as usize];
            (meeting.scope, meeting.absent, meeting.present, meeting.latest) = (scope, size, 0, None);
            meeting.members.clear();
            meeting.members.resize(places, Attendance::default());
            series.open.push_back(index);
        }
        let index = *series.open.get(ahead)?;
        let meeting = &mut self.all[index as usize];
        meeting.members[place as usize].arrived = stamp;
        if stamp.map(|stamp| stamp.time) > meeting.latest.map(|latest| latest.time) {
            meeting.latest = stamp;
        }
        (meeting.absent, meeting.present) = (meeting.absent - 1, meeting.present + 1);
        if meeting.absent == 0 {
            series.full += 1;
            series.open.pop_front();
        }
        let root = place_of(member.peer_group, operation.peer as u32);
        Some(Seat { meeting: index, place, scope: operation.scope, root, needs: operation.needs })
    }

    pub fn scope(&self, seat: Seat) -> ScopeIndex {
        self.all[seat.meeting as usize].scope
    }

    /// The last to arrive before `end`, of those whom the call needs. If none came after `begin`, any other member
    /// that did may have held up the library's algorithm.
    #[inline(always)]
    pub fn awaited(&self, trace: &Trace, rank: Rank, seat: Seat, begin: Time, end: Time) -> Option<Stamp> {
        let meeting = &self.all[seat.meeting as usize];
        let arrival = |place: u32| meeting.members.get(place as usize)?.arrived.filter(|stamp| stamp.time <= end);
        let latest = meeting.latest.filter(|stamp| stamp.time <= end || seat.needs == Needs::Everyone);
        let below = |place: u32| (0..place).rev().take(SEARCHED).filter_map(arrival).max();
        let anyone = || latest.or_else(|| below(meeting.members.len() as u32));
        match seat.needs {
            Needs::Everyone | Needs::Nobody => anyone(),
            Needs::Root => arrival(seat.root).filter(|root| root.time > begin).or_else(anyone),
            Needs::LowerRanks => {
                let is_lower = |stamp: &Stamp| trace.lanes[stamp.lane as usize].rank < rank;
                latest.filter(is_lower).max(below(seat.place))
            }
            Needs::Neighbours => trace.member(rank, seat.scope)?.sources.iter().copied().filter_map(arrival).max(),
        }
    }

    /// `stamp` is `None` if the end was not seen.
    #[inline(always)]
    pub fn leave(&mut self, seat: Seat, stamp: Option<Stamp>, listener: &mut impl Listener) {
        let meeting = &mut self.all[seat.meeting as usize];
        meeting.members[seat.place as usize].left = stamp.filter(|_| seat.needs == Needs::Everyone);
        meeting.present -= 1;
        if meeting.present == 0 && meeting.absent == 0 {
            listener.meeting(&meeting.members);
            self.vacant.push(seat.meeting);
        }
    }
}
