//! Where buffers lie, and whether that memory lasts for as long as MPI has it. It records sightings,
//! which the analysis holds against debug information. It never reads a buffer, which may be a device's.

mod arguments;
mod calls;
pub mod heap;
mod holds;
mod places;

use std::cell::Cell;
use std::rc::Rc;

use record::log::Basic;
use record::memory::{Extent, Fields, Home, Sighting, Usage};
use rustc_hash::FxHashMap;

use self::arguments::Argument;
pub use self::calls::{StatusRoom, bytes_received};
use self::holds::{Holds, released_while_held};
use self::places::Place;
use crate::recorder::Recorder;

const REMEMBERED: usize = 1 << 10;
/// The buffers of further datatypes are checked for their size alone.
const CONTENTS_KEPT: usize = 4 << 10;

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
    /// Stands for its [`Content`]; 0 if nothing is known of that.
    content: u32,
}

/// What a buffer's datatype says that the memory holds.
struct Content {
    basic: Option<Basic>,
    fields: Option<Fields>,
}

impl Content {
    const UNKNOWN: &Self = &Self { basic: None, fields: None };

    fn is_typed(&self) -> bool {
        self.fields.is_some() || self.basic.as_ref().is_some_and(|basic| basic.size > 1)
    }
}

/// The call at hand: its wrapper's frame and its site, which together fix the frames above it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Caller {
    wrapper: usize,
    site: u16,
}

/// A buffer in its place.
struct Found {
    buffer: Buffer,
    place: Place,
    /// It is room for a message, and not known to be large enough.
    is_doubtful_room: bool,
    /// The longest message that it has taken.
    filled: Cell<u64>,
}

/// What is left to do while the recorder is at hand.
enum Task {
    /// With its key, and the flight that holds it if one does.
    Find(Buffer, u64, Option<u32>),
    Note(Buffer, Place),
}

pub struct Memory {
    caller: Caller,
    /// Recent uses, by a hash of all that describes them.
    seen: Box<[(u64, Option<Rc<Found>>); REMEMBERED]>,
    tasks: Vec<Task>,
    /// By the site, the address of the argument's name, the usage and the content.
    arguments: FxHashMap<(u16, usize, Usage, u32), Argument>,
    contents: FxHashMap<u32, Content>,
    holds: Holds,
}

fn read_word(address: usize) -> Option<usize> {
    let mut bytes = [0; size_of::<usize>()];
    stacks::copy_memory(address, &mut bytes).then(|| usize::from_ne_bytes(bytes))
}

impl Buffer {
    fn sighting(&self, home: Home, content: &Content) -> Sighting {
        let Self { site, argument, usage, extent, .. } = *self;
        let (argument, basic, fields) = (argument.into(), content.basic.clone(), content.fields.clone());
        Sighting { site: site.into(), argument, usage, extent, basic, home, holders: Vec::new(), loss: None, fields }
    }
}

#[inline(always)]
fn slot(key: u64) -> usize {
    (key >> (64 - REMEMBERED.ilog2())) as usize
}

impl Memory {
    pub fn new() -> Self {
        Self {
            caller: Caller::default(),
            seen: crate::recorder::boxed_array(),
            tasks: Vec::new(),
            arguments: FxHashMap::default(),
            contents: FxHashMap::default(),
            holds: Holds::default(),
        }
    }

    /// Stands for a use in the call at hand. `shape` is a hash of what lies at the pointer.
    #[inline(always)]
    fn key(&self, site: u16, position: usize, pointer: usize, shape: u64) -> u64 {
        let fold = |key: u64, word: u64| (key.rotate_left(29) ^ word).wrapping_mul(0xf135_7aea_2e62_a9c5);
        let argument = u64::from(site) << 32 | u64::from(self.caller.site) << 16 | position as u64;
        fold(fold(fold(fold(0, argument), self.caller.wrapper as u64), shape), pointer as u64)
    }

    #[inline(always)]
    fn known(&self, key: u64) -> Option<&Rc<Found>> {
        let (known, found) = &self.seen[slot(key)];
        found.as_ref().filter(|found| *known == key && found.place.lasts())
    }

    #[inline(never)]
    fn find_later(&mut self, key: u64, buffer: Buffer, content: impl FnOnce() -> Content) {
        if self.contents.len() < CONTENTS_KEPT {
            self.contents.entry(buffer.content).or_insert_with(content);
        }
        self.tasks.push(Task::Find(buffer, key, None));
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
                Task::Find(buffer, key, flight) => {
                    let found = self.known(key).cloned().unwrap_or_else(|| {
                        let place = self.note(recorder, &buffer, None);
                        let is_doubtful_room =
                            buffer.usage == Usage::Room && !buffer.extent.has_gaps && place.may_be_short(&buffer);
                        let found = Rc::new(Found { buffer, place, is_doubtful_room, filled: Cell::new(0) });
                        self.seen[slot(key)] = (key, Some(Rc::clone(&found)));
                        found
                    });
                    if let Some(flight) = flight {
                        self.holds.add(flight, found);
                    }
                }
            }
        }
        self.tasks = tasks;
    }

    fn note(&mut self, recorder: &mut Recorder, buffer: &Buffer, place: Option<Place>) -> Place {
        let content = self.contents.get(&buffer.content);
        let key = (buffer.site, buffer.argument.as_ptr().addr(), buffer.usage, content.map_or(0, |_| buffer.content));
        let (argument, content) = (self.arguments.entry(key).or_default(), content.unwrap_or(Content::UNKNOWN));
        let place = place.unwrap_or_else(|| argument.find(recorder, self.caller, buffer, content));
        argument.note(recorder, &place, buffer, content);
        place
    }
}
