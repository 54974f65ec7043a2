//! What `trace` costs beside native runs and EZTrace's, how large its traces are, and how fast `profile` reads them.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::bench::{Bench, HEADING, OTHER_WORKLOADS};
use crate::job::{self, Job, OPEN_MPI, Tool};
use crate::synthesize::{self, Shape};

/// Of what EZTrace adds to a call.
const TARGET: Option<f64> = Some(0.2);

pub fn run(mpiscope: &Path, repeats: usize, filter: &str) -> Result<()> {
    let bench = Bench { mpiscope: Tool::Mpiscope { binary: mpiscope, verb: "trace", flags: &[] }, repeats, filter };
    let folder = tempfile::tempdir()?;
    let c = job::compile(OPEN_MPI, "crates/xtask/programs/workload.c", folder.path())?;
    let fortran = job::compile(OPEN_MPI, "crates/xtask/programs/workload.f90", folder.path())?;
    let job =
        |ranks, program: &str, name: &str, steps: u64| Job::new(OPEN_MPI, ranks, &[program, name, &steps.to_string()]);

    println!("{HEADING}");
    for (language, program) in [("C", &c), ("Fortran", &fortran)] {
        bench.row(&format!("per call to `MPI_PROC_NULL`, {language}"), || {
            bench.per_call(|steps| job(1, program, "null", steps), 20_000_000, 2, TARGET)
        })?;
        bench.row(&format!("per call with messages to self, {language}"), || {
            bench.per_call(|steps| job(1, program, "self", steps), 5_000_000, 3, TARGET)
        })?;
    }
    for (description, name, steps, calls_per_step) in OTHER_WORKLOADS {
        bench.row(&format!("per call, {description}"), || {
            bench.per_call(|steps| job(1, &c, name, steps), steps, calls_per_step, TARGET)
        })?;
    }
    bench.row("whole run, irregular ping-pong", || bench.slowdown(&job(2, &c, "irregular", 2_000_000), None))?;
    bench.row("whole run, LAMMPS", || bench.slowdown(&job::lammps(6_000)?, None))?;

    println!("\n| trace | calls | bytes a call | `profile`, million calls a second |\n|---|---|---|---|");
    let traced = [
        ("8-byte ping-pong", job(2, &c, "ping-pong", 5_000_000)),
        ("nonblocking halo exchange", job(2, &c, "halo", 800_000)),
        ("allreduce", job(2, &c, "allreduce", 5_000_000)),
        ("a tag per step", job(2, &c, "tag-per-step", 4_000_000)),
        ("wildcards, with random sizes and tags", job(2, &c, "irregular", 5_000_000)),
        ("LAMMPS", job::lammps(12_000)?),
    ];
    for (name, job) in traced.iter().filter(|(name, _)| format!("profile {name}").contains(filter)) {
        let (mut command, folder) = job.prepare(bench.mpiscope)?;
        job::stdout_of(&mut command)?;
        measure_trace(mpiscope, name, &folder.path().join("run/1"), repeats)?;
    }
    for (ranks, nodes) in [(16, 1), (4096, 1), (4096, 64)] {
        let (name, folder) =
            (format!("synthetic, {ranks} ranks on {nodes} of a cluster's nodes"), tempfile::tempdir()?);
        if format!("profile {name}").contains(filter) {
            synthesize::write(folder.path(), &Shape { ranks, calls: 40_000_000, nodes })?;
            measure_trace(mpiscope, &name, folder.path(), repeats)?;
        }
    }
    Ok(())
}

/// The size is that of all the nodes' files.
fn measure_trace(mpiscope: &Path, name: &str, attempt: &Path, repeats: usize) -> Result<()> {
    let bytes = attempt.join("nodes").read_dir()?.map(|file| Ok(file?.metadata()?.len())).sum::<Result<u64>>()?;
    let (mut seconds, mut calls) = (f64::INFINITY, 0.0);
    for _ in 0..repeats {
        let start = Instant::now();
        let json = job::stdout_of(Command::new(mpiscope).args(["profile", "--format", "json"]).arg(attempt))?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
        calls = serde_json::from_str::<serde_json::Value>(&json)?["calls"].as_f64().context("no count of calls")?;
    }
    println!("| {name} | {calls} | {:.2} | {:.1} |", bytes as f64 / calls, calls / seconds / 1e6);
    Ok(())
}
