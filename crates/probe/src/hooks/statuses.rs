//! A call's status argument. Where the program ignores it and the recording needs it, to learn whom a
//! wildcard matched, the probe passes its own.

use mpi_api::abi::LARGEST_STATUS;

use crate::library::{Mpi, element};

type Room = std::mem::MaybeUninit<[u64; LARGEST_STATUS / 8]>;

/// The probe's own statuses. They lie outside the hook, whose address MPI must not get.
pub struct StatusRoom {
    one: Room,
    many: Option<Box<[Room]>>,
}

impl StatusRoom {
    #[inline(always)]
    pub fn new() -> Self {
        Self { one: Room::uninit(), many: None }
    }

    #[inline(always)]
    fn address_for(&mut self, count: usize) -> usize {
        let first = if count > 1 { self.grow(count) } else { &raw mut self.one };
        first.expose_provenance()
    }

    #[inline(never)]
    fn grow(&mut self, count: usize) -> *mut Room {
        self.many.insert(vec![Room::zeroed(); count].into()).as_mut_ptr()
    }
}

pub struct Statuses<'a> {
    address: usize,
    /// `None` if the call has no such argument.
    room: Option<&'a mut StatusRoom>,
}

/// A status that MPI has filled.
#[derive(Clone, Copy)]
pub struct Status(pub usize);

impl<'a> Statuses<'a> {
    #[inline(always)]
    pub fn new(given: usize, room: &'a mut StatusRoom) -> Self {
        Self { address: given, room: Some(room) }
    }

    #[inline(always)]
    pub fn none() -> Self {
        Self { address: 0, room: None }
    }

    /// Makes sure that the call fills `count` statuses.
    #[inline(always)]
    pub fn require(&mut self, mpi: &Mpi, count: usize) {
        if let Some(room) = &mut self.room
            && self.address == mpi.abi.status_ignore
        {
            self.address = room.address_for(count);
        }
    }

    /// What to pass to MPI.
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.address
    }

    /// A status of a call that has succeeded, if it was kept.
    #[inline(always)]
    pub fn get(&self, mpi: &Mpi, index: usize) -> Option<Status> {
        let address = self.address;
        (address != 0 && address != mpi.abi.status_ignore).then(|| Status(address + index * mpi.abi.status_size))
    }
}

impl Status {
    pub fn source_and_tag(self, mpi: &Mpi) -> (i32, i32) {
        // SAFETY: both fields lie within the status.
        unsafe { (element(self.0 + mpi.abi.status_source_offset, 0), element(self.0 + mpi.abi.status_tag_offset, 0)) }
    }
}
