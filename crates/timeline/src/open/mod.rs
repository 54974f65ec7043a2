//! Puts a job's trace together from its nodes' files.

mod names;

use std::collections::BTreeMap;
use std::ops::Range;

use finding::{JobReport, Ranks, SitePath};
use model::Job;
use rayon::prelude::*;
use record::folder::{Contents, Cut, Piece, TraceFile};
use record::trace::{Block, DEFINITIONS_LANE, SAMPLES_LANE};
use record::{Gap, Life, ProcessKey};
use rustc_hash::FxHashMap;

pub use names::{Names, OwnNumbers};

use crate::time_map::{Line, TimeMap};
use crate::{Alignment, Batch, BlockInfo, CallKind, Lane, LaneIndex, Node, Process, Rank, Time, Trace};

/// Of one process's communicators, windows and files.
const LARGEST_DEFINITIONS: usize = 256 << 20;

pub struct Source<'a> {
    pub contents: &'a Contents,
    pub job: &'a Job,
    pub report: JobReport,
    pub paths: Vec<SitePath>,
    pub is_live: bool,
}

/// What the files hold of one process.
#[derive(Default)]
struct Found {
    node: usize,
    lanes: BTreeMap<u8, Vec<Piece>>,
    cut: Option<Cut>,
    has_gap: bool,
}

impl Found {
    /// Keeps each lane up to its first gap. A piece that a new agent has written again replaces the first copy.
    fn tidy(&mut self) {
        for pieces in self.lanes.values_mut() {
            pieces.reverse();
            pieces.sort_by_key(|piece| piece.offset);
            pieces.dedup_by_key(|piece| piece.offset);
            let mut expected = 0;
            let follows = |piece: &&Piece| {
                std::mem::replace(&mut expected, piece.offset.wrapping_add(piece.event_bytes.into())) == piece.offset
            };
            let whole = pieces.iter().take_while(follows).count();
            self.has_gap |= whole < pieces.len();
            pieces.truncate(whole);
        }
    }

    fn take_scopes(&mut self, nodes: &[Node]) -> Vec<record::Scope> {
        let (mut block, pieces) = (Block::default(), self.lanes.remove(&DEFINITIONS_LANE).unwrap_or_default());
        self.has_gap |= !pieces.iter().all(|piece| {
            block.events.len() < LARGEST_DEFINITIONS && nodes[self.node].file.unpack(piece, &mut block).is_some()
        });
        let mut rest = block.events.as_slice();
        std::iter::from_fn(|| rmp_serde::from_read(&mut rest).ok()).collect()
    }
}

fn lane(rank: Rank, thread: u8, pieces: Vec<Piece>) -> Lane {
    let mut blocks: Vec<BlockInfo> = Vec::new();
    for (index, piece) in (0..).zip(&pieces) {
        blocks.extend(piece.start.map(|ticks| BlockInfo { begin: 0, ticks, pieces: index..index }));
        if let Some(block) = blocks.last_mut() {
            block.pieces.end = index + 1;
        }
    }
    Lane { rank, thread, blocks, pieces }
}

impl Trace {
    /// Each node's times are by its own clock until [`Self::align`].
    pub fn open(Source { contents, job, report, paths, is_live }: Source) -> Self {
        let ranks: FxHashMap<ProcessKey, Rank> =
            job.known().map(|(rank, process)| (process.identity.key(), rank)).collect();
        let mut found: Vec<Found> = job.ranks.iter().map(|_| Found::default()).collect();
        let (mut nodes, mut notices, mut stored_bytes) = (Vec::new(), Vec::new(), 0);
        for (name, mut file) in open_files(contents) {
            let parts = std::mem::take(&mut file.parts).into_iter();
            let mut own = parts.filter_map(|part| Some((*ranks.get(&part.process)?, part))).peekable();
            if own.peek().is_none() {
                continue;
            }
            for (rank, part) in own {
                let found = &mut found[rank as usize];
                (found.node, found.cut) = (nodes.len(), found.cut.or(part.cut));
                part.pieces.into_iter().for_each(|piece| found.lanes.entry(piece.lane).or_default().push(piece));
            }
            if file.is_damaged || file.is_unfinished && !is_live {
                notices.push(format!("the run folder's nodes/{name}.trace is cut or damaged"));
            }
            stored_bytes += file.bytes;
            let own_time = Line::of(&file.anchors);
            nodes.push(Node { file, own_time, time: TimeMap::new(own_time, &[]) });
        }
        let views = found.par_iter_mut().map(|found| {
            found.tidy();
            found.take_scopes(&nodes)
        });
        let names = Names::new(job, views.collect(), paths);

        let mut variables: Vec<String> = job.processes().flat_map(sampled).cloned().collect();
        variables.sort();
        variables.dedup();
        let (mut lanes, mut processes) = (Vec::new(), Vec::new());
        for ((rank, found), (sites, members)) in (0..).zip(&mut found).zip(names.by_rank) {
            let first = lanes.len() as LaneIndex;
            let sample_pieces = found.lanes.remove(&SAMPLES_LANE).unwrap_or_default();
            let threads = std::mem::take(&mut found.lanes).into_iter();
            lanes.extend(
                threads.map(|(thread, pieces)| lane(rank, thread, pieces)).filter(|lane| !lane.blocks.is_empty()),
            );
            let (process, node) = (job.process(rank), nodes.get(found.node));
            processes.push(Process {
                host: process.map(|process| process.identity.host.clone()).unwrap_or_default(),
                pid: process.map_or(0, |process| process.identity.pid),
                lanes: first..lanes.len() as LaneIndex,
                span: 0..0,
                node: found.node,
                alive_until: process.zip(node).map_or(0, |(process, node)| alive_until(process, node)),
                is_cut: found.cut.is_some() || found.has_gap || process.is_some_and(has_stopped),
                sites,
                members,
                sample_pieces,
                variables: (process.into_iter().flat_map(sampled))
                    .map(|name| variables.partition_point(|other| other < name) as u32)
                    .collect(),
            });
        }
        let manifest = contents.folder.manifest.clone().unwrap_or_default();
        let mut trace = Self {
            id: format!("{}/{}", manifest.id, job.key),
            command: manifest.command,
            report,
            is_live,
            started: 0,
            end: 0,
            whole_until: Time::MAX,
            ranks: processes,
            lanes,
            sites: names.sites,
            functions: names.functions,
            scopes: names.scopes,
            variables,
            notices,
            stored_bytes,
            nodes,
            damaged: Default::default(),
        };
        trace.align(&Alignment::default());
        trace.name_losses(job, &found);
        trace
    }

    /// Sets all times anew.
    pub fn align(&mut self, alignment: &Alignment) {
        for (index, node) in self.nodes.iter_mut().enumerate() {
            node.time = TimeMap::new(node.own_time, alignment.knots.get(index).map_or(&[], Vec::as_slice));
        }
        let node_of = |lane: &Lane| self.ranks[lane.rank as usize].node;
        let begins = self.lanes.iter().map(|lane| self.nodes[node_of(lane)].time.signed(lane.blocks[0].ticks));
        let started = begins.min().unwrap_or(0);
        self.nodes.iter_mut().for_each(|node| node.time.shift(started.wrapping_neg()));
        for lane in &mut self.lanes {
            let time = &self.nodes[self.ranks[lane.rank as usize].node].time;
            lane.blocks.iter_mut().for_each(|block| block.begin = time.time(block.ticks));
        }
        let spans: Vec<Range<Time>> = self.ranks.par_iter().map(|process| self.span_of(process)).collect();
        self.ranks.iter_mut().zip(spans).for_each(|(process, span)| process.span = span);
        self.started = started as u64;
        self.end = self.ranks.iter().map(|process| process.span.end).max().unwrap_or(0);
        let cut = self.ranks.iter().filter(|process| process.is_cut);
        self.whole_until = cut.map(|process| process.span.end).min().unwrap_or(Time::MAX);
    }

    fn span_of(&self, process: &Process) -> Range<Time> {
        let begin = process.lanes.clone().map(|lane| self.lanes[lane as usize].blocks[0].begin).min().unwrap_or(0);
        let (mut end, mut batch) = (begin, Batch::default());
        for lane in process.lanes.clone() {
            let blocks = self.lanes[lane as usize].blocks.len();
            let mut cursor = self.cursor(lane, blocks - 1..blocks);
            while cursor.read(&mut batch) {
                end = batch.calls.iter().fold(end, |end, call| end.max(call.end));
            }
        }
        begin..end
    }

    /// From the first return of `MPI_Init` until the last rank enters `MPI_Finalize` or its trace ends; and that rank's
    /// lane.
    pub fn working_span(&self) -> (Range<Time>, LaneIndex) {
        let spans = self.ranks.par_iter().filter(|process| !process.lanes.is_empty()).map(|process| {
            let span = self.working_span_of(process);
            (span.start, (span.end, process.lanes.start))
        });
        let (begin, (end, lane)) = spans.reduce_with(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        (begin..end.max(begin), lane)
    }

    pub(crate) fn working_span_of(&self, process: &Process) -> Range<Time> {
        let (lane, mut span) = (process.lanes.start, process.span.clone());
        let Some(last) = self.lanes.get(lane as usize).map(|lane| lane.blocks.len() - 1) else { return span };
        let mut batch = Batch::default();
        self.cursor(lane, 0..1).read(&mut batch);
        let first = batch.calls.first().filter(|call| call.kind == CallKind::Plain);
        span.start = first.map_or(span.start, |call| call.end);
        // A few questions may follow it, which can begin a block.
        self.for_each_call(lane, last.saturating_sub(1)..last + 1, |call, _| {
            if call.depth == 0 && matches!(self.function(call.site), "MPI_Finalize" | "MPI_Session_finalize") {
                span.end = call.begin.max(span.start);
            }
        });
        span
    }

    fn name_losses(&mut self, job: &Job, found: &[Found]) {
        let mut losses = BTreeMap::<&str, Vec<Rank>>::new();
        for (rank, found) in (0..).zip(found) {
            let process = job.process(rank);
            let reason = match found.cut {
                Some(cut) => cut.reason(),
                None if found.has_gap => "a part of its file is lost",
                None if process.is_some_and(has_stopped) => "recording stopped",
                None if process.is_some_and(|process| process.watch.life == Life::Silent) => "its node went silent",
                None if self.ranks[rank as usize].lanes.is_empty() && !self.is_live => "it was not recorded",
                None => continue,
            };
            losses.entry(reason).or_default().push(rank);
        }
        for (reason, ranks) in losses {
            let end = ranks.iter().map(|&rank| self.ranks[rank as usize].span.end).min().unwrap_or(0);
            let (ranks, end) = (Ranks::from_iter(ranks), finding::time_span(end as f64 / 1e9));
            self.notices.push(format!("the trace of {ranks} lacks the calls after {end} from its start: {reason}"));
        }
        if job.processes().any(|process| process.recording.gaps.contains(&Gap::Threads)) {
            self.notices
                .push("the trace lacks calls of threads beyond a rank's 127th, or ends of calls left by a jump".into());
        }
    }
}

fn sampled(process: &record::Process) -> impl Iterator<Item = &String> {
    process.recording.readings.iter().map(|reading| &reading.name)
}

fn has_stopped(process: &record::Process) -> bool {
    process.recording.gaps.contains(&Gap::Stopped)
}

fn open_files(contents: &Contents) -> Vec<(&str, TraceFile)> {
    let folders: Vec<_> = contents.folders().collect();
    let open = |name| folders.iter().find_map(|folder| Some((name, TraceFile::open(folder, name).ok()?)));
    contents.nodes.keys().collect::<Vec<_>>().into_par_iter().filter_map(|name| open(name.as_str())).collect()
}

fn alive_until(process: &record::Process, node: &Node) -> u64 {
    let last = node.file.anchors.iter().max().copied().unwrap_or_default();
    let gone = match process.watch.life {
        Life::Gone { at: 0 } => process.ending.as_ref().map_or(0, |ending| ending.at),
        Life::Gone { at } => at,
        _ => return last.ticks,
    };
    // The wall clock may have been set since the first anchor.
    let near = node.file.anchors.iter().filter(|anchor| anchor.wall >= gone).min().copied().unwrap_or(last);
    let time = node.own_time.at(near.ticks).wrapping_sub(near.wall.saturating_sub(gone) as i64);
    if gone == 0 { last.ticks } else { node.own_time.ticks_at(time).min(last.ticks) }
}
