//! Which bytes have been accessed by whom. Nothing leaves it for being old: only when a later access that follows it
//! stands for it, when its memory is given back, or when all that can still happen follows it.

mod bytes;
mod cells;
mod page;
#[cfg(test)]
mod tests;
mod who;

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

pub use self::bytes::{Bytes, PAGE, PAGE_BITS};
use self::page::Page;
pub use self::who::{Origin, Who};
use crate::clock::View;
use crate::spin::Spin;

const ADDRESS_BITS: u32 = 47;
const LEAF_BITS: u32 = 16;
const LEAF: usize = 1 << LEAF_BITS;
const LEAVES: usize = 1 << (ADDRESS_BITS - PAGE_BITS - LEAF_BITS);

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
struct Entry {
    era: u32,
    page: Option<Box<Page>>,
}

type Leaf = [Spin<Entry>; LEAF];

pub struct History {
    era: AtomicU32,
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
        Self { era: AtomicU32::new(0), leaves: [const { AtomicPtr::new(null_mut()) }; LEAVES] }
    }

    /// Forgets everything at once. All that is to come must follow all that has been.
    pub fn begin_era(&self) {
        self.era.fetch_add(1, Relaxed);
    }

    #[inline(always)]
    fn existing(&self, page: usize) -> Option<&Spin<Entry>> {
        // SAFETY: a link is null or leads to a mapping that stays, and zeros are a valid leaf.
        Some(&unsafe { self.leaves.get(page >> LEAF_BITS)?.load(Acquire).as_ref() }?[page % LEAF])
    }

    #[cold]
    fn grow(&self, page: usize) -> Option<&Spin<Entry>> {
        let link = self.leaves.get(page >> LEAF_BITS)?;
        let layout = std::alloc::Layout::new::<Leaf>();
        // SAFETY: the layout is not empty, and nobody has seen the leaf that is given back.
        unsafe {
            let leaf = std::alloc::alloc_zeroed(layout);
            if link.compare_exchange(null_mut(), leaf.cast(), AcqRel, Acquire).is_err() {
                std::alloc::dealloc(leaf, layout);
            }
        }
        self.existing(page)
    }

    #[inline]
    pub fn record(&self, page: usize, bytes: Bytes, visit: &mut Visit) {
        let Some(entry) = self.existing(page).or_else(|| self.grow(page)) else { return };
        let (entry, era) = (&mut *entry.lock(), self.era.load(Relaxed));
        let page = entry.page.get_or_insert_default();
        if std::mem::replace(&mut entry.era, era) != era {
            page.clear();
        }
        page.record(bytes, visit);
    }

    /// The memory has been given back. With a visit, that counts as an access.
    pub fn forget(&self, page: usize, range: Range<usize>, visit: Option<&mut Visit>) {
        let Some(entry) = self.existing(page) else { return };
        let (entry, is_whole) = (&mut *entry.lock(), range.len() == PAGE);
        if let Some(page) = entry.page.as_mut().filter(|_| entry.era == self.era.load(Relaxed)) {
            page.forget(range, visit);
        }
        entry.page.take_if(|_| is_whole);
    }

    pub fn forget_range(&self, range: Range<usize>) {
        pages(range).for_each(|(page, range)| self.forget(page, range, None));
    }
}
