//! A rank's choices, as a rerun is to make them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Choice, Departure, Log, Token};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    /// Each with the count of polls that fail before it.
    choices: VecDeque<(u64, Choice)>,
    /// Those that fail after the last.
    last_misses: u64,
    ends_in_threads: bool,
}

impl Script {
    pub fn of(log: &Log) -> Self {
        let (mut script, mut posts) = (Self { last_misses: log.misses, ..Self::default() }, Vec::new());
        for token in log.tokens() {
            match token {
                Token::Chose { misses, choice } => {
                    posts.extend(matches!(choice, Choice::Posted(_)).then_some(script.choices.len()));
                    script.last_misses = script.last_misses.saturating_sub(misses);
                    script.choices.push_back((misses, choice));
                }
                Token::Matched { later_posts, source } => {
                    if let Some(&post) = posts.iter().rev().nth(later_posts.try_into().unwrap_or(usize::MAX)) {
                        script.choices[post].1 = Choice::Posted(Some(source));
                    }
                }
                Token::Threads => script.ends_in_threads = true,
                Token::Perturbed(..) | Token::Left { .. } | Token::Unrecorded(_) => {}
            }
        }
        if log.is_cut {
            script.last_misses = 0;
        }
        script
    }

    pub fn choices(&self) -> u64 {
        self.choices.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The outcome of the next call; `None` for a poll that fails.
    pub fn advance(&mut self) -> Result<Option<Choice>, Departure> {
        let misses = self.choices.front_mut().map_or(&mut self.last_misses, |(misses, _)| misses);
        if *misses > 0 {
            *misses -= 1;
            return Ok(None);
        }
        let end = if self.ends_in_threads { Departure::Threads } else { Departure::Ended };
        self.choices.pop_front().map(|(_, choice)| Some(choice)).ok_or(end)
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).unwrap_or_default()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Writer;
    use super::*;
    use crate::log::{Chunk, Ring};

    #[test]
    fn a_late_match_joins_its_receive_and_failed_polls_keep_their_places() {
        let (ring, mut chunk, mut log) = (Ring::leaked(), Chunk::default(), Log::default());
        let mut writer = Writer::new(ring);
        writer.choose(Choice::Posted(None));
        writer.choose(Choice::Posted(None));
        writer.miss();
        writer.choose(Choice::Any(0));
        writer.write(&Token::Matched { later_posts: 1, source: 7 });
        writer.miss();
        ring.take(&mut chunk);
        log.add(&chunk);

        let mut script = Script::decode(&Script::of(&log).encode()).unwrap();
        let outcomes: Vec<_> = std::iter::from_fn(|| script.advance().ok()).collect();
        let [first, second] = [Some(7), None].map(|source| Some(Choice::Posted(source)));
        assert_eq!(outcomes, [first, second, None, Some(Choice::Any(0)), None]);
    }

    #[test]
    fn nothing_after_a_gap_is_used() {
        let mut log = Log::default();
        log.add(&Chunk { offset: 9, bytes: vec![0, 0, 3], steps: 5, ..Chunk::default() });
        assert!(log.is_cut && Script::of(&log).is_empty());
    }
}
