//! `mpiscope profile`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::output;
use crate::traced::TraceChoice;

#[derive(Args)]
#[group(id = "profile")]
pub struct Arguments {
    #[command(flatten)]
    trace: TraceChoice,
    /// Who is to read the profile
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show every rank, function and call site
    #[arg(long)]
    full: bool,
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
    let detail = if arguments.full { report::Detail::Full } else { report::Detail::Brief };
    output::print(&match arguments.format {
        Format::Text => report::profile_text(&profile, detail),
        Format::Json => report::profile_json(&profile),
        Format::Csv => {
            profile.notices.iter().for_each(|notice| output::notice(notice));
            report::profile_csv(&profile)
        }
    })
}
