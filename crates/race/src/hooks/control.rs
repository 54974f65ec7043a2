//! Functions that pass control on, or tell a thread who it is.

use std::sync::atomic::Ordering::Relaxed;

use super::call::copy_of;
use super::{Call, Hook};
use crate::order::meetings;
use crate::thread;

pub static HOOKS: &[Hook] = hooks! {
    "qsort" | "qsort_r" => Copies, |mut call| {
        call.arguments[3] = copy_of(call.arguments[3]);
        call.forward()
    };
    "_Unwind_SetIP" => Program, |mut call| {
        if call.with(|turn| turn.runs_copies()) == Some(true) {
            call.arguments[1] = copy_of(call.arguments[1]);
        }
        call.forward()
    };
    "__tls_get_addr" | "__errno_location" | "pthread_getspecific" | "tss_get" | "pthread_self" | "thrd_current"
        | "gettid" | "sched_getcpu" => Copies, asks_for_itself;
    "syscall" => Copies,
        |call| if call.arguments[0] == libc::SYS_gettid as usize { asks_for_itself(call) } else { call.forward() };
    "__cxa_guard_acquire" => Copies, |call| call.after(|turn, must_initialise| {
        turn.acquire(meetings::at(call.arguments[0]));
        if must_initialise as i32 != 0 {
            turn.settle();
            turn.work.strand.ignoring += 1;
        }
    });
    "__cxa_guard_release" | "__cxa_guard_abort" => Copies, |call| call.before(|turn| {
        turn.release(meetings::at(call.arguments[0]));
        turn.work.strand.ignoring = turn.work.strand.ignoring.saturating_sub(1);
    });
};

#[inline(always)]
pub fn asks_for_itself(call: Call) -> usize {
    thread::current().inspect(|thread| thread.has_asked_for_itself.store(true, Relaxed));
    call.forward()
}
