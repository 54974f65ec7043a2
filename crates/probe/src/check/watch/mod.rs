//! Under `races`: tells the detector of each call, and of the memory that MPI has.

mod exposures;
mod partitions;

use record::Wait;
use record::watcher::{MpiCall, Use, Watcher};
use rustc_hash::FxHashMap;

pub use self::exposures::Exposure;
use super::buffers::{Region, Role};
use super::memory::bytes_received;
use super::plan::Plan;
use super::progress::bases;
use super::spec::{Family, Form, Given, Name, Spec};
use super::{ANY_PROCEDURE, Checked, Checker, Room, forward};
use crate::entry::Entry;
use crate::library::{Mpi, element};
use crate::recorder::Call;
use crate::visit::{self, Hook};

pub struct Watch {
    watcher: &'static dyn Watcher,
    /// Of the call at hand; `None` if they can race with no other thread.
    uses: Option<Vec<Use>>,
    /// No flight has this index, or a higher one.
    flights: u32,
    /// Where each block that MPI has allocated for the program ends, by its start.
    allocations: FxHashMap<usize, usize>,
    exposures: exposures::Exposures,
    transfers: partitions::Transfers,
}

impl Region {
    fn is_surely_written(&self) -> bool {
        self.role == Role::Written && !self.is_partly_kept
    }
}

impl Watch {
    pub fn new(watcher: &'static dyn Watcher) -> Self {
        Self {
            watcher,
            uses: None,
            flights: 0,
            allocations: FxHashMap::default(),
            exposures: Default::default(),
            transfers: Default::default(),
        }
    }

    fn use_region(&mut self, site: u16, region: &Region, base: usize) {
        let (blocks, writes) = (region.footprint.runs().iter(), region.is_surely_written());
        if let Some(uses) = self.uses.as_mut().filter(|_| region.role != Role::Lent) {
            uses.extend(blocks.map(|blocks| Use { blocks: blocks.moved(base as i64), site, writes }));
        }
    }

    #[inline(never)]
    pub fn take_off(&mut self, flight: u32, site: u16, region: &Region, base: usize) {
        if region.role != Role::Lent {
            self.flights = self.flights.max(flight + 1);
            self.watcher.lend(flight, site, region.is_surely_written(), base, region.footprint.runs());
            self.use_region(site, region, base);
        }
    }

    /// `was_held`: MPI has had the buffer up to the call at hand.
    #[inline(never)]
    pub fn land(&mut self, flight: u32, site: u16, region: &Region, base: usize, was_held: bool) {
        self.watcher.take_back(flight);
        if was_held {
            self.use_region(site, region, base);
        }
    }

    /// Reads count before a call and writes after it, which leaves the least to race with. `status` is 0 if there is none.
    fn use_blocking(&mut self, call: &Given, plan: &Plan, role: Role, status: usize) {
        if call.spec.form != Form::Blocking || plan.lingers {
            return;
        }
        for (region, base) in plan.regions.iter().zip(bases(call, plan)).filter(|(region, _)| region.role == role) {
            let received = (region.is_room && status != 0).then(|| bytes_received(call.mpi, status)).flatten();
            let (footprint, received) = (&region.footprint, received.unwrap_or(0) as i64);
            if !region.is_room || received == footprint.bytes() {
                self.use_region(call.site, region, base);
            } else if footprint.is_contiguous() && (1..footprint.bytes()).contains(&received) {
                let blocks = record::blocks::Blocks::single(region.span(base).0 as i64, received);
                self.uses.iter_mut().for_each(|uses| uses.push(Use { blocks, site: call.site, writes: true }));
            }
        }
    }

    /// After a call that has written the address of the memory to its `baseptr`.
    fn note_allocation(&mut self, call: &Given) {
        // SAFETY: the call has succeeded, so the argument points to an address.
        let start: usize = unsafe { element(call.address(Name::Baseptr), 0) };
        self.allocations.insert(start, start.saturating_add(call.number(Name::Size) as usize));
    }

    /// MPI may unmap the block or keep it for the next caller, and the detector would see neither.
    fn give_back(&mut self, start: usize) {
        self.allocations.remove(&start).into_iter().for_each(|end| self.watcher.forget(start, end));
    }
}

fn communicates(spec: &Spec) -> bool {
    match spec.family {
        Family::Local => ["Pready", "Parrived", "Grequest_complete"].iter().any(|start| spec.stem.starts_with(start)),
        Family::Copy | Family::Init => false,
        _ => true,
    }
}

/// Whether the detector has to hear of a procedure's calls.
pub fn is_of_interest(spec: &Spec) -> bool {
    communicates(spec) || spec.family == Family::Copy || matches!(spec.stem, "Alloc_mem" | "Free_mem")
}

struct Watched<'a, 'h> {
    checked: Checked<'a, dyn Hook + 'h, ANY_PROCEDURE>,
    watcher: &'static dyn Watcher,
    call: MpiCall,
    /// False for a call that MPI or a tool makes within another.
    is_entered: bool,
    uses: Option<Vec<Use>>,
}

/// [`super::intercept`], with the detector around the checks.
///
/// # Safety
/// The same.
#[inline(never)]
pub unsafe fn intercept(
    watcher: &'static dyn Watcher,
    entry: Entry,
    frame: *const usize,
    hook: &mut dyn Hook,
    words: &[i64],
) -> i32 {
    let (spec, mut room) = (&super::SPECS[entry.index()], Room::new());
    let keeps_memory = spec.form != Form::Blocking || matches!(spec.family, Family::Start | Family::WindowMemory);
    let call = MpiCall { frame, site: 0, communicates: communicates(spec), keeps_memory, is_nested: false };
    let checked = Checked::new(entry, hook, words, &mut room);
    let mut watched = Watched { checked, watcher, call, is_entered: false, uses: None };
    // SAFETY: by this function's contract. The status is the program's, or room that outlives the call.
    unsafe {
        let code = visit::intercept(entry, frame, &mut watched, &|watched| {
            if watched.is_entered {
                watcher.depart(watched.call, watched.uses.as_deref().unwrap_or_default());
                watched.uses.iter_mut().for_each(Vec::clear);
            }
            forward::forward(entry.next(), spec, words, watched.checked.status)
        });
        // Last, since it may replace the wrapper's return address, by which the probe knows that a call still runs.
        if watched.is_entered {
            watcher.leave(watched.call, watched.uses.as_deref().unwrap_or_default());
        }
        code
    }
}

impl Watched<'_, '_> {
    /// Only for the hook's methods that run under the recorder's lock.
    fn with_checker(&mut self, work: impl FnOnce(&mut Self, &mut Checker)) {
        // SAFETY: the recorder's lock guards the checker, and `work` does not reach it by another way.
        self.checked.checker.inspect(|checker| work(self, unsafe { &mut *checker.get() }));
    }

    fn with_watch(&mut self, work: impl FnOnce(&mut Self, &mut Watch)) {
        self.with_checker(|this, checker| checker.watch.as_mut().map_or((), |watch| work(this, watch)));
    }
}

impl Hook for Watched<'_, '_> {
    fn prepare(&mut self, mpi: &Mpi) {
        self.is_entered = true;
        // SAFETY: the hook does not outlive its wrapper.
        self.uses = unsafe { self.watcher.enter(self.call.frame) }.then(Vec::new);
        self.checked.prepare(mpi);
    }

    fn before(&mut self, recording: &mut Call) -> Wait {
        let call = self.checked.given(recording.mpi, recording.site);
        self.with_checker(|_, checker| checker.log_window_accesses(&call, recording));
        self.with_watch(|this, watch| watch.uses = this.uses.take());
        let wait = self.checked.before(recording);
        self.with_checker(|this, checker| {
            if this.checked.room.progress.plan.is_some() {
                checker.lend_partitions(&call, &this.checked.room.progress.handles);
                checker.memory.place_all(recording);
            }
        });
        (self.call.site, self.call.is_nested) = (call.site, self.checked.is_nested);
        self.call.keeps_memory |= call.spec.changes_handles && call.has(Name::Win);
        self.with_watch(|this, watch| {
            if let Some(plan) = &this.checked.room.progress.plan {
                this.call.keeps_memory |= plan.lingers;
                watch.use_blocking(&call, plan, Role::Read, 0);
            }
            match call.spec.stem {
                "Free_mem" => watch.give_back(call.address(Name::Base)),
                "Finalize" => (0..watch.flights).for_each(|flight| watch.watcher.take_back(flight)),
                _ => {}
            }
            // Another thread's flush may complete the same access, and return first.
            this.uses = watch.uses.take().map(|uses| if call.spec.family == Family::Epoch { Vec::new() } else { uses });
        });
        wait
    }

    fn inspect(&mut self, mpi: &Mpi) {
        self.checked.inspect(mpi);
    }

    fn after(&mut self, recording: &mut Call, succeeded: bool) {
        let call = self.checked.given(recording.mpi, recording.site);
        self.with_watch(|this, watch| {
            watch.uses = this.uses.take();
            let status = Some(this.checked.status).filter(|&status| status != call.mpi.abi.status_ignore);
            if let Some(plan) = this.checked.room.progress.plan.as_ref().filter(|_| succeeded) {
                watch.use_blocking(&call, plan, Role::Written, status.unwrap_or(0));
            }
        });
        self.checked.after(recording, succeeded);
        self.with_checker(|_, checker| checker.follow_partitions(&call, succeeded));
        self.with_watch(|this, watch| {
            this.uses = watch.uses.take();
            if succeeded && call.has(Name::Baseptr) {
                watch.note_allocation(&call);
            }
        });
    }

    fn is_idle(&self) -> bool {
        self.checked.is_idle()
    }
}
