//! Writes the code by which a scattered access sets its bits in a bitmap of the host's, and spares the log.

use super::Emitter;
use super::assembler::{Branch, IF_EQUAL, IF_UNEQUAL, Label, Memory, Operation};
use crate::Site;
use crate::code::registers::Reg;
use crate::lane::shortcuts::{INDEX_MASK, KEY_BITS, PAGE_BITS, Shape};
use crate::lane::slot;

const IF_ABOVE: Branch = Branch::If(7);
// The rest of the opcodes that have an immediate operand.
const OR: u8 = 1;
const AND: u8 = 4;
const COMPARE: u8 = 7;
const SHIFT_LEFT: u8 = 4;
const SHIFT_RIGHT: u8 = 5;

impl Emitter<'_> {
    /// Goes to `done` if the lane has a shortcut for the address, and else on. It changes the flags, and in the first
    /// case the address.
    pub(super) fn try_shortcut(&mut self, site: &Site, address: Reg, done: Label) {
        let Some(shape) = Shape::of(site) else { return };
        let (code, [one, other]) = (&mut self.code, if address < 2 { [2, 6] } else { [0, 1] });
        let (absent, unspilled) = (code.label(), code.label());
        let spills = [(one, slot::SHORTCUT_SPILLS), (other, slot::SHORTCUT_SPILLS + 8)];
        let table = |offset| Memory { index: Some((other, 8)), ..Memory::lane(slot::SHORTCUTS + offset) };
        let arithmetic = |code: &mut super::Assembler, operation, register, value| {
            code.with_registers(&[0x81], operation, register);
            code.word(value);
        };
        let shift = |code: &mut super::Assembler, direction, register, bits: u32| {
            code.with_registers(&[0xc1], direction, register);
            code.raw(&[bits as u8]);
        };

        code.with_memory(false, 0x80, COMPARE, Memory::lane(slot::HAS_SHORTCUTS));
        code.raw(&[0]);
        code.branch(IF_EQUAL, unspilled);
        if shape.shift > 0 {
            code.with_registers(&[0xf7], 0, address);
            code.word((1 << shape.shift) - 1);
            code.branch(IF_UNEQUAL, unspilled);
        }
        spills.iter().for_each(|&(register, slot)| code.operate(Operation::Store, register, Memory::lane(slot)));
        if shape.grains > 1 {
            // The bits must lie in one word.
            code.with_registers(&[0x8b], one, address);
            arithmetic(code, AND, one, (64 << shape.shift) - 1);
            arithmetic(code, COMPARE, one, (64 - shape.grains as i32) << shape.shift);
            code.branch(IF_ABOVE, absent);
        }
        code.with_registers(&[0x8b], one, address);
        shift(code, SHIFT_RIGHT, one, PAGE_BITS);
        code.with_memory(false, Operation::Load as u8, other, Memory::lane(slot::PATH));
        code.operate(
            Operation::LoadAddress,
            other,
            Memory { index: Some((one, 2)), ..Memory::at(other, shape.salt()) },
        );
        arithmetic(code, AND, other, INDEX_MASK as i32);
        shift(code, SHIFT_LEFT, one, KEY_BITS);
        arithmetic(code, OR, one, shape.key as i32);
        code.operate(Operation::Compare, one, table(0));
        code.branch(IF_UNEQUAL, absent);

        code.operate(Operation::Load, other, table(8));
        shift(code, SHIFT_RIGHT, address, shape.shift);
        code.with_registers(&[0x31], one, one);
        code.with_registers(&[0x0f, 0xab], address, one);
        if shape.grains > 1 {
            code.with_registers(&[0x69], one, one);
            code.word(((1_u32 << shape.grains) - 1) as i32);
        }
        shift(code, SHIFT_RIGHT, address, 6);
        code.with_memory(true, 0x09, one, Memory { index: Some((address, 8)), ..Memory::at(other, 0) });
        spills.iter().for_each(|&(register, slot)| code.operate(Operation::Load, register, Memory::lane(slot)));
        code.branch(Branch::Jump, done);

        code.place(absent);
        spills.iter().for_each(|&(register, slot)| code.operate(Operation::Load, register, Memory::lane(slot)));
        code.place(unspilled);
    }
}
