//! `mpiscope pack`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use finding::counted;
use job::Packed;

use crate::destination::DestinationChoice;
use crate::output;
use crate::visit::RunChoice;

const FILES_NAMED: usize = 8;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunChoice,
    /// The other nodes' folders, if the nodes shared no file system
    #[arg(value_name = "PART")]
    parts: Vec<PathBuf>,
    /// Include the source files that the run points to; without this, no line of source goes in
    #[arg(long)]
    sources: bool,
    #[command(flatten)]
    destination: DestinationChoice,
}

pub fn pack(arguments: Arguments) -> Result<()> {
    let visit = arguments.run.open_with(&arguments.parts)?;
    let destination = arguments.destination.of(&visit, "mpiscope.tar");
    if let Some(packed) = destination.write_file(|file| visit.pack(file, arguments.sources))? {
        output::notice(&format!("wrote {destination}\n{}", contents(&packed, arguments.sources)));
    }
    Ok(())
}

fn contents(packed: &Packed, with_sources: bool) -> String {
    let noun = if packed.has_only_mpi_jobs { "MPI job" } else { "job" };
    let (jobs, hosts) = (counted(packed.jobs as u64, noun), counted(packed.hosts as u64, "host"));
    let kind = if packed.has_trace { "reports, recordings and traces" } else { "reports and recordings" };
    let mut text = format!(
        "  It holds the {kind} of {jobs} on {hosts}{}.\n  \
         They show the command line, host names, the paths of programs, libraries and source files,\n  \
         the names of functions, variables and communicators, the MPI library's name,\n  \
         and MPI's and OpenMP's environment variables; never a message's contents.\n",
        if packed.is_live { ", which is still running" } else { "" }
    );
    if !with_sources {
        return text + "  It holds no source code, so its reports quote none. --sources adds it.";
    }
    text += &format!("  It holds the source lines that reports quote, and {}\n", list(&packed.sources, "whole file"));
    if !packed.lost_sources.is_empty() {
        text += &format!("  Not found as they were in the run: {}\n", list(&packed.lost_sources, "source file"));
    }
    text
}

fn list(files: &[String], noun: &str) -> String {
    let mut text = counted(files.len() as u64, noun) + if files.is_empty() { "." } else { ":" };
    text.extend(files.iter().take(FILES_NAMED).map(|file| format!("\n    {}", finding::printable(file))));
    text.extend((files.len() > FILES_NAMED).then(|| format!("\n    and {} more", files.len() - FILES_NAMED)));
    text
}
