//! Reports as text and for other tools.

use finding::{JobReport, RunReport};

/// How much a text report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One screen for each job.
    Brief,
    /// Every group of ranks, with pending operations, recent calls and all stacks.
    Full,
}

/// Text with ANSI styles, to be written through `anstream`.
pub fn job_text(_job: &JobReport, _detail: Detail) -> String { todo!() }
pub fn text(_run: &RunReport, _detail: Detail) -> String { todo!() }
pub fn json(_run: &RunReport) -> String { todo!() }
