//! What each rank is doing, with ranks that do the same thing in one group.

use finding::{Activity, Event, Location, Place, counted};
use model::{Matching, Rank, Stance};
use record::{Call, Life, OperationKind, Phase, Process, SiteId, Stacks, ThreadStack, ThreadState, Wait};
use rustc_hash::FxHashSet;

use super::stacks::{signature, state_words};
use super::{Scene, groups, words};
use crate::diagnosis::{End, failure};
use crate::threads;

/// Further groups are not told apart, since each costs a look into the debug information.
const MOST_GROUPS: usize = 256;
const MOST_EVENTS: usize = 16;
/// The largest group in which each rank's own wait is told.
const MOST_SINGLED_OUT: usize = 8;

/// Where a rank is.
#[derive(Clone, Copy)]
enum Spot<'a> {
    Call(SiteId),
    Polling(SiteId),
    Thread(&'a Stacks, &'a ThreadStack),
    /// Outside MPI, with no stack: the last call that it made.
    After(SiteId),
    Unknown,
}

impl<'a> Scene<'_, 'a> {
    fn spot(&self, rank: Rank) -> Spot<'a> {
        let Some(process) = self.job.process(rank) else { return Spot::Unknown };
        let recording = &process.recording;
        let call = recording.threads.iter().find(|thread| thread.wait != Wait::Outside);
        let polled = recording.operations.iter().find_map(|operation| operation.polled_at);
        let stacks = super::stacks::of(process);
        let has_crashed = failure::of(rank, process).is_some_and(|failure| failure.is_own() && !failure.in_mpi);
        let thread = stacks.and_then(|stacks| {
            if has_crashed { stacks.threads.first() } else { threads::telling_thread(process, stacks) }
        });
        match (self.stances[rank as usize], call, polled, stacks.zip(thread)) {
            _ if recording.abort.is_some() => recording.abort.map_or(Spot::Unknown, |abort| Spot::Call(abort.site)),
            (.., Some((stacks, thread))) if has_crashed => Spot::Thread(stacks, thread),
            (Stance::Polling, _, Some(site), _) => Spot::Polling(site),
            (Stance::Active, Some(_), _, Some((stacks, thread)))
                if threads::company(process) == threads::Company::Working =>
            {
                Spot::Thread(stacks, thread)
            }
            (_, Some(call), ..) => Spot::Call(call.site),
            (.., Some((stacks, thread)))
                if recording.phase != Phase::Finalized || process.watch.life == Life::Alive =>
            {
                Spot::Thread(stacks, thread)
            }
            _ => recording.threads.first().map_or(Spot::Unknown, |thread| Spot::After(thread.site)),
        }
    }

    /// Ranks that do the same thing, in the order given.
    pub fn alike(&self, ranks: impl IntoIterator<Item = Rank>) -> Vec<Vec<Rank>> {
        groups(ranks, |&rank| {
            let process = self.job.process(rank)?;
            let spot = self.spot(rank);
            let place = match spot {
                Spot::Call(site) | Spot::Polling(site) | Spot::After(site) => model::site_key(process, site),
                Spot::Thread(stacks, thread) => signature(process, stacks, thread),
                Spot::Unknown => 0,
            };
            Some((std::mem::discriminant(&spot), place, self.life_words(rank, process), process.recording.phase as u8))
        })
    }

    fn life_words(&self, rank: Rank, process: &Process) -> Option<String> {
        let end = failure::of(rank, process).map(|failure| failure.end);
        Some(match (process.watch.life, end) {
            (Life::Alive, _) | (_, Some(End::Abort)) => return None,
            (Life::Suspended, _) if process.watch.hold.is_some() => super::stacks::HELD.into(),
            (Life::Suspended, _) => "suspended".into(),
            (Life::Silent, _) => "last seen".into(),
            (_, Some(End::Crash { signal })) => format!("crashed with {}", words::signal(signal)),
            (_, Some(End::Exit { status })) => format!("exited with status {status}"),
            (_, None) if process.recording.phase == Phase::Finalized => "exited".into(),
            _ => "ended".into(),
        })
    }

    /// Such as "in MPI_Allreduce on MPI_COMM_WORLD" or "computing".
    pub fn doing(&self, rank: Rank) -> String {
        let Some(process) = self.job.process(rank) else { return "not observed".into() };
        let life = self.life_words(rank, process);
        let doing = match self.spot(rank) {
            Spot::Call(site) => {
                let collective = self
                    .holding_up(rank)
                    .into_iter()
                    .find(|pending| pending.operation.kind == OperationKind::Collective);
                let on = collective
                    .and_then(|pending| self.scope(pending))
                    .map(|scope| format!(" on {}", self.scope_name(scope)));
                format!("in {}{}", model::procedure(process, site), on.unwrap_or_default())
            }
            Spot::Polling(site) => format!("polling in {}", model::procedure(process, site)),
            Spot::Thread(..)
                if process.watch.hold.is_some()
                    || failure::of(rank, process).is_some_and(|failure| failure.is_own()) =>
            {
                return life.unwrap_or_default();
            }
            Spot::Thread(stacks, thread) if life.is_some() => format!("while {}", state_words(stacks, thread)),
            Spot::Thread(stacks, thread) if process.recording.phase == Phase::Finalized => {
                format!("{} after MPI_Finalize", state_words(stacks, thread))
            }
            Spot::Thread(stacks, thread) => state_words(stacks, thread).into(),
            Spot::After(site) if process.recording.phase == Phase::Finalized => {
                format!("after {}", model::procedure(process, site))
            }
            Spot::After(site) => format!("outside MPI, after {}", model::procedure(process, site)),
            Spot::Unknown => "outside MPI".into(),
        };
        life.map_or(doing.clone(), |life| format!("{life} {doing}"))
    }

    /// Where a group of [`Self::alike`] is.
    pub fn whereabouts(&self, group: &[Rank], label: String) -> Option<Place> {
        let (rank, process) = self.known(group).next()?;
        Some(match self.spot(rank) {
            Spot::Call(site) | Spot::Polling(site) | Spot::After(site) => {
                self.place(group.iter().copied(), process, site, label)
            }
            Spot::Thread(stacks, thread) => self.thread_place(group, process, stacks, thread, label),
            Spot::Unknown => return None,
        })
    }

    /// The places of a rank's threads besides its [`Self::whereabouts`], which may only be waiting for them.
    pub fn other_threads(&self, rank: Rank) -> Vec<Place> {
        let (Some(process), Spot::Thread(stacks, shown)) = (self.job.process(rank), self.spot(rank)) else {
            return Vec::new();
        };
        let place = |group: &Vec<&ThreadStack>| {
            let label = format!("{}: {}", counted(group.len() as u64, "other thread"), state_words(stacks, group[0]));
            let place = self.thread_place(&[rank], process, stacks, group[0], label);
            // Beside a thread that works, those that wait are no news.
            Place { aside: shown.state != ThreadState::Futex, ..place }
        };
        let mut alike = groups(threads::own_threads(process, stacks), |thread| signature(process, stacks, thread));
        alike.retain(|group| group.iter().all(|thread| thread.tid != shown.tid));
        alike.iter().map(place).filter(|place| !place.path.is_empty()).collect()
    }

    fn path(&self, rank: Rank, process: &Process) -> Vec<Location> {
        match self.spot(rank) {
            Spot::Call(site) | Spot::Polling(site) | Spot::After(site) => self.site_path(process, site),
            Spot::Thread(stacks, thread) => {
                let path = self.thread_path(process, stacks, thread);
                path.callee.into_iter().chain(path.lines).collect()
            }
            Spot::Unknown => Vec::new(),
        }
    }

    pub fn awaited_by(&self, group: &[Rank]) -> Vec<Rank> {
        let mut needs = FxHashSet::default();
        for &rank in group {
            let prospects: Vec<_> = self.holding_up(rank).into_iter().map(|pending| self.prospect(pending)).collect();
            needs.extend(prospects.iter().filter_map(|prospect| prospect.possible));
            if prospects.iter().all(|prospect| prospect.matching == Matching::Matched) {
                needs.extend(
                    prospects
                        .iter()
                        .filter_map(|prospect| prospect.parties)
                        .filter(|need| matches!(need, model::Need::One(_))),
                );
            }
        }
        let is_itself = |need: &model::Need, rank: &Rank| matches!(need, model::Need::AnyOf(_)) && group == [*rank];
        let ranks =
            needs.iter().flat_map(|need| self.model.ranks(need).iter().filter(move |rank| !is_itself(need, rank)));
        ranks.copied().collect::<finding::Ranks>().to_vec()
    }

    pub fn activities(&self, culprits: &[Rank]) -> Vec<Activity> {
        let others = self.job.all_ranks().filter(|rank| culprits.binary_search(rank).is_err());
        let mut groups = [self.alike(culprits.iter().copied()), self.alike(others)].concat();
        let rest = groups.split_off(MOST_GROUPS.min(groups.len())).concat();
        let rest = (!rest.is_empty()).then(|| Activity {
            ranks: words::ranks(&rest),
            doing: "in yet other places".into(),
            ..Activity::default()
        });
        groups.iter().map(|group| self.activity(group)).chain(rest).collect()
    }

    fn activity(&self, group: &[Rank]) -> Activity {
        let activity = Activity { ranks: words::ranks(group), doing: self.doing(group[0]), ..Activity::default() };
        let Some((rank, process)) = self.known(group).next() else { return activity };
        let event = |text, site| Event { text, location: self.position(process, site) };
        // Programs that never wait for their sends have thousands that are long done.
        let awaited: FxHashSet<u32> = model::awaited_by(process, self.stances[rank as usize]).into_iter().collect();
        let is_open = |pending: &super::Pending| {
            let prospect = self.prospect(*pending);
            let is_delivered = model::is_send(pending.operation)
                && prospect.matching == Matching::Matched
                && prospect.message.is_none();
            !is_delivered || awaited.contains(&pending.index)
        };
        let pending: Vec<_> = self.all_pending(rank).filter(is_open).collect();
        let describe = |pending: super::Pending| match pending.operation.kind {
            OperationKind::Collective => {
                format!("{}, {}", model::procedure(process, pending.operation.site), self.describe(pending))
            }
            _ => self.describe(pending),
        };
        let idle = self.known(group).map(|(_, process)| process.watch.no_progress_for).min().unwrap_or_default();
        Activity {
            path: self.path(rank, process),
            waits_for: words::ranks(&self.awaited_by(group)),
            each_waits_for: match group.len() {
                2..=MOST_SINGLED_OUT => {
                    activity.ranks.iter().map(|&rank| words::ranks(&self.awaited_by(&[rank]))).collect()
                }
                _ => Vec::new(),
            },
            seconds_without_progress: if process.recording.phase == Phase::Finalized {
                0.0
            } else {
                idle.as_secs_f64()
            },
            pending: pending
                .iter()
                .take(MOST_EVENTS)
                .map(|&pending| event(describe(pending), pending.operation.site))
                .collect(),
            more_pending: pending.len().saturating_sub(MOST_EVENTS) as u32,
            recent: recent(process)
                .map(|(call, receives)| event(self.describe_call(rank, process, call, receives), call.site))
                .collect(),
            ..activity
        }
    }
}

/// Each with whether it receives. `MPI_Sendrecv` has two entries, of which the second does.
fn recent(process: &Process) -> impl Iterator<Item = (&Call, bool)> {
    let mut is_second = false;
    let calls = process.recording.history.iter().rev().take(MOST_EVENTS).map(|call| {
        let name = model::procedure(process, call.site).to_lowercase();
        is_second = name.contains("sendrecv") && !is_second;
        (call, is_second || !name.contains("send") && (name.contains("recv") || name.contains("probe")))
    });
    calls.collect::<Vec<_>>().into_iter().rev()
}
