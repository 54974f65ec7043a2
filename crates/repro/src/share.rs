//! Lays the ranks' folded statements over each other, so that what they have in common is written once.

use history::Rank;
use rustc_hash::FxHashMap;

use crate::fold::{Node, Shape};

/// Longer sequences are matched only where they begin alike.
const LARGEST_ALIGNMENT: usize = 1 << 20;

/// A statement or a loop, and each rank's own node for it.
pub struct Shared<'a> {
    pub members: Vec<(Rank, &'a Node)>,
    pub body: Vec<Shared<'a>>,
}

impl<'a> Shared<'a> {
    pub fn sample(&self) -> &'a Node {
        self.members[0].1
    }

    /// What is gained by writing the two as one.
    fn likeness(&self, other: &Node) -> u32 {
        let own = self.sample();
        let common = (own.contents & other.contents).count_ones();
        match own.shape == other.shape {
            true => 2 * common + 1,
            false if own.is_loop() && other.is_loop() => 2 * common,
            false => 0,
        }
    }

    fn sort(&mut self) {
        self.members.sort_by_key(|&(rank, _)| rank);
        self.body.iter_mut().for_each(Self::sort);
    }
}

/// `programs` are by rank.
pub fn share(programs: &[Vec<Node>]) -> Vec<Shared<'_>> {
    let mut by_shapes = FxHashMap::<Vec<Shape>, Vec<(Rank, &[Node])>>::default();
    for (rank, nodes) in (0..).zip(programs) {
        by_shapes.entry(nodes.iter().map(|node| node.shape).collect()).or_default().push((rank, nodes));
    }
    // Inner ranks do all that those at the edges do.
    let mut groups: Vec<_> = by_shapes.into_values().collect();
    let richness = |nodes: &[Node]| nodes.iter().fold(0, |all, node| all | node.contents).count_ones();
    groups.sort_by_cached_key(|group| (std::cmp::Reverse(richness(group[0].1)), group[0].0));
    let mut shared = groups.iter().fold(Vec::new(), |shared, group| merge(shared, group));
    shared.iter_mut().for_each(Shared::sort);
    shared
}

/// The group's ranks have the same shapes.
fn merge<'a>(shared: Vec<Shared<'a>>, group: &[(Rank, &'a [Node])]) -> Vec<Shared<'a>> {
    let nodes = group[0].1;
    let join = |mut old: Shared<'a>, index: usize| {
        old.members.extend(group.iter().map(|&(rank, nodes)| (rank, &nodes[index])));
        if nodes[index].is_loop() {
            let bodies: Vec<_> = group.iter().map(|&(rank, nodes)| (rank, &nodes[index].body[..])).collect();
            old.body = merge(old.body, &bodies);
        }
        old
    };
    let alone = |index| join(Shared { members: Vec::new(), body: Vec::new() }, index);
    let partners = align(&shared, nodes);
    let (mut merged, mut next) = (Vec::new(), 0);
    for (old, partner) in shared.into_iter().zip(partners) {
        let Some(partner) = partner else {
            merged.push(old);
            continue;
        };
        merged.extend((std::mem::replace(&mut next, partner + 1)..partner).map(alone));
        merged.push(join(old, partner));
    }
    merged.extend((next..nodes.len()).map(alone));
    merged
}

/// The node that each shared one is paired with: their heaviest common subsequence.
fn align(shared: &[Shared], nodes: &[Node]) -> Vec<Option<usize>> {
    let start = shared.iter().zip(nodes).take_while(|(old, node)| old.sample().shape == node.shape).count();
    let mut partners: Vec<_> = (0..shared.len()).map(|index| (index < start).then_some(index)).collect();
    let (shared, nodes) = (&shared[start..], &nodes[start..]);
    if shared.len().saturating_mul(nodes.len()) > LARGEST_ALIGNMENT {
        return partners;
    }
    let mut best = vec![vec![0; nodes.len() + 1]; shared.len() + 1];
    for (row, old) in shared.iter().enumerate().rev() {
        for (column, node) in nodes.iter().enumerate().rev() {
            let paired = old.likeness(node) + best[row + 1][column + 1];
            best[row][column] = paired.max(best[row + 1][column]).max(best[row][column + 1]);
        }
    }
    let (mut row, mut column) = (0, 0);
    while row < shared.len() && column < nodes.len() {
        let likeness = shared[row].likeness(&nodes[column]);
        if likeness > 0 && best[row][column] == likeness + best[row + 1][column + 1] {
            partners[start + row] = Some(start + column);
            (row, column) = (row + 1, column + 1);
        } else if best[row][column] == best[row + 1][column] {
            row += 1;
        } else {
            column += 1;
        }
    }
    partners
}
