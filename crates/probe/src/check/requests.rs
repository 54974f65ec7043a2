//! The life of requests.
//!
//! Several operations may share a handle: libraries return one and the same for all that are complete at
//! once. Where the checker cannot tell which of those a wait means, it accuses none and logs no wait.

use std::collections::VecDeque;
use std::rc::Rc;

use record::log::{Action, Outcome};
use record::{FaultKind, Gravity};
use rustc_hash::FxHashMap;

use super::buffers::Role;
use super::left_overs::report_never_started;
use super::plan::Plan;
use super::progress::{Bases, Begun, End, bases};
use super::spec::{Family, Form, Given, Name};
use super::{Checker, Handles, Progress};
use crate::library::element;

/// Beyond this many under one handle the oldest are forgotten.
const MOST_SHARING: usize = 64 << 10;
/// Handles that name nothing any more are kept up to this many, to recognise a stale copy.
const ENDED_KEPT: usize = 16 << 10;
/// How far from either end of those that share a handle one is sought by its address.
const NEAR: usize = 32;
const SPARE_KEPT: usize = 1 << 10;
/// This many requests in progress may be why MPI runs out of them.
const HOARD: usize = 50_000;

#[derive(Default)]
pub struct Operation {
    pub made_at: u16,
    /// The call that began its present round, or its last.
    pub started_at: Option<u16>,
    pub is_active: bool,
    pub is_persistent: bool,
    family: Family,
    is_cancelled: bool,
    /// A failed call has left its state unknown.
    pub is_doubtful: bool,
    /// It cannot be told from the others that share its handle.
    is_blurred: bool,
    /// A wait that found it never started.
    pub awaited_at: Option<u16>,
    /// A later call that stored its own request over this one's handle.
    pub overwritten_at: Option<u16>,
    /// Where the program had its handle put, unless another has gone there too.
    address: usize,
    pub plan: Rc<Plan>,
    bases: Bases,
    begun: Begun,
}

#[derive(Default)]
pub struct Holder {
    /// Oldest first.
    pub operations: VecDeque<Box<Operation>>,
    ended_at: u16,
    /// How often the call at hand has yet to complete this handle, where operations share it.
    mentions: usize,
}

#[derive(Default)]
pub struct Requests {
    pub holders: FxHashMap<usize, Holder>,
    live: usize,
    /// Room for operations. They are boxed, since moving one costs more than the rest of its handling.
    #[allow(clippy::vec_box)]
    spare: Vec<Box<Operation>>,
    /// MPI has accepted a request whose making the probe did not see.
    has_strangers: bool,
    /// Some operations have shared a handle.
    has_shared: bool,
    has_persistent: bool,
    /// For calls that have none.
    no_plan: Rc<Plan>,
}

/// Where a call's requests lie, and how many.
#[inline(always)]
fn requests_of(call: &Given) -> (usize, usize) {
    // A count comes before them.
    (call.requests(), if call.spec.request == Some(0) { 1 } else { call.words[0].max(0) as usize })
}

impl Checker {
    /// Saves the handles that the call will overwrite.
    #[inline(always)]
    fn save_requests(&mut self, call: &Given, saved: &mut Handles) {
        let (array, count) = requests_of(call);
        if call.spec.stem == "Request_get_status" {
            return saved.push(call.mpi.handle(array));
        }
        // SAFETY: the plan has found the pointer not null, and the program owes MPI that many requests.
        saved.extend((0..count).map(|index| unsafe { call.mpi.handle_at(array, index) }));
    }

    #[inline(always)]
    pub(super) fn before_completion(&mut self, call: &Given, saved: &mut Handles) {
        self.save_requests(call, saved);
        // A poll must not take longer with each request that it names.
        let looked_at =
            if call.spec.stem.starts_with("Wait") && !call.has(Name::Index) { usize::MAX } else { NEAR / 4 };
        for &handle in saved.iter().take(looked_at).filter(|&&handle| !call.mpi.is_settled(handle)) {
            if self.requests.holders.get(&handle).is_none_or(|holder| holder.operations.is_empty()) {
                self.stray_request(call, handle);
            }
        }
    }

    #[cold]
    fn stray_request(&mut self, call: &Given, handle: usize) {
        let ended_at = self.requests.holders.get(&handle).map(|holder| holder.ended_at);
        let is_sure = ended_at.is_some() && !self.requests.has_strangers && !call.is_nested;
        self.faults.raise(
            FaultKind::RequestMisuse,
            if is_sure { Gravity::Certain } else { Gravity::Hunch },
            call.site,
            |fault| {
                fault.message = match ended_at {
                    Some(_) => "was given a copy of a request that no longer exists".into(),
                    None => format!("was given {handle:#x}, which no call has returned as a request"),
                };
                fault.parties.extend(ended_at.map(|site| (site.into(), "completed or freed here".into())));
            },
        );
    }

    /// Notes it if the call is about to store its request over the only handle of another.
    #[inline(always)]
    pub(super) fn before_new_request(&mut self, call: &Given) {
        let address = call.requests();
        // SAFETY: the plan has found the pointer not null, and MPI is about to write there.
        let old = unsafe { call.mpi.handle_at(address, 0) };
        if old != call.mpi.request_null
            && let Some(operation) = self.requests.holders.get_mut(&old).and_then(|holder| holder.operations.back_mut())
            && operation.address == address
        {
            operation.overwritten_at = Some(call.site);
        }
        if self.requests.live >= HOARD {
            self.faults.note(FaultKind::Leak, Gravity::Hunch, call.site, |fault| {
                fault.message = format!("makes a request while {HOARD} or more are not completed, and MPI has run out");
            });
        }
    }

    #[inline(always)]
    pub(super) fn keep_request(&mut self, call: &Given, progress: &mut Progress) {
        let (address, is_persistent) = (call.requests(), call.spec.form == Form::Persistent);
        // SAFETY: MPI has just written the handle there.
        let Some(handle) = (address != 0).then(|| unsafe { call.mpi.handle_at(address, 0) }) else { return };
        let mut plan = progress.plan.take().unwrap_or_else(|| Rc::clone(&self.requests.no_plan));
        if is_persistent && matches!(call.spec.family, Family::Collective | Family::Together) {
            plan = self.plan_rounds(call, plan);
        }
        let mut operation = self.requests.spare.pop().unwrap_or_default();
        // Field by field: the processor would stall on copying a whole one that has just been written.
        (operation.made_at, operation.started_at) = (call.site, (!is_persistent).then_some(call.site));
        (operation.is_active, operation.is_persistent) = (!is_persistent, is_persistent);
        (operation.is_cancelled, operation.is_doubtful, operation.is_blurred) = (false, false, false);
        (operation.awaited_at, operation.overwritten_at) = (None, None);
        (operation.family, operation.address) = (call.spec.family, address);
        operation.bases = bases(call, &plan);
        operation.plan = plan;
        operation.begun = progress.begun;
        if handle == call.mpi.request_null {
            return self.forsake(call, &mut operation);
        }
        let requests = &mut self.requests;
        requests.live += 1;
        requests.has_persistent |= is_persistent;
        // Libraries reuse their handles, so the holder is nearly always there, and empty.
        match requests.holders.get_mut(&handle).filter(|holder| holder.operations.is_empty()) {
            Some(holder) => holder.operations.push_back(operation),
            None => self.add_to_holder(call, handle, operation),
        }
    }

    #[inline(never)]
    fn add_to_holder(&mut self, call: &Given, handle: usize, mut operation: Box<Operation>) {
        let requests = &mut self.requests;
        if requests.holders.len() > 2 * requests.live + ENDED_KEPT {
            requests.holders.retain(|_, holder| !holder.operations.is_empty());
        }
        let operations = &mut requests.holders.entry(handle).or_default().operations;
        requests.has_shared |= !operations.is_empty();
        match operations.back_mut() {
            Some(newest) if newest.address == operation.address || newest.address == 0 => {
                (newest.address, operation.address) = (0, 0)
            }
            _ => {}
        }
        operations.push_back(operation);
        if operations.len() > MOST_SHARING {
            self.blur(handle);
            self.end_request(call, handle, 0, End::UNAWAITED);
        }
    }

    /// The call has returned the null request.
    #[cold]
    #[inline(never)]
    fn forsake(&mut self, call: &Given, operation: &mut Operation) {
        self.end_round(call, operation, End::UNAWAITED);
    }

    /// The plan for each start of a persistent collective.
    fn plan_rounds(&mut self, call: &Given, plan: Rc<Plan>) -> Rc<Plan> {
        let (Some(scope), [step]) = (self.scope(call), &plan.steps[..]) else { return plan };
        let Action::Collective { call: step, .. } = &step.action else { return plan };
        let membership = scope.next_persistent();
        let mut rounds = Plan { scope: membership.scope, regions: plan.regions.clone(), ..Plan::default() };
        self.log.step(call.site, Action::Open(membership));
        rounds.add_collective((**step).clone());
        Rc::new(rounds)
    }

    #[inline(always)]
    pub(super) fn after_completion(&mut self, call: &Given, saved: &Handles, statuses: usize) {
        let flag = call.result(Name::Flag);
        if flag == Some(0) {
            return;
        }
        let (abi, (array, _)) = (&call.mpi.abi, requests_of(call));
        let (index, several) = (call.result(Name::Index), call.result(Name::Outcount));
        let indices = call.address(Name::ArrayOfIndices);
        let completed =
            several.or(index.map(|index| (index >= 0).into())).map_or(saved.len(), |count| count.max(0) as usize);
        let index_at = |position: usize| match (index, several) {
            (Some(index), _) => index as usize,
            // SAFETY: MPI has written that many indices.
            (_, Some(_)) => (unsafe { element::<i32>(indices, position) }) as usize,
            _ => position,
        };
        let handle_at =
            |position| saved.get(index_at(position)).copied().filter(|&handle| handle != call.mpi.request_null);
        if call.spec.stem.starts_with("Request") {
            return (0..completed).filter_map(handle_at).for_each(|handle| self.release_buffers(handle));
        }
        if self.requests.has_persistent {
            self.check_idle_wait(call, saved);
        }
        if completed > 1 && self.requests.has_shared {
            for handle in (0..completed).filter_map(handle_at).filter(|&handle| call.mpi.is_settled(handle)) {
                self.requests.holders.get_mut(&handle).into_iter().for_each(|holder| holder.mentions += 1);
            }
        }
        let unseen = call.ignores_status();
        let chosen = flag.is_some() || index.is_some() || several.is_some();
        let width = if abi.int_handles { size_of::<u32>() } else { size_of::<usize>() };
        let free_before = self.log.free_request_count();
        for position in 0..completed {
            let Some(handle) = handle_at(position) else { continue };
            let status = if statuses == abi.status_ignore { 0 } else { statuses + position * abi.status_size };
            let end = End { outcome: Outcome::Done, status, unseen, chosen };
            self.end_request(call, handle, array + index_at(position) * width, end);
        }
        self.log.order_free_requests(free_before);
    }

    /// Waiting for inactive requests among active ones is usual. For nothing but unstarted ones, it is not.
    #[inline(never)]
    fn check_idle_wait(&mut self, call: &Given, saved: &Handles) {
        let handles = saved.iter().filter(|&&handle| handle != call.mpi.request_null);
        let is_unstarted = |handle| {
            let operation = self.requests.holders.get(handle).and_then(|holder| holder.operations.front());
            operation.is_some_and(|operation| operation.started_at.is_none())
        };
        if !handles.clone().all(is_unstarted) {
            return;
        }
        self.faults.accept_raised();
        for handle in handles {
            for operation in self.requests.holders.get_mut(handle).into_iter().flat_map(|holder| &mut holder.operations)
            {
                // It is told ahead, in case the job hangs for want of the start.
                operation.awaited_at.get_or_insert(call.site);
                report_never_started(&mut self.faults, operation);
            }
        }
        self.faults.leave_open();
    }

    /// The program has learnt that the request is complete, or that one of those under its handle is.
    fn release_buffers(&mut self, handle: usize) {
        let operations = self.requests.holders.get_mut(&handle).into_iter().flat_map(|holder| &mut holder.operations);
        let flights: Vec<_> =
            operations.flat_map(|operation| std::mem::take(&mut operation.begun.flights)).flatten().collect();
        flights.into_iter().for_each(|flight| self.land(flight, None));
    }

    #[cold]
    fn blur(&mut self, handle: usize) {
        let operations =
            self.requests.holders.get_mut(&handle).into_iter().flat_map(|holder| holder.operations.iter_mut().rev());
        let mut flights = Vec::new();
        for operation in operations.take_while(|operation| !operation.is_blurred) {
            operation.is_blurred = true;
            flights.extend(std::mem::take(&mut operation.begun.flights).into_iter().flatten());
        }
        flights.into_iter().for_each(|flight| self.land(flight, None));
    }

    /// Takes out the operation that a handle, kept at an address, stands for.
    #[inline(always)]
    fn take_operation(&mut self, handle: usize, address: usize, site: u16) -> Option<Box<Operation>> {
        let holder = self.requests.holders.get_mut(&handle)?;
        holder.ended_at = site;
        if holder.operations.len() == 1 && holder.mentions == 0 {
            return holder.operations.pop_front();
        }
        self.take_shared(handle, address)
    }

    #[inline(never)]
    fn take_shared(&mut self, handle: usize, address: usize) -> Option<Box<Operation>> {
        let holder = self.requests.holders.get_mut(&handle)?;
        let (operations, mentions) = (&mut holder.operations, holder.mentions);
        let count = operations.len();
        holder.mentions = mentions.saturating_sub(1);
        if count <= mentions.max(1) {
            return operations.pop_front();
        }
        let near = (0..count.min(NEAR)).chain(count.saturating_sub(NEAR).max(NEAR)..count);
        let mut there = near.filter(|&index| address != 0 && operations[index].address == address);
        if let (Some(index), None) = (there.next(), there.next()) {
            return operations.remove(index);
        }
        self.blur(handle);
        self.requests.holders.get_mut(&handle)?.operations.pop_front()
    }

    #[inline(always)]
    fn end_request(&mut self, call: &Given, handle: usize, address: usize, end: End) {
        let Some(mut operation) = self.take_operation(handle, address, call.site) else {
            self.requests.has_strangers |= !call.mpi.is_settled(handle) && !self.requests.holders.contains_key(&handle);
            return;
        };
        if operation.is_active {
            self.end_round(call, &mut operation, end);
        }
        if operation.is_persistent && end.outcome == Outcome::Done {
            return self.requests.holders.entry(handle).or_default().operations.push_front(operation);
        }
        self.requests.live -= 1;
        if operation.is_persistent {
            report_never_started(&mut self.faults, &operation);
            if matches!(operation.family, Family::Collective | Family::Together) && !operation.plan.steps.is_empty() {
                self.log.step(call.site, Action::Close { scope: operation.plan.scope });
            }
        }
        if self.requests.spare.len() < SPARE_KEPT {
            self.requests.spare.push(operation);
        }
    }

    #[inline(always)]
    fn end_round(&mut self, call: &Given, operation: &mut Operation, mut end: End) {
        let plan = &*operation.plan;
        if std::mem::take(&mut operation.is_cancelled) {
            match end.status {
                0 => self.log.doubt(call.site, plan.scope),
                status if call.mpi.was_cancelled(status) => end.outcome = Outcome::Cancelled,
                _ => {}
            }
        }
        // MPICH leaves the status of an `MPI_Isendrecv` unfilled.
        if plan.steps.len() > 1 {
            end.status = 0;
        }
        if operation.is_blurred {
            end.outcome = Outcome::Freed;
        }
        let is_done = end.outcome == Outcome::Done;
        if let (true, Some(flight)) = (is_done, operation.begun.flights[0]) {
            self.memory.complete(call.mpi, flight.index, end.status);
        }
        self.land_all(&mut operation.begun, is_done.then_some(call.site));
        self.end_steps(call, plan, &operation.begun, end);
        if self.windows.has_memory() && is_done {
            self.touch_windows(call.site, plan, &operation.bases, Role::Written);
        }
        if let Some(Action::Access(access)) = plan.access.as_ref().map(|access| &access.action) {
            self.log.step(call.site, Action::Flush { scope: plan.scope, target: access.target as i32, locally: true });
        }
        (operation.is_active, operation.begun) = (false, Begun::default());
    }

    #[cold]
    fn misuse(&mut self, call: &Given, gravity: Gravity, message: &str, party: Option<(u16, &str)>) {
        self.faults.raise(FaultKind::RequestMisuse, gravity, call.site, |fault| {
            fault.message = message.into();
            fault.parties.extend(party.map(|(site, label)| (site.into(), label.into())));
        });
    }

    /// The only operation under a handle, for a call that needs one.
    #[inline(always)]
    fn sole_operation(&mut self, call: &Given, handle: usize) -> Option<&mut Operation> {
        if handle == call.mpi.request_null {
            self.misuse(call, Gravity::Certain, "was given MPI_REQUEST_NULL", None);
        } else if !call.mpi.is_settled(handle)
            && self.requests.holders.get(&handle).is_none_or(|holder| holder.operations.is_empty())
        {
            self.stray_request(call, handle);
        }
        self.requests
            .holders
            .get_mut(&handle)
            .filter(|holder| holder.operations.len() == 1)?
            .operations
            .front_mut()
            .map(|operation| &mut **operation)
    }

    #[inline(never)]
    pub(super) fn before_start(&mut self, call: &Given, saved: &mut Handles) {
        self.save_requests(call, saved);
        for &handle in saved.iter() {
            let Some(operation) = self.sole_operation(call, handle) else {
                // Whatever it starts, the log will not show.
                self.log.unlogged(call.site);
                continue;
            };
            let (made_at, started_at) = (operation.made_at, operation.started_at);
            if !operation.is_persistent {
                self.misuse(
                    call,
                    Gravity::Certain,
                    "was given a request that is not persistent",
                    Some((made_at, "made here")),
                );
                continue;
            }
            let early_wait = operation.awaited_at.take();
            let (plan, bases, mut earlier) = (Rc::clone(&operation.plan), operation.bases, operation.begun);
            if std::mem::replace(&mut operation.is_active, true) {
                let party = started_at.map(|site| (site, "started here, and not completed since"));
                let gravity = if operation.is_doubtful { Gravity::Hunch } else { Gravity::Certain };
                self.misuse(call, gravity, "starts a request that is still active", party);
                self.give_up(call, &plan, &mut earlier);
            }
            if let Some(site) = early_wait {
                self.faults.withdraw_at(FaultKind::RequestMisuse, Gravity::Probable, site);
            }
            // Findings name the call that has the arguments.
            let mut begun = Begun::default();
            self.begin(made_at, &plan, &bases, false, &mut begun);
            if let Some(operation) = self.sole_operation(call, handle) {
                (operation.begun, operation.started_at) = (begun, Some(call.site));
            }
        }
    }

    /// Open MPI may swap a request that it still uses for a new one.
    #[inline(never)]
    pub(super) fn after_start(&mut self, call: &Given, saved: &Handles) {
        let (array, _) = requests_of(call);
        for (index, old) in saved.iter().enumerate() {
            // SAFETY: the array holds as many requests as were saved.
            let new = unsafe { call.mpi.handle_at(array, index) };
            if let Some(holder) = (new != *old).then(|| self.requests.holders.remove(old)).flatten() {
                self.requests.holders.insert(new, holder);
            }
        }
    }

    /// `MPI_Cancel` and `MPI_Request_free`.
    #[inline(never)]
    pub(super) fn before_request_call(&mut self, call: &Given, saved: &mut Handles) {
        self.save_requests(call, saved);
        let Some(operation) = self.sole_operation(call, saved[0]).filter(|operation| operation.is_active) else {
            return;
        };
        let (cancels, party) = (call.spec.stem == "Cancel", operation.started_at.map(|site| (site, "begun here")));
        let was_cancelled = operation.is_cancelled;
        operation.is_cancelled |= cancels;
        let receives = operation.plan.regions.iter().any(|region| region.role == Role::Written);
        match operation.family {
            _ if operation.is_doubtful => {}
            Family::Collective | Family::Together => {
                self.misuse(call, Gravity::Certain, "was given the request of a collective that is in progress", party);
            }
            Family::Message | Family::Claim if receives && !cancels && !was_cancelled => {
                let message = "frees an active receive, so the program cannot know when its buffer is filled";
                self.misuse(call, Gravity::Probable, message, party);
            }
            _ => {}
        }
    }

    #[inline(never)]
    pub(super) fn after_request_call(&mut self, call: &Given, saved: &Handles) {
        if let (&[handle], "Request_free") = (&saved[..], call.spec.stem) {
            self.end_request(call, handle, call.requests(), End::UNAWAITED);
        }
    }

    /// A wait, test or start has failed. It does not say which of its requests have ended, or how.
    #[cold]
    pub(super) fn after_failed_requests(&mut self, call: &Given, saved: &Handles) {
        let (array, _) = requests_of(call);
        for (index, &handle) in saved.iter().enumerate() {
            self.blur(handle);
            let Some(operation) =
                self.requests.holders.get_mut(&handle).and_then(|holder| holder.operations.front_mut())
            else {
                continue;
            };
            operation.is_doubtful = true;
            let scope = operation.plan.scope;
            self.log.doubt(call.site, scope);
            // SAFETY: the array holds as many requests as were saved.
            if !call.spec.stem.starts_with("Request") && unsafe { call.mpi.handle_at(array, index) } != handle {
                self.end_request(call, handle, 0, End::UNAWAITED);
            }
        }
    }
}
