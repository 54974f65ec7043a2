//! A job's state in the reader's terms: source lines, names and phrases.

mod activities;
pub mod paths;
pub mod stacks;
pub mod words;

use std::hash::Hash;

use finding::Occasion;
use model::{Job, Model, Rank, Stance};
use record::{Operation, Process};
use rustc_hash::FxHashMap;
use symbols::Symbolizer;

use crate::diagnosis::Examination;

pub struct Scene<'m, 'a> {
    pub job: &'a Job,
    pub model: &'m Model<'a>,
    pub occasion: Occasion,
    pub stall: std::time::Duration,
    /// Each rank's at this moment.
    stances: Vec<Stance>,
    pub symbols: &'m Symbolizer,
}

/// One rank's operation.
#[derive(Clone, Copy)]
pub struct Pending<'a> {
    pub rank: Rank,
    pub process: &'a Process,
    pub index: u32,
    pub operation: &'a Operation,
}

impl<'m, 'a> Scene<'m, 'a> {
    pub fn new(examination: &Examination<'m, 'a>, symbols: &'m Symbolizer) -> Self {
        let (model, job) = (examination.model, examination.model.job);
        let stance = |rank| job.process(rank).map_or(Stance::Active, |process| examination.stance_now(process));
        let stances = job.all_ranks().map(stance).collect();
        Self { job, model, occasion: examination.occasion, stall: examination.stall, stances, symbols }
    }

    pub fn known<'r>(&self, ranks: &'r [Rank]) -> impl Iterator<Item = (Rank, &'a Process)> + use<'a, 'r> {
        let job = self.job;
        ranks.iter().filter_map(move |&rank| Some((rank, job.process(rank)?)))
    }

    pub fn pending(&self, rank: Rank, index: u32) -> Option<Pending<'a>> {
        let process = self.job.process(rank)?;
        Some(Pending { rank, process, index, operation: process.recording.operations.get(index as usize)? })
    }

    pub fn all_pending(&self, rank: Rank) -> impl Iterator<Item = Pending<'a>> {
        (0..).map_while(move |index| self.pending(rank, index)).filter(|pending| !pending.operation.idle)
    }

    /// The operations that may be why a rank does not go on.
    pub fn holding_up(&self, rank: Rank) -> Vec<Pending<'a>> {
        let indices =
            self.job.process(rank).map(|process| self.model.holding_up(rank, process, self.stances[rank as usize]));
        indices.into_iter().flatten().filter_map(|index| self.pending(rank, index)).collect()
    }

    pub fn prospect(&self, pending: Pending) -> &'m model::Prospect {
        self.model.prospect(pending.rank, pending.index)
    }

    /// The rank of the job that an operation names.
    pub fn peer(&self, pending: Pending) -> Option<Rank> {
        self.model.scopes.peer(self.model.scopes.member(pending.rank, pending.operation.scope)?, pending.operation.peer)
    }

    pub fn scope(&self, pending: Pending) -> Option<model::ScopeIndex> {
        self.model.scopes.member(pending.rank, pending.operation.scope).map(|member| member.scope)
    }

    /// "rank 3"; or, without MPI, "the program".
    pub fn who(&self, ranks: &[Rank]) -> String {
        if self.job.is_without_mpi() { "the program".into() } else { words::ranks(ranks).to_string() }
    }

    /// The longest that any of these ranks has gone without progress, as text.
    pub fn waited(&self, ranks: &[Rank]) -> String {
        words::duration(self.known(ranks).map(|(_, process)| process.watch.no_progress_for).max().unwrap_or_default())
    }
}

/// Sorts items into groups, in the order of each group's first item.
pub fn groups<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut by_key) = (Vec::<Vec<T>>::new(), FxHashMap::default());
    for item in items {
        let index = *by_key.entry(key(&item)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(item);
    }
    groups
}
