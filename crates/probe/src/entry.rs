//! The probe's exported names, and the definition to which each forwards.

use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{absent, lifecycle, loader, stage};

include!(concat!(env!("OUT_DIR"), "/procedures.rs"));

/// What a procedure means for the MPI calls made while it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    /// They are MPI's own or a tool's.
    Plain,
    /// It may run the program's callbacks, whose calls count.
    CallsBack,
    /// The same; and error handlers and signal handlers make this call from within any other.
    Ends,
}

pub struct Procedure {
    profiling_name: &'static CStr,
    pub nesting: Nesting,
}

impl Procedure {
    const fn new(profiling_name: &'static [u8], nesting: Nesting) -> Self {
        let Ok(profiling_name) = CStr::from_bytes_with_nul(profiling_name) else { panic!("not a C string") };
        Self { profiling_name, nesting }
    }
}

/// Twice a procedure's index, plus one for its `PMPI_` name. As a whole word it is copied without a stall.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Entry(pub usize);

static NEXT: [AtomicPtr<()>; 2 * COUNT] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 2 * COUNT];

impl Entry {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 / 2
    }

    pub fn is_profiling(self) -> bool {
        self.0 % 2 == 1
    }

    pub fn nesting(self) -> Nesting {
        PROCEDURES[self.index()].nesting
    }

    /// The procedure's name, such as `MPI_Send`.
    pub fn name(self) -> &'static str {
        PROCEDURES[self.index()].profiling_name[1..].to_str().unwrap_or_default()
    }

    pub fn symbol(self) -> &'static CStr {
        &PROCEDURES[self.index()].profiling_name[usize::from(!self.is_profiling())..]
    }

    /// The next definition of the same name, so that other tools keep their place in the chain.
    #[inline(always)]
    pub fn next(self) -> *const () {
        let next = NEXT[self.0].load(Ordering::Relaxed);
        if next.is_null() { self.resolve() } else { next }
    }

    #[cold]
    #[inline(never)]
    fn resolve(self) -> *const () {
        // For modules that were linked without the usual start-up code.
        absent::hide();
        let Some(next) = loader::next_definition(self.symbol()) else {
            // Not remembered: the program may yet load an MPI.
            return match self.name() {
                "MPI_Initialized" | "MPI_Finalized" => answer_no as *const (),
                _ => unsupported as *const (),
            };
        };
        let next = stage::substitute(self, next.as_ptr().cast()).unwrap_or(next.as_ptr().cast());
        NEXT[self.0].store(next, Ordering::Relaxed);
        next
    }
}

/// For a program that found the probe's name while asking whether it runs with MPI.
unsafe extern "C-unwind" fn answer_no(flag: *mut i32) -> i32 {
    // SAFETY: the procedure's only argument is a pointer to its result.
    unsafe { flag.write(0) };
    0
}

extern "C-unwind" fn unsupported() -> i32 {
    lifecycle::probe().map_or(-1, |probe| probe.mpi.abi.err_unsupported_operation)
}
