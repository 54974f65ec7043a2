//! The library that `mpiscope races` preloads beside the probe. It finds data races and lock faults.
//!
//! From a program's first parallel region or thread on, its threads run the rewriter's copies, which log runs of
//! accesses. Whenever a thread is about to order itself with another, the runs are [`examine`]d against the
//! [`history`]. [`hooks`] learn of such moments from the OpenMP runtimes and libc, and tell them to [`order`].
//!
//! Where it cannot know, it assumes an order: that may hide a race, but accuses nobody.
#![cfg(target_arch = "x86_64")]

mod allocator;
mod batch;
mod clock;
mod code;
mod examine;
mod history;
mod hooks;
mod locks;
mod modules;
mod mpi;
mod order;
mod paths;
mod report;
mod slots;
mod spin;
mod thread;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use record::races::{Blindness, Detector, Link, Probe};

static PROBE: OnceLock<&'static Probe> = OnceLock::new();
/// False in a forked child, and after a failure. Hooks then only forward, and copies log in vain.
static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

extern "C" fn switch_off() {
    IS_ON.store(false, Relaxed);
}

/// A failure ends the detection, says so, and lets the program go on.
#[inline(always)]
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|_| give_up("an internal error")).ok()
}

#[cold]
fn give_up(why: &str) {
    if IS_ON.swap(false, Relaxed) {
        report::uncovered(None, Blindness::Limit(format!("the search for races stopped at {why}")));
        record::node::note_unobserved(&format!("the search for races stopped at {why}"));
    }
}

extern "C" fn catch_up() {
    if is_on() {
        guarded(hooks::install);
    }
}

extern "C" fn sweep() {
    if is_on() {
        guarded(|| {
            examine::all_threads();
            locks::examine();
        });
    }
}

extern "C" fn copies(range: &mut [usize; 2]) {
    let copies = rewriter::copies();
    *range = [copies.start, copies.end];
}

extern "C" fn original(copy: usize) -> usize {
    rewriter::original(copy)
}

const _: Link = mpiscope_race_link;

#[unsafe(no_mangle)]
extern "C" fn mpiscope_race_link(probe: &'static Probe) -> Option<&'static Detector> {
    if modules::is_launcher() || PROBE.set(probe).is_err() {
        return None;
    }
    stacks::rewritten::declare(rewriter::copies(), original);
    stacks::heap::paths::find_stack();
    // SAFETY: the handler is a function of this library, which is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(switch_off)) };
    IS_ON.store(true, Relaxed);
    guarded(thread::adopt_first);
    catch_up();
    Some(&Detector { catch_up, sweep, copies, original, mpi: &mpi::Mpi })
}
