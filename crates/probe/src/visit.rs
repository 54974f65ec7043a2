//! One call's way through the probe: record, forward, record.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use mpi_api::modules::{Owner, owner};
use record::{Gap, Wait};

use crate::entry::{Entry, Nesting};
use crate::library::{Mpi, element};
use crate::recorder::{Call, Recorder};
use crate::thread::{NO_THREAD_SLOT, Outer, Thread, stop_recording};
use crate::{lifecycle, loader};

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

    /// Whether the call, as far as is known by now, changes nothing: a query, or a poll that has not succeeded.
    fn is_idle(&self) -> bool {
        false
    }
}

/// # Safety
/// `frame` must be the frame of the calling wrapper.
#[inline(always)]
pub unsafe fn intercept<H: Hook + ?Sized>(
    entry: Entry,
    frame: *const usize,
    hook: &mut H,
    forward: impl FnOnce(&mut H) -> i32,
) -> i32 {
    // SAFETY: a frame record holds the return address in its second word.
    let here = Outer { frame: frame.expose_provenance(), return_address: unsafe { frame.add(1).read() }, entry };
    let Some(thread) = Thread::current() else { return forward(hook) };
    let probe = thread.probe();
    // Ahead of the visit: asking Python may collect garbage, whose destructors call MPI.
    let lines = if probe.python && thread.outer.get().frame == 0 { python_lines(here.return_address) } else { None };
    let Some(visit) = Visit::begin(thread, here) else { return forward(hook) };

    guarded(thread, || hook.prepare(&probe.mpi));
    let mut site = 0;
    with_recorder(
        thread,
        !hook.is_idle(),
        #[inline(always)]
        |recorder| {
            // SAFETY: by this function's contract.
            site = unsafe { recorder.site(here) };
            if let Some(lines) = &lines {
                site = recorder.python_site(site, entry, lines);
            }
            let mut call = recorder.enter(&probe.mpi, thread.slot.get(), site);
            call.thread_slot().wait = hook.before(&mut call) as u8;
        },
    );

    let code = forward(hook);

    if code == 0 {
        guarded(thread, || hook.inspect(&probe.mpi));
    }
    with_recorder(
        thread,
        !hook.is_idle(),
        #[inline(always)]
        |recorder| {
            let mut call = recorder.resume(&probe.mpi, thread.slot.get(), site);
            hook.after(&mut call, code == 0);
            call.leave();
        },
    );
    visit.end();
    code
}

/// [`intercept`] without a copy in every wrapper.
///
/// # Safety
/// As for [`intercept`].
#[inline(never)]
pub unsafe fn intercept_compactly(
    entry: Entry,
    frame: *const usize,
    hook: &mut dyn Hook,
    forward: &dyn Fn() -> i32,
) -> i32 {
    // SAFETY: the contracts are the same.
    unsafe { intercept(entry, frame, hook, |_| forward()) }
}

/// Counts a call that takes no lock, unless MPI or a tool makes it from within another.
#[inline(always)]
pub fn query<T>(forward: impl FnOnce() -> T) -> T {
    let Some(thread) = Thread::current() else {
        EARLY_QUERIES.fetch_add(1, Ordering::Relaxed);
        return forward();
    };
    if thread.outer.get().frame == 0 {
        let segment = thread.probe().segment;
        if Thread::is_owner() {
            segment.own_queries.store(segment.own_queries.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        } else {
            segment.other_queries.fetch_add(1, Ordering::Relaxed);
        }
    }
    forward()
}

#[inline(always)]
pub fn with_recorder(thread: &Thread, changes: bool, work: impl FnOnce(&mut Recorder)) {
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
                || work(recorder),
            )
        },
    );
}

/// A fault of the probe's ends the recording, not the job.
#[inline(always)]
fn guarded(thread: &Thread, work: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        thread.probe().segment.note_gap(Gap::Stopped);
        stop_recording();
    }
}

#[inline(never)]
fn python_lines(return_address: usize) -> Option<Box<stacks::python::Lines>> {
    stacks::python::current_lines(lifecycle::is_mpi4py(return_address)).map(Box::new)
}

/// A recorded call in progress. Dropping it means that an exception has left the call.
struct Visit {
    thread: &'static Thread,
    /// The call from whose callback this one was made, and its slot.
    interrupted: Option<Box<(Outer, usize)>>,
}

impl Visit {
    #[inline(always)]
    fn begin(thread: &'static Thread, here: Outer) -> Option<Self> {
        if thread.outer.get().frame != 0 || thread.slot.get() == NO_THREAD_SLOT {
            return Self::begin_unusually(thread, here);
        }
        thread.outer.set(here);
        Some(Self { thread, interrupted: None })
    }

    #[inline(never)]
    fn begin_unusually(thread: &'static Thread, here: Outer) -> Option<Self> {
        let outer = thread.outer.get();
        let mut interrupted = None;
        if thread.is_recording() {
            return None;
        } else if outer.frame != 0 {
            // SAFETY: the address lies above the current frame, on the stack where the outer wrapper ran.
            let still_runs = || unsafe { element::<usize>(outer.frame, 1) } == outer.return_address;
            if here.frame >= outer.frame || !still_runs() {
                // Left by `longjmp`, or by a switch to another user-level thread.
                with_recorder(thread, true, |recorder| recorder.abandon(thread.slot.get()));
                thread.probe().segment.note_gap(Gap::Threads);
            } else if is_the_programs(outer, here) {
                interrupted = Some(Box::new((outer, thread.slot.get())));
            } else {
                return None;
            }
        }
        if interrupted.is_some() || thread.slot.get() == NO_THREAD_SLOT {
            with_recorder(thread, true, |recorder| thread.slot.set(recorder.claim_thread(thread.slot.get())));
        }
        thread.outer.set(here);
        Some(Self { thread, interrupted })
    }

    #[inline(always)]
    fn end(self) {
        std::mem::ManuallyDrop::new(self).restore();
    }

    #[inline(always)]
    fn restore(&mut self) {
        match self.interrupted.take() {
            None => self.thread.outer.set(Outer { frame: 0, ..self.thread.outer.get() }),
            Some(interrupted) => resume_interrupted(self.thread, *interrupted),
        }
    }
}

impl Drop for Visit {
    #[cold]
    fn drop(&mut self) {
        with_recorder(self.thread, true, |recorder| recorder.abandon(self.thread.slot.get()));
        self.restore();
    }
}

#[cold]
fn resume_interrupted(thread: &Thread, (outer, slot): (Outer, usize)) {
    with_recorder(thread, true, |recorder| recorder.release_thread(thread.slot.replace(slot)));
    thread.outer.set(outer);
}

/// Whether a call made during another is the program's own, from a callback, rather than MPI's or
/// a tool's way of carrying out the outer one.
fn is_the_programs(outer: Outer, inner: Outer) -> bool {
    let forwarded =
        inner.entry.index() == outer.entry.index() && inner.entry.is_profiling() && !outer.entry.is_profiling();
    !forwarded
        && (outer.entry.nesting() != Nesting::Plain || inner.entry.nesting() == Nesting::Ends)
        && owner(&loader::module_name(inner.return_address)) != Owner::Mpi
}
