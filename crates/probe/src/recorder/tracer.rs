//! What `trace` adds to the recorder: a lane for each thread, and a number for each scope.

use record::segment::{OperationSlot, SCOPES, THREADS};
use record::trace::{Clock, DEFINITIONS_LANE, Departure, Operation, Outcome, Pages, Pen, Role};
use record::{Needs, OperationKind};

use super::{Call, Recorder, boxed_array};

pub struct Tracer {
    pages: Option<&'static Pages>,
    clock: Clock,
    /// By thread slot. A call from a callback has a slot of its own, but not a lane.
    lanes: [u8; THREADS],
    /// By scope slot, which unlike a number is used again.
    scopes: Box<[u32; SCOPES]>,
    definitions: u32,
}

impl Tracer {
    pub fn new(pages: Option<&'static Pages>) -> Self {
        let clock = pages.map_or(Clock::Monotonic, Pages::clock);
        Self { pages, clock, lanes: [DEFINITIONS_LANE; THREADS], scopes: boxed_array(), definitions: 0 }
    }

    /// `outer` is the slot of the call that the thread is already in, if any.
    pub fn seat(&mut self, slot: usize, outer: usize) {
        self.lanes[slot] = self.lanes.get(outer).copied().unwrap_or(slot as u8);
    }

    /// False also for a thread that has no slot.
    #[inline(always)]
    pub fn covers(&self, slot: usize) -> bool {
        self.pages.is_some() && self.lanes[slot % THREADS] != DEFINITIONS_LANE
    }

    #[inline(always)]
    fn write(&mut self, slot: usize, work: impl FnOnce(&mut Pen)) {
        if let Some(pages) = self.pages {
            // SAFETY: the recorder is borrowed exclusively, and the agent takes a pen only when this process is gone.
            work(&mut unsafe { pages.pen(self.lanes[slot % THREADS]) });
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, slot: usize, departure: Departure) {
        let clock = self.clock;
        self.write(
            slot,
            #[inline(always)]
            |pen| {
                pen.leave(departure, clock.ticks());
                pen.publish();
            },
        );
    }

    /// The slot's thread is done with it.
    pub fn vacate(&mut self, slot: usize) {
        if self.covers(slot) && usize::from(self.lanes[slot]) == slot {
            self.write(slot, |pen| pen.close());
        }
    }
}

impl Recorder {
    /// Tells the trace of a scope that is new or has a new name.
    pub fn define_scope(&mut self, slot: u16) {
        let Some(pages) = self.tracer.pages.filter(|_| slot != record::segment::NO_SLOT) else { return };
        let scope = record::Scope { checkpoints: Vec::new(), ..record::Scope::from(&*self.scope(slot)) };
        // SAFETY: as in `Tracer::write`.
        unsafe { pages.pen(DEFINITIONS_LANE) }.define(&scope);
        self.tracer.definitions += 1;
        self.tracer.scopes[usize::from(slot)] = self.tracer.definitions;
    }
}

/// What an operation of this kind is to the matching of a trace.
#[inline(always)]
pub fn role_of(kind: u8) -> Role {
    match OperationKind::from_code(kind) {
        OperationKind::Send | OperationKind::SynchronousSend | OperationKind::BufferedSend => Role::Send,
        OperationKind::Receive => Role::Receive,
        OperationKind::Probe => Role::Probe,
        OperationKind::PartitionedSend => Role::PartitionedSend,
        OperationKind::PartitionedReceive => Role::PartitionedReceive,
        OperationKind::Collective => Role::Collective,
        _ => Role::Mention,
    }
}

impl Call<'_> {
    /// Does nothing, at no cost, unless the call is traced.
    #[inline(always)]
    pub fn trace(&mut self, work: impl FnOnce(&mut Pen)) {
        if self.is_traced {
            self.recorder.tracer.write(self.thread, work);
        }
    }

    #[inline(always)]
    pub fn trace_entry(&mut self, may_be_idle: bool) {
        let (site, clock) = (self.site, self.tracer.clock);
        self.trace(
            #[inline(always)]
            |pen| pen.enter(site, may_be_idle, clock.ticks()),
        );
    }

    #[inline(always)]
    pub fn trace_exit(&mut self, departure: Departure) {
        if self.is_traced {
            self.recorder.tracer.leave(self.thread, departure);
        }
    }

    #[inline(always)]
    pub fn trace_operation(
        &mut self,
        role: Role,
        &OperationSlot { scope, peer, tag, bytes, needs, .. }: &OperationSlot,
    ) {
        if self.is_traced {
            let scope = self.tracer.scopes[usize::from(scope) % SCOPES];
            self.trace(
                #[inline(always)]
                |pen| pen.operation(Operation { role, needs: Needs::from_code(needs), scope, peer, tag, bytes }),
            );
        }
    }

    /// For the request in this slot, which must still be there.
    #[inline(always)]
    pub fn trace_end(&mut self, slot: u16, outcome: Outcome) {
        if self.is_traced && role_of(self.operation(slot).kind) != Role::Mention {
            self.trace(
                #[inline(always)]
                |pen| pen.end(slot, outcome),
            );
        }
    }
}

/// Holds for the calls that begin from now on, in any thread.
pub fn pause(is_paused: bool) {
    crate::lifecycle::probe().and_then(|probe| probe.pages).inspect(|pages| pages.pause(is_paused));
}
