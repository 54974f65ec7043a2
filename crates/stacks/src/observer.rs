//! The thread that looks at the others: when the agent asks, and when the process is about to end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{process, thread};

use record::mailbox::Mailbox;
use record::{Cause, Ending, Stacks};

use crate::debugging::Admission;
use crate::look::{self, Looker, Waiter, task};
use crate::{images, os};

/// Threads that the observer starts inherit it, and no look lists a thread of this name.
pub const THREAD_NAME: &str = record::mailbox::OBSERVER_THREAD;
/// It also has to do for the program's exit handlers, if the observer is the last thread.
const STACK_BYTES: usize = 1 << 20;
/// How long the end of the process is put off for the sake of its stacks.
pub const LONGEST_DELAY: Duration = Duration::from_millis(500);
/// The same for the race detector's last sweep. A signal may have stopped a thread that holds what the sweep needs.
const LONGEST_SWEEP_AT_SIGNAL: Duration = Duration::from_secs(3);
const LONGEST_SWEEP_AT_EXIT: Duration = Duration::from_secs(120);
/// A sweep reads debug information, whose parsers recurse.
const SWEEP_STACK_BYTES: usize = 16 << 20;

static SWEEP: OnceLock<extern "C" fn()> = OnceLock::new();
static MAILBOX: OnceLock<&'static Mailbox> = OnceLock::new();
/// The process that the mailbox belongs to, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static RUNNING: AtomicBool = AtomicBool::new(false);
static END_IS_EXPECTED: AtomicBool = AtomicBool::new(false);

static LAST_WISH: Mutex<Option<LastWish>> = Mutex::new(None);
/// A futex that counts the last wishes that have been carried out.
static WISHES_GRANTED: AtomicU32 = AtomicU32::new(0);

pub struct LastWish {
    pub cause: Cause,
    pub at: u64,
    /// `None` if no stack is wanted.
    pub waiter: Option<Waiter>,
}

/// Has the observer call `sweep` in each round, before each look and as the process ends. It comes before [`start`].
pub fn sweep_with(sweep: extern "C" fn()) {
    let _ = SWEEP.set(sweep);
}

pub fn sweeps() -> bool {
    SWEEP.get().is_some()
}

fn sweep() {
    SWEEP.get().inspect(|sweep| sweep());
}

pub fn start(mailbox: &'static Mailbox) {
    if MAILBOX.set(mailbox).is_err() {
        return;
    }
    OWNER.store(process::id(), Release);
    RUNNING.store(spawn_unlisted(|| serve(mailbox)), Release);
}

/// Starts a thread that gets no signal and that no look lists. False if it does not start.
pub fn spawn_unlisted(work: impl FnOnce() + Send + 'static) -> bool {
    // Thread-local variables come out of the stack, and Fortran's can be huge.
    let thread_local_bytes: usize = images::in_load_order().iter().map(|image| image.thread_local_bytes).sum();
    let own_bytes = if sweeps() { SWEEP_STACK_BYTES } else { STACK_BYTES };
    let builder = thread::Builder::new().name(THREAD_NAME.to_owned()).stack_size(own_bytes + thread_local_bytes);
    os::with_signals_blocked(|| builder.spawn(work)).is_ok()
}

/// `None` in a child process, even one made without the fork handlers.
pub fn mailbox() -> Option<&'static Mailbox> {
    MAILBOX.get().copied().filter(|_| OWNER.load(Acquire) == process::id())
}

pub fn disown() {
    OWNER.store(0, Release);
}

pub fn expect_end() {
    END_IS_EXPECTED.store(true, Relaxed);
}

pub fn end_is_expected() -> bool {
    END_IS_EXPECTED.load(Relaxed)
}

/// Has the observer write the ending with its stacks, and waits for that. Safe in a signal handler:
/// the caller may have crashed inside `malloc`, or have no stack left.
pub fn ask_for_ending(mailbox: &Mailbox, wish: LastWish) {
    let (start, granted) = (Instant::now(), WISHES_GRANTED.load(Acquire));
    let patience = match wish.cause {
        _ if !sweeps() => LONGEST_DELAY,
        Cause::Signal { .. } => LONGEST_SWEEP_AT_SIGNAL,
        Cause::Exit { .. } => LONGEST_SWEEP_AT_EXIT,
    };
    let mut wish = Some(wish);
    while RUNNING.load(Acquire) && start.elapsed() < patience {
        if wish.is_some()
            && let Ok(mut slot) = LAST_WISH.try_lock()
        {
            *slot = wish.take();
        }
        // Only the agent may change the word, so a wake can be missed and is repeated.
        mailbox.wake();
        if os::await_change(&WISHES_GRANTED, granted, Duration::from_millis(1)) {
            return;
        }
    }
    if let Ok(mut slot) = LAST_WISH.try_lock() {
        *slot = None;
    }
}

fn serve(mailbox: &Mailbox) {
    let mut looker = None;
    // A panic costs one look.
    let mut guarded = |work: &mut dyn FnMut(&mut Looker)| {
        let done = catch_unwind(AssertUnwindSafe(|| work(looker.get_or_insert_default()))).is_ok();
        looker.take_if(|_| !done);
        done
    };
    let mut answered = mailbox.answered.load(Acquire);
    let mut keeper = record::node::Keeper::default();
    let mut admission = None;
    loop {
        let ticket = mailbox.asked.load(Acquire);
        Admission::update(&mut admission, mailbox.debugger.load(Acquire));
        let mut wish = LAST_WISH.lock().ok().and_then(|mut slot| slot.take());
        if wish.is_some() {
            guarded(&mut |looker| wish.take().into_iter().for_each(|wish| write_ending(mailbox, looker, wish)));
            WISHES_GRANTED.fetch_add(1, Release);
            os::wake(&WISHES_GRANTED);
        } else if ticket != answered {
            sweep();
            if guarded(&mut |looker| write_stacks(mailbox, looker)) {
                mailbox.answered.store(ticket, Release);
                os::wake(&mailbox.answered);
            }
            answered = ticket;
        } else if task::caller_is_last() {
            // After `pthread_exit` from `main`, the last thread to return ends the process.
            sweep();
            RUNNING.store(false, Release);
            return;
        } else {
            keeper.check();
            let round = Duration::from_millis(if end_is_expected() && !sweeps() { 50 } else { 500 });
            os::wait(&mailbox.asked, ticket, round);
            // A request or a last wish brings its own sweep.
            if sweeps() && mailbox.asked.load(Acquire) == ticket && LAST_WISH.lock().is_ok_and(|wish| wish.is_none()) {
                sweep();
            }
        }
    }
}

fn write_stacks(mailbox: &Mailbox, looker: &mut Looker) {
    let mut stacks = Stacks::default();
    looker.at_others(&mut stacks, mailbox.patience());
    look::add_python(&mut stacks);
    while !mailbox.stacks.write(&stacks) && look::shrink(&mut stacks) {}
}

/// It writes after each step, as the launcher may kill the process at any moment.
fn write_ending(mailbox: &Mailbox, looker: &mut Looker, wish: LastWish) {
    let write = |ending: &mut Ending| while !mailbox.ending.write(ending) && look::shrink(&mut ending.stacks) {};
    let Some(waiter) = wish.waiter else { return sweep() };
    let mut ending = Ending { cause: wish.cause, at: wish.at, stacks: looker.at_waiter(waiter) };
    write(&mut ending);
    sweep();
    let Cause::Signal { number, .. } = wish.cause else { return };
    looker.at_others(&mut ending.stacks, Duration::ZERO);
    write(&mut ending);
    // An abort often means a corrupt heap, on which the interpreter could crash with another signal.
    if number != libc::SIGABRT && crate::python::is_watched() {
        look::add_python(&mut ending.stacks);
        write(&mut ending);
    }
}
