//! Waits that only their length makes suspicious.

use model::{Matching, Rank, Reading, Stance, WaitGraph};
use record::{Life, Phase, Process, Wait};

use super::{Cause, Diagnosis, Examination, Strength, Stuck, Trouble};

/// The ranks that have waited too long, by what they wait for. Each list is sorted.
struct Waits {
    stances: Vec<Stance>,
    graph: WaitGraph,
    all: Vec<Rank>,
    /// For the library alone.
    matched: Vec<Rank>,
    /// For storage, which may take any time.
    in_files: Vec<Rank>,
    /// For no rank that the recording shows. `MPI_Init` and `MPI_Finalize` are such waits.
    unexplained: Vec<Rank>,
    /// In `MPI_Init`, however briefly.
    in_init: Vec<Rank>,
}

impl Waits {
    fn includes(&self, rank: Rank) -> bool {
        self.all.binary_search(&rank).is_ok()
    }
}

impl Examination<'_, '_> {
    pub(super) fn stall(&self) -> Option<Diagnosis> {
        if !self.model.job.processes().any(|process| self.is_stalled(process)) {
            return None;
        }
        let waits = self.waits();
        if let Some(stuck) = self.likely_deadlock(&waits) {
            Some(stuck.diagnosis(Strength::Doubtful, Trouble::Hung))
        } else if waits.matched.is_empty() {
            self.hold_up(waits)
        } else {
            self.has_had_time(&waits.matched, &waits.stances).then(|| Diagnosis {
                core: waits.matched.clone(),
                cause: Cause::Library(waits.matched),
                trouble: Trouble::Hung,
            })
        }
    }

    fn waits(&self) -> Waits {
        let is_in = |process: &Process, wait| process.recording.threads.iter().any(|thread| thread.wait == wait);
        let in_init = self.ranks(|_, process| is_in(process, Wait::Init) && process.watch.life != Life::Silent);
        let stances = self.likely_stances();
        let graph = WaitGraph::new(self.model, &stances, Reading::Possible);
        let all = self.ranks(|rank, process| {
            let waits = match stances[rank as usize] {
                Stance::Finished => is_in(process, Wait::Finalize),
                stance => stance != Stance::Active,
            };
            (waits || in_init.binary_search(&rank).is_ok()) && self.is_stalled(process)
        });
        let for_no_rank = all.iter().copied().filter(|&rank| !graph.waits(rank));
        let (matched, unexplained): (Vec<Rank>, _) =
            for_no_rank.partition(|&rank| self.is_matched(rank, stances[rank as usize]));
        let (in_files, matched) = matched.into_iter().partition(|&rank| self.is_in_file_call(rank));
        Waits { stances, graph, all, matched, in_files, unexplained, in_init }
    }

    fn likely_deadlock(&self, waits: &Waits) -> Option<Stuck> {
        let is_overdue = |stuck: &Stuck| stuck.core.iter().any(|&rank| waits.includes(rank));
        let find = |reading| Stuck::find(self.model, waits.stances.clone(), reading).filter(is_overdue);
        let mismatch =
            || Stuck::by_mismatch(self.model, waits.stances.clone(), [&waits.matched[..], &waits.in_files].concat());
        find(Reading::Necessary).or_else(mismatch).or_else(|| find(Reading::Possible))
    }

    /// The ranks that are waited for and do not wait themselves, unless for storage.
    fn busy_ranks(&self, waits: &Waits) -> Vec<Rank> {
        // A call whose partners are unknown may be waiting for anyone.
        let mut busy: Vec<Rank> = if waits.unexplained.is_empty() && !waits.all.is_empty() {
            waits.graph.reached_from(&waits.all)
        } else {
            self.model.job.all_ranks().collect()
        };
        busy.retain(|rank| {
            waits.stances[*rank as usize] == Stance::Active && waits.in_init.binary_search(rank).is_err()
        });
        busy.extend(&waits.in_files);
        busy.extend(waits.unexplained.iter().filter(|&&rank| self.is_in_file_call(rank)));
        busy
    }

    /// What holds up a job whose waits form no cycle, and leave the library nothing to do.
    fn hold_up(&self, waits: Waits) -> Option<Diagnosis> {
        let (job, busy) = (self.model.job, self.busy_ranks(&waits));
        let is_suspended =
            |&rank: &Rank| job.process(rank).is_some_and(|process| process.watch.life == Life::Suspended);
        let suspended: Vec<Rank> = busy.iter().copied().filter(is_suspended).collect();
        let (in_finalize, unexplained): (Vec<Rank>, Vec<Rank>) =
            waits.unexplained.iter().partition(|&&rank| waits.stances[rank as usize] == Stance::Finished);
        let diagnosis = |cause, core| Some(Diagnosis { cause, trouble: self.standstill(), core });
        if !suspended.is_empty() && !waits.all.is_empty() {
            diagnosis(Cause::Suspended { culprits: suspended.clone(), waiters: waits.all }, suspended)
        } else if job.processes().any(|process| process.watch.life == Life::Silent) {
            None
        } else if waits.in_init.iter().any(|&rank| waits.includes(rank)) {
            diagnosis(Cause::InInit, waits.in_init)
        } else if !busy.is_empty() {
            self.slowness(busy, waits.all)
        } else if !unexplained.is_empty() {
            diagnosis(Cause::Unexplained(unexplained.clone()), unexplained)
        } else if !in_finalize.is_empty() && job.processes().all(|process| self.has_long_been_in_place(process)) {
            diagnosis(Cause::InFinalize, in_finalize)
        } else {
            None
        }
    }

    fn has_long_been_in_place(&self, process: &Process) -> bool {
        process.watch.unchanged_for >= self.patience() || process.recording.phase == Phase::Finalized
    }

    /// Of the ranks that are waited for, those that talk to others are not at fault.
    fn slowness(&self, mut awaited: Vec<Rank>, mut waiters: Vec<Rank>) -> Option<Diagnosis> {
        let job = self.model.job;
        let is_unobserved =
            |rank| job.process(rank).is_none_or(|process| process.recording.gaps.contains(&record::Gap::Stopped));
        let has_just_arrived =
            |process: &Process| Stance::of(process) != Stance::Active && process.watch.unchanged_for < self.early();
        let is_slow = |process: &Process| {
            self.is_stalled(process)
                && (!has_just_arrived(process) || self.is_spinning(process))
                && process.watch.life != Life::Suspended
        };
        awaited.retain(
            |&rank| if is_unobserved(rank) { !waiters.is_empty() } else { job.process(rank).is_some_and(is_slow) },
        );
        awaited.sort_unstable();
        waiters.retain(|rank| awaited.binary_search(rank).is_err());
        let trouble = if job.all_ranks().any(is_unobserved) { Trouble::Slowed } else { self.standstill() };
        // Ranks may well work alone while others talk.
        let matters = !awaited.is_empty() && (!waiters.is_empty() || trouble == Trouble::Hung);
        let core = if awaited.iter().all(|&rank| is_unobserved(rank)) { waiters.clone() } else { awaited.clone() };
        let cause = match awaited.iter().all(|&rank| job.process(rank).is_some_and(|process| self.is_spinning(process)))
        {
            true => Cause::Spinning { culprits: awaited, waiters },
            false => Cause::Slow { culprits: awaited, waiters },
        };
        matters.then_some(Diagnosis { cause, trouble, core })
    }

    /// Whether only the library has work left for a rank that waits for no other rank.
    fn is_matched(&self, rank: Rank, stance: Stance) -> bool {
        self.model.job.process(rank).is_some_and(|process| {
            let operations = self.model.holding_up(rank, process, stance);
            !operations.is_empty()
                && !process.recording.threads.iter().any(|thread| thread.awaits_unknown || thread.wait == Wait::Opaque)
                && operations
                    .iter()
                    .all(|&operation| self.model.prospect(rank, operation).matching == Matching::Matched)
        })
    }

    /// The library's time counts from when the last party arrived.
    fn has_had_time(&self, matched: &[Rank], stances: &[Stance]) -> bool {
        let job = self.model.job;
        let parties =
            matched.iter().filter_map(|&rank| Some((rank, job.process(rank)?))).flat_map(|(rank, process)| {
                let operations = self.model.holding_up(rank, process, stances[rank as usize]);
                operations.into_iter().filter_map(move |operation| self.model.prospect(rank, operation).parties)
            });
        let parties: rustc_hash::FxHashSet<_> = parties.collect();
        let ranks = parties.iter().flat_map(|need| self.model.ranks(need)).chain(matched);
        ranks.filter_map(|&rank| Some((stances[rank as usize], job.process(rank)?))).all(|(stance, process)| {
            match stance {
                Stance::Polling => self.is_stalled(process),
                _ => self.has_long_been_in_place(process),
            }
        })
    }

    fn is_in_file_call(&self, rank: Rank) -> bool {
        self.model.job.process(rank).is_some_and(|process| {
            let recording = &process.recording;
            let awaited = recording.threads.iter().flat_map(|thread| &thread.awaited);
            let polled = recording.operations.iter().filter(|operation| operation.polled_at.is_some());
            let mut operations = awaited.filter_map(|&index| recording.operations.get(index as usize)).chain(polled);
            operations.any(|operation| model::procedure(process, operation.site).starts_with("MPI_File_"))
        })
    }
}
