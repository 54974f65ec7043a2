//! Writes a traced run without MPI, for tests and benchmarks. It goes through the probe's pen and the agent's writer.

use std::io;
use std::path::Path;
use std::sync::Arc;

use finding::{JobReport, Location, SitePath};
use model::Job;
use record::folder::{Contents, Entry, Finish, Folder, Heartbeat, Manifest, StoredReport, TraceWriter};
use record::node::Mode;
use record::trace::{Anchor, DEFINITIONS_LANE, Departure, Pages, Pen};
use record::{Identity, Launch, Life, Needs, Phase, Place, Process, ScopeKind};

use crate::{Operation, Rank, Role, Source, Time, Trace};

/// The [`Operation::scope`] of `MPI_COMM_WORLD`.
pub const WORLD: u32 = 1;
/// A year of the nodes' clocks, so that one can lag.
const EPOCH: u64 = 365 * 86_400 * 1_000_000_000;

pub struct Synthetic {
    folder: Folder,
    ranks: u32,
    nodes: Vec<Vec<Process>>,
    code: Arc<record::Code>,
}

/// One rank's calls, in the order of each thread's time.
pub struct Script<'a> {
    pages: Box<Pages>,
    writer: TraceWriter,
    process: (u32, u64),
    clock: &'a dyn Fn(Time) -> i64,
    calls: u64,
    end: u64,
    failure: io::Result<()>,
}

pub fn operation(role: Role, peer: i32, tag: i32, bytes: u64) -> Operation {
    Operation { role, needs: Needs::Nobody, scope: WORLD, peer, tag, bytes }
}

pub fn collective(needs: Needs, root: i32, bytes: u64) -> Operation {
    Operation { needs, ..operation(Role::Collective, root, 0, bytes) }
}

impl Script<'_> {
    /// `site` indexes the functions that the run was made with. Without an end, the call never returns.
    pub fn call_as(
        &mut self,
        thread: u8,
        site: u16,
        begin: Time,
        end: Option<(Time, Departure)>,
        notes: impl FnOnce(&mut Pen),
    ) {
        let ticks = |time| EPOCH.wrapping_add_signed((self.clock)(time));
        // SAFETY: the pages are this script's own, and it is borrowed exclusively.
        let mut pen = unsafe { self.pages.pen(thread) };
        pen.enter(site, end.is_some_and(|(_, departure)| departure != Departure::Acted), ticks(begin));
        notes(&mut pen);
        end.inspect(|&(end, departure)| pen.leave(departure, ticks(end)));
        pen.publish();
        (self.calls, self.end) = (self.calls + 1, self.end.max(ticks(end.map_or(begin, |(end, _)| end))));
        if self.calls.is_multiple_of(1 << 10) && self.pages.sealed() > 32 {
            self.flush();
        }
    }

    pub fn call(&mut self, site: u16, begin: Time, end: Time, notes: impl FnOnce(&mut Pen)) {
        self.call_as(0, site, begin, Some((end, Departure::Acted)), notes);
    }

    pub fn pause(&self, is_paused: bool) {
        self.pages.pause(is_paused);
    }

    fn flush(&mut self) {
        let stretches = self.pages.untaken();
        [EPOCH, self.end]
            .into_iter()
            .for_each(|ticks| self.writer.add_anchor(Anchor { ticks, steady: ticks, wall: ticks }));
        let added = stretches.iter().try_for_each(|stretch| self.writer.add(self.process, stretch, u64::MAX).map(drop));
        self.failure = std::mem::replace(&mut self.failure, Ok(())).and(added).and_then(|()| self.writer.write());
        stretches.into_iter().for_each(|stretch| stretch.release());
    }
}

impl Synthetic {
    /// Site n calls the n-th function, from line n + 1 of `synthetic.c`.
    pub fn create(path: &Path, ranks: u32, functions: &[&str]) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        let id = format!("{:016x}{}", record::node::now(), Mode::Trace.suffix());
        let manifest = Manifest { id, command: vec!["synthetic".into()], ..Manifest::default() };
        let site =
            |(key, function): (u64, &&str)| record::Site { procedure: (*function).into(), key, frames: Vec::new() };
        let code = record::Code { sites: (1..).zip(functions).map(site).collect(), ..Default::default() };
        Ok(Self { folder: Folder::create(path.into(), manifest)?, ranks, nodes: Vec::new(), code: code.into() })
    }

    /// `clock` gives what the node's clock shows at each true time.
    pub fn add_rank(
        &mut self,
        rank: Rank,
        node: usize,
        clock: &dyn Fn(Time) -> i64,
        calls: impl FnOnce(&mut Script),
    ) -> io::Result<()> {
        let (host, place) = (format!("node{node}"), Some(Place { rank, size: self.ranks }));
        let writer = TraceWriter::new(self.folder.clone(), &host);
        let process = (1000 + rank, 1);
        let mut script = Script { pages: Pages::boxed(), writer, process, clock, calls: 0, end: 0, failure: Ok(()) };
        let world = record::Scope { id: 1, kind: ScopeKind::World, rank, size: self.ranks, ..Default::default() };
        // SAFETY: the pages are not shared.
        unsafe { script.pages.pen(DEFINITIONS_LANE) }.define(&world);
        calls(&mut script);
        // SAFETY: their only writer is done.
        unsafe { script.pages.close_lanes() };
        script.flush();
        let launch = Launch { job: "synthetic".into(), place, ..Launch::default() };
        let identity =
            Identity { host, pid: process.0, init_entered: process.1, launch, world: place, ..Identity::default() };
        let mut process = Process { identity, code: self.code.clone(), ..Process::default() };
        (process.recording.phase, process.recording.calls) = (Phase::Finalized, script.calls);
        process.watch.life = Life::Gone { at: 0 };
        self.nodes.resize_with(self.nodes.len().max(node + 1), Vec::new);
        self.nodes[node].push(process);
        script.failure
    }

    /// Completes the run folder, and opens its trace with the clocks left as they are.
    pub fn finish(self) -> io::Result<Trace> {
        for processes in self.nodes.into_iter().filter(|processes| !processes.is_empty()) {
            let mut writer = self.folder.node_writer(&processes[0].identity.host);
            writer.log_ended(processes)?;
            writer.snapshot(Heartbeat::default(), Vec::new())?;
        }
        let mut contents = Contents::new(self.folder);
        contents.refresh();
        let job = Job::group(contents.processes().cloned()).pop().unwrap_or_default();
        let path = |site: &record::Site| {
            let (function, file) = (Some("main".into()), Some("synthetic.c".into()));
            SitePath {
                key: site.key,
                path: vec![Location { function, file, line: Some(site.key as u32), ..Location::default() }],
            }
        };
        let paths: Vec<SitePath> = self.code.sites.iter().map(path).collect();
        let (processes, calls) = (contents.processes_seen(), job.calls());
        let report = JobReport { program: "synthetic".into(), ranks: self.ranks, calls, ..JobReport::default() };
        let stored = StoredReport {
            job: job.key.clone(),
            processes,
            report: report.clone(),
            sites: paths.clone(),
            ..StoredReport::default()
        };
        contents.record(Entry::Report(Box::new(stored)))?;
        contents.record(Entry::Finished(Finish { status: 0, processes }))?;
        Ok(Trace::open(Source { contents: &contents, job: &job, report, paths, is_live: false }))
    }
}
