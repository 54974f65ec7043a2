//! Communicators, windows and files in the replay, with all that is in progress on them.

use std::collections::VecDeque;

use record::ScopeId;
use record::log::{Exposure, Membership};
use rustc_hash::{FxHashMap, FxHashSet};

use super::collectives::Meeting;
use super::messages::Channel;
use super::wildcards::Inbox;
use super::windows::Memory;
use super::{Party, Replay};
use crate::Rank;

/// Larger scopes are taken for damage.
const LARGEST_GROUP: u32 = 1 << 21;

/// A member's place. An intercommunicator's second group follows its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub scope: u32,
    pub place: u32,
}

/// A member's way to one peer.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub seat: Seat,
    /// `NO_CHANNEL` for a step without one peer.
    pub channel: u32,
}

pub const NO_CHANNEL: u32 = u32::MAX;

#[derive(Default)]
pub struct Member {
    pub rank: Option<Rank>,
    /// How many of the open meetings it has come to.
    pub meetings: usize,
    pub incoming: Vec<u32>,
    /// The messages that lie in those channels.
    pub queued: u32,
    pub inbox: Option<Box<Inbox>>,
    pub exposure: Option<Exposure>,
    pub memory: Option<Box<Memory>>,
}

#[derive(Default)]
pub struct Scope {
    pub id: ScopeId,
    pub sizes: [u32; 2],
    pub members: Vec<Member>,
    closed: usize,
    pub channels: Vec<Channel>,
    by_pair: FxHashMap<(u32, u32), u32>,
    pub meetings: VecDeque<Meeting>,
    /// Sums of the calls' ids in meetings that have been checked.
    pub checked: FxHashSet<u64>,
    /// Its messages may be paired wrongly.
    pub is_doubted: bool,
    /// Its collective calls are out of step, so they are no longer paired.
    pub is_astray: bool,
}

impl Scope {
    pub fn is_inter(&self) -> bool {
        self.sizes[1] > 0
    }

    pub fn group_of(&self, place: u32) -> usize {
        usize::from(place >= self.sizes[0])
    }

    /// A member's rank in its own group.
    pub fn number(&self, place: u32) -> u32 {
        if place >= self.sizes[0] { place - self.sizes[0] } else { place }
    }

    /// The place of the member that another means by a peer's number.
    pub fn peer(&self, place: u32, peer: i32) -> Option<u32> {
        let group = usize::from(self.is_inter() && self.group_of(place) == 0);
        u32::try_from(peer)
            .ok()
            .filter(|&peer| peer < self.sizes[group])
            .map(|peer| peer + self.sizes[0] * group as u32)
    }

    pub fn channel(&mut self, source: u32, destination: u32) -> u32 {
        *self.by_pair.entry((source, destination)).or_insert_with(|| {
            self.channels.push(Channel::new(source, destination));
            self.members[destination as usize].incoming.push(self.channels.len() as u32 - 1);
            self.channels.len() as u32 - 1
        })
    }

    fn is_idle(&self) -> bool {
        self.meetings.is_empty()
            && self.channels.iter().all(|channel| channel.messages.is_empty() && channel.receives.is_empty())
            && self.members.iter().all(|member| member.inbox.as_ref().is_none_or(|inbox| inbox.is_idle()))
    }
}

#[derive(Default)]
pub struct Scopes {
    pub all: Vec<Scope>,
    vacant: Vec<u32>,
    by_id: FxHashMap<(ScopeId, [u32; 2]), u32>,
}

impl std::ops::Index<u32> for Scopes {
    type Output = Scope;

    #[inline(always)]
    fn index(&self, index: u32) -> &Scope {
        &self.all[index as usize]
    }
}

impl std::ops::IndexMut<u32> for Scopes {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Scope {
        &mut self.all[index as usize]
    }
}

impl Scopes {
    pub fn open(&mut self, rank: Rank, view: &Membership, seats: &mut FxHashMap<ScopeId, Seat>) {
        if view.rank >= view.size || view.size.max(view.remote_size) > LARGEST_GROUP || view.scope == record::NO_SCOPE {
            return;
        }
        let is_second = view.second_group && view.remote_size > 0;
        let sizes = if is_second { [view.remote_size, view.size] } else { [view.size, view.remote_size] };
        let mut create = || {
            let members = std::iter::repeat_with(Member::default).take((sizes[0] + sizes[1]) as usize).collect();
            let index = self.vacant.pop().unwrap_or(self.all.len() as u32);
            self.all.resize_with(self.all.len().max(index as usize + 1), Scope::default);
            self.all[index as usize] = Scope { id: view.scope, sizes, members, ..Scope::default() };
            index
        };
        // Processes that are alone in a scope may arrive at the same id.
        let index =
            if sizes == [1, 0] { create() } else { *self.by_id.entry((view.scope, sizes)).or_insert_with(create) };
        let seat = Seat { scope: index, place: view.rank + if is_second { sizes[0] } else { 0 } };
        let scope = &mut self[index];
        let member = &mut scope.members[seat.place as usize];
        if member.rank.is_some_and(|other| other != rank) {
            (scope.is_doubted, scope.is_astray) = (true, true);
            return;
        }
        (member.rank, member.exposure) = (Some(rank), view.window);
        seats.insert(view.scope, seat);
    }

    /// Once the last member has left an idle scope it is forgotten. Returns its ranks then.
    pub fn close(&mut self, seat: Seat) -> Vec<Rank> {
        let scope = &mut self[seat.scope];
        scope.closed += 1;
        if scope.closed < scope.members.len() || !scope.is_idle() {
            return Vec::new();
        }
        let scope = std::mem::take(scope);
        self.by_id.remove(&(scope.id, scope.sizes));
        self.vacant.push(seat.scope);
        scope.members.iter().filter_map(|member| member.rank).collect()
    }
}

impl Replay {
    /// Where a step takes place. `channel` is asked only once for each definition.
    #[inline(always)]
    pub(super) fn route(
        &mut self,
        party: &Party,
        id: ScopeId,
        channel: impl FnOnce(&mut Scope, u32) -> Option<u32>,
    ) -> Option<Route> {
        if let Some(route) = party.call.route.get().filter(|route| self.scopes[route.seat.scope].id == id) {
            return Some(route);
        }
        let seat = *self.actors[party.rank as usize].seats.get(&id)?;
        let route = Route { seat, channel: channel(&mut self.scopes[seat.scope], seat.place)? };
        party.call.route.set(Some(route));
        Some(route)
    }
}
