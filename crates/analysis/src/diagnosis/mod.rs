//! Decides what is wrong with a job. The surest explanation is tried first.

pub mod failure;
pub mod mistake;
mod stall;
mod stances;
mod stuck;
pub mod surroundings;
#[cfg(test)]
mod tests;
mod threads;

use std::time::Duration;

use finding::Occasion;
use model::{Model, Rank, Reading, Stance};
use record::{Life, Phase, Process};

pub use failure::{End, Failure};
pub use stuck::{Strength, Stuck};

/// How long all ranks must have been blocked before a proof is sought.
pub const PROOF_AFTER: Duration = Duration::from_millis(100);
/// How long an error that may leave other ranks running must have lasted, unless `--stall` is shorter.
pub const EARLY: Duration = Duration::from_secs(2);

/// How bad a live job's state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// Worth telling, but the job moves: it is never ended for this.
    Slowed,
    /// `--on-hang kill` ends it.
    Hung,
    /// No rank can ever continue: `--on-hang auto` ends it too.
    Dead,
}

pub enum Cause {
    Failure(Failure),
    Stuck(Box<Stuck>),
    /// These ranks' calls are matched, and do not complete.
    Library(Vec<Rank>),
    /// These ranks wait in calls whose partners the recording does not show.
    Unexplained(Vec<Rank>),
    /// These ranks keep probing for a message that is there, or waiting for no request.
    Spinning {
        culprits: Vec<Rank>,
        waiters: Vec<Rank>,
    },
    Slow {
        culprits: Vec<Rank>,
        waiters: Vec<Rank>,
    },
    Suspended {
        culprits: Vec<Rank>,
        waiters: Vec<Rank>,
    },
    /// In each of the core's ranks, threads wait for each other.
    ThreadDeadlock,
    /// All threads of a process without MPI sleep, and wait for other threads.
    ThreadStall,
    Silent,
    InInit,
    InFinalize,
    /// The wrong launcher, or too few cores.
    Surroundings,
}

pub struct Diagnosis {
    pub cause: Cause,
    pub trouble: Trouble,
    /// The ranks whose progress would disprove it.
    pub core: Vec<Rank>,
}

#[derive(Clone, Copy)]
pub enum Evidence<'a> {
    /// One snapshot, taken at its word: only good for deciding whether to look.
    Snapshot,
    /// Stacks, and for a proof a snapshot from before them.
    Look { earlier: Option<&'a model::Job> },
}

pub struct Examination<'m, 'a> {
    pub model: &'m Model<'a>,
    pub occasion: Occasion,
    pub stall: Duration,
    evidence: Evidence<'a>,
}

impl<'m, 'a> Examination<'m, 'a> {
    pub fn new(model: &'m Model<'a>, evidence: Evidence<'a>, occasion: Occasion, stall: Duration) -> Self {
        Self { model, occasion, stall, evidence }
    }

    fn early(&self) -> Duration {
        EARLY.min(self.stall)
    }

    /// How long a wait must have lasted to need explaining. A job that is cut short cannot be given time.
    fn patience(&self) -> Duration {
        if self.occasion == Occasion::Live { self.stall } else { self.early() }
    }

    fn is_stalled(&self, process: &Process) -> bool {
        process.watch.no_progress_for >= self.patience()
    }

    fn ranks(&self, is_wanted: impl Fn(Rank, &Process) -> bool) -> Vec<Rank> {
        self.model.job.known().filter(|&(rank, process)| is_wanted(rank, process)).map(|(rank, _)| rank).collect()
    }

    /// `Hung` if no rank moves.
    fn standstill(&self) -> Trouble {
        let is_still = |process: &Process| self.is_stalled(process) || process.watch.life != Life::Alive;
        if self.model.job.processes().all(is_still) { Trouble::Hung } else { Trouble::Slowed }
    }

    pub fn diagnose(&self) -> Option<Diagnosis> {
        let job = self.model.job;
        let of_threads = self.thread_deadlock();
        if of_threads.is_some() || job.is_without_mpi() {
            return of_threads.or_else(|| self.without_mpi());
        }
        let failure =
            failure::first(self.model).filter(|failure| self.occasion != Occasion::Interrupted || failure.is_own());
        // When a node dies, its launcher kills the other ranks, or their MPI does on losing the connection.
        if let Some(silence) = failure.filter(Failure::may_be_an_effect).and_then(|_| self.silence()) {
            return Some(silence);
        }
        let (cause_of_death, kill) = match failure {
            // Whoever killed a whole job may have done so because it hung.
            Some(failure) if self.occasion == Occasion::Ended && !failure.is_own() => (None, Some(failure)),
            failure => (failure, None),
        };
        let has_finished = job.processes().all(|process| process.recording.phase == Phase::Finalized);
        let of_failure = |failure| self.failed(failure);
        (cause_of_death.map(of_failure))
            .or_else(|| (!has_finished).then(|| self.error().or_else(|| self.stall())).flatten())
            .filter(|found| kill.is_none() || matches!(found.cause, Cause::Stuck(_) | Cause::Library(_)))
            .or_else(|| kill.map(of_failure))
            .or_else(|| self.silence())
            .or_else(|| {
                let diagnosis = Diagnosis { cause: Cause::Surroundings, trouble: Trouble::Slowed, core: Vec::new() };
                surroundings::is_unfit(job, self.stall).then_some(diagnosis)
            })
    }

    fn failed(&self, failure: Failure) -> Diagnosis {
        let proof = Stuck::find(self.model, self.sure_stances(PROOF_AFTER), Reading::Necessary);
        let trouble = match proof {
            Some(stuck) if stuck.is_total(self.model.job) => Trouble::Dead,
            Some(_) => Trouble::Hung,
            None => self.standstill(),
        };
        Diagnosis { core: vec![failure.rank], cause: Cause::Failure(failure), trouble }
    }

    /// Waits that no correct program has.
    fn error(&self) -> Option<Diagnosis> {
        let find = |time, reading| Stuck::find(self.model, self.sure_stances(time), reading);
        if let Some(total) = find(PROOF_AFTER, Reading::Necessary).filter(|stuck| stuck.is_total(self.model.job)) {
            return Some(total.diagnosis(Strength::Proven, Trouble::Dead));
        }
        // Those that wait for a proven deadlock may be about to make it total.
        find(self.early(), Reading::Necessary).map(|stuck| stuck.diagnosis(Strength::Proven, Trouble::Hung)).or_else(
            || {
                let stuck = find(self.early(), Reading::Possible)?.only_firm(self.model)?;
                Some(stuck.diagnosis(Strength::Firm, Trouble::Hung))
            },
        )
    }

    fn silence(&self) -> Option<Diagnosis> {
        let core =
            self.ranks(|_, process| process.watch.life == Life::Silent && process.recording.phase != Phase::Finalized);
        // The agent alone may have died, so only ranks that are seen to wait make this a hang.
        let is_waiting = |process: &Process| process.watch.life == Life::Alive && Stance::of(process) != Stance::Active;
        let trouble = if self.model.job.processes().any(is_waiting) { self.standstill() } else { Trouble::Slowed };
        (!core.is_empty()).then_some(Diagnosis { cause: Cause::Silent, trouble, core })
    }
}
