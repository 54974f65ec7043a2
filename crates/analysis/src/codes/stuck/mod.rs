//! Hangs that are the program's: the evidence and the verdict that their codes share.

pub mod collective_mismatch;
mod culprits;
pub mod deadlock;
pub mod early_finalize;
pub mod endless_poll;
mod instead;
mod near_miss;
pub mod unsafe_order;

use std::collections::BTreeSet;

use finding::{Certainty, Finding, Place, Severity, Verdict, VerdictKind};
use model::{Divergence, Matching, Rank, Reading, Stance};
use mpi_api::modules::{Owner, owner};
use record::{OperationKind, SiteId};

use self::near_miss::NearMiss;
use super::{Explanation, MOST_GROUPS, Story, asides, likely, unreceived_message};
use crate::diagnosis::{Strength, Stuck};
use crate::scene::{Pending, Scene, groups, words};
use crate::threads;

/// Of the ranks at one line, this many get a label of their own.
const LABELS_PER_LINE: usize = 2;

/// What is known of a hang.
struct Case<'s, 'm, 'a> {
    scene: &'s Scene<'m, 'a>,
    stuck: &'s Stuck,
    /// The operations that hold the core, by call site.
    reasons: Vec<Vec<Pending<'a>>>,
    divergence: Option<Divergence>,
    near_misses: Vec<NearMiss<'m, 'a>>,
}

/// How one code words a hang.
struct Wording {
    explanation: Explanation,
    message: String,
    next: String,
}

pub(super) fn tell(scene: &Scene, stuck: &Stuck) -> Story {
    let reasons = stuck.core.iter().flat_map(|&rank| {
        stuck.reasons(scene.model, rank).into_iter().filter_map(move |index| scene.pending(rank, index))
    });
    let mut reasons =
        groups(reasons, |pending| (model::site_key(pending.process, pending.operation.site), scene.scope(*pending)));
    // A message says more than the collective in which the others wait for it.
    reasons.sort_by_key(|group| (group[0].operation.kind == OperationKind::Collective, group.len()));
    let near_misses = near_miss::find(scene, &reasons);
    let case = Case { scene, stuck, reasons, divergence: stuck.divergence(scene.model), near_misses };

    let Wording { explanation, message, next } = collective_mismatch::wording(&case)
        .or_else(|| endless_poll::wording(&case))
        .or_else(|| early_finalize::wording(&case))
        .or_else(|| unsafe_order::wording(&case))
        .unwrap_or_else(|| deadlock::wording(&case));
    let culprits = culprits::of(&case);
    let severity = if stuck.strength == Strength::Doubtful { Severity::Warning } else { Severity::Error };
    let ranks = [stuck.core.as_slice(), &stuck.finished, &culprits].concat();
    let finding =
        Finding { places: case.places(), notes: case.notes(), ..explanation.finding(severity, &ranks, message) };

    let (certainty, reason) = match stuck.strength {
        Strength::Proven => (Certainty::Proven, "your program, proven: no MPI library could complete these calls"),
        Strength::Firm => (Certainty::Likely, "likely your program: MPI does not promise to complete these calls"),
        Strength::Doubtful => {
            (Certainty::Likely, "likely your program: its ranks wait for calls that none of them is making")
        }
    };
    let is_narrow = culprits.len() < scene.job.ranks.len();
    let summary = if is_narrow { format!("{reason}; start with {}", words::ranks(&culprits)) } else { reason.into() };
    let next = match case.near_misses.first().and_then(|miss| miss.advice(scene)) {
        // The send that is held up may be meant for a later receive.
        Some(advice) if explanation.code == unsafe_order::EXPLANATION.code => {
            format!("{advice}; if they are right, {next}")
        }
        advice => advice.unwrap_or(next),
    };
    Story { finding, verdict: Verdict { certainty, ..likely(VerdictKind::Application, &culprits, summary, next) } }
}

fn is_lock(pending: Pending) -> bool {
    matches!(pending.operation.kind, OperationKind::SharedLock | OperationKind::ExclusiveLock)
}

/// Whether it may be a call that a Python reduction makes, and that its author never wrote.
fn is_made_by_mpi4py(scene: &Scene, pending: Pending) -> bool {
    let Pending { rank, process, operation, .. } = pending;
    let is_duplicate = |site| model::procedure(process, site) == "MPI_Comm_dup";
    let member = scene.model.scopes.member(rank, operation.scope);
    process.code.modules.iter().any(|module| owner(module.file_name()) == Owner::Mpi4py)
        && (is_duplicate(operation.site) || member.is_some_and(|member| is_duplicate(member.view.created_at)))
}

impl Case<'_, '_, '_> {
    fn is_polling(&self, rank: Rank) -> bool {
        self.stuck.stances[rank as usize] == Stance::Polling
    }

    fn label(&self, pending: Pending, group: &[Rank]) -> String {
        let (scene, prospect) = (self.scene, self.scene.prospect(pending));
        let is_window = scene
            .scope(pending)
            .is_some_and(|scope| scene.model.scopes.get(scope).sample.1.kind == record::ScopeKind::Window);
        let outcome = match pending.operation.kind {
            _ if prospect.matching != Matching::Unmatched => "has not completed".into(),
            OperationKind::Collective => {
                let mut absent = prospect.possible.map_or(Vec::new(), |need| scene.model.ranks(&need).to_vec());
                absent.retain(|rank| !group.contains(rank));
                format!("not made by {}", words::ranks(&absent))
            }
            OperationKind::SharedLock | OperationKind::ExclusiveLock => "not granted".into(),
            _ if is_window => "not called".into(),
            OperationKind::PartitionedSend => "cannot complete".into(),
            _ if model::is_send(pending.operation) => "no receive for it".into(),
            _ => "not sent".into(),
        };
        format!("{}: {outcome}", scene.describe(pending))
    }

    /// Collectives have one label for all their ranks; messages differ from rank to rank.
    fn waits_at_one_line(&self, group: &[Pending]) -> Vec<Place> {
        let place = |ranks: &[Rank], pending: Pending, label| {
            self.scene.place(ranks.iter().copied(), pending.process, pending.operation.site, label)
        };
        let alike = groups(group.iter().copied(), |pending| match pending.operation.kind {
            OperationKind::Collective => (None, pending.operation.ordinal, pending.operation.peer),
            _ => (Some(pending.rank), 0, 0),
        });
        let ranks = |group: &[Pending]| group.iter().map(|pending| pending.rank).collect::<Vec<_>>();
        let mut places: Vec<Place> = alike
            .iter()
            .take(LABELS_PER_LINE)
            .map(|group| place(&ranks(group), group[0], self.label(group[0], &ranks(&group[..1]))))
            .collect();
        if let [first, ..] = &alike[places.len()..] {
            places.push(place(&ranks(&alike[places.len()..].concat()), first[0], "likewise".into()));
        }
        places
    }

    fn lock_holders(&self, lock: Pending) -> Vec<Place> {
        let scene = self.scene;
        let holders = scene.prospect(lock).possible.map_or(Vec::new(), |need| scene.model.ranks(&need).to_vec());
        let is_rival = |other: &Pending| {
            model::conflict(lock.operation, other.operation) && scene.scope(*other) == scene.scope(lock)
        };
        let held = holders
            .into_iter()
            .filter(|&holder| holder != lock.rank)
            .filter_map(|holder| scene.all_pending(holder).find(is_rival));
        held.take(1)
            .map(|held| {
                scene.place(
                    [held.rank],
                    held.process,
                    held.operation.site,
                    format!("{}: still held", scene.describe(held)),
                )
            })
            .collect()
    }

    /// Where else the program handles an operation: it tests it, waits for it, or starts it if it is persistent.
    fn other_calls_on(&self, pending: Pending) -> Vec<Place> {
        let Pending { rank, process, index, operation } = pending;
        let (recording, procedure) = (&process.recording, |site| model::procedure(process, site));
        let waits = recording.threads.iter().filter(|thread| thread.awaited.contains(&index)).map(|thread| thread.site);
        let is_start =
            |site: &SiteId| procedure(operation.site).ends_with("_init") && procedure(*site).starts_with("MPI_Start");
        let starts = recording.history.iter().map(|call| call.site).filter(is_start);
        let sites: BTreeSet<SiteId> = waits.chain(operation.polled_at).chain(starts).collect();
        let place = |site| Place { aside: true, ..self.scene.place([rank], process, site, procedure(site).into()) };
        sites.into_iter().filter(|&site| site != operation.site).map(place).collect()
    }

    fn places(&self) -> Vec<Place> {
        let (scene, stuck) = (self.scene, self.stuck);
        let mut places =
            self.divergence.as_ref().map_or(Vec::new(), |divergence| collective_mismatch::places(scene, divergence));
        let is_told = |pending: &Pending| {
            let divergence =
                self.divergence.as_ref().filter(|divergence| Some(divergence.scope) == scene.scope(*pending));
            pending.operation.kind == OperationKind::Collective
                && divergence.is_some_and(|divergence| {
                    divergence.ordinals == (pending.operation.ordinal..=pending.operation.ordinal)
                })
        };
        for (index, group) in
            self.reasons.iter().filter(|group| !group.iter().all(is_told)).take(MOST_GROUPS).enumerate()
        {
            places.extend(self.waits_at_one_line(group));
            if index == 0 {
                let is_shown = |miss: &&NearMiss| self.reasons.iter().any(|group| miss.is_sent_by(scene, group[0]));
                places.extend(
                    self.near_misses.iter().filter(|miss| !is_shown(miss)).filter_map(|miss| miss.place(scene)),
                );
            }
            if is_lock(group[0]) {
                places.extend(group.iter().take(LABELS_PER_LINE).flat_map(|&lock| self.lock_holders(lock)));
            }
        }
        places.extend(self.reasons.first().map(|group| instead::places(self, group[0])).unwrap_or_default());
        let finished = scene.alike(stuck.finished.iter().copied());
        places.extend(
            finished
                .iter()
                .take(MOST_GROUPS)
                .filter_map(|group| scene.whereabouts(group, "will make no more MPI calls".into())),
        );
        places.extend(self.reasons.iter().take(MOST_GROUPS).flat_map(|group| self.other_calls_on(group[0])));
        places.extend(asides(scene, &[stuck.core.as_slice(), &stuck.bystanders].concat()));
        places
    }

    fn notes(&self) -> Vec<String> {
        let (scene, stuck) = (self.scene, self.stuck);
        let mut notes: Vec<String> = self.near_misses.iter().take(1).map(|miss| miss.note(scene)).collect();
        notes.extend(self.divergence.as_ref().and_then(|divergence| collective_mismatch::note(scene, divergence)));
        notes.extend(deadlock::cycle(self));
        if self.reasons.iter().any(|group| is_made_by_mpi4py(scene, group[0])) {
            notes.push(
                "mpi4py's `allreduce` and its kin duplicate the communicator once, and send messages on the copy"
                    .into(),
            );
        }
        notes.extend(unreceived_message::beyond_the_sketch(scene));
        let involved = [stuck.core.as_slice(), &stuck.finished].concat();
        let companion = scene
            .known(&involved)
            .find_map(|(rank, process)| Some((rank, process, threads::companions(process).first()?.1)));
        if stuck.core.iter().any(|&rank| self.is_polling(rank)) {
            notes.push("no proof: a polling loop may have another way out".into());
        } else if let Some((rank, process, thread)) = companion.filter(|_| stuck.strength == Strength::Doubtful) {
            let path = process
                .stacks
                .as_deref()
                .map(|stacks| scene.thread_path(process, stacks, thread).lines)
                .unwrap_or_default();
            let place =
                path.first().map(|line| format!(" in {}", line.function.clone().unwrap_or_else(|| line.to_string())));
            notes.push(if thread.frames.is_empty() && threads::call_of(process, thread.tid).is_some() {
                format!("no proof: rank {rank}'s stack is unknown, and a callback of MPI_Finalize may yet call MPI")
            } else {
                format!("no proof: rank {rank} has another thread{} that may yet call MPI", place.unwrap_or_default())
            });
        } else if stuck.reading == Reading::Possible && stuck.strength == Strength::Firm {
            notes.push("no proof: another MPI library, or less data, might let it pass".into());
        }
        notes
    }
}
