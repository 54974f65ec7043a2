//! `races` as a command: its reports, its ends, and Inspector's command lines.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::matrix::findings;
use crate::support::{MPISCOPE, Mpi, Outcome, Running, Scratch};

const FRAME: &str = "#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>
static double u[64][64];
static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static void *take_both(void *unused) {
    pthread_mutex_lock(&right);
    usleep(300000);
    pthread_mutex_lock(&left);
    return unused;
}
int main(void) {
BODY
}
";
const SUM: &str = "double sum = 0;
#pragma omp parallel for num_threads(2)
for (int i = 0; i < 64; i++)
    sum += u[i][0];
";
const CLEAN: &str = "#pragma omp parallel num_threads(2)\nu[omp_get_thread_num()][0] = 1;\n";

fn build(scratch: &Scratch, body: &str, flags: &[&str]) {
    let source = scratch.write("app.c", &FRAME.replace("BODY", body));
    scratch.compile_with("gcc", &source, "app", &[&["-fopenmp"], flags].concat());
}

fn start(scratch: &Scratch, body: &str, flags: &[&str]) -> Running {
    build(scratch, body, &[]);
    scratch.start(&mut scratch.job_command("races", flags, &["./app"]))
}

fn races(scratch: &Scratch, body: &str, flags: &[&str]) -> Outcome {
    start(scratch, body, flags).finish()
}

fn codes(report: &Value) -> Vec<&str> {
    findings(report, &["error", "warning"]).map(|finding| finding["code"].as_str().unwrap()).collect()
}

#[test]
fn a_race_has_its_name_and_its_fix_in_every_format() {
    let scratch = Scratch::new();
    let outcome = races(&scratch, SUM, &[]).expect_status(66).expect_message("`reduction(+:sum)` at line 16");
    assert!(!outcome.stderr.contains("rank") && !outcome.stderr.contains("MPI"), "{}", outcome.stderr);
    assert_eq!(codes(&scratch.report()), ["data-race"]);
    for format in ["text", "sarif", "junit", "html"] {
        assert!(
            scratch.mpiscope(&["report", "run", "--format", format]).stdout.contains("reduction(+:sum)"),
            "{format}"
        );
    }
    scratch.write("rules", &scratch.mpiscope(&["report", "run", "--format", "baseline"]).stdout);
    races(&scratch, SUM, &["--suppress", "rules"]).expect_status(0);
}

#[test]
fn the_first_screen_has_each_variable_once() {
    let scratch = Scratch::new();
    let body = "double t, sum = 0;\n#pragma omp parallel for num_threads(2)\nfor (int i = 0; i < 64; i++) {
                t = i;\nt *= 2;\nsum += t;\n}";
    let told = races(&scratch, body, &[]).expect_message("more on `t`").expect_message("reduction(+:sum)").stderr;
    assert_eq!(told.matches("private(t)").count(), 1, "{told}");
    assert!(!told.contains("called from") && !told.contains("has ended"), "{told}");
    let full = scratch.mpiscope(&["report", "run", "--full"]).stdout;
    assert_eq!(full.matches("error[data-race]").count(), codes(&scratch.report()).len());
}

#[test]
fn a_worker_waits_at_the_directive_of_its_region() {
    let scratch = Scratch::new();
    let body = "#pragma omp parallel num_threads(2)\n{\nif (omp_get_thread_num()) pthread_mutex_lock(&left);
                #pragma omp barrier\nif (!omp_get_thread_num()) pthread_mutex_lock(&left);\n}";
    races(&scratch, body, &[]).expect_status(67).expect_message("app.c:15").expect_message("at the end of the region");
}

#[test]
fn memory_is_named_by_its_element_or_its_allocation() {
    let scratch = Scratch::new();
    races(&scratch, "#pragma omp parallel num_threads(2)\nu[2][3] = 1;", &[]).expect_message("`u[2][3]`");
    let body = "int *cells = malloc(40);\n#pragma omp parallel num_threads(2)\ncells[1] = 1;";
    races(&scratch, body, &[]).expect_message("an element of `cells`").expect_message("offset 4 of the 40 bytes");
}

#[test]
fn a_clean_program_one_without_threads_and_a_static_one() {
    let scratch = Scratch::new();
    races(&scratch, &format!("{CLEAN}return 3;"), &[]).expect_status(3).expect_message("no error or warning");
    races(&scratch, "return 0;", &[]).expect_status(0).expect_message("no threads were started");
    assert!(scratch.mpiscope(&["report", "run"]).stdout.contains("no threads were started"));
    build(&scratch, SUM, &["-static"]);
    scratch.mpiscope(&["races", "./app"]).expect_status(125).expect_message("linked statically");
}

#[test]
fn each_process_of_a_script_has_a_report() {
    let scratch = Scratch::new();
    build(&scratch, SUM, &[]);
    scratch.start(&mut scratch.job_command("races", &[], &["sh", "-c", "./app; ./app"])).finish().expect_status(66);
    assert_eq!(codes(&scratch.report()), ["data-race"; 2]);
}

#[test]
fn threads_before_mpi_leave_one_job() {
    for mpi in Mpi::ALL {
        let scratch = Scratch::new();
        let body = format!("{SUM}sleep(3); MPI_Init(0, 0); MPI_Finalize();");
        let source = scratch.write("app.c", &format!("#include <mpi.h>\n{}", FRAME.replace("BODY", &body)));
        let job = mpi.launch(2, &[&scratch.compile(mpi, &source, &["-fopenmp"])]);
        scratch.start(&mut scratch.job_command("races", &["--stall", "2s"], &job)).finish().expect_status(66);
        let report = scratch.report();
        assert_eq!((codes(&report), report["jobs"].as_array().unwrap().len()), (vec!["data-race"], 1));
        assert_eq!(report["findings"][0]["ranks"], serde_json::json!([0, 1]));
    }
}

#[test]
fn a_race_outlasts_a_crash_a_signal_and_stop() {
    let scratch = Scratch::new();
    races(&scratch, &format!("{SUM}abort();"), &[]).expect_status(66);
    assert_eq!(codes(&scratch.report()), ["data-race", "crash"]);
    races(&scratch, &format!("{SUM}sleep(2); kill(getpid(), 9);"), &[]).expect_status(66);
    assert_eq!(codes(&scratch.report()), ["data-race", "missing-data"]);
    for is_stopped in [true, false] {
        let job = start(&scratch, &format!("{SUM}pause();"), &[]);
        job.wait_for_message("error[data-race]");
        assert!(scratch.mpiscope(&["status", "run"]).stdout.contains("error[data-race]"));
        match is_stopped {
            true => drop(scratch.mpiscope(&["stop", "run"]).expect_status(0)),
            false => job.id.signal(libc::SIGINT),
        }
        job.finish().expect_status(if is_stopped { 67 } else { 130 });
        assert_eq!(codes(&scratch.report()), ["data-race"]);
    }
}

#[test]
fn a_deadlock_is_proven_and_a_lost_wake_up_is_likely() {
    let scratch = Scratch::new();
    let body = "pthread_t other; pthread_mutex_lock(&left); pthread_create(&other, 0, take_both, 0); sleep(1);
                pthread_mutex_lock(&right);";
    races(&scratch, body, &[]).expect_status(67).expect_message("waits for mutex `left`, which thread 0 holds");
    let report = scratch.report();
    assert_eq!((codes(&report), &report["verdict"]["certainty"]), (vec!["thread-deadlock"], &"proven".into()));

    let flags = ["--stall", "1s", "--on-hang", "kill"];
    races(&scratch, &format!("{CLEAN}sem_t never; sem_init(&never, 0, 0); sem_wait(&never);"), &flags)
        .expect_status(67);
    let report = scratch.report();
    assert_eq!((codes(&report), &report["verdict"]["certainty"]), (vec!["thread-stall"], &"likely".into()));
    races(&scratch, &format!("{CLEAN}sleep(4);"), &flags).expect_status(0);
}

#[test]
fn an_archive_shows_the_source_in_the_browser() {
    let scratch = Scratch::new();
    races(&scratch, &format!("// near the race\n{SUM}"), &[]).expect_status(66);
    scratch.mpiscope(&["pack", "run", "--sources", "--output", "whole"]).expect_status(0);
    scratch.mpiscope(&["pack", "run", "--output", "bare"]).expect_status(0);
    std::fs::remove_file(scratch.path("app.c")).unwrap();
    for (run, has_source) in [("whole", true), ("bare", false)] {
        let viewer = scratch.start(scratch.command(MPISCOPE).args(["view", run, "--no-browser"]));
        let url = crate::view::address(&viewer);
        let (host, folder) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
        let (mut stream, mut page) = (TcpStream::connect(host).unwrap(), String::new());
        write!(stream, "GET /{folder} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        assert!(page.contains("data-race") && page.contains("near the race") == has_source, "{page}");
    }
}

#[test]
fn inspectors_command_lines() {
    let scratch = Scratch::new();
    build(&scratch, SUM, &[]);
    std::os::unix::fs::symlink(MPISCOPE, scratch.path("inspxe-cl")).unwrap();
    let inspect = |line: &str| scratch.start(scratch.command(scratch.path("inspxe-cl")).args(line.split(' '))).finish();
    inspect("-c ti3 ./app").expect_status(66);
    scratch.mpiscope(&["inspector", "--collect=ti2", "-knob", "stack-depth=32", "--", "./app"]).expect_status(66);
    assert!(scratch.path("r000ti3").is_dir() && scratch.path("r001ti2").is_dir());
    for line in ["-report=problems -report-all", "-report summary -r r000ti3"] {
        assert!(inspect(line).expect_status(0).stdout.contains("error[data-race]"), "{line}");
    }
    inspect("-export -archive-name shared -include-sources -r r000ti3").expect_status(0).expect_message("app.c");
    assert_eq!(codes(&scratch.report_of("shared")), ["data-race"]);
    inspect("-c mi2 ./app").expect_status(2).expect_message("memory errors");

    build(&scratch, &format!("{SUM}pause();"), &[]);
    let job = scratch.start(scratch.command(scratch.path("inspxe-cl")).args(["-c", "ti1", "-r", "own", "./app"]));
    job.wait_for_message("error[data-race]");
    inspect("-command stop -r own").expect_status(0);
    job.finish().expect_status(67);
}
