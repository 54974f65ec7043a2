//! The buffers of pending operations.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use record::blocks::Blocks;
use record::races::AccessKind;
use smallvec::SmallVec;

use crate::history::{Origin, PAGE_BITS};

const COUNTERS: usize = 1 << 14;
/// An access that spans more pages goes straight to the table.
const PAGES_FILTERED: usize = 64;
/// Of many buffers of like length that interleave with an access, only so many are compared with it.
const MOST_COMPARED: usize = 64;
const LONGEST_SEARCH: i64 = 64 << 10;
/// A vectorised loop loads small records whole, and drops the fields that the source does not read.
const LARGEST_RECORD: i64 = 128;
const WIDEST_SCALAR: u16 = 8;

struct Loan {
    operation: Origin,
    /// Sorted by their starts.
    footprint: SmallVec<[Blocks; 1]>,
    /// The longest span among those.
    longest: i64,
    start: i64,
    end: i64,
}

struct Table {
    by_flight: Vec<Option<Loan>>,
    /// The logarithm of the length, the start and the flight.
    sorted: BTreeSet<(u32, i64, u32)>,
}

static TABLE: RwLock<Table> = RwLock::new(Table { by_flight: Vec::new(), sorted: BTreeSet::new() });
/// A bit for each logarithm in the table.
static LENGTHS: AtomicU64 = AtomicU64::new(0);
/// How many loans span each page, or another with the same low bits. It spares most accesses the table.
static SPANNING: [AtomicU32; COUNTERS] = [const { AtomicU32::new(0) }; COUNTERS];

#[inline(always)]
pub fn exist() -> bool {
    LENGTHS.load(Relaxed) != 0
}

#[inline(always)]
fn counters(start: i64, end: i64) -> impl ExactSizeIterator<Item = &'static AtomicU32> {
    let pages = start as usize >> PAGE_BITS..((end - 1) as usize >> PAGE_BITS) + 1;
    pages.take(COUNTERS).map(|page| &SPANNING[page % COUNTERS])
}

/// For an instruction's access that begins there.
#[inline(always)]
pub fn may_be_near(address: usize) -> bool {
    let count = |address: usize| SPANNING[(address >> PAGE_BITS) % COUNTERS].load(Relaxed);
    count(address) | count(address.wrapping_add(super::WIDEST_ACCESS)) != 0
}

pub fn add(flight: u32, operation: Origin, base: i64, footprint: &[Blocks]) {
    let footprint: SmallVec<[Blocks; 1]> = footprint.iter().map(|blocks| blocks.moved(base)).collect();
    let (Some(start), Some(end)) =
        (footprint.first().map(|first| first.start), footprint.iter().map(Blocks::end).max())
    else {
        return;
    };
    if !(0..end).contains(&start) {
        return;
    }
    let longest = footprint.iter().map(|blocks| blocks.end() - blocks.start).max().unwrap_or(0);
    let (table, length) = (&mut *TABLE.write().unwrap_or_else(PoisonError::into_inner), (end - start).ilog2());
    counters(start, end).for_each(|counter| counter.store(counter.load(Relaxed) + 1, Relaxed));
    table.sorted.insert((length, start, flight));
    LENGTHS.store(LENGTHS.load(Relaxed) | 1 << length, Relaxed);
    table.by_flight.resize_with(table.by_flight.len().max(flight as usize + 1), || None);
    table.by_flight[flight as usize] = Some(Loan { operation, footprint, longest, start, end });
}

pub fn remove(flight: u32) {
    let table = &mut *TABLE.write().unwrap_or_else(PoisonError::into_inner);
    let Some(Loan { start, end, .. }) = table.by_flight.get_mut(flight as usize).and_then(Option::take) else { return };
    counters(start, end).for_each(|counter| counter.store(counter.load(Relaxed) - 1, Relaxed));
    let length = (end - start).ilog2();
    table.sorted.remove(&(length, start, flight));
    if table.sorted.range((length, 0, 0)..(length + 1, 0, 0)).next().is_none() {
        LENGTHS.store(LENGTHS.load(Relaxed) & !(1 << length), Relaxed);
    }
}

impl Loan {
    /// `vector`: the width of a load that may take in more than the source reads, or 0.
    fn shared_byte(&self, access: &Blocks, vector: i64) -> Option<i64> {
        let first = self.footprint.partition_point(|blocks| blocks.start + self.longest <= access.start);
        let near = self.footprint[first..].iter().take_while(|blocks| blocks.start < access.end());
        let is_field = |blocks: &Blocks| {
            let is_part = blocks.count > 1 || self.footprint.len() > 1;
            is_part && blocks.length < vector && blocks.stride <= LARGEST_RECORD
        };
        let mut budget = LONGEST_SEARCH;
        near.filter(|blocks| !is_field(blocks)).find_map(|blocks| blocks.shared_byte(access, &mut budget))
    }
}

pub struct Conflict {
    pub flight: u32,
    pub operation: Origin,
    pub address: i64,
}

/// Keeps the table as it is, from the first access that comes near a loan.
#[derive(Default)]
pub struct Search(Option<RwLockReadGuard<'static, Table>>);

impl Search {
    #[inline(always)]
    pub fn conflict(&mut self, origin: Origin, access: Blocks) -> Option<Conflict> {
        let mut counters = counters(access.start, access.end());
        let is_near = counters.len() > PAGES_FILTERED || counters.any(|counter| counter.load(Relaxed) != 0);
        if is_near { self.look_up(origin, &access) } else { None }
    }

    #[inline(never)]
    fn look_up(&mut self, origin: Origin, access: &Blocks) -> Option<Conflict> {
        let table = self.0.get_or_insert_with(|| TABLE.read().unwrap_or_else(PoisonError::into_inner));
        let writes = super::writes(origin);
        let wide_load = origin.instruction().filter(|site| !writes && site.width > WIDEST_SCALAR);
        let vector = wide_load.map_or(0, |site| site.width.into());
        let mut lengths = LENGTHS.load(Relaxed);
        let next_length = || (lengths != 0).then(|| lengths.trailing_zeros()).inspect(|_| lengths &= lengths - 1);
        let near = std::iter::from_fn(next_length).flat_map(|length| {
            let earliest = access.start.saturating_sub(2_i64.saturating_pow(length + 1));
            table.sorted.range((length, earliest, 0)..(length, access.end(), 0)).rev().take(MOST_COMPARED)
        });
        near.filter_map(|&(.., flight)| Some((flight, table.by_flight[flight as usize].as_ref()?)))
            .filter(|(_, loan)| loan.end > access.start && (writes || loan.operation.kind() == AccessKind::MpiWrite))
            .find_map(|(flight, loan)| {
                Some(Conflict { flight, operation: loan.operation, address: loan.shared_byte(access, vector)? })
            })
    }
}
