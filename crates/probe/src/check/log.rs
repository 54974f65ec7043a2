//! Writes the steps of the call log.

use std::hash::BuildHasher;

use record::log::{Action, BLOCKING, Epoch, Outcome, Pattern, Request, Ring, Step, Writer};
use record::sketch::mix;
use record::{NO_SCOPE, ScopeId};
use rustc_hash::FxBuildHasher;

pub struct Log {
    writer: Writer,
    /// Most recently freed last.
    free_requests: Vec<Request>,
    requests: Request,
    has_said_unlogged: bool,
}

/// A step that is hashed once and logged many times, under any request.
pub struct Prepared {
    key: u64,
    pub action: Action,
}

impl Prepared {
    pub fn new(action: Action) -> Self {
        Self { key: mix(FxBuildHasher.hash_one(&action)), action }
    }
}

impl Log {
    pub fn new(ring: &'static Ring) -> Self {
        Self { writer: Writer::new(ring), free_requests: Vec::new(), requests: 0, has_said_unlogged: false }
    }

    #[inline(never)]
    pub fn step(&mut self, site: u16, action: Action) {
        self.writer.step(FxBuildHasher.hash_one((site, &action)), || Step { site: site.into(), action });
    }

    #[inline]
    pub fn begin(&mut self, site: u16, prepared: &Prepared, request: Request) {
        self.writer.step(prepared.key ^ (u64::from(site) << 32 | u64::from(request)), || {
            let mut action = prepared.action.clone();
            if let Action::Send { request: room, .. }
            | Action::Receive { request: room, .. }
            | Action::Collective { request: room, .. } = &mut action
            {
                *room = request;
            }
            Step { site: site.into(), action }
        });
    }

    pub fn access(&mut self, site: u16, prepared: &Prepared, epoch: Epoch) {
        self.writer.step(prepared.key ^ (u64::from(site) << 32 | epoch as u64), || {
            let mut action = prepared.action.clone();
            if let Action::Access(access) = &mut action {
                access.epoch = epoch;
            }
            Step { site: site.into(), action }
        });
    }

    /// Logs the end of an operation. Its number stays taken.
    #[inline]
    pub fn complete(&mut self, site: u16, request: Request, outcome: Outcome, chosen: bool) {
        let action = || Action::Complete { request, outcome, chosen };
        if outcome == Outcome::Done {
            let key = mix(u64::from(chosen) << 48 | u64::from(site) << 32 | u64::from(request));
            self.writer.step(key, || Step { site: site.into(), action: action() });
        } else {
            self.step(site, action());
        }
    }

    #[inline]
    pub fn take_request(&mut self) -> Request {
        self.free_requests.pop().unwrap_or_else(|| {
            self.requests += 1;
            self.requests - 1
        })
    }

    #[inline]
    pub fn free_request(&mut self, request: Request) {
        if request != BLOCKING {
            self.free_requests.push(request);
        }
    }

    pub fn free_request_count(&self) -> usize {
        self.free_requests.len()
    }

    /// Makes the lowest of the numbers freed since there were `start` the next to be taken. A loop that waits for
    /// several requests then gets the same numbers in each round.
    #[inline]
    pub fn order_free_requests(&mut self, start: usize) {
        // They are usually freed in rising order.
        self.free_requests[start..].reverse();
        self.free_requests[start..].sort_unstable_by(|first, second| second.cmp(first));
    }

    pub fn pattern(&mut self, pattern: &Pattern) {
        self.writer.pattern(pattern);
    }

    pub fn doubt(&mut self, site: u16, scope: ScopeId) {
        if scope != NO_SCOPE {
            self.step(site, Action::Doubt { scope });
        }
    }

    pub fn unlogged(&mut self, site: u16) {
        if !std::mem::replace(&mut self.has_said_unlogged, true) {
            self.step(site, Action::Unlogged);
        }
    }
}
