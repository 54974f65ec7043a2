//! The path of calls that reached a wrapper, and a cheap way to recognise it again.

use std::ops::Range;
use std::sync::Mutex;

use crate::arch;
use crate::unwind::{End, Registers, Unwinder, Value};

/// How many frames libc may have below `main` or a thread's function.
const START_UP_FRAMES: usize = 4;

/// A word of the stack, and what it held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    pub slot: *const usize,
    pub value: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallPath {
    /// Innermost first: the first is the wrapper's own return address.
    pub returns: Vec<usize>,
    /// The words that decided the path. Each one's address follows from the wrapper's frame, its
    /// return address and the words before it. So when the same wrapper has the same frame and
    /// return address again, they can be read in order up to the first that differs, and if none
    /// does, the path is the same.
    pub checks: Vec<Check>,
}

/// The path is cut so that it has at most `max_frames` frames, but at least one, and `max_checks`
/// checks cover it. It leaves out the frames with which libc starts a thread.
///
/// # Safety
/// `frame` is what [`frame_pointer`](crate::frame_pointer) gave a function of the calling thread
/// that has not yet returned.
#[inline(never)]
pub unsafe fn call_path(frame: *const usize, max_frames: usize, max_checks: usize) -> CallPath {
    // SAFETY: the contracts are the same.
    unsafe { from_caller(frame, |caller, unwinder| follow(caller, unwinder, max_frames.max(1), max_checks)) }
}

/// A function's part of the stack, while it makes a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveFrame {
    /// Inside the call instruction.
    pub call: usize,
    /// From its stack pointer to its canonical frame address.
    pub extent: Range<usize>,
    pub frame_pointer: Option<usize>,
    /// Holds for as long as the function has not returned.
    pub return_address: Option<Check>,
}

/// The wrapper's callers, innermost first, up to the one whose frame reaches beyond `address`.
///
/// # Safety
/// As for [`call_path`].
#[inline(never)]
pub unsafe fn live_frames(frame: *const usize, address: usize, max_frames: usize) -> Vec<LiveFrame> {
    // SAFETY: the contracts are the same.
    unsafe { from_caller(frame, |registers, unwinder| frames_up_to(registers, unwinder, address, max_frames)) }
}

/// The same from an instruction and its stack and frame pointers. The stack may be another thread's.
pub fn live_frames_at([pc, sp, fp]: [usize; 3], address: usize, max_frames: usize) -> Vec<LiveFrame> {
    let registers = Registers::at(pc).with(arch::SP, Value::Known(sp)).with(arch::FP, Value::Known(fp));
    with_unwinder(|unwinder| frames_up_to(registers, unwinder, address, max_frames))
}

fn frames_up_to(mut registers: Registers, unwinder: &mut Unwinder, address: usize, most: usize) -> Vec<LiveFrame> {
    let mut frames: Vec<LiveFrame> = Vec::new();
    while frames.len() < most && frames.last().is_none_or(|last| last.extent.end <= address) {
        let Some((frame, caller)) = unwinder.live_frame(&registers) else { break };
        frames.push(frame);
        registers = caller;
    }
    frames
}

/// Whether the function that a return address leads to has a frame record of its own.
pub fn has_frame_record(return_address: usize) -> bool {
    with_unwinder(|unwinder| unwinder.has_frame_record(&Registers::returning_to(return_address)))
}

/// # Safety
/// As for [`call_path`].
#[inline(always)]
unsafe fn from_caller<T>(frame: *const usize, walk: impl FnOnce(Registers, &mut Unwinder) -> T) -> T {
    // SAFETY: the caller vouches for the frame.
    with_unwinder(|unwinder| walk(unsafe { caller_of_wrapper(frame, unwinder) }, unwinder))
}

fn with_unwinder<T>(work: impl FnOnce(&mut Unwinder) -> T) -> T {
    static SHARED: Mutex<Option<Unwinder>> = Mutex::new(None);
    // The holder may be the code that a signal has interrupted, or a thread that a fork left behind.
    let (mut shared, mut spare) = (SHARED.try_lock().ok(), None);
    let unwinder = shared.as_deref_mut().unwrap_or(&mut spare).get_or_insert_default();
    crate::os::keeping_errno(|| {
        unwinder.refresh();
        work(unwinder)
    })
}

/// # Safety
/// As for [`call_path`].
unsafe fn caller_of_wrapper(frame: *const usize, unwinder: &mut Unwinder) -> Registers {
    // SAFETY: the second word of a live frame record is its return address.
    let caller = arch::caller_of_record(frame as usize, unsafe { *frame.add(1) });
    if !cfg!(target_arch = "aarch64") {
        return caller;
    }
    // Only the wrapper's call frame information tells its caller's stack pointer.
    let mut registers = arch::registers_here();
    for _ in 0..32 {
        let mut left_wrapper = false;
        let mut witness = |slot, _| left_wrapper |= slot == frame as usize + arch::WORD;
        let Ok(outer) = unwinder.caller(&registers, &mut witness) else { break };
        if left_wrapper {
            return caller.with(arch::SP, outer.value(arch::SP));
        }
        registers = outer;
    }
    caller
}

fn follow(mut registers: Registers, unwinder: &mut Unwinder, max_frames: usize, max_checks: usize) -> CallPath {
    let mut checks: Vec<Check> = Vec::new();
    // Each frame's address, and how many checks lead up to it.
    let mut frames = vec![(registers.address(), 0)];
    while frames.len() <= max_frames.saturating_add(START_UP_FRAMES) {
        let mut witness = |slot, value| {
            let check = Check { slot: slot as *const usize, value };
            if !checks.contains(&check) {
                checks.push(check);
            }
        };
        match unwinder.caller(&registers, &mut witness) {
            Ok(caller) => registers = caller,
            Err(End::Start) => {
                let in_libc = |address| unwinder.images().containing(address).is_some_and(|image| image.is_libc());
                let outermost = frames[..frames.len() - 1].iter().rposition(|&(address, _)| !in_libc(address));
                frames.truncate(outermost.unwrap_or(0) + 1);
                break;
            }
            Err(_) => break,
        }
        frames.push((registers.address(), checks.len()));
    }
    frames.truncate(max_frames);
    frames.retain(|&(_, needed)| needed <= max_checks);
    checks.truncate(frames.last().map_or(0, |&(_, needed)| needed));
    CallPath { returns: frames.into_iter().map(|(address, _)| address.wrapping_add(1)).collect(), checks }
}
