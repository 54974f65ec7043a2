//! Borrows registers and flags from the program.

use super::assembler::{Assembler, Memory, Operation};
use crate::code::registers::{self, CALLER_SAVED, FRAME, GENERAL, RAX, Reg, RegSet, bit};
use crate::lane::slot;

/// A register that has been spilled stays so until the program needs it, so that several probes share the cost.
#[derive(Default)]
pub struct Scratch {
    spilled: RegSet,
    /// What the block uses, and so would soon have to be restored.
    pub busy: RegSet,
}

fn spill_slot(register: Reg) -> Memory {
    Memory::lane(slot::SPILLS + 8 * i32::from(register))
}

impl Scratch {
    /// A register outside `avoided` that may be overwritten.
    pub fn take(&mut self, code: &mut Assembler, live: RegSet, avoided: RegSet) -> Reg {
        // Unwinders would not find a callee's register in the lane, so those are taken last.
        let choices = [self.spilled, !live, CALLER_SAVED & !self.busy, CALLER_SAVED, GENERAL];
        let allowed = GENERAL & !FRAME & !avoided;
        let choice = choices.into_iter().map(|set| set & allowed).find(|&set| set != 0).expect("a register is left");
        let register = choice.ilog2() as Reg;
        self.claim(code, live, register);
        register
    }

    fn claim(&mut self, code: &mut Assembler, live: RegSet, register: Reg) {
        if live & !self.spilled & bit(register) != 0 {
            code.operate(Operation::Store, register, spill_slot(register));
            self.spilled |= bit(register);
        }
    }

    /// Gives these the program's values again. It keeps the flags.
    pub fn restore(&mut self, code: &mut Assembler, needed: RegSet) {
        if self.spilled & needed != 0 {
            for register in registers::members(self.spilled & needed) {
                code.operate(Operation::Load, register, spill_slot(register));
            }
            self.spilled &= !needed;
        }
    }

    pub fn save_flags(&mut self, code: &mut Assembler, live: RegSet) {
        const LAHF_SETO_AL: [u8; 4] = [0x9f, 0x0f, 0x90, 0xc0];
        self.claim(code, live, RAX);
        code.raw(&LAHF_SETO_AL);
        code.operate(Operation::Store, RAX, Memory::lane(slot::FLAGS));
    }

    pub fn restore_flags(&mut self, code: &mut Assembler, live: RegSet) {
        const ADD_AL_127_SAHF: [u8; 3] = [0x04, 0x7f, 0x9e];
        self.claim(code, live, RAX);
        code.operate(Operation::Load, RAX, Memory::lane(slot::FLAGS));
        code.raw(&ADD_AL_127_SAHF);
    }
}
