//! Buffers against the variables and heap blocks in which they lie.

pub mod buffer_freed;
pub mod buffer_overflow;
pub mod buffer_type;
mod fields;
pub(super) mod layout;
pub(super) mod subject;

use std::cmp::Reverse;

use finding::{Finding, Location};
use model::Rank;
use record::Process;

use self::subject::Subject;
use super::Explanation;
use crate::scene::{Scene, groups, words};

/// What one sighting shows.
struct Accusation {
    /// Without ranks.
    finding: Finding,
    /// Equal for the sightings of one bug: the call, and what it points at.
    identity: (Option<Location>, Option<Location>, String),
    ranks: Vec<Rank>,
}

fn accuse(subject: &Subject) -> Option<Finding> {
    if subject.sighting.loss.is_some() {
        return buffer_freed::finding(subject);
    }
    // A wrong type is the cause of the overflow that comes with it.
    match (buffer_type::finding(subject).or_else(|| fields::finding(subject)), buffer_overflow::finding(subject)) {
        (Some(mut wrong_type), Some(overflow)) => {
            wrong_type.severity = wrong_type.severity.max(overflow.severity);
            wrong_type.notes.push(overflow.message);
            Some(wrong_type)
        }
        (wrong_type, overflow) => wrong_type.or(overflow),
    }
}

pub(super) fn findings(scene: &Scene) -> Vec<Finding> {
    let with_sightings = scene.job.known().filter(|(_, process)| !process.code.sightings.is_empty());
    let alike: Vec<Vec<(Rank, &Process)>> = groups(with_sightings, |&(_, process)| &*process.code);
    let mut accusations = Vec::new();
    for group in &alike {
        let process = group[0].1;
        for sighting in &process.code.sightings {
            let subject = Subject::new(scene, process, sighting);
            let Some(finding) = accuse(&subject) else { continue };
            let ranks = group.iter().map(|&(rank, _)| rank).collect();
            accusations.push(Accusation { finding, identity: subject.identity(), ranks });
        }
    }
    // The gravest speaks for its bug; and a wrong type for the overflows of its other sightings.
    accusations.sort_by_key(|one| (Reverse(one.finding.severity), one.finding.code != buffer_type::EXPLANATION.code));
    let is_loss = |one: &Accusation| one.finding.code == buffer_freed::EXPLANATION.code;
    let bugs = groups(accusations, |one| (is_loss(one), one.identity.clone()));
    let merged = |mut bug: Vec<Accusation>| {
        let ranks = words::ranks(&bug.iter().flat_map(|one| &one.ranks).copied().collect::<Vec<_>>());
        let Accusation { mut finding, .. } = bug.swap_remove(0);
        finding.places.iter_mut().for_each(|place| place.ranks = ranks.clone());
        Finding { ranks, ..finding }
    };
    bugs.into_iter().map(merged).collect()
}

impl Explanation {
    /// A finding that points at the call, and at where its memory comes from.
    fn about(&self, subject: &Subject, severity: finding::Severity, message: String, label: String) -> Finding {
        let places = std::iter::once(subject.call(label)).chain(subject.origin()).collect();
        Finding { places, ..self.finding(severity, &[], message) }
    }
}
