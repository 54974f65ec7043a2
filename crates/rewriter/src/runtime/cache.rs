//! The memory that holds the copies, and the way back from a copy to its original.
//!
//! It lies in this library's `.bss`, under one FDE of its `.eh_frame`, so every unwinder finds it without being told.
//! The FDE makes a copy's frame look like a signal frame on top of the original function, which has the same stack.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{io, ptr};

/// The region is aligned to its size, so that the FDE finds the tables by masking the program counter.
const REGION_BYTES: usize = 256 << 20;
/// At the region's start, a `u32` for each line of code tells the first span that reaches into it.
const LINE_BYTES: usize = 64;
/// For each span of code that stands for one address, a `u32` tells the offset of its end...
const ENDS: usize = 16 << 20;
/// ...and a `usize` tells that address.
const ORIGINALS: usize = 48 << 20;
const CODE: usize = 112 << 20;
const MOST_SPANS: usize = (ORIGINALS - ENDS) / 4;

std::arch::global_asm!(
    ".pushsection .bss.mpiscope_copies, \"aw\", @nobits",
    ".globl mpiscope_copies",
    ".hidden mpiscope_copies",
    "mpiscope_copies:",
    ".cfi_startproc simple",
    ".cfi_signal_frame",
    ".cfi_def_cfa rsp, 0",
    // The return address is the value of 56 bytes of expression, which do what `original` does.
    ".cfi_escape 0x16, 16, 56",
    // offset = pc & (REGION_BYTES - 1); region = pc - offset
    ".cfi_escape 0x80, 0, 0x0c, 0xff, 0xff, 0xff, 0x0f, 0x1a, 0x80, 0, 0x14, 0x1c",
    // span = region[offset / LINE_BYTES]
    ".cfi_escape 0x14, 0x36, 0x25, 0x32, 0x24, 0x14, 0x22, 0x94, 4",
    // end = region + ENDS + 4 * span
    ".cfi_escape 0x32, 0x24, 0x14, 0x22, 0x0c, 0, 0, 0, 1, 0x22",
    // while *end <= offset: end += 4
    ".cfi_escape 0x12, 0x94, 4, 0x15, 3, 0x2b, 0x28, 5, 0, 0x23, 4, 0x2f, 0xf2, 0xff",
    // *(2 * end - region + ORIGINALS - 2 * ENDS)
    ".cfi_escape 0x12, 0x22, 0x16, 0x1c, 0x0c, 0, 0, 0, 1, 0x22, 0x06",
    ".zero {bytes}",
    ".cfi_endproc",
    ".popsection",
    bytes = const 2 * REGION_BYTES,
);

/// The offset up to which there is code.
static USED: AtomicUsize = AtomicUsize::new(CODE);

#[inline]
fn region() -> usize {
    let block: usize;
    // SAFETY: it only takes an address.
    unsafe { std::arch::asm!("lea {}, [rip + mpiscope_copies]", out(reg) block, options(pure, nomem, nostack)) };
    block.next_multiple_of(REGION_BYTES)
}

#[inline]
pub fn code() -> Range<usize> {
    region() + CODE..region() + REGION_BYTES
}

pub fn make_executable() -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    // SAFETY: the region lies within the block above, which nothing else uses.
    let failed = unsafe {
        libc::madvise(region() as *mut _, REGION_BYTES, libc::MADV_NOHUGEPAGE);
        libc::mprotect(code().start as *mut _, code().len(), access) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn original(copy: usize) -> usize {
    let offset = copy.wrapping_sub(region());
    if !(CODE..USED.load(Acquire)).contains(&offset) {
        return copy;
    }
    // SAFETY: the tables are complete, and final, for all offsets below `USED`.
    unsafe {
        let mut span = *(region() as *const u32).add(offset / LINE_BYTES) as usize;
        while *((region() + ENDS) as *const u32).add(span) as usize <= offset {
            span += 1;
        }
        *((region() + ORIGINALS) as *const usize).add(span)
    }
}

/// Code up to `end`, from the end of the span before, stands for `original`.
#[derive(Clone, Copy)]
pub struct Span {
    pub end: usize,
    pub original: usize,
}

/// The right to add code. There is one.
#[derive(Default)]
pub struct Cache {
    spans: usize,
}

impl Cache {
    /// Where the next code will lie.
    pub fn end(&self) -> usize {
        region() + USED.load(Acquire)
    }

    /// The spans cover all of `bytes`. `None` if there is no room.
    pub fn append(&mut self, bytes: &[u8], spans: &[Span]) -> Option<()> {
        let start = USED.load(Acquire);
        if start + bytes.len() > REGION_BYTES || self.spans + spans.len() > MOST_SPANS {
            return None;
        }
        let mut line = start.div_ceil(LINE_BYTES);
        // SAFETY: there is room, and nobody reads these parts of the code and the tables before `USED` has grown.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.end() as *mut u8, bytes.len());
            for span in spans {
                let end = span.end - region();
                *((region() + ENDS) as *mut u32).add(self.spans) = end as u32;
                *((region() + ORIGINALS) as *mut usize).add(self.spans) = span.original;
                while line * LINE_BYTES < end {
                    *(region() as *mut u32).add(line) = self.spans as u32;
                    line += 1;
                }
                self.spans += 1;
            }
        }
        USED.store(start + bytes.len(), Release);
        Some(())
    }

    /// Points the branch whose displacement lies at `field` to `target`, while other threads may be running it.
    pub fn patch(&mut self, field: usize, target: usize) {
        assert!(code().contains(&field) && field.is_multiple_of(4));
        // SAFETY: it is aligned and within the code. Processors fetch an aligned word whole, old or new.
        unsafe { AtomicU32::from_ptr(field as *mut u32) }.store(target.wrapping_sub(field + 4) as u32, Release);
    }
}

/// Whether 32 bits of displacement reach it from every copy.
pub fn is_near(address: usize) -> bool {
    [code().start, code().end].iter().all(|&from| i32::try_from(address.wrapping_sub(from) as isize).is_ok())
}
