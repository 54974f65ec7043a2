//! A scratch folder in which a test compiles programs and runs mpiscope, always under a time limit.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use record::node::{ProcessId, Stat};
use serde_json::Value;
use tempfile::TempDir;

pub const MPISCOPE: &str = env!("CARGO_BIN_EXE_mpiscope");
/// Only a broken test gets near it.
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// Marks all that a test starts, however far it strays, so that it can be cleared away.
const MARK: &str = "MPISCOPE_TEST_SCRATCH";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    OpenMpi,
    Mpich,
}

impl Mpi {
    pub const ALL: [Self; 2] = [Self::OpenMpi, Self::Mpich];

    /// Debian's name for one of this MPI's programs, such as `mpicc.mpich`.
    pub fn tool(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::OpenMpi { "openmpi" } else { "mpich" })
    }

    /// The launcher's command line for a program and its arguments.
    pub fn launch(self, ranks: u32, program: &[&str]) -> Vec<String> {
        let launcher = [self.tool("mpirun"), "-n".into(), ranks.to_string()];
        launcher.into_iter().chain(program.iter().map(|&word| word.into())).collect()
    }
}

/// A file under the repository's `tests/programs`.
pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs").join(name)
}

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = answer() {
            return found;
        }
        assert!(began.elapsed() < TIME_LIMIT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Scratch {
    folder: TempDir,
    commands_started: AtomicU32,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("e2e-").tempdir().unwrap();
        Self { folder, commands_started: AtomicU32::new(0) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// A command that runs in the folder, set up for MPI on a small machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let (mut command, folder) = (Command::new(program), self.folder.path());
        command.current_dir(folder).stdin(Stdio::null()).process_group(0).env(MARK, folder).env("NO_COLOR", "1");
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ]);
        // What a killed Open MPI leaves behind then goes with the folder.
        command.env("TMPDIR", folder).env("OMPI_MCA_btl_vader_backing_directory", folder);
        command
    }

    /// Compiles C, C++ or Fortran with debug information. Returns the program, as `./STEM`.
    #[track_caller]
    pub fn compile(&self, mpi: Mpi, source: &Path, flags: &[&str]) -> String {
        let compiler = match source.extension().and_then(OsStr::to_str) {
            Some("c") => "mpicc",
            Some("cpp") => "mpicxx",
            _ => "mpifort",
        };
        let program = format!("./{}", source.file_stem().unwrap().display());
        self.compile_with(&mpi.tool(compiler), source, &program, flags);
        program
    }

    #[track_caller]
    pub fn compile_with(&self, compiler: &str, source: &Path, output: &str, flags: &[&str]) {
        let mut command = self.command(compiler);
        self.start(command.args(["-g", "-w", "-o", output]).arg(source).args(flags)).finish().expect_status(0);
    }

    /// The same for source text, which is saved as `name`.
    #[track_caller]
    pub fn compile_source(&self, mpi: Mpi, name: &str, source: &str) -> String {
        self.compile(mpi, &self.write(name, source), &[])
    }

    /// Starts a command with its output going to files, which never block it.
    #[track_caller]
    pub fn start(&self, command: &mut Command) -> Running {
        let number = self.commands_started.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["stdout", "stderr"].map(|stream| self.path(&format!(".{stream}.{number}")));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Running { id: Stat::of(child.id()).unwrap().id, child, stdout, stderr }
    }

    #[track_caller]
    pub fn mpiscope(&self, arguments: &[&str]) -> Outcome {
        self.start(self.command(MPISCOPE).args(arguments)).finish()
    }

    /// `mpiscope run --out run FLAGS -- COMMAND`, not yet started.
    pub fn run_command(&self, flags: &[&str], command: &[impl AsRef<OsStr>]) -> Command {
        self.job_command("run", flags, command)
    }

    /// `verb` is a command that starts a job, such as `check`.
    pub fn job_command(&self, verb: &str, flags: &[&str], command: &[impl AsRef<OsStr>]) -> Command {
        let mut run = self.command(crate::matrix::mpiscope_for_jobs());
        run.args([verb, "--out", "run"]).args(flags).arg("--").args(command);
        run
    }

    #[track_caller]
    pub fn run(&self, flags: &[&str], command: &[impl AsRef<OsStr>]) -> Outcome {
        self.start(&mut self.run_command(flags, command)).finish()
    }

    /// The JSON report of the newest attempt in `run`.
    #[track_caller]
    pub fn report(&self) -> Value {
        self.report_of("run")
    }

    #[track_caller]
    pub fn report_of(&self, run: &str) -> Value {
        serde_json::from_str(&self.mpiscope(&["report", run, "--format", "json"]).expect_status(0).stdout).unwrap()
    }

    /// The live processes that were started from here, at any remove.
    pub fn processes(&self) -> Vec<Stat> {
        let mark = format!("{MARK}={}", self.folder.path().display());
        let is_marked = |pid: &u32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes())
        };
        let pids =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(is_marked).filter_map(|pid| Stat::of(pid).ok()?.id.stat()).collect()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The agents are left to follow their ranks, so that they clear the shared memory.
        let began = Instant::now();
        while let left @ [_, ..] = self.processes().as_slice() {
            let is_spared = |process: &Stat| is_agent(process) && began.elapsed() < Duration::from_secs(5);
            left.iter().filter(|process| !is_spared(process)).for_each(|process| process.id.signal(libc::SIGKILL));
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// The user's end of a new terminal, and the program's.
pub fn open_terminal() -> (File, File) {
    let user = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx").unwrap();
    // SAFETY: no memory is passed, and the new descriptor has no other owner.
    let program = unsafe {
        libc::unlockpt(user.as_raw_fd());
        let descriptor =
            libc::ioctl(user.as_raw_fd(), libc::TIOCGPTPEER, libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC);
        assert!(descriptor >= 0);
        File::from_raw_fd(descriptor)
    };
    (user, program)
}

pub fn is_agent(process: &Stat) -> bool {
    fs::read(format!("/proc/{}/cmdline", process.id.pid)).is_ok_and(|words| words.ends_with(b"mpiscope\0agent\0"))
}

pub struct Running {
    pub id: ProcessId,
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Waits until standard error holds `text`.
    #[track_caller]
    pub fn wait_for_message(&self, text: &str) {
        wait_for(&format!("`{text}`"), || {
            let is_alive = self.id.is_alive();
            let found = self.stderr().contains(text);
            assert!(found || is_alive, "it ended without saying `{text}`:\n{}", self.stderr());
            found.then_some(())
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let status = wait_for("the command to end", || self.child.try_wait().unwrap());
        let signal = status.signal();
        Outcome {
            status: status.code().or(signal.map(|signal| 128 + signal)).unwrap(),
            signal,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- standard error of process {}:\n{}", self.id.pid, self.stderr());
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// As a shell shows it: 128 + n after signal n.
    pub status: i32,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "--- standard output:\n{}--- standard error:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn expect_message(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "`{text}` is not in standard error:\n{}", self.stderr);
        self
    }
}
