//! A lane's time as stretches of code, and their parts on the critical path.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::tally::Portion;
use crate::{Batch, Call, CallKind, Code, LaneIndex, Rank, SiteIndex, Step, Time, Trace};

pub enum Part<'a> {
    Call(&'a Call, &'a Batch),
    /// With the site that it follows.
    Stretch(Range<Time>, Code, SiteIndex),
}

/// The computing up to the first call of later blocks belongs to these.
#[inline(always)]
pub fn walk(trace: &Trace, lane: LaneIndex, blocks: Range<usize>, mut visit: impl FnMut(Part)) {
    let mut previous = None::<(SiteIndex, Time)>;
    trace.for_each_call(
        lane,
        blocks.clone(),
        #[inline(always)]
        |call, batch| {
            if call.depth == 0 {
                if let Some((site, end)) = previous.replace((call.site, call.end)) {
                    visit(Part::Stretch(end..call.begin, Code::Before(call.site), site));
                }
                let computes = call.kind == CallKind::Polls && 2 * call.busy < call.end - call.begin;
                let code = if computes { Code::Before(call.site) } else { Code::In(call.site) };
                visit(Part::Stretch(call.begin..call.end, code, call.site));
            }
            visit(Part::Call(call, batch));
        },
    );
    let (mut cursor, mut batch) = (trace.cursor(lane, blocks.end..usize::MAX), Batch::default());
    while let Some((site, end)) = previous.filter(|_| cursor.read(&mut batch)) {
        if let Some(call) = batch.calls.iter().find(|call| call.kind != CallKind::Hidden) {
            return visit(Part::Stretch(end..call.begin, Code::Before(call.site), site));
        }
    }
}

/// By site: before it, and in it.
pub struct CodeTimes(Vec<[u64; 2]>);

impl CodeTimes {
    pub fn new(trace: &Trace) -> Self {
        Self(vec![[0; 2]; trace.sites.len()])
    }

    #[inline(always)]
    pub fn add(&mut self, code: Code, time: u64) {
        let (Code::Before(site) | Code::In(site)) = code;
        self.0[site as usize][usize::from(code == Code::In(site))] += time;
    }

    pub fn list(self) -> Vec<(Code, u64)> {
        let all =
            (0..).zip(self.0).flat_map(|(site, times)| [Code::Before(site), Code::In(site)].into_iter().zip(times));
        all.filter(|&(_, time)| time > 0).collect()
    }
}

pub fn on_path(trace: &Trace, portions: &[Portion], path: &[Step]) -> FxHashMap<(Rank, Code), u64> {
    let mut steps = vec![Vec::new(); trace.lanes.len()];
    path.iter().for_each(|step| steps[step.lane as usize].push(step.begin..step.end));
    let times: Vec<_> =
        portions.par_iter().map(|portion| within(trace, portion, &steps[portion.lane as usize])).collect();
    let mut sums = FxHashMap::default();
    for (portion, times) in portions.iter().zip(times) {
        let rank = trace.lanes[portion.lane as usize].rank;
        times.into_iter().for_each(|(code, time)| *sums.entry((rank, code)).or_default() += time);
    }
    sums
}

/// Reads only the blocks in which a step lies, and none if one step covers them all.
fn within(trace: &Trace, portion: &Portion, mut steps: &[Range<Time>]) -> Vec<(Code, u64)> {
    let all = &trace.lanes[portion.lane as usize].blocks;
    let begin = |block: usize| all.get(block).map_or(Time::MAX, |block| block.begin);
    let span = begin(portion.blocks.start)..begin(portion.blocks.end);
    steps = &steps[steps.partition_point(|step| step.end <= span.start)..];
    if steps.first().is_some_and(|step| step.start <= span.start && span.end <= step.end) {
        return portion.times.clone();
    }
    let is_touched = |&block: &usize| {
        let next = steps.get(steps.partition_point(|step| step.end <= begin(block)));
        next.is_some_and(|step| step.start < begin(block + 1))
    };
    let (touched, mut times): (Vec<usize>, _) =
        (portion.blocks.clone().filter(is_touched).collect(), CodeTimes::new(trace));
    for run in touched.chunk_by(|first, second| first + 1 == *second) {
        walk(trace, portion.lane, run[0]..run[0] + run.len(), |part| {
            let Part::Stretch(span, code, _) = part else { return };
            while let Some((step, later)) = steps.split_first().filter(|(step, _)| step.start < span.end) {
                times.add(code, step.end.min(span.end).saturating_sub(step.start.max(span.start)));
                if step.end > span.end {
                    break;
                }
                steps = later;
            }
        });
    }
    times.list()
}
