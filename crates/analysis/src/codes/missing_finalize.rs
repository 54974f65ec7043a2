use finding::{Certainty, Severity, Verdict, VerdictKind};
use model::Rank;
use record::Process;

use super::{Explanation, Story, killed, likely};
use crate::diagnosis::Failure;
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "missing-finalize",
    title: "a rank exited without calling MPI_Finalize",
    text: "\
Every process that has started MPI must call `MPI_Finalize` before it exits. Some launchers end the job when
one does not; under others, the ranks that wait for it hang.

    if (!input) exit(0);        /* on one rank only */

With status 0, while other ranks wait for it, this is an error. Otherwise it is a warning, and the job keeps
its exit status. To give up on one rank, call `MPI_Abort`. To stop in good order, tell the other ranks first.
Fortran's `stop` and an uncaught Python `os._exit` count as exits.",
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
    let severity = if status == 0 && !waiters.is_empty() { Severity::Error } else { Severity::Warning };
    let mut finding = EXPLANATION.finding(severity, &[&[rank], waiters.as_slice()].concat(), message);
    finding
        .places
        .extend(scene.whereabouts(&[rank], "the first rank to leave".into()).filter(|place| !place.path.is_empty()));
    let summary = format!("your program: rank {rank} exited without MPI_Finalize");
    let next = "call MPI_Finalize on every path out of the program, or MPI_Abort to give up".into();
    Story {
        finding,
        verdict: Verdict { certainty: Certainty::Proven, ..likely(VerdictKind::Application, &[rank], summary, next) },
    }
}
