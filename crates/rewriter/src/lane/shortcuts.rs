//! Scattered accesses would fill the log with runs of one. So the host may lend a lane a bitmap for a site and a page,
//! in which copies then set the bits themselves.

use std::sync::atomic::Ordering::Relaxed;

use super::{Lane, slot};
use crate::Site;

pub(crate) const PAGE_BITS: u32 = 12;
/// The table's entries are two words: the page above the key, and where the bitmap would begin for address 0.
pub(crate) const INDEX_MASK: usize = 0xfffe;
pub(crate) const TABLE_BYTES: usize = (INDEX_MASK + 2) * size_of::<usize>();
pub(crate) const KEY_BITS: u32 = 24;

/// How a site's accesses look in a bitmap.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The logarithm of the bytes for which a bit stands.
    pub shift: u32,
    pub(crate) grains: u32,
    pub(crate) key: u32,
}

/// Where a lane keeps one.
#[derive(Clone, Copy)]
pub struct Shortcut(u16);

impl Shape {
    /// `None` if the site is too wide for shortcuts.
    #[inline]
    pub fn of(site: &Site) -> Option<Self> {
        let shift = (site.width | 8).trailing_zeros();
        let grains = u32::from(site.width) >> shift;
        (1..32).contains(&grains).then_some(Self { shift, grains, key: site.expression << 2 | shift })
    }

    pub(crate) fn salt(self) -> i32 {
        (self.key.wrapping_mul(0x9e37_79b9) >> 16) as i32
    }
}

impl Lane {
    fn shortcut(&self, Shortcut(index): Shortcut) -> *mut [usize; 2] {
        (self.base + slot::SHORTCUTS as usize + usize::from(index) * size_of::<usize>()) as *mut _
    }

    /// It may take another's place. Returns `None` if it was open already, or if the place was taken.
    ///
    /// # Safety
    /// Only for the lane's own thread. `bits` has one for each grain of the page, and lasts until the shortcut is closed.
    #[inline]
    pub unsafe fn open_shortcut(&self, shape: Shape, path: u32, page: usize, bits: *mut u64) -> Option<Shortcut> {
        let shortcut = Shortcut(((path as usize + 2 * page + shape.salt() as usize) & INDEX_MASK) as u16);
        let origin = bits.expose_provenance().wrapping_sub((page << PAGE_BITS >> shape.shift) / 8);
        self.header().has_shortcuts.store(true, Relaxed);
        // SAFETY: the entry lies in the lane, and only its thread uses it.
        let [old, _] = unsafe { self.shortcut(shortcut).replace([page << KEY_BITS | shape.key as usize, origin]) };
        (old == 0).then_some(shortcut)
    }

    /// # Safety
    /// Only for the lane's own thread, with all that it has been given since it last did this.
    #[inline]
    pub unsafe fn close_shortcuts(&self, all: impl Iterator<Item = Shortcut>) {
        // SAFETY: as above.
        all.for_each(|shortcut| unsafe { self.shortcut(shortcut).write([0; 2]) });
        self.header().has_shortcuts.store(false, Relaxed);
    }
}
