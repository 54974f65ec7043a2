//! Handlers that note a deadly signal and pass it on.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::{mem, ptr};

use libc::{
    SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, c_int, sigaction, siginfo_t,
};
use record::hold::Mishap;
use record::{Cause, ThreadState};

use super::journal::{self, Anchor, Journal};
use crate::unwind::Registers;
use crate::{arch, debugging, observer, os};

const FAULTS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
const REQUESTS: [c_int; 4] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGXCPU];
/// The earlier handler runs there too, and may read debugging information to print a backtrace.
const ALTERNATE_STACK_BYTES: usize = 1 << 20;

type Actions = [sigaction; FAULTS.len()];

/// What each of `FAULTS` did before. It is null or leaked, as a handler may be reading it.
static EARLIER: AtomicPtr<Actions> = AtomicPtr::new(ptr::null_mut());
static INSTALLED: AtomicBool = AtomicBool::new(false);

fn earlier_actions() -> Option<&'static Actions> {
    // SAFETY: what it points at is never changed or freed.
    unsafe { EARLIER.load(Acquire).as_ref() }
}

/// Gives the signals back, so that a library that is about to start finds them as it would without us.
pub fn unwatch_signals() {
    let is_ours = |signal, handler: os::Handler| os::action_of(signal).sa_sigaction == handler as usize;
    // A later handler may pass signals on to ours, which must then not be put in front of it.
    let is_later =
        |signal| !is_ours(signal, on_fault) && ![SIG_DFL, SIG_IGN].contains(&os::action_of(signal).sa_sigaction);
    let Some(actions) = earlier_actions().filter(|_| !FAULTS.into_iter().any(is_later)) else { return };
    for (signal, earlier) in FAULTS.into_iter().zip(actions) {
        if is_ours(signal, on_fault) {
            // SAFETY: the action is one that the kernel has given for this signal.
            unsafe { libc::sigaction(signal, earlier, ptr::null_mut()) };
        }
    }
    REQUESTS.into_iter().filter(|&signal| is_ours(signal, on_request)).for_each(os::restore_default);
    INSTALLED.store(false, Release);
}

pub fn watch_signals() {
    let Some(mailbox) = observer::mailbox() else { return };
    if !INSTALLED.swap(true, AcqRel) {
        provide_alternate_stack();
        let actions = FAULTS.map(os::action_of);
        EARLIER.store(Box::into_raw(Box::new(actions)), Release);
        for (signal, earlier) in FAULTS.into_iter().zip(&actions) {
            // The kernel would reset it at the first fault, and a second thread's would cut the look short.
            let flags = earlier.sa_flags & !SA_RESETHAND | if signal == libc::SIGSEGV { SA_ONSTACK } else { 0 };
            match earlier.sa_sigaction {
                SIG_IGN => continue,
                SIG_DFL => os::handle(signal, on_fault, sigaction { sa_flags: flags & !SA_NODEFER, ..*earlier }),
                _ => {
                    journal::prepare(mailbox);
                    os::handle(signal, on_fault, sigaction { sa_flags: flags, ..*earlier })
                }
            };
        }
        for signal in REQUESTS.into_iter().filter(|&signal| os::action_of(signal).sa_sigaction == SIG_DFL) {
            os::handle(signal, on_request, sigaction { sa_flags: SA_RESTART | SA_ONSTACK, ..os::default_action() });
        }
    }
}

/// Without one, no handler can run when the stack has overflowed.
fn provide_alternate_stack() {
    // SAFETY: the new stack is never unmapped, and the descriptions are plain data.
    unsafe {
        let mut present: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut present) == 0
            && present.ss_flags & libc::SS_DISABLE != 0
            && let Some(start) = os::map_guarded(ALTERNATE_STACK_BYTES)
        {
            let stack = libc::stack_t { ss_sp: start as *mut _, ss_flags: 0, ss_size: ALTERNATE_STACK_BYTES };
            libc::sigaltstack(&stack, ptr::null_mut());
        }
    }
}

/// One arrival of a signal at a handler.
struct Arrival<'a> {
    signal: c_int,
    /// The description and the context's address, where it is the kernel that has passed them.
    details: Option<(&'a siginfo_t, usize)>,
    /// The handler's own, from which the interrupted code can be reached as well.
    registers: Registers,
    anchor: Anchor,
}

impl Arrival<'_> {
    /// # Safety
    /// The arguments are those of `handler`, which is the caller.
    #[inline(always)]
    unsafe fn new(handler: os::Handler, signal: c_int, info: *mut siginfo_t, context: *mut c_void) -> Self {
        let trusted = os::is_called_by_kernel(signal, handler);
        // SAFETY: the kernel's description lasts until the handler returns.
        let details = if trusted { unsafe { info.as_ref() }.map(|info| (info, context as usize)) } else { None };
        Self { signal, details, registers: arch::registers_here(), anchor: Anchor::default() }
    }

    fn is_from_outside(&self) -> bool {
        let is_request = REQUESTS.contains(&self.signal);
        self.details.map_or(is_request, |(info, _)| match info.si_code {
            // SAFETY: these kinds of signal name their sender.
            libc::SI_USER | libc::SI_QUEUE | libc::SI_TKILL => (unsafe { info.si_pid() }) as u32 != std::process::id(),
            _ => is_request,
        })
    }

    fn journal(&self, work: impl FnOnce(&mut Journal)) {
        if let Some(mailbox) = observer::mailbox() {
            os::keeping_errno(|| journal::open(mailbox, work));
        }
    }

    fn note(&self, journal: &mut Journal) {
        journal.note(Cause::Signal { number: self.signal, from_outside: self.is_from_outside() }, &self.anchor);
    }

    fn publish(&self, journal: &mut Journal) {
        let interrupted = self.details.and_then(|(_, context)| Registers::interrupted(context));
        // The signal has ended whatever system call the thread was in.
        let state = if self.is_from_outside() { ThreadState::Unknown } else { ThreadState::Running };
        journal.publish(state, Some(interrupted.unwrap_or_else(|| self.registers.clone())));
    }

    /// For a signal that is known to be fatal. One from outside asks for the end, which is not put off.
    fn hold(&self) {
        if !self.is_from_outside() && FAULTS.contains(&self.signal) {
            debugging::hold(Mishap::Signal(self.signal));
        }
    }

    fn record_and_die(&self) {
        self.journal(|journal| {
            self.note(journal);
            self.publish(journal);
        });
        self.hold();
        os::redeliver_by_default(self.signal, self.details.map(|(info, _)| info));
    }
}

extern "C-unwind" fn on_request(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // A later handler passes signals on to this one, which it would not do to the default action.
    if os::action_of(signal).sa_sigaction == on_request as os::Handler as usize {
        // SAFETY: these are this handler's arguments.
        unsafe { Arrival::new(on_request, signal, info, context) }.record_and_die();
    }
}

/// The earlier handler may leave by `siglongjmp` or an exception, so nothing is held while it runs.
extern "C-unwind" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let earlier = FAULTS.iter().position(|&fault| fault == signal).and_then(|index| Some(&earlier_actions()?[index]));
    // SAFETY: these are this handler's arguments.
    let arrival = unsafe { Arrival::new(on_fault, signal, info, context) };
    let Some(earlier) = earlier.filter(|earlier| earlier.sa_sigaction != SIG_DFL) else {
        return arrival.record_and_die();
    };

    arrival.journal(|journal| {
        arrival.note(journal);
        if !journal.program_recovers() || signal == libc::SIGABRT {
            arrival.publish(journal);
        }
    });
    if earlier.sa_flags & SA_RESETHAND != 0 && os::action_of(signal).sa_sigaction == on_fault as os::Handler as usize {
        os::restore_default(signal);
    }
    // SAFETY: the flags tell the handler's signature, and it gets what the kernel would have given it.
    unsafe {
        if earlier.sa_flags & SA_SIGINFO != 0 {
            mem::transmute::<usize, os::Handler>(earlier.sa_sigaction)(signal, info, context);
        } else {
            mem::transmute::<usize, extern "C-unwind" fn(c_int)>(earlier.sa_sigaction)(signal);
        }
    }

    // `abort` goes on to kill the process whatever its handler does.
    let dies = os::action_of(signal).sa_sigaction == SIG_DFL || signal == libc::SIGABRT && !arrival.is_from_outside();
    arrival.journal(|journal| if dies { arrival.publish(journal) } else { journal.survived(&arrival.anchor) });
    if dies {
        arrival.hold();
    }
}
