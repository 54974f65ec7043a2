//! The detector's own memory comes straight from glibc. A program's own `malloc` may be the very code that is watched.

use std::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut u8;
    fn __libc_calloc(count: usize, size: usize) -> *mut u8;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

const MALLOC_ALIGNMENT: usize = 16;

struct Glibc;

#[global_allocator]
static ALLOCATOR: Glibc = Glibc;

// SAFETY: each block has the size and the alignment asked for, and goes back to where it came from.
unsafe impl GlobalAlloc for Glibc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: these take any size.
        unsafe {
            match layout.align() {
                ..=MALLOC_ALIGNMENT => __libc_malloc(layout.size()),
                alignment => __libc_memalign(alignment, layout.size()),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above; and a block that exists has room for its size.
        unsafe {
            // `calloc` passes the thread's cache of small blocks by.
            if layout.align() <= MALLOC_ALIGNMENT && layout.size() > 1024 {
                return __libc_calloc(1, layout.size());
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: by the trait's contract it came from here.
        unsafe { __libc_free(block) }
    }
}
