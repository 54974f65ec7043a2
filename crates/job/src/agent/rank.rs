//! One process as the agent sees it from outside. All times are by the watch's clock.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{fs, io};

use record::folder::Folder;
use record::hold::Hold;
use record::node::{self, ProcessId};
use record::segment::{Pulse, Reader};
use record::trace::Pages;
use record::{Launch, Life, Process, Stacks, Watch};

use super::call_log::CallLog;
use super::exits::{Exits, Stage};
use super::prompter::Prompter;
use super::stirs::Stirs;
use super::traces::RankTrace;

/// In nanoseconds. A process that lives longer has only closed its lifeline.
const LONGEST_DEATH: u64 = 1_000_000_000;

/// Which of the coordinator's thresholds a rank has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The version at which it is blocked.
    pub stuck: Option<u64>,
    pub long_stuck: Option<u64>,
    pub stalled: bool,
}

pub struct Rank {
    pub id: ProcessId,
    /// When its segment was made.
    pub made: u64,
    /// [`record::Launch::job`].
    pub launch: String,
    /// It is its job's first rank, and no watcher has been started for it.
    pub wants_watcher: bool,
    pub life: Life,
    /// As of the last snapshot; `None` before the first.
    pub told: Option<Marks>,
    pub calls: CallLog,
    pub choices: CallLog,
    prompter: Prompter,
    trace: RankTrace,
    reader: Reader,
    /// While this is there, [`Exits`] tells when the process goes.
    exit: Option<OwnedFd>,
    _lifeline: Option<OwnedFd>,
    dying_since: Option<u64>,
    pulse: Pulse,
    /// Until the process starts MPI.
    stirs: Option<Stirs>,
    found: Duration,
    changed: Duration,
    progressed: Duration,
    polled: Option<Duration>,
    samples: u64,
    samples_in_mpi: u64,
    delay_when_found: Duration,
    delay: Duration,
    /// The mailbox's ticket for a look under way.
    asked: Option<u32>,
    /// With the count of progress that they belong to.
    stacks: Option<(u64, Arc<Stacks>)>,
    hold: Option<Hold>,
    /// By the kernel. A rank that is only held still gives its stacks.
    is_stopped: bool,
    debugger: Option<ProcessId>,
}

impl Rank {
    /// `was_watching`: an agent would have seen it go at about this time.
    pub fn adopt(
        segment: &Path,
        id: ProcessId,
        made: u64,
        exits: &Exits,
        now: Duration,
        was_watching: bool,
    ) -> io::Result<Self> {
        let mut reader = Reader::open(segment)?;
        let exit = exits.follow(id.pid);
        let (pulse, delay) = (reader.pulse(), time_without_core(id).unwrap_or_default());
        let identity = reader.read().identity;
        let stirs = identity.without_mpi.then(Stirs::default);
        let (trace, launch) = (RankTrace::new(&identity), identity.launch);
        let mut rank = Self {
            id,
            made,
            wants_watcher: leads(&launch),
            launch: launch.job,
            life: Life::Alive,
            told: None,
            calls: CallLog::default(),
            choices: CallLog::default(),
            prompter: Prompter::default(),
            trace,
            _lifeline: exits.follow_lifeline(id.pid, reader.lifeline()),
            dying_since: None,
            reader,
            exit,
            pulse,
            stirs,
            found: now,
            changed: now,
            progressed: now,
            polled: (pulse.failed_polls > 0).then_some(now),
            samples: 0,
            samples_in_mpi: 0,
            delay_when_found: delay,
            delay,
            asked: None,
            stacks: None,
            hold: None,
            is_stopped: false,
            debugger: None,
        };
        // This also shows that the descriptor is for our process, and not for a later one.
        if !id.is_alive() {
            (rank.life, rank.exit) = (Life::Gone { at: if was_watching { node::now() } else { 0 } }, None);
        }
        Ok(rank)
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.life, Life::Gone { .. })
    }

    pub fn has_mpi(&self) -> bool {
        self.stirs.is_none()
    }

    pub fn reach(&mut self, stage: Stage, at: u64) {
        match stage {
            Stage::Dying => self.dying_since = Some(at),
            Stage::Gone => {
                self.mark_gone(self.dying_since.filter(|&since| at.abs_diff(since) < LONGEST_DEATH).unwrap_or(at))
            }
        }
    }

    pub fn mark_gone(&mut self, at: u64) {
        if !self.is_gone() {
            (self.life, self.exit, self.asked) = (Life::Gone { at }, None, None);
        }
    }

    pub fn pages(&self) -> Option<&Pages> {
        self.reader.pages()
    }

    /// With all that a rank which has gone left unwritten.
    pub fn trace(&mut self) -> Option<(&mut RankTrace, &Pages)> {
        let pages = self.reader.pages()?;
        if self.is_gone() {
            // SAFETY: the process has gone, or runs another program.
            unsafe { pages.close_lanes() };
        }
        Some((&mut self.trace, pages))
    }

    /// The work of each tick: no system call where the kernel has pidfds.
    pub fn sample(&mut self, now: Duration) {
        self.drain_logs();
        if self.is_gone() {
            return;
        }
        self.note_pulse(now);
        self.samples += 1;
        self.samples_in_mpi += u64::from(self.pulse.inside_mpi);
        // SAFETY: no memory is passed, and signal 0 only asks whether the id exists.
        if self.exit.is_none() && unsafe { libc::kill(self.id.pid as libc::pid_t, 0) } != 0 {
            self.ask_kernel(now);
        }
        if self.asked.is_some_and(|ticket| self.reader.mailbox().answered.load(Ordering::Acquire) == ticket) {
            self.asked = None;
            self.stacks = self.reader.mailbox().stacks.read().map(|stacks| (self.pulse.progress, Arc::new(stacks)));
        }
    }

    fn drain_logs(&mut self) {
        self.calls.drain(self.reader.ring());
        self.choices.drain(self.reader.exchange().map(|exchange| &exchange.log));
    }

    pub fn logs(&self) -> [&CallLog; 2] {
        [&self.calls, &self.choices]
    }

    /// Returns whether it still waits for its script.
    pub fn prompt(&mut self, folder: &Folder) -> bool {
        self.reader.exchange().is_some_and(|exchange| self.prompter.serve(exchange, folder)) && !self.is_gone()
    }

    fn note_pulse(&mut self, now: Duration) {
        let earlier = std::mem::replace(&mut self.pulse, self.reader.pulse());
        if self.pulse.version != earlier.version {
            self.changed = now;
        }
        if self.pulse.progress != earlier.progress {
            self.progressed = now;
        }
        if self.pulse.failed_polls != earlier.failed_polls {
            self.polled = Some(now);
        }
    }

    /// Too dear for each tick, so it is done for each snapshot.
    pub fn ask_kernel(&mut self, now: Duration) {
        if self.is_gone() {
            return;
        }
        let Some(stat) = self.id.stat() else {
            if self.exit.is_none() {
                self.mark_gone(node::now());
            }
            return;
        };
        let earlier_hold = std::mem::replace(&mut self.hold, self.reader.mailbox().hold.read().flatten());
        if earlier_hold != self.hold {
            self.stacks = None;
        }
        self.is_stopped = stat.is_suspended();
        let is_suspended = self.is_stopped || self.hold.is_some();
        if self.life == Life::Suspended && !is_suspended {
            (self.changed, self.progressed) = (now, now);
        }
        self.life = if is_suspended { Life::Suspended } else { Life::Alive };
        self.admit(self.debugger);
        self.delay = time_without_core(self.id).unwrap_or(self.delay);
    }

    /// Has the rank admit this debugger for as long as it lives, and no other.
    pub fn admit(&mut self, debugger: Option<ProcessId>) {
        self.debugger = debugger.filter(|debugger| debugger.is_alive());
        let (mailbox, pid) = (self.reader.mailbox(), self.debugger.map_or(0, |debugger| debugger.pid));
        if mailbox.debugger.swap(pid, Ordering::AcqRel) != pid {
            mailbox.wake();
        }
    }

    pub fn marks(&self, now: Duration, stall: Duration) -> Marks {
        let stuck_for = |time| (self.pulse.blocked && now - self.changed >= time).then_some(self.pulse.version);
        Marks {
            stuck: stuck_for(analysis::PROOF_AFTER),
            long_stuck: stuck_for(analysis::EARLY),
            stalled: now - self.progressed >= stall,
        }
    }

    pub fn ask_for_stacks(&mut self, now: Duration, due_in: Duration) {
        self.ask_kernel(now);
        // Outside MPI only its stack tells where a rank is, which is worth a wait on a crowded node.
        let patience = if self.pulse.inside_mpi { Duration::ZERO } else { due_in / 3 * 2 };
        match self.life {
            Life::Suspended if self.is_stopped => self.stacks = None,
            Life::Alive | Life::Suspended => self.asked = Some(self.reader.mailbox().ask(patience)),
            _ => {}
        }
    }

    pub fn owes_stacks(&self) -> bool {
        self.asked.is_some()
    }

    /// Older stacks must not pass for the answer to a look that went unanswered.
    pub fn give_up_on_stacks(&mut self) {
        if self.owes_stacks() {
            self.stacks = None;
        }
    }

    fn note_stirs(&mut self, process: &mut Process, now: Duration) {
        let is_gone = self.is_gone();
        let Some(stirs) = &mut self.stirs else { return };
        if !process.identity.without_mpi {
            // The time before `MPI_Init` was no wait.
            (self.stirs, self.stacks, self.progressed) = (None, None, now);
            self.wants_watcher = leads(&process.identity.launch);
            return;
        }
        if !is_gone && stirs.sample(self.id.pid) {
            self.progressed = now;
        }
        process.recording.progress = stirs.count;
    }

    pub fn read(&mut self, now: Duration) -> Process {
        let mut process = self.reader.read();
        self.drain_logs();
        self.calls.name(&process.identity);
        self.choices.name(&process.identity);
        // After the copy, so that the durations are never longer than its state has lasted.
        self.note_pulse(now);
        self.note_stirs(&mut process, now);
        self.stacks.take_if(|(progress, _)| *progress != self.pulse.progress);
        process.stacks = self.stacks.as_ref().map(|(_, stacks)| stacks.clone());
        self.launch.clone_from(&process.identity.launch.job);
        let age = now - self.found;
        let share = |part: f32, whole: f32| if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 };
        process.watch = Watch {
            life: self.life,
            age,
            unchanged_for: now - self.changed,
            no_progress_for: now - self.progressed,
            since_failed_poll: self.polled.map(|polled| now - polled),
            share_in_mpi: share(self.samples_in_mpi as f32, self.samples as f32),
            share_without_core: share(
                self.delay.saturating_sub(self.delay_when_found).as_secs_f32(),
                age.as_secs_f32(),
            ),
            hold: self.hold.clone().filter(|_| !self.is_gone()),
            debugger: self.debugger.filter(|_| !self.is_gone()).map(|debugger| debugger.pid),
        };
        process
    }
}

fn leads(launch: &Launch) -> bool {
    !launch.spawned && launch.place.is_none_or(|place| place.rank == 0)
}

fn time_without_core(id: ProcessId) -> Option<Duration> {
    let text = fs::read_to_string(format!("/proc/{}/schedstat", id.pid)).ok()?;
    text.split(' ').nth(1)?.parse().ok().map(Duration::from_nanos)
}
