//! What `check` adds to a job's report.

use finding::{Certainty, Finding, JobReport, Location, Occasion, Severity, Verdict, VerdictKind, counted};
use model::replay::Replay;

use crate::codes::{self, races, replayed};
use crate::scene::Scene;
use crate::suppressions::Suppressions;

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub replay: &'a Replay,
    pub suppressions: &'a Suppressions,
}

/// Where the first code's main line is one of the second's, the two are one bug, which the second tells better.
const ECHOES: [(&str, &str); 11] = [
    ("lock-order", "thread-deadlock"),
    ("buffer-modified", "buffer-race"),
    ("potential-deadlock", "deadlock"),
    ("potential-deadlock", "unsafe-order"),
    ("potential-deadlock", "early-finalize"),
    ("potential-deadlock", "collective-mismatch"),
    ("potential-deadlock", "unreceived-message"),
    ("buffer-freed", "unfinished-request"),
    ("rma-conflict", "buffer-overlap"),
    ("buffer-modified", "buffer-overlap"),
    ("buffer-modified", "collective-mismatch"),
];

fn lines(finding: &Finding) -> impl Iterator<Item = &Location> {
    finding.places.iter().filter(|place| !place.aside).filter_map(|place| place.path.first())
}

fn shares_line(finding: &Finding, other: &Finding) -> bool {
    lines(finding).next().is_some_and(|main| lines(other).any(|line| line == main))
}

/// Once a buffer is gone, or its request is lost, whatever next uses the memory races with the operation.
fn is_aftermath(finding: &Finding, other: &Finding) -> bool {
    finding.code == "buffer-race"
        && ["buffer-freed", "unfinished-request"].contains(&other.code.as_str())
        && lines(finding).nth(1).is_some_and(|operation| lines(other).any(|line| line == operation))
}

fn is_echo(finding: &Finding, other: &Finding) -> bool {
    let is_alike = finding.code == other.code && other.tells_fate || ECHOES.contains(&(&finding.code, &other.code));
    other.severity >= finding.severity && (is_alike && shares_line(finding, other) || is_aftermath(finding, other))
}

pub fn add(report: &mut JobReport, scene: &Scene, checks: Checks) {
    let (stories, mut all): (Vec<Finding>, Vec<Finding>) =
        report.findings.drain(..).partition(|finding| finding.tells_fate);
    let error_story = stories.iter().find(|story| story.severity == Severity::Error);
    let deadlock = error_story.filter(|_| scene.occasion != Occasion::Ended);
    all.extend(replayed::findings(scene, checks.replay, deadlock.map_or(&[], |story| &story.ranks)));
    let is_news = |finding: &&Finding| !stories.iter().chain(&all).any(|other| is_echo(finding, other));
    let mut found: Vec<Finding> = all.iter().filter(is_news).cloned().collect();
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
    let is_explained = error_story.is_some()
        || report.verdict.kind == VerdictKind::Slow
        || stories.iter().any(|story| story.code == races::thread_stall::EXPLANATION.code);
    if errors > 0 && !is_explained {
        let first = &found[0];
        let others = if warnings > 0 { format!(" and {}", counted(warnings, "warning")) } else { String::new() };
        report.verdict = Verdict {
            kind: VerdictKind::Application,
            certainty: Certainty::Proven,
            culprit_ranks: first.places.first().map_or(&first.ranks, |place| &place.ranks).to_vec(),
            summary: match found.iter().filter(|finding| races::is_data_race(finding)).count() as u64 {
                0 => format!("your program breaks MPI's rules: {}{others}", counted(errors, "error")),
                races if races == errors => format!("your program has {}{others}", counted(races, "data race")),
                _ => {
                    format!("your program has data races, and breaks MPI's rules: {}{others}", counted(errors, "error"))
                }
            },
            next: Some(format!(
                "mend the first, since others may follow from it; `mpiscope explain {}` says how",
                first.code
            )),
        };
        let is_kept = |story: &Finding| {
            !codes::blames_another(&story.code)
                && !found.iter().any(|finding| finding.code == story.code && shares_line(finding, story))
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

#[cfg(test)]
mod tests {
    #[test]
    fn echoes_name_real_codes() {
        let is_known = |code| crate::EXPLANATIONS.iter().any(|known| known.code == code);
        assert!(super::ECHOES.iter().all(|&(echo, cause)| is_known(echo) && is_known(cause)));
    }
}
