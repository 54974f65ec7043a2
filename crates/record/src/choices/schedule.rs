//! What the ranks are told to do about their choices.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SiteKey;

/// Holds a [`Staging`].
pub const STAGE_VARIABLE: &str = "MPISCOPE_STAGE";

/// A freedom that the standard gives every library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// A blocking send in standard mode waits for its receive.
    Sends,
    /// So does a nonblocking or persistent one.
    NonblockingSends,
    /// A blocking collective call waits for all members.
    Collectives,
    /// Half of the ranks are slow.
    LateRanks,
    /// Single calls are slow.
    LateMessages,
    /// A wildcard takes another message than the first to come.
    Matches,
    /// Requests complete late, and in another order.
    Completions,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Sends,
        Self::NonblockingSends,
        Self::Collectives,
        Self::LateRanks,
        Self::LateMessages,
        Self::Matches,
        Self::Completions,
    ];

    pub fn words(self) -> &'static str {
        match self {
            Self::Sends => "unbuffered sends",
            Self::NonblockingSends => "unbuffered nonblocking sends",
            Self::Collectives => "synchronising collectives",
            Self::LateRanks => "delayed ranks",
            Self::LateMessages => "delayed messages",
            Self::Matches => "other wildcard matches",
            Self::Completions => "late and reordered completions",
        }
    }
}

/// One run's perturbation. A list that is `None` stands for all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub seed: u64,
    pub kinds: Vec<Kind>,
    /// Of `MPI_COMM_WORLD`.
    pub ranks: Option<Vec<u32>>,
    pub sites: Option<Vec<SiteKey>>,
    /// All members must agree on a barrier, wherever they call from. So for [`Kind::Collectives`] these names of
    /// procedures count, and neither ranks nor sites.
    pub collectives: Option<Vec<String>>,
    /// Receivers, each with a sender whose message `check` says would make a difference.
    pub rivals: Vec<(u32, u32)>,
}

impl Schedule {
    pub fn has(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    pub fn covers(&self, rank: u32, site: SiteKey) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(&rank))
            && self.sites.as_ref().is_none_or(|sites| sites.contains(&site))
    }

    pub fn synchronises(&self, procedure: &str) -> bool {
        self.has(Kind::Collectives)
            && self.collectives.as_ref().is_none_or(|names| names.iter().any(|name| name == procedure))
    }
}

/// By default choices are only recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Staging {
    pub schedule: Schedule,
    /// Ranks follow a script, and wait this long for an outcome that it names.
    pub patience: Option<Duration>,
}

/// Hexadecimal digits pass through every launcher.
impl std::fmt::Display for Staging {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        postcard::to_allocvec(self).unwrap_or_default().iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

impl FromStr for Staging {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..text.len()).step_by(2).map(byte).collect();
        bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()).ok_or("it is not one of this version of mpiscope")
    }
}
