//! Faults of a program that carries something of MPI_T across `MPI_T_finalize`. [`usage`] finds them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use record::{FaultKind, Gravity, Response, Wait};
use smallvec::SmallVec;

use super::{CHECKER, Checker};
use crate::entry::Entry;
use crate::recorder::Call;
use crate::variables::usage;
use crate::visit::Hook;
use crate::{lifecycle, visit};

const ENDED: &str = "MPI_T ended here";

/// A call that was made before there was a recording.
pub struct Earlier {
    pub entry: Entry,
    pub returns: Vec<usize>,
}

pub struct Stale {
    pub message: String,
    pub is_certain: bool,
    /// The call that it comes from, and a label.
    pub origin: (Arc<Earlier>, &'static str),
    pub gap: Arc<Earlier>,
}

impl Checker {
    #[inline(never)]
    pub(super) fn before_init(&mut self, recording: &mut Call) {
        if let Some(stale) = usage::values_across_gap() {
            self.raise_stale(&stale, recording);
        } else if let Some(gap) = usage::gap() {
            self.faults.raise(FaultKind::ToolGap, Gravity::Hunch, recording.site, |fault| {
                fault.message =
                    "follows the end of MPI_T: the standard allows that, but some libraries crash on it".into();
                fault.parties.push((recording.site_of_earlier(gap.entry, &gap.returns).into(), ENDED.into()));
            });
        }
    }

    fn raise_stale(&mut self, stale: &Stale, recording: &mut Call) {
        let gravity = if stale.is_certain { Gravity::Certain } else { Gravity::Probable };
        self.faults.raise(FaultKind::ToolGap, gravity, recording.site, |fault| {
            fault.message.clone_from(&stale.message);
            for (call, label) in [(&stale.origin.0, stale.origin.1), (&stale.gap, ENDED)] {
                fault.parties.push((recording.site_of_earlier(call.entry, &call.returns).into(), label.into()));
            }
        });
    }
}

struct Faulty {
    stale: Stale,
    raised: SmallVec<[u16; 4]>,
}

/// Only while the recorder is held, as a `Call` shows.
fn with_checker(call: &mut Call, work: impl FnOnce(&mut Checker, &mut Call)) {
    // SAFETY: the pointer is null or comes from a leaked box, and the recorder's lock guards the checker.
    if let Some(checker) = unsafe { CHECKER.load(Ordering::Acquire).as_ref().map(|checker| &mut *checker.get()) } {
        work(checker, call);
    }
}

impl Hook for Faulty {
    fn before(&mut self, call: &mut Call) -> Wait {
        with_checker(call, |checker, call| {
            checker.raise_stale(&self.stale, call);
            checker.faults.hand_over(&mut self.raised);
        });
        Wait::Local
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        let response = if succeeded { Response::Accepted } else { Response::Refused };
        with_checker(call, |checker, _| checker.faults.respond(&self.raised, response));
    }
}

/// Records the fault, and then makes the call, which may well crash.
///
/// # Safety
/// `frame` must be the frame of the calling wrapper.
pub unsafe fn intercept_stale(entry: Entry, frame: *const usize, stale: Stale, forward: &dyn Fn() -> i32) -> i32 {
    lifecycle::start();
    // SAFETY: the contracts are the same.
    unsafe { visit::intercept(entry, frame, &mut Faulty { stale, raised: SmallVec::new() }, &|_| forward()) }
}
