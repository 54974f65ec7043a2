use expect_test::expect;
use finding::*;
use mpiscope_report::{Detail, junit};

use crate::samples::*;

const READER: &str = "
import sys, junitparser
for suite in junitparser.JUnitXml.fromfile(sys.argv[1]):
    print(suite.name, suite.tests, suite.failures, suite.skipped, sep=' | ')
    for case in suite:
        results = [f'{type(result).__name__}: {result.message}' for result in case.result]
        text = case.system_out or ''.join(result.text or '' for result in case.result)
        print(' ', case.classname, case.name, *results, f'{len(text.splitlines())} lines', sep=' | ')
";

fn read(run: &RunReport) -> String {
    python(READER, &[], &junit(run, Detail::Brief))
}

#[test]
fn a_hang_or_an_error_fails_and_an_unfinished_job_is_no_pass() {
    let mut checked = JobReport { program: "io.x".into(), ..many_findings() };
    checked.findings.truncate(3);
    checked.findings.push(checked.findings[0].clone());
    let interrupted = JobReport { occasion: Occasion::Interrupted, ..clean_job() };
    let run = RunReport {
        findings: vec![finding(Severity::Warning, "missing-data", "a file is cut short")],
        ..run_of(vec![clean_job(), lost_message(), interrupted, checked])
    };
    expect![[r#"
        solver (4 ranks) | 1 | 0 | 0
          | mpiscope.solver (4 ranks) | verdict | 1 lines
        solver (4 ranks) #2 | 1 | 1 | 0
          | mpiscope.solver (4 ranks) #2 | verdict | Failure: rank 3 has waited 30 s for a message that rank 2 has sent | 27 lines
        solver (4 ranks) #3 | 1 | 0 | 1
          | mpiscope.solver (4 ranks) #3 | verdict | Skipped: solver (4 ranks, Open MPI 4.1.4) was interrupted after 812 MPI calls | 1 lines
        io.x (4 ranks) | 5 | 2 | 1
          | mpiscope.io_x (4 ranks) | verdict | 17 lines
          | mpiscope.io_x (4 ranks) | type-mismatch at io.c:1 | Failure: fault 1 | 4 lines
          | mpiscope.io_x (4 ranks) | leaked-request at io.c:2 | Skipped: fault 2 | 4 lines
          | mpiscope.io_x (4 ranks) | hint at io.c:3 | 4 lines
          | mpiscope.io_x (4 ranks) | type-mismatch at io.c:1 #2 | Failure: fault 1 | 4 lines
        run | 1 | 0 | 1
          | mpiscope.run | missing-data | Skipped: a file is cut short | 1 lines
    "#]].assert_eq(&read(&run));
}

#[test]
fn a_run_without_jobs_is_no_pass() {
    assert!(read(&run_of(vec![])).contains("Skipped: no MPI job was recorded"));
}

#[test]
fn awkward_names_stay_text() {
    assert!(read(&awkward_run()).contains("Failure: <img src=x> \"é\" & ]]> [a](b) {0} "));
}
