//! The live heap blocks, in a table that shadows the address space. It takes no lock and calls no
//! allocator, so threads, `fork` and signal handlers are all the same to it.
//!
//! A block's entry lies where its start does. A large block also leaves its start at a coarser
//! level, so that a short search at each level finds the block around any address.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::paths::{PATH_BITS, PathId};

const ADDRESS_BITS: u32 = 48;
/// glibc starts at most one block in 32 bytes. Of another allocator's two, the later one is kept.
const GRANULE_BITS: u32 = 5;
const LEVEL_BITS: u32 = 6;
const LEVELS: u32 = 6;
const NODE_BITS: u32 = 14;
const NODE: usize = 1 << NODE_BITS;
/// Nodes for 4 GiB of small blocks. Blocks elsewhere then go unobserved.
const MOST_NODES: usize = 8 << 10;

const SIZE_BITS: u32 = 36;
const PLACE_SHIFT: u32 = SIZE_BITS;
const PATH_SHIFT: u32 = PLACE_SHIFT + 2;
const HOLDS_SHIFT: u32 = PATH_SHIFT + PATH_BITS;
/// A count that has come this far stays there.
const MOST_HOLDS: u64 = u64::MAX >> HOLDS_SHIFT;

type Leaf = [AtomicU64; NODE];
type Branch = [AtomicPtr<Leaf>; NODE];
const ROOTS: usize = 2 << (ADDRESS_BITS - GRANULE_BITS - 2 * NODE_BITS);
static ROOT: [AtomicPtr<Branch>; ROOTS] = [const { AtomicPtr::new(null_mut()) }; ROOTS];

#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    entry: u64,
    cell: &'static AtomicU64,
}

#[inline(always)]
fn granule_bits(level: u32) -> u32 {
    GRANULE_BITS + level * LEVEL_BITS
}

#[inline(always)]
fn key(level: u32, address: usize) -> u64 {
    let coarse = 1 << (ADDRESS_BITS - GRANULE_BITS) | u64::from(level) << (ADDRESS_BITS - granule_bits(1));
    (address as u64 & ((1 << ADDRESS_BITS) - 1)) >> granule_bits(level) | if level == 0 { 0 } else { coarse }
}

#[inline(always)]
fn cell(key: u64, create: bool) -> Option<&'static AtomicU64> {
    let branch = node(&ROOT[(key >> (2 * NODE_BITS)) as usize % ROOTS], create)?;
    Some(&node(&branch[(key >> NODE_BITS) as usize % NODE], create)?[key as usize % NODE])
}

#[inline(always)]
fn node<T>(link: &AtomicPtr<T>, create: bool) -> Option<&'static T> {
    let found = link.load(Acquire);
    // SAFETY: a link is null or leads to a mapping that stays, and zeros are a valid node.
    unsafe { if found.is_null() && create { grow(link) } else { found }.as_ref() }
}

#[cold]
fn grow<T>(link: &AtomicPtr<T>) -> *mut T {
    static NODES: AtomicUsize = AtomicUsize::new(0);
    if NODES.fetch_update(Relaxed, Relaxed, |nodes| (nodes < MOST_NODES).then_some(nodes + 1)).is_err() {
        return null_mut();
    }
    // SAFETY: zeros are a valid node.
    unsafe { super::fill_link(link) };
    link.load(Acquire)
}

#[inline(always)]
fn place(start: usize) -> u64 {
    start as u64 >> 3 & 3
}

#[inline(always)]
pub fn insert(start: usize, size: usize, path: PathId) {
    let size = size as u64;
    if start == 0 || size >> SIZE_BITS != 0 || !start.is_multiple_of(8) {
        return;
    }
    let entry = size | place(start) << PLACE_SHIFT | u64::from(path.0) << PATH_SHIFT;
    if let Some(cell) = cell(key(0, start), true) {
        cell.store(entry, Relaxed);
    }
    if size >> granule_bits(1) != 0
        && let Some(hint) = cell(key((size.ilog2() - GRANULE_BITS) / LEVEL_BITS, start), true)
    {
        hint.store(start as u64, Relaxed);
    }
}

#[inline(always)]
pub fn starting_at(start: usize) -> Option<Block> {
    let cell = cell(key(0, start), false)?;
    let entry = cell.load(Relaxed);
    (entry != 0 && entry >> PLACE_SHIFT & 3 == place(start)).then_some(Block { start, entry, cell })
}

/// `None` also where blocks overlap, as one of them must have been freed unseen.
pub fn containing(address: usize) -> Option<Block> {
    let at_level = |level| {
        let last = address as u64 >> granule_bits(level);
        (last.saturating_sub(1 << LEVEL_BITS)..=last).filter_map(move |granule| {
            let first = (granule << granule_bits(level)) as usize;
            let found = cell(key(level, first), false)?.load(Relaxed);
            let start = if level == 0 { first + 8 * (found >> PLACE_SHIFT & 3) as usize } else { found as usize };
            if found == 0 { None } else { starting_at(start) }
        })
    };
    let mut around = (0..LEVELS).flat_map(at_level).filter(|block| block.contains(address));
    let block = around.next()?;
    around.all(|other| other.start == block.start).then_some(block)
}

impl Block {
    #[inline(always)]
    pub fn size(&self) -> usize {
        (self.entry & ((1 << SIZE_BITS) - 1)) as usize
    }

    #[inline(always)]
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.size()
    }

    pub fn path(&self) -> PathId {
        PathId((self.entry >> PATH_SHIFT) as u16 % (1 << PATH_BITS))
    }

    /// Whether it, or one just like it, is still allocated.
    #[inline(always)]
    pub fn is_live(&self) -> bool {
        (self.cell.load(Relaxed) ^ self.entry) << (64 - HOLDS_SHIFT) == 0
    }

    /// Whether MPI may be using it.
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.entry >> HOLDS_SHIFT != 0
    }

    /// Only under the recorder's lock, which whoever frees a held block takes first.
    #[inline(always)]
    pub fn count_holds(&self, change: i64) {
        let entry = self.cell.load(Relaxed);
        let holds = entry >> HOLDS_SHIFT;
        if entry != 0 && holds != MOST_HOLDS && holds.checked_add_signed(change).is_some() {
            self.cell.store(entry.wrapping_add_signed(change << HOLDS_SHIFT), Relaxed);
        }
    }

    #[inline(always)]
    pub fn remove(&self) {
        self.cell.store(0, Relaxed);
    }

    pub fn restore(&self) {
        self.cell.store(self.entry, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn around(address: usize) -> Option<(usize, usize)> {
        containing(address).map(|block| (block.start, block.size()))
    }

    #[test]
    fn every_size_is_found_from_each_end_until_it_is_removed() {
        let sizes = (0..usize::BITS.min(SIZE_BITS) - 3).flat_map(|bits| [1 << bits, (2 << bits) - 1]);
        for (size, start) in sizes.flat_map(|size| [0x4000_0000, 0x4000_0018, 0x5fff_fff8].map(|start| (size, start))) {
            insert(start, size, PathId(7));
            for address in [start, start + size / 2, start + size - 1] {
                assert_eq!(around(address), Some((start, size)));
            }
            assert_eq!((around(start - 1), around(start + size)), (None, None));
            starting_at(start).unwrap().remove();
            assert_eq!(around(start + size - 1), None);
        }
    }

    #[test]
    fn a_block_inside_a_forgotten_one_is_doubted() {
        insert(0x1000_0000, 1 << 20, PathId(1));
        insert(0x1000_4000, 64, PathId(2));
        assert_eq!(around(0x1000_4010), None);
    }

    #[test]
    fn holds_are_counted_and_stick_when_too_many() {
        insert(0x2000_0000, 64, PathId(3));
        let block = starting_at(0x2000_0000).unwrap();
        for (holds, stays_held) in [(3, false), (5000, true)] {
            (0..holds).for_each(|_| block.count_holds(1));
            assert!(block.is_live() && starting_at(block.start).unwrap().is_held());
            (0..holds).for_each(|_| block.count_holds(-1));
            assert_eq!(starting_at(block.start).unwrap().is_held(), stays_held);
        }
        assert_eq!((block.size(), block.path().0), (64, 3));
    }
}
