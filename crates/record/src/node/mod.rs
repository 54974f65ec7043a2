//! How a rank hands its segment to the node's agent. Ranks never touch the run folder.

mod launch;
mod pid;
mod settings;
mod shelf;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub use launch::{launch, launch_of};
pub use pid::{ProcessId, Stat};
pub use settings::settings;
pub use shelf::{Item, Lock, Shelf, make_private_folder};

/// The run folder, as an absolute path.
pub const RUN_VARIABLE: &str = "MPISCOPE_RUN";
pub const RUN_ID_VARIABLE: &str = "MPISCOPE_RUN_ID";
/// The `mpiscope` program, which is also the agent.
pub const EXE_VARIABLE: &str = "MPISCOPE_EXE";
pub const ORIGIN_VARIABLE: &str = "MPISCOPE_ORIGIN";

/// Between two checks that the node still has an agent.
const KEEPER_PERIOD: Duration = Duration::from_secs(2);

/// What is recorded. It ends a run's id, so that it reaches every process that the id does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Run,
    Check,
    Trace,
    Races,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Check, Self::Trace, Self::Races, Self::Run];

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Run => "",
            Self::Check => "-check",
            Self::Trace => "-trace",
            Self::Races => "-races",
        }
    }

    /// Whether MPI calls are checked.
    pub fn checks(self) -> bool {
        matches!(self, Self::Check | Self::Races)
    }

    pub fn of(run_id: &str) -> Self {
        Self::ALL.into_iter().find(|mode| run_id.ends_with(mode.suffix())).unwrap_or(Self::Run)
    }
}

/// All that a process must know to take part in a run.
#[derive(Clone, Debug)]
pub struct Run {
    pub folder: PathBuf,
    pub id: String,
    pub exe: PathBuf,
    /// The node on which the folder was made. Empty if it may not exist yet: it is then the one
    /// beside `folder` whose manifest has this id.
    pub origin: String,
}

impl Run {
    /// Read once: a program may clear its environment later.
    pub fn from_environment() -> Option<&'static Run> {
        static RUN: OnceLock<Option<Run>> = OnceLock::new();
        let read = || {
            Some(Run {
                folder: std::env::var_os(RUN_VARIABLE)?.into(),
                id: std::env::var(RUN_ID_VARIABLE).ok()?,
                exe: std::env::var_os(EXE_VARIABLE)?.into(),
                origin: std::env::var(ORIGIN_VARIABLE).unwrap_or_default(),
            })
        };
        RUN.get_or_init(read).as_ref()
    }

    pub fn export_to(&self, command: &mut Command) {
        command.env(RUN_VARIABLE, &self.folder).env(RUN_ID_VARIABLE, &self.id).env(EXE_VARIABLE, &self.exe);
        command.env(ORIGIN_VARIABLE, &self.origin);
    }

    pub fn mode(&self) -> Mode {
        Mode::of(&self.id)
    }

    pub fn shelf(&self) -> Shelf {
        Shelf::of_run(&self.id)
    }

    /// Starts the node's agent if there is work for one and none runs. Returns whether it did.
    pub fn ensure_agent(&self) -> io::Result<bool> {
        let shelf = self.shelf();
        if shelf.items().next().is_none() {
            return Ok(false);
        }
        shelf.try_lock()?.map_or(Ok(false), |lock| self.start_agent(lock).map(|()| true))
    }

    /// The lock travels as standard input, so it is never free in between.
    pub fn start_agent(&self, lock: Lock) -> io::Result<()> {
        // No `pre_exec`: it would copy the rank's memory map and run its fork handlers. The agent
        // detaches itself, and the process that is started here exits at once.
        let mut command = Command::new(&self.exe);
        command.arg("agent").env_remove("LD_PRELOAD").process_group(0);
        command.stdin(lock.0).stdout(Stdio::null()).stderr(Stdio::null());
        self.export_to(&mut command);
        // The wait fails in a program that ignores SIGCHLD, where nothing is left to reap.
        let _ = command.spawn()?.wait();
        Ok(())
    }
}

/// A segment's file that the agent does not see yet. Dropping it removes the file.
pub struct PendingSegment {
    file: File,
    path: PathBuf,
}

impl PendingSegment {
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Shows the initialised segment to the agent, which is started if need be.
    pub fn publish(self) -> io::Result<()> {
        fs::rename(&self.path, self.path.with_extension(shelf::PUBLISHED))?;
        Run::from_environment().map_or(Ok(()), |run| run.ensure_agent().map(drop))
    }
}

impl Drop for PendingSegment {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Reserves `size` bytes of zeros, so that no later write can fail. `None` when not under mpiscope.
pub fn create_segment(size: usize) -> io::Result<Option<PendingSegment>> {
    let Some(run) = Run::from_environment() else { return Ok(None) };
    check_file_size_limit(size as u64)?;
    let name = shelf::draft_name(ProcessId::current()?, now());
    let create = |folder: &Path| {
        let path = folder.join(&name);
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        let segment = PendingSegment { file, path };
        loop {
            // SAFETY: the descriptor is open, and no memory is passed.
            match unsafe { libc::posix_fallocate(segment.file.as_raw_fd(), 0, size as libc::off_t) } {
                0 => return Ok(segment),
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    };
    run.shelf().put(size as u64, create).map(Some)
}

/// For an exiting rank: if the agent has died, a new one carries the last calls to the run folder.
pub fn ensure_agent() {
    if let Some(run) = Run::from_environment() {
        let _ = run.ensure_agent();
    }
}

/// Lets a rank's helper thread replace an agent that has died. Slurm kills an agent with the step
/// that started it, though another step's ranks may still need it.
pub struct Keeper {
    checked: Instant,
    was_missing: bool,
}

impl Default for Keeper {
    fn default() -> Self {
        Self { checked: Instant::now(), was_missing: false }
    }
}

impl Keeper {
    /// Cheap to call often. It acts on the second miss, so that a coordinator on this node goes first.
    pub fn check(&mut self) {
        let Some(run) = Run::from_environment().filter(|_| self.checked.elapsed() >= KEEPER_PERIOD) else { return };
        self.checked = Instant::now();
        let (shelf, was_missing) = (run.shelf(), std::mem::take(&mut self.was_missing));
        match shelf.items().next().and_then(|_| shelf.try_lock().ok()?) {
            Some(lock) if was_missing => drop(run.start_agent(lock)),
            lock => self.was_missing = lock.is_some(),
        }
    }
}

/// Tells the user why this process is not recorded. Equal reasons are told once.
pub fn note_unobserved(reason: &str) {
    let Some(run) = Run::from_environment() else { return };
    if run.shelf().leave_note(reason).and_then(|()| run.ensure_agent()).is_err() {
        let _ = io::stderr().write_all(format!("mpiscope: {reason}\n").as_bytes());
    }
}

/// Nanoseconds since 1970, by this node's clock.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// Growing a file past the limit raises SIGXFSZ, which would kill the rank.
pub fn check_file_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit64 { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit64(libc::RLIMIT_FSIZE, &mut limit) };
    if limit.rlim_cur < size {
        let message = format!("the file size limit (ulimit -f) is below {} KiB", size >> 10);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(())
}

/// Names the processes that can see each other's ids: a host, or a container on it. Fit for a file name.
pub fn name() -> &'static str {
    /// The kernel's fixed inode number for the first process-id namespace.
    const HOST_NAMESPACE: u64 = 0xEFFF_FFFC;
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        use std::os::unix::fs::MetadataExt;
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let host = host.trim().replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_");
        match fs::metadata("/proc/self/ns/pid").map(|namespace| namespace.ino()) {
            Ok(HOST_NAMESPACE) | Err(_) => host,
            Ok(namespace) => format!("{host}+{namespace:x}"),
        }
    })
}
