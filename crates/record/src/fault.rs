//! What `check` finds wrong within one rank.

use serde::{Deserialize, Serialize};

use crate::SiteId;

/// One bug at one site, however often the rank has passed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub gravity: Gravity,
    pub response: Response,
    pub site: SiteId,
    /// Continues the name of the site's procedure: "was given the tag -5, ...".
    pub message: String,
    /// The other calls that have a part in it, each with a label.
    pub parties: Vec<(SiteId, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FaultKind {
    InvalidCount,
    InvalidArgument,
    InvalidOperation,
    InvalidHandle,
    OutsideMpi,
    ThreadLevel,
    UnfinishedRequest,
    RequestMisuse,
    Leak,
    BufferOverlap,
    BufferModified,
    BsendBuffer,
    EpochMisuse,
    AccessMismatch,
    WindowMemory,
    FileMisuse,
    ToolGap,
}

/// How sure the probe is. Any fault is an error once its call has ended the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Gravity {
    /// Worth a word only if MPI objects too.
    Hunch,
    Probable,
    /// It breaks the standard.
    Certain,
}

/// What MPI made of the faulty call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Response {
    /// It has not returned.
    Awaited,
    /// It returned an error each time, which the program may have meant to provoke.
    Refused,
    /// It let the call pass, or the fault came to light afterwards.
    Accepted,
}

impl Fault {
    pub fn new(kind: FaultKind, gravity: Gravity, site: SiteId, message: String) -> Self {
        Self { kind, gravity, response: Response::Accepted, site, message, parties: Vec::new() }
    }
}
