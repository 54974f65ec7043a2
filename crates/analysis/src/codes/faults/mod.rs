//! The faults that ranks have found in their own calls. The probe words them; this decides how grave they are.

pub mod access_mismatch;
pub mod bsend_buffer;
pub mod buffer_modified;
pub mod buffer_overlap;
pub mod epoch_misuse;
pub mod file_misuse;
pub mod invalid_argument;
pub mod invalid_count;
pub mod invalid_handle;
pub mod invalid_operation;
pub mod leak;
pub mod missing_ierror;
pub mod mpi_t_gap;
pub mod outside_mpi;
pub mod request_misuse;
pub mod thread_level;
pub mod unfinished_request;
pub mod window_memory;

use std::time::Duration;

use finding::{Finding, Occasion, Severity};
use model::Rank;
use mpi_api::modules::Owner;
use record::{Fault, FaultKind, Frame, Gravity, Life, Process, Response, SiteId, Wait};

use super::Explanation;
use crate::diagnosis::{End, failure};
use crate::scene::{Scene, groups, words};
use crate::threads::owner_of;

/// A faulty call that has not returned after this long is not about to be refused. The report of a
/// proven deadlock must not come sooner.
const REFUSAL_TIME: Duration = crate::PROOF_AFTER;

/// A fault that is worth telling.
struct Seen<'a> {
    rank: Rank,
    process: &'a Process,
    fault: &'a Fault,
    severity: Severity,
    is_fatal: bool,
}

fn explanation(kind: FaultKind) -> Explanation {
    match kind {
        FaultKind::InvalidCount => invalid_count::EXPLANATION,
        FaultKind::InvalidArgument => invalid_argument::EXPLANATION,
        FaultKind::InvalidOperation => invalid_operation::EXPLANATION,
        FaultKind::InvalidHandle => invalid_handle::EXPLANATION,
        FaultKind::OutsideMpi => outside_mpi::EXPLANATION,
        FaultKind::ThreadLevel => thread_level::EXPLANATION,
        FaultKind::UnfinishedRequest => unfinished_request::EXPLANATION,
        FaultKind::RequestMisuse => request_misuse::EXPLANATION,
        FaultKind::Leak => leak::EXPLANATION,
        FaultKind::BufferOverlap => buffer_overlap::EXPLANATION,
        FaultKind::BufferModified => buffer_modified::EXPLANATION,
        FaultKind::BsendBuffer => bsend_buffer::EXPLANATION,
        FaultKind::EpochMisuse => epoch_misuse::EXPLANATION,
        FaultKind::AccessMismatch => access_mismatch::EXPLANATION,
        FaultKind::WindowMemory => window_memory::EXPLANATION,
        FaultKind::FileMisuse => file_misuse::EXPLANATION,
        FaultKind::ToolGap => mpi_t_gap::EXPLANATION,
    }
}

/// The innermost frame that is not a binding's.
fn caller(process: &Process, site: SiteId) -> Option<&Frame> {
    process.code.sites.get(site as usize)?.frames.first()
}

/// `others_failed`: some rank has ended by its own doing, which is why launchers kill the rest.
fn weigh<'a>(
    scene: &Scene,
    rank: Rank,
    process: &'a Process,
    fault: &'a Fault,
    others_failed: bool,
) -> Option<Seen<'a>> {
    match caller(process, fault.site).map(|frame| owner_of(&process.code.modules, frame)) {
        Some(Owner::Mpi) => return None,
        // Python programs leave their objects to the interpreter's exit, as mpi4py does its own.
        Some(Owner::Mpi4py) if fault.kind == FaultKind::Leak && fault.gravity != Gravity::Hunch => return None,
        _ => {}
    }
    // A Fortran binding makes a datatype for an array section, within the program's one call.
    let is_made_within = |(site, _): &(SiteId, String)| caller(process, *site) == caller(process, fault.site);
    if (fault.kind, fault.gravity) == (FaultKind::InvalidOperation, Gravity::Hunch)
        && fault.parties.iter().any(is_made_within)
    {
        return None;
    }
    let is_in_call =
        process.recording.threads.iter().any(|thread| thread.site == fault.site && thread.wait != Wait::Outside);
    // A library that aborts may have its launcher kill every rank, this one too.
    let has_failed = failure::of(rank, process).is_some_and(|failure| match failure.end {
        End::Vanished => !others_failed && scene.occasion == Occasion::Ended,
        End::Crash { .. } | End::Exit { .. } => failure.in_mpi,
        End::Abort | End::Killed { .. } => false,
    });
    let is_fatal = is_in_call && has_failed && fault.response != Response::Accepted;
    // A probable fault without a response may also be one that a later call disproves.
    let is_blocked = process.recording.threads.iter().any(|thread| thread.wait != Wait::Outside)
        && process.watch.unchanged_for >= REFUSAL_TIME;
    let may_pass =
        process.watch.life == Life::Alive && !is_blocked && (is_in_call || fault.gravity == Gravity::Probable);
    let severity = match (fault.gravity, fault.response) {
        // The gap alone breaks no rule.
        (Gravity::Hunch, _) if is_fatal && fault.kind == FaultKind::ToolGap => Severity::Warning,
        _ if is_fatal => Severity::Error,
        (_, Response::Refused) => Severity::Warning,
        (Gravity::Hunch, _) => return None,
        (_, Response::Awaited) if may_pass && scene.occasion == Occasion::Live => return None,
        (Gravity::Probable, _) => Severity::Warning,
        (Gravity::Certain, _) => Severity::Error,
    };
    Some(Seen { rank, process, fault, severity, is_fatal })
}

/// Whether a fault of a rank makes another of its faults not worth telling.
fn explains(cause: &Fault, effect: &Fault) -> bool {
    let is_party = cause.site == effect.site || cause.parties.iter().any(|(site, _)| *site == effect.site);
    cause.site == effect.site && effect.gravity == Gravity::Hunch && cause.gravity != Gravity::Hunch
        || is_party && (cause.kind, effect.kind) == (FaultKind::BufferOverlap, FaultKind::BufferModified)
}

/// One for each kind of fault and line, whatever the ranks and the paths that lead there.
pub fn findings(scene: &Scene) -> Vec<Finding> {
    let others_failed =
        scene.job.known().any(|(rank, process)| failure::of(rank, process).is_some_and(|end| end.is_own()));
    let mut seen = Vec::new();
    for (rank, process) in scene.job.known() {
        let faults = &process.recording.faults;
        let is_best = |fault: &&Fault| !faults.iter().any(|other| explains(other, fault));
        seen.extend(
            faults.iter().filter(is_best).filter_map(|fault| weigh(scene, rank, process, fault, others_failed)),
        );
    }
    // Sites are many fewer than ranks, and resolving one takes time.
    let site_key = |seen: &Seen| seen.process.code.sites.get(seen.fault.site as usize).map(|site| site.key);
    let by_site = groups(seen, |seen| (seen.fault.kind, site_key(seen)));
    let by_line = groups(by_site, |all| {
        let Seen { process, fault, .. } = all[0];
        let line =
            scene.position(process, fault.site).map(|at| (at.file, at.line, at.line.map_or(at.address, |_| None)));
        (fault.kind, model::procedure(process, fault.site), line)
    });
    by_line.into_iter().map(|all| finding(scene, all.into_iter().flatten().collect())).collect()
}

fn finding(scene: &Scene, mut all: Vec<Seen>) -> Finding {
    all.sort_by_key(|seen| (std::cmp::Reverse((seen.severity, seen.is_fatal)), seen.rank));
    let Seen { rank, process, fault, severity, is_fatal } = all[0];
    let mut ranks: Vec<Rank> = all.iter().map(|seen| seen.rank).collect();
    ranks.sort_unstable();
    ranks.dedup();
    let alike: Vec<Rank> =
        all.iter().filter(|seen| seen.fault.message == fault.message).map(|seen| seen.rank).collect();
    let message = format!("on {}, {} {}", words::ranks(&alike), model::procedure(process, fault.site), fault.message);
    let mut finding = explanation(fault.kind).finding(severity, &ranks, message);
    let label = match fault.response {
        _ if is_fatal => "the job ended in this call",
        Response::Refused => "MPI returned an error, and the program went on",
        _ => explanation(fault.kind).title,
    };
    finding.places.push(scene.place(ranks.iter().copied(), process, fault.site, label.into()));
    finding.places.extend(fault.parties.iter().map(|(site, label)| scene.place([rank], process, *site, label.clone())));
    if let Some(other) = all.iter().find(|seen| seen.fault.message != fault.message) {
        finding.notes.push(format!("on rank {}, it {}", other.rank, other.fault.message));
    }
    finding
}
