//! Places in the program: modules, frames, call sites and thread stacks.

use serde::{Deserialize, Serialize};

/// An executable or shared library, with enough to tell whether the file has changed since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// Absolute.
    pub path: String,
    /// Empty where the linker wrote none; then `size` and `modified` identify the file.
    pub build_id: Vec<u8>,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: u64,
}

impl Module {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Frame {
    /// `module` indexes the accompanying list. `address` is the ELF file's own virtual address, and
    /// lies inside the instruction: for a caller it is the return address less one.
    Native { module: u32, address: u64 },
    /// A Python frame.
    Script { file: String, function: String, line: u32 },
}

/// An index into [`Code::sites`].
pub type SiteId = u32;

/// An MPI procedure and the path of calls that reached it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Such as `MPI_Send`.
    pub procedure: String,
    /// Equal in all processes that took this path through the same code.
    pub key: u64,
    /// Innermost first; Python frames follow the native ones.
    pub frames: Vec<Frame>,
}

/// The call sites of one process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub modules: Vec<Module>,
    pub sites: Vec<Site>,
    /// Under `check`: the memory that the sites have used.
    #[serde(default)]
    pub sightings: Vec<crate::memory::Sighting>,
    /// Under `races`: what the detector has found.
    #[serde(default)]
    pub observations: Vec<crate::races::Observation>,
}

/// What the kernel says a thread is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ThreadState {
    Running,
    /// In `nanosleep`, `pause` and their kin.
    Sleeping,
    /// On a futex: a mutex, a condition variable, a join.
    Futex,
    FileLock,
    /// Reading, writing, opening or syncing a file.
    FileIo,
    /// Reading or writing a terminal or a pipe.
    Pipe,
    /// On a socket, or in `poll`, `select` or `epoll_wait`.
    Network,
    /// In `wait4` and its kin.
    ChildProcess,
    /// In `ioctl`.
    Device,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadStack {
    pub tid: u32,
    pub name: String,
    pub state: ThreadState,
    /// Native frames, innermost first.
    pub frames: Vec<Frame>,
    /// Whether `frames` reaches the thread's start.
    pub complete: bool,
    /// Python frames, innermost first.
    pub script: Vec<Frame>,
    /// The thread appeared while the process was inside `MPI_Init`.
    pub born_in_init: bool,
}

/// Threads' stacks at one moment. The probe's own threads are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stacks {
    pub modules: Vec<Module>,
    pub threads: Vec<ThreadStack>,
    /// Threads that existed but are not listed.
    pub omitted: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// `exit`, or a return from `main`.
    Exit { status: i32 },
    /// A signal that normally ends the process. `from_outside`: another process or the terminal sent it.
    Signal { number: i32, from_outside: bool },
}

/// How a process began to end. A program that handles the signal may well live on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub cause: Cause,
    /// Nanoseconds since 1970, by the node's clock.
    pub at: u64,
    /// The thread that ended the process comes first. Empty if there was no time to look.
    pub stacks: Stacks,
}
