//! Takes a thread's accesses from its lane to the history, and keeps the conflicts.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use record::races::{AccessKind, Unit};
use rewriter::{Run, SiteId};
use rustc_hash::FxHashSet;

use crate::batch::{Batch, Comb};
use crate::history::{Conflict, HISTORY, Origin, PAGE, Visit, Who, pages};
use crate::report::{self, Clash, Pair};
use crate::thread::{self, Turn};

/// All threads' batches together may take this much, or an eighth of the program's memory.
const BATCH_BYTES: usize = 8 << 20;
const BYTES_PER_ENTRY: usize = 160;
const SMALLEST_BATCH: usize = 512;
/// So much freed memory may wait for a thread's next examination.
const WITHHELD_BYTES: usize = 256 << 10;
const WITHHELD_BLOCKS: usize = 256;

static BATCH_LIMIT: AtomicUsize = AtomicUsize::new(SMALLEST_BATCH);

/// A block that the program has freed. Until the accesses before that are examined, nobody may be given it.
pub struct Freed {
    pub block: Range<usize>,
    /// Of the call, if it is the program's own and so counts as a write.
    pub path: Option<u32>,
    pub give_back: Option<unsafe extern "C" fn(usize)>,
}

/// What a thread has done since it was last examined, beyond what is still in its lane.
#[derive(Default)]
pub struct Pending {
    batch: Batch,
    active: Vec<SiteId>,
    freed: Vec<Freed>,
    freed_bytes: usize,
    /// A task's data that it is filling in. Nobody else can reach that yet.
    pub fresh: Range<usize>,
    clashes: Vec<Clash>,
    told: FxHashSet<Pair>,
}

/// Also those that never synchronise again, or that sleep.
pub fn all_threads() {
    for thread in thread::all() {
        thread.visit(|turn| {
            let lane = &turn.thread.lane;
            let (log, known) = (lane.log(), turn.pending.active.len());
            turn.gather(log);
            let open: Vec<Run> = turn.pending.active.iter().filter_map(|&site| lane.peek(site)).collect();
            turn.gather(&open);
            // The log stays, so the thread will learn of these itself.
            turn.pending.active.truncate(known);
            turn.examine_batch();
            turn.tell_clashes();
        });
    }
}

fn batch_limit() -> usize {
    // SAFETY: zeros are a valid result, which the call fills.
    let peak = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage.ru_maxrss as usize * 1024
    };
    let limit = ((peak / 8).max(BATCH_BYTES) / BYTES_PER_ENTRY / thread::count().max(1)).max(SMALLEST_BATCH);
    BATCH_LIMIT.store(limit, Relaxed);
    limit
}

#[inline(always)]
fn lies_in(range: &Range<usize>, address: usize) -> bool {
    address.wrapping_sub(range.start) < range.end.wrapping_sub(range.start)
}

impl Turn<'_> {
    /// Whether its accesses could race at all.
    #[inline(always)]
    fn is_watched(&self) -> bool {
        self.work.strand.ignoring == 0 && !self.is_alone()
    }

    /// Memory that only the running strand can know of.
    #[inline(always)]
    fn unshared(&self) -> [Range<usize>; 3] {
        let strand = &self.work.strand;
        let data = if strand.has_released { 0..0 } else { strand.data.clone() };
        [self.thread.stack.start..strand.floor, data, self.pending.fresh.clone()]
    }

    #[inline]
    fn gather(&mut self, runs: &[Run]) {
        if crate::mpi::holds_memory() {
            self.compare_runs_with_mpi(runs);
        }
        let (is_watched, unshared) = (self.is_watched(), self.unshared());
        let pending = &mut self.state.pending;
        for run in runs {
            if run.first == 0 {
                pending.active.push(run.site);
            } else if is_watched
                && !unshared.iter().any(|range| lies_in(range, run.first))
                && let Some(comb) = Comb::of(run, rewriter::site(run.site).width.into())
            {
                pending.batch.add(Origin { path: run.path, site: run.site }, comb);
            }
        }
    }

    /// An access that no copy has logged.
    #[inline]
    pub fn access(&mut self, origin: Origin, range: Range<usize>) {
        if !range.is_empty() && self.is_watched() && !self.unshared().iter().any(|own| lies_in(own, range.start)) {
            self.pending.batch.add(origin, Comb::solid(range));
            self.keep_batch_small();
        }
    }

    /// By the library function that is being called.
    pub fn access_in_call(&mut self, kind: AccessKind, start: usize, length: usize) {
        if crate::mpi::holds_memory() {
            self.compare_call_with_mpi(kind, start..start.saturating_add(length));
        }
        if self.is_watched() {
            let origin = Origin::of_call(self.path(), kind);
            self.access(origin, start..start.saturating_add(length));
        }
    }

    #[inline]
    fn take_log(&mut self) {
        let lane = &self.thread.lane;
        self.gather(lane.log());
        lane.clear_log();
    }

    pub fn drain(&mut self) {
        self.take_log();
        self.keep_batch_small();
    }

    #[inline]
    fn keep_batch_small(&mut self) {
        let entries = self.pending.batch.len();
        if entries > BATCH_LIMIT.load(Relaxed) && entries * 2 > batch_limit() {
            self.examine_batch();
            self.tell_clashes();
        }
    }

    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        let pending = &self.pending;
        self.thread.lane.log().is_empty()
            && pending.active.is_empty()
            && pending.batch.is_empty()
            && pending.freed.is_empty()
    }

    /// Examines all that the thread has done. It must come before any change to what the strand knows or is.
    #[inline(always)]
    pub fn settle(&mut self) {
        if !self.is_settled() {
            self.settle_pending();
        }
    }

    fn settle_pending(&mut self) {
        self.take_log();
        let (lane, mut active) = (&self.thread.lane, std::mem::take(&mut self.pending.active));
        for sites in active.chunks(32) {
            let mut runs = [Run::default(); 32];
            let closed = sites.iter().map(|&site| lane.close(site)).filter(|run| run.first != 0);
            let count = closed.zip(&mut runs).map(|(run, room)| *room = run).count();
            self.gather(&runs[..count]);
        }
        active.clear();
        self.pending.active = active;
        self.examine_batch();
        if !self.pending.freed.is_empty() {
            self.give_back_freed();
        }
        self.tell_clashes();
        self.thread.is_excused.store(false, Relaxed);
    }

    fn examine_batch(&mut self) {
        self.notice_thread_locals();
        let (now, stack) = (self.now(), self.thread.stack.start);
        let (strand, Pending { batch, clashes, told, .. }) = (&mut self.state.work.strand, &mut self.state.pending);
        let mut has_updated_atomically = false;
        batch.drain(|origin, page, bytes| {
            let who = Who::new(strand.slot, now, strand.unit, origin);
            has_updated_atomically |= who.is_atomic_write();
            let touched = page * PAGE + bytes.bounds().start..page * PAGE + bytes.bounds().end;
            let tell = &mut |conflict| keep(clashes, told, who, page, conflict);
            HISTORY.record(page, bytes, &mut Visit { who, view: strand.view_of(touched, stack), tell });
        });
        // That is how threads number themselves.
        strand.keeps_identity |= has_updated_atomically && strand.unit == Unit::Region;
    }

    #[inline(always)]
    fn tell_clashes(&mut self) {
        if !self.pending.clashes.is_empty() {
            let clashes = std::mem::take(&mut self.pending.clashes);
            if !self.thread.is_excused.load(Relaxed) {
                let settled = report::clashes(self, clashes);
                self.pending.told.extend(settled);
            }
        }
    }

    pub fn free(&mut self, freed: Freed, is_urgent: bool) {
        let is_urgent = is_urgent || freed.give_back.is_none();
        let pending = &mut self.pending;
        pending.freed_bytes += freed.block.len();
        pending.freed.push(freed);
        if is_urgent || pending.freed_bytes > WITHHELD_BYTES || pending.freed.len() > WITHHELD_BLOCKS {
            self.settle_pending();
        }
    }

    fn give_back_freed(&mut self) {
        let (mut freed, now, is_watched) = (std::mem::take(&mut self.pending.freed), self.now(), self.is_watched());
        for Freed { block, path, .. } in &freed {
            let (strand, Pending { clashes, told, .. }) = (&self.state.work.strand, &mut self.state.pending);
            let origin = path.filter(|_| is_watched).map(|path| Origin::of_call(path, AccessKind::Free));
            let view = strand.view_of(block.clone(), 0);
            for (page, range) in pages(block.clone()) {
                match origin.map(|origin| Who::new(strand.slot, now, strand.unit, origin)) {
                    Some(who) => {
                        let tell = &mut |conflict| keep(clashes, told, who, page, conflict);
                        HISTORY.forget(page, range, Some(&mut Visit { who, view, tell }))
                    }
                    None => HISTORY.forget(page, range, None),
                }
            }
        }
        // While the blocks can still be named.
        self.tell_clashes();
        for Freed { block, give_back, .. } in freed.drain(..) {
            crate::hooks::heap::end_block(block.start, give_back);
        }
        (self.pending.freed, self.pending.freed_bytes) = (freed, 0);
    }
}

#[cold]
fn keep(clashes: &mut Vec<Clash>, told: &FxHashSet<Pair>, new: Who, page: usize, conflict: Conflict) {
    let Conflict { old, offset, is_array } = conflict;
    let clash = Clash { old, new, address: page * PAGE + offset, is_array };
    let pair = clash.pair();
    if !told.contains(&pair) && clashes.len() < report::MOST_PAIRS && clashes.iter().all(|other| other.pair() != pair) {
        clashes.push(clash);
    }
}
