//! The JSON report. Its keys are a contract, described in docs/reports.md.

use finding::{
    Activity, Finding, JobReport, Location, MergedStack, Occasion, Place, Ranks, RunReport, Severity, Verdict,
};
use serde::Serialize;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Run<'a> {
    format_version: u32,
    command: &'a [String],
    ranks: u64,
    calls: u64,
    verdict: Verdict,
    findings: Vec<FlatFinding<'a>>,
    jobs: Vec<Job<'a>>,
}

#[derive(Serialize)]
struct Job<'a> {
    program: &'a str,
    library: &'a str,
    ranks: u32,
    calls: u64,
    occasion: Occasion,
    verdict: &'a Verdict,
    findings: Vec<FlatFinding<'a>>,
    activities: &'a [Activity],
    stacks: &'a [MergedStack],
    without_mpi: bool,
}

#[derive(Clone, Serialize)]
struct FlatFinding<'a> {
    code: &'a str,
    severity: Severity,
    message: &'a str,
    ranks: &'a Ranks,
    locations: Vec<FlatLocation<'a>>,
    notes: &'a [String],
    /// An index into `jobs`, unless the finding is about the run itself.
    job: Option<usize>,
}

#[derive(Clone, Serialize)]
struct FlatLocation<'a> {
    #[serde(flatten)]
    location: Location,
    rank: Option<u32>,
    /// 0 for a place itself, 1 for its caller, and so on.
    depth: usize,
    /// Left out of callers, which would repeat what may be thousands of ranks.
    #[serde(flatten)]
    place: Option<PlaceDetails<'a>>,
}

#[derive(Clone, Serialize)]
struct PlaceDetails<'a> {
    ranks: &'a Ranks,
    label: &'a str,
    callee: &'a str,
}

/// One JSON object and a newline.
pub fn json(run: &RunReport) -> String {
    let jobs: Vec<Job> = run.jobs.iter().enumerate().map(|(index, job)| flat_job(index, job)).collect();
    let of_jobs = jobs.iter().flat_map(|job| job.findings.iter().cloned());
    let report = Run {
        format_version: FORMAT_VERSION,
        command: &run.command,
        ranks: run.jobs.iter().map(|job| u64::from(job.ranks)).sum(),
        calls: run.jobs.iter().fold(0, |sum, job| job.calls.saturating_add(sum)),
        verdict: worst_job(run).map(|job| job.verdict.clone()).unwrap_or_default(),
        findings: of_jobs.chain(run.findings.iter().map(|finding| flat_finding(None, finding))).collect(),
        jobs,
    };
    serde_json::to_string_pretty(&report).expect("a report has only string keys") + "\n"
}

/// The earliest among equals.
fn worst_job(run: &RunReport) -> Option<&JobReport> {
    run.jobs.iter().rev().max_by_key(|job| {
        let has_error = job.findings.iter().any(|finding| finding.severity == Severity::Error);
        (has_error, job.verdict.kind, job.verdict.certainty)
    })
}

fn flat_job(index: usize, job: &JobReport) -> Job<'_> {
    Job {
        program: &job.program,
        library: &job.library,
        ranks: job.ranks,
        calls: job.calls,
        occasion: job.occasion,
        verdict: &job.verdict,
        findings: job.findings.iter().map(|finding| flat_finding(Some(index), finding)).collect(),
        activities: &job.activities,
        stacks: &job.stacks,
        without_mpi: job.without_mpi,
    }
}

fn flat_finding(job: Option<usize>, finding: &Finding) -> FlatFinding<'_> {
    FlatFinding {
        code: &finding.code,
        severity: finding.severity,
        message: &finding.message,
        ranks: &finding.ranks,
        locations: finding.places.iter().flat_map(flat_locations).collect(),
        notes: &finding.notes,
        job,
    }
}

/// A place whose path is unknown still yields one location, which carries its label.
fn flat_locations(place: &Place) -> impl Iterator<Item = FlatLocation<'_>> {
    (0..place.path.len().max(1)).map(|depth| FlatLocation {
        location: place.path.get(depth).cloned().unwrap_or_default(),
        rank: place.ranks.first().copied(),
        depth,
        place: (depth == 0).then_some(PlaceDetails { ranks: &place.ranks, label: &place.label, callee: &place.callee }),
    })
}
