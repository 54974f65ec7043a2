//! The program's own use of MPI_T: what it writes, and what it carries across the gap between an `MPI_T_finalize`
//! that ends MPI_T and the start of MPI.
//!
//! Most of it happens before there is a recording, and a process may never start MPI. So calls are kept here with
//! their paths, and become sites only for a fault.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use record::node::Run;

use crate::check::{self, Earlier, Stale};
use crate::entry::Entry;
use crate::library::element;
use crate::lifecycle;
use crate::visit::query;

const FRAMES: usize = 20;

/// What a call is given or returns, and later calls name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    ControlIndex(i32),
    PerformanceIndex(i32),
    ControlHandle(usize),
    PerformanceHandle(usize),
    Session(usize),
}

/// What a procedure does. A `usize` that is no handle is the address of a result.
#[derive(Clone, Copy)]
pub enum Effect {
    /// With the address of the thread level.
    Opens(usize),
    Closes,
    FindsControl(usize),
    FindsPerformance(usize),
    /// The program learns anew what the index stands for.
    Describes(Thing),
    MakesControlHandle(i32, usize),
    MakesPerformanceHandle(usize),
    MakesSession(usize),
    Writes(usize),
    None,
}

struct Origin {
    call: Arc<Earlier>,
    /// The `MPI_T_finalize` that it has outlived.
    gap: Option<Arc<Earlier>>,
    /// Of a control variable's handle.
    index: Option<i32>,
}

struct Written {
    origin: Origin,
    /// Before the program first wrote it.
    usual: Option<String>,
    value: String,
}

struct Usage {
    opened: u32,
    has_mpi_started: bool,
    /// The latest `MPI_T_finalize` that has ended MPI_T before MPI started.
    gap: Option<Arc<Earlier>>,
    things: BTreeMap<Thing, Origin>,
    written: BTreeMap<String, Written>,
}

static USAGE: Mutex<Usage> = Mutex::new(Usage {
    opened: 0,
    has_mpi_started: false,
    gap: None,
    things: BTreeMap::new(),
    written: BTreeMap::new(),
});

/// Never held while MPI is called.
fn usage() -> MutexGuard<'static, Usage> {
    USAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn has_written(name: &str) -> bool {
    usage().written.contains_key(name)
}

/// A value from before the gap is left out: what became of it is not known.
pub fn written() -> Vec<(String, String)> {
    let usage = usage();
    let kept = usage.written.iter().filter(|(_, written)| written.origin.gap.is_none());
    kept.map(|(name, written)| (name.clone(), written.value.clone())).collect()
}

/// No gap opens from now on.
pub fn mpi_starts() {
    usage().has_mpi_started = true;
}

pub fn gap() -> Option<Arc<Earlier>> {
    usage().gap.clone()
}

/// The values that MPI is about to start with, or without.
pub fn values_across_gap() -> Option<Stale> {
    let usage = usage();
    let is_changed = |written: &Written| written.usual.as_ref() != Some(&written.value);
    let mut all = usage.written.iter().filter(|(_, written)| written.origin.gap.is_some() && is_changed(written));
    let (name, first) = all.next()?;
    let others = match all.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(Stale {
        message: format!(
            "may start without {name}={}{others}: MPI_T was finalized after the write, which need not outlive that",
            first.value
        ),
        is_certain: false,
        origin: (first.origin.call.clone(), "written here"),
        gap: first.origin.gap.clone()?,
    })
}

fn stale(things: &[Thing]) -> Option<Stale> {
    let usage = usage();
    things.iter().find_map(|thing| {
        let origin = usage.things.get(thing)?;
        let gap = origin.gap.clone()?;
        let (what, is_certain) = match thing {
            Thing::ControlIndex(index) | Thing::PerformanceIndex(index) => (format!("the index {index}"), false),
            Thing::Session(_) => ("a session".into(), true),
            _ => ("a handle".into(), true),
        };
        let since =
            if is_certain { "which ended its life" } else { "and it may now stand for another variable, or none" };
        let message = format!("is given {what} from before MPI_T_finalize, {since}");
        Some(Stale { message, is_certain, origin: (origin.call.clone(), "it comes from here"), gap })
    })
}

/// The name and the value of the control variable behind a handle of the program's.
fn value_behind(handle: usize) -> Option<(String, String)> {
    let index = usage().things.get(&Thing::ControlHandle(handle)).filter(|origin| origin.gap.is_none())?.index?;
    let interface = super::interface()?;
    let variable = interface.control_variable(index)?.variable;
    Some((variable.name.clone(), interface.read(&variable).ok()?))
}

/// The handle that a procedure is to free.
///
/// # Safety
/// The address must be null or that of a handle.
pub unsafe fn behind(address: usize) -> usize {
    // SAFETY: by the contract above.
    if address == 0 { 0 } else { unsafe { element(address, 0) } }
}

/// A call of MPI_T that is `given` these things.
///
/// # Safety
/// `frame` must be the frame of the calling wrapper, and `effect` must come from its arguments.
#[inline(never)]
pub unsafe fn intercept(
    entry: Entry,
    frame: *const usize,
    given: &[Thing],
    effect: Effect,
    forward: &dyn Fn() -> i32,
) -> i32 {
    if Run::from_environment().is_none() {
        return forward();
    }
    if let Effect::Opens(provided) = effect
        && let Some(level) = super::hold().filter(|_| provided != 0)
    {
        // SAFETY: it is room for the result, which Open MPI writes only for the first caller: here the probe.
        unsafe { std::ptr::with_exposed_provenance_mut::<i32>(provided).write(level) };
    }
    let checks = check::is_wanted();
    // A fault starts the recording, which a mere suspicion must not: the process may never become a rank.
    let fault = checks.then(|| stale(given)).flatten().filter(|it| it.is_certain || lifecycle::probe().is_some());
    let before = if let Effect::Writes(handle) = effect { value_behind(handle) } else { None };
    // SAFETY: the contracts are the same.
    let code = unsafe {
        match fault {
            Some(fault) => check::intercept_stale(entry, frame, fault, forward),
            None => query(entry, frame, &forward),
        }
    };
    if code == 0 && !matches!(effect, Effect::None) {
        let is_before_mpi = checks && !usage().has_mpi_started;
        let returns = if is_before_mpi {
            // SAFETY: by this function's contract.
            unsafe { stacks::call_path(frame, FRAMES, FRAMES) }.returns.to_vec()
        } else {
            Vec::new()
        };
        // SAFETY: the call has succeeded.
        unsafe { apply(effect, Arc::new(Earlier { entry, returns }), before) };
    }
    code
}

/// # Safety
/// MPI_T must have written the effect's results.
unsafe fn apply(effect: Effect, call: Arc<Earlier>, before: Option<(String, String)>) {
    let origin = |index| Origin { call: call.clone(), gap: None, index };
    // SAFETY: by the contract above.
    let (int, word) = (|at| unsafe { element::<i32>(at, 0) }, |at| unsafe { element::<usize>(at, 0) });
    let (thing, index) = match effect {
        Effect::Opens(_) => return usage().opened += 1,
        Effect::Closes => return usage().close(&call),
        Effect::Writes(handle) => {
            if let Some((name, value)) = value_behind(handle) {
                let mut usage = usage();
                let usual = usage.written.remove(&name).map_or(before.map(|(_, value)| value), |old| old.usual);
                usage.written.insert(name, Written { origin: origin(None), usual, value });
                drop(usage);
                lifecycle::renew_control_variables();
            }
            return;
        }
        Effect::FindsControl(at) => (Thing::ControlIndex(int(at)), None),
        Effect::FindsPerformance(at) => (Thing::PerformanceIndex(int(at)), None),
        Effect::Describes(thing) => (thing, None),
        Effect::MakesControlHandle(index, at) => (Thing::ControlHandle(word(at)), Some(index)),
        Effect::MakesPerformanceHandle(at) => (Thing::PerformanceHandle(word(at)), None),
        Effect::MakesSession(at) => (Thing::Session(word(at)), None),
        Effect::None => return,
    };
    // A handle that was freed stays until its address is used again, so these do not grow without bound.
    usage().things.insert(thing, origin(index));
}

impl Usage {
    fn close(&mut self, call: &Arc<Earlier>) {
        self.opened = self.opened.saturating_sub(1);
        if self.opened == 0 && !self.has_mpi_started {
            self.gap = Some(call.clone());
            for origin in self.things.values_mut().chain(self.written.values_mut().map(|written| &mut written.origin)) {
                origin.gap.get_or_insert_with(|| call.clone());
            }
        }
    }
}
