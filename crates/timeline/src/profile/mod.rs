//! Where a job's time went, and whose doing that was.

mod advice;
mod stretches;
mod tally;

use std::ops::Range;

use finding::counted;
use finding::profile::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{Charge, Code, Listener, Message, PathFinder, Rank, Time, Trace, Wait, replay};
use tally::{Portion, SiteTally, Tally};

/// Of causes, and of parts of the critical path.
const MOST_LISTED: usize = 1000;

/// Nanoseconds by [`crate::WaitKind`].
type Lost = [u64; 3];

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn waited<'a>(all: impl IntoIterator<Item = &'a Lost>) -> Waited {
    let sums =
        all.into_iter().fold([0u64; 3], |sums, lost| [0, 1, 2].map(|kind| sums[kind].saturating_add(lost[kind])));
    let [late_sender, late_receiver, collective] = sums.map(seconds);
    Waited { late_sender, late_receiver, collective }
}

struct Waits {
    by_lane: Vec<Lost>,
    by_site: Vec<Lost>,
    by_cause: FxHashMap<(Rank, Code), Lost>,
    received_bytes: Vec<u64>,
    /// Messages that arrive before they are sent, and by how much at most.
    too_early: (u64, u64),
    path: PathFinder,
}

impl Listener for Waits {
    #[inline]
    fn message(&mut self, message: &Message) {
        let received = &mut self.received_bytes[message.received.site as usize];
        *received = received.saturating_add(if message.bytes == record::UNKNOWN_BYTES { 0 } else { message.bytes });
        if message.received.time < message.sent.time {
            self.too_early = (self.too_early.0 + 1, self.too_early.1.max(message.sent.time - message.received.time));
        }
    }

    #[inline]
    fn wait(&mut self, wait: &Wait, charges: &[Charge]) {
        let kind = wait.kind as usize;
        self.by_lane[wait.waiter.lane as usize][kind] += wait.lost;
        self.by_site[wait.waiter.site as usize][kind] += wait.lost;
        charges
            .iter()
            .for_each(|charge| self.by_cause.entry((charge.rank, charge.code)).or_default()[kind] += charge.lost);
        self.path.add(wait);
    }
}

struct Sums<'a> {
    trace: &'a Trace,
    waits: Waits,
    tally: Tally,
    on_path: FxHashMap<(Rank, Code), u64>,
}

pub fn profile(trace: &Trace) -> Profile {
    let mut waits = Waits {
        by_lane: vec![Lost::default(); trace.lanes.len()],
        by_site: vec![Lost::default(); trace.sites.len()],
        by_cause: FxHashMap::default(),
        received_bytes: vec![0; trace.sites.len()],
        too_early: (0, 0),
        path: PathFinder::new(trace),
    };
    let (whole, _) = trace.working_span();
    let own_span = |process: &crate::Process| trace.working_span_of(process).start..process.span.end.min(whole.end);
    let spans: Vec<Range<Time>> = trace.ranks.par_iter().map(own_span).collect();
    let ((), mut tally) = rayon::join(|| replay(trace, &mut waits), || Tally::of(trace, &spans));
    tally.portions.sort_by_key(|portion| portion.lane);
    let on_path = stretches::on_path(trace, &tally.portions, &waits.path.path(trace));
    let sums = Sums { trace, waits, tally, on_path };

    let by_rank = sums.by_rank(&spans);
    let mpi_seconds = by_rank.iter().map(|rank| rank.mpi_seconds).sum();
    let compute_seconds: f64 = by_rank.iter().map(|rank| rank.compute_seconds).sum();
    let total_seconds = compute_seconds + mpi_seconds;
    let busiest = by_rank.iter().max_by(|a, b| a.compute_seconds.total_cmp(&b.compute_seconds));
    let mut profile = Profile {
        program: trace.report.program.clone(),
        library: trace.report.library.clone(),
        ranks: trace.ranks.len() as u32,
        calls: by_rank.iter().map(|rank| rank.calls).sum(),
        seconds: seconds(whole.end - whole.start),
        total_seconds,
        mpi_seconds,
        mpi_share: share(mpi_seconds, total_seconds),
        waited: waited(&sums.waits.by_lane),
        imbalance: busiest.map_or_else(Imbalance::default, |busiest| Imbalance {
            rank: busiest.rank,
            compute_seconds: busiest.compute_seconds,
            mean_compute_seconds: compute_seconds / by_rank.len() as f64,
        }),
        by_rank,
        by_function: sums.calls_by(|site| trace.sites[site].function as usize, false, total_seconds),
        by_site: sums.calls_by(|site| site, true, total_seconds),
        causes: sums.causes(),
        message_sizes: sums.sizes(),
        critical_path: sums.critical_path(),
        advice: Vec::new(),
        notices: sums.notices(),
    };
    profile.advice = advice::advise(&sums, &profile);
    profile
}

/// How long the trace was paused within a span.
fn paused(portions: &[Portion], span: &Range<Time>) -> u64 {
    let mut controls: Vec<(Time, bool)> =
        portions.iter().flat_map(|portion| portion.controls.iter().copied()).collect();
    controls.sort_unstable();
    let ends = controls.iter().skip(1).map(|&(time, _)| time).chain([span.end]);
    let pauses = controls.iter().zip(ends).filter(|((_, is_paused), _)| *is_paused);
    pauses.map(|(&(begin, _), end)| end.min(span.end).saturating_sub(begin.max(span.start))).sum()
}

impl Sums<'_> {
    fn by_rank(&self, spans: &[Range<Time>]) -> Vec<RankTime> {
        let (trace, mut caused, mut on_path) = (self.trace, vec![Vec::new(); spans.len()], vec![0; spans.len()]);
        self.waits.by_cause.iter().for_each(|(&(rank, _), lost)| caused[rank as usize].push(lost));
        self.on_path.iter().for_each(|(&(rank, _), time)| on_path[rank as usize] += time);
        let rank_of = |portion: &Portion| trace.lanes[portion.lane as usize].rank;
        let of_rank = |portions: &[Portion]| {
            let rank = rank_of(&portions[0]);
            let (process, span) = (&trace.ranks[rank as usize], &spans[rank as usize]);
            // A further thread counts from its first call to its last.
            let time_of = |own: &[Portion]| {
                let begin = trace.lanes[own[0].lane as usize].blocks[0].begin;
                let used = begin.max(span.start)..own.iter().fold(0, |end, portion| portion.end.max(end)).min(span.end);
                let span = if own[0].lane == process.lanes.start { span } else { &used };
                span.end.saturating_sub(span.start).saturating_sub(paused(portions, span))
            };
            let time: u64 = portions.chunk_by(|a, b| a.lane == b.lane).map(time_of).sum();
            let sum = |field: fn(&Portion) -> u64| portions.iter().map(field).fold(0, u64::saturating_add);
            let in_mpi = sum(|portion| portion.in_mpi).min(time);
            RankTime {
                rank,
                host: process.host.clone(),
                calls: sum(|portion| portion.calls),
                compute_seconds: seconds(time - in_mpi),
                mpi_seconds: seconds(in_mpi),
                mpi_share: share(in_mpi as f64, time as f64),
                waited: waited(process.lanes.clone().map(|lane| &self.waits.by_lane[lane as usize])),
                caused: waited(caused[rank as usize].iter().copied()),
                critical_path_seconds: seconds(on_path[rank as usize]),
                messages_sent: sum(|portion| portion.messages),
                bytes_sent: sum(|portion| portion.bytes),
            }
        };
        self.tally.portions.chunk_by(|a, b| rank_of(a) == rank_of(b)).map(of_rank).collect()
    }

    fn calls_by(&self, group: impl Fn(usize) -> usize, has_path: bool, total_seconds: f64) -> Vec<CallTime> {
        let mut sites: Vec<usize> =
            (0..self.trace.sites.len()).filter(|&site| self.tally.sites[site].calls > 0).collect();
        sites.sort_by_key(|&site| group(site));
        let row = |sites: &[usize]| {
            let mut sum = SiteTally::default();
            sites.iter().for_each(|&site| sum.add(&self.tally.sites[site]));
            CallTime {
                function: self.trace.function(sites[0] as u32).to_owned(),
                path: if has_path { self.trace.sites[sites[0]].path.clone() } else { Vec::new() },
                calls: sum.calls,
                failed_polls: sum.failed_polls,
                unfinished: sum.unfinished,
                seconds: seconds(sum.time),
                share: share(seconds(sum.working_time), total_seconds),
                longest_seconds: seconds(sum.longest),
                bytes: sites.iter().map(|&site| self.waits.received_bytes[site]).fold(sum.bytes, u64::saturating_add),
                waited: waited(sites.iter().map(|&site| &self.waits.by_site[site])),
            }
        };
        let mut rows: Vec<CallTime> = sites.chunk_by(|&a, &b| group(a) == group(b)).map(row).collect();
        rows.sort_by(|a, b| b.share.total_cmp(&a.share).then(b.seconds.total_cmp(&a.seconds)));
        rows
    }

    fn stretch(&self, rank: Rank, code: Code) -> Stretch {
        let (Code::Before(site) | Code::In(site), in_mpi) = (code, matches!(code, Code::In(_)));
        let after = &self.trace.sites[if in_mpi { 0 } else { self.tally.sites[site as usize].after.0 as usize }].path;
        let (function, path) = (self.trace.function(site).to_owned(), self.trace.sites[site as usize].path.clone());
        Stretch { rank, in_mpi, function, path, after: after.clone() }
    }

    fn causes(&self) -> Vec<Cause> {
        let cause = |(&(rank, code), lost): (&(Rank, Code), &Lost)| {
            let caused = waited([lost]);
            Cause { stretch: self.stretch(rank, code), seconds: caused.total(), caused }
        };
        largest(&self.waits.by_cause, |lost| lost.iter().sum()).map(cause).collect()
    }

    fn critical_path(&self) -> CriticalPath {
        let on_path = &self.on_path;
        let part = |(&(rank, code), &time)| PathPart { stretch: self.stretch(rank, code), seconds: seconds(time) };
        let in_mpi = on_path.iter().filter(|((_, code), _)| matches!(code, Code::In(_))).map(|(_, time)| time);
        CriticalPath {
            seconds: seconds(on_path.values().sum()),
            mpi_seconds: seconds(in_mpi.sum()),
            parts: largest(on_path, |&time| time).map(part).collect(),
        }
    }

    fn sizes(&self) -> Vec<SizeClass> {
        let classes = (0u32..).zip(self.tally.sizes).filter(|(_, (messages, _))| *messages > 0);
        let class = |(index, (messages, bytes)): (u32, _)| SizeClass {
            up_to_bytes: index.checked_sub(1).map_or(0, |power| 2u64.saturating_pow(power)),
            messages,
            bytes,
        };
        classes.map(class).collect()
    }

    fn notices(&self) -> Vec<String> {
        let (mut notices, (count, most)) = (self.trace.all_notices(), self.waits.too_early);
        if count > 0 {
            let (messages, most) = (counted(count, "message"), finding::time_span(seconds(most)));
            notices.push(format!("waits may be off by {most}: the clocks have {messages} arrive before being sent"));
        }
        if self.tally.portions.iter().any(|portion| portion.controls.iter().any(|&(_, is_paused)| is_paused)) {
            notices.push("calls that MPI_Pcontrol has paused are left out, and so are waits for them".into());
        }
        if self.trace.is_live {
            notices.push("the job is still running".into());
        }
        notices
    }
}

fn largest<V>(all: &FxHashMap<(Rank, Code), V>, time: impl Fn(&V) -> u64) -> impl Iterator<Item = (&(Rank, Code), &V)> {
    let mut all: Vec<_> = all.iter().filter(|(_, value)| time(value) > 0).collect();
    all.sort_unstable_by_key(|&(key, value)| (std::cmp::Reverse(time(value)), key));
    all.into_iter().take(MOST_LISTED)
}
