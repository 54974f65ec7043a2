//! Verdicts and findings.

use std::time::Duration;

use finding::{Finding, JobReport, Occasion};
use model::Job;
use symbols::Symbolizer;

/// A reason to look at a live job. It stays equal for as long as a second look would show nothing new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspicion {}

impl Suspicion {
    /// Whether the ranks that it was about have made progress since.
    pub fn is_disproved_by(&self, _job: &Job) -> bool {
        todo!()
    }
}

/// Cheap enough to ask of every snapshot.
pub fn suspect(_job: &Job, _stall: Duration) -> Option<Suspicion> {
    todo!()
}

/// How bad a live job's state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// Worth telling, but the job moves: it is never ended for this.
    Slowed,
    /// `--on-hang kill` ends it.
    Hung,
    /// No rank can ever continue: `--on-hang auto` ends it too.
    Dead,
}

pub struct Judgement {
    pub report: JobReport,
    pub trouble: Option<Trouble>,
}

/// `earlier` is a snapshot that was complete before any part of `job` was taken. A proof needs it,
/// and the stacks of a look between the two.
pub fn judge(
    _job: &Job,
    _earlier: Option<&Job>,
    _occasion: Occasion,
    _stall: Duration,
    _symbols: &Symbolizer,
) -> Judgement {
    todo!()
}

/// A finding that names data which the run lacks.
pub fn missing_data(_message: String) -> Finding {
    todo!()
}

pub struct Explanation {
    pub code: &'static str,
    pub title: &'static str,
    /// Markdown that reads well as plain text.
    pub text: &'static str,
}

pub const EXPLANATIONS: &[Explanation] = &[];
