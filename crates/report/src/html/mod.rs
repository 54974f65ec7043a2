//! The report as one page that loads nothing and runs no script.

mod drawing;
mod findings;
mod graph;
mod ranks;
mod sources;

use finding::{JobReport, Occasion, RunReport, Severity, VerdictKind, counted};
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

pub use self::sources::Sources;
use crate::Rule;
use crate::text::findings::severity_name;
use crate::text::{self, frames, printable};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn html(run: &RunReport, rules: &[Rule]) -> String {
    html_with_sources(run, rules, &Sources::new())
}

/// Each place and caller in one of these files is shown with the lines around it.
pub fn html_with_sources(run: &RunReport, rules: &[Rule], sources: &Sources) -> String {
    let command = run.command.join(" ");
    let is_used = |rule: &&Rule| run.all_findings().any(|finding| finding.code == rule.code);
    let used: Vec<&Rule> = rules.iter().filter(is_used).collect();
    let mut jobs: Vec<(usize, &JobReport)> = (1..).zip(&run.jobs).collect();
    jobs.sort_by_key(|(_, job)| (std::cmp::Reverse(gravity(job)), text::is_clean(job)));
    let has_several = jobs.len() > 1;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "mpiscope: " (Text(&command)) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { h1 { "mpiscope" } code { (Text(&command)) } }
                @if jobs.is_empty() {
                    @let (initial, rest) = run.without_jobs().split_at(1);
                    .verdict.(if run.had_no_threads() { "clean" } else { "warning" }) { strong { (initial.to_uppercase()) (rest) } }
                }
                @if has_several { (overview(&jobs)) }
                @if !run.findings.is_empty() {
                    section { h2 { "About this run" } (findings::list(&run.findings, rules, sources)) }
                }
                @for &(number, job) in jobs.iter().filter(|(_, job)| !has_several || has_story(job)) {
                    section id={ "job-" (number) } {
                        h2 { @if has_several { "Job " (number) ": " } (Text(&text::heading(job))) }
                        (verdict(job, run))
                        (details(job, &format!("job-{number}-ranks-"), rules, sources))
                    }
                }
                @if !used.is_empty() {
                    section { h2 { "What the codes mean" } @for rule in used { (explanation(rule)) } }
                }
                footer { "mpiscope " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string() + "\n"
}

/// Text that may hold the user's names. It is escaped like any other, and cannot reorder its surroundings.
struct Text<'a>(&'a str);

impl Render for Text<'_> {
    fn render_to(&self, page: &mut String) {
        printable(self.0).render_to(page);
    }
}

/// A sentence, in which backticks enclose what is to be typed.
fn prose(sentence: &str) -> Markup {
    let parts: Vec<&str> = sentence.split('`').collect();
    html! {
        @if parts.len().is_multiple_of(2) { (Text(sentence)) } @else {
            @for (index, part) in parts.iter().enumerate() {
                @if index.is_multiple_of(2) { (Text(part)) } @else { code { (Text(part)) } }
            }
        }
    }
}

fn gravity(job: &JobReport) -> Option<Severity> {
    job.findings.iter().map(|finding| finding.severity).max()
}

fn has_story(job: &JobReport) -> bool {
    !text::is_clean(job) || !job.findings.is_empty()
}

fn colour(job: &JobReport) -> &'static str {
    if text::is_clean(job) { "clean" } else { severity_name(gravity(job).unwrap_or_default()) }
}

/// Such as "2 errors, 1 note".
fn tally(job: &JobReport) -> String {
    let count = |severity| {
        let count = job.findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| counted(count as u64, severity_name(severity)))
    };
    let counts: Vec<String> =
        [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(count).collect();
    match job.occasion {
        _ if !counts.is_empty() => counts.join(", "),
        Occasion::Live => "still running".into(),
        Occasion::Interrupted => "interrupted".into(),
        Occasion::Ended if job.verdict.summary.is_empty() => "no problem found".into(),
        Occasion::Ended => printable(&job.verdict.summary),
    }
}

fn overview(jobs: &[(usize, &JobReport)]) -> Markup {
    let (told, quiet): (Vec<_>, Vec<_>) = jobs.iter().partition(|(_, job)| has_story(job));
    let table = |jobs: &[(usize, &JobReport)]| {
        html! {
            .wide { table {
                tr { th { "job" } th { "program" } th { "ranks" } th { "MPI calls" } th { "result" } }
                @for (number, job) in jobs {
                    tr {
                        td { (number) }
                        td { @if has_story(job) { a href={ "#job-" (number) } { (Text(&job.program)) } } @else { (Text(&job.program)) } }
                        td { @if !job.without_mpi { (job.ranks) } }
                        td { @if !job.without_mpi { (job.calls) } }
                        td {
                            span.badge.(colour(job)) { (tally(job)) }
                            @if let Some(first) = job.findings.first() { " " (prose(&first.message)) }
                        }
                    }
                }
            } }
        }
    };
    html! {
        section {
            h2 { (counted(jobs.len() as u64, "job")) }
            @if !told.is_empty() { (table(&told)) }
            @if !quiet.is_empty() {
                details.row open[told.is_empty()] {
                    summary { (counted(quiet.len() as u64, "job")) " without findings" }
                    (table(&quiet))
                }
            }
        }
    }
}

fn verdict(job: &JobReport, run: &RunReport) -> Markup {
    // Missing data must not read as a clean bill of health.
    let is_partial = run.findings.iter().any(text::is_problem) || job.is_partly_covered();
    html! {
        .verdict.(if is_partial && text::is_clean(job) { "warning" } else { colour(job) }) {
            strong {
                @if job.verdict.kind == VerdictKind::None {
                    (tally(job)) @if is_partial { ", in what was recorded" }
                } @else {
                    "Verdict: " (prose(&job.verdict.summary))
                }
            }
        }
    }
}

fn details(job: &JobReport, anchor: &str, rules: &[Rule], sources: &Sources) -> Markup {
    html! {
        @if job.activities.iter().any(|activity| !activity.waits_for.is_empty()) {
            @let nodes = graph::nodes(job);
            h3 { "Who waits for whom" }
            figure {
                .wide { (drawing::draw(&nodes, anchor)) }
                figcaption {
                    "An arrow leads from ranks that wait to a box with a rank that they wait for."
                    @if nodes.iter().any(|node| node.is_culprit) { " The verdict is about the coloured boxes." }
                }
            }
        }
        @if !job.findings.is_empty() { h3 { "Findings" } (findings::list(&job.findings, rules, sources)) }
        // It may speak of the lines above it.
        @if let Some(next) = &job.verdict.next { .verdict.(colour(job)) { b { "Next: " } (prose(next)) } }
        @if let Some(hint) = frames::debug_hint(job) { p.faint { (Text(&hint)) } }
        @if !job.activities.is_empty() { h3 { "Ranks" } (ranks::activities(&job.activities, anchor)) }
        @if !job.stacks.is_empty() { h3 { "Stacks" } (ranks::stacks(&job.stacks)) }
    }
}

fn explanation(rule: &Rule) -> Markup {
    let mut text = String::new();
    pulldown_cmark::html::push_html(&mut text, pulldown_cmark::Parser::new(rule.text));
    html! {
        details.row {
            summary { b { (rule.code) } ": " (rule.title) }
            .explanation id={ "code-" (rule.code) } { (PreEscaped(text)) }
        }
    }
}
