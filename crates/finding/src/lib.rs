//! What a report says, apart from how it looks. These types are the JSON report and are stored in
//! run folders: a new field needs `#[serde(default)]`, and none is renamed.

pub mod difference;
pub mod profile;
mod ranks;
mod words;

use serde::{Deserialize, Serialize};

pub use ranks::Ranks;
pub use words::{byte_size, counted, duration, grouped, percent, printable, signal_name, time_span};

pub const NO_THREADS: &str = "no threads were started, so nothing could race";
/// The code of the notes on what the race detector did not see.
pub const NOT_COVERED: &str = "not-covered";

/// All that one command under mpiscope did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunReport {
    pub command: Vec<String>,
    /// In the order in which they started.
    pub jobs: Vec<JobReport>,
    /// About the run itself: damaged files, processes that could not be observed.
    pub findings: Vec<Finding>,
    /// `races` made it, for which a job needs no MPI.
    #[serde(default)]
    pub seeks_races: bool,
}

/// One launcher's ranks, and the worlds that they spawned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    /// The executable's file name.
    pub program: String,
    /// Such as `Open MPI 4.1.4`.
    pub library: String,
    pub ranks: u32,
    pub calls: u64,
    pub occasion: Occasion,
    pub verdict: Verdict,
    /// The one that explains the verdict comes first.
    pub findings: Vec<Finding>,
    /// Ranks that do the same thing, the culprits first. Empty after a clean end.
    pub activities: Vec<Activity>,
    /// All threads' stacks, merged across ranks.
    pub stacks: Vec<MergedStack>,
    /// A process that `races` recorded for its threads alone. Nothing in its report has a rank.
    #[serde(default)]
    pub without_mpi: bool,
}

/// When a report was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    /// The job was still running.
    Live,
    /// Ctrl-C, a signal or `mpiscope stop` was about to end it, or just had.
    Interrupted,
    /// Its processes were gone.
    #[default]
    Ended,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub kind: VerdictKind,
    pub certainty: Certainty,
    pub culprit_ranks: Vec<u32>,
    /// One sentence that stands alone, certainty included: "likely the MPI library (...), not ...".
    pub summary: String,
    /// What to do about it.
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VerdictKind {
    #[default]
    None,
    Slow,
    Environment,
    Library,
    Application,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    #[default]
    Likely,
    Proven,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Note,
    Warning,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Such as `lost-message`.
    pub code: String,
    pub severity: Severity,
    pub message: String,
    pub ranks: Ranks,
    /// The first is the primary one. There are few, whatever the count of ranks.
    pub places: Vec<Place>,
    /// Further evidence, a line each.
    pub notes: Vec<String>,
    /// It says why the job hangs or has failed, and so is never suppressed.
    pub tells_fate: bool,
}

/// A call that a finding points at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub ranks: Ranks,
    /// Such as "receive 20 from rank 2, tag 0, on MPI_COMM_WORLD: never completed".
    pub label: String,
    /// The function that the line calls, such as `MPI_Irecv`, to be underlined; may be empty.
    pub callee: String,
    /// The program's own line, then its callers. Empty if the path is unknown.
    pub path: Vec<Location>,
    /// Where ranks merely wait. Text leaves that to the activities.
    pub aside: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Demangled.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The text of that line when the report was made.
    pub source: Option<String>,
    /// The module's file name and the address in it, for code without line information.
    pub module: Option<String>,
    pub address: Option<u64>,
}

/// A traced call site, resolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SitePath {
    /// The site's key, which is equal in all processes.
    pub key: u64,
    /// As in [`Place::path`].
    pub path: Vec<Location>,
}

/// What a group of ranks is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub ranks: Ranks,
    /// Such as "in MPI_Allreduce on MPI_COMM_WORLD" or "computing".
    pub doing: String,
    /// Where, as in [`Place::path`].
    pub path: Vec<Location>,
    pub waits_for: Ranks,
    /// The shortest time that any of them has gone without progress.
    pub seconds_without_progress: f64,
    /// The group's first rank's operations that have not completed, oldest first; at most 16.
    pub pending: Vec<Event>,
    /// How many more it has.
    pub more_pending: u32,
    /// That rank's last calls, oldest first; at most 16.
    pub recent: Vec<Event>,
    /// `waits_for` of each rank in turn; empty unless the group is small.
    #[serde(default)]
    pub each_waits_for: Vec<Ranks>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Such as "MPI_Isend to rank 3, tag 0, 8 bytes".
    pub text: String,
    pub location: Option<Location>,
}

/// Threads with the same stack. Frames inside an MPI call are folded into that call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MergedStack {
    pub ranks: Ranks,
    pub threads: u32,
    /// Such as "in MPI_Recv", "computing", "sleeping".
    pub doing: String,
    /// MPI's own threads and idle workers of thread pools.
    pub background: bool,
    /// Innermost first.
    pub frames: Vec<Location>,
}

/// Such as "4 ranks, 812 MPI calls" or "1 threaded program".
pub fn extent<'a>(jobs: impl IntoIterator<Item = &'a JobReport>) -> String {
    let (threaded, with_mpi): (Vec<&JobReport>, Vec<_>) = jobs.into_iter().partition(|job| job.without_mpi);
    let mut parts = Vec::new();
    if !with_mpi.is_empty() {
        parts.push(counted(with_mpi.iter().map(|job| u64::from(job.ranks)).sum(), "rank"));
        parts.push(counted(with_mpi.iter().fold(0, |sum, job| job.calls.saturating_add(sum)), "MPI call"));
    }
    parts.extend((!threaded.is_empty()).then(|| counted(threaded.len() as u64, "threaded program")));
    parts.join(", ")
}

impl JobReport {
    pub fn is_partly_covered(&self) -> bool {
        self.findings.iter().any(|finding| finding.code == NOT_COVERED)
    }

    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let places = self.findings.iter_mut().flat_map(|finding| &mut finding.places).flat_map(|place| &mut place.path);
        let activities = self.activities.iter_mut().flat_map(|Activity { path, pending, recent, .. }| {
            path.iter_mut().chain(pending.iter_mut().chain(recent).flat_map(|event| &mut event.location))
        });
        places.chain(activities).chain(self.stacks.iter_mut().flat_map(|stack| &mut stack.frames))
    }
}

impl RunReport {
    /// Whether it has no job for the sole reason that nothing could race.
    pub fn had_no_threads(&self) -> bool {
        self.seeks_races && self.jobs.is_empty() && self.findings.is_empty()
    }

    /// What to say if it has no job.
    pub fn without_jobs(&self) -> &'static str {
        match self.seeks_races {
            true if self.had_no_threads() => NO_THREADS,
            true => "no program with threads or MPI was recorded",
            false => "no MPI job was recorded",
        }
    }

    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.jobs.iter().flat_map(|job| &job.findings).chain(&self.findings)
    }

    pub fn has_errors(&self) -> bool {
        self.all_findings().any(|finding| finding.severity == Severity::Error)
    }
}

impl std::fmt::Display for Location {
    /// The shortest form that still finds the place: `solver.c:19`, `exchange` or `a.out+0x1a2b`.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line, &self.function, &self.module) {
            (Some(file), Some(line), ..) => write!(out, "{}:{line}", file.rsplit('/').next().unwrap_or(file)),
            (_, _, Some(function), _) => write!(out, "{function}"),
            (_, _, _, Some(module)) => write!(out, "{module}+{:#x}", self.address.unwrap_or(0)),
            _ => write!(out, "an unknown place"),
        }
    }
}
