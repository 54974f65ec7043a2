//! Python's frames, through the C API of CPython 3.8 and later.

mod api;
mod frame;
mod threads;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use record::Frame;
use rustc_hash::FxHashMap;

use self::api::{Api, Object};
use self::frame::PyFrame;
pub(crate) use self::threads::{all_threads, is_watched};

const MOST_LINES: usize = 8;
/// Each keeps a code object alive, so that its address cannot come to mean another.
const MOST_PLACES: usize = 8192;

/// The innermost Python lines of a thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lines {
    count: u8,
    numbers: [u16; MOST_LINES],
}

#[derive(Default)]
struct Places {
    /// By code object and position; `None` for a frame that is left out.
    numbers: FxHashMap<(usize, i32), Option<u16>>,
    frames: Vec<Frame>,
}

/// No Python code may run while this is held: it could call MPI, or let go of the GIL.
fn places() -> MutexGuard<'static, Places> {
    static PLACES: LazyLock<Mutex<Places>> = LazyLock::new(Mutex::default);
    PLACES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lines {
    /// Innermost first. It does not need the GIL.
    pub fn frames(&self) -> Vec<Frame> {
        let places = places();
        self.numbers[..self.count.into()].iter().map(|&number| places.frames[usize::from(number)].clone()).collect()
    }
}

/// Whether the process had an interpreter when this was first asked.
#[inline]
pub fn is_loaded() -> bool {
    Api::get().is_some()
}

/// `None` if the thread runs no Python, or if taking the GIL could deadlock. It may run the garbage
/// collector and so any Python code, and an interpreter that is shutting down may unwind the thread.
pub fn current_lines(caller_is_mpi4py: bool) -> Option<Lines> {
    Api::get()?.enter(caller_is_mpi4py, |gil| {
        threads::watch(gil);
        let frames = PyFrame::current(gil)?.and_callers();
        let mut lines = Lines::default();
        for number in frames.map_while(|(frame, code)| number_of(&frame, code)).flatten().take(MOST_LINES) {
            lines.numbers[usize::from(lines.count)] = number;
            lines.count += 1;
        }
        (lines.count > 0).then_some(lines)
    })
}

/// `None` when the table is full, and `Some(None)` for a frame that is left out.
fn number_of(frame: &PyFrame, code: Object) -> Option<Option<u16>> {
    let key = (code.pointer() as usize, frame.position());
    {
        let places = places();
        let known = places.numbers.get(&key).copied();
        if known.is_some() || places.numbers.len() >= MOST_PLACES {
            return known;
        }
    }
    let described = frame.describe(&code);
    code.leak();
    let mut places = places();
    let number = described.map(|described| {
        places.frames.iter().position(|known| *known == described).unwrap_or_else(|| {
            places.frames.push(described);
            places.frames.len() - 1
        }) as u16
    });
    places.numbers.insert(key, number);
    Some(number)
}

/// Lets looks include Python's frames from now on, if the calling thread can safely arrange that.
pub(crate) fn allow_looks() {
    if let Some(api) = Api::get() {
        api.enter(false, |gil| {
            threads::watch(gil);
            Some(())
        });
    }
}
