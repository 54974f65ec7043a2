//! Functions that pass control on, or tell a thread who it is.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use record::races::AccessKind::Write;

use super::call::copy_of;
use super::{Call, Hook};
use crate::order::meetings;
use crate::thread;

pub static HOOKS: &[Hook] = hooks! {
    "__libc_start_main" => Program, |mut call| {
        MAIN.store(std::mem::replace(&mut call.arguments[0], run_main as *const () as usize), Relaxed);
        call.forward()
    };
    "exit" | "raise" => Copies, |call| call.before(|turn| turn.leave_copies());
    // A worker ends at its runtime's whim, and what it then follows is not known.
    "__cxa_thread_atexit_impl" => Copies, |mut call| {
        if call.with(|turn| turn.naming.is_taken_over) == Some(true) {
            call.arguments[0] = copy_of(call.arguments[0]);
        }
        call.forward()
    };
    "pthread_key_create" | "tss_create" => Program, |call| {
        thread::HAS_KEY_DESTRUCTORS.fetch_or(call.arguments[1] != 0, Relaxed);
        call.forward()
    };
    "qsort" | "qsort_r" => Copies, |mut call| {
        call.arguments[3] = copy_of(call.arguments[3]);
        let [start, count, size, ..] = call.arguments;
        call.before(|turn| turn.access_in_call(Write, start, if count > 1 { count.saturating_mul(size) } else { 0 }))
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

static MAIN: AtomicUsize = AtomicUsize::new(0);

/// A constructor may have started threads already.
unsafe extern "C-unwind" fn run_main(count: usize, arguments: usize, environment: usize) -> usize {
    let (main, is_watched) = (MAIN.load(Relaxed), thread::with(None, |turn| turn.runs_copies()) == Some(true));
    let main = if is_watched { copy_of(main) } else { main };
    // SAFETY: it is `main` or its copy, with what libc would have passed.
    let status = unsafe {
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize, usize, usize) -> usize>(main)(
            count,
            arguments,
            environment,
        )
    };
    thread::with(None, |turn| turn.leave_copies());
    status
}

#[inline(always)]
pub fn asks_for_itself(call: Call) -> usize {
    thread::current().inspect(|thread| thread.has_asked_for_itself.store(true, Relaxed));
    call.forward()
}
