//! What the routines in `routines.s` call, on the lane's stack.

use super::{cache, host};
use crate::{Context, Lane, SiteId, Step, is_known, site, translator};

/// What a routine finds on the program's stack.
#[repr(C)]
pub struct Frame {
    fp: usize,
    return_address: usize,
    argument: usize,
    red_zone: [u8; 128],
}

fn context(frame: *const Frame, id: SiteId) -> Context {
    // SAFETY: the routine has pushed it.
    Context { pc: site(id).address, sp: frame as usize + size_of::<Frame>(), fp: unsafe { (*frame).fp } }
}

/// Gives `work` the routine's argument, and keeps `errno`.
#[inline]
fn serve(frame: *const Frame, work: impl FnOnce(&Lane, usize)) {
    // SAFETY: only copies come here, whose threads have lanes, and with a frame. `errno` is the thread's own.
    unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        work(&Lane::current(), (*frame).argument);
        *errno = before;
    }
}

/// A run has been opened under an unknown path, or has filled the log.
pub extern "C" fn attend(frame: *const Frame) {
    serve(frame, |lane, id| {
        if !is_known(lane.path()) {
            host().name_path(lane.path(), &context(frame, id as SiteId));
        }
        if lane.is_log_full() {
            host().drain();
        }
        if lane.is_log_full() {
            lane.clear_log();
        }
    });
}

/// An indirect branch has a target that is not in the table.
pub extern "C" fn find(frame: *const Frame) {
    serve(frame, |lane, target| lane.set_target(translator::destination(target)));
}

/// A function of the dynamic linker is about to look at its return address.
pub extern "C" fn find_return(frame: *const Frame) {
    serve(frame, |lane, address| {
        let is_copy = cache::code().contains(&address);
        lane.set_target(is_copy.then(|| translator::return_near(cache::original(address))).flatten().unwrap_or(0));
    });
}

/// A lazy stub stands for its target.
pub extern "C" fn link(frame: *const Frame) {
    // SAFETY: the stub's call has pushed it.
    let target = cache::original(unsafe { (*frame).return_address });
    serve(frame, |lane, _| lane.set_target(translator::destination(target)));
}

const STEPS: [Step; 4] = [Step::Release, Step::Acquire, Step::Poll, Step::Fence];

pub fn synchronise_argument(step: Step, id: SiteId) -> i32 {
    (id as usize * STEPS.len() + step as usize) as i32
}

pub extern "C" fn synchronise(frame: *const Frame) {
    serve(frame, |lane, argument| {
        let (step, id) = (STEPS[argument % STEPS.len()], (argument / STEPS.len()) as SiteId);
        let address = lane.remembered_address(id);
        // A loop may be left before it has polled.
        if step != Step::Poll || address != 0 {
            host().synchronise(step, id, address, &context(frame, id));
        }
    });
}
