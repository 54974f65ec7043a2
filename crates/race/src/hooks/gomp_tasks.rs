//! GCC's OpenMP runtime: tasks, and the `target` and `teams` constructs on the host.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use smallvec::{SmallVec, smallvec};

use super::call::{copy_of, here, invoke, read};
use super::openmp::{TEAMS_BY_DEFAULT, leaves_teams_open};
use super::{Call, Hook, gomp, ompt};
use crate::order::{Dependence, Task};
use crate::thread::{self, Turn};

const WORD: usize = size_of::<usize>();
const IS_FINAL: usize = 1 << 1;
const HAS_DEPENDENCES: usize = 1 << 3;
const LOOP_IS_DEFERRED: usize = 1 << 10;
const LOOP_HAS_NO_GROUP: usize = 1 << 11;
const IS_DETACHED: usize = 1 << 13;
const TARGET_IS_NOWAIT: usize = 1;

pub static HOOKS: &[Hook] = hooks! {
    "GOMP_task" => Copies, task;
    "GOMP_taskloop" | "GOMP_taskloop_ull" => Copies, taskloop;
    "GOMP_taskwait" => Copies, |call| awaiting(&call, |turn| turn.await_children());
    "GOMP_taskwait_depend" => Copies, |call| await_dependences(&call, call.arguments[0]);
    "GOMP_target_update_ext" | "GOMP_target_enter_exit_data" => Copies, |mut call| {
        if !gomp::has_devices() {
            call.arguments[5] &= !TARGET_IS_NOWAIT;
        }
        await_dependences(&call, call.arguments[6])
    };
    "GOMP_taskgroup_start" => Copies, |call| call.before(|turn| if gomp::runs_on_libgomp() { turn.begin_group() });
    "GOMP_taskgroup_end" => Copies, |call| awaiting(&call, |turn| turn.end_group());
    "GOMP_target_ext" => Program, target;
    "GOMP_teams_reg" => Program, host_teams;
    "GOMP_teams4" => Copies, target_teams;
};

fn awaiting(call: &Call, then: impl FnOnce(&mut Turn)) -> usize {
    let result = call.forward_anchored();
    if gomp::runs_on_libgomp() {
        call.with(then);
    }
    result
}

/// # Safety
/// `list` is null, or libgomp's array of dependences: counts by kind, and then the addresses in the order of the kinds.
unsafe fn add_dependences(turn: &mut Turn, task: &mut Task, list: usize) {
    if list == 0 {
        return;
    }
    // SAFETY: by the contract.
    let word = |base: usize, index: usize| unsafe { read::<usize>(base + WORD * index) };
    let (total, counts, first) = match word(list, 0) {
        0 => (word(list, 1), [2, 3, 4].map(|index| word(list, index)), 5),
        total => (total, [word(list, 1), 0, total - word(list, 1)], 2),
    };
    let kinds = [Dependence::Out, Dependence::Exclusive, Dependence::In].into_iter().zip(counts);
    let mut kinds = kinds.flat_map(|(kind, count)| std::iter::repeat_n(kind, count));
    for entry in (first..first + total).map(|index| word(list, index)) {
        // The rest are dependence objects, which hold an address and a kind.
        let (address, kind) = kinds.next().map(|kind| (entry, kind)).unwrap_or_else(|| match word(entry, 1) {
            1 => (word(entry, 0), Dependence::In),
            5 => (word(entry, 0), Dependence::Set),
            _ => (word(entry, 0), Dependence::Out),
        });
        turn.add_dependence(task, address, kind);
    }
}

/// Like an empty task that is waited for.
fn await_dependences(call: &Call, list: usize) -> usize {
    let empty = |turn: &mut Turn| {
        let mut task = turn.create_task(true, false);
        // SAFETY: the runtime has read the same.
        unsafe { add_dependences(turn, &mut task, list) };
        turn.begin_task(task, call.caller().sp);
        turn.end_task();
    };
    if list == 0 { call.forward() } else { awaiting(call, empty) }
}

/// # Safety
/// `body` takes the start of `data`.
#[inline(always)]
unsafe fn run_as(task: Box<Task>, body: usize, data: Range<usize>) {
    let at = here();
    let begun = thread::with(None, |turn| {
        turn.begin_task(task, at.sp);
        turn.work.strand.data = data.clone();
    });
    // SAFETY: by the contract.
    unsafe { invoke(if begun.is_some() { copy_of(body) } else { body }, [data.start, 0]) };
    begun.and_then(|()| thread::with(Some(at), |turn| turn.end_task()));
}

/// It goes in front of a task's data, which the runtime copies with it.
#[repr(C)]
#[derive(Clone, Copy)]
struct Header {
    /// The runtime reads and writes the first words of the data: a loop's bounds and reductions, or an event.
    mirror: [usize; 3],
    /// How many of them it writes.
    written: usize,
    body: usize,
    /// Where the program's data begins, and its size.
    offset: usize,
    size: usize,
    /// The task, or for a taskloop the pattern of its tasks.
    task: *mut Task,
    is_pattern: bool,
    /// The program's function that constructs the data, and what it constructs it from.
    constructor: usize,
    source: usize,
}

unsafe extern "C-unwind" fn construct(target: *mut Header, header: &Header) {
    let data = target.expose_provenance() + header.offset;
    thread::with(None, |turn| turn.pending.fresh = data..data + header.size);
    // SAFETY: the runtime has made room for the header and the data. The constructor gets what it would have got, and
    // no task of the header's has begun.
    unsafe {
        target.write(*header);
        if !header.is_pattern {
            std::ptr::copy(header.mirror.as_ptr(), with_exposed_provenance_mut(header.source), header.written);
        }
        invoke(copy_of(header.constructor), [data, header.source]);
        thread::with(Some(here()), |turn| {
            turn.postpone(&mut *header.task);
            turn.pending.fresh = 0..0;
        });
    }
}

unsafe extern "C-unwind" fn run(header: *const Header) {
    // SAFETY: the data follows the header, and begins with the words that were written. A task runs once, and a pattern
    // outlasts its tasks.
    unsafe {
        let Header { mirror, written, body, offset, size, task, is_pattern, .. } = *header;
        let data = header.expose_provenance() + offset;
        std::ptr::copy(mirror.as_ptr(), with_exposed_provenance_mut(data), written);
        run_as(if is_pattern { Box::new((*task).clone()) } else { Box::from_raw(task) }, body, data..data + size);
    }
}

/// Forwards a call whose first five arguments are a task's function, data, constructor, size and alignment.
fn submit(call: &mut Call, task: *mut Task, is_pattern: bool, written: usize) -> usize {
    let [body, source, constructor, size, alignment, ..] = call.arguments;
    let alignment = alignment.max(align_of::<Header>());
    let offset = size_of::<Header>().next_multiple_of(alignment);
    let copied = if constructor == 0 { size } else { 0 };
    let mut room: SmallVec<[u8; 256]> = smallvec![0; alignment + offset + copied];
    let start = room.as_mut_ptr().expose_provenance().next_multiple_of(alignment);
    let written = written.min(size / WORD);
    let mut header = Header { mirror: [0; 3], written, body, offset, size, task, is_pattern, constructor, source };
    // SAFETY: the program's data has `size` bytes, and the room holds the header and the copy at the alignment.
    unsafe {
        let source = with_exposed_provenance::<u8>(source);
        std::ptr::copy(source, header.mirror.as_mut_ptr().cast(), if is_pattern { size.min(3 * WORD) } else { 0 });
        std::ptr::copy(source, with_exposed_provenance_mut(start + offset), copied);
        with_exposed_provenance_mut::<Header>(start).write(header);
    }
    let construct = if constructor == 0 { 0 } else { construct as *const () as usize };
    call.arguments[..5].copy_from_slice(&[run as *const () as usize, start, construct, offset + size, alignment]);
    call.forward_anchored()
}

fn on_llvm(mut call: Call) -> usize {
    if ompt::is_attached() {
        call.arguments[0] = copy_of(call.arguments[0]);
    }
    call.forward()
}

fn task(mut call: Call) -> usize {
    if !gomp::runs_on_libgomp() {
        return on_llvm(call);
    }
    let [.., is_deferred, flags, dependences, _, _, _, _] = call.arguments;
    let task = call.with(|turn| {
        let mut task = turn.create_task(is_deferred as u8 == 0, flags & IS_FINAL != 0);
        // SAFETY: the flag says that it is such a list.
        unsafe { add_dependences(turn, &mut task, if flags & HAS_DEPENDENCES == 0 { 0 } else { dependences }) };
        task
    });
    let Some(task) = task else { return call.forward() };
    submit(&mut call, Box::into_raw(task), false, usize::from(flags & IS_DETACHED != 0))
}

fn taskloop(mut call: Call) -> usize {
    if !gomp::runs_on_libgomp() {
        return on_llvm(call);
    }
    let flags = call.arguments[5];
    let has_group = flags & LOOP_HAS_NO_GROUP == 0;
    let pattern = call.with(|turn| {
        if has_group {
            turn.begin_group();
        }
        Box::into_raw(turn.create_task(flags & LOOP_IS_DEFERRED == 0, flags & IS_FINAL != 0))
    });
    let Some(pattern) = pattern else { return call.forward() };
    let result = submit(&mut call, pattern, true, 2);
    call.with(|turn| {
        // SAFETY: its tasks have ended, or will have before the team that keeps it does.
        let pattern = unsafe { Box::from_raw(pattern) };
        match turn.work.teams.last() {
            _ if has_group => turn.end_group(),
            Some(member) => member.team.patterns.lock().push(pattern),
            None => {}
        }
    });
    result
}

thread_local! {
    /// The function of the `target` construct that is about to run, and its task.
    static TARGET: Cell<Option<(usize, Box<Task>)>> = const { Cell::new(None) };
    /// The pattern of the teams in the `target` construct that is running.
    static LEAGUE: Cell<Option<Box<Task>>> = const { Cell::new(None) };
}

unsafe extern "C-unwind" fn run_target(addresses: usize) {
    if let Some((body, task)) = TARGET.take() {
        // SAFETY: it is what the runtime would have called.
        unsafe { run_as(task, body, addresses..addresses) };
    }
}

/// A device finds its code by the function's address, so only the host's stand-in for one is watched.
fn target(mut call: Call) -> usize {
    let [_, body, _, _, _, _, flags, dependences, ..] = call.arguments;
    if !gomp::runs_on_libgomp() || gomp::has_devices() || !thread::ensure(true) || !crate::code::start() {
        return call.forward();
    }
    let task = call.with(|turn| {
        let mut task = turn.create_task(flags & TARGET_IS_NOWAIT == 0, false);
        // SAFETY: the runtime reads the same.
        unsafe { add_dependences(turn, &mut task, dependences) };
        task
    });
    if let Some(task) = task {
        TARGET.set(Some((body, task)));
        // Its task is concurrent all the same, and this thread then runs it.
        (call.arguments[1], call.arguments[6]) = (run_target as *const () as usize, flags & !TARGET_IS_NOWAIT);
    }
    call.forward_anchored()
}

unsafe extern "C-unwind" fn run_team((body, data, pattern): &(usize, usize, Box<Task>)) {
    // SAFETY: it is what the runtime would have called.
    unsafe { run_as(pattern.clone(), *body, *data..*data) };
}

fn host_teams(mut call: Call) -> usize {
    if !gomp::runs_on_libgomp() {
        call.arguments[0] = ompt::copy_of_region(call.arguments[0]);
        return call.forward();
    }
    let pattern = (thread::ensure(true) && crate::code::start()).then(|| call.with(|turn| turn.create_league()));
    let Some(pattern) = pattern.flatten() else { return call.forward() };
    let league = (call.arguments[0], call.arguments[1], pattern);
    (call.arguments[0], call.arguments[1]) = (run_team as *const () as usize, (&raw const league).expose_provenance());
    awaiting(&call, |turn| turn.end_group())
}

/// The target's function calls it before each team, and once more. All teams use that function's frame.
fn target_teams(mut call: Call) -> usize {
    let is_first = call.arguments[3] as u8 != 0;
    if is_first && call.arguments[..2].iter().all(|&bound| bound as u32 == 0) && leaves_teams_open() {
        call.arguments[..2].fill(TEAMS_BY_DEFAULT);
    }
    call.after(|turn, has_more| {
        let pattern = if is_first { Some(turn.create_league()) } else { LEAGUE.take().inspect(|_| turn.end_task()) };
        match pattern {
            Some(pattern) if has_more as u8 != 0 => {
                turn.begin_task(pattern.clone(), turn.work.strand.top);
                LEAGUE.set(Some(pattern));
            }
            Some(_) => turn.end_group(),
            None => {}
        }
    })
}
