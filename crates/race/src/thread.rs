//! What is kept for each thread, and who may touch it when.

use std::arch::{asm, global_asm};
use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use rewriter::{Context, Lane};

use crate::clock::{Clock, Tick};
use crate::examine::Pending;
use crate::history::HISTORY;
use crate::locks::Locking;
use crate::order::{ROOTS, Strand, Work};
use crate::paths::Naming;
use crate::slots;
use crate::spin::{Spin, wait_until};

/// Who has a thread's state.
const FREE: u8 = 0;
const ITSELF: u8 = 1;
const VISITOR: u8 = 2;
/// glibc calls a key's destructor at most this often.
const DESTRUCTOR_ROUNDS: usize = 4;

pub struct Thread {
    pub number: u32,
    pub lane: Lane,
    /// With its thread-local variables, unless it is the first.
    pub stack: Range<usize>,
    /// Only the thread itself advances it.
    pub now: AtomicU64,
    /// Another thread has assumed an order with what this one is doing, so those accesses prove nothing.
    pub is_excused: AtomicBool,
    /// It has asked a library for something of its own, such as `errno`.
    pub has_asked_for_itself: AtomicBool,
    /// What all its work was last known to follow.
    pub last_bound: Spin<Clock>,
    /// Registers from which others can unwind its stack while it waits, or takes part in a region.
    anchor: [AtomicUsize; 3],
    holder: AtomicU8,
    state: UnsafeCell<State>,
}

// SAFETY: `holder` guards the state, and other threads use only those parts of the lane that allow it.
unsafe impl Sync for Thread {}
// SAFETY: nothing in it is tied to the thread that drops it.
unsafe impl Send for Thread {}

pub struct State {
    pub work: Work,
    pub pending: Pending,
    pub locking: Locking,
    pub naming: Naming,
    pub calling: crate::mpi::Calling,
    /// Gets its last clock, for whoever joins it.
    pub last_words: Option<Arc<Spin<Clock>>>,
}

/// Sole access to a thread's state.
pub struct Turn<'a> {
    pub thread: &'a Thread,
    /// Where its program is, if that is known.
    pub at: Option<Context>,
    pub state: &'a mut State,
}

impl Deref for Turn<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state
    }
}

static THREADS: Spin<Vec<Arc<Thread>>> = Spin::new(Vec::new());
pub static HAS_KEY_DESTRUCTORS: AtomicBool = AtomicBool::new(false);
static NUMBERS: AtomicU32 = AtomicU32::new(0);

// `thread_local!` would call `__tls_get_addr`, which is slower and may allocate.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".globl mpiscope_race_thread",
    ".hidden mpiscope_race_thread",
    ".balign 8",
    "mpiscope_race_thread: .zero 8",
    ".popsection"
);

#[inline(always)]
fn own_slot() -> *mut *const Thread {
    let slot;
    // SAFETY: it only computes the variable's address.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + mpiscope_race_thread@GOTTPOFF]", "add {0}, qword ptr fs:[0]",
            out(reg) slot, options(nostack, nomem, pure)
        );
    }
    slot
}

#[inline(always)]
pub fn current() -> Option<&'static Thread> {
    // SAFETY: the variable is null, or leads to a thread that is listed until it ends.
    unsafe { (*own_slot()).as_ref() }
}

pub fn all() -> Vec<Arc<Thread>> {
    THREADS.lock().clone()
}

/// How many there have been.
pub fn births() -> u32 {
    NUMBERS.load(Relaxed)
}

pub fn count() -> usize {
    THREADS.lock().len()
}

/// All that any thread has done, and is doing.
pub fn everything() -> Clock {
    let threads = THREADS.lock();
    let listed = |number| threads.binary_search_by_key(&number, |thread| thread.number).ok();
    let clock = slots::everything(|number| Some(threads[listed(number)?].now.load(Relaxed)));
    let others = threads.iter().filter(|thread| current().is_none_or(|own| own.number != thread.number));
    others.for_each(|thread| thread.is_excused.store(true, Relaxed));
    clock
}

pub fn next_number() -> u32 {
    NUMBERS.fetch_add(1, Relaxed)
}

/// Gives the calling thread its turn. `None` if it is not observed, or if a signal has interrupted its turn.
#[inline(always)]
pub fn with<T>(at: Option<Context>, work: impl FnOnce(&mut Turn) -> T) -> Option<T> {
    let thread = current().filter(|_| crate::is_on())?;
    if let Err(holder) = thread.holder.compare_exchange(FREE, ITSELF, Acquire, Relaxed) {
        if holder == ITSELF {
            return None;
        }
        wait_until(|| thread.holder.compare_exchange(FREE, ITSELF, Acquire, Relaxed).is_ok());
    }
    // SAFETY: `errno` is the calling thread's.
    let errno = unsafe { &mut *libc::__errno_location() };
    let (saved, result) = (*errno, thread.take_turn(at, work));
    *errno = saved;
    result
}

/// How a thread came to be observed.
pub struct Birth {
    pub number: u32,
    pub clock: Clock,
    /// It counts among [`ROOTS`]. A runtime's workers do not.
    pub is_root: bool,
    pub last_words: Option<Arc<Spin<Clock>>>,
}

pub fn adopt_first() {
    ROOTS.fetch_add(1, Relaxed);
    adopt(Birth { number: next_number(), clock: Clock::EMPTY, is_root: true, last_words: None });
}

/// For a thread whose start was not seen. Returns whether it is observed now.
#[inline]
pub fn ensure(is_root: bool) -> bool {
    if current().is_none() && crate::is_on() {
        ROOTS.fetch_add(is_root.into(), Relaxed);
        let clock = if is_root { everything() } else { Clock::EMPTY };
        crate::guarded(|| adopt(Birth { number: next_number(), clock, is_root, last_words: None }));
    }
    current().is_some() && crate::is_on()
}

#[cold]
pub fn adopt(birth: Birth) {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    let lane = match Lane::new() {
        Ok(lane) => lane,
        Err(error) => return crate::give_up(&format!("a thread for which there was no memory: {error}")),
    };
    lane.attach();
    let (stack, (slot, last)) = (stacks::own_stack(), slots::take(&birth.clock, birth.number));
    if birth.number != 0 {
        // Its stack may have been another thread's.
        HISTORY.forget_range(stack.clone());
    }
    let root = Strand::of_thread(birth.clock, slot, last + 1, stack.end, birth.is_root);
    let thread = Arc::new(Thread {
        number: birth.number,
        lane,
        now: AtomicU64::new(last + 1),
        is_excused: AtomicBool::new(false),
        has_asked_for_itself: AtomicBool::new(false),
        last_bound: Spin::default(),
        anchor: Default::default(),
        holder: AtomicU8::new(FREE),
        state: UnsafeCell::new(State {
            work: Work::new(root),
            pending: Pending::default(),
            locking: Locking::default(),
            naming: Naming::default(),
            calling: Default::default(),
            last_words: birth.last_words,
        }),
        stack,
    });
    // SAFETY: the thread is listed before the variable is used, and stays so until `ending` clears it.
    unsafe {
        *own_slot() = Arc::as_ptr(&thread);
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            libc::pthread_key_create(&raw mut key, Some(ending));
            key
        });
        libc::pthread_setspecific(*key, std::ptr::without_provenance((*key as usize) << 8 | 1));
    }
    let mut threads = THREADS.lock();
    let place = threads.partition_point(|other| other.number < thread.number);
    threads.insert(place, thread);
}

/// The value is the key, above the round. The program's own destructors may still take locks, so this goes last.
extern "C" fn ending(value: *mut c_void) {
    if value.addr() % 256 == 1 && HAS_KEY_DESTRUCTORS.load(Relaxed) {
        with(None, |turn| turn.leave_copies());
    }
    if value.addr() % 256 < DESTRUCTOR_ROUNDS {
        // SAFETY: the key exists, and its value is never followed.
        unsafe { libc::pthread_setspecific((value.addr() >> 8) as libc::pthread_key_t, value.wrapping_byte_add(1)) };
        return;
    }
    let Some(number) = with(None, |turn| {
        turn.end_thread();
        turn.thread.number
    }) else {
        return;
    };
    // SAFETY: it is the calling thread's variable.
    unsafe { *own_slot() = std::ptr::null() };
    let gone: Vec<_> = THREADS.lock().extract_if(.., |thread| thread.number == number).collect();
    drop(gone);
}

impl Thread {
    #[inline(always)]
    fn take_turn<T>(&self, at: Option<Context>, work: impl FnOnce(&mut Turn) -> T) -> Option<T> {
        // SAFETY: the caller has just become the holder.
        let result = crate::guarded(|| work(&mut Turn { thread: self, at, state: unsafe { &mut *self.state.get() } }));
        self.holder.store(FREE, Release);
        result
    }

    /// For another thread.
    pub fn visit_if_free<T>(&self, work: impl FnOnce(&mut Turn) -> T) -> Option<T> {
        self.holder.compare_exchange(FREE, VISITOR, Acquire, Relaxed).ok().and_then(|_| self.take_turn(None, work))
    }

    /// It gives up soon, as this thread may have crashed in its turn.
    pub fn visit<T>(&self, mut work: impl FnMut(&mut Turn) -> T) -> Option<T> {
        (0..8).find_map(|_| {
            self.visit_if_free(&mut work).or_else(|| {
                std::thread::yield_now();
                None
            })
        })
    }

    pub fn anchor(&self) -> Option<Context> {
        let [pc, sp, fp] = self.anchor.each_ref().map(|register| register.load(Relaxed));
        (pc != 0).then_some(Context { pc, sp, fp })
    }

    /// Returns the one before, to be put back.
    #[inline]
    pub fn set_anchor(&self, at: Option<Context>) -> Option<Context> {
        let (old, values) = (self.anchor(), at.map_or([0; 3], |at| [at.pc, at.sp, at.fp]));
        self.anchor.iter().zip(values).for_each(|(register, value)| register.store(value, Relaxed));
        old
    }
}

impl Turn<'_> {
    #[inline(always)]
    pub fn now(&self) -> Tick {
        self.thread.now.load(Relaxed)
    }

    #[inline(always)]
    pub fn advance(&self) -> Tick {
        self.thread.now.store(self.now() + 1, Relaxed);
        self.now()
    }
}
