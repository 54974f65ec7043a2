//! What stands between an operation and its completion.

use rustc_hash::FxHashMap;

use crate::{Rank, ScopeIndex};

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

#[derive(Default)]
pub(crate) struct RankSets {
    sets: Vec<Vec<Rank>>,
    by_key: FxHashMap<SetKey, u32>,
}

impl RankSets {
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
