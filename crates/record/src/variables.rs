//! MPI_T's variables: what a run asks of its ranks, what they read, and what `vars` learns of a library.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Each holds a line for each of [`Wishes`]' entries.
const SETTINGS_VARIABLE: &str = "MPISCOPE_CVARS";
const SAMPLED_VARIABLE: &str = "MPISCOPE_PVARS";

/// For `--pvar`: the lengths of the library's queues, whatever it calls them.
pub const QUEUES: &str = "queues";
pub const MOST_SAMPLED: usize = 16;

/// `--cvar` and `--pvar`. No name or value may hold a line break.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wishes {
    pub settings: Vec<(String, String)>,
    pub sampled: Vec<String>,
}

impl Wishes {
    pub fn from_environment() -> Self {
        let [settings, sampled] =
            [SETTINGS_VARIABLE, SAMPLED_VARIABLE].map(|name| std::env::var(name).unwrap_or_default());
        let settings = settings.lines().filter_map(|line| line.split_once('='));
        Self {
            settings: settings.map(|(name, value)| (name.into(), value.into())).collect(),
            sampled: sampled.lines().map(String::from).collect(),
        }
    }

    pub fn export_to(&self, command: &mut std::process::Command) {
        let settings: Vec<String> = self.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        for (name, lines) in [(SETTINGS_VARIABLE, &settings), (SAMPLED_VARIABLE, &self.sampled)] {
            if !lines.is_empty() {
                command.env(name, lines.join("\n"));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.sampled.is_empty()
    }
}

/// The latest value of a sampled performance variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub name: String,
    /// Of all its elements.
    pub sum: f64,
    /// If it has an element for each rank of `MPI_COMM_WORLD`: the first few that are not zero.
    pub by_rank: Option<Vec<(u32, f64)>>,
}

impl Reading {
    pub const MOST_RANKS: usize = 16;

    /// `None` if that is not known.
    pub fn for_rank(&self, rank: u32) -> Option<f64> {
        let listed = self.by_rank.as_ref()?;
        let is_covered = listed.len() < Self::MOST_RANKS || listed.last().is_some_and(|&(last, _)| rank < last);
        listed.iter().find(|&&(known, _)| known == rank).map(|&(_, value)| value).or(is_covered.then_some(0.0))
    }
}

/// An entry of a trace's [`crate::trace::SAMPLES_LANE`]: ticks, an index into [`crate::Recording::readings`], and
/// the sum that holds from then on.
pub type Sample = (u64, u8, f64);

/// What `vars` asks the probe, in a process that does nothing else.
#[derive(Serialize, Deserialize)]
pub enum Inquiry {
    /// The answer is a [`Catalog`].
    List { after_init: bool },
    /// The answer is a [`Trial`].
    Try { name: String, value: String, keeps_open: bool },
}

pub const INQUIRY_FILE: &str = "inquiry";
/// It holds a `Result` with a sentence for its error.
pub const ANSWER_FILE: &str = "answer";

pub fn store(path: &Path, value: &impl Serialize) -> io::Result<()> {
    std::fs::write(path, rmp_serde::to_vec(value).map_err(io::Error::other)?)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    rmp_serde::from_slice(&std::fs::read(path).ok()?).ok()
}

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub library: String,
    pub control_variables: Vec<ControlVariable>,
    pub performance_variables: Vec<PerformanceVariable>,
    pub categories: Vec<Category>,
}

/// What both kinds of variable have. Constants are named by their ends, in lower case.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub index: i32,
    pub description: String,
    pub datatype: String,
    pub verbosity: String,
    pub binding: String,
    /// The values that have names.
    pub enumeration: Vec<(i32, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ControlVariable {
    #[serde(flatten)]
    pub variable: Variable,
    pub scope: String,
    /// Elements are separated by commas. `None` if it belongs to an object, or cannot be read.
    pub value: Option<String>,
}

impl ControlVariable {
    pub fn is_writable(&self) -> bool {
        !["constant", "readonly"].contains(&self.scope.as_str())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PerformanceVariable {
    #[serde(flatten)]
    pub variable: Variable,
    pub class: String,
    pub readonly: bool,
    pub continuous: bool,
    pub atomic: bool,
}

/// Its members go by their names.
#[derive(Serialize, Deserialize)]
pub struct Category {
    pub name: String,
    pub description: String,
    pub control_variables: Vec<String>,
    pub performance_variables: Vec<String>,
    pub categories: Vec<String>,
}

/// How far a process has got that writes a variable, starts MPI and reads the variable again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The procedure that it is about to call; `None` once it is through.
    pub next_call: Option<String>,
    pub default: String,
    pub written: String,
    /// `None` if the variable is gone.
    pub found: Option<String>,
    /// Each before `MPI_Init` and after it.
    pub indices: [Option<i32>; 2],
    pub counts: [Option<i32>; 2],
}

/// Such as "did you mean `a` or `b`? ", or nothing.
pub fn suggestions<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    const LOOKS_ALIKE: f64 = 0.6;
    let typed = typed.to_lowercase();
    let typed = typed.trim_start_matches("ompi_mca_");
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let of = |name: &str| strsim::normalized_damerau_levenshtein(name, typed);
        of(&name).max(of(name.trim_start_matches("mpir_cvar_"))) + f64::from(name.contains(typed))
    };
    let mut alike: Vec<(f64, &str)> =
        names.map(|name| (likeness(name), name)).filter(|it| it.0 >= LOOKS_ALIKE).collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best: Vec<String> = alike.iter().take(3).map(|(_, name)| format!("`{name}`")).collect();
    if best.is_empty() { String::new() } else { format!("did you mean {}? ", best.join(" or ")) }
}
