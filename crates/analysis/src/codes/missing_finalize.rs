use finding::{Certainty, Severity, Verdict, VerdictKind};
use model::Rank;
use record::Process;

use super::{Explanation, Story, killed, likely};
use crate::diagnosis::{Failure, failure};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "missing-finalize",
    title: "a rank exited without calling MPI_Finalize",
    text: "\
Every process that has started MPI must call `MPI_Finalize` before it exits. Some launchers end the job when
one does not; under others, the ranks that wait for it hang.

    if (!input) exit(0);        /* on one rank only */

With status 0, while other ranks wait for it or are killed for it, this is an error. Otherwise it is a warning,
and the job keeps its exit status. To give up on one rank, call `MPI_Abort`. To stop in good order, tell the other
ranks first. Fortran's `stop` and a return from `main` count as exits.",
};

pub(super) fn tell(scene: &Scene, failure: Failure, process: &Process, status: i32) -> Story {
    let rank = failure.rank;
    if failure.in_mpi && status != 0 {
        return killed::tell(scene, failure, process);
    }
    let is_left_waiting = |&(other, process): &(Rank, &Process)| {
        let needs = scene.holding_up(other).into_iter().filter_map(|pending| scene.prospect(pending).possible);
        process.recording.phase == record::Phase::Finalizing
            || needs.into_iter().any(|need| scene.model.ranks(&need).contains(&rank))
    };
    let waiters: Vec<Rank> = scene.job.known().filter(is_left_waiting).map(|(rank, _)| rank).collect();
    let mut message = format!("rank {rank} exited with status {status} without calling MPI_Finalize");
    if !waiters.is_empty() {
        message += &format!(", while {} waited for it", words::ranks(&waiters));
    }
    let ends = || {
        scene.job.known().filter(|&(other, _)| other != rank).filter_map(|(rank, process)| failure::of(rank, process))
    };
    // Where ranks leave alike, the launcher may have killed the last a moment before its own exit.
    let has_cut_short = ends().next().is_some() && ends().all(|other| !other.is_own());
    let severity =
        if status == 0 && (has_cut_short || !waiters.is_empty()) { Severity::Error } else { Severity::Warning };
    let mut finding = EXPLANATION.finding(severity, &[&[rank], waiters.as_slice()].concat(), message);
    let exit = scene.whereabouts(&[rank], "the first rank to leave".into());
    // A return from `main` leaves no frame of the program's.
    let last_call = || {
        let (call, label) = (process.recording.history.last()?, "its last MPI call before the end of the program");
        Some(scene.place([rank], process, call.site, label.into()))
    };
    finding.places.extend(exit.filter(|place| !place.path.is_empty()).or_else(last_call));
    let summary = format!("your program: rank {rank} exited without MPI_Finalize");
    let next = "call MPI_Finalize on every path out of the program, or MPI_Abort to give up".into();
    Story {
        finding,
        verdict: Verdict { certainty: Certainty::Proven, ..likely(VerdictKind::Application, &[rank], summary, next) },
    }
}
