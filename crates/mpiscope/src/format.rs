//! The forms in which `mpiscope report` writes.

use anyhow::Result;
use clap::{Args, ValueEnum};
use finding::RunReport;
use report::Detail;

#[derive(Args)]
pub struct FormatChoice {
    /// Who is to read the report
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// For your own scripts
    Json,
}

impl FormatChoice {
    pub fn render(&self, run: &RunReport, detail: Detail) -> Result<String> {
        Ok(match self.format {
            Format::Text => report::text(run, detail),
            Format::Json => report::json(run),
        })
    }
}
