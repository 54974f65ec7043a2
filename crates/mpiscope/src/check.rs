//! `mpiscope check` and `mpiscope races`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use analysis::Suppressions;
use anyhow::{Result, ensure};
use clap::Args;
use job::Task;

use crate::Usage;

const LARGEST_SUPPRESSION_FILE: u64 = 4 << 20;

#[derive(Args)]
#[group(id = "check_flags")]
pub struct Flags {
    /// Leave out the findings that this file's rules cover; `mpiscope report --format baseline` writes such rules
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    suppress: Vec<PathBuf>,
}

fn read_rules(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_SUPPRESSION_FILE + 1).read_to_string(&mut text));
    if read.map_err(|error| error.to_string())? as u64 > LARGEST_SUPPRESSION_FILE {
        return Err(format!("it is larger than {} MiB", LARGEST_SUPPRESSION_FILE >> 20));
    }
    Suppressions::parse(&text).map(|_| text + "\n")
}

impl Flags {
    pub fn task(&self) -> Result<Task> {
        Ok(Task::Check { suppressions: self.suppressions()? })
    }

    pub fn races_task(&self) -> Result<Task> {
        ensure!(
            !crate::run::PROBE.detector.is_empty(),
            "`races` rewrites x86-64 code, and this machine is {}; `run`, `check` and `trace` work here",
            std::env::consts::ARCH
        );
        Ok(Task::Races { suppressions: self.suppressions()? })
    }

    fn suppressions(&self) -> Result<String> {
        let read =
            |path: &PathBuf| read_rules(path).map_err(|fault| Usage(format!("cannot use {}: {fault}", path.display())));
        Ok(self.suppress.iter().map(read).collect::<Result<_, _>>()?)
    }
}
