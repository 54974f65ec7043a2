//! Finds MPI's symbols, wherever the program has loaded it.
//!
//! These take the loader's lock, under which constructors run and may call MPI. So they are never
//! called with the recorder's lock held.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use mpi_api::modules::{Owner, owner};
use stacks::Images;

/// The definition that the program would have reached without the probe.
pub fn next_definition(symbol: &CStr) -> Option<NonNull<c_void>> {
    look_up(libc::RTLD_NEXT, symbol).or_else(|| in_local_modules(symbol))
}

/// A variable's address. An executable may hold the only copy that is in use, so it goes first.
pub fn variable(symbol: &CStr) -> Option<NonNull<c_void>> {
    look_up(libc::RTLD_DEFAULT, symbol).or_else(|| in_local_modules(symbol))
}

/// Whether a return address lies in a module of this owner. Wrappers ask at every call, so not through
/// `dladdr`, which reads all of a module's symbols.
#[inline]
pub fn is_in(wanted: Owner, address: usize) -> bool {
    /// The bits within a page hold the owner, plus one.
    const WITHIN_PAGE: usize = 0xfff;
    static PAGES: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];
    let address = stacks::rewritten::original_return(address);
    let (page, recent) = (address & !WITHIN_PAGE, &PAGES[address / (WITHIN_PAGE + 1) % PAGES.len()]);
    let mut known = recent.load(Ordering::Relaxed);
    if known & !WITHIN_PAGE != page {
        known = page | (owner_at(address) as usize + 1);
        recent.store(known, Ordering::Relaxed);
    }
    known & WITHIN_PAGE == wanted as usize + 1
}

#[cold]
fn owner_at(address: usize) -> Owner {
    static IMAGES: LazyLock<Mutex<Images>> = LazyLock::new(Mutex::default);
    let find = |images: &mut Images| {
        images.refresh();
        images.containing(address).map_or(Owner::Program, |image| owner(image.file_name()))
    };
    // Waiting could deadlock with a constructor that calls MPI under the loader's lock.
    IMAGES.try_lock().map_or_else(|_| find(&mut Images::default()), |mut images| find(&mut images))
}

/// The exported function that holds a return address; empty if there is none.
pub fn symbol_name(address: usize) -> String {
    let found = describe(stacks::rewritten::original_return(address) as *const c_void)
        .filter(|found| !found.dli_sname.is_null());
    // SAFETY: `dladdr` gives a C string that lives as long as the module.
    found.map_or_else(String::new, |found| unsafe { CStr::from_ptr(found.dli_sname) }.to_string_lossy().into_owned())
}

fn look_up(handle: *mut c_void, symbol: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is open or a pseudo-handle, and the name is a C string.
    let found = NonNull::new(unsafe { libc::dlsym(handle, symbol.as_ptr()) });
    if found.is_none() {
        // SAFETY: it takes no argument. Clearing the error keeps it from the program's own `dlerror`.
        unsafe { libc::dlerror() };
    }
    found
}

fn describe(address: *const c_void) -> Option<libc::Dl_info> {
    let mut found = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` only compares the address, and fills `found` when it succeeds.
    unsafe { (libc::dladdr(address, found.as_mut_ptr()) != 0).then(|| found.assume_init()) }
}

/// Python and plug-in hosts load MPI with `RTLD_LOCAL`, out of reach of the pseudo-handles.
fn in_local_modules(symbol: &CStr) -> Option<NonNull<c_void>> {
    let base = |address| describe(address).map(|found| found.dli_fbase);
    let own_base = base(in_local_modules as *const c_void);
    stacks::loaded_module_paths().iter().filter(|path| !path.is_empty()).find_map(|path| {
        // SAFETY: with RTLD_NOLOAD nothing is loaded and no constructor runs.
        let module = NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })?;
        let found = look_up(module.as_ptr(), symbol).filter(|found| base(found.as_ptr()) != own_base);
        // The module that has it stays open, since its address is remembered.
        if found.is_none() {
            // SAFETY: this gives back the reference taken above.
            unsafe { libc::dlclose(module.as_ptr()) };
        }
        found
    })
}
