//! Starting, watching and ending a job; the node agent.
//!
//! [`run`] starts a command and coordinates it. Each node's [`agent`] carries its ranks' state to
//! the run folder. A [`Visit`] reads a run from anywhere, while it goes on or afterwards.

pub mod agent;
mod checks;
mod choices;
mod coordinator;
pub mod debugging;
mod exec;
mod histories;
mod launchers;
mod observer;
mod pack;
pub mod places;
mod repeats;
mod signals;
mod supervisor;
mod termination;
mod visit;
mod watcher;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use finding::JobReport;
use record::node::Mode;

pub use choices::{RankChoices, Stage};
pub use exec::exec;
pub use launchers::slurm::{is_task_epilog, task_epilog};
pub use pack::Packed;
pub use record::folder::OnHang;
pub use signals::die_by;
pub use supervisor::run;
pub use visit::{LiveJob, Visit};
pub use watcher::watch;

pub const DEFAULT_STALL: Duration = Duration::from_secs(30);
pub const STATUS_ERRORS_FOUND: u8 = 66;
pub const STATUS_JOB_ENDED: u8 = 67;
pub const STATUS_CANNOT_START: u8 = 125;

pub struct Settings {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub out: Option<PathBuf>,
    pub stall: Duration,
    pub on_hang: OnHang,
    /// Each rank waits for a debugger at its first MPI error, finding or fatal signal.
    pub holds: bool,
    pub task: Task,
    pub probe: places::Probe,
    /// `None` if the ranks' choices are not recorded.
    pub stage: Option<Stage>,
    pub variables: record::variables::Wishes,
}

pub enum Task {
    Run,
    /// With the text of the suppression files.
    Check {
        suppressions: String,
    },
    Races {
        suppressions: String,
    },
    Trace {
        max_size: Option<u64>,
    },
}

impl Task {
    fn mode(&self) -> Mode {
        match self {
            Self::Run => Mode::Run,
            Self::Check { .. } => Mode::Check,
            Self::Races { .. } => Mode::Races,
            Self::Trace { .. } => Mode::Trace,
        }
    }
}

impl Settings {
    fn to_command(&self) -> anyhow::Result<Command> {
        let (program, arguments) = self.command.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        command.args(arguments);
        command.envs(self.holds.then_some((record::hold::HOLD_VARIABLE, "1")));
        self.stage.iter().for_each(|stage| stage.prepare(&mut command));
        self.variables.export_to(&mut command);
        Ok(command)
    }
}

/// How the user is told.
#[derive(Clone, Copy)]
pub struct Voice {
    pub report: fn(&JobReport),
    /// One line.
    pub notice: fn(&str),
}

/// How a process ended, or should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or(Self::Status(status.code().unwrap_or(0) as u8), Self::Signal)
    }
}

impl Exit {
    /// What a shell would show.
    pub fn status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(number) => 128 + number as u8,
        }
    }
}

/// A number that no other run or request has.
fn unique_id() -> u64 {
    use std::hash::BuildHasher;
    std::hash::RandomState::new().hash_one((record::node::now(), std::process::id()))
}
