use super::{Callee, WORD};
use crate::memory::Memory;
use crate::unwind::{Registers, Value};

pub const REGISTERS: usize = 17;
pub const FP: usize = 6;
pub const SP: usize = 7;
pub const RETURN: usize = 16;
pub const VENDOR: gimli::Vendor = gimli::Vendor::Default;
/// Code that has frame pointers keeps the caller's at `[fp]`, and the return address after it.
pub const HAS_FRAME_RECORDS: bool = true;

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// The calling function's registers.
#[inline(always)]
pub fn registers_here() -> Registers {
    let (pc, sp, fp);
    // SAFETY: it only copies registers.
    unsafe {
        std::arch::asm!(
            "mov rcx, rsp", "mov rdx, rbp", "lea rax, [rip]",
            out("rax") pc, out("rcx") sp, out("rdx") fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Registers::at(pc).with(SP, Value::Known(sp)).with(FP, Value::Known(fp))
}

pub fn registers_in(context: &libc::mcontext_t) -> Registers {
    use libc::*;
    let order = [REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP].into_iter();
    let read = |index: c_int| context.gregs[index as usize] as usize;
    Registers::all(read(REG_RIP), order.chain(REG_R8..=REG_R15).map(read))
}

/// From the words of ptrace's `user_regs_struct`.
pub fn traced_registers(words: &[usize]) -> Registers {
    const RIP: usize = 16;
    const IN_DWARF_ORDER: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
    Registers::all(words[RIP], IN_DWARF_ORDER.into_iter().map(|index| words[index]))
}

/// The registers of the function that `frame` returns to.
pub fn caller_of_record(frame: usize, return_address: usize) -> Registers {
    Registers::returning_to(return_address).with(SP, Value::Known(frame + 2 * WORD)).with(FP, Value::Saved(frame))
}

/// The caller's registers, for a thread that has made a call and run nothing of the callee.
pub fn caller_at_entry(registers: &Registers, memory: &Memory) -> Option<Registers> {
    let sp = registers.peek(SP, memory)?;
    Some(registers.clone().resuming_at(memory.word(sp)?).with(SP, Value::Known(sp + WORD)))
}

/// What `registers` would be if the nearest frame record lay at `frame`.
pub fn assume_record(registers: &Registers, frame: usize, _memory: &Memory) -> Option<Registers> {
    Some(registers.clone().with(FP, Value::Known(frame)))
}

pub fn strip_signature(return_address: usize) -> usize {
    return_address
}

/// `None` if no call ends at `return_address`.
pub fn call_before(return_address: usize, memory: &Memory) -> Option<Callee> {
    match memory.array::<7>(return_address.checked_sub(7)?)? {
        [_, _, 0xe8, offset @ ..] => Some(Callee::At(through_plt(displaced(return_address, offset), memory))),
        [_, 0xff, 0x15, offset @ ..] => memory.word(displaced(return_address, offset)).map(Callee::At),
        // `call r/m64`, with each length that its operand can have.
        [.., 0xff, 0x10..=0x13 | 0x16 | 0x17 | 0xd0..=0xd7]
        | [.., 0xff, 0x14 | 0x50..=0x57, _]
        | [.., 0xff, 0x54, _, _]
        | [_, 0xff, 0x90..=0x97, ..]
        | [0xff, 0x14 | 0x94, ..] => Some(Callee::Unknown),
        _ => None,
    }
}

fn displaced(base: usize, offset: [u8; 4]) -> usize {
    base.wrapping_add_signed(i32::from_le_bytes(offset) as isize)
}

fn after_landing_pad(function: usize, memory: &Memory) -> usize {
    if memory.array(function) == Some(ENDBR64) { function + ENDBR64.len() } else { function }
}

/// Where `target` jumps to if it is a PLT entry; else `target`.
fn through_plt(target: usize, memory: &Memory) -> usize {
    let jump = after_landing_pad(target, memory);
    let entry = match memory.array::<7>(jump) {
        Some([0xff, 0x25, offset @ .., _]) => displaced(jump + 6, offset),
        Some([0xf2, 0xff, 0x25, offset @ ..]) => displaced(jump + 7, offset),
        _ => return target,
    };
    memory.word(entry).unwrap_or(target)
}

/// The least distance from the stack pointer up to the frame record, going by the prologue.
pub fn least_frame_size(function: usize, memory: &Memory) -> usize {
    let mut at = after_landing_pad(function, memory);
    let mut pushed = 0_usize;
    for _ in 0..24 {
        let (length, pushes, reserves) = match memory.array::<7>(at) {
            Some([0x50..=0x57, ..]) => (1, WORD, None),
            Some([0x41, 0x50..=0x57, ..]) => (2, WORD, None),
            // Moves between registers, which compilers mix in.
            Some([0x89 | 0x31, 0xc0..=0xff, ..]) => (2, 0, None),
            Some([0x40..=0x4f, 0x89 | 0x31 | 0x63, 0xc0..=0xff, ..]) => (3, 0, None),
            // `sub rsp, N`, and `add rsp, -128`.
            Some([0x48, 0x83, 0xec, size @ ..0x80, ..] | [0x48, 0x83, 0xc4, size @ 0x80, ..]) => {
                (4, 0, Some(usize::from(size)))
            }
            Some([0x48, 0x81, 0xec, size @ ..]) => (7, 0, Some(u32::from_le_bytes(size) as usize)),
            _ => break,
        };
        at += length;
        pushed += pushes + reserves.unwrap_or(0);
        if reserves.is_some() {
            break;
        }
    }
    // The first push is part of the record itself.
    pushed.saturating_sub(WORD)
}
