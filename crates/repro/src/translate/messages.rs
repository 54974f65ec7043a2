//! Sends, receives and probes. All messages are bytes, so that any type meets any other.

use history::{Kind, Operation, Procedure, Request, Role, Standstill};
use record::log::Mode;
use record::{ANY_SOURCE, ANY_TAG, INVALID, NO_PEER, UNKNOWN_BYTES};

use super::requests::Handle;
use super::{Context, Translator};
use crate::statement::{NOBODY, Statement};

/// More than any library's `MPI_BSEND_OVERHEAD`.
const BSEND_OVERHEAD: u64 = 256;

/// The peer and the tag. `None` if MPI has refused them.
fn envelope(operation: &Operation) -> Option<Statement> {
    if operation.peer == INVALID || operation.tag == INVALID {
        return None;
    }
    let peer = match (operation.peer, operation.matched) {
        (ANY_SOURCE, Some((source, _))) => Statement::new("ANY_WAS(@), ", &[source]),
        (ANY_SOURCE, None) => Statement::new("MPI_ANY_SOURCE, ", &[]),
        (peer, _) => Statement::new("#, ", &[if peer == NO_PEER { NOBODY } else { peer }]),
    };
    Some(match operation.tag {
        _ if operation.is_cancelled => peer.with("UNUSED_TAG, ", &[]),
        ANY_TAG => peer.with("MPI_ANY_TAG, ", &[]),
        tag => peer.with("@, ", &[tag]),
    })
}

impl Translator {
    pub(super) fn message(
        &mut self,
        context: &mut Context,
        procedure: &Procedure,
        operation: &Operation,
    ) -> Option<Statement> {
        if procedure.kind == Kind::Start {
            context.changes.insert("Persistent requests are made anew for each start.");
        }
        let address = envelope(operation)?.then(&self.communicator(context, operation.seat)?);
        let probe = match (procedure.kind, procedure.name.as_str()) {
            (Kind::Probe, "MPI_Iprobe" | "MPI_Improbe") => {
                // Its numbers may come from tables, and so must be evaluated once.
                Statement::new("poll_for(", &[]).then(&address).with(");", &[])
            }
            (Kind::Probe, _) => Statement::new("MPI_Probe(", &[]).then(&address).with(", MPI_STATUS_IGNORE);", &[]),
            (Kind::MatchingProbe, _) => {
                context.ledger.note_message(context.history, self.rank, operation);
                Statement::new("receive_matched(", &[]).then(&address).with(");", &[])
            }
            _ => return self.transfer(context, &procedure.stem, operation),
        };
        Some(probe)
    }

    /// `stem` is that of the procedure, which tells a send's mode unless the operation does.
    pub fn transfer(&mut self, context: &mut Context, stem: &str, operation: &Operation) -> Option<Statement> {
        let address = envelope(operation)?.then(&self.communicator(context, operation.seat)?);
        if operation.is_cancelled && operation.role == Role::Send {
            return None;
        }
        context.ledger.note_message(context.history, self.rank, operation);
        let (handle, bytes) = (self.handle(context, operation, false), context.size(operation.bytes, 1));
        if operation.role != Role::Send {
            let call = match (operation.bytes, handle) {
                (UNKNOWN_BYTES, Handle::Spare) => Statement::new("zeros(LARGEST), LARGEST", &[]),
                (UNKNOWN_BYTES, _) => handle.buffer(bytes).with(", LARGEST", &[]),
                _ => handle.buffer(bytes).with(", @", &[bytes]),
            };
            let call = handle.begin("recv").then(&call).with(", MPI_BYTE, ", &[]).then(&address);
            return Some(
                handle.finish(call.with(if handle == Handle::Blocking { ", MPI_STATUS_IGNORE" } else { "" }, &[])),
            );
        }
        let name = match (stem, operation.mode) {
            ("ssend", _) | (_, Some(Mode::Synchronous)) => "ssend",
            ("bsend", _) | (_, Some(Mode::Buffered)) => {
                self.buffered = self.buffered.saturating_add(bytes as u64 + BSEND_OVERHEAD);
                context.demands.buffered = context.demands.buffered.max(self.buffered);
                "bsend"
            }
            ("rsend", _) | (_, Some(Mode::Ready)) => {
                context.changes.insert("Ready sends are standard sends.");
                "send"
            }
            _ => "send",
        };
        Some(handle.finish(handle.begin(name).with("out, @, MPI_BYTE, ", &[bytes]).then(&address)))
    }

    pub(super) fn exchange(
        &mut self,
        context: &mut Context,
        send: &Operation,
        receive: &Operation,
    ) -> Option<Statement> {
        let (to, from, communicator) = (envelope(send)?, envelope(receive)?, self.communicator(context, send.seat)?);
        [send, receive].into_iter().for_each(|half| context.ledger.note_message(context.history, self.rank, half));
        let call = Statement::new("MPI_Sendrecv(out, @, MPI_BYTE, ", &[context.size(send.bytes, 1)]).then(&to);
        let call = call.with("in, @, MPI_BYTE, ", &[context.size(receive.bytes, 1)]).then(&from);
        Some(call.then(&communicator).with(", MPI_STATUS_IGNORE);", &[]))
    }

    /// A probe that the recording ends in needs a message, and someone must then take that.
    pub(super) fn take_probed(&mut self, context: &mut Context, standstill: &Standstill) {
        let is_taken = self.statements.is_empty() && context.history.procedure(standstill.site).kind != Kind::Probe;
        if let Some(probe) = standstill.operations.first().filter(|first| first.role == Role::Probe && !is_taken) {
            let receive = Operation { role: Role::Receive, request: Request::Blocking, ..probe.clone() };
            let statement = self.transfer(context, "recv", &receive);
            self.statements.extend(statement);
        }
    }
}
