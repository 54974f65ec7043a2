//! `mpiscope exec`: the launcher starts it in place of each rank.
//!
//! The ranks exchange nothing. All derive the run's id from what the launcher tells them; the first
//! makes the folder and coordinates, and the agents find the folder by that id.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use record::node::{self, Run};
use record::{Launch, Launcher};

use crate::coordinator::Role;
use crate::signals::Inherited;
use crate::{Exit, Settings, Voice, agent, launchers, places, supervisor};

/// Where launchers reuse a job's name, these tell its runs apart.
const SALTS: [&str; 3] = ["SLURM_RESTART_COUNT", "SLURM_SRUN_COMM_PORT", "OMPI_MCA_orte_precondition_transports"];
/// How long a rank that has failed waits for the node's other ranks to follow it.
const FAILED_RANKS_DELAY: Duration = Duration::from_millis(300);
const POLL: Duration = Duration::from_millis(20);

/// Like [`crate::run`], but the command is one rank. Most ranks become it, and do not return.
pub fn exec(mut settings: Settings, voice: Voice) -> Result<Exit> {
    let exe = supervisor::own_program()?;
    let (run, launch) = match (Run::from_environment(), node::launch().filter(|launch| launch.place.is_some())) {
        (Some(enclosing), _) => {
            settings.stage = None;
            (Run { exe, ..enclosing.clone() }, None)
        }
        (None, None) => return crate::run(settings, voice),
        (None, Some(launch)) if launch.place.is_some_and(|place| place.rank == 0) => {
            let id = run_id(&launch, &settings);
            return supervisor::run_as(Role::FirstRank, id, settings, voice);
        }
        (None, Some(launch)) => {
            let out = std::path::absolute(settings.out.as_deref().unwrap_or(Path::new(places::DEFAULT_RUNS)))?;
            // Attempts are numbered from 1.
            (Run { folder: out.join("0"), id: run_id(&launch, &settings), exe, origin: String::new() }, Some(launch))
        }
    };
    let mut command = settings.to_command()?;
    match settings.probe.preloads(run.mode(), &run.folder) {
        Ok(probe) => launchers::enlist(&mut command, &run, &probe),
        Err(error) => (voice.notice)(&format!("a rank on {} runs unobserved: {error}", node::name())),
    }
    if launch.is_some_and(|launch| launch.launcher == Launcher::Slurm) && launchers::slurm::is_first_on_node() {
        return stay_for_agent(command, &run);
    }
    Inherited::keep_sigpipe_for(&mut command);
    Err(command.exec()).with_context(|| format!("cannot start `{}`", command.get_program().display()))
}

fn run_id(launch: &Launch, settings: &Settings) -> String {
    let mut hasher = DefaultHasher::new();
    (&launch.job, &launch.world, SALTS.map(std::env::var_os)).hash(&mut hasher);
    format!("{:016x}{}", hasher.finish(), settings.task.mode().suffix())
}

/// Slurm kills the agent when the node's last task ends, and a task cannot give itself an epilog.
/// So one task of each node lasts until the recordings are saved.
fn stay_for_agent(mut command: Command, run: &Run) -> Result<Exit> {
    let awaited = supervisor::take_over_signals(&mut command);
    let exit = supervisor::wait_for(supervisor::spawn(&mut command)?, &awaited);
    let ended = Instant::now();
    while agent::has_live_ranks(run) && (exit == Exit::Status(0) || ended.elapsed() < FAILED_RANKS_DELAY) {
        std::thread::sleep(POLL);
    }
    agent::see_off(run);
    Ok(exit)
}
