//! Tells of `check`'s findings while their job runs.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use finding::{Finding, JobReport, Location, Severity, Verdict};
use model::Job;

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
                && mistakes.told.insert((finding.code.clone(), place))
        };
        report.findings.retain(is_news);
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
