//! The locks and other means of order of POSIX and C11 threads.

use std::cell::Cell;
use std::sync::Arc;

use record::races::LockKind::{Mutex, ReadWrite, Spin as Spinning};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::call::{Finally, copy_of, here, invoke};
use super::{Call, Hook};
use crate::clock::Clock;
use crate::locks::{Lock, Wait};
use crate::order::{Barrier, meetings};
use crate::spin::Spin;
use crate::thread;

pub static HOOKS: &[Hook] = hooks! {
    "pthread_mutex_lock" | "mtx_lock" => Hosts, |call| call.lock(Lock::new(call.arguments[0], Mutex), has_locked);
    "pthread_mutex_trylock" | "pthread_mutex_timedlock" | "pthread_mutex_clocklock" | "mtx_trylock" | "mtx_timedlock"
        | "ftrylockfile" => Hosts, |call| call.try_lock(Lock::new(call.arguments[0], Mutex), has_locked);
    "pthread_mutex_unlock" | "mtx_unlock" | "funlockfile" => Hosts,
        |call| call.unlock(Lock::new(call.arguments[0], Mutex));
    "flockfile" => Hosts, |call| call.lock(Lock::new(call.arguments[0], Mutex), |_| true);
    "pthread_spin_lock" => Hosts, |call| call.lock(Lock::new(call.arguments[0], Spinning), has_locked);
    "pthread_spin_trylock" => Hosts, |call| call.try_lock(Lock::new(call.arguments[0], Spinning), has_locked);
    "pthread_spin_unlock" => Hosts, |call| call.unlock(Lock::new(call.arguments[0], Spinning));
    "pthread_rwlock_wrlock" => Hosts, |call| call.lock(Lock::new(call.arguments[0], ReadWrite), has_locked);
    "pthread_rwlock_rdlock" => Hosts, |call| call.lock(shared(&call), has_locked);
    "pthread_rwlock_trywrlock" | "pthread_rwlock_timedwrlock" | "pthread_rwlock_clockwrlock" => Hosts,
        |call| call.try_lock(Lock::new(call.arguments[0], ReadWrite), has_locked);
    "pthread_rwlock_tryrdlock" | "pthread_rwlock_timedrdlock" | "pthread_rwlock_clockrdlock" => Hosts,
        |call| call.try_lock(shared(&call), has_locked);
    "pthread_rwlock_unlock" => Hosts, |call| call.unlock(Lock::new(call.arguments[0], ReadWrite));
    "pthread_mutex_init" | "pthread_mutex_destroy" | "pthread_rwlock_init" | "pthread_rwlock_destroy" | "mtx_init"
        | "mtx_destroy" | "pthread_spin_destroy" => Hosts, Call::renew_lock;
    "pthread_cond_signal" | "pthread_cond_broadcast" | "cnd_signal" | "cnd_broadcast" => Hosts,
        |call| call.before(|turn| turn.release(meetings::at(call.arguments[0])));
    "sem_post" => Hosts,
        |call| call.before(|turn| turn.release_from(meetings::at(call.arguments[0]), call.is_from_copy()));
    "sem_wait" => Hosts, |call| took(&call, call.wait(Wait::Signal));
    "sem_trywait" | "sem_timedwait" | "sem_clockwait" | "sem_getvalue" => Hosts, |call| took(&call, call.forward());
    "pthread_barrier_wait" => Hosts, barrier;
    "pthread_barrier_destroy" => Hosts, |call| call.before(|_| _ = BARRIERS.lock().remove(&call.arguments[0]));
    "pthread_once" | "call_once" => Program, once;
};

pub static CONDITION_WAITS: &[Hook] = hooks! {
    "pthread_cond_wait" | "cnd_wait" => Hosts, |call| await_signal(&call, true);
    "pthread_cond_timedwait" | "pthread_cond_clockwait" | "cnd_timedwait" => Hosts, |call| await_signal(&call, false);
};

fn shared(call: &Call) -> Lock {
    Lock { is_shared: true, ..Lock::new(call.arguments[0], ReadWrite) }
}

#[inline(always)]
fn has_locked(result: usize) -> bool {
    [0, libc::EOWNERDEAD].contains(&(result as i32))
}

fn await_signal(call: &Call, is_endless: bool) -> usize {
    let (condition, mutex) = (call.arguments[0], Lock::new(call.arguments[1], Mutex));
    call.with(|turn| turn.unlocking(mutex));
    // A cancelled thread has the mutex again too.
    let _relock = Finally(|| {
        call.with(|turn| {
            turn.locked(mutex, true);
            turn.acquire(meetings::at(condition));
        });
    });
    if is_endless { call.wait(Wait::Condition(mutex)) } else { call.forward() }
}

fn took(call: &Call, result: usize) -> usize {
    if result as i32 == 0 {
        call.with(|turn| turn.acquire(meetings::at(call.arguments[0])));
    }
    result
}

/// What has been brought to a barrier, and its rounds.
type Gathering = Arc<(Spin<Clock>, Spin<Barrier>)>;

static BARRIERS: Spin<FxHashMap<usize, Gathering>> = Spin::new(FxHashMap::with_hasher(FxBuildHasher));

fn barrier(call: Call) -> usize {
    let arrival = call.with(|turn| {
        let gathering = BARRIERS.lock().entry(call.arguments[0]).or_default().clone();
        turn.release(&gathering.0);
        let round = gathering.1.lock().round;
        (gathering, round)
    });
    let result = call.wait(Wait::Signal);
    if let Some((gathering, round)) = arrival {
        let (arrived, barrier) = &*gathering;
        call.with(|turn| {
            let passed = barrier.lock().leave(round, |clock| clock.join(&arrived.lock())).clone();
            turn.acquire(&Spin::new(passed));
        });
    }
    result
}

thread_local! {
    /// The control and the routine of the `pthread_once` that is being made.
    static ONCE: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

extern "C-unwind" fn run_once() {
    let [control, routine] = ONCE.get();
    // One that throws is tried again by another thread.
    let _done = Finally(|| _ = thread::with(None, |turn| turn.release(meetings::at(control))));
    thread::with(Some(here()), |turn| turn.acquire(meetings::at(control)));
    // SAFETY: it is the routine that the program gave, or its copy.
    unsafe { invoke(routine, [0; 2]) };
}

fn once(mut call: Call) -> usize {
    let [control, routine, ..] = call.arguments;
    let outer = ONCE.replace([control, if call.is_from_copy() { copy_of(routine) } else { routine }]);
    call.arguments[1] = run_once as *const () as usize;
    let result = call.after(|turn, _| turn.acquire(meetings::at(control)));
    ONCE.set(outer);
    result
}
