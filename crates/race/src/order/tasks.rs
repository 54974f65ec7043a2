//! Tasks, their dependences and the ways to wait for them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use record::races::Unit;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::meetings::EVENTS;
use super::teams::new_contention;
use super::{Membership, Strand};
use crate::clock::{Clock, Slot, Tick};
use crate::history::HISTORY;
use crate::locks::Waiting;
use crate::slots;
use crate::spin::Spin;
use crate::thread::Turn;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    In,
    Out,
    /// `inoutset`.
    Set,
    /// `mutexinoutset`.
    Exclusive,
}

/// What the finished tasks did that named one address, by [`Dependence`]. The runtime starts no task before its
/// predecessors have finished, nor a successor before it, so no graph is needed.
type Variable = Spin<[Clock; 3]>;

/// The addresses that a strand's children have named.
#[derive(Default)]
pub struct Precedence(Option<Box<FxHashMap<usize, Arc<Variable>>>>);

/// A strand's children.
#[derive(Default)]
pub struct Family {
    finished: Spin<Clock>,
    /// Those of them that depended on `omp_all_memory`.
    finished_with_all: Spin<Clock>,
}

pub struct Group {
    finished: Spin<Clock>,
    outer: Option<Arc<Group>>,
}

#[derive(Clone)]
pub struct Task {
    clock: Clock,
    unit: Unit,
    family: Option<Arc<Family>>,
    group: Option<Arc<Group>>,
    /// `None` is `omp_all_memory`.
    dependences: SmallVec<[(Option<Arc<Variable>>, Dependence); 2]>,
    /// Its parent waits for it.
    is_undeferred: bool,
    is_final: bool,
    contention: usize,
    ignoring: u32,
    /// By the runtime's name for it, or 0.
    parent: usize,
    /// What its thread was waiting for when it took the task up.
    interrupted: Option<Waiting>,
}

pub struct TaskSlot {
    pub slot: Slot,
    pub last: Tick,
    users: u32,
}

impl Strand {
    pub(super) fn is_deferred(&self) -> bool {
        self.task.as_ref().is_some_and(|task| !task.is_undeferred)
    }
}

impl Precedence {
    pub fn clear(&mut self) {
        self.0 = None;
    }
}

impl Dependence {
    fn index(self) -> usize {
        match self {
            Self::In => 0,
            Self::Out | Self::Exclusive => 1,
            Self::Set => 2,
        }
    }
}

impl Turn<'_> {
    pub fn create_task(&mut self, is_undeferred: bool, is_final: bool) -> Box<Task> {
        let is_included = self.work.strand.task.as_ref().is_some_and(|parent| parent.is_final);
        let is_undeferred = is_undeferred || is_included || self.work.teams.last().is_none_or(Membership::is_serial);
        if let Some(member) =
            self.work.teams.last().filter(|member| !is_undeferred && !member.team.has_tasks.load(Relaxed))
        {
            member.team.has_tasks.store(true, Relaxed);
        }
        let clock = self.bequeath();
        let strand = &mut self.work.strand;
        Box::new(Task {
            clock,
            unit: Unit::Task,
            family: Some(strand.children.get_or_insert_default().clone()),
            group: strand.group.clone(),
            dependences: SmallVec::new(),
            is_undeferred,
            is_final: is_final || is_included,
            contention: strand.contention,
            ignoring: strand.ignoring,
            parent: 0,
            interrupted: None,
        })
    }

    /// LLVM's runtime has a long taskloop split by tasks of its own, which make their siblings.
    pub fn name_parent(&self, task: &mut Task, parent: usize) {
        task.parent = parent;
        if let Some(sibling) = self.work.strand.task.as_ref().filter(|creator| parent != 0 && creator.parent == parent)
        {
            task.family.clone_from(&sibling.family);
        }
    }

    /// The pattern of a league's teams, which one thread runs in turn. It opens a group.
    pub fn create_league(&mut self) -> Box<Task> {
        self.end_solitude();
        self.begin_group();
        let task = self.create_task(false, false);
        Box::new(Task { unit: Unit::Team, is_undeferred: false, family: None, ..*task })
    }

    /// Address 0 is `omp_all_memory`.
    pub fn add_dependence(&mut self, task: &mut Task, address: usize, dependence: Dependence) {
        let variables = self.work.strand.precedence.0.get_or_insert_default();
        task.dependences.push(((address != 0).then(|| variables.entry(address).or_default().clone()), dependence));
    }

    /// One whose past the task knows, if there is one. In any other, whoever learns of the task takes that past for known.
    fn choose_slot(&mut self, clock: &Clock) -> Slot {
        let own = &mut self.state.work.task_slots;
        let exact = own.iter().position(|own| own.users == 0 && own.last <= clock.get(own.slot));
        let index = exact.unwrap_or_else(|| {
            if slots::has_room_for_tasks(own.len()) {
                let (slot, last) = slots::take(clock, self.thread.number);
                self.thread.now.fetch_max(last, Relaxed);
                own.push(TaskSlot { slot, last: 0, users: 0 });
            }
            (0..own.len()).min_by_key(|&index| (own[index].users, own[index].last)).unwrap_or(0)
        });
        own[index].users += 1;
        own[index].slot
    }

    /// Its frames will lie below `top`.
    pub fn begin_task(&mut self, mut task: Box<Task>, top: usize) {
        self.step_aside();
        let mut clock = std::mem::take(&mut task.clock);
        if let Some(family) = task.family.as_ref().filter(|_| !task.dependences.is_empty()) {
            clock.join(&family.finished_with_all.lock());
            for (variable, dependence) in &task.dependences {
                let Some(variable) = variable else {
                    clock.join(&family.finished.lock());
                    continue;
                };
                let peers = [Dependence::In, Dependence::Set].contains(dependence).then_some(dependence.index());
                let variable = variable.lock();
                (0..3).filter(|&index| Some(index) != peers).for_each(|index| clock.join(&variable[index]));
            }
        }
        let slot = if task.is_undeferred {
            self.work.strand.stamp(self.now(), &mut clock);
            self.work.strand.slot
        } else {
            self.choose_slot(&clock)
        };
        task.interrupted = self.locking.stop_waiting();
        let (outer, has_dependences) = (&self.work.strand, !task.dependences.is_empty());
        let strand = Strand {
            is_serial: task.is_undeferred && outer.is_serial,
            knows_thread: task.is_undeferred && outer.knows_thread,
            knows_number: task.is_undeferred && outer.knows_number,
            seed: outer.seed,
            ignoring: task.ignoring,
            contention: if task.unit == Unit::Team { new_contention() } else { task.contention },
            group: task.group.take(),
            ..Strand::new(clock, slot, task.unit, top)
        };
        self.push(Strand { task: Some(task), ..strand });
        if has_dependences {
            EVENTS.acquire(self);
        }
    }

    /// It is to follow what its parent has done since creating it.
    pub fn postpone(&mut self, task: &mut Task) {
        task.clock = self.bequeath();
    }

    /// The running task's function is about to be called. Returns whether a task is running.
    pub fn enter_task_body(&mut self, top: usize, data: Range<usize>) -> bool {
        if !self.is_in_task() {
            return false;
        }
        self.forget_stack(top);
        let strand = &mut self.state.work.strand;
        (strand.top, strand.data) = (top, data);
        if self.thread.stack.contains(&top) {
            strand.floor = top;
        }
        true
    }

    fn is_in_task(&self) -> bool {
        self.work.strand.task.is_some()
    }

    pub fn end_task(&mut self) {
        if !self.is_in_task() {
            return;
        }
        self.step_aside();
        let now = self.now();
        let Some(Strand { mut clock, slot, task: Some(task), group, data, has_released, .. }) = self.pop() else {
            return;
        };
        clock.raise(slot, now);
        if has_released {
            HISTORY.forget_range(data);
        }
        for (variable, dependence) in &task.dependences {
            match (variable, &task.family) {
                (Some(variable), _) => variable.lock()[dependence.index()].join(&clock),
                (None, Some(family)) => family.finished_with_all.lock().join(&clock),
                (None, None) => {}
            }
        }
        self.locking.resume_waiting(task.interrupted);
        let work = &mut self.state.work;
        if task.is_undeferred {
            return work.strand.clock.join(&clock);
        }
        let waiters =
            [task.family.as_ref().map(|family| &family.finished), group.as_ref().map(|group| &group.finished)];
        let waiters = waiters.into_iter().flatten().chain(work.teams.last().map(|member| &*member.done));
        waiters.for_each(|waiter| waiter.lock().join(&clock));
        if let Some(own) = work.task_slots.iter_mut().find(|own| own.slot == slot) {
            (own.users, own.last) = (own.users - 1, now);
        }
    }

    /// After `taskwait`.
    pub fn await_children(&mut self) {
        if let Some(family) = self.work.strand.children.take() {
            self.acquire(&family.finished);
            EVENTS.acquire(self);
            self.work.strand.children = Some(family);
            self.work.strand.precedence.clear();
        }
    }

    pub fn begin_group(&mut self) {
        let strand = &mut self.work.strand;
        strand.group = Some(Arc::new(Group { finished: Spin::default(), outer: strand.group.take() }));
    }

    pub fn end_group(&mut self) {
        if let Some(group) = self.work.strand.group.take() {
            self.acquire(&group.finished);
            EVENTS.acquire(self);
            self.work.strand.group = group.outer.clone();
        }
    }
}
