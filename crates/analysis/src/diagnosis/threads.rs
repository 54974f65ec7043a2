//! What is wrong among a process's threads.

use finding::Occasion;
use record::{Life, Process, ThreadState};

use super::{Cause, Diagnosis, End, Evidence, Examination, Trouble, failure};

impl Examination<'_, '_> {
    /// The race detector has the proof.
    pub(super) fn thread_deadlock(&self) -> Option<Diagnosis> {
        let core = self.ranks(|_, process| process.thread_deadlock().is_some());
        (!core.is_empty()).then_some(Diagnosis { cause: Cause::ThreadDeadlock, trouble: Trouble::Dead, core })
    }

    /// Such a process may exit when it likes, and compute for as long as it likes.
    pub(super) fn without_mpi(&self) -> Option<Diagnosis> {
        let process = self.model.job.process(0)?;
        let diagnosis = |cause| Diagnosis { cause, trouble: Trouble::Hung, core: vec![0] };
        match failure::of(0, process) {
            Some(failure) => match failure.end {
                End::Crash { .. } => true,
                End::Killed { .. } => self.occasion != Occasion::Interrupted,
                _ => false,
            }
            .then(|| diagnosis(Cause::Failure(failure))),
            None if self.is_stalled(process) && self.only_waits_for_threads(process) => {
                Some(diagnosis(Cause::ThreadStall))
            }
            None => self.silence(),
        }
    }

    fn only_waits_for_threads(&self, process: &Process) -> bool {
        let all_wait = process.stacks.as_ref().is_some_and(|stacks| {
            !stacks.threads.is_empty() && stacks.threads.iter().all(|thread| thread.state == ThreadState::Futex)
        });
        process.watch.life == Life::Alive && (all_wait || matches!(self.evidence, Evidence::Snapshot))
    }
}
