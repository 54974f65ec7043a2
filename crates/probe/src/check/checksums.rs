//! Tells whether a buffer has changed while MPI was reading it.
//!
//! Each site has an allowance for this, which starts high and then grows a little with each buffer. So the first
//! rounds are all checked and later ones now and then, and the cost stays a small share of the transfer's.

use std::ops::Range;

use mpi_api::modules::{Owner, owner};

use super::buffers::Region;

/// Divides every page size, so that a piece is readable as a whole or not at all.
const PIECE: usize = 4096;
/// Of a larger buffer this many pieces are read, evenly spread.
const MOST_PIECES: usize = 512;
const MOST_BLOCKS: usize = 32 << 10;
/// Costs are in bytes read directly.
const FIRST_ALLOWANCE: i64 = 8 << 20;
const EARNED_PER_BUFFER: i64 = 64;
const EARNED_PER_BYTES: i64 = 128;
const COPY_COST: i64 = 16 << 10;
const BLOCK_COST: i64 = 16;

#[derive(Clone, Copy)]
pub struct Checksum {
    sum: u64,
    /// The sum depends on how the memory was read.
    is_plain: bool,
}

pub struct Checksums {
    /// By site.
    allowances: Vec<i64>,
    /// The main thread's stack, as far as it has surely grown.
    stack: Range<usize>,
    heap_start: usize,
    /// Whether a GPU's runtime is loaded, and how many more buffers that answer holds for.
    devices: (bool, u32),
    copy: Box<[u8]>,
}

fn heap_end() -> usize {
    // SAFETY: an increment of 0 changes nothing.
    unsafe { libc::sbrk(0) }.addr()
}

/// The range of the mapping with this name.
fn mapping(maps: &str, name: &str) -> Option<Range<usize>> {
    let (start, end) = maps.lines().find(|line| line.ends_with(name))?.split(' ').next()?.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

#[inline]
fn absorb(sum: u64, bytes: &[u8]) -> u64 {
    let fold = |sum: u64, word: u64| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, rest) = bytes.as_chunks::<8>();
    let (quads, words) = words.as_chunks::<4>();
    let mut sum = sum;
    if !quads.is_empty() {
        let lanes = quads
            .iter()
            .fold([sum; 4], |lanes, quad| std::array::from_fn(|at| fold(lanes[at], u64::from_ne_bytes(quad[at]))));
        sum = lanes.into_iter().fold(0, fold);
    }
    let sum = words.iter().fold(sum, |sum, word| fold(sum, u64::from_ne_bytes(*word)));
    fold(sum, rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl Checksums {
    pub fn new() -> Self {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        Self {
            allowances: Vec::new(),
            stack: mapping(&maps, "[stack]").unwrap_or(0..0),
            heap_start: mapping(&maps, "[heap]").map_or(usize::MAX, |heap| heap.start),
            devices: (false, 0),
            copy: vec![0; PIECE].into(),
        }
    }

    /// Whether the memory is the host's and is mapped. Another thread could shrink the heap, but only
    /// under a buffer that the program has freed in flight, and in the instant of the reading.
    #[inline]
    fn is_plain(&self, (start, end): (usize, usize)) -> bool {
        start < end
            && (self.stack.start <= start && end <= self.stack.end || self.heap_start <= start && end <= heap_end())
    }

    pub fn may_be_on_device(&mut self) -> bool {
        if self.devices == (false, 0) {
            let is_runtime = |path: &std::ffi::CString| {
                owner(path.to_string_lossy().rsplit('/').next().unwrap_or_default()) == Owner::Gpu
            };
            self.devices = (stacks::loaded_module_paths().iter().any(is_runtime), 256);
        }
        self.devices.1 = self.devices.1.saturating_sub(1);
        self.devices.0
    }

    /// `None` if the buffer goes unchecked this time.
    #[inline]
    pub fn take(&mut self, site: u16, region: &Region, base: usize) -> Option<Checksum> {
        let (site, span) = (usize::from(site), region.span(base));
        if site >= self.allowances.len() {
            self.allowances.resize(site + 1, FIRST_ALLOWANCE);
        }
        let earned = EARNED_PER_BUFFER + region.footprint.bytes() / EARNED_PER_BYTES;
        self.allowances[site] = self.allowances[site].saturating_add(earned).min(FIRST_ALLOWANCE);
        if self.allowances[site] < 0 || !region.footprint.is_exact() {
            return None;
        }
        let mut cost = 0;
        let is_plain = self.is_plain(span);
        let sum = (is_plain || !self.may_be_on_device()).then(|| self.sum(region, base, is_plain, &mut cost));
        self.allowances[site] -= cost;
        sum.flatten().map(|sum| Checksum { sum, is_plain })
    }

    /// False if it has been unmapped.
    #[inline]
    pub fn has_changed(&mut self, before: Checksum, region: &Region, base: usize) -> bool {
        before.is_plain == self.is_plain(region.span(base))
            && self.sum(region, base, before.is_plain, &mut 0).is_some_and(|now| now != before.sum)
    }

    #[inline]
    fn sum(&mut self, region: &Region, base: usize, is_plain: bool, cost: &mut i64) -> Option<u64> {
        let span = region.span(base);
        let length = span.1.wrapping_sub(span.0);
        if is_plain && length <= PIECE && region.footprint.is_contiguous() {
            *cost = length as i64;
            // SAFETY: the memory is mapped.
            return Some(absorb(0, unsafe { plain(span.0, length) }));
        }
        self.sum_in_pieces(region, base, is_plain, cost)
    }

    #[inline(never)]
    fn sum_in_pieces(&mut self, region: &Region, base: usize, is_plain: bool, cost: &mut i64) -> Option<u64> {
        let (footprint, (first, last)) = (&region.footprint, region.span(base));
        let touched = footprint.block_count().saturating_add(footprint.bytes() / PIECE as i64) as usize;
        let step = touched.min(last.checked_sub(first)? / PIECE).div_ceil(MOST_PIECES).max(1);
        let (mut sum, mut copied, mut met, mut pieces) = (0, usize::MAX, usize::MAX, 0);
        for (start, end) in footprint.blocks().take(MOST_BLOCKS) {
            let (start, end) = (base.wrapping_add(start as usize), base.wrapping_add(end as usize));
            *cost += BLOCK_COST;
            for piece in start / PIECE..end.div_ceil(PIECE) {
                pieces += usize::from(std::mem::replace(&mut met, piece) != piece);
                if (pieces - 1) % step != 0 && piece != (last - 1) / PIECE {
                    continue;
                }
                let part = start.saturating_sub(piece * PIECE)..(end - piece * PIECE).min(PIECE);
                if !is_plain && std::mem::replace(&mut copied, piece) != piece {
                    *cost += COPY_COST;
                    stacks::copy_memory(piece * PIECE, &mut self.copy).then_some(())?;
                }
                *cost += part.len() as i64;
                // SAFETY: plain memory is mapped.
                let direct = is_plain.then(|| unsafe { plain(piece * PIECE + part.start, part.len()) });
                sum = absorb(sum, direct.unwrap_or(&self.copy[part]));
            }
        }
        Some(sum)
    }
}

/// # Safety
/// The memory must be mapped. Only a faulty program writes it meanwhile.
unsafe fn plain<'a>(address: usize, length: usize) -> &'a [u8] {
    // SAFETY: by the contract above.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), length) }
}
