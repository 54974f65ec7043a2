use finding::{Finding, Severity, VerdictKind, counted};

use super::{Explanation, Story, likely};
use crate::diagnosis::surroundings::{Crowd, crowds};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "oversubscribed",
    title: "a node has more ranks than cores",
    text: "\
Waiting ranks spin. With more ranks than cores, a rank that could go on waits for a whole time slice of one that
cannot, so each message takes milliseconds and the job looks hung while it crawls.

Use fewer ranks, or ask for more cores. In a container or batch job, `nproc` shows how many there are. Open MPI
yields its core if it knows: `--oversubscribe`, or `--mca mpi_yield_when_idle 1`.",
};

fn finding(crowd: &Crowd, severity: Severity) -> Finding {
    let (ranks, cores) = (crowd.ranks.len(), counted(crowd.cores as u64, "core"));
    let share = (crowd.share_without_core * 100.0).round();
    let message =
        format!("{ranks} ranks share {cores} on {}, and have waited for a core {share}% of the time", crowd.host);
    EXPLANATION.finding(severity, &crowd.ranks, message)
}

pub(super) fn tell(scene: &Scene) -> Option<Story> {
    let crowd = crowds(scene.job, scene.stall).into_iter().find(|crowd| crowd.crawls)?;
    let summary = "likely the environment: the job crawls, because its ranks spin on too few cores".into();
    let next = format!("run at most {} on that node", counted(crowd.cores as u64, "rank"));
    Some(Story {
        finding: finding(&crowd, Severity::Warning),
        verdict: likely(VerdictKind::Environment, &[], summary, next),
    })
}

pub(super) fn note(scene: &Scene) -> Option<Finding> {
    crowds(scene.job, scene.stall).first().map(|crowd| finding(crowd, Severity::Note))
}
