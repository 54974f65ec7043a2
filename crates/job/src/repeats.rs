//! Keeps a job that is slow at the same place in every step from filling the log.

use std::time::{Duration, Instant};

use finding::{Certainty, JobReport, Location, VerdictKind};

/// What makes two reports the same to a reader. Their durations and counts differ.
#[derive(Clone, PartialEq)]
struct Gist {
    kind: VerdictKind,
    certainty: Certainty,
    code: Option<String>,
    /// These two are left empty for slowness, where another rank and line may be last at each look.
    place: Option<Location>,
    culprits: Vec<u32>,
}

impl Gist {
    fn of(report: &JobReport) -> Self {
        let (verdict, finding) = (&report.verdict, report.findings.first());
        let is_slow = verdict.kind == VerdictKind::Slow;
        Self {
            kind: verdict.kind,
            certainty: verdict.certainty,
            code: finding.map(|finding| finding.code.clone()),
            place: finding.and_then(|finding| finding.places.first()?.path.first().filter(|_| !is_slow).cloned()),
            culprits: if is_slow { Vec::new() } else { verdict.culprit_ranks.clone() },
        }
    }
}

/// A stretch of time for which one verdict holds.
struct Episode {
    gist: Gist,
    since: Instant,
    is_told: bool,
}

#[derive(Default)]
pub struct Repeats {
    current: Option<Episode>,
    /// Each verdict that has passed, with the longest that it held.
    past: Vec<(Gist, Duration)>,
}

impl Repeats {
    /// Notes the verdict that holds now.
    pub fn observe(&mut self, report: &JobReport, now: Instant) {
        let gist = Gist::of(report);
        if self.current.as_ref().is_none_or(|episode| episode.gist != gist) {
            self.end(now);
            self.current = Some(Episode { gist, since: now, is_told: false });
        }
    }

    /// True once in an episode: at its start if the verdict is new, else when it has lasted far
    /// longer than ever before, since this time the job may hang for good.
    pub fn take_due(&mut self, now: Instant, stall: Duration) -> bool {
        let Some(episode) = self.current.as_mut().filter(|episode| !episode.is_told) else { return false };
        let longest = self.past.iter().find(|(gist, _)| *gist == episode.gist).map(|&(_, longest)| longest);
        episode.is_told = longest.is_none_or(|longest| now - episode.since > (longest * 2).saturating_add(stall));
        episode.is_told
    }

    /// The verdict no longer holds. Returns whether the user had been told of this episode.
    pub fn end(&mut self, now: Instant) -> bool {
        let Some(Episode { gist, since, is_told }) = self.current.take() else { return false };
        match self.past.iter_mut().find(|(known, _)| *known == gist) {
            Some((_, longest)) => *longest = (now - since).max(*longest),
            None => self.past.push((gist, now - since)),
        }
        is_told
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recurring_wait_is_told_again_only_when_it_does_not_end() {
        let (mut repeats, report, start) = (Repeats::default(), JobReport::default(), Instant::now());
        let (at, stall) = (|seconds| start + Duration::from_secs(seconds), Duration::from_secs(30));
        for step in 0..5 {
            repeats.observe(&report, at(step * 100));
            assert_eq!(repeats.take_due(at(step * 100), stall), step == 0);
            assert!(!repeats.take_due(at(step * 100 + 20), stall));
            assert_eq!(repeats.end(at(step * 100 + 20)), step == 0);
        }
        repeats.observe(&report, at(500));
        assert!(!repeats.take_due(at(560), stall));
        assert!(repeats.take_due(at(580), stall));
        assert!(!repeats.take_due(at(900), stall));
    }
}
