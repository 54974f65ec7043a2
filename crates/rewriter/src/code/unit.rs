//! What is copied at once: the blocks of a function that can be reached from an address and have no copy yet.

use std::ops::Range;

use iced_x86::{Code, Instruction, InstructionInfoFactory, Mnemonic, Register};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::function::Function;
use super::op::{self, Flow, Op};
use super::registers::{FLAGS, GENERAL, RegSet};

/// What lies beyond becomes another unit.
const MOST_OPS: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Edge {
    Block(usize),
    Outside(usize),
}

/// Calls do not end it.
pub struct Block {
    pub ops: Range<usize>,
    pub taken: Option<Edge>,
    pub next: Option<Edge>,
    pub live_out: RegSet,
}

impl Block {
    pub fn edges(&self) -> impl Iterator<Item = Edge> + use<> {
        self.taken.into_iter().chain(self.next)
    }
}

pub struct Unit {
    /// Both are in the order of their addresses.
    pub ops: Vec<Op>,
    pub blocks: Vec<Block>,
    pub entry: usize,
}

impl Unit {
    /// An instruction that cannot be copied is left outside, so that it matters only if it is ever reached.
    pub fn discover(
        entry: usize,
        function: &Function,
        is_copied: &dyn Fn(usize) -> bool,
    ) -> Result<Self, &'static str> {
        let mut decoder = super::decoder(function.range.clone());
        let mut factory = InstructionInfoFactory::new();
        let (mut ops, mut seen) = (Vec::with_capacity(128), FxHashSet::with_capacity_and_hasher(200, FxBuildHasher));
        let (mut leaders, mut pending) = (vec![entry], vec![entry]);
        while let Some(mut address) = pending.pop() {
            while function.range.contains(&address) && ops.len() < MOST_OPS && !is_copied(address) {
                if !seen.insert(address) {
                    leaders.push(address);
                    break;
                }
                decoder.set_position(address - function.range.start).expect("it is within the function");
                decoder.set_ip(address as u64);
                let instruction = decoder.decode();
                match op::obstacle(&instruction).or_else(|| uses_return_address(&instruction, function)) {
                    Some(why) if address == entry => return Err(why),
                    Some(_) => break,
                    None => {}
                }
                let op = Op::new(instruction, &mut factory);
                let (flow, target) = (op.flow, op.target());
                address = op.end();
                ops.push(op);
                if matches!(flow, Flow::Branch | Flow::Jump) {
                    leaders.extend(target);
                    pending.extend(target);
                }
                if matches!(flow, Flow::Jump | Flow::IndirectJump | Flow::End) {
                    break;
                }
            }
        }
        if !ops.is_sorted_by_key(Op::address) {
            ops.sort_by_cached_key(Op::address);
        }
        // A jump past a prefix makes instructions overlap.
        leaders.extend(ops.windows(2).filter(|pair| pair[0].end() > pair[1].address()).map(|pair| pair[0].end()));
        let mut unit = Self::split(ops, leaders, entry);
        unit.find_live_registers();
        Ok(unit)
    }

    fn split(ops: Vec<Op>, mut leaders: Vec<usize>, entry: usize) -> Self {
        leaders.sort_unstable();
        let mut leaders = leaders.into_iter().peekable();
        let mut starts = Vec::new();
        for (index, op) in ops.iter().enumerate() {
            while leaders.next_if(|&leader| leader < op.address()).is_some() {}
            let follows = |before: &Op| before.end() == op.address() && matches!(before.flow, Flow::Next | Flow::Call);
            if leaders.peek() == Some(&op.address()) || !ops[..index].last().is_some_and(follows) {
                starts.push(index);
            }
        }
        let block_at = |address| starts.binary_search_by_key(&address, |&start| ops[start].address());
        let edge = |address| block_at(address).map_or(Edge::Outside(address), Edge::Block);
        let ends = starts.iter().skip(1).copied().chain([ops.len()]);
        let blocks = starts.iter().zip(ends).map(|(&start, end)| {
            let last = &ops[end - 1];
            let taken = last.target().filter(|_| last.flow != Flow::Call).map(edge);
            let next = matches!(last.flow, Flow::Next | Flow::Call | Flow::Branch).then(|| edge(last.end()));
            Block { ops: start..end, taken, next, live_out: 0 }
        });
        let (blocks, entry) = (blocks.collect(), block_at(entry).expect("the entry leads a block"));
        Self { ops, blocks, entry }
    }

    fn find_live_registers(&mut self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for index in (0..self.blocks.len()).rev() {
                let block = &self.blocks[index];
                let mut live = match self.last_op(index).flow {
                    Flow::End => GENERAL,
                    Flow::IndirectJump => GENERAL | FLAGS,
                    _ => block.edges().fold(0, |live, edge| live | self.live_at(edge)),
                };
                self.blocks[index].live_out = live;
                for op in self.ops[self.blocks[index].ops.clone()].iter_mut().rev() {
                    live = live & !op.kills | op.reads;
                    has_changed |= op.live != live;
                    op.live = live;
                }
            }
        }
    }

    pub fn live_at(&self, edge: Edge) -> RegSet {
        match edge {
            Edge::Block(block) => self.ops[self.blocks[block].ops.start].live,
            Edge::Outside(_) => GENERAL | FLAGS,
        }
    }

    pub fn live_after(&self, block: usize, op: usize) -> RegSet {
        if op + 1 < self.blocks[block].ops.end { self.ops[op + 1].live } else { self.blocks[block].live_out }
    }

    pub fn ops_of(&self, block: usize) -> &[Op] {
        &self.ops[self.blocks[block].ops.clone()]
    }

    pub fn last_op(&self, block: usize) -> &Op {
        &self.ops[self.blocks[block].ops.end - 1]
    }
}

/// A call within a function is there to get the program counter, or is a retpoline's.
fn uses_return_address(call: &Instruction, function: &Function) -> Option<&'static str> {
    let target = call.near_branch_target() as usize;
    if !call.is_call_near() || !function.range.contains(&target) {
        return None;
    }
    let first = super::decoder(target..function.range.end).decode();
    let overwrites = first.code() == Code::Mov_rm64_r64 && first.memory_base() == Register::RSP;
    let takes = first.mnemonic() == Mnemonic::Pop || overwrites && first.memory_displacement64() == 0;
    (takes || target == call.next_ip() as usize).then_some("it reads or changes its return address")
}
