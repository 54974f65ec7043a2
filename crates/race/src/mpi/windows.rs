//! Loads and stores of the memory that other ranks can reach. They are kept until the next MPI call logs them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use record::blocks::Blocks;

use crate::history::Origin;

const MOST_ORIGINS: usize = 256;
/// Of an origin with more, the lowest and the highest are kept: that is where halos lie.
const MOST_RANGES: usize = 256;

type Ranges = Vec<(i64, i64)>;

struct Windows {
    /// Sorted, and apart.
    exposed: Ranges,
    /// In a fixed order, so that a loop logs the same steps in each round.
    touched: BTreeMap<Origin, Ranges>,
}

static WINDOWS: Mutex<Windows> = Mutex::new(Windows { exposed: Vec::new(), touched: BTreeMap::new() });
/// Around all that is exposed.
static HULL: [AtomicI64; 2] = [const { AtomicI64::new(0) }; 2];
static IS_TOUCHED: AtomicBool = AtomicBool::new(false);

fn windows() -> MutexGuard<'static, Windows> {
    WINDOWS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
pub fn exist() -> bool {
    HULL[1].load(Relaxed) != 0
}

/// For an instruction's access that begins there.
#[inline(always)]
pub fn may_be_near(address: usize) -> bool {
    (HULL[0].load(Relaxed) - super::WIDEST_ACCESS as i64..HULL[1].load(Relaxed)).contains(&(address as i64))
}

pub fn expose(ranges: &[(i64, i64)]) {
    let mut windows = windows();
    windows.exposed = ranges.to_vec();
    HULL[0].store(ranges.first().map_or(0, |first| first.0), Relaxed);
    HULL[1].store(ranges.last().map_or(0, |last| last.1), Relaxed);
}

pub fn drain(mut take: impl FnMut(Origin, &[(i64, i64)])) {
    if !IS_TOUCHED.load(Relaxed) {
        return;
    }
    IS_TOUCHED.store(false, Relaxed);
    let touched = std::mem::take(&mut windows().touched);
    for (origin, mut ranges) in touched {
        tidy(&mut ranges);
        take(origin, &ranges);
    }
}

fn tidy(ranges: &mut Ranges) {
    record::blocks::merge(ranges);
    if ranges.len() > MOST_RANGES {
        ranges.drain(MOST_RANGES / 2..ranges.len() - MOST_RANGES / 2);
    }
}

/// Holds the lock from the first access that comes near a window.
pub struct Notes {
    hull: [i64; 2],
    windows: Option<MutexGuard<'static, Windows>>,
}

impl Notes {
    #[inline(always)]
    pub fn new() -> Self {
        Self { hull: HULL.each_ref().map(|bound| bound.load(Relaxed)), windows: None }
    }

    #[inline(always)]
    pub fn add(&mut self, origin: Origin, access: Blocks) {
        if access.start < self.hull[1] && self.hull[0] < access.end() {
            self.windows.get_or_insert_with(windows).add(origin, access);
        }
    }
}

impl Windows {
    #[inline(never)]
    fn add(&mut self, origin: Origin, access: Blocks) {
        let first = self.exposed.partition_point(|window| window.1 <= access.start);
        for &(start, end) in self.exposed[first..].iter().take_while(|window| window.0 < access.end()) {
            let indices = access.within(start, end);
            if indices.is_empty() || self.touched.len() == MOST_ORIGINS && !self.touched.contains_key(&origin) {
                continue;
            }
            let (ranges, half) = (self.touched.entry(origin).or_default(), MOST_RANGES as i64 / 2);
            let low_end = indices.end.min(indices.start + half);
            let blocks = (indices.start..low_end).chain(low_end.max(indices.end - half)..indices.end);
            ranges.extend(blocks.map(|index| access.block(index)).map(|it| (it.start.max(start), it.end().min(end))));
            if ranges.len() > 4 * MOST_RANGES {
                tidy(ranges);
            }
            IS_TOUCHED.store(true, Relaxed);
        }
    }
}
