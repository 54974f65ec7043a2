//! System calls. All of these are safe in a signal handler.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::time::Duration;
use std::{mem, ptr};

use libc::{c_int, sigaction, siginfo_t};

pub type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

pub fn thread_id() -> u32 {
    // SAFETY: it has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn errno() -> c_int {
    // SAFETY: the location is the calling thread's own.
    unsafe { *libc::__errno_location() }
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let saved = errno();
    let result = work();
    // SAFETY: the location is the calling thread's own.
    unsafe { *libc::__errno_location() = saved };
    result
}

pub fn timespec(duration: Duration) -> libc::timespec {
    // SAFETY: it consists of integers.
    let mut time: libc::timespec = unsafe { mem::zeroed() };
    (time.tv_sec, time.tv_nsec) = (duration.as_secs() as _, duration.subsec_nanos() as _);
    time
}

/// Sleeps while `word` holds `value`, for at most `limit`. It may return early.
pub fn wait(word: &AtomicU32, value: u32, limit: Duration) {
    // SAFETY: the kernel only reads the word and the time.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value, &timespec(limit)) };
}

/// Sleeps while `word` holds `value`, for at most `limit`; true if it has changed.
pub fn await_change(word: &AtomicU32, value: u32, limit: Duration) -> bool {
    let start = std::time::Instant::now();
    while word.load(std::sync::atomic::Ordering::Acquire) == value {
        let Some(left) = limit.checked_sub(start.elapsed()) else { return false };
        wait(word, value, left);
    }
    true
}

pub fn wake(word: &AtomicU32) {
    // SAFETY: FUTEX_WAKE only uses the address as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// Maps `size` bytes above a guard, for good, and returns their address.
pub fn map_guarded(size: usize) -> Option<usize> {
    const GUARD: usize = 64 << 10;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    // SAFETY: the mapping is new, and only a part of it is made writable.
    unsafe {
        let guard = libc::mmap(ptr::null_mut(), GUARD + size, libc::PROT_NONE, flags, -1, 0);
        let usable = guard.wrapping_byte_add(GUARD);
        (guard != libc::MAP_FAILED && libc::mprotect(usable, size, libc::PROT_READ | libc::PROT_WRITE) == 0)
            .then_some(usable as usize)
    }
}

pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are plain data on this stack.
    unsafe {
        let (mut all, mut before) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}

pub fn default_action() -> sigaction {
    // SAFETY: all zeros are SIG_DFL with an empty mask.
    unsafe { mem::zeroed() }
}

pub fn action_of(signal: c_int) -> sigaction {
    let mut action = default_action();
    // SAFETY: it only fills in `action`.
    unsafe { sigaction(signal, ptr::null(), &mut action) };
    action
}

/// `like` gives the mask and the other flags.
pub fn handle(signal: c_int, handler: Handler, like: sigaction) -> bool {
    let action = sigaction { sa_sigaction: handler as usize, sa_flags: like.sa_flags | libc::SA_SIGINFO, ..like };
    // SAFETY: the handler has the signature that SA_SIGINFO asks for.
    unsafe { sigaction(signal, &action, ptr::null_mut()) == 0 }
}

pub fn restore_default(signal: c_int) {
    // SAFETY: the default action runs no code of the process.
    unsafe { sigaction(signal, &default_action(), ptr::null_mut()) };
}

/// From a handler: lets the signal have its default effect once the handler returns, so that a core
/// dump shows the interrupted code and the first sender.
pub fn redeliver_by_default(signal: c_int, info: Option<&siginfo_t>) {
    restore_default(signal);
    // SAFETY: the kernel only reads `info`, and the signal goes to the calling thread.
    unsafe {
        let queue = |info: *const siginfo_t| {
            libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), thread_id(), signal, info)
        };
        // qemu would take a queued fault for one of its own.
        if info.filter(|_| !crate::emulator::is_present()).is_none_or(|info| queue(ptr::from_ref(info)) != 0) {
            libc::raise(signal);
        }
    }
}

/// Whether the arguments of `handler` can be trusted. A handler that the program has installed since
/// may call it with one argument, and `signal` puts it back without `SA_SIGINFO`.
pub fn is_called_by_kernel(signal: c_int, handler: Handler) -> bool {
    let action = action_of(signal);
    action.sa_sigaction == handler as usize && action.sa_flags & libc::SA_SIGINFO != 0
}

/// Unlike `nanosleep`, it is no point at which the thread can be cancelled.
pub fn nap(duration: Duration) {
    wait(&AtomicU32::new(0), 0, duration);
}

/// The calling thread's stack. One without a limit is taken to end long before the heap, which grows towards it.
pub fn own_stack() -> std::ops::Range<usize> {
    const LARGEST: usize = (1_usize << 30).saturating_mul(1024);
    thread_local! {
        static BOUNDS: std::cell::Cell<Option<(usize, usize)>> = const { std::cell::Cell::new(None) };
    }
    let ask = || {
        let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once the first call has filled them.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        (start.addr() + size.saturating_sub(LARGEST), start.addr() + size)
    };
    let (start, end) = BOUNDS.get().unwrap_or_else(ask);
    BOUNDS.set(Some((start, end)));
    start..end
}
