//! Vector instructions that access only some elements: gathers, scatters, and loads and stores under a mask.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::linear::Linear;
use super::registers::RDI;

#[derive(Clone, Copy)]
pub struct Masked {
    /// An opmask register, or a vector whose elements' sign bits count.
    pub mask: Register,
    /// How many bits of the mask count.
    pub elements: u32,
    pub element_bytes: u16,
    /// Without a vector index.
    pub address: Linear,
    pub layout: Layout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each element has its place in the operand.
    InPlace,
    /// The active elements lie at the operand's start.
    Compressed,
    /// All read the whole operand, which is `element_bytes` long.
    Broadcast,
    Indexed {
        indices: Register,
        index_bytes: u8,
        scale: u8,
    },
}

/// AVX-512 instructions that move elements between places read their whole operand, whatever the mask.
const READING_ALL: [&str; 19] = [
    "Valign",
    "Vcvtne2",
    "Vdbpsad",
    "Vgf2p8affine",
    "Vinsert",
    "Vmovddup",
    "Vmovshdup",
    "Vmovsldup",
    "Vpack",
    "Vpalignr",
    "Vpconflict",
    "Vperm",
    "Vpmaddubsw",
    "Vpmaddwd",
    "Vpmultishift",
    "Vpshuf",
    "Vpunpck",
    "Vshuf",
    "Vunpck",
];

impl Masked {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        use Mnemonic::*;
        if instruction.is_vsib() {
            return Self::indexed(instruction);
        }
        let size = instruction.memory_size();
        let (mask, element_bytes, address) = match instruction.mnemonic() {
            Vmaskmovps | Vpmaskmovd => (instruction.op1_register(), 4, Linear::address(instruction)?),
            Vmaskmovpd | Vpmaskmovq => (instruction.op1_register(), 8, Linear::address(instruction)?),
            Maskmovdqu | Vmaskmovdqu => (instruction.op2_register(), 1, Linear::register(RDI)),
            _ if instruction.has_op_mask() && size.size() != 0 => return Self::under_opmask(instruction),
            _ => return None,
        };
        Some(Self {
            mask,
            elements: size.size() as u32 / u32::from(element_bytes),
            element_bytes,
            address,
            layout: Layout::InPlace,
        })
    }

    fn indexed(instruction: &Instruction) -> Option<Self> {
        let (indices, index_bytes) = (instruction.memory_index(), if instruction.is_vsib64() { 8 } else { 4 });
        let data = instruction.op_register(if instruction.op0_kind() == OpKind::Memory { 1 } else { 0 });
        let element_bytes = instruction.memory_size().size();
        let mut without_indices = *instruction;
        without_indices.set_memory_index(Register::None);
        Some(Self {
            mask: if instruction.has_op_mask() { instruction.op_mask() } else { instruction.op2_register() },
            elements: (indices.size() / index_bytes).min(data.size() / element_bytes) as u32,
            element_bytes: element_bytes as u16,
            address: Linear::address(&without_indices)?,
            layout: Layout::Indexed {
                indices,
                index_bytes: index_bytes as u8,
                scale: instruction.memory_index_scale() as u8,
            },
        })
    }

    fn under_opmask(instruction: &Instruction) -> Option<Self> {
        let (name, size) = (format!("{:?}", instruction.mnemonic()), instruction.memory_size());
        let is_shift = ["Vpsll", "Vpsrl", "Vpsra"].iter().any(|it| name.starts_with(it) && !name.contains('v'));
        let has_count_in_memory = is_shift && instruction.op2_kind() == OpKind::Memory;
        if has_count_in_memory || READING_ALL.iter().any(|prefix| name.starts_with(prefix)) {
            return None;
        }
        // Dot products sum the small elements of each 4 bytes.
        let element_bytes = if name.starts_with("Vpdp") || name.starts_with("Vdpbf") { 4 } else { size.element_size() };
        let (bytes, layout) = if instruction.is_broadcast() || name.contains("broadcast") {
            let vectors = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
            (vectors.filter(|it| it.is_vector_register()).map(Register::size).max().unwrap_or(64), Layout::Broadcast)
        } else if name.contains("compress") || name.contains("expand") {
            (size.size(), Layout::Compressed)
        } else {
            (size.size(), Layout::InPlace)
        };
        Some(Self {
            mask: instruction.op_mask(),
            elements: (bytes / element_bytes) as u32,
            element_bytes: if layout == Layout::Broadcast { size.size() } else { element_bytes } as u16,
            address: Linear::address(instruction)?,
            layout,
        })
    }
}
