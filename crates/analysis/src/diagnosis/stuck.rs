//! Ranks that wait for each other, or for ranks that have finished.

use model::{Disagreement, Divergence, Job, Matching, Model, Rank, Reading, ScopeIndex, Stance, WaitGraph};
use record::{Life, OperationKind, Phase, Wait};

use super::{Cause, Diagnosis, Trouble};

/// Comparing a scope's members costs their histories, so only this many scopes are compared.
const COMPARED_SCOPES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// No library could go on.
    Proven,
    /// The program is wrong, though a library with more buffers might go on.
    Firm,
    /// A rank may stop polling, a thread may wake, or the recording lacks something.
    Doubtful,
}

pub struct Stuck {
    pub stances: Vec<Stance>,
    pub strength: Strength,
    /// Whether buffering could release it.
    pub reading: Reading,
    /// The ranks at the root of the trouble that wait: on a cycle, or directly for a finished rank.
    pub core: Vec<Rank>,
    /// The finished ranks that are waited for.
    pub finished: Vec<Rank>,
    /// The other ranks that cannot go on.
    pub bystanders: Vec<Rank>,
    graph: WaitGraph,
}

impl Stuck {
    pub(super) fn find(model: &Model, stances: Vec<Stance>, reading: Reading) -> Option<Self> {
        let waits = |rank: &Rank| matches!(stances[*rank as usize], Stance::Blocked | Stance::Polling);
        if !model.job.all_ranks().any(|rank| waits(&rank)) {
            return None;
        }
        let graph = WaitGraph::new(model, &stances, reading);
        let mut stuck: Vec<Rank> = model.job.all_ranks().filter(|rank| waits(rank) && graph.is_stuck(*rank)).collect();
        let awaited = graph.reached_from(&stuck);
        let (mut core, mut finished): (Vec<Rank>, Vec<Rank>) = graph.knots().into_iter().flatten().partition(waits);
        core.retain(|&rank| graph.waits(rank));
        finished.retain(|rank| awaited.binary_search(rank).is_ok());
        core.extend(graph.direct_waiters(&finished).into_iter().filter(|&rank| graph.is_stuck(rank)));
        // A wait that a stalled transfer could explain as well is not held against the program.
        let stalled: Vec<Rank> = stuck.iter().copied().filter(|&rank| !graph.waits(rank)).collect();
        if !stalled.is_empty() {
            let excused = graph.direct_waiters(&stalled);
            core.retain(|rank| excused.binary_search(rank).is_err());
        }
        core.sort_unstable();
        core.dedup();
        finished.sort_unstable();
        stuck.retain(|rank| core.binary_search(rank).is_err());
        let strength = Strength::Doubtful;
        (!core.is_empty()).then_some(Self { stances, strength, reading, core, finished, bystanders: stuck, graph })
    }

    /// Ranks whose calls match now, but whose collective calls have broken the rules before.
    pub(super) fn by_mismatch(model: &Model, stances: Vec<Stance>, mut core: Vec<Rank>) -> Option<Self> {
        core.sort_unstable();
        core.first()?;
        let graph = WaitGraph::new(model, &stances, Reading::Possible);
        let (finished, bystanders) = (Vec::new(), Vec::new());
        let stuck = Self {
            stances,
            strength: Strength::Doubtful,
            reading: Reading::Possible,
            core,
            finished,
            bystanders,
            graph,
        };
        stuck.divergence(model).is_some_and(|divergence| divergence.disagreement != Disagreement::Site).then_some(stuck)
    }

    /// No rank can go on, and none still works after `MPI_Finalize`.
    pub(super) fn is_total(&self, job: &Job) -> bool {
        job.all_ranks().all(|rank| self.graph.is_stuck(rank))
            && !job
                .processes()
                .any(|process| process.recording.phase == Phase::Finalized && process.watch.life == Life::Alive)
    }

    /// `None` unless every call at the root surely lacks its counterpart, however far the waits are followed.
    pub(super) fn only_firm(self, model: &Model) -> Option<Self> {
        let is_firm = |rank: Rank| {
            let threads = model.job.process(rank).into_iter().flat_map(|process| &process.recording.threads);
            threads.filter(|thread| thread.wait != Wait::Outside).all(|thread| {
                let is_unmatched = |&operation: &u32| model.prospect(rank, operation).matching == Matching::Unmatched;
                match thread.wait {
                    Wait::Finalize => true,
                    Wait::All => self.unmatched(model, rank).iter().any(|operation| thread.awaited.contains(operation)),
                    Wait::Any => !thread.awaits_unknown && thread.awaited.iter().all(is_unmatched),
                    _ => false,
                }
            })
        };
        self.graph.reached_from(&self.core).into_iter().all(is_firm).then_some(self)
    }

    pub(super) fn diagnosis(self, strength: Strength, trouble: Trouble) -> Diagnosis {
        Diagnosis { core: self.core.clone(), cause: Cause::Stuck(Box::new(Self { strength, ..self })), trouble }
    }

    fn holding_up(&self, model: &Model, rank: Rank) -> Vec<u32> {
        model
            .job
            .process(rank)
            .map_or(Vec::new(), |process| model.holding_up(rank, process, self.stances[rank as usize]))
    }

    fn unmatched(&self, model: &Model, rank: Rank) -> Vec<u32> {
        let mut operations = self.holding_up(model, rank);
        operations.retain(|&operation| model.prospect(rank, operation).matching == Matching::Unmatched);
        operations
    }

    /// The operations that best explain why a rank is stuck: those that surely wait for stuck ranks, if any.
    pub fn reasons(&self, model: &Model, rank: Rank) -> Vec<u32> {
        let mut operations = self.holding_up(model, rank);
        if self.reading == Reading::Necessary {
            operations = model
                .job
                .process(rank)
                .map_or(operations, |process| model::awaited_by(process, self.stances[rank as usize]));
        }
        let weight = |&operation: &u32| {
            let prospect = model.prospect(rank, operation);
            let is_in_vain = match prospect.possible {
                Some(model::Need::One(peer)) => self.graph.is_stuck(peer),
                need => need.is_some(),
            };
            (
                is_in_vain,
                self.reading == Reading::Necessary && prospect.necessary.is_some(),
                prospect.matching == Matching::Unmatched,
            )
        };
        let most = operations.iter().map(weight).max();
        operations.retain(|operation| Some(weight(operation)) == most);
        operations
    }

    /// Where the members of a collective that holds the core first went different ways.
    pub fn divergence(&self, model: &Model) -> Option<Divergence> {
        let mut scopes: Vec<ScopeIndex> = Vec::new();
        for (rank, process) in self.core.iter().filter_map(|&rank| Some((rank, model.job.process(rank)?))) {
            let operations = self
                .reasons(model, rank)
                .into_iter()
                .filter_map(|index| process.recording.operations.get(index as usize));
            let collectives = operations.filter(|operation| operation.kind == OperationKind::Collective);
            for member in collectives.filter_map(|operation| model.scopes.member(rank, operation.scope)) {
                if scopes.len() < COMPARED_SCOPES && !scopes.contains(&member.scope) {
                    scopes.push(member.scope);
                }
            }
        }
        let found = scopes.into_iter().filter_map(|scope| model.divergence(scope));
        found.min_by_key(|divergence| divergence.disagreement == Disagreement::Site)
    }
}
