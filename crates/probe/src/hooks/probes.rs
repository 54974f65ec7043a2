//! Probes, and the receives of messages that a matching probe has claimed.

use record::segment::{NO_SLOT, OperationSlot};
use record::trace::Role;
use record::{Flow, NO_PEER, OperationKind, UNKNOWN_BYTES, Wait};

use super::messages::{count_received, operation};
use super::{Message, Statuses, handle_behind, result};
use crate::library::Mpi;
use crate::recorder::{Call, Route};
use crate::visit::Hook;

pub struct Peek<'a> {
    message: Message,
    /// Where a nonblocking probe says whether it found one.
    flag: Option<usize>,
    /// Where a matching probe puts the message.
    claim: Option<usize>,
    found: bool,
    route: Route,
    pub statuses: Statuses<'a>,
}

impl<'a> Peek<'a> {
    #[inline(always)]
    pub fn new(message: Message, flag: Option<usize>, claim: Option<usize>, statuses: Statuses<'a>) -> Self {
        Self { message, flag, claim, found: false, route: Route::default(), statuses }
    }

    /// A matching probe takes its message out of the channel, as a receive does.
    #[inline(always)]
    fn role(&self) -> Role {
        if self.claim.is_some() { Role::Receive } else { Role::Probe }
    }

    #[inline(always)]
    fn operation(&self, call: &Call) -> OperationSlot {
        OperationSlot { bytes: UNKNOWN_BYTES, ..operation(call, OperationKind::Probe, self.route) }
    }
}

impl Hook for Peek<'_> {
    fn status(&self) -> Option<usize> {
        Some(self.statuses.address())
    }

    #[inline(always)]
    fn before(&mut self, call: &mut Call) -> Wait {
        let Message { comm, peer, tag, .. } = self.message;
        self.route = call.route(comm, Flow::Received, peer, tag);
        if self.claim.is_some() || call.is_traced {
            self.statuses.require(call.mpi, 1);
        }
        if self.flag.is_some() {
            return Wait::Poll;
        }
        call.log(self.route.id, self.route.peer, self.route.tag, UNKNOWN_BYTES);
        call.trace_operation(self.role(), &self.operation(call));
        call.block_on(self.operation(call));
        Wait::All
    }

    #[inline(always)]
    fn inspect(&mut self, _: &Mpi) {
        self.found = self.flag.is_none_or(|flag| result(flag) != 0);
    }

    #[inline(always)]
    fn after(&mut self, call: &mut Call, _: bool) {
        let sought = self.operation(call);
        if !self.found {
            return call.poll_in_vain(sought);
        }
        if self.flag.is_some() {
            call.log(self.route.id, sought.peer, sought.tag, UNKNOWN_BYTES);
            call.trace_operation(self.role(), &sought);
        }
        if let Some(status) = self.statuses.get(call.mpi, 0).filter(|_| call.is_traced && sought.peer != NO_PEER) {
            let (source, tag) = status.source_and_tag(call.mpi);
            call.trace(|pen| pen.matched(source, tag));
        }
        let claimed = self.claim.and_then(|claim| handle_behind(call, claim));
        if let Some(message) = claimed.filter(|_| sought.peer != NO_PEER) {
            // No other receive can take it now.
            let status = self.statuses.get(call.mpi, 0);
            let (peer, tag) = count_received(call, &sought, status);
            call.insert(
                message,
                OperationSlot { peer, tag, kind: OperationKind::ClaimedReceive as u8, channel: NO_SLOT, ..sought },
            );
        }
    }

    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.flag.is_some() && !self.found
    }
}

/// `MPI_Mrecv` and `MPI_Imrecv`.
pub struct Claim {
    message: usize,
    request: Option<usize>,
    receive: OperationSlot,
}

impl Claim {
    pub fn new(message: usize, request: Option<usize>) -> Self {
        Self { message, request, receive: OperationSlot::default() }
    }
}

impl Hook for Claim {
    fn before(&mut self, call: &mut Call) -> Wait {
        let claimed = handle_behind(call, self.message).and_then(|message| call.find(message, u64::MAX));
        let Some(slot) = claimed else {
            call.log_plainly();
            return Wait::Local;
        };
        self.receive = OperationSlot { site: call.site, ..*call.operation(slot) };
        call.remove(slot);
        let scope = call.scope(self.receive.scope).id;
        call.log(scope, self.receive.peer, self.receive.tag, UNKNOWN_BYTES);
        call.trace_operation(Role::Mention, &self.receive);
        if self.request.is_some() {
            return Wait::Local;
        }
        call.block_on(self.receive);
        Wait::All
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        let request = self.request.filter(|_| succeeded).and_then(|request| handle_behind(call, request));
        match request.filter(|&request| !call.mpi.is_settled(request as usize)) {
            Some(request) => call.insert(request, self.receive),
            None => call.progress(),
        }
    }
}
