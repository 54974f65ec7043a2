//! Writes copies. Their stack is always the original's, and whatever they add keeps clear of the red zone.

mod assembler;
mod elements;
mod instructions;
mod probes;
mod scratch;
mod shortcuts;

use rustc_hash::FxHashMap;

use crate::code::image::Image;
use crate::code::op::{Flow, Op};
use crate::code::registers::{GENERAL, RAX, RSP};
use crate::code::unit::{Edge, Unit};
use crate::lane::slot;
use crate::plan::Plan;
use crate::runtime::cache::Span;
use crate::runtime::routines::Routine;
use assembler::{Assembler, Branch, IF_EQUAL, Label, Memory, Operation};
use scratch::Scratch;

/// Code for the address that it has been written for.
pub struct Copied {
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    pub entry: usize,
    /// Original addresses and their copies.
    pub blocks: Vec<(usize, usize)>,
    /// Targets, and the displacements of the branches that go to their lazy stubs.
    pub unlinked: Vec<(usize, usize)>,
}

/// Where a direct branch to an original address can go, if that is settled.
type Linked<'a> = &'a dyn Fn(usize) -> Option<usize>;

struct Emitter<'a> {
    code: Assembler,
    /// Where the function begins.
    function: usize,
    scratch: Scratch,
    linked: Linked<'a>,
    misses: Vec<probes::Miss>,
    lazy_stubs: FxHashMap<usize, Label>,
    unlinked: Vec<(usize, usize)>,
}

/// A jump to `original` that unwinds like a return address.
pub fn entry(start: usize, original: usize, linked: Linked) -> Copied {
    let mut emitter = Emitter::new(start, original - 1, linked);
    emitter.code.raw(&[0xcc]);
    emitter.code.align(4, 1);
    let entry = emitter.code.here();
    emitter.branch_outside(Branch::Jump, original);
    emitter.finish(entry, Vec::new())
}

pub fn far_jump(start: usize, destination: usize) -> Copied {
    let mut emitter = Emitter::new(start, destination, &|_| None);
    emitter.code.far_jump(destination);
    emitter.finish(start, Vec::new())
}

/// A way into a function without arguments on the stack, which makes it return through the original caller's module.
pub fn disguised_call(start: usize, function: usize) -> Copied {
    const TEST: u8 = 0x85;
    let mut emitter = Emitter::new(start, function, &|_| None);
    let code = &mut emitter.code;
    let ready = code.label();
    code.operate(Operation::Load, RAX, Memory::at(RSP, 0));
    code.skip_red_zone();
    code.push(RAX);
    code.branch_to(Branch::Call, Routine::FindReturn.address());
    code.operate(Operation::Load, RAX, Memory::lane(slot::TARGET));
    code.with_registers(&[TEST], RAX, RAX);
    code.branch(IF_EQUAL, ready);
    // Twice, to keep the stack aligned.
    code.push(RAX);
    code.push(RAX);
    code.place(ready);
    code.far_jump(function);
    emitter.finish(start, Vec::new())
}

/// `function` is where the unit's function begins.
pub fn unit(
    start: usize,
    function: usize,
    unit: &Unit,
    plan: &Plan,
    image: &Image,
    linked: Linked,
) -> Result<Copied, &'static str> {
    let mut emitter = Emitter { function, ..Emitter::new(start, unit.ops[0].end() - 1, linked) };
    emitter.code.align(16, 0);
    let labels = Vec::from_iter(unit.blocks.iter().map(|_| [emitter.code.label(), emitter.code.label()]));
    let mut writer = UnitWriter { emitter, unit, plan, image, labels, exits: Vec::new() };
    for block in 0..unit.blocks.len() {
        writer.block(block)?;
    }
    for (label, block, edge) in std::mem::take(&mut writer.exits) {
        writer.emitter.code.stand_for(unit.last_op(block).end() - 1);
        writer.emitter.code.place(label);
        writer.leave(block, edge);
        writer.branch(Branch::Jump, block, edge);
    }
    let copy_of = |block: usize| writer.emitter.code.address_of(writer.labels[block][FROM_OUTSIDE]);
    // Nobody may enter a loop past the probes at its head.
    let may_enter =
        |block: &usize| plan.headers.get(block).is_none_or(|it| it == block || !plan.entering.contains_key(it));
    let blocks =
        (0..unit.blocks.len()).filter(may_enter).map(|block| (unit.ops_of(block)[0].address(), copy_of(block)));
    let (entry, blocks) = (copy_of(unit.entry), blocks.collect());
    Ok(writer.emitter.finish(entry, blocks))
}

impl<'a> Emitter<'a> {
    fn new(start: usize, original: usize, linked: Linked<'a>) -> Self {
        let (code, scratch) = (Assembler::new(start, original), Scratch::default());
        Self {
            code,
            function: 0,
            scratch,
            linked,
            misses: Vec::new(),
            lazy_stubs: FxHashMap::default(),
            unlinked: Vec::new(),
        }
    }

    fn branch_outside(&mut self, branch: Branch, target: usize) {
        self.scratch.restore(&mut self.code, GENERAL);
        match (self.linked)(target) {
            Some(destination) => self.code.branch_to(branch, destination),
            None => {
                let stub = *self.lazy_stubs.entry(target).or_insert_with(|| self.code.label());
                self.unlinked.push((target, self.code.patchable_branch(branch, stub)));
            }
        }
    }

    fn finish(mut self, entry: usize, blocks: Vec<(usize, usize)>) -> Copied {
        self.write_misses();
        for (target, stub) in self.lazy_stubs {
            self.code.stand_for(target);
            self.code.place(stub);
            self.code.call_routine(Routine::Link, 0);
            self.code.branch_through(Branch::Jump, Memory::lane(slot::TARGET));
        }
        let (bytes, spans) = self.code.finish();
        Copied { bytes, spans, entry, blocks, unlinked: self.unlinked }
    }
}

/// How much longer a branch is in a copy than a short one.
const NEAR_BRANCH_GROWTH: usize = 4;
/// A block has two labels, between which lie the probes of a loop that begins there.
const FROM_OUTSIDE: usize = 0;
const FROM_ITS_LOOP: usize = 1;

struct UnitWriter<'a> {
    emitter: Emitter<'a>,
    unit: &'a Unit,
    plan: &'a Plan,
    image: &'a Image,
    labels: Vec<[Label; 2]>,
    /// Taken branches that have probes, which are written out of line.
    exits: Vec<(Label, usize, Edge)>,
}

impl UnitWriter<'_> {
    fn block(&mut self, block: usize) -> Result<(), &'static str> {
        let (unit, plan) = (self.unit, self.plan);
        self.head(block);
        for index in unit.blocks[block].ops.clone() {
            let (op, emitter) = (&unit.ops[index], &mut self.emitter);
            emitter.code.stand_for(op.end() - 1);
            emitter.probes(plan.before(index), op.live);
            if op.flow != Flow::Next {
                emitter.scratch.restore(&mut emitter.code, GENERAL);
            }
            match (op.flow, unit.blocks[block].taken) {
                (Flow::Call, _) => emitter.call(op, self.image)?,
                (Flow::IndirectJump, _) => emitter.indirect_jump(op, self.image)?,
                (Flow::Branch, Some(edge)) => self.conditional_branch(op, block, edge),
                (Flow::Jump, Some(edge)) => self.go_on(block, edge),
                (Flow::Branch | Flow::Jump, None) => return Err("it has an instruction for 32-bit code"),
                (Flow::Next | Flow::End, _) => emitter.plain(op)?,
            }
            self.emitter.probes(plan.after(index), unit.live_after(block, index));
        }
        if let Some(edge) = unit.blocks[block].next {
            self.go_on(block, edge);
        }
        Ok(())
    }

    fn head(&mut self, block: usize) {
        let (ops, emitter) = (self.unit.ops_of(block), &mut self.emitter);
        emitter.scratch.busy =
            ops.iter().filter(|op| op.flow != Flow::Call).fold(0, |busy, op| busy | op.reads | op.writes);
        emitter.code.stand_for(ops[0].end() - 1);
        emitter.code.place(self.labels[block][FROM_OUTSIDE]);
        if let Some(probes) = self.plan.entering.get(&block) {
            emitter.probes(probes.iter(), ops[0].live);
            emitter.scratch.restore(&mut emitter.code, GENERAL);
        }
        if self.plan.headers.get(&block) == Some(&block) {
            // A small loop is fastest within one cache line.
            let bytes = ops[ops.len() - 1].end() - ops[0].address() + NEAR_BRANCH_GROWTH;
            let straddles = bytes <= 64 && emitter.code.here() % 64 + bytes > 64;
            if straddles && self.plan.entering.contains_key(&block) {
                emitter.code.align(64, 0);
            }
        }
        emitter.code.place(self.labels[block][FROM_ITS_LOOP]);
    }

    fn conditional_branch(&mut self, op: &Op, block: usize, edge: Edge) {
        let exit = self.emitter.code.label();
        if op.instruction.is_jcc_short_or_near() {
            let branch = Branch::If(op.instruction.condition_code() as u8 - 1);
            if !self.plan.leaving.contains_key(&(block, edge)) {
                return self.branch(branch, block, edge);
            }
            self.emitter.code.branch(branch, exit);
        } else {
            // `jrcxz` and `loop` have only short forms: they jump over a jump over the jump.
            self.emitter.code.raw(&op.bytes()[..op.bytes().len() - 1]);
            self.emitter.code.raw(&[2, 0xeb, 5]);
            self.emitter.code.branch(Branch::Jump, exit);
        }
        self.exits.push((exit, block, edge));
    }

    /// Follows the block's last edge.
    fn go_on(&mut self, block: usize, edge: Edge) {
        let last = self.unit.last_op(block);
        if last.flow == Flow::Next {
            // It may have moved the stack pointer.
            self.emitter.code.stand_for(last.end());
        }
        self.leave(block, edge);
        if edge != Edge::Block(block + 1) || self.label_for(block, block + 1) != FROM_OUTSIDE {
            self.branch(Branch::Jump, block, edge);
        }
    }

    fn leave(&mut self, block: usize, edge: Edge) {
        if let Some(probes) = self.plan.leaving.get(&(block, edge)) {
            self.emitter.probes(probes.iter(), self.unit.live_at(edge));
        }
        self.emitter.scratch.restore(&mut self.emitter.code, GENERAL);
    }

    fn label_for(&self, from: usize, to: usize) -> usize {
        if self.plan.headers.get(&from) == Some(&to) { FROM_ITS_LOOP } else { FROM_OUTSIDE }
    }

    fn branch(&mut self, branch: Branch, from: usize, edge: Edge) {
        match edge {
            Edge::Block(to) => self.emitter.code.branch(branch, self.labels[to][self.label_for(from, to)]),
            Edge::Outside(target) => self.emitter.branch_outside(branch, target),
        }
    }
}
