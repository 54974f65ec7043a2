//! The command line.

mod check;
mod debug;
mod demo;
mod destination;
mod diff;
mod doctor;
mod explain;
mod export;
mod format;
mod inspector;
mod installed;
mod manual;
mod output;
mod pack;
mod profile;
mod replay;
mod repro;
mod run;
mod status;
mod stress;
mod trace;
mod traced;
mod vars;
mod view;
mod visit;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const STATUS_USAGE: u8 = 2;

/// Explains why an MPI job hangs, what is wrong in it and where its time goes, on the binary you already have.
#[derive(Parser)]
#[command(version, after_help = "Start with:\n  mpiscope demo\n  mpiscope run -- mpirun -n 4 ./solver")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command, record its MPI jobs, and explain a hang or a crash
    Run(run::Arguments),
    /// As run, and also check every MPI call for mistakes
    Check {
        #[command(flatten)]
        flags: check::Flags,
        #[command(flatten)]
        job: run::Arguments,
    },
    /// As check, and also find data races and lock faults among threads; MPI is optional
    Races {
        #[command(flatten)]
        flags: check::Flags,
        #[command(flatten)]
        job: run::Arguments,
    },
    /// As run, and also record every MPI call with its times
    Trace {
        #[command(flatten)]
        flags: trace::Flags,
        #[command(flatten)]
        job: run::Arguments,
    },
    /// Rerun a command under other schedules that MPI allows, until it fails
    Stress(stress::Arguments),
    /// Rerun a recorded command with the same wildcard matches and the same outcomes of tests and probes
    Replay(replay::Arguments),
    /// Run one rank, where mpiscope cannot wrap the launcher: `srun mpiscope exec --out DIR ./app`
    #[command(mut_arg("command", |command| command.help("The rank's program and its arguments")))]
    Exec(run::ExecArguments),
    /// Show a run's report, while it goes on or afterwards
    Report(visit::ReportArguments),
    /// Show where a traced job's time went, and what to fix
    Profile(profile::Arguments),
    /// Show a traced job's timeline, or the problems that races found, in a browser
    View(view::Arguments),
    /// Show what each rank of a live run is doing
    Status(status::Arguments),
    /// Report what each rank is doing, then end the job
    Stop(visit::StopArguments),
    /// Put gdb on a rank of a live run, or print the command for its node
    Debug(debug::Arguments),
    /// Show the merged stacks of a job that was started without mpiscope
    Attach(debug::AttachArguments),
    /// Print a line for each call of a trace
    Dump(export::DumpArguments),
    /// Write a trace for Perfetto, for OTF2 readers, as Parquet tables or as a picture
    Export(export::ExportArguments),
    /// Write a short C program that makes a run's communication, and the text for a bug report
    Repro(repro::Arguments),
    /// Compare two runs: each rank's first differing call, libraries, settings and control variables
    Diff(diff::Arguments),
    /// Put a run into one file, which opens on any machine without the program
    Pack(pack::Arguments),
    /// List, search and describe an MPI library's control variables, performance variables and categories
    Vars(vars::Arguments),
    /// Take a command line of Intel Inspector's inspxe-cl; a link to mpiscope by that name does the same
    #[command(after_help = inspector::HELP)]
    Inspector {
        /// Such as: -collect ti3 -- ./app
        #[arg(value_name = "WORD", trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Explain a finding's code, or list all codes
    Explain {
        /// As in a report's first line, such as lost-message
        code: Option<String>,
    },
    /// Check that this machine is ready for mpiscope
    Doctor,
    /// Run a small program with a bug, and explain its hang
    Demo,
    /// Print a script that lets a shell complete mpiscope's commands
    Completions {
        /// The shell that is to read the script
        shell: clap_complete::Shell,
    },
    /// Print the man page, for `man -l -`
    Manual,
    #[command(hide = true)]
    Agent,
    #[command(hide = true)]
    Watch { pid: u32, launch: String },
    #[command(hide = true)]
    Inquire { library: std::path::PathBuf, folder: std::path::PathBuf },
}

/// An error in what the user typed.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn main() -> ExitCode {
    if job::is_task_epilog() {
        return job::task_epilog();
    }
    let result = match inspector::own_words() {
        Some(words) => inspector::inspector(words),
        None => carry_out(CommandLine::parse().command),
    };
    result.unwrap_or_else(|error| {
        output::notice(&format!("{error:#}"));
        ExitCode::from(if error.is::<Usage>() { STATUS_USAGE } else { job::STATUS_CANNOT_START })
    })
}

fn carry_out(command: Command) -> anyhow::Result<ExitCode> {
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::Run(arguments) => run::run(arguments, job::Task::Run),
        Command::Check { flags, job } => flags.task().and_then(|task| run::run(job, task)),
        Command::Races { flags, job } => flags.races_task().and_then(|task| run::run(job, task)),
        Command::Trace { flags, job } => run::run(job, flags.task()),
        Command::Stress(arguments) => stress::stress(arguments),
        Command::Replay(arguments) => replay::replay(arguments),
        Command::Exec(arguments) => run::exec(arguments),
        Command::Report(arguments) => visit::report(arguments).map(done),
        Command::Profile(arguments) => profile::profile(arguments).map(done),
        Command::View(arguments) => view::view(arguments).map(done),
        Command::Status(arguments) => status::status(arguments).map(done),
        Command::Stop(arguments) => visit::stop(arguments).map(done),
        Command::Debug(arguments) => debug::debug(arguments).map(done),
        Command::Attach(arguments) => debug::attach(arguments).map(done),
        Command::Dump(arguments) => export::dump(arguments).map(done),
        Command::Export(arguments) => export::export(arguments).map(done),
        Command::Repro(arguments) => repro::repro(arguments).map(done),
        Command::Diff(arguments) => diff::diff(arguments).map(done),
        Command::Pack(arguments) => pack::pack(arguments).map(done),
        Command::Vars(arguments) => vars::vars(arguments).map(done),
        Command::Inquire { library, folder } => vars::inquire(&library, &folder).map(done),
        Command::Inspector { words } => inspector::inspector(words),
        Command::Explain { code } => explain::explain(code.as_deref()).map(done),
        Command::Doctor => doctor::doctor(),
        Command::Demo => demo::demo(),
        Command::Completions { shell } => manual::completions(shell).map(done),
        Command::Manual => manual::manual().map(done),
        Command::Agent => job::agent::main().map(done),
        Command::Watch { pid, launch } => job::watch(pid, launch, run::VOICE).map(done),
    }
}
