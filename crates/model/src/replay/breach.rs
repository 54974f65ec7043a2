//! What the replay has found.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use record::log::{Action, Signature};
use rustc_hash::{FxHashSet, FxHasher};

use super::{Clash, Party};
use crate::Rank;

/// The same lines on many ranks yield a breach each, so this is far more than a reader would want.
const MOST_BREACHES: usize = 1 << 16;
/// Of a long cycle, this many parties are kept.
const MOST_PARTIES: usize = 64;
/// A failed call excuses only breaches among this many of the latest.
const RECENT: usize = 256;

/// Each says which parties its breach has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The receiver and the sender.
    Message(Clash),
    /// The sender and the receiver.
    EarlyReadySend,
    /// For these three: a member that differs, and one of the majority.
    Procedures,
    Roots,
    Term(String),
    /// The receiver and the sender, in a collective call.
    Amounts {
        clash: Clash,
        sent: Signature,
        expected: Signature,
    },
    /// A member that made a collective call, and one that finalized without.
    Absence,
    /// A cycle, in order, from the rank that the run's library let go on.
    Hazard,
    /// The wildcard, the send that it took, the rival send, and the receive that took that.
    Race(Risk),
    /// The origin.
    OutOfWindow {
        owner: Rank,
        range: Range<i64>,
        bytes: u64,
        unit: u32,
    },
    /// The origin of an access to a dynamic window.
    Unattached {
        owner: Rank,
        range: Range<i64>,
    },
    /// Two origins.
    Conflict {
        owner: Rank,
        range: Range<i64>,
    },
}

/// What would follow if a wildcard took the rival message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Risk {
    /// The receive that needs the rival cannot take the other, which is stranded.
    Deadlock,
    /// The other way round: the run hangs, and would not have.
    Lost,
    Mismatch(Clash),
    UnknownSender,
}

#[derive(Clone, Debug)]
pub struct Breach {
    pub kind: Kind,
    pub parties: Vec<Party>,
    /// It rests on no assumption about how another run would go.
    pub is_sure: bool,
}

/// The first of each kind between the same ranks and sites.
#[derive(Default)]
pub struct Breaches {
    found: Vec<Breach>,
    seen: FxHashSet<u64>,
}

fn key(kind: &Kind, parties: &[&Party]) -> u64 {
    let mut hasher = FxHasher::default();
    std::mem::discriminant(kind).hash(&mut hasher);
    match kind {
        Kind::Message(clash) | Kind::Amounts { clash, .. } => {
            (std::mem::discriminant(clash), clash.is_harmless()).hash(&mut hasher)
        }
        Kind::Race(risk) => std::mem::discriminant(risk).hash(&mut hasher),
        _ => {}
    }
    // A wildcard has many pairs of senders.
    for (index, party) in parties.iter().take(MOST_PARTIES).enumerate() {
        (party.call.step.site, (index == 0 || !matches!(kind, Kind::Race(_))).then_some(party.rank)).hash(&mut hasher);
    }
    hasher.finish()
}

impl Breaches {
    pub(super) fn is_new(&self, kind: &Kind, parties: &[&Party]) -> bool {
        self.found.len() < MOST_BREACHES && !self.seen.contains(&key(kind, parties))
    }

    /// A call has failed and its program goes on, so it may have meant to provoke that.
    pub(super) fn excuse_truncations(&mut self, receiver: Rank, scope: record::ScopeId) {
        for breach in self.found.iter_mut().rev().take(RECENT) {
            let is_there =
                matches!(breach.parties[0].action(), Action::Receive { envelope, .. } if envelope.scope == scope);
            breach.is_sure &= !(is_there
                && breach.parties[0].rank == receiver
                && matches!(breach.kind, Kind::Message(Clash::Sizes { .. })));
        }
    }

    pub(super) fn add(&mut self, kind: Kind, parties: &[&Party], is_sure: bool) {
        if self.found.len() < MOST_BREACHES && self.seen.insert(key(&kind, parties)) {
            self.found.push(Breach {
                kind,
                parties: parties.iter().take(MOST_PARTIES).copied().cloned().collect(),
                is_sure,
            });
        }
    }
}

impl std::ops::Deref for Breaches {
    type Target = [Breach];

    fn deref(&self) -> &[Breach] {
        &self.found
    }
}
