//! The ranks' choices: having them recorded, swayed or repeated, and reading them afterwards.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use finding::Location;
use record::choices::{Log, STAGE_VARIABLE, Script, SiteKey, Staging};
use record::folder::{Folder, Rerun};
use record::{Place, Process};

use crate::Visit;

/// What the probe's substitution stage is to do. By default it only records.
#[derive(Default)]
pub struct Stage {
    pub staging: Staging,
    /// For a rerun, in the order in which their processes started.
    pub scripts: Vec<(Place, Script)>,
    /// Where the command runs, if not here.
    pub directory: Option<PathBuf>,
}

impl Stage {
    pub(crate) fn prepare(&self, command: &mut Command) {
        command.env(STAGE_VARIABLE, self.staging.to_string());
        if let Some(directory) = &self.directory {
            command.current_dir(directory).env("PWD", directory);
        }
    }

    pub(crate) fn rerun(&self, command: &[OsString]) -> Rerun {
        let directory = self.directory.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
        Rerun {
            directory: directory.into_os_string().into_vec(),
            command: command.iter().map(|word| word.as_bytes().to_vec()).collect(),
            schedule: self.staging.schedule.clone(),
        }
    }

    pub(crate) fn hand_out_scripts(&self, folder: &Folder) -> Result<()> {
        if self.scripts.is_empty() {
            return Ok(());
        }
        folder.write_scripts(&self.scripts).context("cannot write the recorded choices to the run folder")
    }
}

pub struct RankChoices {
    pub place: Place,
    pub process: Arc<Process>,
    pub log: Log,
}

impl Visit {
    /// Of each process that has started MPI, in the order in which they did.
    pub fn choices(&self) -> Vec<RankChoices> {
        let mut ranks = Vec::new();
        for node in self.observer.contents.nodes.values() {
            let mut logs = node.choices();
            ranks.extend(node.ended.iter().chain(&node.live).filter_map(|process| {
                let log = logs.remove(&process.identity.key()).unwrap_or_default();
                Some(RankChoices { place: process.identity.world?, process: process.clone(), log })
            }));
        }
        ranks.sort_by_key(|rank| rank.process.identity.init_entered);
        ranks
    }

    /// Whether the recording has every process of every job.
    pub fn has_every_rank(&self) -> bool {
        let contents = &self.observer.contents;
        !contents.reports.is_empty()
            && contents.nodes.values().all(|node| node.notes.is_empty())
            && contents.reports.values().all(|stored| stored.processes >= stored.report.ranks.into())
    }

    /// A site's procedure, and the program's line that calls it.
    pub fn site(&self, key: SiteKey) -> Option<(String, Option<Location>)> {
        self.observer.jobs.iter().find_map(|job| {
            let site = job.processes().flat_map(|process| &process.code.sites).find(|site| site.key as u32 == key)?;
            let path = self.observer.site_paths(job).into_iter().find(|path| path.key == site.key);
            Some((site.procedure.clone(), path.and_then(|path| path.path.into_iter().next())))
        })
    }
}
