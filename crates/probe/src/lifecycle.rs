//! Starting the probe, and the calls that begin and end a process's use of MPI.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::SystemTime;

use record::segment::{BridgeSlot, OperationSlot, ScopeSlot, Segment};
use record::trace::{Pages, Role};
use record::{BridgeKind, Identity, Phase, Place, ScopeKind, Wait};

use crate::library::{Group, Mpi, Shape};
use crate::recorder::{Call, Recorder, combine, hash_bytes};
use crate::visit::{EARLY_QUERIES, Hook};
use crate::{check, shared, thread, variables};

pub struct Probe {
    pub mpi: Mpi,
    pub segment: &'static Segment,
    /// Only under `trace`.
    pub pages: Option<&'static Pages>,
    pub python: bool,
    /// Calls need no Python lines, and no rank is held for a debugger.
    pub is_usual: bool,
    /// Calls need no Python lines, checks or trace; or only the trace.
    pub is_plain: bool,
    pub is_plainly_traced: bool,
    /// Guarded by the lock in [`thread`].
    pub recorder: UnsafeCell<Recorder>,
}

/// At a fixed address, so that the wrappers need no register for it. It is written once, by `set_up`.
static mut PROBE: MaybeUninit<Probe> = MaybeUninit::uninit();
static IS_SET_UP: AtomicBool = AtomicBool::new(false);

/// How the process uses MPI. Unlike the recorder it may be locked while MPI is being asked.
#[derive(Default)]
struct Standing {
    identity: Identity,
    world_is_open: bool,
    sessions: Vec<usize>,
}

static STANDING: Mutex<Option<Standing>> = Mutex::new(None);

fn standing() -> MutexGuard<'static, Option<Standing>> {
    STANDING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn probe() -> Option<&'static Probe> {
    // SAFETY: the flag is set after the probe is written.
    IS_SET_UP.load(Ordering::Acquire).then(|| unsafe { probe_unchecked() })
}

/// # Safety
/// The probe must have been set up.
#[inline(always)]
pub unsafe fn probe_unchecked() -> &'static Probe {
    // SAFETY: by the contract above.
    unsafe { &*(&raw const PROBE).cast() }
}

/// Nanoseconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

/// Sets the probe up, once, just before MPI starts.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let message = format!("mpiscope: recording has stopped in this process, which goes on: {panic}\n");
            let _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
        }));
        let _ = std::panic::catch_unwind(variables::hold);
        if let Ok(Err(reason)) = std::panic::catch_unwind(set_up) {
            record::node::note_unobserved(&reason);
        }
    });
}

fn set_up() -> Result<(), String> {
    let mpi = Mpi::detect()?;
    let Some(shared) = shared::open(|| as_rank(shared::identity(), &mpi))? else { return Ok(()) };
    let (segment, annex, pages) = (shared.mapping.segment(), shared.mapping.annex(), shared.mapping.pages());
    let mut identity = shared.identity.clone();
    if identity.without_mpi {
        identity = as_rank(identity, &mpi);
        segment.identity.write(&identity);
        stacks::unwatch_signals();
    }
    check::set_up(&mpi, segment, annex);
    crate::stage::set_up(shared.mapping.exchange());
    segment.other_queries.store(EARLY_QUERIES.load(Ordering::Relaxed), Ordering::Relaxed);
    *standing() = Some(Standing { identity, ..Standing::default() });

    // SAFETY: this is the only recorder, so it alone writes the tables.
    let recorder = UnsafeCell::new(unsafe { Recorder::new(segment, pages) });
    let python = stacks::python::is_loaded();
    let is_usual = !python && !crate::debugging::holds();
    let (is_plain, is_plainly_traced) = (is_usual && annex.is_none() && pages.is_none(), is_usual && pages.is_some());
    // SAFETY: this runs once, and nothing reads the probe before `IS_SET_UP` says so.
    unsafe {
        PROBE = MaybeUninit::new(Probe { mpi, segment, pages, python, is_usual, is_plain, is_plainly_traced, recorder })
    };
    shared.start_observer();
    thread::take_ownership();
    IS_SET_UP.store(true, Ordering::Release);
    Ok(())
}

/// The child shares the segment, which must keep describing its parent.
pub extern "C" fn forked() {
    thread::stop_recording();
    IS_SET_UP.store(false, Ordering::Relaxed);
    stacks::forked_child();
}

fn as_rank(alone: Identity, mpi: &Mpi) -> Identity {
    let launch = record::node::launch().unwrap_or(alone.launch);
    let settings = Some(record::node::settings().into());
    Identity { launch, library: mpi.library.clone(), without_mpi: false, settings, ..alone }
}

fn allowed_cpus() -> Vec<u32> {
    // SAFETY: zeros are an empty set, the call fills at most its size, and the indices lie within it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &raw mut set);
        (0..libc::CPU_SETSIZE as u32).filter(|&cpu| libc::CPU_ISSET(cpu as usize, &set)).collect()
    }
}

/// Open MPI picks its transport while it starts, and keeps only that one loaded.
fn loaded_fabric() -> Option<&'static str> {
    let paths = stacks::loaded_module_paths();
    let is_loaded = |part: &str| paths.iter().any(|path| path.to_string_lossy().contains(part));
    [("mca_pml_ucx", "ucx"), ("mca_pml_cm", "ofi")].into_iter().find(|(part, _)| is_loaded(part)).map(|(_, name)| name)
}

/// The group of all processes that the launcher started with this one, and an id for it.
pub fn world(mpi: &Mpi) -> Option<(Group, u64)> {
    let standing = standing();
    let standing = standing.as_ref()?;
    let group = match standing.world_is_open {
        true => Group::of_communicator(mpi.comm_world),
        false => Group::world_of_session(*standing.sessions.last()?),
    };
    Some((group?, world_id(&standing.identity)))
}

pub fn world_place() -> Option<Place> {
    standing().as_ref()?.identity.world
}

pub fn is_world_open() -> bool {
    standing().as_ref().is_some_and(|standing| standing.world_is_open)
}

/// Tells the agent of the values that have been written, if the process is recorded.
pub fn renew_control_variables() {
    let values = variables::control_variables();
    if let (Some(probe), Some(Standing { identity, .. })) = (probe(), &mut *standing())
        && identity.control_variables != values
    {
        identity.control_variables = values;
        probe.segment.identity.write(identity);
    }
}

fn world_id(identity: &Identity) -> u64 {
    combine(hash_bytes(identity.launch.job.as_bytes()), hash_bytes(identity.launch.world.as_bytes()))
}

/// `MPI_Init`, `MPI_Init_thread` and `MPI_Session_init`.
pub struct Init {
    session: Option<usize>,
    predefined: Vec<(usize, ScopeSlot)>,
}

impl Init {
    pub fn world() -> Self {
        Self { session: None, predefined: Vec::new() }
    }

    pub fn session(session: usize) -> Self {
        Self { session: Some(session), ..Self::world() }
    }

    fn open_world(&mut self, mpi: &Mpi, identity: &mut Identity) -> Option<()> {
        let Shape { rank, size, .. } = mpi.shape(mpi.comm_world)?;
        identity.world = Some(Place { rank, size });
        identity.thread_level = mpi.thread_level();
        let id = world_id(identity);
        let scope = |id, kind, rank, size| ScopeSlot { id, kind: kind as u8, rank, size, ..ScopeSlot::default() };
        self.predefined.push((mpi.comm_world, scope(id, ScopeKind::World, rank, size)));
        self.predefined.push((mpi.comm_self, scope(combine(id, !u64::from(rank)), ScopeKind::OwnProcess, 0, 1)));

        let parent = mpi.parent()?;
        let bridge = BridgeSlot { id, entered: identity.init_entered, ..BridgeSlot::default() };
        let mut to_parent = crate::hooks::bridged_scope(BridgeKind::Parent, mpi.shape(parent)?, bridge);
        to_parent.set_name(b"the communicator to the parent");
        self.predefined.push((parent, to_parent));
        Some(())
    }
}

impl Hook for Init {
    fn prepare(&mut self, _: &Mpi) {
        variables::usage::mpi_starts();
        renew_control_variables();
        stacks::init_begins();
    }

    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        Wait::Init
    }

    fn inspect(&mut self, mpi: &Mpi) {
        stacks::init_ends();
        let (Some(probe), Some(standing)) = (probe(), &mut *standing()) else { return };
        let identity = &mut standing.identity;
        if let Some(session) = self.session {
            // SAFETY: MPI has just written the handle there.
            let session = unsafe { mpi.handle_at(session, 0) };
            standing.sessions.push(session);
            identity.sessions = true;
            identity.world = identity.world.or_else(|| Group::world_of_session(session)?.own_place());
        } else {
            standing.world_is_open = true;
            self.open_world(mpi, identity);
        }
        identity.init_returned = now();
        identity.cpus = allowed_cpus();
        if let Some(fabric) = loaded_fabric() {
            identity.library.fabric = fabric.into();
        }
        identity.control_variables = variables::control_variables();
        probe.segment.identity.write(identity);
        variables::mpi_started(probe, identity.world.filter(|_| standing.world_is_open).map(|place| place.size));
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if succeeded {
            for (handle, scope) in &self.predefined {
                call.add_scope(*handle, *scope);
            }
            call.counters().phase = Phase::Running as u8;
            call.progress();
        }
    }
}

/// `MPI_Finalize` and `MPI_Session_finalize`.
pub struct Finalize {
    session: Option<usize>,
    is_last: bool,
}

impl Finalize {
    pub fn world() -> Self {
        Self { session: None, is_last: false }
    }

    pub fn session(session: usize) -> Self {
        Self { session: Some(session), is_last: false }
    }
}

impl Hook for Finalize {
    fn prepare(&mut self, mpi: &Mpi) {
        let Some(standing) = &mut *standing() else { return };
        match self.session {
            Some(0) => {}
            // SAFETY: the argument points to the session's handle.
            Some(session) => standing.sessions.retain(|&open| open != unsafe { mpi.handle_at(session, 0) }),
            None => standing.world_is_open = false,
        }
        self.is_last = !standing.world_is_open && standing.sessions.is_empty();
        if self.is_last {
            crate::recorder::pause_trace(false);
        }
        if self.is_last || self.session.is_none() {
            variables::stop_sampling();
        }
    }

    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        if self.session.is_none() {
            let (scope, peer, bytes) = (call.scope_slot(call.mpi.comm_world), record::NO_PEER, record::UNKNOWN_BYTES);
            call.trace_operation(Role::Collective, &OperationSlot { scope, peer, bytes, ..OperationSlot::default() });
        }
        if !self.is_last {
            return Wait::Opaque;
        }
        call.counters().phase = Phase::Finalizing as u8;
        Wait::Finalize
    }

    fn inspect(&mut self, _: &Mpi) {
        if self.is_last {
            stacks::mpi_finalized();
        }
    }

    fn after(&mut self, call: &mut Call, _: bool) {
        if self.is_last {
            call.counters().phase = Phase::Finalized as u8;
        }
        call.progress();
    }
}

/// `MPI_Abort`, with its code.
pub struct Abort(pub i32);

impl Hook for Abort {
    fn before(&mut self, call: &mut Call) -> Wait {
        call.log_plainly();
        let site = call.site;
        let counters = call.counters();
        (counters.abort_site, counters.abort_code, counters.abort_at) = (site, self.0, now());
        Wait::Local
    }
}
