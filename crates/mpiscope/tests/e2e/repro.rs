//! `repro` and `diff`. Each checks the other: a program that `repro` wrote must make the calls of its run.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::matrix::{self, Cores, test_file};
use crate::programs::sundials_job;
use crate::support::{MPISCOPE, Mpi, Outcome, Scratch, program};

const FAULT: &str = "faults/lose_message.c";
const KILL: [&str; 4] = ["--stall", "1500ms", "--on-hang", "kill"];

fn record(scratch: &Scratch, words: &[&str], run: &str, job: &[String]) -> Outcome {
    scratch.start(scratch.command(MPISCOPE).args(words).args(["--out", run, "--"]).args(job)).finish()
}

/// The program's text.
fn repro(scratch: &Scratch, run: &str) -> String {
    scratch.mpiscope(&["repro", run, "-o", "repro.c", "--force"]).expect_status(0);
    fs::read_to_string(scratch.path("repro.c")).unwrap()
}

/// The command that runs it.
fn build(scratch: &Scratch, mpi: Mpi, ranks: u32, flags: &[&str]) -> Vec<String> {
    let strict = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-o", "repro", "repro.c"];
    scratch.start(scratch.command(mpi.tool("mpicc")).args(strict).args(flags)).finish().expect_status(0);
    mpi.launch(ranks, &["./repro"])
}

fn expect_pass(scratch: &Scratch, job: &[String]) {
    let outcome = scratch.start(scratch.command(&job[0]).args(&job[1..])).finish().expect_status(0);
    assert_eq!(outcome.stdout, "passed\n");
}

fn diff(scratch: &Scratch, first: &str, second: &str) -> Value {
    serde_json::from_str(&scratch.mpiscope(&["diff", first, second, "--format", "json"]).expect_status(0).stdout)
        .unwrap()
}

#[track_caller]
fn expect_same_calls(scratch: &Scratch, first: &str, second: &str) {
    let found = diff(scratch, first, second);
    assert_eq!((&found["calls"], &found["same_ranks"]), (&json!([]), &json!([0, 1, 2, 3])), "{found:#}");
}

#[test]
fn the_lost_message_of_sundials_hangs_over_the_faulty_layer_alone() {
    let scratch = Scratch::new();
    let fault = matrix::compile_library(&scratch, Mpi::OpenMpi, &test_file(FAULT));
    let job = sundials_job(&scratch, &[&fault]);
    let _cores = Cores::reserve(4);
    record(&scratch, &[&["trace"], &KILL[..]].concat(), "run", &job).expect_status(67);
    let text = repro(&scratch, "run");
    assert!(text.lines().count() < 500, "{text}");
    let bug_report = fs::read_to_string(scratch.path("repro.md")).unwrap();
    for fact in ["Library: Open MPI", "Open MPI's mpirun", "4 ranks", "the MPI library (likely)", "mpirun -n 4"] {
        assert!(bug_report.contains(fact), "{bug_report}");
    }

    let faulty = build(&scratch, Mpi::OpenMpi, 4, &["-Wl,--no-as-needed", &fault]);
    record(&scratch, &[&["run"], &KILL[..]].concat(), "again", &faulty)
        .expect_status(67)
        .expect_message("lost-message");
    assert_eq!(scratch.report_of("again")["verdict"]["culprit_ranks"], scratch.report()["verdict"]["culprit_ranks"]);
    Mpi::ALL.into_iter().for_each(|mpi| expect_pass(&scratch, &build(&scratch, mpi, 4, &[])));
    scratch.mpiscope(&["repro", "again"]).expect_status(2).expect_message("mpiscope check");
}

#[test]
fn loops_fold_and_the_program_makes_the_same_calls() {
    let scratch = Scratch::new();
    let job = Mpi::OpenMpi.launch(4, &[&scratch.compile(Mpi::OpenMpi, &program("patterns.c"), &[])]);
    let _cores = Cores::reserve(4);
    for (verb, mpi) in [("trace", Mpi::Mpich), ("check", Mpi::OpenMpi)] {
        record(&scratch, &[verb], verb, &job).expect_status(0);
        scratch.mpiscope(&["pack", verb, "-o", "archive", "--force"]).expect_status(0);
        let text = repro(&scratch, "archive");
        assert_eq!([text.matches("MPI_Sendrecv(").count(), text.matches("MPI_Bcast(").count()], [1, 1], "{text}");
        assert!(text.contains("(rank + 1) % RANKS, 100 * i + j,") && text.contains("i % 4"), "{text}");
        let written = text + &fs::read_to_string(scratch.path("repro.md")).unwrap();
        assert!(["secret", "patterns", "e2e-"].iter().all(|name| !written.contains(name)), "{written}");

        record(&scratch, &["trace"], "made", &build(&scratch, mpi, 4, &["-DWILDCARDS"])).expect_status(0);
        expect_same_calls(&scratch, "archive", "made");
    }
    assert_eq!(fs::metadata(scratch.path("repro.c")).unwrap().mode() & 0o777, 0o600);
    scratch.mpiscope(&["repro", "trace", "-o", "repro.c"]).expect_status(2).expect_message("--force");
    let piped = scratch.mpiscope(&["repro", "trace", "-o", "-"]).expect_status(0).expect_message("Launcher");
    assert!(piped.stdout.contains("int main("));
}

#[test]
fn rarer_calls_are_reproduced_or_named() {
    let scratch = Scratch::new();
    let job = Mpi::OpenMpi.launch(4, &[&scratch.compile(Mpi::OpenMpi, &program("assorted.c"), &[])]);
    let _cores = Cores::reserve(4);
    for (verb, mpi) in [("trace", Mpi::OpenMpi), ("check", Mpi::Mpich)] {
        record(&scratch, &[verb], verb, &job).expect_status(0);
        let text = repro(&scratch, verb);
        let calls = ["Iscatterv(", "Intercomm_merge(", "create_group(", "Cancel(", "Mprobe(", "Ssend(", "Put (4)"];
        assert!(calls.iter().all(|call| text.contains(call)), "{text}");
        assert_eq!(text.contains("{4, 8, 12, 16}"), verb == "check", "{text}");
        record(&scratch, &["check"], "made", &build(&scratch, mpi, 4, &[])).expect_status(0);
    }
}

#[test]
fn a_deadlock_stays_one_and_a_short_run_needs_no_trace() {
    let scratch = Scratch::new();
    let source = "#include <mpi.h>
        int main(int argc, char **argv) {
            int rank, word;
            MPI_Request request;
            MPI_Init(&argc, &argv);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank) MPI_Probe(0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Irecv(&word, 1, MPI_INT, 1, 4, MPI_COMM_WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }";
    let job = Mpi::Mpich.launch(2, &[&scratch.compile_source(Mpi::Mpich, "stuck.c", source)]);
    let _cores = Cores::reserve(2);
    let texts = ["run", "check", "trace"].map(|verb| {
        record(&scratch, &[verb], verb, &job).expect_status(67);
        repro(&scratch, verb)
    });
    assert!(texts.iter().all(|text| *text == texts[0] && text.matches("in progress").count() == 2), "{texts:#?}");
    record(&scratch, &["run"], "made", &build(&scratch, Mpi::Mpich, 2, &[]))
        .expect_status(67)
        .expect_message("deadlock");
}

#[test]
fn diff_finds_the_first_differing_call_and_the_settings_across_mpis() {
    let scratch = Scratch::new();
    let _cores = Cores::reserve(4);
    for (mpi, run, step, threads) in [(Mpi::OpenMpi, "good", "-1", "1"), (Mpi::Mpich, "bad", "5", "3")] {
        scratch.compile_with(&mpi.tool("mpicc"), &program("patterns.c"), "patterns", &[]);
        let variables = ["env", &format!("OMP_NUM_THREADS={threads}"), "UCX_AUTH_KEY=hunter2", "OTHER=hunter2"];
        let job = [variables.map(String::from).to_vec(), mpi.launch(4, &["./patterns", step])].concat();
        record(&scratch, &["trace"], run, &job).expect_status(0);
    }
    let found = diff(&scratch, "good", "bad");
    let source = fs::read_to_string(program("patterns.c")).unwrap();
    let line = source.lines().position(|line| line.contains("VARIES")).unwrap() + 1;
    let parting = &found["calls"][0];
    assert_eq!(found["same_ranks"], json!([0, 2]), "{found:#}");
    assert_eq!([&parting["ranks"], &parting["differs_in"]], [&json!([1, 3]), &json!("size")], "{found:#}");
    assert_eq!(parting["calls"][1]["location"]["line"], line);

    let text = scratch.mpiscope(&["diff", "good", "bad"]).expect_status(0).stdout;
    let phrases = [
        "ranks 1, 3:",
        "tag 5, 16 bytes",
        "tag 5, 24 bytes",
        "VARIES",
        "library: Open MPI",
        "OMP_NUM_THREADS: 1 in A, 3 in B",
    ];
    assert!(phrases.iter().all(|phrase| text.contains(phrase)) && text.lines().count() <= 40, "{text}");
    let visit = job::Visit::open(scratch.path("good/1")).unwrap();
    let settings = format!("{:?}", visit.history(1).unwrap().job.process(0).unwrap().identity.settings);
    assert!(settings.contains("OMP_NUM_THREADS") && !settings.contains("hunter2"), "{settings}");
}
