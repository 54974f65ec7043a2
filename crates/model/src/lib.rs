//! MPI's matching rules: who waits for whom.

use std::sync::Arc;

use record::Process;

/// One launcher's processes, and the worlds that they spawned or connected to.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The same in every snapshot of this job, and in no other job of the run.
    pub key: String,
    /// By rank; spawned worlds follow the first. `None`: nothing is known of that rank.
    pub ranks: Vec<Option<Arc<Process>>>,
}

impl Job {
    /// Sorts a run's processes into jobs, in the order in which they started.
    pub fn group(_processes: impl IntoIterator<Item = Arc<Process>>) -> Vec<Job> { todo!() }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.ranks.iter().flatten().map(|process| &**process)
    }
}
