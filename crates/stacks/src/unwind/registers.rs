//! What is known of a frame's registers.

use std::mem::{self, offset_of};
use std::slice;

use crate::arch;
use crate::memory::{self, Memory};
use crate::rewritten::{original, original_return};

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Unknown,
    Known(usize),
    /// In the word at this address. It is read only when needed, so a walk reads just what decides it.
    Saved(usize),
}

#[derive(Clone, Debug)]
pub struct Registers {
    pc: usize,
    /// `pc` is a return address, and not the place at which the thread was interrupted.
    after_call: bool,
    values: [Value; arch::REGISTERS],
}

impl Registers {
    pub fn at(pc: usize) -> Self {
        Self { pc: original(pc), after_call: false, values: [Value::Unknown; arch::REGISTERS] }
    }

    pub fn returning_to(return_address: usize) -> Self {
        Self::at(0).resuming_at(return_address)
    }

    pub fn all(pc: usize, values: impl Iterator<Item = usize>) -> Self {
        values.enumerate().fold(Self::at(pc), |registers, (number, value)| registers.with(number, Value::Known(value)))
    }

    /// From the address of the context that the kernel passes to a signal handler.
    pub fn interrupted(context: usize) -> Option<Self> {
        // SAFETY: a machine context is integers and raw pointers, for which any bytes will do.
        unsafe {
            let mut machine: libc::mcontext_t = mem::zeroed();
            let bytes = slice::from_raw_parts_mut((&raw mut machine).cast(), size_of_val(&machine));
            memory::copy(context.wrapping_add(offset_of!(libc::ucontext_t, uc_mcontext)), bytes)
                .then(|| arch::registers_in(&machine))
        }
    }

    pub fn with(mut self, number: usize, value: Value) -> Self {
        self.set(number, value);
        self
    }

    pub fn set(&mut self, number: usize, value: Value) {
        self.values[number] = value;
    }

    pub fn resuming_at(self, return_address: usize) -> Self {
        Self { pc: original_return(arch::strip_signature(return_address)), after_call: true, ..self }
    }

    pub fn interrupted_at(self, pc: usize) -> Self {
        Self { pc: original(pc), after_call: false, ..self }
    }

    pub fn is_innermost(&self) -> bool {
        !self.after_call
    }

    /// An address inside the instruction that the frame is executing.
    pub fn address(&self) -> usize {
        self.pc.wrapping_sub(self.after_call.into())
    }

    pub fn value(&self, number: usize) -> Value {
        self.values.get(number).copied().unwrap_or(Value::Unknown)
    }

    pub fn peek(&self, number: usize, memory: &Memory) -> Option<usize> {
        match self.value(number) {
            Value::Unknown => None,
            Value::Known(value) => Some(value),
            Value::Saved(slot) => memory.word(slot),
        }
    }
}
