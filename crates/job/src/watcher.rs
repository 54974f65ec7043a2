//! The coordinator of one job in a batch job that `mpiscope run` only submitted. The agent of the
//! job's first rank starts it, and it speaks through that rank's standard error.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use record::folder::Folder;
use record::node::{Lock, ProcessId, Run, Stat};

use crate::coordinator::{Coordinator, Event, Role};
use crate::signals::{INTERRUPTS, SignalSet, set_ignored};
use crate::{Exit, Voice, agent};

const POLL: Duration = Duration::from_millis(50);

/// The watcher holds a lock on the rank's segment, so that a new agent does not start a second one.
/// A process without MPI gives no `segment`: the lock is kept for the watcher of the job that it may yet lead.
pub(crate) fn start(run: &Run, segment: Option<&Path>, first_rank: ProcessId, launch: &str) -> io::Result<()> {
    let mut command = Command::new(&run.exe);
    match segment.map(Lock::try_on).transpose()? {
        Some(Some(lock)) => command.stdin(lock.0),
        Some(None) => return Ok(()),
        None => command.stdin(Stdio::null()),
    };
    command.args(["watch", "--", &first_rank.pid.to_string(), launch]);
    let mut watcher = command.stderr(agent::home::stderr_of(first_rank).map_or(Stdio::null(), Stdio::from)).spawn()?;
    std::thread::Builder::new().spawn(move || watcher.wait()).map(drop)
}

/// The `watch` command.
pub fn watch(first_rank: u32, launch: String, voice: Voice) -> Result<()> {
    let run = Run::from_environment().context("agents start this by themselves: use `mpiscope run`")?;
    let interrupts = SignalSet::of(INTERRUPTS);
    interrupts.block();
    INTERRUPTS.iter().for_each(|&signal| _ = set_ignored(signal, false));

    let rank = Stat::of(first_rank).map(|stat| stat.id).unwrap_or_default();
    let (events, inbox) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut has_ended = false;
        loop {
            if let Some(signal) = interrupts.take(POLL) {
                let _ = events.send(Event::Interrupt { signal, looked: mpsc::channel().0 });
            }
            if !has_ended && !rank.is_alive() {
                has_ended = events.send(Event::CommandEnded(Exit::Status(0))).is_ok();
            }
        }
    })?;
    Coordinator::new(Folder::open(run.folder.clone())?, Role::FirstRank, rank, voice).of_launch(launch).run(&inbox);
    Ok(())
}
