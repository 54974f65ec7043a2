//! A function's extent and frame, from its FDE and a sweep over its code.
//!
//! What is said here of the frame's slots only decides what is logged. A copy is right even if it is wrong.

use std::ops::Range;

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameOffset, LittleEndian, UnwindContext, UnwindSection, X86_64};
use iced_x86::{Code, FlowControl, Instruction, OpKind, Register};
use rustc_hash::FxHashMap;

use crate::Module;

/// The register from which the frame's top is found, and the distance to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Top {
    Sp(i64),
    Fp(i64),
}

/// Where a slot lies. Below a frame pointer, the distance between the two is not known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameSlot {
    FromTop(i64),
    FromSp(i64),
}

pub struct Function {
    pub range: Range<usize>,
    /// One of libgcc's entry points, linked statically. It takes the first frame that it finds for its own.
    pub starts_unwinding: bool,
    /// From which address on each holds.
    tops: Vec<(usize, Top)>,
    /// The lowest slots whose addresses may have been passed on.
    shared_from_top: Option<i64>,
    shared_from_sp: Option<i64>,
}

impl Function {
    /// The start of the function around `address`, which is then in `known`, or else the gap between the FDEs.
    pub fn find(module: &Module, address: usize, known: &mut FxHashMap<usize, Self>) -> Result<usize, Range<usize>> {
        let mut gap = module.code.clone();
        let Some(index) = Index::of(module) else { return Err(gap) };
        let after = index.entries.partition_point(|entry| index.address(entry[0]) <= address);
        if let Some(entry) = index.entries.get(after) {
            gap.end = gap.end.min(index.address(entry[0]));
        }
        let Some(&[start, fde]) = index.entries[..after].last() else { return Err(gap) };
        let start = index.address(start);
        if module.code.contains(&start)
            && !known.contains_key(&start)
            && let Some(function) = Self::described(module, index.eh_frame, index.address(fde))
        {
            known.insert(start, function);
        }
        match known.get(&start) {
            Some(function) if function.range.contains(&address) => Ok(start),
            Some(function) => Err(function.range.end.max(gap.start)..gap.end),
            None => Err(gap),
        }
    }

    fn described(module: &Module, eh_frame: usize, fde: usize) -> Option<Self> {
        // SAFETY: it lies within the module, and only the records that the index leads to are read.
        let bytes =
            unsafe { std::slice::from_raw_parts(eh_frame as *const u8, module.range.end.checked_sub(eh_frame)?) };
        let section = EhFrame::new(bytes, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(eh_frame as u64);
        let offset = EhFrameOffset(fde.checked_sub(eh_frame)?);
        let fde = section.fde_from_offset(&bases, offset, EhFrame::cie_from_offset).ok()?;
        let mut tops = Vec::new();
        let mut context = UnwindContext::new();
        if let Ok(mut rows) = fde.rows(&section, &bases, &mut context) {
            while let Ok(Some(row)) = rows.next_row() {
                let top = match *row.cfa() {
                    CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => Top::Sp(offset),
                    CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => Top::Fp(offset),
                    // A frame that has been realigned has a frame pointer too.
                    _ => Top::Fp(16),
                };
                tops.push((row.start_address() as usize, top));
            }
        }
        let range = fde.initial_address() as usize..module.code.end.min(fde.end_address() as usize);
        Some(Self::swept(range.clone(), tops, super::decoder(range).into_iter()))
    }

    /// Takes the code from `entry` to the first return for the function.
    pub fn without_description(gap: Range<usize>, entry: usize) -> Self {
        let code = || super::decoder(entry..gap.end).into_iter().take(2000);
        let sets_frame_pointer = |it: Instruction| it.op0_register() == Register::RBP && moves_from(&it, Register::RSP);
        let top = if code().take(4).any(sets_frame_pointer) { Top::Fp(16) } else { Top::Sp(0) };
        let body = code().take_while(|instruction| instruction.flow_control() != FlowControl::Return);
        Self::swept(gap.clone(), vec![(gap.start, top)], body)
    }

    fn swept(range: Range<usize>, tops: Vec<(usize, Top)>, code: impl Iterator<Item = Instruction>) -> Self {
        let mut function = Self { range, starts_unwinding: false, tops, shared_from_top: None, shared_from_sp: None };
        let (mut makes_calls, mut passes_top, mut passes_return_address) = (false, false, false);
        for instruction in code {
            makes_calls |= instruction.is_call_near() || instruction.is_call_near_indirect();
            let passes = |code, register, offset| {
                (instruction.code(), instruction.op0_register()) == (code, register)
                    && function.slot(&instruction) == Some(FrameSlot::FromTop(offset))
            };
            passes_top |= passes(Code::Lea_r64_m, Register::RSI, 0);
            passes_return_address |= passes(Code::Mov_r64_rm64, Register::RDX, -8);
            let (lowest, offset) = match function.slot_taken_by(&instruction) {
                Some(FrameSlot::FromTop(offset)) => (&mut function.shared_from_top, offset),
                Some(FrameSlot::FromSp(offset)) => (&mut function.shared_from_sp, offset),
                None => continue,
            };
            *lowest = Some(lowest.map_or(offset, |lowest| lowest.min(offset)));
        }
        function.starts_unwinding = passes_top && passes_return_address;
        if !makes_calls {
            (function.shared_from_top, function.shared_from_sp) = (None, None);
        }
        function
    }

    fn slot_taken_by(&self, instruction: &Instruction) -> Option<FrameSlot> {
        let slot = if instruction.code() == Code::Lea_r64_m {
            self.slot(instruction)?
        } else {
            let base = [Register::RSP, Register::RBP].into_iter().find(|&base| moves_from(instruction, base))?;
            self.slot_at(instruction.ip() as usize, base, 0)?
        };
        let keeps_frame = match instruction.op0_register() {
            Register::RSP => true,
            Register::RBP => {
                matches!(self.top(instruction.next_ip() as usize), Top::Fp(_)) || self.is_prologue(instruction)
            }
            _ => false,
        };
        (!keeps_frame).then_some(slot)
    }

    /// Compilers may describe the frame pointer a few instructions after they set it.
    fn is_prologue(&self, instruction: &Instruction) -> bool {
        matches!(self.top(instruction.next_ip() as usize + 16), Top::Fp(_))
    }

    fn top(&self, address: usize) -> Top {
        let after = self.tops.partition_point(|&(start, _)| start <= address);
        self.tops[..after].last().map_or(Top::Sp(0), |&(_, top)| top)
    }

    fn slot_at(&self, address: usize, base: Register, offset: i64) -> Option<FrameSlot> {
        if base != Register::RSP && base != Register::RBP {
            return None;
        }
        match (base, self.top(address)) {
            (Register::RSP, Top::Sp(top)) | (Register::RBP, Top::Fp(top)) => Some(FrameSlot::FromTop(offset - top)),
            (Register::RSP, Top::Fp(_)) => Some(FrameSlot::FromSp(offset)),
            _ => None,
        }
    }

    /// Of the memory operand, if it lies in the frame.
    pub fn slot(&self, instruction: &Instruction) -> Option<FrameSlot> {
        self.slot_at(instruction.ip() as usize, instruction.memory_base(), instruction.memory_displacement64() as i64)
    }

    /// Whether another thread or a task may know the address of the memory operand, which lies at `slot`.
    pub fn may_share(&self, slot: FrameSlot, instruction: &Instruction) -> bool {
        let (lowest, offset) = match slot {
            FrameSlot::FromTop(offset) => (self.shared_from_top, offset),
            FrameSlot::FromSp(offset) => (self.shared_from_sp, offset),
        };
        let is_indexed = instruction.memory_index() != Register::None;
        lowest.is_some_and(|lowest| is_indexed || offset + instruction.memory_size().size() as i64 > lowest)
    }
}

/// A byte that is a `ret`, if possible where unwinders too expect nothing but a return address on the stack.
pub fn find_return(module: &Module) -> Option<usize> {
    // SAFETY: only addresses within the module's code are tried.
    let is_return = |&address: &usize| module.code.contains(&address) && unsafe { *(address as *const u8) } == 0xc3;
    let in_frameless_function = Index::of(module).and_then(|index| {
        let functions = index.entries.iter().filter(|entry| module.code.contains(&index.address(entry[0])));
        let functions =
            functions.filter_map(|entry| Function::described(module, index.eh_frame, index.address(entry[1])));
        let mut frameless = functions.take(200).filter(|it| matches!(it.tops[..], [(_, Top::Sp(8))]));
        frameless.find_map(|function| function.range.skip(1).find(is_return))
    });
    in_frameless_function.or_else(|| module.code.clone().find(is_return))
}

fn moves_from(instruction: &Instruction, source: Register) -> bool {
    matches!(instruction.code(), Code::Mov_rm64_r64 | Code::Mov_r64_rm64)
        && instruction.op1_kind() == OpKind::Register
        && instruction.op1_register() == source
}

/// The sorted table in `.eh_frame_hdr`.
struct Index {
    header: usize,
    eh_frame: usize,
    /// A function's start and its FDE, from the header.
    entries: &'static [[i32; 2]],
}

impl Index {
    fn of(module: &Module) -> Option<Self> {
        /// Version 1, and the encodings that all linkers use.
        const USUAL: i32 = i32::from_le_bytes([1, 0x1b, 0x03, 0x3b]);
        let header = module.eh_frame_hdr.filter(|header| header % 4 == 0)?;
        let words = header as *const i32;
        // SAFETY: the host has told where it is mapped, and its first word tells that the rest has this layout.
        unsafe {
            (*words == USUAL).then(|| Self {
                header,
                eh_frame: (header + 4).wrapping_add_signed(*words.add(1) as isize),
                entries: std::slice::from_raw_parts(words.add(3).cast(), *words.add(2) as usize),
            })
        }
    }

    fn address(&self, offset: i32) -> usize {
        self.header.wrapping_add_signed(offset as isize)
    }
}
