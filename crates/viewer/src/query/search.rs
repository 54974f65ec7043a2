//! Finds a call anywhere in the trace. The index rules out the stretches that lack its function, or one so long.

use std::sync::Mutex;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use timeline::{LaneIndex, SiteIndex, Time};

use super::{Reading, time_range};
use crate::index::{CallKey, Node, State, read_leaf};

#[derive(Deserialize)]
pub struct Question {
    goal: Goal,
    sites: Vec<SiteIndex>,
    lanes: Vec<LaneIndex>,
    /// The least time that the call takes.
    #[serde(default)]
    shortest: u64,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Goal {
    Next(Position),
    Previous(Position),
    /// Of those that touch this range.
    Longest(Time, Time),
}

/// Orders all calls. A negative lane lies before every call at that time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    time: Time,
    lane: i64,
    depth: u8,
}

#[derive(Clone, Copy, Serialize)]
pub struct Found {
    #[serde(flatten)]
    position: Position,
    end: Time,
    #[serde(skip)]
    busy: u64,
}

impl Goal {
    fn prefers(self, call: &Found, best: Option<&Found>) -> bool {
        match self {
            Self::Next(start) => call.position > start && best.is_none_or(|best| call.position < best.position),
            Self::Previous(start) => call.position < start && best.is_none_or(|best| call.position > best.position),
            Self::Longest(..) => best.is_none_or(|best| (call.busy, best.position) > (best.busy, call.position)),
        }
    }

    /// `longest` is the node's longest call of any function that is sought.
    fn may_improve(self, node: &Node, longest: u64, best: &Found) -> bool {
        match self {
            Self::Next(_) => node.begin <= best.position.time,
            Self::Previous(_) => node.end >= best.position.time,
            Self::Longest(..) => longest > best.busy || longest == best.busy && node.begin <= best.position.time,
        }
    }
}

pub fn search(reading: &Reading, question: &Question) -> Result<Option<Found>> {
    let (trace, goal) = (reading.trace, question.goal);
    reading.check_lanes(&question.lanes)?;
    let (mut is_site, mut is_function) = (vec![false; trace.sites.len()], vec![false; trace.functions.len()]);
    for &site in &question.sites {
        ensure!((site as usize) < is_site.len(), "there is no such site");
        is_site[site as usize] = true;
        is_function[trace.sites[site as usize].function as usize] = true;
    }
    let range = match goal {
        Goal::Next(start) => start.time..Time::MAX,
        Goal::Previous(start) => 0..start.time.saturating_add(1),
        Goal::Longest(from, to) => time_range(from, to)?,
    };
    let best = Mutex::new(None::<Found>);
    question.lanes.par_iter().for_each(|&lane| {
        let (forest, mut last_read) = (reading.calls(lane), Default::default());
        let forest = if matches!(goal, Goal::Previous(_)) { forest.backwards() } else { forest };
        forest.walk(&range, |node| {
            let is_sought = |key| is_function.get(CallKey(key).function() as usize) == Some(&true);
            let longest = node.tallies().filter(|tally| is_sought(tally.key)).map(|tally| tally.longest).max();
            let Some(longest) = longest.filter(|&longest| longest >= question.shortest) else { return false };
            if reading.is_cancelled()
                || best.lock().unwrap().is_some_and(|best| !goal.may_improve(node, longest, &best))
            {
                return false;
            }
            let calls = if node.is_leaf { read_leaf(trace, lane, node, &mut last_read) } else { &[] };
            for &State { begin, end, busy, site, depth, .. } in calls {
                let is_in_range = begin < range.end && end >= range.start;
                if is_in_range && busy >= question.shortest && is_site.get(site as usize) == Some(&true) {
                    let call = Found { position: Position { time: begin, lane: lane.into(), depth }, end, busy };
                    let mut best = best.lock().unwrap();
                    *best = if goal.prefers(&call, best.as_ref()) { Some(call) } else { *best };
                }
            }
            true
        });
    });
    Ok(best.into_inner().unwrap())
}
