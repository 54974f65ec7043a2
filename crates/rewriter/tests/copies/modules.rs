//! Finds the loaded modules, for the hosts of the tests and of the example.

use std::ffi::{CStr, c_int, c_void};

use mpiscope_rewriter::Module;

/// With its file's name.
pub fn around(address: usize) -> Option<(Module, String)> {
    type Search = (usize, Option<(Module, String)>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a module, and passes the search on.
        let (info, (address, found)) = unsafe { (&*info, &mut *search.cast::<Search>()) };
        // SAFETY: as above.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let of_type = |kind| {
            let start = |header: &libc::Elf64_Phdr| (info.dlpi_addr + header.p_vaddr) as usize;
            headers.iter().filter(move |it| it.p_type == kind).map(move |it| start(it)..start(it) + it.p_memsz as usize)
        };
        let Some(code) = of_type(libc::PT_LOAD).find(|segment| segment.contains(address)) else { return 0 };
        let range = of_type(libc::PT_LOAD).reduce(|first, last| first.start..last.end).unwrap();
        let eh_frame_hdr = of_type(libc::PT_GNU_EH_FRAME).next().map(|segment| segment.start);
        // SAFETY: as above.
        let name = unsafe { CStr::from_ptr(info.dlpi_name) }.to_string_lossy().into_owned();
        *found = Some((Module { range, code, eh_frame_hdr }, name));
        1
    }
    let mut search: Search = (address, None);
    // SAFETY: the callback gets the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// Whether it is `_dl_runtime_resolve`, which saves `rbx` and then keeps the stack pointer in it.
pub fn is_lazy_binder(function: usize) -> bool {
    // SAFETY: it is code that is about to run.
    let code = unsafe { std::slice::from_raw_parts(function as *const u8, 8) };
    code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code).starts_with(b"\x53\x48\x89\xe3")
}
