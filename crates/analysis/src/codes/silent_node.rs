use std::collections::BTreeSet;

use finding::{Severity, VerdictKind};
use model::Rank;

use super::{Explanation, Story, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "silent-node",
    title: "a node has stopped reporting",
    text: "\
mpiscope's agent on a node no longer writes to the run folder. The node may be down, frozen, out of memory or
cut off from the shared file system; or only the agent was killed, and its ranks go on unobserved.

The report shows those ranks as they were at the node's last write. They never count towards a deadlock, and the
report is withdrawn if the node is heard from again.",
};

const HOSTS_NAMED: usize = 4;

pub(super) fn tell(scene: &Scene, silent: &[Rank]) -> Story {
    let hosts: BTreeSet<&str> = scene.known(silent).map(|(_, process)| process.identity.host.as_str()).collect();
    let mut names = hosts.iter().take(HOSTS_NAMED).copied().collect::<Vec<_>>().join(", ");
    if hosts.len() > HOSTS_NAMED {
        names += &format!(" and {} more", hosts.len() - HOSTS_NAMED);
    }
    let state = if hosts.len() == 1 {
        format!("node {names} has gone silent")
    } else {
        format!("nodes {names} have gone silent")
    };
    let message = format!("{state}: the recording of {} ends at the last write", words::ranks(silent));
    let summary = format!("likely the environment: {state}");
    let next = "check that the node is up and can write to the run folder".into();
    Story {
        finding: EXPLANATION.finding(Severity::Warning, silent, message),
        verdict: likely(VerdictKind::Environment, silent, summary, next),
    }
}
