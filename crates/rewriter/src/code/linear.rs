//! Sums of multiples of registers.

use iced_x86::{Instruction, Register};

use super::registers::{self, Reg, RegSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub factors: [i32; 16],
    pub constant: i64,
}

impl Linear {
    pub fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn register(register: Reg) -> Self {
        let mut sum = Self::default();
        sum.factors[usize::from(register)] = 1;
        sum
    }

    /// The address of the memory operand, without its segment. `None` unless it is made of 64-bit registers.
    pub fn address(instruction: &Instruction) -> Option<Self> {
        let mut sum = Self::constant(instruction.memory_displacement64() as i64);
        if instruction.memory_base() == Register::RIP {
            return Some(sum);
        }
        let scale = instruction.memory_index_scale() as i32;
        for (register, factor) in [(instruction.memory_base(), 1), (instruction.memory_index(), scale)] {
            if register.is_gpr64() {
                sum.factors[register.number()] += factor;
            } else if register != Register::None {
                return None;
            }
        }
        Some(sum)
    }

    pub fn terms(&self) -> impl Iterator<Item = (Reg, i32)> {
        registers::members(self.registers()).map(|register| (register, self.factors[usize::from(register)]))
    }

    pub fn registers(&self) -> RegSet {
        (0..16).fold(0, |set, register| set | RegSet::from(self.factors[register] != 0) << register)
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.factors == [0; 16]).then_some(self.constant)
    }

    /// Adds a multiple of `other`. `None` if a factor grows too large.
    pub fn plus(mut self, other: &Self, times: i32) -> Option<Self> {
        for (own, other) in self.factors.iter_mut().zip(other.factors) {
            *own = own.checked_add(other.checked_mul(times)?)?;
        }
        Some(self.offset(other.constant.wrapping_mul(times.into())))
    }

    /// Puts a sum in the place of each register.
    pub fn substitute(&self, value: impl Fn(Reg) -> Option<Self>) -> Option<Self> {
        self.terms()
            .try_fold(Self::constant(self.constant), |sum, (register, factor)| sum.plus(&value(register)?, factor))
    }

    pub fn offset(self, bytes: i64) -> Self {
        Self { constant: self.constant.wrapping_add(bytes), ..self }
    }
}
