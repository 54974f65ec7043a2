use record::OperationKind;

use super::{Case, Wording};
use crate::codes::Explanation;
use crate::scene::words;

pub const EXPLANATION: Explanation = Explanation {
    code: "early-finalize",
    title: "ranks wait for one that has called MPI_Finalize",
    text: "\
A rank in `MPI_Finalize` makes no more calls, and `MPI_Finalize` waits for all ranks, so the job never ends.
Either that rank left early, or the waiting rank makes a call too many.

    if (rank == 0)
        printf(\"%ld\\n\", global_sum(bytes));      /* hides an MPI_Allreduce */

Look for an early return, a loop whose count differs between ranks, or a collective inside a branch on the rank.
In Python, an uncaught exception on one rank finalizes it at exit: `python -m mpi4py SCRIPT` aborts instead.",
};

pub(super) fn wording(case: &Case) -> Option<Wording> {
    let (scene, stuck) = (case.scene, case.stuck);
    let first = case.reasons.first().filter(|_| !stuck.finished.is_empty())?[0];
    let what = match first.operation.kind {
        OperationKind::Collective => format!("in {} for", model::procedure(first.process, first.operation.site)),
        OperationKind::Receive | OperationKind::Probe => "for a message from".into(),
        _ if model::is_send(first.operation) => "to send to".into(),
        _ => "for".into(),
    };
    let waiters = if case.reasons.iter().all(|group| group[0].operation.kind == first.operation.kind) {
        stuck.core.clone()
    } else {
        case.reasons[0].iter().map(|pending| pending.rank).collect()
    };
    let finished = words::ranks(&stuck.finished);
    let message = format!(
        "{} {what} {finished}, which {} called MPI_Finalize",
        words::subject(&waiters, "waits", "wait"),
        finished.verb("has", "have")
    );
    let is_python = scene.known(&stuck.finished).any(|(_, process)| process.identity.executable.contains("python"));
    let next = match first.operation.kind {
        _ if is_python => format!("look for an exception on {finished}; `python -m mpi4py` aborts the job on one"),
        OperationKind::Collective => {
            "make every member call it: look for a branch, a loop count or an early return that differs".into()
        }
        _ => format!(
            "find why {finished} finished without the matching call, or why {} for one more",
            words::subject(&waiters, "waits", "wait")
        ),
    };
    Some(Wording { explanation: EXPLANATION, message, next })
}
