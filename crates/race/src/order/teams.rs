//! Parallel regions and their barriers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use record::races::Unit;
use rewriter::Context;

use super::meetings::EVENTS;
use super::{ROOTS, Strand, Task};
use crate::clock::Clock;
use crate::history::HISTORY;
use crate::locks::Wait;
use crate::spin::Spin;
use crate::thread::Turn;

/// A program that knows it has one thread may rightly leave out its locks.
pub static HAS_ASKED_TEAM_SIZE: AtomicBool = AtomicBool::new(false);

const MOST_WAYS_GIVEN: usize = 64;

pub struct Team {
    pub(super) forked: Clock,
    master: u32,
    seed: u32,
    contention: usize,
    ignoring: u32,
    /// Its members are the teams of a `teams` construct.
    is_league: bool,
    is_outermost: bool,
    /// Since its last barrier.
    pub(super) has_tasks: AtomicBool,
    /// With one thread it is still meant to have several, so that its tasks and chunks are concurrent.
    is_meant_parallel: bool,
    /// What each member, and the tasks that it has run, did before the coming barrier.
    members: Spin<Vec<Arc<Spin<Clock>>>>,
    barrier: Spin<Barrier>,
    /// Of taskloops that nobody waits for at once. Each is shared by an unknown number of tasks.
    #[allow(clippy::vec_box)]
    pub patterns: Spin<Vec<Box<Task>>>,
}

/// A thread's part in a team.
pub struct Membership {
    pub team: Arc<Team>,
    pub(super) done: Arc<Spin<Clock>>,
    /// All that strands have done which knew this member's number.
    pub(super) identity: Clock,
    /// The barriers that it has passed.
    pub passed: u64,
    pub(super) size: usize,
    outer_anchor: Option<Context>,
}

/// The first to leave closes a round, before it can arrive for the next. So a slow thread learns nothing of that.
#[derive(Default)]
pub struct Barrier {
    pub round: u64,
    pub passed: Clock,
}

impl Barrier {
    /// For one that arrived in this round. `close` adds what all have brought.
    pub fn leave(&mut self, round: u64, close: impl FnOnce(&mut Clock)) -> &Clock {
        if self.round == round {
            close(&mut self.passed);
            self.round += 1;
        }
        &self.passed
    }
}

impl Team {
    /// Nothing runs beside it, so all that comes after one of its barriers follows all that came before.
    pub(super) fn makes_eras(&self) -> bool {
        self.is_outermost && ROOTS.load(Relaxed) == 1
    }

    fn gather(&self, clock: &mut Clock) {
        self.members.lock().iter().for_each(|member| clock.join(&member.lock()));
    }
}

impl Membership {
    /// Tasks that wait to be run, or members that have yet to begin.
    pub(super) fn has_unseen_work(&self) -> bool {
        self.team.has_tasks.load(Relaxed) || self.team.members.lock().len() < self.size
    }

    /// Its tasks and chunks run in the order in which they are made, by the program's wish.
    pub(super) fn is_serial(&self) -> bool {
        self.size == 1 && (!self.team.is_meant_parallel || HAS_ASKED_TEAM_SIZE.load(Relaxed))
    }
}

pub(super) fn new_contention() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    COUNT.fetch_add(1, Relaxed) << 48
}

impl Turn<'_> {
    /// `seed`: the path of the call.
    pub fn fork(&mut self, seed: u32, is_league: bool, is_meant_parallel: bool) -> Arc<Team> {
        self.end_solitude();
        let forked = self.bequeath();
        let strand = &self.work.strand;
        Arc::new(Team {
            forked,
            master: self.thread.number,
            seed,
            contention: strand.contention,
            ignoring: strand.ignoring,
            is_league,
            is_outermost: strand.is_serial,
            has_tasks: AtomicBool::new(false),
            is_meant_parallel: is_meant_parallel && self.work.teams.is_empty(),
            members: Spin::default(),
            barrier: Spin::default(),
            patterns: Spin::default(),
        })
    }

    /// A worker stays in its last team until it gets another, since it runs tasks in the last barrier.
    pub(super) fn leave_teams(&mut self) {
        while !self.work.is_at_root() {
            self.step_aside();
            self.work.teams.pop();
            self.pop();
        }
        self.locking.stop_waiting();
    }

    /// `forked_at` is where the master is to be unwound from while the region lasts.
    pub fn enter_team(&mut self, team: Arc<Team>, size: usize, top: usize, forked_at: Option<Context>) {
        let is_master = team.master == self.thread.number;
        if !is_master {
            self.leave_teams();
        }
        self.step_aside();
        let (done, outer) = (Arc::new(Spin::new(Clock::EMPTY)), &self.work.strand);
        team.members.lock().push(done.clone());
        let mut strand = Strand {
            seed: team.seed,
            ignoring: team.ignoring,
            is_pristine: team.makes_eras(),
            contention: if team.is_league { new_contention() } else { team.contention },
            ..Strand::new(team.forked.clone(), outer.slot, if team.is_league { Unit::Team } else { Unit::Region }, top)
        };
        let outer_anchor = self.thread.set_anchor(forked_at.filter(|_| is_master));
        let member = Membership { team, done, identity: Clock::EMPTY, passed: 0, size, outer_anchor };
        strand.is_serial = member.team.is_outermost && member.is_serial();
        self.work.teams.push(member);
        self.push(strand);
    }

    /// Also at the end of the region. It may come twice for one barrier.
    pub fn arrive(&mut self) {
        self.end_chunks();
        let Some(done) = self.work.teams.last().map(|member| member.done.clone()) else { return };
        self.release(&done);
        let path = self.path();
        self.locking.wait(Wait::Barrier, path);
    }

    pub fn pass_barrier(&mut self) {
        self.settle();
        self.locking.stop_waiting();
        let work = &mut self.state.work;
        let Some(Membership { team, passed, .. }) = work.teams.last_mut() else { return };
        work.strand.clock.join(team.barrier.lock().leave(*passed, |clock| {
            team.gather(clock);
            team.has_tasks.store(false, Relaxed);
            if team.makes_eras() {
                HISTORY.begin_era();
            }
        }));
        *passed += 1;
        work.strand.is_pristine = team.makes_eras();
        work.strand.precedence.clear();
        EVENTS.acquire(self);
    }

    /// For the master, once all have arrived at the end.
    pub fn join_team(&mut self, team: &Team) {
        if self.work.teams.last().is_some_and(|member| std::ptr::eq(&*member.team, team)) {
            self.arrive();
            self.step_aside();
            self.thread.set_anchor(self.state.work.teams.pop().and_then(|member| member.outer_anchor));
            self.pop();
        }
        self.locking.stop_waiting();
        team.has_tasks.store(false, Relaxed);
        self.work.strand.is_pristine = false;
        team.gather(&mut self.work.strand.clock);
        EVENTS.acquire(self);
    }

    /// At a `single` construct. The master tends to get there first, and would hide the block's races with what it has
    /// just done itself. So it lets another thread have each such block once.
    pub fn should_give_way(&mut self) -> bool {
        let is_master = |member: &Membership| member.size > 1 && member.team.master == self.thread.number;
        let (is_due, call) =
            (self.work.teams.last().is_some_and(is_master) && !self.is_settled(), self.at.map(|at| at.pc));
        let given = &mut self.work.ways_given;
        let gives_way = is_due && given.len() < MOST_WAYS_GIVEN && !given.contains(&call);
        given.extend(gives_way.then_some(call));
        gives_way
    }

    /// Names something of the innermost team, such as its `ordered` regions.
    pub fn team_key(&self) -> usize {
        self.work.teams.last().map_or(0, |member| Arc::as_ptr(&member.team).addr())
    }

    /// An iteration of a doacross loop.
    pub fn iteration_key(&self, numbers: impl Iterator<Item = usize>) -> usize {
        numbers.fold(self.team_key(), |key, number| key.wrapping_mul(0x10001).wrapping_add(number))
    }
}
