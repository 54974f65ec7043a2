//! Answers about a trace. Times are whole nanoseconds, which the page's numbers hold exactly for 104 days.

mod arrows;
mod columns;
mod inspect;
mod matrix;
mod picture;
mod samples;
mod search;
mod statistics;
mod summary;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use timeline::{LaneIndex, Time, Trace};

pub use inspect::inspect;
pub use matrix::matrix;
pub use picture::picture;
pub use samples::samples;
pub use search::search;
pub use statistics::statistics;
pub use summary::{site, summary};

use crate::index::{Forest, Node, Replayed, Series};
use crate::loader::Edition;

const LATEST: Time = 1 << 53;

/// An edition, as one question reads it.
pub struct Reading<'a> {
    trace: &'a Trace,
    edition: &'a Edition,
    is_cancelled: &'a AtomicBool,
}

impl<'a> Reading<'a> {
    pub fn new(edition: &'a Edition, is_cancelled: &'a AtomicBool) -> Self {
        Self { trace: &edition.trace, edition, is_cancelled }
    }

    /// Once nobody waits for the answer, every lane is empty.
    fn forest(&self, series: Option<(&'a Series, &'a [u8])>, lane: LaneIndex) -> Forest<'a> {
        static NONE: Series = Series(Vec::new());
        let (series, file) = series.filter(|_| !self.is_cancelled()).unwrap_or((&NONE, &[]));
        series.lane(file, lane)
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    fn calls(&self, lane: LaneIndex) -> Forest<'a> {
        self.forest(Some((&self.edition.calls.directory.series, self.edition.calls.bytes())), lane)
    }

    fn replayed(&self, lane: LaneIndex, choose: fn(&Replayed) -> &Series) -> Forest<'a> {
        self.forest(self.edition.replayed.as_ref().map(|stored| (choose(&stored.directory), stored.bytes())), lane)
    }

    fn messages_to(&self, lane: LaneIndex) -> Forest<'a> {
        self.replayed(lane, |replayed| &replayed.messages)
    }

    fn waits(&self, lane: LaneIndex) -> Forest<'a> {
        self.replayed(lane, |replayed| &replayed.waits)
    }

    fn path(&self, lane: LaneIndex) -> Forest<'a> {
        self.replayed(lane, |replayed| &replayed.path)
    }

    fn all_lanes(&self) -> Range<LaneIndex> {
        0..self.trace.lanes.len() as LaneIndex
    }

    fn check_lanes(&self, lanes: &[LaneIndex]) -> Result<()> {
        ensure!(lanes.len() <= self.trace.lanes.len(), "there are not so many lanes");
        ensure!(lanes.iter().all(|lane| self.all_lanes().contains(lane)), "there is no such lane");
        Ok(())
    }
}

fn time_range(from: Time, to: Time) -> Result<Range<Time>> {
    ensure!(from < to && to <= LATEST, "that is no range of time");
    Ok(from..to)
}

/// The part of a node's time that lies in the range, from 0 to 1.
fn share_within(node: &Node, range: &Range<Time>) -> f64 {
    let inside = node.end.min(range.end).saturating_sub(node.begin.max(range.start));
    if node.lies_within(range) { 1.0 } else { inside as f64 / node.duration().max(1) as f64 }
}
