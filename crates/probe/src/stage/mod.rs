//! The substitution stage: the one place where calls are altered. It records the choices that MPI makes, repeats
//! them under `replay`, and under `stress` takes the freedoms that the standard gives a library.
//!
//! It lies beneath the recorder and other tools, which see the program's own calls, and it is only linked in for
//! a run that asks for it. Its state belongs to the first thread that needs it.

mod completions;
mod pace;
mod rerun;
mod wildcards;

// Each substitute's contract is that of its procedure in the MPI standard.
mod substitutes {
    use std::mem::transmute;

    use record::choices::Kind;

    use super::completions::{self, Requests};
    use super::wildcards::{self, Manner, Sought};
    use super::{beneath, pace};
    use crate::entry::Entry;

    include!(concat!(env!("OUT_DIR"), "/substitutes.rs"));
}

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use mpi_api::modules::Owner;
use record::choices::{Choice, Departure, Exchange, Kind, STAGE_VARIABLE, Schedule, SiteKey, Staging, Token, Writer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::entry::{COUNT, Entry};
use crate::library::Mpi;
use crate::loader;
use crate::thread::Thread;
use crate::visit::with_recorder;

static STAGING: OnceLock<Option<Staging>> = OnceLock::new();
static STAGE: AtomicPtr<Stage> = AtomicPtr::new(std::ptr::null_mut());
static BENEATH: [AtomicPtr<()>; COUNT] = [const { AtomicPtr::new(std::ptr::null_mut()) }; COUNT];
static PERTURBS: AtomicBool = AtomicBool::new(false);
/// The thread pointer of the thread that owns the state, and whether it has a [`Turn`].
static OWNER: AtomicUsize = AtomicUsize::new(0);
static HAS_TURN: AtomicBool = AtomicBool::new(false);
/// Another thread has come to a choice. From then on none is recorded, repeated or swayed.
static IS_CROWDED: AtomicBool = AtomicBool::new(false);
/// Held from the probe that finds a message to the receive that counts on it.
static RESERVATION: Mutex<()> = Mutex::new(());

struct Stage {
    exchange: &'static Exchange,
    schedule: &'static Schedule,
    writer: Writer,
    choices: u64,
    has_ended: bool,
    rerun: rerun::Rerun,
    /// How many receives from any source have begun, and the numbers of those whose match is not known yet.
    posts: u64,
    undecided: FxHashMap<usize, u64>,
    /// The requests of the call in progress, as they were before it.
    handles: Vec<usize>,
    visits: FxHashMap<(Kind, SiteKey), u64>,
    /// The sites that the log has named as perturbed; without a kind, as unrecorded.
    named: FxHashSet<(Option<Kind>, SiteKey)>,
    delayed: Duration,
    /// The program has seen a message, or a complete request, that it may count on seeing again.
    has_peeked: bool,
    has_inspected: bool,
}

/// `None` if this run leaves the stage out. Read once: a program may clear its environment later.
pub fn staging() -> Option<&'static Staging> {
    STAGING.get_or_init(|| std::env::var(STAGE_VARIABLE).ok()?.parse().ok()).as_ref()
}

/// Part of setting the probe up.
pub fn set_up(exchange: Option<&'static Exchange>) {
    let (Some(exchange), Some(Staging { schedule, patience })) = (exchange, staging()) else { return };
    let stage = Stage {
        exchange,
        schedule,
        writer: Writer::new(&exchange.log),
        choices: 0,
        has_ended: false,
        rerun: rerun::Rerun::new(*patience),
        posts: 0,
        undecided: FxHashMap::default(),
        handles: Vec::new(),
        visits: FxHashMap::default(),
        named: FxHashSet::default(),
        delayed: Duration::ZERO,
        has_peeked: false,
        has_inspected: false,
    };
    PERTURBS.store(!schedule.kinds.is_empty(), Ordering::Relaxed);
    STAGE.store(Box::into_raw(Box::new(stage)), Ordering::Release);
}

/// What a wrapper is to call in place of `next`.
pub fn substitute(entry: Entry, next: *mut ()) -> Option<*mut ()> {
    let (substitute, chooses) = substitutes::of(entry.index()).filter(|_| !STAGE.load(Ordering::Acquire).is_null())?;
    // Another tool's definition comes here again, by the profiling name.
    let is_last = entry.is_profiling() || loader::is_in(Owner::Mpi, next.addr()) || is_profiling_twin(entry, next);
    (is_last && (chooses || perturbs())).then(|| {
        BENEATH[entry.index()].store(next, Ordering::Release);
        substitute.cast_mut()
    })
}

fn is_profiling_twin(entry: Entry, next: *mut ()) -> bool {
    loader::next_definition(Entry(entry.0 | 1).symbol()).is_some_and(|twin| twin.as_ptr().cast() == next)
}

/// MPI's own definition, for a substitute.
#[inline(always)]
fn beneath(index: usize) -> *const () {
    loop {
        // Another thread may have seen the substitute a moment before this.
        let next = BENEATH[index].load(Ordering::Acquire);
        if !next.is_null() {
            return next;
        }
    }
}

#[inline(always)]
fn perturbs() -> bool {
    PERTURBS.load(Ordering::Relaxed)
}

/// The calling thread, if the call is the program's own and not MPI's way of carrying out another.
#[inline(always)]
fn caller(at: Entry) -> Option<&'static Thread> {
    Thread::current().filter(|thread| thread.outer.get().frame != 0 && thread.outer.get().entry.index() == at.index())
}

fn site_of(thread: &Thread) -> SiteKey {
    let mut key = 0;
    with_recorder(thread, false, |recorder, _| key = recorder.present_site_key(thread.slot.get()));
    key
}

#[inline(always)]
fn is_owner() -> bool {
    let me = stacks::thread_pointer();
    match OWNER.load(Ordering::Relaxed) {
        0 => OWNER.compare_exchange(0, me, Ordering::Relaxed, Ordering::Relaxed).is_ok(),
        owner => owner == me,
    }
}

/// For a thread other than the owner, before it may take a message or complete a request.
#[cold]
fn crowd() {
    if !IS_CROWDED.load(Ordering::Acquire) {
        let _owner_has_its_message = RESERVATION.lock();
        IS_CROWDED.store(true, Ordering::Release);
    }
}

/// While this is held, a message that a probe finds stays for this thread.
fn reserve() -> Option<MutexGuard<'static, ()>> {
    Some(RESERVATION.lock().unwrap_or_else(PoisonError::into_inner)).filter(|_| !IS_CROWDED.load(Ordering::Acquire))
}

/// The use of the stage's state for one call.
struct Turn {
    stage: &'static mut Stage,
    thread: &'static Thread,
    mpi: &'static Mpi,
}

impl Turn {
    /// `None` for another thread than the owner, and in an error handler that interrupts a turn.
    #[inline(always)]
    fn of(thread: &'static Thread) -> Option<Self> {
        if !is_owner() || HAS_TURN.load(Ordering::Relaxed) {
            return None;
        }
        // SAFETY: the pointer is null or from a leaked box. Only the owner gets here, with one turn at a time.
        let stage = unsafe { STAGE.load(Ordering::Acquire).as_mut() }?;
        HAS_TURN.store(true, Ordering::Relaxed);
        Some(Self { stage, thread, mpi: &thread.probe().mpi })
    }

    /// `None` if the call is only to be passed on.
    #[inline(always)]
    fn to_choose(at: Entry) -> Option<Self> {
        let thread = caller(at)?;
        if !is_owner() {
            crowd();
        }
        let mut turn = Self::of(thread)?;
        if IS_CROWDED.load(Ordering::Relaxed) {
            turn.end_for_threads();
            return None;
        }
        Some(turn)
    }

    #[cold]
    fn end_for_threads(&mut self) {
        if !std::mem::replace(&mut self.stage.has_ended, true) {
            self.leave(Departure::Threads);
            self.stage.writer.write(&Token::Threads);
        }
    }

    fn choose(&mut self, choice: Choice) {
        self.stage.choices += 1;
        self.stage.writer.choose(choice);
    }

    /// Logs, once, that this site is perturbed in this way; or without a kind, that its choices are not recorded.
    fn name_site(&mut self, kind: Option<Kind>) {
        let site = site_of(self.thread);
        if self.stage.named.insert((kind, site)) {
            self.stage.writer.write(&kind.map_or(Token::Unrecorded(site), |kind| Token::Perturbed(kind, site)));
        }
    }
}

impl Drop for Turn {
    #[inline(always)]
    fn drop(&mut self) {
        HAS_TURN.store(false, Ordering::Relaxed);
    }
}

/// The owner may have made its last choice before another thread made its first.
fn close(at: Entry) {
    if let Some(mut turn) = caller(at).and_then(Turn::of).filter(|_| IS_CROWDED.load(Ordering::Relaxed)) {
        turn.stage.rerun = rerun::Rerun::Free;
        turn.end_for_threads();
    }
}

/// Sets an integer result.
///
/// # Safety
/// `array` must be an argument that has room for it.
unsafe fn set(array: usize, index: usize, value: i32) {
    // SAFETY: by the contract above.
    unsafe { std::ptr::with_exposed_provenance_mut::<i32>(array).add(index).write_unaligned(value) }
}
