//! Sorts the instructions that touch memory into those that are logged, those that synchronise, and the rest.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::{Plan, Probe, atomics, speculation};
use crate::code::function::Function;
use crate::code::image::Image;
use crate::code::linear::Linear;
use crate::code::masked::{Layout, Masked};
use crate::code::op::{Flow, Op};
use crate::code::registers::{RDI, RSI};
use crate::code::unit::Unit;
use crate::runtime::host;
use crate::{Atomicity, Site, SourceLine, Step, sites};

/// One that is to be logged.
#[derive(Clone, Copy)]
pub struct Access {
    pub block: usize,
    pub op: usize,
    /// The first instruction from which control comes straight here, with nothing on the way that may order threads.
    pub stretch: usize,
    /// From the registers just before the instruction.
    pub address: Linear,
    pub site: Site,
    pub source: SourceLine,
    pub is_in_frame: bool,
    /// It needs no check of its own any more.
    pub is_planned: bool,
}

struct Finder<'a> {
    unit: &'a Unit,
    function: &'a Function,
    image: &'a Image,
    plan: &'a mut Plan,
    accesses: Vec<Access>,
    block: usize,
    stretch: usize,
}

/// In the order of their instructions. What needs no more thought goes into the plan at once.
pub fn find(unit: &Unit, function: &Function, image: &Image, is_watched: bool, plan: &mut Plan) -> Vec<Access> {
    let mut finder = Finder { unit, function, image, plan, accesses: Vec::new(), block: 0, stretch: 0 };
    for (number, block) in unit.blocks.iter().enumerate() {
        (finder.block, finder.stretch) = (number, block.ops.start);
        for index in block.ops.clone() {
            let op = &unit.ops[index];
            if atomics::is_fence(op) {
                finder.fence(index);
            } else if op.is_locked() {
                finder.locked(index, is_watched);
            } else if is_watched {
                finder.unlocked(index);
            }
            if op.flow == Flow::Call || op.enters_kernel() {
                finder.stretch = index + 1;
            }
        }
    }
    finder.accesses
}

pub fn site_of(op: &Op) -> Site {
    Site {
        address: op.address(),
        width: op.instruction.memory_size().size() as u16,
        writes: op.stores,
        ..Site::default()
    }
}

impl Finder<'_> {
    fn fence(&mut self, index: usize) {
        let site = sites::add(Site { address: self.unit.ops[index].address(), is_atomic: true, ..Site::default() });
        self.plan.after.push((index, Probe::Tell { site, step: Step::Fence }));
        self.stretch = index + 1;
    }

    fn locked(&mut self, index: usize, is_watched: bool) {
        let op = &self.unit.ops[index];
        let is_thread_local = op.instruction.segment_prefix() == Register::FS;
        let Some(address) = Linear::address(&op.instruction).filter(|_| !is_thread_local) else { return };
        let site = Site { is_atomic: true, ..site_of(op) };
        let source = if is_watched { host().source(op.address()) } else { SourceLine::default() };
        if source.atomicity == Atomicity::RelaxedUpdate {
            self.log(index, address, site, source, false);
        } else {
            self.synchronise(index, address, site, atomics::is_result_used(self.unit, self.block, index));
        }
    }

    fn unlocked(&mut self, index: usize) {
        let op = &self.unit.ops[index];
        let instruction = &op.instruction;
        if instruction.segment_prefix() == Register::FS || instruction.mnemonic() == Mnemonic::Rdfsbase {
            if !is_canary(instruction) {
                self.plan.before.push((index, Probe::NoteThreadLocals));
            }
            return;
        }
        if instruction.is_string_instruction() {
            return self.string(index);
        }
        if !op.loads && !op.stores || op.flow != Flow::Next || !has_known_extent(instruction) {
            return;
        }
        let slot = self.function.slot(instruction);
        if slot.is_some_and(|slot| !self.function.may_share(slot, instruction)) || self.reads_constant(op) {
            return;
        }
        if let Some(masked) = Masked::of(instruction) {
            return self.masked(index, masked);
        }
        let Some(address) = Linear::address(instruction) else { return };
        let (site, source) = (site_of(op), host().source(op.address()));
        let could_be_atomic = slot.is_none() && atomics::is_scalar_move(op);
        let is_atomic = match source.atomicity {
            Atomicity::Loads => op.loads,
            Atomicity::Stores => op.stores,
            Atomicity::LoadsAndStores => true,
            Atomicity::Unknown | Atomicity::Plain | Atomicity::RelaxedUpdate => false,
        };
        if could_be_atomic && is_atomic {
            self.synchronise(index, address, Site { is_atomic, ..site }, op.loads);
        } else {
            let may_be_atomic = could_be_atomic && source.atomicity == Atomicity::Unknown;
            let is_speculative = speculation::is_speculative(self.unit, self.block, index);
            self.log(index, address, Site { may_be_atomic, is_speculative, ..site }, source, slot.is_some());
        }
    }

    fn reads_constant(&self, op: &Op) -> bool {
        let address = op.instruction.memory_displacement64() as usize;
        !op.stores
            && match (op.instruction.memory_base(), op.instruction.memory_index()) {
                (Register::RIP | Register::None, Register::None) => self.image.is_constant(address),
                // An array's address may be biased to before its start, and so into the GOT.
                (Register::None, _) => self.image.is_read_only(address),
                _ => false,
            }
    }

    /// However often it repeats, it has accessed what lies between its pointers before and after.
    fn string(&mut self, index: usize) {
        let op = &self.unit.ops[index];
        let instruction = &op.instruction;
        for operand in 0..instruction.op_count() {
            let pointer = match instruction.op_kind(operand) {
                OpKind::MemorySegRSI => Linear::register(RSI),
                OpKind::MemoryESRDI => Linear::register(RDI),
                _ => continue,
            };
            let writes = operand == 0 && instruction.rflags_written() == 0;
            let site = sites::add(Site { writes, ..site_of(op) });
            let stride = Linear::constant(instruction.memory_size().size() as i64);
            self.plan.before.push((index, Probe::Open { site, first: pointer, stride, is_dense: false }));
            self.plan.after.push((index, Probe::Extend { site, next: pointer, is_dense: false }));
        }
    }

    fn masked(&mut self, index: usize, masked: Masked) {
        let site = site_of(&self.unit.ops[index]);
        let is_contiguous = matches!(masked.layout, Layout::InPlace | Layout::Compressed) && masked.elements > 1;
        let (each, whole) =
            (sites::add(Site { width: masked.element_bytes, ..site }), is_contiguous.then(|| sites::add(site)));
        self.plan.before.push((index, Probe::Elements { masked, each, whole }));
    }

    fn log(&mut self, op: usize, address: Linear, site: Site, source: SourceLine, is_in_frame: bool) {
        self.accesses.push(Access {
            block: self.block,
            op,
            stretch: self.stretch,
            address,
            site,
            source,
            is_in_frame,
            is_planned: false,
        });
    }

    fn synchronise(&mut self, index: usize, address: Linear, site: Site, acquires: bool) {
        let (releases, site) = (site.writes, sites::add(site));
        self.plan.before.push((index, Probe::Remember { site, address }));
        if releases {
            self.plan.before.push((index, Probe::Tell { site, step: Step::Release }));
        }
        if acquires {
            self.plan.after.push((index, Probe::Tell { site, step: Step::Acquire }));
        }
        self.stretch = index + 1;
    }
}

fn is_canary(instruction: &Instruction) -> bool {
    Linear::address(instruction) == Some(Linear::constant(0x28))
}

/// A bit's number in a register may lead beyond the operand, and saved processor states have holes.
fn has_known_extent(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let tests_any_bit =
        matches!(instruction.mnemonic(), Bt | Btc | Btr | Bts) && instruction.op1_kind() == OpKind::Register;
    !tests_any_bit && (1..=64).contains(&instruction.memory_size().size())
}
