//! Trees of tallies. A tree is stored level by level from the leaves up, so that a picture reads few pages of it.
//!
//! A node is: begin, duration, the length of the rest; three numbers that say what lies beneath; its tallies.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use timeline::{LaneIndex, Time};

use super::numbers::{Reader, put};
use super::{Appender, Tallies, Tally};

const FANOUT: usize = 4;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub begin: Time,
    pub end: Time,
    /// At what lies beneath.
    body: Reader<'a>,
    body_end: usize,
    pub is_leaf: bool,
}

impl<'a> Node<'a> {
    #[inline(always)]
    fn read(reader: &mut Reader<'a>, is_leaf: bool) -> Self {
        let [begin, duration, length] = reader.numbers();
        let body = *reader;
        reader.at = reader.bytes.len().min(reader.at + length as usize);
        Self { begin, end: begin + duration, body, body_end: reader.at, is_leaf }
    }

    pub fn duration(&self) -> u64 {
        self.end - self.begin
    }

    pub fn lies_within(&self, range: &Range<Time>) -> bool {
        range.start <= self.begin && self.end < range.end
    }

    /// Of a leaf, what its maker gave; of any other node, where its children begin and how many they are.
    #[inline]
    pub fn beneath(&self) -> [u64; 3] {
        { self.body }.numbers()
    }

    #[inline]
    pub fn tallies(&self) -> impl Iterator<Item = Tally> + use<'a> {
        let (mut reader, end) = (self.body, self.body_end);
        reader.numbers::<3>();
        std::iter::from_fn(move || {
            let [key, count, time, extra, longest] = (reader.at < end).then(|| reader.numbers())?;
            Some(Tally { key: key as u32, count, time, extra, longest })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tree {
    position: u64,
    /// From `position`.
    root: u64,
    /// 0 if the root is a leaf.
    height: u8,
}

/// Takes leaves in the order of time.
#[derive(Default)]
pub struct TreeBuilder {
    bytes: Vec<u8>,
    body: Vec<u8>,
    /// On the level that is being written.
    nodes: usize,
}

impl TreeBuilder {
    pub fn leaves(&self) -> usize {
        self.nodes
    }

    /// Empties `tallies`.
    pub fn add(&mut self, span: Range<Time>, beneath: [u64; 3], tallies: &mut Tallies) {
        self.body.clear();
        put(&mut self.body, &beneath);
        for Tally { key, count, time, extra, longest } in tallies.drain() {
            put(&mut self.body, &[key.into(), count, time, extra, longest]);
        }
        put(&mut self.bytes, &[span.start, span.end - span.start, self.body.len() as u64]);
        self.bytes.extend_from_slice(&self.body);
        self.nodes += 1;
    }

    /// `None` if it has no leaves.
    pub fn finish(mut self, file: &Appender, tallies: &mut Tallies) -> io::Result<Option<Tree>> {
        let (mut at, mut height) = (0, 0);
        while self.nodes > 1 {
            let children = std::mem::take(&mut self.nodes);
            for first in (0..children).step_by(FANOUT) {
                let (mut reader, count) = (Reader { bytes: &self.bytes, at }, FANOUT.min(children - first));
                let (mut begin, mut end) = (Time::MAX, 0);
                for _ in 0..count {
                    let child = Node::read(&mut reader, false);
                    (begin, end) = (begin.min(child.begin), end.max(child.end));
                    child.tallies().for_each(|tally| tallies.add(tally));
                }
                let first_child = std::mem::replace(&mut at, reader.at);
                self.add(begin..end, [first_child as u64, count as u64, 0], tallies);
            }
            height += 1;
        }
        (self.nodes == 1).then(|| Ok(Tree { position: file.append(&self.bytes)?, root: at as u64, height })).transpose()
    }
}

/// By lane, trees in the order of time.
#[derive(Default, Serialize, Deserialize)]
pub struct Series(pub Vec<Vec<Tree>>);

/// One lane's part of a series.
#[derive(Clone, Copy)]
pub struct Forest<'a> {
    pub file: &'a [u8],
    trees: &'a [Tree],
    is_backwards: bool,
}

impl Series {
    pub fn lane<'a>(&'a self, file: &'a [u8], lane: LaneIndex) -> Forest<'a> {
        Forest { file, trees: self.0.get(lane as usize).map_or(&[], Vec::as_slice), is_backwards: false }
    }
}

impl<'a> Forest<'a> {
    /// The same, to be walked from the latest node to the earliest.
    pub fn backwards(self) -> Self {
        Self { is_backwards: true, ..self }
    }

    /// Visits the roots that touch the range, and likewise the children of each node for which `visit` returns true.
    #[inline]
    pub fn walk(&self, range: &Range<Time>, mut visit: impl FnMut(&Node<'a>) -> bool) {
        for index in 0..self.trees.len() {
            let tree = &self.trees[if self.is_backwards { self.trees.len() - 1 - index } else { index }];
            let bytes = self.file.get(tree.position as usize..).unwrap_or_default();
            self.walk_siblings(Reader { bytes, at: tree.root as usize }, 1, tree.height, range, &mut visit);
        }
    }

    fn walk_siblings(
        &self,
        mut reader: Reader<'a>,
        count: usize,
        height: u8,
        range: &Range<Time>,
        visit: &mut impl FnMut(&Node<'a>) -> bool,
    ) {
        let bytes = reader.bytes;
        let mut enter = |node: &Node<'a>| {
            if node.begin < range.end && node.end >= range.start && visit(node) && !node.is_leaf {
                let [at, count, _] = node.beneath().map(|number| number as usize);
                self.walk_siblings(Reader { bytes, at }, count.min(FANOUT), height - 1, range, visit);
            }
        };
        let nodes = (0..count).map(|_| Node::read(&mut reader, height == 0));
        if self.is_backwards {
            nodes.collect::<Vec<_>>().iter().rev().for_each(enter);
        } else {
            nodes.for_each(|node| enter(&node));
        }
    }

    /// From the beginning of its first node to the end of its last.
    pub fn span(&self) -> Range<Time> {
        let mut span = None::<Range<Time>>;
        self.walk(&(0..Time::MAX), |root| {
            span = Some(span.as_ref().map_or(root.begin, |span| span.start)..root.end);
            false
        });
        span.unwrap_or_default()
    }

    /// The sums of the whole lane, perhaps several for a key.
    pub fn totals(&self, mut visit: impl FnMut(Tally)) {
        self.walk(&(0..Time::MAX), |root| {
            root.tallies().for_each(&mut visit);
            false
        });
    }
}
