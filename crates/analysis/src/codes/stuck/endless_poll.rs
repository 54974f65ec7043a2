use finding::{Severity, VerdictKind};
use model::Rank;

use super::{Case, Wording};
use crate::codes::{Explanation, MOST_GROUPS, Story, asides, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "endless-poll",
    title: "a rank keeps testing for something that no rank is going to send",
    text: "\
A rank calls `MPI_Test`, `MPI_Iprobe` or one of their kin in a loop, and every rank that could satisfy it is
itself waiting. The job looks busy, and gets nowhere.

    while (!arrived)
        MPI_Iprobe(0, STOP, comm, &arrived, MPI_STATUS_IGNORE);       /* rank 0 forgot this worker */

Or the call succeeds each time, to no avail: a probe finds a message that the loop never receives, or a wait
is given no active request.

The loop may have another way out, such as a deadline. So this is never proven: it is a warning after
`--stall`, it is withdrawn if the job moves on, and the job is ended only under `--on-hang kill`.",
};

pub(super) fn wording(case: &Case) -> Option<Wording> {
    let pollers: Vec<Rank> = case.stuck.core.iter().copied().filter(|&rank| case.is_polling(rank)).collect();
    pollers.first()?;
    let polled = format!("{} polled for {}", words::subject(&pollers, "has", "have"), case.scene.waited(&pollers));
    let message = format!("{polled} for something that no rank is in a position to provide");
    Some(Wording {
        explanation: EXPLANATION,
        message,
        next: "find the send or the collective call that should end the loop".into(),
    })
}

pub fn tell_spinning(scene: &Scene, culprits: &[Rank], waiters: &[Rank]) -> Option<Story> {
    let (rank, process) = scene.known(culprits).next()?;
    let site = process.recording.history.last()?.site;
    let procedure = model::procedure(process, site);
    let is_wait = procedure.starts_with("MPI_Wait");
    let (outcome, next) = match is_wait {
        true => {
            ("has no active request", "end the loop when no request is left, and compare its count with the requests")
        }
        false => {
            ("finds a message that is never received", "receive each message that the probe finds, or narrow the probe")
        }
    };
    let message =
        format!("rank {rank} has called {procedure} over and over for {}: it {outcome}", scene.waited(&[rank]));
    let mut finding = EXPLANATION.finding(Severity::Warning, &[culprits, waiters].concat(), message);
    finding.places.push(scene.place([rank], process, site, outcome.into()));
    // The rank is seldom read whole while it spins, but its counts stand still.
    let lying = scene.model.traffic.to(rank).filter(|_| !is_wait).take(MOST_GROUPS / 2);
    finding.places.extend(lying.filter_map(|(_, message)| scene.left_lying((message, message.count))));
    finding.places.extend(asides(scene, waiters));
    let summary = format!("likely your program: {} in a loop that gets nowhere", words::subject(culprits, "is", "are"));
    Some(Story { finding, verdict: likely(VerdictKind::Application, culprits, summary, next.into()) })
}
