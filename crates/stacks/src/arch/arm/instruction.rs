//! The few Arm and Thumb instructions that shape a frame or make a call.

use super::{Callee, FP, THUMB_FP};
use crate::memory::Memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Has a bit for each register.
    Push(u32),
    /// Lowers the stack pointer by a constant.
    Reserve(u32),
    /// Points a register that may be the frame pointer this far above the stack pointer.
    Anchor(usize, u32),
    /// Computes the stack pointer from another register.
    MoveStack,
    /// Loads from these bytes, which are therefore no code.
    Literal(usize, usize),
    Branch,
    Other,
}

use Instruction::*;

pub fn halfword(address: usize, memory: &Memory) -> Option<u32> {
    memory.array(address).map(|bytes| u16::from_le_bytes(bytes).into())
}

/// An even address may come from the kernel, which does not say. Most Arm instructions have the condition "always".
pub fn is_thumb(address: usize, memory: &Memory) -> bool {
    let words = (0..16).filter_map(|index| memory.word((address & !3).wrapping_sub(32).wrapping_add(4 * index)));
    address & 1 == 1 || words.filter(|word| word >> 28 == 0xe).count() < 7
}

/// The instruction and its length.
pub fn decode(address: usize, is_thumb: bool, memory: &Memory) -> Option<(Instruction, usize)> {
    if !is_thumb {
        return Some((arm(memory.word(address)? as u32, address + 8), 4));
    }
    let (first, pc) = (halfword(address, memory)?, (address + 4) & !3);
    Some(if first < 0xe800 { (narrow(first, pc), 2) } else { (wide(first, halfword(address + 2, memory)?, pc), 4) })
}

fn narrow(code: u32, pc: usize) -> Instruction {
    match code {
        0xb400..=0xb5ff => Push(code & 0xff | (code & 0x100) << 6),
        0xb080..=0xb0ff => Reserve(4 * (code & 0x7f)),
        0xaf00..=0xafff => Anchor(THUMB_FP, 4 * (code & 0xff)),
        0x466f => Anchor(THUMB_FP, 0),
        0x46eb => Anchor(FP, 0),
        _ if code & 0xff87 == 0x4685 => MoveStack,
        0x4800..=0x4fff => Literal(pc + (4 * (code & 0xff)) as usize, 4),
        // `adr`, for a pair of words.
        0xa000..=0xa7ff => Literal(pc + (4 * (code & 0xff)) as usize, 8),
        0x4700..=0x47ff | 0xbd00..=0xbdff | 0xd000..=0xe7ff => Branch,
        _ if code & 0xf500 == 0xb100 => Branch,
        _ => Other,
    }
}

fn wide(first: u32, second: u32, pc: usize) -> Instruction {
    let twelve_bits = (first & 0x400) << 1 | (second & 0x7000) >> 4 | second & 0xff;
    // The other forms repeat a byte, and are far too large for a frame.
    let expanded =
        if twelve_bits < 0x400 { second & 0xff } else { (0x80 | second & 0x7f).rotate_right(twelve_bits >> 7) };
    let target = (second >> 8 & 0xf) as usize;
    match (first, first & 0xfbff, target) {
        (0xf000..=0xf7ff, ..) if second & 0x8000 != 0 => Branch,
        (0xe8df, ..) => Branch,
        (0xe92d, ..) => Push(second),
        (0xf84d, ..) if second & 0xfff == 0xd04 => Push(1 << (second >> 12)),
        (0xed2d | 0xed6d, _, 0xa | 0xb) => Reserve(4 * (second & 0xff)),
        (_, 0xf1ad, 13) => Reserve(expanded),
        (_, 0xf2ad, 13) => Reserve(twelve_bits),
        (_, 0xf10d, THUMB_FP | FP) => Anchor(target, expanded),
        (_, 0xf20d, THUMB_FP | FP) => Anchor(target, twelve_bits),
        (0xebad, _, 13) => MoveStack,
        (0xf8df, ..) => Literal(pc + (second & 0xfff) as usize, 4),
        (0xed9f | 0xeddf, _, 0xa | 0xb) => Literal(pc + (4 * (second & 0xff)) as usize, 4 << (target & 1)),
        _ => Other,
    }
}

fn rotated(code: u32) -> u32 {
    (code & 0xff).rotate_right(2 * (code >> 8 & 0xf))
}

fn arm(code: u32, pc: usize) -> Instruction {
    match code >> 12 {
        0xe92d0..=0xe92df => Push(code & 0xffff),
        0xe52d0..=0xe52df if code & 0xfff == 4 => Push(1 << (code >> 12 & 0xf)),
        0xed2d0..=0xed2df | 0xed6d0..=0xed6df => Reserve(4 * (code & 0xff)),
        0xe24dd => Reserve(rotated(code)),
        0xe28db => Anchor(FP, rotated(code)),
        _ if code == 0xe1a0_b00d => Anchor(FP, 0),
        0xe04dd | 0xe1a0d | 0xe24bd | 0xe28bd => MoveStack,
        0xe59f0..=0xe59ff => Literal(pc + (code & 0xfff) as usize, 4),
        _ if code >> 25 & 7 == 5 || code & 0x0fff_ffd0 == 0x012f_ff10 || code & 0x0fff_8000 == 0x08bd_8000 => Branch,
        _ => Other,
    }
}

/// `None` if no call ends at `return_address`, which is as [`super::strip_signature`] leaves it.
pub fn call_before(return_address: usize, memory: &Memory) -> Option<Callee> {
    let end = return_address.checked_next_multiple_of(2)?;
    let code = memory.word(end.checked_sub(4)?)? as u32;
    let target = if return_address != end {
        let offset = ((code << 8) as i32 >> 6) as isize;
        match code >> 24 {
            0xfa | 0xfb => (end + 4).wrapping_add_signed(offset) + (code >> 23 & 2) as usize,
            kind if kind & 0xf == 0xb => (end + 4).wrapping_add_signed(offset),
            _ => return (code & 0x0fff_fff0 == 0x012f_ff30).then_some(Callee::Unknown),
        }
    } else {
        let (first, second) = (code & 0xffff, code >> 16);
        if first & 0xf800 != 0xf000 || second & 0xc000 != 0xc000 {
            return (second & 0xff87 == 0x4780).then_some(Callee::Unknown);
        }
        let sign = first >> 10 & 1;
        let bit = |position: u32| !(second >> position ^ sign) & 1;
        let offset = sign << 24 | bit(13) << 23 | bit(11) << 22 | (first & 0x3ff) << 12 | (second & 0x7ff) << 1;
        let stays_thumb = second & 0x1000 != 0;
        (if stays_thumb { end } else { end & !3 }).wrapping_add_signed(((offset << 7) as i32 >> 7) as isize)
    };
    Some(Callee::At(through_plt(target, memory).unwrap_or(target) & !1))
}

/// Where a PLT entry jumps to: `add ip, pc, #a; add ip, ip, #b; ldr pc, [ip, #c]!`.
fn through_plt(entry: usize, memory: &Memory) -> Option<usize> {
    let mut slot = entry.checked_add(8)?;
    for index in 0..4 {
        let code = memory.word(entry + 4 * index)? as u32;
        match (index, code >> 12) {
            (0, 0xe28fc) | (1.., 0xe28cc) => slot = slot.wrapping_add(rotated(code) as usize),
            (1.., 0xe5bcf) => return memory.word(slot.wrapping_add(code as usize & 0xfff)),
            _ => break,
        }
    }
    None
}
