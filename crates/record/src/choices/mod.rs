//! The choices that MPI leaves to the library: which message a wildcard takes, and what a test, a
//! probe or a wait for any request returns. `replay` repeats them, and `stress` sways them.
//!
//! A rank logs its choices into a ring, which the agent carries to the run folder. In a rerun the agent
//! hands the rank that log through a second ring.

mod schedule;
mod script;

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use crate::Place;
use crate::log::Ring;

pub use schedule::{Kind, STAGE_VARIABLE, Schedule, Staging};
pub use script::Script;

/// The low half of a [`crate::Site::key`].
pub type SiteKey = u32;

/// Stored with `postcard`, as is [`Token`]: a new variant goes last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Choice {
    /// A blocking receive from any source took this rank's message.
    Received(u32),
    /// A nonblocking receive from any source began, with the rank whose message it took, if that is known.
    Posted(Option<u32>),
    /// A probe found a message of this rank.
    Found(u32),
    /// A test succeeded.
    Done,
    /// The index that a call for any request returned.
    Any(u32),
    /// The indices that a call for some requests returned.
    Several(Vec<u32>),
    /// The call had nothing to choose from, or it failed.
    Open,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Token {
    /// With the count of polls that have failed since the choice before.
    Chose { misses: u64, choice: Choice },
    /// What a [`Choice::Posted`] took, with the count of those that have come since.
    Matched { later_posts: u64, source: u32 },
    /// The first perturbation of its kind at a site.
    Perturbed(Kind, SiteKey),
    /// A rerun went its own way, after this many choices.
    Left { choices: u64, site: SiteKey, reason: Departure },
    /// The first choice at a site that cannot be recorded.
    Unrecorded(SiteKey),
    /// A second thread has made a choice, so the log ends.
    Threads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Departure {
    NoScript,
    Ended,
    OtherCall,
    NeverCame,
    Threads,
}

impl Departure {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoScript => "the recording has no choices for it, or its node cannot see the run folder",
            Self::Ended => "the recording ends there",
            Self::OtherCall => "the recorded run made another call there",
            Self::NeverCame => "what the recorded run got there did not come",
            Self::Threads => "several threads make choices, and their races do not replay",
        }
    }
}

/// What a segment has at its end if its rank's choices are recorded.
#[repr(C)]
pub struct Exchange {
    /// Its count of steps is that of all failed polls.
    pub log: Ring,
    /// Its count of steps is the script's length plus one, once the agent has looked for one.
    pub script: Ring<{ 128 << 10 }>,
    wanted: AtomicU64,
}

impl Exchange {
    pub fn ask_for_script(&self, place: Place) {
        self.wanted.store(u64::from(place.size) << 32 | u64::from(place.rank), Ordering::Release);
    }

    pub fn wanted_script(&self) -> Option<Place> {
        let wanted = self.wanted.load(Ordering::Acquire);
        (wanted != 0).then_some(Place { rank: wanted as u32, size: (wanted >> 32) as u32 })
    }
}

pub struct Writer {
    ring: &'static Ring,
    buffer: Vec<u8>,
    misses: u64,
    misses_written: u64,
}

impl Writer {
    pub fn new(ring: &'static Ring) -> Self {
        Self { ring, buffer: Vec::new(), misses: 0, misses_written: 0 }
    }

    /// A failed poll takes no room, and is counted where it outlives the rank.
    #[inline]
    pub fn miss(&mut self) {
        self.misses += 1;
        self.ring.count(self.misses);
    }

    pub fn choose(&mut self, choice: Choice) {
        let misses = self.misses - std::mem::replace(&mut self.misses_written, self.misses);
        self.write(&Token::Chose { misses, choice });
    }

    pub fn write(&mut self, token: &Token) {
        self.buffer.clear();
        self.buffer = postcard::to_extend(token, std::mem::take(&mut self.buffer)).unwrap_or_default();
        self.ring.write(&self.buffer);
    }
}

/// One process's log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    bytes: Vec<u8>,
    misses: u64,
    /// The rest is lost.
    pub is_cut: bool,
}

impl Log {
    pub fn add(&mut self, chunk: &crate::log::Chunk) {
        self.is_cut |= chunk.offset != self.bytes.len() as u64;
        if !self.is_cut {
            self.bytes.extend(&chunk.bytes);
            (self.misses, self.is_cut) = (chunk.steps, chunk.is_cut);
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = Token> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let token;
            (token, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(token)
        })
    }
}
