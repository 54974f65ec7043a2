//! Which rank failed first. Launchers kill the others within a millisecond, so their ends are no news.

use model::{Job, Rank};
use record::{Cause, Life, Phase, Process, Wait};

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
}

pub fn has_died(process: &Process) -> bool {
    of(0, process).is_some()
}

pub fn of(rank: Rank, process: &Process) -> Option<Failure> {
    let recording = &process.recording;
    let Life::Gone { at: seen } = process.watch.life else { return None };
    // Once a rank has reached `MPI_Finalize`, another's exit status is reason enough to kill it.
    let has_finished = recording.phase >= Phase::Finalizing;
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

pub fn first(job: &Job) -> Option<Failure> {
    let failures = || job.known().filter_map(|(rank, process)| of(rank, process));
    let host = |failure: &Failure| job.process(failure.rank).map(|process| &process.identity.host);
    let own = failures()
        .filter(Failure::is_own)
        .min_by_key(|failure| (failure.in_mpi && failure.end == End::Exit { status: 0 }, failure.at));
    // Nodes' clocks differ, so a kill elsewhere comes first only if the library seems to have noticed it.
    let may_precede =
        |kill: &Failure| own.is_none_or(|own| kill.at < own.at && (own.in_mpi || host(kill) == host(&own)));
    failures().filter(|failure| !failure.is_own() && may_precede(failure)).min_by_key(|failure| failure.at).or(own)
}
