//! mpiscope's costs beside native runs and EZTrace's, against the project's targets.
//!
//! Every time is that of a whole command, so the agent and the writing of traces count. The tools take
//! turns, so that a drift in the machine's speed hits all alike, and each keeps its best run, since noise
//! only ever adds time.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use crate::job::{self, Job, MPIS, OPEN_MPI, Tool};

/// EZTrace writes over 40 bytes for each call, so it gets this many times fewer.
const EZTRACE_FEWER_STEPS: u64 = 10;

/// Workloads beside those of the targets: a description, the name in workload.c, steps, and calls in a step.
pub const OTHER_WORKLOADS: [(&str, &str, u64, u64); 6] = [
    ("collectives", "collectives", 10_000_000, 3),
    ("nonblocking halo exchange", "halo", 800_000, 13),
    ("40 frames deep", "deep-stack", 4_000_000, 3),
    ("a tag per step", "tag-per-step", 4_000_000, 3),
    ("`MPI_Test` and `MPI_Iprobe` in vain", "polling", 6_000_000, 2),
    ("two threads", "two-threads", 1_000_000, 6),
];

pub const HEADING: &str =
    "| measure | native | mpiscope | EZTrace | result | target | met |\n|---|---|---|---|---|---|---|";

pub struct Bench<'a> {
    pub mpiscope: Tool<'a>,
    pub repeats: usize,
    pub filter: &'a str,
}

/// A value for native, mpiscope and EZTrace, in that order.
type Figures = [f64; 3];

pub struct Row {
    cells: [String; 3],
    result: f64,
    target: Option<f64>,
    /// Of the result and the target.
    unit: &'static str,
}

pub fn run(mpiscope: &Path, repeats: usize, filter: &str) -> Result<()> {
    let bench = Bench { mpiscope: Tool::Mpiscope { binary: mpiscope, verb: "run", flags: &[] }, repeats, filter };
    println!("{HEADING}");
    for mpi in MPIS {
        let folder = tempfile::tempdir()?;
        let c = job::compile(mpi, "crates/xtask/programs/workload.c", folder.path())?;
        let fortran = job::compile(mpi, "crates/xtask/programs/workload.f90", folder.path())?;
        let workload = |program: &str, name: &str, steps: u64| Job::new(mpi, 2, &[program, name, &steps.to_string()]);

        // A second rank would only add its jitter to the cost of a call.
        let alone = |program: &str, name: &str, steps: u64| Job::new(mpi, 1, &[program, name, &steps.to_string()]);

        for (language, program) in [("C", &c), ("Fortran", &fortran)] {
            bench.row(&format!("per call to `MPI_PROC_NULL`, {language}, {mpi}"), || {
                bench.per_call(|steps| alone(program, "null", steps), 20_000_000, 2, Some(0.05))
            })?;
            bench.row(&format!("per call with messages to self, {language}, {mpi}"), || {
                bench.per_call(|steps| alone(program, "self", steps), 5_000_000, 3, Some(0.05))
            })?;
        }
        if mpi == OPEN_MPI {
            for (description, name, steps, calls_per_step) in OTHER_WORKLOADS {
                bench.row(&format!("per call, {description}, openmpi"), || {
                    bench.per_call(|steps| alone(&c, name, steps), steps, calls_per_step, None)
                })?;
            }
            bench.row("per call, mpi4py, openmpi", || {
                let script = job::in_project("crates/xtask/programs/workload.py").display().to_string();
                bench.per_call(|steps| alone("/usr/bin/python3", &script, steps), 1_000_000, 3, None)
            })?;
            bench.row("8-byte ping-pong, openmpi", || {
                bench.slowdown(&workload(&c, "ping-pong", 5_000_000), Some(1.15))
            })?;
            bench.row("LAMMPS, openmpi", || bench.slowdown(&job::lammps(6_000)?, Some(1.01)))?;
        }
        bench.row(&format!("start-up and exit, {mpi}"), || bench.start_up(&workload(&c, "null", 0)))?;
        bench.row(&format!("memory per rank, {mpi}"), || bench.memory(&workload(&c, "memory", 100_000)))?;
        bench.row(&format!("proven deadlock to report, {mpi}"), || {
            bench.time_to_report(mpiscope, &workload(&c, "receive-first", 100_000), 0.5)
        })?;
        bench.row(&format!("cycle of sends to report, {mpi}"), || {
            bench.time_to_report(mpiscope, &workload(&c, "send-first", 100_000), 3.0)
        })?;
    }
    Ok(())
}

impl Bench<'_> {
    pub fn row(&self, name: &str, measure: impl FnOnce() -> Result<Row>) -> Result<()> {
        if name.contains(self.filter) {
            let Row { cells, result, target, unit } = measure().with_context(|| name.to_owned())?;
            let judge = |target| format!("{target} | {}", if result <= target { "yes" } else { "**no**" });
            let judged = target.map_or_else(|| "|".into(), judge);
            println!("| {name} | {} | {result:.3} {unit} | {judged} |", cells.join(" | "));
        }
        Ok(())
    }

    fn tools(&self) -> [Tool<'_>; 3] {
        [Tool::Native, self.mpiscope, Tool::EzTrace]
    }

    /// The least of each tool's values. `measure` gets the tool and its index.
    fn in_turns(&self, measure: impl Fn(Tool, usize) -> Result<f64>) -> Result<Figures> {
        let mut values = [f64::INFINITY; 3];
        for repeat in 0..self.repeats {
            for index in (0..3).map(|turn| (turn + repeat) % 3) {
                values[index] = values[index].min(measure(self.tools()[index], index)?);
            }
        }
        Ok(values)
    }

    /// The time of a long run less that of an empty one, for each call.
    pub fn per_call(
        &self,
        job: impl Fn(u64) -> Job,
        steps: u64,
        calls_per_step: u64,
        target: Option<f64>,
    ) -> Result<Row> {
        let steps = [steps, steps, steps / EZTRACE_FEWER_STEPS];
        let long = self.in_turns(|tool, index| seconds(&job(steps[index]), tool))?;
        let empty = self.in_turns(|tool, _| seconds(&job(0), tool))?;
        let nanoseconds =
            [0, 1, 2].map(|tool| (long[tool] - empty[tool]) * 1e9 / (steps[tool] * calls_per_step) as f64);
        let [native, mpiscope, eztrace] = nanoseconds;
        let result = (mpiscope - native) / (eztrace - native);
        Ok(Row { cells: added(nanoseconds, "ns"), result, target, unit: "of EZTrace's" })
    }

    pub fn slowdown(&self, job: &Job, target: Option<f64>) -> Result<Row> {
        let times = self.in_turns(|tool, _| seconds(job, tool))?;
        Ok(Row { cells: times.map(|time| format!("{time:.2} s")), result: times[1] / times[0], target, unit: "x" })
    }

    fn start_up(&self, job: &Job) -> Result<Row> {
        let times = self.in_turns(|tool, _| Ok(seconds(job, tool)? * 1e3))?;
        Ok(Row { cells: added(times, "ms"), result: times[1] - times[0], target: Some(50.0), unit: "ms" })
    }

    fn memory(&self, job: &Job) -> Result<Row> {
        let sizes = self.in_turns(|tool, _| {
            let (mut command, _folder) = job.prepare(tool)?;
            mebibytes(&job::stdout_of(&mut command)?)
        })?;
        Ok(Row { cells: added(sizes, "MiB"), result: sizes[1] - sizes[0], target: Some(8.0), unit: "MiB" })
    }

    fn time_to_report(&self, binary: &Path, job: &Job, target: f64) -> Result<Row> {
        let tool = Tool::Mpiscope { binary, verb: "run", flags: &["--on-hang", "kill"] };
        let result = median((0..self.repeats).map(|_| seconds_to_verdict(job, tool)).collect::<Result<_>>()?);
        Ok(Row {
            cells: ["hangs".into(), format!("{result:.2} s"), "hangs".into()],
            result,
            target: Some(target),
            unit: "s",
        })
    }
}

fn seconds(job: &Job, tool: Tool) -> Result<f64> {
    let (mut command, _folder) = job.prepare(tool)?;
    let start = Instant::now();
    job::stdout_of(&mut command)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The job prints the time at which it hangs.
fn seconds_to_verdict(job: &Job, tool: Tool) -> Result<f64> {
    let (mut command, _folder) = job.prepare(tool)?;
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut reported = None;
    for line in BufReader::new(child.stderr.take().context("no pipe")?).split(b'\n') {
        if line?.starts_with(b"verdict:") {
            reported.get_or_insert(SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64());
        }
    }
    let stdout = String::from_utf8(child.wait_with_output()?.stdout)?;
    let hung: f64 = stdout.lines().find_map(|line| line.parse().ok()).context("the job did not reach its hang")?;
    Ok(reported.context("mpiscope gave no verdict")? - hung)
}

/// Resident memory in a `smaps` listing. mpiscope's shared memory is reserved up front, so all of it counts.
fn mebibytes(smaps: &str) -> Result<f64> {
    let mut counted_field = "";
    let mut kibibytes = 0;
    for line in smaps.lines().filter(|line| !line.starts_with("seconds:")) {
        let mut words = line.split_whitespace();
        let (Some(first), Some(second)) = (words.next(), words.next()) else { continue };
        if first == counted_field {
            kibibytes += second.parse::<u64>()?;
        } else if !first.ends_with(':') {
            counted_field = if second.ends_with('s') && line.contains("mpiscope") { "Size:" } else { "Rss:" };
        }
    }
    ensure!(kibibytes > 0, "the job printed no memory map");
    Ok(kibibytes as f64 / 1024.0)
}

/// The native figure, and what each tool adds to it.
fn added([native, mpiscope, eztrace]: Figures, unit: &str) -> [String; 3] {
    let more = |figure: f64| format!("{:+.1} {unit}", figure - native);
    [format!("{native:.1} {unit}"), more(mpiscope), more(eztrace)]
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_segment_counts_in_full_and_the_rest_as_resident() {
        let smaps = "\
            1000-2000 r-xp 0 08:01 7 /tmp/libmpiscope.so\nSize: 9000 kB\nRss: 1024 kB\nVmFlags: rd ex\n\
            2000-3000 rw-s 0 00:01 8 /dev/shm/mpiscope-1\nSize: 2048 kB\nRss: 4 kB\n\
            3000-4000 rw-s 0 00:01 9 /dev/shm/vader\nSize: 4096 kB\nRss: 512 kB\n";
        assert_eq!(super::mebibytes(smaps).unwrap(), 3.5);
    }
}
