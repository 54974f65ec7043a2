//! Follows the registers through one turn of a loop, in terms of their values at its head.

use iced_x86::{Instruction, Mnemonic, OpKind};

use crate::code::linear::Linear;
use crate::code::op::Op;
use crate::code::registers::{self, GENERAL, Reg};

/// `None` for a register that is not a sum of those values.
#[derive(Clone)]
pub struct Values([Option<Linear>; 16]);

impl Values {
    pub fn at_head() -> Self {
        Self(std::array::from_fn(|register| Some(Linear::register(register as Reg))))
    }

    /// Keeps what holds on both ways.
    pub fn meet(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            own.take_if(|own| Some(*own) != *other);
        }
    }

    pub fn step(&mut self, op: &Op) {
        let result = self.result(&op.instruction);
        for register in registers::members(op.writes & GENERAL) {
            self.0[usize::from(register)] = None;
        }
        if result.is_some() {
            self.0[op.instruction.op0_register().number()] = result;
        }
    }

    /// Only 64-bit arithmetic is followed, which wraps as addresses do.
    fn result(&self, instruction: &Instruction) -> Option<Linear> {
        if instruction.op0_kind() != OpKind::Register || !instruction.op0_register().is_gpr64() {
            return None;
        }
        let constant = |operand| instruction.try_immediate(operand).ok().map(|value| value as i64);
        let value = |operand| match instruction.op_kind(operand) {
            OpKind::Register if instruction.op_register(operand).is_gpr64() => {
                self.0[instruction.op_register(operand).number()]
            }
            _ => constant(operand).map(Linear::constant),
        };
        match instruction.mnemonic() {
            Mnemonic::Mov => value(1),
            Mnemonic::Lea => self.evaluate(&Linear::address(instruction)?),
            Mnemonic::Add => value(0)?.plus(&value(1)?, 1),
            Mnemonic::Sub => value(0)?.plus(&value(1)?, -1),
            Mnemonic::Inc => Some(value(0)?.offset(1)),
            Mnemonic::Dec => Some(value(0)?.offset(-1)),
            Mnemonic::Neg => Linear::default().plus(&value(0)?, -1),
            Mnemonic::Shl | Mnemonic::Sal => {
                Linear::default().plus(&value(0)?, 1 << constant(1).filter(|&it| it < 31)?)
            }
            Mnemonic::Imul if instruction.op_count() == 3 => Linear::default().plus(&value(1)?, constant(2)? as i32),
            _ => None,
        }
    }

    /// From the registers as they are here, to their values at the head.
    pub fn evaluate(&self, sum: &Linear) -> Option<Linear> {
        sum.substitute(|register| self.0[usize::from(register)])
    }

    /// The other way: from the values at the head, to the registers as they are here.
    pub fn recover(&self, sum: &Linear) -> Option<Linear> {
        sum.substitute(|register| Linear::register(register).plus(&self.gain(register)?, -1))
    }

    /// What the sum has gained since the head, if that is made of constants and of registers that have not changed.
    pub fn gain_of(&self, sum: &Linear) -> Option<Linear> {
        Linear { constant: 0, ..*sum }.substitute(|register| self.gain(register))
    }

    fn gain(&self, register: Reg) -> Option<Linear> {
        let gain = self.0[usize::from(register)]?.plus(&Linear::register(register), -1)?;
        let is_unchanged = |(other, _): (Reg, i32)| self.0[usize::from(other)] == Some(Linear::register(other));
        gain.terms().all(is_unchanged).then_some(gain)
    }
}
