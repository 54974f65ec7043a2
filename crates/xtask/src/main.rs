//! What is too slow or too dependent on timing to be a test. `scripts/bench` and `scripts/test-apps`
//! install what these tasks need and start them.

mod apps;
mod bench;
mod check_bench;
mod job;
mod races_bench;
mod scale;
mod stress;
mod synthesize;
mod threaded_apps;
mod trace_bench;
mod usage;
mod view_bench;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Arguments {
    /// The mpiscope binary to try.
    #[arg(long, default_value = "target/release/mpiscope")]
    mpiscope: PathBuf,
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Args)]
struct Rows {
    /// How often each run is repeated.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
    /// Only the rows whose name contains this.
    #[arg(default_value = "")]
    filter: String,
}

#[derive(Subcommand)]
enum Task {
    /// Measures mpiscope's costs beside native and EZTrace runs, and prints a Markdown table.
    Bench(Rows),
    /// Measures `check` beside native runs, and its replay alone.
    BenchCheck(Rows),
    /// Measures `trace` beside native and EZTrace runs, the size of its traces, and `profile`.
    BenchTrace(Rows),
    /// Measures `races` beside native runs and Archer, and what it adds to a start.
    BenchRaces(races_bench::Options),
    /// Measures `report` on up to 65,536 ranks, and the agent of a full node.
    Scale {
        #[arg(long)]
        only: Option<scale::Part>,
        /// Leaves the recordings in this folder.
        #[arg(long)]
        keep: Option<PathBuf>,
    },
    /// Writes a large trace into a new folder, without MPI.
    Synthesize {
        folder: PathBuf,
        #[command(flatten)]
        shape: synthesize::Shape,
    },
    /// Measures `view` in a browser, on large synthetic traces.
    BenchView {
        /// Only the traces whose name contains this.
        #[arg(default_value = "")]
        filter: String,
    },
    /// Measures what `stress` finds and `replay` repeats, and the cost of recording for them.
    TestStress(stress::Options),
    /// Checks that real applications give the same results under mpiscope, and get no error.
    TestApps {
        /// Holds mpi4py's source in `source`, builds of it in `openmpi` and `mpich`, and PyPI's in `wheel`.
        #[arg(long)]
        mpi4py: PathBuf,
        /// A LAMMPS with its OPENMP package, for `races`.
        #[arg(long)]
        openmp_lammps: Option<PathBuf>,
        /// Only the checks whose name contains this.
        #[arg(default_value = "")]
        filter: String,
    },
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mpiscope = std::path::absolute(arguments.mpiscope)?;
    match arguments.task {
        Task::Bench(Rows { repeats, filter }) => bench::run(&mpiscope, repeats.into(), &filter),
        Task::BenchTrace(Rows { repeats, filter }) => trace_bench::run(&mpiscope, repeats.into(), &filter),
        Task::BenchCheck(Rows { repeats, filter }) => check_bench::run(&mpiscope, repeats.into(), &filter),
        Task::BenchRaces(options) => races_bench::run(&mpiscope, &options),
        Task::Scale { only, keep } => scale::run(&mpiscope, only, keep),
        Task::Synthesize { folder, shape } => synthesize::write(&folder, &shape),
        Task::BenchView { filter } => view_bench::run(&mpiscope, &filter),
        Task::TestApps { mpi4py, openmp_lammps, filter } => {
            apps::run(&mpiscope, &std::path::absolute(mpi4py)?, openmp_lammps.as_deref(), &filter)
        }
        Task::TestStress(options) => stress::run(&mpiscope, &options),
    }
}
