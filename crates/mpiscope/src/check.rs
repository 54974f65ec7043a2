//! `mpiscope check`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use analysis::Suppressions;
use anyhow::Result;
use clap::Args;

use crate::{Usage, run};

const LARGEST_SUPPRESSION_FILE: u64 = 4 << 20;

#[derive(Args)]
#[group(id = "check")]
pub struct Arguments {
    /// Leave out the findings that this file's rules cover; `mpiscope report --format baseline` writes such rules
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    suppress: Vec<PathBuf>,
    #[command(flatten)]
    run: run::Arguments,
}

fn read_rules(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_SUPPRESSION_FILE + 1).read_to_string(&mut text));
    if read.map_err(|error| error.to_string())? as u64 > LARGEST_SUPPRESSION_FILE {
        return Err(format!("it is larger than {} MiB", LARGEST_SUPPRESSION_FILE >> 20));
    }
    Suppressions::parse(&text).map(|_| text + "\n")
}

pub fn check(arguments: Arguments) -> Result<ExitCode> {
    let read =
        |path: &PathBuf| read_rules(path).map_err(|fault| Usage(format!("cannot use {}: {fault}", path.display())));
    let suppressions = arguments.suppress.iter().map(read).collect::<Result<_, _>>()?;
    run::run(arguments.run, job::Task::Check { suppressions })
}
