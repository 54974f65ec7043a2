//! A lock for a few dozen instructions. All zeros are an open one, so tables of them need no setting up.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Default)]
pub struct Spin<T> {
    is_taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder reaches the value.
unsafe impl<T: Send> Sync for Spin<T> {}

pub struct Held<'a, T>(&'a Spin<T>);

/// The holder may have lost its core, so this soon gives up its own.
#[cold]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    for turn in 0_u64.. {
        match turn {
            _ if is_done() => return,
            ..64 => std::hint::spin_loop(),
            _ => std::thread::yield_now(),
        }
    }
}

impl<T> Spin<T> {
    pub const fn new(value: T) -> Self {
        Self { is_taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Held<'_, T> {
        if self.is_taken.swap(true, Acquire) {
            wait_until(|| !self.is_taken.load(Relaxed) && !self.is_taken.swap(true, Acquire));
        }
        Held(self)
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        self.0.is_taken.store(false, Release);
    }
}
