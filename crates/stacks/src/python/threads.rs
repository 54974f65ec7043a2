//! The Python frames of all threads. Reading them takes the GIL, which C code may hold for ever, so
//! a scout thread is sent for them and is waited for only briefly.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{mem, panic, ptr};

use record::Frame;

use super::api::{Api, Gil, Method, Pointer};
use super::frame::PyFrame;
use crate::{memory, observer, os};

const MOST_FRAMES: usize = 32;
/// A thread that runs Python gives the GIL up after 5 ms.
const PATIENCE: Duration = Duration::from_millis(60);

type Scripts = Vec<(u32, Vec<Frame>)>;

/// True from when the interpreter has agreed to call [`before_shutdown`] until it does.
static WATCHED: AtomicBool = AtomicBool::new(false);
/// A futex: 1 while a scout is out.
static SCOUTING: AtomicU32 = AtomicU32::new(0);
static REPORT: Mutex<Scripts> = Mutex::new(Vec::new());

pub fn is_watched() -> bool {
    WATCHED.load(SeqCst)
}

#[inline]
pub fn watch(gil: Gil) {
    static TRIED: AtomicBool = AtomicBool::new(false);
    // Without a GIL, nothing keeps other threads' frames still.
    if !TRIED.load(Relaxed) && !TRIED.swap(true, Relaxed) && !gil.is_free_threaded() {
        WATCHED.store(register_for_shutdown(gil).is_some(), SeqCst);
    }
}

fn register_for_shutdown(gil: Gil) -> Option<()> {
    const METH_NOARGS: i32 = 4;
    static METHOD: Method =
        Method { name: &b"mpiscope\0"[0], function: before_shutdown, flags: METH_NOARGS, documentation: None };
    // SAFETY: both return new references, and the method's description is static.
    let (module, function) = unsafe {
        (
            gil.own((gil.PyImport_ImportModule)(c"atexit".as_ptr()))?,
            gil.own((gil.PyCFunction_NewEx)(&METHOD, ptr::null_mut(), ptr::null_mut()))?,
        )
    };
    module.attribute(c"register")?.call(Some(function)).map(drop)
}

/// A thread that first asks for the GIL during or after the shutdown crashes the process.
extern "C-unwind" fn before_shutdown(_: Pointer, _: Pointer) -> Pointer {
    WATCHED.store(false, SeqCst);
    let Some(api) = Api::get() else { return ptr::null_mut() };
    // SAFETY: the interpreter calls this with the GIL, which is back before the result is made.
    unsafe {
        if SCOUTING.load(SeqCst) == 1 && observer::mailbox().is_some() {
            let state = (api.PyEval_SaveThread)();
            os::await_change(&SCOUTING, 1, Duration::from_secs(2));
            (api.PyEval_RestoreThread)(state);
        }
        (api.PyLong_FromLong)(0)
    }
}

/// By thread id; empty if the GIL is not to be had.
pub fn all_threads() -> Scripts {
    let take_report = || REPORT.lock().map(|mut report| mem::take(&mut *report)).unwrap_or_default();
    if !is_watched() {
        return Scripts::new();
    }
    if SCOUTING.swap(1, SeqCst) == 0 {
        // What a late scout has brought is out of date.
        take_report();
        if !send_scout() {
            scout_is_back();
        }
    }
    os::await_change(&SCOUTING, 1, PATIENCE);
    take_report()
}

/// Not one of Rust's threads, which abort the process if the interpreter unwinds them.
fn send_scout() -> bool {
    type Start = extern "C" fn(*mut c_void) -> *mut c_void;
    let mut thread = 0;
    // SAFETY: the two types of function are called alike, and nobody joins the thread.
    unsafe {
        let start = mem::transmute::<extern "C-unwind" fn(*mut c_void) -> *mut c_void, Start>(scout);
        libc::pthread_create(&mut thread, ptr::null(), start, ptr::null_mut()) == 0 && libc::pthread_detach(thread) == 0
    }
}

extern "C-unwind" fn scout(_: *mut c_void) -> *mut c_void {
    if let Some(api) = Api::get().filter(|api| is_watched() && api.has_one_interpreter()) {
        let read = |gil| panic::catch_unwind(|| without_collector(gil, read_all)).ok().flatten();
        // SAFETY: the shutdown has not begun, and now waits for this thread.
        let scripts = unsafe { api.take_gil(read) };
        if let Ok(mut report) = REPORT.lock() {
            *report = scripts.unwrap_or_default();
        }
    }
    scout_is_back();
    ptr::null_mut()
}

fn scout_is_back() {
    SCOUTING.store(0, SeqCst);
    os::wake(&SCOUTING);
}

/// The collector would run the program's finalizers in this thread.
fn without_collector<T>(gil: Gil, work: fn(Gil) -> T) -> T {
    // SAFETY: the GIL is held.
    unsafe {
        let was_enabled = gil.PyGC_Disable.is_some_and(|disable| disable() != 0);
        let result = work(gil);
        if let Some(enable) = gil.PyGC_Enable.filter(|_| was_enabled) {
            enable();
        }
        result
    }
}

fn read_all(gil: Gil) -> Option<Scripts> {
    let mut scripts = Scripts::new();
    let (mut position, mut ident, mut frame) = (0, ptr::null_mut(), ptr::null_mut());
    // SAFETY: `sys._current_frames` returns a new dictionary from integers to frames.
    unsafe {
        let by_thread = gil.borrow((gil.PySys_GetObject)(c"_current_frames".as_ptr()))?.call(None)?;
        while (gil.PyDict_Next)(by_thread.pointer(), &mut position, &mut ident, &mut frame) != 0 {
            let frames = PyFrame::from_object(gil.borrow(frame)?).and_callers();
            let script = frames.filter_map(|(frame, code)| frame.describe(&code)).take(MOST_FRAMES).collect();
            scripts.extend(kernel_id((gil.PyLong_AsUnsignedLongMask)(ident)).map(|tid| (tid, script)));
        }
    }
    Some(scripts)
}

/// The id of a thread's CPU clock is made from the thread's own.
fn kernel_id(thread: libc::pthread_t) -> Option<u32> {
    let mut clock = 0;
    // A thread that has ended without telling the interpreter may have left no descriptor behind.
    let is_mapped = memory::copy(thread as usize, &mut [0; 1024]);
    // SAFETY: it only reads a word of the descriptor, which is mapped.
    (is_mapped && unsafe { libc::pthread_getcpuclockid(thread, &mut clock) } == 0).then_some(!(clock >> 3) as u32)
}
