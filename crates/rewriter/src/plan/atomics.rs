//! Recognises the ways in which compilers write atomic operations.

use iced_x86::{Mnemonic, OpKind, Register};

use super::accesses::Access;
use super::induction::Values;
use crate::code::linear::Linear;
use crate::code::op::Op;
use crate::code::registers::{FLAGS, GENERAL};
use crate::code::unit::Unit;
use crate::runtime::host;

/// How many instructions may lie between a compare-and-swap and the load that gives it its first guess.
const SEED_DISTANCE: usize = 48;

pub fn is_fence(op: &Op) -> bool {
    let instruction = &op.instruction;
    match instruction.mnemonic() {
        Mnemonic::Mfence => true,
        Mnemonic::Or | Mnemonic::Add => {
            op.is_locked()
                && instruction.memory_base() == Register::RSP
                && instruction.try_immediate(1).is_ok_and(|it| it == 0)
        }
        _ => false,
    }
}

/// Of a locked instruction.
pub fn is_result_used(unit: &Unit, block: usize, index: usize) -> bool {
    let op = &unit.ops[index];
    op.writes & (GENERAL | FLAGS) & unit.live_after(block, index) != 0
}

/// Whether it is what an atomic load or store of up to 8 bytes compiles to.
pub fn is_scalar_move(op: &Op) -> bool {
    use Mnemonic::*;
    let instruction = &op.instruction;
    let size = instruction.memory_size();
    let is_store =
        matches!(instruction.mnemonic(), Mov | Movd | Movq | Movss | Movsd | Vmovd | Vmovq | Vmovss | Vmovsd)
            && instruction.op0_kind() == OpKind::Memory;
    matches!(size.size(), 1 | 2 | 4 | 8) && !size.is_packed() && !instruction.is_broadcast() && (is_store || !op.stores)
}

/// The plain load before a loop of `lock cmpxchg` is a part of the atomic update.
pub fn drop_seeds(unit: &Unit, accesses: &mut Vec<Access>) {
    for (index, swap) in unit.ops.iter().enumerate() {
        let is_swap =
            matches!(swap.instruction.mnemonic(), Mnemonic::Cmpxchg | Mnemonic::Cmpxchg8b | Mnemonic::Cmpxchg16b);
        if !is_swap || !swap.is_locked() || accesses.is_empty() {
            continue;
        }
        let width = swap.instruction.memory_size().size() as u16;
        // 16 bytes are loaded in halves. LLVM widens the load of a byte or two where the alignment allows it.
        let could_seed = |load: &Access| !load.site.writes && [width, width.clamp(4, 8)].contains(&load.site.width);
        let is_near = |load: &Access| could_seed(load) && load.op < index && index - load.op <= SEED_DISTANCE;
        let lies_at = |load: &Access, offset| {
            let mut values = Values::at_head();
            unit.ops[load.op..index].iter().for_each(|op| values.step(op));
            Linear::address(&swap.instruction).and_then(|address| values.evaluate(&address.offset(offset)))
                == Some(load.address)
        };
        if width == 16 {
            accesses.retain(|load| !(is_near(load) && lies_at(load, 8)));
        }
        if let Some(seed) = accesses.iter().rposition(|load| is_near(load) && lies_at(load, 0)) {
            accesses.remove(seed);
            continue;
        }
        // The address has been loaded or computed anew, so any load of the statement may be the one.
        let (line, count) = (host().source(swap.address()).line, accesses.len());
        accesses.retain(|load| !(could_seed(load) && line != 0 && load.source.line == line));
        // An optimiser may have given it any line. Then it is the one whose value the swap expects.
        let is_expected =
            |load: &Access| is_near(load) && !load.is_in_frame && reaches_accumulator(&unit.ops[load.op..index]);
        let has_no_line = |load: &Access| is_near(load) && !load.is_in_frame && (line == 0 || load.source.line == 0);
        let unplaced = || accesses.iter().rposition(has_no_line).filter(|_| accesses.len() == count);
        if let Some(seed) = accesses.iter().rposition(is_expected).or_else(unplaced) {
            accesses.remove(seed);
        }
    }
}

/// Whether what the first instruction loads is moved on, unchanged, to `rax`.
fn reaches_accumulator(ops: &[Op]) -> bool {
    use Mnemonic::*;
    let mut holders: Vec<Register> = Vec::new();
    for (index, Op { instruction, .. }) in ops.iter().enumerate() {
        let is_move = matches!(instruction.mnemonic(), Mov | Movzx | Movd | Movq | Movss | Movsd | Movaps | Movapd)
            || matches!(instruction.mnemonic(), Vmovd | Vmovq | Vmovss | Vmovsd | Vmovaps | Vmovapd);
        let has_value = is_move && (index == 0 || holders.contains(&instruction.op1_register().full_register()));
        let target = instruction.op0_register().full_register();
        holders.retain(|&holder| holder != target || matches!(instruction.mnemonic(), Cmp | Test));
        holders.extend(Some(target).filter(|&target| has_value && target != Register::None));
    }
    holders.contains(&Register::RAX)
}
