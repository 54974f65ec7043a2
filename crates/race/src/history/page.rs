//! What is remembered of one page: a short list of marks, or cells once that overflows.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::bytes::{Bytes, PAGE};
use super::cells::Cells;
use super::who::Who;
use super::{Conflict, Visit};
use crate::clock::{Clock, View};

const MOST_MARKS: usize = 24;
/// Up to this many, marks of one moment all stay, so that a report can name each of their lines.
const FEW_MARKS: usize = 6;

pub struct Mark {
    who: Who,
    bytes: Bytes,
}

pub enum Page {
    /// Oldest first.
    Marks(SmallVec<[Mark; 2]>),
    Cells(Box<Cells>),
}

impl Default for Page {
    fn default() -> Self {
        Self::Marks(SmallVec::new())
    }
}

impl Mark {
    /// `self` is known not to precede the visit.
    #[inline(always)]
    fn check(&self, bytes: &Bytes, visit: &mut Visit) {
        if visit.who.conflicts_with(self.who)
            && let Some(offset) = self.bytes.first_shared(bytes)
        {
            let is_array = self.bytes.count() > size_of::<u64>() && bytes.count() > size_of::<u64>();
            (visit.tell)(Conflict { old: self.who, offset, is_array });
        }
    }
}

impl Page {
    pub fn clear(&mut self) {
        match self {
            Self::Marks(marks) => marks.clear(),
            Self::Cells(_) => *self = Self::default(),
        }
    }

    pub fn has_cells(&self) -> bool {
        matches!(self, Self::Cells(_))
    }

    pub fn is_past(&self, is_past: impl Fn(Who) -> bool) -> bool {
        match self {
            Self::Marks(marks) => marks.iter().all(|mark| is_past(mark.who)),
            Self::Cells(cells) => cells.accessors().iter().rev().all(|&who| is_past(who)),
        }
    }

    /// `is_past`: everything to come follows that access.
    #[inline]
    pub fn record(&mut self, bytes: Bytes, visit: &mut Visit, is_past: &impl Fn(Who) -> bool) {
        let who = visit.who;
        let marks = match self {
            Self::Marks(marks) => marks,
            Self::Cells(cells) if who.is_plain_write() && bytes.is_solid() && bytes.bounds().len() == PAGE => {
                cells.forget(0..PAGE, Some(visit));
                return *self = Self::Marks(smallvec![Mark { who, bytes }]);
            }
            Self::Cells(cells) => return cells.record(&bytes, visit),
        };
        let (mut kept, mut own, mut is_known, has_room) = (0, None, false, marks.len() < FEW_MARKS);
        let (all, mut earlier_chunks) = (marks.as_mut_slice(), None);
        for index in 0..all.len() {
            let mark = &all[index];
            if mark.who == who {
                own = Some(kept);
            } else if is_past(mark.who) {
                continue;
            } else if !mark.bytes.may_meet(&bytes) {
            } else if !mark.who.precedes(&visit.view) {
                mark.check(&bytes, visit);
            } else if mark.who.is_simultaneous(who) && has_room {
            } else if mark.who.is_simultaneous(who) && mark.who.is_as_strong_as(who) && mark.bytes.covers(&bytes) {
                is_known = true;
            } else if who.is_as_strong_as(mark.who) && bytes.covers(&mark.bytes) {
                // Whatever would race with the old mark now races with the new one.
                continue;
            }
            if all[index].who.is_earlier_chunk_of(who, &visit.view) {
                if let Some(Ok([first, later])) = earlier_chunks.map(|first| all.get_disjoint_mut([first, index])) {
                    first.bytes.unite(&later.bytes);
                    continue;
                }
                earlier_chunks = Some(kept);
            }
            if kept != index {
                all.swap(kept, index);
            }
            kept += 1;
        }
        marks.truncate(kept);
        match own {
            _ if is_known => {}
            Some(own) => marks[own].bytes.unite(&bytes),
            None if marks.len() < MOST_MARKS => marks.push(Mark { who, bytes }),
            None => self.split(Mark { who, bytes }, visit.view),
        }
    }

    /// `new` has been checked.
    #[cold]
    fn split(&mut self, new: Mark, view: View) {
        let Self::Marks(marks) = std::mem::take(self) else { return };
        let mut cells = Cells::new(new.bytes.shift());
        for Mark { who, bytes } in marks {
            let view =
                View { clock: &Clock::default(), slot: who.slot(), since: 0, quiet_since: 0, is_pristine: false };
            cells.record(&bytes, &mut Visit { who, view, tell: &mut |_| {} });
        }
        cells.record(&new.bytes, &mut Visit { who: new.who, view, tell: &mut |_| {} });
        *self = Self::Cells(Box::new(cells));
    }

    /// With a visit, what is forgotten is checked against it first.
    pub fn forget(&mut self, range: Range<usize>, mut visit: Option<&mut Visit>) {
        let bytes = Bytes::solid(range.clone());
        match self {
            Self::Marks(marks) => marks.retain(|mark| {
                if !mark.bytes.may_meet(&bytes) {
                    return true;
                }
                if let Some(visit) = visit.as_mut().filter(|visit| !mark.who.precedes(&visit.view)) {
                    mark.check(&bytes, visit);
                }
                mark.bytes.remove(&range)
            }),
            Self::Cells(cells) => cells.forget(range.clone(), visit),
        }
        if range.len() == PAGE {
            *self = Self::default();
        }
    }
}
