//! Sets of ranks, and how a sentence names them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Sorted, without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ranks(Vec<u32>);

/// Runs spelled out before the rest is only counted.
const RUNS_SHOWN: usize = 5;

impl Ranks {
    /// The verb form that goes with these ranks as the subject.
    pub fn verb<'a>(&self, singular: &'a str, plural: &'a str) -> &'a str {
        if self.len() == 1 { singular } else { plural }
    }
}

impl std::ops::Deref for Ranks {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut ranks: Vec<u32> = ranks.into_iter().collect();
        ranks.sort_unstable();
        ranks.dedup();
        Self(ranks)
    }
}

impl From<u32> for Ranks {
    fn from(rank: u32) -> Self {
        Self(vec![rank])
    }
}

impl fmt::Display for Ranks {
    /// `rank 3` or `ranks 0-2, 5`; short at any count.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return write!(out, "no rank");
        }
        write!(out, "{}", self.verb("rank", "ranks"))?;
        let mut shown = 0;
        for run in self.chunk_by(|a, b| a.checked_add(1) == Some(*b)).take(RUNS_SHOWN) {
            write!(out, "{} {}", if shown == 0 { "" } else { "," }, run[0])?;
            if let [_, .., last] = run {
                write!(out, "-{last}")?;
            }
            shown += run.len();
        }
        match self.len() - shown {
            0 => Ok(()),
            rest => write!(out, " and {rest} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_short() {
        assert_eq!(Ranks::from(3).to_string(), "rank 3");
        assert_eq!(Ranks::from_iter([5, 1, 0, 2, 1]).to_string(), "ranks 0-2, 5");
        let even: Ranks = (0..1000).map(|half| half * 2).collect();
        assert_eq!(even.to_string(), "ranks 0, 2, 4, 6, 8 and 995 more");
    }
}
