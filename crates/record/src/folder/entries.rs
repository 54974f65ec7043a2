//! What the manifest, the journal and the request file hold. These are stored with their fields'
//! names: a new field needs `#[serde(default)]`, and nothing is renamed.

use std::time::Duration;

use finding::{JobReport, Location, SitePath};
use serde::{Deserialize, Serialize};

use crate::choices::Schedule;
use crate::node::ProcessId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Of the mpiscope that made the run.
    pub version: String,
    pub id: String,
    /// Where the folder was made. A copy elsewhere gets no news from the agents.
    pub path: Vec<u8>,
    pub command: Vec<String>,
    pub stall: Duration,
    /// Nanoseconds since 1970.
    pub started: u64,
    pub coordinator_node: String,
    pub coordinator: ProcessId,
    /// The text of `check`'s suppression files.
    #[serde(default)]
    pub suppressions: String,
    #[serde(default)]
    pub kind: FolderKind,
    #[serde(default)]
    pub on_hang: OnHang,
    /// Of the folder, where it was made.
    #[serde(default)]
    pub inode: Option<u64>,
    /// `pack` made it. Its journal has the last word on every job.
    #[serde(default)]
    pub is_packed: bool,
    /// The most bytes that all nodes' traces may take.
    #[serde(default)]
    pub trace_limit: Option<u64>,
    /// `None` unless the ranks' choices are recorded.
    #[serde(default)]
    pub rerun: Option<Rerun>,
    #[serde(default)]
    pub variables: crate::variables::Wishes,
}

/// What `replay` needs beside the choices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rerun {
    pub directory: Vec<u8>,
    /// [`Manifest::command`], byte for byte.
    pub command: Vec<Vec<u8>>,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnHang {
    /// End a job that is proven dead.
    #[default]
    Auto,
    Report,
    /// End a job that hangs, proven or not.
    Kill,
    /// Put a debugger on the culprit of a job that hangs.
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FolderKind {
    /// The process that made it coordinates the run.
    #[default]
    Watched,
    /// Made by a job's first rank, which coordinates it until the launcher ends that rank.
    PerRank,
    /// The command only submits a batch job. Each MPI job's first node then starts a coordinator.
    Submitted,
    /// Made by an agent that could not see the run's own folder.
    Part,
}

/// An entry of the journal, which whoever judges the run writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// The command's process, on the coordinator's node.
    Started {
        command: ProcessId,
    },
    /// Replaces any earlier report of that job.
    Report(Box<StoredReport>),
    Withdrawn {
        job: String,
    },
    /// Something that the run lacks, as a sentence.
    Missing {
        what: String,
    },
    Finished(Finish),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredReport {
    /// The job's key.
    pub job: String,
    /// When its first rank started, in nanoseconds since 1970.
    pub started: u64,
    /// How many of its processes were known.
    pub processes: u64,
    /// mpiscope went on to end the job.
    pub ends_job: bool,
    /// It says more than a report of the job's end could, unless that end is clean.
    pub explains_end: bool,
    pub report: JobReport,
    /// Under `trace`: all the job's call sites.
    #[serde(default)]
    pub sites: Vec<SitePath>,
    /// Under `races`: how many of the detector's observations it rests on.
    #[serde(default)]
    pub observations: u64,
}

impl StoredReport {
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        self.report.locations_mut().chain(self.sites.iter_mut().flat_map(|site| &mut site.path))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finish {
    /// mpiscope's own exit status; 128 + n for signal n.
    pub status: i32,
    /// How many processes the coordinator knew, so that a lost file shows.
    pub processes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// For agents: get the stacks of the processes whose [`crate::Launch::job`] is listed, wait no
    /// longer than `patience` for them, and write a snapshot that lists `id`.
    Look { id: u64, launches: Vec<String>, patience: Duration },
    /// For agents: send each node's processes a signal.
    Signal { number: i32, targets: Vec<(String, Vec<ProcessId>)> },
    /// For the coordinator: report on the job with this key, and end it.
    Stop { job: String },
    /// For a node's agent: have a rank let `debugger`, a process of that node, trace it.
    Admit { node: String, rank: ProcessId, debugger: ProcessId },
}
