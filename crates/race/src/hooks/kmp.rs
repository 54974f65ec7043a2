//! The entry points of LLVM's and Intel's runtimes, for what OMPT does not offer or tells too late.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use record::races::{LockKind, Unit};
use stacks::Image;

use super::call::{Function, copy_of, here, invoke, read};
use super::openmp::{DOACROSS_DEPTH, TEAMS_BY_DEFAULT, leaves_teams_open};
use super::{Call, Hook, Reach, ompt};
use crate::history::HISTORY;
use crate::locks::Lock;
use crate::order::meetings;
use crate::thread;

pub static HOOKS: &[Hook] = hooks! {
    "__kmpc_critical" | "__kmpc_critical_with_hint" => Program,
        |call| call.lock(Lock::new(call.arguments[2], LockKind::Critical), |_| true);
    "__kmpc_end_critical" => Program, |call| call.unlock(Lock::new(call.arguments[2], LockKind::Critical));
    "__kmpc_flush" => Copies, |call| call.before(|turn| turn.fence());
    "__kmpc_dispatch_next_4" | "__kmpc_dispatch_next_4u" => Copies, |call| chunk(&call, u32::MAX as usize);
    "__kmpc_dispatch_next_8" | "__kmpc_dispatch_next_8u" => Copies, |call| chunk(&call, usize::MAX);
    // A thread may keep what a static loop has given it, as it may its number.
    "__kmpc_for_static_init_4" | "__kmpc_for_static_init_4u" | "__kmpc_for_static_init_8" | "__kmpc_for_static_init_8u"
        => Copies, |call| call.before(|turn| turn.may_have_drawn_lots());
    "__kmpc_reduce" | "__kmpc_reduce_nowait" => Copies, reduce;
    "__kmpc_end_reduce" | "__kmpc_end_reduce_nowait" => Copies,
        |call| call.before(|turn| turn.release(meetings::at(call.arguments[2])));
    "__kmpc_doacross_init" => Copies, |call| {
        DOACROSS_DEPTH.set(call.arguments[2] as u32 as usize);
        call.before(|turn| turn.may_have_drawn_lots())
    };
    "__kmpc_doacross_post" => Copies, |call| call.before(|turn| turn.release(meetings::at(iteration(turn, &call))));
    "__kmpc_doacross_wait" => Copies, |call| call.after(|turn, _| turn.acquire(meetings::at(iteration(turn, &call))));
    "__kmpc_push_num_teams" | "__kmpc_push_num_teams_51" => Program, |mut call| {
        HAS_CHOSEN_TEAMS.set(true);
        call.arguments[2] = if call.arguments[2] as u32 == 0 { open_teams() } else { call.arguments[2] };
        call.forward()
    };
    "__kmpc_omp_task_alloc" | "__kmpc_omp_target_task_alloc" => Copies, allocate_task;
    "__kmpc_omp_task" => Copies, |call| {
        // An untied task hands itself in again for each of its parts. Any thread may go on with it, and this one does.
        if RUNNING.get().0 != call.arguments[2] {
            return call.forward_anchored();
        }
        RUNNING.set((call.arguments[2], true));
        0
    };
    "__kmpc_omp_taskwait" => Copies, |call| call.forward_anchored();
};

static FORK_CALL: AtomicUsize = AtomicUsize::new(0);
static FORK_CALL_IF: AtomicUsize = AtomicUsize::new(0);
static FORK_TEAMS: AtomicUsize = AtomicUsize::new(0);
static GLOBAL_THREAD_NUMBER: AtomicUsize = AtomicUsize::new(0);
static PUSH_TEAMS: AtomicUsize = AtomicUsize::new(0);

/// These take an argument for each shared variable, so their stand-ins change one register and jump on.
macro_rules! fork {
    ($name:literal, $real:ident, $choose:ident) => {{
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn stand_in() {
            naked_asm!(
                ".cfi_startproc", "push rdi", "push rsi", "push rcx", "push r8", "push r9", ".cfi_adjust_cfa_offset 40",
                "mov rsi, rdx", "call {choose}", "mov rdx, rax", "xor eax, eax",
                "pop r9", "pop r8", "pop rcx", "pop rsi", "pop rdi", ".cfi_adjust_cfa_offset -40",
                "jmp qword ptr [rip + {real}]", ".cfi_endproc",
                choose = sym $choose, real = sym $real,
            )
        }
        // SAFETY: only its address is used.
        let stand_in = unsafe { std::mem::transmute::<unsafe extern "C-unwind" fn(), Function>(stand_in) };
        Hook { name: $name, reach: Reach::Program, stand_in, real: &$real }
    }};
}

pub static FORKS: &[Hook] = &[
    fork!("__kmpc_fork_call", FORK_CALL, region_body),
    fork!("__kmpc_fork_call_if", FORK_CALL_IF, region_body),
    fork!("__kmpc_fork_teams", FORK_TEAMS, teams_body),
];

thread_local! {
    static HAS_CHOSEN_TEAMS: Cell<bool> = const { Cell::new(false) };
    /// The task whose function is being called, and whether that is to be called again.
    static RUNNING: Cell<(usize, bool)> = const { Cell::new((0, false)) };
}

pub fn is_runtime(image: &Image) -> bool {
    // SAFETY: the image is being started.
    let function = |name| unsafe { image.function(name) }.unwrap_or(0);
    GLOBAL_THREAD_NUMBER.store(function(c"__kmpc_global_thread_num"), Relaxed);
    PUSH_TEAMS.store(function(c"__kmpc_push_num_teams"), Relaxed);
    true
}

/// The runtime attaches its tool when it is first called. Returns the calling thread's number in it.
pub fn start_runtime() -> usize {
    let function = GLOBAL_THREAD_NUMBER.load(Relaxed);
    // SAFETY: it takes a source location, which may be null.
    if function == 0 { 0 } else { unsafe { invoke(function, [0; 2]) } }
}

extern "C" fn region_body(_location: usize, body: usize) -> usize {
    ompt::copy_of_region(body)
}

/// 0 leaves the choice to the runtime, which warns of more teams than processors.
fn open_teams() -> usize {
    // SAFETY: the call takes no pointer.
    let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize;
    if leaves_teams_open() && processors >= TEAMS_BY_DEFAULT { TEAMS_BY_DEFAULT } else { 0 }
}

extern "C" fn teams_body(location: usize, body: usize) -> usize {
    let push = PUSH_TEAMS.load(Relaxed);
    if !HAS_CHOSEN_TEAMS.take() && push != 0 {
        // SAFETY: it takes a location, the thread's number, and the numbers of teams and of their threads.
        let push = unsafe { std::mem::transmute::<usize, extern "C" fn(usize, usize, usize, usize)>(push) };
        push(location, start_runtime(), open_teams(), 0);
    }
    ompt::copy_of_region(body)
}

#[inline(always)]
fn chunk(call: &Call, mask: usize) -> usize {
    call.after(|turn, has_more| {
        if has_more as u32 == 0 {
            return turn.end_chunks();
        }
        // SAFETY: the runtime has just written them, in a frame that goes on beyond them.
        let [first, last] = [3, 4].map(|index| unsafe { read::<usize>(call.arguments[index]) });
        turn.begin_chunk(Unit::Chunk, call.caller().pc, first & mask, last.wrapping_add(1) & mask);
    })
}

/// Its result tells the caller to combine its copy under the runtime's lock or alone (1), atomically (2), or not at all.
fn reduce(call: Call) -> usize {
    call.after(|turn, method| {
        if method as u32 != 2 {
            turn.acquire(meetings::at(call.arguments[6]));
        }
    })
}

fn iteration(turn: &thread::Turn, call: &Call) -> usize {
    // SAFETY: it points to a number for each loop.
    turn.iteration_key((0..DOACROSS_DEPTH.get()).map(|index| unsafe { read(call.arguments[2] + 8 * index) }))
}

/// A kind of task: its function, and the size of its record with the pointers to its shared variables.
type Kind = [AtomicUsize; 2];

const MOST_KINDS: usize = 1 << 14;
/// A task's record has four bytes of padding here, which the copies of a taskloop inherit. They number its kind.
const PADDING: usize = 20;

static KINDS: [Kind; MOST_KINDS] = [const { [const { AtomicUsize::new(0) }; 2] }; MOST_KINDS];

fn number_kind(body: usize, size: usize) -> Option<usize> {
    let mut numbers = (0..64).map(|step| (body / 16 + step) % MOST_KINDS);
    let is_its = |&number: &usize| {
        let owner = &KINDS[number][0];
        owner.load(Relaxed) == body || owner.compare_exchange(0, body, Relaxed, Relaxed).is_ok()
    };
    numbers.find(is_its).inspect(|&number| {
        if KINDS[number][1].load(Relaxed) != size {
            KINDS[number][1].store(size, Relaxed);
        }
    })
}

unsafe extern "C-unwind" fn run_task(thread: usize, task: usize) -> usize {
    // SAFETY: `allocate_task` has written it.
    let [body, size] = KINDS[unsafe { read::<u32>(task + PADDING) } as usize].each_ref().map(|word| word.load(Relaxed));
    let at = here();
    let is_watched = thread::with(None, |turn| turn.enter_task_body(at.sp, task..task + size)) == Some(true);
    let (body, outer) = (if is_watched { copy_of(body) } else { body }, RUNNING.get());
    loop {
        RUNNING.set((task, false));
        // SAFETY: it is the task's function or its copy.
        let result = unsafe { invoke(body, [thread, task]) };
        if !RUNNING.replace(outer).1 {
            return result;
        }
    }
}

fn allocate_task(mut call: Call) -> usize {
    let [_, _, _, own, shared, body, ..] = call.arguments;
    let size = own.next_multiple_of(8) + shared;
    let Some(kind) = number_kind(body, size).filter(|_| ompt::is_attached()) else { return call.forward() };
    call.arguments[5] = run_task as *const () as usize;
    let task = call.after(|turn, task| {
        HISTORY.forget_range(task..task + size);
        turn.pending.fresh = task..task + size;
    });
    // SAFETY: every task's record is longer than that.
    unsafe { with_exposed_provenance_mut::<u32>(task + PADDING).write(kind as u32) };
    task
}
