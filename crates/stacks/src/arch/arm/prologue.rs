//! Learns a function's frame from the instructions that build it.

use std::ops::Range;

use super::instruction::{Instruction, decode, halfword, is_thumb};
use super::{FP, LR, Layout, REGISTERS};
use crate::memory::Memory;

const LONGEST_FUNCTION: usize = 512 << 10;
/// How far ahead an instruction can find a constant.
const LITERAL_REACH: usize = 4100;
const SPILL_REACH: usize = 24;
const ARGUMENT_REGISTERS: u32 = 0xf;

pub struct Prologue<'a> {
    pub start: usize,
    /// Of the instruction that the function has got to.
    position: usize,
    code: Code<'a>,
}

struct Code<'a> {
    range: Range<usize>,
    is_thumb: bool,
    memory: &'a Memory,
}

impl Code<'_> {
    fn step(&self) -> usize {
        if self.is_thumb { 2 } else { 4 }
    }

    fn at(&self, address: usize) -> Option<(Instruction, usize)> {
        self.range.contains(&address).then(|| decode(address, self.is_thumb, self.memory))?
    }

    fn from(&self, mut address: usize) -> impl Iterator<Item = (usize, Instruction)> {
        std::iter::from_fn(move || {
            let (instruction, length) = self.at(address)?;
            address += length;
            Some((address - length, instruction))
        })
    }

    /// Whatever could be an instruction, from `address` down.
    fn back_from(&self, address: usize, bytes: usize) -> impl Iterator<Item = (usize, Instruction)> {
        let addresses = (address.saturating_sub(bytes)..=address).rev().step_by(self.step());
        addresses.map_while(|address| Some((address, self.at(address)?.0)))
    }

    /// A function that calls none leaves the link register alone, and pushes only what it needs.
    fn opens_frame(&self, address: usize, instruction: Instruction) -> bool {
        let Instruction::Push(mask) = instruction else { return false };
        let is_leafs = if self.is_thumb { mask < 0x100 && mask > ARGUMENT_REGISTERS } else { mask == 1 << FP };
        (mask >> LR == 1 || is_leafs) && self.is_instruction(address)
    }

    /// False for a constant among the code, and for the second half of a load, store or multiplication.
    fn is_instruction(&self, address: usize) -> bool {
        let is_loaded = self.back_from(address, LITERAL_REACH).any(|(load, instruction)| {
            matches!(instruction, Instruction::Literal(start, bytes) if address.wrapping_sub(start) < bytes)
                && self.begins_at(load)
        });
        !is_loaded && self.begins_at(address)
    }

    fn begins_at(&self, address: usize) -> bool {
        // The end of a call may look like any first half.
        let half = |back: usize| halfword(address.wrapping_sub(back), self.memory).unwrap_or(0);
        let is_first = |half: u32| matches!(half, 0xe800..=0xfbff);
        !self.is_thumb || (1..).take_while(|index| is_first(half(2 * index))).count().is_multiple_of(2)
    }
}

impl<'a> Prologue<'a> {
    /// The nearest one, within `range`.
    pub fn before(address: usize, range: Range<usize>, memory: &'a Memory) -> Option<Self> {
        let code = Code { range, is_thumb: is_thumb(address, memory), memory };
        let position = address & !(code.step() - 1);
        let (mut start, _) =
            code.back_from(position, LONGEST_FUNCTION).find(|&(at, instruction)| code.opens_frame(at, instruction))?;
        // Arguments that came in registers may first be put beside those on the stack.
        let spills = |(_, instruction): &(usize, Instruction)| {
            matches!(instruction, Instruction::Push(..=ARGUMENT_REGISTERS) | Instruction::Reserve(..=16))
        };
        let earlier = code.back_from(start, SPILL_REACH).skip(1).filter(|&(address, _)| code.begins_at(address));
        let spill = earlier.take_while(|&(_, other)| other != Instruction::Branch).find(spills);
        if let Some((earlier, _)) = spill
            && code.is_instruction(earlier)
        {
            start = earlier;
        }
        Some(Self { start, position, code })
    }

    pub fn layout(&self) -> Layout {
        let (mut layout, mut anchor) = (Layout::EMPTY, None);
        // Compilers mix other work into the prologue, but no branch.
        let mut end = self.start;
        for (address, instruction) in self.code.from(self.start).take_while(|&(address, _)| address < self.position) {
            end = address;
            match instruction {
                Instruction::Push(mask) => {
                    for number in (0..REGISTERS).rev().filter(|number| mask >> number & 1 == 1) {
                        layout.size += 4;
                        layout.saved[number].get_or_insert(-layout.size);
                    }
                }
                Instruction::Reserve(bytes) => layout.size += i64::from(bytes),
                Instruction::Anchor(number, offset) if layout.saved[number].is_some() => {
                    anchor.get_or_insert((number, layout.size - i64::from(offset)));
                }
                Instruction::Branch => break,
                _ => {}
            }
        }
        // Optimised code points these registers at its variables too, and then reuses them.
        if let Some(anchor) = anchor.filter(|_| self.moves_stack_after(end)) {
            (layout.base, layout.size) = anchor;
        }
        layout
    }

    fn moves_stack_after(&self, prologue_end: usize) -> bool {
        let mut body = self.code.from(self.start).take_while(|&(address, instruction)| {
            address <= prologue_end
                || address - self.start < LONGEST_FUNCTION && !self.code.opens_frame(address, instruction)
        });
        body.any(|(_, instruction)| instruction == Instruction::MoveStack)
    }
}
