//! Who holds the locks of a window. A library may grant a lock only at its first use, so a
//! returned `MPI_Win_lock` proves nothing: these waits are possible, never necessary.

use record::{ANY_SOURCE, Operation, OperationKind};
use rustc_hash::FxHashMap;

use crate::prospect::{RankSets, SetKey};
use crate::{Job, Member, Need, Prospect, Rank, ScopeIndex, Scopes};

pub(crate) struct Holders<'m, 'a> {
    scopes: &'m Scopes<'a>,
    /// Locks for which their ranks are not waiting.
    held: FxHashMap<ScopeIndex, Vec<(Rank, &'a Operation)>>,
}

/// Whether two ranks cannot hold these locks at once.
pub fn conflict(first: &Operation, second: &Operation) -> bool {
    let kinds = [first.kind, second.kind];
    kinds.iter().all(|kind| matches!(kind, OperationKind::SharedLock | OperationKind::ExclusiveLock))
        && kinds.contains(&OperationKind::ExclusiveLock)
        && (first.peer == second.peer || [first.peer, second.peer].contains(&ANY_SOURCE))
}

impl<'m, 'a> Holders<'m, 'a> {
    pub fn new(job: &'a Job, scopes: &'m Scopes<'a>) -> Self {
        let mut held = FxHashMap::<_, Vec<_>>::default();
        for (rank, process) in job.known() {
            for (index, operation) in (0..).zip(&process.recording.operations) {
                let is_lock = matches!(operation.kind, OperationKind::SharedLock | OperationKind::ExclusiveLock);
                let is_awaited = || process.recording.threads.iter().any(|thread| thread.awaited.contains(&index));
                if is_lock
                    && !is_awaited()
                    && let Some(member) = scopes.member(rank, operation.scope)
                {
                    held.entry(member.scope).or_default().push((rank, operation));
                }
            }
        }
        Self { scopes, held }
    }

    pub fn prospect(&self, member: Member, lock: &Operation, sets: &mut RankSets) -> Prospect {
        let key = SetKey::Holders(member.scope, lock.peer, lock.kind == OperationKind::ExclusiveLock);
        let rivals = self.held.get(&member.scope).into_iter().flatten().filter(|(_, other)| conflict(lock, other));
        let holders = sets.shared(key, || rivals.map(|&(rank, _)| rank).collect());
        let parties = self.scopes.peer(member, lock.peer).map(Need::One).unwrap_or_else(|| {
            Need::AllOf(sets.shared(SetKey::Members(member.scope), || self.scopes.get(member.scope).ranks().collect()))
        });
        match sets.get(holders) {
            [] => Prospect::matched(parties),
            [only] if *only == member.rank => Prospect::matched(parties),
            _ => Prospect { parties: Some(parties), ..Prospect::unmatched(Need::AllOf(holders), false) },
        }
    }
}
