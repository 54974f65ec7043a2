//! The process's side of being debugged: admitting the debugger, and waiting for one.

use std::ffi::c_ulong;
use std::fs::File;
use std::io::Read;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use record::hold::{Hold, Mishap};

use crate::look::task;
use crate::{observer, os};

const RECHECK: Duration = Duration::from_millis(50);

/// [`record::hold::HELD_SYMBOL`]. A debugger that attaches and detaches leaves no other trace.
#[unsafe(export_name = "mpiscope_held")]
static HELD: AtomicU32 = AtomicU32::new(0);
static WILL_HOLD: AtomicBool = AtomicBool::new(false);
/// The argument of the latest `PR_SET_PTRACER`. The kernel keeps one, and does not tell it.
static TRACER: AtomicUsize = AtomicUsize::new(0);

/// To be told of every `PR_SET_PTRACER` in the process.
pub fn note_tracer(tracer: usize) {
    TRACER.store(tracer, Relaxed);
}

/// Yama's exception for one debugger. Dropping it puts back what the program had asked for: MPI
/// libraries use the same setting to copy messages between ranks.
pub(crate) struct Admission {
    debugger: usize,
    earlier: usize,
}

impl Admission {
    /// Admits this process and no other; 0 for none.
    pub fn update(admission: &mut Option<Self>, debugger: u32) {
        let debugger = debugger as usize;
        drop(admission.take_if(|admission| admission.debugger != debugger));
        let earlier = TRACER.load(Relaxed);
        // A program that admits everyone needs no exception, and its peers would lose their access.
        if admission.is_none() && debugger != 0 && earlier as c_ulong != libc::PR_SET_PTRACER_ANY {
            set_tracer(debugger);
            *admission = Some(Self { debugger, earlier });
        }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        if TRACER.load(Relaxed) == self.debugger {
            set_tracer(self.earlier);
        }
    }
}

fn set_tracer(tracer: usize) {
    // SAFETY: no memory is passed. A kernel without Yama refuses it, and needs no exception.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, tracer, 0_usize, 0_usize, 0_usize) };
    note_tracer(tracer);
}

/// Makes the next [`hold`] wait.
pub fn hold_at_first_mishap() {
    WILL_HOLD.store(true, Release);
}

/// Waits until a debugger has come and lets the process go on. Only the first call does; other threads
/// that come meanwhile wait with it, or they might end the process. Safe in a signal handler.
pub fn hold(mishap: Mishap) {
    let Some(mailbox) = observer::mailbox() else { return };
    let is_first = WILL_HOLD.load(Acquire) && HELD.swap(1, AcqRel) == 0;
    if !is_first && HELD.load(Acquire) == 0 {
        return;
    }
    os::keeping_errno(|| {
        if is_first {
            WILL_HOLD.store(false, Release);
            mailbox.hold.write(&Some(Hold { tid: os::thread_id(), mishap }));
        }
        // A tracer is seen a moment before it stops the thread, so once is not enough.
        let mut sightings = 0;
        while HELD.load(Acquire) != 0 && sightings < 2 {
            os::nap(RECHECK);
            sightings = if is_traced() { sightings + 1 } else { 0 };
        }
        HELD.store(0, Release);
        if is_first {
            mailbox.hold.write(&None);
        }
    });
}

/// It does not allocate.
fn is_traced() -> bool {
    let mut status = [0; 512];
    let length = File::open("/proc/thread-self/status").and_then(|mut file| file.read(&mut status));
    task::tracer_in(&status[..length.unwrap_or(0)]).is_some()
}
