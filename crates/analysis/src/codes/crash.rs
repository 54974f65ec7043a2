use finding::{Severity, VerdictKind};
use record::Process;

use super::{Explanation, Story, likely};
use crate::diagnosis::Failure;
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "crash",
    title: "a rank died of a signal that it caused itself",
    text: "\
A rank hit a bad address (SIGSEGV, SIGBUS), an arithmetic trap (SIGFPE), an illegal instruction (SIGILL), a
failed assertion or an uncaught exception (SIGABRT), or a limit. The launcher then kills the others.
mpiscope names the first rank to fail, with the line that it was at. The job keeps its exit status.

A crash inside an MPI call usually comes from its arguments: a buffer that is smaller than count times
datatype, a buffer that was freed while a request used it, a freed handle, or a Fortran call without
`ierror`. For memory errors, rebuild with `-g -fsanitize=address`.",
};

pub(super) fn tell(scene: &Scene, failure: Failure, process: &Process, signal: i32) -> Story {
    let (rank, signal) = (failure.rank, words::signal(signal));
    let call = process.recording.threads.iter().find(|thread| failure.in_mpi && thread.wait != record::Wait::Outside);
    let inside = call.map(|call| format!(" inside {}", model::procedure(process, call.site))).unwrap_or_default();
    let (who, is_alone) = (scene.who(&[rank]), scene.job.is_without_mpi());
    let mut finding = EXPLANATION.finding(Severity::Warning, &[rank], format!("{who} crashed with {signal}{inside}"));
    let label = if is_alone { "the thread that failed" } else { "the first rank to fail" };
    finding.places.extend(scene.whereabouts(&[rank], label.into()));
    let next = match call {
        Some(_) => "check that call's buffers, counts and handles, and the buffers of pending requests".into(),
        None if signal == "SIGABRT" => {
            format!("look above for {who}'s message: a failed assertion, an uncaught exception or a damaged heap")
        }
        None => format!("debug {who} at that line; `-g -fsanitize=address` finds most memory errors"),
    };
    let who = if is_alone { "it" } else { &who };
    let summary = format!("likely your program: {who} crashed with {signal}{inside}");
    Story { finding, verdict: likely(VerdictKind::Application, &[rank], summary, next) }
}
