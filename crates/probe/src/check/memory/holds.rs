//! The memory that MPI keeps between calls: buffers in flight, and windows.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use record::memory::{Home, Loss, Release, Sighting};
use rustc_hash::FxHashSet;

use super::heap::Block;
use super::places::{self, Place};
use super::{Caller, Content, Found};
use crate::check::CHECKER;
use crate::recorder::Recorder;
use crate::thread::Thread;

const LONGEST_PATH: usize = 16;

/// A frame that must not return, and how many holds lie in it.
struct Anchor {
    thread: usize,
    slot: (usize, usize),
    holds: u32,
}

/// Hashes of the calls and frames for which unwinding has found nothing wrong.
struct Confirmed([u64; 256]);

impl Default for Confirmed {
    fn default() -> Self {
        Self([0; 256])
    }
}

#[derive(Default)]
pub struct Holds {
    confirmed: Confirmed,
    /// By flight.
    slots: Vec<Option<Rc<Found>>>,
    anchors: Vec<Anchor>,
    /// How many are room for a message, and not known to be large enough.
    pub doubtful_rooms: u32,
    /// The flights whose memory is gone.
    pub lost: FxHashSet<u32>,
    reported: FxHashSet<(u16, &'static str)>,
}

impl Found {
    #[inline(always)]
    fn anchor(&self) -> Option<(usize, usize)> {
        if let Place::Frame(frame) = &self.place { frame.anchor } else { None }
    }
}

impl Holds {
    pub(super) fn get(&self, index: u32) -> Option<&Found> {
        self.slots.get(index as usize)?.as_deref()
    }

    #[inline]
    pub(super) fn add(&mut self, index: u32, hold: Rc<Found>) {
        if let Some(block) = hold.place.block() {
            block.count_holds(1);
        } else if let Some(slot) = hold.anchor() {
            match self.anchors.iter_mut().find(|anchor| anchor.slot == slot) {
                Some(anchor) => anchor.holds += 1,
                None => self.anchors.push(Anchor { thread: stacks::thread_pointer(), slot, holds: 1 }),
            }
        }
        if self.slots.len() <= index as usize {
            self.slots.resize_with(index as usize + 1, || None);
        }
        self.doubtful_rooms += u32::from(hold.is_doubtful_room);
        self.slots[index as usize] = Some(hold);
    }

    #[inline]
    pub fn remove(&mut self, index: u32) {
        let Some(hold) = self.slots.get_mut(index as usize).and_then(Option::take) else { return };
        self.doubtful_rooms -= u32::from(hold.is_doubtful_room);
        if let Some(block) = hold.place.block() {
            block.count_holds(-1);
        } else if let Some(index) = self.anchors.iter().position(|anchor| Some(anchor.slot) == hold.anchor()) {
            self.anchors[index].holds -= 1;
            if self.anchors[index].holds == 0 {
                self.anchors.swap_remove(index);
            }
        }
    }

    pub fn remove_all(&mut self) {
        (0..self.slots.len() as u32).for_each(|index| self.remove(index));
    }

    /// Ends the holds whose memory is gone, and records each argument's first such loss.
    #[cold]
    fn lose(&mut self, recorder: &mut Recorder, loss: Option<Loss>, is_lost: impl Fn(&Found) -> bool) {
        for index in 0..self.slots.len() as u32 {
            let Some(&Found { buffer, place, .. }) = self.get(index).filter(|hold| is_lost(hold)) else { continue };
            self.remove(index);
            let name = (buffer.site, buffer.argument);
            if loss.is_some() && !self.reported.contains(&name) {
                let home = place.home(recorder, buffer.first);
                if home != Home::Unknown {
                    self.reported.insert(name);
                    recorder
                        .define_sighting(Sighting { loss: loss.clone(), ..buffer.sighting(home, Content::UNKNOWN) });
                }
            }
            self.lost.extend(self.reported.contains(&name).then_some(index));
        }
    }

    /// At the start of each call, before MPI can write into a frame that is no more.
    #[inline]
    pub fn check_frames(&mut self, recorder: &mut Recorder, caller: Caller) {
        if self.anchors.is_empty() {
            return;
        }
        let thread = stacks::thread_pointer();
        let Self { anchors, confirmed, .. } = self;
        let own = anchors.iter().filter(|anchor| anchor.thread == thread).map(|anchor| anchor.slot);
        for slot in own.filter(|&slot| has_returned(slot, caller, confirmed)).collect::<Vec<_>>() {
            let loss = Loss { release: Release::Returned, path: Vec::new() };
            self.lose(recorder, Some(loss), |hold| hold.anchor() == Some(slot));
        }
    }
}

#[inline(always)]
fn has_returned((slot, return_address): (usize, usize), caller: Caller, confirmed: &mut Confirmed) -> bool {
    // The thread may have gone on to a coroutine's stack.
    let is_on_own_stack = || stacks::own_stack().contains(&caller.wrapper);
    // SAFETY: it is read only if it lies in the live part of this thread's own stack.
    let found = || unsafe { std::ptr::with_exposed_provenance::<usize>(slot).read_volatile() };
    if slot < caller.wrapper || found() != return_address && !is_same_return(found(), return_address) {
        return is_on_own_stack();
    }
    // The word may have outlived its frame, which only unwinding shows.
    let key = ((slot ^ caller.wrapper.rotate_left(24)) as u64 ^ u64::from(caller.site) << 48)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let known = &mut confirmed.0[(key >> 56) as usize];
    if *known == key {
        return false;
    }
    let is_stale = is_on_own_stack() && places::is_inside_another_frame(caller.wrapper, slot);
    *known = if is_stale { 0 } else { key };
    is_stale
}

/// Under `races`, a return address may have been replaced by one that leads to a copy of its code.
#[cold]
fn is_same_return(one: usize, other: usize) -> bool {
    stacks::rewritten::original_return(one) == stacks::rewritten::original_return(other)
}

/// Called in place of the allocator, from the stand-in whose frame is given.
#[cold]
#[inline(never)]
pub fn released_while_held(block: Block, release: Release, frame: *const usize) {
    let Some(thread) = Thread::current().filter(|thread| !thread.is_recording()) else { return };
    // A callback may free a window's memory as the window goes.
    let loss = (thread.outer.get().frame == 0).then(|| {
        // SAFETY: the stand-in has not returned.
        unsafe { stacks::call_path(frame, LONGEST_PATH, usize::MAX) }.returns
    });
    // SAFETY: the pointer is null or comes from a leaked box.
    let Some(checker) = (unsafe { CHECKER.load(Ordering::Acquire).as_ref() }) else { return };
    crate::visit::with_recorder(thread, true, |recorder, _| {
        let loss = loss.map(|returns| Loss { release, path: places::path(recorder, returns.into_iter()) });
        // SAFETY: the recorder's lock guards the checker.
        let holds = &mut unsafe { &mut *checker.get() }.memory.holds;
        holds.lose(recorder, loss, |hold| hold.place.block().is_some_and(|held| held.start == block.start));
    });
}
