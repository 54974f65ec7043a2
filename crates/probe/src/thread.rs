//! Each thread's state, and the lock on the recorder.
//!
//! Most programs call MPI from one thread. That thread owns the recorder and takes it with plain
//! stores. The first other thread to come ends this for good, and from then on all use a mutex.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::entry::Entry;
use crate::lifecycle::{self, Probe};

/// The owner's thread pointer, or 0.
static OWNER: AtomicUsize = AtomicUsize::new(0);
static OWNER_STATE: AtomicPtr<Thread> = AtomicPtr::new(std::ptr::null_mut());
/// Holds whether the owner has been dispossessed.
static SHARED: Mutex<bool> = Mutex::new(false);
static STOPPED: AtomicBool = AtomicBool::new(false);

const NOT_HELD: u8 = 0;
const HELD_AS_OWNER: u8 = 1;
const HELD_BY_MUTEX: u8 = 2;
pub const NO_THREAD_SLOT: usize = usize::MAX;

/// The MPI call that a thread is in.
#[derive(Clone, Copy, Default)]
pub struct Outer {
    /// The wrapper's frame, or 0 outside MPI.
    pub frame: usize,
    pub return_address: usize,
    pub entry: Entry,
}

pub struct Thread {
    probe: Cell<Option<&'static Probe>>,
    holds: AtomicU8,
    pub outer: Cell<Outer>,
    /// Its slot in the segment's table of threads.
    pub slot: Cell<usize>,
}

thread_local! {
    // Without a destructor it stays usable in `atexit` handlers, where programs finalize MPI.
    static THREAD: Thread = const {
        Thread {
            probe: Cell::new(None),
            holds: AtomicU8::new(NOT_HELD),
            outer: Cell::new(Outer { frame: 0, return_address: 0, entry: Entry(0) }),
            slot: Cell::new(NO_THREAD_SLOT),
        }
    };
}

/// Holds the recorder until dropped.
pub struct Held<'a> {
    thread: &'a Thread,
    _mutex: Option<MutexGuard<'static, bool>>,
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.thread.holds.store(NOT_HELD, Ordering::Release);
    }
}

impl Thread {
    #[inline(always)]
    pub fn is_owner() -> bool {
        stacks::thread_pointer() == OWNER.load(Ordering::Relaxed)
    }

    /// The calling thread's state, if the probe records. `Thread` is not `Sync`, so it stays there.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        if Self::is_owner() {
            // SAFETY: the owner stored the address of its own thread-local, and is the one asking.
            return Some(unsafe { &*OWNER_STATE.load(Ordering::Relaxed) });
        }
        Self::look_up()
    }

    #[inline(never)]
    fn look_up() -> Option<&'static Self> {
        let probe = lifecycle::probe().filter(|_| !STOPPED.load(Ordering::Relaxed))?;
        // SAFETY: a thread-local without a destructor lives as long as its thread runs.
        let thread = unsafe { &*THREAD.with(std::ptr::from_ref) };
        if thread.probe.replace(Some(probe)).is_none() {
            call_at_thread_exit();
        }
        Some(thread)
    }

    #[inline(always)]
    pub fn probe(&self) -> &'static Probe {
        // SAFETY: `look_up` sets it before it hands out the thread.
        unsafe { self.probe.get().unwrap_unchecked() }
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
        Held { thread: self, _mutex: (!Self::is_owner()).then(|| self.lock_shared()) }
    }

    #[inline(never)]
    fn lock_shared(&self) -> MutexGuard<'static, bool> {
        self.holds.store(HELD_BY_MUTEX, Ordering::Release);
        let mut dispossessed = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut *dispossessed, true) {
            dispossess();
        }
        dispossessed
    }
}

/// Makes the calling thread the owner. No other thread can see the probe yet.
pub fn take_ownership(probe: &'static Probe) {
    THREAD.with(|thread| {
        thread.probe.set(Some(probe));
        OWNER_STATE.store(std::ptr::from_ref(thread).cast_mut(), Ordering::Relaxed);
    });
    call_at_thread_exit();
    OWNER.store(stacks::thread_pointer(), Ordering::Release);
}

/// From now on calls are only forwarded. Safe after `fork`.
pub fn stop_recording() {
    STOPPED.store(true, Ordering::Relaxed);
    OWNER.store(0, Ordering::Relaxed);
}

/// Waits until the owner has left the recorder and will take the mutex next time.
fn dispossess() {
    let owner = OWNER_STATE.load(Ordering::Relaxed);
    let was_owner = Thread::is_owner();
    OWNER.store(0, Ordering::SeqCst);
    // SAFETY: the call takes no pointer.
    if !was_owner && unsafe { libc::syscall(libc::SYS_membarrier, libc::MEMBARRIER_CMD_GLOBAL, 0, 0) } != 0 {
        // Where the kernel refuses the barrier, the owner's store is visible long before this ends.
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    // SAFETY: the owner's thread cannot end without the mutex, which is held; only the atomic is touched.
    while unsafe { &(*owner).holds }.load(Ordering::Acquire) == HELD_AS_OWNER {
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
    drop(thread.lock_shared());
    crate::visit::with_recorder(thread, true, |recorder| recorder.release_thread(thread.slot.replace(NO_THREAD_SLOT)));
}
