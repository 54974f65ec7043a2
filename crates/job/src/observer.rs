//! A run seen as jobs, and what the coordinator and a visitor both do with them: look, judge, store.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use analysis::{Judgement, Trouble};
use finding::{JobReport, Occasion, Severity, SitePath, VerdictKind};
use model::Job;
use record::folder::{Contents, Entry, Folder, Node, Request, StoredReport};
use record::node::{self, Mode, ProcessId, Run};
use record::{Life, Module, Process};
use rustc_hash::FxHashSet;
use symbols::Symbolizer;

use crate::checks::Checks;
use crate::signals::DOORBELL;

/// How long a rank may take to give its stacks.
pub const STACKS_PATIENCE: Duration = Duration::from_secs(2);
/// How long another node's agent may take to see a request, and its answer to reach us.
const ROUND_TRIP: Duration = Duration::from_millis(2500);
/// A node is silent once it has missed three snapshots and this much more.
const SILENCE_MARGIN: Duration = Duration::from_secs(4);
/// A longer pause between two readings was ours, and is not held against the nodes.
const OWN_PAUSE: Duration = Duration::from_secs(3);

pub struct Observer {
    pub contents: Contents,
    pub jobs: Vec<Arc<Job>>,
    pub stall: Duration,
    /// `None` for a copy of a run folder, which has no agents.
    pub run: Option<Run>,
    /// Of the latest reading, by which polling paces itself.
    pub cost: Duration,
    pub checks: Option<Checks>,
    /// If set, only the job with this [`record::Launch::job`] is seen.
    pub only_launch: Option<String>,
    last_read: Instant,
    symbols: Symbolizer,
    pinned: FxHashSet<Module>,
}

impl Observer {
    pub fn new(folder: Folder) -> Self {
        let run = folder.original().and_then(|manifest| {
            let exe = std::env::current_exe().ok()?;
            Some(Run {
                folder: std::path::absolute(&folder.path).ok()?,
                id: manifest.id.clone(),
                exe,
                origin: node::name().to_owned(),
            })
        });
        Self {
            stall: folder.manifest.as_ref().map_or(crate::DEFAULT_STALL, |manifest| manifest.stall),
            checks: folder.manifest.as_ref().and_then(Checks::of),
            contents: Contents::new(folder),
            jobs: Vec::new(),
            run,
            cost: Duration::ZERO,
            only_launch: None,
            last_read: Instant::now(),
            symbols: Symbolizer::default(),
            pinned: FxHashSet::default(),
        }
    }

    /// Whether the programs and source files that the run names may be read.
    pub fn set_opens_files(&mut self, opens_files: bool) {
        self.symbols = if opens_files { Symbolizer::default() } else { Symbolizer::without_files() };
    }

    pub fn opens_files(&self) -> bool {
        self.symbols.opens_files()
    }

    pub fn refresh(&mut self) {
        if self.read() {
            self.regroup();
        }
    }

    /// Returns whether there is news.
    fn read(&mut self) -> bool {
        let began = Instant::now();
        let away = (began - std::mem::replace(&mut self.last_read, began)).saturating_sub(OWN_PAUSE);
        self.contents.nodes.values_mut().for_each(|node| node.heard += away);
        let mut news = self.contents.refresh();
        for node in self.contents.nodes.values_mut() {
            if node.heard.elapsed() > node.heartbeat.period.saturating_mul(3).saturating_add(SILENCE_MARGIN) {
                news |= node.mark_silent();
            }
        }
        self.cost = began.elapsed();
        news
    }

    pub fn regroup(&mut self) {
        self.jobs = Job::group(self.contents.processes().cloned()).into_iter().map(Arc::new).collect();
        if let Some(launch) = &self.only_launch {
            self.jobs.retain(|job| job.processes().any(|process| process.identity.launch.job == *launch));
        }
        if let Some(checks) = &mut self.checks {
            checks.feed(&mut self.contents, &self.jobs);
        }
        let mut seen = FxHashSet::default();
        let codes =
            self.contents.processes().map(|process| &process.code).filter(|code| seen.insert(Arc::as_ptr(code)));
        for module in codes.flat_map(|code| {
            code.modules.iter().chain(code.observations.iter().flat_map(|observation| &observation.modules))
        }) {
            if !self.pinned.contains(module) {
                self.symbols.pin(module);
                self.pinned.insert(module.clone());
            }
        }
    }

    /// Holds until these nodes' next snapshots.
    pub fn mark_silent(&mut self, names: &[String]) {
        let is_news = |name| self.contents.nodes.get_mut(name).is_some_and(Node::mark_silent);
        if names.iter().map(is_news).filter(|&is_news| is_news).count() > 0 {
            self.regroup();
        }
    }

    pub fn job(&self, key: &str) -> Option<Arc<Job>> {
        self.jobs.iter().find(|job| job.key == key).cloned()
    }

    pub fn running_jobs(&self) -> Vec<Arc<Job>> {
        self.jobs.iter().filter(|job| is_running(job)).cloned().collect()
    }

    /// Reads again and again until `done`, or for `patience`. Returns whether `done` came true.
    pub fn wait_until(&mut self, patience: Duration, mut done: impl FnMut(&Self) -> bool) -> bool {
        let began = Instant::now();
        loop {
            self.refresh();
            if done(self) {
                return true;
            }
            if began.elapsed() >= patience {
                return false;
            }
            self.pause(began);
        }
    }

    /// Short at first, and longer as the wait drags on or the readings get dear.
    fn pause(&self, began: Instant) {
        std::thread::sleep((began.elapsed() / 16).max(self.cost).max(Duration::from_millis(2)));
    }

    pub fn local_node(&self) -> Option<&Node> {
        self.contents.nodes.get(node::name())
    }

    pub fn ring_agent(&self) {
        if let Some(node) = self.local_node() {
            node.heartbeat.agent.signal(DOORBELL);
        }
    }

    /// See [`crate::agent::flush`].
    pub fn flush_local_node(&mut self) {
        if let Some(run) = &self.run {
            crate::agent::flush(run, || self.ring_agent());
        }
        self.refresh();
    }

    /// Has the agents fetch these jobs' stacks and take new snapshots. Returns the nodes that did not.
    pub fn look(&mut self, jobs: &[Arc<Job>], patience: Duration) -> Vec<String> {
        let launches: BTreeSet<&String> =
            jobs.iter().flat_map(|job| job.processes()).map(|process| &process.identity.launch.job).collect();
        let (id, began) = (crate::unique_id(), Instant::now());
        let late = |contents: &Contents| -> Vec<String> {
            let takes_part =
                |node: &&Node| node.running().any(|process| launches.contains(&process.identity.launch.job));
            let nodes = contents.nodes.values().filter(|node| !node.heartbeat.looks.contains(&id));
            nodes.filter(takes_part).map(|node| node.name.clone()).collect()
        };
        let request = Request::Look { id, launches: launches.iter().copied().cloned().collect(), patience };
        if !late(&self.contents).is_empty() && self.run.is_some() && self.contents.folder.post(&request).is_ok() {
            self.ring_agent();
            while !late(&self.contents).is_empty() && began.elapsed() < patience + ROUND_TRIP {
                self.pause(began);
                self.read();
            }
            self.regroup();
        }
        late(&self.contents)
    }

    /// The job's processes that may still be there, by node.
    pub fn survivors(&self, job: &Job) -> Vec<(String, Vec<ProcessId>)> {
        let members: FxHashSet<*const Process> = job.processes().map(std::ptr::from_ref).collect();
        let of_node = |node: &Node| {
            let processes =
                node.live.iter().filter(|process| members.contains(&Arc::as_ptr(process)) && !is_gone(process));
            let id = |process: &Arc<Process>| ProcessId {
                pid: process.identity.pid,
                start_ticks: process.identity.start_ticks,
            };
            let ids = processes.map(id).filter(|id| node.name != node::name() || id.is_alive());
            (node.name.clone(), ids.collect::<Vec<_>>())
        };
        self.contents.nodes.values().map(of_node).filter(|(_, ids)| !ids.is_empty()).collect()
    }

    /// Whether there is something to end. On this node the kernel tells, even if the agent is silent.
    pub fn still_runs(&self, job: &Job) -> bool {
        let is_heard = |name| self.contents.nodes.get(name).is_some_and(|node: &Node| node.running().next().is_some());
        self.run.is_some() && self.survivors(job).iter().any(|(name, _)| name == node::name() || is_heard(name))
    }

    fn judgement(&self, job: &Job, earlier: Option<&Job>, occasion: Occasion, catches_up: bool) -> Judgement {
        let judge = |checks: Option<analysis::Checks>| {
            analysis::judge(job, earlier, occasion, self.stall, &self.symbols, checks)
        };
        self.checks
            .as_ref()
            .map_or_else(|| judge(None), |checks| checks.with(job, catches_up, |checks| judge(Some(checks))))
    }

    /// What is known of a running job without a look, and without hurrying its replay.
    pub fn judge_so_far(&self, job: &Job) -> JobReport {
        self.judgement(job, None, Occasion::Live, false).report
    }

    pub fn judge(&self, job: &Job, earlier: Option<&Job>, occasion: Occasion) -> (StoredReport, Option<Trouble>) {
        let Judgement { report, trouble } = self.judgement(job, earlier, occasion, true);
        let hangs = trouble >= Some(Trouble::Hung) && report.verdict.kind != VerdictKind::Slow;
        let stored = StoredReport {
            job: job.key.clone(),
            started: job.processes().map(|process| process.identity.init_entered).min().unwrap_or(0),
            processes: job.processes().count() as u64,
            ends_job: false,
            explains_end: hangs || occasion == Occasion::Interrupted,
            report,
            sites: if self.is_traced() { self.site_paths(job) } else { Vec::new() },
            observations: job.observations(),
        };
        (stored, trouble)
    }

    pub fn is_traced(&self) -> bool {
        self.contents.folder.id().is_some_and(|id| Mode::of(id) == Mode::Trace)
    }

    pub fn seeks_races(&self) -> bool {
        self.contents.folder.id().is_some_and(|id| Mode::of(id) == Mode::Races)
    }

    /// The stored report, with what the race detector has found since: it sweeps once more as a process is ended.
    pub fn with_late_races(&self, job: &Job) -> Option<StoredReport> {
        let stored = self.contents.reports.get(&job.key).filter(|stored| stored.observations < job.observations())?;
        let (mut stored, fresh) = (stored.clone(), self.judgement(job, None, Occasion::Interrupted, true).report);
        let report = &mut stored.report;
        report.findings.retain(|finding| finding.tells_fate);
        if report.findings.is_empty() {
            report.verdict = fresh.verdict;
        }
        report.findings.extend(fresh.findings.into_iter().filter(|finding| !finding.tells_fate));
        Some(StoredReport { observations: job.observations(), ..stored })
    }

    /// Those that are stored come first: the program may have been rebuilt since.
    pub fn site_paths(&self, job: &Job) -> Vec<SitePath> {
        let mut paths = self.contents.reports.get(&job.key).map(|stored| stored.sites.clone()).unwrap_or_default();
        let known: FxHashSet<u64> = paths.iter().map(|site| site.key).collect();
        paths.extend(analysis::site_paths(job, &self.symbols, |key| known.contains(&key)));
        paths
    }

    /// Judges a job anew after a look. `looked`: every node answered, so that `earlier` can prove.
    pub fn judge_after_look(&self, earlier: &Job, looked: bool, occasion: Occasion) -> (StoredReport, Option<Trouble>) {
        self.judge(self.job(&earlier.key).as_deref().unwrap_or(earlier), looked.then_some(earlier), occasion)
    }

    /// Whether the stored report is the last word on a job that no longer runs.
    pub fn is_concluded(&self, job: &Job) -> bool {
        self.contents.reports.get(&job.key).is_some_and(|stored| match stored.report.occasion {
            _ if stored.ends_job => true,
            Occasion::Ended => stored.processes >= job.processes().count() as u64,
            Occasion::Live | Occasion::Interrupted => stored.explains_end && !has_finalized(job),
        })
    }

    pub fn store(&mut self, stored: StoredReport) -> io::Result<()> {
        self.contents.record(Entry::Report(Box::new(stored)))
    }
}

pub fn is_gone(process: &Process) -> bool {
    matches!(process.watch.life, Life::Gone { .. })
}

pub fn is_running(job: &Job) -> bool {
    job.processes().any(|process| matches!(process.watch.life, Life::Alive | Life::Suspended))
}

/// Every rank is known, and known to have gone.
pub fn is_over(job: &Job) -> bool {
    job.ranks.iter().all(|rank| rank.as_deref().is_some_and(is_gone))
}

/// For a job of which no more will be heard. The ranks of a silent node may well live on.
pub fn last_occasion(job: &Job) -> Occasion {
    if job.processes().all(is_gone) { Occasion::Ended } else { Occasion::Live }
}

pub fn has_finalized(job: &Job) -> bool {
    job.ranks.iter().all(|rank| rank.as_deref().is_some_and(Process::has_finished))
}

pub fn is_noteworthy(report: &JobReport) -> bool {
    report.occasion != Occasion::Ended
        || report.verdict.kind != VerdictKind::None
        || report.findings.iter().any(|finding| finding.severity > Severity::Note)
}
