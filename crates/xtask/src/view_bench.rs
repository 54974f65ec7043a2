//! The viewer on large synthetic traces, timed in Chromium by `view_bench.js`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use crate::job::{in_project, stdout_of};
use crate::synthesize::{self, Shape};

const TRACES: [(&str, Shape); 4] = [
    ("100 million calls, 16 ranks", Shape { ranks: 16, calls: 100_000_000, nodes: 1 }),
    ("100 million calls, 64 ranks on 4 nodes", Shape { ranks: 64, calls: 100_000_000, nodes: 4 }),
    ("100 million calls, 4,096 ranks", Shape { ranks: 4096, calls: 100_000_000, nodes: 1 }),
    ("a billion calls, 64 ranks", Shape { ranks: 64, calls: 1_000_000_000, nodes: 1 }),
];

/// Each with its key in the script's answer, and its unit.
const COLUMNS: [(&str, &str, &str); 11] = [
    ("first picture", "first", "ms"),
    ("with messages", "matched", "ms"),
    ("reopening", "reopened", "ms"),
    ("the server's part", "reopenedInServer", "ms"),
    ("pan or zoom, median", "median", "ms"),
    ("95th percentile", "slow", "ms"),
    ("the server's part", "slowInServer", "ms"),
    ("sharp picture, at most", "sharp", "ms"),
    ("peak memory", "peak", "MiB"),
    ("not counting the mapped index", "private", "MiB"),
    ("cache", "cache", "MiB"),
];

pub fn run(mpiscope: &Path, filter: &str) -> Result<()> {
    println!("| trace | {} |", COLUMNS.map(|(title, ..)| title).join(" | "));
    println!("|{}", "---|".repeat(COLUMNS.len() + 1));
    for (name, shape) in TRACES.iter().filter(|(name, _)| name.contains(filter)) {
        let folder = TempDir::new()?;
        let run = folder.path().join("run");
        synthesize::write(&run, shape)?;
        let mut script = Command::new("node");
        script.arg(in_project("crates/xtask/src/view_bench.js")).arg(mpiscope).arg(run);
        let figures: Value =
            serde_json::from_str(&stdout_of(script.env("XDG_CACHE_HOME", folder.path().join("cache")))?)?;
        let cell = |(_, key, unit)| Ok(format!("{:.0} {unit}", figures[key].as_f64().context(key)?));
        println!("| {name} | {} |", COLUMNS.into_iter().map(cell).collect::<Result<Vec<_>>>()?.join(" | "));
    }
    Ok(())
}
