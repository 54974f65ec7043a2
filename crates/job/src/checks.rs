//! Hands the nodes' call logs to one replay for each job.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use analysis::Suppressions;
use model::replay::Replay;
use model::{Job, Rank};
use record::folder::{Contents, Manifest};
use record::log::Chunk;
use record::node::Mode;
use rustc_hash::FxHashMap;

use crate::observer::is_gone;

pub struct Checks {
    suppressions: Suppressions,
    /// By job key. Judging a job brings its replay up to date.
    replays: RefCell<FxHashMap<String, Replay>>,
    /// Chunks may come before the snapshot that first shows their process.
    early: Vec<Chunk>,
}

impl Checks {
    /// `None` for a run that was not made by `check` or `races`.
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let suppressions = Suppressions::parse(&manifest.suppressions).unwrap_or_default();
        Mode::of(&manifest.id).checks().then(|| Self { suppressions, replays: RefCell::default(), early: Vec::new() })
    }

    pub fn feed(&mut self, contents: &mut Contents, jobs: &[Arc<Job>]) {
        self.early.extend(contents.nodes.values_mut().flat_map(|node| node.calls.drain(..)));
        let replays = self.replays.get_mut();
        replays.retain(|key, _| jobs.iter().any(|job| job.key == *key));
        let mut owners = FxHashMap::<_, (&Job, Rank)>::default();
        for job in jobs.iter().filter(|_| !self.early.is_empty()) {
            owners.extend(job.known().map(|(rank, process)| (process.identity.key(), (&**job, rank))));
        }
        self.early.retain(|chunk| {
            let Some(&(job, rank)) = owners.get(&chunk.process) else { return true };
            let replay = replays.entry(job.key.clone()).or_default();
            replay.expect(job.ranks.len());
            replay.add(rank, chunk);
            false
        });
    }

    pub fn advance(&mut self, deadline: Instant) {
        self.replays.get_mut().values_mut().for_each(|replay| replay.advance(deadline));
    }

    /// Grows with each thing that is found, or that may turn out wrong once it is held against its variable.
    pub fn count(&self, job: &Job) -> usize {
        let faults: usize =
            job.processes().map(|process| process.recording.faults.len() + process.code.sightings.len()).sum();
        faults
            + job.observations() as usize
            + self.replays.borrow().get(&job.key).map_or(0, |replay| replay.breaches.len())
    }

    /// `catches_up`: all that has arrived is replayed first, though ranks that lag might have changed the outcome.
    pub fn with<T>(&self, job: &Job, catches_up: bool, judge: impl FnOnce(analysis::Checks) -> T) -> T {
        let mut replays = self.replays.borrow_mut();
        let replay = replays.entry(job.key.clone()).or_default();
        if catches_up {
            replay.catch_up(job.processes().all(is_gone));
        }
        judge(analysis::Checks { replay, suppressions: &self.suppressions })
    }
}
