//! Progress in a process without MPI: that any of its threads has run.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use record::mailbox::OBSERVER_THREAD;

#[derive(Default)]
pub struct Stirs {
    /// How many samples have shown that a thread ran.
    pub count: u64,
    at_rest: Option<u64>,
}

impl Stirs {
    /// Returns whether a thread has run since the last sample.
    pub fn sample(&mut self, pid: u32) -> bool {
        let earlier = std::mem::replace(&mut self.at_rest, at_rest(pid));
        let has_stirred = earlier.is_none() || earlier != self.at_rest;
        self.count += u64::from(has_stirred);
        has_stirred
    }
}

/// A hash of the threads' counts of context switches. `None` if one runs, or the kernel does not tell.
fn at_rest(pid: u32) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for task in fs::read_dir(format!("/proc/{pid}/task")).ok()? {
        let status = fs::read(task.ok()?.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"));
        if field("Name")? != OBSERVER_THREAD {
            field("State").filter(|state| !state.starts_with('R'))?;
            (field("Pid")?, field("voluntary_ctxt_switches")?).hash(&mut hasher);
        }
    }
    Some(hasher.finish())
}
