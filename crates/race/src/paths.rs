//! Call paths. Copies keep a sum over the calls in progress, and each sum is unwound the first time that it is seen.

use std::hash::BuildHasher;
use std::sync::Mutex;

use rewriter::Context;
use rustc_hash::{FxBuildHasher, FxHashMap};
use stacks::{Check, LiveFrame};

use crate::thread::Turn;

const DEEPEST: usize = 24;
/// Later paths show only their instruction.
const MOST_PATHS: usize = 1 << 16;
const MOST_RECOGNISED: usize = 4096;
/// Calls from one frame that differ only farther out.
const MOST_ALIKE: usize = 8;
const DEEPEST_TAKEOVER: usize = 4096;

type Paths = FxHashMap<u32, Box<[usize]>>;

/// Addresses within calls, innermost first.
static PATHS: Mutex<Paths> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[derive(Default)]
pub struct Naming {
    /// Its outermost strand runs copies.
    pub is_taken_over: bool,
    /// Return addresses that were replaced. The sum does not count their calls, so paths end there.
    replaced: Vec<(usize, usize)>,
    /// Paths of code that keeps no sum, by stack pointer and return address.
    recognised: FxHashMap<[usize; 2], Vec<(Vec<Check>, u32)>>,
}

fn paths() -> std::sync::MutexGuard<'static, Paths> {
    PATHS.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

pub fn calls(path: u32) -> Vec<usize> {
    paths().get(&path).map_or_else(Vec::new, |calls| calls.to_vec())
}

pub fn frames(at: &Context, up_to: usize, most: usize) -> Vec<LiveFrame> {
    stacks::live_frames_at([at.pc, at.sp, at.fp], up_to, most)
}

fn return_slot(frame: &LiveFrame) -> usize {
    frame.extent.end - size_of::<usize>()
}

/// # Safety
/// It lies in a live frame of the calling thread.
unsafe fn word(slot: usize) -> usize {
    // SAFETY: by the contract.
    unsafe { std::ptr::with_exposed_provenance::<usize>(slot).read_volatile() }
}

impl Turn<'_> {
    /// `skip`: the innermost frames that are not part of the path.
    #[cold]
    pub fn name_path(&mut self, path: u32, skip: usize) {
        let is_wanted = |paths: &Paths| paths.len() < MOST_PATHS && !paths.contains_key(&path);
        if let Some(at) = self.at.filter(|_| is_wanted(&paths())) {
            let mut frames = frames(&at, self.work.strand.top.saturating_sub(1), DEEPEST);
            // SAFETY: the slot is one of those that have just been unwound.
            let is_replaced = |slot| self.naming.replaced.contains(&(slot, unsafe { word(slot) }));
            frames.truncate(frames.iter().map(return_slot).position(is_replaced).map_or(DEEPEST, |last| last + 1));
            let own = frames.iter().skip(skip).map(|frame| frame.call);
            let all = own.chain(calls(self.work.strand.seed)).take(2 * DEEPEST).collect();
            paths().insert(path, all);
        }
        rewriter::mark_known(path);
    }

    /// Of the call that has reached a hook.
    #[inline]
    pub fn path(&mut self) -> u32 {
        if !self.runs_copies() {
            return self.whole_path();
        }
        let path = self.thread.lane.path();
        if !rewriter::is_known(path) {
            self.name_path(path, 0);
        }
        path
    }

    #[inline]
    pub fn runs_copies(&self) -> bool {
        self.naming.is_taken_over || !self.work.is_at_root()
    }

    /// The same by the stack alone, up to the thread's start. Only for a hook's turn.
    pub fn whole_path(&mut self) -> u32 {
        let Some(at) = self.at else { return 0 };
        let known = &mut self.naming.recognised;
        if known.len() >= MOST_RECOGNISED {
            known.clear();
        }
        let alike = known.entry([at.sp, at.pc]).or_default();
        // SAFETY: read in order from the same frame and return address, each slot is live if those before matched.
        let holds = |checks: &[Check]| checks.iter().all(|check| unsafe { word(check.slot.addr()) } == check.value);
        if let Some(&(_, path)) = alike.iter().find(|(checks, _)| holds(checks)) {
            return path;
        }
        if alike.len() == MOST_ALIKE {
            return alike[0].1;
        }
        // SAFETY: a hook's frame record lies just below its caller's stack pointer.
        let found = unsafe { stacks::call_path(std::ptr::with_exposed_provenance(at.sp - 16), DEEPEST, 2 * DEEPEST) };
        let path = FxBuildHasher.hash_one(&found.returns) as u32;
        paths().entry(path).or_insert_with(|| found.returns.iter().map(|address| address - 1).collect());
        alike.push((found.checks, path));
        path
    }

    /// Makes the calling thread go on in copies, as each of its functions is returned to. Only for a hook's turn.
    pub fn take_over(&mut self) {
        // It may have left its copies since, for the loader's next constructor or for an interpreter.
        let is_done = |at: &Context| self.naming.is_taken_over && rewriter::copies().contains(&at.pc);
        let Some(at) = self.at.filter(|at| !self.work.is_worker() && !is_done(at)) else { return };
        self.naming.is_taken_over = true;
        let (frames, mut images) = (frames(&at, usize::MAX, DEEPEST_TAKEOVER), stacks::Images::default());
        images.refresh();
        let slots = [at.sp - size_of::<usize>()].into_iter().chain(frames.iter().map(return_slot));
        for (slot, frame) in slots.zip(&frames) {
            // SAFETY: the slot lies in a live frame. It is replaced only if it holds the return address that the
            // unwinder found, and by one that does the same.
            unsafe {
                if word(slot) == frame.call + 1 && images.containing(frame.call).is_some_and(crate::modules::is_copied)
                {
                    let copy = rewriter::entry(frame.call + 1);
                    std::ptr::with_exposed_provenance_mut::<usize>(slot).write_volatile(copy);
                    self.naming.replaced.retain(|&(earlier, _)| earlier != slot);
                    self.naming.replaced.push((slot, copy));
                }
            }
        }
    }
}
