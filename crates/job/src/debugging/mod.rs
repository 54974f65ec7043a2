//! Debuggers: the way to a rank of a run, and the stacks of a job that is in no run.

mod gdb;
mod permission;
pub(crate) mod terminal;
mod unwatched;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use finding::{JobReport, Occasion};
use model::{Job, Rank};
use record::Launcher;
use record::folder::Request;
use record::hold::{Hold, Mishap};
use record::node::{self, ProcessId};

pub use gdb::is_installed as has_gdb;
pub use unwatched::{Sight, UnwatchedJob};

use crate::observer::{Observer, STACKS_PATIENCE};
use crate::places::shell_word;
use crate::{LiveJob, Visit};

/// A rank that is there to be debugged.
pub struct Target {
    pub rank: Rank,
    /// Such as "rank 3 (process 71 on node7): in MPI_Recv, solver.c:19".
    pub description: String,
    node: String,
    id: ProcessId,
    job: String,
    job_number: usize,
    folder: PathBuf,
    /// That of its Slurm job.
    allocation: Option<String>,
}

impl Target {
    /// `None` unless the rank lives.
    pub(crate) fn of(observer: &Observer, job: &Job, rank: Rank, report: &JobReport) -> Option<Self> {
        let process = job.process(rank)?;
        let identity = &process.identity;
        let is_its_node = |(name, _): &(&String, &record::folder::Node)| {
            observer.contents.nodes[*name].live.iter().any(|live| live.identity == *identity)
        };
        let node = observer.contents.nodes.iter().find(is_its_node)?.0.clone();
        let id = ProcessId { pid: identity.pid, start_ticks: identity.start_ticks };
        observer.survivors(job).iter().find(|(name, ids)| *name == node && ids.contains(&id))?;
        let activity = report.activities.iter().find(|activity| activity.ranks.binary_search(&rank).is_ok());
        let place = activity.and_then(|activity| activity.path.iter().find(|place| place.line.is_some()));
        let place = place.map(|line| format!(", at {line}"));
        let state = match (&process.watch.hold, activity) {
            (Some(hold), _) => format!(" is held{}: {}", place.unwrap_or_default(), why_held(hold)),
            (None, Some(activity)) => format!(": {}{}", activity.doing, place.unwrap_or_default()),
            (None, None) => String::new(),
        };
        let allocation = identity.launch.job.split_once('.').filter(|_| identity.launch.launcher == Launcher::Slurm);
        Some(Self {
            rank,
            description: finding::printable(&format!("rank {rank} (process {} on {node}){state}", id.pid)).to_string(),
            job: job.key.clone(),
            job_number: 1 + observer.jobs.iter().position(|other| other.key == job.key)?,
            folder: observer.run.as_ref()?.folder.clone(),
            allocation: allocation.map(|(job, _)| job.to_owned()),
            node,
            id,
        })
    }

    pub fn is_here(&self) -> bool {
        self.node == node::name()
    }

    /// The words of the `mpiscope debug` that picks it, from any folder of its node.
    pub(crate) fn words(&self) -> Vec<OsString> {
        let program = std::env::current_exe().unwrap_or_else(|_| Path::new("mpiscope").into());
        let choice = ["--job".into(), self.job_number.to_string(), "--rank".into(), self.rank.to_string()];
        [program.into(), "debug".into(), self.folder.clone().into()].into_iter().chain(choice.map(Into::into)).collect()
    }

    /// What to type on this node for a debugger on the rank's.
    pub fn command_line(&self, gdb_arguments: &[OsString]) -> String {
        let mut words = self.words();
        words.extend((!gdb_arguments.is_empty()).then(|| "--".into()));
        let (line, host) = (shell_line(words.iter().chain(gdb_arguments)), self.host());
        match &self.allocation {
            _ if self.is_here() => line,
            Some(job) => {
                let step = ["srun", "--jobid", job, "--overlap", "--pty", "-N1", "-n1", "-w", host];
                format!("{} {line}", shell_line(step))
            }
            // The other node's shell splits the words again.
            None => shell_line(["ssh", "-t", "--", host, &line]),
        }
    }

    fn host(&self) -> &str {
        self.node.split('+').next().unwrap_or_default()
    }

    /// Says what [`Self::command_line`] cannot do by itself.
    pub fn caveat(&self) -> &'static str {
        if !self.is_here() && self.node.contains('+') { ", run inside the rank's container" } else { "" }
    }
}

fn shell_line(words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> String {
    let words: Vec<Vec<u8>> = words.into_iter().map(|word| shell_word(word.as_ref())).collect();
    String::from_utf8_lossy(&words.join(&b' ')).into_owned()
}

fn why_held(hold: &Hold) -> String {
    match &hold.mishap {
        Mishap::Told(words) => words.clone(),
        Mishap::Signal(number) => format!("it got {}", finding::signal_name(*number)),
    }
}

pub(crate) fn held_ranks(job: &Job) -> impl Iterator<Item = Rank> {
    job.known().filter(|(_, process)| process.watch.hold.is_some()).map(|(rank, _)| rank)
}

impl Visit {
    /// The rank to look at first: one that is held, the verdict's, or the only one.
    pub fn culprit(&self, job: &LiveJob) -> Option<Rank> {
        let job = self.observer.job(&job.key)?;
        // The user need not wait for `--stall`.
        let blamed = || {
            let blamed = [Occasion::Live, Occasion::Interrupted].into_iter();
            let mut blamed =
                blamed.flat_map(|occasion| self.judge_running(&job, occasion).report.verdict.culprit_ranks);
            blamed.find(|&rank| job.process(rank).is_some_and(|process| !crate::observer::is_gone(process)))
        };
        held_ranks(&job).next().or_else(blamed).or((job.ranks.len() == 1).then_some(0))
    }

    pub fn target(&self, job: &LiveJob, rank: Rank) -> Option<Target> {
        Target::of(&self.observer, &*self.observer.job(&job.key)?, rank, &self.live_report(job))
    }

    /// Makes this process a gdb that is attached to the rank, which must be on this node. Returns only if that fails.
    pub fn become_debugger(&mut self, target: &Target, gdb_arguments: &[OsString]) -> Result<()> {
        let (rank, pid) = (target.rank, target.id.pid);
        if let Some(tracer) = stacks::outside::tracer(pid) {
            anyhow::bail!("rank {rank} has a debugger already: process {tracer}");
        }
        permission::check_in_advance()?;
        let request = Request::Admit { node: target.node.clone(), rank: target.id, debugger: ProcessId::current()? };
        self.folder().post(&request).context("cannot write to the run folder")?;
        // The agent serves requests in their order, and the rank admits the debugger before it gives its stacks.
        let job = self.observer.job(&target.job);
        self.observer.look(job.as_slice(), STACKS_PATIENCE);
        ensure!(target.id.is_alive(), "rank {rank} has ended");
        if let Err(error) = stacks::outside::may_trace(pid) {
            anyhow::bail!("cannot debug rank {rank}: {}", permission::refusal(&error, permission::Asker::Admitted));
        }
        let job = self.observer.job(&target.job);
        let process = job.as_ref().and_then(|job| job.process(rank)).context("the rank is no longer recorded")?;
        let tid = analysis::debugging::thread_of_interest(process);
        let error = gdb::command(pid, tid, process.watch.hold.is_some()).args(gdb_arguments).exec();
        Err(error).context("cannot start gdb")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_for_another_node_survives_both_shells() {
        let mut target = Target {
            rank: 3,
            description: String::new(),
            node: "elsewhere".into(),
            id: ProcessId::default(),
            job: String::new(),
            job_number: 2,
            folder: "/my runs/$1".into(),
            allocation: None,
        };
        let words_of = |line: &str| {
            let script = format!("for word in {line}; do echo \"$word\"; done");
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect::<Vec<_>>()
        };
        let (extra, own) = (["-ex".into(), "p 'a'".into()], ["debug", "/my runs/$1", "--job", "2", "--rank", "3"]);
        let outer = words_of(&target.command_line(&extra));
        assert_eq!(outer[..4], ["ssh", "-t", "--", "elsewhere"]);
        assert_eq!(words_of(&outer[4])[1..], [&own[..], &["--", "-ex", "p 'a'"]].concat());

        target.allocation = Some("77".into());
        let step = words_of(&target.command_line(&[]));
        assert_eq!(step[..3], ["srun", "--jobid", "77"]);
        assert!(step.ends_with(&own.map(String::from)));
    }
}
