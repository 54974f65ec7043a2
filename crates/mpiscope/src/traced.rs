//! Choosing the trace that a command reads.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use finding::counted;
use job::Visit;
use timeline::Trace;

use crate::visit::RunChoice;
use crate::{Usage, output};

#[derive(Args)]
pub struct TraceChoice {
    #[command(flatten)]
    run: RunChoice,
    /// The other nodes' folders, if the nodes shared no file system
    #[arg(value_name = "PART")]
    parts: Vec<PathBuf>,
    /// Which of the run's MPI jobs, from 1 [default: the one with the most calls]
    #[arg(long, value_name = "N")]
    job: Option<usize>,
}

impl TraceChoice {
    /// The run, and the number of the chosen job in it.
    pub fn visit(&self) -> Result<(Visit, usize)> {
        self.choose_in(self.open_run()?)
    }

    pub fn open_run(&self) -> Result<Visit> {
        self.run.open_with(&self.parts)
    }

    pub fn choose_in(&self, visit: Visit) -> Result<(Visit, usize)> {
        if !visit.is_traced() {
            let folder = job::places::for_shell(&visit.folder().path);
            bail!(Usage(format!("{folder} holds no trace: record one with `mpiscope trace -- mpirun ...`")));
        }
        self.job_in(&visit).map(|job| (visit, job))
    }

    /// Traced or not.
    pub fn job_in(&self, visit: &Visit) -> Result<usize> {
        choose_job(visit, self.job)
    }

    /// With the nodes' clocks aligned.
    pub fn open(&self) -> Result<Trace> {
        let (visit, job) = self.visit()?;
        aligned(&visit, job)
    }
}

pub fn choose_job(visit: &Visit, chosen: Option<usize>) -> Result<usize> {
    let (folder, calls) = (job::places::for_shell(&visit.folder().path), visit.calls_by_job());
    let Some(busiest) = (1..=calls.len()).rev().max_by_key(|&number| calls[number - 1]) else {
        bail!(Usage(format!("{folder} holds no MPI job; `mpiscope report {folder}` tells why")));
    };
    let jobs = counted(calls.len() as u64, "job");
    match chosen {
        Some(number) if !(1..=calls.len()).contains(&number) => {
            bail!(Usage(format!("{folder} has {jobs}, and no job {number}")))
        }
        None if calls.len() > 1 => {
            output::notice(&format!("of {jobs}, this is job {busiest}; `--job N` picks another"))
        }
        _ => {}
    }
    Ok(chosen.unwrap_or(busiest))
}

pub fn aligned(visit: &Visit, job: usize) -> Result<Trace> {
    let mut trace = visit.trace(job)?;
    let alignment = trace.find_alignment();
    trace.align(&alignment);
    Ok(trace)
}
