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
/// Longer runs are cheap enough for each of their accesses.
const LONGEST_STRAY: usize = 64;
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
    /// Room for the active sites' last runs.
    closed: Vec<Run>,
    /// Counts the visits to the history.
    pub effort: u64,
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
            // The thread keeps all that it has, and will examine it again.
            let (lane, copy) = (&turn.thread.lane, turn.pending.batch.copy());
            let (batch, active) = (std::mem::replace(&mut turn.pending.batch, copy), turn.pending.active.clone());
            turn.gather::<false>(lane.log());
            let open: Vec<Run> = turn.pending.active.iter().filter_map(|&site| lane.peek(site)).collect();
            turn.gather::<false>(&open);
            turn.examine_batch();
            (turn.pending.batch, turn.pending.active) = (batch, active);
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

    /// `GOES_ON`: it is the thread's own turn, and its copies will add to the batch.
    #[inline]
    fn gather<const GOES_ON: bool>(&mut self, runs: &[Run]) {
        // What takes a shortcut would pass MPI's memory by.
        let takes_shortcuts = GOES_ON && !crate::mpi::holds_memory();
        if crate::mpi::holds_memory() {
            self.compare_runs_with_mpi(runs);
        }
        let (is_watched, unshared, lane) = (self.is_watched(), self.unshared(), &self.thread.lane);
        let pending = &mut self.state.pending;
        // A shortcut would not leave out what is unshared in its page.
        let around = |own: &Range<usize>| own.start & !(PAGE - 1)..own.end.next_multiple_of(PAGE);
        let (near_stack, has_data) = (around(&unshared[0]), unshared[1..].iter().any(|own| !own.is_empty()));
        for run in runs {
            if run.first == 0 {
                pending.active.push(run.site);
                continue;
            }
            let is_near = lies_in(&near_stack, run.first)
                || has_data && unshared[1..].iter().any(|own| lies_in(&around(own), run.first));
            if !is_watched || is_near && unshared.iter().any(|range| lies_in(range, run.first)) {
                continue;
            }
            let site = rewriter::site(run.site);
            let origin = Origin { path: run.path, site: site.expression };
            match Comb::of(run, site.width.into()) {
                Some(Comb { first, width: width @ ..=LONGEST_STRAY, count: 1, .. }) if takes_shortcuts && !is_near => {
                    // SAFETY: it is the thread's own turn, which ends with `keep_batch_small`.
                    unsafe { pending.batch.add_stray(origin, &site, first, width, lane) }
                }
                Some(comb) => pending.batch.add(origin, comb),
                None => {}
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

    pub fn drain(&mut self) {
        self.gather::<true>(self.thread.lane.log());
        self.thread.lane.clear_log();
        self.keep_batch_small();
    }

    /// Only in the thread's own turn.
    #[inline(always)]
    fn recall_shortcuts(&mut self, drains: bool) {
        // SAFETY: so the lane is the calling thread's.
        unsafe { self.state.pending.batch.recall(&self.thread.lane, drains) };
    }

    #[inline]
    fn keep_batch_small(&mut self) {
        let entries = self.pending.batch.len();
        let is_full = entries > BATCH_LIMIT.load(Relaxed) && entries * 4 > batch_limit() * 3;
        self.recall_shortcuts(is_full);
        if is_full {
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
        self.recall_shortcuts(true);
        self.gather::<false>(self.thread.lane.log());
        self.thread.lane.clear_log();
        let (lane, mut active) = (&self.thread.lane, std::mem::take(&mut self.pending.active));
        let mut closed = std::mem::take(&mut self.pending.closed);
        closed.extend(active.iter().map(|&site| lane.close(site)).filter(|run| run.first != 0));
        self.gather::<false>(&closed);
        closed.clear();
        self.pending.closed = closed;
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
        let (strand, Pending { batch, clashes, told, effort, .. }) =
            (&mut self.state.work.strand, &mut self.state.pending);
        let mut has_updated_atomically = false;
        *effort += batch.len() as u64;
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
