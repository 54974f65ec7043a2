//! The probe's side of the link with the race detector, which is preloaded beside it under `races`.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use record::node::{Mode, RUN_ID_VARIABLE, Run, note_unobserved};
use record::races::{Detector, LINK_SYMBOL, Link, Probe};
use record::segment::OBSERVATION_BYTES;
use record::{Gap, Identity};

use crate::shared::{self, Shared};

static DETECTOR: OnceLock<&'static Detector> = OnceLock::new();
static DESTINATION: OnceLock<&'static Shared> = OnceLock::new();
/// What was published before the process was recorded. Its lock also lets one thread at a time append.
static EARLY: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// To be called as each module starts. The first call links the detector, before any constructor can start a thread.
pub fn catch_up() {
    unsafe extern "C" {
        static environ: *const *const libc::c_char;
    }
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    // SAFETY: it is only compared. A module that starts before the C library finds it null.
    let libc_has_started = || unsafe { !environ.is_null() };
    if let Some(detector) = DETECTOR.get() {
        (detector.catch_up)();
    } else if libc_has_started()
        && !HAS_TRIED.swap(true, Ordering::Relaxed)
        && std::env::var(RUN_ID_VARIABLE).is_ok_and(|id| Mode::of(&id) == Mode::Races)
    {
        let _ = catch_unwind(link);
    }
}

fn link() -> Option<()> {
    static PROBE: Probe = Probe { observe, publish };
    // The program may clear its environment before it starts a thread.
    Run::from_environment()?;
    // SAFETY: the loader is starting a module, and so unloads none.
    let Some(address) = stacks::loaded_images().iter().find_map(|image| unsafe { image.function(LINK_SYMBOL) }) else {
        note_unobserved("a process was not checked for races: the detector's library is missing from its LD_PRELOAD");
        return None;
    };
    // SAFETY: the symbol has this type in the detector, which comes from the same build.
    let detector = unsafe { std::mem::transmute::<usize, Link>(address) }(&PROBE)?;
    let mut copies = [0; 2];
    (detector.copies)(&mut copies);
    stacks::rewritten::declare(copies[0]..copies[1], detector.original);
    stacks::sweep_with(detector.sweep);
    DETECTOR.set(detector).ok()
}

extern "C" fn observe() {
    // No `Once`: starting the observer's thread may lead back here.
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.load(Ordering::Relaxed) || HAS_BEGUN.swap(true, Ordering::Relaxed) {
        return;
    }
    let _ = catch_unwind(|| match shared::open(|| Identity { without_mpi: true, ..shared::identity() }) {
        Ok(Some(shared)) if shared.identity.without_mpi => {
            shared.start_observer();
            stacks::watch_signals();
        }
        Ok(_) => {}
        Err(reason) => note_unobserved(&reason),
    });
}

#[inline(always)]
pub fn watcher() -> Option<&'static dyn record::watcher::Watcher> {
    DETECTOR.get().map(|detector| detector.mpi)
}

/// From now on, observations go to the segment.
pub fn publish_to(shared: &'static Shared) {
    let Some(observations) = shared.mapping.observations() else { return };
    let mut early = EARLY.lock().unwrap_or_else(PoisonError::into_inner);
    observations.append(&std::mem::take(&mut *early));
    let _ = DESTINATION.set(shared);
}

/// # Safety
/// `bytes` must point at `length` bytes.
unsafe extern "C" fn publish(bytes: *const u8, length: usize) -> bool {
    // A forked child may have inherited the lock as held.
    if DESTINATION.get().is_some_and(|shared| !shared.is_own()) {
        return false;
    }
    // SAFETY: by the contract above.
    let encoded = unsafe { std::slice::from_raw_parts(bytes, length) };
    let mut early = EARLY.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(Shared { mapping, .. }) = DESTINATION.get() else {
        // Most of the room is kept for races, which need threads.
        let fits = early.len() + length <= OBSERVATION_BYTES / 4;
        early.extend(encoded.iter().filter(|_| fits));
        return fits;
    };
    let fits = mapping.observations().is_some_and(|observations| observations.append(encoded));
    if !fits {
        mapping.segment().note_gap(Gap::Observations);
    }
    fits
}
