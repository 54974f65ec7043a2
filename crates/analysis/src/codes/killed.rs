use finding::{Severity, VerdictKind};
use model::Rank;
use record::{Process, Wait};

use super::{Explanation, Story, asides, likely};
use crate::diagnosis::mistake::{Mistake, mistake};
use crate::diagnosis::{End, Failure};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "killed",
    title: "a rank was ended from outside, or by the MPI library",
    text: "\
A rank ended before `MPI_Finalize`, and its own code did not choose to.

- A signal from outside comes from a time limit, a user or the launcher. The launcher kills all ranks when it
  is itself signalled, or when a process that never started MPI fails.
- SIGKILL leaves no word. If one rank went before the others, suspect the out-of-memory killer: see `dmesg`,
  or `sacct -j JOB -o State,MaxRSS`.
- By default an MPI error is fatal: the library prints a message and ends the rank inside the call. mpiscope
  names the call, and the bad argument or the message that was too long, where the recording shows one.

The job keeps its exit status.",
};

/// What the call did wrong, and the places that show it.
fn evidence(scene: &Scene, rank: Rank) -> Option<(String, Vec<finding::Place>)> {
    Some(match mistake(scene.model, rank)? {
        Mistake::Unknown => return None,
        Mistake::Invalid(argument) => (format!("was given an invalid {argument}"), Vec::new()),
        Mistake::Truncation(receive, message) => {
            let receive = scene.pending(rank, receive)?;
            let (room, size) = (receive.operation.bytes, message.bytes);
            let places = [
                Some(scene.place([rank], receive.process, receive.operation.site, format!("room for {room} bytes"))),
                scene.sending(message, scene.describe_message(message, 1)),
            ];
            let what = format!("got {size} bytes from rank {}, with room for {room}", message.source);
            (what, places.into_iter().flatten().chain(asides(scene, &[rank])).collect())
        }
    })
}

pub(super) fn tell(scene: &Scene, failure: Failure, process: &Process) -> Story {
    let rank = failure.rank;
    let call = process.recording.threads.iter().find(|thread| thread.wait != Wait::Outside);
    let procedure = call.map_or("MPI", |call| model::procedure(process, call.site));
    let is_rejected = matches!(mistake(scene.model, rank), Some(Mistake::Unknown));
    let mistake = evidence(scene, rank);
    let (kind, message, next) = match (failure.end, &mistake) {
        (_, Some((what, _))) => (
            VerdictKind::Application,
            format!("rank {rank} was ended by an MPI error: {procedure} {what}"),
            "correct that call's arguments",
        ),
        (End::Exit { .. }, _) => (
            VerdictKind::Application,
            format!("the MPI library ended rank {rank} inside {procedure}"),
            "read the library's message above, and check that call's arguments",
        ),
        (End::Vanished, _) if is_rejected => (
            VerdictKind::Application,
            format!("rank {rank} ended inside {procedure}, as it does after an MPI error"),
            "read the library's message above, and check that call's arguments",
        ),
        (End::Killed { signal }, _) if scene.job.is_without_mpi() => (
            VerdictKind::Environment,
            format!("the program was ended from outside, by {}", words::signal(signal)),
            "look for a time limit",
        ),
        (End::Killed { signal }, _) => (
            VerdictKind::Environment,
            format!("rank {rank} was the first to be ended from outside, by {}", words::signal(signal)),
            "look for a time limit, or for the launcher's message above",
        ),
        _ if call.is_some() => (
            VerdictKind::Environment,
            format!("rank {rank} was the first to go, inside {procedure}, as after SIGKILL or a fatal MPI error"),
            "if the MPI library has printed an error above, correct the call that it names; else see `dmesg` for the out-of-memory killer",
        ),
        _ => (
            VerdictKind::Environment,
            format!("rank {rank} was the first to go, and left no word, as after SIGKILL"),
            "look for a message of the launcher or the MPI library above, and for the out-of-memory killer in `dmesg`",
        ),
    };
    let mut finding = EXPLANATION.finding(Severity::Warning, &[rank], message.clone());
    finding.places = mistake.map(|(_, places)| places).unwrap_or_default();
    if finding.places.is_empty() {
        let label = if scene.job.is_without_mpi() { "it was here".into() } else { scene.doing(rank) };
        finding.places.extend(scene.whereabouts(&[rank], label));
    }
    let summary = format!(
        "likely {}: {message}",
        if kind == VerdictKind::Application { "your program" } else { "the environment" }
    );
    Story { finding, verdict: likely(kind, &[rank], summary, next.into()) }
}
