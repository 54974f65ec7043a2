//! Spreads time over a picture's columns.

use std::ops::Range;

use timeline::Time;

/// Columns begin at multiples of their width, so that panning moves a picture without changing it.
#[derive(Clone, Copy)]
pub struct Grid {
    pub origin: Time,
    pub step: u64,
    pub columns: usize,
    per_nanosecond: f64,
}

/// Where some time falls, in columns from the grid's origin.
#[derive(Clone, Copy)]
pub struct Extent {
    left: f64,
    right: f64,
}

impl Grid {
    pub fn new(range: &Range<Time>, most_columns: usize) -> Self {
        let step = (range.end - range.start).div_ceil(most_columns as u64);
        let origin = range.start / step * step;
        Self { origin, step, columns: (range.end - origin).div_ceil(step) as usize, per_nanosecond: 1.0 / step as f64 }
    }

    pub fn range(&self) -> Range<Time> {
        self.origin..self.origin + self.step * self.columns as u64
    }

    #[inline]
    pub fn extent(&self, begin: Time, end: Time) -> Extent {
        let place = |time: Time| time.wrapping_sub(self.origin) as i64 as f64 * self.per_nanosecond;
        Extent { left: place(begin), right: place(end) }
    }
}

impl Extent {
    /// Visits each of the first `columns` that it touches, with the share of it that lies there.
    #[inline]
    pub fn spread(self, columns: usize, mut visit: impl FnMut(usize, f32)) {
        let (first, last) = (self.left as i64, self.right as i64);
        if first == last && self.left >= 0.0 && (first as usize) < columns {
            return visit(first as usize, 1.0);
        }
        let per_column = 1.0 / (self.right - self.left);
        for column in first.max(0)..(last + 1).min(columns as i64) {
            let inside = self.right.min((column + 1) as f64) - self.left.max(column as f64);
            if inside > 0.0 {
                visit(column as usize, (inside * per_column) as f32);
            }
        }
    }
}

/// Nanoseconds by kind and column.
pub struct Columns {
    count: usize,
    /// By kind: 1 more than its place in `kinds`.
    places: Vec<u32>,
    kinds: Vec<u32>,
    /// `count` for each of `kinds`.
    times: Vec<f32>,
}

impl Columns {
    pub fn new(grid: &Grid, kinds: usize) -> Self {
        Self { count: grid.columns, places: vec![0; kinds], kinds: Vec::new(), times: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, kind: u32, extent: Extent, time: f32) {
        let Some(place) = self.places.get_mut(kind as usize) else { return };
        if *place == 0 {
            self.kinds.push(kind);
            self.times.resize(self.kinds.len() * self.count, 0.0);
            *place = self.kinds.len() as u32;
        }
        let times = &mut self.times[(*place as usize - 1) * self.count..][..self.count];
        extent.spread(self.count, |column, share| times[column] += time * share);
    }

    /// For each column: how many kinds follow, then each one's number in two bytes and its share of `whole` in 255ths.
    /// The largest comes first, and is never rounded to nothing. Those past the `most` largest are shared out.
    pub fn encode(&self, whole: f32, most: usize, bytes: &mut Vec<u8>) {
        let mut found: Vec<(f32, u32)> = Vec::with_capacity(most + 1);
        for column in 0..self.count {
            let mut total = 0.0;
            found.clear();
            for (&time, &kind) in self.times.iter().skip(column).step_by(self.count).zip(&self.kinds) {
                if time > 0.0 {
                    total += time;
                    let place = found.iter().take_while(|larger| larger.0 >= time).count();
                    if place < most {
                        found.insert(place, (time, kind));
                        found.truncate(most);
                    }
                }
            }
            let scale = 255.0 * (total / whole).min(1.0) / found.iter().map(|(time, _)| time).sum::<f32>();
            let (count_at, mut sum, mut given) = (bytes.len(), 0.0, 0);
            bytes.push(0);
            for &(time, kind) in &found {
                // Rounding the running sum keeps a full column full.
                sum += time * scale;
                let share = ((sum + 0.5) as u8).max(1).saturating_sub(given);
                if share > 0 {
                    bytes.extend([kind as u8, (kind >> 8) as u8, share]);
                    bytes[count_at] += 1;
                    given += share;
                }
            }
        }
    }
}
