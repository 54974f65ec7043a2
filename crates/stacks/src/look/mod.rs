//! One look at all the threads of the process.

pub mod births;
mod sampler;
pub mod task;
pub mod waits;

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use libc::c_int;
use record::{Stacks, ThreadStack, ThreadState};

use self::sampler::{ARRIVALS, Invitation};
use self::task::{Activity, Blocked, Status};
use crate::unwind::{Registers, Unwinder};
use crate::{ModuleTable, emulator, observer, os, python};

pub const MOST_FRAMES: usize = 128;
/// Running threads have at least this long to park. A thread needs a core and then a tick of the clock.
const LEAST_PATIENCE: Duration = Duration::from_millis(180);
/// How often a running thread is checked for having blocked, when its timer would never expire.
const RECHECK: Duration = Duration::from_millis(3);
/// More running threads than this may well be short of cores.
const CROWD: usize = 8;

#[derive(Default)]
pub struct Looker {
    unwinder: Unwinder,
    table: ModuleTable,
}

/// A thread whose registers are known, since it is waiting for this look.
pub struct Waiter {
    pub tid: u32,
    pub state: ThreadState,
    pub registers: Registers,
}

struct Subject {
    stack: ThreadStack,
    addresses: Vec<usize>,
    /// The signal by which it can be asked to park.
    signal: Option<c_int>,
    /// An emulator hides where a thread is blocked. MPI's own threads are event loops, which bear a signal.
    may_be_woken: bool,
    invitation: Option<Invitation>,
    done: bool,
}

impl Looker {
    pub fn at_waiter(&mut self, waiter: Waiter) -> Stacks {
        self.unwinder.refresh();
        let name = Status::of(waiter.tid).map(|status| status.name).unwrap_or_default();
        let mut subject = Subject::new(waiter.tid, name, waiter.state, None);
        subject.stack.complete = self.unwinder.walk(waiter.registers, &mut subject.addresses);
        let mut stacks = Stacks { omitted: task::all().len().saturating_sub(2) as u32, ..Stacks::default() };
        self.append([subject], &mut stacks);
        stacks
    }

    /// Adds the threads that `stacks` does not have yet.
    pub fn at_others(&mut self, stacks: &mut Stacks, patience: Duration) {
        self.unwinder.refresh();
        let signal = sampler::claim_signal();
        let alive = task::all();
        let born = births::born_in_init(&alive);
        let mut others = alive.iter().filter(|&&tid| stacks.threads.iter().all(|known| known.tid != tid));
        let subject = |&tid: &u32| {
            let status = Status::of(tid).filter(|status| status.name != observer::THREAD_NAME)?;
            let signal = signal.filter(|&signal| !status.blocks(signal));
            let state = if status.is_running { ThreadState::Running } else { ThreadState::Unknown };
            let may_be_woken = emulator::is_present() && born.contains(&tid);
            Some(Subject { may_be_woken, ..Subject::new(tid, status.name, state, signal) })
        };
        let mut subjects: Vec<_> = others.by_ref().filter_map(subject).take(sampler::SEATS).collect();
        let own = os::thread_id();
        stacks.omitted = others.filter(|&&tid| tid != own).count() as u32;

        self.capture(&mut subjects, patience.max(LEAST_PATIENCE));
        self.append(subjects, stacks);
        for thread in &mut stacks.threads {
            thread.born_in_init = born.contains(&thread.tid);
        }
    }

    /// Nothing here may allocate or lock: a parked thread may be anywhere.
    fn capture(&mut self, subjects: &mut [Subject], patience: Duration) {
        let start = Instant::now();
        let mut next_check = Duration::ZERO;
        // In a crowd, those that have been read stay parked, to leave the cores to the others.
        let is_crowded = subjects.iter().filter(|subject| subject.stack.state == ThreadState::Running).count() > CROWD;
        while start.elapsed() < patience && subjects.iter().any(|subject| !subject.done) {
            let arrivals = ARRIVALS.load(SeqCst);
            let check = start.elapsed() >= next_check;
            for (seat, subject) in subjects.iter_mut().enumerate().filter(|(_, subject)| !subject.done) {
                subject.done = subject.read_if_parked(&mut self.unwinder)
                    || check && start.elapsed() < patience && subject.check(seat, &mut self.unwinder);
                subject.invitation.take_if(|invitation| {
                    invitation.has_lapsed() || subject.done && !(is_crowded && invitation.is_parked())
                });
            }
            if check {
                next_check = start.elapsed() + RECHECK;
            }
            if subjects.iter().any(|subject| !subject.done) {
                os::wait(&ARRIVALS, arrivals, RECHECK);
            }
        }
        for subject in subjects {
            // The observer itself may have been without a core until now.
            if !subject.done {
                subject.read_if_parked(&mut self.unwinder);
            }
            subject.invitation = None;
        }
    }

    fn append(&mut self, subjects: impl IntoIterator<Item = Subject>, stacks: &mut Stacks) {
        stacks.threads.extend(subjects.into_iter().map(|subject| ThreadStack {
            frames: subject.addresses.iter().filter_map(|&address| self.table.frame(address)).collect(),
            ..subject.stack
        }));
        stacks.modules = self.table.modules().to_vec();
    }
}

impl Subject {
    fn new(tid: u32, name: String, state: ThreadState, signal: Option<c_int>) -> Self {
        Self {
            stack: ThreadStack { tid, name, state, ..ThreadStack::default() },
            addresses: Vec::with_capacity(MOST_FRAMES),
            signal,
            may_be_woken: false,
            invitation: None,
            done: false,
        }
    }

    fn read_if_parked(&mut self, unwinder: &mut Unwinder) -> bool {
        let Some(registers) = self.invitation.as_ref().and_then(Invitation::registers) else { return false };
        let state = if self.may_be_woken { self.stack.state } else { ThreadState::Running };
        self.read(registers, state, unwinder, |subject| subject.is_parked())
    }

    /// Reads the thread if it is blocked, and invites it if it runs; true if there is no more to learn.
    fn check(&mut self, seat: usize, unwinder: &mut Unwinder) -> bool {
        match Activity::of(self.stack.tid) {
            Some(Activity::Blocked(blocked)) => return !self.is_parked() && self.read_blocked(blocked, unwinder),
            Some(Activity::Running) => self.stack.state = ThreadState::Running,
            None if (self.may_be_woken || self.stack.state == ThreadState::Running)
                && task::is_alive(self.stack.tid) => {}
            None => return true,
        }
        if self.invitation.is_none() {
            self.invitation =
                self.signal.and_then(|signal| Invitation::send(seat, self.stack.tid, signal, self.may_be_woken));
        }
        self.invitation.is_none()
    }

    fn read_blocked(&mut self, blocked: Blocked, unwinder: &mut Unwinder) -> bool {
        let registers = blocked.registers();
        let has_stayed = |subject: &Self| Activity::of(subject.stack.tid) == Some(Activity::Blocked(blocked));
        self.read(registers, waits::state_in(&blocked, None), unwinder, has_stayed)
    }

    /// The stack counts only if the thread has stayed where it was.
    fn read(
        &mut self,
        registers: Registers,
        state: ThreadState,
        unwinder: &mut Unwinder,
        has_stayed: impl Fn(&Self) -> bool,
    ) -> bool {
        let complete = unwinder.walk(registers, &mut self.addresses);
        let stayed = has_stayed(self);
        (self.stack.state, self.stack.complete) = (state, complete && stayed);
        if !stayed {
            self.addresses.clear();
        }
        stayed
    }

    fn is_parked(&self) -> bool {
        self.invitation.as_ref().is_some_and(Invitation::is_parked)
    }
}

/// It comes after the native stacks, which would otherwise show threads waiting for the GIL's return.
pub fn add_python(stacks: &mut Stacks) {
    for (tid, script) in python::all_threads() {
        if let Some(thread) = stacks.threads.iter_mut().find(|thread| thread.tid == tid) {
            thread.script = script;
        }
    }
}

/// Makes `stacks` smaller, for a letter that they do not fit; false if nothing is left to drop.
pub fn shrink(stacks: &mut Stacks) -> bool {
    const FEWEST_FRAMES: usize = 24;
    let depth = |thread: &ThreadStack| thread.frames.len().max(thread.script.len());
    let deepest = stacks.threads.iter().skip(1).map(depth).max().unwrap_or(0);
    if deepest > FEWEST_FRAMES {
        let kept = FEWEST_FRAMES.max(deepest / 2);
        for thread in &mut stacks.threads[1..] {
            thread.complete &= thread.frames.len() <= kept;
            thread.frames.truncate(kept);
            thread.script.truncate(kept);
        }
    } else if stacks.threads.is_empty() {
        return !std::mem::take(&mut stacks.modules).is_empty();
    } else {
        let dropped = stacks.threads.len().div_ceil(4);
        stacks.threads.truncate(stacks.threads.len() - dropped);
        stacks.omitted += dropped as u32;
    }
    true
}
