//! A call's arguments as the user means them: ranks of the job, and only the parts that apply.

use record::{ANY_SOURCE, ANY_TAG, NO_PEER, ScopeKind};
use timeline::{Operation, Rank, Role, ScopeIndex, Trace};

#[derive(Clone, Copy)]
pub enum Value {
    Number(u32),
    /// Such as `any`.
    Word(&'static str),
}

impl Value {
    pub fn number(self) -> Option<u32> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

pub struct Arguments {
    /// What the peer is to the call: `to`, `from`, `root` or `peer`.
    pub relation: &'static str,
    pub peer: Option<Value>,
    pub tag: Option<Value>,
    pub bytes: Option<u64>,
    /// The bytes are a receive's room, and not its message's size.
    pub is_room: bool,
    pub scope: Option<ScopeIndex>,
}

impl Arguments {
    #[inline]
    pub fn of(trace: &Trace, rank: Rank, operation: &Operation) -> Self {
        let member = trace.member(rank, operation.scope);
        let (relation, is_transfer) = match operation.role {
            Role::Send | Role::PartitionedSend => ("to", true),
            Role::Receive | Role::PartitionedReceive | Role::Probe => ("from", true),
            Role::Collective | Role::Round => ("root", false),
            Role::Mention => ("peer", false),
        };
        let peer = match operation.peer {
            NO_PEER => is_transfer.then_some(Value::Word("MPI_PROC_NULL")),
            ANY_SOURCE => Some(Value::Word("any")),
            ..0 => Some(Value::Word("invalid")),
            peer => {
                Some(member.and_then(|member| trace.peer(member, peer)).map_or(Value::Word("unknown"), Value::Number))
            }
        };
        let scope = member.map(|member| member.scope);
        let has_tag = peer.is_some() && relation != "root" && scope.is_some_and(|scope| is_communicator(trace, scope));
        let tag = has_tag.then_some(match operation.tag {
            ANY_TAG => Value::Word("any"),
            ..0 => Value::Word("invalid"),
            tag => Value::Number(tag as u32),
        });
        let has_size = operation.role != Role::Probe && (is_transfer || operation.bytes > 0);
        let bytes = known_bytes(operation.bytes).filter(|_| has_size);
        Self { relation, peer, tag, bytes, is_room: relation == "from", scope }
    }
}

/// `None` if unknown, or from a negative count.
#[inline]
pub fn known_bytes(bytes: u64) -> Option<u64> {
    i64::try_from(bytes).is_ok().then_some(bytes)
}

#[inline]
pub fn is_communicator(trace: &Trace, scope: ScopeIndex) -> bool {
    !matches!(trace.scopes[scope as usize].kind, ScopeKind::Window | ScopeKind::File)
}
