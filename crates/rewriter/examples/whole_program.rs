//! A library to preload, which runs a program's `main` and its threads in copies, and throws their logs away.
//!
//! It shows the least that a host must do, and what copies cost without a detector. With `REWRITER_COUNTS` set, it
//! prints what it has been told.
#![cfg(target_arch = "x86_64")]

#[path = "../tests/copies/modules.rs"]
mod modules;

use std::ffi::{CStr, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpiscope_rewriter::{self as rewriter, Context, Host, Lane, SiteId, SourceLine, Step, Treatment};

struct Counter;

static SOURCES: AtomicUsize = AtomicUsize::new(0);
static DRAINS: AtomicUsize = AtomicUsize::new(0);

impl Host for Counter {
    fn treatment(&self, target: usize) -> Treatment {
        const AS_THEY_ARE: [&str; 6] = ["/libc.so", "/libm.so", "/ld-linux", "/libgcc_s", "vdso", "whole_program"];
        match modules::around(target) {
            Some((module, name)) if !AS_THEY_ARE.iter().any(|part| name.contains(part)) => Treatment::Watch(module),
            Some((module, _)) if modules::is_lazy_binder(target) => Treatment::Follow(module),
            _ => Treatment::Native,
        }
    }

    fn source(&self, _instruction: usize) -> SourceLine {
        SOURCES.fetch_add(1, Relaxed);
        SourceLine::default()
    }

    fn drain(&self) {
        DRAINS.fetch_add(1, Relaxed);
    }

    fn name_path(&self, path: u32, _at: &Context) {
        rewriter::mark_known(path);
    }

    fn synchronise(&self, _step: Step, _site: SiteId, _address: usize, _at: &Context) {}

    fn note_uncovered(&self, function: usize, why: &'static str) {
        eprintln!("not covered at {function:#x}: {why}");
    }
}

fn attach_new_lane() {
    // A library's constructor may start threads before `main`.
    static START: Once = Once::new();
    START.call_once(|| rewriter::start(&Counter).expect("generated code is allowed"));
    Box::leak(Box::new(Lane::new().expect("a lane"))).attach();
}

/// # Safety
/// `F` is the type of the function.
unsafe fn next_definition<F>(name: &CStr) -> F {
    // SAFETY: the name is a C string, and the caller knows the type.
    unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) }
}

extern "C" fn print_counts() {
    eprintln!("{} operands copied, {} logs filled", SOURCES.load(Relaxed), DRAINS.load(Relaxed));
}

/// # Safety
/// Only the program's start-up code calls it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __libc_start_main(
    main: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_int {
    attach_new_lane();
    // SAFETY: the arguments are passed on, with an address that does what `main` does.
    unsafe {
        if std::env::var_os("REWRITER_COUNTS").is_some() {
            libc::atexit(print_counts);
        }
        let next: extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> c_int =
            next_definition(c"__libc_start_main");
        next(rewriter::entry(main), a, b, c, d, e, f)
    }
}

type ThreadBody = extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(thread: usize, attributes: usize, body: usize, argument: *mut c_void) -> c_int {
    extern "C-unwind" fn begin(start: *mut c_void) -> *mut c_void {
        attach_new_lane();
        // SAFETY: it is the box from below, and an entry does what the thread's body does.
        unsafe {
            let (body, argument) = *Box::from_raw(start.cast::<(usize, *mut c_void)>());
            std::mem::transmute::<usize, ThreadBody>(rewriter::entry(body))(argument)
        }
    }
    // SAFETY: this is its type.
    let next: extern "C" fn(usize, usize, ThreadBody, *mut c_void) -> c_int =
        unsafe { next_definition(c"pthread_create") };
    next(thread, attributes, begin, Box::into_raw(Box::new((body, argument))).cast())
}

/// Keeps the module, which spares this host `forget`.
#[unsafe(no_mangle)]
pub extern "C" fn dlclose(_module: *mut c_void) -> c_int {
    0
}
