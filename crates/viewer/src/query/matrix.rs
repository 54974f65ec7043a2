//! Who sent how much to whom: the messages that arrived in a range of time.

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use timeline::{Rank, Time};

use super::{Reading, share_within, time_range};
use crate::index::{Link, Message, Part, Tally, survey_links};

/// Beyond this many ranks, a cell stands for several.
const MOST_CELLS: u32 = 64;

#[derive(Deserialize)]
pub struct Question {
    from: Time,
    to: Time,
    /// The first sender, the first receiver, and how many of each.
    sender: Rank,
    receiver: Rank,
    ranks: u32,
}

#[derive(Serialize)]
pub struct Matrix {
    ranks_in_a_cell: u32,
    /// The row of senders and the column of receivers; the count, the bytes, and the time under way.
    cells: Vec<(usize, u32, u64, u64, u64)>,
}

pub fn matrix(reading: &Reading, question: &Question) -> Result<Matrix> {
    let (range, trace) = (time_range(question.from, question.to)?, reading.trace);
    let count = trace.ranks.len() as u32;
    ensure!((1..=count).contains(&question.ranks), "there are not so many ranks");
    ensure!(question.sender < count && question.receiver < count, "there is no such rank");
    let window = |first: Rank| -> Range<Rank> { first..count.min(first + question.ranks) };
    let (senders, receivers) = (window(question.sender), window(question.receiver));
    let ranks_in_a_cell = question.ranks.div_ceil(MOST_CELLS);
    let column = |column: u32| {
        let mut sums = vec![[0.0; 3]; MOST_CELLS as usize];
        let mut add = |tally: Tally, share: f64| {
            if let Some(from) = trace.lanes.get(tally.key as usize).filter(|from| senders.contains(&from.rank)) {
                let sum = &mut sums[((from.rank - senders.start) / ranks_in_a_cell) as usize];
                sum.iter_mut().zip([tally.count, tally.extra, tally.time]).for_each(|(a, b)| *a += b as f64 * share);
            }
        };
        let ranks = receivers.clone().skip((column * ranks_in_a_cell) as usize).take(ranks_in_a_cell as usize);
        for lane in ranks.flat_map(|rank| trace.ranks[rank as usize].lanes.clone()) {
            let visit = |part: Part<Message>| match part {
                Part::Summary(node) => node.tallies().for_each(|tally| add(tally, share_within(node, &range))),
                Part::Exact(message) if range.contains(&message.received) => add(message.tally(), 1.0),
                Part::Exact(_) => {}
            };
            survey_links(reading.messages_to(lane), &range, |node| node.lies_within(&range), usize::MAX, visit);
        }
        let sums = sums.into_iter().map(|sum| sum.map(|sum| sum.round() as u64)).enumerate();
        sums.filter_map(move |(row, [count, bytes, time])| (count > 0).then_some((row, column, count, bytes, time)))
    };
    Ok(Matrix { ranks_in_a_cell, cells: (0..MOST_CELLS).into_par_iter().flat_map_iter(column).collect() })
}
