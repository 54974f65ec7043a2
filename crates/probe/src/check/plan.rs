//! What a call with valid arguments does, worked out once for each site and set of arguments.

use std::rc::Rc;

use record::log::{Action, Envelope, Signature};
use record::sketch::mix;
use record::{NO_SCOPE, ScopeId};

use super::Checker;
use super::buffers::Region;
use super::log::Prepared;
use super::scopes::Scope;
use super::spec::{Family, Given};

pub const MOST_REGIONS: usize = 3;
const REMEMBERED: usize = 1 << 10;
/// One for each argument. Unlike a chain of multiplications, a sum of products is computed side by side.
const FACTORS: [u64; 16] = {
    let (mut factors, mut index) = ([0; 16], 0);
    while index < factors.len() {
        factors[index] = mix(index as u64) | 1;
        index += 1;
    }
    factors
};

#[derive(Default)]
pub struct Plan {
    /// `NO_SCOPE` if its communication is not logged.
    pub scope: ScopeId,
    /// The operations that it begins: at most a send and a receive.
    pub steps: Vec<Prepared>,
    pub regions: Vec<Rc<Region>>,
    /// Under `races`, the first partition of a partitioned transfer.
    pub partition: Option<Rc<Region>>,
    /// MPI keeps the regions although the call has no request.
    pub lingers: bool,
    /// A one-sided operation's step, but for its epoch.
    pub access: Option<Prepared>,
    /// What a probe looks for.
    pub sought: Option<Envelope>,
    /// What `MPI_Mrecv` has room for.
    pub accepts: Signature,
    /// The size of a buffered send.
    pub buffered: Option<u64>,
    /// It names `MPI_PROC_NULL` and nobody else.
    pub is_void: bool,
}

impl Plan {
    pub fn on(scope: Option<&Scope>) -> Self {
        Self { scope: scope.map_or(NO_SCOPE, |scope| scope.id), ..Self::default() }
    }

    pub fn is_message(&self) -> bool {
        self.steps.first().is_some_and(|step| matches!(step.action, Action::Send { .. } | Action::Receive { .. }))
    }

    pub fn add_step(&mut self, action: Action) {
        if self.scope != NO_SCOPE {
            self.steps.push(Prepared::new(action));
        }
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        !self.steps.is_empty() || !self.regions.is_empty() || self.buffered.is_some()
    }
}

pub struct Plans {
    remembered: Vec<Option<(u64, Rc<Plan>)>>,
    /// Part of every key.
    generation: u64,
}

impl Plans {
    pub fn new() -> Self {
        Self { remembered: vec![None; REMEMBERED], generation: 0 }
    }

    /// For when a handle has changed its meaning.
    pub fn forget(&mut self) {
        self.generation += 1;
    }

    /// A hash of all that a plan depends on. Where a pointer points is no part of that.
    #[inline(always)]
    fn key(&self, call: &Given) -> u64 {
        let start = (self.generation << 16 | u64::from(call.site)).wrapping_mul(FACTORS[15]);
        call.words.iter().zip(call.spec.limits).zip(&FACTORS).fold(start, |key, ((&word, &limit), &factor)| {
            // The rotation keeps the compiler from vector code, which is slower at this.
            key.rotate_left(1).wrapping_add((word as u64).wrapping_add(1).min(limit).wrapping_mul(factor))
        })
    }
}

impl Checker {
    /// `None` if an argument is invalid.
    #[inline(always)]
    pub(super) fn plan(&mut self, call: &Given) -> Option<Rc<Plan>> {
        let key = self.plans.key(call);
        match &self.plans.remembered[(key >> 40) as usize % REMEMBERED] {
            Some((known, plan)) if *known == key => Some(Rc::clone(plan)),
            _ => self.make_plan(call, key),
        }
    }

    #[cold]
    #[inline(never)]
    fn make_plan(&mut self, call: &Given, key: u64) -> Option<Rc<Plan>> {
        self.check_arguments(call)?;
        let plan = Rc::new(match call.spec.family {
            Family::Message => self.plan_message(call)?,
            Family::Probe => self.plan_probe(call)?,
            Family::Claim => self.plan_claim(call)?,
            Family::Collective => self.plan_collective(call)?,
            Family::Together => self.plan_together(call)?,
            Family::Access => self.plan_access(call)?,
            Family::Epoch => self.plan_epoch_call(call)?,
            Family::File => self.plan_file_call(call)?,
            Family::Copy => self.plan_copy(call)?,
            Family::Attachment => self.plan_attachment(call)?,
            Family::WindowMemory => {
                let mut plan = Plan::default();
                self.plan_window(call, &mut plan).map(|()| plan)?
            }
            _ => self.check_local_call(call).map(|()| Plan::default())?,
        });
        if call.spec.repeats && !self.faults.has_raised() {
            self.plans.remembered[(key >> 40) as usize % REMEMBERED] = Some((key, Rc::clone(&plan)));
        }
        Some(plan)
    }
}
