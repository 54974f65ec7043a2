//! The rank's faults: one for each kind and site, in the segment before the faulty call is made.

use record::segment::{Annex, FAULTS, Segment};
use record::{Fault, FaultKind, Gap, Gravity, Response};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// With these a fault fits its room in the segment.
const LONGEST_MESSAGE: usize = 400;
const MOST_PARTIES: usize = 3;

pub struct Faults {
    segment: &'static Segment,
    annex: &'static Annex,
    /// `None` once withdrawn.
    faults: Vec<Option<Fault>>,
    indices: FxHashMap<(FaultKind, Gravity, u16), u16>,
    /// By the call at hand.
    raised: Vec<u16>,
}

impl Faults {
    pub fn new(segment: &'static Segment, annex: &'static Annex) -> Self {
        Self { segment, annex, faults: Vec::new(), indices: FxHashMap::default(), raised: Vec::new() }
    }

    /// Reports a fault of the call at hand, which MPI may yet refuse. `complete` runs only for a new one.
    pub fn raise(&mut self, kind: FaultKind, gravity: Gravity, site: u16, complete: impl FnOnce(&mut Fault)) {
        let index = self.add(kind, gravity, site, Response::Awaited, complete);
        self.raised.extend(index.filter(|&index| self.response(index).is_some_and(|said| said != Response::Accepted)));
    }

    /// The same with only a message.
    pub fn raise_error(&mut self, kind: FaultKind, site: u16, message: impl FnOnce() -> String) {
        self.raise(kind, Gravity::Certain, site, |fault| fault.message = message());
    }

    /// Reports a fault on which MPI has no say, or a hunch that stands for as long as the process lives.
    pub fn note(&mut self, kind: FaultKind, gravity: Gravity, site: u16, complete: impl FnOnce(&mut Fault)) {
        let response = if gravity == Gravity::Hunch { Response::Awaited } else { Response::Accepted };
        self.add(kind, gravity, site, response, complete);
    }

    fn add(
        &mut self,
        kind: FaultKind,
        gravity: Gravity,
        site: u16,
        response: Response,
        complete: impl FnOnce(&mut Fault),
    ) -> Option<u16> {
        let known = self.indices.get(&(kind, gravity, site)).copied();
        if known.is_some_and(|index| self.response(index).is_some()) {
            return known;
        }
        let index = known.or_else(|| self.make_room(kind, gravity, site))?;
        let mut fault = Fault { response, ..Fault::new(kind, gravity, site.into(), String::new()) };
        complete(&mut fault);
        if let Some((end, _)) = fault.message.char_indices().find(|&(at, _)| at >= LONGEST_MESSAGE) {
            fault.message.replace_range(end.., "...");
        }
        fault.parties.truncate(MOST_PARTIES);
        if gravity == Gravity::Certain {
            crate::debugging::note_finding(&fault.message);
        }
        self.store(index, Some(fault));
        Some(index)
    }

    /// The lesser faults leave room for the graver.
    #[inline(never)]
    fn make_room(&mut self, kind: FaultKind, gravity: Gravity, site: u16) -> Option<u16> {
        let index = self.faults.len();
        if index >= FAULTS * (gravity as usize + 1) / 3 {
            if gravity != Gravity::Hunch {
                self.segment.note_gap(Gap::Faults);
            }
            return None;
        }
        self.faults.push(None);
        self.indices.insert((kind, gravity, site), index as u16);
        Some(index as u16)
    }

    fn response(&self, index: u16) -> Option<Response> {
        Some(self.faults[usize::from(index)].as_ref()?.response)
    }

    #[inline(never)]
    fn store(&mut self, index: u16, fault: Option<Fault>) {
        self.annex.write_fault(index.into(), &fault);
        self.faults[usize::from(index)] = fault;
        self.segment.touch();
    }

    /// Whether the call at hand has a fault to which MPI's response matters.
    pub fn has_raised(&self) -> bool {
        !self.raised.is_empty()
    }

    #[inline]
    pub fn hand_over(&mut self, raised: &mut SmallVec<[u16; 4]>) {
        if self.has_raised() {
            raised.extend(self.raised.drain(..));
        }
    }

    pub fn respond(&mut self, raised: &[u16], response: Response) {
        for &index in raised {
            if self.response(index).is_some_and(|old| old != response && old != Response::Accepted) {
                let fault = self.faults[usize::from(index)].take();
                self.store(index, fault.map(|fault| Fault { response, ..fault }));
            }
        }
    }

    /// For faults that were raised after the call had returned.
    #[inline]
    pub fn accept_raised(&mut self) {
        if self.has_raised() {
            let raised = std::mem::take(&mut self.raised);
            self.respond(&raised, Response::Accepted);
        }
    }

    /// Takes back the faults of these kinds to which MPI has not responded.
    pub fn withdraw(&mut self, kinds: &[FaultKind]) {
        for index in 0..self.faults.len() {
            let is_meant = |fault: &Fault| kinds.contains(&fault.kind) && fault.response == Response::Awaited;
            if self.faults[index].as_ref().is_some_and(is_meant) {
                self.store(index as u16, None);
            }
        }
    }

    /// Takes back one fault, unless MPI has responded to it.
    pub fn withdraw_at(&mut self, kind: FaultKind, gravity: Gravity, site: u16) {
        let index = self.indices.get(&(kind, gravity, site)).copied();
        if let Some(index) = index.filter(|&index| self.response(index) == Some(Response::Awaited)) {
            self.store(index, None);
        }
    }

    /// Leaves the faults just raised without a response, so that they can be withdrawn.
    pub fn leave_open(&mut self) {
        self.raised.clear();
    }
}
