//! The processes of one node, with what they have in common stored once.

use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Code, CollectiveCall, Process, Stacks};

/// Ranks in different communicators have different histories of collective calls. Kept whole, those
/// of a large job would take gigabytes, so a node's share this many calls.
const COLLECTIVES_KEPT: usize = 16 << 10;
const FEWEST_COLLECTIVES_KEPT: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    codes: Vec<Arc<Code>>,
    collectives: Vec<Arc<[CollectiveCall]>>,
    stacks: Vec<Arc<Stacks>>,
    members: Vec<Member>,
}

/// A process without its shared parts, and their indices.
#[derive(Serialize, Deserialize)]
struct Member {
    process: Process,
    code: u32,
    collectives: u32,
    stacks: Option<u32>,
}

impl Batch {
    pub fn pack(processes: impl IntoIterator<Item = Process>) -> Self {
        let mut batch = Self::default();
        for mut process in processes {
            let code = intern(&mut batch.codes, take(&mut process.code));
            let collectives = intern(&mut batch.collectives, take(&mut process.recording.collectives));
            let stacks = process.stacks.take().map(|stacks| intern(&mut batch.stacks, stacks));
            batch.members.push(Member { process, code, collectives, stacks });
        }
        if batch.collectives.iter().map(|history| history.len()).sum::<usize>() > COLLECTIVES_KEPT {
            let share = (COLLECTIVES_KEPT / batch.collectives.len()).max(FEWEST_COLLECTIVES_KEPT);
            for history in &mut batch.collectives {
                *history = history[history.len().saturating_sub(share)..].into();
            }
        }
        batch
    }

    pub fn unpack(self) -> Vec<Arc<Process>> {
        let whole = |Member { mut process, code, collectives, stacks }| {
            process.code = self.codes.get(code as usize)?.clone();
            process.recording.collectives = self.collectives.get(collectives as usize)?.clone();
            process.stacks = stacks.and_then(|stacks| self.stacks.get(stacks as usize).cloned());
            Some(Arc::new(process))
        };
        self.members.into_iter().filter_map(whole).collect()
    }
}

fn intern<T: Eq + ?Sized>(table: &mut Vec<Arc<T>>, value: Arc<T>) -> u32 {
    table.iter().position(|known| *known == value).unwrap_or_else(|| {
        table.push(value);
        table.len() - 1
    }) as u32
}
