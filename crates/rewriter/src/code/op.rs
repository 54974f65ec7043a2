//! An instruction, with what it does to registers, memory and the flow of control.

use iced_x86::{Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::registers::{self, FLAGS, GENERAL, RegSet, Vectors};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    Branch,
    Jump,
    IndirectJump,
    /// A return or a trap.
    End,
}

pub struct Op {
    pub instruction: Instruction,
    pub flow: Flow,
    pub reads: RegSet,
    /// What it may change.
    pub writes: RegSet,
    /// What it sets whatever was there.
    pub kills: RegSet,
    /// What the program may still need, just before it.
    pub live: RegSet,
    /// Whether it reads its memory operand, and whether it writes it. The stack's implicit ones do not count.
    pub loads: bool,
    pub stores: bool,
    pub vectors: Vectors,
}

impl Op {
    pub fn new(instruction: Instruction, factory: &mut InstructionInfoFactory) -> Self {
        let info = factory.info_options(&instruction, iced_x86::InstructionInfoOptions::NO_MEMORY_USAGE);
        let changed_flags = registers::flags(instruction.rflags_modified());
        let mut op = Self {
            instruction,
            flow: flow(&instruction),
            reads: registers::flags(instruction.rflags_read()),
            writes: changed_flags,
            kills: if may_keep_flags(&instruction) { 0 } else { changed_flags },
            live: 0,
            loads: false,
            stores: false,
            vectors: Vectors::of(instruction.memory_index()),
        };
        for used in info.used_registers() {
            let Some(number) = registers::number(used.register()) else { continue };
            let bit = registers::bit(number);
            match used.access() {
                OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess | OpAccess::None => op.reads |= bit,
                OpAccess::Write if used.register().size() >= 4 && !may_keep_result(&instruction) => {
                    op.writes |= bit;
                    op.kills |= bit;
                }
                _ => {
                    op.reads |= bit;
                    op.writes |= bit;
                }
            }
        }
        for operand in 0..instruction.op_count() {
            match instruction.op_kind(operand) {
                OpKind::Memory | OpKind::MemorySegRDI if !only_names_memory(&instruction) => {
                    use OpAccess::*;
                    op.loads = matches!(info.op_access(operand), Read | CondRead | ReadWrite | ReadCondWrite);
                    op.stores = matches!(info.op_access(operand), Write | CondWrite | ReadWrite | ReadCondWrite);
                }
                OpKind::Register => op.vectors = op.vectors.max(Vectors::of(instruction.op_register(operand))),
                _ => {}
            }
        }
        // With `-fipa-ra`, a caller keeps values in whichever registers its callee leaves alone.
        if op.flow == Flow::Call {
            (op.reads, op.writes, op.kills) = (GENERAL, op.writes | registers::CALLER_SAVED | FLAGS, FLAGS);
        } else if op.enters_kernel() {
            (op.reads, op.writes, op.kills) = (GENERAL | FLAGS, op.writes | registers::CALLER_SAVED, 0);
        }
        op
    }

    pub fn address(&self) -> usize {
        self.instruction.ip() as usize
    }

    pub fn end(&self) -> usize {
        self.instruction.next_ip() as usize
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it has been decoded from there.
        unsafe { std::slice::from_raw_parts(self.address() as *const u8, self.instruction.len()) }
    }

    /// Of a direct branch or call.
    pub fn target(&self) -> Option<usize> {
        (self.instruction.op0_kind() == OpKind::NearBranch64).then(|| self.instruction.near_branch64() as usize)
    }

    pub fn is_locked(&self) -> bool {
        self.stores && (self.instruction.has_lock_prefix() || self.instruction.mnemonic() == Mnemonic::Xchg)
    }

    pub fn enters_kernel(&self) -> bool {
        self.instruction.code() == Code::Syscall || self.instruction.flow_control() == FlowControl::Interrupt
    }
}

fn flow(instruction: &Instruction) -> Flow {
    match instruction.flow_control() {
        _ if instruction.is_call_near() || instruction.is_call_near_indirect() => Flow::Call,
        FlowControl::ConditionalBranch => Flow::Branch,
        FlowControl::UnconditionalBranch => Flow::Jump,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::Return | FlowControl::Exception => Flow::End,
        _ if instruction.code() == Code::Hlt => Flow::End,
        _ => Flow::Next,
    }
}

/// With a count of 0, shifts and repeated comparisons leave the flags as they are.
fn may_keep_flags(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let is_shift = matches!(instruction.mnemonic(), Shl | Sal | Shr | Sar | Rol | Ror | Rcl | Rcr | Shld | Shrd);
    is_shift && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register
        || instruction.is_string_instruction()
}

/// Programs rely on a bit scan of 0 leaving its result alone, whatever manuals say.
fn may_keep_result(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr)
}

fn only_names_memory(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let prefetches_elements = instruction.is_vsib() && instruction.op_count() == 1;
    prefetches_elements
        || matches!(instruction.mnemonic(), Clflush | Clflushopt | Clwb | Cldemote | Nop | Reservednop | Ud0 | Ud1)
}

/// Why a copy of it would not do what it does.
pub fn obstacle(instruction: &Instruction) -> Option<&'static str> {
    use Mnemonic::*;
    let names_gs = instruction.op0_register() == Register::GS;
    let is_far = instruction.is_call_far_indirect() || instruction.is_jmp_far_indirect();
    match instruction.mnemonic() {
        INVALID => Some("it has an unknown instruction"),
        Rdgsbase | Wrgsbase | Lgs => Some("it uses the GS register"),
        _ if names_gs || instruction.segment_prefix() == Register::GS => Some("it uses the GS register"),
        Xbegin => Some("it uses transactional memory"),
        Std => Some("it sets the direction flag"),
        _ if is_far || instruction.memory_base() == Register::EIP => Some("it has an instruction for 32-bit code"),
        _ => None,
    }
}
