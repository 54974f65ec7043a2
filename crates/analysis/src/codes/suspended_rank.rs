use finding::{Severity, VerdictKind};
use model::Rank;

use super::{Explanation, Story, asides, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "suspended-rank",
    title: "ranks wait for one that is stopped",
    text: "\
The kernel says that a rank is stopped: by SIGSTOP, by a debugger, by the batch system, or because it read from
a terminal while in the background. The others wait for it. Continue it with `kill -CONT PID` on its node, or
let the debugger go on. A suspended rank never counts towards a deadlock.",
};

pub(super) fn tell(scene: &Scene, culprits: &[Rank], waiters: &[Rank]) -> Story {
    let state = words::subject(culprits, "is suspended", "are suspended");
    let message = format!("{state}, and {} waited {}", words::subject(waiters, "has", "have"), scene.waited(waiters));
    let mut finding = EXPLANATION.finding(Severity::Warning, &[culprits, waiters].concat(), message);
    finding.places.extend(scene.whereabouts(&culprits[..1], scene.doing(culprits[0])));
    finding.places.extend(asides(scene, waiters));
    let identity = scene.known(culprits).next().map(|(_, process)| &process.identity);
    let next = identity.map(|identity| {
        format!("continue it with `kill -CONT {}` on {}, or in its debugger", identity.pid, identity.host)
    });
    let held = scene.known(culprits).find(|(_, process)| process.watch.hold.is_some());
    if let Some((rank, _)) = held {
        let (summary, next) = (format!("rank {rank} is held for a debugger"), "`mpiscope debug` puts gdb on it".into());
        return Story { finding, verdict: likely(VerdictKind::Application, culprits, summary, next) };
    }
    let summary = format!("likely the environment, not your program: {state}");
    Story { finding, verdict: likely(VerdictKind::Environment, culprits, summary, next.unwrap_or_default()) }
}
