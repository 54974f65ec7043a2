//! Decides which of several causes is the one: a crash is often followed by an `abort` or `exit` in
//! its handler, by the same crash in other threads, and by the launcher's SIGTERM. But some runtimes
//! fault on purpose and carry on, and then the fault was no cause at all.
//!
//! All of this is safe in a signal handler, except [`prepare`].

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use record::mailbox::Mailbox;
use record::{Cause, Ending, Module, Stacks, ThreadState};

use crate::look::Waiter;
use crate::observer::{self, LastWish};
use crate::unwind::Registers;
use crate::{memory, os};

/// How long another thread's handler is taken to be still at work, printing a backtrace perhaps.
const HANDLER_TIME: Duration = Duration::from_secs(10);
/// How much stack a handler is taken to use at most.
const HANDLER_STACK: usize = 1 << 20;

static STATE: Mutex<State> = Mutex::new(State { standing: None, program_recovers: false });
/// Writing a value that does not fit is what empties a letter.
static TOO_LARGE: OnceLock<Ending> = OnceLock::new();

struct State {
    standing: Option<Entry>,
    program_recovers: bool,
}

struct Entry {
    cause: Cause,
    at: u64,
    noted: Instant,
    tid: u32,
    anchor: usize,
    is_published: bool,
}

/// A mark in a hook's stack frame. It shows whether later code runs inside that hook, or after a
/// `siglongjmp` out of it.
pub struct Anchor([u8; 8]);

impl Default for Anchor {
    fn default() -> Self {
        Self(*b"mpiscope")
    }
}

impl Anchor {
    fn address(&self) -> usize {
        std::hint::black_box(&self.0).as_ptr() as usize
    }

    fn lies_within_call_of(&self, outer: usize) -> bool {
        let mut found = [0; 8];
        (1..HANDLER_STACK).contains(&outer.wrapping_sub(self.address()))
            && memory::copy(outer, &mut found)
            && found == self.0
    }
}

pub fn prepare(mailbox: &Mailbox) {
    TOO_LARGE.get_or_init(|| {
        let filler = Module { path: "\0".repeat(size_of_val(&mailbox.ending)), ..Module::default() };
        Ending {
            cause: Cause::Exit { status: 0 },
            at: 0,
            stacks: Stacks { modules: vec![filler], ..Stacks::default() },
        }
    });
}

/// A thread that comes second waits here, so that it does not end the process in mid-look.
pub fn open(mailbox: &Mailbox, work: impl FnOnce(&mut Journal)) {
    os::with_signals_blocked(|| {
        let start = Instant::now();
        while start.elapsed() < observer::LONGEST_DELAY {
            if let Ok(mut state) = STATE.try_lock() {
                return work(&mut Journal { mailbox, state: &mut state });
            }
            os::nap(Duration::from_micros(100));
        }
    });
}

pub struct Journal<'a> {
    mailbox: &'a Mailbox,
    state: &'a mut State,
}

impl Journal<'_> {
    /// Makes it the standing cause, unless it follows from that.
    pub fn note(&mut self, cause: Cause, anchor: &Anchor) {
        let tid = os::thread_id();
        if let Some(earlier) = &self.state.standing {
            let follows = match earlier.tid == tid {
                true => {
                    anchor.lies_within_call_of(earlier.anchor)
                        || matches!(cause, Cause::Signal { .. }) && earlier.is_being_redelivered()
                }
                false => earlier.noted.elapsed() < HANDLER_TIME && cause != Cause::Exit { status: 0 },
            };
            if follows {
                return;
            }
            self.withdraw();
        }
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        self.state.standing =
            Some(Entry { cause, at, noted: Instant::now(), tid, anchor: anchor.address(), is_published: false });
    }

    /// Whether the program has survived a fault before.
    pub fn program_recovers(&self) -> bool {
        self.state.program_recovers
    }

    /// Writes the standing cause if it is the calling thread's, and then the stacks.
    pub fn publish(&mut self, state: ThreadState, registers: Option<Registers>) {
        let tid = os::thread_id();
        let Some(entry) = self.state.standing.as_mut().filter(|entry| entry.tid == tid && !entry.is_published) else {
            return;
        };
        entry.is_published = true;
        let Entry { cause, at, .. } = *entry;
        self.mailbox.ending.write(&Ending { cause, at, stacks: Stacks::default() });
        let waiter = registers.map(|registers| Waiter { tid, state, registers });
        if waiter.is_some() || observer::sweeps() {
            observer::ask_for_ending(self.mailbox, LastWish { cause, at, waiter });
        }
    }

    /// The hook that has this anchor is about to return to a program that lives on.
    pub fn survived(&mut self, anchor: &Anchor) {
        if self.state.standing.as_ref().is_some_and(|entry| entry.anchor == anchor.address()) {
            self.withdraw();
        }
    }

    fn withdraw(&mut self) {
        self.state.program_recovers = true;
        if self.state.standing.take().is_some_and(|entry| entry.is_published)
            && let Some(too_large) = TOO_LARGE.get()
        {
            self.mailbox.ending.write(too_large);
        }
    }
}

impl Entry {
    /// Another signal may slip in between the hook's return and the death that it has arranged.
    fn is_being_redelivered(&self) -> bool {
        matches!(self.cause, Cause::Signal { number, .. } if os::action_of(number).sa_sigaction == libc::SIG_DFL)
    }
}
