//! Writes the program's own instructions, so that they do in a copy what they do in the original.

use iced_x86::{Code, Instruction, OpKind, Register};

use super::Emitter;
use super::assembler::{Branch, Memory};
use crate::code::image::{Image, Slot};
use crate::code::op::Op;
use crate::code::registers::{self, GENERAL, RSP, Reg, RegSet};
use crate::lane::slot;
use crate::runtime::cache;
use crate::runtime::routines::Routine;

/// An instruction with `ah`, `bh`, `ch` or `dh` cannot name these.
const NEED_PREFIX: RegSet = 0xff00;

pub fn wide(register: Reg) -> Register {
    Register::RAX + u32::from(register)
}

impl Emitter<'_> {
    /// One that does not branch.
    pub(super) fn plain(&mut self, op: &Op) -> Result<(), &'static str> {
        self.scratch.restore(&mut self.code, op.reads | op.writes);
        let mut instruction = op.instruction;
        if instruction.memory_base() != Register::RIP {
            self.code.raw(op.bytes());
            return Ok(());
        }
        let address = instruction.memory_displacement64();
        if instruction.code() == Code::Lea_r64_m {
            self.code.set(instruction.op0_register().number() as Reg, address as i64);
            return Ok(());
        }
        if !cache::is_near(address as usize) {
            let is_high_byte = |operand| (Register::AH..=Register::BH).contains(&instruction.op_register(operand));
            let unusable = if is_high_byte(0) || is_high_byte(1) { NEED_PREFIX } else { 0 };
            // What it overwrites may hold the address, but must not be restored afterwards.
            let base = self.scratch.take(&mut self.code, op.live, op.reads | op.writes & op.live | unusable);
            self.rebase(&mut instruction, base);
        }
        self.code.encode(&instruction)
    }

    /// Makes a RIP-relative operand reach its address through `base`.
    fn rebase(&mut self, instruction: &mut Instruction, base: Reg) {
        self.code.set(base, instruction.memory_displacement64() as i64);
        instruction.set_memory_base(wide(base));
        instruction.set_memory_displacement64(0);
        instruction.set_memory_displ_size(0);
    }

    pub(super) fn call(&mut self, op: &Op, image: &Image) -> Result<(), &'static str> {
        const ADD: u8 = 0;
        const SUBTRACT: u8 = 5;
        let target = known_target(op, image);
        if target.is_none() {
            self.look_up(op, Routine::LookUpCall)?;
        }
        self.scratch.restore(&mut self.code, GENERAL);
        self.change_path(ADD, op);
        match target {
            Some(target) => self.branch_outside(Branch::Call, target),
            None => self.code.branch_through(Branch::Call, Memory::lane(slot::TARGET)),
        }
        // This also makes the return address stand for the call.
        self.change_path(SUBTRACT, op);
        Ok(())
    }

    fn change_path(&mut self, operation: u8, call: &Op) {
        // Each depth of a recursion would be a path of its own, and the same line of the program.
        if call.target() == Some(self.function) {
            return self.code.raw(&[0x90]);
        }
        // The sums for different paths must differ, so the hash must not be linear.
        let mix = |value: u64| (value ^ value >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        self.code.with_memory(false, 0x81, operation, Memory::lane(slot::PATH));
        self.code.word((mix(mix(mix(call.address() as u64))) >> 32) as i32);
    }

    pub(super) fn indirect_jump(&mut self, op: &Op, image: &Image) -> Result<(), &'static str> {
        match known_target(op, image) {
            Some(target) => self.branch_outside(Branch::Jump, target),
            None => {
                self.look_up(op, Routine::LookUpJump)?;
                self.code.branch_through(Branch::Jump, Memory::lane(slot::TARGET));
            }
        }
        Ok(())
    }

    /// Sets the lane's target to what runs for the target of an indirect branch.
    fn look_up(&mut self, op: &Op, routine: Routine) -> Result<(), &'static str> {
        self.scratch.restore(&mut self.code, GENERAL);
        let mut load = op.instruction;
        let target = match registers::number(load.op0_register()) {
            Some(RSP) => return Err("it jumps to its stack"),
            Some(register) => register,
            None => {
                // The load comes first, so that a fault in it finds the stack as the original has it.
                let register = self.scratch.take(&mut self.code, GENERAL, 0);
                if load.memory_base() == Register::RIP {
                    self.rebase(&mut load, register);
                }
                load.set_code(Code::Mov_r64_rm64);
                load.set_op0_kind(OpKind::Register);
                load.set_op0_register(wide(register));
                load.set_op1_kind(OpKind::Memory);
                load.set_has_repne_prefix(false);
                self.code.encode(&load)?;
                register
            }
        };
        self.code.skip_red_zone();
        self.code.push(target);
        self.scratch.restore(&mut self.code, GENERAL);
        self.code.branch_to(Branch::Call, routine.address());
        Ok(())
    }
}

fn known_target(op: &Op, image: &Image) -> Option<usize> {
    op.target().or_else(|| match image.slot(&op.instruction) {
        Slot::Bound(target) => Some(target),
        Slot::Unbound | Slot::Variable => None,
    })
}
