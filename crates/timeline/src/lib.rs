//! A job's trace as calls, messages and waits on one clock.
//!
//! Opening a [`Trace`] reads only its index. A [`Cursor`] reads a lane's calls from any block on. [`replay`] matches
//! messages and collectives in one pass, and finds who waited for whom, in memory that follows what is in flight.

mod alignment;
mod critical_path;
mod cursor;
mod open;
mod profile;
mod replay;
mod samples;
pub mod synthetic;
mod time_map;

use std::ops::Range;

use finding::{JobReport, Location};
pub use model::Rank;
use record::ScopeKind;
use record::folder::{Piece, TraceFile};
pub use record::trace::{BLOCKING, Batch, Call, CallKind, Note, Operation, Outcome, Role};

pub use alignment::Alignment;
pub use critical_path::{PathFinder, Step};
pub use cursor::Cursor;
pub use open::{Names, OwnNumbers, Source};
pub use profile::profile;
pub use replay::{Attendance, Charge, Code, Listener, Message, Stamp, Wait, WaitKind, replay};
pub use samples::Sample;

/// Nanoseconds since the job's first call.
pub type Time = u64;
/// Indices into [`Trace::lanes`], [`Trace::sites`] and [`Trace::scopes`].
pub type LaneIndex = u32;
pub type SiteIndex = u32;
pub type ScopeIndex = u32;

pub struct Trace {
    /// Tells this job's trace from any other, whatever its length.
    pub id: String,
    pub command: Vec<String>,
    /// The program, the library, and the findings and verdict.
    pub report: JobReport,
    /// The job still runs, so a trace that is opened later holds more.
    pub is_live: bool,
    /// When time 0 was, in nanoseconds since 1970.
    pub started: u64,
    /// No call ends later.
    pub end: Time,
    /// The first rank whose trace was cut has none beyond this, and no message is matched there. Else `Time::MAX`.
    pub whole_until: Time,
    pub ranks: Vec<Process>,
    /// By rank, then by thread.
    pub lanes: Vec<Lane>,
    /// The first stands for any site that is unknown.
    pub sites: Vec<Site>,
    /// Such as `MPI_Send`.
    pub functions: Vec<String>,
    pub scopes: Vec<Scope>,
    /// The performance variables that any rank has sampled.
    pub variables: Vec<String>,
    /// What the trace lacks, a sentence each.
    pub notices: Vec<String>,
    pub stored_bytes: u64,
    nodes: Vec<Node>,
    /// Blocks that failed their checksums while they were read.
    damaged: std::sync::atomic::AtomicBool,
}

#[derive(Default)]
pub struct Process {
    /// Empty if nothing is known of the rank.
    pub host: String,
    pub pid: u32,
    /// The first is the thread that started MPI.
    pub lanes: Range<LaneIndex>,
    /// When its first and last calls began and ended, or were last seen in progress.
    pub span: Range<Time>,
    node: usize,
    /// The ticks up to which an unfinished call is known to have lasted.
    alive_until: u64,
    is_cut: bool,
    sites: std::sync::Arc<[SiteIndex]>,
    /// By [`Operation::scope`].
    members: Vec<Option<Member>>,
    sample_pieces: Vec<Piece>,
    /// By its own numbers, indices into [`Trace::variables`].
    variables: Vec<u32>,
}

/// One thread's calls. A thread that has ended leaves its lane to a later one.
pub struct Lane {
    pub rank: Rank,
    pub thread: u8,
    /// In the order of time. A block holds some 2,000 calls, and no call spans two.
    pub blocks: Vec<BlockInfo>,
    pieces: Vec<Piece>,
}

pub struct BlockInfo {
    /// When its first call begins.
    pub begin: Time,
    ticks: u64,
    pieces: Range<u32>,
}

/// An MPI procedure and the path of calls that reached it.
#[derive(Clone, Default)]
pub struct Site {
    /// An index into [`Trace::functions`].
    pub function: u32,
    /// The program's own line, then its callers. Empty if the path is unknown.
    pub path: Vec<Location>,
}

/// A communicator, window or file.
pub struct Scope {
    /// Such as "MPI_COMM_WORLD" or "the communicator made at solver.c:12".
    pub name: String,
    pub kind: ScopeKind,
    /// By rank in the scope; the second is empty unless it is an intercommunicator.
    pub groups: [Vec<Option<Rank>>; 2],
}

/// A process's place in a scope.
#[derive(Clone)]
pub struct Member {
    pub scope: ScopeIndex,
    pub id: record::ScopeId,
    pub created_at: SiteIndex,
    /// Its rank there, and its own group.
    pub rank: u32,
    pub group: u8,
    peer_group: u8,
    /// Some of the ranks that its neighbourhood collectives receive from.
    sources: Box<[u32]>,
}

struct Node {
    file: TraceFile,
    /// By the node's own clock, and as aligned with the others.
    own_time: time_map::Line,
    time: time_map::TimeMap,
}

impl Trace {
    pub fn function(&self, site: SiteIndex) -> &str {
        &self.functions[self.sites[site as usize].function as usize]
    }

    /// `scope` is an [`Operation::scope`] of this rank's.
    #[inline]
    pub fn member(&self, rank: Rank, scope: u32) -> Option<&Member> {
        self.ranks[rank as usize].members.get(scope as usize)?.as_ref()
    }

    pub fn own_numbers(&self, rank: Rank) -> OwnNumbers {
        let process = &self.ranks[rank as usize];
        (process.sites.clone(), process.members.clone())
    }

    /// Whether the rank's later calls are lost.
    pub fn is_cut(&self, rank: Rank) -> bool {
        self.ranks[rank as usize].is_cut
    }

    /// The rank of the job that a member means by a peer's number.
    #[inline]
    pub fn peer(&self, member: &Member, peer: i32) -> Option<Rank> {
        *self.scopes[member.scope as usize].groups[usize::from(member.peer_group)].get(usize::try_from(peer).ok()?)?
    }

    /// [`Self::notices`], and what reading has since shown.
    pub fn all_notices(&self) -> Vec<String> {
        let is_damaged = self.damaged.load(std::sync::atomic::Ordering::Relaxed);
        let damage = is_damaged.then(|| "a part of the trace fails its checksum, and its calls are left out".into());
        self.notices.iter().cloned().chain(damage).collect()
    }
}

impl Lane {
    /// The block that holds the calls in progress at this time, or else the first.
    pub fn block_at(&self, time: Time) -> usize {
        self.blocks.partition_point(|block| block.begin <= time).saturating_sub(1)
    }
}
