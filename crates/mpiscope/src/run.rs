//! `mpiscope run` and `mpiscope exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use job::places::Probe;
use job::{Exit, Settings, Stage, Task, Voice};
use record::choices::Staging;

use crate::{check, output, trace};

pub const PROBE: Probe = Probe {
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/libmpiscope_probe.so")),
    detector: include_bytes!(concat!(env!("OUT_DIR"), "/libmpiscope_race.so")),
    hash: env!("MPISCOPE_PROBE_HASH"),
};

#[derive(Args)]
#[command(after_help = "Exit status: the command's own; 66 if errors were found; 67 if mpiscope ended a job; \
                        125 if it could not start.")]
pub struct Arguments {
    /// Where to record; each attempt gets a numbered folder in it [default: mpiscope-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How long without progress before something unproven is reported, such as 500ms, 90s or 10m
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    stall: Duration,
    /// What to do when a job hangs
    #[arg(long, value_name = "ACTION", default_value = "auto")]
    on_hang: OnHang,
    /// Hold a rank for `mpiscope debug` at its first MPI error, finding or fatal signal
    #[arg(long)]
    hold: bool,
    /// Keep wildcard matches and the outcomes of tests and probes for `replay`; `check` and `trace` always do
    #[arg(long)]
    record: bool,
    /// For the runs that `stress` starts
    #[arg(long, hide = true)]
    staging: Option<Staging>,
    #[command(flatten)]
    variables: crate::vars::Flags,
    /// The command that you would type without mpiscope: a launcher, a script, ctest, ...
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OnHang {
    /// End a proven deadlock, and only report the rest
    Auto,
    /// Never end the job
    Report,
    /// End any job that hangs, proven or not
    Kill,
    /// Put gdb on the culprit, or print the command that does
    Debug,
}

impl From<OnHang> for job::OnHang {
    fn from(action: OnHang) -> Self {
        match action {
            OnHang::Auto => Self::Auto,
            OnHang::Report => Self::Report,
            OnHang::Kill => Self::Kill,
            OnHang::Debug => Self::Debug,
        }
    }
}

pub fn parse_any_duration(text: &str) -> Result<Duration, String> {
    let with_unit = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    humantime::parse_duration(&with_unit).map_err(|error| format!("{error}; write it like 500ms, 90s or 10m"))
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match parse_any_duration(text)? {
        Duration::ZERO => Err("it must be longer than zero".into()),
        duration => Ok(duration),
    }
}

pub const VOICE: Voice = Voice { report: output::report_to_stderr, notice: output::notice };

pub fn run(arguments: Arguments, task: Task) -> Result<ExitCode> {
    start(arguments, task, job::run)
}

#[derive(Args)]
#[command(mut_arg("suppress", |flag| flag.requires("checking")), mut_arg("max_size", |flag| flag.requires("trace")))]
pub struct ExecArguments {
    /// Also check every MPI call, as `mpiscope check` does
    #[arg(long, group = "checking", conflicts_with = "trace")]
    check: bool,
    /// Also find data races and lock faults, as `mpiscope races` does
    #[arg(long, group = "checking", conflicts_with = "trace")]
    races: bool,
    #[command(flatten)]
    check_flags: check::Flags,
    /// Also record every MPI call, as `mpiscope trace` does
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    trace_flags: trace::Flags,
    #[command(flatten)]
    rank: Arguments,
}

pub fn exec(arguments: ExecArguments) -> Result<ExitCode> {
    let task = match (arguments.check, arguments.trace) {
        (true, _) => arguments.check_flags.task()?,
        (_, true) => arguments.trace_flags.task(),
        _ if arguments.races => arguments.check_flags.races_task()?,
        _ => Task::Run,
    };
    start(arguments.rank, task, job::exec)
}

fn start(arguments: Arguments, task: Task, supervise: fn(Settings, Voice) -> Result<Exit>) -> Result<ExitCode> {
    let Arguments { out, stall, on_hang, hold, record, staging, variables, command } = arguments;
    let records = record || matches!(task, Task::Check { .. } | Task::Trace { .. });
    let stage = staging.or(records.then(Staging::default)).map(|staging| Stage { staging, ..Stage::default() });
    supervise(
        Settings {
            command,
            out,
            stall,
            on_hang: on_hang.into(),
            holds: hold,
            task,
            probe: PROBE,
            stage,
            variables: variables.wishes(),
        },
        VOICE,
    )
    .map(end_like)
}

pub fn end_like(exit: Exit) -> ExitCode {
    if let Exit::Signal(signal) = exit {
        job::die_by(signal);
    }
    exit.status().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_without_a_unit_is_in_seconds() {
        assert_eq!(parse_duration("3"), Ok(Duration::from_secs(3)));
        assert_eq!(parse_duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("10m"), Ok(Duration::from_secs(600)));
        assert!(["0", "-1", "soon", "nan", ""].iter().all(|text| parse_duration(text).is_err()));
    }
}
