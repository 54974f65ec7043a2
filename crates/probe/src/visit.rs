//! One call's way through the probe: record, forward, record.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use mpi_api::modules::Owner;
use record::trace::Departure;
use record::{Gap, Wait};
use stacks::python::Lines;

use crate::entry::{Entry, Nesting};
use crate::hooks::Query;
use crate::library::{Mpi, element};
use crate::recorder::{Call, Recorder};
use crate::thread::{NO_THREAD_SLOT, Outer, Thread, USUAL_SLOT, stop_recording};
use crate::{debugging, loader};

/// Queries made before MPI has started, when there is no segment to count them in.
pub static EARLY_QUERIES: AtomicUsize = AtomicUsize::new(0);

/// What one kind of MPI call records. A hook is built from the arguments of the call in progress,
/// and only by its wrapper: so its pointers are valid as far as the MPI standard demands.
pub trait Hook {
    /// Asks MPI what `before` needs. Only here and in `inspect` is the recorder's lock not held.
    fn prepare(&mut self, _mpi: &Mpi) {}

    /// Returns what the call waits for.
    fn before(&mut self, call: &mut Call) -> Wait;

    /// Reads the results of a call that succeeded.
    fn inspect(&mut self, _mpi: &Mpi) {}

    fn after(&mut self, _call: &mut Call, _succeeded: bool) {}

    /// What to pass as the call's status argument, if the hook has a say in that.
    fn status(&self) -> Option<usize> {
        None
    }

    /// Whether the call, as far as is known by now, changes nothing: a query, or a poll that has not succeeded.
    fn is_idle(&self) -> bool {
        false
    }

    /// Whether the call says nothing of which threads use MPI.
    fn is_allowed_anywhere(&self) -> bool {
        false
    }
}

/// The way of nearly all calls, for a thread that [`Thread::idle_owner`] has given. It is copied into each
/// hot wrapper, where the compiler keeps the hook in registers as long as nothing takes its address.
///
/// # Safety
/// `frame` must be the frame of the calling wrapper.
#[inline(always)]
pub unsafe fn intercept_usual<H: Hook>(
    thread: &'static Thread,
    standing: Standing,
    entry: Entry,
    frame: *const usize,
    hook: &mut H,
    forward: impl FnOnce(&mut H) -> i32,
) -> i32 {
    // SAFETY: the contracts are the same.
    unsafe { record(thread, USUAL_SLOT, Outer::of(frame, entry), None, standing, hook, forward) }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// A binding makes the call for itself.
    Uncounted,
    Counted,
    Traced,
}

/// The way of any call: from any thread, from Python, or from within another call.
///
/// # Safety
/// `frame` must be the frame of the calling wrapper.
#[inline(never)]
pub unsafe fn intercept<H: Hook>(
    entry: Entry,
    frame: *const usize,
    hook: &mut H,
    forward: &dyn Fn(&mut H) -> i32,
) -> i32 {
    // SAFETY: by this function's contract.
    let here = unsafe { Outer::of(frame, entry) };
    let Some(thread) = Thread::current() else { return forward(hook) };
    let is_nested = thread.outer.get().frame != 0;
    // Ahead of the visit: asking Python may collect garbage, whose destructors call MPI.
    let lines = if thread.probe().python && !is_nested { python_lines(here.return_address) } else { None };
    let mut _interruption = None;
    if is_nested || thread.slot.get() == NO_THREAD_SLOT {
        let Some(interruption) = admit(thread, here.frame, here.return_address, entry) else { return forward(hook) };
        _interruption = Some(interruption);
    }
    let standing = match thread.probe().pages {
        _ if crate::bindings::is_own_call(entry, here.return_address) => Standing::Uncounted,
        Some(_) => Standing::Traced,
        None => Standing::Counted,
    };
    let forward = |hook: &mut H| {
        if debugging::holds() {
            debugging::before_call(entry);
        }
        forward(hook)
    };
    // SAFETY: by this function's contract.
    let code = unsafe { record(thread, thread.slot.get(), here, lines.as_ref(), standing, hook, forward) };
    if debugging::holds() {
        debugging::after_call(&thread.probe().mpi, entry, code);
    }
    code
}

/// # Safety
/// `here` must be the frame of the calling wrapper.
#[inline(always)]
unsafe fn record<H: Hook>(
    thread: &'static Thread,
    slot: usize,
    here: Outer,
    lines: Option<&Lines>,
    standing: Standing,
    hook: &mut H,
    forward: impl FnOnce(&mut H) -> i32,
) -> i32 {
    let visit = Visit::begin(thread, here);
    guarded(thread, || hook.prepare(&thread.probe().mpi));
    let (mut site, mut wait, mut is_traced) = (0, Wait::Outside, standing == Standing::Traced);
    with_recorder(
        thread,
        !hook.is_idle(),
        #[inline(always)]
        |recorder, mpi| {
            // SAFETY: by this function's contract.
            site = unsafe { recorder.site(here) };
            if let Some(lines) = lines {
                site = recorder.python_site(site, here.entry, lines);
            }
            is_traced = is_traced && (slot == USUAL_SLOT || recorder.traces(slot));
            let mut call = recorder.enter(mpi, slot, site, standing != Standing::Uncounted);
            call.is_traced = is_traced;
            if slot != USUAL_SLOT && !hook.is_allowed_anywhere() {
                call.thread_slot().only_asks = 0;
            }
            call.trace_entry(hook.is_idle());
            wait = hook.before(&mut call);
            call.thread_slot().wait = wait as u8;
            call.trace(
                #[inline(always)]
                |pen| pen.publish(),
            );
        },
    );

    let code = forward(hook);

    if code == 0 {
        guarded(thread, || hook.inspect(&thread.probe().mpi));
    }
    with_recorder(
        thread,
        !hook.is_idle(),
        #[inline(always)]
        |recorder, mpi| {
            let mut call = recorder.resume(mpi, slot, site);
            call.is_traced = is_traced;
            hook.after(&mut call, code == 0);
            call.trace_exit(match wait {
                _ if !hook.is_idle() => Departure::Acted,
                Wait::Poll => Departure::PolledInVain,
                _ => Departure::Asked,
            });
            call.leave();
        },
    );
    visit.end();
    code
}

/// Counts a call that takes no lock, unless MPI or a tool makes it from within another. A trace has it in full.
///
/// # Safety
/// `frame` must be the frame of the calling wrapper.
#[inline(always)]
pub unsafe fn query<T: Copy + Default>(entry: Entry, frame: *const usize, forward: &impl Fn() -> T) -> T {
    let Some(thread) = Thread::current() else {
        EARLY_QUERIES.fetch_add(1, Ordering::Relaxed);
        return forward();
    };
    if thread.outer.get().frame == 0 {
        let segment = thread.probe().segment;
        if thread.probe().pages.is_some() {
            let result = Cell::default();
            let forward = |_: &mut Query| {
                result.set(forward());
                0
            };
            // SAFETY: the contracts are the same.
            unsafe { intercept(entry, frame, &mut Query, &forward) };
            return result.get();
        }
        if Thread::is_owner() {
            segment.own_queries.store(segment.own_queries.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        } else {
            segment.other_queries.fetch_add(1, Ordering::Relaxed);
        }
    }
    forward()
}

#[inline(always)]
pub fn with_recorder(thread: &Thread, changes: bool, work: impl FnOnce(&mut Recorder, &Mpi)) {
    let probe = thread.probe();
    let _held = thread.lock();
    // SAFETY: the lock is held, and a thread that holds it does not enter again.
    let recorder = unsafe { &mut *probe.recorder.get() };
    probe.segment.change_if(
        changes,
        #[inline(always)]
        || {
            guarded(
                thread,
                #[inline(always)]
                || work(recorder, &probe.mpi),
            )
        },
    );
}

/// A fault of the probe's ends the recording, not the job.
#[inline(always)]
fn guarded(thread: &Thread, work: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        give_up(thread);
    }
}

#[cold]
fn give_up(thread: &Thread) {
    thread.probe().segment.note_gap(Gap::Stopped);
    stop_recording();
}

#[inline(never)]
fn python_lines(return_address: usize) -> Option<Lines> {
    stacks::python::current_lines(loader::is_in(Owner::Mpi4py, return_address))
}

/// A recorded call in progress. Dropping it means that an exception has left the call.
struct Visit(&'static Thread);

impl Visit {
    #[inline(always)]
    fn begin(thread: &'static Thread, here: Outer) -> Self {
        thread.outer.set(here);
        Self(thread)
    }

    #[inline(always)]
    fn end(self) {
        std::mem::ManuallyDrop::new(self).0.leave_mpi();
    }
}

impl Drop for Visit {
    #[inline(always)]
    fn drop(&mut self) {
        abandon(self.0);
        self.0.leave_mpi();
    }
}

#[cold]
#[inline(never)]
fn abandon(thread: &Thread) {
    with_recorder(thread, true, |recorder, _| recorder.abandon(thread.slot.get()));
}

/// Holds the call from whose callback the present one was made, and its slot. Dropping it resumes that call.
struct Interruption(&'static Thread, Option<(Outer, usize)>);

impl Drop for Interruption {
    fn drop(&mut self) {
        let Self(thread, Some((outer, slot))) = *self else { return };
        with_recorder(thread, true, |recorder, _| recorder.release_thread(thread.slot.replace(slot)));
        thread.outer.set(outer);
    }
}

/// Finds a slot for a thread's first call, or for one made during another. `None` if it is not to be recorded.
#[inline(never)]
fn admit(thread: &'static Thread, frame: usize, return_address: usize, entry: Entry) -> Option<Interruption> {
    // Passed whole, it would live in memory, and the callers would stall on copying it.
    let here = Outer { frame, return_address, entry };
    let outer = thread.outer.get();
    let mut interrupted = None;
    if thread.is_recording() {
        return None;
    } else if outer.frame != 0 {
        // SAFETY: the address lies above the current frame, on the stack where the outer wrapper ran.
        let still_runs = || unsafe { element::<usize>(outer.frame, 1) } == outer.return_address;
        if here.frame >= outer.frame || !still_runs() {
            // Left by `longjmp`, or by a switch to another user-level thread.
            abandon(thread);
            thread.probe().segment.note_gap(Gap::Threads);
        } else if is_the_programs(outer, here) {
            interrupted = Some((outer, thread.slot.get()));
        } else {
            return None;
        }
    }
    if interrupted.is_some() || thread.slot.get() == NO_THREAD_SLOT {
        with_recorder(thread, true, |recorder, _| thread.slot.set(recorder.claim_thread(thread.slot.get())));
    }
    Some(Interruption(thread, interrupted))
}

/// Whether a call made during another is the program's own, from a callback, rather than MPI's or
/// a tool's way of carrying out the outer one.
fn is_the_programs(outer: Outer, inner: Outer) -> bool {
    let forwarded =
        inner.entry.index() == outer.entry.index() && inner.entry.is_profiling() && !outer.entry.is_profiling();
    !forwarded
        && (outer.entry.nesting() != Nesting::Plain || inner.entry.nesting() == Nesting::Ends)
        && !loader::is_in(Owner::Mpi, inner.return_address)
}
