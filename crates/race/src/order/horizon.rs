//! Finds the accesses that all work, running or yet to come, already follows. Threads that take locks all the time
//! thereby need only a short history.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::meetings;
use crate::clock::Clock;
use crate::history::HISTORY;
use crate::locks::Wait;
use crate::thread::{self, Turn};

/// A thread looks after this many releases.
pub const PERIOD: u32 = 512;

/// Threads that have been created, and have no clock to look at yet.
pub static UNBORN: AtomicUsize = AtomicUsize::new(0);

impl Turn<'_> {
    /// All that this thread will do, and the tasks of its teams, follow this. `None` if they follow another thread's.
    fn bound(&self, is_alive: impl Fn(u32) -> bool) -> Option<Clock> {
        let work = &self.work;
        if let Some(member) = work.teams.iter().find(|member| member.has_unseen_work()) {
            return Some(member.team.forked.clone());
        }
        if work.suspended.iter().chain([&work.strand]).any(|strand| strand.is_deferred()) {
            return Some(Clock::EMPTY);
        }
        let (strand, mut bound) = (&work.strand, work.strand.clock.clone());
        if !strand.is_in_chunk() || strand.keeps_identity {
            bound.raise(strand.slot, self.now());
        }
        match self.locking.wait_in_progress().filter(|_| self.is_settled()) {
            Some(Wait::Join(thread)) if is_alive(thread) => return None,
            Some(Wait::Barrier) if work.teams.last()?.team.makes_eras() => return None,
            Some(Wait::Lock(lock) | Wait::Condition(lock)) => bound.join(&meetings::at(self.lock_key(lock)).lock()),
            _ if work.is_at_root() && !strand.is_serial => return None,
            _ => {}
        }
        Some(bound)
    }

    #[cold]
    pub(super) fn advance_horizon(&mut self) {
        let (births, has_unborn, threads) = (thread::births(), UNBORN.load(Relaxed) != 0, thread::all());
        let is_alive = |number| threads.binary_search_by_key(&number, |thread| thread.number).is_ok();
        let bounds = threads.iter().filter_map(|thread| {
            let seen = match thread.number == self.thread.number {
                true => Some(self.bound(is_alive)),
                false => thread.visit_if_free(|turn| turn.bound(is_alive)),
            };
            match seen {
                Some(bound) => bound.inspect(|bound| thread.last_bound.lock().clone_from(bound)),
                None => Some(thread.last_bound.lock().clone()),
            }
        });
        let horizon = bounds.reduce(|all, one| all.meet(&one));
        // A thread that was born meanwhile follows no more than its creator did before.
        if let Some(horizon) = horizon.filter(|_| !has_unborn && thread::births() == births) {
            HISTORY.advance_horizon(&horizon);
        }
    }
}
