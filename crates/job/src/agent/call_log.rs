//! The agent's part of `check`'s call logs and of the logs of choices: out of each rank's ring at every
//! tick, and into the run folder with every snapshot.

use record::Identity;
use record::log::{Chunk, Ring};

/// A node's logs are written at once when they hold this much, and cut when this much has been written.
const HEAVY_BYTES: usize = 16 << 20;
const MOST_BYTES: usize = 1 << 30;
/// A ring that fills by this share in a tick is drained more often.
const FLOWING_SHARE: f32 = 0.005;

#[derive(Default)]
pub struct CallLog {
    unwritten: Chunk,
    written_steps: u64,
    share: f32,
    has_ended: bool,
}

impl CallLog {
    pub fn drain(&mut self, ring: Option<&Ring>) {
        match ring {
            Some(ring) if self.has_ended => ring.cut(),
            Some(ring) => self.share = ring.take(&mut self.unwritten),
            None => {}
        }
    }

    pub fn name(&mut self, identity: &Identity) {
        self.unwritten.process = identity.key();
    }

    pub fn is_flowing(&self) -> bool {
        self.share > FLOWING_SHARE && !self.has_ended
    }
}

pub fn is_heavy<'a>(logs: impl Iterator<Item = &'a CallLog>) -> bool {
    logs.map(|log| log.unwritten.bytes.len()).sum::<usize>() > HEAVY_BYTES
}

#[derive(Default)]
pub struct Budget {
    spent: usize,
}

impl Budget {
    /// The chunks to write now.
    pub fn spend<'a>(&mut self, logs: impl Iterator<Item = &'a mut CallLog>) -> Vec<Chunk> {
        let has_news = |log: &&mut CallLog| {
            let chunk = &log.unwritten;
            !log.has_ended && (chunk.steps > log.written_steps || !chunk.bytes.is_empty() || chunk.is_cut)
        };
        let take = |log: &mut CallLog| {
            let bytes = std::mem::take(&mut log.unwritten.bytes);
            self.spent += bytes.len();
            (log.has_ended, log.written_steps) = (log.unwritten.is_cut || self.spent > MOST_BYTES, log.unwritten.steps);
            Chunk { bytes, is_cut: log.has_ended, ..log.unwritten.clone() }
        };
        logs.filter(has_news).map(take).collect()
    }
}
