//! Which rank failed first. Launchers kill the others within a millisecond, so their ends are no news.

use model::{Job, Model, Rank};
use record::{Cause, Life, Phase, Process, Wait};
use rustc_hash::FxHashMap;

use super::mistake::{Mistake, mistake};

const SIGABRT: i32 = 6;
const SIGPIPE: i32 = 13;
/// Ranks leave `MPI_Init` together. If two nodes' clocks say otherwise by this many nanoseconds, they differ.
const CLOCKS_DIFFER: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Abort,
    Crash {
        signal: i32,
    },
    /// Without `MPI_Finalize`.
    Exit {
        status: i32,
    },
    Killed {
        signal: i32,
    },
    /// SIGKILL and `_exit` leave no word.
    Vanished,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub rank: Rank,
    pub end: End,
    /// It was in an MPI call other than `MPI_Abort`.
    pub in_mpi: bool,
    /// By its node's clock; the largest value if unknown.
    at: u64,
}

impl Failure {
    pub fn is_own(&self) -> bool {
        !matches!(self.end, End::Killed { .. } | End::Vanished)
    }

    pub fn may_be_an_effect(&self) -> bool {
        match self.end {
            End::Exit { .. } | End::Crash { signal: SIGABRT | SIGPIPE } => self.in_mpi,
            _ => !self.is_own(),
        }
    }
}

pub fn has_died(process: &Process) -> bool {
    of(0, process).is_some()
}

pub fn of(rank: Rank, process: &Process) -> Option<Failure> {
    let recording = &process.recording;
    let Life::Gone { at: seen } = process.watch.life else { return None };
    // Once a rank has reached `MPI_Finalize`, another's exit status is reason enough to kill it.
    let has_finished = recording.phase >= Phase::Finalizing || process.has_finished();
    let (end, at) = match (recording.abort, process.ending.as_ref().map(|ending| (ending.cause, ending.at))) {
        (Some(abort), _) => (End::Abort, abort.at),
        (_, Some((Cause::Signal { number, from_outside: false }, at))) => (End::Crash { signal: number }, at),
        _ if has_finished || recording.gaps.contains(&record::Gap::Stopped) => return None,
        (_, Some((Cause::Signal { number, .. }, at))) => (End::Killed { signal: number }, at),
        (_, Some((Cause::Exit { status }, at))) => (End::Exit { status }, at),
        (None, None) => (End::Vanished, if seen == 0 { u64::MAX } else { seen }),
    };
    let ending_thread =
        process.ending.as_ref().and_then(|ending| ending.stacks.threads.first()).map(|thread| thread.tid);
    let mut calls = recording.threads.iter().filter(|thread| thread.wait != Wait::Outside);
    let in_mpi = end != End::Abort && calls.any(|thread| ending_thread.is_none_or(|tid| tid == thread.tid));
    Some(Failure { rank, end, in_mpi, at })
}

/// How far each node's clock is ahead of the slowest. Empty where the clocks look synchronised, since
/// they are then more exact than this estimate.
fn clock_leads(job: &Job) -> FxHashMap<&str, u64> {
    let mut started = FxHashMap::default();
    let first_world = job.world_of(0).filter_map(|rank| Some(&job.process(rank)?.identity));
    for identity in first_world.filter(|identity| identity.init_returned != 0 && !identity.sessions) {
        let earliest = started.entry(identity.host.as_str()).or_insert(u64::MAX);
        *earliest = identity.init_returned.min(*earliest);
    }
    let slowest = started.values().copied().min().unwrap_or(0);
    started.values_mut().for_each(|time| *time -= slowest);
    if started.values().all(|&lead| lead < CLOCKS_DIFFER) { FxHashMap::default() } else { started }
}

pub fn first(model: &Model) -> Option<Failure> {
    let job = model.job;
    let mut failures: Vec<Failure> = job.known().filter_map(|(rank, process)| of(rank, process)).collect();
    if failures.len() > 1 {
        let leads = clock_leads(job);
        for failure in failures.iter_mut().filter(|failure| failure.at != u64::MAX) {
            let lead = job.process(failure.rank).and_then(|process| leads.get(process.identity.host.as_str()));
            failure.at = failure.at.saturating_sub(lead.copied().unwrap_or(0));
        }
    }
    let failures = || failures.iter().copied();
    let host = |failure: &Failure| job.process(failure.rank).map(|process| &process.identity.host);
    let own = failures()
        .filter(Failure::is_own)
        .min_by_key(|failure| (failure.in_mpi && failure.end == End::Exit { status: 0 }, failure.at));
    // Nodes' clocks differ, so a kill elsewhere comes first only if the library seems to have noticed it.
    let may_precede =
        |kill: &Failure| own.is_none_or(|own| kill.at < own.at && (own.in_mpi || host(kill) == host(&own)));
    // A library that rejects a call tells the launcher before it ends its rank, so others may go sooner.
    let rejected = failures().filter(|failure| failure.in_mpi).filter_map(|failure| {
        let is_a_guess = matches!(mistake(model, failure.rank)?, Mistake::Unknown);
        own.is_none_or(|own| own.in_mpi && !is_a_guess).then_some((is_a_guess, failure))
    });
    let rejected = rejected.min_by_key(|&(is_a_guess, failure)| (is_a_guess, failure.at)).map(|(_, failure)| failure);
    // For the same reason, the one rank that the launcher's signal did not reach had gone by itself.
    let unsignalled = || {
        let mut vanished = failures().filter(|failure| failure.end == End::Vanished);
        vanished.next().filter(|_| own.is_none() && vanished.next().is_none())
    };
    let kills = failures().filter(|failure| !failure.is_own() && may_precede(failure));
    rejected.or_else(unsignalled).or_else(|| kills.min_by_key(|failure| failure.at)).or(own)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// Each rank has a node of its own, and these times in milliseconds: out of `MPI_Init`, and into `MPI_Abort`.
    fn first_to_abort(times: [(u64, u64); 2]) -> Rank {
        let process = |(rank, (started, aborted)): (Rank, (u64, u64))| {
            let mut process = Process::default();
            (process.identity.host, process.identity.init_returned) = (format!("n{rank}"), started * 1_000_000);
            process.recording.abort = Some(record::Abort { code: 1, site: 0, at: aborted * 1_000_000 });
            process.watch.life = Life::Gone { at: 0 };
            Some(Arc::new(process))
        };
        let ranks = (0..).zip(times).map(process).collect();
        first(&Model::new(&Job { ranks, worlds: std::iter::once(0..2).collect(), ..Job::default() })).unwrap().rank
    }

    #[test]
    fn a_clock_that_runs_ahead_does_not_hide_the_first_failure() {
        assert_eq!(first_to_abort([(1_000, 9_500), (61_000, 69_000)]), 1);
        assert_eq!(first_to_abort([(1_000, 9_000), (1_200, 9_010)]), 0);
    }
}
