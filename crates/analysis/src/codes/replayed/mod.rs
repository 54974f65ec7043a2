//! Findings from the replay of `check`'s call logs.

pub mod message_race;
mod mismatch;
pub mod potential_deadlock;
pub mod ready_send;
pub mod rma_conflict;
pub mod truncation;
pub mod type_mismatch;
pub mod window_bounds;

use std::cell::RefCell;

use finding::{Finding, Place, Severity};
use model::Rank;
use model::replay::{Breach, Clash, Kind, Party, Replay};
use record::log::{Action, Envelope};
use rustc_hash::FxHashMap;

use super::{Explanation, missing_data};
use crate::scene::{Scene, groups, words};

/// How one code words a breach.
struct Wording {
    explanation: Explanation,
    message: String,
    /// For the breach's parties, in order. Those beyond get no place.
    labels: Vec<String>,
    notes: Vec<String>,
    /// It is against the standard, and does no harm here.
    is_mild: bool,
}

impl Wording {
    fn new(explanation: Explanation, message: String, labels: impl Into<Vec<String>>) -> Self {
        Self { explanation, message, labels: labels.into(), notes: Vec::new(), is_mild: false }
    }
}

fn procedure<'a>(scene: &Scene<'_, 'a>, party: &Party) -> &'a str {
    scene.job.process(party.rank).map_or("an MPI call", |process| model::procedure(process, party.call.step.site))
}

fn scope_name(scene: &Scene, party: &Party, scope: record::ScopeId) -> String {
    scene
        .model
        .scopes
        .member(party.rank, scope)
        .map_or("a freed communicator".into(), |member| scene.scope_name(member.scope))
}

/// Such as "to rank 3, tag 0, 8 bytes".
fn envelope(scene: &Scene, party: &Party) -> String {
    let (way, Envelope { scope, peer, tag }, size) = match *party.action() {
        Action::Send { envelope, data, .. } => ("to", envelope, words::bytes(data.bytes)),
        Action::Receive { envelope, .. } | Action::Probe { envelope, .. } => ("from", envelope, None),
        _ => return String::new(),
    };
    let peer = scene.peer_name(scene.model.scopes.member(party.rank, scope), peer);
    format!("{way} {peer}, {}{}", words::tag(tag), size.map(|size| format!(", {size}")).unwrap_or_default())
}

fn wording(scene: &Scene, breach: &Breach) -> Option<Wording> {
    let parties = breach.parties.as_slice();
    Some(match (&breach.kind, parties) {
        (Kind::Message(Clash::Sizes { sent, expected }), [receiver, sender]) => {
            truncation::wording(scene, receiver, sender, *sent, *expected)
        }
        (Kind::Message(clash) | Kind::Amounts { clash: clash @ Clash::Types { .. }, .. }, [receiver, sender]) => {
            type_mismatch::wording(scene, receiver, sender, clash)?
        }
        (Kind::EarlyReadySend, [sender, receiver]) => ready_send::wording(scene, sender, receiver),
        (Kind::Hazard, _) => potential_deadlock::wording(scene, parties, breach.is_sure),
        (Kind::Race(risk), [wildcard, taken, rival, later]) => {
            message_race::wording(scene, risk, [wildcard, taken, rival, later])
        }
        (Kind::OutOfWindow { owner, range, bytes, unit }, [origin]) => {
            window_bounds::wording(scene, origin, *owner, range, *bytes, *unit)
        }
        (Kind::Unattached { owner, range }, [origin]) => window_bounds::unattached(scene, origin, *owner, range),
        (Kind::Conflict { owner, range }, [later, earlier]) => {
            rma_conflict::wording(scene, [later, earlier], *owner, range)
        }
        (kind, [odd, usual]) => mismatch::wording(scene, kind, odd, usual)?,
        _ => return None,
    })
}

fn finding(scene: &Scene, alike: &[&Breach]) -> Option<Finding> {
    let first = alike.iter().find(|breach| breach.is_sure).unwrap_or(&alike[0]);
    let Wording { explanation, message, labels, mut notes, is_mild } = wording(scene, first)?;
    let ranks: Vec<Rank> = alike.iter().flat_map(|breach| &breach.parties).map(|party| party.rank).collect();
    let severity = if first.is_sure && !is_mild { Severity::Error } else { Severity::Warning };
    let place = |(party, label): (&Party, String)| -> Option<Place> {
        let (process, site) = (scene.job.process(party.rank)?, party.call.step.site);
        Some(match party.action() {
            Action::Direct(_) => Place {
                ranks: words::ranks(&[party.rank]),
                ..scene.observed_place(&process.code.modules, &process.code.sites.get(site as usize)?.frames, label)
            },
            _ => scene.place([party.rank], process, site, label),
        })
    };
    let others: Vec<Rank> =
        ranks.iter().copied().filter(|&rank| first.parties.iter().all(|party| party.rank != rank)).collect();
    notes.extend((!others.is_empty()).then(|| format!("likewise on {}", words::ranks(&others))));
    Some(Finding {
        places: first.parties.iter().zip(labels).filter_map(place).collect(),
        notes,
        ..explanation.finding(severity, &ranks, message)
    })
}

/// One for each bug, whatever its count of ranks.
pub fn findings(scene: &Scene, replay: &Replay, deadlocked: &[Rank]) -> Vec<Finding> {
    // An optimiser may copy a line, and a helper has many callers.
    let known = RefCell::new(FxHashMap::default());
    let bug = |breach: &&Breach| {
        let line = |party: &Party| {
            let (process, site) = (scene.job.process(party.rank)?, party.call.step.site);
            let find = || {
                scene
                    .position(process, site)
                    .map(|line| (line.file.or(line.module), line.line.map(u64::from).or(line.address)))
            };
            known.borrow_mut().entry(model::site_key(process, site)).or_insert_with(find).clone()
        };
        let is_race = matches!(breach.kind, Kind::Race(_));
        let mut lines: Vec<_> = breach.parties.iter().take(if is_race { 1 } else { usize::MAX }).map(line).collect();
        lines.sort_unstable();
        lines.dedup();
        (std::mem::discriminant(&breach.kind), lines)
    };
    let mut lost_races = replay.lost_races();
    lost_races.retain(|race| deadlocked.binary_search(&race.parties[0].rank).is_ok());
    let mut breaches: Vec<&Breach> = lost_races.iter().chain(replay.breaches.iter()).collect();
    // The worst that a wildcard risks stands for the rest.
    breaches.sort_by_key(|breach| matches!(breach.kind, Kind::Race(model::replay::Risk::UnknownSender)));
    let mut findings: Vec<Finding> = groups(breaches, bug).iter().filter_map(|alike| finding(scene, alike)).collect();

    let gap = |severity, ranks: Vec<Rank>, what: &str| {
        (!ranks.is_empty()).then(|| {
            missing_data::EXPLANATION.finding(severity, &ranks, format!("on {}, {what}", words::ranks(&ranks)))
        })
    };
    let cut = "the call log is cut short: later calls were not checked for types, collective arguments, potential deadlocks, \
               races and window accesses across ranks";
    findings.extend(gap(Severity::Warning, replay.cut_short().collect(), cut));
    let unordered =
        "threads or links to other worlds hide the order of calls: potential deadlocks and races were not sought there";
    findings.extend(gap(Severity::Note, replay.unordered().collect(), unordered));
    findings
}
