use finding::{Severity, VerdictKind};
use model::Rank;
use record::{INVALID, OperationKind, Process, UNKNOWN_BYTES, Wait};

use super::{Explanation, Story, likely};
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

/// What the library must have rejected in the call that a rank was in.
fn mistake(scene: &Scene, rank: Rank, process: &Process) -> Option<(String, Vec<finding::Place>)> {
    let call = process.recording.threads.iter().find(|thread| thread.wait != Wait::Outside)?;
    let logged = process.recording.history.iter().rev().take(2).take_while(|logged| logged.site == call.site);
    let invalid =
        logged.take(if model::procedure(process, call.site).contains("endrecv") { 2 } else { 1 }).find_map(|logged| {
            [(logged.peer, "rank"), (logged.tag, "tag")]
                .into_iter()
                .find(|&(value, _)| value == INVALID)
                .map(|(_, what)| what)
        });
    if let Some(what) = invalid {
        return Some((format!("was given an invalid {what}"), Vec::new()));
    }
    scene.holding_up(rank).into_iter().filter(|pending| pending.operation.kind == OperationKind::Receive).find_map(
        |pending| {
            let message = &scene.model.traffic.messages[scene.prospect(pending).message?.0 as usize];
            let (room, size) = (pending.operation.bytes, message.bytes);
            // Only the latest message's size is kept.
            (message.count == 1 && size != UNKNOWN_BYTES && size > room).then_some(())?;
            let sender = scene.job.process(message.source)?;
            let places = vec![
                scene.place([rank], pending.process, pending.operation.site, format!("room for {room} bytes")),
                scene.place([message.source], sender, message.site?, scene.describe_message(message, 1)),
            ];
            Some((format!("got {size} bytes from rank {}, with room for {room}", message.source), places))
        },
    )
}

pub(super) fn tell(scene: &Scene, failure: Failure, process: &Process) -> Story {
    let rank = failure.rank;
    let call = process.recording.threads.iter().find(|thread| thread.wait != Wait::Outside);
    let procedure = call.map_or("MPI", |call| model::procedure(process, call.site));
    let mistake = mistake(scene, rank, process);
    let is_local = call.is_some_and(|call| call.wait == Wait::Local);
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
        (End::Vanished, _) if is_local => (
            VerdictKind::Application,
            format!("rank {rank} ended inside {procedure}, as it does after an MPI error"),
            "read the library's message above, and check that call's arguments",
        ),
        (End::Killed { signal }, _) => (
            VerdictKind::Environment,
            format!("rank {rank} was the first to be ended from outside, by {}", words::signal(signal)),
            "look for a time limit, or for the launcher's message above",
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
        finding.places.extend(scene.whereabouts(&[rank], scene.doing(rank)));
    }
    let summary = format!(
        "likely {}: {message}",
        if kind == VerdictKind::Application { "your program" } else { "the environment" }
    );
    Story { finding, verdict: likely(kind, &[rank], summary, next.into()) }
}
