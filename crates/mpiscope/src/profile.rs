//! `mpiscope profile`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::output;
use crate::traced::TraceChoice;
use crate::visit::DetailChoice;

#[derive(Args)]
#[group(id = "profile")]
#[command(mut_arg("full", |flag| flag.help("Show every rank, function and call site")))]
pub struct Arguments {
    #[command(flatten)]
    trace: TraceChoice,
    /// Who is to read the profile
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    detail: DetailChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// For your own scripts
    Json,
    /// For a spreadsheet
    Csv,
}

pub fn profile(arguments: Arguments) -> Result<()> {
    let profile = timeline::profile(&arguments.trace.open()?);
    output::print(&match arguments.format {
        Format::Text => report::profile_text(&profile, arguments.detail.detail()),
        Format::Json => report::profile_json(&profile),
        Format::Csv => {
            profile.notices.iter().for_each(|notice| output::notice(notice));
            report::profile_csv(&profile)
        }
    })
}
