//! The live heap blocks and where they were allocated, for whoever stands in for the allocator.

pub mod blocks;
pub mod paths;

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Makes a null link lead to zeros that stay mapped, and take memory only as they are used. It calls no allocator.
///
/// # Safety
/// Zeros are a valid `T`.
pub unsafe fn fill_link<T>(link: &AtomicPtr<T>) {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping disturbs no other memory, and nobody has seen the one that is removed.
    unsafe {
        let new = libc::mmap(null_mut(), size_of::<T>(), protection, flags | libc::MAP_NORESERVE, -1, 0);
        if new == libc::MAP_FAILED {
            return;
        }
        libc::madvise(new, size_of::<T>(), libc::MADV_NOHUGEPAGE);
        if link.compare_exchange(null_mut(), new.cast(), AcqRel, Acquire).is_err() {
            libc::munmap(new, size_of::<T>());
        }
    }
}
