//! A set of bytes within one page.

use std::ops::Range;

pub const PAGE_BITS: u32 = 12;
pub const PAGE: usize = 1 << PAGE_BITS;
/// The coarsest grain is 8 bytes.
const COARSEST: u32 = 3;

/// A range, until it needs a bit for each grain. A grain is as large as leaves the set exact.
#[derive(Clone, Debug, Default)]
pub struct Bytes {
    start: u16,
    end: u16,
    /// The logarithm of a grain's size, if there are bits.
    shift: u8,
    bits: Option<Box<[u64]>>,
}

#[inline(always)]
fn shift_of(range: &Range<usize>) -> u32 {
    (range.start | range.end | 1 << COARSEST).trailing_zeros()
}

/// The words that hold a range of bits, each with its mask.
#[inline(always)]
pub fn masks(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bits.start / 64..bits.end.div_ceil(64)).map(move |word| {
        let (below, above) = (bits.start.saturating_sub(word * 64), (word * 64 + 64).saturating_sub(bits.end));
        (word, u64::MAX << below & u64::MAX >> above)
    })
}

fn grains(range: &Range<usize>, shift: u32) -> Range<usize> {
    range.start >> shift..range.end >> shift
}

impl Bytes {
    pub const EMPTY: Self = Self { start: 0, end: 0, shift: 0, bits: None };

    #[inline(always)]
    pub fn solid(range: Range<usize>) -> Self {
        Self { start: range.start as u16, end: range.end as u16, shift: 0, bits: None }
    }

    /// Nothing lies outside it.
    #[inline(always)]
    pub fn bounds(&self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    #[inline(always)]
    pub fn is_solid(&self) -> bool {
        self.bits.is_none()
    }

    #[inline(always)]
    pub fn shift(&self) -> u32 {
        if self.is_solid() { shift_of(&self.bounds()) } else { self.shift.into() }
    }

    pub fn count(&self) -> usize {
        let of_bits = |bits: &[u64]| bits.iter().map(|word| word.count_ones() as usize).sum::<usize>() << self.shift;
        self.bits.as_deref().map_or(self.bounds().len(), of_bits)
    }

    /// Visits its stretches in order. Neighbours may touch.
    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(Range<usize>)) {
        let Some(bits) = &self.bits else { return visit(self.bounds()) };
        for (index, mut word) in bits.iter().copied().enumerate() {
            while word != 0 {
                let first = word.trailing_zeros();
                let start = index * 64 + first as usize;
                visit(start << self.shift..(start + (word >> first).trailing_ones() as usize) << self.shift);
                word &= word.wrapping_add(1 << first);
            }
        }
    }

    /// Visits the words of its bits at this grain or a finer one, each with its number.
    #[inline(always)]
    pub fn each_word(&self, shift: u32, mut visit: impl FnMut(usize, u64)) {
        let refined;
        let bits = match &self.bits {
            Some(bits) if shift == self.shift.into() => bits,
            Some(_) => {
                refined = self.at_grain(shift).bits.unwrap_or_default();
                &refined
            }
            None => &Box::default(),
        };
        let solid = masks(if self.is_solid() { grains(&self.bounds(), shift) } else { 0..0 });
        for (number, word) in solid.chain(bits.iter().copied().enumerate()).filter(|&(_, word)| word != 0) {
            visit(number, word);
        }
    }

    /// Its bits, at this grain or a finer one.
    #[inline(always)]
    fn refine(&mut self, shift: u32) -> (&mut [u64], u32) {
        if self.is_solid() || shift < self.shift.into() {
            *self = self.at_grain(shift.min(self.shift()));
        }
        (self.bits.as_deref_mut().unwrap_or_default(), self.shift.into())
    }

    #[inline(never)]
    fn at_grain(&self, shift: u32) -> Self {
        let mut bits = vec![0; PAGE >> shift >> 6].into_boxed_slice();
        self.each(|range| masks(grains(&range, shift)).for_each(|(word, mask)| bits[word] |= mask));
        Self { start: 0, end: PAGE as u16, shift: shift as u8, bits: Some(bits) }
    }

    /// Where its bits lie, for as long as [`Self::insert`] returns true.
    pub fn bits(&mut self) -> Option<*mut u64> {
        self.bits.as_deref_mut().map(<[u64]>::as_mut_ptr)
    }

    /// Returns false if the bits that it had have moved.
    #[inline(always)]
    pub fn insert(&mut self, start: usize, length: usize) -> bool {
        let (end, shift) = (start + length, self.shift);
        match &mut self.bits {
            None if start <= self.end.into() && end >= self.start.into() => {
                (self.start, self.end) = (self.start.min(start as u16), self.end.max(end as u16));
            }
            Some(bits)
                if (start | length) & ((1 << shift) - 1) == 0 && (start >> shift) % 64 + (length >> shift) <= 64 =>
            {
                bits[start >> shift >> 6] |= u64::MAX >> (64 - (length >> shift)) << ((start >> shift) % 64);
            }
            _ => {
                let had_no_bits = self.is_solid();
                self.insert_range(start..end);
                return had_no_bits || self.shift == shift;
            }
        }
        true
    }

    #[inline(never)]
    fn insert_range(&mut self, range: Range<usize>) {
        let (bits, shift) = self.refine(shift_of(&range));
        masks(grains(&range, shift)).for_each(|(word, mask)| bits[word] |= mask);
    }

    pub fn unite(&mut self, other: &Self) {
        match (&mut self.bits, &other.bits) {
            (Some(own), Some(more)) if own.len() == more.len() => {
                own.iter_mut().zip(more).for_each(|(own, more)| *own |= more)
            }
            _ => other.each(|range| _ = self.insert(range.start, range.len())),
        }
    }

    /// Returns whether anything is left.
    pub fn remove(&mut self, range: &Range<usize>) -> bool {
        let own = self.bounds();
        match (range.start <= own.start, range.end >= own.end) {
            _ if range.end <= own.start || own.end <= range.start => {}
            (true, true) => return false,
            (true, false) if self.is_solid() => self.start = range.end as u16,
            (false, true) if self.is_solid() => self.end = range.start as u16,
            _ => {
                let (bits, shift) = self.refine(shift_of(range));
                masks(grains(range, shift)).for_each(|(word, mask)| bits[word] &= !mask);
                return bits.iter().any(|&word| word != 0);
            }
        }
        true
    }

    #[inline(always)]
    pub fn may_meet(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The first byte in the range that it holds, or with `holds` false, lacks.
    fn first_in(&self, range: Range<usize>, holds: bool) -> Option<usize> {
        let Some(bits) = &self.bits else {
            let own = self.bounds();
            let first = match holds {
                true => Some(range.start.max(own.start)).filter(|&first| first < own.end),
                false => Some(if own.contains(&range.start) { own.end } else { range.start }),
            };
            return first.filter(|&first| first < range.end);
        };
        let touched = range.start >> self.shift..range.end.div_ceil(1 << self.shift);
        let grain =
            first_set(masks(touched).map(|(word, mask)| (word, if holds { bits[word] } else { !bits[word] } & mask)));
        Some((grain? << self.shift).max(range.start))
    }

    /// The first byte of `other` that it holds, or lacks.
    fn first_of(&self, other: &Self, holds: bool) -> Option<usize> {
        if let (Some(own), Some(theirs)) = (&self.bits, &other.bits)
            && own.len() == theirs.len()
        {
            let words = own.iter().zip(theirs).map(|(&own, theirs)| if holds { own } else { !own } & theirs);
            return Some(first_set(words.enumerate())? << self.shift);
        }
        let mut found = None;
        other.each(|range| found = found.or_else(|| self.first_in(range, holds)));
        found
    }

    pub fn first_shared(&self, other: &Self) -> Option<usize> {
        if self.is_solid() { other.first_of(self, true) } else { self.first_of(other, true) }
    }

    #[inline(always)]
    pub fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end && (self.is_solid() || self.first_of(other, false).is_none())
    }
}

fn first_set(mut words: impl Iterator<Item = (usize, u64)>) -> Option<usize> {
    words.find(|&(_, word)| word != 0).map(|(index, word)| index * 64 + word.trailing_zeros() as usize)
}
