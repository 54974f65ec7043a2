//! Collective calls: on each scope, the n-th of every member.

use record::Needs;
use rustc_hash::FxHashMap;

use super::{Attendance, Listener, Stamp};
use crate::{Member, Operation, Rank, Role, ScopeIndex, Time, Trace};

/// So many members are searched for the one that a call has waited for.
const SEARCHED: usize = 64;

/// The scope; which persistent collective, from 1, or 0 for the others; and the count of earlier calls.
type Key = (ScopeIndex, u32, u64);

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
    key: Key,
    absent: u32,
    present: u32,
    latest: Option<Stamp>,
    /// The first group, then the second.
    members: Vec<Attendance>,
}

pub struct Meetings {
    all: Vec<Meeting>,
    vacant: Vec<u32>,
    /// Those that members have yet to come to.
    open: FxHashMap<Key, u32>,
    /// By scope: its members that have a trace, and each place's count of calls.
    sizes: Vec<u32>,
    counts: Vec<Vec<u64>>,
    rounds: FxHashMap<(ScopeIndex, u32, u32), u64>,
}

impl Meetings {
    pub fn new(trace: &Trace) -> Self {
        let is_traced = |rank: &&Rank| !trace.ranks[**rank as usize].lanes.is_empty();
        let size = |scope: &crate::Scope| scope.groups.iter().flatten().flatten().filter(is_traced).count() as u32;
        Self {
            all: Vec::new(),
            vacant: Vec::new(),
            open: FxHashMap::default(),
            sizes: trace.scopes.iter().map(size).collect(),
            counts: vec![Vec::new(); trace.scopes.len()],
            rounds: FxHashMap::default(),
        }
    }

    /// `None` if it has nobody to meet.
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
        let (series, count) = if operation.role == Role::Round {
            (operation.tag as u32, self.rounds.entry((scope, operation.tag as u32, place)).or_default())
        } else {
            let counts = &mut self.counts[scope as usize];
            counts.resize(places, 0);
            (0, counts.get_mut(place as usize)?)
        };
        let key = (scope, series, std::mem::replace(count, *count + 1));
        let index = *self.open.entry(key).or_insert_with(|| {
            let index = self.vacant.pop().unwrap_or_else(|| {
                self.all.push(Meeting::default());
                self.all.len() as u32 - 1
            });
            let meeting = &mut self.all[index as usize];
            (meeting.key, meeting.absent, meeting.present, meeting.latest) = (key, size, 0, None);
            meeting.members.clear();
            meeting.members.resize(places, Attendance::default());
            index
        });
        let meeting = &mut self.all[index as usize];
        meeting.members.get_mut(place as usize)?.arrived = stamp;
        (meeting.absent, meeting.present, meeting.latest) =
            (meeting.absent - 1, meeting.present + 1, meeting.latest.max(stamp));
        if meeting.absent == 0 {
            self.open.remove(&key);
        }
        let root = place_of(member.peer_group, operation.peer as u32);
        Some(Seat { meeting: index, place, scope: operation.scope, root, needs: operation.needs })
    }

    #[inline]
    pub fn is_full(&self, seat: Seat) -> bool {
        self.all[seat.meeting as usize].absent == 0
    }

    pub fn scope(&self, seat: Seat) -> ScopeIndex {
        self.all[seat.meeting as usize].key.0
    }

    /// The last to arrive before `end`, of those whom the call needs. If none came after `begin`, any other member
    /// that did may have held up the library's algorithm.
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
