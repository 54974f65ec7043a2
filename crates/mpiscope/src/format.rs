//! The forms in which `mpiscope report` and other commands write.

use std::path::PathBuf;

use analysis::EXPLANATIONS;
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use finding::RunReport;
use report::{Detail, Rule};

#[derive(Args)]
pub struct FormatChoice {
    /// Who is to read the report
    #[arg(long, default_value = "text")]
    format: Format,
    /// The folder that SARIF's paths count from [default: the Git repository that you are in, or else the working directory]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    source_root: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// For your own scripts
    Json,
    /// For code-scanning services and editors
    Sarif,
    /// For a CI server's list of tests
    Junit,
    /// For a browser: one page, with the wait-for graph
    Html,
    /// For `--suppress` of check and races: accepts the findings of this run
    Baseline,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TextOrJson {
    /// For a terminal
    Text,
    /// For your own scripts
    Json,
}

pub fn rules() -> Vec<Rule<'static>> {
    EXPLANATIONS.iter().map(|known| Rule { code: known.code, title: known.title, text: known.text }).collect()
}

impl FormatChoice {
    pub fn render(&self, run: &RunReport, detail: Detail) -> Result<String> {
        let rules = rules();
        Ok(match self.format {
            Format::Text => report::text(run, detail),
            Format::Json => report::json(run),
            Format::Sarif => report::sarif(run, &rules, &self.source_root()?),
            Format::Junit => report::junit(run, detail),
            Format::Baseline => analysis::Suppressions::baseline(run),
            Format::Html => report::html(run, &rules),
        })
    }

    /// A given one need not exist: the program may have been built elsewhere.
    fn source_root(&self) -> Result<PathBuf> {
        let here = std::env::current_dir().context("cannot tell the working directory")?;
        let repository = || here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_owned();
        Ok(self.source_root.as_ref().map_or_else(repository, |given| here.join(given)))
    }
}
