//! Recognises loops that wait for another thread, where there is no source to tell that their loads are atomic.

use iced_x86::{ConditionCode, Mnemonic, OpKind};

use super::accesses::Access;
use super::{Plan, Probe};
use crate::code::function::{FrameSlot, Function};
use crate::code::image::{Image, Slot};
use crate::code::linear::Linear;
use crate::code::loops::Loop;
use crate::code::op::{Flow, Op};
use crate::code::registers::{self, FLAGS, RegSet};
use crate::code::unit::Unit;
use crate::runtime::host;
use crate::{Atomicity, Site, Step, sites};

const MOST_OPS: usize = 32;
/// How far before a loop compilers put the test of its first turn.
const PEELED_DISTANCE: usize = 8;

/// What a value depends on: a bit for each of the loop's loads that might poll, and `CHANGING`.
type Causes = u64;
/// The loop itself makes it differ from turn to turn.
const CHANGING: Causes = 1 << 63;

struct State {
    /// Those of the general registers, and then those of the flags.
    registers: [Causes; 22],
    /// Of the slots to which the loop stores.
    slots: Vec<(FrameSlot, Causes)>,
}

/// Takes the loads for which it has added probes to the plan.
pub fn find(unit: &Unit, function: &Function, image: &Image, body: &Loop, accesses: &mut [Access], plan: &mut Plan) {
    let ops = || body.ops(unit).map(|index| &unit.ops[index]);
    let stores_elsewhere =
        |op: &Op| op.stores && function.slot(&op.instruction).is_none() || op.instruction.is_string_instruction();
    if ops().count() > MOST_OPS || ops().any(stores_elsewhere) {
        return;
    }
    let might_poll = |access: &Access| {
        access.source.atomicity == Atomicity::Unknown && !access.site.writes && access.site.width <= 8
    };
    let loads = body.ops(unit).filter_map(|op| accesses.binary_search_by_key(&op, |access| access.op).ok());
    let loads = Vec::from_iter(loads.filter(|&index| might_poll(&accesses[index])));
    if loads.is_empty() || ops().any(|op| awaits_condition(op, image)) {
        return;
    }
    let own_cause = |op| loads.iter().position(|&index| accesses[index].op == op).map_or(0, |number| 1 << number);
    let decisions = decisions(unit, function, body, &own_cause);
    let exits = body.exits(unit);
    // A loop that pauses is waiting, even if it counts its turns to give up.
    let pauses = ops().any(|op| op.instruction.mnemonic() == Mnemonic::Pause);
    if !pauses && exits.iter().any(|&(from, _)| decisions[from] & CHANGING != 0) {
        return;
    }
    for (number, &index) in loads.iter().enumerate() {
        let decided = Vec::from_iter(
            exits.iter().filter(|&&(from, _)| decisions[from] & (CHANGING | 1 << number) == 1 << number),
        );
        if decided.is_empty() {
            continue;
        }
        let poll = take(&mut accesses[index], plan);
        for &(from, edge) in decided {
            plan.leaving.entry((body.blocks[from], edge)).or_default().push(poll);
        }
        take_peeled_load(unit, body, index, accesses, plan);
    }
}

fn awaits_condition(op: &Op, image: &Image) -> bool {
    let slot = || match op.target() {
        Some(target) if image.module.code.contains(&target) => image.slot_of_stub(target),
        _ => image.slot(&op.instruction),
    };
    op.flow == Flow::Call && matches!(slot(), Slot::Bound(function) if host().awaits_condition(function))
}

/// Returns the probe that tells of the load.
fn take(load: &mut Access, plan: &mut Plan) -> Probe {
    let site = sites::add(Site { is_atomic: true, may_be_atomic: false, ..load.site });
    load.is_planned = true;
    plan.before.push((load.op, Probe::Remember { site, address: load.address }));
    Probe::Tell { site, step: Step::Poll }
}

/// A thread that need not wait has only run the copy of the load that lies before the loop.
fn take_peeled_load(unit: &Unit, body: &Loop, spinning: usize, accesses: &mut [Access], plan: &mut Plan) {
    let (spinning, start) = (accesses[spinning], body.ops(unit).min().unwrap_or(0));
    let before = accesses.partition_point(|access| access.op < start);
    let mut near = accesses[..before].iter_mut().rev().take_while(|access| start - access.op <= PEELED_DISTANCE);
    // Its address may have moved to another register since.
    let looks = |load: &Access| (load.address.constant, load.site.width, load.source.line);
    let is_same = |load: &Access| looks(load) == looks(&spinning) && unit.last_op(load.block).flow == Flow::Branch;
    if let Some(load) =
        near.find(|load| is_same(load) && load.site.may_be_atomic && !load.site.writes && !load.is_planned)
    {
        let poll = take(load, plan);
        plan.after.push((load.op, poll));
    }
}

/// For each of the loop's blocks, the causes of where it goes next.
fn decisions(unit: &Unit, function: &Function, body: &Loop, own_cause: &dyn Fn(usize) -> Causes) -> Vec<Causes> {
    let mut state = State { registers: [0; 22], slots: Vec::new() };
    for op in body.ops(unit).map(|index| &unit.ops[index]) {
        state.set(op.writes, CHANGING, false);
        state.slots.extend(function.slot(&op.instruction).filter(|_| op.stores).map(|slot| (slot, CHANGING)));
    }
    let mut decisions = vec![0; body.blocks.len()];
    // The second turn shows what is carried from one to the next.
    for _ in 0..2 {
        for (position, &block) in body.blocks.iter().enumerate() {
            for index in unit.blocks[block].ops.clone() {
                let may_be_skipped = body.spine & 1 << position == 0;
                decisions[position] = state.step(&unit.ops[index], function, own_cause(index), may_be_skipped);
            }
        }
    }
    decisions
}

impl State {
    fn get(&self, set: RegSet) -> Causes {
        (0..).zip(self.registers).filter(|(number, _)| set & 1 << number != 0).fold(0, |all, (_, causes)| all | causes)
    }

    fn set(&mut self, set: RegSet, causes: Causes, keeps_old: bool) {
        for (_, old) in (0..).zip(&mut self.registers).filter(|(number, _)| set & 1 << number != 0) {
            *old = if keeps_old { *old | causes } else { causes };
        }
    }

    /// Returns the causes of its result.
    fn step(&mut self, op: &Op, function: &Function, own_cause: Causes, may_be_skipped: bool) -> Causes {
        let instruction = &op.instruction;
        let slot = function.slot(instruction).filter(|_| op.loads || op.stores);
        let addressing = Linear::address(instruction).filter(|_| op.loads || op.stores).map_or(0, |it| it.registers());
        let mut causes = 0;
        for operand in (0..instruction.op_count()).filter(|&it| instruction.op_kind(it) == OpKind::Register) {
            let read = registers::number(instruction.op_register(operand)).map(|it| registers::bit(it) & op.reads);
            if operand != 0 || !only_writes_first_operand(op) {
                causes |= read.map_or(CHANGING, |read| self.get(read));
            }
        }
        let explicit = registers::number(instruction.op0_register()).map_or(0, registers::bit);
        causes |= self.get(op.reads & (FLAGS | !(addressing | explicit)));
        if op.loads {
            let stored = self.slots.iter().find(|&&(other, _)| Some(other) == slot).map(|&(_, causes)| causes);
            let address = self.get(if slot.is_some() { addressing & !registers::FRAME } else { addressing });
            // What leads to the polled address is not polled itself.
            causes |= stored.unwrap_or(own_cause) | address & CHANGING;
        }
        if op.flow == Flow::Call || op.enters_kernel() || op.reads == 0 && instruction.op_count() == 0 {
            causes = CHANGING;
        }
        self.set(op.writes, causes, may_be_skipped);
        for (_, old) in self.slots.iter_mut().filter(|(other, _)| op.stores && Some(*other) == slot) {
            *old = if may_be_skipped { *old | causes } else { causes };
        }
        causes
    }
}

/// The rest of a register whose lowest byte is set is kept, but programs do not look at it.
fn only_writes_first_operand(op: &Op) -> bool {
    let is_set = op.instruction.condition_code() != ConditionCode::None && op.instruction.op_count() == 1;
    is_set || matches!(op.instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx | Mnemonic::Movsxd)
}
