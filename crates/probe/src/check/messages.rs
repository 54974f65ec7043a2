//! Sends, receives and probes, and the buffer for buffered sends.

use record::log::{Action, BLOCKING, Envelope, Found, Mode, Outcome, Request, Signature};
use record::{ANY_SOURCE, ANY_TAG, FaultKind, Gravity, NO_PEER, NO_SCOPE, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use super::Checker;
use super::buffers::{FlightId, Role};
use super::datatypes::Footprint;
use super::plan::Plan;
use super::scopes::Scope;
use super::spec::{Given, Name};
use crate::hooks::Status;
use crate::library::Mpi;

/// `MPI_BUFFER_AUTOMATIC` lies this close to zero.
const SENTINELS: usize = 16;

#[derive(Default)]
pub struct Messages {
    /// The log's number for each message that a matching probe has taken, and that probe's site.
    claimed: FxHashMap<usize, (Request, u16)>,
    /// The process's buffer for buffered sends: its size, and where it was attached.
    attached: Option<(i64, u16, Option<FlightId>)>,
    /// Buffers that MPI sizes itself, or that belong to a communicator or session.
    has_other_buffers: bool,
}

pub fn is_wild(envelope: &Envelope) -> bool {
    envelope.peer == ANY_SOURCE || envelope.tag == ANY_TAG
}

/// What a status says of a receive; `None` if there is no status, or MPI has left it unfilled.
pub fn found(mpi: &Mpi, envelope: &Envelope, status: usize, unseen: bool) -> Option<Found> {
    if !is_wild(envelope) {
        return Some(Found { source: envelope.peer, tag: envelope.tag, unseen });
    }
    let (source, tag) = (status != 0).then(|| Status(status).source_and_tag(mpi))?;
    let fits = |sought, got| got >= 0 && (sought < 0 || sought == got);
    (fits(envelope.peer, source) && fits(envelope.tag, tag)).then_some(Found { source, tag, unseen })
}

impl Checker {
    /// With the peer `NO_PEER` for `MPI_PROC_NULL`.
    fn envelope(&mut self, call: &Given, scope: Option<&Scope>, peer: Name, tag: Name) -> Option<Envelope> {
        let (abi, is_receive) = (&call.mpi.abi, peer == Name::Source && call.spec.stem != "Precv");
        let peer = match call.int(peer) {
            rank if rank == abi.proc_null => NO_PEER,
            rank if rank == abi.any_source && is_receive => ANY_SOURCE,
            rank => self.rank(call, peer, rank.into(), scope.map_or(i32::MAX as u32, Scope::peers))? as i32,
        };
        let tag = self.tag(call, call.either(&[tag, Name::Tag]), is_receive)?;
        Some(Envelope { scope: scope.map_or(NO_SCOPE, |scope| scope.id), peer, tag })
    }

    pub(super) fn plan_message(&mut self, call: &Given) -> Option<Plan> {
        let scope = self.scope_in_use(call);
        let mut plan = Plan { is_void: true, ..Plan::on(scope.as_deref()) };
        let sides = [
            (Name::Dest, Name::Sendtag, [Name::Sendbuf, Name::Sendcount, Name::Sendtype]),
            (Name::Source, Name::Recvtag, [Name::Recvbuf, Name::Recvcount, Name::Recvtype]),
        ];
        for (peer, tag, names) in sides.into_iter().filter(|(peer, ..)| call.has(*peer)) {
            let [buffer, count, datatype] =
                if call.has(Name::Buf) { [Name::Buf, Name::Count, Name::Datatype] } else { names };
            let envelope = self.envelope(call, scope.as_deref(), peer, tag)?;
            let data = self.data(call, count, datatype)?;
            if envelope.peer == NO_PEER {
                continue;
            }
            plan.is_void = false;
            if call.has(Name::Partitions) {
                // The program fills and reads a partitioned buffer while it is in flight.
                self.log.unlogged(call.site);
                if self.watch.is_some() {
                    let role = if peer == Name::Source { Role::Written } else { Role::Read };
                    self.add_data(call, &mut plan, buffer, &data, role);
                    plan.partition = plan.regions.pop();
                }
                continue;
            }
            let signature = data.signature();
            if peer == Name::Source {
                // A call that replaces its buffer has only one.
                plan.regions.retain(|_| buffer != Name::Buf);
                self.add_data(call, &mut plan, buffer, &data, Role::Written);
                plan.add_step(Action::Receive { envelope, data: signature, request: BLOCKING });
                continue;
            }
            let mode = match call.spec.stem {
                "Ssend" => Mode::Synchronous,
                "Bsend" => Mode::Buffered,
                "Rsend" => Mode::Ready,
                _ => Mode::Standard,
            };
            self.add_data(call, &mut plan, buffer, &data, Role::Read);
            plan.add_step(Action::Send { envelope, mode, data: signature, request: BLOCKING });
            plan.buffered = (mode == Mode::Buffered).then_some(signature.bytes);
        }
        Some(plan)
    }

    pub(super) fn plan_probe(&mut self, call: &Given) -> Option<Plan> {
        let scope = self.scope_in_use(call);
        let envelope = self.envelope(call, scope.as_deref(), Name::Source, Name::Tag)?;
        let sought = Some(envelope).filter(|envelope| envelope.scope != NO_SCOPE && envelope.peer != NO_PEER);
        Some(Plan { sought, ..Plan::on(scope.as_deref()) })
    }

    #[inline(never)]
    pub(super) fn after_probe(&mut self, call: &Given, plan: &Plan, status: usize) {
        let flag = call.result(Name::Flag);
        let Some(envelope) = plan.sought.filter(|_| flag != Some(0)) else { return };
        let (polled, unseen) = (flag.is_some(), call.ignores_status());
        let Some(found) = found(call.mpi, &envelope, status, unseen) else {
            return self.log.doubt(call.site, plan.scope);
        };
        let Some(message) = call.handles(Name::Message, 1).next() else {
            return self.log.step(call.site, Action::Probe { envelope, found, polled });
        };
        let (request, data) = (self.log.take_request(), Signature { pattern: 0, bytes: UNKNOWN_BYTES });
        self.log.step(call.site, Action::Receive { envelope, data, request });
        self.log.complete(
            call.site,
            request,
            if is_wild(&envelope) { Outcome::Took(found) } else { Outcome::Done },
            polled,
        );
        self.messages.claimed.insert(message, (request, call.site));
    }

    pub(super) fn plan_claim(&mut self, call: &Given) -> Option<Plan> {
        let data = self.data(call, Name::Count, Name::Datatype)?;
        let mut plan = Plan { accepts: data.signature(), ..Plan::default() };
        // The message from MPI_PROC_NULL needs no buffer.
        if call.address(Name::Buf) != 0 {
            self.add_data(call, &mut plan, Name::Buf, &data, Role::Written);
        }
        Some(plan)
    }

    #[inline(never)]
    pub(super) fn before_claim(&mut self, call: &Given, plan: &Plan) {
        let message = call.handles(Name::Message, 1).next();
        if let Some((request, _)) = message.and_then(|message| self.messages.claimed.remove(&message)) {
            self.log.step(call.site, Action::Accept { request, data: plan.accepts });
            self.log.free_request(request);
        }
    }

    pub(super) fn report_claims(&mut self) {
        for &(_, site) in self.messages.claimed.values() {
            let message = || "took a message that no MPI_Mrecv or MPI_Imrecv received before MPI ended".into();
            self.faults.raise_error(FaultKind::UnfinishedRequest, site, message);
        }
    }

    pub(super) fn plan_attachment(&mut self, call: &Given) -> Option<Plan> {
        let mut plan = Plan::default();
        if call.spec.stem == "Buffer_attach" && !is_automatic(call) {
            self.add_region(call, &mut plan, Name::Buffer, Footprint::block(call.number(Name::Size)), None, Role::Lent);
            plan.lingers = true;
        }
        Some(plan)
    }

    #[inline(never)]
    pub(super) fn before_attachment(&mut self, call: &Given) {
        if let Some((_, site, _)) = self.messages.attached.filter(|_| call.spec.stem == "Buffer_attach") {
            self.faults.raise(FaultKind::BsendBuffer, Gravity::Certain, call.site, |fault| {
                fault.message = "attaches a second buffer, but a process can have only one".into();
                fault.parties.push((site.into(), "the first, which is not detached".into()));
            });
        }
    }

    #[inline(never)]
    pub(super) fn after_attachment(&mut self, call: &Given, flight: Option<FlightId>) {
        match call.spec.stem {
            "Buffer_attach" if !is_automatic(call) => {
                self.messages.attached = Some((call.number(Name::Size), call.site, flight));
            }
            "Buffer_detach" => {
                let flight = self.messages.attached.take().and_then(|(.., flight)| flight);
                flight.into_iter().for_each(|flight| self.land(flight, Some(call.site)));
            }
            _ => self.messages.has_other_buffers = true,
        }
    }

    /// How much of the buffer earlier messages still hold, only MPI knows.
    #[inline(never)]
    pub(super) fn check_buffered_send(&mut self, site: u16, bytes: u64) {
        if self.messages.has_other_buffers {
            return;
        }
        let Some((size, attached_at, _)) = self.messages.attached else {
            let message = || "sends in buffered mode, but no buffer is attached".into();
            return self.faults.raise_error(FaultKind::BsendBuffer, site, message);
        };
        let needed = bytes.saturating_add(self.constants.bsend_overhead as u64);
        let gravity = match size as u64 {
            _ if bytes == UNKNOWN_BYTES => return,
            size if bytes > size => Gravity::Certain,
            size if needed > size => Gravity::Probable,
            _ => Gravity::Hunch,
        };
        let complete = |fault: &mut record::Fault| {
            let lack = if gravity == Gravity::Hunch { "earlier messages fill its" } else { "it has only" };
            fault.message = format!(
                "needs {needed} bytes of the attached buffer, MPI_BSEND_OVERHEAD included, but {lack} {size} bytes"
            );
            fault.parties.push((attached_at.into(), "attached here".into()));
        };
        match gravity {
            Gravity::Hunch => self.faults.note(FaultKind::BsendBuffer, gravity, site, complete),
            _ => self.faults.raise(FaultKind::BsendBuffer, gravity, site, complete),
        }
    }
}

fn is_automatic(call: &Given) -> bool {
    let address = call.address(Name::Buffer);
    address != 0 && address.wrapping_add(SENTINELS) < 2 * SENTINELS
}
