//! A rank's shared-memory segment: the probe writes it, the agent reads it.
//!
//! Both come from one build, so the layout needs no version. A new segment is all zeros, which is
//! its empty state.

mod observations;
mod reader;
mod tables;

use std::cell::UnsafeCell;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};

use serde::{Deserialize, Serialize};

use crate::choices::Exchange;
use crate::log::Ring;
use crate::mailbox::{Letter, Mailbox, encode_into};
use crate::node::Mode;
use crate::trace::Pages;
use crate::{Fault, Gap, Identity, Module, Site};

pub use observations::{OBSERVATION_BYTES, Observations};
pub use reader::{Pulse, Reader};
pub use tables::*;

pub const FAULTS: usize = 384;
pub const DEFINITION_BYTES: usize = 640 << 10;

#[repr(C, align(64))]
pub struct Segment {
    /// Odd while the probe changes `tables`. Failed polls leave it alone, so that a polling rank can be read.
    version: AtomicUsize,
    /// Local queries of the thread that owns the recorder, and of the others: they take no lock.
    pub own_queries: AtomicUsize,
    pub other_queries: AtomicUsize,
    gaps: AtomicU32,
    /// The descriptor and the inode of a pipe that closes as the process dies, if it has one.
    pub lifeline: [AtomicU64; 2],
    pub tables: UnsafeCell<Tables>,
    pub identity: Letter<Identity, { 16 << 10 }>,
    pub readings: Letter<Vec<crate::variables::Reading>, { 8 << 10 }>,
    pub mailbox: Mailbox,
    defined: AtomicUsize,
    definitions: [AtomicU8; DEFINITION_BYTES],
}

// SAFETY: all but `tables` is atomic, and the probe's lock guards `tables`.
unsafe impl Sync for Segment {}

/// What `check` adds to a segment.
#[repr(C)]
pub struct Annex {
    pub ring: Ring,
    fault_count: AtomicUsize,
    faults: [Letter<Option<Fault>, 760>; FAULTS],
}

impl Annex {
    /// `None` withdraws it. Only the holder of the probe's lock may call this.
    pub fn write_fault(&self, index: usize, fault: &Option<Fault>) {
        self.faults[index].write(fault);
        self.fault_count.fetch_max(index + 1, Ordering::Release);
    }

    fn faults(&self) -> Vec<Fault> {
        self.faults.iter().take(self.fault_count.load(Ordering::Acquire)).filter_map(|fault| fault.read()?).collect()
    }
}

#[repr(C)]
struct RacesAnnex {
    annex: Annex,
    observations: Observations,
}

/// An entry of the append-only list from which the agent builds [`crate::Code`].
#[derive(Serialize, Deserialize)]
pub enum Definition {
    Module(Module),
    Site(Site),
    Sighting(crate::memory::Sighting),
}

/// Bytes in a segment's file. An [`Exchange`] may follow.
pub fn size(mode: Mode) -> usize {
    size_of::<Segment>()
        + match mode {
            Mode::Run => 0,
            Mode::Check => size_of::<Annex>(),
            Mode::Trace => size_of::<Pages>(),
            Mode::Races => size_of::<RacesAnnex>(),
        }
}

/// A segment's file in memory.
pub struct Mapping {
    start: NonNull<Segment>,
    mode: Mode,
    length: usize,
}

// SAFETY: it is tied to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn new(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len() as usize;
        let fits = |&mode: &Mode| [size(mode), size(mode) + size_of::<Exchange>()].contains(&length);
        let Some(mode) = Mode::ALL.into_iter().find(fits) else {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "not a segment of this version of mpiscope"));
        };
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no other memory.
        let address =
            unsafe { libc::mmap(std::ptr::null_mut(), length, protection, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        let start = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?, mode, length })
    }

    pub fn segment(&self) -> &Segment {
        // SAFETY: it stays mapped until `self` is dropped, and zeros are a valid segment.
        unsafe { self.start.as_ref() }
    }

    pub fn annex(&self) -> Option<&Annex> {
        // SAFETY: as above; the file's size shows what follows the segment.
        self.mode.checks().then(|| unsafe { self.start.add(1).cast().as_ref() })
    }

    pub fn observations(&self) -> Option<&Observations> {
        // SAFETY: as above.
        (self.mode == Mode::Races).then(|| unsafe { &self.start.add(1).cast::<RacesAnnex>().as_ref().observations })
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        // SAFETY: as above; each part's size is a multiple of its alignment, which is the same.
        (self.length > size(self.mode)).then(|| unsafe { self.start.byte_add(size(self.mode)).cast().as_ref() })
    }

    pub fn pages(&self) -> Option<&Pages> {
        // SAFETY: as above.
        (self.mode == Mode::Trace).then(|| unsafe { self.start.add(1).cast().as_ref() })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped exactly this range, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.length) };
    }
}

impl Segment {
    /// Runs `work` on the tables. If it `changes` them, a reader can tell whether its copy overlapped.
    /// Only the holder of the probe's lock may call this.
    #[inline(always)]
    pub fn change_if(&self, changes: bool, work: impl FnOnce()) {
        let step = |order| self.version.store(self.version.load(Ordering::Relaxed).wrapping_add(1), order);
        if changes {
            step(Ordering::Relaxed);
            fence(Ordering::Release);
        }
        work();
        if changes {
            step(Ordering::Release);
        }
    }

    /// Tells readers of a change outside the tables. Only the holder of the probe's lock may call this.
    pub fn touch(&self) {
        self.version.store(self.version.load(Ordering::Relaxed).wrapping_add(2), Ordering::Release);
    }

    pub fn note_gap(&self, gap: Gap) {
        self.gaps.fetch_or(1 << gap as u8, Ordering::Relaxed);
    }

    pub fn defined_bytes(&self) -> usize {
        self.defined.load(Ordering::Relaxed)
    }

    /// Appends a definition; false if there is no room. Only the holder of the probe's lock may call this.
    pub fn define(&self, definition: &Definition) -> bool {
        let start = self.defined_bytes();
        let Some(length) = encode_into(&self.definitions[start..], definition) else { return false };
        self.defined.store(start + length, Ordering::Release);
        // Later writes name it, and those of a poll or of a torn copy are ordered by no version.
        fence(Ordering::Release);
        true
    }
}
