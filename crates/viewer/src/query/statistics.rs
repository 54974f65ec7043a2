//! Exact sums over a range of time. A call or a wait at its edge counts with the part that lies inside.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use timeline::{LaneIndex, Time};

use super::{Reading, share_within, time_range};
use crate::index::{CallKey, Forest, Link, Node, Part, State, Step, Tallies, Tally, WAIT_KINDS, Wait};
use crate::index::{survey_calls, survey_links};

#[derive(Deserialize)]
pub struct Question {
    from: Time,
    to: Time,
}

#[derive(Serialize)]
pub struct LaneStatistics {
    /// The function, its count, its time with and without nested calls, and its longest call.
    calls: Vec<(u32, u64, u64, u64, u64)>,
    waits: [u64; WAIT_KINDS],
    /// The time for which the critical path is on this lane.
    path: u64,
}

/// By lane.
pub fn statistics(reading: &Reading, question: &Question) -> Result<Vec<LaneStatistics>> {
    let range = time_range(question.from, question.to)?;
    let of_lane = |(by_key, by_function): &mut (Tallies, Tallies), lane: LaneIndex| {
        let visit = |part: Part<State>| match part {
            Part::Summary(node) => node.tallies().for_each(|tally| by_key.add(tally)),
            Part::Exact(state) => state.tally(&range, by_key),
        };
        let calls = (lane, reading.calls(lane));
        survey_calls(reading.trace, calls, &range, |node| node.lies_within(&range), usize::MAX, visit);
        by_key.drain().for_each(|tally| by_function.add(Tally { key: CallKey(tally.key).function(), ..tally }));
        let row = |sum: Tally| (sum.key, sum.count, sum.time, sum.time.saturating_sub(sum.extra), sum.longest);
        LaneStatistics {
            calls: by_function.drain().map(row).collect(),
            waits: times::<Wait, WAIT_KINDS>(reading.waits(lane), &range),
            path: times::<Step, 1>(reading.path(lane), &range)[0],
        }
    };
    Ok(reading.all_lanes().into_par_iter().map_init(Default::default, of_lane).collect())
}

/// By key.
fn times<L: Link, const KEYS: usize>(forest: Forest, range: &Range<Time>) -> [u64; KEYS] {
    let mut times = [0.0; KEYS];
    let mut add = |tally: Tally, share: f64| times[tally.key as usize % KEYS] += tally.time as f64 * share;
    let visit = |part: Part<L>| match part {
        Part::Summary(node) => node.tallies().for_each(|tally| add(tally, share_within(node, range))),
        Part::Exact(link) => {
            let Range { start, end } = link.span();
            add(link.tally(), (end.min(range.end) - start.max(range.start)) as f64 / (end - start).max(1) as f64);
        }
    };
    survey_links(forest, range, |node: &Node| node.lies_within(range), usize::MAX, visit);
    times.map(|time| time.round() as u64)
}
