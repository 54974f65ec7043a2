//! Functions that pass control on, ask who their caller is, or tell a thread who it is.

use std::arch::naked_asm;
use std::sync::atomic::Ordering::Relaxed;

use stacks::Images;

use super::call::copy_of;
use super::{Call, Hook};
use crate::order::meetings;
use crate::thread;

const RETURN: u8 = 0xc3;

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
    "dlopen" | "dlmopen" | "dlsym" | "dlvsym" => Copies, |call| call_from_original(&call);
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

/// The loader searches from the module that its caller's return address lies in. So it gets the address of a `ret` there.
fn call_from_original(call: &Call) -> usize {
    let mut images = Images::default();
    images.refresh();
    let caller = stacks::rewritten::original(call.caller().pc);
    let code = images.containing(caller).map(|image| image.code.clone()).filter(|code| code.contains(&caller));
    // SAFETY: a module's code can be read, and this one is running.
    let is_return = |&address: &usize| unsafe { super::call::read::<u8>(address) } == RETURN;
    let Some(relay) = code.and_then(|code| (caller..code.end).chain((code.start..caller).rev()).find(is_return)) else {
        return call.forward();
    };
    let [a, b, c, ..] = call.arguments;
    // SAFETY: none of these functions takes more than three arguments.
    unsafe { call_through(a, b, c, call.real.load(Relaxed), relay) }
}

/// # Safety
/// `relay` is the address of a `ret`, and `function` takes these arguments.
#[unsafe(naked)]
unsafe extern "C" fn call_through(a: usize, b: usize, c: usize, function: usize, relay: usize) -> usize {
    // Two words keep the stack aligned as a call would leave it.
    naked_asm!("push r8", "push r8", "jmp rcx")
}
