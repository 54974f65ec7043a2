//! `mpiscope report` and `mpiscope stop`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use finding::counted;
use job::{LiveJob, Visit, places};
use record::folder::Folder;
use report::Detail;

use crate::format::FormatChoice;
use crate::{Usage, output};

#[derive(Args, Default)]
pub struct RunChoice {
    /// A run folder, one attempt in it, or an archive [default: the newest under mpiscope-runs]
    run: Option<PathBuf>,
    /// The folder is a copy of your own run: read the program and the source files that it names
    #[arg(long)]
    trust: bool,
}

impl RunChoice {
    pub fn named(run: PathBuf, trust: bool) -> Self {
        Self { run: Some(run), trust }
    }

    fn attempts(&self) -> Result<Vec<PathBuf>> {
        Ok(places::attempts(self.run.as_deref()).map_err(|error| Usage(format!("{error:#}")))?)
    }

    pub fn open_with(&self, parts: &[PathBuf]) -> Result<Visit> {
        if parts.is_empty() {
            return self.open_newest();
        }
        let parts = parts.iter().cloned().map(|part| Self { run: Some(part), ..Self::default() }.attempts());
        let choices = [self.attempts()].into_iter().chain(parts).collect::<Result<Vec<_>>>()?;
        Ok(self.vouch_for(Visit::open_together(&choices).map_err(|error| Usage(format!("{error:#}")))?))
    }

    pub fn open_newest(&self) -> Result<Visit> {
        Ok(self.vouch_for(Visit::open(self.attempts()?.pop().unwrap_or_default())?))
    }

    fn vouch_for(&self, mut visit: Visit) -> Visit {
        if self.trust {
            visit.trust();
        }
        visit
    }
}

#[derive(Args)]
pub struct DetailChoice {
    /// Show every group of ranks, with pending operations, recent calls and all stacks
    #[arg(long)]
    full: bool,
}

impl DetailChoice {
    pub fn detail(&self) -> Detail {
        if self.full { Detail::Full } else { Detail::Brief }
    }
}

#[derive(Args)]
pub struct ReportArguments {
    #[command(flatten)]
    run: RunChoice,
    /// The other nodes' folders, if the nodes shared no file system
    #[arg(value_name = "PART")]
    parts: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatChoice,
    #[command(flatten)]
    detail: DetailChoice,
}

pub fn report(arguments: ReportArguments) -> Result<()> {
    // Freeing a large run piece by piece would take a tenth of the time.
    let run = std::mem::ManuallyDrop::new(arguments.run.open_with(&arguments.parts)?).report();
    output::print(&arguments.format.render(&run, arguments.detail.detail())?)
}

#[derive(Args)]
pub struct StopArguments {
    /// A run folder, or one attempt in it [default: the one live run under mpiscope-runs]
    run: Option<PathBuf>,
    /// Which job to end, if the run has several going; `mpiscope status` numbers them
    #[arg(long, value_name = "N")]
    job: Option<usize>,
    /// End every job that is running there
    #[arg(long, conflicts_with = "job")]
    all: bool,
}

/// The jobs that are running in a run folder's attempts; never none.
pub struct LiveJobs(pub Vec<(Visit, Vec<LiveJob>)>);

impl LiveJobs {
    pub fn find(run: Option<PathBuf>, number: Option<usize>) -> Result<Self> {
        let mut live: Vec<(Visit, Vec<LiveJob>)> = Vec::new();
        let attempts = RunChoice { run, ..RunChoice::default() }.attempts()?;
        let mut needs_mpi = true;
        for attempt in attempts.into_iter().filter(|attempt| !Folder::is_marked_clean(attempt)) {
            let visit = Visit::open(attempt)?;
            needs_mpi &= !visit.seeks_races();
            let mut jobs = visit.live_jobs();
            jobs.retain(|job| number.is_none_or(|number| number == job.number));
            if !jobs.is_empty() {
                live.push((visit, jobs));
            }
        }
        if live.is_empty() {
            let none = format!("no {}job is running there", if needs_mpi { "MPI " } else { "" });
            bail!(Usage(number.map_or(none, |job| format!("job {job} is not running there"))));
        }
        Ok(Self(live))
    }

    /// If there are several, the error has the `command` for each.
    pub fn only_one(mut self, command: &str, alternative: &str) -> Result<(Visit, LiveJob)> {
        let choices =
            self.0.iter().flat_map(|(visit, jobs)| jobs.iter().map(|job| choice(command, &visit.folder().path, job)));
        if let all @ [_, _, ..] = choices.collect::<Vec<_>>().as_slice() {
            bail!(Usage(format!("{} jobs are running; choose one{alternative}:\n{}", all.len(), all.join("\n"))));
        }
        let (visit, mut jobs) = self.0.remove(0);
        Ok((visit, jobs.remove(0)))
    }
}

pub fn stop(arguments: StopArguments) -> Result<()> {
    let mut live = LiveJobs::find(arguments.run, arguments.job)?;
    if !arguments.all {
        let (visit, job) = live.only_one("stop", ", or pass --all")?;
        live = LiveJobs(vec![(visit, vec![job])]);
    }
    for (mut visit, jobs) in live.0 {
        for job in jobs {
            visit.stop(&job, |report| drop(output::print(&report::job_text(report, Detail::Brief))))?;
            output::notice(&format!("{} has ended", job.program));
        }
    }
    Ok(())
}

fn choice(command: &str, attempt: &Path, job: &LiveJob) -> String {
    let ranks = job.ranks.map(|ranks| format!(", {}", counted(ranks as u64, "rank"))).unwrap_or_default();
    format!("  mpiscope {command} {} --job {}    # {}{ranks}", places::for_shell(attempt), job.number, job.program)
}
