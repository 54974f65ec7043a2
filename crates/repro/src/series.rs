//! The values that one hole takes, in order.

use smallvec::{SmallVec, smallvec};

/// A period, repeated up to a length.
#[derive(Default)]
pub struct Series {
    period: SmallVec<[i32; 4]>,
    length: usize,
}

impl Series {
    pub fn of(value: i32) -> Self {
        Self { period: smallvec![value], length: 1 }
    }

    pub fn values(&self) -> impl Iterator<Item = i32> + Clone {
        self.period.iter().copied().cycle().take(self.length)
    }

    pub fn constant(&self) -> Option<i32> {
        if let [only] = self.period[..] { Some(only) } else { None }
    }

    pub fn push(&mut self, value: i32) {
        let period = self.period.len();
        if period == 0 || self.period[self.length % period] != value {
            (period..self.length).for_each(|index| self.period.push(self.period[index % period]));
            self.period.push(value);
        }
        self.length += 1;
    }

    pub fn append(&mut self, other: &Self) {
        if self.constant().is_some() && self.constant() == other.constant() {
            self.length += other.length;
        } else {
            other.values().for_each(|value| self.push(value));
        }
    }

    /// The shortest list of which it is a repetition, by the prefix function of Knuth, Morris and Pratt.
    pub fn shortest_period(&self) -> Vec<i32> {
        let mut values: Vec<i32> = self.values().take(2 * self.period.len()).collect();
        let mut borders = vec![0; values.len()];
        for index in 1..values.len() {
            let mut border = borders[index - 1];
            while border > 0 && values[index] != values[border] {
                border = borders[border - 1];
            }
            borders[index] = border + usize::from(values[index] == values[border]);
        }
        values.truncate(values.len() - borders.last().unwrap_or(&0));
        values
    }
}
