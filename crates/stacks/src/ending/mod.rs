//! Records how the process ends, and then lets it end as it would have.

mod journal;
mod signals;

use std::ffi::c_void;
use std::sync::Once;

use libc::c_int;
use record::{Cause, ThreadState};

pub use self::signals::{unwatch_signals, watch_signals};
use crate::{arch, observer};

/// Exit handlers run last in, first out. One that is registered as the library loads comes after
/// the program's own and its C++ destructors, which may yet finalize MPI.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = watch_exit;

pub extern "C" fn watch_exit() {
    unsafe extern "C" {
        fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the function ignores its argument, and a preloaded or linked library is never unloaded.
    REGISTERED.call_once(|| _ = unsafe { on_exit(exiting, std::ptr::null_mut()) });
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    let Some(mailbox) = observer::mailbox() else { return };
    let anchor = journal::Anchor::default();
    let registers = (!observer::end_is_expected()).then_some(arch::registers_here());
    journal::open(mailbox, |journal| {
        journal.note(Cause::Exit { status: status & 0xff }, &anchor);
        journal.publish(ThreadState::Running, registers);
    });
}
