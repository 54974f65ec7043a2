//! A rank's MPI state, as read out of its segment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sketch::{Sketch, mix};
use crate::{Fault, SiteId};

/// Stand-ins for the constants whose values differ between MPI libraries.
pub const ANY_SOURCE: i32 = -1;
pub const ANY_TAG: i32 = -1;
/// `MPI_PROC_NULL`, or a call that has no peer or root.
pub const NO_PEER: i32 = -2;
/// A rank or tag that MPI must reject.
pub const INVALID: i32 = -3;
pub const UNKNOWN_BYTES: u64 = u64::MAX;

/// Tags of the two notices in a window's post-start-complete-wait exchange.
pub const POST_TAG: i32 = 0;
pub const COMPLETE_TAG: i32 = 1;

/// Names a communicator, window or file. Its members arrive at the same id without messages.
pub type ScopeId = u64;
/// No scope, or a handle whose creation the probe did not see.
pub const NO_SCOPE: ScopeId = 0;

/// A hash on which all processes agree, whatever their architecture.
#[inline]
pub fn combine(first: u64, second: u64) -> u64 {
    mix(mix(first) ^ second)
}

/// The lineage of what the `birth_order`th constructor on a parent makes. The key tells siblings apart.
pub fn child_lineage(parent: u64, birth_order: u64, key: u64) -> u64 {
    combine(combine(parent, birth_order), key)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// Changes with everything below, except with failed polls and local queries.
    pub version: u64,
    /// The rank changed its state while this was being read, so parts may disagree.
    pub torn: bool,
    pub phase: Phase,
    pub calls: u64,
    /// Completed communications.
    pub progress: u64,
    pub failed_polls: u64,
    /// The threads that have called MPI.
    pub threads: Vec<Thread>,
    /// Begun and not yet seen to complete, oldest first; and idle persistent collectives.
    pub operations: Vec<Operation>,
    pub scopes: Vec<Scope>,
    pub channels: Vec<Channel>,
    /// Sends less receives, of the messages that `channels` does not count by tag.
    pub sketch: Sketch,
    /// The last calls, oldest first, without failed polls and local queries.
    pub history: Vec<Call>,
    /// The last collective calls, oldest first.
    pub collectives: Arc<[CollectiveCall]>,
    pub abort: Option<Abort>,
    /// The tables that have run full, or why recording stopped.
    pub gaps: Vec<Gap>,
    /// Only under `check`.
    #[serde(default)]
    pub faults: Vec<Fault>,
    /// Only under `--pvar`. They change without the version.
    #[serde(default)]
    pub readings: Vec<crate::variables::Reading>,
}

coded_enum! {
    pub enum Phase {
        Initializing,
        Running,
        Finalizing,
        Finalized,
    }
}

coded_enum! {
    pub enum Gap {
        /// The probe failed and records no more.
        Stopped,
        Operations,
        Scopes,
        Channels,
        Threads,
        Sites,
        Faults,
        Sightings,
        Observations,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abort {
    pub code: i32,
    pub site: SiteId,
    /// Nanoseconds since 1970.
    pub at: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub tid: u32,
    /// The call that it is in, or else the last that it made.
    pub site: SiteId,
    pub wait: Wait,
    /// Indices into [`Recording::operations`].
    pub awaited: Vec<u32>,
    /// It also awaits requests that the probe knows nothing of.
    pub awaits_unknown: bool,
}

coded_enum! {
    /// What lets a thread's call return.
    pub enum Wait {
        /// It is in no call.
        Outside,
        /// Nothing that another rank must do.
        Local,
        /// A test or a nonblocking probe.
        Poll,
        All,
        Any,
        /// Independent file access.
        FileIo,
        /// Other processes, but the recording does not say which.
        Opaque,
        Init,
        Finalize,
    }
}

coded_enum! {
    pub enum OperationKind {
        /// Generalized requests, file access and the like: completes by means that are not recorded.
        Opaque,
        /// May complete before its receive is posted, if the library buffers it.
        Send,
        SynchronousSend,
        BufferedSend,
        Receive,
        Probe,
        /// The receive of a message that a matching probe has already taken.
        ClaimedReceive,
        PartitionedSend,
        PartitionedReceive,
        Collective,
        SharedLock,
        ExclusiveLock,
        /// An access epoch, waiting for its target's `MPI_Win_post`.
        AwaitPost,
    }
}

coded_enum! {
    /// Whose data a collective call cannot return without.
    pub enum Needs {
        Nobody,
        Root,
        Everyone,
        LowerRanks,
        Neighbours,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub kind: OperationKind,
    /// The call that began it.
    pub site: SiteId,
    pub scope: ScopeId,
    /// The destination, source, root or lock target, as a rank in the scope. `ANY_SOURCE` on a lock
    /// stands for all targets.
    pub peer: i32,
    pub tag: i32,
    pub bytes: u64,
    /// Counting from 1: a send's place in its channel (0 if unknown), or a collective's in its scope.
    /// For a partitioned send, the partitions that are not yet ready.
    pub ordinal: u64,
    pub needs: Needs,
    /// How often a persistent collective has been started; a partitioned send's partitions; else 0.
    pub round: u32,
    /// A persistent collective between rounds.
    pub idle: bool,
    pub cancelled: bool,
    /// Where the rank keeps polling for it, if it does.
    pub polled_at: Option<SiteId>,
}

coded_enum! {
    pub enum ScopeKind {
        Communicator,
        World,
        OwnProcess,
        Window,
        File,
    }
}

coded_enum! {
    /// How a scope came to span two worlds.
    pub enum BridgeKind {
        Spawn,
        Parent,
        Accept,
        Connect,
    }
}

/// One side of a link between worlds. The sides share no id, so the model pairs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bridge {
    pub kind: BridgeKind,
    /// Equal on all processes of this side.
    pub id: u64,
    /// A hash of the port's name, which only the root knows; else 0.
    pub port: u64,
    pub local_size: u32,
    pub remote_size: u32,
    /// When the call that made it began and returned, in nanoseconds since 1970.
    pub entered: u64,
    pub returned: u64,
}

/// One member's view of a communicator, window or file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub id: ScopeId,
    pub kind: ScopeKind,
    /// The name that the program gave it, or a file's.
    pub name: String,
    pub created_at: SiteId,
    pub rank: u32,
    pub size: u32,
    /// 0 unless it is an intercommunicator.
    pub remote_size: u32,
    /// Which of an intercommunicator's two groups this member is in.
    pub second_group: bool,
    pub freed: bool,
    /// A call failed, or its outcome was never seen, so the counts may be off.
    pub uncertain: bool,
    /// The link between worlds that it descends from.
    pub bridge: Option<Bridge>,
    /// Some of the ranks that its neighbourhood collectives receive from.
    pub sources: Vec<u32>,
    /// Collective calls begun.
    pub collectives: u64,
    /// `checkpoints[i]` sums up the first `(i + 1) * stride` collective calls.
    pub checkpoints: Vec<Checkpoint>,
    pub stride: u64,
}

impl Scope {
    /// By its name, or else by where it was made.
    pub fn title(&self, position: impl FnOnce() -> Option<String>) -> String {
        let noun = match self.kind {
            ScopeKind::World if self.name.is_empty() => return "MPI_COMM_WORLD".into(),
            ScopeKind::OwnProcess if self.name.is_empty() => return "MPI_COMM_SELF".into(),
            ScopeKind::Window => "window",
            ScopeKind::File => "file",
            _ if self.remote_size > 0 => "intercommunicator",
            _ => "communicator",
        };
        if self.bridge.is_some_and(|bridge| bridge.kind == BridgeKind::Parent) && self.name.starts_with("the ") {
            return self.name.clone();
        }
        if !self.name.is_empty() {
            return format!("{noun} `{}`", self.name);
        }
        position().map_or_else(|| format!("an unnamed {noun}"), |position| format!("the {noun} made at {position}"))
    }

    /// The part of the id on which members agree even across a link between worlds. It is unique
    /// only within that link.
    pub fn lineage(&self) -> u64 {
        self.id ^ self.bridge.map_or(0, |bridge| bridge.id)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(C)]
pub struct Checkpoint {
    /// A hash of the procedures and roots, which must agree between members.
    pub calls: u32,
    /// A hash of the call sites, which need not.
    pub sites: u32,
}

coded_enum! {
    pub enum Flow {
        Sent,
        Received,
        PartitionsSent,
        PartitionsReceived,
        /// Not messages: the collective calls made at one site.
        Collectives,
    }
}

/// A count of messages. Sends count when they begin, receives when they are seen to complete.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub scope: ScopeId,
    pub flow: Flow,
    pub peer: i32,
    /// One tag; or, if `sketched`, the lowest of the many that this site has used.
    pub tag: i32,
    pub highest_tag: i32,
    /// The sketch knows these messages' tags.
    pub sketched: bool,
    pub count: u64,
    /// Of the latest message.
    pub site: SiteId,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub site: SiteId,
    pub scope: ScopeId,
    pub peer: i32,
    pub tag: i32,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub scope: ScopeId,
    /// Its place among the scope's collective calls, from 1.
    pub ordinal: u64,
    pub site: SiteId,
    pub root: i32,
    /// The size on which all members must agree, or `UNKNOWN_BYTES`.
    pub bytes: u64,
}
