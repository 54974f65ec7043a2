//! What the race detector finds in a process, and how it meets the probe there.

use serde::{Deserialize, Serialize};

use crate::memory::Home;
use crate::{Frame, Module};

/// One thing that was found. A later one about the same places may know more.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Observation {
    /// What its frames and spots refer to.
    pub modules: Vec<Module>,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Event {
    Race(Box<Race>),
    /// Each takes the lock that the next holds, and nothing keeps them from doing so at the same time.
    Inversion(Vec<Nesting>),
    /// Each waits for the next, and the last for the first. None can ever go on.
    Deadlock(Vec<Blocked>),
    /// Code ran without being watched, or was watched less sharply.
    Uncovered {
        place: Option<Frame>,
        why: Blindness,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Race {
    /// In the order in which they were examined, which need not be that in which they ran.
    pub accesses: [Access; 2],
    /// Of the first byte that both touch.
    pub home: Home,
    /// Why it may be no race. Such a one is a warning.
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Doubt {
    /// There is no source to tell a plain load or store from an atomic one, which is the same instruction.
    MayBeAtomic,
    /// A chunk of a loop read what an earlier chunk on the same thread wrote, and may have meant to.
    OwnResults,
    /// Optimised code may drop what it has read: it loads ahead of a condition, or a whole vector for some elements.
    Speculative,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub kind: AccessKind,
    /// What one execution of the instruction touches; 0 for a range of any length.
    pub bytes: u32,
    pub actor: Actor,
    /// The instruction, its callers, and then the callers of its parallel region.
    pub path: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AccessKind {
    Read,
    /// Also an update, such as `x += 1` in one instruction.
    Write,
    AtomicRead,
    AtomicWrite,
    Free,
    /// By an MPI operation in progress. The path is that of the call that began it.
    MpiRead,
    MpiWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Actor {
    /// The process's threads count from 0 in the order of their creation. MPI's own are left out.
    pub thread: u32,
    pub unit: Unit,
}

/// The piece of work that a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unit {
    /// Outside OpenMP's constructs.
    Thread,
    /// Its part of a parallel region.
    Region,
    Task,
    Section,
    /// Of a loop with a dynamic or guided schedule.
    Chunk,
    /// One team of a `teams` construct.
    Team,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LockKind {
    Mutex,
    ReadWrite,
    Spin,
    OpenMp,
    Critical,
}

/// A call that takes a lock.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Taking {
    pub kind: LockKind,
    pub lock: Home,
    pub path: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Nesting {
    pub thread: u32,
    pub held: Taking,
    pub taken: Taking,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocked {
    pub thread: u32,
    pub wait: Obstacle,
    /// The call in which it waits.
    pub path: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Obstacle {
    /// With the call by which the next thread took it.
    Lock(Taking),
    /// For the next thread to end.
    Join,
    /// For the next thread to reach an OpenMP barrier, or the end of the region.
    Barrier,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Blindness {
    /// It runs as it is, for this reason, such as "it uses the GS register".
    NotRewritten(String),
    /// A loop without source polls memory. It was taken to wait for all that other threads had done.
    SpinWait,
    /// A limit was reached, such as "more than 1,000 pairs of places race".
    Limit(String),
}

/// The detector's one export, of type [`Link`]. The probe calls it once, before any of the program's code runs.
pub const LINK_SYMBOL: &std::ffi::CStr = c"mpiscope_race_link";

/// `None` if this process is not to be observed, as a launcher is not.
pub type Link = extern "C" fn(&'static Probe) -> Option<&'static Detector>;

/// What the probe does for the detector. The two libraries come from one build, but share no allocator.
#[repr(C)]
pub struct Probe {
    /// The program has begun to use threads, so the process is to be recorded even without MPI. It may be
    /// called from any thread, and more than once.
    pub observe: extern "C" fn(),
    /// Takes an [`Observation`] as MessagePack; false if there is no room. It waits for no lock of MPI's wrappers.
    pub publish: unsafe extern "C" fn(bytes: *const u8, length: usize) -> bool,
}

#[repr(C)]
pub struct Detector {
    /// A module has been bound, and its constructors are about to run.
    pub catch_up: extern "C" fn(),
    /// Examines what all threads have done so far, and looks for a deadlock. The probe's observer thread
    /// calls it at each of its rounds, before each look, and as the process ends.
    pub sweep: extern "C" fn(),
    /// For `stacks::rewritten::declare`.
    pub copies: extern "C" fn(range: &mut [usize; 2]),
    pub original: extern "C" fn(usize) -> usize,
    pub mpi: &'static dyn crate::watcher::Watcher,
}
