//! What the race detector has observed, as one finding for each problem.

mod accesses;
pub mod buffer_race;
pub mod data_race;
mod element;
mod fix;
pub mod lock_order;
mod locks;
mod memory;
mod moved;
pub mod not_covered;
#[cfg(test)]
mod tests;
pub mod thread_deadlock;
pub mod thread_stall;

use std::collections::BTreeSet;

use finding::{Finding, Location, Place, Severity};
use model::Rank;
use record::races::{Event, Observation};
use record::{Frame, Module};

use super::MOST_GROUPS;
use crate::scene::{Scene, groups, words};

/// A code and its places, whichever threads, ranks and instructions have shown them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Problem(String, Vec<Line>);

/// A file and a line; or else a module and an address.
type Line = (Option<String>, Option<u64>);

fn line_of(location: &Location) -> Line {
    match location.line {
        Some(line) => (location.file.clone(), Some(line.into())),
        None => (location.module.clone(), location.address),
    }
}

/// That of the innermost parallel region whose text holds the line.
fn directive_of(scene: &Scene, line: &Location) -> Option<Location> {
    let outline = scene.symbols.outline(line)?;
    let region = outline.constructs_around(line.line?).find(|construct| construct.starts_threads())?;
    Some(scene.symbols.beside(line, *region.lines.start()))
}

/// If the one caller of a line is the directive of the region around it, that tells nothing.
fn place_of(scene: &Scene, modules: &[Module], frames: &[Frame], label: String) -> Place {
    let mut place = scene.observed_place(modules, frames, label);
    if matches!(&place.path[..], [line, caller] if line.file == caller.file && directive_of(scene, line).is_some()) {
        place.path.pop();
    }
    place
}

/// `None` unless the finding is about a race or an order of locks.
pub fn problem(finding: &Finding) -> Option<Problem> {
    let places = match finding.code.as_str() {
        code if code == lock_order::EXPLANATION.code => finding.places.len(),
        code if [data_race::EXPLANATION.code, buffer_race::EXPLANATION.code].contains(&code) => 2,
        _ => return None,
    };
    let firsts = finding.places.iter().take(places).map(|place| place.path.first());
    let mut lines: Vec<Line> = firsts.map(|first| first.map(line_of).unwrap_or_default()).collect();
    lines.sort_unstable();
    Some(Problem(finding.code.clone(), lines))
}

pub fn is_data_race(finding: &Finding) -> bool {
    finding.code == data_race::EXPLANATION.code && finding.severity == Severity::Error
}

/// What one observation shows. Its finding has no ranks.
#[derive(Default)]
struct Told {
    finding: Finding,
    /// Of several about one problem, the highest of the gravest speaks.
    knowledge: u8,
    /// The one that the finding names comes first.
    variables: Vec<String>,
    /// The statements from which an optimiser has made the accesses.
    statements: Vec<Place>,
}

fn tell(scene: &Scene, event: &Event, modules: &[Module]) -> Option<Told> {
    match event {
        Event::Race(race) if race.accesses.iter().any(accesses::is_mpis) => buffer_race::tell(scene, race, modules),
        Event::Race(race) => data_race::tell(scene, race, modules),
        Event::Inversion(cycle) => {
            Some(Told { finding: lock_order::finding(scene, cycle, modules), ..Told::default() })
        }
        Event::Deadlock(_) | Event::Uncovered { .. } => None,
    }
}

fn with_ranks(mut finding: Finding, ranks: &[Rank]) -> Finding {
    finding.ranks = words::ranks(ranks);
    finding.places.iter_mut().for_each(|place| place.ranks = finding.ranks.clone());
    finding
}

pub(super) fn findings(scene: &Scene) -> Vec<Finding> {
    let all =
        scene.job.known().flat_map(|(rank, process)| process.code.observations.iter().map(move |one| (rank, one)));
    let distinct: Vec<(Vec<Rank>, &Observation)> = groups(all, |&(_, observation)| observation)
        .into_iter()
        .map(|same| (same.iter().map(|&(rank, _)| rank).collect(), same[0].1))
        .collect();
    let told = distinct.iter().filter_map(|(ranks, one)| Some((ranks, tell(scene, &one.event, &one.modules)?)));
    let merged = |alike: Vec<(&Vec<Rank>, Told)>| {
        let ranks: Vec<Rank> = alike.iter().flat_map(|(ranks, _)| ranks.iter().copied()).collect();
        let mut others: BTreeSet<String> = alike.iter().flat_map(|(_, told)| told.variables.clone()).collect();
        let statements: Vec<Place> = alike.iter().flat_map(|(_, told)| told.statements.clone()).collect();
        let (_, mut best) = alike.into_iter().rev().max_by_key(|(_, told)| (told.finding.severity, told.knowledge))?;
        moved::add(&mut best.finding.places, best.statements.into_iter().chain(statements));
        others.retain(|other| best.variables.first().is_some_and(|own| own != other));
        let others: Vec<String> = others.iter().take(MOST_GROUPS).map(|name| format!("`{name}`")).collect();
        best.finding
            .notes
            .extend((!others.is_empty()).then(|| format!("these lines also race on {}", others.join(", "))));
        Some(with_ranks(best.finding, &ranks))
    };
    let mut findings: Vec<Finding> =
        groups(told, |(_, told)| problem(&told.finding)).into_iter().filter_map(merged).collect();
    // The order of discovery changes from run to run.
    findings.sort_by_cached_key(|finding| problem(finding).map(|Problem(_, lines)| lines));
    findings.extend(not_covered::findings(scene, &distinct));
    findings
}
