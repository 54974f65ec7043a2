//! Writes the code that logs accesses and tells the host.

use super::assembler::{Branch, IF_BELOW, IF_NOT_ABOVE, IF_UNEQUAL, Immediate, Label, Memory, Operation};
use super::{Emitter, shortcuts};
use crate::SiteId;
use crate::code::linear::Linear;
use crate::code::registers::{FLAGS, RSP, Reg, RegSet, bit};
use crate::lane::slot;
use crate::plan::Probe;
use crate::runtime::callbacks::synchronise_argument;
use crate::runtime::routines::Routine;

/// A way out of line, to a routine that opens a new run.
pub struct Miss {
    start: Label,
    back: Label,
    original: usize,
    routine: Routine,
    site: SiteId,
    stride: Option<Stride>,
    /// The register with the address, if it is worth trying to do without the routine.
    address: Option<Reg>,
}

#[derive(Clone, Copy)]
enum Stride {
    Constant(i32),
    In(Reg),
}

impl Emitter<'_> {
    /// They leave all that is `live` as it is, or spilled.
    pub(super) fn probes<'p>(&mut self, probes: impl Iterator<Item = &'p Probe> + Clone, live: RegSet) {
        if probes.clone().next().is_none() {
            return;
        }
        let live = probes.clone().fold(live, |live, probe| live | probe.reads());
        let saves_flags = live & FLAGS != 0 && probes.clone().any(changes_flags);
        if saves_flags {
            self.scratch.save_flags(&mut self.code, live);
        }
        for probe in probes {
            self.scratch.restore(&mut self.code, probe.reads());
            self.probe(probe, live);
        }
        if saves_flags {
            self.scratch.restore_flags(&mut self.code, live);
        }
    }

    fn probe(&mut self, probe: &Probe, live: RegSet) {
        match *probe {
            Probe::Check { site, address } => {
                let register = self.compute(&address, live, 0);
                let is_in_frame = address.registers() == bit(RSP);
                self.check(site, register, address.as_constant().is_none(), !is_in_frame);
            }
            Probe::Open { site, first, stride, is_dense } => self.open(site, &first, &stride, is_dense, live),
            Probe::Extend { site, next, is_dense: true } => {
                let (register, covered) = (self.compute(&next, live, 0), self.code.label());
                self.code.operate(Operation::Compare, register, Memory::lane(slot::next(site)));
                self.code.branch(IF_NOT_ABOVE, covered);
                self.code.operate(Operation::Store, register, Memory::lane(slot::next(site)));
                self.code.place(covered);
            }
            Probe::Extend { site, next: address, .. } | Probe::Remember { site, address } => {
                let register = self.compute(&address, live, 0);
                self.code.operate(Operation::Store, register, Memory::lane(slot::next(site)));
            }
            Probe::Tell { site, step } => {
                self.code.call_routine(Routine::Synchronise, synchronise_argument(step, site))
            }
            Probe::Elements { masked, each, whole } => self.elements(&masked, each, whole, live),
            Probe::NoteThreadLocals => {
                self.code.with_memory(false, 0xc6, 0, Memory::lane(slot::THREAD_LOCALS));
                self.code.raw(&[1]);
            }
        }
    }

    /// Logs an access at the address in the register, which it overwrites.
    pub(super) fn check(&mut self, site: SiteId, address: Reg, may_move: bool, may_scatter: bool) {
        let (start, back) = (self.code.label(), self.code.label());
        self.code.operate(Operation::Compare, address, Memory::lane(slot::next(site)));
        self.code.branch(IF_UNEQUAL, start);
        if may_move {
            self.code.operate(Operation::Add, address, Memory::lane(slot::stride(site)));
            self.code.operate(Operation::Store, address, Memory::lane(slot::next(site)));
        }
        self.code.place(back);
        let (original, routine) = (self.code.original(), Routine::Miss(address));
        self.misses.push(Miss {
            start,
            back,
            original,
            routine,
            site,
            stride: None,
            address: (may_move && may_scatter).then_some(address),
        });
    }

    fn open(&mut self, site: SiteId, first: &Linear, stride: &Linear, is_dense: bool, live: RegSet) {
        let (start, back) = (self.code.label(), self.code.label());
        let address = self.compute(first, live, stride.registers());
        let stride = match stride.as_constant().and_then(|stride| i32::try_from(stride).ok()) {
            Some(constant) => Stride::Constant(constant),
            None => Stride::In(self.compute(stride, live, bit(address))),
        };
        self.code.operate(Operation::Compare, address, Memory::lane(slot::next(site)));
        self.code.branch(IF_UNEQUAL, start);
        if let Stride::In(register) = stride {
            self.code.operate(Operation::Compare, register, Memory::lane(slot::stride(site)));
            self.code.branch(IF_UNEQUAL, start);
        }
        self.code.place(back);
        let (original, routine) = (self.code.original(), Routine::Open(address));
        self.misses.push(Miss {
            start,
            back,
            original,
            routine,
            site,
            stride: Some(stride),
            address: is_dense.then_some(address),
        });
    }

    /// Goes back if the open run has no gaps, and holds so many bytes at the address.
    fn skip_if_covered(&mut self, miss: &Miss, address: Reg, bytes: i32) {
        let (code, beyond) = (&mut self.code, Memory::at(address, bytes));
        let outside = code.label();
        code.with_memory(true, 0x81, Immediate::Compare as u8, Memory::lane(slot::stride(miss.site)));
        code.word(crate::site(miss.site).width.into());
        code.branch(IF_UNEQUAL, outside);
        code.operate(Operation::Compare, address, Memory::lane(slot::first(miss.site)));
        code.branch(IF_BELOW, outside);
        code.operate(Operation::LoadAddress, address, beyond);
        code.operate(Operation::Compare, address, Memory::lane(slot::next(miss.site)));
        code.operate(Operation::LoadAddress, address, Memory::at(address, -bytes));
        code.branch(IF_NOT_ABOVE, miss.back);
        code.place(outside);
    }

    pub(super) fn write_misses(&mut self) {
        for miss in std::mem::take(&mut self.misses) {
            self.code.stand_for(miss.original);
            self.code.place(miss.start);
            match (miss.address, miss.stride) {
                (Some(address), None) => {
                    self.skip_if_covered(&miss, address, crate::site(miss.site).width.into());
                    shortcuts::for_access(&mut self.code, miss.site, address, miss.back);
                }
                (Some(address), Some(_)) => {
                    self.skip_if_covered(&miss, address, 0);
                    shortcuts::for_run(&mut self.code, miss.site, address, miss.back);
                }
                (None, _) => {}
            }
            match miss.stride {
                Some(Stride::Constant(stride)) => {
                    self.code.with_memory(true, 0xc7, 0, Memory::lane(slot::NEW_STRIDE));
                    self.code.word(stride);
                }
                Some(Stride::In(register)) => {
                    self.code.operate(Operation::Store, register, Memory::lane(slot::NEW_STRIDE))
                }
                None => {}
            }
            self.code.call_routine(miss.routine, miss.site as i32);
            self.code.branch(Branch::Jump, miss.back);
        }
    }

    /// Puts the sum into a scratch register outside `avoided`. It keeps the flags if the sum is an operand's address.
    pub(super) fn compute(&mut self, sum: &Linear, live: RegSet, avoided: RegSet) -> Reg {
        let avoided = avoided | sum.registers();
        let result = self.scratch.take(&mut self.code, live, avoided);
        if let Some(memory) = as_operand(sum) {
            self.code.operate(Operation::LoadAddress, result, memory);
            return result;
        }
        self.code.set(result, sum.constant);
        for (register, factor) in sum.terms() {
            let index = if is_scale(factor) && register != RSP {
                (register, factor as u8)
            } else {
                let product = self.scratch.take(&mut self.code, live, avoided | bit(result));
                self.code.with_registers(&[0x69], product, register);
                self.code.word(factor);
                (product, 1)
            };
            self.code.operate(Operation::LoadAddress, result, Memory { index: Some(index), ..Memory::at(result, 0) });
        }
        result
    }
}

fn changes_flags(probe: &Probe) -> bool {
    match probe {
        Probe::Extend { is_dense: true, .. } => true,
        Probe::Extend { next: sum, .. } | Probe::Remember { address: sum, .. } => {
            as_operand(sum).is_none() && sum.as_constant().is_none()
        }
        Probe::Tell { .. } | Probe::NoteThreadLocals => false,
        _ => true,
    }
}

fn is_scale(factor: i32) -> bool {
    matches!(factor, 1 | 2 | 4 | 8)
}

fn as_operand(sum: &Linear) -> Option<Memory> {
    let mut terms = sum.terms();
    let (base, index) = match (terms.next()?, terms.next(), terms.next()) {
        ((base, 1), None, _) => (Some(base), None),
        ((both, factor @ (3 | 5 | 9)), None, _) => (Some(both), Some((both, factor - 1))),
        (index, None, _) => (None, Some(index)),
        (index, Some((RSP, 1)), None) => (Some(RSP), Some(index)),
        ((base, 1), Some(index), None) | (index, Some((base, 1)), None) => (Some(base), Some(index)),
        _ => return None,
    };
    if index.is_some_and(|(register, factor)| register == RSP || !is_scale(factor)) {
        return None;
    }
    let index = index.map(|(register, factor)| (register, factor as u8));
    Some(Memory { is_in_lane: false, base, index, offset: i32::try_from(sum.constant).ok()? })
}
