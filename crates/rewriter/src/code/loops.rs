//! Finds a unit's innermost loops.

use super::unit::{Edge, Unit};

/// A bit for each of a loop's blocks, by its position.
pub type BlockSet = u64;

/// One that is entered only at its header, and has no loop within it.
pub struct Loop {
    /// The header is first, and each block comes after all that lead to it within a turn.
    pub blocks: Vec<usize>,
    /// For each block, those that have run in this turn whenever it has, itself among them.
    pub dominators: Vec<BlockSet>,
    /// The blocks that run in each complete turn.
    pub spine: BlockSet,
}

impl Loop {
    pub fn header(&self) -> usize {
        self.blocks[0]
    }

    pub fn position(&self, edge: Edge) -> Option<usize> {
        self.blocks.iter().position(|&block| edge == Edge::Block(block))
    }

    /// The position of each block that may leave the loop, and its edge.
    pub fn exits(&self, unit: &Unit) -> Vec<(usize, Edge)> {
        let edges = self
            .blocks
            .iter()
            .enumerate()
            .flat_map(|(from, &block)| unit.blocks[block].edges().map(move |edge| (from, edge)));
        edges.filter(|&(_, edge)| self.position(edge).is_none()).collect()
    }

    /// The indices of its instructions.
    pub fn ops(&self, unit: &Unit) -> impl Iterator<Item = usize> + Clone {
        self.blocks.iter().flat_map(|&block| unit.blocks[block].ops.clone())
    }
}

pub fn find(unit: &Unit) -> Vec<Loop> {
    let back_edges = back_edges(unit);
    if back_edges.is_empty() {
        return Vec::new();
    }
    let mut edges =
        Vec::from_iter((0..unit.blocks.len()).flat_map(|from| successors(unit, from).map(move |to| (to, from))));
    edges.sort_unstable();
    let loops = back_edges.chunk_by(|one, other| one.0 == other.0).filter_map(|back_edges| {
        let latches = Vec::from_iter(back_edges.iter().map(|&(_, latch)| latch));
        let body = body(unit, &edges, back_edges[0].0, &latches)?;
        order(&edges, body, &latches)
    });
    loops.collect()
}

fn successors(unit: &Unit, block: usize) -> impl Iterator<Item = usize> {
    unit.blocks[block].edges().filter_map(|edge| match edge {
        Edge::Block(to) => Some(to),
        Edge::Outside(_) => None,
    })
}

/// `edges` are sorted pairs of a block and one that leads to it.
fn predecessors(edges: &[(usize, usize)], block: usize) -> impl Iterator<Item = usize> {
    let start = edges.partition_point(|&(to, _)| to < block);
    edges[start..].iter().take_while(move |&&(to, _)| to == block).map(|&(_, from)| from)
}

/// Sorted pairs of a header and a block that goes back to it.
fn back_edges(unit: &Unit) -> Vec<(usize, usize)> {
    let (mut is_seen, mut is_on_path) = (vec![false; unit.blocks.len()], vec![false; unit.blocks.len()]);
    let (mut path, mut found) = (vec![(unit.entry, successors(unit, unit.entry))], Vec::new());
    while let Some((block, untried)) = path.last_mut() {
        (is_seen[*block], is_on_path[*block]) = (true, true);
        match untried.next() {
            Some(to) if is_on_path[to] => found.push((to, *block)),
            Some(to) if !is_seen[to] => path.push((to, successors(unit, to))),
            Some(_) => {}
            None => {
                is_on_path[*block] = false;
                path.pop();
            }
        }
    }
    found.sort_unstable();
    found
}

/// The header and all that reaches a latch without passing it. `None` if that is much, or has another way in.
fn body(unit: &Unit, edges: &[(usize, usize)], header: usize, latches: &[usize]) -> Option<Vec<usize>> {
    let (mut body, mut pending) = (vec![header], latches.to_vec());
    while let Some(block) = pending.pop() {
        if !body.contains(&block) {
            if block == unit.entry || body.len() == BlockSet::BITS as usize {
                return None;
            }
            body.push(block);
            pending.extend(predecessors(edges, block));
        }
    }
    Some(body)
}

/// `None` if the body has a loop within it.
fn order(edges: &[(usize, usize)], mut body: Vec<usize>, latches: &[usize]) -> Option<Loop> {
    let mut ordered = Loop { blocks: vec![body.remove(0)], dominators: vec![1], spine: 0 };
    let dominators = |ordered: &Loop, block| Some(ordered.dominators[ordered.position(Edge::Block(block))?]);
    while !body.is_empty() {
        let (ready, common) = body.iter().enumerate().rev().find_map(|(index, &block)| {
            let common =
                predecessors(edges, block).try_fold(!0, |common, from| Some(common & dominators(&ordered, from)?));
            Some((index, common?))
        })?;
        ordered.dominators.push(common | 1 << ordered.blocks.len());
        ordered.blocks.push(body.remove(ready));
    }
    ordered.spine = latches.iter().try_fold(!0, |common, &latch| Some(common & dominators(&ordered, latch)?))?;
    Some(ordered)
}
