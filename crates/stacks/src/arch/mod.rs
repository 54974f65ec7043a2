//! What differs between processors. Registers go by their DWARF numbers.

use std::arch::asm;

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm/mod.rs")]
mod processor;

pub(crate) use processor::*;

pub(crate) const WORD: usize = size_of::<usize>();

/// What the instruction before a return address calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Callee {
    At(usize),
    Unknown,
}

/// The calling function's frame record: its caller's frame pointer, then its return address.
/// The caller must be compiled with frame pointers.
#[inline(always)]
pub fn frame_pointer() -> *const usize {
    let frame;
    // SAFETY: it only copies a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, rbp", out(reg) frame, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("mov {}, x29", out(reg) frame, options(nomem, nostack, preserves_flags));
        // The clobbers put the frame pointer of a Thumb caller at a known place below the record.
        #[cfg(target_arch = "arm")]
        asm!(
            "mov {}, r11", out(reg) frame, out("r7") _, out("r8") _, out("r9") _, out("r10") _,
            options(nomem, nostack, preserves_flags),
        );
    }
    frame
}

/// Tells the calling thread from every other live thread. A later thread may get the same value.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads the thread's own control block, which every thread has.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, fs:0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
        #[cfg(target_arch = "arm")]
        asm!("mrc p15, 0, {}, c13, c0, 3", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}
