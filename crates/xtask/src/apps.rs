//! Real applications must give the same results under mpiscope, and get no error.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::job::{self, Job, MPIS, OPEN_MPI, Tool};

/// Picks what must not change from a job's standard output and its folder. Times are left out.
pub type Results = fn(stdout: &str, folder: &Path) -> Result<Vec<String>>;

pub fn run(mpiscope: &Path, mpi4py: &Path, openmp_lammps: Option<&Path>, filter: &str) -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    let mut check = |name: &str, check: &dyn Fn() -> Result<String>| {
        if name.contains(filter) {
            let start = Instant::now();
            let outcome = check();
            *if outcome.is_ok() { &mut passed } else { &mut failed } += 1;
            let outcome = outcome.map_or_else(|error| format!("FAILED: {error:#}"), |detail| format!("ok: {detail}"));
            println!("{name:24} {:4} s  {outcome}", start.elapsed().as_secs());
        }
    };
    check("lammps openmpi", &|| compare(mpiscope, &job::lammps(500)?, lammps_results));
    check("hpcc openmpi", &|| compare(mpiscope, &hpcc()?, hpcc_results));
    for mpi in MPIS {
        check(&format!("xdlu {mpi}"), &|| compare(mpiscope, &xdlu(mpi)?, xdlu_results));
        check(&format!("mpi4py {mpi}"), &|| compare(mpiscope, &mpi4py_suite(mpi, mpi4py, mpi), mpi4py_results));
    }
    check("mpi4py wheel openmpi", &|| compare(mpiscope, &mpi4py_suite(OPEN_MPI, mpi4py, "wheel"), mpi4py_results));
    check("billion-calls openmpi", &|| billion_calls(mpiscope));
    if cfg!(target_arch = "x86_64") {
        crate::threaded_apps::run(mpiscope, openmp_lammps, &mut check);
    }
    println!("{passed} passed, {failed} failed");
    ensure!(failed == 0 && passed > 0, "not every application passed");
    Ok(())
}

/// Under `run`, and under `check` with the errors that have been read and found real set aside.
fn compare(mpiscope: &Path, job: &Job, results: Results) -> Result<String> {
    let real = job::in_project("tests/programs/applications.supp").display().to_string();
    let tools = [
        Tool::Mpiscope { binary: mpiscope, verb: "run", flags: &[] },
        Tool::Mpiscope { binary: mpiscope, verb: "check", flags: &["--suppress", &real] },
    ];
    compare_with(mpiscope, &tools, job, results)
}

pub fn compare_with(mpiscope: &Path, tools: &[Tool], job: &Job, results: Results) -> Result<String> {
    let native = results_under(Tool::Native, job, results).context("without mpiscope")?.0;
    ensure!(!native.is_empty(), "the application gave no results");
    let outcome = |&tool| {
        let under = format!("under {}", if let Tool::Mpiscope { verb, .. } = tool { verb } else { "a peer" });
        let watched = results_under(tool, job, results).context(under.clone())?;
        Ok(format!("{under}, {}", compare_under(mpiscope, &native, watched).context(under.clone())?))
    };
    Ok(tools.iter().map(outcome).collect::<Result<Vec<_>>>()?.join("; "))
}

fn results_under(tool: Tool, job: &Job, results: Results) -> Result<(Vec<String>, TempDir)> {
    let (mut command, folder) = job.prepare(tool)?;
    Ok((results(&job::stdout_of(&mut command)?, folder.path())?, folder))
}

fn compare_under(mpiscope: &Path, native: &[String], (watched, folder): (Vec<String>, TempDir)) -> Result<String> {
    if let Some((native, watched)) = native.iter().zip(&watched).find(|(native, watched)| native != watched) {
        bail!("`{native}` became `{watched}`");
    }
    ensure!(native.len() == watched.len(), "{} results became {}", native.len(), watched.len());

    let report = json_report(mpiscope, folder.path())?;
    if let Some(error) = items(&report["findings"]).find(|finding| finding["severity"] == "error") {
        bail!("accused of {}: {}", error["code"], error["message"]);
    }
    // A process without MPI is recorded, as one rank, only if it has started a thread.
    ensure!(report["calls"].as_u64() > Some(0) || report["ranks"] == 1, "neither a call nor a thread was recorded");
    let warnings = items(&report["findings"]).filter(|finding| finding["severity"] == "warning");
    let warnings: String = warnings.map(|warning| format!("\n    warning: {}", warning["message"])).collect();
    Ok(format!("{} results alike, {} calls{warnings}", native.len(), report["calls"]))
}

pub fn json_report(mpiscope: &Path, folder: &Path) -> Result<Value> {
    let output =
        job::output_of(Command::new(mpiscope).args(["report", "run", "--format", "json"]).current_dir(folder))?;
    serde_json::from_slice(&output.stdout).with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn lines_where(text: &str, keep: impl Fn(&str) -> bool) -> Vec<String> {
    text.lines().filter(|line| keep(line)).map(str::to_owned).collect()
}

/// The rows of the thermodynamic table.
pub fn lammps_results(stdout: &str, _: &Path) -> Result<Vec<String>> {
    Ok(lines_where(stdout, |line| {
        let columns: Vec<&str> = line.split_whitespace().collect();
        columns.len() == 6 && columns.iter().all(|column| column.parse::<f64>().is_ok())
    }))
}

fn hpcc() -> Result<Job> {
    let input = fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt")?;
    Ok(Job::new(OPEN_MPI, 4, &["hpcc"]).with_input("hpccinf.txt", input))
}

/// HPCC seeds most of its tests from the clock, which leaves their verdicts and HPL's norms.
fn hpcc_results(_: &str, folder: &Path) -> Result<Vec<String>> {
    let keys = ["Success=", "HPL_Anorm", "HPL_Bnorm", "PTRANS_residual=", "MPIRandomAccess_Errors="];
    let output = fs::read_to_string(folder.join("hpccoutf.txt"))?;
    Ok(lines_where(&output, |line| keys.iter().any(|key| line.starts_with(key)) || line.contains("residual checks")))
}

fn xdlu(mpi: &'static str) -> Result<Job> {
    let files = job::stdout_of(Command::new("dpkg").args(["--listfiles", "scalapack-mpi-test"]))?;
    let program = files.lines().find(|file| file.ends_with(&format!("/{mpi}-tests/xdlu"))).context("no xdlu")?;
    let input = fs::read_to_string(Path::new(program).with_file_name("LU.dat"))?;
    if mpi == OPEN_MPI {
        return Ok(Job::new(mpi, 4, &[program]).with_input("LU.dat", input));
    }
    // MPICH crawls with more ranks than cores, so its process grids are cut down to two ranks.
    let grids = |line| match line {
        _ if str::contains(line, "values of P") => "1 2 1 2",
        _ if str::contains(line, "values of Q") => "1 1 2 1",
        _ => line,
    };
    Ok(Job::new(mpi, 2, &[program]).with_input("LU.dat", input.lines().map(grids).collect::<Vec<_>>().join("\n")))
}

/// Each problem's sizes and verdict, without the three columns of times between them.
fn xdlu_results(stdout: &str, _: &Path) -> Result<Vec<String>> {
    let result = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["WALL", sizes @ .., _, _, _, verdict] => Some(format!("{} {verdict}", sizes.join(" "))),
        _ => None,
    };
    Ok(stdout.lines().filter_map(result).collect())
}

fn mpi4py_suite(mpi: &'static str, mpi4py: &Path, build: &str) -> Job {
    // Each rank has its own log. Tests that fail without mpiscope must fail alike with it, so the status is dropped.
    let script = r#"PYTHONPATH="$1/$2" /usr/bin/python3 "$1/source/test/main.py" --verbose $3 \
        2>"rank${OMPI_COMM_WORLD_RANK:-$PMI_RANK}.log" || true"#;
    // These hang without mpiscope too, at least on few cores.
    let left_out = if mpi == OPEN_MPI { "-e test_spawn" } else { "-e test_spawn -e test_util_sync" };
    // Its stand-in for `MPIX_Comm_iagree` makes collective calls out of order. The suite has more call sites than a
    // recording holds, so no suppression can name the line.
    let left_out = format!("{left_out} -x testIAgree");
    Job::new(mpi, 2, &["sh", "-c", script, "sh", &mpi4py.display().to_string(), build, &left_out])
}

fn mpi4py_results(_: &str, folder: &Path) -> Result<Vec<String>> {
    let log = fs::read_to_string(folder.join("rank0.log"))? + &fs::read_to_string(folder.join("rank1.log"))?;
    let finished = lines_where(&log, |line| line.starts_with("Ran ")).len();
    ensure!(finished == 2, "the suite stopped at: {}", log.lines().last().unwrap_or_default());
    Ok(lines_where(&log, |line| line.starts_with("test") && line.contains(" ... ")))
}

/// A message left unreceived at the start is still named after a billion calls. Four million of them
/// are exchanges whose tags never repeat; if all were, the check would take many minutes.
fn billion_calls(mpiscope: &Path) -> Result<String> {
    let source = "tests/cases/message_left_from_the_start.c";
    let build = tempfile::tempdir()?;
    let program = job::compile(OPEN_MPI, source, build.path())?;
    let tool = Tool::Mpiscope { binary: mpiscope, verb: "run", flags: &[] };
    let (mut command, folder) = Job::new(OPEN_MPI, 2, &[&program, "250"]).prepare(tool)?;
    let output = job::output_of(&mut command)?;
    let told = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.code() == Some(67), "{}:\n{told}", output.status);

    let report = json_report(mpiscope, folder.path())?;
    ensure!(report["calls"].as_u64() > Some(1_000_000_000), "only {} calls were counted", report["calls"]);
    let mut places = items(&report["findings"]).flat_map(|finding| items(&finding["locations"]));
    ensure!(
        places.any(|place| place["callee"] == "MPI_Send") && told.contains("tag 7"),
        "the send is not named:\n{told}"
    );
    Ok(format!("the first message is named after {} calls", report["calls"]))
}
