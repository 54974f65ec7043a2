//! LLVM's and Intel's OpenMP runtimes tell of regions, barriers and tasks through OMPT, the standard's interface for
//! tools. It tells of an unlock only when the next owner may be under way, so locks have hooks as in any runtime.

use std::cell::Cell;
use std::ffi::c_char;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use record::races::Blindness;
use rewriter::Context;

use super::call::here;
use crate::order::{Dependence, Task, Team};
use crate::thread::{self, Turn};
use crate::{code, report};

const THREAD_INITIAL: u32 = 1;
const BEGINS: u32 = 1;
const IS_LEAGUE: u32 = 0x4000_0000;
const TASK_IS_EXPLICIT: u32 = 0x4;
const TASK_IS_TASKWAIT: u32 = 0x10;
const TASK_IS_UNDEFERRED: u32 = 0x0800_0000;
const TASK_IS_FINAL: u32 = 0x2000_0000;
const TASKWAIT: u32 = 5;
const TASKGROUP: u32 = 6;
const REDUCTION: u32 = 7;
/// In a task's data, once it has begun. Before that the data is its [`Task`]; for an implicit task it is 0.
const RUNNING: usize = 1;

static IS_ATTACHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static FORKED_AT: Cell<Option<Context>> = const { Cell::new(None) };
    /// GCC's entry point calls the master's part of a region itself, far above the frames that tell of its beginning.
    pub static MASTER_TOP: Cell<usize> = const { Cell::new(0) };
}

/// `ompt_data_t`. The runtime passes null where it has none.
type Data<'a> = Option<&'a Cell<usize>>;
type SetCallback = extern "C" fn(u32, *const ()) -> i32;

#[repr(C)]
struct Tool {
    initialise: extern "C" fn(extern "C" fn(*const c_char) -> Option<SetCallback>, i32, Data) -> i32,
    finalise: extern "C" fn(Data),
    data: Cell<usize>,
}

#[repr(C)]
struct NamedDependence {
    variable: usize,
    kind: u32,
}

#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(_version: u32, _runtime: *const c_char) -> Option<&'static Tool> {
    extern "C" fn finalise(_: Data) {}
    crate::is_on().then(|| &*Box::leak(Box::new(Tool { initialise, finalise, data: Cell::new(0) })))
}

extern "C" fn initialise(look_up: extern "C" fn(*const c_char) -> Option<SetCallback>, _device: i32, _: Data) -> i32 {
    const ALWAYS: i32 = 5;
    let callbacks = [
        (1, thread_begins as *const ()),
        (3, region_begins as _),
        (4, region_ends as _),
        (5, task_is_created as _),
        (6, task_is_scheduled as _),
        (7, implicit_task as _),
        (18, dependences as _),
        (23, synchronisation as _),
    ];
    let set_all = |set: SetCallback| callbacks.into_iter().all(|(event, callback)| set(event, callback) == ALWAYS);
    IS_ATTACHED.store(look_up(c"ompt_set_callback".as_ptr()).is_some_and(set_all), Relaxed);
    is_attached().into()
}

/// Without the runtime's word its threads have no lanes, and their order is unknown.
pub fn copy_of_region(body: usize) -> usize {
    if !is_attached() {
        super::kmp::start_runtime();
    }
    if !thread::ensure(true) || !code::start() {
        return body;
    }
    if !is_attached() {
        let why = "the OpenMP runtime takes no tool: OMP_TOOL forbids it, another is attached, or it has no OMPT";
        report::uncovered(Some(body), Blindness::NotRewritten(why.into()));
        return body;
    }
    rewriter::entry(body)
}

pub fn is_attached() -> bool {
    IS_ATTACHED.load(Relaxed)
}

extern "C" fn thread_begins(kind: u32, _: Data) {
    thread::ensure(kind == THREAD_INITIAL);
}

extern "C" fn region_begins(_task: Data, _frame: usize, region: Data, _threads: u32, flags: u32) {
    let at = here();
    FORKED_AT.set(Some(at));
    let team = thread::with(Some(at), |turn| {
        let seed = turn.whole_path();
        Arc::into_raw(turn.fork(seed, flags & IS_LEAGUE != 0, false)).expose_provenance()
    });
    region.inspect(|region| region.set(team.unwrap_or(0)));
}

extern "C" fn region_ends(region: Data) {
    if let Some(team) = region.map(Cell::take).filter(|&team| team != 0) {
        // SAFETY: `region_begins` has left this reference there.
        let team = unsafe { Arc::from_raw(with_exposed_provenance::<Team>(team)) };
        thread::with(Some(here()), |turn| turn.join_team(&team));
    }
}

/// A worker's is said to end only when it gets the next, so the last barrier stands for that.
extern "C" fn implicit_task(endpoint: u32, region: Data, task: Data, threads: u32) {
    let Some(team) = region.map(Cell::get).filter(|&team| endpoint == BEGINS && team != 0) else { return };
    task.inspect(|task| task.set(0));
    let (at, team) = (here(), with_exposed_provenance::<Team>(team));
    // SAFETY: the region holds a reference until it ends.
    let team = unsafe {
        Arc::increment_strong_count(team);
        Arc::from_raw(team)
    };
    let top = at.sp.max(MASTER_TOP.take());
    thread::with(None, |turn| turn.enter_team(team, threads as usize, top, FORKED_AT.take()));
}

extern "C" fn synchronisation(kind: u32, endpoint: u32, region: Data) {
    let work: fn(&mut Turn) = match (kind, endpoint == BEGINS) {
        (TASKWAIT, true) | (REDUCTION, _) => return,
        (TASKWAIT, false) => |turn| turn.await_children(),
        (TASKGROUP, true) => |turn| turn.begin_group(),
        (TASKGROUP, false) => |turn| turn.end_group(),
        (_, true) => |turn| turn.arrive(),
        (_, false) if region.is_some() => |turn| turn.pass_barrier(),
        // The barrier at the end of a region ends without it.
        (_, false) => return,
    };
    thread::with(Some(here()), work);
}

extern "C" fn task_is_created(parent: usize, _frame: usize, task: Data, flags: u32) {
    let create = |turn: &mut Turn| {
        let is_undeferred = flags & (TASK_IS_UNDEFERRED | TASK_IS_TASKWAIT) != 0;
        let mut task = turn.create_task(is_undeferred, flags & TASK_IS_FINAL != 0);
        turn.name_parent(&mut task, parent);
        Box::into_raw(task).expose_provenance()
    };
    if flags & (TASK_IS_EXPLICIT | TASK_IS_TASKWAIT) != 0 {
        let created = thread::with(Some(here()), create);
        task.inspect(|task| task.set(created.unwrap_or(0)));
    }
}

/// Those of doacross loops come for a task that runs, and too late, as unlocks do.
unsafe extern "C" fn dependences(task: Data, list: *const NamedDependence, count: i32) {
    const ALL_MEMORY: u32 = 34;
    let Some(task) = task.map(Cell::get).filter(|&task| task > RUNNING) else { return };
    thread::with(None, |turn| {
        for index in 0..count.max(0) as usize {
            // SAFETY: the runtime passes that many. The task has not begun, so only its creator has it.
            let (&NamedDependence { variable, kind }, task) =
                unsafe { (&*list.add(index), &mut *with_exposed_provenance_mut(task)) };
            match kind {
                1 => turn.add_dependence(task, variable, Dependence::In),
                4 => turn.add_dependence(task, variable, Dependence::Exclusive),
                7 => turn.add_dependence(task, variable, Dependence::Set),
                ALL_MEMORY.. => turn.add_dependence(task, 0, Dependence::Out),
                _ => turn.add_dependence(task, variable, Dependence::Out),
            }
        }
    });
}

extern "C" fn task_is_scheduled(prior: Data, status: u32, next: Data) {
    const COMPLETE: u32 = 1;
    const CANCELLED: u32 = 3;
    const DETACHED: u32 = 4;
    const FULFILLED: [u32; 2] = [5, 6];
    const WAIT_IS_OVER: u32 = 8;
    let at = here();
    let begin = |turn: &mut Turn, data: Data| {
        if let Some(data) = data.filter(|data| data.get() > RUNNING) {
            // SAFETY: `task_is_created` has left the box there.
            turn.begin_task(
                unsafe { Box::from_raw(with_exposed_provenance_mut::<Task>(data.replace(RUNNING))) },
                at.sp,
            );
            // An undeferred task's function is called directly, just after its data has been made.
            turn.work.strand.data = turn.pending.fresh.clone();
        }
    };
    thread::with(Some(at), |turn| match status {
        COMPLETE | CANCELLED | DETACHED | WAIT_IS_OVER => {
            begin(turn, prior);
            if prior.is_some_and(|prior| prior.take() == RUNNING) {
                turn.end_task();
            }
        }
        _ if FULFILLED.contains(&status) => {}
        _ => begin(turn, next),
    });
}
