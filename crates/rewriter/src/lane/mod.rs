//! A thread's memory, which copies reach through the GS register.

pub(crate) mod shortcuts;

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU32, AtomicUsize};
use std::{io, ptr, slice};

pub use self::shortcuts::{Shape, Shortcut};
use crate::SiteId;

pub const MOST_SITES: u32 = 1 << 21;

/// Accesses of one site at `first`, `first + stride` and so on, up to but without `next`. With a stride of 0 there is
/// one, at `first`. In the log, a run whose `first` is 0 has none, and tells that its site has become active.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub next: usize,
    pub first: usize,
    pub stride: isize,
    /// The lane's path when the run began.
    pub path: u32,
    pub site: SiteId,
}

/// A [`Run`] that other threads may look at while copies change it.
#[repr(C)]
struct OpenRun {
    next: AtomicUsize,
    first: AtomicUsize,
    stride: AtomicIsize,
    path: AtomicU32,
    /// Changes whenever another run is opened, while `first` is 0.
    version: AtomicU32,
}

#[repr(C)]
struct Header {
    base: AtomicUsize,
    log_end: AtomicUsize,
    log_limit: AtomicUsize,
    path: AtomicU32,
    thread_locals: AtomicBool,
    has_shortcuts: AtomicBool,
    shortcut_spills: [usize; 3],
    target: AtomicUsize,
    new_stride: usize,
    flags: usize,
    spills: [usize; 16],
    vector: [u8; 64],
}

/// Offsets from the base of GS.
pub(crate) mod slot {
    use super::{Header, OpenRun, SiteId, offset_of};

    pub const BASE: i32 = offset_of!(Header, base) as i32;
    pub const LOG_END: i32 = offset_of!(Header, log_end) as i32;
    pub const LOG_LIMIT: i32 = offset_of!(Header, log_limit) as i32;
    pub const PATH: i32 = offset_of!(Header, path) as i32;
    pub const THREAD_LOCALS: i32 = offset_of!(Header, thread_locals) as i32;
    /// Where an indirect jump or a lazy stub goes on.
    pub const TARGET: i32 = offset_of!(Header, target) as i32;
    /// Of the run that a loop opens.
    pub const NEW_STRIDE: i32 = offset_of!(Header, new_stride) as i32;
    pub const FLAGS: i32 = offset_of!(Header, flags) as i32;
    pub const SPILLS: i32 = offset_of!(Header, spills) as i32;
    /// The indices of a gather or a scatter.
    pub const VECTOR: i32 = offset_of!(Header, vector) as i32;
    pub const HAS_SHORTCUTS: i32 = offset_of!(Header, has_shortcuts) as i32;
    pub const SHORTCUT_SPILLS: i32 = offset_of!(Header, shortcut_spills) as i32;
    pub const LOG: i32 = 320;
    pub const RUNS: i32 = LOG + (super::LOG_RECORDS * size_of::<OpenRun>()) as i32;
    pub const SHORTCUTS: i32 = RUNS + (super::MOST_SITES as usize * size_of::<OpenRun>()) as i32;

    pub fn next(site: SiteId) -> i32 {
        RUNS + (site as usize * size_of::<OpenRun>()) as i32
    }

    pub fn first(site: SiteId) -> i32 {
        next(site) + offset_of!(OpenRun, first) as i32
    }

    pub fn path(site: SiteId) -> i32 {
        next(site) + offset_of!(OpenRun, path) as i32
    }

    pub fn version(site: SiteId) -> i32 {
        next(site) + offset_of!(OpenRun, version) as i32
    }

    pub fn stride(site: SiteId) -> i32 {
        next(site) + offset_of!(OpenRun, stride) as i32
    }
}

const _: () = assert!(size_of::<Header>() <= slot::LOG as usize);
const LOG_RECORDS: usize = 1024;
const GUARD_BYTES: usize = 1 << 16;
/// The host's stack lies just below the base.
pub(crate) const STACK_BYTES: usize = 4 << 20;
const MAPPED_BYTES: usize = GUARD_BYTES + STACK_BYTES + slot::SHORTCUTS as usize + shortcuts::TABLE_BYTES;

/// Each active site has an open run. An access that does not continue it moves it to the log, and opens another.
pub struct Lane {
    base: usize,
}

impl Lane {
    /// Only the pages that are used take memory. Dropping it gives them back.
    pub fn new() -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), MAPPED_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: both change only the new mapping, and the lane works without either.
        unsafe {
            libc::madvise(start, MAPPED_BYTES, libc::MADV_NOHUGEPAGE);
            libc::mprotect(start, GUARD_BYTES, libc::PROT_NONE);
        }
        let lane = Self { base: start as usize + GUARD_BYTES + STACK_BYTES };
        lane.header().base.store(lane.base, Relaxed);
        lane.header().log_limit.store(lane.base + slot::RUNS as usize, Relaxed);
        lane.clear_log();
        Ok(lane)
    }

    /// Makes it the calling thread's.
    pub fn attach(&self) {
        const ARCH_SET_GS: libc::c_long = 0x1001;
        // SAFETY: neither the C library nor compilers use GS on x86-64 Linux.
        unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, self.base) };
    }

    /// # Safety
    /// The calling thread has a lane, which outlives the result.
    #[inline]
    pub(crate) unsafe fn current() -> std::mem::ManuallyDrop<Self> {
        let base;
        // SAFETY: GS points to a lane's header.
        unsafe { std::arch::asm!("mov {}, gs:[{}]", out(reg) base, const slot::BASE, options(nostack, readonly)) };
        std::mem::ManuallyDrop::new(Self { base })
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: it is mapped as long as the lane lives, and the fields that Rust reads are atomic.
        unsafe { &*(self.base as *const Header) }
    }

    #[inline]
    fn open_run(&self, site: SiteId) -> &OpenRun {
        // SAFETY: the mapping has room for `MOST_SITES` of them, and all zeros are valid.
        unsafe { &*((self.base + slot::RUNS as usize) as *const OpenRun).add((site % MOST_SITES) as usize) }
    }

    /// Any thread may read it while the lane's own goes on, but not while the log is cleared.
    #[inline]
    pub fn log(&self) -> &[Run] {
        let start = self.base + slot::LOG as usize;
        let records = (self.header().log_end.load(Acquire) - start) / size_of::<Run>();
        // SAFETY: copies write a record before they move the end past it, and not again until the log is cleared.
        unsafe { slice::from_raw_parts(start as *const Run, records) }
    }

    /// Only for its own thread.
    #[inline]
    pub fn clear_log(&self) {
        self.header().log_end.store(self.base + slot::LOG as usize, Release);
    }

    #[inline]
    pub(crate) fn is_log_full(&self) -> bool {
        self.log().len() >= LOG_RECORDS
    }

    /// Ends the site's open run, and leaves it inactive. Only for its own thread.
    #[inline]
    pub fn close(&self, site: SiteId) -> Run {
        let open = self.open_run(site);
        let run = open.read(site);
        open.first.store(0, Release);
        open.next.store(0, Release);
        open.stride.store(0, Release);
        open.path.store(0, Release);
        run
    }

    /// The open run as it is or has been, never torn, for any thread. `None` if it keeps changing.
    ///
    /// Its `first` is 0 if the site is inactive, or if its run has just been moved to the log: peek, then read the log.
    pub fn peek(&self, site: SiteId) -> Option<Run> {
        let open = self.open_run(site);
        (0..16).find_map(|_| {
            let version = open.version.load(Acquire);
            let run = open.read(site);
            if run.first == 0 {
                return Some(Run { site, ..Run::default() });
            }
            (open.first.load(Acquire) == run.first && open.version.load(Acquire) == version).then_some(run)
        })
    }

    /// A site that synchronises has no runs, and keeps its latest address in their place.
    #[inline]
    pub(crate) fn remembered_address(&self, site: SiteId) -> usize {
        self.open_run(site).next.load(Relaxed)
    }

    pub(crate) fn set_target(&self, target: usize) {
        self.header().target.store(target, Relaxed);
    }

    /// The sum of a random number for each call that copies are making, and of what it was set to.
    #[inline]
    pub fn path(&self) -> u32 {
        self.header().path.load(Relaxed)
    }

    #[inline]
    pub fn set_path(&self, path: u32) {
        self.header().path.store(path, Relaxed);
    }

    /// Whether watched code has reached thread-local storage since this was last cleared.
    #[inline]
    pub fn has_used_thread_locals(&self) -> bool {
        self.header().thread_locals.load(Relaxed)
    }

    #[inline]
    pub fn clear_thread_locals(&self) {
        self.header().thread_locals.store(false, Relaxed);
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: the mapping is the lane's own, and nothing borrows from it any more.
        unsafe { libc::munmap((self.base - STACK_BYTES - GUARD_BYTES) as *mut _, MAPPED_BYTES) };
    }
}

impl OpenRun {
    /// `first` is read first, since it is written last.
    #[inline]
    fn read(&self, site: SiteId) -> Run {
        let first = self.first.load(Acquire);
        Run {
            first,
            next: self.next.load(Acquire),
            stride: self.stride.load(Acquire),
            path: self.path.load(Acquire),
            site,
        }
    }
}

/// Indexed by a path's low 16 bits.
pub(crate) static KNOWN_PATHS: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; 1 << 16];

/// Spares [`crate::Host::name_path`] this path, until another takes its place in a table that all lanes share.
#[inline]
pub fn mark_known(path: u32) {
    KNOWN_PATHS[usize::from(path as u16)].store(path, Release);
}

/// Whether [`mark_known`] holds for it.
#[inline]
pub fn is_known(path: u32) -> bool {
    KNOWN_PATHS[usize::from(path as u16)].load(Acquire) == path
}
