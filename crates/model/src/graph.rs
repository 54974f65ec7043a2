//! Who waits for whom, and who can never go on.

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, NodeFiltered};
use record::{Life, OperationKind, Phase, Process, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Matching, Model, Need, Rank, is_send, procedure};

/// Every library sends this much without waiting for the receiver.
pub const SURELY_BUFFERED_BYTES: u64 = 1024;

/// How the graph treats a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stance {
    /// It may make any call.
    Active,
    /// In calls that wait for other ranks.
    Blocked,
    /// It waits for any of the operations that it keeps testing.
    Polling,
    /// In or past `MPI_Finalize`, or gone: it will make no more calls.
    Finished,
}

impl Stance {
    /// By the recording alone. It never yields `Polling`, which only time can suggest.
    pub fn of(process: &Process) -> Self {
        let recording = &process.recording;
        let waits = || recording.threads.iter().map(|thread| thread.wait).filter(|&wait| wait != Wait::Outside);
        let is_finalizing = waits().any(|wait| wait == Wait::Finalize);
        match process.watch.life {
            Life::Suspended | Life::Silent => Self::Active,
            _ if recording.torn || recording.gaps.contains(&record::Gap::Stopped) => Self::Active,
            _ if is_finalizing || recording.phase == Phase::Finalized => {
                let may_start_again = process.identity.sessions && process.watch.life == Life::Alive;
                if may_start_again { Self::Active } else { Self::Finished }
            }
            // A thread without a slot may be doing anything.
            _ if recording.gaps.contains(&record::Gap::Threads) => Self::Active,
            _ if waits().count() > 0 && waits().all(|wait| matches!(wait, Wait::All | Wait::Any | Wait::Opaque)) => {
                Self::Blocked
            }
            _ => Self::Active,
        }
    }
}

/// Which library the graph assumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The most lenient: every send is buffered, and every collective returns as early as its data
    /// allows. A rank that is stuck here is stuck in any library.
    Necessary,
    /// The library at hand, of which nothing is known. A rank is stuck if nothing that it may be
    /// waiting for leads to an active rank.
    Possible,
}

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    All,
    Any,
}

/// The first nodes are the ranks; the others are threads and sets of ranks.
pub struct WaitGraph {
    graph: DiGraph<Gate, ()>,
    ranks: usize,
    can_go_on: Vec<bool>,
}

/// The operations that a rank waits for, as indices into its recording.
pub fn awaited_by(process: &Process, stance: Stance) -> Vec<u32> {
    let recording = &process.recording;
    match stance {
        Stance::Blocked => recording.threads.iter().flat_map(|thread| thread.awaited.iter().copied()).collect(),
        Stance::Polling => (0..)
            .zip(&recording.operations)
            .filter_map(|(index, operation)| operation.polled_at.map(|_| index))
            .collect(),
        Stance::Active | Stance::Finished => Vec::new(),
    }
}

/// Whether the call that waits or tests for an operation would succeed on that one's completion.
fn ends_wait_alone(process: &Process, operation: u32) -> bool {
    let recording = &process.recording;
    let mut waits = recording.threads.iter().filter(|thread| matches!(thread.wait, Wait::All | Wait::Any));
    match (waits.next(), waits.next()) {
        (Some(only), None) => only.wait == Wait::Any,
        (None, _) => {
            let polled_at = recording.operations.get(operation as usize).and_then(|operation| operation.polled_at);
            polled_at.is_some_and(|site| !procedure(process, site).ends_with("all"))
        }
        _ => false,
    }
}

struct Builder<'m, 'a> {
    model: &'m Model<'a>,
    stances: &'m [Stance],
    graph: DiGraph<Gate, ()>,
    reading: Reading,
    /// By the need, and whether only its active ranks count.
    sets: FxHashMap<(Need, bool), Option<NodeIndex>>,
    abandoned: FxHashSet<(u32, u64)>,
}

fn node(rank: Rank) -> NodeIndex {
    NodeIndex::new(rank as usize)
}

impl Builder<'_, '_> {
    fn need(&mut self, need: Need, only_active: bool) -> Option<NodeIndex> {
        let counts = |rank: &&Rank| !only_active || self.stances[**rank as usize] == Stance::Active;
        let mut ranks = self.model.ranks(&need).iter().filter(counts).copied();
        if let Need::One(_) = need {
            return ranks.next().map(node);
        }
        *self.sets.entry((need, only_active)).or_insert_with(|| {
            let all = matches!(need, Need::AllOf(_)) && self.reading == Reading::Necessary;
            let ranks: Vec<Rank> = ranks.collect();
            let set = (!ranks.is_empty()).then(|| self.graph.add_node(if all { Gate::All } else { Gate::Any }))?;
            for rank in ranks {
                self.graph.add_edge(set, node(rank), ());
            }
            Some(set)
        })
    }

    /// Adds one way for a rank to go on. An `All` gate without edges is open.
    fn add_necessary(&mut self, rank: Rank, awaited: &[u32], needs_all: bool, awaits_unknown: bool) {
        let needs: Vec<_> = awaited.iter().map(|&operation| self.model.prospect(rank, operation).necessary).collect();
        let is_open = !needs_all && (awaits_unknown || needs.is_empty() || needs.contains(&None));
        let way = self.graph.add_node(if needs_all || is_open { Gate::All } else { Gate::Any });
        self.graph.add_edge(node(rank), way, ());
        for need in needs.into_iter().flatten().filter(|_| !is_open) {
            if let Some(target) = self.need(need, false) {
                self.graph.add_edge(way, target, ());
            }
        }
    }

    fn add_possible(&mut self, rank: Rank, process: &Process) {
        for operation in self.model.holding_up(rank, process, self.stances[rank as usize]) {
            let prospect = self.model.prospect(rank, operation);
            let is_abandoned = prospect.message.is_some_and(|message| self.abandoned.contains(&message));
            let parties = match prospect.parties {
                Some(Need::One(sender)) if is_abandoned && self.stances[sender as usize] == Stance::Finished => {
                    Some(node(sender))
                }
                parties => parties.and_then(|parties| self.need(parties, true)),
            };
            for target in prospect.possible.and_then(|need| self.need(need, false)).into_iter().chain(parties) {
                self.graph.add_edge(node(rank), target, ());
            }
        }
    }
}

/// The messages whose senders have finalized without completing their large sends.
fn abandoned_messages(model: &Model, stances: &[Stance]) -> FxHashSet<(u32, u64)> {
    let finished = model.job.known().filter(|&(rank, _)| stances[rank as usize] == Stance::Finished);
    let messages = finished.flat_map(|(rank, process)| {
        (0..)
            .zip(&process.recording.operations)
            .filter(|(_, operation)| is_send(operation) && operation.bytes > SURELY_BUFFERED_BYTES)
            .filter_map(move |(index, _)| model.prospect(rank, index).message)
    });
    messages.collect()
}

impl Model<'_> {
    /// The operations that may be why a rank's call does not return. Beside others, small sends are not.
    pub fn holding_up(&self, rank: Rank, process: &Process, stance: Stance) -> Vec<u32> {
        let mut awaited = awaited_by(process, stance);
        let is_as_good_as_done = |&index: &u32| {
            let prospect = self.prospect(rank, index);
            let is_trivial = prospect.matching == Matching::Matched && prospect.parties.is_none();
            let operation = process.recording.operations.get(index as usize);
            is_trivial
                || operation.is_none_or(|operation| {
                    operation.kind == OperationKind::Send && operation.bytes <= SURELY_BUFFERED_BYTES
                })
        };
        if !awaited.iter().all(is_as_good_as_done) {
            awaited.retain(|index| !is_as_good_as_done(index));
        }
        // A matched operation that would end the wait by itself leaves the others no part in it.
        let is_overdue =
            |&index: &u32| self.prospect(rank, index).matching == Matching::Matched && ends_wait_alone(process, index);
        if awaited.iter().any(is_overdue) {
            awaited.retain(is_overdue);
        }
        awaited
    }
}

impl WaitGraph {
    /// `stances` has an entry for each rank.
    pub fn new(model: &Model, stances: &[Stance], reading: Reading) -> Self {
        let abandoned = abandoned_messages(model, stances);
        let mut builder =
            Builder { abandoned, model, stances, graph: DiGraph::new(), reading, sets: FxHashMap::default() };
        for &stance in stances {
            builder.graph.add_node(if stance == Stance::Active { Gate::All } else { Gate::Any });
        }
        for (rank, process) in model.job.known() {
            match (stances[rank as usize], reading) {
                (Stance::Active | Stance::Finished, _) => {}
                (_, Reading::Possible) => builder.add_possible(rank, process),
                (Stance::Polling, _) => {
                    builder.add_necessary(rank, &awaited_by(process, Stance::Polling), false, false)
                }
                (Stance::Blocked, _) => {
                    for thread in process.recording.threads.iter().filter(|thread| thread.wait != Wait::Outside) {
                        builder.add_necessary(rank, &thread.awaited, thread.wait != Wait::Any, thread.awaits_unknown);
                    }
                }
            }
        }
        let can_go_on = release(&builder.graph);
        Self { graph: builder.graph, ranks: stances.len(), can_go_on }
    }

    /// Finished ranks count as stuck.
    pub fn is_stuck(&self, rank: Rank) -> bool {
        !self.can_go_on[rank as usize]
    }

    /// The groups of stuck ranks that wait for no stuck rank outside the group: cycles, finished
    /// ranks, and ranks that wait for nobody. All other stuck ranks wait for one of these.
    pub fn knots(&self) -> Vec<Vec<Rank>> {
        let stuck = NodeFiltered::from_fn(&self.graph, |node| !self.can_go_on[node.index()]);
        let components = petgraph::algo::kosaraju_scc(&stuck);
        let mut component_of = vec![usize::MAX; self.graph.node_count()];
        for (index, component) in components.iter().enumerate() {
            component.iter().for_each(|node| component_of[node.index()] = index);
        }
        let is_closed = |&(index, component): &(usize, &Vec<NodeIndex>)| {
            let mut targets = component.iter().flat_map(|&node| self.graph.neighbors_directed(node, Outgoing));
            targets.all(|target| [index, usize::MAX].contains(&component_of[target.index()]))
        };
        let mut knots: Vec<Vec<Rank>> = components
            .iter()
            .enumerate()
            .filter(is_closed)
            .map(|(_, component)| self.ranks_among(component.iter().copied()))
            .collect();
        knots.retain(|knot| !knot.is_empty());
        knots.sort_unstable();
        knots
    }

    /// Whether the rank waits for any rank at all, itself included.
    pub fn waits(&self, rank: Rank) -> bool {
        self.graph.neighbors_directed(node(rank), Outgoing).next().is_some()
    }

    /// The ranks that wait for one of these, with no other rank between.
    pub fn direct_waiters(&self, ranks: &[Rank]) -> Vec<Rank> {
        let mut seen = vec![false; self.graph.node_count()];
        let (mut open, mut waiters): (Vec<NodeIndex>, _) = (ranks.iter().map(|&rank| node(rank)).collect(), Vec::new());
        while let Some(target) = open.pop() {
            for waiter in self.graph.neighbors_directed(target, Incoming) {
                if !std::mem::replace(&mut seen[waiter.index()], true) {
                    if waiter.index() < self.ranks { &mut waiters } else { &mut open }.push(waiter);
                }
            }
        }
        self.ranks_among(waiters.into_iter())
    }

    /// These ranks, and all that they wait for through any chain.
    pub fn reached_from(&self, ranks: &[Rank]) -> Vec<Rank> {
        let mut search = Dfs::empty(&self.graph);
        search.stack.extend(ranks.iter().map(|&rank| node(rank)));
        self.ranks_among(std::iter::from_fn(|| search.next(&self.graph)))
    }

    fn ranks_among(&self, nodes: impl Iterator<Item = NodeIndex>) -> Vec<Rank> {
        let mut ranks: Vec<Rank> =
            nodes.map(NodeIndex::index).filter(|&index| index < self.ranks).map(|index| index as Rank).collect();
        ranks.sort_unstable();
        ranks
    }
}

/// Opens every gate whose inputs are open, until none is left to open.
fn release(graph: &DiGraph<Gate, ()>) -> Vec<bool> {
    let inputs = |node| if graph[node] == Gate::All { graph.neighbors_directed(node, Outgoing).count() } else { 1 };
    let mut missing: Vec<usize> = graph.node_indices().map(inputs).collect();
    let mut opened: Vec<NodeIndex> = graph.node_indices().filter(|node| missing[node.index()] == 0).collect();
    while let Some(node) = opened.pop() {
        for waiter in graph.neighbors_directed(node, Incoming) {
            if missing[waiter.index()] == 1 {
                opened.push(waiter);
            }
            missing[waiter.index()] = missing[waiter.index()].saturating_sub(1);
        }
    }
    missing.into_iter().map(|missing| missing == 0).collect()
}
