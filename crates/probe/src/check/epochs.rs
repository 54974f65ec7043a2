//! One-sided epochs: fences, post-start-complete-wait, and locks.

use record::log::{Action, BLOCKING, Envelope, Epoch, Mode, Outcome, Signature};
use record::{ANY_SOURCE, COMPLETE_TAG, FaultKind, Gravity, NO_SCOPE, POST_TAG, ScopeId};
use rustc_hash::FxHashMap;

use super::collectives::bare;
use super::constructors::term;
use super::plan::Plan;
use super::spec::{Form, Given, Name};
use super::{Answer, Checker};
use crate::library::Group;

/// Each with the site that opened it.
#[derive(Default)]
pub struct Epochs {
    /// The last fence, and whether it has ruled out accesses after it.
    fence: Option<(u16, bool)>,
    /// An access that only a fence can complete.
    fenced_access: Option<u16>,
    /// A lock under which there was an access since the last fence.
    locked_access: Option<u16>,
    /// With the group's sorted ranks, if they are known.
    start: Option<(u16, Option<Vec<u32>>)>,
    post: Option<(u16, Option<Vec<u32>>)>,
    /// By target, or `ANY_SOURCE` for all.
    locks: FxHashMap<i32, (u16, Epoch)>,
}

/// What is wrong, and the call that has a part in it.
type Objection = (&'static str, Option<(u16, &'static str)>);

/// The ranks in the window of the group that a post or start names.
pub fn members(call: &Given) -> Option<Vec<u32>> {
    let mut ranks = Group::of_window(call.handle(Name::Win))?.ranks_of(call.handle(Name::Group), u32::MAX)?;
    ranks.sort_unstable();
    Some(ranks)
}

/// `ANY_SOURCE` for a call that means all.
fn target(call: &Given) -> i32 {
    call.get(Name::Rank).map_or(ANY_SOURCE, |rank| rank as i32)
}

impl Epochs {
    pub fn lock_on(&self, target: i32) -> Option<(u16, Epoch)> {
        let any = || self.locks.values().next().filter(|_| target == ANY_SOURCE);
        self.locks.get(&target).or_else(|| self.locks.get(&ANY_SOURCE)).or_else(any).copied()
    }

    /// An access epoch that rules out opening one of another kind.
    fn open_access(&self, target: i32, counts_fences: bool) -> Option<(u16, &'static str)> {
        let lock = self.lock_on(target).map(|(site, _)| (site, "locked here, and not unlocked"));
        let start = self.start.as_ref().map(|(site, _)| (*site, "started here, and not completed"));
        let fenced =
            self.fenced_access.filter(|_| counts_fences).map(|site| (site, "no fence has completed this access"));
        lock.or(start).or(fenced)
    }

    fn objection(&self, call: &Given, precedes_nothing: bool) -> Option<Objection> {
        let posted = self.post.as_ref().map(|(site, _)| (*site, "posted here, and not waited for"));
        let nested =
            |open: Option<_>| open.map(|open| ("opens an epoch while another is open on the window", Some(open)));
        match call.spec.stem {
            "Win_fence" => nested(self.open_access(ANY_SOURCE, false).or(posted)).or_else(|| {
                let site = self.fenced_access.filter(|_| precedes_nothing)?;
                Some(("asserts MPI_MODE_NOPRECEDE, but has an access to complete", Some((site, "the access"))))
            }),
            "Win_free" => {
                Some(("frees a window on which an epoch is open", Some(self.open_access(ANY_SOURCE, true).or(posted)?)))
            }
            "Win_lock" | "Win_lock_all" | "Win_start" => nested(self.open_access(target(call), true)),
            "Win_post" => nested(posted),
            "Win_unlock" | "Win_unlock_all" if !self.locks.contains_key(&target(call)) => {
                let other = self.lock_on(ANY_SOURCE).map(|(site, _)| (site, "this is another lock"));
                Some(("releases a lock that the rank does not hold", other))
            }
            "Win_complete" if self.start.is_none() => Some(("has no MPI_Win_start before it", None)),
            "Win_wait" | "Win_test" if self.post.is_none() => Some(("has no MPI_Win_post before it", None)),
            stem if stem.starts_with("Win_flush") && self.lock_on(target(call)).is_none() => {
                Some(("is called without a lock on its target", None))
            }
            _ => None,
        }
    }
}

impl Checker {
    fn object(&mut self, call: &Given, (message, party): Objection) {
        self.faults.raise(FaultKind::EpochMisuse, Gravity::Certain, call.site, |fault| {
            fault.message = message.into();
            fault.parties.extend(party.map(|(site, label)| (site.into(), label.into())));
        });
    }

    fn asserts(&self, call: &Given, name: &str) -> bool {
        self.constants.assertion_names(call.int(Name::Assert)).any(|asserted| asserted == name)
    }

    pub(super) fn plan_epoch_call(&mut self, call: &Given) -> Option<Plan> {
        let scope = self.scope_in_use(call);
        let mut plan = Plan::on(scope.as_deref());
        let (assertions, lock) = (call.int(Name::Assert), call.int(Name::LockType));
        self.require(call, assertions & !self.constants.assertions.iter().sum::<i32>() == 0, || {
            format!("was given {assertions} as `assert`, which is no combination of MPI_MODE_ assertions")
        })?;
        let is_lock =
            !call.has(Name::LockType) || [call.mpi.abi.lock_exclusive, self.constants.lock_shared].contains(&lock);
        self.require(call, is_lock, || {
            format!("was given {lock} as `lock_type`, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE")
        })?;
        plan.is_void = call.get(Name::Rank) == Some(call.mpi.abi.proc_null.into());
        if let (Some(rank), Some(scope), false) = (call.get(Name::Rank), &scope, plan.is_void) {
            self.rank(call, Name::Rank, rank, scope.size)?;
        }
        let mut step = bare(call);
        match call.spec.stem {
            "Win_fence" => {
                let agreed = ["MPI_MODE_NOPRECEDE", "MPI_MODE_NOSUCCEED"];
                step.terms =
                    agreed.map(|name| term(name, if self.asserts(call, name) { "set" } else { "not set" })).into();
            }
            "Win_free" => {}
            _ => return Some(plan),
        }
        plan.add_collective(step);
        Some(plan)
    }

    /// `None` if the window is unknown or no epoch is open.
    pub(super) fn epoch_of_access(&mut self, call: &Given) -> Option<Epoch> {
        let target = call.int(Name::TargetRank);
        let epochs = &mut self.windows.by_handle.get_mut(&call.handle(Name::Win))?.epochs;
        let objection = match (epochs.lock_on(target), &epochs.start, epochs.fence) {
            (Some((site, epoch)), ..) => {
                epochs.locked_access = Some(site);
                return Some(epoch);
            }
            _ if call.spec.form == Form::Nonblocking => ("returns a request, so it needs a lock on its target", None),
            (_, Some((site, Some(group))), _) if group.binary_search(&(target as u32)).is_err() => {
                ("names a target outside the group of its epoch", Some((*site, "the group is given here")))
            }
            (_, Some(_), _) => return Some(Epoch::Active),
            _ if !epochs.locks.is_empty() => (
                "names a target that the rank has not locked",
                epochs.lock_on(ANY_SOURCE).map(|(site, _)| (site, "this locks another")),
            ),
            (.., Some((_, false))) => {
                epochs.fenced_access = Some(call.site);
                return Some(Epoch::Active);
            }
            (.., Some((site, true))) => ("is outside any epoch", Some((site, "asserts MPI_MODE_NOSUCCEED"))),
            _ => ("is outside any epoch: no fence, MPI_Win_start or lock has opened one", None),
        };
        self.object(call, objection);
        None
    }

    #[inline(never)]
    pub(super) fn before_epoch_call(&mut self, call: &Given, answer: Option<&Answer>) {
        let (stem, precedes_nothing) = (call.spec.stem, self.asserts(call, "MPI_MODE_NOPRECEDE"));
        let Some(window) = self.windows.by_handle.get_mut(&call.handle(Name::Win)) else { return };
        let (scope, objection) = (window.scope, window.epochs.objection(call, precedes_nothing));
        let group = |epoch: &Option<(u16, Option<Vec<u32>>)>| {
            epoch.as_ref().map_or(Some(Vec::new()), |(_, group)| group.clone())
        };
        let enclosed = match (window.epochs.fence, window.epochs.locked_access) {
            (Some((fence, false)), Some(lock)) if stem == "Win_fence" && !precedes_nothing && objection.is_none() => {
                Some((fence, lock))
            }
            _ => None,
        };
        let notices = match stem {
            "Win_post" | "Win_start" => Some((named_group(answer), POST_TAG)),
            "Win_complete" => Some((group(&window.epochs.start), COMPLETE_TAG)),
            "Win_wait" => Some((group(&window.epochs.post), COMPLETE_TAG)),
            _ => None,
        };
        // Ahead of the call, after which other ranks may write a buffer that lies in a window.
        let completes = matches!(stem, "Win_fence" | "Win_complete");
        if completes || stem.starts_with("Win_unlock") || stem.starts_with("Win_flush") {
            let flights = match target(call) {
                ANY_SOURCE => window.flights.drain().flat_map(|(_, flights)| flights).collect(),
                target => window.flights.remove(&(target as u32)).unwrap_or_default(),
            };
            flights.into_iter().for_each(|flight| self.land(flight, Some(call.site)));
        }
        objection.into_iter().for_each(|objection| self.object(call, objection));
        // By the standard's letter, two fences with any access between them are an epoch. Libraries let it pass.
        if let Some((fence, lock)) = enclosed {
            self.faults.note(FaultKind::EpochMisuse, Gravity::Probable, lock, |fault| {
                fault.message = "opens an epoch within the one that two fences enclose".into();
                fault.parties.push((fence.into(), "opens an epoch, unless it asserts MPI_MODE_NOSUCCEED".into()));
                fault.parties.push((call.site.into(), "closes it".into()));
            });
        }
        if completes && scope != NO_SCOPE {
            self.log.step(call.site, Action::Flush { scope, target: ANY_SOURCE, locally: false });
        }
        if let Some((group, tag)) = notices {
            self.log_notices(call, scope, group, tag);
        }
    }

    fn log_notices(&mut self, call: &Given, scope: ScopeId, group: Option<Vec<u32>>, tag: i32) {
        let Some(group) = group.filter(|_| scope != NO_SCOPE) else { return self.log.doubt(call.site, scope) };
        for peer in group {
            let (envelope, data) = (Envelope { scope, peer: peer as i32, tag }, Signature::default());
            let request = if call.has(Name::Flag) { self.log.take_request() } else { BLOCKING };
            let action = match call.spec.stem {
                "Win_post" | "Win_complete" => Action::Send { envelope, mode: Mode::Buffered, data, request },
                _ => Action::Receive { envelope, data, request },
            };
            self.log.step(call.site, action);
            if request != BLOCKING {
                self.log.complete(call.site, request, Outcome::Done, true);
                self.log.free_request(request);
            }
        }
    }

    #[inline(never)]
    pub(super) fn after_epoch_call(&mut self, call: &Given, answer: Option<&Answer>) {
        let (stem, site, is_last) = (call.spec.stem, call.site, self.asserts(call, "MPI_MODE_NOSUCCEED"));
        let Some(window) = self.windows.by_handle.get_mut(&call.handle(Name::Win)) else { return };
        let (scope, epochs) = (window.scope, &mut window.epochs);
        match stem {
            "Win_fence" => {
                (epochs.fence, epochs.fenced_access, epochs.locked_access) = (Some((site, is_last)), None, None)
            }
            "Win_start" => epochs.start = Some((site, named_group(answer))),
            "Win_post" => epochs.post = Some((site, named_group(answer))),
            "Win_complete" => epochs.start = None,
            "Win_wait" => epochs.post = None,
            "Win_test" if call.result(Name::Flag) != Some(0) => {
                if let Some((_, group)) = epochs.post.take() {
                    self.log_notices(call, scope, group, COMPLETE_TAG);
                }
            }
            "Win_lock" | "Win_lock_all" => {
                let is_exclusive = call.get(Name::LockType) == Some(call.mpi.abi.lock_exclusive.into());
                epochs
                    .locks
                    .insert(target(call), (site, if is_exclusive { Epoch::ExclusiveLock } else { Epoch::SharedLock }));
            }
            "Win_unlock" | "Win_unlock_all" => drop(epochs.locks.remove(&target(call))),
            _ => {}
        }
        if scope != NO_SCOPE && (stem.starts_with("Win_unlock") || stem.starts_with("Win_flush")) {
            self.log.step(site, Action::Flush { scope, target: target(call), locally: stem.contains("local") });
        }
    }
}

fn named_group(answer: Option<&Answer>) -> Option<Vec<u32>> {
    match answer {
        Some(Answer::Members(ranks)) => Some(ranks.clone()),
        _ => None,
    }
}
