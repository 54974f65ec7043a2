//! The critical path: back from the job's end, changing to the awaited lane at the end of each wait.

use crate::{LaneIndex, Time, Trace, Wait};

/// A shorter wait is the price of a message rather than a reason to change lanes.
const SHORTEST_WAIT: u32 = 1000;
/// Past this, the shorter waits make room.
const MOST_HOPS: usize = 4 << 20;

/// A stretch of the path. It may hold waits that are too short to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub lane: LaneIndex,
    pub begin: Time,
    pub end: Time,
}

struct Hop {
    until: Time,
    awaited: LaneIndex,
    lost: u32,
}

/// Collects a replay's waits.
pub struct PathFinder {
    /// By lane.
    hops: Vec<Vec<Hop>>,
    count: usize,
    shortest: u32,
}

impl PathFinder {
    pub fn new(trace: &Trace) -> Self {
        Self { hops: trace.lanes.iter().map(|_| Vec::new()).collect(), count: 0, shortest: SHORTEST_WAIT }
    }

    #[inline]
    pub fn add(&mut self, wait: &Wait) {
        let lost = wait.lost.try_into().unwrap_or(u32::MAX);
        if lost < self.shortest {
            return;
        }
        self.hops[wait.waiter.lane as usize].push(Hop { until: wait.awaited.time, awaited: wait.awaited.lane, lost });
        self.count += 1;
        while self.count > MOST_HOPS && self.shortest < u32::MAX {
            self.shortest = self.shortest.saturating_mul(2);
            self.hops.iter_mut().for_each(|hops| hops.retain(|hop| hop.lost >= self.shortest));
            self.count = self.hops.iter().map(Vec::len).sum();
        }
    }

    /// In the order of time, each step beginning where the one before ends. It spans [`Trace::working_span`].
    pub fn path(&self, trace: &Trace) -> Vec<Step> {
        let (span, last) = trace.working_span();
        let (mut steps, mut lane, mut end) = (Vec::new(), last, span.end);
        while end > span.start && !trace.lanes.is_empty() {
            let hops = &self.hops[lane as usize];
            let main = trace.ranks[trace.lanes[lane as usize].rank as usize].lanes.start;
            let (begin, earlier) = match hops[..hops.partition_point(|hop| hop.until < end)].last() {
                Some(hop) => (hop.until, hop.awaited),
                None if lane == main => (span.start, lane),
                // The first thread is taken to have started the others.
                None => (trace.lanes[lane as usize].blocks.first().map_or(end, |block| block.begin.min(end)), main),
            };
            steps.push(Step { lane, begin: begin.max(span.start), end });
            (lane, end) = (earlier, begin);
        }
        steps.reverse();
        steps
    }
}
