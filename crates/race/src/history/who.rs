//! Who made an access, when and where.

use record::races::{AccessKind, Unit};
use rewriter::{MOST_SITES, SiteId};

use crate::clock::{Slot, Tick, View};

/// An instruction, or for the work of a library function a number of its own, under a call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub path: u32,
    pub site: SiteId,
}

const KINDS: [AccessKind; 7] = {
    use AccessKind::*;
    [Read, Write, AtomicRead, AtomicWrite, Free, MpiRead, MpiWrite]
};

impl Origin {
    /// An access by the function that the path's innermost call calls.
    pub fn of_call(path: u32, kind: AccessKind) -> Self {
        Self { path, site: MOST_SITES + kind as u32 }
    }

    #[inline(always)]
    pub fn instruction(self) -> Option<rewriter::Site> {
        (self.site < MOST_SITES).then(|| rewriter::site(self.site))
    }

    #[inline(always)]
    pub fn kind(self) -> AccessKind {
        let of_instruction = |site: rewriter::Site| usize::from(site.writes) + 2 * usize::from(site.is_atomic);
        KINDS[self.instruction().map_or_else(|| (self.site - MOST_SITES) as usize, of_instruction)]
    }
}

/// What an access conflicts with, as a set of the classes read, write, atomic read and atomic write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Class(u8);

impl Class {
    const WRITE: Self = Self(1);

    fn of(kind: AccessKind) -> Self {
        match kind {
            AccessKind::Read | AccessKind::MpiRead => Self(0),
            AccessKind::Write | AccessKind::Free | AccessKind::MpiWrite => Self::WRITE,
            AccessKind::AtomicRead => Self(2),
            AccessKind::AtomicWrite => Self(3),
        }
    }

    #[inline(always)]
    fn enemies(self) -> u32 {
        0b0011_0010_1111_1010 >> (4 * self.0) & 0xf
    }
}

const SITE_BITS: u32 = 24;
const UNITS: [Unit; 6] = [Unit::Thread, Unit::Region, Unit::Task, Unit::Section, Unit::Chunk, Unit::Team];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Who {
    /// The tick, above the slot.
    epoch: u64,
    path: u32,
    /// The class and the unit, above the site.
    site: u32,
}

impl Who {
    /// At tick 0, which everything follows.
    pub const NOBODY: Self = Self { epoch: 0, path: 0, site: 2 << SITE_BITS };

    #[inline(always)]
    pub fn new(slot: Slot, tick: Tick, unit: Unit, origin: Origin) -> Self {
        let tags = u32::from(Class::of(origin.kind()).0) | (unit as u32) << 2;
        Self { epoch: tick << Slot::BITS | u64::from(slot), path: origin.path, site: origin.site | tags << SITE_BITS }
    }

    #[inline(always)]
    pub fn slot(self) -> Slot {
        self.epoch as Slot
    }

    #[inline(always)]
    pub fn tick(self) -> Tick {
        self.epoch >> Slot::BITS
    }

    pub fn origin(self) -> Origin {
        Origin { path: self.path, site: self.site % (1 << SITE_BITS) }
    }

    pub fn unit(self) -> Unit {
        UNITS[(self.site >> (SITE_BITS + 2)) as usize]
    }

    #[inline(always)]
    fn class(self) -> Class {
        Class((self.site >> SITE_BITS) as u8 & 3)
    }

    #[inline(always)]
    pub fn is_plain_write(self) -> bool {
        self.class() == Class::WRITE
    }

    #[inline(always)]
    pub fn is_plain_read(self) -> bool {
        self.class() == Class::of(AccessKind::Read)
    }

    #[inline(always)]
    pub fn is_atomic_write(self) -> bool {
        self.class() == Class::of(AccessKind::AtomicWrite)
    }

    #[inline(always)]
    pub fn is_simultaneous(self, other: Self) -> bool {
        self.epoch == other.epoch
    }

    #[inline(always)]
    pub fn conflicts_with(self, other: Self) -> bool {
        self.class().enemies() >> other.class().0 & 1 != 0
    }

    /// Whether all that conflicts with `other` conflicts with this too.
    #[inline(always)]
    pub fn is_as_strong_as(self, other: Self) -> bool {
        other.class().enemies() & !self.class().enemies() == 0
    }

    #[inline(always)]
    pub fn is_earlier_chunk_of(self, other: Self, view: &View) -> bool {
        (view.quiet_since..view.since).contains(&self.tick())
            && (self.slot(), self.site, self.path) == (other.slot(), other.site, other.path)
    }

    #[inline(always)]
    pub fn precedes(self, view: &View) -> bool {
        view.follows(self.slot(), self.tick())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_accesses_conflict_if_one_writes_and_one_is_not_atomic() {
        use AccessKind::*;
        let who = |kind| Who::new(1, 1, Unit::Task, Origin::of_call(7, kind));
        for (one, other) in KINDS.into_iter().flat_map(|one| KINDS.map(|other| (one, other))) {
            let writes = [one, other].iter().any(|kind| [Write, AtomicWrite, Free, MpiWrite].contains(kind));
            let are_atomic = [one, other].iter().all(|kind| [AtomicRead, AtomicWrite].contains(kind));
            assert_eq!(who(one).conflicts_with(who(other)), writes && !are_atomic, "{one:?} {other:?}");
            assert_eq!((who(one).origin().kind(), who(one).unit()), (one, Unit::Task));
        }
    }
}
