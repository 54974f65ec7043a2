//! Recognises loads that may fetch what the source does not read.
//!
//! An optimiser loads ahead of a condition where that cannot fault, and loads whole vectors to keep some elements.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use crate::code::masked::Masked;
use crate::code::op::{Flow, Op};
use crate::code::registers;
use crate::code::unit::{Edge, Unit};

/// A value that is kept for longer is taken to be needed.
const MOST_OPS: usize = 96;
/// The mnemonics of instructions that keep only some elements begin so, after any V.
const PICKING: [&str; 22] = [
    "align", "and", "blend", "extract", "movddup", "movh", "movlh", "movlp", "movshdup", "movsldup", "pack", "palignr",
    "pand", "pblend", "perm", "pextr", "pshuf", "psra", "psrl", "punpck", "shuf", "unpck",
];

/// The general registers, and from bit 32 on the vectors.
type Holders = u64;

/// Whether the instruction's load, or a part of it, may go unused.
pub fn is_speculative(unit: &Unit, block: usize, index: usize) -> bool {
    let op = &unit.ops[index];
    let is_packed = op.instruction.memory_size().is_packed() || op.instruction.memory_size().size() >= 16;
    if is_packed && !op.stores && is_stored_in_part(&unit.ops[index..unit.blocks[block].ops.end]) {
        return true;
    }
    if op.stores || !is_move(&op.instruction) {
        return !op.stores && picks(&op.instruction, is_packed);
    }
    let (mut pending, mut seen, mut steps) = (vec![(block, index + 1, target(&op.instruction))], Vec::new(), 0);
    'paths: while let Some((block, start, mut holders)) = pending.pop() {
        for op in &unit.ops[start..unit.blocks[block].ops.end] {
            steps += 1;
            let is_used = reads(op) & holders != 0;
            if is_used && picks(&op.instruction, is_packed) {
                return true;
            }
            let is_copied = is_used && is_move(&op.instruction) && !op.loads && !op.stores;
            if is_used && !is_copied || op.flow == Flow::Call || steps > MOST_OPS {
                continue 'paths;
            }
            holders &= !(Holders::from(op.kills & registers::GENERAL) | vector(op.instruction.op0_register()));
            holders |= if is_copied { target(&op.instruction) } else { 0 };
            if holders == 0 {
                return true;
            }
        }
        for edge in unit.blocks[block].edges() {
            if let Edge::Block(next) = edge
                && !seen.contains(&next)
            {
                seen.push(next);
                pending.push((next, unit.blocks[next].ops.start, holders));
            }
        }
    }
    false
}

/// Whether only some elements are kept of what is computed from the first instruction's vector.
fn is_stored_in_part(ops: &[Op]) -> bool {
    use Mnemonic::*;
    let mut holders = vector(ops[0].instruction.op0_register());
    for op in ops.iter().skip(1).take(MOST_OPS) {
        let (instruction, result) = (&op.instruction, vector(op.instruction.op0_register()));
        let is_used = reads(op) & holders != 0;
        if is_used && op.stores {
            let is_partial = matches!(instruction.mnemonic(), Pextrb | Pextrw | Vpextrb | Vpextrw);
            return is_partial || Masked::of(instruction).is_some();
        }
        holders = if is_used { holders | result } else { holders & !result };
    }
    false
}

fn vector(register: Register) -> Holders {
    if register.is_vector_register() { 1 << (32 + register.number()) } else { 0 }
}

fn target(instruction: &Instruction) -> Holders {
    let register = instruction.op0_register();
    vector(register) | Holders::from(registers::number(register).map_or(0, registers::bit))
}

fn reads(op: &Op) -> Holders {
    let instruction = &op.instruction;
    // A vector in the first place counts as read, unless it plainly is only set.
    let skipped = u32::from(is_move(instruction));
    let operands = (skipped..instruction.op_count()).filter(|&it| instruction.op_kind(it) == OpKind::Register);
    let vectors = operands.map(|it| instruction.op_register(it)).chain([instruction.memory_index()]).map(vector);
    vectors.fold(Holders::from(op.reads & registers::GENERAL), |all, one| all | one)
}

/// It sets a register to all of its source.
fn is_move(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let moves = matches!(
        instruction.mnemonic(),
        Mov | Movzx
            | Movsx
            | Movsxd
            | Movd
            | Movq
            | Movss
            | Movsd
            | Movaps
            | Movapd
            | Movups
            | Movupd
            | Movdqa
            | Movdqu
            | Vmovd
            | Vmovq
            | Vmovss
            | Vmovsd
            | Vmovaps
            | Vmovapd
            | Vmovups
            | Vmovupd
            | Vmovdqa
            | Vmovdqu
            | Vmovdqa32
            | Vmovdqa64
            | Vmovdqu8
            | Vmovdqu16
            | Vmovdqu32
            | Vmovdqu64
            | Vbroadcastss
            | Vbroadcastsd
            | Vpbroadcastd
            | Vpbroadcastq
    );
    moves && instruction.op0_kind() == OpKind::Register && !instruction.has_op_mask()
}

/// Whether it may ignore an operand, or elements of a packed one.
fn picks(instruction: &Instruction, is_packed: bool) -> bool {
    use Mnemonic::*;
    let is_conditional = instruction.has_op_mask()
        || (Cmova..=Cmovs).contains(&instruction.mnemonic())
        || matches!(instruction.mnemonic(), Blendvps | Blendvpd | Vblendvps | Vblendvpd);
    is_conditional
        || is_packed && {
            let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
            let name = name.trim_start_matches('v');
            let narrows = name.starts_with("pmov") && !name.contains('x');
            narrows || PICKING.iter().any(|prefix| name.starts_with(prefix))
        }
}
