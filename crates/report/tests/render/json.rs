use finding::*;
use serde_json::{Value, json};

use crate::samples::*;

fn parsed(run: &RunReport) -> Value {
    serde_json::from_str(&mpiscope_report::json(run)).unwrap()
}

#[test]
fn the_contracts_keys_cover_all_jobs() {
    let damage = finding(Severity::Note, "damaged-recording", "cut short");
    let report = parsed(&RunReport { findings: vec![damage], ..run_of(vec![clean_job(), lost_message()]) });
    assert_eq!([&report["format_version"], &report["ranks"], &report["calls"]], [1, 8, 1624]);
    let verdict = &report["verdict"];
    assert_eq!([&verdict["kind"], &verdict["certainty"]], ["library", "likely"]);
    assert_eq!(verdict["culprit_ranks"], json!([3]));

    let lost = &report["findings"][0];
    assert_eq!([&lost["code"], &lost["severity"]], ["lost-message", "warning"]);
    assert_eq!([&lost["ranks"], &lost["job"]], [&json!([2, 3]), &json!(1)]);
    let locations = lost["locations"].as_array().unwrap();
    let summary = |at: &Value| json!([at["line"], at["function"], at["rank"], at["depth"], at["callee"]]);
    assert_eq!(
        locations.iter().map(summary).collect::<Value>(),
        json!([
            [19, "exchange_halo", 3, 0, "MPI_Irecv"],
            [41, "main", 3, 1, null],
            [20, "exchange_halo", 2, 0, "MPI_Isend"]
        ])
    );
    assert!(locations[0]["file"].as_str().unwrap().ends_with("/src/solver.c"));
    assert_eq!(report["findings"][1]["job"], Value::Null);
    assert_eq!(report["jobs"][1]["findings"][0], *lost);
    assert_eq!(report["jobs"][1]["activities"][1]["ranks"], json!([0, 1, 2]));
}

#[test]
fn the_verdict_is_that_of_the_first_job_with_an_error() {
    let blaming = |rank, severity| JobReport {
        verdict: Verdict { kind: VerdictKind::Application, culprit_ranks: vec![rank], ..Verdict::default() },
        findings: vec![finding(severity, "deadlock", "stuck")],
        ..clean_job()
    };
    let jobs = vec![blaming(0, Severity::Warning), blaming(1, Severity::Error), blaming(2, Severity::Error)];
    assert_eq!(parsed(&run_of(jobs))["verdict"]["culprit_ranks"], json!([1]));
}

#[test]
fn a_run_without_jobs_has_every_key() {
    let report = parsed(&run_of(vec![]));
    assert_eq!(
        [&report["ranks"], &report["verdict"]["kind"], &report["findings"]],
        [&json!(0), &json!("none"), &json!([])]
    );
}
