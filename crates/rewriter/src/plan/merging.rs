//! Joins the accesses of one source line that touch adjacent bytes one after the other, so that one check logs all.

use iced_x86::{Code, Instruction, OpKind, Register};

use super::accesses::Access;
use crate::code::op::Op;
use crate::code::registers::{self, GENERAL};
use crate::code::unit::Unit;

const MOST_BYTES: i64 = 1024;

/// A value that is not known, by a number of its own, plus a constant.
#[derive(Clone, Copy)]
struct Value {
    unknown: usize,
    offset: i64,
}

/// An access, with its address in terms that hold throughout its stretch.
struct Placed {
    /// Its line, and the unknowns and factors of its address.
    group: (u64, [(usize, i32); 2]),
    start: i64,
    access: Access,
}

impl Placed {
    fn end(&self) -> i64 {
        self.start.wrapping_add(self.access.site.width.into())
    }
}

/// Both are in the order of their instructions.
pub fn merge(unit: &Unit, accesses: Vec<Access>) -> Vec<Access> {
    let mut merged = Vec::with_capacity(accesses.len());
    for stretch in accesses.chunk_by(|one, other| one.stretch == other.stretch) {
        if stretch.len() == 1 {
            merged.extend_from_slice(stretch);
            continue;
        }
        let mut placed = place(unit, stretch);
        placed.sort_by_key(|it| (it.group, !it.access.site.writes, it.start));
        placed.dedup_by(|later, earlier| join(earlier, later));
        let first = merged.len();
        for group in placed.chunk_by(|one, other| one.group == other.group) {
            // Whatever races with the read races with the write.
            let writes = || group.iter().take_while(|it| it.access.site.writes).filter(|it| !it.access.site.is_atomic);
            let is_overwritten =
                |read: &Placed| writes().any(|write| write.start <= read.start && read.end() <= write.end());
            merged.extend(group.iter().filter(|it| it.access.site.writes || !is_overwritten(it)).map(|it| it.access));
        }
        merged[first..].sort_by_key(|access| access.op);
    }
    merged
}

/// Widens `lower` by `upper`, if one site can stand for both.
fn join(lower: &mut Placed, upper: &Placed) -> bool {
    let kind = |it: &Placed| (it.group, it.access.site.writes, it.access.site.is_atomic, it.access.site.may_be_atomic);
    let width = lower.end().max(upper.end()).wrapping_sub(lower.start);
    let is_same = (lower.start, lower.end()) == (upper.start, upper.end());
    let keeps_width = lower.access.site.is_atomic || lower.access.site.may_be_atomic;
    if kind(lower) != kind(upper) || upper.start > lower.end() || width > MOST_BYTES || keeps_width && !is_same {
        return false;
    }
    let is_speculative = lower.access.site.is_speculative || upper.access.site.is_speculative;
    if upper.access.op < lower.access.op {
        lower.access = Access { address: upper.access.address.offset(lower.start - upper.start), ..upper.access };
    }
    lower.access.site.width = width as u16;
    lower.access.site.is_speculative = is_speculative;
    true
}

fn place(unit: &Unit, stretch: &[Access]) -> Vec<Placed> {
    let mut values: [Value; 16] = std::array::from_fn(|unknown| Value { unknown, offset: 0 });
    let mut done = stretch[0].op;
    let placed = stretch.iter().map(|&access| {
        (done..access.op).for_each(|index| step(&mut values, &unit.ops[index], index));
        done = access.op;
        let (mut terms, mut start) = ([(0, 0); 2], access.address.constant);
        for (term, (register, factor)) in terms.iter_mut().zip(access.address.terms()) {
            let value = values[usize::from(register)];
            *term = (value.unknown, factor);
            start = start.wrapping_add(value.offset.wrapping_mul(factor.into()));
        }
        terms.sort_unstable();
        Placed { group: (access.source.line, terms), start, access }
    });
    placed.collect()
}

fn step(values: &mut [Value; 16], op: &Op, index: usize) {
    if let Some((source, offset)) = register_plus_constant(&op.instruction) {
        let source = values[source.number()];
        values[op.instruction.op0_register().number()] = Value { offset: source.offset.wrapping_add(offset), ..source };
        return;
    }
    for register in registers::members(op.writes & GENERAL).map(usize::from) {
        values[register] = Value { unknown: 16 * (index + 1) + register, offset: 0 };
    }
}

/// What it puts into its first operand, if that is a 64-bit register.
fn register_plus_constant(instruction: &Instruction) -> Option<(Register, i64)> {
    if instruction.op0_kind() != OpKind::Register {
        return None;
    }
    let (own, base) = (instruction.op0_register(), instruction.memory_base());
    match instruction.code() {
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 | Code::Add_RAX_imm32 => {
            Some((own, instruction.immediate(1) as i64))
        }
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 | Code::Sub_RAX_imm32 => {
            Some((own, -(instruction.immediate(1) as i64)))
        }
        Code::Inc_rm64 => Some((own, 1)),
        Code::Dec_rm64 => Some((own, -1)),
        Code::Mov_rm64_r64 | Code::Mov_r64_rm64 if instruction.op1_kind() == OpKind::Register => {
            Some((instruction.op1_register(), 0))
        }
        Code::Lea_r64_m if base.is_gpr64() && instruction.memory_index() == Register::None => {
            Some((base, instruction.memory_displacement64() as i64))
        }
        _ => None,
    }
}
