//! The bytes that some data occupies, as evenly spaced blocks. Counts cost nothing; irregularity is capped.

use record::blocks::Blocks;
use smallvec::{SmallVec, smallvec};

/// Data that takes more runs than this is known by its bounds only.
const MOST_RUNS: usize = 2 << 10;
/// Comparisons that one search for an overlap may take.
const LONGEST_SEARCH: i64 = 256 << 10;
/// No address space is larger, and sums of such numbers cannot overflow.
const FARTHEST: i64 = 1 << 60;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// The first byte, and the one past the last.
    pub bounds: (i64, i64),
    /// Sorted by their starts. Empty if only the bounds are known.
    runs: SmallVec<[Blocks; 1]>,
}

impl Footprint {
    pub fn block(length: i64) -> Self {
        if !(1..FARTHEST).contains(&length) {
            return Self::default();
        }
        Self { bounds: (0, length), runs: smallvec![Blocks::single(0, length)] }
    }

    /// `size` bytes somewhere within the bounds.
    pub fn within(bounds: (i64, i64), size: i64) -> Self {
        let is_sane = size > 0 && -FARTHEST < bounds.0 && bounds.0 < bounds.1 && bounds.1 < FARTHEST;
        Self { bounds: if is_sane { bounds } else { (0, 0) }, runs: SmallVec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.bounds.0 == self.bounds.1
    }

    pub fn is_exact(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Sorted by their starts. There are none unless it is exact.
    pub fn runs(&self) -> &[Blocks] {
        &self.runs
    }

    pub fn is_simple(&self) -> bool {
        self.runs.len() == 1
    }

    /// 0 unless it is exact.
    #[inline]
    pub fn bytes(&self) -> i64 {
        self.runs.iter().fold(0, |sum, run| sum.saturating_add(run.length.saturating_mul(run.count)))
    }

    pub fn is_contiguous(&self) -> bool {
        matches!(self.runs[..], [Blocks { count: 1, .. }])
    }

    pub fn repeated(&self, count: i64, stride: i64) -> Self {
        if count == 1 {
            return self.clone();
        }
        let reach = stride.saturating_mul(count.max(1) - 1);
        let bounds = (self.bounds.0.saturating_add(reach.min(0)), self.bounds.1.saturating_add(reach.max(0)));
        let mut whole = Self::within(bounds, if self.is_empty() { 0 } else { count });
        if whole.is_empty() || stride == 0 {
            return whole;
        }
        let stride = stride.abs();
        for run in self.runs.iter().map(|run| run.moved(reach.min(0))) {
            match run.repeated(count, stride) {
                Some(run) => whole.runs.push(run),
                None if run.count.min(count) > MOST_RUNS as i64 => return Self::within(bounds, 1),
                None if count <= run.count => whole.runs.extend((0..count).map(|index| run.moved(index * stride))),
                None => whole.runs.extend((0..run.count).filter_map(|index| run.block(index).repeated(count, stride))),
            }
            if whole.runs.len() > MOST_RUNS {
                return Self::within(bounds, 1);
            }
        }
        whole.runs.sort_unstable_by_key(|run| run.start);
        whole
    }

    /// Several footprints, each at its place. `None` if they are too irregular.
    pub fn union(parts: impl IntoIterator<Item = (Self, i64)>) -> Option<Self> {
        let mut runs = SmallVec::<[Blocks; 1]>::new();
        for (part, place) in parts.into_iter().filter(|(part, _)| !part.is_empty()) {
            let is_near = |bound: i64| bound.saturating_add(place).unsigned_abs() < FARTHEST as u64;
            if !part.is_exact() || runs.len() > MOST_RUNS || !is_near(part.bounds.0) || !is_near(part.bounds.1) {
                return None;
            }
            for run in part.runs.iter().map(|run| run.moved(place)) {
                match runs.last_mut().filter(|_| run.count == 1) {
                    Some(last) if last.count == 1 && last.end() == run.start => {
                        last.length += run.length;
                        last.stride = last.length;
                    }
                    Some(last) if last.length == run.length && last.count == 1 && run.start > last.end() => {
                        (last.stride, last.count) = (run.start - last.start, 2);
                    }
                    Some(last) if last.length == run.length && last.block(last.count) == run => last.count += 1,
                    _ => runs.push(run),
                }
            }
        }
        runs.sort_unstable_by_key(|run| run.start);
        let bounds = (runs.first().map_or(0, |run| run.start), runs.iter().map(Blocks::end).max().unwrap_or(0));
        Some(Self { bounds, runs })
    }

    /// Each block's first byte and the one past its last, in no order.
    pub fn blocks(&self) -> impl Iterator<Item = (i64, i64)> {
        let blocks = self.runs.iter().flat_map(|run| (0..run.count).map(|index| run.block(index)));
        blocks.map(|block| (block.start, block.start + block.length))
    }

    pub fn block_count(&self) -> i64 {
        self.runs.iter().fold(0, |sum, run| sum.saturating_add(run.count))
    }

    /// Whether it surely shares a byte with another that lies `distance` further on.
    pub fn overlaps(&self, other: &Self, distance: i64) -> bool {
        let (mut budget, mut passed) = (LONGEST_SEARCH, 0);
        self.runs.iter().any(|run| {
            passed += other.runs[passed..].iter().take_while(|theirs| theirs.end() + distance <= run.start).count();
            overlaps_any(run, other.runs[passed..].iter().map(|theirs| theirs.moved(distance)), &mut budget)
        })
    }

    /// Whether it surely holds a byte twice.
    pub fn overlaps_itself(&self) -> bool {
        let mut budget = LONGEST_SEARCH;
        self.runs.iter().enumerate().any(|(index, run)| {
            run.stride < run.length || overlaps_any(run, self.runs[index + 1..].iter().copied(), &mut budget)
        })
    }
}

fn overlaps_any(run: &Blocks, sorted: impl Iterator<Item = Blocks>, budget: &mut i64) -> bool {
    for other in sorted.take_while(|other| other.start < run.end()) {
        *budget -= 1;
        if *budget < 0 || run.shared_byte(&other, budget).is_some() {
            return *budget >= 0;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use record::sketch::mix;

    use super::*;

    /// A random nest of repetitions and unions, and the same as a sorted list of bytes.
    fn sample(seed: &mut u64, depth: u32) -> (Footprint, Vec<i64>) {
        let mut draw = |below: u64| {
            *seed = mix(*seed);
            (*seed % below) as i64
        };
        let (choice, count, step) = (draw(3), draw(5), draw(40) - 10);
        if depth == 0 {
            return (Footprint::block(count), (0..count).collect());
        }
        let (inner, bytes) = sample(seed, depth - 1);
        let (footprint, mut bytes): (_, Vec<i64>) = if choice > 0 && step != 0 {
            let copies = (0..count).flat_map(|index| bytes.iter().map(move |byte| byte + index * step));
            (inner.repeated(count, step), copies.collect())
        } else {
            let (other, more) = sample(seed, depth - 1);
            let all = bytes.into_iter().chain(more.into_iter().map(|byte| byte + step));
            (Footprint::union([(inner, 0), (other, step)]).unwrap(), all.collect())
        };
        bytes.sort_unstable();
        (footprint, bytes)
    }

    #[test]
    fn footprints_agree_with_lists_of_bytes() {
        let mut seed = 1;
        for round in 0..20_000 {
            let ((first, bytes), (second, others)) = (sample(&mut seed, round % 4), sample(&mut seed, round / 4 % 3));
            let mut listed: Vec<i64> = first.blocks().flat_map(|(start, end)| start..end).collect();
            listed.sort_unstable();
            assert_eq!(listed, bytes);
            assert_eq!(first.bounds, (*bytes.first().unwrap_or(&0), bytes.last().map_or(0, |last| last + 1)));
            assert_eq!(first.overlaps_itself(), bytes.windows(2).any(|pair| pair[0] == pair[1]), "{first:?}");
            let distance = (seed % 21) as i64 - 10;
            let shares = others.iter().any(|byte| bytes.contains(&(byte + distance)));
            assert_eq!(first.overlaps(&second, distance), shares, "{first:?} {second:?} {distance}");
        }
    }

    #[test]
    fn columns_of_a_huge_matrix_are_told_apart() {
        let column = Footprint::block(8).repeated(1 << 28, 8 << 28);
        assert!(!column.overlaps(&column, 8) && column.overlaps(&column, 4) && column.overlaps(&column, 8 << 28));
    }
}
