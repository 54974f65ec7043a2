//! Persistent and partitioned requests.

use record::segment::OperationSlot;
use record::trace::Role;
use record::{Flow, OperationKind, Wait};

use super::messages::count;
use super::{Message, handle_behind, result};
use crate::library::Mpi;
use crate::recorder::{Call, role_of};
use crate::visit::Hook;

/// `MPI_Send_init` and its kin.
pub struct Persist {
    kind: OperationKind,
    message: Message,
    partitions: i32,
    request: usize,
    operation: OperationSlot,
}

impl Persist {
    pub fn new(kind: OperationKind, message: Message, partitions: i32, request: usize) -> Self {
        Self { kind, message, partitions, request, operation: OperationSlot::default() }
    }
}

impl Hook for Persist {
    fn before(&mut self, call: &mut Call) -> Wait {
        let flow = match self.kind {
            OperationKind::Receive => Flow::Received,
            OperationKind::PartitionedSend => Flow::PartitionsSent,
            OperationKind::PartitionedReceive => Flow::PartitionsReceived,
            _ => Flow::Sent,
        };
        let whole = Message { count: self.message.count.saturating_mul(self.partitions.into()), ..self.message };
        self.operation = whole.log(call, self.kind, flow);
        call.trace_operation(Role::Mention, &OperationSlot { bytes: record::UNKNOWN_BYTES, ..self.operation });
        self.operation.flags |= OperationSlot::PERSISTENT | OperationSlot::IDLE;
        if self.kind == OperationKind::PartitionedSend {
            self.operation.round = self.partitions as u32;
        }
        Wait::Local
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if let Some(request) = handle_behind(call, self.request).filter(|_| succeeded) {
            call.insert(request, self.operation);
        }
    }
}

/// `MPI_Start` and `MPI_Startall`.
pub struct Start {
    requests: usize,
    count: usize,
    /// Open MPI may swap a request that is still in use for a new one, so the slots are kept.
    slots: smallvec::SmallVec<[u16; 32]>,
}

impl Start {
    #[inline(always)]
    pub fn new(requests: usize, count: i32) -> Self {
        Self {
            requests,
            count: if requests == 0 { 0 } else { count.max(0) as usize },
            slots: smallvec::SmallVec::new(),
        }
    }

    #[inline(always)]
    fn request(&self, call: &Call, index: usize) -> u64 {
        // SAFETY: the array holds `count` requests.
        unsafe { call.mpi.handle_at(self.requests, index) as u64 }
    }
}

impl Hook for Start {
    #[inline(always)]
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        for index in 0..self.count {
            let request = self.request(call, index);
            let slot = call.find(request, u64::MAX);
            self.slots.push(slot.unwrap_or_default());
            if let Some(slot) = slot {
                start(call, slot);
            }
        }
        Wait::Local
    }

    #[inline(always)]
    fn after(&mut self, call: &mut Call, succeeded: bool) {
        for (index, &slot) in self.slots.iter().enumerate().filter(|&(_, &slot)| slot != 0) {
            let (request, operation) = (self.request(call, index), call.operation(slot));
            if !succeeded {
                let scope = operation.scope;
                call.doubt(scope);
            } else if operation.handle != request && operation.has(OperationSlot::USED) {
                let operation = *operation;
                call.remove(slot);
                call.insert(request, operation);
            }
        }
    }
}

#[inline(always)]
fn start(call: &mut Call, slot: u16) {
    let (serial, template) = (call.next_serial(), *call.operation(slot));
    let ordinal = match OperationKind::from_code(template.kind) {
        OperationKind::Send | OperationKind::SynchronousSend | OperationKind::BufferedSend => {
            count(call, &template, Flow::Sent)
        }
        OperationKind::PartitionedSend if template.round == 0 => {
            count(call, &template, Flow::PartitionsSent);
            0
        }
        OperationKind::PartitionedSend => template.round.into(),
        OperationKind::Collective => {
            call.operation(slot).round = template.round.wrapping_add(1).max(1);
            template.ordinal
        }
        _ => 0,
    };
    match role_of(template.kind) {
        Role::Collective => {
            call.trace_operation(Role::Round, &OperationSlot { tag: template.ordinal as i32, ..template })
        }
        role => call.trace_operation(role, &template),
    }
    call.trace(|pen| pen.keep(slot));
    let operation = call.operation(slot);
    (operation.serial, operation.ordinal) = (serial, ordinal);
    operation.flags &= !(OperationSlot::IDLE | OperationSlot::CANCELLED);
}

/// `MPI_Pready` and its kin: the request, and how many partitions become ready.
pub struct Ready(pub usize, pub i64);

impl Hook for Ready {
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        let request = call.mpi.handle(self.0) as u64;
        if let Some(slot) = call.find(request, u64::MAX).filter(|&slot| call.operation(slot).ordinal > 0) {
            let operation = call.operation(slot);
            operation.ordinal = operation.ordinal.saturating_sub(self.1.max(0) as u64);
            if let operation @ OperationSlot { ordinal: 0, .. } = *operation {
                count(call, &operation, Flow::PartitionsSent);
            }
        }
        Wait::Local
    }
}

/// `MPI_Parrived`.
pub struct Arrived {
    request: usize,
    flag: usize,
    arrived: bool,
}

impl Arrived {
    pub fn new(request: usize, flag: usize) -> Self {
        Self { request, flag, arrived: false }
    }
}

impl Hook for Arrived {
    fn before(&mut self, _: &mut Call) -> Wait {
        Wait::Poll
    }

    fn inspect(&mut self, _: &Mpi) {
        self.arrived = result(self.flag) != 0;
    }

    fn after(&mut self, call: &mut Call, _: bool) {
        let request = call.mpi.handle(self.request) as u64;
        if let Some(slot) = call.find(request, u64::MAX).filter(|_| !self.arrived) {
            call.fail_poll();
            call.mark_polled(slot);
        }
    }

    fn is_idle(&self) -> bool {
        true
    }
}
