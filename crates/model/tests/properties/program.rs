//! Random MPI programs. Peers and roots are ranks of the world, whatever the communicator.

use proptest::prelude::*;

use crate::Dice;

pub const WORLD: usize = 0;
pub const SMALL: u64 = 8;
pub const LARGE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Procedure {
    Barrier,
    Allreduce,
    Scan,
    Bcast(usize),
    Reduce(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Send { to: usize, tag: i32, mode: Mode, bytes: u64 },
    Receive { from: Option<usize>, tag: Option<i32> },
    Probe { from: Option<usize>, tag: Option<i32> },
    Collective { procedure: Procedure, bytes: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Op {
    pub comm: usize,
    pub line: usize,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    /// One operation, or the two of `MPI_Sendrecv`.
    Blocking(Vec<Op>),
    /// With the number of its request.
    Start(Op, usize),
    WaitAll(Vec<usize>),
    WaitAny(Vec<usize>),
}

impl Call {
    /// `None` for a wait.
    pub fn line(&self) -> Option<usize> {
        match self {
            Self::Blocking(ops) => Some(ops[0].line),
            Self::Start(op, _) => Some(op.line),
            _ => None,
        }
    }

    pub fn ops(&mut self) -> &mut [Op] {
        match self {
            Self::Blocking(ops) => ops,
            Self::Start(op, _) => std::slice::from_mut(op),
            _ => &mut [],
        }
    }
}

/// The second group is empty, except in an intercommunicator.
#[derive(Clone, Debug)]
pub struct Comm(pub [Vec<usize>; 2]);

impl Comm {
    pub fn is_inter(&self) -> bool {
        !self.0[1].is_empty()
    }

    pub fn members(&self) -> Vec<usize> {
        self.0.concat()
    }

    /// A rank's group, and its number there.
    pub fn place(&self, rank: usize) -> Option<(usize, usize)> {
        (0..2).find_map(|group| Some((group, self.0[group].iter().position(|&member| member == rank)?)))
    }

    pub fn peers(&self, rank: usize) -> &[usize] {
        &self.0[usize::from(self.is_inter() && self.0[0].contains(&rank))]
    }
}

/// Each rank calls `MPI_Finalize` after its last call.
#[derive(Clone, Debug)]
pub struct Program {
    pub comms: Vec<Comm>,
    pub calls: Vec<Vec<Call>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub wildcards: bool,
    /// Members may make one collective call from different lines.
    pub roles: bool,
}

/// Writes all ranks' calls one exchange after the other. That order is a schedule which needs no
/// buffering, so the program is correct.
pub struct Writer {
    program: Program,
    open: Vec<Vec<usize>>,
    line: usize,
    pub dice: Dice,
}

impl Writer {
    /// With the world, its duplicate, the two parts of a split, and an intercommunicator between those.
    pub fn new(size: usize, seed: u64) -> Self {
        let mut dice = Dice(seed);
        let world: Vec<usize> = (0..size).collect();
        let mut first = world.clone();
        (1..size).for_each(|index| first.swap(index, dice.below(index + 1)));
        let second = first.split_off(1 + dice.below(size - 1));
        let intra = [&world, &world, &first, &second].map(|group| Comm([group.clone(), Vec::new()]));
        let comms = intra.into_iter().chain([Comm([first, second])]).collect();
        Self { program: Program { comms, calls: vec![Vec::new(); size] }, open: vec![Vec::new(); size], line: 0, dice }
    }

    pub fn block(&mut self, rank: usize, comm: usize, line: usize, actions: &[Action]) {
        let ops = actions.iter().map(|&action| Op { comm, line, action });
        self.program.calls[rank].push(Call::Blocking(ops.collect()));
    }

    fn add(&mut self, rank: usize, comm: usize, line: usize, action: Action, blocks: bool) {
        if blocks {
            return self.block(rank, comm, line, &[action]);
        }
        let calls = &mut self.program.calls[rank];
        self.open[rank].push(calls.len());
        calls.push(Call::Start(Op { comm, line, action }, calls.len()));
    }

    /// Lines repeat, as they do in loops.
    fn transfer(&mut self, rank: usize, comm: usize, action: Action, may_block: bool) {
        let blocks = may_block && self.dice.one_in(2) || matches!(action, Action::Probe { .. });
        let line = self.dice.below(2);
        self.add(rank, comm, line, action, blocks);
    }

    fn send(&mut self, to: usize, tag: i32) -> Action {
        let mode =
            self.dice.pick(&[Mode::Standard, Mode::Standard, Mode::Synchronous, Mode::Synchronous, Mode::Buffered]);
        Action::Send { to, tag, mode, bytes: self.dice.pick(&[SMALL, LARGE]) }
    }

    fn wait(&mut self, rank: usize, kept: usize) {
        let (open, calls) = (&mut self.open[rank], &mut self.program.calls[rank]);
        let requests: Vec<usize> = (kept..open.len()).map(|_| open.swap_remove(self.dice.below(open.len()))).collect();
        if self.dice.one_in(2) {
            calls.extend(vec![Call::WaitAny(requests.clone()); requests.len()]);
        } else if !requests.is_empty() {
            calls.push(Call::WaitAll(requests));
        }
    }

    pub fn procedure(&mut self, comm: usize) -> Procedure {
        use Procedure::*;
        let comm = &self.program.comms[comm];
        let root = self.dice.pick(&comm.members());
        self.dice.pick(&[Barrier, Allreduce, Bcast(root), Reduce(root), Scan][..if comm.is_inter() { 4 } else { 5 }])
    }

    fn collective(&mut self, comm: usize, procedure: Procedure, blocks: bool, style: Style) {
        let action = Action::Collective { procedure, bytes: self.dice.pick(&[0, SMALL, SMALL, LARGE]) };
        self.line += 2;
        for rank in self.program.comms[comm].members() {
            let line = self.line + usize::from(style.roles && self.dice.one_in(3));
            self.add(rank, comm, line, action, blocks);
        }
    }

    pub fn exchange(&mut self, seed: u64, style: Style) {
        self.dice = Dice(seed);
        let index = self.dice.pick(&[0, 0, 0, 1, 2, 3, 4, 4]);
        let comm = self.program.comms[index].clone();
        let rank = self.dice.pick(&comm.members());
        let (peer, tag) = (self.dice.pick(comm.peers(rank)), self.dice.below(3) as i32);
        match self.dice.below(10) {
            0..=3 => {
                let send = self.send(rank, tag);
                self.transfer(peer, index, send, peer != rank);
                let (from, tag) = (Some(peer), Some(tag).filter(|_| !style.wildcards || self.dice.one_in(2)));
                if self.dice.one_in(4) {
                    self.transfer(rank, index, Action::Probe { from, tag }, true);
                }
                self.transfer(rank, index, Action::Receive { from, tag }, true);
            }
            4 if style.wildcards => self.fan_in(index, rank, style),
            4 | 5 => {
                let ring = if comm.is_inter() { vec![rank, peer] } else { comm.members() };
                let bytes = self.dice.pick(&[SMALL, LARGE]);
                for (place, &rank) in ring.iter().enumerate() {
                    let [to, from] = [1, ring.len() - 1].map(|step| ring[(place + step) % ring.len()]);
                    let send = Action::Send { to, tag, mode: Mode::Standard, bytes };
                    self.block(rank, index, 0, &[send, Action::Receive { from: Some(from), tag: Some(tag) }]);
                }
            }
            6..=8 => {
                let (procedure, blocks) = (self.procedure(index), !self.dice.one_in(3));
                self.collective(index, procedure, blocks, style);
            }
            _ => {
                let kept = self.dice.below(2);
                self.wait(rank, kept);
            }
        }
    }

    /// Receives from any source. A tag of their own, or else a barrier, keeps later messages away from them.
    fn fan_in(&mut self, comm: usize, rank: usize, style: Style) {
        self.line += 2;
        let (own_tag, count) = (100 + self.line as i32, 1 + self.dice.below(3));
        let tag = Some(own_tag).filter(|_| self.dice.one_in(2));
        for _ in 0..count {
            let (peer, send) = (self.dice.pick(self.program.comms[comm].peers(rank)), self.send(rank, own_tag));
            self.transfer(peer, comm, send, peer != rank);
        }
        for _ in 0..count {
            if self.dice.one_in(4) {
                self.transfer(rank, comm, Action::Probe { from: None, tag }, true);
            }
            self.transfer(rank, comm, Action::Receive { from: None, tag }, true);
        }
        if tag.is_none() {
            self.wait(rank, 0);
            self.collective(comm, Procedure::Barrier, true, style);
        }
    }

    /// A call with no regard for a partner, on so few envelopes that receives compete for messages.
    fn stray(&mut self, seed: u64) {
        self.dice = Dice(seed);
        let size = self.open.len();
        let (rank, peer, tag) = (self.dice.below(size), self.dice.below(size), self.dice.below(2) as i32);
        let (from, sought) = (self.dice.pick(&[Some(peer), None]), self.dice.pick(&[Some(tag), None]));
        let action = match self.dice.below(16) {
            0..=7 => self.send(peer, tag),
            8..=13 => Action::Receive { from, tag: sought },
            14 => Action::Probe { from, tag: sought },
            _ => return self.wait(rank, 0),
        };
        let may_block = self.dice.one_in(4);
        self.transfer(rank, WORLD, action, may_block);
    }

    pub fn finish(mut self) -> Program {
        (0..self.open.len()).for_each(|rank| self.wait(rank, 0));
        self.program
    }
}

pub fn correct(style: Style) -> impl Strategy<Value = Program> {
    (2..6usize, any::<u64>(), prop::collection::vec(any::<u64>(), 1..14)).prop_map(move |(size, seed, exchanges)| {
        let mut writer = Writer::new(size, seed);
        exchanges.into_iter().for_each(|seed| writer.exchange(seed, style));
        writer.finish()
    })
}

pub fn unruly() -> impl Strategy<Value = Program> {
    (2..4usize, prop::collection::vec(any::<u64>(), 1..24)).prop_map(|(size, calls)| {
        let mut writer = Writer::new(size, 0);
        calls.into_iter().for_each(|seed| writer.stray(seed));
        writer.finish()
    })
}

/// A correct program with a few slips.
pub fn faulty(style: Style) -> impl Strategy<Value = Program> {
    (correct(style), prop::collection::vec(any::<u64>(), 1..4)).prop_map(|(mut program, slips)| {
        slips.into_iter().for_each(|seed| program.slip(&mut Dice(seed)));
        program
    })
}

impl Program {
    /// Drops a call, moves it, or gives it a wrong communicator, peer, tag or root.
    fn slip(&mut self, dice: &mut Dice) {
        let rank = dice.below(self.calls.len());
        let calls = &mut self.calls[rank];
        let Some(index) = (!calls.is_empty()).then(|| dice.below(calls.len())) else { return };
        let kind = dice.below(5);
        let op = match (kind, calls[index].ops().first_mut()) {
            (0, _) => return drop(calls.remove(index)),
            (1, _) | (_, None) => return calls.swap(index, index.saturating_sub(1)),
            (_, Some(op)) => op,
        };
        let (comm, other_tag) = (&self.comms[op.comm], dice.below(4) as i32);
        match (kind, &mut op.action) {
            (2, _) => op.comm = usize::from(op.comm == WORLD),
            (3, Action::Send { tag, .. }) => *tag = other_tag,
            (3, Action::Receive { tag, .. } | Action::Probe { tag, .. }) => *tag = Some(other_tag),
            (_, Action::Send { to, .. }) => *to = dice.pick(comm.peers(rank)),
            (_, Action::Receive { from, .. } | Action::Probe { from, .. }) => *from = Some(dice.pick(comm.peers(rank))),
            (_, Action::Collective { procedure: Procedure::Bcast(root) | Procedure::Reduce(root), .. }) => {
                *root = dice.pick(&comm.members());
            }
            (_, Action::Collective { .. }) => drop(calls.remove(index)),
        }
    }
}
