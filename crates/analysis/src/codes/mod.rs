//! The findings. Each code has a file, which holds its wording and its explanation.

mod abort;
mod crash;
mod faults;
mod killed;
mod lost_message;
mod memory;
pub mod missing_data;
mod missing_finalize;
mod oversubscribed;
mod queues;
pub mod races;
pub mod replayed;
mod silent_node;
mod slow_rank;
mod stalled_collective;
mod stuck;
mod stuck_in_finalize;
mod stuck_in_init;
pub mod suppressed;
mod suspended_rank;
mod unexplained_wait;
mod unreceived_message;
mod wrong_launcher;

use finding::{Certainty, Finding, Place, Severity, Verdict, VerdictKind};
use model::Rank;

use crate::diagnosis::{Cause, Diagnosis, End, Failure, failure};
use crate::scene::{Scene, words};

/// Groups of ranks beyond these get no place in a finding.
const MOST_GROUPS: usize = 8;

pub struct Explanation {
    pub code: &'static str,
    pub title: &'static str,
    /// Markdown that reads well as plain text.
    pub text: &'static str,
}

pub const EXPLANATIONS: &[Explanation] = &[
    stuck::deadlock::EXPLANATION,
    stuck::unsafe_order::EXPLANATION,
    stuck::collective_mismatch::EXPLANATION,
    stuck::early_finalize::EXPLANATION,
    stuck::endless_poll::EXPLANATION,
    unexplained_wait::EXPLANATION,
    unreceived_message::EXPLANATION,
    crash::EXPLANATION,
    abort::EXPLANATION,
    missing_finalize::EXPLANATION,
    killed::EXPLANATION,
    lost_message::EXPLANATION,
    stalled_collective::EXPLANATION,
    wrong_launcher::EXPLANATION,
    stuck_in_init::EXPLANATION,
    stuck_in_finalize::EXPLANATION,
    suspended_rank::EXPLANATION,
    silent_node::EXPLANATION,
    oversubscribed::EXPLANATION,
    slow_rank::EXPLANATION,
    memory::buffer_overflow::EXPLANATION,
    memory::buffer_type::EXPLANATION,
    memory::buffer_freed::EXPLANATION,
    missing_data::EXPLANATION,
    replayed::type_mismatch::EXPLANATION,
    replayed::truncation::EXPLANATION,
    replayed::potential_deadlock::EXPLANATION,
    replayed::message_race::EXPLANATION,
    replayed::ready_send::EXPLANATION,
    replayed::window_bounds::EXPLANATION,
    replayed::rma_conflict::EXPLANATION,
    faults::invalid_count::EXPLANATION,
    faults::invalid_argument::EXPLANATION,
    faults::invalid_operation::EXPLANATION,
    faults::invalid_handle::EXPLANATION,
    faults::outside_mpi::EXPLANATION,
    faults::missing_ierror::EXPLANATION,
    faults::thread_level::EXPLANATION,
    faults::unfinished_request::EXPLANATION,
    faults::request_misuse::EXPLANATION,
    faults::leak::EXPLANATION,
    faults::buffer_overlap::EXPLANATION,
    faults::buffer_modified::EXPLANATION,
    faults::bsend_buffer::EXPLANATION,
    faults::epoch_misuse::EXPLANATION,
    faults::access_mismatch::EXPLANATION,
    faults::window_memory::EXPLANATION,
    faults::file_misuse::EXPLANATION,
    faults::mpi_t_gap::EXPLANATION,
    races::data_race::EXPLANATION,
    races::buffer_race::EXPLANATION,
    races::lock_order::EXPLANATION,
    races::thread_deadlock::EXPLANATION,
    races::thread_stall::EXPLANATION,
    races::not_covered::EXPLANATION,
    suppressed::EXPLANATION,
];

/// Whether the code lays a job's end or hang at the door of its library or its surroundings.
pub fn blames_another(code: &str) -> bool {
    [killed::EXPLANATION, lost_message::EXPLANATION, stalled_collective::EXPLANATION, stuck_in_finalize::EXPLANATION]
        .iter()
        .any(|known| known.code == code)
}

/// A finding that explains a job's fate.
struct Story {
    finding: Finding,
    verdict: Verdict,
}

impl Explanation {
    fn finding(&self, severity: Severity, ranks: &[Rank], message: String) -> Finding {
        Finding { code: self.code.into(), severity, message, ranks: words::ranks(ranks), ..Finding::default() }
    }
}

fn likely(kind: VerdictKind, culprits: &[Rank], summary: String, next: String) -> Verdict {
    Verdict {
        kind,
        certainty: Certainty::Likely,
        culprit_ranks: words::ranks(culprits).to_vec(),
        summary,
        next: Some(next),
    }
}

/// Where the ranks are that wait for the outcome.
fn asides(scene: &Scene, ranks: &[Rank]) -> Vec<Place> {
    let place = |group: &Vec<Rank>| Some(Place { aside: true, ..scene.whereabouts(group, scene.doing(group[0]))? });
    scene.alike(ranks.iter().copied()).iter().take(2 * MOST_GROUPS).filter_map(place).collect()
}

fn failure_story(scene: &Scene, first: Failure) -> Option<Story> {
    let process = scene.job.process(first.rank)?;
    let mut story = match first.end {
        End::Abort => abort::tell(scene, first.rank, process)?,
        End::Crash { signal } => crash::tell(scene, first, process, signal),
        End::Exit { status } => missing_finalize::tell(scene, first, process, status),
        End::Killed { .. } | End::Vanished => killed::tell(scene, first, process),
    };
    let (mut likewise, mut waiting) = (Vec::new(), Vec::new());
    for (rank, process) in scene.job.known().filter(|&(rank, _)| rank != first.rank) {
        match failure::of(rank, process) {
            Some(other) if first.is_own() && other.end == first.end => likewise.push(rank),
            _ if !scene.holding_up(rank).is_empty() => waiting.push(rank),
            _ => {}
        }
    }
    if !likewise.is_empty() {
        story.finding.notes.push(format!("{} then ended in the same way", words::ranks(&likewise)));
    }
    story.finding.places.extend(asides(scene, &waiting));
    Some(story)
}

fn story(scene: &Scene, diagnosis: &Diagnosis) -> Option<Story> {
    match &diagnosis.cause {
        Cause::Failure(failure) => failure_story(scene, *failure),
        Cause::Stuck(stuck) => Some(queues::strengthen(scene, stuck::tell(scene, stuck))),
        Cause::Library(ranks) => lost_message::tell(scene, ranks)
            .map(|story| queues::strengthen(scene, story))
            .or_else(|| Some(stalled_collective::tell(scene, ranks))),
        Cause::Unexplained(ranks) => Some(unexplained_wait::tell(scene, ranks)),
        Cause::Spinning { culprits, waiters } => stuck::endless_poll::tell_spinning(scene, culprits, waiters),
        Cause::Slow { culprits, waiters } => Some(slow_rank::tell(scene, culprits, waiters)),
        Cause::Suspended { culprits, waiters } => Some(suspended_rank::tell(scene, culprits, waiters)),
        Cause::ThreadDeadlock => races::thread_deadlock::tell(scene, &diagnosis.core),
        Cause::ThreadStall => races::thread_stall::tell(scene),
        Cause::Silent => Some(silent_node::tell(scene, &diagnosis.core)),
        Cause::InInit => Some(stuck_in_init::tell(scene, &diagnosis.core)),
        Cause::InFinalize => Some(stuck_in_finalize::tell(scene, &diagnosis.core)),
        Cause::Surroundings => oversubscribed::tell(scene),
    }
}

/// The finding that explains the verdict comes first.
pub fn tell(scene: &Scene, diagnosis: Option<&Diagnosis>, checks: bool) -> (Vec<Finding>, Verdict) {
    // Under the wrong launcher, whatever else goes wrong follows from that.
    let stories =
        wrong_launcher::tell(scene).into_iter().chain(diagnosis.and_then(|diagnosis| story(scene, diagnosis)));
    let (mut findings, verdicts): (Vec<Finding>, Vec<Verdict>) =
        stories.map(|story| (Finding { tells_fate: true, ..story.finding }, story.verdict)).unzip();
    let cause = diagnosis.map(|diagnosis| &diagnosis.cause);
    findings.extend(memory::findings(scene));
    findings.extend(faults::findings(scene));
    findings.extend(races::findings(scene));
    if checks {
        findings.extend(faults::missing_ierror::findings(scene));
    }
    findings.extend(unreceived_message::findings(scene, cause, checks));
    if matches!(cause, Some(Cause::Library(_) | Cause::Slow { .. } | Cause::InInit | Cause::InFinalize)) {
        findings.extend(oversubscribed::note(scene));
    }
    findings.extend(missing_data::findings(scene, cause));
    (findings, verdicts.into_iter().next().unwrap_or_default())
}
