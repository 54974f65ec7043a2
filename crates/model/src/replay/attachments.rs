//! Whether accesses to a dynamic window lie in attached memory.
//!
//! A rank may learn of new memory by reading a window, which the replay does not follow. So accesses are judged
//! only when all members meet, against all that was attached at any time since they last met.

use std::collections::BTreeSet;
use std::ops::Range;

use record::ScopeId;
use rustc_hash::FxHashMap;

use super::scope::NO_CHANNEL;
use super::{Kind, Party, Replay};

/// Of pieces of memory, and of distinct accesses, between two meetings.
const KEPT: usize = 1 << 16;

#[derive(Default)]
pub struct Attachments {
    /// The end of each piece that is attached now, by its start.
    present: FxHashMap<i64, i64>,
    recent: BTreeSet<(i64, i64)>,
    /// There have been too many pieces to keep.
    is_unknown: bool,
    /// By the call's id.
    accesses: FxHashMap<u64, (Party, Range<i64>)>,
}

impl Attachments {
    pub fn note(&mut self, party: &Party, range: Range<i64>) {
        if self.accesses.len() < KEPT && !self.is_unknown {
            self.accesses.entry(party.call.id).or_insert_with(|| (party.clone(), range));
        }
    }

    /// The accesses that begin or end in no piece. A datatype may span the gap between two.
    fn take_strays(&mut self) -> Vec<(Party, Range<i64>)> {
        let mut strays = Vec::new();
        if !self.accesses.is_empty() && !self.is_unknown {
            let reach = |farthest: &mut i64, &(start, end): &(i64, i64)| {
                *farthest = end.max(*farthest);
                Some((start, *farthest))
            };
            let pieces: Vec<(i64, i64)> = self.recent.iter().scan(i64::MIN, reach).collect();
            let has = |byte| {
                pieces[..pieces.partition_point(|piece| piece.0 <= byte)].last().is_some_and(|piece| byte < piece.1)
            };
            let all = self.accesses.drain().map(|(_, access)| access);
            strays.extend(all.filter(|(_, range)| !has(range.start) || !has(range.end - 1)));
            strays.sort_by_key(|(party, range)| (party.rank, range.start));
        }
        if self.recent.len() > self.present.len() {
            self.recent.retain(|(start, end)| self.present.get(start) == Some(end));
        }
        strays
    }
}

impl Replay {
    /// `end` is `None` for a piece that is detached.
    pub(super) fn attach(&mut self, party: &Party, id: ScopeId, start: i64, end: Option<i64>) {
        let Some(seat) = self.route(party, id, |_, _| Some(NO_CHANNEL)).map(|route| route.seat) else { return };
        let Some(own) = self.memory(seat, seat.place).map(|memory| &mut memory.attachments) else { return };
        match end {
            _ if own.is_unknown => {}
            Some(_) if own.recent.len() >= KEPT => *own = Attachments { is_unknown: true, ..Attachments::default() },
            Some(end) => {
                let end = *own.present.entry(start).and_modify(|old| *old = end.max(*old)).or_insert(end);
                own.recent.insert((start, end));
            }
            None => _ = own.present.remove(&start),
        }
    }

    /// `is_sure`: the member has come to a meeting, so its log lacks no attachment.
    pub(super) fn check_attachments(&mut self, scope: u32, place: u32, is_sure: bool) {
        let member = &mut self.scopes[scope].members[place as usize];
        let (Some(owner), Some(memory)) = (member.rank, &mut member.memory) else { return };
        for (party, range) in memory.attachments.take_strays() {
            self.breaches.add(Kind::Unattached { owner, range }, &[&party], is_sure);
        }
    }

    /// The job may have ended in such an access.
    pub(super) fn check_last_attachments(&mut self) {
        for scope in 0..self.scopes.all.len() as u32 {
            for place in 0..self.scopes[scope].members.len() as u32 {
                let owner = self.scopes[scope].members[place as usize].rank.map(|rank| &self.actors[rank as usize]);
                if owner.is_some_and(|owner| owner.backlog() == 0 && !owner.reader.is_cut()) {
                    self.check_attachments(scope, place, false);
                }
            }
        }
    }
}
