//! Which constructor call made which scope, where the record only lists a rank's scopes in the order of their birth.

use std::collections::VecDeque;

use record::{ScopeId, ScopeKind, child_lineage, combine};
use rustc_hash::{FxHashMap, FxHashSet};
use timeline::Member;

use crate::{History, Kind, Rank, ScopeIndex, Seat, SiteIndex};

pub struct Births<'a> {
    history: &'a History,
    unborn: FxHashMap<SiteIndex, VecDeque<&'a Member>>,
    /// Of each scope: its id, and how many constructors have been called on it.
    parents: FxHashMap<ScopeIndex, (ScopeId, u64)>,
}

impl<'a> Births<'a> {
    pub fn new(history: &'a History, rank: Rank) -> Self {
        let mut births = Self { history, unborn: FxHashMap::default(), parents: FxHashMap::default() };
        // A scope is listed again for each new name.
        let mut seen = FxHashSet::default();
        for member in history.numbers[rank as usize].1.iter().flatten().filter(|member| seen.insert(member.scope)) {
            births.parents.insert(member.scope, (member.id, 0));
            if history.procedure(member.created_at).kind == Kind::Constructor {
                births.unborn.entry(member.created_at).or_default().push_back(member);
            }
        }
        births
    }

    /// What the next call at this site gave the rank.
    pub fn next(&mut self, site: SiteIndex, parent: Option<Seat>) -> Option<Seat> {
        let mut origin = None;
        if let Some((seat, (id, children))) = parent.and_then(|seat| Some((seat, self.parents.get_mut(&seat.scope)?))) {
            *children += 1;
            origin = Some((seat, *id, *children));
        }
        let waiting = self.unborn.get_mut(&site)?;
        let child = *waiting.front()?;
        let (scopes, stem) = (&self.history.scopes, &self.history.procedure(site).stem);
        let may_give_null = ["comm_split", "comm_split_type", "comm_create", "cart_create", "graph_create"];
        if let Some((seat, id, birth_order)) = origin.filter(|_| may_give_null.contains(&stem.as_str())) {
            // The child may be that of a later call, which only its id shows.
            let (parent, made) = (&scopes[seat.scope as usize], &scopes[child.scope as usize]);
            let leader = made.groups[0].first().copied().flatten().filter(|_| parent.groups[1].is_empty());
            let place = leader.and_then(|leader| match parent.kind {
                ScopeKind::World => Some(leader as usize),
                _ => parent.groups[0].iter().position(|&member| member == Some(leader)),
            });
            if place.is_some_and(|place| child.id != child_lineage(id, birth_order, combine(0, place as u64))) {
                return None;
            }
        }
        waiting.pop_front().map(Seat::from)
    }
}
