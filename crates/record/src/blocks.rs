//! Evenly spaced blocks of bytes, such as a matrix's column.

use std::ops::Range;

/// `count` blocks of `length` bytes, `stride` apart. All three are positive.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    pub start: i64,
    pub length: i64,
    pub stride: i64,
    pub count: i64,
}

impl Blocks {
    #[inline]
    pub fn single(start: i64, length: i64) -> Self {
        Self { start, length, stride: length, count: 1 }
    }

    #[inline]
    pub fn end(&self) -> i64 {
        self.start + self.stride * (self.count - 1) + self.length
    }

    #[inline]
    pub fn moved(self, by: i64) -> Self {
        Self { start: self.start + by, ..self }
    }

    #[inline]
    pub fn block(self, index: i64) -> Self {
        Self::single(self.start + index * self.stride, self.length)
    }

    /// Copies of them, where one `Blocks` can express those. `stride` is positive.
    pub fn repeated(self, count: i64, stride: i64) -> Option<Self> {
        match self.count {
            1 if stride == self.length => Some(Self::single(self.start, stride * count)),
            1 => Some(Self { stride, count, ..self }),
            _ => (self.stride.checked_mul(self.count) == Some(stride))
                .then(|| Self { count: self.count * count, ..self }),
        }
    }

    /// The indices of the blocks that reach into a range.
    #[inline]
    pub fn within(&self, start: i64, end: i64) -> Range<i64> {
        let first = (start - self.start - self.length).div_euclid(self.stride) + 1;
        first.max(0)..((end - 1 - self.start).div_euclid(self.stride) + 1).min(self.count)
    }

    /// A byte that both hold, if one is found within a budget of comparisons.
    #[inline]
    pub fn shared_byte(&self, other: &Self, budget: &mut i64) -> Option<i64> {
        let (mine, theirs) = (self.within(other.start, other.end()), other.within(self.start, self.end()));
        let (few, indices, many) = if mine.end - mine.start <= theirs.end - theirs.start {
            (self, mine, other)
        } else {
            (other, theirs, self)
        };
        // At equal strides all blocks lie alike.
        let most = if self.stride == other.stride { 2 } else { *budget };
        indices.take(most.max(0) as usize).map(|index| few.block(index)).find_map(|block| {
            *budget -= 1;
            many.within(block.start, block.end()).next().map(|index| many.block(index).start.max(block.start))
        })
    }
}

/// Sorts ranges, each a first byte and the one past the last, and joins those that touch.
pub fn merge(ranges: &mut Vec<(i64, i64)>) {
    ranges.sort_unstable();
    ranges.dedup_by(|later, earlier| (later.0 <= earlier.1).then(|| earlier.1 = earlier.1.max(later.1)).is_some());
}
