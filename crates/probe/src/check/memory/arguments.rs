//! Which of an argument's uses are worth recording.

use record::memory::Sighting;

use super::places::{self, Place};
use super::{Buffer, Caller, Content};
use crate::recorder::Recorder;

/// An argument's first shapes are all recorded; after them, only those that reach farther.
const FIRST_SHAPES: u32 = 12;

/// What is known of one argument of one site.
#[derive(Default)]
pub struct Argument {
    /// Where it last lay, which is the first place to look.
    place: Place,
    shapes: u32,
    farthest: usize,
    advances: u32,
    /// The farthest so far, while it is not yet recorded.
    pending: Option<Box<Sighting>>,
    has_overflowed: bool,
}

impl Argument {
    pub fn find(&mut self, recorder: &mut Recorder, caller: Caller, buffer: &Buffer, content: &Content) -> Place {
        if !self.place.still_has(caller, buffer.first) {
            self.place = Place::of(recorder, caller, buffer.first);
        }
        // A variable has a type of its own. Other memory has that of the pointers to it.
        if self.shapes == 0 && content.is_typed() && !matches!(self.place, Place::Static { .. }) {
            let start = self.place.block().map_or(buffer.pointer, |block| block.start);
            let holders = places::holders(recorder, caller, [buffer.pointer, start]);
            if buffer.pointer != 0 && !holders.is_empty() {
                let home = self.place.home(recorder, buffer.first);
                recorder.define_sighting(Sighting { holders, ..buffer.sighting(home, content) });
            }
        }
        self.place
    }

    pub fn note(&mut self, recorder: &mut Recorder, place: &Place, buffer: &Buffer, content: &Content) {
        self.shapes = self.shapes.saturating_add(1);
        if !place.may_be_short(buffer) {
            return;
        }
        let sighting = |recorder: &mut Recorder| buffer.sighting(place.home(recorder, buffer.first), content);
        let found = if place.block().is_some() {
            (!std::mem::replace(&mut self.has_overflowed, true)).then(|| sighting(recorder))
        } else {
            let end = buffer.first.saturating_add(buffer.extent.bytes as usize);
            let advances = end > self.farthest;
            self.farthest = self.farthest.max(end);
            self.advances = self.advances.saturating_add(advances.into());
            match (self.shapes <= FIRST_SHAPES, advances) {
                (true, _) => Some(sighting(recorder)),
                // A loop over an array advances with every call. Its last one counts, and a crash may follow it.
                (false, true) => {
                    self.pending = Some(Box::new(sighting(recorder)));
                    self.pending.take_if(|_| self.advances.is_power_of_two()).map(|sighting| *sighting)
                }
                (false, false) => return self.flush(recorder),
            }
        };
        found.into_iter().for_each(|sighting| recorder.define_sighting(sighting));
    }

    pub fn flush(&mut self, recorder: &mut Recorder) {
        self.pending.take().into_iter().for_each(|sighting| recorder.define_sighting(*sighting));
    }
}
