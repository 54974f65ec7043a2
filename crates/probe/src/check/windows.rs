//! Windows' memory, and the one-sided accesses to it.

use record::log::{Access, Action, Effect, Epoch};
use record::{FaultKind, Gravity, NO_SCOPE, ScopeId, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use super::Checker;
use super::buffers::{FlightId, Region, Role};
use super::data::Data;
use super::datatypes::Footprint;
use super::epochs::Epochs;
use super::log::Prepared;
use super::plan::Plan;
use super::progress::{Bases, Begun, bases};
use super::scopes::Scope;
use super::spec::{Given, Name};
use super::watch::Exposure;
use crate::library::element;
use crate::recorder::hash_bytes;

/// An access with more blocks is logged by its bounds.
const MOST_BLOCKS: i64 = 256;
/// The windows in whose memory other calls' buffers are looked for.
const WATCHED: usize = 16;

#[derive(Default)]
pub struct Windows {
    pub by_handle: FxHashMap<usize, Window>,
    memories: Vec<Memory>,
}

#[derive(Default)]
pub struct Window {
    pub scope: ScopeId,
    /// This process's.
    pub rank: u32,
    /// Where its memory begins, if MPI has allocated that.
    allocated: Option<usize>,
    pub epochs: Epochs,
    /// The origin buffers in flight, by target.
    pub flights: FxHashMap<u32, Vec<FlightId>>,
    /// The program's memory in it, by address.
    lent: FxHashMap<usize, FlightId>,
}

/// This rank's part of a window.
#[derive(Clone, Copy)]
struct Memory {
    scope: ScopeId,
    rank: u32,
    start: usize,
    end: usize,
}

impl Windows {
    #[inline]
    pub fn has_memory(&self) -> bool {
        !self.memories.is_empty()
    }
}

fn access(scope: ScopeId, target: u32, effect: Effect, displacement: i64, footprint: &Footprint) -> Access {
    let mut blocks: Vec<(i64, i64)> =
        footprint.blocks().take_while(|_| footprint.block_count() <= MOST_BLOCKS).collect();
    record::blocks::merge(&mut blocks);
    Access {
        scope,
        target,
        effect,
        epoch: Epoch::Local,
        displacement,
        bounds: footprint.bounds,
        blocks,
        fetches: false,
    }
}

impl Checker {
    /// The memory that `MPI_Win_create` or `MPI_Win_attach` is given.
    pub(super) fn plan_window(&mut self, call: &Given, plan: &mut Plan) -> Option<()> {
        let (unit, base, size) =
            (call.get(Name::DispUnit).unwrap_or(1), call.address(Name::Base), call.number(Name::Size));
        self.require(call, unit > 0, || format!("was given {unit} as `disp_unit`, which must be positive"))?;
        self.add_region(call, plan, Name::Base, Footprint::block(size), None, Role::Lent);
        plan.lingers = true;
        if !plan.regions.is_empty() && !self.buffers.may_be_on_device() && !is_mapped(base, size as usize) {
            let message = || format!("was given {size} bytes at {base:#x}, not all of which are the process's memory");
            self.faults.raise_error(FaultKind::WindowMemory, call.site, message);
        }
        Some(())
    }

    pub(super) fn add_window(&mut self, call: &Given, handle: usize, scope: &Scope) {
        let size = call.number(Name::Size) as usize;
        // SAFETY: MPI has written the address of the memory that it allocated there.
        let start = call.get(Name::Baseptr).map_or(call.address(Name::Base), |at| unsafe { element(at as usize, 0) });
        let allocated = call.has(Name::Baseptr).then_some(start);
        self.windows
            .by_handle
            .insert(handle, Window { scope: scope.id, rank: scope.rank, allocated, ..Window::default() });
        // Ranks that share memory order themselves in it, in ways that the log does not show.
        if call.spec.stem != "Win_allocate_shared" {
            self.watch_memory(handle, start as i64, size as i64, false);
        }
        if size > 0 && scope.id != NO_SCOPE && self.windows.memories.len() < WATCHED {
            self.windows.memories.push(Memory {
                scope: scope.id,
                rank: scope.rank,
                start,
                end: start.saturating_add(size),
            });
        }
    }

    fn watch_memory(&mut self, window: usize, start: i64, size: i64, is_attached: bool) {
        if let (Some(watch), Some(&Window { scope, rank, .. })) = (&mut self.watch, self.windows.by_handle.get(&window))
            && scope != NO_SCOPE
        {
            watch.expose(Exposure { window, scope, rank, start, end: start.saturating_add(size), is_attached });
        }
    }

    /// After `MPI_Win_attach` and `MPI_Win_detach`.
    #[inline(never)]
    pub(super) fn after_attaching(&mut self, call: &Given, flight: Option<FlightId>) {
        let start = call.address(Name::Base) as isize as i64;
        if let Some(scope) = self.scope(call).map(|scope| scope.id).filter(|&id| id != NO_SCOPE) {
            let attach = |size| Action::Attach { scope, start, end: start.saturating_add(size) };
            self.log.step(call.site, call.get(Name::Size).map_or(Action::Detach { scope, start }, attach));
        }
        match (call.get(Name::Size), call.handle(Name::Win)) {
            (Some(size), window) => self.watch_memory(window, start, size, true),
            (None, window) => self.watch.iter_mut().for_each(|watch| watch.detach(window, start)),
        }
        self.exchange_memory(call, flight);
    }

    /// After `MPI_Win_create`, `MPI_Win_attach` and `MPI_Win_detach`.
    #[inline(never)]
    pub(super) fn exchange_memory(&mut self, call: &Given, flight: Option<FlightId>) {
        let (window, base) = (self.windows.by_handle.get_mut(&call.handle(Name::Win)), call.address(Name::Base));
        let returned = match (window, flight) {
            (Some(window), Some(flight)) => window.lent.insert(base, flight),
            (Some(window), None) => window.lent.remove(&base),
            (None, _) => flight,
        };
        returned.into_iter().for_each(|flight| self.land(flight, Some(call.site)));
    }

    pub(super) fn remove_window(&mut self, site: u16, handle: usize) {
        let Some(window) = self.windows.by_handle.remove(&handle) else { return };
        self.watch.iter_mut().for_each(|watch| watch.remove_window(handle, window.allocated));
        self.windows.memories.retain(|memory| memory.scope != window.scope);
        window.flights.into_values().flatten().for_each(|flight| self.land(flight, None));
        window.lent.into_values().for_each(|flight| self.land(flight, Some(site)));
    }

    pub(super) fn plan_access(&mut self, call: &Given) -> Option<Plan> {
        let scope = self.scope_in_use(call);
        let mut plan = Plan { lingers: true, ..Plan::on(scope.as_deref()) };
        let typed = |name| call.either(&[name, Name::Datatype]);
        let target = self.data(call, Name::TargetCount, typed(Name::TargetDatatype))?;
        let operation = if call.has(Name::Op) { Some(self.operation(call, &target)?) } else { None };
        plan.is_void = call.int(Name::TargetRank) == call.mpi.abi.proc_null;
        if plan.is_void {
            return Some(plan);
        }
        let size = scope.as_ref().map_or(i32::MAX as u32, |scope| scope.size);
        let rank = self.rank(call, Name::TargetRank, call.number(Name::TargetRank), size)?;
        let (gets, only_fetches) = (call.spec.stem == "Get", operation == Some("MPI_NO_OP"));
        let sides = [
            (Name::OriginAddr, Name::OriginCount, Name::OriginDatatype, gets),
            (Name::CompareAddr, Name::Count, Name::Datatype, false),
            (Name::ResultAddr, Name::ResultCount, Name::ResultDatatype, true),
        ];
        for (buffer, count, datatype, fetches) in sides {
            if call.has(buffer) && (fetches || !only_fetches) {
                let own = self.data(call, count, typed(datatype))?;
                self.match_sides(call, buffer, &own, &target, fetches);
                self.add_data(call, &mut plan, buffer, &own, if fetches { Role::Written } else { Role::Read });
            }
        }
        let pattern = target.signature().pattern;
        let effect = match (call.spec.stem, operation) {
            ("Get", _) => Effect::Read,
            ("Put", _) => Effect::Write,
            _ if only_fetches => Effect::Accumulate { operation: 0, pattern },
            (stem, operation) => Effect::Accumulate {
                operation: (hash_bytes(operation.unwrap_or(stem).as_bytes()) as u32).max(1),
                pattern,
            },
        };
        let footprint = target.footprint();
        if !gets && !only_fetches && footprint.overlaps_itself() {
            let message = || "writes some bytes of the window twice: `target_datatype` overlaps itself".into();
            self.faults.raise_error(FaultKind::BufferOverlap, call.site, message);
        }
        let access = access(plan.scope, rank, effect, call.number(Name::TargetDisp), &footprint);
        let access = Access { fetches: gets || call.has(Name::ResultAddr), ..access };
        plan.access = (plan.scope != NO_SCOPE).then(|| Prepared::new(Action::Access(access.into())));
        Some(plan)
    }

    /// The two sides of an access follow the rules of a send and its receive.
    fn match_sides(&mut self, call: &Given, buffer: Name, own: &Data, target: &Data, fetches: bool) {
        let (sent, received) = if fetches { (target, own) } else { (own, target) };
        let (from, to) = (sent.signature(), received.signature());
        let describe = |data: &Data| match data.datatype.as_ref().and_then(|datatype| datatype.basic()) {
            Some(basic) => format!("{} {}", data.signature().bytes / u64::from(basic.size.max(1)), basic.name),
            None => format!("{} bytes of a derived datatype", data.signature().bytes),
        };
        let is_raw =
            |data: &Data| data.datatype.as_ref().and_then(|it| it.basic()).is_some_and(|it| it.name == "MPI_BYTE");
        let gravity = match (sent.datatype.as_ref(), received.datatype.as_ref()) {
            _ if [from.bytes, to.bytes].contains(&UNKNOWN_BYTES) || from.bytes == 0 => return,
            _ if from.bytes > to.bytes => Gravity::Certain,
            (Some(first), Some(second)) if first.differs_from(second, from.bytes) => {
                if is_raw(sent) || is_raw(received) { Gravity::Probable } else { Gravity::Certain }
            }
            _ => return,
        };
        self.faults.raise(FaultKind::AccessMismatch, gravity, call.site, |fault| {
            fault.message = format!(
                "describes `{}` as {}, but the target as {}",
                call.label(buffer),
                describe(own),
                describe(target)
            );
        });
    }

    #[inline(never)]
    pub(super) fn before_access(&mut self, call: &Given, plan: &Plan) {
        let Some(epoch) = (!plan.is_void).then(|| self.epoch_of_access(call)).flatten() else { return };
        if let Some(prepared) = &plan.access {
            self.log.access(call.site, prepared, epoch);
        }
        for (region, base) in plan.regions.iter().zip(bases(call, plan)) {
            self.touch_window(call.site, region, base, Some(plan.scope));
        }
    }

    #[inline(never)]
    pub(super) fn after_access(&mut self, call: &Given, begun: &mut Begun) {
        let Some(window) = self.windows.by_handle.get_mut(&call.handle(Name::Win)) else {
            return self.land_all(begun, None);
        };
        let flights = window.flights.entry(call.int(Name::TargetRank) as u32).or_default();
        // Their requests may have ended them.
        if flights.len() == flights.capacity() {
            flights.retain(|&flight| self.buffers.is_in_flight(flight));
            flights.reserve(flights.len());
        }
        flights.extend(begun.flights.iter().flatten());
    }

    /// Logs a message's use of a window's memory, at the one moment when it surely holds it.
    #[inline]
    pub(super) fn touch_windows(&mut self, site: u16, plan: &Plan, bases: &Bases, role: Role) {
        if self.windows.has_memory() && plan.is_message() {
            for (region, &base) in plan.regions.iter().zip(bases).filter(|(region, _)| region.role == role) {
                if let Some(Memory { scope, rank, .. }) = self.touch_window(site, region, base, None) {
                    self.log.step(site, Action::Flush { scope, target: rank as i32, locally: true });
                }
            }
        }
    }

    fn touch_window(&mut self, site: u16, region: &Region, base: usize, only: Option<ScopeId>) -> Option<Memory> {
        let (start, end) = region.span(base);
        let holds =
            |memory: &&Memory| memory.start <= start && end <= memory.end && only.is_none_or(|it| it == memory.scope);
        let memory = *self.windows.memories.iter().find(holds)?;
        let effect = if region.role == Role::Read { Effect::Read } else { Effect::Write };
        let displacement = base.wrapping_sub(memory.start) as isize as i64;
        self.log.step(
            site,
            Action::Access(access(memory.scope, memory.rank, effect, displacement, &region.footprint).into()),
        );
        Some(memory)
    }
}

/// It touches no page.
fn is_mapped(address: usize, bytes: usize) -> bool {
    // SAFETY: the call takes no pointer.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (start, length) =
        (std::ptr::without_provenance_mut(address / page * page), bytes.saturating_add(address % page));
    // SAFETY: an asynchronous `msync` only checks the range.
    let failed = unsafe { libc::msync(start, length, libc::MS_ASYNC) } != 0;
    !failed || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}
