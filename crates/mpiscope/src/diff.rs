//! `mpiscope diff`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use history::History;

use crate::format::TextOrJson;
use crate::output;
use crate::traced::choose_job;
use crate::visit::{DetailChoice, RunChoice};

#[derive(Args)]
#[command(mut_arg("full", |flag| flag.help("Show every group of ranks and every setting")))]
pub struct Arguments {
    /// A run folder, one attempt in it, or an archive: the good run, if there is one
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The run to compare it with
    #[arg(value_name = "B")]
    second: PathBuf,
    /// Which MPI job of each run, from 1 [default: the one with the most calls]
    #[arg(long, value_name = "N")]
    job: Option<usize>,
    /// The folders are copies of your own runs: read the programs and the source files that they name
    #[arg(long)]
    trust: bool,
    /// Who is to read the differences
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    detail: DetailChoice,
}

pub fn diff(arguments: Arguments) -> Result<()> {
    let open = |run: PathBuf| -> Result<(String, History)> {
        let visit = RunChoice::named(run, arguments.trust).open_newest()?;
        Ok((job::places::for_shell(&visit.folder().path), visit.history(choose_job(&visit, arguments.job)?)?))
    };
    let ((first_name, first), (second_name, second)) = (open(arguments.first)?, open(arguments.second)?);
    let comparison = history::diff([first_name, second_name], [&first, &second]);
    output::print(&match arguments.format {
        TextOrJson::Text => report::diff_text(&comparison, arguments.detail.detail()),
        TextOrJson::Json => report::diff_json(&comparison),
    })
}
