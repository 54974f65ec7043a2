//! Signals: waiting for them, keeping the command's own untouched, and telling who else got one.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

/// Wakes the agent or the coordinator of this node. Any other process ignores it by default.
pub const DOORBELL: i32 = libc::SIGURG;
/// Those that ask a job to end.
pub const INTERRUPTS: [i32; 5] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU];
pub const PASSED_ON: [i32; 8] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2, SIGALRM];

#[derive(Clone, Copy)]
pub struct SignalSet(pub libc::sigset_t);

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        // SAFETY: all zeros is the empty set.
        let mut set = unsafe { std::mem::zeroed() };
        for signal in signals {
            // SAFETY: `set` is initialised and valid for writing.
            unsafe { libc::sigaddset(&mut set, signal) };
        }
        Self(set)
    }

    /// Applies to this thread and those that it starts. Returns the earlier mask.
    fn change_mask(&self, how: i32) -> Self {
        let mut earlier = Self::of([]);
        // SAFETY: both sets are initialised and outlive the call.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut earlier.0) };
        earlier
    }

    pub fn make_mask(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Takes one of these signals, which must be blocked. `None` when the time is up.
    pub fn take(&self, patience: Duration) -> Option<i32> {
        // SAFETY: the struct is plain integers.
        let mut timeout: libc::timespec = unsafe { std::mem::zeroed() };
        (timeout.tv_sec, timeout.tv_nsec) = (patience.as_secs() as _, patience.subsec_nanos() as _);
        // SAFETY: the set and the timeout outlive the call, and the information may be null.
        Some(unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), &timeout) }).filter(|&signal| signal > 0)
    }
}

/// Ignores a signal or gives it its default action. Returns whether it was ignored before.
pub fn set_ignored(signal: i32, ignored: bool) -> bool {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) == libc::SIG_IGN }
}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's start-up code, which ignores SIGPIPE and forgets what it found.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(set_ignored(SIGPIPE, true), Ordering::Relaxed);
    }
    note
};

/// The signal state that mpiscope was started with.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: SignalSet,
    ignored: [(i32, bool); 3],
}

impl Inherited {
    /// Sets this process up to supervise a command. Call it before any thread starts.
    pub fn take_over(awaited: &SignalSet) -> Self {
        let ignored = [
            (SIGPIPE, SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed)),
            (SIGCHLD, set_ignored(SIGCHLD, false)),
            (SIGXFSZ, set_ignored(SIGXFSZ, true)),
        ];
        Self { mask: awaited.block(), ignored }
    }

    /// For a command that replaces this process: Rust would give it the default action.
    pub fn keep_sigpipe_for(command: &mut Command) {
        let restore = || {
            set_ignored(SIGPIPE, SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed));
            Ok(())
        };
        // SAFETY: it only makes a call that is safe before exec.
        unsafe { command.pre_exec(restore) };
    }

    pub fn hand_to(self, command: &mut Command) {
        let restore = move || {
            for (signal, ignored) in self.ignored {
                set_ignored(signal, ignored);
            }
            self.mask.change_mask(libc::SIG_SETMASK);
            Ok(())
        };
        // SAFETY: it only makes calls that are safe between fork and exec.
        unsafe { command.pre_exec(restore) };
    }
}

/// Ends this process as the command ended, so that a shell's loop stops on Ctrl-C. Returns if it cannot.
pub fn die_by(signal: i32) {
    set_ignored(signal, false);
    SignalSet::of([signal]).change_mask(libc::SIG_UNBLOCK);
    // SAFETY: no memory is passed. Without a core dump, the command's own is not overwritten.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::raise(signal);
    }
}

/// An idle process in our process group. Nobody aims a signal at it, so one that reaches it went to
/// the whole group, and thereby to the command. It is `cat`, so that `killall mpiscope` misses it.
pub struct Witness {
    process: Option<Child>,
    /// Signals that earlier witnesses got and that have not been asked about.
    carried: u64,
}

impl Witness {
    pub fn start() -> Self {
        let mut command = Command::new("cat");
        command.env_remove("LD_PRELOAD").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // It inherits our mask, so what it gets stays pending. It ends when its input closes.
        Self { process: command.spawn().ok(), carried: 0 }
    }

    fn pending(&self) -> u64 {
        let read = |process: &Child| {
            let status = fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
            u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?.trim(), 16).ok()
        };
        self.carried | self.process.as_ref().and_then(read).unwrap_or(0)
    }

    /// Whether it got the signal since it was last found to have.
    pub fn saw(&mut self, signal: i32) -> bool {
        let bit = 1 << (signal - 1);
        if self.pending() & bit == 0 {
            return false;
        }
        // Only the process itself could clear a pending signal, so a new one takes over.
        let earlier = std::mem::replace(self, Self::start());
        self.carried = earlier.pending() & !bit;
        true
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
