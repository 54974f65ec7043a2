//! Tells of the findings of `check` and `races` while their job runs.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use finding::{Finding, JobReport, Location, Severity, Verdict};
use model::Job;
use record::folder::StoredReport;

use super::Coordinator;
use crate::observer::is_running;

/// A job that ends within this time of a finding has it told only once, in its last report.
const DELAY: Duration = Duration::from_secs(2);
/// The replay's share of each round. It competes with the ranks for cores, and can catch up at the end.
const REPLAY_SLICE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Mistakes {
    /// [`crate::checks::Checks::count`] when the job was last judged, and since when it has been higher.
    judged: usize,
    news_since: Option<Instant>,
    told: HashSet<(String, Option<Location>)>,
}

impl Coordinator {
    pub(super) fn advance_replays(&mut self) {
        if let Some(checks) = &mut self.observer.checks {
            checks.advance(Instant::now() + REPLAY_SLICE);
        }
    }

    pub(super) fn tell_mistakes(&mut self, job: &Job) {
        let Some(count) = self.observer.checks.as_ref().map(|checks| checks.count(job)) else { return };
        let mistakes = &mut self.memories.entry(job.key.clone()).or_default().mistakes;
        if count == mistakes.judged
            || mistakes.news_since.get_or_insert_with(Instant::now).elapsed() < DELAY
            || !is_running(job)
        {
            return;
        }
        (mistakes.judged, mistakes.news_since) = (count, None);
        let mut report = self.observer.judge_so_far(job);
        let is_news = |finding: &Finding| {
            let place = finding.places.first().and_then(|place| place.path.first()).cloned();
            finding.severity > Severity::Note
                && !finding.tells_fate
                && match analysis::problem(finding) {
                    Some(problem) => self.told_races.insert(problem),
                    None => mistakes.told.insert((finding.code.clone(), place)),
                }
        };
        report.findings.retain(is_news);
        self.tell_findings(report);
    }

    /// Those that the job's stored report lacks.
    pub(super) fn tell_late_races(&self, amended: &StoredReport) {
        let told = self.observer.contents.reports.get(&amended.job).into_iter().flat_map(|told| &told.report.findings);
        let told: HashSet<_> = told.filter_map(analysis::problem).collect();
        let mut report = amended.report.clone();
        report.findings.retain(|finding| analysis::problem(finding).is_some_and(|problem| !told.contains(&problem)));
        self.tell_findings(report);
    }

    fn tell_findings(&self, report: JobReport) {
        if !report.findings.is_empty() {
            (self.voice.report)(&JobReport {
                verdict: Verdict::default(),
                activities: Vec::new(),
                stacks: Vec::new(),
                ..report
            });
        }
    }
}
