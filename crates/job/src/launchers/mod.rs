//! Getting the probe into every rank. Hydra, `srun` and PALS carry the environment to other nodes by
//! themselves; each file here makes up for what one launcher does not do.

mod open_mpi;
pub mod slurm;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use record::node::Run;

use crate::places;

const PRELOAD: &str = "LD_PRELOAD";

/// Makes the command, and all that it starts on this node, take part in the run. `probe` is from [`places::Probe::preloads`].
pub fn enlist(command: &mut Command, run: &Run, probe: &Path) {
    command.env(PRELOAD, places::preload_list(probe, std::env::var_os(PRELOAD)));
    run.export_to(command);
}

/// Has launchers give the ranks all variables that have been set on `command` so far.
pub fn reach_other_nodes(command: &mut Command, run: &Run, probe: &Path) {
    let set = command.get_envs().filter(|(name, _)| *name != PRELOAD);
    let variables: Vec<(OsString, OsString)> =
        set.filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect();
    open_mpi::prepare(command, &variables, probe, &run.exe);
    slurm::prepare(command, &variables, probe, &run.exe);
}
