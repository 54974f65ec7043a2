//! Whether two type signatures match.

use record::UNKNOWN_BYTES;
use record::log::{Basic, Class, Pattern, Signature};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clash {
    /// The first basic types that differ.
    Types {
        sent: Basic,
        expected: Basic,
    },
    Sizes {
        sent: u64,
        expected: u64,
    },
}

impl Clash {
    /// Whether the bits arrive as they would with matching types, between machines of one kind.
    pub fn is_harmless(&self) -> bool {
        let Self::Types { sent, expected } = self else { return false };
        [sent.class, expected.class].contains(&Class::Byte)
            || (sent.class, sent.size) == (expected.class, expected.size)
    }
}

#[derive(Default)]
pub struct Patterns(FxHashMap<u32, Pattern>);

impl Patterns {
    pub fn define(&mut self, pattern: Pattern) {
        if !pattern.runs.is_empty() && pattern.runs.iter().all(|(basic, count)| basic.size > 0 && *count > 0) {
            self.0.insert(pattern.id, pattern);
        }
    }

    /// A message may be shorter than its receive.
    pub fn receive(&self, sent: Signature, room: Signature) -> Option<Clash> {
        self.compare(sent, room, sent.bytes > room.bytes)
    }

    /// In a collective call the two sides must be equal. Packed data may take more room than its contents.
    pub fn exchange(&self, sent: Signature, expected: Signature) -> Option<Clash> {
        self.compare(
            sent,
            expected,
            sent.bytes != expected.bytes && (sent.pattern == 0) == (expected.pattern == 0)
                || sent.bytes > expected.bytes && sent.pattern != 0,
        )
    }

    fn compare(&self, sent: Signature, expected: Signature, sizes_clash: bool) -> Option<Clash> {
        if [sent.bytes, expected.bytes].contains(&UNKNOWN_BYTES) {
            return None;
        }
        let types = self.types(sent, expected);
        let sizes = sizes_clash.then_some(Clash::Sizes { sent: sent.bytes, expected: expected.bytes });
        if types.as_ref().is_some_and(|clash| !clash.is_harmless()) { types } else { sizes.or(types) }
    }

    fn types(&self, sent: Signature, expected: Signature) -> Option<Clash> {
        let patterns =
            [self.0.get(&sent.pattern)?, self.0.get(&expected.pattern).filter(|other| other.id != sent.pattern)?];
        let run_bytes = |(basic, count): &(Basic, u64)| count.saturating_mul(basic.size.into());
        // Two repeating sequences that agree for the sum of their periods agree for ever.
        let periods = patterns.iter().flat_map(|pattern| &pattern.runs).map(run_bytes).fold(0, u64::saturating_add);
        let mut left = sent.bytes.min(expected.bytes).min(periods);
        let mut runs = patterns.map(|pattern| {
            pattern
                .runs
                .iter()
                .cycle()
                .map(move |run| (&run.0, if pattern.runs.len() == 1 { u64::MAX } else { run_bytes(run) }))
        });
        let (mut current, mut mildest) = ([runs[0].next()?, runs[1].next()?], None);
        while left > 0 {
            if current[0].0 != current[1].0 {
                let clash = Clash::Types { sent: current[0].0.clone(), expected: current[1].0.clone() };
                if !clash.is_harmless() || current[0].0.size != current[1].0.size {
                    return Some(clash);
                }
                mildest.get_or_insert(clash);
            }
            let step = current[0].1.min(current[1].1).min(left);
            left -= step;
            for (run, rest) in current.iter_mut().zip(&mut runs) {
                *run = if run.1 == step { rest.next()? } else { (run.0, run.1 - step) };
            }
        }
        mildest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INT: (&str, Class, u32) = ("MPI_INT", Class::Integer, 4);
    const INTEGER: (&str, Class, u32) = ("MPI_INTEGER", Class::Integer, 4);
    const DOUBLE: (&str, Class, u32) = ("MPI_DOUBLE", Class::Real, 8);

    type Runs<'a> = &'a [((&'a str, Class, u32), u64)];

    fn receive(sent: (Runs, u64), room: (Runs, u64)) -> Option<Clash> {
        let mut patterns = Patterns::default();
        let [sent, room] = [(1, sent), (2, room)].map(|(id, (runs, bytes))| {
            let runs =
                runs.iter().map(|&((name, class, size), count)| (Basic { name: name.into(), class, size }, count));
            patterns.define(Pattern { id, runs: runs.collect() });
            Signature { pattern: id, bytes }
        });
        patterns.receive(sent, room)
    }

    #[test]
    fn a_message_may_be_any_prefix_of_its_receive() {
        let record: Runs = &[(INT, 1_000_000), (DOUBLE, 1)];
        assert_eq!(receive((&[(INT, 1)], 4_000_000), (record, 4_000_008)), None);
        assert_eq!(receive((&[(DOUBLE, 1)], 0), (record, 4_000_008)), None);
        assert!(receive((&[(INT, 1)], 4_000_004), (record, 4_000_008)).is_some_and(|clash| !clash.is_harmless()));
    }

    #[test]
    fn a_like_type_is_harmless_and_hides_nothing_worse() {
        assert!(receive((&[(INT, 1)], 8), (&[(INTEGER, 1)], 8)).is_some_and(|clash| clash.is_harmless()));
        assert_eq!(receive((&[(INT, 1)], 12), (&[(INTEGER, 1)], 8)), Some(Clash::Sizes { sent: 12, expected: 8 }));
        assert!(
            receive((&[(INT, 1)], 12), (&[(INTEGER, 1), (DOUBLE, 1)], 12)).is_some_and(|clash| !clash.is_harmless())
        );
    }
}
