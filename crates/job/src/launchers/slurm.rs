//! Slurm kills a step's agent along with its last rank, may be told to export nothing, and runs a
//! batch job long after the command that submitted it has ended.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use record::folder::Folder;
use record::node::Run;

use super::PRELOAD;
use crate::{Exit, Voice, agent, places};

const EPILOG: &str = "SLURM_TASK_EPILOG";
/// The user's own epilog, or empty. With this prefix it reaches the task under `--export=NONE` too.
const USERS_EPILOG: &str = "SLURM_MPISCOPE_USER_EPILOG";
/// What `srun` exports. `sbatch --export` sets it for the whole batch job.
const EXPORTS: &str = "SLURM_EXPORT_ENV";

pub(super) fn prepare(command: &mut Command, variables: &[(OsString, OsString)], probe: &Path, exe: &Path) {
    let users = std::env::var_os(USERS_EPILOG).or_else(|| std::env::var_os(EPILOG));
    command.env(USERS_EPILOG, users.unwrap_or_default()).env(EPILOG, exe);
    let names: Vec<&str> = variables.iter().filter_map(|(name, _)| name.to_str()).collect();
    if let (Ok(exports), Some(probe)) = (std::env::var(EXPORTS), probe.to_str()) {
        command.env(EXPORTS, with_ours(&exports, &names, probe));
    }
}

/// Adds to a list of exports, without letting more of the user's environment through.
fn with_ours(exports: &str, names: &[&str], probe: &str) -> String {
    let is = |entry: &str, word| entry.eq_ignore_ascii_case(word);
    let mut entries: Vec<String> =
        exports.split(',').filter(|entry| !is(entry, "NONE") && !is(entry, "NIL")).map(String::from).collect();
    let is_all = entries.iter().any(|entry| is(entry, "ALL"));
    match entries.iter_mut().find(|entry| entry.split('=').next() == Some(PRELOAD)) {
        Some(entry) => *entry = entry.replacen('=', &format!("={probe}:"), 1),
        None if !is_all => entries.push(format!("{PRELOAD}={probe}")),
        None => {}
    }
    entries.extend(names.iter().filter(|_| !is_all).map(|&name| name.to_owned()));
    entries.join(",")
}

/// An epilog takes no arguments, so the environment must tell.
pub fn is_task_epilog() -> bool {
    std::env::args_os().len() == 1
        && std::env::var_os(USERS_EPILOG).is_some()
        && std::env::var_os("SLURM_SCRIPT_CONTEXT").is_some_and(|context| context == "epilog_task")
}

/// Runs after each task, even one that was killed together with the agent.
pub fn task_epilog() -> ExitCode {
    Run::from_environment().into_iter().for_each(agent::see_off);
    match std::env::var_os(USERS_EPILOG).filter(|users| !users.is_empty()) {
        Some(users) => {
            let error = Command::new(&users).exec();
            eprintln!("mpiscope: cannot run the task epilog {}: {error}", users.display());
            ExitCode::FAILURE
        }
        None => ExitCode::SUCCESS,
    }
}

/// Whether this is the first of a step's tasks on its node.
pub fn is_first_on_node() -> bool {
    std::env::var_os("SLURM_LOCALID").is_some_and(|id| id == "0")
}

/// Whether the command is an `sbatch` that does not wait for its job.
pub fn only_submits(command: &[OsString]) -> bool {
    command.first().is_some_and(|program| Path::new(program).file_name() == Some(OsStr::new("sbatch")))
        && !command.iter().any(|word| word == "--wait" || word == "-W")
}

pub fn after_submission(exit: Exit, folder: &Folder, voice: Voice) -> Exit {
    if exit == Exit::Status(0) {
        let folder = places::for_shell(&folder.path);
        (voice.notice)(&format!("the batch job will be watched; see its output, or `mpiscope status {folder}`"));
    }
    exit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exports_gain_ours_and_nothing_else() {
        let extend = |exports| with_ours(exports, &["RUN", "ID"], "/p.so");
        assert_eq!(extend("NONE"), "LD_PRELOAD=/p.so,RUN,ID");
        assert_eq!(extend("PATH,LD_PRELOAD"), "PATH,LD_PRELOAD,RUN,ID");
        assert_eq!(extend("ALL,A=1"), "ALL,A=1");
        assert_eq!(extend("all,LD_PRELOAD=tool.so"), "all,LD_PRELOAD=/p.so:tool.so");
    }
}
