//! Holds a running thread for a moment, so that its stack can be read.
//!
//! A signal sent to a thread that was just seen running may find it asleep, and cut the sleep short.
//! A timer on the thread's own CPU clock expires only while it runs, and the kernel raises the
//! signal on the thread's way back to user code.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;
use std::{mem, ptr};

use libc::c_int;

use crate::os;
use crate::unwind::Registers;

pub const SEATS: usize = 256;
/// After this a thread goes on, read or not: it may hold a lock that the observer needs.
const LONGEST_HOLD: Duration = Duration::from_millis(150);

const PARKED: u32 = 1 << 31;

struct Seat {
    /// The id of the thread that is expected, with `PARKED` while it is there; or 0.
    guest: AtomicU32,
    /// The address of its signal context.
    context: AtomicUsize,
}

static ROOM: [Seat; SEATS] = [const { Seat { guest: AtomicU32::new(0), context: AtomicUsize::new(0) } }; SEATS];
/// A futex that changes whenever a thread parks.
pub static ARRIVALS: AtomicU32 = AtomicU32::new(0);

/// A real-time signal that the program does not handle. The program may take it over at any time.
pub fn claim_signal() -> Option<c_int> {
    // Valgrind and emulators keep the highest for themselves, and programs count from the lowest.
    let candidates = (libc::SIGRTMIN() + 8..libc::SIGRTMAX() - 4).rev();
    let handled_by = |handler| candidates.clone().find(|&signal| os::action_of(signal).sa_sigaction == handler);
    // Without SA_NODEFER, a thread that has yet to leave the handler would seem to block the signal.
    let like =
        libc::sigaction { sa_flags: libc::SA_RESTART | libc::SA_ONSTACK | libc::SA_NODEFER, ..os::default_action() };
    handled_by(park as os::Handler as usize)
        .or_else(|| handled_by(libc::SIG_DFL))
        .filter(|&signal| os::handle(signal, park, like))
}

extern "C-unwind" fn park(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // A program that has taken the signal over may pass it on, with arguments or without.
    if !os::keeping_errno(|| os::is_called_by_kernel(signal, park)) {
        return;
    }
    // SAFETY: the kernel has passed the description of the signal.
    let info = unsafe { &*info };
    if info.si_code != libc::SI_TIMER {
        return os::redeliver_by_default(signal, Some(info));
    }
    let tid = os::thread_id();
    let Some(seat) = ROOM.iter().find(|seat| seat.guest.load(SeqCst) == tid) else { return };
    seat.context.store(context as usize, SeqCst);
    if seat.guest.compare_exchange(tid, tid | PARKED, SeqCst, SeqCst).is_ok() {
        os::keeping_errno(|| {
            ARRIVALS.fetch_add(1, SeqCst);
            os::wake(&ARRIVALS);
            os::await_change(&seat.guest, tid | PARKED, LONGEST_HOLD);
        });
        _ = seat.guest.compare_exchange(tid | PARKED, 0, SeqCst, SeqCst);
    }
}

/// Asks one thread to park once it has run for a little. Dropping it lets the thread go.
pub struct Invitation {
    seat: &'static Seat,
    tid: u32,
    timer: c_int,
}

impl Invitation {
    pub fn send(seat: usize, tid: u32, signal: c_int, even_asleep: bool) -> Option<Self> {
        let cpu_clock = (!(tid as libc::clockid_t) << 3) | 6;
        let clock = if even_asleep { libc::CLOCK_MONOTONIC } else { cpu_clock };
        let mut timer: c_int = 0;
        // SAFETY: the event is plain data, which the kernel reads; it writes only `timer`.
        let created = unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = tid as c_int;
            libc::syscall(libc::SYS_timer_create, clock, &event, &mut timer) == 0
        };
        let invitation = created.then(|| Self { seat: &ROOM[seat], tid, timer })?;
        invitation.seat.guest.store(tid, SeqCst);
        let once = [Duration::ZERO, Duration::from_micros(1)].map(os::timespec);
        // SAFETY: two times in a row are an `itimerspec`, which the kernel only reads.
        unsafe { libc::syscall(libc::SYS_timer_settime, timer, 0, &once, ptr::null_mut::<c_void>()) };
        Some(invitation)
    }

    pub fn is_parked(&self) -> bool {
        self.seat.guest.load(SeqCst) == self.tid | PARKED
    }

    /// The thread has come and gone.
    pub fn has_lapsed(&self) -> bool {
        self.seat.guest.load(SeqCst) == 0
    }

    /// They, and the stack that they lead to, are good if the thread is still parked afterwards.
    pub fn registers(&self) -> Option<Registers> {
        self.is_parked().then(|| Registers::interrupted(self.seat.context.load(SeqCst)))?
    }
}

impl Drop for Invitation {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.timer) };
        self.seat.guest.store(0, SeqCst);
        os::wake(&self.seat.guest);
    }
}
