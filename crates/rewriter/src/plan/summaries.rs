//! Logs the accesses of a loop that advance evenly as one run: it is opened at the head, and extended at the exit.

use super::accesses::Access;
use super::induction::Values;
use super::{Plan, Probe, atomics};
use crate::code::linear::Linear;
use crate::code::loops::Loop;
use crate::code::op::Flow;
use crate::code::registers::{RSP, RegSet, bit};
use crate::code::unit::{Edge, Unit};

/// With more, there might be no register left to compute with.
const MOST_REGISTERS: u32 = 6;

struct Summary {
    first: Linear,
    stride: Linear,
    /// For each of the loop's exits, the first address that has not been accessed.
    ends: Vec<Linear>,
}

/// What a turn of the loop does.
struct Turn {
    /// Each access of the spine by its index, with its block's position and its address in terms of the head.
    addresses: Vec<(usize, usize, Linear)>,
    after_blocks: Vec<Values>,
    at_end: Values,
}

/// Takes the accesses for which it has added probes to the plan.
pub fn summarise(unit: &mut Unit, body: &Loop, accesses: &mut [Access], plan: &mut Plan) {
    // A run must not reach across anything that orders threads, and the head must have the accesses' frame.
    let is_in_the_way = |index: usize| {
        let op = &unit.ops[index];
        op.flow == Flow::Call
            || op.enters_kernel()
            || op.writes & bit(RSP) != 0
            || atomics::is_fence(op)
            || plan.tells_at(index)
    };
    if body.ops(unit).any(is_in_the_way) {
        return;
    }
    let (turn, exits) = (follow(unit, body, accesses), body.exits(unit));
    let mut needed: RegSet = 0;
    for &(index, position, first) in &turn.addresses {
        let Some(Summary { first, stride, ends }) = summary(body, &turn, &exits, position, first) else { continue };
        let site = plan.add_site(&accesses[index]);
        accesses[index].is_planned = true;
        let entering = plan.entering.entry(body.header()).or_default();
        if stride == Linear::default() {
            entering.push(Probe::Check { site, address: first });
            continue;
        }
        let is_dense = stride == Linear::constant(accesses[index].site.width.into());
        entering.push(Probe::Open { site, first, stride, is_dense });
        for (&(from, edge), next) in exits.iter().zip(ends) {
            needed |= next.registers();
            plan.leaving.entry((body.blocks[from], edge)).or_default().push(Probe::Extend { site, next, is_dense });
        }
    }
    // The program may be done with a register before the exit is.
    for &block in &body.blocks {
        unit.blocks[block].live_out |= needed;
        unit.ops[unit.blocks[block].ops.clone()].iter_mut().for_each(|op| op.live |= needed);
    }
}

fn follow(unit: &Unit, body: &Loop, accesses: &[Access]) -> Turn {
    let mut before_blocks: Vec<Option<Values>> = vec![None; body.blocks.len()];
    let (mut addresses, mut after_blocks) = (Vec::new(), Vec::new());
    for (position, &block) in body.blocks.iter().enumerate() {
        let mut values = before_blocks[position].take().unwrap_or_else(Values::at_head);
        let mut index = accesses.partition_point(|access| access.block < block);
        for op in unit.blocks[block].ops.clone() {
            while let Some(access) = accesses.get(index).filter(|access| access.op == op) {
                let address = values.evaluate(&access.address).filter(|_| body.spine & 1 << position != 0);
                addresses.extend(address.map(|address| (index, position, address)));
                index += 1;
            }
            values.step(&unit.ops[op]);
        }
        for to in unit.blocks[block].edges().filter_map(|edge| body.position(edge)) {
            before_blocks[to].get_or_insert_with(|| values.clone()).meet(&values);
        }
        after_blocks.push(values);
    }
    Turn { addresses, after_blocks, at_end: before_blocks.swap_remove(0).expect("a block leads back to the header") }
}

fn summary(body: &Loop, turn: &Turn, exits: &[(usize, Edge)], position: usize, first: Linear) -> Option<Summary> {
    let stride = turn.at_end.gain_of(&first)?;
    // A run with a stride of 0 cannot be empty, and only the header is sure to run.
    let may_stand_still = stride.as_constant().is_none_or(|stride| stride == 0);
    if may_stand_still && position != 0 || (first.registers() | stride.registers()).count_ones() > MOST_REGISTERS {
        return None;
    }
    if stride == Linear::default() {
        return Some(Summary { first, stride, ends: Vec::new() });
    }
    let ends = exits.iter().map(|&(from, _)| {
        let has_run = body.dominators[from] & 1 << position != 0;
        let end = turn.after_blocks[from].recover(&first.plus(&stride, has_run.into())?)?;
        (end.registers().count_ones() <= MOST_REGISTERS).then_some(end)
    });
    Some(Summary { first, stride, ends: ends.collect::<Option<_>>()? })
}
