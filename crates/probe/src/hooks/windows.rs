//! One-sided epochs. Locks are operations that last until their unlock. Post, start, complete and
//! wait are recorded as the notices that they exchange.

use record::segment::{EPOCH_HANDLE, OperationSlot};
use record::trace::Role;
use record::{ANY_SOURCE, COMPLETE_TAG, Flow, OperationKind, POST_TAG, UNKNOWN_BYTES, Wait};

use super::completion::{keep_request, opaque};
use super::messages::{count, operation};
use super::result;
use crate::library::{Group, Mpi};
use crate::recorder::{Call, Route};
use crate::visit::Hook;

/// In place of a lock's target, these name a window's access and exposure epochs.
const ACCESS: i32 = -10;
const EXPOSURE: i32 = -11;

/// A target of `None` stands for all.
#[derive(Clone, Copy)]
pub enum Step {
    /// The lock type and the target.
    Lock(Option<i32>, Option<i32>),
    Unlock(Option<i32>),
    /// A transfer or flush: the target, and the pointer to the request if there is one.
    Access(Option<i32>, Option<usize>),
    /// With the group.
    Post(usize),
    Start(usize),
    Complete,
    /// With the flag of `MPI_Win_test`.
    Wait(Option<usize>),
}

pub struct WindowCall {
    window: usize,
    step: Step,
    route: Route,
    /// The members of a post's or start's group, as ranks of the window.
    group: Option<Vec<u32>>,
    done: bool,
}

impl WindowCall {
    pub fn new(window: usize, step: Step) -> Self {
        Self { window, step, route: Route::default(), group: None, done: false }
    }

    fn epoch(&self, target: i32) -> u64 {
        EPOCH_HANDLE | u64::from(self.route.scope) << 32 | u64::from(target as u32)
    }

    fn slots(&self, call: &mut Call, target: i32) -> Vec<u16> {
        let newest = call.find(self.epoch(target), u64::MAX);
        std::iter::successors(newest, |&slot| call.find_older(slot)).collect()
    }

    fn notice(&self, call: &Call, kind: OperationKind, peer: i32, tag: i32) -> OperationSlot {
        OperationSlot { bytes: UNKNOWN_BYTES, ..operation(call, kind, Route { peer, tag, ..self.route }) }
    }

    /// Expects a notice from each member of the group.
    fn open(&self, call: &mut Call, epoch: i32, kind: OperationKind, tag: i32) {
        let Some(group) = &self.group else { return call.doubt(self.route.scope) };
        for &peer in group {
            call.insert(self.epoch(epoch), self.notice(call, kind, peer as i32, tag));
        }
    }

    /// Sends a notice to each rank from which the epoch expects one.
    fn notify(&self, call: &mut Call, epoch: i32, tag: i32) {
        for slot in self.slots(call, epoch) {
            let peer = call.operation(slot).peer;
            count(call, &self.notice(call, OperationKind::Send, peer, tag), Flow::Sent);
        }
    }

    fn close(&self, call: &mut Call, epoch: i32) {
        while let Some(slot) = call.find(self.epoch(epoch), u64::MAX) {
            let operation = *call.operation(slot);
            if matches!(epoch, ACCESS | EXPOSURE) {
                count(call, &operation, Flow::Received);
            }
            call.remove(slot);
        }
    }
}

impl Hook for WindowCall {
    fn prepare(&mut self, mpi: &Mpi) {
        if let Step::Post(group) | Step::Start(group) = self.step {
            self.group =
                Group::of_window(mpi.handle(self.window)).and_then(|all| all.ranks_of(mpi.handle(group), u32::MAX));
        }
    }

    fn before(&mut self, call: &mut Call) -> Wait {
        let target = match self.step {
            Step::Lock(_, target) | Step::Unlock(target) | Step::Access(target, _) => {
                target.unwrap_or(call.mpi.abi.any_source)
            }
            _ => call.mpi.abi.proc_null,
        };
        self.route = call.envelope(call.mpi.handle(self.window), target, 0);
        let target = self.route.peer;
        if matches!(self.step, Step::Wait(Some(_))) {
            return Wait::Poll;
        }
        call.log(self.route.id, target, 0, UNKNOWN_BYTES);
        call.trace_operation(Role::Mention, &self.notice(call, OperationKind::Opaque, target, 0));
        match self.step {
            Step::Lock(lock_type, _) => {
                let exclusive = lock_type == Some(call.mpi.abi.lock_exclusive);
                let kind = if exclusive { OperationKind::ExclusiveLock } else { OperationKind::SharedLock };
                call.insert(self.epoch(target), self.notice(call, kind, target, 0));
                call.block_on_handles(&[self.epoch(target)]);
            }
            Step::Unlock(_) => call.block_on_handles(&[self.epoch(target)]),
            // Libraries may put off taking a lock, or waiting for a post, until the first access.
            Step::Access(..) => call.block_on_handles(&[target, ANY_SOURCE, ACCESS].map(|epoch| self.epoch(epoch))),
            Step::Post(_) => {
                self.open(call, EXPOSURE, OperationKind::Receive, COMPLETE_TAG);
                self.notify(call, EXPOSURE, POST_TAG);
                return Wait::Local;
            }
            Step::Start(_) => {
                self.open(call, ACCESS, OperationKind::AwaitPost, POST_TAG);
                call.block_on_handles(&[self.epoch(ACCESS)]);
            }
            Step::Complete => {
                self.notify(call, ACCESS, COMPLETE_TAG);
                call.block_on_handles(&[self.epoch(ACCESS)]);
            }
            Step::Wait(_) => call.block_on_handles(&[self.epoch(EXPOSURE)]),
        }
        Wait::All
    }

    fn inspect(&mut self, _: &Mpi) {
        self.done = !matches!(self.step, Step::Wait(Some(flag)) if result(flag) == 0);
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        match self.step {
            Step::Lock(..) if !succeeded => self.close(call, self.route.peer),
            Step::Access(..) if !succeeded => {}
            _ if !succeeded => call.doubt(self.route.scope),
            Step::Wait(_) if !self.done => {
                call.fail_poll();
                return self.slots(call, EXPOSURE).into_iter().for_each(|slot| call.mark_polled(slot));
            }
            Step::Wait(_) => self.close(call, EXPOSURE),
            Step::Complete => self.close(call, ACCESS),
            Step::Unlock(_) => self.close(call, self.route.peer),
            Step::Access(_, Some(request)) => return keep_request(call, request, opaque(call)),
            _ => {}
        }
        call.progress();
    }

    fn is_idle(&self) -> bool {
        matches!(self.step, Step::Wait(Some(_))) && !self.done
    }
}
