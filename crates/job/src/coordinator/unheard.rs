//! Says early that some ranks are out of sight, and not days later when the job hangs.

use std::time::{Duration, Instant};

use finding::Ranks;
use model::Job;

use super::Coordinator;

/// From a rank's return out of `MPI_Init` until every node's first snapshot should be here.
const FIRST_SNAPSHOTS: Duration = Duration::from_secs(4);

impl Coordinator {
    pub(super) fn name_unheard_ranks(&mut self, job: &Job) {
        // A session begins without the other ranks.
        let has_started = |rank| {
            job.process(rank).is_some_and(|process| process.identity.init_returned != 0 && !process.identity.sessions)
        };
        let started = job.worlds.iter().filter(|&world| world.clone().any(has_started));
        let unheard: Ranks = started.flat_map(Clone::clone).filter(|&rank| job.process(rank).is_none()).collect();
        let memory = self.memories.entry(job.key.clone()).or_default();
        if unheard.is_empty() {
            memory.lacks_ranks_since = None;
        } else if memory.lacks_ranks_since.get_or_insert_with(Instant::now).elapsed() >= FIRST_SNAPSHOTS
            && !std::mem::replace(&mut memory.has_named_unheard, true)
        {
            (self.voice.notice)(&format!(
                "nothing is heard of {unheard}, so no deadlock can be proven: each node must see {}, mpiscope's \
                 program and its cache folder",
                self.folder_for_shell()
            ));
        }
    }
}
