//! The series of calls, which one parallel pass over the trace yields.

use std::io;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use timeline::{Batch, Call, CallKind, LaneIndex, Note, SiteIndex, Time, Trace};

use super::tree::{Tree, TreeBuilder};
use super::{Appender, Forest, Node, Part, Series, Tallies, Tally};

const BLOCKS_IN_A_TREE: usize = 1024;
const CALLS_IN_A_BLOCK: usize = 2000;
/// The size of a leaf follows the trace's, within these bounds, to give about this many.
const LEAVES: usize = 1 << 20;
const CALLS_IN_A_LEAF: Range<usize> = 32..256;
const MOST_PAUSES: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub struct Calls {
    pub series: Series,
    /// Calls of `MPI_Pcontrol`: the lane, the time, and whether it pauses the trace or resumes it.
    pub pauses: Vec<(LaneIndex, Time, bool)>,
    /// With those that reading has shown.
    pub notices: Vec<String>,
}

/// A function, and the scope that it names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallKey(pub u32);

impl CallKey {
    /// A process's later scopes count as none, or a program that makes them in a loop would leave nothing to sum.
    pub const SCOPES: u32 = 64;

    fn new(function: u32, scope: u32) -> Self {
        Self(function * Self::SCOPES + if scope < Self::SCOPES { scope } else { 0 })
    }

    pub fn function(self) -> u32 {
        self.0 / Self::SCOPES
    }

    /// As in [`timeline::Operation::scope`].
    pub fn scope(self) -> u32 {
        self.0 % Self::SCOPES
    }
}

/// A call as it is drawn.
#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    pub begin: Time,
    pub end: Time,
    pub busy: u64,
    pub count: u64,
    pub site: SiteIndex,
    pub depth: u8,
    pub kind: CallKind,
    pub key: CallKey,
    /// The call that it is nested in.
    pub parent: Option<CallKey>,
}

impl State {
    /// Adds the part that lies in the range. A call is counted where it begins, and polls are spread evenly.
    #[inline]
    pub fn tally(&self, range: &Range<Time>, tallies: &mut Tallies) {
        let (mut count, mut time) = (self.count, self.busy);
        if self.begin < range.start || self.end >= range.end {
            let inside = self.end.min(range.end).saturating_sub(self.begin.max(range.start));
            let part =
                |whole| (u128::from(whole) * u128::from(inside) / u128::from(self.end - self.begin).max(1)) as u64;
            time = part(time);
            count = if self.kind == CallKind::Polls { part(count) } else { range.contains(&self.begin).into() };
        }
        tallies.add(Tally { key: self.key.0, count, time, extra: 0, longest: time });
        if let Some(parent) = self.parent {
            tallies.add(Tally { key: parent.0, extra: time, ..Tally::default() });
        }
    }
}

/// Visits a block's calls until `visit` returns false.
#[inline]
pub fn read_states(trace: &Trace, lane: LaneIndex, block: usize, mut visit: impl FnMut(&State, &[Note]) -> bool) {
    let (mut cursor, mut batch) = (trace.cursor(lane, block..block + 1), Batch::default());
    let mut enclosing = [CallKey::default(); 256];
    while cursor.read(&mut batch) {
        for call in batch.calls.iter().filter(|call| call.kind != CallKind::Hidden) {
            let Call { begin, end, busy, count, site, depth, kind, .. } = *call;
            let scope = batch.operations(call).next().map_or(0, |operation| operation.scope);
            let key = CallKey::new(trace.sites[site as usize].function, scope);
            let parent = (!call.is_outermost()).then(|| enclosing[usize::from(depth) - 1]);
            enclosing[usize::from(depth)] = key;
            if !visit(&State { begin, end, busy, count, site, depth, kind, key, parent }, batch.notes(call)) {
                return;
            }
        }
    }
}

/// What a leaf stands for.
enum Leaf {
    /// One plain call, of which the leaf says all.
    Single(SiteIndex),
    /// A block, and some of its calls by their order in it.
    Several(usize, Range<usize>),
}

impl Leaf {
    fn of(node: &Node) -> Self {
        match node.beneath().map(|number| number as usize) {
            [site, _, 0] => Self::Single(site as SiteIndex),
            [block, first, count] => Self::Several(block, first..first + count),
        }
    }

    fn numbers(self) -> [u64; 3] {
        match self {
            Self::Single(site) => [site.into(), 0, 0],
            Self::Several(block, calls) => [block, calls.start, calls.len()].map(|number| number as u64),
        }
    }
}

fn single_state(node: &Node, site: SiteIndex) -> State {
    let key = CallKey(node.tallies().next().map_or(0, |tally| tally.key));
    State { begin: node.begin, end: node.end, busy: node.duration(), count: 1, site, key, ..State::default() }
}

/// `read` is told how many more blocks are done.
pub fn index_calls(trace: &Trace, file: &Appender, read: impl Fn(usize) + Sync) -> io::Result<Calls> {
    let blocks: usize = trace.lanes.iter().map(|lane| lane.blocks.len()).sum();
    let leaf_calls = (blocks * CALLS_IN_A_BLOCK / LEAVES).clamp(CALLS_IN_A_LEAF.start, CALLS_IN_A_LEAF.end);
    let stretches = (0..).zip(&trace.lanes).flat_map(|(index, lane)| {
        let firsts = (0..lane.blocks.len()).step_by(BLOCKS_IN_A_TREE);
        firsts.map(move |first| (index, first..lane.blocks.len().min(first + BLOCKS_IN_A_TREE)))
    });
    let stretches: Vec<(LaneIndex, Range<usize>)> = stretches.collect();
    let build = |(lane, blocks): &(LaneIndex, Range<usize>)| {
        let mut builder = Builder::default();
        blocks.clone().for_each(|block| builder.add_block(trace, *lane, block, leaf_calls));
        read(blocks.len());
        let Builder { tree, mut tallies, pauses } = builder;
        Ok((*lane, tree.finish(file, &mut tallies)?, pauses))
    };
    let built: Vec<(LaneIndex, Option<Tree>, Vec<_>)> = stretches.par_iter().map(build).collect::<io::Result<_>>()?;
    let (mut trees, mut pauses) = (vec![Vec::new(); trace.lanes.len()], Vec::new());
    for (lane, tree, more_pauses) in built {
        trees[lane as usize].extend(tree);
        pauses.extend(more_pauses.into_iter().take(MOST_PAUSES - pauses.len()));
    }
    Ok(Calls { series: Series(trees), pauses, notices: trace.all_notices() })
}

#[derive(Default)]
struct Builder {
    tree: TreeBuilder,
    tallies: Tallies,
    pauses: Vec<(LaneIndex, Time, bool)>,
}

impl Builder {
    /// A leaf ends early at a long call or a long gap, so that those are never blurred.
    fn add_block(&mut self, trace: &Trace, lane: LaneIndex, block: usize, leaf_calls: usize) {
        let blocks = &trace.lanes[lane as usize].blocks;
        let block_end = blocks.get(block + 1).map_or(trace.end, |next| next.begin);
        let longest = block_end.saturating_sub(blocks[block].begin) / (CALLS_IN_A_BLOCK / 2 / leaf_calls) as u64;
        let (mut first, mut end, mut calls) = (State::default(), 0, 0..0);
        read_states(trace, lane, block, |state, notes| {
            if state.depth == 0 && (calls.len() >= leaf_calls || state.end > first.begin.saturating_add(longest)) {
                self.add_leaf(&first, end, block, calls.clone());
                calls.start = calls.end;
            }
            if calls.is_empty() {
                (first, end) = (*state, state.end);
            }
            (end, calls.end) = (end.max(state.end), calls.end + 1);
            state.tally(&(0..Time::MAX), &mut self.tallies);
            if let [note @ (Note::Pause | Note::Resume)] = notes {
                self.pauses.extend((self.pauses.len() < MOST_PAUSES).then_some((
                    lane,
                    state.end,
                    *note == Note::Pause,
                )));
            }
            true
        });
        self.add_leaf(&first, end, block, calls);
    }

    fn add_leaf(&mut self, first: &State, end: Time, block: usize, calls: Range<usize>) {
        let leaf = match calls.len() {
            0 => return,
            1 if first.kind == CallKind::Plain => Leaf::Single(first.site),
            _ => Leaf::Several(block, calls),
        };
        self.tree.add(first.begin..end, leaf.numbers(), &mut self.tallies);
    }
}

/// Covers the range with nodes that are fine enough, and with calls where no node is. If that would mean reading more
/// than `most_blocks`, it makes do with leaves and returns false.
pub fn survey_calls(
    trace: &Trace,
    (lane, forest): (LaneIndex, Forest),
    range: &Range<Time>,
    is_fine: impl Fn(&Node) -> bool,
    most_blocks: usize,
    mut visit: impl FnMut(Part<State>),
) -> bool {
    let mut coarse = Vec::new();
    forest.walk(range, |node| {
        if is_fine(node) {
            visit(Part::Summary(node));
            return false;
        }
        match node.is_leaf.then(|| Leaf::of(node)) {
            Some(Leaf::Single(site)) => visit(Part::Exact(&single_state(node, site))),
            Some(Leaf::Several(block, calls)) => coarse.push((block, calls, *node)),
            None => {}
        }
        true
    });
    let by_block = coarse.chunk_by(|a, b| a.0 == b.0);
    if by_block.clone().count() > most_blocks {
        coarse.iter().for_each(|(.., node)| visit(Part::Summary(node)));
        return false;
    }
    for mut leaves in by_block {
        let mut order = 0;
        read_states(trace, lane, leaves[0].0, |state, _| {
            let calls = &leaves[0].1;
            if order >= calls.start && state.begin < range.end && state.end >= range.start {
                visit(Part::Exact(state));
            }
            order += 1;
            leaves = &leaves[usize::from(order == calls.end)..];
            !leaves.is_empty()
        });
    }
    true
}

/// A leaf's calls. `last_read` holds a block's number and its calls, for the next leaf.
pub fn read_leaf<'a>(
    trace: &Trace,
    lane: LaneIndex,
    leaf: &Node,
    last_read: &'a mut (Option<usize>, Vec<State>),
) -> &'a [State] {
    match Leaf::of(leaf) {
        Leaf::Single(site) => {
            last_read.1.push(single_state(leaf, site));
            &last_read.1[last_read.1.len() - 1..]
        }
        Leaf::Several(block, calls) => {
            if last_read.0.replace(block) != Some(block) {
                last_read.1.clear();
                read_states(trace, lane, block, |state, _| {
                    last_read.1.push(*state);
                    true
                });
            }
            last_read.1.get(calls).unwrap_or_default()
        }
    }
}
