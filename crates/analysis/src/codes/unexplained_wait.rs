use finding::{Severity, VerdictKind};
use model::{Message, Rank};

use super::unreceived_message::unclaimed;
use super::{Explanation, MOST_GROUPS, Story, asides, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "unexplained-wait",
    title: "ranks wait in calls whose partners the recording does not show",
    text: "\
No rank is at work, and some wait in a call for which mpiscope cannot tell who must act: a generalized
request, `MPI_Intercomm_create`, `MPI_Comm_create_group`, `MPI_Comm_accept`, `MPI_Comm_spawn`,
`MPI_Buffer_detach`, or a call on a communicator whose other members it did not observe.

Most often one of the processes that must take part never makes the call, or passes another leader, tag, group
or port. Compare the places of all ranks in the report.",
};

pub(super) fn tell(scene: &Scene, stalled: &[Rank]) -> Story {
    let groups = scene.alike(stalled.iter().copied());
    let first = &groups[0];
    let message = format!(
        "{} been {} for {}, and no rank is at work",
        words::subject(first, "has", "have"),
        scene.doing(first[0]),
        scene.waited(first)
    );
    let mut finding = EXPLANATION.finding(Severity::Warning, stalled, message);
    finding.places.extend(
        groups.iter().take(MOST_GROUPS).filter_map(|group| scene.whereabouts(group, "has not returned".into())),
    );
    // `MPI_Buffer_detach` waits until the buffered messages have left.
    let is_buffered = |message: &Message| {
        let sender = scene.job.process(message.source).filter(|_| stalled.binary_search(&message.source).is_ok());
        sender
            .zip(message.site)
            .is_some_and(|(sender, site)| model::procedure(sender, site).to_lowercase().contains("bsend"))
    };
    let buffered = unclaimed(scene).into_iter().filter(|(message, _)| is_buffered(message)).take(MOST_GROUPS);
    let sends: Vec<_> = buffered.filter_map(|left| scene.left_lying(left)).collect();
    let next = match sends.is_empty() {
        true => "check that every process which must take part makes that call, with matching arguments",
        false => "receive the buffered messages before anything that waits for their sender",
    };
    finding.places.extend(sends);
    let others: Vec<Rank> = scene.job.all_ranks().filter(|rank| stalled.binary_search(rank).is_err()).collect();
    finding.places.extend(asides(scene, &others));
    let summary = "likely your program: every rank waits, though the recording does not show for whom".into();
    let culprits = if (1..stalled.len()).contains(&others.len()) { &others } else { stalled };
    Story { finding, verdict: likely(VerdictKind::Application, culprits, summary, next.into()) }
}
