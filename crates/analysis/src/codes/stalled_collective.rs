use finding::Severity;
use model::Rank;

use super::{Explanation, MOST_GROUPS, Story, asides, lost_message};
use crate::scene::{Scene, groups, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "stalled-collective",
    title: "all members have made a collective or one-sided call, yet it does not complete",
    text: "\
Every member has made the same call, with the same root and size as far as mpiscope can compare them, and none
is busy outside MPI. Or a lock that nobody else holds is not granted. What remains is the library's work.

The likely causes are a bug in the library's algorithm or transport, or a failing network. Try another
transport, as the report suggests, or another MPI. mpiscope does not compare the per-rank counts of calls such
as `MPI_Alltoallv`: if they disagree between sender and receiver, the fault is the program's. A very large
collective can also take this long: then raise `--stall`.",
};

pub(super) fn tell(scene: &Scene, stalled: &[Rank]) -> Story {
    let calls = stalled.iter().filter_map(|&rank| scene.holding_up(rank).into_iter().next());
    let calls = groups(calls, |pending| model::site_key(pending.process, pending.operation.site));
    let procedure = calls.first().map_or("MPI", |group| model::procedure(group[0].process, group[0].operation.site));
    let waited = format!("{} waited {}", words::subject(stalled, "has", "have"), scene.waited(stalled));
    let mut finding =
        EXPLANATION.finding(Severity::Warning, stalled, format!("{waited} in {procedure}, though no rank holds it up"));
    for group in calls.iter().take(MOST_GROUPS) {
        let label = format!("{}: never completed", scene.describe(group[0]));
        finding.places.push(scene.place(
            group.iter().map(|pending| pending.rank),
            group[0].process,
            group[0].operation.site,
            label,
        ));
    }
    finding.places.extend(asides(scene, stalled));
    let mut verdict = lost_message::verdict(scene, stalled, &scene.job.all_ranks().collect::<Vec<_>>());
    // Each rank has counts of its own in these, which the recording does not keep.
    let lower = procedure.to_lowercase();
    if lower.trim_end_matches("_init").ends_with(['v', 'w']) && !lower.contains("_win_")
        || lower.contains("reduce_scatter")
    {
        verdict.summary = format!("likely counts of {procedure} that disagree between ranks, or else the MPI library");
        verdict.kind = finding::VerdictKind::Application;
        verdict.next =
            verdict.next.map(|next| format!("compare what each rank sends with what its peer expects; then {next}"));
    }
    Story { finding, verdict }
}
