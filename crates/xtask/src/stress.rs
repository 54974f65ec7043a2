//! What `stress` finds, what `replay` repeats, what correct programs make of both, and what recording costs.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

use crate::job::{self, Job, MPIS, OPEN_MPI, Tool};

const SUNDIALS: &str = "/usr/share/doc/libsundials-dev/examples/sunlinsol/spgmr/parallel";
const MOST_PLAIN_SHARE: f64 = 0.02;
const MOST_STRESS_RUNS: &str = "10";
/// Of `workload.c`: names, steps, and calls in a step.
const WORKLOADS: [(&str, u64, u64); 3] =
    [("self", 3_000_000, 3), ("polling", 3_000_000, 2), ("wildcards", 2_000_000, 3)];

#[derive(clap::Args)]
pub struct Options {
    /// Plain runs of each bug.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    plain: u32,
    /// Replays of each bug.
    #[arg(long, default_value_t = 20)]
    replays: u32,
    /// Stress runs of the correct programs together.
    #[arg(long, default_value_t = 200)]
    correct: u32,
    #[arg(long, default_value = "1")]
    seed: String,
    /// Only the rows whose name contains this; the tables' rows begin with `bug`, `correct` and `cost`.
    #[arg(default_value = "")]
    filter: String,
}

pub fn run(mpiscope: &Path, options: &Options) -> Result<()> {
    let misses = bugs(mpiscope, options)? + correct_programs(mpiscope, options)? + costs(mpiscope, options)?;
    ensure!(misses == 0, "{misses} rows miss their targets");
    Ok(())
}

fn verdict(holds: bool) -> &'static str {
    if holds { "" } else { " (missed)" }
}

fn stress(mpiscope: &Path, job: &Job, runs: &str, seed: &str) -> Result<(Output, Command, tempfile::TempDir)> {
    let flags = ["--runs", runs, "--seed", seed];
    let (mut command, folder) = job.prepare(Tool::Mpiscope { binary: mpiscope, verb: "stress", flags: &flags })?;
    Ok((job::output_of(&mut command)?, command, folder))
}

/// The word that follows a phrase.
fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    text.rsplit_once(phrase)?.1.split([':', ' ', '\n']).next()
}

fn bugs(mpiscope: &Path, options: &Options) -> Result<usize> {
    let mut files: Vec<_> = fs::read_dir(job::in_project("tests/flaky"))?.flatten().map(|it| it.file_name()).collect();
    files.sort();
    let names = files.iter().filter_map(|file| file.to_str()?.strip_suffix(".c"));
    println!("| bug | plain runs that fail | found in run | replays that fail |\n|---|---|---|---|");
    let mut misses = 0;
    for name in names.filter(|name| format!("bug {name}").contains(&options.filter)) {
        let (source, built) = (format!("tests/flaky/{name}.c"), tempfile::tempdir()?);
        let text = fs::read_to_string(job::in_project(&source))?;
        let ranks = word_after(&text, "ranks: ").context("no count of ranks")?.parse()?;
        let job = Job::new(OPEN_MPI, ranks, &[&job::compile(OPEN_MPI, &source, built.path())?]).limited_to("20s");
        let mut plain = 0;
        for _ in 0..options.plain {
            let (mut command, _folder) = job.prepare(Tool::Native)?;
            plain += u32::from(!job::output_of(&mut command)?.status.success());
        }

        let (output, command, folder) = stress(mpiscope, &job.limited_to("10m"), MOST_STRESS_RUNS, &options.seed)?;
        let told = String::from_utf8_lossy(&output.stderr);
        let (found, mut repeated) = (word_after(&told, "found in run "), 0);
        for failure in word_after(&told, "mpiscope replay ").iter().cycle().take(options.replays as usize) {
            let mut replay = job::time_limited();
            replay.arg(mpiscope).args(["replay", failure]).current_dir(&folder);
            replay.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            repeated += u32::from(job::output_of(&mut replay)?.status == output.status);
        }
        let is_rare = f64::from(plain) < MOST_PLAIN_SHARE * f64::from(options.plain);
        let holds = is_rare && found.is_some() && repeated == options.replays;
        let (found, Options { plain: runs, replays, .. }) = (found.unwrap_or("none"), options);
        println!("| `{name}` | {plain} of {runs} | {found} | {repeated} of {replays}{} |", verdict(holds));
        misses += usize::from(!holds);
    }
    Ok(misses)
}

fn correct_programs(mpiscope: &Path, options: &Options) -> Result<usize> {
    let built = tempfile::tempdir()?;
    let sundials = built.path().join("sundials").display().to_string();
    let mut compile = Command::new("mpicc.openmpi");
    compile.args(["test_sunlinsol_spgmr_parallel.c", "test_sunlinsol.c"].map(|file| format!("{SUNDIALS}/{file}")));
    job::stdout_of(compile.args(["-o", &sundials, "-lsundials_nvecparallel", "-lsundials_sunlinsolspgmr", "-lm"]))?;
    let mut jobs =
        vec![("SUNDIALS".to_owned(), Job::new(OPEN_MPI, 4, &[&sundials, "100", "1", "1", "50", "1e-3", "0"]))];
    for (source, ranks) in [("choices.c", 4), ("counted_f08.f90", 2)] {
        let folder = built.path().join(source);
        fs::create_dir(&folder)?;
        for mpi in MPIS {
            let program = job::compile(mpi, &format!("tests/programs/{source}"), &folder)?;
            jobs.push((format!("`{source}`, {mpi}"), Job::new(mpi, ranks, &[&program])));
        }
    }
    // The first run of each is not perturbed.
    let runs = options.correct.div_ceil(jobs.len() as u32).max(1);
    println!("\n| correct program | perturbed runs | failures |\n|---|---|---|");
    let mut misses = 0;
    for (name, job) in jobs.iter().filter(|(name, _)| format!("correct {name}").contains(&options.filter)) {
        let (output, ..) = stress(mpiscope, job, &(runs + 1).to_string(), &options.seed)?;
        let holds = output.status.success();
        println!(
            "| {name} | {runs} | {} |",
            if holds { "none".into() } else { String::from_utf8_lossy(&output.stderr) }
        );
        misses += usize::from(!holds);
    }
    Ok(misses)
}

fn costs(mpiscope: &Path, options: &Options) -> Result<usize> {
    let built = tempfile::tempdir()?;
    let program = job::compile(OPEN_MPI, "crates/xtask/programs/workload.c", built.path())?;
    let tool = |verb, flags| Tool::Mpiscope { binary: mpiscope, verb, flags };
    let tools = [Tool::Native, tool("run", &[]), tool("run", &["--record"]), tool("trace", &[])];
    println!("\n| ns a call | native | `run` | `run --record` | `trace` |\n|---|---|---|---|---|");
    let mut misses = 0;
    for (name, steps, calls) in WORKLOADS.into_iter().filter(|it| format!("cost {}", it.0).contains(&options.filter)) {
        let (job, mut best) = (Job::new(OPEN_MPI, 1, &[&program, name, &steps.to_string()]), [f64::INFINITY; 4]);
        for (index, tool) in tools.into_iter().enumerate().cycle().take(3 * tools.len()) {
            let (mut command, _folder) = job.prepare(tool)?;
            let seconds: f64 = word_after(&job::stdout_of(&mut command)?, "seconds: ").context("no time")?.parse()?;
            best[index] = best[index].min(seconds * 1e9 / (steps * calls) as f64);
        }
        let [native, run, record, trace] = best;
        println!("| {name} | {native:.0} | {run:.0} | {record:.0} | {trace:.0}{} |", verdict(record <= trace));
        misses += usize::from(record > trace);
    }
    Ok(misses)
}
