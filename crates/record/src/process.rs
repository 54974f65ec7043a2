//! All that is known about one process at one moment.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::hold::Hold;
use crate::races::{Blocked, Event};
use crate::{Cause, Code, Ending, Module, Phase, Recording, Stacks};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub identity: Identity,
    pub code: Arc<Code>,
    pub recording: Recording,
    pub watch: Watch,
    /// From the latest look, as long as the process has made no progress since.
    pub stacks: Option<Arc<Stacks>>,
    pub ending: Option<Ending>,
}

impl Process {
    /// It has finalized MPI; or, without MPI, called `exit`.
    pub fn has_finished(&self) -> bool {
        let has_exited = self.ending.as_ref().is_some_and(|ending| matches!(ending.cause, Cause::Exit { .. }));
        self.recording.phase == Phase::Finalized || self.identity.without_mpi && has_exited
    }

    /// The first cycle of threads that the race detector has seen to wait for each other, and its modules.
    pub fn thread_deadlock(&self) -> Option<(&[Blocked], &[Module])> {
        self.code.observations.iter().find_map(|observation| match &observation.event {
            Event::Deadlock(cycle) => Some((cycle.as_slice(), observation.modules.as_slice())),
            _ => None,
        })
    }
}

/// Who a process is. The probe writes it before `MPI_Init`, and again after.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub host: String,
    pub pid: u32,
    /// Field 22 of `/proc/PID/stat`, which tells this process from a later one with its id.
    pub start_ticks: u64,
    /// When it entered `MPI_Init`, or under `races` started a thread before that: nanoseconds since 1970, by the node's clock.
    pub init_entered: u64,
    /// When `MPI_Init` returned, or 0.
    pub init_returned: u64,
    pub executable: String,
    pub launch: Launch,
    pub library: Library,
    /// Its place in `MPI_COMM_WORLD`, once MPI has told it.
    pub world: Option<Place>,
    pub thread_level: ThreadLevel,
    /// The CPUs that it may run on.
    pub cpus: Vec<u32>,
    /// It has begun a session, so it may use MPI again after finalizing.
    pub sessions: bool,
    /// Under `races`: it has started threads, and not MPI so far. It is then a job of its own.
    #[serde(default)]
    pub without_mpi: bool,
    /// The MPI_T control variables that `--cvar` or the program has written, by name, with the values that were read back.
    #[serde(default)]
    pub control_variables: Vec<(String, String)>,
    /// MPI's and OpenMP's environment variables, by name, without secrets. `None` if they were not recorded.
    #[serde(default)]
    pub settings: Option<Arc<[(String, String)]>>,
}

/// Names a process in its call log and its trace.
pub type ProcessKey = (u32, u64);

impl Identity {
    pub fn key(&self) -> ProcessKey {
        (self.pid, self.init_entered)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub rank: u32,
    pub size: u32,
}

/// What the launcher told the process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub launcher: Launcher,
    /// Equal in all processes that one launcher started, spawned ones too.
    pub job: String,
    /// Equal in all processes of one `MPI_COMM_WORLD` of that job.
    pub world: String,
    pub place: Option<Place>,
    /// The launcher told MPI that there are more ranks than cores, so that waiting ranks yield.
    pub yields: bool,
    /// `MPI_Comm_spawn` started its world.
    #[serde(default)]
    pub spawned: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Launcher {
    #[default]
    None,
    OpenMpi,
    Hydra,
    Slurm,
    Pals,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub family: Family,
    /// Such as `Open MPI 4.1.4`.
    pub name: String,
    /// The transport layer that it was built for or has loaded, such as `ucx` or `ofi`; or empty.
    pub fabric: String,
}

/// Who made the library, which decides its launcher and its settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    OpenMpi,
    Mpich,
    Intel,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    #[default]
    Multiple,
}

/// What the node's agent has seen from outside. Durations count up to the moment of the snapshot,
/// and start again when a suspended process resumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub life: Life,
    /// How long the agent has watched the process.
    pub age: Duration,
    /// Since [`Recording::version`] last changed.
    pub unchanged_for: Duration,
    /// Since [`Recording::progress`] last changed.
    pub no_progress_for: Duration,
    /// Since [`Recording::failed_polls`] last changed, if it ever has.
    pub since_failed_poll: Option<Duration>,
    /// The share of the agent's samples that found a thread inside MPI.
    pub share_in_mpi: f32,
    /// The share of its age that the main thread was ready to run but had no core.
    pub share_without_core: f32,
    /// Why it waits for a debugger. It then counts as suspended.
    #[serde(default)]
    pub hold: Option<Hold>,
    /// The process of `mpiscope debug`, for as long as that lives.
    #[serde(default)]
    pub debugger: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Life {
    #[default]
    Alive,
    /// Stopped by a signal or a debugger, or held for one.
    Suspended,
    /// `at`: when the agent saw it go, in nanoseconds since 1970; 0 if no agent was there to see it.
    Gone { at: u64 },
    /// Its node has stopped reporting: the rest of the snapshot is the last that is known.
    Silent,
}
