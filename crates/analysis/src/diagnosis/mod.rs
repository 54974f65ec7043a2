//! Decides what is wrong with a job. The surest explanation is tried first.

pub mod failure;
mod stances;
mod stuck;
pub mod surroundings;

use std::time::Duration;

use finding::Occasion;
use model::{Matching, Model, Rank, Reading, Stance, WaitGraph};
use record::{Life, Phase, Process, Wait};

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
    Slow {
        culprits: Vec<Rank>,
        waiters: Vec<Rank>,
    },
    Suspended {
        culprits: Vec<Rank>,
        waiters: Vec<Rank>,
    },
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
        let failure = failure::first(job).filter(|failure| self.occasion != Occasion::Interrupted || failure.is_own());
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

    /// Waits that only their length makes suspicious.
    fn stall(&self) -> Option<Diagnosis> {
        let job = self.model.job;
        if !job.processes().any(|process| self.is_stalled(process)) {
            return None;
        }
        let is_in = |process: &Process, wait| process.recording.threads.iter().any(|thread| thread.wait == wait);
        let in_init = self.ranks(|_, process| is_in(process, Wait::Init) && process.watch.life != Life::Silent);
        let stances = self.likely_stances();
        let graph = WaitGraph::new(self.model, &stances, Reading::Possible);
        let waiters = self.ranks(|rank, process| {
            let waits = match stances[rank as usize] {
                Stance::Finished => is_in(process, Wait::Finalize),
                stance => stance != Stance::Active,
            };
            (waits || in_init.binary_search(&rank).is_ok()) && self.is_stalled(process)
        });
        let (mut matched, mut unexplained) = (Vec::new(), Vec::new());
        for &rank in waiters.iter().filter(|&&rank| !graph.waits(rank)) {
            match stances[rank as usize] {
                Stance::Blocked | Stance::Polling if self.is_matched(rank, stances[rank as usize]) => {
                    matched.push(rank)
                }
                _ => unexplained.push(rank),
            }
        }
        let (in_files, matched): (Vec<Rank>, Vec<Rank>) =
            matched.into_iter().partition(|&rank| self.is_in_file_call(rank));

        let is_overdue = |stuck: &Stuck| stuck.core.iter().any(|rank| waiters.binary_search(rank).is_ok());
        let stuck = |reading| Stuck::find(self.model, stances.clone(), reading).filter(is_overdue);
        let mismatch =
            || Stuck::by_mismatch(self.model, stances.clone(), matched.iter().chain(&in_files).copied().collect());
        if let Some(stuck) = stuck(Reading::Necessary).or_else(mismatch).or_else(|| stuck(Reading::Possible)) {
            return Some(stuck.diagnosis(Strength::Doubtful, Trouble::Hung));
        }
        if !matched.is_empty() {
            let core = matched.clone();
            return self.has_had_time(&matched, &stances).then_some(Diagnosis {
                cause: Cause::Library(matched),
                trouble: Trouble::Hung,
                core,
            });
        }

        // A call whose partners are unknown may be waiting for anyone.
        let awaited: Vec<Rank> = if unexplained.is_empty() && !waiters.is_empty() {
            graph.reached_from(&waiters)
        } else {
            job.all_ranks().collect()
        };
        let mut active: Vec<Rank> =
            awaited.into_iter().filter(|&rank| stances[rank as usize] == Stance::Active).collect();
        active.retain(|rank| in_init.binary_search(rank).is_err());
        active
            .extend(in_files.into_iter().chain(unexplained.iter().copied().filter(|&rank| self.is_in_file_call(rank))));
        let is_suspended =
            |&rank: &Rank| job.process(rank).is_some_and(|process| process.watch.life == Life::Suspended);
        let suspended: Vec<Rank> = active.iter().copied().filter(is_suspended).collect();
        let diagnosis = |cause, core| Some(Diagnosis { cause, trouble: self.standstill(), core });
        if !suspended.is_empty() && !waiters.is_empty() {
            diagnosis(Cause::Suspended { culprits: suspended.clone(), waiters }, suspended)
        } else if job.processes().any(|process| process.watch.life == Life::Silent) {
            None
        } else if in_init.iter().any(|rank| waiters.binary_search(rank).is_ok()) {
            diagnosis(Cause::InInit, in_init)
        } else if !active.is_empty() {
            self.slowness(active, waiters)
        } else if unexplained.iter().any(|&rank| stances[rank as usize] != Stance::Finished) {
            unexplained.retain(|&rank| stances[rank as usize] != Stance::Finished);
            diagnosis(Cause::Unexplained(unexplained.clone()), unexplained)
        } else {
            let has_had_time = job.processes().all(|process| {
                process.watch.unchanged_for >= self.patience() || process.recording.phase == Phase::Finalized
            });
            (has_had_time && !unexplained.is_empty()).then(|| diagnosis(Cause::InFinalize, unexplained)).flatten()
        }
    }

    /// Of the ranks that are waited for, those that talk to others are not at fault.
    fn slowness(&self, mut awaited: Vec<Rank>, mut waiters: Vec<Rank>) -> Option<Diagnosis> {
        let job = self.model.job;
        let is_unobserved =
            |rank| job.process(rank).is_none_or(|process| process.recording.gaps.contains(&record::Gap::Stopped));
        let has_just_arrived =
            |process: &Process| Stance::of(process) != Stance::Active && process.watch.unchanged_for < self.early();
        let is_slow = |process: &Process| {
            self.is_stalled(process) && !has_just_arrived(process) && process.watch.life != Life::Suspended
        };
        awaited.retain(
            |&rank| if is_unobserved(rank) { !waiters.is_empty() } else { job.process(rank).is_some_and(is_slow) },
        );
        awaited.sort_unstable();
        waiters.retain(|rank| awaited.binary_search(rank).is_err());
        let trouble = if job.all_ranks().any(is_unobserved) { Trouble::Slowed } else { self.standstill() };
        // Ranks may well work alone while others talk.
        let matters = !awaited.is_empty() && (!waiters.is_empty() || trouble == Trouble::Hung);
        let core = if awaited.iter().all(|&rank| is_unobserved(rank)) { waiters.clone() } else { awaited.clone() };
        matters.then_some(Diagnosis { cause: Cause::Slow { culprits: awaited, waiters }, trouble, core })
    }

    fn silence(&self) -> Option<Diagnosis> {
        let core =
            self.ranks(|_, process| process.watch.life == Life::Silent && process.recording.phase != Phase::Finalized);
        // The agent alone may have died, so only ranks that are seen to wait make this a hang.
        let is_waiting = |process: &Process| process.watch.life == Life::Alive && Stance::of(process) != Stance::Active;
        let trouble = if self.model.job.processes().any(is_waiting) { self.standstill() } else { Trouble::Slowed };
        (!core.is_empty()).then_some(Diagnosis { cause: Cause::Silent, trouble, core })
    }

    /// Whether only the library has work left for a rank that waits for no other rank.
    fn is_matched(&self, rank: Rank, stance: Stance) -> bool {
        self.model.job.process(rank).is_some_and(|process| {
            let operations = self.model.holding_up(rank, process, stance);
            !operations.is_empty()
                && !process.recording.threads.iter().any(|thread| thread.awaits_unknown || thread.wait == Wait::Opaque)
                && operations
                    .iter()
                    .all(|&operation| self.model.prospect(rank, operation).matching == Matching::Matched)
        })
    }

    /// The library's time counts from when the last party arrived.
    fn has_had_time(&self, matched: &[Rank], stances: &[Stance]) -> bool {
        let job = self.model.job;
        let parties =
            matched.iter().filter_map(|&rank| Some((rank, job.process(rank)?))).flat_map(|(rank, process)| {
                let operations = self.model.holding_up(rank, process, stances[rank as usize]);
                operations.into_iter().filter_map(move |operation| self.model.prospect(rank, operation).parties)
            });
        let parties: rustc_hash::FxHashSet<_> = parties.collect();
        let ranks = parties.iter().flat_map(|need| self.model.ranks(need)).chain(matched);
        ranks.filter_map(|&rank| Some((stances[rank as usize], job.process(rank)?))).all(|(stance, process)| {
            match stance {
                Stance::Polling => self.is_stalled(process),
                _ => process.watch.unchanged_for >= self.patience() || process.recording.phase == Phase::Finalized,
            }
        })
    }

    /// Storage may take any time.
    fn is_in_file_call(&self, rank: Rank) -> bool {
        self.model.job.process(rank).is_some_and(|process| {
            let recording = &process.recording;
            let awaited = recording.threads.iter().flat_map(|thread| &thread.awaited);
            let polled = recording.operations.iter().filter(|operation| operation.polled_at.is_some());
            let mut operations = awaited.filter_map(|&index| recording.operations.get(index as usize)).chain(polled);
            operations.any(|operation| model::procedure(process, operation.site).starts_with("MPI_File_"))
        })
    }
}
