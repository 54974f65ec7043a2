//! 32-bit Arm describes its frames in `.ARM.exidx`, which is not read: a walk ends after one frame.

use super::Callee;
use crate::memory::Memory;
use crate::unwind::Registers;

pub const REGISTERS: usize = 16;
pub const FP: usize = 11;
pub const SP: usize = 13;
pub const RETURN: usize = 14;
pub const VENDOR: gimli::Vendor = gimli::Vendor::Default;
/// Compilers and instruction sets disagree on where the frame pointer points.
pub const HAS_FRAME_RECORDS: bool = false;

/// The calling function's registers.
#[inline(always)]
pub fn registers_here() -> Registers {
    let pc;
    // SAFETY: it only copies a register.
    unsafe { std::arch::asm!("mov {}, pc", out(reg) pc, options(nomem, nostack, preserves_flags)) };
    Registers::at(pc)
}

pub fn registers_in(context: &libc::mcontext_t) -> Registers {
    Registers::all(context.arm_pc as usize, std::iter::empty())
}

pub fn caller_of_record(_frame: usize, return_address: usize) -> Registers {
    Registers::returning_to(return_address)
}

pub fn caller_at_entry(_registers: &Registers, _memory: &Memory) -> Option<Registers> {
    None
}

pub fn assume_record(_registers: &Registers, _frame: usize, _memory: &Memory) -> Option<Registers> {
    None
}

pub fn strip_signature(return_address: usize) -> usize {
    return_address
}

pub fn call_before(_return_address: usize, _memory: &Memory) -> Option<Callee> {
    None
}

pub fn least_frame_size(_function: usize, _memory: &Memory) -> usize {
    0
}
