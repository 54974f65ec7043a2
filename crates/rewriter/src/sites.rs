//! The table of sites, which only grows.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{MOST_SITES, Site, SiteId};

const UNUSED: Site = Site {
    address: 0,
    expression: 0,
    width: 0,
    writes: false,
    is_atomic: false,
    may_be_atomic: false,
    is_speculative: false,
};

static mut SITES: [Site; MOST_SITES as usize] = [UNUSED; MOST_SITES as usize];
static COUNT: AtomicU32 = AtomicU32::new(0);

/// One load from a flat table.
#[inline]
pub fn site(id: SiteId) -> Site {
    // SAFETY: an element is written once, before any copy can tell its number.
    unsafe { SITES[(id % MOST_SITES) as usize] }
}

pub fn has_room_for(sites: usize) -> bool {
    COUNT.load(Relaxed) as usize + sites <= MOST_SITES as usize
}

pub fn add(site: Site) -> SiteId {
    add_like(site, None)
}

/// `first`: an earlier one of the same expression.
pub fn add_like(site: Site, first: Option<SiteId>) -> SiteId {
    let id = COUNT.fetch_add(1, Relaxed);
    // SAFETY: nobody else has this number yet.
    unsafe { SITES[id as usize] = Site { expression: first.unwrap_or(id), ..site } };
    id
}
