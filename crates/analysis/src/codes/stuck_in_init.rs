use finding::{Severity, VerdictKind};
use model::Rank;

use super::{Explanation, Story, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "stuck-in-init",
    title: "MPI_Init does not return",
    text: "\
`MPI_Init` waits until every process has called it and all have found each other.

If some ranks have not called it, they are still loading, are held in the program's own start-up code, run
something that is no MPI program, or were never started. If all have, the launcher or the network is at fault: a
firewall, an interface that other nodes cannot reach (`docker0`, a VPN), or a launcher that belongs to another
MPI or speaks another PMI version. A very large job may simply take this long: then raise `--stall`.",
};

pub(super) fn tell(scene: &Scene, waiting: &[Rank]) -> Story {
    let absent: Vec<Rank> = scene.job.all_ranks().filter(|&rank| scene.job.process(rank).is_none()).collect();
    let waited = format!("{} been in MPI_Init for {}", words::subject(waiting, "has", "have"), scene.waited(waiting));
    let (message, reason, next) = if absent.is_empty() {
        let next = "check the network between the nodes, and that the launcher belongs to this MPI";
        (waited, "all ranks have called MPI_Init, and it does not return".into(), next.into())
    } else {
        let reason = format!("{} not been seen to call MPI_Init", words::subject(&absent, "has", "have"));
        (
            format!("{waited}; {reason}"),
            reason,
            format!(
                "find out what {} before MPI_Init, or whether it started at all",
                words::subject(&absent, "does", "do")
            ),
        )
    };
    let mut finding = EXPLANATION.finding(Severity::Warning, &[waiting, &absent].concat(), message);
    finding.places.extend(scene.whereabouts(&scene.alike(waiting.iter().copied())[0], "has not returned".into()));
    let culprits = if absent.is_empty() { waiting } else { &absent };
    Story {
        finding,
        verdict: likely(VerdictKind::Environment, culprits, format!("likely the environment: {reason}"), next),
    }
}
