//! Sums by kind.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// A [`super::CallKey`], a kind of wait, or the lane that sent the messages.
    pub key: u32,
    pub count: u64,
    pub time: u64,
    /// Of calls, the time of those nested in them; of messages, their bytes.
    pub extra: u64,
    pub longest: u64,
}

/// Adds up tallies whose keys are small numbers.
#[derive(Default)]
pub struct Tallies {
    sums: Vec<Tally>,
    /// By key: 1 more than its index in `sums`.
    places: Vec<u32>,
}

impl Tallies {
    #[inline]
    pub fn add(&mut self, tally: Tally) {
        match self.places.get(tally.key as usize) {
            Some(&place @ 1..) => {
                let sum = &mut self.sums[place as usize - 1];
                sum.count = sum.count.saturating_add(tally.count);
                sum.time = sum.time.saturating_add(tally.time);
                sum.extra = sum.extra.saturating_add(tally.extra);
                sum.longest = sum.longest.max(tally.longest);
            }
            _ => self.add_first(tally),
        }
    }

    fn add_first(&mut self, tally: Tally) {
        self.places.resize(self.places.len().max(tally.key as usize + 1), 0);
        self.sums.push(tally);
        self.places[tally.key as usize] = self.sums.len() as u32;
    }

    /// Leaves it empty.
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = Tally> {
        self.sums.iter().for_each(|sum| self.places[sum.key as usize] = 0);
        self.sums.drain(..)
    }
}
