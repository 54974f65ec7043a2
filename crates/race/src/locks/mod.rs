//! Locks: the order that they give, and which thread holds and wants which.

mod deadlock;
mod inversion;

use record::races::{LockKind, Taking};

pub use self::inversion::forget;
use crate::order::meetings;
use crate::report::Draft;
use crate::thread::Turn;

/// A thread that seems to hold more has had them unlocked by others.
const MOST_HELD: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lock {
    pub address: usize,
    pub kind: LockKind,
    /// Taken for reading.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Hold {
    lock: Lock,
    path: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Lock(Lock),
    /// For the thread with this number.
    Join(u32),
    /// Of its innermost team.
    Barrier,
    /// On a condition variable with this mutex.
    Condition(Lock),
    /// For anybody, as on a semaphore.
    Signal,
}

/// A wait without a time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiting {
    wait: Wait,
    path: u32,
}

#[derive(Default)]
pub struct Locking {
    held: Vec<Hold>,
    waiting: Option<Waiting>,
    /// Counts the changes of `waiting`.
    changes: u64,
    nestings: inversion::Recent,
}

impl Lock {
    pub fn new(address: usize, kind: LockKind) -> Self {
        Self { address, kind, is_shared: false }
    }

    fn excludes(self, other: Self) -> bool {
        self.address == other.address && !(self.is_shared && other.is_shared)
    }
}

impl Hold {
    fn describe(&self, draft: &mut Draft) -> Taking {
        Taking { kind: self.lock.kind, lock: draft.home(self.lock.address, None), path: draft.path(self.path) }
    }
}

impl Locking {
    #[inline]
    pub fn wait(&mut self, wait: Wait, path: u32) {
        self.resume_waiting(Some(Waiting { wait, path }));
    }

    #[inline]
    pub fn stop_waiting(&mut self) -> Option<Waiting> {
        self.waiting.take()
    }

    #[inline]
    pub fn resume_waiting(&mut self, waiting: Option<Waiting>) {
        (self.waiting, self.changes) = (waiting, self.changes + 1);
    }

    pub fn wait_in_progress(&self) -> Option<Wait> {
        self.waiting.map(|waiting| waiting.wait)
    }

    pub fn holds(&self, address: usize) -> bool {
        self.held.iter().any(|hold| hold.lock.address == address)
    }
}

pub fn examine() {
    inversion::search();
    deadlock::search();
}

impl Turn<'_> {
    /// Readers leave their past at the next address, where only writers look.
    #[inline]
    pub fn lock_key(&self, lock: Lock) -> usize {
        let is_openmp = matches!(lock.kind, LockKind::OpenMp | LockKind::Critical);
        lock.address ^ if is_openmp { self.work.strand.contention } else { 0 }
    }

    #[inline]
    pub fn begin_waiting(&mut self, wait: Wait) {
        let path = self.path();
        self.locking.wait(wait, path);
        // A lock often has no news, and then one examination serves for what came before it and within it.
        if !matches!(wait, Wait::Lock(_)) {
            self.settle();
        }
    }

    /// `could_block`: it would have waited without a limit.
    #[inline]
    pub fn locked(&mut self, lock: Lock, could_block: bool) {
        let hold = Hold { lock, path: self.path() };
        self.locking.stop_waiting();
        if could_block && !self.locking.held.is_empty() && !self.locking.holds(lock.address) {
            self.note_nesting(hold);
        }
        let held = &mut self.locking.held;
        if held.len() == MOST_HELD {
            held.remove(0);
        }
        held.push(hold);
        let key = self.lock_key(lock);
        self.acquire(meetings::at(key));
        if lock.kind == LockKind::ReadWrite && !lock.is_shared {
            self.acquire(meetings::at(key + 1));
        }
        self.may_have_drawn_lots();
    }

    /// Before the lock is let go.
    #[inline]
    pub fn unlocking(&mut self, lock: Lock) {
        let held = &mut self.locking.held;
        let hold = held.iter().rposition(|hold| hold.lock.address == lock.address).map(|index| held.remove(index));
        if hold.is_none() {
            deadlock::distrust(lock.address);
        }
        self.release(meetings::at(self.lock_key(lock) + usize::from(hold.is_some_and(|hold| hold.lock.is_shared))));
    }
}
