//! `stress`, `replay` and `run --record`. `scripts/test-stress` measures their rates.

use std::fs;

use crate::matrix::{Cores, mpis, mpis_for_case, test_file};
use crate::support::{MPISCOPE, Mpi, Outcome, Scratch, program};

fn stress(scratch: &Scratch, runs: &str, job: &[String]) -> Outcome {
    scratch.start(&mut scratch.job_command("stress", &["--runs", runs, "--seed", "1"], job)).finish()
}

fn kept_runs(scratch: &Scratch) -> usize {
    fs::read_dir(scratch.path("run")).unwrap().count()
}

/// Returns what `stress` said.
fn expect_found_and_repeated(bug: &str, mpi: Mpi, ranks: u32, status: i32) -> Outcome {
    let scratch = Scratch::new();
    let program = scratch.compile(mpi, &test_file(&format!("flaky/{bug}.c")), &[]);
    let _cores = Cores::reserve(ranks);
    let found = stress(&scratch, "10", &mpi.launch(ranks, &[&program])).expect_status(status);
    let (_, repeat) = found.stderr.trim_end().rsplit_once("to repeat it: mpiscope ").expect(&found.stderr);
    assert_eq!(kept_runs(&scratch), 1);
    scratch.mpiscope(&repeat.split(' ').collect::<Vec<_>>()).expect_status(status);
    found
}

#[test]
fn a_predicted_match_is_tried_first_and_its_deadlock_repeats() {
    expect_found_and_repeated("stolen_message", Mpi::OpenMpi, 3, 67).expect_message("MPI_Recv(&value, 1, MPI_INT, 2,");
}

#[test]
fn a_failure_is_shrunk_to_its_call() {
    for mpi in mpis_for_case("tested_once") {
        let found = expect_found_and_repeated("tested_once", mpi, 2, 1);
        assert_eq!(found.stdout.matches("wrong result").count(), 1, "only the run that fails is shown");
        found.expect_message("late and reordered completions on rank 0: MPI_Test at tested_once.c:");
    }
}

#[test]
fn a_correct_program_passes() {
    for mpi in mpis_for_case("choices") {
        let scratch = Scratch::new();
        let job = mpi.launch(3, &[&scratch.compile(mpi, &program("choices.c"), &[])]);
        let _cores = Cores::reserve(3);
        stress(&scratch, "3", &job).expect_status(0).expect_message("no failure in 3 runs");
        assert_eq!(kept_runs(&scratch), 0);
    }
}

#[test]
fn a_command_that_always_fails_or_has_no_mpi_is_told_apart() {
    let scratch = Scratch::new();
    stress(&scratch, "5", &["false".into()]).expect_status(1).expect_message("without any perturbation");
    stress(&scratch, "5", &["true".into()]).expect_status(125).expect_message("nothing was recorded");
}

fn history(outcome: &Outcome) -> Vec<&str> {
    let lines: Vec<&str> = outcome.stdout.lines().filter(|line| line.starts_with("history")).collect();
    assert!(!lines.is_empty(), "{outcome:?}");
    lines
}

/// The history holds each failed poll, so no two free runs have the same. The second job ends by SIGKILL.
#[test]
fn every_choice_of_every_job_is_repeated_from_another_directory() {
    for mpi in mpis() {
        let scratch = Scratch::new();
        let job = mpi.launch(3, &[&scratch.compile(mpi, &program("choices.c"), &[])]).join(" ");
        let _cores = Cores::reserve(3);
        let recorded = scratch.run(&["--record"], &["sh", "-c", &format!("{job}; {job} die")]);
        fs::create_dir(scratch.path("elsewhere")).unwrap();
        let mut replay = scratch.command(MPISCOPE);
        let replayed = scratch.start(replay.args(["replay", "../run"]).current_dir(scratch.path("elsewhere"))).finish();
        assert_eq!(history(&replayed), history(&recorded), "{}", replayed.stderr);
        assert!(history(&recorded).len() == 2 && !replayed.stderr.contains("left the recording"), "{replayed:?}");
    }
}

#[test]
fn a_wrapped_command_follows_a_copy_and_says_where_it_leaves() {
    let (scratch, mpi) = (Scratch::new(), Mpi::OpenMpi);
    let program = scratch.compile(mpi, &program("choices.c"), &[]);
    let _cores = Cores::reserve(3);
    let recorded = scratch.start(&mut scratch.job_command("trace", &[], &mpi.launch(3, &[&program]))).finish();
    fs::rename(scratch.path("run"), scratch.path("moved")).unwrap();
    let refused = scratch.mpiscope(&["replay", "moved"]).expect_status(2).expect_message("its command is not run");
    assert_eq!(refused.stdout, "");

    let replay = |rank: &[&str]| {
        let mut replay = scratch.command(MPISCOPE);
        scratch.start(replay.args(["replay", "moved", "--"]).args(mpi.launch(3, rank))).finish().expect_status(0)
    };
    assert_eq!(history(&replay(&["gdb", "-batch", "-readnever", "-ex", "run", &program])), history(&recorded));
    replay(&["env", "SWAP=1", &program])
        .expect_message("rank 0 left the recording after 6 choices, in MPI_Probe at choices.c:")
        .expect_message("the recorded run made another call there");
}

#[test]
fn threads_are_said_not_to_replay() {
    let (scratch, mpi) = (Scratch::new(), Mpi::OpenMpi);
    let source = r"#include <mpi.h>
        #include <pthread.h>
        static void *look(void *found) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, found, MPI_STATUS_IGNORE);
            return 0;
        }
        int main(void) {
            int level, found;
            pthread_t thread;
            MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, &level);
            look(&found);
            pthread_create(&thread, 0, look, &found);
            pthread_join(thread, 0);
            return MPI_Finalize();
        }";
    scratch.run(&["--record"], &mpi.launch(1, &[&scratch.compile_source(mpi, "threads.c", source)])).expect_status(0);
    scratch.mpiscope(&["replay", "run"]).expect_status(0).expect_message("rank 0 ends early: several threads");
}

#[test]
fn a_plain_run_cannot_be_replayed() {
    let scratch = Scratch::new();
    scratch.run(&[], &["true"]).expect_status(0);
    scratch.mpiscope(&["replay", "run"]).expect_status(2).expect_message("run --record");
}
