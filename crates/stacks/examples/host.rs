//! The crate as a C library, in the place that the probe has in a rank. The tests' programs link it.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::{env, ptr};

use mpiscope_stacks as stacks;
use record::Frame;
use record::mailbox::Mailbox;

/// Maps the file that `MAILBOX` names, and calls `init` where the probe would call `MPI_Init`.
#[unsafe(no_mangle)]
pub extern "C" fn host_init(init: Option<extern "C" fn()>) {
    let file = File::options().read(true).write(true).open(env::var_os("MAILBOX").unwrap()).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file has a mailbox's size, all zeros are an empty one, and it is never unmapped.
    let mailbox = unsafe {
        &*libc::mmap(ptr::null_mut(), size_of::<Mailbox>(), access, libc::MAP_SHARED, file.as_raw_fd(), 0).cast()
    };
    stacks::start_observer(mailbox);
    stacks::init_begins();
    if let Some(init) = init {
        init();
    }
    stacks::init_ends();
}

#[unsafe(no_mangle)]
pub extern "C" fn host_finalize() {
    stacks::mpi_finalized();
}

/// As in `host.h`.
#[repr(C)]
pub struct Path {
    frames: usize,
    checks: usize,
    returns: [usize; 32],
    check: [[usize; 2]; 32],
}

/// # Safety
/// As for [`stacks::call_path`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn host_path(frame: *const usize, max_frames: usize, max_checks: usize, path: &mut Path) {
    // SAFETY: the caller vouches for the frame.
    let found = unsafe { stacks::call_path(frame, max_frames, max_checks) };
    (path.frames, path.checks) = (found.returns.len(), found.checks.len());
    path.returns[..path.frames].copy_from_slice(&found.returns);
    for (place, check) in path.check.iter_mut().zip(found.checks) {
        *place = [check.slot as usize, check.value];
    }
}

/// The caller's Python lines, as `function:line` with spaces between. The text is never freed.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn host_lines(caller_is_mpi4py: bool) -> *mut c_char {
    let brief = |frame| match frame {
        Frame::Script { function, line, .. } => format!("{function}:{line}"),
        Frame::Native { .. } => unreachable!(),
    };
    let frames = stacks::python::current_lines(caller_is_mpi4py).unwrap_or_default().frames();
    CString::new(frames.into_iter().map(brief).collect::<Vec<_>>().join(" ")).unwrap().into_raw()
}
