//! Locks that are nested one way here and the other way there.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use record::races::{Event, Nesting, Unit};
use smallvec::SmallVec;

use super::{Hold, Lock};
use crate::report::Draft;
use crate::thread::Turn;

/// Programs with a lock for each element nest without end. Their first pairs show how they go about it.
const MOST_EDGES: usize = 16 << 10;
/// Of one pair of locks, by different threads or under different other locks.
const MOST_ALIKE: usize = 4;
const LONGEST_CIRCLE: usize = 8;
const MOST_STEPS: usize = 1 << 10;
const RECENT: usize = 32;

#[derive(Clone)]
struct Edge {
    held: Hold,
    taken: Hold,
    /// All that were held.
    guards: SmallVec<[Lock; 2]>,
    thread: u32,
    /// Another thread could have done it.
    is_movable: bool,
}

struct Graph {
    /// By the held lock's address and the taken one's.
    edges: BTreeMap<(usize, usize), Vec<Edge>>,
    /// The same pairs the other way round.
    reversed: BTreeSet<(usize, usize)>,
    unsearched: Vec<Edge>,
    /// The paths of each circle that has been told.
    told: BTreeSet<BTreeSet<(u32, u32)>>,
}

static GRAPH: Mutex<Graph> = Mutex::new(Graph {
    edges: BTreeMap::new(),
    reversed: BTreeSet::new(),
    unsearched: Vec::new(),
    told: BTreeSet::new(),
});
static IS_FULL: AtomicBool = AtomicBool::new(false);
/// Counts the times that locks were forgotten.
static VERSION: AtomicU32 = AtomicU32::new(1);
/// For pages by their number's last bits: how many ends of edges lie there. Freeing other memory takes no lock.
static ENDS: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];

/// The nestings that a thread has told lately, as hashes.
#[derive(Default)]
pub struct Recent([usize; RECENT]);

fn graph() -> MutexGuard<'static, Graph> {
    GRAPH.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ends_at(address: usize) -> &'static AtomicUsize {
    &ENDS[(address >> 12) % ENDS.len()]
}

impl Turn<'_> {
    pub(super) fn note_nesting(&mut self, taken: Hold) {
        if IS_FULL.load(Relaxed) {
            return;
        }
        let guards: SmallVec<[Lock; 2]> = self.locking.held.iter().map(|hold| hold.lock).collect();
        let mix = |hash: usize, lock: &Lock| {
            (hash ^ lock.address ^ usize::from(lock.is_shared)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let hash = guards.iter().chain([&taken.lock]).fold(VERSION.load(Relaxed) as usize, mix);
        if std::mem::replace(&mut self.locking.nestings.0[(hash >> 40) % RECENT], hash) == hash {
            return;
        }
        let is_movable = matches!(self.work.strand.unit, Unit::Task | Unit::Section | Unit::Chunk);
        let graph = &mut *graph();
        for &held in &self.locking.held {
            graph.add(Edge { held, taken, guards: guards.clone(), thread: self.thread.number, is_movable });
        }
        IS_FULL.store(graph.edges.len() >= MOST_EDGES, Relaxed);
    }
}

impl Edge {
    /// Whether two threads could be at these two at once.
    fn can_meet(&self, other: &Self) -> bool {
        let is_gated = self.guards.iter().any(|own| other.guards.iter().any(|&theirs| own.excludes(theirs)));
        !is_gated && (self.thread != other.thread || self.is_movable && other.is_movable)
    }
}

impl Graph {
    fn add(&mut self, edge: Edge) {
        let (held, taken) = (edge.held.lock.address, edge.taken.lock.address);
        if self.reversed.insert((taken, held)) {
            [held, taken].into_iter().for_each(|end| _ = ends_at(end).fetch_add(1, Relaxed));
        }
        let alike = self.edges.entry((held, taken)).or_default();
        let is_same = |other: &Edge| {
            (other.thread, &other.guards, other.taken.lock) == (edge.thread, &edge.guards, edge.taken.lock)
        };
        if alike.len() < MOST_ALIKE && !alike.iter().any(is_same) {
            alike.reserve_exact(1);
            alike.push(edge.clone());
            self.unsearched.push(edge);
        }
    }

    fn from(&self, lock: usize) -> impl Iterator<Item = &Edge> {
        self.edges.range((lock, 0)..=(lock, usize::MAX)).flat_map(|(_, alike)| alike)
    }

    /// Extends the trail to a circle in which all can wait at once.
    fn close<'a>(&'a self, trail: &mut Vec<&'a Edge>, steps: &mut usize) -> bool {
        let (first, wanted) = (trail[0].held.lock, trail[trail.len() - 1].taken.lock);
        if wanted.address == first.address {
            return wanted.excludes(first);
        }
        let closing = self.edges.get(&(wanted.address, first.address)).into_iter().flatten();
        let onward = self.from(wanted.address).take(if trail.len() + 1 < LONGEST_CIRCLE { usize::MAX } else { 0 });
        for next in closing.chain(onward) {
            let Some(left) = steps.checked_sub(1) else { return false };
            *steps = left;
            if wanted.excludes(next.held.lock) && trail.iter().all(|edge| edge.can_meet(next)) {
                trail.push(next);
                if self.close(trail, steps) {
                    return true;
                }
                trail.pop();
            }
        }
        false
    }

    fn search(&mut self) {
        let unsearched = std::mem::take(&mut self.unsearched);
        let allowance = (MOST_STEPS * 64 / unsearched.len().max(1)).clamp(MOST_ALIKE + 1, MOST_STEPS);
        for edge in &unsearched {
            let mut trail = vec![edge];
            if !self.close(&mut trail, &mut { allowance }) {
                continue;
            }
            let circle: Vec<Edge> = trail.into_iter().cloned().collect();
            if self.told.len() < 100
                && self.told.insert(circle.iter().map(|edge| (edge.held.path, edge.taken.path)).collect())
            {
                let mut draft = Draft::default();
                let describe = |edge: &Edge| Nesting {
                    thread: edge.thread,
                    held: edge.held.describe(&mut draft),
                    taken: edge.taken.describe(&mut draft),
                };
                let nestings = circle.iter().map(describe).collect();
                draft.publish(Event::Inversion(nestings));
            }
        }
    }
}

pub fn search() {
    graph().search();
}

/// The locks there have ceased to be. Others may take their place.
#[inline]
pub fn forget(range: Range<usize>) {
    let mut pages = (range.start & !0xfff..range.end).step_by(4096).take(ENDS.len());
    if pages.any(|page| ends_at(page).load(Relaxed) != 0) {
        forget_surely(range);
    }
}

fn forget_surely(range: Range<usize>) {
    let graph = &mut *graph();
    let keys = (range.start, 0)..(range.end, 0);
    let outgoing = graph.edges.range(keys.clone()).map(|(&key, _)| key);
    let gone: Vec<_> = outgoing.chain(graph.reversed.range(keys).map(|&(taken, held)| (held, taken))).collect();
    if gone.is_empty() {
        return;
    }
    graph.search();
    for (held, taken) in gone {
        graph.edges.remove(&(held, taken));
        if graph.reversed.remove(&(taken, held)) {
            [held, taken].into_iter().for_each(|end| _ = ends_at(end).fetch_sub(1, Relaxed));
        }
    }
    VERSION.fetch_add(1, Relaxed);
    IS_FULL.store(graph.edges.len() >= MOST_EDGES, Relaxed);
}
