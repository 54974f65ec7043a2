//! Collective calls: their place in their scope's sequence, and whose data they need.

use record::segment::{OperationSlot, ScopeSlot};
use record::trace::Role;
use record::{Flow, NO_PEER, Needs, OperationKind, UNKNOWN_BYTES, Wait};

use super::completion::keep_request;
use crate::library::{Mpi, element};
use crate::recorder::Call;
use crate::visit::Hook;

/// Files are pointers even where the other handles are integers.
#[derive(Clone, Copy)]
pub enum Handle {
    File(usize),
    Other(usize),
}

impl Handle {
    #[inline(always)]
    pub(super) fn value(self, mpi: &Mpi) -> usize {
        match self {
            Self::File(file) => file,
            Self::Other(word) => mpi.handle(word),
        }
    }
}

/// An array with a count for each peer.
#[derive(Clone, Copy)]
pub struct Counts {
    array: usize,
    large: bool,
}

impl Counts {
    pub fn new(array: usize, large: bool) -> Self {
        Self { array, large }
    }

    fn get(self, rank: u32) -> i64 {
        // SAFETY: the array is read only where it is significant, and then has a count for each rank.
        unsafe {
            match (self.array, self.large) {
                (0, _) => 0,
                (array, true) => element(array, rank as usize),
                (array, false) => element::<i32>(array, rank as usize).into(),
            }
        }
    }
}

/// How much a rank receives, or else sends. Each ends with its datatype or datatypes.
#[derive(Clone, Copy)]
pub enum Amount {
    Nothing,
    /// The same on all members.
    Agreed(i64, usize),
    Own(i64, usize),
    /// This rank's entry, computed from everyone's data.
    Share(Counts, usize),
    Each(Counts, usize),
    EachTyped(Counts, usize),
}

#[derive(Clone, Copy)]
pub enum Pattern {
    Barrier,
    /// `MPI_Win_fence`, with its assertions.
    Fence(i32),
    /// The library may let it return without hearing from anyone.
    Free,
    /// The root, the amount at the root and the amount elsewhere.
    FromRoot(i32, Amount, Amount),
    ToRoot(i32, Amount, Amount),
    FromAll(Amount),
    Prefix(Amount),
    Neighbours(Amount),
}

pub struct Collective {
    handle: Handle,
    pattern: Pattern,
    request: Option<usize>,
    persistent: bool,
    pub(super) operation: OperationSlot,
}

impl Collective {
    #[inline(always)]
    pub fn new(handle: Handle, pattern: Pattern) -> Self {
        Self { handle, pattern, request: None, persistent: false, operation: OperationSlot::default() }
    }

    #[inline(always)]
    pub fn through(self, request: usize) -> Self {
        Self { request: Some(request), ..self }
    }

    #[inline(always)]
    pub fn persistent(self, request: usize) -> Self {
        Self { persistent: true, ..self.through(request) }
    }

    /// The root, the amount that is significant here, and whose data that amount is.
    #[inline(always)]
    fn role(&self, mpi: &Mpi, scope: &ScopeSlot) -> (i32, Amount, Needs) {
        match self.pattern {
            Pattern::Fence(assertions) if assertions & mpi.abi.mode_noprecede != 0 => {
                (NO_PEER, Amount::Nothing, Needs::Nobody)
            }
            Pattern::Barrier | Pattern::Fence(_) => (NO_PEER, Amount::Nothing, Needs::Everyone),
            Pattern::Free => (NO_PEER, Amount::Nothing, Needs::Nobody),
            Pattern::FromAll(amount) => (NO_PEER, amount, Needs::Everyone),
            Pattern::Prefix(amount) => (NO_PEER, amount, Needs::LowerRanks),
            Pattern::Neighbours(amount) => (NO_PEER, amount, Needs::Neighbours),
            Pattern::FromRoot(root, at_root, elsewhere) | Pattern::ToRoot(root, at_root, elsewhere) => {
                let is_root = if scope.remote_size > 0 { root == mpi.abi.root } else { root as u32 == scope.rank };
                let root = if root == mpi.abi.root { NO_PEER } else { mpi.peer(root, scope.peers()) };
                match (self.pattern, is_root) {
                    (_, false) if root < 0 => (root, Amount::Nothing, Needs::Nobody),
                    (Pattern::FromRoot(..), true) => (root, at_root, Needs::Nobody),
                    (Pattern::FromRoot(..), false) => (root, elsewhere, Needs::Root),
                    (_, true) => (root, at_root, Needs::Everyone),
                    (_, false) => (root, elsewhere, Needs::Nobody),
                }
            }
        }
    }
}

/// The size on which all members must agree, and whether data surely comes from each source.
#[inline(always)]
fn measure(call: &mut Call, amount: Amount, slot: u16) -> (u64, bool) {
    let is_some = |bytes| bytes != 0 && bytes != UNKNOWN_BYTES;
    let scope = call.scope(slot);
    let (rank, inter) = (scope.rank, scope.remote_size > 0);
    let mut others = (0..scope.peers()).filter(|&peer| inter || peer != rank);
    let flows = match amount {
        Amount::Nothing => false,
        Amount::Agreed(count, datatype) => {
            let bytes = call.bytes(count, datatype);
            return (if inter { UNKNOWN_BYTES } else { bytes }, is_some(bytes));
        }
        Amount::Own(count, datatype) => is_some(call.bytes(count, datatype)),
        Amount::Share(counts, datatype) => is_some(call.bytes(counts.get(rank), datatype)),
        Amount::Each(counts, datatype) => others.all(|peer| counts.get(peer) > 0) && is_some(call.bytes(1, datatype)),
        Amount::EachTyped(counts, datatypes) => {
            let mpi = call.mpi;
            // SAFETY: the array has a datatype for each rank.
            let datatype = |peer| unsafe { mpi.handle_at(datatypes, peer as usize) };
            datatypes != 0 && others.all(|peer| counts.get(peer) > 0 && is_some(call.bytes(1, datatype(peer))))
        }
    };
    (UNKNOWN_BYTES, flows)
}

/// The bytes of an amount on which the members need not agree.
#[inline(never)]
fn volume(mut call: Call, amount: Amount, slot: u16) -> u64 {
    let (mpi, rank, peers) = (call.mpi, call.scope(slot).rank, 0..call.scope(slot).peers());
    match amount {
        Amount::Nothing | Amount::EachTyped(_, 0) => UNKNOWN_BYTES,
        Amount::Agreed(count, datatype) | Amount::Own(count, datatype) => call.bytes(count, datatype),
        Amount::Share(counts, datatype) => call.bytes(counts.get(rank), datatype),
        Amount::Each(counts, datatype) => {
            call.bytes(peers.map(|peer| counts.get(peer)).fold(0, i64::saturating_add), datatype)
        }
        Amount::EachTyped(counts, datatypes) => {
            // SAFETY: the array has a datatype for each rank.
            let bytes = |peer| call.bytes(counts.get(peer), unsafe { mpi.handle_at(datatypes, peer as usize) });
            peers.filter(|&peer| counts.get(peer) > 0).map(bytes).fold(0, u64::saturating_add)
        }
    }
}

impl Hook for Collective {
    #[inline(always)]
    fn before(&mut self, call: &mut Call) -> Wait {
        let (mpi, site) = (call.mpi, call.site);
        let route = call.route(self.handle.value(mpi), Flow::Collectives, 0, site.into());
        let (root, amount, needs) = self.role(mpi, call.scope(route.scope));
        let (bytes, flows) = match self.pattern {
            Pattern::Barrier | Pattern::Fence(_) => (UNKNOWN_BYTES, true),
            _ => measure(call, amount, route.scope),
        };
        // The two groups of an intercommunicator name the root differently.
        let agreed_root = if call.scope(route.scope).remote_size > 0 { NO_PEER } else { root };
        call.count(route, Flow::Collectives, site, bytes);
        call.log(route.id, root, 0, bytes);
        self.operation = OperationSlot {
            ordinal: call.count_collective(route.scope, agreed_root, bytes),
            bytes,
            peer: root,
            site,
            scope: route.scope,
            kind: OperationKind::Collective as u8,
            needs: if flows { needs } else { Needs::Nobody } as u8,
            ..OperationSlot::default()
        };
        if call.is_traced {
            let bytes = if bytes == UNKNOWN_BYTES { volume(call.reborrow(), amount, route.scope) } else { bytes };
            let needs = if self.persistent { Needs::Nobody as u8 } else { self.operation.needs };
            call.trace_operation(Role::Collective, &OperationSlot { bytes, needs, ..self.operation });
        }
        // A persistent collective's set-up moves no data, but libraries may synchronise in it.
        match (self.request, self.persistent) {
            (Some(_), false) => return Wait::Local,
            (Some(_), true) => call.block_on(OperationSlot { needs: Needs::Nobody as u8, ..self.operation }),
            (None, _) => call.block_on(self.operation),
        }
        Wait::All
    }

    #[inline(always)]
    fn after(&mut self, call: &mut Call, succeeded: bool) {
        match self.request {
            _ if !succeeded => call.doubt(self.operation.scope),
            Some(request) => {
                let flags = if self.persistent { OperationSlot::PERSISTENT | OperationSlot::IDLE } else { 0 };
                keep_request(call, request, OperationSlot { flags, ..self.operation });
            }
            None => call.progress(),
        }
    }
}
