//! A call's status argument. Where the program ignores it and the recording needs it, to learn whom a
//! wildcard matched, the probe passes its own.

use mpi_api::abi::LARGEST_STATUS;

use crate::library::{Mpi, element};

type Room = std::mem::MaybeUninit<[u64; LARGEST_STATUS / 8]>;

pub struct Statuses {
    given: Option<usize>,
    /// How many of the probe's own stand in.
    own: usize,
    one: Room,
    many: Vec<Room>,
}

/// A status that MPI has filled.
#[derive(Clone, Copy)]
pub struct Status(pub usize);

impl Statuses {
    #[inline(always)]
    pub fn new(given: usize) -> Self {
        Self { given: Some(given), ..Self::none() }
    }

    #[inline(always)]
    pub fn none() -> Self {
        Self { given: None, own: 0, one: Room::uninit(), many: Vec::new() }
    }

    /// Makes sure that the call fills `count` statuses.
    #[inline(always)]
    pub fn require(&mut self, mpi: &Mpi, count: usize) {
        if self.given == Some(mpi.abi.status_ignore) {
            self.own = count;
            if count > 1 {
                self.many = vec![Room::zeroed(); count];
            }
        }
    }

    /// What to pass to MPI.
    #[inline(always)]
    pub fn address(&mut self) -> usize {
        match self.own {
            0 => self.given.unwrap_or(0),
            1 => self.one.as_mut_ptr().expose_provenance(),
            _ => self.many.as_mut_ptr().expose_provenance(),
        }
    }

    /// A status of a call that has succeeded, if it was kept.
    #[inline(always)]
    pub fn get(&mut self, mpi: &Mpi, index: usize) -> Option<Status> {
        let address = self.address();
        (address != 0 && address != mpi.abi.status_ignore).then(|| Status(address + index * mpi.abi.status_size))
    }
}

impl Status {
    pub fn source_and_tag(self, mpi: &Mpi) -> (i32, i32) {
        // SAFETY: both fields lie within the status.
        unsafe { (element(self.0 + mpi.abi.status_source_offset, 0), element(self.0 + mpi.abi.status_tag_offset, 0)) }
    }
}
