//! The recipes of docs/ci.md, taken from that page: three tests at once, of which one hangs.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::matrix::{Cores, cited, test_file};
use crate::support::{MPISCOPE, Mpi, Outcome, Scratch, program};

const PAGE: &str = include_str!("../../../../docs/ci.md");
const EXPLAINED: &str = "error[deadlock]";

/// The first block of code on the page that holds `text`.
fn recipe(text: &str) -> &'static str {
    let mut blocks = PAGE.split("```").skip(1).step_by(2);
    blocks.find(|block| block.contains(text)).and_then(|block| block.split_once('\n')).expect(text).1
}

/// A folder with the programs `counted` and `tag_counter_drift`, in which `mpiexec` is that of `mpi`.
fn project(mpi: Mpi) -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("bin")).unwrap();
    symlink(MPISCOPE, scratch.path("bin/mpiscope")).unwrap();
    let launcher = scratch.write("bin/mpiexec", &format!("#!/bin/sh\nexec {} \"$@\"\n", mpi.tool("mpiexec")));
    fs::set_permissions(launcher, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    for name in ["python3", "pytest"] {
        symlink(format!("/usr/bin/{name}"), scratch.path("bin").join(name)).unwrap();
    }
    fs::copy(test_file("cases/tag_counter_drift.c"), scratch.path("tag_counter_drift.c")).unwrap();
    scratch.compile(mpi, &scratch.path("tag_counter_drift.c"), &[]);
    scratch.compile(mpi, &program("counted.c"), &[]);
    scratch
}

fn shell(scratch: &Scratch, script: &str) -> Outcome {
    let _cores = Cores::reserve(6);
    scratch.start(scratch.command("sh").args(["-c", &format!("PATH=$PWD/bin:$PATH\n{script}")])).finish()
}

#[track_caller]
fn expect_all(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

/// `definitions` must define `add_mpi_test`. MPICH, as Open MPI launchers that start at once can trip each other.
fn cmake_project(definitions: &str) -> Scratch {
    let scratch = project(Mpi::Mpich);
    let lists = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(demo NONE)\nenable_testing()\n{definitions}
         add_mpi_test(first 2 ../counted)\nadd_mpi_test(hangs 2 ../tag_counter_drift)\nadd_mpi_test(last 2 ../counted)"
    );
    scratch.write("CMakeLists.txt", &lists);
    shell(&scratch, "cmake -B build -DMPIEXEC_EXECUTABLE=mpiexec -DMPIEXEC_NUMPROC_FLAG=-n").expect_status(0);
    scratch
}

#[test]
fn ctest_as_a_whole_and_its_report_in_every_format() {
    let scratch =
        cmake_project("function(add_mpi_test name)\nadd_test(NAME ${name} COMMAND mpiexec -n ${ARGN})\nendfunction()");
    let outcome = shell(&scratch, recipe("-- ctest")).expect_status(67).expect_message(EXPLAINED);
    expect_all(&outcome.stdout, &["1 tests failed out of 3", "hangs (Failed)"]);

    let report = |format| scratch.mpiscope(&["report", "mpi-runs", "--format", format]).expect_status(0).stdout;
    expect_all(&report("junit"), &[r#"tests="3""#, r#"failures="1""#, "counted (2 ranks) #2", EXPLAINED]);
    expect_all(&report("html"), &["rank 0 → rank 1", "rank 1 → rank 0", "<mark>MPI_Irecv</mark>"]);

    // From a folder within the repository, paths still count from its top.
    fs::create_dir(scratch.path(".git")).unwrap();
    let sarif = shell(&scratch, "cd build && mpiscope report ../mpi-runs --format sarif").expect_status(0).stdout;
    let run = &serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0];
    let result = &run["results"][0];
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "tag_counter_drift.c");
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], "deadlock");
}

#[test]
fn ctest_test_by_test() {
    let outcome = shell(&cmake_project(recipe("add_test(")), "ctest --test-dir build -j 4 --output-on-failure");
    expect_all(&outcome.stdout, &["1 tests failed out of 3", "hangs (Failed)", EXPLAINED]);
}

fn pytest_project(conftest: &str) -> Scratch {
    let scratch = project(Mpi::Mpich);
    scratch.write("conftest.py", conftest);
    let tests = [("first", "counted"), ("hangs", "tag_counter_drift"), ("last", "counted")]
        .map(|(name, program)| format!("def test_{name}(mpiexec):\n    mpiexec(2, './{program}')\n"));
    scratch.write("test_jobs.py", &tests.concat());
    scratch
}

#[test]
fn pytest_as_a_whole() {
    let scratch = pytest_project(
        "import pytest, subprocess\n@pytest.fixture\ndef mpiexec():
            return lambda ranks, program: subprocess.run(['mpiexec', '-n', str(ranks), program], check=True)",
    );
    let outcome = shell(&scratch, recipe("-- pytest")).expect_status(67).expect_message(EXPLAINED);
    expect_all(&outcome.stdout, &["1 failed, 2 passed", "FAILED test_jobs.py::test_hangs"]);
    assert_eq!(scratch.report_of("mpi-runs")["jobs"].as_array().unwrap().len(), 3);
}

#[test]
fn pytest_test_by_test() {
    let outcome = shell(&pytest_project(recipe("@pytest.fixture")), "pytest -n 3").expect_status(1);
    expect_all(&outcome.stdout, &["1 failed, 2 passed", "FAILED test_jobs.py::test_hangs", EXPLAINED]);
}

/// Debian builds mpi4py for Open MPI alone.
#[test]
fn pytest_as_the_mpi_program() {
    let scratch = project(Mpi::OpenMpi);
    let test = "from mpi4py.MPI import COMM_WORLD as world\ndef test_sum():\n    assert world.rank == 0\n    world.allreduce(1)\n";
    scratch.write("test_ranks.py", test);
    let told = shell(&scratch, recipe("-m pytest")).expect_status(67).stderr;
    let report = scratch.report_of("mpi-runs");
    assert!(cited(&report).any(|place| place["function"] == "test_sum" && place["line"] == 4), "{told}");
}
