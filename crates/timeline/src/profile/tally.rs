//! Adds up all calls, in parallel.

use std::ops::Range;

use rayon::prelude::*;

use super::stretches::{CodeTimes, Part, walk};
use crate::{Batch, Call, CallKind, Code, LaneIndex, Note, Rank, Role, SiteIndex, Time, Trace};

const BLOCKS_IN_A_TASK: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct SiteTally {
    pub calls: u64,
    pub failed_polls: u64,
    pub unfinished: u64,
    pub time: u64,
    /// Within the working span.
    pub working_time: u64,
    pub longest: u64,
    pub bytes: u64,
    /// The site that most of the computing before this one follows, by a weighted majority vote; and its lead.
    pub after: (SiteIndex, u64),
}

impl SiteTally {
    #[inline(always)]
    fn vote(&mut self, site: SiteIndex, weight: u64) {
        let (leader, lead) = self.after;
        self.after = match leader == site {
            true => (leader, lead + weight),
            false => (if weight > lead { site } else { leader }, lead.abs_diff(weight)),
        };
    }

    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.failed_polls += other.failed_polls;
        self.unfinished += other.unfinished;
        self.time = self.time.saturating_add(other.time);
        self.working_time = self.working_time.saturating_add(other.working_time);
        self.longest = self.longest.max(other.longest);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.vote(other.after.0, other.after.1);
    }
}

/// Of some blocks of one lane.
#[derive(Default)]
pub struct Portion {
    pub lane: LaneIndex,
    pub blocks: Range<usize>,
    /// Up to the next portion's first call.
    pub times: Vec<(Code, u64)>,
    pub calls: u64,
    pub in_mpi: u64,
    pub end: Time,
    pub messages: u64,
    pub bytes: u64,
    /// When the trace was paused, or resumed.
    pub controls: Vec<(Time, bool)>,
}

pub struct Tally {
    pub sites: Vec<SiteTally>,
    /// Messages and their bytes. The first class is of empty ones, and the others end at powers of two.
    pub sizes: [(u64, u64); 66],
    pub portions: Vec<Portion>,
}

impl Tally {
    fn new(trace: &Trace) -> Self {
        let sites = vec![SiteTally::default(); trace.sites.len()];
        Self { sites, sizes: [(0, 0); 66], portions: Vec::new() }
    }

    /// `spans` are by rank.
    pub fn of(trace: &Trace, spans: &[Range<Time>]) -> Self {
        let tasks = (0..).zip(&trace.lanes).flat_map(|(index, lane)| {
            (0..lane.blocks.len()).step_by(BLOCKS_IN_A_TASK).map(move |block| (index, lane.rank, block))
        });
        let add = |mut tally: Self, (lane, rank, block): (LaneIndex, Rank, usize)| {
            tally.add_blocks(trace, lane, block..block + BLOCKS_IN_A_TASK, &spans[rank as usize]);
            tally
        };
        let tasks = tasks.collect::<Vec<_>>().into_par_iter();
        tasks.fold(|| Self::new(trace), add).reduce_with(Self::merge).unwrap_or_else(|| Self::new(trace))
    }

    fn merge(mut self, other: Self) -> Self {
        self.sites.iter_mut().zip(&other.sites).for_each(|(site, other)| site.add(other));
        for (size, (messages, bytes)) in self.sizes.iter_mut().zip(other.sizes) {
            *size = (size.0 + messages, size.1.saturating_add(bytes));
        }
        self.portions.extend(other.portions);
        self
    }

    fn add_blocks(&mut self, trace: &Trace, lane: LaneIndex, blocks: Range<usize>, span: &Range<Time>) {
        let (mut portion, mut times) =
            (Portion { lane, blocks: blocks.clone(), ..Portion::default() }, CodeTimes::new(trace));
        walk(
            trace,
            lane,
            blocks,
            #[inline(always)]
            |part| match part {
                Part::Call(call, batch) => self.add_call(&mut portion, span, call, batch),
                Part::Stretch(span, code, after) => {
                    let length = span.end.saturating_sub(span.start);
                    times.add(code, length);
                    if let Code::Before(site) = code {
                        self.sites[site as usize].vote(after, length);
                    }
                }
            },
        );
        self.portions.push(Portion { times: times.list(), ..portion });
    }

    #[inline(always)]
    fn add_call(&mut self, portion: &mut Portion, span: &Range<Time>, call: &Call, batch: &Batch) {
        let site = &mut self.sites[call.site as usize];
        let working = call.end.min(span.end).saturating_sub(call.begin.max(span.start)).min(call.busy);
        (site.calls, site.time, site.working_time) =
            (site.calls + call.count, site.time + call.busy, site.working_time + working);
        if call.kind == CallKind::Polls {
            site.failed_polls += call.count;
        } else {
            site.longest = site.longest.max(call.busy);
            site.unfinished += u64::from(call.kind == CallKind::Unfinished);
        }
        (portion.calls, portion.end) = (portion.calls + call.count, portion.end.max(call.end));
        portion.in_mpi += working * u64::from(call.is_outermost());
        for note in batch.notes(call) {
            match note {
                Note::Begin(operation, _) if operation.bytes != record::UNKNOWN_BYTES => match operation.role {
                    Role::Send | Role::PartitionedSend if operation.peer >= 0 => {
                        let bytes = operation.bytes;
                        let size =
                            &mut self.sizes[bytes.checked_sub(1).map_or(0, |less| 65 - less.leading_zeros() as usize)];
                        *size = (size.0 + 1, size.1.saturating_add(bytes));
                        (portion.messages, portion.bytes) = (portion.messages + 1, portion.bytes.saturating_add(bytes));
                        site.bytes = site.bytes.saturating_add(bytes);
                    }
                    Role::Collective | Role::Round | Role::Mention => {
                        site.bytes = site.bytes.saturating_add(operation.bytes)
                    }
                    _ => {}
                },
                Note::Pause => portion.controls.push((call.end, true)),
                Note::Resume => portion.controls.push((call.begin, false)),
                _ => {}
            }
        }
    }
}
