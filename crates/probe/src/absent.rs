//! The probe exports every name of MPI 5. A program that asks by weak reference or `dlsym` whether
//! its MPI has one must get the answer that it gets without the probe, even before its first call.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::check::memory::heap;
use crate::races;

/// The names by which programs ask whether an MPI is loaded at all. The others must stay exported
/// until one is, so that it binds to them; these are only counted, so little is lost if it does not.
const QUESTIONS: [&CStr; 5] =
    [c"MPI_Get_version", c"MPI_Get_library_version", c"MPI_Abi_get_version", c"MPI_Initialized", c"MPI_Finalized"];

/// From the probe's loading until an MPI library has been found.
static SEARCHING: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    SEARCHING.store(true, Ordering::Relaxed);
    hide();
    heap::begin();
    races::catch_up();
}

/// The C library's start-up code in each module calls this hook for profilers, if it exists: after
/// the module's references are bound and before its constructors. A program built for gprof has its own.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    hide();
    heap::catch_up();
    races::catch_up();
}

/// Catches up with the modules that have been loaded.
pub fn hide() {
    if SEARCHING.load(Ordering::Relaxed) && stacks::hide_unbacked_exports(c"PMPI_Init", &QUESTIONS) {
        SEARCHING.store(false, Ordering::Relaxed);
    }
}
