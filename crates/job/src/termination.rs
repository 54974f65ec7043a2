//! Ending one job, and nothing else that the command has started.

use std::time::{Duration, Instant};

use model::Job;
use record::Launcher;
use record::folder::Request;
use record::node::{self, ProcessId, Stat};

use crate::observer::Observer;

/// From SIGTERM to SIGKILL for the ranks, and for the launcher, which first gets to tidy up.
const RANKS_GRACE: Duration = Duration::from_millis(1500);
const LAUNCHER_GRACE: Duration = Duration::from_secs(4);
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(8);

/// Programs that start one job. Names may go on after a dot, as in `mpirun.openmpi`.
const LAUNCHERS: [&str; 9] =
    ["mpirun", "mpiexec", "orterun", "prterun", "prun", "srun", "mpirun_rsh", "aprun", "jsrun"];

pub struct Termination {
    pub job: String,
    launcher: Option<ProcessId>,
    /// The processes on this node that must be gone in the end.
    family: Vec<ProcessId>,
    began: Instant,
    has_killed_ranks: bool,
}

impl Termination {
    /// `command`: the run's command, if it is on this node.
    pub fn begin(observer: &Observer, job: &Job, command: Option<ProcessId>) -> Self {
        let survivors = observer.survivors(job).into_iter().filter(|(name, _)| name == node::name());
        let local: Vec<ProcessId> = survivors.flat_map(|(_, ids)| ids).collect();
        let is_launched = job.processes().any(|process| process.identity.launch.launcher != Launcher::None);
        let launcher = command.filter(|_| is_launched).and_then(|command| {
            // Ranks that a daemon started are nobody's descendants here.
            let itself = command.stat().filter(|stat| is_launcher(stat) && observer.running_jobs().len() == 1);
            local.iter().find_map(|&rank| launcher_of(rank, command)).or(itself.map(|stat| stat.id))
        });
        let family = with_descendants(local.into_iter().chain(launcher).collect());
        // After SIGTERM, Hydra often exits with 0, and a test runner would take the hang for a pass.
        let is_hydra = job.processes().any(|process| process.identity.launch.launcher == Launcher::Hydra);
        match launcher.filter(|_| !is_hydra) {
            Some(launcher) => launcher.signal(libc::SIGTERM),
            None => signal_ranks(observer, job, libc::SIGTERM),
        }
        Self { job: job.key.clone(), launcher, family, began: Instant::now(), has_killed_ranks: false }
    }

    /// Takes the next step if it is time. Returns whether there is more to do.
    pub fn advance(&mut self, observer: &Observer) -> bool {
        let (time, job) = (self.began.elapsed(), observer.job(&self.job));
        let running = job.filter(|job| observer.still_runs(job));
        let launcher_has_left = self.launcher.map(|launcher| !launcher.is_alive());
        if let Some(job) = &running
            && !self.has_killed_ranks
            && (time >= RANKS_GRACE || launcher_has_left == Some(true))
        {
            self.family = with_descendants(std::mem::take(&mut self.family));
            signal_ranks(observer, job, libc::SIGKILL);
            self.has_killed_ranks = true;
        }
        if time >= LAUNCHER_GRACE || running.is_none() && launcher_has_left != Some(false) {
            self.family = with_descendants(std::mem::take(&mut self.family));
            self.family.iter().for_each(|id| id.signal(libc::SIGKILL));
        }
        self.family.retain(|id| id.is_alive());
        time < GIVE_UP_AFTER && (running.is_some() || !self.family.is_empty())
    }
}

fn signal_ranks(observer: &Observer, job: &Job, number: i32) {
    let (local, targets): (Vec<_>, Vec<_>) =
        observer.survivors(job).into_iter().partition(|(name, _)| name == node::name());
    local.iter().flat_map(|(_, ids)| ids).for_each(|id| id.signal(number));
    if !targets.is_empty() {
        let _ = observer.contents.folder.post(&Request::Signal { number, targets });
    }
}

pub fn is_launcher(stat: &Stat) -> bool {
    stat.name.split('.').next().is_some_and(|stem| LAUNCHERS.contains(&stem))
}

/// The nearest launcher above a rank, provided that it is the command or was started by it.
fn launcher_of(rank: ProcessId, command: ProcessId) -> Option<ProcessId> {
    let parent =
        |child: &Stat| Stat::of(child.parent).ok().filter(|parent| parent.id.start_ticks <= child.id.start_ticks);
    let line: Vec<Stat> = std::iter::successors(rank.stat(), parent).collect();
    let top = line.iter().position(|stat| stat.id == command)?;
    line[..=top].iter().skip(1).find(|stat| is_launcher(stat)).map(|stat| stat.id)
}

/// Those of the processes that live, and all below them.
pub fn with_descendants(mut family: Vec<ProcessId>) -> Vec<ProcessId> {
    let mut others = Stat::all();
    // Checked after the listing, so that each id meant the same process all through it.
    family.retain(|id| id.is_alive());
    others.retain(|stat| !family.contains(&stat.id));
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(others.extract_if(.., |stat| stat.parent == parent.pid).map(|stat| stat.id));
        next += 1;
    }
    family
}
