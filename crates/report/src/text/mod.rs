//! The text report: the findings, what the ranks are doing, other threads, and last the verdict.

pub(crate) mod activities;
mod difference;
pub(crate) mod findings;
pub(crate) mod frames;
mod page;
mod profile;
pub(crate) mod source_line;
mod stacks;

use finding::{Finding, JobReport, Occasion, RunReport, Severity, VerdictKind, counted};

pub use difference::diff_text;
pub use finding::printable;
use page::{BOLD, Limits, PLAIN, Page, SCREEN_ROWS};
pub use profile::profile_text;

/// How much a text report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One screen for each job.
    Brief,
    /// Every group of ranks, with pending operations, recent calls and all stacks.
    Full,
}

/// Text with ANSI styles, to be written through `anstream`.
pub fn job_text(job: &JobReport, detail: Detail) -> String {
    if detail == Detail::Brief && is_clean(job) {
        return clean_line(&[job], &[]);
    }
    fitted(detail, |page| write_job(page, job))
}

/// As [`job_text`], for every job of a run. Clean jobs share one line.
pub fn text(run: &RunReport, detail: Detail) -> String {
    let is_told = |job: &JobReport| !is_clean(job) || (detail == Detail::Full && !job.findings.is_empty());
    let clean: Vec<&JobReport> = run.jobs.iter().filter(|job| !is_told(job)).collect();
    let tells_run = detail == Detail::Full
        || clean.is_empty()
        || clean.len() < run.jobs.len()
        || run.findings.iter().any(is_problem);

    let mut parts = Vec::new();
    if tells_run && !run.findings.is_empty() {
        parts.push(fitted(detail, |page| {
            findings::write(page, &run.findings);
            page.point_to_full_report();
        }));
    }
    if !clean.is_empty() {
        parts.push(clean_line(&clean, &run.findings));
    }
    for (index, job) in run.jobs.iter().enumerate().filter(|(_, job)| is_told(job)) {
        parts.push(fitted(detail, |page| {
            if run.jobs.len() > 1 {
                page.line(&[(BOLD, &format!("job {} of {}: {}", index + 1, run.jobs.len(), job.program))]);
            }
            write_job(page, job);
        }));
    }
    if parts.is_empty() {
        return own_line(run.without_jobs());
    }
    parts.join("\n")
}

/// Stacks alone, under a heading.
pub fn stacks_text(heading: &str, merged: &[finding::MergedStack], detail: Detail) -> String {
    fitted(detail, |page| {
        page.line(&[(BOLD, heading)]);
        stacks::write(page, merged, &[]);
    })
}

pub(crate) fn finding_text(finding: &Finding) -> String {
    fitted(Detail::Full, |page| findings::write(page, std::slice::from_ref(finding)))
}

pub(crate) fn is_problem(finding: &Finding) -> bool {
    finding.severity > Severity::Note
}

pub(crate) fn is_clean(job: &JobReport) -> bool {
    job.occasion == Occasion::Ended && job.verdict.kind == VerdictKind::None && !job.findings.iter().any(is_problem)
}

fn clean_line(jobs: &[&JobReport], run_findings: &[Finding]) -> String {
    let subject = match jobs {
        [job] => job.program.clone(),
        _ => counted(jobs.len() as u64, "job"),
    };
    let extent = match jobs.iter().all(|job| job.without_mpi) {
        true => String::new(),
        false => format!(" ({})", finding::extent(jobs.iter().copied())),
    };
    // Missing data must not read as a clean bill of health.
    let scope = match jobs.iter().any(|job| job.is_partly_covered()) {
        _ if run_findings.iter().any(is_problem) => "what was recorded of ",
        true => "the covered code of ",
        false => "",
    };
    let mut line = format!("no problem found in {scope}{subject}{extent}");
    let notes: usize = jobs.iter().map(|job| job.findings.len()).sum();
    if notes > 0 {
        line += &format!("; `mpiscope report --full` has {}", counted(notes as u64, "note"));
    }
    own_line(&line)
}

fn own_line(message: &str) -> String {
    fitted(Detail::Full, |page| page.line(&[(BOLD, "mpiscope:"), (PLAIN, " "), (PLAIN, message)]))
}

/// Writes the page under ever tighter limits until it fits the screen.
fn fitted(detail: Detail, write: impl Fn(&mut Page)) -> String {
    let attempts = match detail {
        Detail::Brief => Limits::BRIEF,
        Detail::Full => &[Limits::NONE],
    };
    let mut text = String::new();
    for limits in attempts {
        let mut page = Page::new(*limits);
        write(&mut page);
        text = page.text;
        if page.rows <= SCREEN_ROWS {
            break;
        }
    }
    text
}

fn write_job(page: &mut Page, job: &JobReport) {
    findings::write(page, &job.findings);
    if !job.without_mpi || job.occasion != Occasion::Ended || !job.activities.is_empty() || !job.stacks.is_empty() {
        page.line(&[(BOLD, &heading(job)), (BOLD, if job.activities.is_empty() { "" } else { ":" })]);
    }
    activities::write(page, &job.activities);
    stacks::write(page, &job.stacks, &job.activities);
    if let Some(hint) = frames::debug_hint(job) {
        page.line(&[(BOLD, "hint:"), (PLAIN, " "), (PLAIN, &hint)]);
    }
    page.point_to_full_report();
    if !job.verdict.summary.is_empty() {
        page.line(&[(BOLD, "verdict: "), (BOLD, &job.verdict.summary)]);
    }
    if let Some(next) = &job.verdict.next {
        page.line(&[(BOLD, "next:"), (PLAIN, " "), (PLAIN, next)]);
    }
}

pub(crate) fn heading(job: &JobReport) -> String {
    if job.without_mpi {
        let state = match job.occasion {
            Occasion::Live => "is running",
            Occasion::Interrupted => "was interrupted",
            Occasion::Ended => "has ended",
        };
        return format!("{} {state}", job.program);
    }
    let library = if job.library.is_empty() { String::new() } else { format!(", {}", job.library) };
    let state = match job.occasion {
        Occasion::Live => "has made",
        Occasion::Interrupted => "was interrupted after",
        Occasion::Ended => "ended after",
    };
    let (ranks, calls) = (counted(job.ranks.into(), "rank"), counted(job.calls, "MPI call"));
    format!("{} ({ranks}{library}) {state} {calls}", job.program)
}
