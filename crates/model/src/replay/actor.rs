//! One rank in the replay: its log, its requests and what it waits for.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use record::ScopeId;
use record::log::{Action, Next, Reader, Request, Step};
use rustc_hash::FxHashMap;

use super::scope::{Route, Seat};
use super::signatures::Patterns;
use super::wildcards::Choices;
use crate::Rank;

/// Larger request numbers are taken for damage.
const MOST_REQUESTS: u32 = 1 << 24;

/// A step's definition, with what has been worked out about it.
#[derive(Debug)]
pub struct Call {
    pub step: Step,
    /// Unique, and well mixed so that sums of ids serve as hashes.
    pub(super) id: u64,
    pub(super) route: Cell<Option<Route>>,
}

impl From<Step> for Call {
    fn from(step: Step) -> Self {
        static DEFINED: AtomicU64 = AtomicU64::new(1);
        Self { step, id: record::sketch::mix(DEFINED.fetch_add(1, Ordering::Relaxed)), route: Cell::new(None) }
    }
}

#[derive(Clone, Debug)]
pub struct Party {
    pub rank: Rank,
    pub call: Rc<Call>,
}

impl Party {
    pub fn action(&self) -> &Action {
        &self.call.step.action
    }
}

/// Names one operation, also after its request has been reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ticket {
    pub rank: Rank,
    slot: u32,
    /// When it began.
    pub began: u64,
}

#[derive(Default)]
pub struct Operation {
    began: u64,
    pub is_done: bool,
    pub call: Option<Rc<Call>>,
    /// Where a message or a posted receive lies.
    pub route: Option<Route>,
    /// What a receive of unknown data has taken.
    pub message: Option<Party>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    /// Its next step has not arrived.
    #[default]
    Starved,
    Runnable,
    Blocked,
    Ended,
}

#[derive(Default)]
pub struct Actor {
    pub reader: Reader<Call>,
    /// Read, and not yet taken.
    pub ahead: VecDeque<Rc<Call>>,
    /// No more of its log will arrive.
    pub is_whole: bool,
    pub state: State,
    pub seats: FxHashMap<ScopeId, Seat>,
    /// The first is the blocking call's.
    pub operations: Vec<Operation>,
    /// While it is blocked: the operation, and the step that waits for it.
    pub awaited: Option<(Ticket, Rc<Call>)>,
    pub finalized_at: Option<Rc<Call>>,
    /// When it last ended a wait. It knows of nothing that others did after that.
    pub heard: u64,
    /// Timing has chosen its way at least once, so another run may take another.
    pub has_chosen: bool,
    /// It has begun, and has completed, a read of a window under a lock since it last met the others.
    /// After that it may have synchronised with them that way.
    pub is_fetching: bool,
    pub has_fetched: bool,
    /// The wildcards' matches that may have led to its next step.
    pub follows: Choices,
    pub is_threaded: bool,
    pub is_bridged: bool,
    /// It may be ordered with other ranks by something that the replay does not follow.
    pub is_opaque: bool,
}

impl Actor {
    #[inline(always)]
    pub fn next(&mut self, patterns: &mut Patterns) -> Option<Rc<Call>> {
        self.ahead.pop_front().or_else(|| self.read(patterns))
    }

    #[inline(always)]
    fn read(&mut self, patterns: &mut Patterns) -> Option<Rc<Call>> {
        loop {
            match self.reader.read() {
                Next::Step(call) => return Some(call),
                Next::Pattern(pattern) => patterns.define(pattern),
                Next::End => return None,
            }
        }
    }

    /// The step that lies this many after the next.
    pub fn peek(&mut self, index: usize, patterns: &mut Patterns) -> Option<&Step> {
        while self.ahead.len() <= index {
            let call = self.read(patterns)?;
            self.ahead.push_back(call);
        }
        Some(&self.ahead[index].step)
    }

    pub fn backlog(&self) -> u64 {
        self.reader.backlog() + self.ahead.len() as u64
    }

    /// Whether, in the run, it got past the wait that blocks it here.
    pub fn went_on(&self) -> bool {
        let returned =
            |call: &Call| matches!(call.step.action, Action::Complete { .. } | Action::Probe { .. } | Action::Open(_));
        self.awaited.as_ref().is_some_and(|(_, call)| self.backlog() > 0 || returned(call))
    }

    #[inline(always)]
    pub fn begin(&mut self, party: &Party, request: Request, now: u64) -> Ticket {
        let slot = request.wrapping_add(1) % MOST_REQUESTS;
        if slot as usize >= self.operations.len() {
            self.operations.resize_with(slot as usize + 1, Operation::default);
        }
        self.operations[slot as usize] =
            Operation { began: now, call: Some(party.call.clone()), ..Operation::default() };
        Ticket { rank: party.rank, slot, began: now }
    }

    #[inline(always)]
    pub fn ticket(&self, rank: Rank, request: Request) -> Option<Ticket> {
        let slot = request.wrapping_add(1);
        self.operations.get(slot as usize).filter(|operation| operation.call.is_some()).map(|operation| Ticket {
            rank,
            slot,
            began: operation.began,
        })
    }

    /// `None` once its request has been reused.
    #[inline(always)]
    pub fn operation(&mut self, ticket: Ticket) -> Option<&mut Operation> {
        self.operations.get_mut(ticket.slot as usize).filter(|operation| operation.began == ticket.began)
    }

    pub fn is_request_of(ticket: Ticket, request: Request) -> bool {
        ticket.slot == request.wrapping_add(1)
    }

    #[inline(always)]
    pub fn wait(&mut self, ticket: Ticket, call: Rc<Call>, now: u64) {
        // Another thread may have made the calls that follow.
        if self.operations[ticket.slot as usize].is_done || self.is_threaded {
            self.heard = now;
        } else {
            (self.state, self.awaited) = (State::Blocked, Some((ticket, call)));
        }
    }

    /// Returns whether the actor can go on again.
    #[inline(always)]
    pub fn complete(&mut self, ticket: Ticket, now: u64) -> bool {
        let Some(operation) = self.operation(ticket) else { return false };
        operation.is_done = true;
        let wakes = self.awaited.take_if(|(awaited, _)| *awaited == ticket).is_some();
        if wakes {
            (self.state, self.heard) = (State::Runnable, now);
        }
        wakes
    }
}
