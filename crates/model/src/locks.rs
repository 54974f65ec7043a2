//! Who holds the locks of a window. A library may grant a lock only at its first use, so a
//! returned `MPI_Win_lock` proves nothing: these waits are possible, never necessary.

use record::{ANY_SOURCE, Operation, OperationKind};
use rustc_hash::FxHashMap;

use crate::prospect::{RankSets, SetKey};
use crate::{Job, Member, Need, Prospect, Rank, ScopeIndex, Scopes};

/// Each lock is listed under its target, and again under `None`.
type Listing = (ScopeIndex, OperationKind, Option<i32>);

pub(crate) struct Holders<'m, 'a> {
    scopes: &'m Scopes<'a>,
    /// Locks for which their ranks are not waiting.
    held: FxHashMap<Listing, Vec<(Rank, &'a Operation)>>,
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
                    for target in [Some(operation.peer), None] {
                        held.entry((member.scope, operation.kind, target)).or_default().push((rank, operation));
                    }
                }
            }
        }
        Self { scopes, held }
    }

    pub fn prospect(&self, member: Member, lock: &Operation, sets: &mut RankSets) -> Prospect {
        let is_exclusive = lock.kind == OperationKind::ExclusiveLock;
        let kinds = [OperationKind::ExclusiveLock].into_iter().chain(is_exclusive.then_some(OperationKind::SharedLock));
        let targets: &[_] = if lock.peer == ANY_SOURCE { &[None] } else { &[Some(lock.peer), Some(ANY_SOURCE)] };
        let lists = kinds
            .flat_map(|kind| targets.iter().filter_map(move |&target| self.held.get(&(member.scope, kind, target))));
        let members = Need::AllOf(sets.members(self.scopes, member));
        let key = SetKey::Holders(member.scope, lock.peer, is_exclusive);
        if !sets.has(key) && !sets.affords(lists.clone().map(Vec::len).sum()) {
            return Prospect::unclear(members);
        }
        let rivals = lists.flatten().filter(|(_, other)| conflict(lock, other));
        let holders = sets.shared(key, || rivals.map(|&(rank, _)| rank).collect());
        let parties = self.scopes.peer(member, lock.peer).map_or(members, Need::One);
        match sets.get(holders) {
            [] => Prospect::matched(parties),
            [only] if *only == member.rank => Prospect::matched(parties),
            _ => Prospect { parties: Some(parties), ..Prospect::unmatched(Need::AllOf(holders), false) },
        }
    }
}
