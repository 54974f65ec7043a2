//! The agent's one repeatable step: find segments, sample them, serve requests, write.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use record::Process;
use record::folder::{Folder, FolderKind, Heartbeat, NodeWriter, Request, Tail};
use record::node::{self, Item, Lock, Mode, ProcessId, Run, Shelf};

use super::call_log;
use super::exits::Exits;
use super::home;
use super::pace::{News, Pace};
use super::rank::{Marks, Rank};
use super::traces::{self, Traces};
use crate::signals::DOORBELL;

const TICK: Duration = Duration::from_millis(50);
/// The fastest rank fills its trace's pages in about this time.
const TRACING_TICK: Duration = Duration::from_millis(12);
/// A node with more ranks than this ticks less often, so that sampling them costs no more.
const RANKS_PER_TICK: usize = 32;
const MOST_TICKS: usize = 8;
/// How coarse a folder's modification time may be.
const FILE_TIME_GRAIN: Duration = Duration::from_millis(20);
/// The shelf is listed this often even if it seems unchanged.
const SCAN_PERIOD: Duration = Duration::from_secs(2);
/// While ranks or their traces are arriving, or a look is under way.
const SHORT_TICK: Duration = Duration::from_millis(4);
const ARRIVALS_LAST: Duration = Duration::from_millis(100);
/// Time beyond this between two ticks does not count: the node was frozen, and its ranks with it.
const LONGEST_TICK: Duration = Duration::from_secs(1);
const REQUEST_PERIOD: Duration = Duration::from_secs(1);
/// After a pressing snapshot, requests are read this often for this long.
const ALERT_PERIOD: Duration = Duration::from_millis(200);
const ALERT_LASTS: Duration = Duration::from_millis(700);
const LOOKS_LISTED: usize = 16;

struct Look {
    id: u64,
    launches: Vec<String>,
    deadline: Duration,
}

pub struct NodeWatch {
    pub folder: Folder,
    shelf: Shelf,
    writer: NodeWriter,
    requests: Tail<Request>,
    stall: Duration,
    /// If it runs on this node.
    coordinator: Option<ProcessId>,
    heartbeat: Heartbeat,
    pace: Pace,
    call_budget: call_log::Budget,
    choice_budget: call_log::Budget,
    /// By their segments' paths.
    ranks: BTreeMap<PathBuf, Rank>,
    exits: Exits,
    looks: Vec<Look>,
    /// Notes that could not be logged, and wait for the coordinator on the shelf.
    left_notes: HashSet<PathBuf>,
    has_complained: bool,
    /// The watch's clock.
    now: Duration,
    last_step: Option<Instant>,
    last_scan: Option<Instant>,
    mode: Mode,
    traces: Option<Traces>,
    arrivals_until: Duration,
    alert_until: Duration,
    requests_read: Duration,
}

impl NodeWatch {
    pub fn new(run: &Run, lock: &Lock) -> Self {
        let (folder, shelf) = (home::settle(run), run.shelf());
        let manifest = folder.manifest.clone().unwrap_or_default();
        let (stall, coordinator) =
            (manifest.stall, (manifest.coordinator_node == node::name()).then_some(manifest.coordinator));
        let _ = shelf.set_run_folder(lock, &folder.path);
        Self {
            shelf,
            writer: folder.node_writer(node::name()),
            requests: folder.requests(),
            traces: (run.mode() == Mode::Trace).then(|| Traces::new(&folder)),
            folder,
            stall,
            coordinator,
            heartbeat: Heartbeat { agent: ProcessId::current().unwrap_or_default(), ..Heartbeat::default() },
            pace: Pace::new(),
            call_budget: call_log::Budget::default(),
            choice_budget: call_log::Budget::default(),
            ranks: BTreeMap::new(),
            exits: Exits::new(),
            looks: Vec::new(),
            left_notes: HashSet::new(),
            has_complained: false,
            now: Duration::ZERO,
            last_step: None,
            last_scan: None,
            mode: run.mode(),
            arrivals_until: Duration::ZERO,
            alert_until: Duration::ZERO,
            requests_read: Duration::ZERO,
        }
    }

    /// Returns whether any rank is left to watch.
    pub fn step(&mut self, rung: bool) -> bool {
        let earlier = self.last_step.replace(Instant::now());
        self.now += earlier.map_or(Duration::ZERO, |earlier| earlier.elapsed().min(LONGEST_TICK));
        for (at, (pid, stage)) in (node::now()..).zip(self.exits.gone(self.ranks.len())) {
            self.ranks.values_mut().filter(|rank| rank.id.pid == pid).for_each(|rank| rank.reach(stage, at));
        }
        let unscanned = self.last_scan.map(|last| last.elapsed()).filter(|&time| time < SCAN_PERIOD && !rung);
        if unscanned.is_none_or(|time| !self.shelf.is_untouched_for(time + FILE_TIME_GRAIN)) {
            self.last_scan = Some(Instant::now());
            self.scan(earlier.is_some());
        }
        self.ranks.values_mut().for_each(|rank| rank.sample(self.now));
        for rank in self.ranks.values_mut() {
            if rank.prompt(&self.folder) {
                self.arrivals_until = self.now + ARRIVALS_LAST;
            }
        }
        let request_period = if self.now <= self.alert_until { ALERT_PERIOD } else { REQUEST_PERIOD };
        if rung || self.now >= self.requests_read + request_period {
            self.serve_requests();
        }
        let news = if self.finish_looks() || call_log::is_heavy(self.ranks.values().flat_map(Rank::logs)) {
            News::Awaited
        } else {
            self.news()
        };
        if !self.ranks.is_empty() && self.pace.allows(news, self.now) {
            self.write();
            if news == News::Pressing {
                self.alert_until = self.now + ALERT_LASTS;
            }
        } else if self.ranks.values().filter_map(Rank::pages).any(traces::is_pressing) {
            self.write_traces();
            self.arrivals_until = self.now + ARRIVALS_LAST;
        }
        !self.ranks.is_empty()
    }

    /// Sleeps until the next tick, an exit or the doorbell. Returns whether the doorbell rang.
    pub fn wait(&self, doorbell: &File) -> bool {
        let is_busy = !self.looks.is_empty()
            || self.now < self.arrivals_until
            || self.ranks.values().flat_map(Rank::logs).any(call_log::CallLog::is_flowing);
        let tick = match self.mode {
            _ if is_busy => SHORT_TICK,
            Mode::Run => TICK * self.ranks.len().div_ceil(RANKS_PER_TICK).clamp(1, MOST_TICKS) as u32,
            // These must be drained in time, however many ranks there are.
            Mode::Check | Mode::Races => TICK,
            Mode::Trace => TRACING_TICK,
        };
        self.exits.wait(doorbell, tick)
    }

    /// Nobody else coordinates the jobs of a batch job that was only submitted.
    pub fn start_watchers(&mut self, run: &Run) {
        if self.folder.kind() == FolderKind::Submitted {
            for (segment, rank) in self.ranks.iter_mut().filter(|(_, rank)| rank.wants_watcher) {
                rank.wants_watcher = false;
                let segment = rank.has_mpi().then_some(segment.as_path());
                let _ = crate::watcher::start(run, segment, rank.id, &rank.launch);
            }
        }
    }

    /// To be asked after the lock has been given up.
    pub fn has_more_work(&self) -> bool {
        self.shelf.items().any(|item| !matches!(item, Item::Draft { .. }) && !self.left_notes.contains(item.path()))
    }

    fn scan(&mut self, was_watching: bool) {
        for item in self.shelf.items().collect::<Vec<_>>() {
            match item {
                Item::Segment { path, owner, made } if !self.ranks.contains_key(&path) => {
                    match Rank::adopt(&path, owner, made, &self.exits, self.now, was_watching) {
                        Ok(rank) => self.add(path, rank),
                        Err(error) => {
                            self.complain(&format!(
                                "the recording of a process on {} cannot be read: {error}",
                                node::name()
                            ));
                            let _ = fs::remove_file(path);
                        }
                    }
                }
                Item::Draft { path, owner } if !owner.is_alive() => drop(fs::remove_file(path)),
                Item::Note { path, text } if !self.left_notes.contains(&path) => {
                    if self.writer.log_note(&text).is_ok() || !self.coordinator.is_some_and(ProcessId::is_alive) {
                        let _ = fs::remove_file(path);
                    } else {
                        self.left_notes.insert(path);
                    }
                    self.ring();
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, path: PathBuf, mut rank: Rank) {
        // A process that has two segments ran one program and then became another.
        let id = rank.id;
        for other in self.ranks.values_mut().filter(|other| other.id == id) {
            if other.made < rank.made { other.mark_gone(rank.made) } else { rank.mark_gone(other.made) }
        }
        self.ranks.insert(path, rank);
        self.arrivals_until = self.now + ARRIVALS_LAST;
    }

    fn serve_requests(&mut self) {
        self.requests_read = self.now;
        for request in self.requests.read() {
            match request {
                Request::Look { id, launches, patience } => {
                    let mut ranks = self.ranks.values_mut().filter(|rank| launches.contains(&rank.launch)).peekable();
                    if ranks.peek().is_some() {
                        ranks.for_each(|rank| rank.ask_for_stacks(self.now, patience));
                        self.looks.push(Look { id, launches, deadline: self.now.saturating_add(patience) });
                    }
                }
                Request::Signal { number, targets } => {
                    let here = targets.iter().filter(|(name, _)| name == node::name()).flat_map(|(_, targets)| targets);
                    // Whatever the file says, only this run's own ranks are signalled.
                    here.filter(|&&id| self.ranks.values().any(|rank| rank.id == id)).for_each(|id| id.signal(number));
                    self.alert_until = self.now + 5 * ALERT_LASTS;
                }
                Request::Admit { node, rank, debugger } if node == node::name() && debugger.is_alive() => {
                    self.ranks.values_mut().filter(|own| own.id == rank).for_each(|rank| rank.admit(Some(debugger)));
                }
                Request::Stop { .. } | Request::Admit { .. } => {}
            }
        }
    }

    /// Returns whether any look is complete.
    fn finish_looks(&mut self) -> bool {
        let under_way = self.looks.len();
        self.looks.retain(|look| {
            let late =
                self.ranks.values_mut().filter(|rank| rank.owes_stacks() && look.launches.contains(&rank.launch));
            let mut late = late.peekable();
            if late.peek().is_some() && self.now < look.deadline {
                return true;
            }
            late.for_each(Rank::give_up_on_stacks);
            self.heartbeat.looks.insert(0, look.id);
            self.heartbeat.looks.truncate(LOOKS_LISTED);
            false
        });
        self.looks.len() < under_way
    }

    fn news(&self) -> News {
        let mut news = News::None;
        // For each job: whether all its live ranks here are stuck, and whether that is news.
        let mut jobs: BTreeMap<&str, (bool, bool)> = BTreeMap::new();
        for rank in self.ranks.values() {
            let (all_stuck, is_new) = jobs.entry(&rank.launch).or_insert((true, false));
            if rank.is_gone() || rank.told.is_none() {
                news = news.max(News::Minor);
            }
            if rank.is_gone() {
                *is_new = true;
                continue;
            }
            let (marks, told): (Marks, Marks) = (rank.marks(self.now, self.stall), rank.told.unwrap_or_default());
            *all_stuck &= marks.stuck.is_some();
            *is_new |= marks.stuck != told.stuck;
            if marks.stalled != told.stalled || marks.long_stuck.is_some() && marks.long_stuck != told.long_stuck {
                news = News::Pressing;
            }
        }
        if self.ranks.values().all(Rank::is_gone) {
            News::Awaited
        } else if jobs.values().any(|&(all_stuck, is_new)| all_stuck && is_new) {
            News::Pressing
        } else {
            news
        }
    }

    fn write(&mut self) {
        let cpu_before = cpu_time();
        let (mut live, mut ended): (Vec<Process>, Vec<Process>) = Default::default();
        for rank in self.ranks.values_mut() {
            rank.ask_kernel(self.now);
            if rank.is_gone() { &mut ended } else { &mut live }.push(rank.read(self.now));
            rank.told = Some(rank.marks(self.now, self.stall));
        }
        let chunks = self.call_budget.spend(self.ranks.values_mut().map(|rank| &mut rank.calls));
        // A reader takes the gap that a failed write leaves for the log's end.
        if !chunks.is_empty() && self.writer.log_calls(chunks).is_err() {
            self.complain(&format!("the call log on {} is incomplete: cannot write to the run folder", node::name()));
        }
        let chunks = self.choice_budget.spend(self.ranks.values_mut().map(|rank| &mut rank.choices));
        if !chunks.is_empty() && self.writer.log_choices(chunks).is_err() {
            self.complain(&format!("the choices on {} are incomplete: cannot write to the run folder", node::name()));
        }
        self.write_traces();
        let logged = if ended.is_empty() { Ok(()) } else { self.writer.log_ended(ended.clone()) };
        if logged.is_err() {
            // A slot is overwritten in place, which may still work on a full disk.
            live.append(&mut ended);
        }
        self.heartbeat.period = self.pace.period;
        let written: io::Result<()> = logged.and(self.writer.snapshot(self.heartbeat.clone(), live));
        if let Err(error) = written {
            self.complain(&format!(
                "the recording on {} is incomplete: cannot write to the run folder: {error}",
                node::name()
            ));
        }
        // They go even if they could not be saved: the job needs the memory more.
        self.ranks.iter().filter(|(_, rank)| rank.is_gone()).for_each(|(path, _)| drop(fs::remove_file(path)));
        self.ranks.retain(|_, rank| !rank.is_gone());
        self.pace.wrote(self.now, cpu_time().saturating_sub(cpu_before));
        self.ring();
    }

    fn write_traces(&mut self) {
        let Some(traces) = &mut self.traces else { return };
        if let Some(loss) = traces.write(self.ranks.values_mut().filter_map(Rank::trace).collect()) {
            let _ = self.shelf.leave_note(&loss);
        }
    }

    fn complain(&mut self, text: &str) {
        if !std::mem::replace(&mut self.has_complained, true) {
            let _ = self.shelf.leave_note(text);
        }
    }

    fn ring(&self) {
        if let Some(coordinator) = self.coordinator {
            coordinator.signal(DOORBELL);
        }
    }
}

fn cpu_time() -> Duration {
    Duration::from_nanos(record::trace::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID))
}
