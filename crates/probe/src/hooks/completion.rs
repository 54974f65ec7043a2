//! Waits and tests, and the other ends of a request: cancelling and freeing it.

use record::segment::OperationSlot;
use record::trace::Outcome as End;
use record::{Flow, OperationKind, Wait};

use super::messages::{count, count_received};
use super::{Status, Statuses, handle_behind, result};
use crate::library::{Mpi, element};
use crate::recorder::Call;
use crate::visit::Hook;

/// A failed test marks this many of its requests, taking turns, so that its cost does not grow with them.
const MARKED_PER_POLL: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Wait,
    Test,
    /// Tests without completing.
    Inspect,
}

/// Where a call says which requests have completed.
#[derive(Clone, Copy)]
pub enum Outcome {
    /// With the flag, if it has one.
    All(Option<usize>),
    /// The index.
    Any(usize),
    /// The count and the indices.
    Several(usize, usize),
}

/// The handles of a call that has more than the segment has room for.
pub type Spill = Option<Box<[u64]>>;

pub struct Completion<'a> {
    manner: Manner,
    requests: usize,
    count: usize,
    outcome: Outcome,
    /// MPI overwrites the handles. They are kept in the segment, or here if they do not fit.
    spilled: &'a mut Spill,
    any_active: bool,
    /// Newer operations are other threads', under a handle that this call has given back.
    serial: u64,
    completed: usize,
    pub statuses: Statuses<'a>,
}

impl<'a> Completion<'a> {
    #[inline(always)]
    pub fn new(
        manner: Manner,
        requests: usize,
        count: i32,
        outcome: Outcome,
        spilled: &'a mut Spill,
        statuses: Statuses<'a>,
    ) -> Self {
        let count = if requests == 0 { 0 } else { count.max(0) as usize };
        Self { manner, requests, count, outcome, spilled, any_active: false, serial: 0, completed: 0, statuses }
    }

    #[inline(always)]
    fn saved(&self, call: &mut Call, index: usize) -> u64 {
        saved(call, self.spilled, index)
    }

    #[inline(always)]
    fn mark_polled(&self, call: &mut Call) {
        let polls = call.fail_poll();
        let first = if self.count > MARKED_PER_POLL { record::sketch::mix(polls) as usize % self.count } else { 0 };
        for index in first..first + self.count.min(MARKED_PER_POLL) {
            let request = self.saved(call, if index < self.count { index } else { index - self.count });
            if let Some(slot) = call.find(request, self.serial) {
                call.mark_polled(slot);
            }
        }
    }
}

/// A request's handle as it is now; 0 if there is nothing to wait for.
#[inline(always)]
fn current(mpi: &Mpi, requests: usize, index: usize) -> u64 {
    // SAFETY: the index is below the count that the program gave with the array.
    let request = unsafe { mpi.handle_at(requests, index) };
    if mpi.is_settled(request) { 0 } else { request as u64 }
}

/// A request's handle as it was before the call.
#[inline(always)]
fn saved(call: &mut Call, spilled: &Spill, index: usize) -> u64 {
    call.awaited().get(index).or_else(|| spilled.as_ref()?.get(index)).copied().unwrap_or(0)
}

#[cold]
fn spill(mpi: &Mpi, requests: usize, count: usize) -> Spill {
    Some((0..count).map(|index| current(mpi, requests, index)).collect())
}

/// After a failure some requests may have completed, but the call does not say which took which message.
#[cold]
fn recover(mut call: Call, requests: usize, count: usize, spilled: &Spill, serial: u64) {
    for index in 0..count {
        let request = saved(&mut call, spilled, index);
        let Some(slot) = call.find(request, serial) else { continue };
        let scope = call.operation(slot).scope;
        call.doubt(scope);
        if current(call.mpi, requests, index) != request {
            complete(&mut call, request, serial, None);
        }
    }
}

impl Hook for Completion<'_> {
    fn status(&self) -> Option<usize> {
        Some(self.statuses.address())
    }

    #[inline(always)]
    fn before(&mut self, call: &mut Call) -> Wait {
        let mpi = call.mpi;
        let room = call.awaited();
        let mut all_bits = 0;
        for (index, saved) in room.iter_mut().enumerate().take(self.count) {
            *saved = current(mpi, self.requests, index);
            all_bits |= *saved;
        }
        if self.count > room.len() {
            *self.spilled = spill(mpi, self.requests, self.count);
        }
        self.any_active = all_bits != 0 || self.count > room.len();
        self.serial = call.newest_serial();
        call.thread_slot().awaited_count = self.count as u32;
        if call.needs_statuses() && self.manner != Manner::Inspect {
            self.statuses.require(mpi, if matches!(self.outcome, Outcome::Any(_)) { 1 } else { self.count });
        }
        if self.manner != Manner::Wait {
            return Wait::Poll;
        }
        call.log_plainly();
        if matches!(self.outcome, Outcome::All(_)) { Wait::All } else { Wait::Any }
    }

    #[inline(always)]
    fn inspect(&mut self, _: &Mpi) {
        // MPI_UNDEFINED is negative.
        self.completed = match self.outcome {
            _ if !self.any_active => 0,
            Outcome::All(flag) => self.count * usize::from(flag.is_none_or(|flag| result(flag) != 0)),
            Outcome::Any(index) => usize::from((result(index) as usize) < self.count),
            Outcome::Several(count, _) => result(count).max(0) as usize,
        };
    }

    #[inline(always)]
    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if !succeeded {
            return recover(call.reborrow(), self.requests, self.count, self.spilled, self.serial);
        }
        if self.manner != Manner::Wait && self.completed == 0 {
            return self.mark_polled(call);
        }
        if self.manner == Manner::Inspect {
            return;
        }
        let mut progressed = false;
        for position in 0..self.completed {
            let index = match self.outcome {
                Outcome::All(_) => position,
                Outcome::Any(index) => result(index) as usize,
                // SAFETY: MPI has written that many indices.
                Outcome::Several(_, indices) => (unsafe { element::<i32>(indices, position) }) as usize,
            };
            let (request, status) = (self.saved(call, index), self.statuses.get(call.mpi, position));
            progressed |= request != 0 && complete(call, request, self.serial, status);
        }
        if progressed {
            if self.manner == Manner::Test {
                call.log_plainly();
            }
            call.progress();
        }
    }

    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.manner == Manner::Inspect || self.manner == Manner::Test && self.completed == 0
    }
}

/// Returns whether anything was in progress.
#[inline(always)]
fn complete(call: &mut Call, request: u64, serial: u64, status: Option<Status>) -> bool {
    while let Some(slot) = call.find(request, serial) {
        let operation = *call.operation(slot);
        if operation.has(OperationSlot::IDLE) {
            return false;
        }
        let mut end = End::Done;
        if operation.has(OperationSlot::CANCELLED) {
            end = settle_cancelled(call.reborrow(), slot, status);
        } else if operation.kind == OperationKind::Receive as u8 {
            end = receive(call, &operation, status);
        } else if operation.kind == OperationKind::PartitionedReceive as u8 {
            count(call, &operation, Flow::PartitionsReceived);
        }
        call.trace_end(slot, end);
        if operation.has(OperationSlot::PERSISTENT) {
            call.operation(slot).flags |= OperationSlot::IDLE;
        } else {
            call.remove(slot);
        }
        if !operation.has(OperationSlot::PAIRED) {
            break;
        }
    }
    true
}

#[inline(always)]
fn receive(call: &mut Call, operation: &OperationSlot, status: Option<Status>) -> End {
    let (source, tag) = count_received(call, operation, status);
    if operation.has(OperationSlot::NEEDS_STATUS) { End::Matched(source, tag) } else { End::Done }
}

#[cold]
fn settle_cancelled(mut call: Call, slot: u16, status: Option<Status>) -> End {
    let operation = *call.operation(slot);
    let is_receive = operation.kind == OperationKind::Receive as u8;
    let was_cancelled = status.map(|status| call.mpi.was_cancelled(status.0));
    match was_cancelled {
        Some(false) if is_receive => return receive(&mut call, &operation, status),
        Some(cancelled) if cancelled == is_receive => {}
        // A send that was counted has been taken back, or the outcome is unknown.
        _ => call.doubt(operation.scope),
    }
    // A receive that is cancelled and freed unseen has nearly always taken nothing.
    if was_cancelled.unwrap_or(is_receive) { End::Cancelled } else { End::Done }
}

/// `MPI_Cancel`, with the pointer to its request.
pub struct Cancel(pub usize);

impl Hook for Cancel {
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        if let Some(slot) = handle_behind(call, self.0).and_then(|request| call.find(request, u64::MAX)) {
            call.operation(slot).flags |= OperationSlot::CANCELLED;
            call.require_status(slot);
        }
        Wait::Local
    }
}

/// `MPI_Request_free`, with the pointer to its request.
pub struct FreeRequest(pub usize);

impl Hook for FreeRequest {
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        let Some(request) = handle_behind(call, self.0) else { return Wait::Local };
        if let Some(slot) = call.find(request, u64::MAX) {
            let operation = call.operation(slot);
            operation.flags &= !OperationSlot::PERSISTENT;
            if operation.has(OperationSlot::IDLE) {
                call.remove(slot);
            } else {
                let mut call = call.reborrow();
                if !call.operation(slot).has(OperationSlot::CANCELLED) {
                    call.trace_end(slot, End::Forgotten);
                    call.is_traced = false;
                }
                // A freed receive still takes the next message, so it counts as if it had.
                complete(&mut call, request, u64::MAX, None);
            }
        }
        Wait::Local
    }
}

/// A call that starts something of which only the request is recorded, with the pointer to it.
pub struct OpaqueRequest(pub usize);

impl Hook for OpaqueRequest {
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        Wait::Local
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if succeeded {
            keep_request(call, self.0, opaque(call));
        }
    }
}

pub(super) fn opaque(call: &Call) -> OperationSlot {
    OperationSlot { site: call.site, peer: record::NO_PEER, bytes: record::UNKNOWN_BYTES, ..OperationSlot::default() }
}

/// Files an operation under the request that a call has just returned.
#[inline(always)]
pub(super) fn keep_request(call: &mut Call, request: usize, operation: OperationSlot) {
    match handle_behind(call, request).filter(|&request| !call.mpi.is_settled(request as usize)) {
        Some(request) => call.insert(request, operation),
        None => call.progress(),
    }
}
