//! Follows a plan: an operation begins, and ends.

use std::rc::Rc;

use record::log::{Action, BLOCKING, Outcome, Request};

use super::buffers::{FlightId, Region, Role};
use super::log::Prepared;
use super::messages::{found, is_wild};
use super::plan::{MOST_REGIONS, Plan};
use super::spec::{Family, Form, Given};
use super::{Checker, Progress};

/// The addresses of a plan's regions.
pub type Bases = [usize; MOST_REGIONS];

/// What there is to end of an operation.
#[derive(Clone, Copy)]
pub struct Begun {
    /// For each of the plan's steps.
    pub requests: [Request; 2],
    pub flights: [Option<FlightId>; MOST_REGIONS],
}

impl Default for Begun {
    #[inline(always)]
    fn default() -> Self {
        Self { requests: [BLOCKING; 2], flights: [None; MOST_REGIONS] }
    }
}

/// How an operation has ended.
#[derive(Clone, Copy)]
pub struct End {
    /// For a receive with a wildcard, `Done` stands for what the status says.
    pub outcome: Outcome,
    /// Its address, or 0.
    pub status: usize,
    pub unseen: bool,
    pub chosen: bool,
}

impl End {
    pub const UNAWAITED: Self = Self { outcome: Outcome::Freed, status: 0, unseen: true, chosen: false };
}

#[inline(always)]
pub fn bases(call: &Given, plan: &Plan) -> Bases {
    let base = |index: usize| plan.regions.get(index).map_or(0, |region| call.words[region.position] as usize);
    if plan.regions.len() == 1 { [base(0), 0, 0] } else { [base(0), base(1), base(2)] }
}

impl Checker {
    #[inline(always)]
    pub(super) fn begin_call(&mut self, call: &Given, plan: &Plan, begun: &mut Begun) {
        if call.spec.form != Form::Persistent {
            return self.begin(call.site, plan, &bases(call, plan), call.spec.form == Form::Blocking, begun);
        }
        // Setting up a persistent collective is a collective itself.
        if let ([step], Family::Collective | Family::Together) = (&plan.steps[..], call.spec.family) {
            self.log.begin(call.site, step, BLOCKING);
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, site: u16, plan: &Plan, bases: &Bases, blocks: bool, begun: &mut Begun) {
        // A lone send or receive gets a copy without loops.
        match (&plan.regions[..], &plan.steps[..]) {
            parts @ ([_], [_]) => self.begin_parts(site, plan, parts, bases, blocks, begun),
            _ => self.begin_any(site, plan, bases, blocks, begun),
        }
    }

    #[inline(never)]
    fn begin_any(&mut self, site: u16, plan: &Plan, bases: &Bases, blocks: bool, begun: &mut Begun) {
        self.begin_parts(site, plan, (&plan.regions, &plan.steps), bases, blocks, begun);
    }

    #[inline(always)]
    fn begin_parts(
        &mut self,
        site: u16,
        plan: &Plan,
        (regions, steps): (&[Rc<Region>], &[Prepared]),
        bases: &Bases,
        blocks: bool,
        begun: &mut Begun,
    ) {
        if !regions.is_empty() {
            self.admit(site, regions, bases);
            if !blocks || plan.lingers {
                for ((flight, region), &base) in begun.flights.iter_mut().zip(regions).zip(bases) {
                    *flight = self.take_off(site, base, region);
                }
            }
            self.touch_windows(site, plan, bases, Role::Read);
        }
        if let Some(bytes) = plan.buffered {
            self.check_buffered_send(site, bytes);
        }
        for (request, step) in begun.requests.iter_mut().zip(steps) {
            let is_wild = matches!(&step.action, Action::Receive { envelope, .. } if is_wild(envelope));
            if !blocks || is_wild || steps.len() > 1 {
                *request = self.log.take_request();
            }
            self.log.begin(site, step, *request);
        }
    }

    /// A blocking call has returned.
    #[inline(always)]
    pub(super) fn finish_call(&mut self, call: &Given, progress: &Progress, status: usize) {
        let Some(plan) = &progress.plan else { return };
        if progress.begun.requests[0] != BLOCKING {
            let unseen = call.ignores_status();
            let status = if status == call.mpi.abi.status_ignore { 0 } else { status };
            self.end_steps(call, plan, &progress.begun, End { outcome: Outcome::Done, status, unseen, chosen: false });
        }
        if self.windows.has_memory() {
            self.touch_windows(call.site, plan, &bases(call, plan), Role::Written);
        }
    }

    #[inline(always)]
    pub(super) fn end_steps(&mut self, call: &Given, plan: &Plan, begun: &Begun, end: End) {
        let [first, second] = begun.requests;
        if first == BLOCKING {
            return;
        }
        self.end_step(call, plan, 0, first, end);
        if second != BLOCKING {
            self.end_step(call, plan, 1, second, end);
            self.log.free_request(second);
        }
        self.log.free_request(first);
    }

    #[inline(always)]
    fn end_step(&mut self, call: &Given, plan: &Plan, index: usize, request: Request, end: End) {
        let outcome = match plan.steps.get(index).map(|step| &step.action) {
            Some(Action::Receive { envelope, .. }) if end.outcome == Outcome::Done && is_wild(envelope) => {
                found(call.mpi, envelope, end.status, end.unseen).map_or_else(
                    || {
                        self.log.doubt(call.site, plan.scope);
                        Outcome::Freed
                    },
                    Outcome::Took,
                )
            }
            _ => end.outcome,
        };
        self.log.complete(call.site, request, outcome, end.chosen);
    }

    /// `ended_at` is `None` if the program may have had the right to change the buffers by now.
    #[inline(always)]
    pub(super) fn land_all(&mut self, begun: &mut Begun, ended_at: Option<u16>) {
        match std::mem::take(&mut begun.flights) {
            [Some(flight), None, None] => self.land(flight, ended_at),
            flights => self.land_several(flights, ended_at),
        }
    }

    #[inline(never)]
    fn land_several(&mut self, flights: [Option<FlightId>; MOST_REGIONS], ended_at: Option<u16>) {
        flights.into_iter().flatten().for_each(|flight| self.land(flight, ended_at));
    }

    /// The call has failed, and what became of its operation is unknown.
    #[cold]
    pub(super) fn give_up(&mut self, call: &Given, plan: &Plan, begun: &mut Begun) {
        if !plan.steps.is_empty() {
            self.log.doubt(call.site, plan.scope);
        }
        self.end_steps(call, plan, begun, End::UNAWAITED);
        self.land_all(begun, None);
        *begun = Begun::default();
    }
}
