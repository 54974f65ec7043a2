//! A call that has reached a stand-in.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rewriter::Context;

use crate::locks::{Lock, Wait};
use crate::thread::{self, Turn};

type W = usize;

/// All that are stood in for take only integers and pointers, at most this many. Passing more than one takes is harmless.
pub type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> W;

pub struct Call {
    pub arguments: [usize; 12],
    /// The stand-in's frame record.
    pub frame: *const usize,
    pub real: &'static AtomicUsize,
}

/// A table of hooks. Each row has names, whose calls reach them, and a function of a [`Call`] that gives the result.
macro_rules! hooks {
    ($($($name:literal)|+ => $reach:ident, $body:expr;)*) => {
        &[$($({
            use $crate::hooks::{Call, Hook, Reach};
            type W = usize;
            static REAL: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
            unsafe extern "C-unwind" fn stand_in(
                a: W, b: W, c: W, d: W, e: W, f: W, g: W, h: W, i: W, j: W, k: W, l: W,
            ) -> W {
                // Using the stack makes the compiler set the frame up first, and not only on the paths that need it.
                std::hint::black_box(a);
                let body: fn(Call) -> W = $body;
                body(Call { arguments: [a, b, c, d, e, f, g, h, i, j, k, l], frame: stacks::frame_pointer(), real: &REAL })
            }
            Hook { name: $name, reach: Reach::$reach, stand_in, real: &REAL }
        }),+),*]
    };
}

/// The caller of the function that this is inlined into.
#[inline(always)]
pub fn here() -> Context {
    std::hint::black_box(0_usize);
    // SAFETY: the function is running.
    unsafe { caller_of(stacks::frame_pointer()) }
}

/// # Safety
/// It is the frame record of a function that has not returned.
#[inline(always)]
pub unsafe fn caller_of(frame: *const usize) -> Context {
    // SAFETY: by the contract.
    unsafe { Context { pc: frame.add(1).read_volatile() - 1, sp: frame.add(2).addr(), fp: frame.read_volatile() } }
}

/// Reads what an argument points to.
///
/// # Safety
/// The function's own contract has it point to a `T`.
#[inline(always)]
pub unsafe fn read<T>(address: usize) -> T {
    // SAFETY: by the contract.
    unsafe { std::ptr::with_exposed_provenance::<T>(address).read_unaligned() }
}

/// Calls a function of the program or of a runtime.
///
/// # Safety
/// It takes at most these arguments, and they are what it expects.
#[inline(always)]
pub unsafe fn invoke(function: usize, [a, b]: [usize; 2]) -> usize {
    // SAFETY: by the contract.
    unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn(W, W) -> W>(function)(a, b) }
}

/// A function of the program, for the calling thread to run.
#[inline]
pub fn copy_of(function: usize) -> usize {
    if thread::current().is_some() && crate::code::start() { rewriter::entry(function) } else { function }
}

/// Runs when it is dropped, also by an exception or a cancellation.
pub struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0()
    }
}

impl Call {
    #[inline(always)]
    pub fn forward(&self) -> usize {
        let [a, b, c, d, e, f, g, h, i, j, k, l] = self.arguments;
        // SAFETY: no call is redirected before the definition is known, and it gets the caller's arguments or their equals.
        unsafe { std::mem::transmute::<usize, Function>(self.real.load(Relaxed))(a, b, c, d, e, f, g, h, i, j, k, l) }
    }

    #[inline(always)]
    pub fn caller(&self) -> Context {
        // SAFETY: a call does not outlive its stand-in.
        unsafe { caller_of(self.frame) }
    }

    #[inline(always)]
    pub fn is_from_copy(&self) -> bool {
        rewriter::copies().contains(&self.caller().pc)
    }

    #[inline(always)]
    pub fn with<T>(&self, work: impl FnOnce(&mut Turn) -> T) -> Option<T> {
        thread::with(Some(self.caller()), work)
    }

    #[inline(always)]
    pub fn before(&self, work: impl FnOnce(&mut Turn)) -> usize {
        self.with(work);
        self.forward()
    }

    /// `work` gets the result too.
    #[inline(always)]
    pub fn after(&self, work: impl FnOnce(&mut Turn, usize)) -> usize {
        let result = self.forward();
        self.with(|turn| work(turn, result));
        result
    }

    /// Forwards it, and meanwhile lets others name the variables on this thread's stack.
    #[inline(always)]
    pub fn forward_anchored(&self) -> usize {
        let Some(thread) = thread::current() else { return self.forward() };
        let outer = thread.set_anchor(Some(self.caller()));
        let _restore = Finally(|| _ = thread.set_anchor(outer));
        self.forward()
    }

    /// Forwards a call that waits without a time limit.
    #[inline(always)]
    pub fn wait(&self, wait: Wait) -> usize {
        self.with(|turn| turn.begin_waiting(wait));
        let _done = Finally(|| _ = thread::with(None, |turn| turn.locking.stop_waiting()));
        self.forward_anchored()
    }

    /// Forwards a call that waits for a lock. Its result tells whether it has got it.
    #[inline(always)]
    pub fn lock(&self, lock: Lock, has_locked: fn(usize) -> bool) -> usize {
        self.with(|turn| turn.begin_waiting(Wait::Lock(lock)));
        self.after(
            |turn, result| if has_locked(result) { turn.locked(lock, true) } else { _ = turn.locking.stop_waiting() },
        )
    }

    /// The same for one that gives up.
    #[inline(always)]
    pub fn try_lock(&self, lock: Lock, has_locked: fn(usize) -> bool) -> usize {
        self.after(|turn, result| {
            if has_locked(result) {
                turn.locked(lock, false)
            }
        })
    }

    #[inline(always)]
    pub fn unlock(&self, lock: Lock) -> usize {
        self.before(|turn| turn.unlocking(lock))
    }

    /// For a call that makes or destroys the lock at its first argument.
    pub fn renew_lock(self) -> usize {
        self.before(|_| crate::locks::forget(self.arguments[0]..self.arguments[0] + 1))
    }
}
