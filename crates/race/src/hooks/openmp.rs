//! OpenMP's own routines, in any runtime.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use record::races::LockKind::OpenMp;

use super::control::asks_for_itself;
use super::{Call, Hook};
use crate::history::HISTORY;
use crate::locks::Lock;
use crate::order::HAS_ASKED_TEAM_SIZE;
use crate::order::meetings::{self, EVENTS};

/// A `teams` construct may have any number of teams unless it says how many. With one, they could not race.
pub const TEAMS_BY_DEFAULT: usize = 2;
const HEAD_START: Duration = Duration::from_millis(2);

thread_local! {
    /// The loops of the doacross nest that is running.
    pub static DOACROSS_DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub static HOOKS: &[Hook] = hooks! {
    "omp_set_lock" | "omp_set_lock_" | "omp_set_nest_lock" | "omp_set_nest_lock_" => Program,
        |call| call.lock(Lock::new(call.arguments[0], OpenMp), |_| true);
    "omp_test_lock" | "omp_test_lock_" | "omp_test_nest_lock" | "omp_test_nest_lock_" => Program,
        |call| call.try_lock(Lock::new(call.arguments[0], OpenMp), |depth| depth as i32 != 0);
    "omp_unset_lock" | "omp_unset_lock_" | "omp_unset_nest_lock" | "omp_unset_nest_lock_" => Program,
        |call| call.unlock(Lock::new(call.arguments[0], OpenMp));
    "omp_init_lock" | "omp_init_lock_" | "omp_init_nest_lock" | "omp_init_nest_lock_" => Program, Call::renew_lock;
    "GOMP_ordered_start" | "__kmpc_ordered" => Copies, |call| call.after(|turn, _| {
        turn.acquire(meetings::at(turn.team_key()));
        turn.may_have_drawn_lots();
    });
    "GOMP_ordered_end" | "__kmpc_end_ordered" => Copies,
        |call| call.before(|turn| turn.release(meetings::at(turn.team_key())));
    "GOMP_single_start" | "__kmpc_single" => Copies, |call| {
        if call.with(|turn| turn.should_give_way()) == Some(true) {
            std::thread::sleep(HEAD_START);
        }
        call.forward()
    };
    // Updates for which the processor has no atomic instruction.
    "GOMP_atomic_start" | "__kmpc_atomic_start" => Copies, |call| call.after(|turn, _| turn.acquire(meetings::at(0)));
    "GOMP_atomic_end" | "__kmpc_atomic_end" => Copies, |call| call.before(|turn| turn.release(meetings::at(0)));
    "omp_get_thread_num" | "omp_get_thread_num_" => Copies,
        |call| call.before(|turn| turn.learn_number(!only_branches(call.caller().pc)));
    "omp_get_ancestor_thread_num" | "omp_get_ancestor_thread_num_" | "omp_get_place_num" | "omp_get_place_num_"
        | "GOMP_task_reduction_remap" | "__kmpc_task_reduction_get_th_data" | "__kmpc_threadprivate"
        | "__kmpc_threadprivate_cached" => Copies, asks_for_itself;
    "omp_get_num_threads" | "omp_get_num_threads_" | "omp_get_max_threads" | "omp_get_max_threads_"
        | "omp_set_num_threads" | "omp_set_num_threads_" | "omp_in_parallel" | "omp_in_parallel_" => Program, |call| {
        if !HAS_ASKED_TEAM_SIZE.load(Relaxed) {
            HAS_ASKED_TEAM_SIZE.store(true, Relaxed);
        }
        call.forward()
    };
    "omp_fulfill_event" | "omp_fulfill_event_" => Hosts,
        |call| call.before(|turn| EVENTS.release_from(turn, call.is_from_copy()));
    "omp_alloc" => Copies, |call| pooled(&call, call.arguments[0]);
    "omp_calloc" => Copies, |call| pooled(&call, call.arguments[0].saturating_mul(call.arguments[1]));
    "omp_aligned_alloc" | "omp_realloc" | "__kmpc_alloc" => Copies, |call| pooled(&call, call.arguments[1]);
    "__kmpc_aligned_alloc" => Copies, |call| pooled(&call, call.arguments[2]);
    "omp_free" | "__kmpc_free" => Copies, |call| call.before(|turn| turn.settle());
};

/// LLVM's runtime has an allocator of its own.
fn pooled(call: &Call, size: usize) -> usize {
    call.after(|turn, start| {
        if start != 0 {
            HISTORY.forget_range(start..start + size);
            turn.work.strand.note_allocation(start..start + size);
        }
    })
}

pub fn leaves_teams_open() -> bool {
    std::env::var_os("OMP_NUM_TEAMS").is_none() && crate::is_on()
}

/// Whether the caller compares the result with a constant and branches, as for `master`.
fn only_branches(call: usize) -> bool {
    // SAFETY: a call that returns is followed by code, and a module's code by more of the module.
    let after = unsafe { super::call::read::<[u8; 5]>(stacks::rewritten::original(call) + 1) };
    let ([0x85, 0xc0, jump @ ..] | [0x83, 0xf8, _, jump @ ..]) = &after[..] else { return false };
    matches!(jump, [0x70..=0x7f, ..] | [0x0f, 0x80..=0x8f, ..])
}
