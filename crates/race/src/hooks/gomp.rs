//! GCC's OpenMP runtime: regions and worksharing. It has no interface for tools, so its entry points serve.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use record::races::{LockKind, Unit};
use rewriter::Context;
use stacks::Image;

use super::call::{copy_of, here, invoke, read};
use super::openmp::DOACROSS_DEPTH;
use super::{Call, Hook, ompt};
use crate::locks::Lock;
use crate::order::{Team, meetings};
use crate::{code, thread};

/// LLVM's runtime has GCC's entry points too. These are needed there as well, and OMPT tells the rest.
pub static ON_ANY_RUNTIME: &[Hook] = hooks! {
    "GOMP_parallel" | "GOMP_parallel_sections" | "GOMP_parallel_loop_static" | "GOMP_parallel_loop_dynamic"
        | "GOMP_parallel_loop_guided" | "GOMP_parallel_loop_runtime" | "GOMP_parallel_loop_nonmonotonic_dynamic"
        | "GOMP_parallel_loop_nonmonotonic_guided" | "GOMP_parallel_loop_nonmonotonic_runtime"
        | "GOMP_parallel_loop_maybe_nonmonotonic_runtime" => Program, |call| parallel(call, false);
    "GOMP_parallel_reductions" => Program, |call| parallel(call, true);
    "GOMP_critical_start" => Program, |call| call.lock(unnamed_critical(), |_| true);
    "GOMP_critical_end" => Program, |call| call.unlock(unnamed_critical());
    "GOMP_critical_name_start" => Program, |call| call.lock(Lock::new(call.arguments[0], LockKind::Critical), |_| true);
    "GOMP_critical_name_end" => Program, |call| call.unlock(Lock::new(call.arguments[0], LockKind::Critical));
    "GOMP_loop_end_nowait" | "GOMP_sections_end_nowait" => Copies, |call| call.before(|turn| turn.end_chunks());
    "GOMP_sections_start" | "GOMP_sections2_start" | "GOMP_sections_next" => Copies, section;
    "GOMP_loop_dynamic_next" | "GOMP_loop_guided_next" | "GOMP_loop_runtime_next"
        | "GOMP_loop_nonmonotonic_dynamic_next" | "GOMP_loop_nonmonotonic_guided_next"
        | "GOMP_loop_nonmonotonic_runtime_next" | "GOMP_loop_maybe_nonmonotonic_runtime_next"
        | "GOMP_loop_ull_dynamic_next" | "GOMP_loop_ull_guided_next" | "GOMP_loop_ull_runtime_next"
        | "GOMP_loop_ull_nonmonotonic_dynamic_next" | "GOMP_loop_ull_nonmonotonic_guided_next"
        | "GOMP_loop_ull_nonmonotonic_runtime_next" | "GOMP_loop_ull_maybe_nonmonotonic_runtime_next"
        => Copies, |call| chunk(&call, 0);
    "GOMP_loop_runtime_start" | "GOMP_loop_nonmonotonic_runtime_start" | "GOMP_loop_maybe_nonmonotonic_runtime_start"
        => Copies, |call| chunk(&call, 3);
    "GOMP_loop_dynamic_start" | "GOMP_loop_guided_start" | "GOMP_loop_nonmonotonic_dynamic_start"
        | "GOMP_loop_nonmonotonic_guided_start" | "GOMP_loop_ull_runtime_start"
        | "GOMP_loop_ull_nonmonotonic_runtime_start" | "GOMP_loop_ull_maybe_nonmonotonic_runtime_start"
        => Copies, |call| chunk(&call, 4);
    "GOMP_loop_ull_dynamic_start" | "GOMP_loop_ull_guided_start" | "GOMP_loop_ull_nonmonotonic_dynamic_start"
        | "GOMP_loop_ull_nonmonotonic_guided_start" => Copies, |call| chunk(&call, 5);
    "GOMP_loop_doacross_static_start" | "GOMP_loop_doacross_dynamic_start" | "GOMP_loop_doacross_guided_start"
        | "GOMP_loop_doacross_runtime_start" | "GOMP_loop_doacross_start" | "GOMP_loop_ull_doacross_static_start"
        | "GOMP_loop_ull_doacross_dynamic_start" | "GOMP_loop_ull_doacross_guided_start"
        | "GOMP_loop_ull_doacross_runtime_start" | "GOMP_loop_ull_doacross_start" => Copies, |call| {
        DOACROSS_DEPTH.set((call.arguments[0] as u32 as usize).min(call.arguments.len()));
        call.before(|turn| turn.may_have_drawn_lots())
    };
    "GOMP_doacross_post" | "GOMP_doacross_ull_post" => Copies, |call| call.before(|turn| {
        // SAFETY: it points to a number for each loop.
        let numbers = (0..DOACROSS_DEPTH.get()).map(|index| unsafe { read(call.arguments[0] + 8 * index) });
        turn.release(meetings::at(turn.iteration_key(numbers)));
    });
    "GOMP_doacross_wait" | "GOMP_doacross_ull_wait" => Copies, |call| call.after(|turn, _| {
        turn.acquire(meetings::at(turn.iteration_key(call.arguments.into_iter().take(DOACROSS_DEPTH.get()))));
    });
};

pub static HOOKS: &[Hook] = hooks! {
    "GOMP_barrier" | "GOMP_loop_end" | "GOMP_sections_end" | "GOMP_single_copy_end" => Copies,
        |call| barrier(&call, |_| true);
    "GOMP_barrier_cancel" | "GOMP_loop_end_cancel" | "GOMP_sections_end_cancel" => Copies,
        |call| barrier(&call, |is_cancelled| is_cancelled as u8 == 0);
    // It gives null to the thread that is to run the block, and makes the others wait.
    "GOMP_single_copy_start" => Copies, |call| barrier(&call, |copied| copied != 0);
    "GOMP_workshare_task_reduction_unregister" => Copies,
        |call| if call.arguments[0] as u8 == 0 { barrier(&call, |_| true) } else { call.forward() };
};

/// libgomp's `omp_get_num_threads` and `omp_get_num_devices`; 0 if another runtime defines GCC's entry points.
static TEAM_SIZE: AtomicUsize = AtomicUsize::new(0);
static DEVICES: AtomicUsize = AtomicUsize::new(0);

pub fn is_libgomp(image: &Image) -> bool {
    // SAFETY: the image is being started.
    let function = |name| unsafe { image.function(name) };
    let is_libgomp = function(c"__kmpc_fork_call").is_none();
    if is_libgomp {
        TEAM_SIZE.store(function(c"omp_get_num_threads").unwrap_or(0), Relaxed);
        DEVICES.store(function(c"omp_get_num_devices").unwrap_or(0), Relaxed);
    }
    is_libgomp
}

pub fn runs_on_libgomp() -> bool {
    TEAM_SIZE.load(Relaxed) != 0
}

fn ask(function: &AtomicUsize) -> usize {
    let function = function.load(Relaxed);
    // SAFETY: it takes no argument, and the runtime that is being called has it.
    if function == 0 { 0 } else { unsafe { invoke(function, [0; 2]) as u32 as usize } }
}

pub fn has_devices() -> bool {
    ask(&DEVICES) != 0
}

fn unnamed_critical() -> Lock {
    Lock::new(1, LockKind::Critical)
}

#[inline(always)]
fn barrier(call: &Call, has_passed: fn(usize) -> bool) -> usize {
    call.with(|turn| turn.arrive());
    let result = call.forward_anchored();
    call.with(|turn| if has_passed(result) { turn.pass_barrier() } else { _ = turn.locking.stop_waiting() });
    result
}

fn section(call: Call) -> usize {
    call.after(|turn, section| match section as u32 {
        0 => turn.end_chunks(),
        _ => turn.begin_chunk(Unit::Section, call.caller().pc, 0, 0),
    })
}

/// `bounds` is the index of the first of the two arguments that get the chunk's bounds.
#[inline(always)]
fn chunk(call: &Call, bounds: usize) -> usize {
    call.after(|turn, has_more| {
        if has_more as u8 == 0 {
            return turn.end_chunks();
        }
        // SAFETY: the runtime has just written them.
        let [start, end] = [bounds, bounds + 1].map(|index| unsafe { read(call.arguments[index]) });
        turn.begin_chunk(Unit::Chunk, call.caller().pc, start, end);
    })
}

#[repr(C)]
struct Region {
    /// The runtime reads the first word of a region's data for its task reductions.
    reductions: usize,
    body: usize,
    data: usize,
    team: Arc<Team>,
    forked_at: Context,
}

unsafe extern "C-unwind" fn take_part(region: &Region) {
    let (at, size) = (here(), ask(&TEAM_SIZE));
    thread::ensure(false);
    let entered = thread::with(None, |turn| turn.enter_team(region.team.clone(), size, at.sp, Some(region.forked_at)));
    // SAFETY: it is the region's function or its copy, with its data.
    unsafe { invoke(if entered.is_some() { copy_of(region.body) } else { region.body }, [region.data, 0]) };
    thread::with(Some(at), |turn| turn.arrive());
}

fn parallel(mut call: Call, has_reductions: bool) -> usize {
    let [body, data, threads, ..] = call.arguments;
    if !runs_on_libgomp() {
        call.arguments[0] = ompt::copy_of_region(body);
        ompt::MASTER_TOP.set(call.caller().sp);
        return call.forward();
    }
    let fork = |turn: &mut thread::Turn| {
        let seed = turn.whole_path();
        turn.fork(seed, false, threads as u32 != 1)
    };
    let team = (thread::ensure(true) && code::start()).then(|| call.with(fork));
    let Some(team) = team.flatten() else { return call.forward() };
    // SAFETY: with reductions the data begins with a pointer.
    let reductions = if has_reductions { unsafe { read(data) } } else { 0 };
    let region = Region { reductions, body, data, team, forked_at: call.caller() };
    (call.arguments[0], call.arguments[1]) = (take_part as *const () as usize, (&raw const region).expose_provenance());
    call.after(|turn, _| turn.join_team(&region.team))
}
