//! The operations behind requests, locks and epochs, found by handle.
//!
//! Several may share a handle: MPI hands out one handle for sends that are already complete, and may
//! reuse one before the thread that completed it has come back to the probe. Chains are therefore
//! ordered, newest first.

use record::segment::{NO_SLOT, OPERATIONS, OperationSlot, SCOPES};
use record::trace::{Role, UNTRACKED};
use record::{Gap, OperationKind};

use super::{Call, Recorder, boxed_array, bucket, role_of};

/// How far one insertion into a full table looks for a send to forget.
const LONGEST_SWEEP: usize = 64;

#[derive(Clone, Copy, Default)]
struct Link {
    newer: u16,
    older: u16,
}

pub struct Requests {
    heads: Box<[u16; OPERATIONS]>,
    /// Vacant slots are chained through `older` too.
    links: Box<[Link; OPERATIONS]>,
    vacant: u16,
    sweep: usize,
    /// How many operations have `NEEDS_STATUS`.
    needing_status: u32,
}

impl Requests {
    pub fn new() -> Self {
        Self { heads: boxed_array(), links: boxed_array(), vacant: NO_SLOT, sweep: 0, needing_status: 0 }
    }

    #[inline(always)]
    fn link(&mut self, slot: u16) -> &mut Link {
        &mut self.links[usize::from(slot) % OPERATIONS]
    }
}

impl Recorder {
    #[inline(always)]
    pub fn operation(&mut self, slot: u16) -> &mut OperationSlot {
        &mut self.tables.operations[usize::from(slot) % OPERATIONS]
    }

    #[inline(always)]
    pub fn newest_serial(&self) -> u64 {
        self.serial
    }

    #[inline(always)]
    pub fn needs_statuses(&self) -> bool {
        self.requests.needing_status > 0
    }

    /// The newest operation with this handle that is not newer than `serial`.
    #[inline(always)]
    pub fn find(&mut self, handle: u64, serial: u64) -> Option<u16> {
        self.find_from(self.requests.heads[bucket(handle, OPERATIONS)], handle, serial)
    }

    #[inline(always)]
    fn find_from(&mut self, mut slot: u16, handle: u64, serial: u64) -> Option<u16> {
        while slot != NO_SLOT {
            let operation = self.operation(slot);
            if operation.handle == handle && operation.serial <= serial {
                return Some(slot);
            }
            slot = self.requests.link(slot).older;
        }
        None
    }

    /// The next older operation with the same handle.
    pub fn find_older(&mut self, slot: u16) -> Option<u16> {
        let (older, handle) = (self.requests.link(slot).older, self.operation(slot).handle);
        self.find_from(older, handle, u64::MAX)
    }

    pub fn require_status(&mut self, slot: u16) {
        if !self.operation(slot).has(OperationSlot::NEEDS_STATUS) {
            self.operation(slot).flags |= OperationSlot::NEEDS_STATUS;
            self.requests.needing_status += 1;
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u16) {
        let operation = self.operation(slot);
        let (handle, scope, needed_status) =
            (operation.handle, operation.scope, operation.has(OperationSlot::NEEDS_STATUS));
        operation.flags = 0;
        self.scopes.references[usize::from(scope) % SCOPES] -= 1;
        let requests = &mut self.requests;
        requests.needing_status -= u32::from(needed_status);
        let Link { newer, older } = *requests.link(slot);
        requests.link(older).newer = newer;
        match newer {
            NO_SLOT => requests.heads[bucket(handle, OPERATIONS)] = older,
            _ => requests.link(newer).older = older,
        }
        requests.link(slot).older = std::mem::replace(&mut requests.vacant, slot);
    }

    /// Makes a slot vacant if it can. Programs often never wait for their sends, whose messages are
    /// counted anyway: so those make room for the rest.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        let used = &mut self.tables.counters.operations;
        if (*used as usize) < OPERATIONS {
            self.requests.vacant = std::mem::replace(used, *used + 1) as u16;
            return;
        }
        for _ in 0..LONGEST_SWEEP {
            self.requests.sweep = self.requests.sweep % (OPERATIONS - 1) + 1;
            let slot = self.requests.sweep as u16;
            let operation = self.operation(slot);
            let kind = OperationKind::from_code(operation.kind);
            let is_send =
                matches!(kind, OperationKind::Send | OperationKind::SynchronousSend | OperationKind::BufferedSend);
            if is_send && operation.flags == OperationSlot::USED {
                return self.remove(slot);
            }
        }
    }
}

impl Call<'_> {
    #[inline(always)]
    pub fn insert(&mut self, handle: u64, operation: OperationSlot) {
        if self.requests.vacant == NO_SLOT {
            self.make_room();
            if self.requests.vacant == NO_SLOT {
                self.segment.note_gap(Gap::Operations);
                self.trace_request(UNTRACKED, &operation);
                return self.doubt(operation.scope);
            }
        }
        let serial = self.next_serial();
        self.scopes.references[usize::from(operation.scope) % SCOPES] += 1;
        let requests = &mut self.requests;
        requests.needing_status += u32::from(operation.has(OperationSlot::NEEDS_STATUS));
        let slot = requests.vacant;
        let older = std::mem::replace(&mut requests.heads[bucket(handle, OPERATIONS)], slot);
        requests.vacant = std::mem::replace(requests.link(slot), Link { newer: NO_SLOT, older }).older;
        requests.link(older).newer = slot;
        *self.operation(slot) =
            OperationSlot { handle, serial, flags: operation.flags | OperationSlot::USED, ..operation };
        self.trace_request(slot, &operation);
    }

    #[inline(always)]
    fn trace_request(&mut self, slot: u16, operation: &OperationSlot) {
        if !operation.has(OperationSlot::PERSISTENT) && role_of(operation.kind) != Role::Mention {
            self.trace(
                #[inline(always)]
                |pen| pen.keep(slot),
            );
        }
    }

    /// Notes that this call has tested the operation in vain.
    #[inline(always)]
    pub fn mark_polled(&mut self, slot: u16) {
        let (last_poll, site) = (self.counters().failed_polls, self.site);
        let operation = self.operation(slot);
        (operation.last_poll, operation.poll_site) = (last_poll, site);
    }
}
