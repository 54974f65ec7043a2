use finding::{Severity, VerdictKind};
use model::Rank;

use super::{Explanation, MOST_GROUPS, Story, asides, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "slow-rank",
    title: "ranks wait for one that is busy outside MPI",
    text: "\
A rank has completed no communication for the whole stall limit, and is not waiting for another rank. It
computes, sleeps, does file I/O, or waits for a GPU or a lock. The report shows the line that it is at.

That may be just what the program should do. Then raise `--stall`; the report is withdrawn as soon as the rank
moves on, and the job is ended only under `--on-hang kill`. Otherwise look for a loop that never ends, a lock
that is never released or input that never comes. `mpiscope status` shows whether the line changes.

A transfer that both sides have begun may still need the sender: many libraries move a large message only while
both ranks are inside MPI. Call `MPI_Test` now and then, or wait earlier.",
};

pub(super) fn tell(scene: &Scene, culprits: &[Rank], waiters: &[Rank]) -> Story {
    let groups = scene.alike(culprits.iter().copied());
    let (slow, doing) = (words::ranks(&groups[0]), scene.doing(groups[0][0]));
    let state = format!("{} {doing}", slow.verb("is", "are"));
    let message = match waiters {
        [] => format!("no rank has communicated for {}; {slow} {state}", scene.waited(culprits)),
        _ => format!(
            "{} waited {} for {slow}, which {state}",
            words::subject(waiters, "has", "have"),
            scene.waited(waiters)
        ),
    };
    let mut finding = EXPLANATION.finding(Severity::Warning, &[culprits, waiters].concat(), message);
    finding
        .places
        .extend(groups.iter().take(MOST_GROUPS).filter_map(|group| scene.whereabouts(group, scene.doing(group[0]))));
    finding.places.extend(scene.other_threads(groups[0][0]).into_iter().take(MOST_GROUPS));
    let is_outside = |party| {
        let mut threads = scene.job.process(party).into_iter().flat_map(|process| &process.recording.threads);
        culprits.binary_search(&party).is_ok() && threads.all(|thread| thread.wait == record::Wait::Outside)
    };
    let needs_sender = |pending: &crate::scene::Pending| {
        let prospect = scene.prospect(*pending);
        prospect.possible.is_none() && matches!(prospect.parties, Some(model::Need::One(party)) if is_outside(party))
    };
    let is_all_matched = |rank: &&Rank| scene.holding_up(**rank).iter().all(needs_sender);
    if let Some(pending) =
        waiters.iter().filter(is_all_matched).find_map(|&rank| scene.holding_up(rank).into_iter().next())
    {
        finding.notes.push(format!(
            "rank {}'s {} is matched, but moves only while both sides are inside MPI",
            pending.rank,
            scene.describe(pending)
        ));
    }
    finding.places.extend(asides(scene, waiters));
    let summary = format!(
        "no deadlock in MPI calls: {slow} {state}{}",
        if waiters.is_empty() { "" } else { ", and the others wait" }
    );
    let next = "if that is expected, raise --stall; `mpiscope status` shows whether it moves".into();
    Story { finding, verdict: likely(VerdictKind::Slow, culprits, summary, next) }
}
