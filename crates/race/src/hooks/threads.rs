//! The start and the end of the program's own threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use stacks::Images;

use super::call::{copy_of, here, invoke, read};
use super::{Call, Hook};
use crate::clock::Clock;
use crate::locks::Wait;
use crate::order::{ROOTS, UNBORN};
use crate::spin::Spin;
use crate::thread::{self, Birth};
use crate::{code, modules};

/// Stand-ins run on the program's stack, and unwind it or read debug information there.
const STACK_OF_HOOKS: usize = 256 << 10;

pub static HOOKS: &[Hook] = hooks! {
    "pthread_create" => Hosts, |mut call| {
        // SAFETY: the argument is null or a thread's attributes.
        let roomier = unsafe { with_more_stack(call.arguments[1]) };
        call.arguments[1] = roomier.as_ref().map_or(call.arguments[1], |it| std::ptr::from_ref(it).expose_provenance());
        create(call, 2)
    };
    "thrd_create" => Hosts, |call| create(call, 1);
    "pthread_join" | "thrd_join" => Hosts, |call| join(&call, true);
    "pthread_tryjoin_np" | "pthread_timedjoin_np" | "pthread_clockjoin_np" => Hosts, |call| join(&call, false);
};

struct Start {
    routine: usize,
    argument: usize,
    is_copied: bool,
    seed: u32,
    birth: Birth,
}

/// By `pthread_t`: the thread's number and its last words. An id that is used again replaces its entry.
type Joinable = FxHashMap<usize, (u32, Arc<Spin<Clock>>)>;

fn joinable() -> MutexGuard<'static, Joinable> {
    static JOINABLE: LazyLock<Mutex<Joinable>> = LazyLock::new(Mutex::default);
    JOINABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C-unwind" fn begin(start: usize) -> usize {
    // SAFETY: `create` has given up the box for this thread.
    let Start { routine, argument, is_copied, seed, birth } =
        *unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<Start>(start)) };
    crate::guarded(|| thread::adopt(birth));
    UNBORN.fetch_sub(1, Relaxed);
    let at = here();
    thread::with(None, |turn| {
        turn.naming.is_taken_over = is_copied;
        let strand = &mut turn.work.strand;
        (strand.seed, strand.top, strand.floor) = (seed, at.sp, at.sp);
        turn.thread.lane.set_path(seed);
    });
    // SAFETY: it is the routine that the program gave, or its copy.
    unsafe { invoke(if is_copied { copy_of(routine) } else { routine }, [argument, 0]) }
}

/// A copy of the attributes, if they ask for a small stack and do not bring it along.
///
/// # Safety
/// `attributes` is null or points to such. The copy shares their processor set, and must not outlive them.
unsafe fn with_more_stack(attributes: usize) -> Option<libc::pthread_attr_t> {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: by the contract.
    unsafe {
        let mut copy: libc::pthread_attr_t = (attributes != 0).then(|| read(attributes))?;
        libc::pthread_attr_getstack(&raw const copy, &raw mut start, &raw mut size);
        let is_small = (1..4 * STACK_OF_HOOKS).contains(&size) && start.addr().wrapping_add(size) == 0;
        (is_small && libc::pthread_attr_setstacksize(&raw mut copy, size + STACK_OF_HOOKS) == 0).then_some(copy)
    }
}

/// `routine` is that argument's index.
fn create(mut call: Call, routine: usize) -> usize {
    if !thread::ensure(true) {
        return call.forward();
    }
    let mut images = Images::default();
    images.refresh();
    let is_copied = images.containing(call.arguments[routine]).is_some_and(modules::is_copied) && code::start();
    let last_words = Arc::new(Spin::new(Clock::EMPTY));
    let start = call.with(|turn| {
        turn.end_solitude();
        let (seed, clock) = (turn.whole_path(), turn.bequeath());
        if is_copied {
            turn.take_over();
        }
        ROOTS.fetch_add(1, Relaxed);
        UNBORN.fetch_add(1, Relaxed);
        let birth = Birth { number: thread::next_number(), clock, is_root: true, last_words: Some(last_words.clone()) };
        Start { routine: call.arguments[routine], argument: call.arguments[routine + 1], is_copied, seed, birth }
    });
    let Some(start) = start else { return call.forward() };
    let (number, start) = (start.birth.number, Box::into_raw(Box::new(start)));
    (call.arguments[routine], call.arguments[routine + 1]) = (begin as *const () as usize, start.expose_provenance());
    // The lock spans the call, so that a later thread with the same id is listed later.
    let mut joinable = joinable();
    let result = call.forward();
    if result as i32 == 0 {
        // The new thread may have freed the place by now.
        let mut id = [0; size_of::<usize>()];
        stacks::copy_memory(call.arguments[0], &mut id);
        joinable.insert(usize::from_ne_bytes(id), (number, last_words));
    } else {
        ROOTS.fetch_sub(1, Relaxed);
        UNBORN.fetch_sub(1, Relaxed);
        // SAFETY: no thread has taken it.
        drop(unsafe { Box::from_raw(start) });
    }
    result
}

fn join(call: &Call, is_endless: bool) -> usize {
    let id = call.arguments[0];
    let known = crate::is_on().then(|| joinable().get(&id).cloned()).flatten();
    let result = match &known {
        Some((number, _)) if is_endless => call.wait(Wait::Join(*number)),
        _ => call.forward(),
    };
    match known.filter(|_| result as i32 == 0) {
        Some((number, last_words)) => {
            call.with(|turn| {
                turn.settle();
                turn.acquire(&last_words);
                ROOTS.fetch_sub(1, Relaxed);
            });
            let mut joinable = joinable();
            if joinable.get(&id).is_some_and(|&(listed, _)| listed == number) {
                joinable.remove(&id);
            }
        }
        None if result as i32 == 0 => _ = call.with(|turn| turn.acquire_everything()),
        None => {}
    }
    result
}
