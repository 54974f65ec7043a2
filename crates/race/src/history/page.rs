//! What is remembered of one page: a short list of marks, or cells once that overflows.

use std::ops::Range;

use smallvec::SmallVec;

use super::bytes::{Bytes, PAGE};
use super::cells::Cells;
use super::who::Who;
use super::{Conflict, Visit};
use crate::clock::{Clock, View};

const MOST_MARKS: usize = 24;

pub struct Mark {
    who: Who,
    bytes: Bytes,
}

pub enum Page {
    /// Oldest first.
    Marks(SmallVec<[Mark; 1]>),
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

    #[inline]
    pub fn record(&mut self, bytes: Bytes, visit: &mut Visit) {
        let who = visit.who;
        let marks = match self {
            Self::Marks(marks) => marks,
            Self::Cells(cells) if who.is_plain_write() && bytes.is_solid() && bytes.bounds().len() == PAGE => {
                cells.forget(0..PAGE, Some(visit));
                return *self = Self::Marks([Mark { who, bytes }].into());
            }
            Self::Cells(cells) => return cells.record(&bytes, visit),
        };
        let (mut index, mut own) = (0, None);
        while let Some(mark) = marks.get(index) {
            if mark.who == who {
                own = Some(index);
            } else if !mark.bytes.may_meet(&bytes) {
            } else if !mark.who.precedes(&visit.view) {
                mark.check(&bytes, visit);
            } else if !mark.who.is_simultaneous(who) && who.is_as_strong_as(mark.who) && bytes.covers(&mark.bytes) {
                // Whatever would race with the old mark now races with the new one. Marks of one moment all
                // stay, so that a report can name each of their lines.
                marks.remove(index);
                continue;
            }
            index += 1;
        }
        match own {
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
            let view = View { clock: &Clock::default(), slot: who.slot(), since: 0 };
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
