use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use finding::*;
use serde_json::{Value, json};

use crate::samples::*;

const VALIDATOR: &str = "
import json, sys, jsonschema, rfc3987
log, schema = (json.load(open(path)) for path in sys.argv[1:])
jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
";

fn results(run: &RunReport, root: impl AsRef<Path>) -> Vec<Value> {
    let log: Value = serde_json::from_str(&mpiscope_report::sarif(run, RULES, root.as_ref())).unwrap();
    log["runs"][0]["results"].as_array().unwrap().clone()
}

fn calling_from(path: &[Location]) -> RunReport {
    let places = vec![place(0, "MPI_Recv", "not sent", path)];
    let findings = vec![Finding { places, ..finding(Severity::Error, "deadlock", "stuck") }];
    run_of(vec![JobReport { findings, ..clean_job() }])
}

fn marked(path: &[Location], root: impl AsRef<Path>) -> Value {
    results(&calling_from(path), root)[0]["locations"][0]["physicalLocation"]["artifactLocation"].clone()
}

#[test]
fn every_kind_of_report_fits_the_schema() {
    let metadata = Command::new(env!("CARGO")).args(["metadata", "--locked", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "serde-sarif");
    let schema = Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");

    let mut run = awkward_run();
    let mut repeated = lost_message();
    repeated.findings[0].places.extend(lost_message().findings.remove(0).places);
    run.jobs.push(repeated);
    let odd_paths =
        [vec![], vec![Location::default()], vec![in_module(None, "a b.so")], vec![at("f", "/x y.c", 0, "")]];
    run.jobs.extend(odd_paths.iter().flat_map(|path| calling_from(path).jobs));
    run.findings.push(finding(Severity::Warning, "missing-data", "cut short"));
    for run in [&run, &run_of(vec![])] {
        python(VALIDATOR, &[schema.to_str().unwrap()], &mpiscope_report::sarif(run, RULES, Path::new("/chez Zoé")));
    }

    let results = results(&run, "/");
    assert_eq!(results.len(), run.all_findings().count());
    let uri = |result: &Value| result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].is_string();
    assert!(results.iter().all(uri));
}

#[test]
fn a_result_tells_the_whole_finding() {
    let result = &results(&run_of(vec![lost_message()]), std::env::current_dir().unwrap())[0];
    assert_eq!(json!([result["ruleId"], result["ruleIndex"], result["level"]]), json!(["lost-message", 1, "warning"]));
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 19);
    let related = &result["relatedLocations"][1];
    assert_eq!([&related["id"], &related["physicalLocation"]["region"]["startLine"]], [2, 20]);
    assert_eq!(result["stacks"][0]["frames"][1]["location"]["logicalLocations"][0]["fullyQualifiedName"], "main");
    expect_test::expect![[r#"
        rank 3 has waited 30 s for a message that rank 2 has sent
        [solver.c:19](1): rank 3: receive 20 from rank 2, tag 0, on MPI_COMM_WORLD: never completed
        [solver.c:20](2): rank 2: send 20 to rank 3, 8 bytes: completed
        ranks 0-2 wait for rank 3 in MPI_Allreduce (solver.c:42)
        verdict: likely the MPI library (Open MPI 4.1.4, shared memory), not your program: its calls match
        next: try another transport with `--mca btl self,tcp`"#]]
    .assert_eq(result["message"]["text"].as_str().unwrap());
}

#[test]
fn names_become_neither_links_nor_placeholders() {
    let message = results(&awkward_run(), "/")[0]["message"]["text"].as_str().unwrap().to_owned();
    assert!(message.contains(r"\[a\](b) {{0}}") && !message.contains("[a]("), "{message}");
}

#[test]
fn paths_count_from_the_root() {
    let relative = |uri| json!({"uri": uri, "uriBaseId": "%SRCROOT%"});
    let in_file = |file: &str| Location { file: Some(file.into()), line: Some(1), ..Location::default() };
    assert_eq!(marked(&[in_file("/repo/build/../src/é #1.c")], "/repo/"), relative("src/%C3%A9%20%231.c"));
    assert_eq!(marked(&[in_file("./src/a.c")], "/repo"), relative("src/a.c"));
    assert_eq!(marked(&[in_file("/repository/a.c")], "/repo"), json!({"uri": "file:///repository/a.c"}));
    let through_library = [in_module(None, "libpetsc.so"), in_file("/opt/petsc/vec.c"), in_file("/repo/main.c")];
    assert_eq!(marked(&through_library, "/repo"), relative("main.c"));

    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link"));
    std::fs::create_dir(&real).unwrap();
    std::fs::write(real.join("a.c"), "").unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    for (built, root) in [(&real, &link), (&link, &real)] {
        assert_eq!(marked(&[in_file(built.join("a.c").to_str().unwrap())], root), relative("a.c"));
    }
}

#[test]
fn fingerprints_survive_edits_and_tell_findings_apart() {
    let of = |result: &Value| result["partialFingerprints"]["mpiscope/v1"].as_str().unwrap().to_owned();
    let before = of(&results(&calling_from(&[at("f", "/old/a.c", 3, "MPI_Recv(a, 1);")]), "/old")[0]);
    let mut moved = calling_from(&[at("f", "/new/a.c", 90, "\tMPI_Recv(a,1);")]);
    moved.jobs[0].findings[0].message = "other ranks are stuck".into();
    assert_eq!(of(&results(&moved, "/new")[0]), before);
    assert_ne!(of(&results(&calling_from(&[at("f", "/old/a.c", 3, "MPI_Recv(b, 1);")]), "/old")[0]), before);
    // Services keep these, so another release must give the same.
    expect_test::expect!["1d3cac7fe4f9584b:1"].assert_eq(&before);

    let twice = results(&run_of(vec![many_findings(), many_findings()]), "/");
    assert_eq!(twice.iter().map(of).collect::<HashSet<_>>().len(), 30);
}
