//! Stacks of another process, which has no probe.
//!
//! A blocked thread is read where it lies, since a stop would cut some waits short. A running one is
//! stopped for one walk, and gets no signal.

use std::ffi::{CString, c_int, c_void};
use std::fs::{self, File};
use std::time::{Duration, Instant};
use std::{io, mem, ptr, slice, thread};

use record::{Stacks, ThreadStack, ThreadState};

use crate::images::{self, FileHeader, Image, Images, ProgramHeader};
use crate::look::task::{self, Activity, Status};
use crate::look::{MOST_FRAMES, waits};
pub use crate::modules::Mapping;
use crate::unwind::{Registers, Unwinder};
use crate::{ModuleTable, arch, memory, observer};

/// How long a running thread may take to get a core and stop.
const PATIENCE: Duration = Duration::from_secs(5);
/// At a thread that keeps leaving the call in which it was found. After these it is stopped.
const ATTEMPTS: usize = 8;
const LONGEST_NOTES: usize = 4096;

/// Whether the kernel would let the caller trace the process. It does not disturb the process.
pub fn may_trace(pid: u32) -> io::Result<()> {
    File::open(format!("/proc/{pid}/mem")).map(drop)
}

pub fn tracer(pid: u32) -> Option<u32> {
    task::tracer_in(&fs::read(format!("/proc/{pid}/status")).ok()?)
}

pub fn mappings(pid: u32) -> impl Iterator<Item = Mapping> {
    crate::modules::mappings(format!("/proc/{pid}"))
}

/// Threads that cannot be read are counted as omitted.
pub fn stacks(pid: u32) -> io::Result<Stacks> {
    may_trace(pid)?;
    let all: Vec<Mapping> = mappings(pid).collect();
    let images: Vec<Image> = all.iter().filter_map(|mapping| image(pid, mapping, &all)).collect();
    let mut unwinder = Unwinder::of_process(pid, Images::foreign(images.clone()));
    let (mut table, mut stacks) = (ModuleTable::of(Images::foreign(images)), Stacks::default());
    for tid in task::all_in(pid) {
        let Some(status) = Status::in_process(pid, tid).filter(|status| status.name != observer::THREAD_NAME) else {
            continue;
        };
        let mut addresses = Vec::with_capacity(MOST_FRAMES);
        let Some((state, complete)) = read_thread(pid, tid, |registers| unwinder.walk(registers, &mut addresses))
        else {
            stacks.omitted += 1;
            continue;
        };
        let frames = addresses.into_iter().filter_map(|address| table.frame(address)).collect();
        stacks.threads.push(ThreadStack { tid, name: status.name, state, frames, complete, ..ThreadStack::default() });
    }
    Ok(Stacks { modules: table.modules().to_vec(), ..stacks })
}

/// Returns the thread's state, and what the last `walk` has returned.
fn read_thread(pid: u32, tid: u32, mut walk: impl FnMut(Registers) -> bool + Send) -> Option<(ThreadState, bool)> {
    for _ in 0..ATTEMPTS {
        let activity = Activity::in_process(pid, tid)?;
        let Activity::Blocked(blocked) = activity else { break };
        let state = waits::state_in(&blocked, Some(pid));
        let complete = walk(blocked.registers());
        if Activity::in_process(pid, tid) == Some(activity) {
            return Some((state, complete));
        }
    }
    // The kernel lets go of a tracee when the tracing thread ends, so not even one that stops too late stays stopped.
    let complete = thread::scope(|scope| scope.spawn(|| while_stopped(tid, walk)).join().ok()?)?;
    Some((ThreadState::Running, complete))
}

fn while_stopped<T>(tid: u32, read: impl FnOnce(Registers) -> T) -> Option<T> {
    let request = |request, address: usize, data: *mut c_void| {
        // SAFETY: the one request that writes memory is given a buffer and its length.
        (unsafe { libc::ptrace(request, tid, address, data) } == 0).then_some(())
    };
    request(libc::PTRACE_SEIZE, 0, ptr::null_mut())?;
    request(libc::PTRACE_INTERRUPT, 0, ptr::null_mut())?;
    let status = await_stop(tid)?;
    let mut words = [0_usize; 34];
    let mut room = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
    let fetched = request(libc::PTRACE_GETREGSET, libc::NT_PRSTATUS as usize, (&raw mut room).cast());
    let result = fetched.map(|()| read(arch::traced_registers(&words)));
    // The thread may have stopped for a signal of its own, which it must still get.
    let signal = if status >> 16 == 0 { libc::WSTOPSIG(status) } else { 0 };
    request(libc::PTRACE_DETACH, 0, ptr::without_provenance_mut(signal as usize));
    result
}

fn await_stop(tid: u32) -> Option<c_int> {
    let (began, mut status) = (Instant::now(), 0);
    // SAFETY: the kernel only writes `status`.
    while unsafe { libc::waitpid(tid as libc::pid_t, &mut status, libc::__WALL | libc::WNOHANG) } == 0
        && began.elapsed() < PATIENCE
    {
        thread::sleep(Duration::from_micros(200));
    }
    libc::WIFSTOPPED(status).then_some(status)
}

/// The image whose headers the mapping holds.
fn image(pid: u32, mapping: &Mapping, all: &[Mapping]) -> Option<Image> {
    // Reading a device's memory may have effects.
    let is_file = mapping.path.starts_with('/') && !["/dev/", "/sys/"].iter().any(|top| mapping.path.starts_with(top));
    if !mapping.is_first || !is_file && mapping.path != "[vdso]" {
        return None;
    }
    let start = mapping.range.start;
    // SAFETY: ELF's headers consist of integers.
    let file = unsafe { read::<FileHeader>(pid, start) }.filter(|file| {
        file.e_ident.starts_with(b"\x7fELF") && usize::from(file.e_phentsize) == size_of::<ProgramHeader>()
    })?;
    let places = (start.checked_add(file.e_phoff as usize)?..mapping.range.end).step_by(size_of::<ProgramHeader>());
    // SAFETY: as above.
    let headers = places.take(file.e_phnum.into()).map(|place| unsafe { read::<ProgramHeader>(pid, place) });
    let headers: Vec<ProgramHeader> = headers.collect::<Option<_>>()?;
    let first = headers.iter().find(|header| header.p_type == libc::PT_LOAD)?;
    let bias = start.wrapping_sub(first.p_vaddr.wrapping_sub(first.p_offset) as usize);
    let image = images::from_headers(&CString::new(mapping.path.clone()).ok()?, bias, &headers, |notes| {
        let mut bytes = vec![0; notes.len().min(LONGEST_NOTES)];
        memory::copy_from(pid, notes.start, &mut bytes).then(|| images::build_id_in(&bytes).map(Vec::from))?
    })?;
    // A small library's data comes from the file's first page too, and is no second image.
    let holds_code =
        |other: &Mapping| other.is_code && other.path == mapping.path && other.range.contains(&image.code.start);
    all.iter().any(holds_code).then_some(image)
}

/// # Safety
/// Any bytes must be a `T`.
unsafe fn read<T>(pid: u32, address: usize) -> Option<T> {
    // SAFETY: by the contract above; the slice covers just the value.
    unsafe {
        let mut value: T = mem::zeroed();
        memory::copy_from(pid, address, slice::from_raw_parts_mut((&raw mut value).cast(), size_of::<T>()))
            .then_some(value)
    }
}
