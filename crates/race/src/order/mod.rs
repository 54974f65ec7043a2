//! What comes before what. One model serves pthreads and every OpenMP runtime.
//!
//! A *strand* is work that is in order with itself: a thread, its part of a region, or a task. Strands on one thread
//! are as concurrent as those on two, unless they have learnt which thread they are on.

mod chunks;
mod horizon;
pub mod meetings;
mod tasks;
mod teams;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use record::races::Unit;

pub use self::horizon::UNBORN;
pub use self::tasks::{Dependence, Task};
use self::tasks::{Family, Group, Precedence, TaskSlot};
pub use self::teams::{Barrier, HAS_ASKED_TEAM_SIZE, Membership, Team};
use crate::clock::{Clock, Slot, Tick, View};
use crate::history::HISTORY;
use crate::slots;
use crate::spin::Spin;
use crate::thread::Turn;

/// A function may keep data this far below its stack pointer.
const RED_ZONE: usize = 128;

/// The program's threads that nobody has joined, other than the workers of OpenMP.
pub static ROOTS: AtomicUsize = AtomicUsize::new(0);

pub struct Strand {
    clock: Clock,
    pub slot: Slot,
    since: Tick,
    quiet_since: Tick,
    is_pristine: bool,
    pub unit: Unit,
    /// Nothing runs beside it but other roots and their work.
    is_serial: bool,
    /// Its frames lie below this.
    pub top: usize,
    /// Frames below this have been made since it last told anything to anybody, so nobody else knows of them.
    pub floor: usize,
    /// A task's own variables.
    pub data: Range<usize>,
    pub has_released: bool,
    /// While it or its creator initialises a static variable, whose other users check a flag that is not seen.
    pub ignoring: u32,
    /// The call path of its region, or of its thread's creation.
    pub seed: u32,
    /// Tells the teams of a league apart, among which locks do not hold.
    pub contention: usize,
    /// It may use what belongs to its thread, or to its thread's number in the team.
    knows_thread: bool,
    knows_number: bool,
    /// That may hold for all its chunks and sections too.
    pub keeps_identity: bool,
    /// Around the blocks that it has allocated, which its chunks may well share.
    allocated: Range<usize>,
    task: Option<Box<Task>>,
    children: Option<Arc<Family>>,
    precedence: Precedence,
    group: Option<Arc<Group>>,
    /// What the strand beneath it had.
    outer_path: u32,
}

/// What a thread is working on.
pub struct Work {
    pub strand: Strand,
    suspended: Vec<Strand>,
    pub teams: Vec<Membership>,
    task_slots: Vec<TaskSlot>,
    /// All that strands have done which knew that they were on this thread.
    identity: Clock,
    /// The history has nothing of its stack below this.
    low_water: usize,
    chunks: chunks::Chunks,
    releases: u32,
    /// The calls of the `single` constructs that it has left to others.
    ways_given: Vec<Option<usize>>,
}

impl Strand {
    #[inline]
    fn new(clock: Clock, slot: Slot, unit: Unit, top: usize) -> Self {
        Self {
            clock,
            slot,
            since: 0,
            quiet_since: Tick::MAX,
            is_pristine: false,
            unit,
            is_serial: false,
            top,
            floor: top,
            data: 0..0,
            has_released: false,
            ignoring: 0,
            seed: 0,
            contention: 0,
            knows_thread: false,
            knows_number: false,
            keeps_identity: false,
            allocated: 0..0,
            task: None,
            children: None,
            precedence: Precedence::default(),
            group: None,
            outer_path: 0,
        }
    }

    pub fn of_thread(clock: Clock, slot: Slot, since: Tick, top: usize, is_root: bool) -> Self {
        Self { since, is_serial: is_root, knows_thread: true, ..Self::new(clock, slot, Unit::Thread, top) }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View {
            clock: &self.clock,
            slot: self.slot,
            since: self.since,
            quiet_since: self.quiet_since,
            is_pristine: self.is_pristine,
        }
    }

    /// Chunks on one thread share its private variables and buffers, and are in order there.
    #[inline(always)]
    pub fn view_of(&self, touched: Range<usize>, stack: usize) -> View<'_> {
        let meets = |own: &Range<usize>| own.start < touched.end && touched.start < own.end;
        let is_private = self.is_in_chunk() && (meets(&self.allocated) || stack != 0 && meets(&(stack..self.top)));
        View { since: if is_private { 0 } else { self.since }, ..self.view() }
    }

    #[inline(always)]
    fn is_in_chunk(&self) -> bool {
        matches!(self.unit, Unit::Chunk | Unit::Section)
    }

    pub fn note_allocation(&mut self, block: Range<usize>) {
        let all = &self.allocated;
        self.allocated = if all.is_empty() { block } else { all.start.min(block.start)..all.end.max(block.end) };
    }

    /// Adds all that it knows and has done.
    #[inline]
    fn stamp(&self, now: Tick, target: &mut Clock) {
        target.join(&self.clock);
        target.raise(self.slot, now);
    }

    /// Its thread's earlier chunks come before it after all.
    fn follow_earlier_chunks(&mut self) {
        if self.is_in_chunk() {
            self.clock.raise(self.slot, self.since);
        }
    }
}

impl Work {
    pub fn new(root: Strand) -> Self {
        Self {
            low_water: root.top,
            strand: root,
            suspended: Vec::new(),
            teams: Vec::new(),
            task_slots: Vec::new(),
            identity: Clock::EMPTY,
            chunks: chunks::Chunks::default(),
            releases: 0,
            ways_given: Vec::new(),
        }
    }

    pub fn is_at_root(&self) -> bool {
        self.suspended.is_empty()
    }

    /// The thread belongs to an OpenMP runtime.
    pub fn is_worker(&self) -> bool {
        !self.suspended.first().unwrap_or(&self.strand).is_serial
    }
}

impl Turn<'_> {
    /// Nothing else in the process runs or could have run at this time.
    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.work.strand.is_serial && ROOTS.load(Relaxed) == 1
    }

    /// Before other work is started. Time alone is not recorded, nor is what was freed in it.
    pub fn end_solitude(&mut self) {
        self.settle();
        if self.is_alone() {
            HISTORY.begin_era();
        }
    }

    /// What the strand does from now on does not come before those who have been told of it.
    #[inline]
    fn after_release(&mut self) {
        self.advance();
        let floor = self.at.map_or(self.thread.stack.start, |at| at.sp.wrapping_sub(RED_ZONE));
        let work = &mut self.state.work;
        (work.strand.has_released, work.strand.quiet_since) = (true, Tick::MAX);
        // A coroutine has a stack of its own.
        if self.thread.stack.contains(&floor) {
            (work.strand.floor, work.low_water) = (floor, work.low_water.min(floor));
        }
    }

    #[inline]
    pub fn release(&mut self, target: &Spin<Clock>) {
        self.settle();
        self.work.strand.stamp(self.now(), &mut target.lock());
        self.after_release();
        self.work.releases = self.work.releases.wrapping_add(1);
        if self.work.releases.is_multiple_of(horizon::PERIOD) {
            self.advance_horizon();
        }
    }

    /// For what a signal handler may call. One runs as it is, and may have interrupted a copy in the midst of logging.
    pub fn release_from(&mut self, target: &Spin<Clock>, is_from_copy: bool) {
        if is_from_copy || !self.runs_copies() {
            return self.release(target);
        }
        self.thread.is_excused.store(true, Relaxed);
        self.work.strand.stamp(self.now(), &mut target.lock());
    }

    /// A release to work that does not exist yet.
    #[inline]
    pub fn bequeath(&mut self) -> Clock {
        self.settle();
        let mut clock = self.work.strand.clock.clone();
        clock.raise(self.work.strand.slot, self.now());
        self.after_release();
        clock
    }

    #[inline]
    pub fn acquire(&mut self, source: &Spin<Clock>) {
        if !self.is_settled() {
            if self.work.strand.view().knows(&source.lock()) {
                return;
            }
            self.settle();
        }
        self.work.strand.is_pristine = false;
        self.work.strand.clock.join(&source.lock());
    }

    /// The strand has waited for something that cannot be told from what else has happened.
    pub fn acquire_everything(&mut self) {
        self.settle();
        self.work.strand.is_pristine = false;
        self.work.strand.clock.join(&crate::thread::everything());
    }

    /// It has got something from another thread, which may be a buffer or a number of its own.
    #[inline]
    pub fn may_have_drawn_lots(&mut self) {
        let strand = &mut self.work.strand;
        if strand.unit != Unit::Section {
            strand.keeps_identity = true;
            strand.follow_earlier_chunks();
        }
    }

    #[inline]
    pub fn notice_thread_locals(&mut self) {
        let (thread, work) = (self.thread, &mut self.state.work);
        if !work.strand.knows_thread
            && (thread.lane.has_used_thread_locals() || thread.has_asked_for_itself.load(Relaxed))
        {
            (work.strand.knows_thread, work.strand.keeps_identity) = (true, true);
            work.strand.clock.join(&work.identity);
            work.strand.follow_earlier_chunks();
        }
    }

    /// `omp_get_thread_num`. `keeps`: the answer may outlast the branch that it decides.
    #[inline]
    pub fn learn_number(&mut self, keeps: bool) {
        let work = &mut self.state.work;
        work.strand.keeps_identity |= keeps;
        work.strand.follow_earlier_chunks();
        if !std::mem::replace(&mut work.strand.knows_number, true) {
            work.teams.last().inspect(|team| work.strand.clock.join(&team.identity));
        }
    }

    /// Others that know their thread come after what this strand has done, if it knew.
    #[inline]
    fn step_aside(&mut self) {
        self.settle();
        self.notice_thread_locals();
        let (now, Work { strand, identity, teams, .. }) = (self.now(), &mut self.state.work);
        if strand.knows_thread {
            strand.stamp(now, identity);
        }
        if let Some(team) = teams.last_mut().filter(|_| strand.knows_number) {
            strand.stamp(now, &mut team.identity);
        }
        self.thread.lane.clear_thread_locals();
        self.thread.has_asked_for_itself.store(false, Relaxed);
    }

    /// The stack below this is dead.
    #[inline]
    pub fn forget_stack(&mut self, top: usize) {
        if self.work.low_water < top && self.thread.stack.contains(&top) {
            HISTORY.forget_range(self.work.low_water..top);
            self.work.low_water = top;
        }
    }

    /// [`Self::step_aside`] comes first.
    #[inline]
    fn push(&mut self, mut strand: Strand) {
        if !self.thread.stack.contains(&strand.top) {
            strand.floor = self.thread.stack.start;
        }
        self.forget_stack(strand.top);
        (strand.since, strand.outer_path) = (self.advance(), self.thread.lane.path());
        self.thread.lane.set_path(strand.seed);
        let outer = std::mem::replace(&mut self.work.strand, strand);
        self.work.suspended.push(outer);
    }

    /// [`Self::step_aside`] comes first.
    #[inline]
    fn pop(&mut self) -> Option<Strand> {
        let Work { strand, suspended, identity, teams, .. } = &mut self.state.work;
        let ended = std::mem::replace(strand, suspended.pop()?);
        if strand.knows_thread {
            strand.clock.join(identity);
        }
        teams.last().filter(|_| strand.knows_number).inspect(|team| strand.clock.join(&team.identity));
        self.thread.lane.set_path(ended.outer_path);
        self.forget_stack(ended.top);
        self.advance();
        Some(ended)
    }

    pub fn end_thread(&mut self) {
        self.leave_teams();
        match self.last_words.take() {
            Some(last_words) => self.release(&last_words),
            None => self.settle(),
        }
        HISTORY.forget_range(self.thread.stack.clone());
        let last = self.now();
        self.work.task_slots.drain(..).for_each(|own| slots::give_back(own.slot, own.last));
        slots::give_back(self.work.strand.slot, last - 1);
    }
}
