//! Which bytes have been accessed by whom. Nothing leaves it for being old: only when a later access that follows it
//! stands for it, when its memory is given back, or when all that can still happen follows it.

mod bytes;
mod cells;
mod page;
#[cfg(test)]
mod tests;
mod who;

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

pub use self::bytes::{Bytes, PAGE, PAGE_BITS};
use self::page::Page;
pub use self::who::{Origin, Who};
use crate::clock::{Clock, View};
use crate::spin::Spin;

const ADDRESS_BITS: u32 = 47;
const LEAF_BITS: u32 = 16;
const LEAF: usize = 1 << LEAF_BITS;
const LEAVES: usize = 1 << (ADDRESS_BITS - PAGE_BITS - LEAF_BITS);
const HORIZON_SLOTS: usize = 1024;
const MOST_CROWDED: usize = 1 << 20;

/// An access on its way into the history.
pub struct Visit<'a> {
    pub who: Who,
    pub view: View<'a>,
    pub tell: &'a mut dyn FnMut(Conflict),
}

#[derive(Clone, Copy)]
pub struct Conflict {
    pub old: Who,
    /// Within the page.
    pub offset: usize,
    /// Both are known to have touched more than one scalar there.
    pub is_array: bool,
}

/// All zeros are an empty one.
#[repr(C, align(128))]
struct Entry {
    /// In which the page was last written. Before the first there is no page.
    era: AtomicU32,
    page: Spin<MaybeUninit<Page>>,
}

type Leaf = [Entry; LEAF];

pub struct History {
    era: AtomicU32,
    /// For the first slots, the tick up to which everything to come follows them.
    horizon: [AtomicU64; HORIZON_SLOTS],
    /// The pages that have cells, oldest first, which are worth giving back.
    crowded: Spin<VecDeque<usize>>,
    leaves: [AtomicPtr<Leaf>; LEAVES],
}

pub static HISTORY: History = History::new();

/// The pages that a range touches, each with its part of the range.
#[inline(always)]
pub fn pages(range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let end = if range.is_empty() { 0 } else { range.end.min(1 << ADDRESS_BITS) };
    (range.start >> PAGE_BITS..end.div_ceil(PAGE)).map(move |number| {
        let base = number << PAGE_BITS;
        (number, range.start.saturating_sub(base)..(end - base).min(PAGE))
    })
}

impl History {
    const fn new() -> Self {
        Self {
            era: AtomicU32::new(0),
            horizon: [const { AtomicU64::new(0) }; HORIZON_SLOTS],
            crowded: Spin::new(VecDeque::new()),
            leaves: [const { AtomicPtr::new(null_mut()) }; LEAVES],
        }
    }

    /// Never 0.
    #[inline(always)]
    fn era(&self) -> u32 {
        self.era.load(Relaxed) | 1
    }

    /// Forgets everything at once. All that is to come must follow all that has been.
    pub fn begin_era(&self) {
        self.era.fetch_add(2, Relaxed);
    }

    #[inline(always)]
    fn is_past(&self, who: Who) -> bool {
        self.horizon.get(usize::from(who.slot())).is_some_and(|tick| who.tick() <= tick.load(Relaxed))
    }

    /// All that is to come follows this.
    pub fn advance_horizon(&self, horizon: &Clock) {
        self.horizon.iter().zip(horizon.ticks()).for_each(|(own, &tick)| _ = own.fetch_max(tick, Relaxed));
        let mut patience = 8;
        while patience > 0
            && let Some(number) = { self.crowded.lock().pop_front() }
            && let Some(entry) = self.existing(number)
        {
            let is_in_use = {
                let mut page = entry.page.lock();
                // SAFETY: a page that has had cells has been made.
                let page = unsafe { page.assume_init_mut() };
                if entry.era.load(Relaxed) != self.era() || page.is_past(|who| self.is_past(who)) {
                    *page = Page::default();
                }
                page.has_cells()
            };
            if is_in_use {
                self.crowded.lock().push_back(number);
                patience -= 1;
            }
        }
    }

    #[inline(always)]
    fn existing(&self, page: usize) -> Option<&Entry> {
        // SAFETY: a link is null or leads to a mapping that stays, and zeros are a valid leaf.
        Some(&unsafe { self.leaves.get(page >> LEAF_BITS)?.load(Acquire).as_ref() }?[page % LEAF])
    }

    #[cold]
    fn grow(&self, page: usize) -> &Entry {
        // SAFETY: zeros are a valid leaf.
        unsafe { stacks::heap::fill_link(&self.leaves[page >> LEAF_BITS]) };
        self.existing(page).expect("there is memory for the history")
    }

    /// The page is about to be visited.
    #[inline(always)]
    pub fn expect(&self, page: usize) {
        if let Some(entry) = self.existing(page) {
            // SAFETY: it is only a hint, which every x86-64 processor takes.
            unsafe { std::arch::asm!("prefetchw [{}]", in(reg) entry, options(nostack, readonly, preserves_flags)) };
        }
    }

    #[inline]
    pub fn record(&self, number: usize, bytes: Bytes, visit: &mut Visit) {
        if number >> LEAF_BITS >= LEAVES {
            return;
        }
        let entry = self.existing(number).unwrap_or_else(|| self.grow(number));
        let (mut page, era, last_era) = (entry.page.lock(), self.era(), entry.era.load(Relaxed));
        // SAFETY: it is made with its first era.
        let page = if last_era == 0 { page.write(Page::default()) } else { unsafe { page.assume_init_mut() } };
        if last_era != era {
            entry.era.store(era, Relaxed);
            page.clear();
        }
        let had_cells = page.has_cells();
        page.record(bytes, visit, &|who| self.is_past(who));
        if !had_cells && page.has_cells() {
            let mut crowded = self.crowded.lock();
            if crowded.len() == MOST_CROWDED {
                crowded.pop_front();
            }
            crowded.push_back(number);
        }
    }

    /// The memory has been given back. With a visit, that counts as an access.
    #[inline]
    pub fn forget(&self, page: usize, range: Range<usize>, visit: Option<&mut Visit>) {
        if let Some(entry) = self.existing(page).filter(|entry| entry.era.load(Relaxed) == self.era()) {
            let mut page = entry.page.lock();
            // SAFETY: it has an era, and the lock has waited for whoever made the page.
            unsafe { page.assume_init_mut() }.forget(range, visit);
        }
    }

    pub fn forget_range(&self, range: Range<usize>) {
        let (mut start, leaf_bytes) = (range.start, LEAF * PAGE);
        // A thread's stack may be vast.
        while start < range.end.min(1 << ADDRESS_BITS) {
            let end = (start + 1).next_multiple_of(leaf_bytes).min(range.end);
            if self.existing(start >> PAGE_BITS).is_some() {
                pages(start..end).for_each(|(page, range)| self.forget(page, range, None));
            }
            start = end;
        }
    }
}
