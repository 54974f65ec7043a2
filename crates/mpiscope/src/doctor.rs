//! `mpiscope doctor`: whether this machine is ready, and what to do where it is not.

use std::fs;
use std::process::{Command, ExitCode};

use anyhow::Result;
use finding::counted;
use job::places;
use record::node::{ProcessId, Shelf};

use crate::installed::{HOW_TO_INSTALL, Installed, Tool};
use crate::output;
use crate::run::PROBE;

/// What was found; and, unless all is well, what to do.
enum Check {
    Good(String),
    Warning(String, String),
    Failure(String, String),
}

use Check::{Failure, Good, Warning};

pub fn doctor() -> Result<ExitCode> {
    let installed = Installed::find();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let checks = [
        ("launchers", launchers(&installed)),
        ("compilers", compilers(&installed)),
        ("probe", probe()),
        ("shared memory", shared_memory()),
        ("run folder", run_folder()),
        ("/proc", proc_access()),
        ("cores", Good(format!("{}; with more ranks than that, a job can look hung", counted(cores as u64, "core")))),
    ];
    for (name, check) in &checks {
        output::print(&match check {
            Good(found) => format!("\x1b[32mok\x1b[0m       {name}: {found}"),
            Warning(found, remedy) => format!("\x1b[33mwarning\x1b[0m  {name}: {found}\n         {remedy}"),
            Failure(found, remedy) => format!("\x1b[31mfailed\x1b[0m   {name}: {found}\n         {remedy}"),
        })?;
    }
    Ok(u8::from(checks.iter().any(|(_, check)| matches!(check, Failure(..)))).into())
}

fn list(tools: &[Tool]) -> String {
    tools.iter().map(|tool| format!("{} ({})", tool.name, tool.family_name())).collect::<Vec<_>>().join(", ")
}

fn launchers(installed: &Installed) -> Check {
    let has_srun = || Command::new("srun").arg("--version").output().is_ok();
    match installed.launchers.as_slice() {
        [] if has_srun() => Good("srun (Slurm)".into()),
        [] => Failure("no mpirun, mpiexec or srun is on PATH".into(), HOW_TO_INSTALL.into()),
        all => Good(list(all)),
    }
}

fn compilers(installed: &Installed) -> Check {
    match (installed.compilers.first(), installed.launchers.first()) {
        (None, _) => Warning("no mpicc is on PATH; only `mpiscope demo` needs one".into(), HOW_TO_INSTALL.into()),
        (Some(compiler), Some(launcher))
            if compiler.family.zip(launcher.family).is_some_and(|(one, other)| one != other) =>
        {
            let describe = |tool: &Tool| format!("{} belongs to {}", tool.path.display(), tool.family_name());
            let found =
                format!("{}, but {}: each process would run as rank 0 of 1", describe(compiler), describe(launcher));
            let pair = installed
                .pairs()
                .next()
                .map(|(compiler, launcher)| format!("use {} with {}, or ", compiler.name, launcher.name));
            Failure(found, format!("{}put one MPI's bin folder first on PATH", pair.unwrap_or_default()))
        }
        _ => Good(list(&installed.compilers)),
    }
}

fn probe() -> Check {
    let path = match PROBE.unpack(None) {
        Ok(path) => path,
        Err(error) => return Failure("it cannot be unpacked".into(), error.to_string()),
    };
    // The loader only warns about a library that it cannot preload.
    let trial = Command::new("/bin/sh").args(["-c", ":"]).env("LD_PRELOAD", &path).output();
    let remedy = "build mpiscope on this machine, or on one with an older C library".into();
    match trial {
        Ok(output) if output.status.success() && output.stderr.is_empty() => Good(format!("{} loads", path.display())),
        Ok(output) => Failure(format!("it does not load: {}", String::from_utf8_lossy(&output.stderr).trim()), remedy),
        Err(error) => Failure(format!("it cannot be tried: {error}"), "make sure that /bin/sh runs".into()),
    }
}

fn shared_memory() -> Check {
    let size = record::segment::size(record::node::Mode::Run) as u64;
    if let Err(error) = record::node::check_file_size_limit(size) {
        return Failure(error.to_string(), "raise it: `ulimit -f unlimited`".into());
    }
    let each = format!("{} MiB for each rank", size.div_ceil(1 << 20));
    match Shelf::place_for(size) {
        Some(place @ "/dev/shm") => Good(format!("{place} has room; mpiscope takes {each}")),
        Some(place) => Warning(
            format!("/dev/shm is small, so it is left to MPI, and {place} gives {each}"),
            "this works; in a container, `--shm-size 1g` spares the disk".into(),
        ),
        None => Failure(format!("neither /dev/shm nor /tmp can spare {each}"), "free some space there".into()),
    }
}

fn run_folder() -> Check {
    let place = format!("./{}", places::DEFAULT_RUNS);
    if places::can_write_default_runs() {
        return Good(format!("{place} can be written"));
    }
    Warning(
        format!("{place} cannot be written, so runs go to the cache folder"),
        "choose a place with `mpiscope run --out DIR`".into(),
    )
}

fn proc_access() -> Check {
    if let Err(error) = ProcessId::current() {
        return Failure(format!("it cannot be read: {error}"), "mount it: `mount -t proc proc /proc`".into());
    }
    match fs::read("/proc/thread-self/syscall") {
        Ok(_) => Good("processes and their threads can be read".into()),
        Err(error) => Warning(
            format!("threads' system calls cannot be read: {error}"),
            "verdicts work, but sleeping threads get no stacks; sandboxes such as gVisor hide them".into(),
        ),
    }
}
