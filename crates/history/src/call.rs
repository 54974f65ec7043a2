//! A call, in the terms that a trace, a call log and the recent calls have in common.

use std::rc::Rc;

use record::log::{Basic, Collective};
use record::{ANY_SOURCE, ANY_TAG, NO_PEER, UNKNOWN_BYTES};
use timeline::{Member, ScopeIndex, SiteIndex};

/// A call that starts several requests comes once for each. Failed polls and local questions do not come.
#[derive(Clone)]
pub struct Call {
    pub site: SiteIndex,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Begin(Operation),
    /// A blocking send and receive in one.
    Exchange(Operation, Operation),
    /// A wait, a test or `MPI_Request_free`, with the requests that it is known to have ended.
    End(Vec<u32>),
    /// A constructor: its collective call on the parent, if it has one, and what this rank got.
    Create(Operation, Option<Seat>),
    Free(Option<Seat>),
}

/// A rank's place in a communicator, window or file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seat {
    pub scope: ScopeIndex,
    pub rank: u32,
    pub group: u8,
}

impl From<&Member> for Seat {
    fn from(member: &Member) -> Self {
        Self { scope: member.scope, rank: member.rank, group: member.group }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Send,
    Receive,
    Probe,
    Collective,
    /// Such as a one-sided access.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Blocking,
    /// Numbers are used again.
    Numbered(u32),
    /// The record does not say which call ends it.
    Untracked,
}

#[derive(Clone)]
pub struct Operation {
    pub role: Role,
    pub seat: Option<Seat>,
    /// The destination, source or root as it was passed, with the stand-ins of [`ANY_SOURCE`] and its kin.
    pub peer: i32,
    pub tag: i32,
    /// A receive's room; for a collective, what one member gets from one other. May be [`UNKNOWN_BYTES`].
    pub bytes: u64,
    pub request: Request,
    /// The source and tag that a wildcard took.
    pub matched: Option<(i32, i32)>,
    pub is_cancelled: bool,
    /// Its request is numbered, and no call ends it.
    pub is_left_open: bool,
    /// Only a call log has the rest. The type is known where all the data is of one.
    pub datatype: Option<Rc<Basic>>,
    pub mode: Option<record::log::Mode>,
    pub collective: Option<Rc<Collective>>,
}

impl Operation {
    pub fn new(role: Role, seat: Option<Seat>) -> Self {
        Self {
            role,
            seat,
            peer: NO_PEER,
            tag: 0,
            bytes: UNKNOWN_BYTES,
            request: Request::Blocking,
            matched: None,
            is_cancelled: false,
            is_left_open: false,
            datatype: None,
            mode: None,
            collective: None,
        }
    }

    pub fn is_message(&self) -> bool {
        matches!(self.role, Role::Send | Role::Receive | Role::Probe)
    }

    pub fn is_wild(&self) -> bool {
        matches!(self.role, Role::Receive | Role::Probe) && (self.peer == ANY_SOURCE || self.tag == ANY_TAG)
    }

    /// The peer and tag, with what is known of a wildcard's match.
    pub fn envelope(&self) -> (i32, i32) {
        self.matched.unwrap_or((self.peer, self.tag))
    }

    /// Such as `MPI_SUM`.
    pub fn reduction(&self) -> Option<&str> {
        let mut terms = self.collective.as_ref()?.terms.iter();
        terms.find(|(name, _)| name == "operation").map(|(_, value)| value.as_str())
    }
}

/// The wait or the polling loop that a rank was in when its recording ended.
pub struct Standstill {
    pub site: SiteIndex,
    /// One of the operations would do.
    pub needs_one: bool,
    pub is_polling: bool,
    pub operations: Vec<Operation>,
}
