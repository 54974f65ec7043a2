//! Each thread's state, and the lock on the recorder.
//!
//! Most programs call MPI from one thread. That thread owns the recorder and takes it with plain
//! stores. The first other thread to come ends this for good, and from then on all use a mutex.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::entry::Entry;
use crate::lifecycle::{self, Probe};

/// The owner's thread pointer, or 0.
static OWNER: AtomicUsize = AtomicUsize::new(0);
/// The state of the thread that is or was the owner: at a fixed address, unlike a thread-local.
static OWNER_STATE: OwnerState = OwnerState(Thread::new());
/// Holds whether the owner has been dispossessed.
static SHARED: Mutex<bool> = Mutex::new(false);
static STOPPED: AtomicBool = AtomicBool::new(false);

const NOT_HELD: u8 = 0;
const HELD_AS_OWNER: u8 = 1;
const HELD_BY_MUTEX: u8 = 2;
pub const NO_THREAD_SLOT: usize = usize::MAX;
/// The slot of the first thread to call MPI.
pub const USUAL_SLOT: usize = 0;

/// The MPI call that a thread is in.
#[derive(Clone, Copy, Default)]
pub struct Outer {
    /// The wrapper's frame, or 0 outside MPI.
    pub frame: usize,
    pub return_address: usize,
    pub entry: Entry,
}

impl Outer {
    /// # Safety
    /// `frame` must be a live frame record.
    #[inline(always)]
    pub unsafe fn of(frame: *const usize, entry: Entry) -> Self {
        // SAFETY: a frame record holds the return address in its second word.
        Self { frame: frame.expose_provenance(), return_address: unsafe { frame.add(1).read() }, entry }
    }
}

pub struct Thread {
    holds: AtomicU8,
    /// Kept here, so that the owner's [`Held`] is no more than a pointer.
    guard: Cell<Option<ManuallyDrop<MutexGuard<'static, bool>>>>,
    pub outer: Cell<Outer>,
    /// Its slot in the segment's table of threads.
    pub slot: Cell<usize>,
}

struct OwnerState(Thread);

// SAFETY: other threads than its own read only `holds`, which is atomic.
unsafe impl Sync for OwnerState {}

// Without destructors they stay usable in `atexit` handlers, where programs finalize MPI.
thread_local! {
    static OWN_STATE: Thread = const { Thread::new() };
    /// `OWN_STATE` or `OWNER_STATE`, from the thread's first call on.
    static STATE: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

/// Holds the recorder until dropped.
pub struct Held<'a>(&'a Thread);

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.holds.load(Ordering::Relaxed) == HELD_BY_MUTEX {
            self.0.unlock_shared();
        }
        self.0.holds.store(NOT_HELD, Ordering::Release);
    }
}

impl Thread {
    const fn new() -> Self {
        Self {
            holds: AtomicU8::new(NOT_HELD),
            guard: Cell::new(None),
            outer: Cell::new(Outer { frame: 0, return_address: 0, entry: Entry(0) }),
            slot: Cell::new(NO_THREAD_SLOT),
        }
    }

    #[inline(always)]
    pub fn is_owner() -> bool {
        stacks::thread_pointer() == OWNER.load(Ordering::Relaxed)
    }

    /// The calling thread's state, if the probe records. `Thread` is not `Sync`, so it stays there.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        if Self::is_owner() { Some(&OWNER_STATE.0) } else { Self::look_up() }
    }

    /// The calling thread's state, if it owns the recorder, is outside MPI and has no Python lines or checks to see to.
    #[inline(always)]
    pub fn usual() -> Option<&'static Self> {
        if let Some(thread) = Self::idle_owner().filter(|thread| thread.probe().is_plain) {
            return Some(thread);
        }
        unusual();
        None
    }

    /// The same under `trace`.
    #[inline(always)]
    pub fn usual_in_trace() -> Option<&'static Self> {
        Self::idle_owner().filter(|thread| thread.probe().is_plainly_traced)
    }

    /// The calling thread's state, if it owns the recorder and is outside MPI.
    #[inline(always)]
    pub fn idle_owner() -> Option<&'static Self> {
        let thread = &OWNER_STATE.0;
        (Self::is_owner() && thread.outer.get().frame == 0 && thread.slot.get() == USUAL_SLOT).then_some(thread)
    }

    #[inline(always)]
    pub fn leave_mpi(&self) {
        self.outer.set(Outer { frame: 0, ..self.outer.get() });
    }

    #[inline(never)]
    fn look_up() -> Option<&'static Self> {
        lifecycle::probe().filter(|_| !STOPPED.load(Ordering::Relaxed))?;
        // SAFETY: a thread-local without a destructor lives as long as its thread runs.
        Some(STATE.get().unwrap_or_else(|| adopt(unsafe { &*OWN_STATE.with(std::ptr::from_ref) })))
    }

    #[inline(always)]
    pub fn probe(&self) -> &'static Probe {
        // SAFETY: no thread is handed out before the probe is set up.
        unsafe { lifecycle::probe_unchecked() }
    }

    /// Whether a signal handler has interrupted this thread's own recording.
    pub fn is_recording(&self) -> bool {
        self.holds.load(Ordering::Relaxed) != NOT_HELD
    }

    #[inline(always)]
    pub fn lock(&self) -> Held<'_> {
        self.holds.store(HELD_AS_OWNER, Ordering::Relaxed);
        // The barrier in `dispossess` stands in for the processor's half of this fence.
        compiler_fence(Ordering::SeqCst);
        if !Self::is_owner() {
            self.lock_shared();
        }
        Held(self)
    }

    #[cold]
    #[inline(never)]
    fn lock_shared(&self) {
        self.holds.store(HELD_BY_MUTEX, Ordering::Release);
        let mut dispossessed = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut *dispossessed, true) {
            dispossess();
        }
        self.guard.set(Some(ManuallyDrop::new(dispossessed)));
    }

    #[cold]
    #[inline(never)]
    fn unlock_shared(&self) {
        drop(self.guard.take().map(ManuallyDrop::into_inner));
    }
}

/// Tells the compiler which way to favour.
#[cold]
fn unusual() {}

fn adopt(state: &'static Thread) -> &'static Thread {
    STATE.set(Some(state));
    call_at_thread_exit();
    state
}

/// Makes the calling thread the owner. The probe is set up, but no other thread can see it yet.
pub fn take_ownership() {
    adopt(&OWNER_STATE.0);
    OWNER.store(stacks::thread_pointer(), Ordering::Release);
}

/// From now on calls are only forwarded. Safe after `fork`.
pub fn stop_recording() {
    STOPPED.store(true, Ordering::Relaxed);
    OWNER.store(0, Ordering::Relaxed);
}

/// Waits until the owner has left the recorder and will take the mutex next time.
fn dispossess() {
    let was_owner = Thread::is_owner();
    OWNER.store(0, Ordering::SeqCst);
    // SAFETY: the call takes no pointer.
    if !was_owner && unsafe { libc::syscall(libc::SYS_membarrier, libc::MEMBARRIER_CMD_GLOBAL, 0, 0) } != 0 {
        // Where the kernel refuses the barrier, the owner's store is visible long before this ends.
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    while OWNER_STATE.0.holds.load(Ordering::Acquire) == HELD_AS_OWNER {
        std::thread::yield_now();
    }
}

fn call_at_thread_exit() {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: `key` is room for the result, and the probe is never unloaded.
        (unsafe { libc::pthread_key_create(&raw mut key, Some(thread_exits)) } == 0).then_some(key)
    };
    if let Some(key) = *KEY.get_or_init(create) {
        // SAFETY: the key exists; the value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

extern "C" fn thread_exits(_: *mut c_void) {
    let Some(thread) = Thread::current().filter(|thread| thread.slot.get() != NO_THREAD_SLOT) else { return };
    // An owner must step down: a later thread may get the same thread pointer.
    thread.lock_shared();
    thread.unlock_shared();
    crate::visit::with_recorder(thread, true, |recorder, _| {
        recorder.release_thread(thread.slot.replace(NO_THREAD_SLOT))
    });
}
