//! From a node's ticks to the job's time.

use record::trace::Anchor;

use crate::Time;

/// Anchors this far apart give the rate to a few parts in a billion. Later ones are not used, so that the times
/// of a live job stay as they are.
const BASELINE: u64 = 10_000_000_000;
/// Fraction bits of a rate.
const SHIFT: u32 = 48;

/// Nanoseconds as a linear function of ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    pub ticks: u64,
    pub time: i64,
    rate: i64,
}

impl Line {
    fn through(first: (u64, i64), second: (u64, i64)) -> Self {
        let (ticks, time) = (i128::from(second.0) - i128::from(first.0), i128::from(second.1) - i128::from(first.1));
        let rate = (time << SHIFT).checked_div(ticks).filter(|&rate| rate > 0).unwrap_or(1 << SHIFT);
        Self { ticks: first.0, time: first.1, rate: rate.min(i64::MAX.into()) as i64 }
    }

    /// Gives nanoseconds since 1970, by the node's clock when the first anchor was taken.
    pub fn of(anchors: &[Anchor]) -> Self {
        let (Some(first), Some(last)) = (anchors.iter().min(), anchors.iter().max()) else { return Self::default() };
        let far = anchors.iter().filter(|anchor| anchor.steady.saturating_sub(first.steady) >= BASELINE).min();
        let second = far.unwrap_or(last);
        let later = first.wall.wrapping_add(second.steady.wrapping_sub(first.steady));
        Self::through((first.ticks, first.wall as i64), (second.ticks, later as i64))
    }

    #[inline(always)]
    pub fn at(self, ticks: u64) -> i64 {
        let since = i128::from(ticks.wrapping_sub(self.ticks) as i64) * i128::from(self.rate);
        self.time.wrapping_add((since >> SHIFT) as i64)
    }

    pub fn ticks_at(self, time: i64) -> u64 {
        let since = ((i128::from(time) - i128::from(self.time)) << SHIFT).checked_div(self.rate.into());
        self.ticks.wrapping_add(since.unwrap_or(0) as u64)
    }

    pub fn shifted(self, by: i64) -> Self {
        Self { time: self.time.wrapping_add(by), ..self }
    }
}

/// Lines that follow each other. The first and the last go on for ever.
pub struct TimeMap(Vec<Line>);

pub struct Reader<'a> {
    lines: &'a [Line],
    line: Line,
    /// The ticks for which `line` holds, counted from `from`.
    from: u64,
    length: u64,
}

impl TimeMap {
    /// `knots` pair times of `own` with what is to be added there.
    pub fn new(own: Line, knots: &[(i64, i64)]) -> Self {
        let point = |&(time, offset): &(i64, i64)| (own.ticks_at(time), time.wrapping_add(offset));
        Self(match knots {
            [] => vec![own],
            [(_, offset)] => vec![own.shifted(*offset)],
            _ => knots.windows(2).map(|pair| Line::through(point(&pair[0]), point(&pair[1]))).collect(),
        })
    }

    pub fn shift(&mut self, by: i64) {
        self.0.iter_mut().for_each(|line| *line = line.shifted(by));
    }

    pub fn signed(&self, ticks: u64) -> i64 {
        self.reader(ticks).line.at(ticks)
    }

    pub fn time(&self, ticks: u64) -> Time {
        self.reader(ticks).time(ticks)
    }

    /// For many ticks near these.
    pub fn reader(&self, ticks: u64) -> Reader<'_> {
        Reader::at(&self.0, ticks)
    }
}

impl<'a> Reader<'a> {
    #[inline(never)]
    fn at(lines: &'a [Line], ticks: u64) -> Self {
        let index = lines.partition_point(|line| line.ticks <= ticks).saturating_sub(1);
        let from = if index == 0 { 0 } else { lines[index].ticks };
        let length = lines.get(index + 1).map_or(u64::MAX, |next| next.ticks).wrapping_sub(from);
        Self { lines, line: lines[index], from, length }
    }

    #[inline(always)]
    pub fn time(&mut self, ticks: u64) -> Time {
        if ticks.wrapping_sub(self.from) >= self.length {
            *self = Self::at(self.lines, ticks);
        }
        self.line.at(ticks).max(0) as Time
    }
}
