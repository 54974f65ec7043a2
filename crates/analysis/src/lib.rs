//! Verdicts and findings.
//!
//! [`diagnosis`] decides what is wrong with a job, without symbols, so that it can run on every
//! snapshot. [`scene`] names things for the reader. Each file of [`codes`] words one kind of finding.

mod checks;
mod codes;
pub mod debugging;
mod diagnosis;
mod scene;
mod suppressions;
mod suspicion;
mod threads;

use std::time::Duration;

use finding::{JobReport, Occasion, Ranks};
use model::{Job, Model};
use symbols::Symbolizer;

pub use checks::Checks;
pub use codes::missing_data::finding as missing_data;
pub use codes::races::{Problem, problem};
pub use codes::{EXPLANATIONS, Explanation};
pub use diagnosis::{EARLY, PROOF_AFTER, Trouble};
pub use scene::paths::site_paths;
pub use suppressions::Suppressions;
pub use suspicion::{Suspicion, suspect};

use crate::diagnosis::{Evidence, Examination};
use crate::scene::Scene;

pub struct Judgement {
    pub report: JobReport,
    pub trouble: Option<Trouble>,
}

/// `earlier` is a snapshot that was complete before any part of `job` was taken. A proof needs it,
/// and the stacks of a look between the two.
pub fn judge(
    job: &Job,
    earlier: Option<&Job>,
    occasion: Occasion,
    stall: Duration,
    symbols: &Symbolizer,
    checks: Option<Checks>,
) -> Judgement {
    let model = Model::new(job);
    let examination = Examination::new(&model, Evidence::Look { earlier }, occasion, stall);
    let diagnosis = examination.diagnose();
    let scene = Scene::new(&examination, symbols);
    let (findings, verdict) = codes::tell(&scene, diagnosis.as_ref(), checks.is_some());
    let shows_ranks = occasion != Occasion::Ended || diagnosis.as_ref().is_some_and(|found| !found.core.is_empty());
    let first = job.processes().next().map(|process| &process.identity);
    let mut report = JobReport {
        program: first.and_then(|identity| identity.executable.rsplit('/').next()).unwrap_or_default().to_owned(),
        library: first.map(|identity| identity.library.name.clone()).unwrap_or_default(),
        ranks: job.ranks.len() as u32,
        calls: job.calls(),
        occasion,
        activities: if shows_ranks { scene.activities(&verdict.culprit_ranks) } else { Vec::new() },
        stacks: if shows_ranks { scene.merged_stacks(&verdict.culprit_ranks) } else { Vec::new() },
        verdict,
        findings,
        without_mpi: job.is_without_mpi(),
    };
    if let Some(checks) = checks {
        checks::add(&mut report, &scene, checks);
    }
    if report.verdict.summary.is_empty() {
        report.verdict.summary = nothing_found(occasion, report.without_mpi).into();
    }
    if report.without_mpi {
        drop_ranks(&mut report);
    }
    Judgement { report, trouble: diagnosis.map(|diagnosis| diagnosis.trouble) }
}

fn drop_ranks(report: &mut JobReport) {
    report.verdict.culprit_ranks.clear();
    report.activities.clear();
    report.stacks.iter_mut().for_each(|stack| stack.ranks = Ranks::default());
    for finding in &mut report.findings {
        finding.ranks = Ranks::default();
        finding.places.iter_mut().for_each(|place| place.ranks = Ranks::default());
    }
}

fn nothing_found(occasion: Occasion, without_mpi: bool) -> &'static str {
    match occasion {
        Occasion::Live if without_mpi => "no race or hang so far",
        Occasion::Interrupted if without_mpi => "no race or hang was found up to the interruption",
        Occasion::Ended if without_mpi => "no race, hang or crash was found",
        Occasion::Live => "no hang so far",
        Occasion::Interrupted => "no hang was found up to the interruption",
        Occasion::Ended => "no hang or crash",
    }
}
