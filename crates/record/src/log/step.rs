//! What the call log says. Peers and roots are ranks in their scope, with the stand-ins of
//! [`crate::ANY_SOURCE`] and its kin. A call with an invalid argument, or to `MPI_PROC_NULL`, has no step.

use serde::{Deserialize, Serialize};

use crate::{ScopeId, SiteId};

/// The root's own `root` argument on an intercommunicator.
pub const IS_ROOT: i32 = -4;

/// A small number for an operation in progress. It is reused once the operation has completed, most
/// recently freed first, so that loops repeat their steps.
pub type Request = u32;
/// In place of a request: the step itself waits for its operation.
pub const BLOCKING: Request = u32::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub site: SiteId,
    pub action: Action,
}

/// Steps that begin an operation are logged before their call, all others after it has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    /// The process has become a member. It precedes every other step on that scope.
    Open(Membership),
    Close {
        scope: ScopeId,
    },
    /// `MPI_Sendrecv` is a send, a receive and two completions. A window's post and complete are
    /// buffered sends on its scope, and its start and wait are receives.
    Send {
        envelope: Envelope,
        mode: Mode,
        data: Signature,
        request: Request,
    },
    /// With a wildcard it is never `BLOCKING`: a completion follows, which says what it took. A
    /// matching probe that succeeds is a receive of unknown data and its completion.
    Receive {
        envelope: Envelope,
        data: Signature,
        request: Request,
    },
    /// `MPI_Mrecv`: the buffer for the message that a matching probe has taken under this request.
    Accept {
        request: Request,
        data: Signature,
    },
    /// A probe has found a message, and left it. `polled`: it was `MPI_Iprobe`.
    Probe {
        envelope: Envelope,
        found: Found,
        polled: bool,
    },
    /// Each persistent collective is a scope of its own, since members may start them in any order. A
    /// constructor whose members share no parent is also the first collective on the scope that it makes.
    Collective {
        scope: ScopeId,
        call: Box<Collective>,
        request: Request,
    },
    /// `chosen`: a test or a wait for any found it complete, so the program might have gone on without it.
    Complete {
        request: Request,
        outcome: Outcome,
        chosen: bool,
    },
    /// A one-sided operation. An origin buffer that lies in a window is an access of the rank to itself.
    Access(Box<Access>),
    /// This rank's accesses to a target, or to `ANY_SOURCE` for all, are complete: by a flush, an unlock,
    /// or before a fence or `MPI_Win_complete`. `locally`: only those that read, and those to itself.
    Flush {
        scope: ScopeId,
        target: i32,
        locally: bool,
    },
    /// A call has failed after its step was logged, or its outcome is unknown.
    Doubt {
        scope: ScopeId,
    },
    /// A second thread calls MPI, so the steps are no longer one sequence of causes.
    Threaded,
    /// The process talks to others in ways that the log does not show, as with a spawned world.
    Unlogged,
    /// `MPI_Finalize` has run its callbacks or returned: no step follows.
    Finalize,
    /// Memory joins a dynamic window, or leaves it.
    Attach {
        scope: ScopeId,
        start: i64,
        end: i64,
    },
    Detach {
        scope: ScopeId,
        start: i64,
    },
    /// Under `races`: loads or stores of the rank's own part of a window, made since its last call. The site is their
    /// instruction's, and the epoch is that of the lock which the rank holds on itself, or `Local`.
    Direct(Box<Access>),
    /// Under `races`: `MPI_Win_sync`, or the end of a lock on the rank itself. That is how it waits for others by loads.
    Refresh,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Membership {
    pub scope: ScopeId,
    pub rank: u32,
    pub size: u32,
    /// 0 unless it is an intercommunicator.
    pub remote_size: u32,
    pub second_group: bool,
    pub window: Option<Exposure>,
}

/// A member's part of a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Exposure {
    /// `None` for a dynamic window.
    pub bytes: Option<u64>,
    pub displacement_unit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Envelope {
    pub scope: ScopeId,
    pub peer: i32,
    pub tag: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
    Ready,
}

/// The message that a wildcard has matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Found {
    pub source: i32,
    pub tag: i32,
    /// The program passed `MPI_STATUS_IGNORE`.
    pub unseen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    /// For a receive with a wildcard.
    Took(Found),
    Cancelled,
    /// `MPI_Request_free`: the operation goes on, and nobody waits for it.
    Freed,
}

/// A type signature: a pattern of basic types, repeated to fill `bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    /// A [`Pattern::id`]; 0 if only the size is known, and for `MPI_PACKED`, which matches anything.
    pub pattern: u32,
    /// May be [`crate::UNKNOWN_BYTES`].
    pub bytes: u64,
}

/// The shortest sequence of basic types of which a datatype's signature is a repetition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pattern {
    /// A hash of `runs` on which all processes agree; never 0.
    pub id: u32,
    /// Each basic type with its count.
    pub runs: Vec<(Basic, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Basic {
    /// Such as `MPI_INT`. Synonyms have one name.
    pub name: String,
    pub class: Class,
    pub size: u32,
}

/// How a basic type's bits are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Class {
    #[default]
    Other,
    Byte,
    Character,
    Logical,
    Integer,
    Real,
    Complex,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    /// Without the large-count suffix.
    pub procedure: String,
    /// `NO_PEER` if it has none; may be [`IS_ROOT`].
    pub root: i32,
    /// Wherever one member sends to a peer that receives from it, the two must be equal. In a
    /// reduction, and in place, a member both sends and receives what it passes.
    pub sends: Amounts,
    pub receives: Amounts,
    /// What else all members of a group must agree on, in an order that the procedure fixes: such
    /// as `("operation", "MPI_SUM")` or `("dims", "[2, 4]")`.
    pub terms: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Amounts {
    /// Not significant on this member.
    #[default]
    None,
    Each(Signature),
    /// By peer.
    PerPeer(Vec<Signature>),
    /// Neighbours other than `MPI_PROC_NULL`; one may come twice.
    Neighbours(Vec<(u32, Signature)>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub scope: ScopeId,
    pub target: u32,
    pub effect: Effect,
    pub epoch: Epoch,
    /// In the target's units.
    pub displacement: i64,
    /// The bytes touched, from the displacement on: the first and the one past the last.
    pub bounds: (i64, i64),
    /// The same as sorted ranges, without the gaps. Empty if they are too many to list.
    pub blocks: Vec<(i64, i64)>,
    /// It hands data back to the origin, which may synchronise by it.
    pub fetches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    Read,
    Write,
    /// An atomic operation: a hash of its operation, 0 for `MPI_NO_OP`; and its data's pattern.
    Accumulate {
        operation: u32,
        pattern: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Epoch {
    /// Between fences, or between start and complete.
    Active,
    SharedLock,
    ExclusiveLock,
    /// The rank's own buffer, used by a call in any epoch.
    Local,
}
