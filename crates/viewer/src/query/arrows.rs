//! A picture's messages: each one if they are few, or else bundles of them between bands of rows.

use std::ops::Range;

use serde::Serialize;
use timeline::{LaneIndex, ScopeIndex, Time};

use super::Reading;
use super::columns::Grid;
use super::picture::{Budget, Only, Question};
use crate::index::{Link, Message, Node, Part, survey_links};

/// More would hide the calls beneath them.
const MOST_ARROWS: usize = 1500;
const MOST_BUNDLES: usize = 300;
const BANDS: usize = 16;
const PERIODS: usize = 6;
/// A draft of more lanes than this shows only what the lanes that it has sampled receive.
const LANES_OF_A_DRAFT: usize = 256;

/// From which lane and when, to which lane and when; the scope, the tag and the bytes.
type Arrow = (LaneIndex, Time, LaneIndex, Time, ScopeIndex, i32, Option<u64>);

#[derive(Default, Serialize)]
pub struct Arrows {
    each: Vec<Arrow>,
    /// From which row, to which row, between which times; about how many messages and bytes.
    bundles: Vec<(usize, usize, Time, Time, u64, u64)>,
    #[serde(skip)]
    pub is_rough: bool,
}

#[derive(Clone, Copy, Default)]
struct Bundle {
    count: f32,
    bytes: f32,
    /// Within its period, from its first message to its last.
    span: Option<(Time, Time)>,
}

pub fn arrows(
    reading: &Reading,
    question: &Question,
    range: &Range<Time>,
    samples: &[Vec<LaneIndex>],
    budget: &Budget,
) -> Arrows {
    let rows_in_a_band = question.rows.len().div_ceil(BANDS).max(1);
    let mut bands: Vec<Option<usize>> = vec![None; reading.trace.lanes.len()];
    for (index, row) in question.rows.iter().enumerate() {
        row.lanes.iter().for_each(|&lane| bands[lane as usize] = Some(index / rows_in_a_band));
    }
    let band = |lane: LaneIndex| *bands.get(lane as usize)?;
    let is_sampled = question.draft && bands.len() > LANES_OF_A_DRAFT;
    let mut receivers: Vec<LaneIndex> = if is_sampled { samples.concat() } else { reading.all_lanes().collect() };
    receivers.sort_unstable();
    receivers.dedup();

    // The nodes that lie wholly in view give a count that is too low, and those at its edges have to be read.
    let mut surely_shown = 0;
    for &to in &receivers {
        reading.messages_to(to).walk(range, |node| {
            if node.lies_within(range) {
                let shown = node.tallies().filter(|tally| band(to).or(band(tally.key)).is_some());
                surely_shown += shown.map(|tally| tally.count as usize).sum::<usize>();
            }
            !node.lies_within(range) && surely_shown <= MOST_ARROWS
        });
    }
    let mut are_many = surely_shown > MOST_ARROWS || is_sampled && question.rows.iter().any(|row| row.lanes.len() > 1);

    let grid = Grid::new(range, PERIODS);
    let mut bundles = vec![Bundle::default(); BANDS * BANDS * grid.columns];
    let mut arrows = Arrows { is_rough: is_sampled, ..Arrows::default() };
    for &to in &receivers {
        let mut add = |from, span: Range<Time>, count: u64, bytes: u64| {
            let Some((from, to)) = band(from).zip(band(to)) else { return };
            grid.extent(span.start, span.end).spread(grid.columns, |period, share| {
                let bundle = &mut bundles[(from * BANDS + to) * grid.columns + period];
                bundle.count += count as f32 * share;
                bundle.bytes += bytes as f32 * share;
                let (first, last) = bundle.span.unwrap_or((span.start, span.end));
                let start = grid.origin + period as u64 * grid.step;
                bundle.span = Some((first.min(span.start).max(start), last.max(span.end).min(start + grid.step)));
            });
        };
        if are_many && band(to).is_none() {
            continue;
        }
        let will_bundle = are_many;
        let is_fine = |node: &Node| match will_bundle {
            true => node.duration() <= grid.step && node.lies_within(range),
            false => band(to).is_none() && node.tallies().all(|tally| band(tally.key).is_none()),
        };
        let visit = |part: Part<Message>| match part {
            Part::Summary(node) => {
                are_many |= !is_fine(node);
                node.tallies().for_each(|tally| add(tally.key, node.begin..node.end, tally.count, tally.extra));
            }
            Part::Exact(message) if band(to).or(band(message.from)).is_some() => {
                let Message { from, sent, received, scope, tag, bytes } = *message;
                add(from, message.span(), 1, bytes.unwrap_or(0));
                are_many |= arrows.each.len() == MOST_ARROWS;
                arrows.each.extend((!are_many).then_some((from, sent, to, received, scope, tag, bytes)));
            }
            Part::Exact(_) => {}
        };
        let most_links = (budget.links / receivers.len()).max(512);
        arrows.is_rough |= !survey_links(reading.messages_to(to), range, is_fine, most_links, visit);
    }
    if are_many {
        arrows.each.clear();
        // Bundles do not know their scopes.
        if question.rows.iter().all(|row| row.only == Only::All) {
            let middle = |band: usize| (band * rows_in_a_band + rows_in_a_band / 2).min(question.rows.len() - 1);
            for (index, bundle) in bundles.iter().enumerate().filter(|(_, bundle)| bundle.count >= 0.5) {
                let (pair, (begin, end)) = (index / grid.columns, bundle.span.unwrap_or_default());
                let (from, to) = (middle(pair / BANDS), middle(pair % BANDS));
                let [count, bytes] = [bundle.count, bundle.bytes].map(|sum| sum.round() as u64);
                arrows.bundles.extend((from != to).then_some((from, to, begin, end, count, bytes)));
            }
            arrows.bundles.sort_by_key(|&(.., count, _)| std::cmp::Reverse(count));
            arrows.bundles.truncate(MOST_BUNDLES);
        }
    }
    arrows
}
