//! An invertible Bloom lookup table of messages. Senders add, receivers subtract; in the sum over
//! all ranks only the outstanding messages remain, and up to [`CAPACITY`] of them can be read back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ScopeId;

/// Distinct envelopes that decode with a probability above 99%.
pub const CAPACITY: usize = 1000;
const PARTS: usize = 3;
const PART_CELLS: usize = 512;
pub const CELLS: usize = PARTS * PART_CELLS;

/// Wrapping sums of: the count, the envelope's four words, and its checksum.
pub type Cell = [u64; 6];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Envelope {
    pub scope: u32,
    /// The top bit is set for the second group of an intercommunicator.
    pub source: u32,
    pub destination: u32,
    pub tag: u32,
}

impl Envelope {
    pub fn new(scope: ScopeId, from_second_group: bool, source: u32, destination: u32, tag: i32) -> Self {
        Self { scope: scope as u32, source: source | u32::from(from_second_group) << 31, destination, tag: tag as u32 }
    }

    /// The cells that `count` such messages touch, and what to add to each.
    #[inline]
    pub fn spread(self, count: i64) -> ([usize; PARTS], Cell) {
        let words = [self.scope, self.source, self.destination, self.tag].map(u64::from);
        let hash = mix(mix(words[0] << 32 | words[1]) ^ (words[2] << 32 | words[3]));
        let cells = [0, 1, 2].map(|part| part * PART_CELLS + (hash >> (16 * part)) as usize % PART_CELLS);
        let one = [1, words[0], words[1], words[2], words[3], mix(hash)];
        (cells, one.map(|word| word.wrapping_mul(count as u64)))
    }
}

/// The SplitMix64 finaliser. Ids and sketches from different builds must agree, so it never changes.
#[inline]
pub const fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// The cells that are not zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch(BTreeMap<u16, Cell>);

impl Sketch {
    pub fn from_cells(cells: impl Iterator<Item = Cell>) -> Self {
        Self((0..).zip(cells).filter(|(_, cell)| *cell != Cell::default()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, envelope: Envelope, count: i64) {
        let (indices, amounts) = envelope.spread(count);
        for index in indices {
            self.add_to_cell(index as u16, &amounts);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (&index, amounts) in &other.0 {
            self.add_to_cell(index, amounts);
        }
    }

    fn add_to_cell(&mut self, index: u16, amounts: &Cell) {
        let cell = self.0.entry(index).or_default();
        for (sum, amount) in cell.iter_mut().zip(amounts) {
            *sum = sum.wrapping_add(*amount);
        }
        if *cell == Cell::default() {
            self.0.remove(&index);
        }
    }

    /// Takes out every envelope that can be told apart, with its count. If there were too many,
    /// the sketch is not empty afterwards.
    pub fn drain(&mut self) -> Vec<(Envelope, i64)> {
        let mut found = Vec::new();
        let mut candidates: Vec<u16> = self.0.keys().copied().collect();
        while let Some(index) = candidates.pop() {
            let Some((envelope, count)) = self.0.get(&index).and_then(sole_envelope) else {
                continue;
            };
            self.add(envelope, count.wrapping_neg());
            candidates.extend(envelope.spread(0).0.map(|index| index as u16));
            found.push((envelope, count));
            // Each step empties a cell for good, unless a torn copy makes it go in circles.
            if found.len() > CELLS {
                break;
            }
        }
        found
    }
}

fn sole_envelope(cell: &Cell) -> Option<(Envelope, i64)> {
    let count = cell[0] as i64;
    let word = |index: usize| u32::try_from((cell[index] as i64).checked_div(count)?).ok();
    let envelope = Envelope { scope: word(1)?, source: word(2)?, destination: word(3)?, tag: word(4)? };
    (envelope.spread(count).1 == *cell).then_some((envelope, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn envelope(tag: i32) -> Envelope {
        Envelope::new(77, false, 2, 3, tag)
    }

    #[test]
    fn outstanding_messages_survive_any_amount_of_matched_traffic() {
        let (mut sender, mut receiver) = (Sketch::default(), Sketch::default());
        for tag in 0..50_000 {
            sender.add(envelope(tag), 3);
            receiver.add(envelope(tag), if tag % 50 == 0 { -1 } else { -3 });
        }
        sender.merge(&receiver);
        let mut found = sender.drain();
        found.sort();
        let expected: Vec<_> = (0..CAPACITY as i32).map(|step| (envelope(step * 50), 2)).collect();
        assert_eq!(found, expected);
        assert!(sender.is_empty());
    }

    #[test]
    fn an_overfull_sketch_invents_nothing() {
        let mut sketch = Sketch::default();
        (0..3000).for_each(|tag| sketch.add(envelope(tag), 1));
        let found = sketch.drain();
        assert!(found.iter().all(|&(found, count)| count == 1 && found.tag < 3000 && found.source == 2));
        assert!(!sketch.is_empty());
    }
}
