//! When a live job deserves a look at its stacks.

use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use finding::Occasion;
use model::{Job, Model, Rank, Stance};
use record::{Life, Process};

use crate::diagnosis::{Cause, EARLY, Evidence, Examination, PROOF_AFTER, Trouble, failure, surroundings};

/// A reason to look at a live job. It stays equal for as long as a second look would show nothing new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspicion {
    cause: Discriminant<Cause>,
    trouble: Trouble,
    /// The ranks that it is about, with their progress; `None` while they are not heard from.
    core: Vec<(Rank, Option<u64>)>,
    /// The limits that their waits have passed. Threads come and go unrecorded, so this also
    /// changes whenever the wait has doubled.
    stage: (Option<u32>, [bool; 4]),
}

fn progress(job: &Job, rank: Rank) -> Option<u64> {
    job.process(rank).filter(|process| process.watch.life != Life::Silent).map(|process| process.recording.progress)
}

impl Suspicion {
    /// Whether the ranks that it was about have made progress since.
    pub fn is_disproved_by(&self, job: &Job) -> bool {
        self.core.iter().any(|&(rank, then)| progress(job, rank).is_some_and(|now| Some(now) != then))
    }
}

/// Cheap enough to ask of every snapshot.
pub fn suspect(job: &Job, stall: Duration) -> Option<Suspicion> {
    let early = EARLY.min(stall);
    let waits_for =
        |process: &Process, time| Stance::of(process) != Stance::Active && process.watch.unchanged_for >= time;
    let is_stalled = |process: &Process| process.watch.no_progress_for >= stall;
    let stands_out = |process: &Process| {
        waits_for(process, early)
            || is_stalled(process)
            || process.watch.life == Life::Silent
            || failure::has_died(process)
            || process.thread_deadlock().is_some()
    };
    let is_worth_a_model = job.processes().any(stands_out)
        || job.processes().all(|process| waits_for(process, PROOF_AFTER))
        || surroundings::is_unfit(job, stall);
    if !is_worth_a_model {
        return None;
    }

    let model = Model::new(job);
    let mut diagnosis = Examination::new(&model, Evidence::Snapshot, Occasion::Live, stall).diagnose()?;
    if let Cause::ThreadDeadlock = diagnosis.cause {
        // No progress of other threads disproves it.
        diagnosis.core.clear();
    }
    let core = || diagnosis.core.iter().filter_map(|&rank| job.process(rank));
    let waited = core().map(|process| process.watch.no_progress_for).max().unwrap_or_default();
    let limits = [
        core().all(|process| process.watch.unchanged_for >= early),
        core().any(is_stalled),
        core().all(|process| process.watch.unchanged_for >= stall),
        job.processes().all(is_stalled),
    ];
    Some(Suspicion {
        cause: discriminant(&diagnosis.cause),
        trouble: diagnosis.trouble,
        core: diagnosis.core.iter().map(|&rank| (rank, progress(job, rank))).collect(),
        stage: (waited.as_secs().checked_ilog2(), limits),
    })
}
