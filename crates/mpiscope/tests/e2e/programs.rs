//! What a case's header cannot express: exact counts, the wrong launcher, and a real library's test.

use serde_json::json;

use crate::matrix::{self, Cores, cited, findings, mpis, test_file};
use crate::support::{Mpi, Scratch, program};

const SUNDIALS_EXAMPLE: &str = "/usr/share/doc/libsundials-dev/examples/sunlinsol/spgmr/parallel";

/// Each of two ranks makes 37 calls.
fn expect_exact_count(source: &str) {
    for mpi in mpis() {
        let scratch = Scratch::new();
        let program = scratch.compile(mpi, &program(source), &[&matrix::optimisation()]);
        let _cores = Cores::reserve(2);
        scratch.run(&[], &mpi.launch(2, &[&program])).expect_status(0);
        let report = scratch.report();
        assert_eq!([&report["ranks"], &report["calls"]], [2, 74], "on {mpi:?}");
    }
}

#[test]
fn calls_are_counted_exactly_in_c() {
    expect_exact_count("counted.c");
}

/// The bindings convert handles and ask for sizes through MPI, and none of that is the program's.
#[test]
fn calls_are_counted_exactly_with_use_mpi() {
    expect_exact_count("counted.f90");
}

#[test]
fn calls_are_counted_exactly_with_use_mpi_f08() {
    expect_exact_count("counted_f08.f90");
}

fn expect_wrong_launcher(library: Mpi, launcher: Mpi) {
    let scratch = Scratch::new();
    let program = scratch.compile(library, &program("counted.c"), &[]);
    let _cores = Cores::reserve(2);
    scratch.run(&[], &launcher.launch(2, &[&program])).expect_status(0).expect_message("launcher");
    let report = scratch.report();
    assert_eq!(report["verdict"]["kind"], "environment", "{report:#}");
    assert_eq!(findings(&report, &["warning"]).count(), 1, "{report:#}");
}

#[test]
fn an_mpich_program_under_open_mpis_launcher() {
    expect_wrong_launcher(Mpi::Mpich, Mpi::OpenMpi);
}

#[test]
fn an_open_mpi_program_under_mpichs_launcher() {
    expect_wrong_launcher(Mpi::OpenMpi, Mpi::Mpich);
}

/// Debian builds SUNDIALS for Open MPI alone.
pub fn sundials_job(scratch: &Scratch, libraries_beneath: &[&str]) -> Vec<String> {
    let [main, checks] =
        ["test_sunlinsol_spgmr_parallel.c", "test_sunlinsol.c"].map(|file| format!("{SUNDIALS_EXAMPLE}/{file}"));
    let flags = [&checks, "-lsundials_nvecparallel", "-lsundials_sunlinsolspgmr", "-lm", "-Wl,--no-as-needed"];
    let program = scratch.compile(Mpi::OpenMpi, main.as_ref(), &[&flags, libraries_beneath].concat());
    Mpi::OpenMpi.launch(4, &[&program, "100", "1", "1", "50", "1e-3", "0"])
}

#[test]
fn sundials_passes_untouched() {
    let scratch = Scratch::new();
    let job = sundials_job(&scratch, &[]);
    let _cores = Cores::reserve(4);
    let native = scratch.start(scratch.command(&job[0]).args(&job[1..])).finish().expect_status(0);
    let watched = scratch.run(&[], &job).expect_status(0).expect_message("no hang or crash");

    // The ranks' output interleaves differently each time, even within a line.
    let passes = |stdout: &str| [stdout.matches("PASSED").count(), stdout.matches("SUCCESS").count(), stdout.len()];
    assert!(native.stdout.contains("SUCCESS"), "{}", native.stdout);
    assert_eq!(passes(&watched.stdout), passes(&native.stdout));
    assert_eq!(scratch.report()["ranks"], 4);
}

#[test]
fn sundials_over_a_library_that_loses_a_message() {
    let scratch = Scratch::new();
    let fault = matrix::compile_library(&scratch, Mpi::OpenMpi, &test_file("faults/lose_message.c"));
    let job = sundials_job(&scratch, &[&fault]);
    let _cores = Cores::reserve(4);
    let outcome = scratch.run(&["--stall", "2s", "--on-hang", "kill"], &job);
    let told = outcome.expect_status(67).expect_message("Open MPI").expect_message("--mca").stderr;

    let report = scratch.report();
    assert_eq!([&report["verdict"]["kind"], &report["verdict"]["certainty"]], ["library", "likely"], "{told}");
    let sends = cited(&report).filter(|place| place["source"].as_str().is_some_and(|line| line.contains("MPI_Isend")));
    let sends: Vec<_> = sends.map(|place| json!([place["rank"], place["function"]])).collect();
    assert_eq!(sends, [json!([2, "ATimes"])], "{told}");
}
