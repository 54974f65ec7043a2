//! MPI's calls, as the probe tells of them, and the memory that MPI may touch between them.
//!
//! A thread is settled before each call, and before it orders itself with another. So an access that is examined while
//! an operation is pending neither comes before its start nor after its completion.

mod loans;
mod windows;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use record::blocks::Blocks;
use record::races::AccessKind;
use record::watcher::{MpiCall, Use, Watcher, WindowAccess};
use rewriter::{Context, Run};
use rustc_hash::FxHashSet;

use crate::batch::Comb;
use crate::history::{HISTORY, Origin, Who};
use crate::hooks::caller_of;
use crate::order::meetings::Commons;
use crate::report::{self, Clash, Pair};
use crate::thread::{self, Turn};
use crate::{code, modules, paths};

/// A binding's frames lie between a wrapper and the program.
const DEEPEST_BINDING: usize = 6;
/// No instruction's access is taken to be wider.
const WIDEST_ACCESS: usize = 512;
/// Of one call's buffers, only so many blocks count as the thread's accesses.
const MOST_BLOCKS: usize = 16 << 10;

/// Which message is the reply to which is not known.
static MESSAGES: Commons = Commons::new();

/// What is kept for each thread.
#[derive(Default)]
pub struct Calling {
    /// The sites from which it has tried to go on in copies.
    tried: FxHashSet<u16>,
    told: FxHashSet<Pair>,
}

pub struct Mpi;

/// Whether MPI has any of the program's memory.
#[inline(always)]
pub fn holds_memory() -> bool {
    loans::exist() || windows::exist()
}

/// Stands for the path of one of the probe's call sites.
fn path_of(site: u16) -> u32 {
    0x4d50_0000 | u32::from(site)
}

fn origin_of(site: u16, writes: bool) -> Origin {
    Origin::of_call(path_of(site), if writes { AccessKind::MpiWrite } else { AccessKind::MpiRead })
}

fn writes(origin: Origin) -> bool {
    !matches!(origin.kind(), AccessKind::Read | AccessKind::AtomicRead)
}

fn while_on(work: impl FnOnce()) {
    if crate::is_on() {
        crate::guarded(work);
    }
}

/// An interpreter's calls are not.
fn is_from_copied_code(at: &Context) -> bool {
    let mut images = stacks::Images::default();
    images.refresh();
    let frames = paths::frames(at, usize::MAX, DEEPEST_BINDING);
    frames.iter().any(|frame| images.containing(frame.call).is_some_and(modules::is_copied))
}

impl Watcher for Mpi {
    unsafe fn enter(&self, frame: *const usize) -> bool {
        let settle = |turn: &mut Turn| {
            turn.settle();
            !turn.is_alone()
        };
        // SAFETY: by the trait's contract.
        code::has_started() && thread::with(Some(unsafe { caller_of(frame) }), settle) == Some(true)
    }

    unsafe fn depart(&self, call: MpiCall, uses: &[Use]) {
        // SAFETY: by the trait's contract.
        thread::with(Some(unsafe { caller_of(call.frame) }), |turn| {
            let has_company = code::has_started() && !turn.is_alone();
            if (call.keeps_memory || has_company) && !rewriter::is_known(path_of(call.site)) {
                turn.name_path(path_of(call.site), 0);
            }
            turn.use_buffers(uses);
            if call.communicates && has_company {
                MESSAGES.release_from(turn, true);
            }
        });
    }

    unsafe fn leave(&self, call: MpiCall, uses: &[Use]) {
        // SAFETY: by the trait's contract.
        let at = unsafe { caller_of(call.frame) };
        let should_take_over = thread::with(Some(at), |turn| {
            if call.communicates {
                MESSAGES.acquire(turn);
            }
            turn.use_buffers(uses);
            let may = call.keeps_memory && !call.is_nested && !turn.runs_copies();
            may && turn.calling.tried.insert(call.site) && is_from_copied_code(&at)
        });
        if should_take_over == Some(true) && crate::guarded(code::start) == Some(true) {
            thread::with(Some(at), |turn| turn.take_over());
        }
    }

    fn forget(&self, start: usize, end: usize) {
        while_on(|| HISTORY.forget_range(start..end));
    }

    fn lend(&self, flight: u32, site: u16, writes: bool, base: usize, footprint: &[Blocks]) {
        while_on(|| loans::add(flight, origin_of(site, writes), base as i64, footprint));
    }

    fn take_back(&self, flight: u32) {
        while_on(|| loans::remove(flight));
    }

    fn expose(&self, ranges: &[(i64, i64)]) {
        while_on(|| windows::expose(ranges));
    }

    fn take_window_accesses(&self, take: &mut dyn FnMut(WindowAccess)) {
        while_on(|| {
            windows::drain(|origin, ranges| {
                let number = u64::from(origin.path) << 32 | u64::from(origin.site);
                take(WindowAccess { origin: number, writes: writes(origin), ranges })
            })
        });
    }

    fn calls(&self, origin: u64, room: &mut [usize]) -> usize {
        let origin = Origin { path: (origin >> 32) as u32, site: origin as u32 };
        let fill = || {
            let calls = origin.instruction().map(|site| site.address).into_iter().chain(paths::calls(origin.path));
            calls.zip(room).map(|(call, place)| *place = call).count()
        };
        crate::guarded(fill).unwrap_or(0)
    }
}

/// `None` for what lies outside the address space.
#[inline(always)]
fn blocks_of(comb: Comb) -> Option<Blocks> {
    let Comb { first, width, stride, count } = comb;
    let blocks =
        Blocks { start: first as i64, length: width as i64, stride: stride.max(width) as i64, count: count as i64 };
    (width > 0 && (first | width) >> 56 == 0).then_some(blocks)
}

impl Turn<'_> {
    fn use_buffers(&mut self, uses: &[Use]) {
        let each = uses.iter().flat_map(|one| (0..one.blocks.count).map(move |index| (one, one.blocks.block(index))));
        for (one, block) in each.take(MOST_BLOCKS) {
            self.access(origin_of(one.site, one.writes), block.start as usize..block.end() as usize);
        }
    }

    /// Holds the runs against the memory that MPI has.
    #[inline(never)]
    pub fn compare_runs_with_mpi(&mut self, runs: &[Run]) {
        let has_windows = windows::exist();
        // Scattered accesses are a run each, so they must be turned away at little cost.
        let is_single = |run: &Run| run.stride == 0 || run.next.wrapping_sub(run.first) as isize == run.stride;
        let is_far = |run: &Run| {
            is_single(run) && !loans::may_be_near(run.first) && !(has_windows && windows::may_be_near(run.first))
        };
        self.compare_with_mpi(runs.iter().filter(|run| run.first != 0 && !is_far(run)).filter_map(|run| {
            let comb = Comb::of(run, rewriter::site(run.site).width.into())?;
            Some((Origin { path: run.path, site: run.site }, blocks_of(comb)?))
        }));
    }

    /// The same for the work of the library function that is being called.
    #[inline(never)]
    pub fn compare_call_with_mpi(&mut self, kind: AccessKind, range: Range<usize>) {
        let origin = Origin::of_call(self.path(), kind);
        self.compare_with_mpi(blocks_of(Comb::solid(range)).map(|blocks| (origin, blocks)).into_iter());
    }

    /// The operations lose their buffers in the block, or else its next user would be blamed too.
    #[inline(never)]
    pub fn compare_free_with_mpi(&mut self, block: Range<usize>) {
        let (origin, Some(blocks)) = (Origin::of_call(self.path(), AccessKind::Free), blocks_of(Comb::solid(block)))
        else {
            return;
        };
        let next = || loans::Search::default().conflict(origin, blocks);
        while let Some(conflict) = next() {
            loans::remove(conflict.flight);
            self.tell_mpi_clash(self.clash_with_mpi(origin, &conflict));
        }
    }

    #[inline(always)]
    fn compare_with_mpi(&mut self, accesses: impl Iterator<Item = (Origin, Blocks)>) {
        if self.thread.is_excused.load(Relaxed) {
            return;
        }
        let (mut search, mut notes, mut clashes) = (loans::Search::default(), windows::Notes::new(), Vec::new());
        for (origin, blocks) in accesses {
            notes.add(origin, blocks);
            let clash = search.conflict(origin, blocks).map(|conflict| self.clash_with_mpi(origin, &conflict));
            if let Some(clash) = clash.filter(|new| clashes.iter().all(|old: &Clash| old.pair() != new.pair())) {
                clashes.push(clash);
            }
        }
        // Telling takes locks, for which the probe's must not wait.
        drop((search, notes));
        clashes.into_iter().for_each(|clash| self.tell_mpi_clash(clash));
    }

    fn clash_with_mpi(&self, origin: Origin, conflict: &loans::Conflict) -> Clash {
        let who = |origin| Who::new(self.work.strand.slot, self.now(), self.work.strand.unit, origin);
        Clash { old: who(conflict.operation), new: who(origin), address: conflict.address as usize, is_array: true }
    }

    fn tell_mpi_clash(&mut self, clash: Clash) {
        if !self.calling.told.contains(&clash.pair()) && report::race(self, &clash, None) {
            self.calling.told.insert(clash.pair());
        }
    }
}
