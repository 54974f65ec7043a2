//! What stands between an operation and its completion.

use rustc_hash::FxHashMap;

use crate::{Job, Member, Rank, ScopeIndex, Scopes};

/// Ranks that may be examined for the sets of a job, for each of its ranks and operations and in
/// addition. Without a bound, ranks that all wait for something different would cost their square.
const EFFORT_PER_ENTRY: usize = 32;
const SPARE_EFFORT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matching {
    /// Its counterparts exist: only the library has work left.
    Matched,
    /// The recording cannot tell.
    Unclear,
    Unmatched,
}

/// Ranks that must make another call. Sets are shared, so that a collective costs its size once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    One(Rank),
    AllOf(u32),
    AnyOf(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prospect {
    pub matching: Matching,
    /// What it may be waiting for, in a library that buffers nothing and synchronises every collective.
    pub possible: Option<Need>,
    /// What it waits for in any library.
    pub necessary: Option<Need>,
    /// Who may have to be inside MPI for the transfer to advance.
    pub parties: Option<Need>,
    /// An index into [`crate::Traffic::messages`], and how many of those messages go to earlier receives.
    pub message: Option<(u32, u64)>,
}

impl Prospect {
    pub const UNKNOWN: Self =
        Self { matching: Matching::Unclear, possible: None, necessary: None, parties: None, message: None };
    pub(crate) const DONE: Self = Self { matching: Matching::Matched, ..Self::UNKNOWN };

    pub(crate) fn matched(parties: Need) -> Self {
        Self { parties: Some(parties), ..Self::DONE }
    }

    pub(crate) fn unclear(possible: Need) -> Self {
        Self { possible: Some(possible), ..Self::UNKNOWN }
    }

    pub(crate) fn unmatched(need: Need, in_any_library: bool) -> Self {
        Self {
            matching: Matching::Unmatched,
            possible: Some(need),
            necessary: in_any_library.then_some(need),
            ..Self::UNKNOWN
        }
    }

    pub(crate) fn doubted(self) -> Self {
        Self { matching: Matching::Unclear, necessary: None, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum SetKey {
    Group(ScopeIndex, usize),
    Members(ScopeIndex),
    /// The scope, the lock's target and whether it is exclusive.
    Holders(ScopeIndex, i32, bool),
}

pub(crate) struct RankSets {
    sets: Vec<Vec<Rank>>,
    by_key: FxHashMap<SetKey, u32>,
    effort_left: usize,
}

impl RankSets {
    pub fn new(job: &Job) -> Self {
        let entries: usize = job.processes().map(|process| 1 + process.recording.operations.len()).sum();
        Self { sets: Vec::new(), by_key: FxHashMap::default(), effort_left: SPARE_EFFORT + EFFORT_PER_ENTRY * entries }
    }

    /// Whether that many ranks may be examined for one more set.
    pub fn affords(&mut self, ranks: usize) -> bool {
        self.effort_left.checked_sub(ranks).map(|left| self.effort_left = left).is_some()
    }

    pub fn has(&self, key: SetKey) -> bool {
        self.by_key.contains_key(&key)
    }

    /// The known members of a member's scope, in the scope's order.
    pub fn members(&mut self, scopes: &Scopes, member: Member) -> u32 {
        self.shared(SetKey::Members(member.scope), || scopes.get(member.scope).ranks().collect())
    }

    /// The known ranks among a member's peers.
    pub fn peers(&mut self, scopes: &Scopes, member: Member) -> u32 {
        let key = SetKey::Group(member.scope, member.peer_group());
        self.shared(key, || scopes.peers(member).iter().flatten().copied().collect())
    }

    pub fn get(&self, set: u32) -> &[Rank] {
        &self.sets[set as usize]
    }

    pub fn add(&mut self, ranks: Vec<Rank>) -> u32 {
        self.sets.push(ranks);
        self.sets.len() as u32 - 1
    }

    pub fn shared(&mut self, key: SetKey, ranks: impl FnOnce() -> Vec<Rank>) -> u32 {
        self.by_key.get(&key).copied().unwrap_or_else(|| {
            let set = self.add(ranks());
            self.by_key.insert(key, set);
            set
        })
    }
}
