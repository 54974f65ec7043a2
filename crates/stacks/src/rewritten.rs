//! Under `races` a thread runs rewritten copies of the program's code. Their frames are those of the
//! original code, so a stack reads as usual once its addresses are mapped back.

use std::ops::Range;
use std::sync::OnceLock;

type Map = extern "C" fn(usize) -> usize;

static COPIES: OnceLock<(Range<usize>, Map)> = OnceLock::new();

/// `map` gives the last byte of the instruction for which an address in `copies` stands.
pub fn declare(copies: Range<usize>, map: Map) {
    let _ = COPIES.set((copies, map));
}

/// Any address outside the copies stays as it is.
#[inline]
pub fn original(address: usize) -> usize {
    COPIES.get().filter(|(copies, _)| copies.contains(&address)).map_or(address, |(_, map)| map(address))
}

#[inline]
pub fn original_return(return_address: usize) -> usize {
    original(return_address.wrapping_sub(1)).wrapping_add(1)
}
