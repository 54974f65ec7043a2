//! Gathers a thread's accesses by page and origin, so that the shared history is visited once for each.

use std::ops::Range;

use rewriter::{Lane, Run, Shape, Shortcut, Site};

use crate::history::{Bytes, HISTORY, Origin, PAGE, PAGE_BITS, pages};

const FEWEST_ENTRIES: usize = 256;
/// A table that was little used for this many rounds shrinks.
const PATIENCE: u32 = 16;
const HELD: usize = 64;
/// A longer run is no loop's: it has wrapped around, or run backwards.
const LONGEST_RUN: usize = 1 << 40;

#[derive(Clone)]
struct Entry {
    /// 0 if the entry is vacant. Nothing can be accessed in the first page.
    page: usize,
    origin: Origin,
    bytes: Bytes,
}

const VACANT: Entry = Entry { page: 0, origin: Origin { path: 0, site: 0 }, bytes: Bytes::EMPTY };

/// Stretches of equal width at equal distances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comb {
    pub first: usize,
    pub width: usize,
    pub stride: usize,
    pub count: usize,
}

impl Comb {
    pub fn solid(range: Range<usize>) -> Self {
        Self { first: range.start, width: range.len(), stride: 0, count: 1 }
    }

    #[inline(always)]
    pub fn of(run: &Run, width: usize) -> Option<Self> {
        let span = run.next.wrapping_sub(run.first) as isize;
        if span == run.stride || run.stride == 0 {
            return Some(Self { first: run.first, width, stride: 0, count: 1 });
        }
        if run.stride == width as isize && (span as usize) < LONGEST_RUN {
            return (span > 0).then_some(Self { first: run.first, width: span as usize, stride: 0, count: 1 });
        }
        let (length, stride) = (span.unsigned_abs(), run.stride.unsigned_abs());
        if length < stride || length > LONGEST_RUN || (span < 0) != (run.stride < 0) {
            return None;
        }
        let first = if span < 0 { run.next.wrapping_add(stride) } else { run.first };
        Some(match stride <= width {
            true => Self { first, width: length - stride + width, stride: 0, count: 1 },
            false => Self { first, width, stride, count: length / stride },
        })
    }

    /// Takes in a comb that lies on it or just beside it, as a matrix's next column does.
    fn absorb(&mut self, other: &Self) -> bool {
        let offset = other.first.wrapping_sub(self.first);
        let fits = (self.stride, self.count) == (other.stride, other.count) && offset <= self.width;
        if fits {
            self.width = self.width.max(offset + other.width);
        }
        fits
    }
}

pub struct Batch {
    /// Open addressing, at most half full.
    entries: Vec<Entry>,
    used: Vec<u32>,
    rounds_little_used: u32,
    /// The latest comb of some sites, which the next may repeat or widen, and a bit for each that is there.
    held: [(Origin, Comb); HELD],
    held_mask: u64,
    /// By which copies write to the entries' bits themselves, and whether some of those have moved.
    shortcuts: Vec<Shortcut>,
    has_moved_bits: bool,
}

impl Default for Batch {
    fn default() -> Self {
        let held = [(VACANT.origin, Comb::solid(0..0)); HELD];
        Self {
            entries: vec![VACANT; FEWEST_ENTRIES],
            used: Vec::new(),
            rounds_little_used: 0,
            held,
            held_mask: 0,
            shortcuts: Vec::new(),
            has_moved_bits: false,
        }
    }
}

impl Batch {
    pub fn len(&self) -> usize {
        self.used.len()
    }

    pub fn is_empty(&self) -> bool {
        self.used.is_empty() && self.held_mask == 0
    }

    #[inline(always)]
    pub fn add(&mut self, origin: Origin, comb: Comb) {
        let offset = comb.first % PAGE;
        if comb.count == 1 && offset + comb.width <= PAGE {
            self.add_in_page(origin, comb.first >> PAGE_BITS, offset, comb.width);
        } else {
            self.add_large(origin, comb);
        }
    }

    /// For a few bytes that continued no run. If its page is a patchwork by now, the next ones there take a shortcut.
    ///
    /// # Safety
    /// The lane is the calling thread's. Before that runs a copy again, [`Self::recall`] comes.
    #[inline(always)]
    pub unsafe fn add_stray(&mut self, origin: Origin, site: &Site, address: usize, width: usize, lane: &Lane) {
        let (page, offset) = (address >> PAGE_BITS, address % PAGE);
        if offset + width > PAGE {
            return self.add_large(origin, Comb::solid(address..address + width));
        }
        let Some(index) = self.entry(origin, page, offset..offset + width) else { return };
        let bytes = &mut self.entries[index].bytes;
        let was_solid = bytes.is_solid();
        self.has_moved_bits |= !bytes.insert(offset, width);
        if !was_solid
            && let Some(shape) = Shape::of(site).filter(|shape| shape.shift == bytes.shift())
            && let Some(bits) = bytes.bits()
        {
            // SAFETY: by the contract; the bits stay until they are known to have moved, or are drained.
            self.shortcuts.extend(unsafe { lane.open_shortcut(shape, origin.path, page, bits) });
        }
    }

    /// Closes the shortcuts, if they must be or if `drains`.
    ///
    /// # Safety
    /// The lane is the calling thread's.
    #[inline(always)]
    pub unsafe fn recall(&mut self, lane: &Lane, drains: bool) {
        if (std::mem::take(&mut self.has_moved_bits) || drains) && !self.shortcuts.is_empty() {
            // SAFETY: by the contract; and these are all.
            unsafe { lane.close_shortcuts(self.shortcuts.drain(..)) };
        }
    }

    /// For another thread, while copies may be setting bits. Those that it misses are still there later.
    pub fn copy(&self) -> Self {
        Self {
            entries: self.entries.clone(),
            used: self.used.clone(),
            held: self.held,
            held_mask: self.held_mask,
            ..Self::default()
        }
    }

    #[inline(never)]
    fn add_large(&mut self, origin: Origin, comb: Comb) {
        if comb.count == 1 {
            return self.spread(origin, comb);
        }
        let index = origin.site as usize % HELD;
        let (was_there, held) = (self.held_mask >> index & 1 != 0, &mut self.held[index]);
        if !(was_there && held.0 == origin && held.1.absorb(&comb)) {
            let (old_origin, old) = std::mem::replace(held, (origin, comb));
            self.held_mask |= 1 << index;
            if was_there {
                self.spread(old_origin, old);
            }
        }
    }

    fn spread(&mut self, origin: Origin, comb: Comb) {
        let Comb { mut first, width, stride, mut count } = comb;
        if width >= stride {
            let range = first..first.saturating_add((count - 1) * stride + width);
            return pages(range).for_each(|(page, range)| self.add_in_page(origin, page, range.start, range.len()));
        }
        while count > 0 {
            let (page, mut offset, mut taken) = (first >> PAGE_BITS, first % PAGE, 1);
            if offset + width > PAGE {
                self.spread(origin, Comb { first, width, stride: 0, count: 1 });
            } else if let Some(index) = self.entry(origin, page, offset..offset + width) {
                let bytes = &mut self.entries[index].bytes;
                self.has_moved_bits |= !bytes.insert(offset, width);
                while taken < count && offset + stride + width <= PAGE {
                    (offset, taken) = (offset + stride, taken + 1);
                    self.has_moved_bits |= !bytes.insert(offset, width);
                }
            }
            (first, count) = (first.wrapping_add(taken * stride), count - taken);
        }
    }

    #[inline(always)]
    fn add_in_page(&mut self, origin: Origin, page: usize, offset: usize, width: usize) {
        if let Some(index) = self.entry(origin, page, offset..offset + width) {
            self.has_moved_bits |= !self.entries[index].bytes.insert(offset, width);
        }
    }

    #[inline(always)]
    fn place(&self, origin: Origin, page: usize) -> usize {
        let mask = self.entries.len() - 1;
        let key = page ^ (origin.site as usize) << 40 ^ (origin.path as usize) << 12;
        let mut index = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> mask.leading_zeros();
        loop {
            let entry = &self.entries[index];
            if entry.page == page && entry.origin == origin || entry.page == 0 {
                return index;
            }
            index = (index + 1) & mask;
        }
    }

    /// A new entry begins with `first`.
    #[inline(always)]
    fn entry(&mut self, origin: Origin, page: usize, first: Range<usize>) -> Option<usize> {
        let index = self.place(origin, page);
        if self.entries[index].page == 0 {
            self.occupy(index, Entry { page, origin, bytes: Bytes::solid(first) })
        } else {
            Some(index)
        }
    }

    #[inline(never)]
    fn occupy(&mut self, mut index: usize, entry: Entry) -> Option<usize> {
        if entry.page == 0 {
            return None;
        }
        if self.used.len() * 2 >= self.entries.len() {
            let larger = vec![VACANT; self.entries.len() * 2];
            let mut old = std::mem::replace(&mut self.entries, larger);
            for position in 0..self.used.len() {
                let moved = std::mem::replace(&mut old[self.used[position] as usize], VACANT);
                let index = self.place(moved.origin, moved.page);
                (self.entries[index], self.used[position]) = (moved, index as u32);
            }
            index = self.place(entry.origin, entry.page);
        }
        HISTORY.expect(entry.page);
        self.entries[index] = entry;
        self.used.push(index as u32);
        Some(index)
    }

    /// Hands over all that it has, by origin and page. It must have no shortcuts.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(Origin, usize, Bytes)) {
        while self.held_mask != 0 {
            let (origin, comb) = self.held[self.held_mask.trailing_zeros() as usize];
            self.held_mask &= self.held_mask - 1;
            self.spread(origin, comb);
        }
        let is_little_used = self.entries.len() > FEWEST_ENTRIES && self.used.len() * 16 < self.entries.len();
        for index in self.used.drain(..) {
            let Entry { page, origin, bytes } = std::mem::replace(&mut self.entries[index as usize], VACANT);
            take(origin, page, bytes);
        }
        self.rounds_little_used = if is_little_used { self.rounds_little_used + 1 } else { 0 };
        if self.rounds_little_used == PATIENCE {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 300, ..ProptestConfig::default() })]

        #[test]
        fn it_gives_back_exactly_the_bytes_of_its_runs(
            runs in prop::collection::vec(
                (0..3_u32, 0..24_usize, prop::sample::select(vec![-4104, -8, 0, 1, 8, 24, 4096_isize]), 1..40_isize),
                1..60,
            ),
        ) {
            let (mut batch, mut expected, mut found) = (Batch::default(), BTreeSet::new(), BTreeSet::new());
            for (site, start, stride, count) in runs {
                let (first, width) = ((1 << 20) + PAGE - 40 + 4 * start, [1, 8, 16][site as usize]);
                let run = Run { first, next: first.wrapping_add_signed(stride * count), stride, path: 0, site };
                batch.add(Origin { path: 0, site }, Comb::of(&run, width).unwrap());
                for start in (0..count).map(|step| first.wrapping_add_signed(stride * step)) {
                    expected.extend((start..start + width).map(|byte| (site, byte)));
                }
            }
            batch.drain(|origin, page, bytes| {
                bytes.each(|range| found.extend(range.map(|offset| (origin.site, page * PAGE + offset))))
            });
            prop_assert_eq!(found, expected);
        }
    }
}
