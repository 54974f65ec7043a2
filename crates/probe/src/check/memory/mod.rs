//! Where buffers lie, and whether that memory lasts for as long as MPI has it. It records sightings,
//! which the analysis holds against debug information. It never reads a buffer, which may be a device's.

mod arguments;
mod calls;
pub mod heap;
mod holds;
mod places;

use std::collections::hash_map::Entry;

use record::log::Basic;
use record::memory::{Extent, Home, Sighting, Usage};
use rustc_hash::FxHashMap;

use self::arguments::Argument;
pub use self::calls::StatusRoom;
use self::holds::{Hold, Holds, released_while_held};
use self::places::Place;
use crate::recorder::Recorder;

const REMEMBERED: usize = 1 << 10;

/// One argument's memory in one call.
#[derive(Clone, Copy)]
struct Buffer {
    site: u16,
    argument: &'static str,
    usage: Usage,
    /// What the program has passed, and the first byte that the call uses.
    pointer: usize,
    first: usize,
    extent: Extent,
    /// Stands for its basic type; 0 if it has none.
    basic: u32,
}

/// The call at hand: its wrapper's frame and its site, which together fix the frames above it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Caller {
    wrapper: usize,
    site: u16,
}

/// What is left to do while the recorder is at hand.
enum Task {
    /// With the flight that holds it, if one does.
    Find(Buffer, Option<u32>),
    Note(Buffer, Place),
}

pub struct Memory {
    caller: Caller,
    /// Recent uses, by a hash of all that describes them.
    seen: Box<[(u64, Place); REMEMBERED]>,
    tasks: Vec<Task>,
    /// By the site, the address of the argument's name, the usage and the basic type.
    arguments: FxHashMap<(u16, usize, Usage, u32), Argument>,
    basics: FxHashMap<u32, Basic>,
    holds: Holds,
}

fn read_word(address: usize) -> Option<usize> {
    let mut bytes = [0; size_of::<usize>()];
    stacks::copy_memory(address, &mut bytes).then(|| usize::from_ne_bytes(bytes))
}

impl Buffer {
    fn sighting(&self, home: Home, basic: Option<&Basic>) -> Sighting {
        let Self { site, argument, usage, extent, .. } = *self;
        let (argument, basic) = (argument.into(), basic.cloned());
        Sighting { site: site.into(), argument, usage, extent, basic, home, holders: Vec::new(), loss: None }
    }

    /// A hash, and where in `seen` it belongs.
    #[inline(always)]
    fn key(&self, caller: Caller) -> (u64, usize) {
        let small = u64::from(self.site) << 48 | u64::from(caller.site) << 32 | u64::from(self.basic);
        let name = self.argument.as_ptr().addr() as u64 ^ (self.usage as u64) << 60;
        let fold = |first: u64, second: u64| (first.rotate_left(29) ^ second).wrapping_mul(0xf135_7aea_2e62_a9c5);
        let call = fold(fold(0, small), name ^ (caller.wrapper as u64).rotate_left(32));
        let hash = fold(call, fold(fold(0, self.first as u64), self.extent.bytes));
        (hash, (hash >> (64 - REMEMBERED.ilog2())) as usize)
    }
}

impl Memory {
    pub fn new() -> Self {
        Self {
            caller: Caller::default(),
            seen: crate::recorder::boxed_array(),
            tasks: Vec::new(),
            arguments: FxHashMap::default(),
            basics: FxHashMap::default(),
            holds: Holds::default(),
        }
    }

    #[inline(always)]
    fn known_place(&self, buffer: &Buffer) -> Option<&Place> {
        let (hash, index) = buffer.key(self.caller);
        let (known, place) = &self.seen[index];
        (*known == hash && place.lasts()).then_some(place)
    }

    #[inline(always)]
    fn see(&mut self, buffer: Buffer, basic: impl FnOnce() -> Option<Basic>) {
        if self.known_place(&buffer).is_none() {
            if let Entry::Vacant(entry) = self.basics.entry(buffer.basic)
                && let Some(basic) = basic()
            {
                entry.insert(basic);
            }
            self.tasks.push(Task::Find(buffer, None));
        }
    }

    #[inline(always)]
    pub fn place_all(&mut self, recorder: &mut Recorder) {
        if !self.tasks.is_empty() {
            self.do_tasks(recorder);
        }
    }

    #[inline(never)]
    fn do_tasks(&mut self, recorder: &mut Recorder) {
        let mut tasks = std::mem::take(&mut self.tasks);
        for task in tasks.drain(..) {
            match task {
                Task::Note(buffer, place) => _ = self.note(recorder, &buffer, Some(place)),
                Task::Find(buffer, flight) => {
                    let place =
                        self.known_place(&buffer).copied().unwrap_or_else(|| self.note(recorder, &buffer, None));
                    flight.into_iter().for_each(|flight| self.holds.add(flight, Hold { buffer, place }));
                }
            }
        }
        self.tasks = tasks;
    }

    fn note(&mut self, recorder: &mut Recorder, buffer: &Buffer, place: Option<Place>) -> Place {
        let key = (buffer.site, buffer.argument.as_ptr().addr(), buffer.usage, buffer.basic);
        let (argument, basic) = (self.arguments.entry(key).or_default(), self.basics.get(&buffer.basic));
        let place = place.unwrap_or_else(|| argument.find(recorder, self.caller, buffer, basic));
        argument.note(recorder, &place, buffer, basic);
        let (hash, index) = buffer.key(self.caller);
        self.seen[index] = (hash, place);
        place
    }
}
