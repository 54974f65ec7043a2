//! Where a job's time went. These types are the JSON profile, which `docs/profile.md` describes.

use serde::Serialize;

use crate::{Location, Ranks};

/// Times are in seconds, and those of several ranks are added up. Shares are fractions of 1.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Profile {
    pub program: String,
    pub library: String,
    pub ranks: u32,
    pub calls: u64,
    /// From the end of `MPI_Init` until the last rank enters `MPI_Finalize`.
    pub seconds: f64,
    /// All threads' time in that span, without pauses. Shares are of this.
    pub total_seconds: f64,
    pub mpi_seconds: f64,
    pub mpi_share: f64,
    pub waited: Waited,
    pub imbalance: Imbalance,
    pub by_rank: Vec<RankTime>,
    /// These three are sorted by time, the longest first.
    pub by_function: Vec<CallTime>,
    pub by_site: Vec<CallTime>,
    pub causes: Vec<Cause>,
    pub message_sizes: Vec<SizeClass>,
    pub critical_path: CriticalPath,
    pub advice: Vec<Advice>,
    /// What the trace lacks.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Waited {
    pub late_sender: f64,
    pub late_receiver: f64,
    pub collective: f64,
}

impl Waited {
    pub fn total(self) -> f64 {
        self.late_sender + self.late_receiver + self.collective
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Imbalance {
    /// The one that computes longest.
    pub rank: u32,
    pub compute_seconds: f64,
    pub mean_compute_seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RankTime {
    pub rank: u32,
    pub host: String,
    pub calls: u64,
    pub compute_seconds: f64,
    pub mpi_seconds: f64,
    pub mpi_share: f64,
    pub waited: Waited,
    /// The waiting, on any rank, that is charged to this one.
    pub caused: Waited,
    pub critical_path_seconds: f64,
    pub messages_sent: u64,
    pub bytes_sent: u64,
}

/// The calls of a function, or of one of its sites.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CallTime {
    pub function: String,
    /// The program's own line, then its callers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Location>,
    pub calls: u64,
    pub failed_polls: u64,
    /// Calls that had not returned when the trace ended.
    pub unfinished: u64,
    /// Unlike the share, it includes start-up and shutdown.
    pub seconds: f64,
    pub share: f64,
    pub longest_seconds: f64,
    pub bytes: u64,
    pub waited: Waited,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct SizeClass {
    /// Its messages are larger than half of this.
    pub up_to_bytes: u64,
    pub messages: u64,
    pub bytes: u64,
}

/// A stretch of the program on one rank.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stretch {
    pub rank: u32,
    /// It is the call itself, and not what is computed on the way to it.
    pub in_mpi: bool,
    pub function: String,
    pub path: Vec<Location>,
    /// For computing: the path of the call that most of it follows.
    pub after: Vec<Location>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cause {
    #[serde(flatten)]
    pub stretch: Stretch,
    pub seconds: f64,
    pub caused: Waited,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CriticalPath {
    pub seconds: f64,
    pub mpi_seconds: f64,
    /// The longest first.
    pub parts: Vec<PathPart>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PathPart {
    #[serde(flatten)]
    pub stretch: Stretch,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Advice {
    pub ranks: Ranks,
    pub location: Option<Location>,
    /// What is at stake, over all ranks.
    pub seconds: f64,
    pub problem: String,
    pub remedy: String,
}

/// Nearly all the time of such a function lies outside the span that is profiled.
pub fn starts_or_ends_mpi(function: &str) -> bool {
    ["MPI_Init", "MPI_Init_thread", "MPI_Finalize", "MPI_Session_init", "MPI_Session_finalize"].contains(&function)
}

/// `MPI_Send at solver.c:19 in exchange`.
pub fn call_name(function: &str, path: &[Location]) -> String {
    match path.first() {
        Some(line @ Location { function: Some(caller), line: Some(_), .. }) => {
            format!(
                "{function} at {line} in {}",
                caller.split('(').next().filter(|name| !name.is_empty()).unwrap_or(caller)
            )
        }
        Some(place) => format!("{function} in {place}"),
        None => function.to_owned(),
    }
}

impl std::fmt::Display for Stretch {
    /// `between solver.c:12 and MPI_Send at solver.c:19 in exchange`. A call in a helper gets the caller at which the
    /// two paths part.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shared = self
            .path
            .iter()
            .rev()
            .zip(self.after.iter().rev())
            .take_while(|(a, b)| (a.line, &a.file, a.address) == (b.line, &b.file, b.address))
            .count();
        let caller = |path: &[Location]| {
            let parting = if self.after.is_empty() { 1 } else { path.len().checked_sub(shared + 1).unwrap_or(1) };
            path.get(parting).filter(|_| parting > 0).map(|caller| format!(" < {caller}")).unwrap_or_default()
        };
        let call = call_name(&self.function, &self.path) + &caller(&self.path);
        match self.after.first().filter(|after| after.line.is_some() && self.after != self.path) {
            _ if self.in_mpi => write!(out, "in {call}"),
            Some(after) => write!(out, "between {after}{} and {call}", caller(&self.after)),
            None => write!(out, "before {call}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_between_helpers_names_their_callers() {
        let path = |lines: &[u32]| {
            lines
                .iter()
                .map(|&line| Location { file: Some("a.c".into()), line: Some(line), ..Location::default() })
                .collect()
        };
        let name = |after, own| Stretch {
            function: "MPI_Send".into(),
            after: path(after),
            path: path(own),
            ..Stretch::default()
        };
        assert_eq!(
            name(&[7, 12, 30], &[7, 14, 30]).to_string(),
            "between a.c:7 < a.c:12 and MPI_Send in a.c:7 < a.c:14"
        );
        assert_eq!(name(&[5, 30], &[7, 30]).to_string(), "between a.c:5 and MPI_Send in a.c:7");
        assert_eq!(name(&[7, 30], &[7, 30]).to_string(), "before MPI_Send in a.c:7 < a.c:30");
    }
}
