//! Sends and receives, blocking or not.

use record::segment::{NO_SLOT, OperationSlot};
use record::trace::Role;
use record::{ANY_SOURCE, ANY_TAG, Flow, INVALID, NO_PEER, OperationKind, Wait};

use super::{Status, Statuses, handle_behind};
use crate::recorder::{Call, Recorder, Route};
use crate::visit::Hook;

#[derive(Clone, Copy)]
pub struct Message {
    pub(super) count: i64,
    pub(super) datatype: usize,
    pub(super) peer: i32,
    pub(super) tag: i32,
    pub(super) comm: usize,
}

impl Message {
    #[inline(always)]
    pub fn new(count: i64, datatype: usize, peer: i32, tag: i32, comm: usize) -> Self {
        Self { count, datatype, peer, tag, comm }
    }

    /// Adds the call to the history, and describes its operation.
    #[inline(always)]
    pub(super) fn log(&self, call: &mut Call, kind: OperationKind, flow: Flow) -> OperationSlot {
        let (route, type_size) = call.typed_route(self.comm, flow, self.peer, self.tag, self.datatype);
        let bytes = type_size.saturating_mul(self.count as u64);
        call.log(route.id, route.peer, route.tag, bytes);
        OperationSlot { bytes, ..operation(call, kind, route) }
    }
}

#[inline(always)]
pub(super) fn operation(call: &Call, kind: OperationKind, route: Route) -> OperationSlot {
    let Route { peer, tag, scope, channel, .. } = route;
    let is_wild = kind == OperationKind::Receive && (peer == ANY_SOURCE || tag == ANY_TAG);
    let flags = if is_wild { OperationSlot::NEEDS_STATUS } else { 0 };
    OperationSlot { peer, tag, scope, channel, flags, site: call.site, kind: kind as u8, ..OperationSlot::default() }
}

/// Counts the operation's message, and returns its place in its channel.
#[inline(always)]
pub(super) fn count(call: &mut Call, operation: &OperationSlot, flow: Flow) -> u64 {
    let OperationSlot { peer, tag, scope, channel, site, bytes, .. } = *operation;
    call.count(Route { id: 0, peer, tag, scope, channel }, flow, site, bytes)
}

/// Counts the message that a receive has taken, and returns its source and tag.
#[inline(always)]
pub(super) fn count_received(call: &mut Call, operation: &OperationSlot, status: Option<Status>) -> (i32, i32) {
    let (mut peer, mut tag) = (operation.peer, operation.tag);
    if operation.channel == NO_SLOT && peer != NO_PEER && (peer == ANY_SOURCE || tag == ANY_TAG) {
        (peer, tag) = matched(call.reborrow(), operation.scope, status);
    }
    count(call, &OperationSlot { peer, tag, ..*operation }, Flow::Received);
    (peer, tag)
}

#[inline(never)]
fn matched(mut call: Call, scope: u16, status: Option<Status>) -> (i32, i32) {
    let peers = call.scope(scope).peers();
    let found = status.map(|status| status.source_and_tag(call.mpi));
    found.filter(|&(source, tag)| (source as u32) < peers && tag >= 0).unwrap_or_else(|| {
        call.doubt(scope);
        (INVALID, INVALID)
    })
}

/// A failed call may or may not have moved its message, unless it was never counted.
#[cold]
fn failed(recorder: &mut Recorder, scope: u16, peer: i32, tag: i32) {
    if peer != INVALID && tag != INVALID {
        recorder.doubt(scope);
    }
}

/// A send, a receive or both.
pub struct Transfer<'a> {
    outgoing: Option<(OperationKind, Message)>,
    incoming: Option<Message>,
    /// Where a nonblocking call puts its request.
    request: Option<usize>,
    send: OperationSlot,
    receive: OperationSlot,
    pub statuses: Statuses<'a>,
}

impl<'a> Transfer<'a> {
    #[inline(always)]
    fn new(outgoing: Option<(OperationKind, Message)>, incoming: Option<Message>, statuses: Statuses<'a>) -> Self {
        Self {
            outgoing,
            incoming,
            request: None,
            send: OperationSlot::default(),
            receive: OperationSlot::default(),
            statuses,
        }
    }

    #[inline(always)]
    pub fn send(kind: OperationKind, message: Message) -> Self {
        Self::new(Some((kind, message)), None, Statuses::none())
    }

    #[inline(always)]
    pub fn receive(message: Message, statuses: Statuses<'a>) -> Self {
        Self::new(None, Some(message), statuses)
    }

    #[inline(always)]
    pub fn exchange(outgoing: Message, incoming: Message, statuses: Statuses<'a>) -> Self {
        Self::new(Some((OperationKind::Send, outgoing)), Some(incoming), statuses)
    }

    #[inline(always)]
    pub fn through(self, request: usize) -> Self {
        Self { request: Some(request), ..self }
    }

    #[inline(always)]
    fn keep(&mut self, call: &mut Call, request: u64) {
        let settled = call.mpi.is_settled(request as usize);
        if self.incoming.is_some() {
            // MPICH leaves the status of an `MPI_Isendrecv` unfilled.
            let unknowable = (settled || self.outgoing.is_some()) && self.receive.has(OperationSlot::NEEDS_STATUS);
            if unknowable && self.receive.peer != NO_PEER {
                call.doubt(self.receive.scope);
            }
            if settled {
                count(call, &self.receive, Flow::Received);
            } else {
                call.insert(request, self.receive);
            }
        }
        if settled {
            call.progress();
        } else if self.outgoing.is_some() {
            let flags = if self.incoming.is_some() { OperationSlot::PAIRED } else { 0 };
            call.insert(request, OperationSlot { flags, ..self.send });
        }
    }
}

impl Hook for Transfer<'_> {
    fn status(&self) -> Option<usize> {
        Some(self.statuses.address())
    }

    #[inline(always)]
    fn before(&mut self, call: &mut Call) -> Wait {
        if let Some((kind, message)) = self.outgoing {
            self.send = message.log(call, kind, Flow::Sent);
            call.trace_operation(Role::Send, &self.send);
            self.send.ordinal = count(call, &self.send, Flow::Sent);
        }
        if let Some(message) = self.incoming {
            self.receive = message.log(call, OperationKind::Receive, Flow::Received);
            call.trace_operation(Role::Receive, &self.receive);
            if self.receive.has(OperationSlot::NEEDS_STATUS) {
                self.statuses.require(call.mpi, 1);
            }
        }
        if self.request.is_some() {
            return Wait::Local;
        }
        if self.outgoing.is_some() && self.send.peer != NO_PEER {
            call.block_on(self.send);
        }
        if self.incoming.is_some() && self.receive.peer != NO_PEER {
            call.block_on(self.receive);
        }
        Wait::All
    }

    #[inline(always)]
    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if !succeeded {
            // A receive that is sound has taken its message all the same, which was too long.
            if self.incoming.is_none() || self.receive.bytes == record::UNKNOWN_BYTES {
                call.trace(|pen| pen.matched(INVALID, INVALID));
            }
            failed(call, self.send.scope, self.send.peer, self.send.tag);
            failed(call, self.receive.scope, self.receive.peer, self.receive.tag);
        } else if let Some(request) = self.request {
            if let Some(request) = handle_behind(call, request) {
                self.keep(call, request);
            }
        } else {
            if self.incoming.is_some() {
                let status = self.statuses.get(call.mpi, 0);
                let (source, tag) = count_received(call, &self.receive, status);
                if self.receive.has(OperationSlot::NEEDS_STATUS) {
                    call.trace(|pen| pen.matched(source, tag));
                }
            }
            call.progress();
        }
    }
}
