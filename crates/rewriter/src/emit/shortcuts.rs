//! Writes the code by which scattered accesses and short loops set their bits in a bitmap of the host's, and spare the log.

use super::assembler::{Assembler, Branch, IF_ABOVE, IF_EQUAL, IF_UNEQUAL, Immediate, Label, Memory, Operation};
use crate::SiteId;
use crate::code::registers::{RAX, RCX, RDX, RSI, Reg};
use crate::lane::shortcuts::{INDEX_MASK, KEY_BITS, PAGE_BITS, Shape};
use crate::lane::slot;

const MOVE: &[u8] = &[0x8b];
const ADD: &[u8] = &[0x03];
const EXCLUSIVE_OR: &[u8] = &[0x33];
const SET_BIT: &[u8] = &[0x0f, 0xab];

/// An attempt at a shortcut, with `N` registers borrowed. It changes the flags.
struct Attempt<'a, const N: usize> {
    code: &'a mut Assembler,
    shape: Shape,
    borrowed: [Reg; N],
    /// Where it gives up: with the registers borrowed, and without.
    fails: Label,
    has_failed: Label,
}

impl<'a, const N: usize> Attempt<'a, N> {
    fn begin(code: &'a mut Assembler, site: SiteId, kept: Reg) -> Option<Self> {
        let shape = Shape::of(&crate::site(site))?;
        let free: Vec<Reg> = [RAX, RCX, RDX, RSI].into_iter().filter(|&register| register != kept).collect();
        let (fails, has_failed) = (code.label(), code.label());
        code.with_memory(false, 0x80, Immediate::Compare as u8, Memory::lane(slot::HAS_SHORTCUTS));
        code.raw(&[0]);
        code.branch(IF_EQUAL, has_failed);
        let mut attempt = Self { code, shape, borrowed: std::array::from_fn(|index| free[index]), fails, has_failed };
        attempt.each_borrowed(Operation::Store);
        Some(attempt)
    }

    fn each_borrowed(&mut self, operation: Operation) {
        for (register, slot) in self.borrowed.into_iter().zip((slot::SHORTCUT_SPILLS..).step_by(8)) {
            self.code.operate(operation, register, Memory::lane(slot));
        }
    }

    /// Leaves the bitmap for the address in the second borrowed register, and overwrites the first.
    fn look_up(&mut self, address: Reg) {
        let (code, shape, [tag, index]) = (&mut *self.code, self.shape, [self.borrowed[0], self.borrowed[1]]);
        let table = |offset| Memory { index: Some((index, 8)), ..Memory::lane(slot::SHORTCUTS + offset) };
        if shape.shift > 0 {
            code.with_registers(&[0xf7], 0, address);
            code.word((1 << shape.shift) - 1);
            code.branch(IF_UNEQUAL, self.fails);
        }
        code.with_registers(MOVE, tag, address);
        code.shift_right(tag, PAGE_BITS);
        code.with_memory(false, Operation::Load as u8, index, Memory::lane(slot::PATH));
        code.operate(
            Operation::LoadAddress,
            index,
            Memory { index: Some((tag, 2)), ..Memory::at(index, shape.salt()) },
        );
        code.immediate(Immediate::And, index, INDEX_MASK as i32);
        code.shift_left(tag, KEY_BITS);
        code.immediate(Immediate::Or, tag, shape.key as i32);
        code.operate(Operation::Compare, tag, table(0));
        code.branch(IF_UNEQUAL, self.fails);
        code.operate(Operation::Load, index, table(8));
    }

    /// Turns the address into its grain's number, and puts that grain's bit into `bit`.
    fn bit_of(&mut self, address: Reg, bit: Reg) {
        self.code.shift_right(address, self.shape.shift);
        self.code.with_registers(EXCLUSIVE_OR, bit, bit);
        self.code.with_registers(SET_BIT, address, bit);
    }

    /// Sets the bits in the word of that grain, which it overwrites.
    fn set(&mut self, grain: Reg, bits: Reg, bitmap: Reg) {
        self.code.shift_right(grain, 6);
        self.code.with_memory(true, 0x09, bits, Memory { index: Some((grain, 8)), ..Memory::at(bitmap, 0) });
    }

    fn end(mut self, done: Label) {
        self.each_borrowed(Operation::Load);
        self.code.branch(Branch::Jump, done);
        self.code.place(self.fails);
        self.each_borrowed(Operation::Load);
        self.code.place(self.has_failed);
    }
}

/// Goes to `done` if the lane has a shortcut for the access, and has then changed the address.
pub fn for_access(code: &mut Assembler, site: SiteId, address: Reg, done: Label) {
    let Some(mut attempt) = Attempt::<2>::begin(code, site, address) else { return };
    let ([bits, bitmap], Shape { shift, grains, .. }) = (attempt.borrowed, attempt.shape);
    if grains > 1 {
        // The bits must lie in one word.
        attempt.code.with_registers(MOVE, bits, address);
        attempt.code.immediate(Immediate::And, bits, (64 << shift) - 1);
        attempt.code.immediate(Immediate::Compare, bits, (64 - grains as i32) << shift);
        attempt.code.branch(IF_ABOVE, attempt.fails);
    }
    attempt.look_up(address);
    attempt.bit_of(address, bits);
    if grains > 1 {
        attempt.code.with_registers(&[0x69], bits, bits);
        attempt.code.word(((1_u32 << grains) - 1) as i32);
    }
    attempt.set(address, bits, bitmap);
    attempt.end(done);
}

/// Goes to `done` if the lane has a shortcut for the site's open run, which has no gaps. It has then opened an empty
/// run at the address.
pub fn for_run(code: &mut Assembler, site: SiteId, address: Reg, done: Label) {
    let Some(mut attempt) = Attempt::<3>::begin(code, site, address) else { return };
    let ([bits, bitmap, grain], shift, fails) = (attempt.borrowed, attempt.shape.shift, attempt.fails);
    let [first, next] = [slot::first(site), slot::next(site)].map(Memory::lane);
    let code = &mut *attempt.code;
    code.with_memory(false, Operation::Load as u8, bits, Memory::lane(slot::PATH));
    code.with_memory(false, Operation::Compare as u8, bits, Memory::lane(slot::path(site)));
    code.branch(IF_UNEQUAL, fails);
    // Its first and its last byte must lie in one word, which those of an inactive site do not.
    code.operate(Operation::Load, grain, first);
    code.operate(Operation::Load, bits, next);
    code.immediate(Immediate::Add, bits, -1);
    code.with_registers(EXCLUSIVE_OR, bits, grain);
    code.shift_right(bits, shift + 6);
    code.branch(IF_UNEQUAL, fails);
    // A run that was joined from several may end within a grain.
    code.operate(Operation::Load, bits, next);
    code.immediate(Immediate::And, bits, (1 << shift) - 1);
    code.branch(IF_UNEQUAL, fails);
    attempt.look_up(grain);
    attempt.bit_of(grain, bits);
    // The bit after the last, less the first, is all between them. After a word's last bit comes 0, which serves.
    let code = &mut *attempt.code;
    code.operate(Operation::Store, bits, Memory::lane(slot::NEW_STRIDE));
    code.operate(Operation::Load, grain, next);
    code.immediate(Immediate::Add, grain, -1);
    attempt.bit_of(grain, bits);
    attempt.code.with_registers(ADD, bits, bits);
    attempt.code.operate(Operation::Subtract, bits, Memory::lane(slot::NEW_STRIDE));
    attempt.set(grain, bits, bitmap);
    // In the order on which `Lane::peek` relies.
    let code = &mut *attempt.code;
    code.with_memory(true, 0xc7, 0, first);
    code.word(0);
    code.with_memory(false, 0xff, 0, Memory::lane(slot::version(site)));
    code.operate(Operation::Store, address, next);
    code.operate(Operation::Store, address, first);
    attempt.end(done);
}
