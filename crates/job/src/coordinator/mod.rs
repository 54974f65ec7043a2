//! Judges a run's jobs while its command runs.

mod debuggers;
mod finish;
mod hangs;
mod mistakes;
mod static_programs;
mod unheard;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use finding::Occasion;
use model::Job;
use record::folder::{Entry, Folder, Request, StoredReport, Tail};
use record::node::{Item, ProcessId};
use record::{Cause, Phase};

use crate::observer::{
    Observer, STACKS_PATIENCE, has_finalized, is_gone, is_noteworthy, is_over, is_running, last_occasion,
};
use crate::termination::Termination;
use crate::{Exit, OnHang, Voice, places};
use hangs::Hangs;

/// The local agent rings; other nodes are polled, the less often the more it costs.
const SHORTEST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// A reading opens a file of each node, so a file server gets at most 500 opens a second.
const POLL_PER_NODE: Duration = Duration::from_millis(2);
const FEW_NODES: u32 = 16;
const POLL_WHILE_ENDING: Duration = Duration::from_millis(10);
/// The supervisor holds a signal back for a little longer than this.
const INTERRUPT_PATIENCE: Duration = Duration::from_millis(200);
/// A job that still makes progress this long after a signal has taken it in its stride.
const CARRIES_ON_AFTER: Duration = Duration::from_secs(10);
/// How long the missing ranks of a job may take to show, once all the others have gone.
const LATECOMERS: Duration = Duration::from_secs(5);
/// Ranks can be gone before the launcher whose death took them along.
const CAUSE_OF_DEATH: Duration = Duration::from_millis(200);
/// Once a rank has died, the launcher gets this long to end the job in its own way and with its own status.
const LAUNCHERS_TURN: Duration = Duration::from_secs(4);
/// A clean job is then dropped from memory, since a test suite may run thousands.
const FORGET_AFTER: Duration = Duration::from_secs(30);

/// What the coordinator's command is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It starts the jobs, and outlasts them.
    Wrapper,
    /// It is the first rank of the one job.
    FirstRank,
}

pub enum Event {
    Doorbell,
    /// `looked` is dropped when the signal may be passed on.
    Interrupt {
        signal: i32,
        looked: Sender<()>,
    },
    CommandEnded(Exit),
}

/// What is remembered of a job between snapshots.
#[derive(Default)]
struct Memory {
    hangs: Hangs,
    debugging: debuggers::Debugging,
    mistakes: mistakes::Mistakes,
    /// When a signal came, and the progress by then.
    interrupted: Option<(Instant, u64)>,
    all_gone_since: Option<Instant>,
    /// When a rank was first seen to have gone without finalizing.
    has_lost_rank_since: Option<Instant>,
    lacks_ranks_since: Option<Instant>,
    has_named_unheard: bool,
}

pub struct Coordinator {
    observer: Observer,
    command: ProcessId,
    role: Role,
    on_hang: OnHang,
    is_default_place: bool,
    voice: Voice,
    requests: Tail<Request>,
    memories: HashMap<String, Memory>,
    terminations: Vec<Termination>,
    session: Option<debuggers::Session>,
    said: BTreeSet<String>,
    /// They are told once in a run: a process that starts MPI after its threads becomes part of another job.
    told_races: HashSet<analysis::Problem>,
    /// The last signal that asked the run to end.
    interrupt: Option<(i32, Instant)>,
}

impl Coordinator {
    pub fn new(folder: Folder, role: Role, command: ProcessId, voice: Voice) -> Self {
        Self {
            requests: folder.requests(),
            on_hang: folder.manifest.as_ref().map(|manifest| manifest.on_hang).unwrap_or_default(),
            observer: Observer::new(folder),
            command,
            role,
            is_default_place: false,
            voice,
            memories: HashMap::new(),
            terminations: Vec::new(),
            session: None,
            said: BTreeSet::new(),
            told_races: HashSet::new(),
            interrupt: None,
        }
    }

    /// There, old clean runs make room.
    pub fn in_default_place(self, is_default_place: bool) -> Self {
        Self { is_default_place, ..self }
    }

    /// Leaves the run's other jobs to other coordinators.
    pub fn of_launch(mut self, launch: String) -> Self {
        self.observer.only_launch = Some(launch);
        self
    }

    /// Returns how mpiscope should end.
    pub fn run(mut self, events: &Receiver<Event>) -> Exit {
        self.record(Entry::Started { command: self.command });
        // The launcher takes longer to start than this does.
        self.observer.run.iter().for_each(crate::agent::sweep);
        if self.is_default_place {
            places::prune_beside(&self.observer.contents.folder.path);
        }
        self.name_static_programs();
        let mut ended = None;
        loop {
            let first = self.next_event(events);
            // Read first: whatever made the ranks die is then among the events already.
            self.observer.refresh();
            for event in first.into_iter().chain(events.try_iter()) {
                match event {
                    Event::Doorbell => {}
                    Event::Interrupt { signal, looked } => self.interrupt(signal, looked),
                    Event::CommandEnded(exit) => ended = Some(exit),
                }
            }
            if let Some(exit) = ended.filter(|&exit| !self.outlasts_command(exit)) {
                // The last words wait until a debugger has given the terminal back.
                self.session = None;
                return self.finish(exit);
            }
            self.pass_on_notes();
            self.revive_agent();
            self.serve_requests();
            self.advance_terminations();
            self.advance_replays();
            self.follow_session();
            for job in self.observer.jobs.clone() {
                self.name_unheard_ranks(&job);
                self.follow(&job);
            }
            self.forget();
        }
    }

    /// Waits until it is time to read the nodes again. In a large job, the doorbell does not hasten that.
    fn next_event(&self, events: &Receiver<Event>) -> Option<Event> {
        let nodes = self.observer.contents.nodes.len() as u32;
        let rest = (self.observer.cost * 20).max(POLL_PER_NODE * nodes).min(LONGEST_POLL);
        let poll =
            if self.terminations.is_empty() { rest.max(SHORTEST_POLL) } else { POLL_WHILE_ENDING.max(rest / 20) };
        let deadline = Instant::now() + poll;
        let mut arrivals =
            std::iter::from_fn(|| events.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok());
        arrivals.find(|event| nodes <= FEW_NODES || !matches!(event, Event::Doorbell))
    }

    /// A first rank that has finished properly leaves the others to be watched. One that has failed
    /// must end at once, since that is how the launcher learns of it.
    fn outlasts_command(&mut self, exit: Exit) -> bool {
        if self.role != Role::FirstRank || exit != Exit::Status(0) || !self.terminations.is_empty() {
            return false;
        }
        self.observer.flush_local_node();
        let has_finished = |job: &Job| job.process(0).is_some_and(|first| first.recording.phase == Phase::Finalized);
        self.observer.jobs.iter().any(|job| is_running(job) && has_finished(job))
    }

    fn follow(&mut self, job: &Arc<Job>) {
        let stored = self.observer.contents.reports.get(&job.key);
        if stored.is_some_and(|stored| stored.ends_job) {
            return;
        }
        let occasion = stored.map(|stored| stored.report.occasion);
        self.check_disproof(job);
        let memory = self.memories.entry(job.key.clone()).or_default();
        if job.processes().all(is_gone) {
            let since = *memory.all_gone_since.get_or_insert_with(Instant::now);
            let patience = if !is_over(job) {
                LATECOMERS
            } else if has_own_end(job) {
                Duration::ZERO
            } else {
                CAUSE_OF_DEATH
            };
            // Once the command has ended, how it ended is known too, and `finish` takes over.
            if since.elapsed() >= patience && self.command.is_alive() {
                self.conclude(job);
            }
            return;
        }
        memory.all_gone_since = None;
        self.tell_mistakes(job);
        self.tell_held_ranks(job);
        let memory = self.memories.entry(job.key.clone()).or_default();
        let is_unharmed = |&mut (when, then): &mut (Instant, u64)| {
            when.elapsed() >= CARRIES_ON_AFTER && progress(job) != then && !job.processes().any(is_gone)
        };
        let carries_on = memory.interrupted.take_if(is_unharmed).is_some() && occasion == Some(Occasion::Interrupted);
        let is_ending = memory.interrupted.is_some_and(|(when, _)| when.elapsed() < CARRIES_ON_AFTER);
        let is_lost = |process: &record::Process| is_gone(process) && process.recording.phase != Phase::Finalized;
        let is_launchers_turn = job.processes().any(is_lost)
            && memory.has_lost_rank_since.get_or_insert_with(Instant::now).elapsed() < LAUNCHERS_TURN;
        if carries_on || occasion == Some(Occasion::Ended) {
            self.record(Entry::Withdrawn { job: job.key.clone() });
        }
        // The ranks that a signal has not reached yet wait for those that it has. That is no hang.
        if !is_ending && !is_launchers_turn {
            self.check_for_hang(job);
        }
    }

    /// Gives the last word on a job that no longer runs, unless it has been given.
    fn conclude(&mut self, job: &Job) {
        if !self.observer.is_concluded(job) {
            // A job that had only just started was not known yet when the signal came.
            let was_interrupted =
                self.interrupt.is_some_and(|(_, when)| when.elapsed() < CARRIES_ON_AFTER) && !has_own_end(job);
            let occasion = if was_interrupted { Occasion::Interrupted } else { last_occasion(job) };
            let (stored, _) = self.observer.judge(job, None, occasion);
            let is_shown = is_noteworthy(&stored.report);
            self.publish(stored, is_shown);
        } else if let Some(amended) = self.observer.with_late_races(job) {
            self.tell_late_races(&amended);
            self.publish(amended, false);
        }
    }

    fn interrupt(&mut self, signal: i32, looked: Sender<()>) {
        self.interrupt = Some((signal, Instant::now()));
        let notice = self.voice.notice;
        let who = if self.observer.jobs.iter().all(|job| job.is_without_mpi()) { "threads" } else { "ranks" };
        self.report_interrupted(move || {
            drop(looked);
            notice(&format!("got {}; this is what the {who} were doing", finding::signal_name(signal)));
        });
    }

    /// Reports what each rank is doing as its job is cut short. `after_look` runs if there is any such job.
    fn report_interrupted(&mut self, after_look: impl FnOnce()) {
        let mut jobs = self.observer.jobs.clone();
        jobs.retain(|job| {
            let told = self.memories.get(&job.key).and_then(|memory| memory.interrupted);
            let is_settled = self.observer.contents.reports.get(&job.key).is_some_and(|stored| stored.ends_job)
                || !is_running(job) && (self.observer.is_concluded(job) || has_own_end(job));
            !is_settled && told.is_none_or(|(when, _)| when.elapsed() >= CARRIES_ON_AFTER)
        });
        if jobs.is_empty() {
            return;
        }
        let late = self.observer.look(&jobs, INTERRUPT_PATIENCE);
        after_look();
        for job in jobs {
            let (stored, _) = self.observer.judge_after_look(&job, late.is_empty(), Occasion::Interrupted);
            let progress = self.observer.job(&job.key).map_or(0, |job| progress(&job));
            let memory = self.memories.entry(job.key.clone()).or_default();
            (memory.interrupted, memory.hangs) = (Some((Instant::now(), progress)), Hangs::default());
            self.publish(stored, true);
        }
    }

    fn serve_requests(&mut self) {
        for request in self.requests.read() {
            let Request::Stop { job } = request else { continue };
            let is_ending = self.observer.contents.reports.get(&job).is_some_and(|stored| stored.ends_job);
            let Some(job) = self.observer.job(&job).filter(|job| self.observer.still_runs(job) && !is_ending) else {
                continue;
            };
            let late = self.observer.look(std::slice::from_ref(&job), STACKS_PATIENCE);
            let (stored, _) = self.observer.judge_after_look(&job, late.is_empty(), Occasion::Interrupted);
            self.publish(StoredReport { ends_job: true, ..stored }, true);
            self.end_job(&job.key, "ending the job, as `mpiscope stop` asks");
        }
    }

    fn end_job(&mut self, key: &str, why: &str) {
        (self.voice.notice)(why);
        let job = self.observer.job(key);
        self.terminations.extend(job.map(|job| Termination::begin(&self.observer, &job, Some(self.command))));
    }

    fn advance_terminations(&mut self) {
        self.terminations.retain_mut(|termination| termination.advance(&self.observer));
    }

    /// The report is stored before it is shown: a blocked standard error must not lose it.
    fn publish(&mut self, stored: StoredReport, is_shown: bool) {
        let report = is_shown.then(|| stored.report.clone());
        self.record(Entry::Report(Box::new(stored)));
        if let Some(report) = report {
            (self.voice.report)(&report);
        }
    }

    fn record(&mut self, entry: Entry) {
        if let Err(error) = self.observer.contents.record(entry) {
            self.say_once(&format!(
                "reports are not being saved: cannot write to {}: {error}",
                self.folder_for_shell()
            ));
        }
    }

    fn say_once(&mut self, text: &str) {
        if self.said.insert(text.to_owned()) {
            (self.voice.notice)(text);
        }
    }

    /// Tells the user, and makes the run's report name it too.
    fn note_missing(&mut self, what: String) {
        self.say_once(&what);
        if !self.observer.contents.missing.contains(&what) {
            self.record(Entry::Missing { what });
        }
    }

    fn folder_for_shell(&self) -> String {
        places::for_shell(&self.observer.contents.folder.path)
    }

    /// Notes come through the nodes' logs; on this node also straight from the shelf, which works
    /// when the run folder does not.
    fn pass_on_notes(&mut self) {
        let shelved: Vec<Item> =
            self.observer.run.iter().flat_map(|run| run.shelf().items().collect::<Vec<_>>()).collect();
        for item in shelved {
            if let Item::Note { path, text } = item {
                self.note_missing(text);
                let _ = fs::remove_file(path);
            }
        }
        let logged = self.observer.contents.nodes.values().flat_map(|node| &node.notes);
        for note in logged.filter(|note| !self.said.contains(*note)).cloned().collect::<Vec<_>>() {
            self.say_once(&note);
        }
    }

    fn revive_agent(&mut self) {
        let was_alive = self.observer.local_node().is_some_and(|node| node.heartbeat.agent.is_alive());
        if was_alive || !self.observer.run.as_ref().is_some_and(|run| run.ensure_agent().unwrap_or(false)) {
            return;
        }
        // An agent that leaves by itself leaves no rank behind.
        if self.observer.local_node().is_some_and(|node| node.running().next().is_some()) {
            self.say_once("the agent on this node died; a new one has taken over");
        }
    }

    fn forget(&mut self) {
        let observer = &mut self.observer;
        let is_forgotten = |job: &&Arc<Job>| {
            let since = self.memories.get(&job.key).and_then(|memory| memory.all_gone_since);
            let stored = observer.contents.reports.get(&job.key);
            since.is_some_and(|since| since.elapsed() >= FORGET_AFTER)
                && stored.is_some_and(|stored| !is_noteworthy(&stored.report))
                && is_over(job)
        };
        let old = observer.jobs.iter().filter(is_forgotten).flat_map(|job| job.processes());
        let old: rustc_hash::FxHashSet<_> = old.map(std::ptr::from_ref).collect();
        if !old.is_empty() {
            for node in observer.contents.nodes.values_mut() {
                node.ended.retain(|process| !old.contains(&Arc::as_ptr(process)));
            }
            observer.regroup();
        }
        // A job also vanishes when it connects to another and the two become one.
        let keys: BTreeSet<&String> = observer.jobs.iter().map(|job| &job.key).collect();
        let vanished: Vec<String> =
            self.memories.extract_if(|key, _| !keys.contains(key)).map(|(key, _)| key).collect();
        for job in vanished {
            let stored = self.observer.contents.reports.get(&job);
            if stored.is_some_and(|stored| stored.report.occasion == Occasion::Live && !stored.ends_job) {
                self.record(Entry::Withdrawn { job });
            }
        }
    }
}

fn progress(job: &Job) -> u64 {
    job.processes().fold(0, |sum, process| sum.wrapping_add(process.recording.progress))
}

/// Whether the job finished or failed by itself, so that no signal to the command explains its end.
fn has_own_end(job: &Job) -> bool {
    let is_fault = |cause| matches!(cause, Cause::Signal { number, from_outside: false } if number != libc::SIGPIPE);
    let has_failed = |process: &record::Process| {
        process.recording.abort.is_some() || process.ending.as_ref().is_some_and(|ending| is_fault(ending.cause))
    };
    has_finalized(job) || job.processes().any(has_failed)
}
