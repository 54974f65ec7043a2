//! Requests, and the calls that end them. Each gets the lowest free slot, so that a loop's rounds use the same ones.

use std::collections::{BTreeSet, VecDeque};

use history::{Action, Call, History, Kind, Operation, Origin, Procedure, Request, Role, Standstill};
use rustc_hash::FxHashMap;

use super::{Context, LOOKAHEAD, Translator};
use crate::statement::Statement;

/// Numbers that are handed out lowest first.
#[derive(Default)]
pub struct Slots {
    free: BTreeSet<i32>,
    pub used: usize,
}

impl Slots {
    pub fn take(&mut self) -> i32 {
        self.free.pop_first().unwrap_or_else(|| {
            self.used += 1;
            self.used as i32 - 1
        })
    }

    pub fn give_back(&mut self, slot: i32) {
        self.free.insert(slot);
    }
}

/// Where a call puts its request.
#[derive(Clone, Copy, PartialEq)]
pub enum Handle {
    Blocking,
    Slot(i32),
    Spare,
}

impl Handle {
    /// For the data that the call receives.
    pub fn buffer(self, bytes: i32) -> Statement {
        match self {
            Self::Blocking => Statement::new("in", &[]),
            Self::Slot(slot) => Statement::new("room(@)", &[slot]),
            Self::Spare => Statement::new("zeros(@)", &[bytes]),
        }
    }

    /// The start of a call: `name` is such as `send`.
    pub fn begin(self, name: &str) -> Statement {
        let (first, rest) = name.split_at(1);
        let first = if self == Self::Blocking { first.to_uppercase() } else { format!("I{first}") };
        Statement::new("MPI_", &[]).with(&first, &[]).with(rest, &[]).with("(", &[])
    }

    pub fn finish(self, call: Statement) -> Statement {
        match self {
            Self::Blocking => call.with(");", &[]),
            Self::Slot(slot) => call.with(", &req[@]);", &[slot]),
            Self::Spare => call.with(", spare());", &[]),
        }
    }
}

#[derive(Default)]
pub struct Requests {
    slots: Slots,
    open: FxHashMap<i32, Operation>,
    numbered: FxHashMap<u32, i32>,
    /// Oldest first. In a trace, these were complete as soon as they began.
    untracked: VecDeque<i32>,
    /// How many of the calls ahead may end an untracked request.
    takers: isize,
    has_spares: bool,
}

impl Requests {
    /// A call comes into view, or leaves it.
    pub fn foresee(&mut self, history: &History, call: &Call, change: isize) {
        if matches!(&call.action, Action::End(ended) if ended.is_empty() || history.procedure(call.site).ends_several())
        {
            self.takers += change;
        }
    }
}

fn is_same(first: &Operation, second: &Operation) -> bool {
    (first.role, first.seat) == (second.role, second.seat)
        && (first.role == Role::Collective || (first.peer, first.tag) == (second.peer, second.tag))
}

impl Translator {
    /// `needs_slot`: a spare request will not do.
    pub(super) fn handle(&mut self, context: &mut Context, operation: &Operation, needs_slot: bool) -> Handle {
        let requests = &mut self.requests;
        let is_ended = match operation.request {
            Request::Blocking => return Handle::Blocking,
            Request::Numbered(_) => !operation.is_left_open,
            Request::Untracked => requests.takers > 0 && requests.untracked.len() < LOOKAHEAD,
        };
        let may_be_awaited = operation.is_left_open || context.history.origin() == Origin::RecentCalls;
        let mut awaited = self.standstill.iter().flat_map(|standstill| &standstill.operations);
        if !(is_ended || needs_slot || may_be_awaited && awaited.any(|awaited| is_same(awaited, operation))) {
            requests.has_spares = true;
            return Handle::Spare;
        }
        let slot = requests.slots.take();
        context.demands.requests = context.demands.requests.max(requests.slots.used);
        requests.open.insert(slot, operation.clone());
        match operation.request {
            Request::Numbered(number) => _ = requests.numbered.insert(number, slot),
            _ => requests.untracked.push_back(slot),
        }
        Handle::Slot(slot)
    }

    pub(super) fn end(&mut self, context: &mut Context, procedure: &Procedure, ended: &[u32], ahead: &VecDeque<Call>) {
        let (history, requests) = (context.history, &mut self.requests);
        let mut slots: Vec<i32> = ended.iter().filter_map(|number| requests.numbered.remove(number)).collect();
        let is_guess = history.origin() == Origin::RecentCalls;
        let mut frees = procedure.kind == Kind::FreeRequest;
        if !requests.untracked.is_empty() {
            if is_guess {
                context.changes.insert(
                    "`run` does not record which requests a wait is for, so each takes the oldest: `check` records that.",
                );
            }
            // Waiting later than the program did cannot hang, so a wait that ends nothing else has the first claim.
            let has_own_wait = || {
                let next = ahead.iter().find_map(|call| match &call.action {
                    Action::End(ended) => Some(ended.is_empty() && history.procedure(call.site).kind == Kind::Wait),
                    _ => None,
                });
                !ended.is_empty() && next == Some(true)
            };
            if procedure.kind == Kind::Test && ended.is_empty() && !is_guess {
                slots.extend(requests.untracked.drain(..));
                frees = true;
            } else if procedure.ends_several() && !has_own_wait() {
                slots.extend(requests.untracked.drain(..));
            } else if ended.is_empty() {
                slots.extend(if frees { requests.untracked.pop_back() } else { requests.untracked.pop_front() });
            }
        }
        slots.sort_unstable();
        for &slot in &slots {
            if requests.open.remove(&slot).is_some_and(|operation| operation.is_cancelled) {
                self.statements.push(Statement::new("MPI_Cancel(&req[@]);", &[slot]));
            }
            requests.slots.give_back(slot);
        }
        if frees {
            self.statements.extend(slots.iter().map(|&slot| Statement::new("forget(@);", &[slot])));
        } else {
            self.complete(procedure, &slots);
        }
    }

    /// The slots are sorted. A wait for any becomes a wait for the one that it got.
    fn complete(&mut self, procedure: &Procedure, slots: &[i32]) {
        for run in slots.chunk_by(|first, second| first + 1 == *second) {
            let range = [run.len() as i32, run[0]];
            self.statements.push(match (procedure.kind == Kind::Test, procedure.ends_several() || run.len() > 1) {
                (false, false) => Statement::new("MPI_Wait(&req[@], MPI_STATUS_IGNORE);", run),
                (false, true) => Statement::new("MPI_Waitall(@, &req[@], statuses);", &range),
                (true, false) => {
                    Statement::new("for (int r = @; MPI_Test(&req[r], &done, MPI_STATUS_IGNORE), !done;) {}", run)
                }
                (true, true) => Statement::new(
                    "for (int c = @, r = @; MPI_Testall(c, &req[r], &done, statuses), !done;) {}",
                    &range,
                ),
            });
        }
    }

    /// The wait or the probe that the recording ends in.
    pub(super) fn stand_still(&mut self, context: &mut Context, standstill: &Standstill) {
        let procedure = context.history.procedure(standstill.site);
        if let [probe @ Operation { role: Role::Probe, .. }, ..] = &standstill.operations[..] {
            let procedure = Procedure { kind: Kind::Probe, ..procedure.clone() };
            let statement = self.message(context, &procedure, probe);
            return self.statements.extend(statement);
        }
        let mut awaited = FxHashMap::<_, Vec<&Operation>>::default();
        standstill.operations.iter().for_each(|one| awaited.entry((one.seat, one.peer)).or_default().push(one));
        let mut open: Vec<_> = self.requests.open.iter().collect();
        open.sort_by_key(|&(&slot, operation)| (!operation.is_left_open, slot));
        let is_awaited = |&(_, operation): &(&i32, &Operation)| {
            let Some(alike) = awaited.get_mut(&(operation.seat, operation.peer)) else { return false };
            alike.iter().position(|one| is_same(one, operation)).map(|index| alike.swap_remove(index)).is_some()
        };
        let mut slots: Vec<i32> = open.into_iter().filter(is_awaited).map(|(&slot, _)| slot).collect();
        slots.sort_unstable();
        match slots[..] {
            [first, .., last] if standstill.needs_one => {
                let text = "MPI_Waitany(@, &req[@], &which, MPI_STATUS_IGNORE);";
                self.statements.push(Statement::new(text, &[last - first + 1, first]));
            }
            _ if matches!(procedure.kind, Kind::Wait | Kind::Test) => self.complete(procedure, &slots),
            _ => {}
        }
    }

    pub fn wait_for_everything(&mut self) {
        if !self.requests.open.is_empty() {
            self.statements.push(Statement::new("MPI_Waitall(REQUESTS, &req[0], statuses);", &[]));
        }
        self.statements.extend(self.requests.has_spares.then(|| Statement::new("wait_for_spares();", &[])));
    }
}
