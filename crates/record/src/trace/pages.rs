//! Carries a trace from its rank to the agent. It follows the segment in the same file.
//!
//! A lane fills one page at a time. The agent takes what is new in each page, and frees a sealed one only after
//! that is in the run folder.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

use super::pen::{Lane, Pen};
use super::{Anchor, Clock};
use crate::segment::{SPARE_THREAD, THREADS};

/// Page 0 takes what is written after a cut, and is never read.
const PAGES: usize = 256;
pub(super) const PAGE_BYTES: u32 = 32 << 10;
/// A page's first part is for events, the rest for times.
pub(super) const EVENT_BYTES: u32 = 22 << 10;
const BYTES: usize = PAGES * PAGE_BYTES as usize;
/// A rank waits this long for a page, and then gives up its trace.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_micros(200);

/// Of either stream.
pub const LARGEST_STRETCH: usize = PAGE_BYTES as usize;
/// Its events are the process's [`crate::Scope`]s, as MessagePack.
pub const DEFINITIONS_LANE: u8 = SPARE_THREAD as u8;
/// Its events are [`crate::variables::Sample`]s, as MessagePack.
pub const SAMPLES_LANE: u8 = THREADS as u8;

#[repr(C, align(64))]
struct Head {
    /// Counts the pages that have been opened, from 1; 0 while this one is free.
    number: AtomicU64,
    /// Where the two streams end, and up to where the agent has taken them.
    used: AtomicU64,
    taken: AtomicU64,
    /// The lane's event bytes before this page.
    offset: AtomicU64,
    /// The ticks at which its block begins; 0 if it continues one.
    start: AtomicU64,
    lane: AtomicU8,
    is_sealed: AtomicBool,
}

/// All zeros before [`Self::begin`].
#[repr(C, align(64))]
pub struct Pages {
    began: [AtomicU64; 3],
    uses_counter: AtomicBool,
    is_cut: AtomicBool,
    pub(super) is_paused: AtomicBool,
    opened: AtomicU64,
    heads: [Head; PAGES],
    /// Here, so that the agent can close a dead rank's lanes.
    lanes: [UnsafeCell<Lane>; THREADS + 1],
    /// Words are stored whole, so the last may reach past the last page.
    bytes: UnsafeCell<[u8; BYTES + 8]>,
}

// SAFETY: only a pen touches `lanes`, and it writes `bytes` only beyond what `heads` lets others read.
unsafe impl Sync for Pages {}

/// What is new in one page.
pub struct Stretch<'a> {
    pub lane: u8,
    /// The lane's event bytes before it.
    pub offset: u64,
    /// If it begins a block: the ticks.
    pub start: Option<u64>,
    pub events: &'a [u8],
    pub times: &'a [u8],
    head: &'a Head,
    used: u64,
    is_sealed: bool,
}

impl Stretch<'_> {
    /// Says that it is stored.
    pub fn release(self) {
        self.head.taken.store(self.used, Release);
        if self.is_sealed {
            self.head.number.store(0, Release);
        }
    }
}

#[inline(always)]
fn positions(events: u32, times: u32) -> u64 {
    u64::from(times) << 32 | u64::from(events)
}

impl Pages {
    pub fn begin(&self, clock: Clock) {
        let Anchor { ticks, steady, wall } = clock.anchor();
        self.uses_counter.store(clock == Clock::Counter, Relaxed);
        self.began.iter().zip([ticks, steady, wall]).for_each(|(room, value)| room.store(value, Release));
    }

    /// Empty pages for a trace that stays in one process.
    pub fn boxed() -> Box<Self> {
        let layout = std::alloc::Layout::new::<Self>();
        // SAFETY: the layout is not empty, and zeros are valid pages.
        let pages = unsafe { std::alloc::alloc_zeroed(layout) };
        assert!(!pages.is_null(), "no memory");
        // SAFETY: the global allocator gave it, with this type's layout.
        unsafe { Box::from_raw(pages.cast()) }
    }

    #[inline(always)]
    pub fn clock(&self) -> Clock {
        if self.uses_counter.load(Relaxed) { Clock::Counter } else { Clock::Monotonic }
    }

    pub fn began(&self) -> Anchor {
        let [ticks, steady, wall] = self.began.each_ref().map(|value| value.load(Acquire));
        Anchor { ticks, steady, wall }
    }

    /// Ends the trace. Either side may.
    pub fn cut(&self) {
        self.is_cut.store(true, Release);
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut.load(Acquire)
    }

    /// Holds for the calls that begin from now on.
    pub fn pause(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Relaxed);
    }

    /// # Safety
    /// No other pen on these pages may be in use, in any process, but for that of [`Self::sample`].
    #[inline(always)]
    pub unsafe fn pen(&self, lane: u8) -> Pen<'_> {
        // SAFETY: by the contract above; and any bits are a lane.
        Pen { pages: self, lane: unsafe { &mut *self.lanes[usize::from(lane) % THREADS].get() } }
    }

    /// Any thread may, while another holds a pen.
    ///
    /// # Safety
    /// No other thread may be in this function.
    pub unsafe fn sample(&self, sample: &crate::variables::Sample) {
        if !self.is_cut() && !self.is_paused.load(Relaxed) {
            // SAFETY: by the contract above; and `pen` never hands this lane out.
            Pen { pages: self, lane: unsafe { &mut *self.lanes[usize::from(SAMPLES_LANE)].get() } }.append(sample);
        }
    }

    /// Writes out the polls that each thread was making when its process died.
    ///
    /// # Safety
    /// The process must be gone.
    pub unsafe fn close_lanes(&self) {
        // Nobody would free a page while this waited for one.
        for lane in (0..DEFINITIONS_LANE).take_while(|_| self.free_page().is_some()) {
            // SAFETY: by the contract above, this is the only pen.
            unsafe { self.pen(lane) }.close();
        }
    }

    /// How many pages wait only for the agent.
    pub fn sealed(&self) -> usize {
        self.heads.iter().filter(|head| head.number.load(Relaxed) != 0 && head.is_sealed.load(Relaxed)).count()
    }

    /// In the order in which their pages were opened. A lane's stretches leave no gap.
    pub fn untaken(&self) -> Vec<Stretch<'_>> {
        let opened = self.opened.load(Acquire);
        let numbered = self.heads.iter().zip(0..).skip(1).map(|(head, page)| (head.number.load(Acquire), page));
        let mut pages: Vec<(u64, u32)> = numbered.filter(|(number, _)| (1..=opened).contains(number)).collect();
        pages.sort_unstable();
        pages.into_iter().map(|(_, page)| self.stretch(page)).collect()
    }

    fn stretch(&self, page: u32) -> Stretch<'_> {
        let (head, base) = (&self.heads[page as usize], page * PAGE_BYTES);
        let (is_sealed, used, taken) =
            (head.is_sealed.load(Acquire), head.used.load(Acquire), head.taken.load(Acquire));
        let between = |from: u64, to: u64| {
            let [from, to] = [from, to].map(|at| (at as u32).clamp(base, base + PAGE_BYTES) as usize);
            // SAFETY: the range lies in the page, and the pen leaves published bytes alone until they are released.
            unsafe { std::slice::from_raw_parts(self.bytes.get().cast::<u8>().add(from), to.saturating_sub(from)) }
        };
        let earlier = (taken as u32).wrapping_sub(base);
        Stretch {
            lane: head.lane.load(Relaxed),
            offset: head.offset.load(Relaxed).wrapping_add(earlier.into()),
            start: Some(head.start.load(Relaxed)).filter(|&start| start != 0 && earlier == 0),
            events: between(taken, used),
            times: between(taken >> 32, used >> 32),
            head,
            used,
            is_sealed,
        }
    }

    fn free_page(&self) -> Option<usize> {
        (1..PAGES).find(|&page| self.heads[page].number.load(Acquire) == 0)
    }

    #[inline(always)]
    fn head_at(&self, position: u32) -> &Head {
        &self.heads[(position / PAGE_BYTES) as usize % PAGES]
    }

    #[inline(always)]
    pub(super) fn store(&self, position: u32, word: u64) {
        // SAFETY: the eight bytes lie within `bytes`, beyond what has been published.
        unsafe { self.bytes.get().byte_add(position as usize % BYTES).cast::<u64>().write_unaligned(word.to_le()) }
    }

    #[inline(always)]
    pub(super) fn publish(&self, events: u32, times: u32) {
        self.head_at(events).used.store(positions(events, times), Release);
    }

    pub(super) fn published(&self, position: u32) -> (u32, u32) {
        let used = self.head_at(position).used.load(Relaxed);
        (used as u32, (used >> 32) as u32)
    }

    /// Seals the page at `position`, and returns where a new one begins.
    pub(super) fn turn(&self, lane: &Lane, position: u32, offset: u64, start: u64) -> u32 {
        /// Keeps the samples' pen and the other from taking one page.
        static TURNING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        self.head_at(position).is_sealed.store(true, Release);
        let _turn = TURNING.lock();
        let mut deadline = None;
        let page = loop {
            match self.free_page() {
                _ if self.is_cut() => return 0,
                Some(page) => break page,
                None if Instant::now() < *deadline.get_or_insert_with(|| Instant::now() + PATIENCE) => {
                    std::thread::sleep(PAUSE)
                }
                None => self.cut(),
            }
        };
        let (head, base) = (&self.heads[page], page as u32 * PAGE_BYTES);
        head.used.store(positions(base, base + EVENT_BYTES), Relaxed);
        head.taken.store(positions(base, base + EVENT_BYTES), Relaxed);
        head.offset.store(offset, Relaxed);
        head.start.store(start, Relaxed);
        head.lane
            .store(((std::ptr::from_ref(lane).addr() - self.lanes.as_ptr().addr()) / size_of::<Lane>()) as u8, Relaxed);
        head.is_sealed.store(false, Relaxed);
        let number = self.opened.load(Relaxed) + 1;
        head.number.store(number, Release);
        self.opened.store(number, Release);
        base
    }
}
