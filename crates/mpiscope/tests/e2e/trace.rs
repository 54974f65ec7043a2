//! `trace` and `profile` on real jobs.

use serde_json::Value;

use crate::matrix::Cores;
use crate::support::{Mpi, Outcome, Running, Scratch, program, wait_for};

const ROUNDS: u64 = 20_000;

fn start(scratch: &Scratch, mpi: Mpi, ranks: u32, name: &str, flags: &[&str]) -> Running {
    let traced = scratch.compile(mpi, &program("traced.c"), &["-pthread"]);
    scratch.start(&mut scratch.job_command("trace", flags, &mpi.launch(ranks, &[&traced, name])))
}

fn profile(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.mpiscope(&["profile", "run", "--format", "json"]).expect_status(0).stdout).unwrap()
}

fn traced(mpi: Mpi, ranks: u32, name: &str) -> (Scratch, Outcome, Value) {
    let (scratch, _cores) = (Scratch::new(), Cores::reserve(2));
    let outcome = start(&scratch, mpi, ranks, name, &[]).finish();
    let profile = profile(&scratch);
    (scratch, outcome, profile)
}

fn line(mark: &str) -> usize {
    let source = std::fs::read_to_string(program("traced.c")).unwrap();
    source.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap() + 1
}

fn rows<'a>(profile: &'a Value, table: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    profile[table].as_array().unwrap().iter()
}

fn function<'a>(profile: &'a Value, name: &str) -> &'a Value {
    rows(profile, "by_function").find(|row| row["function"] == name).unwrap_or(&Value::Null)
}

#[test]
fn planted_delays_give_their_waits_and_their_culprit() {
    let plants = [
        (Mpi::OpenMpi, "chain", 3, "late_sender", 0, 2.0),
        (Mpi::Mpich, "late-receiver", 2, "late_receiver", 1, 1.0),
        (Mpi::OpenMpi, "collective", 3, "collective", 1, 2.0),
        (Mpi::Mpich, "naps", 2, "late_sender", 1, 1.0),
        (Mpi::Mpich, "polls", 2, "late_sender", 1, 1.0),
    ];
    for (mpi, name, ranks, kind, culprit, waiters) in plants {
        let (scratch, outcome, profile) = traced(mpi, ranks, name);
        let delay: f64 = outcome.expect_status(0).stdout.trim().strip_prefix("delay ").unwrap().parse().unwrap();
        let (cause, planted) = (&profile["causes"][0], delay * waiters);
        assert_eq!((&cause["rank"], &cause["path"][0]["line"]), (&culprit.into(), &line("delay").into()), "{name}");
        let charged = cause["caused"][kind].as_f64().unwrap();
        assert!((charged - planted).abs() < 0.25 * planted, "{name}: {charged} s of {planted} s in {profile:#}");
        assert_eq!(profile["calls"], scratch.report()["calls"], "{name}");

        let text = scratch.mpiscope(&["profile", "run"]).expect_status(0).stdout;
        assert!(text.contains(&format!("most worth fixing:\n1. rank {culprit} is slow between traced.c:")), "{text}");
        assert!(text.lines().count() <= 40, "{text}");
    }
}

#[test]
fn each_manner_of_message_reaches_its_own_receive() {
    for mpi in Mpi::ALL {
        let (scratch, _, profile) = traced(mpi, 2, "manners");
        for (bytes, mark) in
            (0..8).map(|power| (1 << power, format!("{} byte{}", 1 << power, if power > 0 { "s" } else { "" })))
        {
            let site = rows(&profile, "by_site").find(|site| site["path"][0]["line"] == line(&mark)).unwrap();
            assert_eq!(site["bytes"], bytes, "{mpi:?}");
        }
        assert_eq!(
            (&profile["calls"], &function(&profile, "MPI_Barrier")["calls"]),
            (&scratch.report()["calls"], &6.into())
        );
    }
}

#[test]
fn after_a_hang_every_call_is_there_and_the_blocked_ones_too() {
    let (scratch, outcome, profile) = traced(Mpi::Mpich, 2, "hang");
    outcome.expect_status(67).expect_message("error[deadlock]");
    assert_eq!(function(&profile, "MPI_Sendrecv")["calls"], 2 * ROUNDS);
    assert_eq!(function(&profile, "MPI_Recv")["unfinished"], 2);
    assert!(function(&profile, "MPI_Recv")["longest_seconds"].as_f64().unwrap() > 0.05);
    assert_eq!(profile["calls"], scratch.report()["calls"]);
}

#[test]
fn after_sigkill_every_call_is_there_down_to_the_last_poll() {
    let (scratch, _, profile) = traced(Mpi::Mpich, 2, "killed");
    assert_eq!(function(&profile, "MPI_Iprobe")["failed_polls"], 777);
    assert_eq!(function(&profile, "MPI_Recv")["unfinished"], 1);
    assert_eq!((&profile["calls"], &profile["notices"]), (&scratch.report()["calls"], &Value::Array(Vec::new())));
}

#[test]
fn a_pause_hides_its_calls_and_shifts_no_message() {
    let (scratch, _, profile) = traced(Mpi::Mpich, 2, "paused");
    assert_eq!(function(&profile, "MPI_Sendrecv"), &Value::Null);
    assert_eq!(function(&profile, "MPI_Pcontrol")["calls"], 4);
    let received =
        |mark| &rows(&profile, "by_site").find(|site| site["path"][0]["line"] == line(mark)).unwrap()["bytes"];
    assert_eq!((received("sent in the pause"), received("sent after it")), (&0.into(), &100.into()));
    assert!(profile["total_seconds"].as_f64().unwrap() < profile["seconds"].as_f64().unwrap(), "{profile:#}");
    assert!(scratch.report()["calls"].as_u64().unwrap() > 2 * ROUNDS);
}

#[test]
fn threads_have_all_their_calls_and_messages() {
    let (scratch, _, profile) = traced(Mpi::Mpich, 1, "threads");
    assert_eq!(function(&profile, "MPI_Waitall")["calls"], 2000);
    assert_eq!(function(&profile, "MPI_Waitall")["bytes"], 8000);
    assert_eq!(profile["calls"], scratch.report()["calls"]);
}

#[test]
fn a_thread_that_only_asks_the_time_does_not_cost_a_deadlock_its_proof() {
    let (_scratch, outcome, profile) = traced(Mpi::Mpich, 2, "clock-thread");
    outcome.expect_status(67);
    assert_eq!(function(&profile, "MPI_Wtime")["calls"], 2);
}

#[test]
fn a_trace_stops_at_its_limit_and_the_job_goes_on() {
    let (scratch, _cores) = (Scratch::new(), Cores::reserve(2));
    let running = start(&scratch, Mpi::Mpich, 2, "endless", &["--max-size", "1MB"]);
    running.wait_for_message("the trace is cut at 977 KiB");
    let live =
        wait_for("a trace", || Some(scratch.mpiscope(&["profile", "run"])).filter(|outcome| outcome.status == 0));
    assert!(live.stdout.contains("the job is still running"), "{}", live.stdout);
    scratch.write("go", "");
    running.finish().expect_status(0);
    let files = scratch.path("run/1/nodes").read_dir().unwrap().map(Result::unwrap);
    let traces = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "trace"));
    let stored: u64 = traces.map(|file| file.metadata().unwrap().len()).sum();
    assert!((800_000..=1_000_000).contains(&stored), "{stored}");
    let profile = profile(&scratch);
    assert!(profile["notices"][0].as_str().unwrap().contains("ranks 0-1 lacks the calls after"), "{profile:#}");
    assert!(profile["calls"].as_u64().unwrap() * 6 > stored, "{profile:#}");
}

#[test]
fn lines_outlast_the_program_and_names_stay_text_in_csv() {
    let (scratch, _cores) = (Scratch::new(), Cores::reserve(1));
    let source =
        "#include <mpi.h>\nint main(void) {\n#line 7 \"=cmd|',\\\"x.c\"\n MPI_Init(0, 0); return MPI_Finalize(); }";
    let program = scratch.compile(
        Mpi::Mpich,
        &scratch.write("odd.c", source),
        &[&format!("-fdebug-prefix-map={}=", scratch.path("").display().to_string().trim_end_matches('/'))],
    );
    scratch.start(&mut scratch.job_command("trace", &[], &[&program])).finish().expect_status(0);
    std::fs::remove_file(scratch.path(&program)).unwrap();
    let csv = scratch.mpiscope(&["profile", "run", "--format", "csv"]).expect_status(0).stdout;
    assert!(csv.contains("\nsite,,MPI_Init,\"'=cmd|',\"\"x.c\",7,"), "{csv}");
}

#[test]
fn a_run_without_a_trace_says_how_to_get_one() {
    let scratch = Scratch::new();
    scratch.run(&[], &["true"]).expect_status(0);
    scratch.mpiscope(&["profile", "run"]).expect_status(2).expect_message("record one with `mpiscope trace");
    scratch.mpiscope(&["trace", "--max-size", "lots", "true"]).expect_status(2).expect_message("500MB");
}
