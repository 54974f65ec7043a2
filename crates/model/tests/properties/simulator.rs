//! An MPI library and a scheduler, written from the standard.

use std::mem::discriminant;

use proptest::prelude::*;

use crate::Dice;
use crate::program::{Action, Call, LARGE, Mode, Op, Procedure, Program};

#[derive(Clone, Copy, Debug)]
pub struct Library {
    /// Standard sends up to this size are buffered.
    pub eager_bytes: u64,
    /// Bit `n` makes a rank's `n`th operation synchronise, if that is a collective.
    pub synchronising: u64,
}

impl Library {
    pub const LENIENT: Self = Self { eager_bytes: LARGE, synchronising: 0 };
    pub const STRICT: Self = Self { eager_bytes: 0, synchronising: u64::MAX };

    pub fn any() -> impl Strategy<Value = Self> {
        (prop::sample::select(vec![0, 1024, LARGE]), prop_oneof![Just(0), Just(u64::MAX), any::<u64>()])
            .prop_map(|(eager_bytes, synchronising)| Self { eager_bytes, synchronising })
    }
}

/// A rank, and an index into its [`RankState::begun`].
pub type OpId = (usize, usize);

#[derive(Clone, Copy, Debug)]
pub struct Begun {
    pub op: Op,
    pub request: Option<usize>,
    pub partner: Option<OpId>,
    /// A collective's place in its communicator's sequence, from 0.
    pub place: usize,
    /// The program has seen it complete.
    pub seen: bool,
}

/// What a tool between the program and the library observes.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Entered(usize),
    Began(usize),
    Saw(usize),
}

#[derive(Clone, Debug, Default)]
pub struct RankState {
    /// Calls that have returned.
    pub returned: usize,
    pub is_inside: bool,
    pub begun: Vec<Begun>,
    pub events: Vec<Event>,
    /// The operations that its call waits for.
    pub awaited: Vec<usize>,
    /// By communicator.
    collectives: Vec<Vec<usize>>,
    unexpected: Vec<OpId>,
}

#[derive(Clone, Copy)]
enum Step {
    Enter(usize),
    Return(usize),
    Deliver(usize),
}

#[derive(Clone)]
pub struct Simulator<'a> {
    pub program: &'a Program,
    pub library: Library,
    pub ranks: Vec<RankState>,
    /// For each rank, the call before which it computes forever.
    pub pauses: Vec<usize>,
    /// A send whose message the library never delivers.
    pub lost: Option<OpId>,
    in_flight: Vec<OpId>,
}

impl<'a> Simulator<'a> {
    pub fn new(program: &'a Program, library: Library) -> Self {
        let rank = RankState { collectives: vec![Vec::new(); program.comms.len()], ..RankState::default() };
        let size = program.calls.len();
        Self {
            program,
            library,
            ranks: vec![rank; size],
            pauses: vec![usize::MAX; size],
            lost: None,
            in_flight: Vec::new(),
        }
    }

    /// The state in which it stops.
    pub fn run(mut self, dice: &mut Dice) -> Self {
        while self.step(dice) {}
        self
    }

    /// What becomes of the operations under way if no rank makes another call.
    pub fn settled(&self, dice: &mut Dice) -> Self {
        Self { pauses: vec![0; self.ranks.len()], ..self.clone() }.run(dice)
    }

    pub fn with(&self, library: Library) -> Self {
        Self { library, ..self.clone() }
    }

    /// The ranks that are in a call other than `MPI_Finalize`.
    pub fn blocked(&self) -> Vec<usize> {
        (0..self.ranks.len()).filter(|&rank| self.ranks[rank].is_inside && self.call(rank).is_some()).collect()
    }

    /// The current or next call; `None` for `MPI_Finalize`.
    pub fn call(&self, rank: usize) -> Option<&'a Call> {
        self.program.calls[rank].get(self.ranks[rank].returned)
    }

    pub fn get(&self, (rank, index): OpId) -> &Begun {
        &self.ranks[rank].begun[index]
    }

    /// False if nothing can happen any more.
    pub fn step(&mut self, dice: &mut Dice) -> bool {
        let of_ranks = self.ranks.iter().enumerate().filter_map(|(rank, state)| match state.is_inside {
            true => self.can_return(rank).then_some(Step::Return(rank)),
            false => (state.returned < self.pauses[rank]).then_some(Step::Enter(rank)),
        });
        let deliveries = (0..self.in_flight.len()).filter(|&index| self.can_deliver(index)).map(Step::Deliver);
        let steps: Vec<Step> = of_ranks.chain(deliveries).collect();
        match (!steps.is_empty()).then(|| dice.pick(&steps)) {
            None => return false,
            Some(Step::Enter(rank)) => self.enter(rank),
            Some(Step::Return(rank)) => self.leave(rank, dice),
            Some(Step::Deliver(index)) => self.deliver(index),
        }
        true
    }

    fn enter(&mut self, rank: usize) {
        let call = self.call(rank);
        let state = &mut self.ranks[rank];
        state.is_inside = true;
        state.events.push(Event::Entered(state.returned));
        state.awaited = match call {
            None => Vec::new(),
            Some(Call::Blocking(ops)) => (state.begun.len()..).take(ops.len()).collect(),
            Some(Call::Start(..)) => Vec::new(),
            Some(Call::WaitAll(requests) | Call::WaitAny(requests)) => {
                let is_named = |begun: &Begun| !begun.seen && begun.request.is_some_and(|id| requests.contains(&id));
                (0..state.begun.len()).filter(|&index| is_named(&state.begun[index])).collect()
            }
        };
        match call {
            Some(Call::Blocking(ops)) => ops.iter().for_each(|&op| self.begin(rank, op, None)),
            // It returns at once: the probe lists the operation only then.
            Some(&Call::Start(op, request)) => {
                self.begin(rank, op, Some(request));
                self.leave(rank, &mut Dice(0));
            }
            _ => {}
        }
    }

    fn begin(&mut self, rank: usize, op: Op, request: Option<usize>) {
        let state = &mut self.ranks[rank];
        let (index, place) = (state.begun.len(), state.collectives[op.comm].len());
        state.begun.push(Begun { op, request, partner: None, place, seen: false });
        state.events.push(Event::Began(index));
        match op.action {
            Action::Send { .. } => self.in_flight.push((rank, index)),
            Action::Collective { .. } => state.collectives[op.comm].push(index),
            Action::Probe { .. } => {}
            Action::Receive { .. } => {
                if let Some(found) = self.first_unexpected((rank, index)) {
                    let send = self.ranks[rank].unexpected.remove(found);
                    self.pair(send, (rank, index));
                }
            }
        }
    }

    fn accepts(&self, receive: OpId, send: OpId) -> bool {
        let (sought, sent) = (self.get(receive).op, self.get(send).op);
        let (Action::Receive { from, tag } | Action::Probe { from, tag }, Action::Send { tag: sent_tag, .. }) =
            (sought.action, sent.action)
        else {
            return false;
        };
        sought.comm == sent.comm && from.is_none_or(|from| from == send.0) && tag.is_none_or(|tag| tag == sent_tag)
    }

    fn first_unexpected(&self, receive: OpId) -> Option<usize> {
        self.ranks[receive.0].unexpected.iter().position(|&send| self.accepts(receive, send))
    }

    fn pair(&mut self, send: OpId, receive: OpId) {
        self.ranks[send.0].begun[send.1].partner = Some(receive);
        self.ranks[receive.0].begun[receive.1].partner = Some(send);
    }

    /// The source, the destination and the communicator.
    fn lane(&self, send: OpId) -> (usize, usize, usize) {
        let Op { comm, action: Action::Send { to, .. }, .. } = self.get(send).op else { panic!("not a send") };
        (send.0, to, comm)
    }

    /// Messages do not overtake within a lane.
    fn can_deliver(&self, index: usize) -> bool {
        let send = self.in_flight[index];
        self.lost != Some(send) && self.in_flight[..index].iter().all(|&other| self.lane(other) != self.lane(send))
    }

    fn deliver(&mut self, index: usize) {
        let send = self.in_flight.remove(index);
        let (_, to, _) = self.lane(send);
        let is_posted = |begun: &Begun| matches!(begun.op.action, Action::Receive { .. }) && begun.partner.is_none();
        let mut receives = (0..self.ranks[to].begun.len()).map(|index| (to, index));
        match receives.find(|&receive| is_posted(self.get(receive)) && self.accepts(receive, send)) {
            Some(receive) => self.pair(send, receive),
            None => self.ranks[to].unexpected.push(send),
        }
    }

    pub fn is_complete(&self, id: OpId) -> bool {
        let begun = self.get(id);
        match begun.op.action {
            Action::Send { mode: Mode::Buffered, .. } => true,
            Action::Send { mode: Mode::Standard, bytes, .. } if bytes <= self.library.eager_bytes => true,
            Action::Send { .. } | Action::Receive { .. } => begun.partner.is_some(),
            Action::Probe { .. } => self.first_unexpected(id).is_some(),
            Action::Collective { procedure, bytes } => {
                let (comm, rank) = (&self.program.comms[begun.op.comm], id.0);
                let peers = comm.peers(rank).iter().copied();
                let needed = match procedure {
                    _ if self.library.synchronising >> (id.1 % 64) & 1 == 1 => comm.members(),
                    Procedure::Barrier => peers.collect(),
                    _ if bytes == 0 => Vec::new(),
                    Procedure::Allreduce => peers.collect(),
                    Procedure::Scan => peers.take_while(|&peer| peer != rank).collect(),
                    Procedure::Bcast(root) => peers.filter(|&peer| peer == root).collect(),
                    Procedure::Reduce(root) => peers.filter(|_| rank == root).collect(),
                };
                needed.into_iter().all(|other| self.has_joined(other, begun, procedure))
            }
        }
    }

    /// Unlike calls never meet. Across an intercommunicator no member can tell that the roots differ.
    fn has_joined(&self, rank: usize, call: &Begun, procedure: Procedure) -> bool {
        self.ranks[rank].collectives[call.op.comm].get(call.place).is_some_and(|&index| {
            let other = self.get((rank, index));
            let Action::Collective { procedure: theirs, .. } = other.op.action else { return false };
            let is_inter = self.program.comms[call.op.comm].is_inter();
            other.request.is_some() == call.request.is_some()
                && (theirs == procedure || is_inter && discriminant(&theirs) == discriminant(&procedure))
        })
    }

    fn can_return(&self, rank: usize) -> bool {
        let awaited = &self.ranks[rank].awaited;
        let mut completions = awaited.iter().map(|&index| self.is_complete((rank, index)));
        match self.call(rank) {
            None => false,
            Some(Call::WaitAny(_)) => awaited.is_empty() || completions.any(|is_complete| is_complete),
            Some(_) => completions.all(|is_complete| is_complete),
        }
    }

    fn leave(&mut self, rank: usize, dice: &mut Dice) {
        let mut complete = std::mem::take(&mut self.ranks[rank].awaited);
        complete.retain(|&index| self.is_complete((rank, index)));
        if matches!(self.call(rank), Some(Call::WaitAny(_))) && !complete.is_empty() {
            complete = vec![dice.pick(&complete)];
        }
        let state = &mut self.ranks[rank];
        for index in complete {
            state.begun[index].seen = true;
            state.events.push(Event::Saw(index));
        }
        (state.returned, state.is_inside) = (state.returned + 1, false);
    }
}
