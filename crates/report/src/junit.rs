//! JUnit XML: a suite for each job, with a case for its verdict and one for each further finding.

use std::collections::HashMap;
use std::time::Duration;

use finding::{Finding, JobReport, Occasion, RunReport, Severity, VerdictKind, counted};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::text::{self, Detail, printable};

const TOOL: &str = "mpiscope";

/// `detail` is that of the text report which a job's own case holds.
pub fn junit(run: &RunReport, detail: Detail) -> String {
    let mut report = Report::new(TOOL);
    let mut names = Names::default();
    for job in &run.jobs {
        let size = if job.without_mpi { String::new() } else { format!(" ({})", counted(job.ranks.into(), "rank")) };
        let name = names.unique(&format!("{}{size}", job.program));
        let explains_verdict = usize::from(job.verdict.kind != VerdictKind::None);
        let further = job.findings.iter().skip(explains_verdict).map(finding_case);
        report.add_test_suite(suite(&name, [job_case(job, detail)].into_iter().chain(further)));
    }
    // A run that saw nothing must not read as a pass.
    let nothing = run.jobs.is_empty().then(|| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(run.without_jobs());
        TestCase::new("verdict", status)
    });
    if nothing.is_some() || !run.findings.is_empty() {
        report.add_test_suite(suite("run", nothing.into_iter().chain(run.findings.iter().map(finding_case))));
    }
    report.set_time(Duration::ZERO).to_string().expect("writing to memory cannot fail")
}

/// Servers drop a case whose name they have seen.
#[derive(Default)]
struct Names(HashMap<String, u32>);

impl Names {
    fn unique(&mut self, name: &str) -> String {
        let name = printable(name);
        match *self.0.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} #{count}"),
        }
    }
}

fn suite(name: &str, cases: impl Iterator<Item = TestCase>) -> TestSuite {
    let (mut suite, mut names) = (TestSuite::new(name), Names::default());
    // Jenkins takes what precedes the last dot for a package.
    let class = format!("{TOOL}.{}", name.replace('.', "_"));
    for mut case in cases {
        case.name = names.unique(&case.name).into();
        // Some readers insist on a time, which a report does not have.
        case.set_classname(&class).set_time(Duration::ZERO);
        suite.add_test_case(case);
    }
    suite.set_time(Duration::ZERO);
    suite
}

/// Its name never changes, so that a server can follow it from failing to fixed.
fn job_case(job: &JobReport, detail: Detail) -> TestCase {
    let status = match job.findings.first().filter(|_| job.verdict.kind != VerdictKind::None) {
        // A hang without a proof is only a warning, and still no pass.
        Some(cause) if cause.severity > Severity::Note => {
            about(TestCaseStatus::non_success(NonSuccessKind::Failure), cause)
        }
        _ if job.occasion == Occasion::Ended => TestCaseStatus::success(),
        _ => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(printable(&text::heading(job)));
            status
        }
    };
    case("verdict", status, text::job_text(job, detail))
}

fn finding_case(finding: &Finding) -> TestCase {
    let status = match finding.severity {
        Severity::Error => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Severity::Warning => TestCaseStatus::skipped(),
        Severity::Note => TestCaseStatus::success(),
    };
    let name = match finding.places.first().and_then(|place| place.path.first()) {
        Some(location) => format!("{} at {location}", finding.code),
        None => finding.code.clone(),
    };
    case(&name, about(status, finding), text::finding_text(finding))
}

fn about(mut status: TestCaseStatus, finding: &Finding) -> TestCaseStatus {
    status.set_type(printable(&finding.code)).set_message(printable(&finding.message));
    status
}

/// The writer drops the text's styles.
fn case(name: &str, status: TestCaseStatus, styled_text: String) -> TestCase {
    let mut case = TestCase::new(printable(name), status);
    if matches!(case.status, TestCaseStatus::NonSuccess { .. }) {
        case.status.set_description(styled_text);
    } else {
        case.set_system_out(styled_text);
    }
    case
}
