use super::{Callee, WORD};
use crate::memory::Memory;
use crate::unwind::{Registers, Value};

pub const REGISTERS: usize = 32;
pub const FP: usize = 29;
pub const RETURN: usize = 30;
pub const SP: usize = 31;
pub const VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
/// Code that has frame pointers keeps the caller's at `[fp]`, and the return address after it.
pub const HAS_FRAME_RECORDS: bool = true;

/// The calling function's registers.
#[inline(always)]
pub fn registers_here() -> Registers {
    let (pc, sp, fp);
    // SAFETY: it only copies registers.
    unsafe {
        std::arch::asm!(
            "adr {}, .", "mov {}, sp", "mov {}, x29",
            out(reg) pc, out(reg) sp, out(reg) fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Registers::at(pc).with(SP, Value::Known(sp)).with(FP, Value::Known(fp))
}

pub fn registers_in(context: &libc::mcontext_t) -> Registers {
    Registers::all(context.pc as usize, context.regs.into_iter().chain([context.sp]).map(|value| value as usize))
}

/// From ptrace's words: x0 to x30, sp and pc.
pub fn traced_registers(words: &[usize]) -> Registers {
    Registers::all(words[32], words[..32].iter().copied())
}

/// The registers of the function that `frame` returns to. A record may lie anywhere in its frame,
/// so it does not tell the stack pointer.
pub fn caller_of_record(frame: usize, return_address: usize) -> Registers {
    Registers::returning_to(return_address).with(FP, Value::Saved(frame))
}

/// The caller's registers, for a thread that has made a call and run nothing of the callee.
pub fn caller_at_entry(registers: &Registers, memory: &Memory) -> Option<Registers> {
    Some(registers.clone().resuming_at(registers.peek(RETURN, memory)?))
}

/// What `registers` would be if the nearest frame record lay at `frame`. A leaf keeps its return
/// address in a register, so its caller is lost and the record leads to the function above that.
pub fn assume_record(registers: &Registers, frame: usize, memory: &Memory) -> Option<Registers> {
    if !registers.is_innermost() {
        return Some(registers.clone().with(FP, Value::Known(frame)));
    }
    // GCC puts the record at the bottom of the frame.
    let outer = Value::Known(memory.word(frame).filter(|&outer| outer > frame)?);
    Some(Registers::returning_to(memory.word(frame + WORD)?).with(FP, outer).with(SP, outer))
}

/// Removes the pointer authentication code.
pub fn strip_signature(mut return_address: usize) -> usize {
    // SAFETY: this is `xpaclri`, which changes only x30 and does nothing on older processors.
    unsafe { std::arch::asm!("hint #7", inout("x30") return_address, options(pure, nomem, nostack, preserves_flags)) };
    return_address
}

/// `None` if no call ends at `return_address`.
pub fn call_before(return_address: usize, memory: &Memory) -> Option<Callee> {
    let instruction = u32::from_le_bytes(memory.array(return_address.checked_sub(4)?)?);
    let is_bl = instruction >> 26 == 0b10_0101;
    let is_blr = instruction & 0xfeff_f000 == 0xd63f_0000;
    // A leaf's caller is unknown, so a target could not be compared with anything.
    (is_bl || is_blr).then_some(Callee::Unknown)
}

/// The least distance from the stack pointer up to the frame record.
pub fn least_frame_size(_function: usize, _memory: &Memory) -> usize {
    0
}
