//! `--hold`: the MPI errors and findings at which a rank waits for a debugger.
//!
//! Under it every call takes [`crate::visit::intercept`], so the hot wrappers need not know of it.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use record::hold::{HOLD_VARIABLE, Mishap};

use crate::entry::Entry;
use crate::library::{Mpi, ask, text};
use crate::thread::Thread;
use crate::{lifecycle, loader};

/// More than any library's `MPI_MAX_ERROR_STRING`.
const ERROR_STRING_BYTES: usize = 8192;
/// With this the words fit the mailbox.
const MOST_CHARACTERS: usize = 200;
/// Programs look for files by trying.
const MAY_FAIL: [&str; 2] = ["MPI_File_open", "MPI_File_delete"];

static HOLDS: AtomicBool = AtomicBool::new(false);
static COMMUNICATORS: OnceLock<Option<Handlers>> = OnceLock::new();
static WINDOWS: OnceLock<Option<Handlers>> = OnceLock::new();

thread_local! {
    /// Found under the recorder's lock, which a held thread must not keep. Leaked, to need no destructor.
    static FINDING: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// A fatal error handler never returns, so the probe's own goes in front of it.
#[derive(Clone, Copy)]
struct Handlers {
    default: usize,
    holding: usize,
}

pub fn set_up() {
    if std::env::var_os(HOLD_VARIABLE).is_some() {
        HOLDS.store(true, Ordering::Relaxed);
        stacks::debugging::hold_at_first_mishap();
    }
}

#[inline(always)]
pub fn holds() -> bool {
    HOLDS.load(Ordering::Relaxed)
}

/// `message` continues the name of a procedure.
pub fn note_finding(message: &str) {
    if holds() && FINDING.get().is_none() {
        FINDING.set(Some(message.to_owned().leak()));
    }
}

#[cold]
pub fn before_call(entry: Entry) {
    hold_for_finding();
    if entry.name() == "MPI_Abort" {
        hold("it called MPI_Abort");
    }
}

#[cold]
pub fn after_call(mpi: &Mpi, entry: Entry, code: i32) {
    hold_for_finding();
    match entry.name() {
        name if code != 0 && !MAY_FAIL.contains(&name) => hold_for_error(entry, code),
        "MPI_Init" | "MPI_Init_thread" | "MPI_Comm_set_errhandler" if code == 0 => {
            // Other communicators inherit it.
            [mpi.comm_world, mpi.comm_self].into_iter().for_each(|comm| _ = guard_communicator(comm));
        }
        _ => {}
    }
}

fn hold(words: &str) {
    stacks::debugging::hold(Mishap::Told(words.chars().take(MOST_CHARACTERS).collect()));
}

fn hold_for_finding() {
    if let Some(message) = FINDING.take() {
        hold(&format!("`check` found a call that {message}"));
    }
}

fn hold_for_error(entry: Entry, code: i32) {
    let (mut class, mut length, mut words) = (code, 0_i32, vec![0_u8; ERROR_STRING_BYTES]);
    ask!(c"PMPI_Error_class", code, &raw mut class);
    ask!(c"PMPI_Error_string", class, words.as_mut_ptr(), &raw mut length);
    // SAFETY: the room is longer than MPI's text, and ends in zeros.
    let words = String::from_utf8_lossy(unsafe { text(words.as_ptr().expose_provenance()) });
    hold(&format!("{} failed: {}", entry.name(), words.trim()));
}

fn guard_communicator(comm: usize) -> Option<()> {
    let (mut present, mut holding) = (0_usize, 0_usize);
    ask!(c"PMPI_Comm_get_errhandler", comm, &raw mut present)?;
    let handlers = COMMUNICATORS.get_or_init(|| {
        ask!(c"PMPI_Comm_create_errhandler", on_communicator_error as *const (), &raw mut holding)?;
        Some(Handlers { default: present, holding })
    });
    if let Some(handlers) = handlers.filter(|handlers| handlers.default == present) {
        ask!(c"PMPI_Comm_set_errhandler", comm, handlers.holding);
    }
    ask!(c"PMPI_Errhandler_free", &raw mut present)
}

/// For a window that has just been made. It inherits no handler.
pub fn guard_window(window: usize) -> Option<()> {
    let handlers = WINDOWS.get_or_init(|| {
        let (mut default, mut holding) = (0_usize, 0_usize);
        ask!(c"PMPI_Win_get_errhandler", window, &raw mut default)?;
        ask!(c"PMPI_Win_create_errhandler", on_window_error as *const (), &raw mut holding)?;
        Some(Handlers { default, holding })
    });
    ask!(c"PMPI_Win_set_errhandler", window, handlers.as_ref()?.holding)
}

/// Holds the rank, and returns the object's handle and the handler that is to have the error next.
///
/// # Safety
/// The arguments must be those that MPI gives an error handler.
unsafe fn on_error(handlers: &OnceLock<Option<Handlers>>, object: usize, code: i32) -> Option<(usize, usize)> {
    if let Some(thread) = Thread::current() {
        hold_for_error(thread.outer.get().entry, code);
    }
    // SAFETY: by the contract above.
    Some((unsafe { lifecycle::probe()?.mpi.handle_at(object, 0) }, (*handlers.get()?)?.default))
}

unsafe extern "C" fn on_communicator_error(comm: usize, code: &i32) {
    // SAFETY: MPI calls this as an error handler.
    let Some((comm, default)) = (unsafe { on_error(&COMMUNICATORS, comm, *code) }) else { std::process::abort() };
    ask!(c"PMPI_Comm_set_errhandler", comm, default);
    ask!(c"PMPI_Comm_call_errhandler", comm, *code);
}

unsafe extern "C" fn on_window_error(window: usize, code: &i32) {
    // SAFETY: MPI calls this as an error handler.
    let Some((window, default)) = (unsafe { on_error(&WINDOWS, window, *code) }) else { std::process::abort() };
    ask!(c"PMPI_Win_set_errhandler", window, default);
    ask!(c"PMPI_Win_call_errhandler", window, *code);
}

/// Notes whom the program lets trace it, which is restored after a debugger.
///
/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prctl(option: c_int, a: usize, b: usize, c: usize, d: usize) -> c_int {
    type Prctl = unsafe extern "C" fn(c_int, ...) -> c_int;
    // Allocators use other options, and must not be led into the loader, which allocates.
    let next = (option == libc::PR_SET_PTRACER).then(|| {
        stacks::debugging::note_tracer(a);
        loader::next_definition(c"prctl")
    });
    // SAFETY: the caller's arguments go on unchanged, to a function of this type or to the kernel.
    unsafe {
        match next.flatten() {
            Some(next) => std::mem::transmute::<*mut std::ffi::c_void, Prctl>(next.as_ptr())(option, a, b, c, d),
            None => libc::syscall(libc::SYS_prctl, option, a, b, c, d) as c_int,
        }
    }
}
