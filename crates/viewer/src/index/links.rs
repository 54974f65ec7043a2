//! Messages, waits and steps of the critical path: what the replay finds, and the trace does not hold.
//!
//! A program repeats itself, so a link is stored as its times, and as one byte that names an earlier link's facts.

use std::hash::BuildHasher;
use std::io;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use timeline::{LaneIndex, Time};

use super::numbers::{Reader, put};
use super::tree::{Tree, TreeBuilder};
use super::{Appender, Forest, Node, Part, Series, Tallies, Tally};

const LINKS_IN_A_LEAF: usize = 128;
const LEAVES_IN_A_TREE: usize = 4096;
/// Earlier facts are remembered by their hash, in this many slots.
const SLOTS: usize = 64;
/// A link or a gap that takes more than this part of a leaf's time splits the leaf.
const LONG_PART: u64 = 16;

pub type Facts = [u64; 5];

pub trait Link: Copy {
    /// Whether a lane's links follow one another, rather than overlap.
    const IS_SERIAL: bool;

    fn span(&self) -> Range<Time>;
    fn facts(&self) -> Facts;
    fn from_facts(span: Range<Time>, facts: Facts) -> Self;
    fn tally(&self) -> Tally;
}

struct LaneWriter<L> {
    waiting: Vec<L>,
    tree: TreeBuilder,
    trees: Vec<Tree>,
}

pub struct LinkWriter<'a, L> {
    file: &'a Appender,
    lanes: Vec<LaneWriter<L>>,
    tallies: Tallies,
    bytes: Vec<u8>,
    /// From this time on, the file had room only for sums.
    pub only_sums_from: Option<Time>,
}

impl<'a, L: Link> LinkWriter<'a, L> {
    pub fn new(file: &'a Appender, lanes: usize) -> Self {
        let lanes = (0..lanes).map(|_| LaneWriter { waiting: Vec::new(), tree: <_>::default(), trees: Vec::new() });
        Self { file, lanes: lanes.collect(), tallies: Tallies::default(), bytes: Vec::new(), only_sums_from: None }
    }

    #[inline]
    pub fn add(&mut self, lane: LaneIndex, link: L) -> io::Result<()> {
        let waiting = &mut self.lanes[lane as usize].waiting;
        waiting.push(link);
        if waiting.len() < LINKS_IN_A_LEAF { Ok(()) } else { self.flush(lane as usize, LEAVES_IN_A_TREE) }
    }

    pub fn finish(&mut self) -> io::Result<Series> {
        (0..self.lanes.len()).try_for_each(|lane| self.flush(lane, 0))?;
        Ok(Series(self.lanes.drain(..).map(|lane| lane.trees).collect()))
    }

    fn flush(&mut self, lane: usize, leaves_in_a_tree: usize) -> io::Result<()> {
        let mut links = std::mem::take(&mut self.lanes[lane].waiting);
        let whole = bounds(&links);
        let long = whole.end.saturating_sub(whole.start) / LONG_PART;
        let stay_together = |a: &L, b: &L| !L::IS_SERIAL || b.span().end.saturating_sub(a.span().start) <= long;
        links.chunk_by(stay_together).try_for_each(|leaf| self.add_leaf(lane, leaf))?;
        links.clear();
        let LaneWriter { waiting, tree, trees } = &mut self.lanes[lane];
        *waiting = links;
        if tree.leaves() >= leaves_in_a_tree {
            trees.extend(std::mem::take(tree).finish(self.file, &mut self.tallies)?);
        }
        Ok(())
    }

    fn add_leaf(&mut self, lane: usize, links: &[L]) -> io::Result<()> {
        let (span, mut beneath) = (bounds(links), [0; 3]);
        if self.only_sums_from.is_none() {
            encode(links, span.start, &mut self.bytes);
            beneath = [self.file.append(&self.bytes)?, links.len() as u64, 0];
            // The rest is left for the trees, and for the index of calls.
            self.only_sums_from = (beneath[0] > self.file.room / 8 * 7).then_some(span.end);
        }
        links.iter().for_each(|link| self.tallies.add(link.tally()));
        self.lanes[lane].tree.add(span, beneath, &mut self.tallies);
        Ok(())
    }
}

fn bounds(links: &[impl Link]) -> Range<Time> {
    let spans = links.iter().map(Link::span);
    spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)).unwrap_or_default()
}

fn encode(links: &[impl Link], mut last: Time, bytes: &mut Vec<u8>) {
    let mut slots = [Facts::default(); SLOTS];
    bytes.clear();
    for link in links {
        let (span, facts) = (link.span(), link.facts());
        let slot = FxBuildHasher.hash_one(facts) as usize % SLOTS;
        let is_new = std::mem::replace(&mut slots[slot], facts) != facts;
        let step = span.end.abs_diff(last) << 1 | u64::from(span.end < last);
        put(bytes, &[step, span.end - span.start, (slot as u64) << 1 | u64::from(is_new)]);
        if is_new {
            put(bytes, &facts);
        }
        last = span.end;
    }
}

fn decode<L: Link>(file: &[u8], leaf: &Node, mut visit: impl FnMut(L)) {
    let [at, count, _] = leaf.beneath().map(|number| number as usize);
    let (mut reader, mut slots, mut end) = (Reader { bytes: file, at }, [Facts::default(); SLOTS], leaf.begin);
    for _ in 0..count.min(LINKS_IN_A_LEAF) {
        let [step, duration, code] = reader.numbers();
        let facts = &mut slots[(code >> 1) as usize % SLOTS];
        if code & 1 == 1 {
            *facts = reader.numbers();
        }
        end = if step & 1 == 1 { end.saturating_sub(step >> 1) } else { end + (step >> 1) };
        visit(L::from_facts(end.saturating_sub(duration)..end, *facts));
    }
}

/// As [`super::survey_calls`], with a limit on the links to read.
pub fn survey_links<L: Link>(
    forest: Forest,
    range: &Range<Time>,
    is_fine: impl Fn(&Node) -> bool,
    most_links: usize,
    mut visit: impl FnMut(Part<L>),
) -> bool {
    let stored = |leaf: &Node| leaf.beneath()[1] as usize;
    let (mut coarse, mut links) = (Vec::new(), 0);
    forest.walk(range, |node| {
        if is_fine(node) || node.is_leaf && stored(node) == 0 {
            visit(Part::Summary(node));
            return false;
        }
        if node.is_leaf {
            links += stored(node);
            coarse.push(*node);
        }
        true
    });
    for leaf in &coarse {
        if links > most_links && stored(leaf) > 1 {
            visit(Part::Summary(leaf));
            continue;
        }
        decode(forest.file, leaf, |link: L| {
            if link.span().start < range.end && link.span().end >= range.start {
                visit(Part::Exact(&link));
            }
        });
    }
    links <= most_links
}
