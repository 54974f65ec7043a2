//! How far each rank can be trusted to stay where it is.

use std::time::Duration;

use finding::Occasion;
use model::{Rank, Stance};
use record::{Call, Life, Phase, Process, ThreadState, Wait};

use super::{Evidence, Examination};
use crate::threads::{self, Company};

/// A rank that has not polled for this long, or for a third of the stall limit, has stopped polling.
const POLLING_PAUSE: Duration = Duration::from_secs(2);
/// A rank that computes for this long between polls is at work, and only glances at its messages.
const WORK_BETWEEN_POLLS: Duration = Duration::from_millis(100);
/// So many probes and waits in a row are a loop.
const SPINS: usize = 32;

impl Examination<'_, '_> {
    fn stances(&self, of_known: impl Fn(Rank, &Process) -> Stance) -> Vec<Stance> {
        let job = self.model.job;
        job.all_ranks()
            .map(|rank| job.process(rank).map_or(Stance::Active, |process| of_known(rank, process)))
            .collect()
    }

    /// A rank counts as waiting only if it has for this long, was seen twice alike, and has no thread
    /// that could act for it.
    pub(super) fn sure_stances(&self, time: Duration) -> Vec<Stance> {
        self.stances(|rank, process| {
            if matches!(process.watch.life, Life::Gone { .. }) {
                // Ranks of an interrupted job die one by one, and were not to blame before.
                let had_ended = self.occasion == Occasion::Live || process.recording.phase == Phase::Finalized;
                let is_whole = !process.recording.torn && !process.recording.gaps.contains(&record::Gap::Stopped);
                return if had_ended && is_whole { Stance::Finished } else { Stance::Active };
            }
            let is_sure = match self.evidence {
                Evidence::Snapshot => true,
                Evidence::Look { earlier } => {
                    earlier.and_then(|job| job.process(rank)).is_some_and(|earlier| is_alike(earlier, process))
                        && (process.recording.phase == Phase::Finalized
                            || threads::company(process) == Company::Harmless)
                }
            };
            if is_sure && process.watch.unchanged_for >= time { Stance::of(process) } else { Stance::Active }
        })
    }

    /// A rank counts as waiting if it has for a while, and none of its threads is at work.
    pub(super) fn likely_stances(&self) -> Vec<Stance> {
        self.stances(|_, process| match self.stance_now(process) {
            Stance::Polling if process.watch.no_progress_for < self.early() => Stance::Active,
            Stance::Blocked if process.watch.unchanged_for < self.early() => Stance::Active,
            stance => stance,
        })
    }

    /// What a rank is doing at this moment, however briefly.
    pub fn stance_now(&self, process: &Process) -> Stance {
        let has_looked = matches!(self.evidence, Evidence::Look { .. });
        match Stance::of(process) {
            Stance::Active if self.is_polling(process) => Stance::Polling,
            Stance::Finished if process.recording.phase == Phase::Finalized => Stance::Finished,
            _ if has_looked && threads::company(process) == Company::Working => Stance::Active,
            stance => stance,
        }
    }

    /// Whether a rank that makes no progress keeps making probes and waits that return at once.
    pub(super) fn is_spinning(&self, process: &Process) -> bool {
        let is_idle = |call: &&Call| {
            let procedure = model::procedure(process, call.site);
            ["MPI_Probe", "MPI_Iprobe"].contains(&procedure) || procedure.starts_with("MPI_Wait")
        };
        let pause = process.watch.unchanged_for;
        pause < process.watch.no_progress_for / 2
            && self.is_between_polls(process, pause)
            && process.recording.history.iter().rev().take_while(is_idle).count() >= SPINS
    }

    /// Whether a rank whose last poll was this long ago is still in its loop, and not at work.
    fn is_between_polls(&self, process: &Process, pause: Duration) -> bool {
        let stacks = process.stacks.as_deref().filter(|_| matches!(self.evidence, Evidence::Look { .. }));
        let is_computing = stacks.and_then(|stacks| threads::telling_thread(process, stacks)).is_some_and(|thread| {
            let polls_itself = process.recording.threads.iter().any(|caller| caller.tid == thread.tid);
            thread.state == ThreadState::Running && (pause >= WORK_BETWEEN_POLLS || !polls_itself)
        });
        pause <= POLLING_PAUSE.max(self.stall / 3) && !is_computing
    }

    fn is_polling(&self, process: &Process) -> bool {
        let recording = &process.recording;
        process.watch.since_failed_poll.is_some_and(|pause| self.is_between_polls(process, pause))
            && matches!(process.watch.life, Life::Alive | Life::Gone { .. })
            && !recording.torn
            && !recording.gaps.contains(&record::Gap::Stopped)
            && recording.operations.iter().any(|operation| operation.polled_at.is_some())
            && recording.threads.iter().all(|thread| !matches!(thread.wait, Wait::FileIo | Wait::Init))
    }
}

fn is_alike(earlier: &Process, later: &Process) -> bool {
    let state = |process: &Process| {
        let recording = &process.recording;
        (process.identity.pid, process.watch.life, recording.version, recording.failed_polls, recording.torn)
    };
    state(earlier) == state(later)
}
