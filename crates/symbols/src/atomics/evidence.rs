//! What source text says of the instructions that come from it.

use std::ops::{BitOr, BitOrAssign, RangeInclusive};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Atomicity {
    /// There is no source to read.
    #[default]
    Unknown,
    /// The line has no atomic load or store.
    Plain,
    /// Its locked instructions order nothing, as in `omp atomic` updates and reductions. Its moves are plain.
    RelaxedUpdate,
    /// Its scalar loads may be atomic, and may acquire.
    Loads,
    /// Its scalar stores may be atomic, and may release.
    Stores,
    LoadsAndStores,
}

/// A set of the kinds of atomic operation that have been seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Evidence(u8);

impl Evidence {
    pub const NONE: Self = Self(0);
    pub const LOAD: Self = Self(1);
    pub const STORE: Self = Self(2);
    pub const ORDERED_UPDATE: Self = Self(4);
    pub const RELAXED_UPDATE: Self = Self(8);
    pub const REDUCTION: Self = Self(16);
    pub const ANY: Self = Self(Self::LOAD.0 | Self::STORE.0 | Self::ORDERED_UPDATE.0);

    fn has(self, kinds: Self) -> bool {
        self.0 & kinds.0 != 0
    }

    pub fn has_moves(self) -> bool {
        self.has(Self::LOAD | Self::STORE)
    }

    pub fn without_relaxation(self) -> Self {
        Self(self.0 & Self::ANY.0)
    }

    pub fn only_order(self) -> Self {
        Self(self.0 & Self::ORDERED_UPDATE.0)
    }

    pub fn atomicity(self) -> Atomicity {
        let is_relaxed = self.has(Self::RELAXED_UPDATE | Self::REDUCTION) && !self.has(Self::ORDERED_UPDATE);
        match (self.has(Self::LOAD), self.has(Self::STORE)) {
            (true, true) => Atomicity::LoadsAndStores,
            (true, false) => Atomicity::Loads,
            (false, true) => Atomicity::Stores,
            (false, false) if is_relaxed => Atomicity::RelaxedUpdate,
            (false, false) => Atomicity::Plain,
        }
    }
}

impl BitOr for Evidence {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Evidence {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The evidence of each line of a file, up to the last that has any.
#[derive(Default)]
pub struct Lines {
    lines: Vec<Evidence>,
    pub has_moves: bool,
    /// The file has a fence that takes no instruction, or a default order, so relaxed updates may order after all.
    pub orders_unseen: bool,
}

impl Lines {
    pub fn mark(&mut self, lines: RangeInclusive<u32>, evidence: Evidence) {
        let (first, last) = (*lines.start() as usize, *lines.end() as usize);
        if evidence != Evidence::NONE && first <= last {
            self.lines.resize(self.lines.len().max(last + 1), Evidence::NONE);
            self.lines[first..=last].iter_mut().for_each(|line| *line |= evidence);
            self.has_moves |= evidence.has_moves();
        }
    }

    pub fn at(&self, line: u32) -> Evidence {
        let evidence = self.lines.get(line as usize).copied().unwrap_or_default();
        match self.orders_unseen && evidence.has(Evidence::RELAXED_UPDATE) {
            true => evidence | Evidence::ORDERED_UPDATE,
            false => evidence,
        }
    }
}
