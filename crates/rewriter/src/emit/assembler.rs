//! Encodes the few instructions that copies add, and keeps track of what each byte stands for.

use iced_x86::{Encoder, Instruction};

use crate::code::registers::{RSP, Reg};
use crate::runtime::cache::Span;
use crate::runtime::routines::Routine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub is_in_lane: bool,
    pub base: Option<Reg>,
    /// With its scale.
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Memory {
    pub fn lane(offset: i32) -> Self {
        Self { is_in_lane: true, offset, ..Self::default() }
    }

    pub fn at(base: Reg, offset: i32) -> Self {
        Self { base: Some(base), offset, ..Self::default() }
    }
}

/// Opcodes with a 64-bit register and a memory operand.
#[derive(Clone, Copy)]
pub enum Operation {
    Add = 0x03,
    Subtract = 0x2b,
    Compare = 0x3b,
    Store = 0x89,
    Load = 0x8b,
    LoadAddress = 0x8d,
}

/// Operations on a 64-bit register and a constant.
#[derive(Clone, Copy)]
pub enum Immediate {
    Add = 0,
    Or = 1,
    And = 4,
    Compare = 7,
}

/// The opcodes of branches with 32 bits of displacement.
#[derive(Clone, Copy)]
pub enum Branch {
    Call,
    Jump,
    /// By the number of its condition.
    If(u8),
}

pub const IF_BELOW: Branch = Branch::If(2);
pub const IF_EQUAL: Branch = Branch::If(4);
pub const IF_UNEQUAL: Branch = Branch::If(5);
pub const IF_NOT_ABOVE: Branch = Branch::If(6);
pub const IF_ABOVE: Branch = Branch::If(7);

pub struct Assembler {
    start: usize,
    bytes: Vec<u8>,
    spans: Vec<Span>,
    original: usize,
    labels: Vec<usize>,
    /// The offsets of displacements that wait for their labels.
    uses: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn new(start: usize, original: usize) -> Self {
        Self {
            start,
            bytes: Vec::with_capacity(4096),
            spans: Vec::with_capacity(256),
            original,
            labels: Vec::with_capacity(128),
            uses: Vec::with_capacity(128),
        }
    }

    pub fn here(&self) -> usize {
        self.start + self.bytes.len()
    }

    pub fn original(&self) -> usize {
        self.original
    }

    /// What follows unwinds like the original code at this address.
    pub fn stand_for(&mut self, original: usize) {
        if original != self.original {
            self.end_span();
            self.original = original;
        }
    }

    fn end_span(&mut self) {
        if self.here() > self.spans.last().map_or(self.start, |span| span.end) {
            self.spans.push(Span { end: self.here(), original: self.original });
        }
    }

    pub fn finish(mut self) -> (Vec<u8>, Vec<Span>) {
        self.end_span();
        for &(field, label) in &self.uses {
            let distance = self.labels[label.0].wrapping_sub(self.start + field + 4) as isize;
            let distance = i32::try_from(distance).expect("the label has been placed");
            self.bytes[field..field + 4].copy_from_slice(&distance.to_le_bytes());
        }
        (self.bytes, self.spans)
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(usize::MAX / 2);
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = self.here();
    }

    pub fn address_of(&self, label: Label) -> usize {
        self.labels[label.0]
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn word(&mut self, value: i32) {
        self.raw(&value.to_le_bytes());
    }

    pub fn encode(&mut self, instruction: &Instruction) -> Result<(), &'static str> {
        let (here, mut encoder) = (self.here(), Encoder::new(64));
        encoder.set_buffer(std::mem::take(&mut self.bytes));
        encoder.encode(instruction, here as u64).map_err(|_| "an instruction cannot be encoded anew")?;
        self.bytes = encoder.take_buffer();
        Ok(())
    }

    /// Pads with no-ops until the byte that lies `ahead` is aligned.
    pub fn align(&mut self, alignment: usize, ahead: usize) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        let end = (self.here() + ahead).next_multiple_of(alignment) - ahead;
        while self.here() < end {
            self.raw(NOPS[(end - self.here()).min(NOPS.len()) - 1]);
        }
    }

    fn opcode(&mut self, branch: Branch) {
        match branch {
            Branch::Call => self.raw(&[0xe8]),
            Branch::Jump => self.raw(&[0xe9]),
            Branch::If(condition) => self.raw(&[0x0f, 0x80 | condition]),
        }
    }

    pub fn branch(&mut self, branch: Branch, label: Label) {
        self.opcode(branch);
        self.uses.push((self.bytes.len(), label));
        self.word(0);
    }

    /// Returns the address of its displacement, which is aligned so that it can be changed at once.
    pub fn patchable_branch(&mut self, branch: Branch, label: Label) -> usize {
        self.align(4, if matches!(branch, Branch::If(_)) { 2 } else { 1 });
        self.branch(branch, label);
        self.here() - 4
    }

    pub fn branch_to(&mut self, branch: Branch, address: usize) {
        self.opcode(branch);
        self.word(i32::try_from(address.wrapping_sub(self.here() + 4) as isize).expect("the target is near"));
    }

    pub fn far_jump(&mut self, address: usize) {
        const JUMP_THROUGH_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
        self.raw(&JUMP_THROUGH_NEXT_WORD);
        self.raw(&address.to_le_bytes());
    }

    /// `field` is a register's number, or the rest of the opcode.
    pub fn with_memory(&mut self, is_wide: bool, opcode: u8, field: u8, memory: Memory) {
        const NONE: Reg = RSP;
        let (index, scale) = memory.index.unwrap_or((NONE, 1));
        let rex = u8::from(is_wide) << 3 | field >> 3 << 2 | index >> 3 << 1 | memory.base.unwrap_or(0) >> 3;
        if memory.is_in_lane {
            self.raw(&[0x65]);
        }
        if rex != 0 {
            self.raw(&[0x40 | rex]);
        }
        let (field, scaled) = ((field & 7) << 3, (scale.ilog2() as u8) << 6 | (index & 7) << 3);
        let Some(base) = memory.base.map(|base| base & 7) else {
            self.raw(&[opcode, field | 4, scaled | 5]);
            return self.word(memory.offset);
        };
        let short = i8::try_from(memory.offset);
        let mode = if short.is_ok() { 0x40 } else { 0x80 };
        if memory.index.is_some() || base == RSP {
            self.raw(&[opcode, mode | field | 4, scaled | base]);
        } else {
            self.raw(&[opcode, mode | field | base]);
        }
        match short {
            Ok(offset) => self.raw(&[offset as u8]),
            Err(_) => self.word(memory.offset),
        }
    }

    pub fn operate(&mut self, operation: Operation, register: Reg, memory: Memory) {
        self.with_memory(true, operation as u8, register, memory);
    }

    /// A 64-bit operation on two registers.
    pub fn with_registers(&mut self, opcode: &[u8], field: u8, other: Reg) {
        self.raw(&[0x48 | field >> 3 << 2 | other >> 3]);
        self.raw(opcode);
        self.raw(&[0xc0 | (field & 7) << 3 | other & 7]);
    }

    pub fn immediate(&mut self, operation: Immediate, register: Reg, value: i32) {
        self.with_registers(&[0x81], operation as u8, register);
        self.word(value);
    }

    pub fn shift_left(&mut self, register: Reg, bits: u32) {
        self.with_registers(&[0xc1], 4, register);
        self.raw(&[bits as u8]);
    }

    pub fn shift_right(&mut self, register: Reg, bits: u32) {
        self.with_registers(&[0xc1], 5, register);
        self.raw(&[bits as u8]);
    }

    pub fn set(&mut self, register: Reg, value: i64) {
        if let Ok(value) = i32::try_from(value) {
            self.with_registers(&[0xc7], 0, register);
            self.word(value);
        } else {
            self.raw(&[0x48 | register >> 3, 0xb8 | register & 7]);
            self.raw(&value.to_le_bytes());
        }
    }

    pub fn skip_red_zone(&mut self) {
        self.operate(Operation::LoadAddress, RSP, Memory::at(RSP, -128));
    }

    pub fn push(&mut self, register: Reg) {
        self.raw(&[0x40 | register >> 3, 0x50 | register & 7]);
    }

    pub fn call_routine(&mut self, routine: Routine, argument: i32) {
        self.skip_red_zone();
        self.raw(&[0x68]);
        self.word(argument);
        self.branch_to(Branch::Call, routine.address());
    }

    /// A call or a jump to the address in memory.
    pub fn branch_through(&mut self, branch: Branch, memory: Memory) {
        self.with_memory(false, 0xff, if matches!(branch, Branch::Call) { 2 } else { 4 }, memory);
    }
}
