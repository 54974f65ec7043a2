//! `check` as a command: its explanations' examples, suppressions, and findings while a job runs.

use crate::matrix::{Cores, findings};
use crate::support::{MPISCOPE, Mpi, Outcome, Running, Scratch};

/// What the examples take for granted.
const FRAME: &str = "
    #include <mpi.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    enum { n = 1 << 17, STOP = 9 };
    static double in[n], out[n];
    static long global_sum(long part) {
        MPI_Allreduce(MPI_IN_PLACE, &part, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        return part;
    }
    int main(int argc, char **argv) {
        int rank, ranks = 2, count = 1, bytes = 1, arrived = 0, values[4] = {0};
        float share;
        double sum = 0;
        MPI_Win window;
        MPI_Request request;
        MPI_Init(&argc, &argv);
        MPI_Comm comm = MPI_COMM_WORLD;
        MPI_Comm_rank(comm, &rank);
        int peer = 1 - rank, left = peer, right = peer, cells = rank, input = rank;
        {
            BODY
        }
        return MPI_Finalize();
    }";

const MISMATCH: &str = "if (rank == 0) MPI_Send(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);\n\
    if (rank == 1) MPI_Recv(&share, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);";

fn start(scratch: &Scratch, body: &str, ranks: u32, flags: &[&str]) -> Running {
    start_under("check", scratch, body, ranks, flags)
}

fn start_under(verb: &str, scratch: &Scratch, body: &str, ranks: u32, flags: &[&str]) -> Running {
    let program = scratch.compile(Mpi::Mpich, &scratch.write("example.c", &FRAME.replace("BODY", body)), &["-fopenmp"]);
    let mut command = scratch.command(MPISCOPE);
    scratch.start(
        command
            .env("OMP_NUM_THREADS", "2")
            .args([verb, "--out", "run"])
            .args(flags)
            .args(Mpi::Mpich.launch(ranks, &[&program])),
    )
}

fn check(scratch: &Scratch, body: &str, flags: &[&str]) -> Outcome {
    let _cores = Cores::reserve(2);
    start(scratch, body, 2, flags).finish()
}

fn codes(scratch: &Scratch) -> Vec<String> {
    findings(&scratch.report(), &["error", "warning"]).map(|finding| finding["code"].as_str().unwrap().into()).collect()
}

#[test]
fn each_explanations_example_yields_its_code() {
    let scratch = Scratch::new();
    let mut wrong = Vec::new();
    for explanation in analysis::EXPLANATIONS {
        let example: Vec<&str> = explanation.text.lines().filter(|line| line.starts_with("    ")).collect();
        let verb = if ["data-race", "buffer-race"].contains(&explanation.code) { "races" } else { "check" };
        if example.is_empty() || verb == "races" && !cfg!(target_arch = "x86_64") {
            continue;
        }
        let _cores = Cores::reserve(2);
        let ranks = if explanation.code == "message-race" { 3 } else { 2 };
        let outcome =
            start_under(verb, &scratch, &example.join("\n"), ranks, &["--stall", "1s", "--on-hang", "kill"]).finish();
        if !codes(&scratch).iter().any(|code| code == explanation.code) {
            wrong.push(format!("{}:\n{}", explanation.code, outcome.stderr));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn one_bug_is_one_finding_however_often_it_repeats() {
    let scratch = Scratch::new();
    check(&scratch, &format!("for (int step = 0; step < 100000; step++) {{ {MISMATCH} }}"), &[]).expect_status(66);
    assert_eq!(codes(&scratch), ["type-mismatch"]);
    let stored: u64 =
        scratch.path("run/1/nodes").read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(stored < 20_000, "a loop is stored as a loop, not in {stored} bytes");
}

#[test]
fn a_baseline_accepts_todays_findings_and_no_new_one() {
    let scratch = Scratch::new();
    check(&scratch, MISMATCH, &[]).expect_status(66);
    let baseline = scratch.mpiscope(&["report", "run", "--format", "baseline"]).expect_status(0).stdout;
    scratch.write("accepted", &baseline.replace('\n', "\r\n"));

    let moved = format!("\n\n{MISMATCH}");
    check(&scratch, &moved, &["--suppress", "accepted"]).expect_status(0).expect_message("1 note");
    assert_eq!(scratch.report()["findings"][0]["message"], "1 finding suppressed");
    let new = MISMATCH.replace(", 0, MPI_COMM_WORLD", ", 5, MPI_COMM_WORLD");
    check(&scratch, &format!("{moved}\n{new}"), &["--suppress", "accepted"]).expect_status(66).expect_message("tag 5");
    assert_eq!(codes(&scratch), ["type-mismatch"]);
}

#[test]
fn a_faulty_suppression_file_starts_no_job() {
    let scratch = Scratch::new();
    scratch.write("rules", "# ours\ntype-mismatch halo.c\n");
    scratch
        .mpiscope(&["check", "--suppress", "rules", "touch", "ran"])
        .expect_status(2)
        .expect_message("rules: line 2");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_finding_appears_while_its_job_runs() {
    let scratch = Scratch::new();
    let running = start(&scratch, &format!("{MISMATCH}\nwhile (access(\"go\", F_OK)) usleep(10000);"), 2, &[]);
    running.wait_for_message("error[type-mismatch]");
    assert_eq!(codes(&scratch), ["type-mismatch"]);
    scratch.write("go", "");
    running.finish().expect_status(66);
}

#[test]
fn a_check_that_saw_no_job_does_not_pass() {
    Scratch::new().mpiscope(&["check", "true"]).expect_status(125).expect_message("nothing was recorded");
}
