//! 32-bit Arm has no `.eh_frame`. C++ and Rust describe their frames in `.ARM.exidx`; C and Fortran
//! by default describe nothing that is loaded, so their prologues are read.
//!
//! An address inside a Thumb instruction is kept odd wherever the instruction set is known.

mod exidx;
mod instruction;
mod prologue;

use gimli::{CfaRule, Register, RegisterRule};

use super::{Callee, WORD};
use crate::images::Image;
use crate::memory::Memory;
use crate::unwind::{Registers, Row, Value};

pub use instruction::call_before;

pub const REGISTERS: usize = 16;
/// The frame pointers of Thumb code, and of Arm code.
const THUMB_FP: usize = 7;
pub const FP: usize = 11;
pub const SP: usize = 13;
const LR: usize = 14;
pub const RETURN: usize = 15;
pub const VENDOR: gimli::Vendor = gimli::Vendor::Default;
/// Compilers and instruction sets disagree on where the frame pointer points.
pub const HAS_FRAME_RECORDS: bool = false;

/// The calling function's registers.
#[inline(always)]
pub fn registers_here() -> Registers {
    let (pc, sp, thumb_fp, fp);
    // SAFETY: it only copies registers.
    unsafe {
        std::arch::asm!(
            "sub r0, pc, #8", "mov r1, sp", "mov r2, r7", "mov r3, r11",
            out("r0") pc, out("r1") sp, out("r2") thumb_fp, out("r3") fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Registers::at(pc).with(SP, Value::Known(sp)).with(THUMB_FP, Value::Known(thumb_fp)).with(FP, Value::Known(fp))
}

pub fn registers_in(c: &libc::mcontext_t) -> Registers {
    let low = [c.arm_r0, c.arm_r1, c.arm_r2, c.arm_r3, c.arm_r4, c.arm_r5, c.arm_r6, c.arm_r7];
    let high = [c.arm_r8, c.arm_r9, c.arm_r10, c.arm_fp, c.arm_ip, c.arm_sp, c.arm_lr];
    let thumb_bit = c.arm_cpsr >> 5 & 1;
    Registers::all((c.arm_pc | thumb_bit) as usize, low.into_iter().chain(high).map(|value| value as usize))
}

/// From ptrace's words: r0 to r14, pc and cpsr.
pub fn traced_registers(words: &[usize]) -> Registers {
    let thumb_bit = words[16] >> 5 & 1;
    Registers::all(words[15] | thumb_bit, words[..15].iter().copied())
}

/// The registers of the function that `frame` returns to. [`super::frame_pointer`] has made its caller
/// push r7 to r10 just below the record.
pub fn caller_of_record(frame: usize, return_address: usize) -> Registers {
    let caller = Registers::returning_to(return_address).with(SP, Value::Known(frame + 2 * WORD));
    (THUMB_FP..=FP).fold(caller, |caller, number| caller.with(number, Value::Saved(frame - (FP - number) * WORD)))
}

/// The caller's registers, for a thread that has made a call and run nothing of the callee.
pub fn caller_at_entry(registers: &Registers, memory: &Memory) -> Option<Registers> {
    Some(registers.clone().resuming_at(registers.peek(LR, memory)?).with(LR, Value::Unknown))
}

pub fn assume_record(_registers: &Registers, _frame: usize, _memory: &Memory) -> Option<Registers> {
    None
}

/// Takes the mark off a return to Thumb code. One less again then lies in the call, and is odd only for Thumb.
pub fn strip_signature(return_address: usize) -> usize {
    return_address.wrapping_sub(1)
}

pub fn least_frame_size(_function: usize, _memory: &Memory) -> usize {
    0
}

/// A frame: the caller's stack pointer lies `size` above the register `base`, and the saved
/// registers at their offsets from that.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Layout {
    base: usize,
    size: i64,
    saved: [Option<i64>; REGISTERS],
}

impl Layout {
    const EMPTY: Self = Self { base: SP, size: 0, saved: [None; REGISTERS] };

    fn row(&self, function: usize) -> Row {
        let mut rules = self.saved.map(|offset| offset.map(RegisterRule::Offset));
        let is_signal_trampoline = rules[SP].is_some() && rules[RETURN].is_some();
        if rules[RETURN].is_none() {
            let link = rules[LR].replace(RegisterRule::Undefined);
            rules[RETURN] = link.or(Some(RegisterRule::Register(Register(LR as u16))));
        }
        let cfa = CfaRule::RegisterAndOffset { register: Register(self.base as u16), offset: self.size };
        Row { function, eh_frame: 0, is_signal_trampoline, is_approximate: !is_signal_trampoline, cfa, rules }
    }
}

/// The row for code that `.eh_frame` does not cover.
pub fn other_row(address: usize, image: &Image, memory: &Memory) -> Option<Row> {
    let (entry, described) = exidx::look_up(address, image.exidx.clone(), memory).unwrap_or((image.code.start, None));
    // The linker merges equal entries, so only the code tells where a function starts.
    let prologue = prologue::Prologue::before(address, entry..image.code.end, memory);
    let function = prologue.as_ref().map_or(entry, |prologue| prologue.start);
    match described {
        Some(layout) => Some(layout.row(function)),
        None if starts_a_thread(address) => {
            let mut row = Layout::EMPTY.row(function);
            row.rules[RETURN] = Some(RegisterRule::Undefined);
            Some(row)
        }
        None => Some(prologue.map_or(Layout::EMPTY, |prologue| prologue.layout()).row(function)),
    }
}

/// Whether undescribed code is `_start` or the child's half of `clone`.
fn starts_a_thread(address: usize) -> bool {
    // SAFETY: the call takes no pointer.
    let entry = unsafe { libc::getauxval(libc::AT_ENTRY) } as usize;
    address.wrapping_sub(entry) < 48 || address.wrapping_sub(libc::clone as *const () as usize) < 128
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::images::in_load_order;

    /// The compiler's own tables are the truth, for the Thumb code of GCC and the Arm code of LLVM.
    #[test]
    fn prologues_tell_what_the_tables_do() {
        // SAFETY: the library's constructors only set itself up.
        assert!(!unsafe { libc::dlopen(c"libstdc++.so.6".as_ptr(), libc::RTLD_NOW) }.is_null());
        let memory = Memory::default();
        for (name, thumb) in [("libstdc++.so.6", 1), ("libc.so.6", 1), ("", 0)] {
            let image = in_load_order().into_iter().find(|image| image.file_name() == name).unwrap();
            let first = exidx::function_at(image.exidx.start, &memory).unwrap();
            let (mut calls, mut wrong) = (0, Vec::new());
            for address in (first..image.code.end).step_by(28).map(|end| strip_signature(end | thumb) - 1) {
                let Some(Callee::At(target)) = call_before(address + 1, &memory) else { continue };
                let Some((entry, Some(truth))) = exidx::look_up(address, image.exidx.clone(), &memory) else {
                    continue;
                };
                if truth.saved[LR].is_none() || !image.code.contains(&target) {
                    continue;
                }
                let found = prologue::Prologue::before(address, entry..image.code.end, &memory).map(|it| it.layout());
                // A frame of fixed size can be measured from either register.
                let agrees = |found: &Layout| {
                    [LR, THUMB_FP, FP].iter().all(|&number| found.saved[number] == truth.saved[number])
                        && (found.base != truth.base || found.size == truth.size)
                };
                calls += 1;
                if !found.as_ref().is_some_and(agrees) {
                    wrong.push(address - image.bias);
                }
            }
            println!("{name}: {} of {calls} differ: {wrong:x?}", wrong.len());
            assert!(calls > 200 && wrong.len() * 100 <= calls);
        }
    }
}
