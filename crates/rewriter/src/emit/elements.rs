//! Writes the code that logs the active elements of a masked access, one by one.

use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::Emitter;
use super::assembler::{Branch, IF_EQUAL, IF_UNEQUAL, Memory, Operation};
use super::instructions::wide;
use crate::SiteId;
use crate::code::masked::{Layout, Masked};
use crate::code::registers::{Reg, RegSet, bit};
use crate::lane::slot;

const AND: u8 = 0x23;
const COMPARE: u8 = 0x3b;
const MOVE: u8 = 0x8b;
const BIT_SCAN_FORWARD: [u8; 2] = [0x0f, 0xbc];

impl Emitter<'_> {
    /// `whole` logs the operand at once when all elements are active, as they mostly are.
    pub(super) fn elements(&mut self, masked: &Masked, each: SiteId, whole: Option<SiteId>, live: RegSet) {
        let base = self.compute(&masked.address, live, 0);
        let mask = self.scratch.take(&mut self.code, live, bit(base));
        let address = self.scratch.take(&mut self.code, live, bit(base) | bit(mask));
        let (turn, done) = (self.code.label(), self.code.label());
        self.read_mask(masked, mask);
        self.code.set(address, (u64::MAX >> (64 - masked.elements)) as i64);
        self.code.with_registers(&[AND], mask, address);
        self.code.branch(IF_EQUAL, done);
        if let Some(whole) = whole {
            self.code.with_registers(&[COMPARE], mask, address);
            self.code.branch(IF_UNEQUAL, turn);
            self.check(whole, base, true, true);
            self.code.branch(Branch::Jump, done);
        }
        if let Layout::Indexed { indices, .. } = masked.layout {
            self.store_indices(indices);
        }
        self.code.place(turn);
        self.address_of_lowest_element(masked, base, mask, address);
        self.check(each, address, true, true);
        if masked.layout != Layout::Broadcast {
            self.code.operate(Operation::LoadAddress, address, Memory::at(mask, -1));
            self.code.with_registers(&[AND], mask, address);
            self.code.branch(IF_UNEQUAL, turn);
        }
        self.code.place(done);
    }

    fn address_of_lowest_element(&mut self, masked: &Masked, base: Reg, mask: Reg, address: Reg) {
        const LOAD_SIGNED_32: u8 = 0x63;
        let element = |scale| Memory { index: Some((address, scale)), ..Memory::at(base, 0) };
        match masked.layout {
            Layout::InPlace => {
                self.code.with_registers(&BIT_SCAN_FORWARD, address, mask);
                self.code.operate(Operation::LoadAddress, address, element(masked.element_bytes as u8));
            }
            Layout::Compressed | Layout::Broadcast => {
                self.code.with_registers(&[MOVE], address, base);
                self.code.operate(Operation::LoadAddress, base, Memory::at(base, masked.element_bytes.into()));
            }
            Layout::Indexed { index_bytes, scale, .. } => {
                let index = Memory { index: Some((address, index_bytes)), ..Memory::lane(slot::VECTOR) };
                self.code.with_registers(&BIT_SCAN_FORWARD, address, mask);
                self.code.with_memory(true, if index_bytes == 4 { LOAD_SIGNED_32 } else { MOVE }, address, index);
                self.code.operate(Operation::LoadAddress, address, element(scale));
            }
        }
    }

    fn read_mask(&mut self, masked: &Masked, into: Reg) {
        let narrow = Register::EAX + u32::from(into);
        let (code, into) = match (masked.mask.is_k(), masked.mask.is_ymm(), masked.element_bytes) {
            (true, ..) if masked.elements <= 16 => (Code::VEX_Kmovw_r32_kr, narrow),
            (true, ..) => (Code::VEX_Kmovq_r64_kr, wide(into)),
            (_, _, 1) => (Code::Pmovmskb_r32_xmm, narrow),
            (_, false, 4) => (Code::VEX_Vmovmskps_r32_xmm, narrow),
            (_, true, 4) => (Code::VEX_Vmovmskps_r32_ymm, narrow),
            (_, false, _) => (Code::VEX_Vmovmskpd_r32_xmm, narrow),
            (_, true, _) => (Code::VEX_Vmovmskpd_r32_ymm, narrow),
        };
        let read = Instruction::with2(code, into, masked.mask).expect("the operands fit");
        self.code.encode(&read).expect("the operands fit");
    }

    fn store_indices(&mut self, indices: Register) {
        let code = match (indices.size(), indices.number() < 16) {
            (16, true) => Code::VEX_Vmovups_xmmm128_xmm,
            (32, true) => Code::VEX_Vmovups_ymmm256_ymm,
            (16, false) => Code::EVEX_Vmovups_xmmm128_k1z_xmm,
            (32, false) => Code::EVEX_Vmovups_ymmm256_k1z_ymm,
            _ => Code::EVEX_Vmovups_zmmm512_k1z_zmm,
        };
        let vector =
            MemoryOperand { segment_prefix: Register::GS, ..MemoryOperand::with_displ(slot::VECTOR as u64, 8) };
        self.code
            .encode(&Instruction::with2(code, vector, indices).expect("the operands fit"))
            .expect("the operands fit");
    }
}
