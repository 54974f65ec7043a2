use finding::{Certainty, Severity, Verdict, VerdictKind};
use model::Rank;
use record::Process;

use super::{Explanation, Story, likely};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "abort",
    title: "a rank called MPI_Abort",
    text: "\
The program, or a library that it uses, chose to end the job. The launcher then kills all other ranks, and
its messages often name one of those instead. mpiscope names the first rank that gave up, and the callers
that led there.

Calling `MPI_Abort` is legal, so this is a warning and the job keeps its exit status. The program's own
message, if it printed one, comes from the same rank.",
};

pub(super) fn tell(scene: &Scene, rank: Rank, process: &Process) -> Option<Story> {
    let abort = process.recording.abort?;
    let message = format!("rank {rank} called MPI_Abort with code {}", abort.code);
    let mut finding = EXPLANATION.finding(Severity::Warning, &[rank], message);
    finding.places.push(scene.place([rank], process, abort.site, "the first rank to fail".into()));
    let summary = format!("your program ended the job: rank {rank} called MPI_Abort");
    let verdict = likely(VerdictKind::Application, &[rank], summary, format!("look for what rank {rank} printed last"));
    Some(Story { finding, verdict: Verdict { certainty: Certainty::Proven, ..verdict } })
}
