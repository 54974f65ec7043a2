//! What `check` adds to a job's report.

use finding::{Certainty, Finding, JobReport, Severity, Verdict, VerdictKind, counted};
use model::replay::Replay;

use crate::codes::{self, replayed};
use crate::scene::Scene;
use crate::suppressions::Suppressions;

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub replay: &'a Replay,
    pub suppressions: &'a Suppressions,
}

/// Whether two findings show one bug: a hang, and the cycle or mismatch that the replay saw before it.
fn is_echo(finding: &Finding, story: &Finding) -> bool {
    let lines = |finding: &Finding| {
        let places = finding.places.iter().filter(|place| !place.aside);
        places
            .filter_map(|place| place.path.first())
            .map(|line| (line.module.clone(), line.address, line.line))
            .collect::<Vec<_>>()
    };
    let is_alike = finding.code == story.code
        || finding.code == replayed::potential_deadlock::EXPLANATION.code && story.severity == Severity::Error;
    is_alike && lines(finding).first().is_some_and(|line| lines(story).contains(line))
}

pub fn add(report: &mut JobReport, scene: &Scene, checks: Checks) {
    let (stories, mut found): (Vec<Finding>, Vec<Finding>) =
        report.findings.drain(..).partition(|finding| finding.tells_fate);
    let replayed = replayed::findings(scene, checks.replay);
    found.extend(
        replayed.into_iter().filter(|finding| {
            !stories.iter().any(|story| is_echo(finding, story) && story.severity >= finding.severity)
        }),
    );
    found.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let suppressed = found.extract_if(.., |finding| checks.suppressions.covers(finding)).count();

    let count = |severity| {
        found
            .iter()
            .filter(|finding| finding.severity == severity && finding.code != codes::missing_data::EXPLANATION.code)
            .count() as u64
    };
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    // A mistake in a call explains an end or a hang that would else be laid at another's door.
    let is_explained =
        stories.iter().any(|story| story.severity == Severity::Error) || report.verdict.kind == VerdictKind::Slow;
    if errors > 0 && !is_explained {
        let first = &found[0];
        let others = if warnings > 0 { format!(" and {}", counted(warnings, "warning")) } else { String::new() };
        report.verdict = Verdict {
            kind: VerdictKind::Application,
            certainty: Certainty::Proven,
            culprit_ranks: first.places.first().map_or(&first.ranks, |place| &place.ranks).to_vec(),
            summary: format!("your program breaks MPI's rules: {}{others}", counted(errors, "error")),
            next: Some(format!(
                "mend the first, since others may follow from it; `mpiscope explain {}` says how",
                first.code
            )),
        };
        let is_kept = |story: &Finding| {
            !codes::blames_another(&story.code) && !found.iter().any(|finding| is_echo(finding, story))
        };
        let stories: Vec<Finding> = stories.into_iter().filter(is_kept).collect();
        report.findings = [found, stories].concat();
    } else {
        if report.verdict.kind == VerdictKind::None {
            report.verdict.summary =
                if warnings > 0 { format!("no error, {}", counted(warnings, "warning")) } else { String::new() };
        }
        report.findings = [stories, found].concat();
    }
    report.findings.extend((suppressed > 0).then(|| codes::suppressed::finding(suppressed)));
}
