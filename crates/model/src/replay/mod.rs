//! Replays a job's call logs under the strictest library that MPI allows: it buffers no send and
//! synchronises every collective. On the way it checks what only several ranks together can show.
//!
//! Wildcards match as they did in the run. Where the run got on only because its library was more
//! lenient, the replay notes that and follows the run. It holds only what is in progress, and passes
//! over loops once they have reached a steady state.

mod actor;
mod agreement;
mod attachments;
mod breach;
mod collectives;
mod messages;
mod repetition;
mod scope;
mod signatures;
mod standstill;
mod wildcards;
mod windows;

use std::collections::VecDeque;
use std::time::Instant;

use record::log::{Action, BLOCKING, Chunk, Outcome};

pub use actor::{Call, Party};
pub use breach::{Breach, Breaches, Kind, Risk};
pub use signatures::Clash;
pub use windows::operations_differ;

use self::actor::{Actor, State, Ticket};
use self::scope::{Scopes, Seat};
use self::signatures::Patterns;
use self::wildcards::Choices;
use self::windows::Polling;
use crate::Rank;

/// Steps that one rank takes before the others get a turn.
const TURN: u64 = 256;
/// Turns between two looks at the time.
const TURNS_PER_LOOK: u64 = 1024;
/// Operations in progress, and bytes of log not yet replayed, beyond which the replay gives up.
const MOST_IN_PROGRESS: u64 = 4 << 20;
const MOST_UNREAD_BYTES: usize = 512 << 20;

#[derive(Default)]
pub struct Replay {
    actors: Vec<Actor>,
    scopes: Scopes,
    patterns: Patterns,
    runnable: VecDeque<Rank>,
    /// Members with a wildcard to settle. That waits until no rank can go on, so that every rival
    /// message is there.
    unsettled: VecDeque<Seat>,
    /// Counts steps, and so orders them.
    clock: u64,
    /// When all ranks last met, and what they have done since.
    met_at: u64,
    polling: Polling,
    in_progress: u64,
    /// How many messages receives from any source have taken.
    choices: u32,
    /// How many actors are.
    starved: usize,
    has_given_up: bool,
    /// Whether to wait for the logs of ranks that lag.
    is_patient: bool,
    search: standstill::Search,
    steadiness: repetition::Steadiness,
    pub breaches: Breaches,
}

impl Replay {
    /// Makes room for the job's ranks, of which there may come to be more.
    pub fn expect(&mut self, ranks: usize) {
        self.starved += ranks.saturating_sub(self.actors.len());
        self.actors.resize_with(ranks.max(self.actors.len()), Actor::default);
    }

    pub fn add(&mut self, rank: Rank, chunk: &Chunk) {
        self.expect(rank as usize + 1);
        if self.has_given_up {
            return;
        }
        let actor = &mut self.actors[rank as usize];
        actor.reader.add(chunk);
        if actor.state == State::Starved {
            (actor.state, self.starved) = (State::Runnable, self.starved - 1);
            self.runnable.push_back(rank);
        }
    }

    /// Replays what has arrived, as far as its outcome cannot depend on what is still to come.
    pub fn advance(&mut self, deadline: Instant) {
        self.is_patient = true;
        self.run(Some(deadline));
        if self.actors.iter().map(|actor| actor.reader.unparsed_bytes()).sum::<usize>() > MOST_UNREAD_BYTES {
            self.give_up();
        }
    }

    /// Replays all that has arrived. `is_all`: no more will.
    pub fn catch_up(&mut self, is_all: bool) {
        self.is_patient = false;
        for actor in self.actors.iter_mut().filter(|_| is_all) {
            actor.is_whole = true;
            if actor.state == State::Starved {
                (actor.state, self.starved) = (State::Ended, self.starved - 1);
            }
        }
        self.run(None);
        if is_all {
            self.check_leftover_collectives();
            self.check_last_attachments();
        }
    }

    /// The ranks of whose calls the later ones were not replayed.
    pub fn cut_short(&self) -> impl Iterator<Item = Rank> {
        (0..).zip(&self.actors).filter(|(_, actor)| self.has_given_up || actor.reader.is_cut()).map(|(rank, _)| rank)
    }

    /// The ranks for which no order of calls is predicted: those with threads or with links to other worlds.
    pub fn unordered(&self) -> impl Iterator<Item = Rank> {
        (0..).zip(&self.actors).filter(|(_, actor)| actor.is_threaded || actor.is_bridged).map(|(rank, _)| rank)
    }

    /// The steps that have been taken one by one, and those passed over as repetitions.
    pub fn steps(&self) -> (u64, u64) {
        (self.clock, self.steadiness.skipped)
    }

    fn run(&mut self, deadline: Option<Instant>) {
        self.recall_wildcards();
        for turn in 1.. {
            if let Some(rank) = self.runnable.pop_front() {
                self.pass_over_repetitions(rank);
                self.take_turn(rank);
            } else if !self.settle_a_wildcard() && !self.release_a_rank() {
                break;
            }
            if self.in_progress > MOST_IN_PROGRESS {
                return self.give_up();
            }
            if turn % TURNS_PER_LOOK == 0 && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return;
            }
        }
        self.check_open_collectives();
    }

    fn give_up(&mut self) {
        let (breaches, ranks) = (std::mem::take(&mut self.breaches), self.actors.len());
        *self = Self { has_given_up: true, breaches, ..Self::default() };
        self.expect(ranks);
    }

    fn take_turn(&mut self, rank: Rank) {
        // A whole number of periods lets a rank that never waits reach a steady state.
        let repetition = self.actors[rank as usize].reader.repetition();
        for _ in 0..repetition.map_or(TURN, |found| TURN.next_multiple_of(found.period)) {
            let actor = &mut self.actors[rank as usize];
            let Some(call) = actor.next(&mut self.patterns) else {
                actor.state = if actor.is_whole || actor.reader.is_cut() { State::Ended } else { State::Starved };
                self.starved += usize::from(actor.state == State::Starved);
                return;
            };
            self.clock += 1;
            self.step(Party { rank, call });
            if self.actors[rank as usize].state != State::Runnable {
                return;
            }
        }
        self.runnable.push_back(rank);
    }

    #[inline(always)]
    fn step(&mut self, party: Party) {
        let (rank, actor) = (party.rank, &mut self.actors[party.rank as usize]);
        match party.call.step.action {
            Action::Send { envelope, mode, request, .. } => {
                self.begin(party, request, |this, party, ticket| this.send(party, ticket, envelope, mode))
            }
            Action::Receive { envelope, request, .. } => {
                self.begin(party, request, |this, party, ticket| this.receive(party, ticket, envelope, None))
            }
            Action::Probe { envelope, found, polled } => {
                actor.has_chosen |= polled;
                self.begin(party, BLOCKING, |this, party, ticket| this.receive(party, ticket, envelope, Some(found)));
            }
            Action::Collective { scope, request, .. } => {
                self.begin(party, request, |this, party, ticket| this.arrive(party, ticket, scope))
            }
            Action::Complete { request, outcome, chosen } => {
                actor.has_chosen |= chosen;
                let Some(ticket) = actor.ticket(rank, request) else { return };
                if outcome != Outcome::Done {
                    self.learn_outcome(ticket, outcome);
                }
                if matches!(outcome, Outcome::Done | Outcome::Took(_)) {
                    self.actors[rank as usize].wait(ticket, party.call, self.clock);
                }
            }
            Action::Accept { request, .. } => self.accept(party, request),
            Action::Open(ref membership) => {
                self.scopes.open(rank, membership, &mut actor.seats);
                // Accesses need every member's size, so a window's members meet once more.
                if membership.window.is_some() {
                    let scope = membership.scope;
                    self.begin(party, BLOCKING, |this, party, ticket| this.arrive(party, ticket, scope));
                }
            }
            Action::Close { scope } => self.close(rank, scope),
            Action::Access(ref access) => self.access(&party, access, false),
            Action::Direct(ref access) => self.access(&party, access, true),
            Action::Refresh => self.polling = Polling::Likely,
            Action::Flush { scope, target, locally } => self.flush(&party, scope, target, locally),
            Action::Attach { scope, start, end } => self.attach(&party, scope, start, Some(end)),
            Action::Detach { scope, start } => self.attach(&party, scope, start, None),
            Action::Doubt { scope } => {
                if let Some(seat) = actor.seats.get(&scope) {
                    self.scopes[seat.scope].is_doubted = true;
                    self.breaches.excuse_truncations(rank, scope);
                }
            }
            Action::Threaded => (actor.is_threaded, actor.is_opaque, actor.follows) = (true, true, Choices::MAX),
            Action::Unlogged => (actor.is_bridged, actor.is_opaque, actor.follows) = (true, true, Choices::MAX),
            Action::Finalize => (actor.state, actor.finalized_at) = (State::Ended, Some(party.call)),
        }
    }

    #[inline(always)]
    fn begin(&mut self, party: Party, request: record::log::Request, start: impl FnOnce(&mut Self, Party, Ticket)) {
        let ticket = self.actors[party.rank as usize].begin(&party, request, self.clock);
        let waits_at = (request == BLOCKING).then(|| party.call.clone());
        start(self, party, ticket);
        if let Some(call) = waits_at {
            self.actors[ticket.rank as usize].wait(ticket, call, self.clock);
        }
    }

    #[inline(always)]
    fn complete(&mut self, ticket: Ticket) {
        if self.actors[ticket.rank as usize].complete(ticket, self.clock) {
            self.runnable.push_back(ticket.rank);
        }
    }

    /// For an operation that the replay cannot follow.
    #[cold]
    fn pass(&mut self, ticket: Ticket) {
        let actor = &mut self.actors[ticket.rank as usize];
        (actor.is_opaque, actor.follows) = (true, Choices::MAX);
        self.complete(ticket);
    }

    fn close(&mut self, rank: Rank, id: record::ScopeId) {
        let Some(seat) = self.actors[rank as usize].seats.get(&id).copied() else { return };
        for member in self.scopes.close(seat) {
            self.actors[member as usize].seats.remove(&id);
        }
    }
}
