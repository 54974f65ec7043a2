//! Adds up all calls, in parallel.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{Batch, Call, CallKind, Code, LaneIndex, Note, Rank, Role, SiteIndex, Step, Time, Trace};

const BLOCKS_IN_A_TASK: usize = 256;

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
    pub on_path: FxHashMap<(Rank, Code), u64>,
}

impl Tally {
    fn new(trace: &Trace) -> Self {
        let sites = vec![SiteTally::default(); trace.sites.len()];
        Self { sites, sizes: [(0, 0); 66], portions: Vec::new(), on_path: FxHashMap::default() }
    }

    /// `spans` are by rank.
    pub fn of(trace: &Trace, spans: &[Range<Time>], path: &[Step]) -> Self {
        let mut steps = vec![Vec::new(); trace.lanes.len()];
        path.iter().for_each(|step| steps[step.lane as usize].push(step.begin..step.end));
        let tasks = (0..).zip(&trace.lanes).flat_map(|(index, lane)| {
            (0..lane.blocks.len()).step_by(BLOCKS_IN_A_TASK).map(move |block| (index, lane.rank, block))
        });
        let add = |mut tally: Self, (lane, rank, block): (LaneIndex, Rank, usize)| {
            tally.add_blocks(trace, lane, block, &spans[rank as usize], &steps[lane as usize]);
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
        other.on_path.into_iter().for_each(|(key, time)| *self.on_path.entry(key).or_default() += time);
        self
    }

    fn add_blocks(&mut self, trace: &Trace, lane: LaneIndex, first: usize, span: &Range<Time>, steps: &[Range<Time>]) {
        let (rank, blocks) = (trace.lanes[lane as usize].rank, first..first + BLOCKS_IN_A_TASK);
        let begin = trace.lanes[lane as usize].blocks[first].begin;
        let mut path = Path {
            steps: &steps[steps.partition_point(|step| step.end <= begin)..],
            times: vec![[0; 2]; trace.sites.len()],
        };
        let (mut portion, mut previous) = (Portion { lane, ..Portion::default() }, None::<(SiteIndex, Time)>);
        trace.for_each_call(lane, blocks.clone(), |call, batch| {
            if call.depth == 0 {
                if let Some((site, end)) = previous.replace((call.site, call.end)) {
                    self.add_computing(&mut path, site, end, call);
                }
                path.add(
                    call.begin..call.end,
                    call.site,
                    call.kind != CallKind::Polls || 2 * call.busy > call.end - call.begin,
                );
            }
            self.add_call(&mut portion, span, call, batch);
        });
        // The computing up to the next task's first call belongs to this one.
        let (mut cursor, mut batch) = (trace.cursor(lane, blocks.end..usize::MAX), Batch::default());
        while let Some((site, end)) = previous.filter(|_| cursor.read(&mut batch)) {
            if let Some(call) = batch.calls.iter().find(|call| call.kind != CallKind::Hidden) {
                self.add_computing(&mut path, site, end, call);
                break;
            }
        }
        for (site, times) in (0..).zip(path.times) {
            for (code, time) in
                [Code::Before(site), Code::In(site)].into_iter().zip(times).filter(|&(_, time)| time > 0)
            {
                *self.on_path.entry((rank, code)).or_default() += time;
            }
        }
        self.portions.push(portion);
    }

    #[inline(always)]
    fn add_computing(&mut self, path: &mut Path, after: SiteIndex, from: Time, call: &Call) {
        self.sites[call.site as usize].vote(after, call.begin.saturating_sub(from));
        path.add(from..call.begin, call.site, false);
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

/// A lane's steps of the critical path that are still to come, and their time before and in each site.
struct Path<'a> {
    steps: &'a [Range<Time>],
    times: Vec<[u64; 2]>,
}

impl Path<'_> {
    #[inline(always)]
    fn add(&mut self, span: Range<Time>, site: SiteIndex, in_mpi: bool) {
        while let Some((step, later)) = self.steps.split_first().filter(|(step, _)| step.start < span.end) {
            self.times[site as usize][usize::from(in_mpi)] +=
                step.end.min(span.end).saturating_sub(step.start.max(span.start));
            if step.end > span.end {
                break;
            }
            self.steps = later;
        }
    }
}
