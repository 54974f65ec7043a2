//! Faults in how a job was started, which need no hang to show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use model::{Job, Rank};
use record::Process;

/// A crowded node crawls if its ranks all spend this much of their time in MPI, wait this much for a
/// core, and still get somewhere.
const CRAWLING_SHARE_IN_MPI: f32 = 0.7;
const CRAWLING_SHARE_WITHOUT_CORE: f32 = 0.25;
const CRAWLING_PROGRESS: u64 = 50;

/// More ranks than cores, in a library that keeps its core while it waits.
pub struct Crowd<'a> {
    pub host: &'a str,
    pub ranks: Vec<Rank>,
    pub cores: usize,
    pub share_without_core: f32,
    pub crawls: bool,
}

pub fn is_unfit(job: &Job, stall: Duration) -> bool {
    !singletons(job).is_empty() || crowds(job, stall).iter().any(|crowd| crowd.crawls)
}

/// The processes that the launcher numbered as one job, and MPI as rank 0 of 1.
pub fn singletons(job: &Job) -> Vec<Rank> {
    let is_alone = |process: &Process| {
        let identity = &process.identity;
        identity.world.is_some_and(|world| world.size == 1) && identity.launch.place.is_some_and(|place| place.size > 1)
    };
    let ranks: Vec<Rank> = job.known().filter(|(_, process)| is_alone(process)).map(|(rank, _)| rank).collect();
    // One alone may be a helper program that a rank has started.
    if ranks.len() > 1 { ranks } else { Vec::new() }
}

pub fn crowds(job: &Job, stall: Duration) -> Vec<Crowd<'_>> {
    let mut hosts = BTreeMap::<&str, Vec<(Rank, &Process)>>::new();
    for (rank, process) in
        job.known().filter(|(_, process)| !process.identity.launch.yields && !process.identity.cpus.is_empty())
    {
        hosts.entry(&process.identity.host).or_default().push((rank, process));
    }
    let crowd = |(host, members): (_, Vec<(Rank, &Process)>)| {
        let cores = members.iter().flat_map(|(_, process)| &process.identity.cpus).collect::<BTreeSet<_>>().len();
        let share_without_core =
            members.iter().map(|(_, process)| process.watch.share_without_core).sum::<f32>() / members.len() as f32;
        let is_held_up = |(_, process): &(Rank, &Process)| {
            let watch = &process.watch;
            watch.age >= stall
                && watch.share_in_mpi >= CRAWLING_SHARE_IN_MPI
                && process.recording.progress >= CRAWLING_PROGRESS
                && watch.no_progress_for < watch.age / 4
        };
        let crawls = share_without_core >= CRAWLING_SHARE_WITHOUT_CORE && members.iter().all(is_held_up);
        let ranks: Vec<Rank> = members.iter().map(|&(rank, _)| rank).collect();
        (ranks.len() > cores).then_some(Crowd { host, ranks, cores, share_without_core, crawls })
    };
    hosts.into_iter().filter_map(crowd).collect()
}
