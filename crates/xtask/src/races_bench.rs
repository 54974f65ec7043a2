//! What `races` costs in processor time and memory, beside native runs and Archer.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::job::{self, Job, OPEN_MPI, Tool};
use crate::usage::{self, Usage};
use crate::{Rows, apps};

const KERNELS: [&str; 12] = [
    "matmul",
    "jacobi",
    "mandelbrot",
    "cg",
    "md",
    "bfs",
    "histogram",
    "hash-table",
    "work-queue",
    "merge-sort",
    "queens",
    "cholesky",
];
const SOURCES: [&str; 5] = ["main.c", "regular.c", "irregular.c", "locks.c", "tasks.c"];
/// Reductions add in an order that depends on the schedule.
const TOLERANCE: f64 = 1e-8;
/// Archer has false alarms on the runtime's blocks for tasks. They must cost it no time for reports.
const TSAN_OPTIONS: &str = "ignore_noninstrumented_modules=1 report_bugs=0 atexit_sleep_ms=0";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    rows: Rows,
    /// The optimisation level.
    #[arg(long, default_value_t = 2)]
    level: u8,
    /// One table for each.
    #[arg(long, default_value = "2", value_delimiter = ',')]
    threads: Vec<u32>,
    /// The compiler that brings Archer, with any flags.
    #[arg(long, default_value = "clang")]
    clang: String,
    /// Leaves out Archer, which takes most of the time.
    #[arg(long)]
    no_archer: bool,
}

struct Bench<'a> {
    mpiscope: &'a Path,
    options: &'a Options,
    folder: TempDir,
}

#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    wall: f64,
    /// The program's own peak, which includes the detector within it.
    megabytes: f64,
    checksum: f64,
}

pub fn run(mpiscope: &Path, options: &Options) -> Result<()> {
    let bench = Bench { mpiscope, options, folder: TempDir::new()? };
    let kernels: Vec<&str> = KERNELS.into_iter().filter(|name| name.contains(&options.rows.filter)).collect();
    if !kernels.is_empty() {
        let clang = bench.build("clang", &options.clang, &[])?;
        let archer = bench.build("archer", &format!("{} -fsanitize=thread", options.clang), &[])?;
        ensure_archer_is_in(&archer)?;
        let gcc = bench.build("gcc", "gcc", &[])?;
        for &threads in &options.threads {
            bench.print_table(&kernels, threads, [&clang, &archer, &gcc])?;
        }
    }
    if "start-up".contains(&options.rows.filter) {
        bench.print_start_up()?;
    }
    Ok(())
}

/// Without it the program would run under ThreadSanitizer alone, at another cost.
fn ensure_archer_is_in(program: &Path) -> Result<()> {
    let mut command = Command::new(program);
    let stdout =
        job::stdout_of(command.arg("nothing").env("ARCHER_OPTIONS", "verbose=1").env("TSAN_OPTIONS", TSAN_OPTIONS))?;
    ensure!(stdout.contains("with TSan"), "the OpenMP runtime has not loaded libarcher");
    Ok(())
}

impl Bench<'_> {
    fn build(&self, name: &str, compiler: &str, more_sources: &[&str]) -> Result<PathBuf> {
        let (program, mut words) = (self.folder.path().join(name), compiler.split_whitespace());
        let folder = job::in_project("crates/xtask/programs/kernels");
        let mut command = Command::new(words.next().context("no compiler is named")?);
        command.args(words).args(["-g", "-fopenmp", &format!("-O{}", self.options.level)]);
        command.args(SOURCES.iter().chain(more_sources).map(|source| folder.join(source)));
        job::stdout_of(command.args(["-lm", "-o"]).arg(&program))?;
        Ok(program)
    }

    fn print_table(&self, kernels: &[&str], threads: u32, [clang, archer, gcc]: [&Path; 3]) -> Result<()> {
        println!(
            "Against native, at -O{} with {threads} threads; built by Clang unless it says GCC.\n",
            self.options.level
        );
        print!("| kernel | native | CPU: Archer | races | races, GCC | races / Archer ");
        println!("| memory: Archer | races | races, GCC |\n|{}", "---|".repeat(9));
        let mut rows = Vec::new();
        for kernel in kernels {
            let cost =
                |program, is_watched| self.least_cost(program, is_watched, kernel, threads).context(kernel.to_string());
            let (native, races) = (cost(clang, false)?, cost(clang, true)?);
            let (gcc_native, gcc_races) = (cost(gcc, false)?, cost(gcc, true)?);
            let unmeasured = Cost { cpu: f64::NAN, megabytes: f64::NAN, ..native };
            let archer = if self.options.no_archer { unmeasured } else { cost(archer, false)? };
            let pairs = [(archer, native), (races, native), (gcc_races, gcc_native)];
            for (Cost { checksum, .. }, Cost { checksum: expected, .. }) in pairs {
                ensure!((checksum / expected - 1.0).abs() < TOLERANCE, "{kernel} gave {checksum}, not {expected}");
            }
            let cpu = pairs.map(|(tool, native)| tool.cpu / native.cpu);
            let memory = pairs.map(|(tool, native)| tool.megabytes / native.megabytes);
            let ratios = [&cpu[..], &[races.cpu / archer.cpu], &memory].concat();
            println!(
                "| {kernel} | {:.2} s, {:.0} MB | {} |",
                native.cpu,
                native.megabytes,
                cells(ratios.iter().copied())
            );
            rows.push(ratios);
        }
        let mean = |column: usize| (rows.iter().map(|row| row[column].ln()).sum::<f64>() / rows.len() as f64).exp();
        println!("| geometric mean | | {} |\n", cells((0..rows[0].len()).map(mean)));
        Ok(())
    }

    fn print_start_up(&self) -> Result<()> {
        println!("| start-up, by the clock | native | added by races |\n|---|---|---|");
        let print = |name, native: f64, races: f64| println!("| {name} | {native:.2} s | {:.2} s |", races - native);
        for (name, bulk) in [("a small program", &[][..]), ("the same with 40 MB more code", &["bulk.s"])] {
            let program = self.build("start-up", "gcc", bulk)?;
            let wall = |is_watched| self.least_cost(&program, is_watched, "nothing", 2).map(|cost| cost.wall);
            print(name, wall(false)?, wall(true)?);
        }
        let lammps = Job::new(OPEN_MPI, 1, &["lmp", "-in", "empty"]).with_input("empty", String::new());
        let wall = |tool| {
            (0..self.options.rows.repeats).try_fold(f64::INFINITY, |least, _| {
                let (mut command, _folder) = lammps.prepare(tool)?;
                anyhow::Ok(least.min(usage::of(&mut command)?.wall))
            })
        };
        let races = Tool::Mpiscope { binary: self.mpiscope, verb: "races", flags: &[] };
        print("LAMMPS on an empty input", wall(Tool::Native)?, wall(races)?);
        Ok(())
    }

    fn least_cost(&self, program: &Path, is_watched: bool, kernel: &str, threads: u32) -> Result<Cost> {
        let costs = (0..self.options.rows.repeats).map(|_| self.cost(program, is_watched, kernel, threads));
        let costs: Vec<Cost> = costs.collect::<Result<_>>()?;
        costs.into_iter().min_by(|one, other| one.cpu.total_cmp(&other.cpu)).context("there was no run")
    }

    fn cost(&self, program: &Path, is_watched: bool, kernel: &str, threads: u32) -> Result<Cost> {
        let folder = TempDir::new()?;
        let mut command = job::time_limited();
        if is_watched {
            command.arg(self.mpiscope).args(["races", "--out", "run", "--"]);
        }
        command.arg(program).arg(kernel).current_dir(&folder).stdin(Stdio::null());
        // Spinning would count as work, and more of it the slower the other threads are.
        command.env("OMP_NUM_THREADS", threads.to_string()).env("OMP_WAIT_POLICY", "passive");
        command.env("TSAN_OPTIONS", TSAN_OPTIONS);
        let Usage { stdout, cpu, wall } = usage::of(&mut command)?;
        if is_watched {
            let report = apps::json_report(self.mpiscope, folder.path())?;
            let accusation = apps::items(&report["findings"]).find(|finding| finding["severity"] != "note");
            ensure!(accusation.is_none(), "a false finding: {:#}", accusation.unwrap_or_default());
        }
        let number = |key: &str| {
            let value = stdout.lines().find_map(|line| line.strip_prefix(key)?.parse::<f64>().ok());
            value.with_context(|| format!("no `{key}` in: {stdout}"))
        };
        Ok(Cost { cpu, wall, megabytes: number("peak kB: ")? / 1e3, checksum: number("checksum: ")? })
    }
}

fn cells(ratios: impl Iterator<Item = f64>) -> String {
    let cell = |ratio: f64| if ratio.is_nan() { String::new() } else { format!("{ratio:.2}") };
    ratios.map(cell).collect::<Vec<_>>().join(" | ")
}
