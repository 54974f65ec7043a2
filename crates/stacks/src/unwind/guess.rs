//! The kernel tells only the stack pointer and program counter of a blocked thread, and unoptimised
//! code needs its frame pointer. This finds it among the words of the stack, where the records of
//! calls that have long returned lie about as well.

use super::{End, Registers, Unwinder};
use crate::arch::{self, Callee, SP, WORD};

/// How far above the prologue's own reservation the record is looked for.
const SEARCHED_BYTES: usize = 1 << 20;
const MOST_CANDIDATES: usize = 64;
/// A chain that holds for this long is believed without seeing its end.
const CONVINCING_FRAMES: usize = 256;

impl Unwinder {
    pub(super) fn guess_caller(&mut self, registers: &Registers) -> Option<Registers> {
        let function = self.row(registers).map(|row| row.function);
        let least_size = function.map_or(0, |function| arch::least_frame_size(function, &self.memory));
        let expected = registers.peek(SP, &self.memory)?.checked_add(least_size)?;
        let mut candidates = 0;
        for frame in (expected..expected.checked_add(SEARCHED_BYTES)?).step_by(WORD) {
            let return_address = self.memory.word(frame + WORD)?;
            let Some(callee) = self.call_in(&Registers::returning_to(return_address)) else { continue };
            // A call of another function is stale, unless that one has made a tail call. Only the
            // place that the prologue points to deserves this doubt.
            if matches!((callee, function), (Callee::At(called), Some(function)) if called != function && frame != expected)
            {
                continue;
            }
            if let Some(caller) = self.caller_if_record_at(frame, registers)
                && self.leads_to_start(caller.clone(), function)
            {
                return Some(caller);
            }
            candidates += 1;
            if candidates == MOST_CANDIDATES {
                break;
            }
        }
        None
    }

    fn caller_if_record_at(&mut self, frame: usize, registers: &Registers) -> Option<Registers> {
        let assumed = arch::assume_record(registers, frame, &self.memory)?;
        if assumed.address() != registers.address() {
            return Some(assumed);
        }
        self.caller(&assumed, &mut |_, _| {}).ok()
    }

    /// A stale chain often joins the live one at the true record of `sought`, and so shows some other
    /// function returning from a call of `sought`.
    fn leads_to_start(&mut self, mut frame: Registers, sought: Option<usize>) -> bool {
        for _ in 0..CONVINCING_FRAMES {
            let function = self.row(&frame).map(|row| row.function);
            frame = match self.caller(&frame, &mut |_, _| {}) {
                Ok(caller) => caller,
                Err(end) => return end == End::Start,
            };
            if function != sought && sought.is_some_and(|sought| self.call_in(&frame) == Some(Callee::At(sought))) {
                return false;
            }
        }
        true
    }
}
