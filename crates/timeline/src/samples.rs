//! The performance variables that `--pvar` has sampled.

use record::trace::Block;

use crate::{Rank, Time, Trace};

/// Of one rank's samples; a day of one variable that always changes.
const LARGEST: usize = 384 << 20;

/// A value holds until its variable's next sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub time: Time,
    /// An index into [`Trace::variables`].
    pub variable: u32,
    pub value: f64,
}

impl Trace {
    /// In the order of time, up to the first damage.
    pub fn samples(&self, rank: Rank) -> Vec<Sample> {
        let process = &self.ranks[rank as usize];
        let Some(node) = self.nodes.get(process.node) else { return Vec::new() };
        let mut block = Block::default();
        let mut pieces = process.sample_pieces.iter();
        if !pieces.all(|piece| block.events.len() < LARGEST && node.file.unpack(piece, &mut block).is_some()) {
            self.damaged.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        let mut rest = block.events.as_slice();
        let stored = std::iter::from_fn(|| rmp_serde::from_read::<_, record::variables::Sample>(&mut rest).ok());
        let sample = |(ticks, index, value)| {
            let variable = *process.variables.get(usize::from(index))?;
            Some(Sample { time: node.time.time(ticks), variable, value })
        };
        stored.filter_map(sample).collect()
    }
}
