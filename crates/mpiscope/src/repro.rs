//! `mpiscope repro`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use finding::counted;

use crate::destination::DestinationChoice;
use crate::traced::TraceChoice;
use crate::{Usage, output};

#[derive(Args)]
#[group(id = "repro")]
pub struct Arguments {
    #[command(flatten)]
    run: TraceChoice,
    #[command(flatten)]
    destination: DestinationChoice,
}

pub fn repro(arguments: Arguments) -> Result<()> {
    let visit = arguments.run.open_run()?;
    let history = visit.history(arguments.run.job_in(&visit)?)?;
    let source = arguments.destination.of(&visit, "repro.c");
    let text = source.companion("md")?;
    let folder = job::places::for_shell(&visit.folder().path);
    let repro = repro::Repro::of(&history).map_err(|lack| Usage(format!("{folder} {lack}")))?;

    let name = if text.is_some() { source.file_name() } else { "repro.c".into() };
    let bug_report = repro.bug_report(&history, &job::places::for_shell(name.as_ref()));
    if source.is_standard_output() {
        output::print(&repro.program)?;
    } else {
        source.write_file(|mut file| file.write_all(repro.program.as_bytes()))?;
    }
    let Some(text) = text else {
        output::notice(&format!("for a bug report:\n\n{bug_report}"));
        return Ok(());
    };
    text.write_file(|mut file| file.write_all(bug_report.as_bytes()))?;
    let lines = counted(repro.program.lines().count() as u64, "line");
    let mut told = format!("wrote {source} ({lines}), and {text} to paste into a bug report\n");
    told.extend(repro.caveats.iter().map(|caveat| format!("  {caveat}\n")));
    told += &format!(
        "  Try it with each MPI: mpicc -o repro {source} && mpiscope run -- mpirun -n {} ./repro",
        repro.ranks
    );
    output::notice(&told);
    Ok(())
}
