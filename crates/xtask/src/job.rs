//! Building and starting MPI jobs, with or without a tool.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// Debian's names.
pub const OPEN_MPI: &str = "openmpi";
pub const MPIS: [&str; 2] = [OPEN_MPI, "mpich"];

const TIME_LIMIT: &str = "10m";

#[derive(Clone, Copy)]
pub enum Tool<'a> {
    Native,
    /// `verb` is `run`, `check`, `trace` or `races`. It records into `run` in the job's folder.
    Mpiscope {
        binary: &'a Path,
        verb: &'a str,
        flags: &'a [&'a str],
    },
    EzTrace,
}

pub struct Job {
    mpi: &'static str,
    ranks: u32,
    program: Vec<String>,
    /// Files that the program expects in its working directory: name and contents.
    inputs: Vec<(&'static str, String)>,
    limit: &'static str,
}

impl Job {
    pub fn new(mpi: &'static str, ranks: u32, program: &[&str]) -> Self {
        Self {
            mpi,
            ranks,
            program: program.iter().map(ToString::to_string).collect(),
            inputs: Vec::new(),
            limit: TIME_LIMIT,
        }
    }

    pub fn limited_to(self, limit: &'static str) -> Self {
        Self { limit, ..self }
    }

    pub fn with_input(mut self, name: &'static str, contents: String) -> Self {
        self.inputs.push((name, contents));
        self
    }

    /// The command, to be run in a fresh folder that lasts as long as the returned guard.
    pub fn prepare(&self, tool: Tool) -> Result<(Command, TempDir)> {
        let folder = TempDir::new()?;
        for (name, contents) in &self.inputs {
            fs::write(folder.path().join(name), contents)?;
        }
        let mut command = limited_to(self.limit);
        if let Tool::Mpiscope { binary, verb, flags } = tool {
            command.arg(binary).args([verb, "--out", "run"]).args(flags).arg("--");
        }
        command.arg(format!("mpirun.{}", self.mpi)).args(["-n", &self.ranks.to_string()]);
        if self.mpi == OPEN_MPI && self.ranks == 1 {
            // Or else its threads would share one core.
            command.args(["--bind-to", "none"]);
        }
        if let Tool::EzTrace = tool {
            command.args(["eztrace", "-t", self.mpi]);
        }
        command.args(&self.program).current_dir(folder.path()).stdin(Stdio::null());
        for setting in ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"]
        {
            command.env(setting, "1");
        }
        Ok((command, folder))
    }
}

/// The command to limit is still to be added.
pub fn time_limited() -> Command {
    limited_to(TIME_LIMIT)
}

fn limited_to(limit: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--kill-after=10", limit]);
    command
}

/// A melt of 2,048 atoms, continued for `more_steps` after its first 500.
pub fn lammps_input(more_steps: u32) -> Result<String> {
    Ok(fs::read_to_string(in_project("tests/programs/in.lj"))? + &format!("run {more_steps}\n"))
}

pub fn lammps(more_steps: u32) -> Result<Job> {
    Ok(Job::new(OPEN_MPI, 2, &["lmp", "-in", "in.lj"]).with_input("in.lj", lammps_input(more_steps)?))
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Builds the project's C or Fortran file `source` in `folder`, and returns the program's path.
pub fn compile(mpi: &str, source: &str, folder: &Path) -> Result<String> {
    let compiler = format!("{}.{mpi}", if source.ends_with(".c") { "mpicc" } else { "mpifort" });
    let program = folder.join(format!("{compiler}.out"));
    stdout_of(Command::new(compiler).args(["-g", "-O2", "-pthread"]).arg(in_project(source)).arg("-o").arg(&program))?;
    Ok(program.display().to_string())
}

pub fn output_of(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| format!("cannot start {command:?}"))
}

/// Fails unless the command succeeds.
pub fn stdout_of(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = output_of(command)?;
    ensure!(status.success(), "{command:?} ended with {status}:\n{}", String::from_utf8_lossy(&stderr));
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}
