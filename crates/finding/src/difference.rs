//! How two runs differ. These types are the JSON of `diff`. In each pair, the run that was named first comes first.

use serde::Serialize;

use crate::{Location, Ranks, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    pub runs: [Summary; 2],
    /// The ranks that part ways earliest come first.
    pub calls: Vec<Parting>,
    /// The ranks whose calls were compared and agree.
    pub same_ranks: Ranks,
    pub surroundings: Vec<Change>,
    /// What could not be compared, a sentence each.
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// As the user named it.
    pub run: String,
    pub program: String,
    pub library: String,
    pub ranks: u32,
    pub verdict: Verdict,
}

/// Ranks whose calls first differ at the same lines and in the same way. The details are those of the first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Parting {
    pub ranks: Ranks,
    /// Such as `procedure`, `tag` or `match`.
    pub differs_in: &'static str,
    /// Counts the compared calls from 1.
    pub number: u64,
    pub calls: [Step; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Step {
    /// `None` if the rank makes no further call.
    pub procedure: Option<String>,
    /// Such as "MPI_Send to rank 3, tag 0, 8 bytes".
    pub text: String,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub name: String,
    /// `None`: not set.
    pub values: [Option<String>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Job,
    Library,
    ControlVariable,
    Setting,
}
