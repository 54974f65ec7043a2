//! `debug`, `--hold`, `--on-hang debug` and `attach`, with a real gdb.

use std::fs;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use crate::puppet::Puppet;
use crate::support::{MPISCOPE, Mpi, Outcome, Running, Scratch, open_terminal, program, wait_for};

/// Lies beneath the probe, and logs whom a rank admits as its tracer. A kernel without Yama keeps no record of it.
const PRCTL_LOG: &str = r#"#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int prctl(int option, long a, long b, long c, long d) {
    if (option == 0x59616d61) {
        char name[32];
        sprintf(name, "tracers.%d", getpid());
        FILE *log = fopen(name, "a");
        fprintf(log, "%ld\n", a);
        fclose(log);
    }
    return syscall(SYS_prctl, option, a, b, c, d);
}
"#;

struct Mishaps {
    scratch: Scratch,
    mpi: Mpi,
}

impl Mishaps {
    fn new(mpi: Mpi) -> Self {
        let scratch = Scratch::new();
        scratch.compile(mpi, &program("mishaps.c"), &["-pthread"]);
        Self { scratch, mpi }
    }

    fn job(&self, kind: &str) -> Vec<String> {
        self.mpi.launch(2, &["./mishaps", kind])
    }

    fn start(&self, verb: &str, flags: &[&str], kind: &str) -> Running {
        self.scratch.start(&mut self.scratch.job_command(verb, flags, &self.job(kind)))
    }

    /// gdb does not read the libraries' debug information, which takes most of its time.
    fn start_gdb(&self, flags: &[&str], commands: &[&str]) -> Running {
        let mut debug = self.scratch.command(MPISCOPE);
        debug.args(["debug", "run"]).args(flags).args(["--", "-nx", "-batch", "-iex", "set debug-file-directory"]);
        self.scratch.start(debug.args(commands.iter().flat_map(|command| ["-ex", command])))
    }

    fn gdb(&self, commands: &[&str]) -> Outcome {
        self.start_gdb(&[], commands).finish().expect_status(0)
    }
}

/// Such as `mishaps.c:15`, for the line with this comment.
fn place(mark: &str) -> String {
    let source = fs::read_to_string(program("mishaps.c")).unwrap();
    format!("mishaps.c:{}", 1 + source.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap())
}

#[track_caller]
fn expect_in(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

fn await_ready(job: &Running, ranks: usize) {
    wait_for("the ranks", || (job.stdout().matches("is ready").count() == ranks).then_some(()));
}

#[test]
fn gdb_lands_in_the_users_frame_of_the_thread_that_hangs() {
    let mishaps = Mishaps::new(Mpi::OpenMpi);
    let job = mishaps.start("run", &["--on-hang", "debug"], "thread");
    job.wait_for_message("--job 1 --rank ");
    let gdb = mishaps.start_gdb(&["--rank", "1"], &["print secret"]).finish().expect_status(0);
    expect_in(&gdb.stdout, &["in receive", &place("receive"), "$1 = 42"]);

    // The printed command works from anywhere, and without a terminal it prints itself.
    let line = job.stderr().lines().find(|line| line.contains("--job 1 --rank ")).unwrap().trim().to_owned();
    let again = mishaps.scratch.start(mishaps.scratch.command("sh").args(["-c", &line]).current_dir("/")).finish();
    assert_eq!(again.expect_status(0).expect_message("no terminal").stdout.trim(), line);
    let mut without_gdb = mishaps.scratch.command(MPISCOPE);
    let without_gdb = mishaps.scratch.start(without_gdb.args(["debug", "run", "--", "-batch"]).env("PATH", "/nowhere"));
    assert_eq!(
        without_gdb.finish().expect_message("gdb is not on the PATH").stdout.trim(),
        format!("{line} -- -batch")
    );

    mishaps.scratch.mpiscope(&["debug", "run", "--rank", "2"]).expect_status(2).expect_message("has no rank 2");
    mishaps.scratch.mpiscope(&["stop", "run"]).expect_status(0);
    job.finish().expect_status(67);
    mishaps.scratch.mpiscope(&["debug", "run"]).expect_status(2).expect_message("no MPI job is running");
}

#[test]
fn debug_never_guesses_among_jobs() {
    let puppet = Puppet::new(Mpi::Mpich);
    let script = format!("{} & {}; wait", puppet.job("a", "finish").join(" "), puppet.job("b", "finish").join(" "));
    let run = puppet.scratch.start(&mut puppet.scratch.run_command(&[], &["sh", "-c", &script]));
    puppet.ranks("a");
    wait_for("both jobs", || (puppet.scratch.report()["ranks"] == 4).then_some(()));
    puppet.scratch.mpiscope(&["debug", "run"]).expect_status(2).expect_message("mpiscope debug run/1 --job 2");
    puppet.release("a");
    puppet.release("b");
    run.finish().expect_status(0);
}

#[test]
fn only_the_debugger_is_admitted_and_only_while_it_lives() {
    let mishaps = Mishaps::new(Mpi::Mpich);
    let scratch = &mishaps.scratch;
    scratch.compile_with("cc", &scratch.write("log.c", PRCTL_LOG), "log.so", &["-shared", "-fPIC"]);
    let mut run = scratch.run_command(&["--stall", "200ms"], &mishaps.mpi.launch(2, &["./mishaps", "idle", "admits"]));
    // On a kernel with Yama, UCX would admit everyone.
    let job = scratch.start(run.env("LD_PRELOAD", scratch.path("log.so")).env("UCX_TLS", "self,posix"));
    job.wait_for_message("slow-rank");
    let gdb = mishaps.start_gdb(&[], &["python print('traced', gdb.selected_inferior().pid)"]);
    let debugger = gdb.id.pid.to_string();
    let gdb = gdb.finish().expect_status(0).expect_message("rank 1");
    expect_in(&gdb.stdout, &[&place("wait")]);

    let log = scratch.path(&format!("tracers.{}", gdb.stdout.split("traced ").nth(1).unwrap().lines().next().unwrap()));
    let tracers = wait_for("the rank to close the exception", || {
        let tracers: Vec<String> = fs::read_to_string(&log).ok()?.lines().map(String::from).collect();
        let from_own = tracers.iter().position(|tracer| *tracer == debugger)?.checked_sub(1)?;
        (tracers.len() > from_own + 2).then(|| tracers[from_own..].to_vec())
    });
    assert_eq!(tracers, [tracers[0].clone(), debugger, tracers[0].clone()], "the program's own choice comes back");
    scratch.write("go", "");
    job.finish().expect_status(0);
}

#[test]
fn a_rank_is_held_at_an_mpi_error_and_then_fails_as_it_would_have() {
    for (mpi, kind, mark, procedure) in
        [(Mpi::OpenMpi, "fatal", "error", "MPI_Send"), (Mpi::Mpich, "window", "window", "MPI_Win_lock")]
    {
        let mishaps = Mishaps::new(mpi);
        let job = mishaps.start("run", &["--hold"], kind);
        job.wait_for_message(&format!("is held, at {}: {procedure} failed", place(mark)));
        expect_in(&mishaps.gdb(&["print secret"]).stdout, &[&place(mark), "$1 = 42"]);
        let outcome = job.finish();
        assert!(![0, 67].contains(&outcome.status) && !outcome.stdout.contains("is done"), "{outcome:?}");
    }
}

#[test]
fn a_held_job_is_no_hang_and_goes_on_when_gdb_continues() {
    let mishaps = Mishaps::new(Mpi::Mpich);
    let job = mishaps.start("trace", &["--hold", "--stall", "100ms"], "returned");
    job.wait_for_message(&format!("is held, at {}: MPI_Send failed", place("error")));
    expect_in(
        &mishaps.scratch.mpiscope(&["status", "run"]).stdout,
        &["rank 1: held for a debugger", "1 thread: held for a debugger"],
    );
    expect_in(&mishaps.gdb(&["continue"]).stdout, &[&place("error"), "exited normally"]);
    let outcome = job.finish().expect_status(0);
    expect_in(&outcome.stdout, &["rank 0 is done", "rank 1 is done"]);
    assert!(!outcome.stderr.contains("suspended-rank"), "{outcome:?}");
}

#[test]
fn a_rank_is_held_at_a_finding() {
    let mishaps = Mishaps::new(Mpi::OpenMpi);
    let job = mishaps.start("check", &["--hold"], "finding");
    job.wait_for_message("`check` found");
    expect_in(&mishaps.gdb(&["print secret"]).stdout, &[&place("finding"), "$1 = 43"]);
    expect_in(&job.finish().expect_status(66).expect_message("buffer-modified").stdout, &["rank 1 is done"]);
}

#[test]
fn a_crashed_thread_is_held_until_gdb_stop_or_an_interrupt() {
    for mpi in Mpi::ALL {
        let mishaps = Mishaps::new(mpi);
        let job = mishaps.start("run", &["--hold"], "crash");
        job.wait_for_message(&format!("is held, at {}: it got SIGSEGV", place("crash")));
        if mpi == Mpi::OpenMpi {
            expect_in(&mishaps.gdb(&["print secret"]).stdout, &["in crash", &place("crash"), "$1 = 42"]);
            job.finish().expect_status(128 + libc::SIGSEGV).expect_message("[crash]");
            continue;
        }
        mishaps.scratch.mpiscope(&["stop", "run"]).expect_status(0);
        job.finish().expect_status(67);
        let job = mishaps.start("run", &["--hold"], "crash");
        job.wait_for_message("is held");
        job.id.signal(libc::SIGTERM);
        job.finish().expect_message("got SIGTERM");
        wait_for("all processes to end", || mishaps.scratch.processes().is_empty().then_some(()));
    }
}

#[test]
fn on_a_terminal_a_hang_opens_gdb_and_the_job_ends_after_it() {
    let mishaps = Mishaps::new(Mpi::OpenMpi);
    let (mut keyboard, terminal) = open_terminal();
    let (screen, mut display) = (Arc::new(Mutex::new(String::new())), keyboard.try_clone().unwrap());
    let shown = screen.clone();
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = display.read(&mut bytes) {
            shown.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..length]));
        }
    });
    let await_text = |text: &str| wait_for(text, || screen.lock().unwrap().contains(text).then_some(()));
    let mut command = mishaps.scratch.command("setsid");
    command.args(["--ctty", "--wait", "sh", "-c", r#"exec "$@" >&0"#, "sh", MPISCOPE, "run", "--on-hang", "debug"]);
    command.env("TERM", "dumb").env("DEBUGINFOD_URLS", "").env("HOME", mishaps.scratch.path(""));
    mishaps.scratch.write(".gdbinit", "set debug-file-directory\nset pagination off\nset confirm off\n");
    let job = mishaps.scratch.start(command.args(mishaps.job("deadlock")).stdin(terminal));
    await_text("(gdb) ");
    await_text("mishaps.c:");
    // Ctrl-C is gdb's, and so is all that is typed.
    keyboard.write_all(b"\x03").unwrap();
    wait_for("gdb to take Ctrl-C", || (screen.lock().unwrap().matches("(gdb) ").count() > 1).then_some(()));
    keyboard.write_all(b"print 6 * 7\n").unwrap();
    await_text("$1 = 42");
    keyboard.write_all(b"quit\n").unwrap();
    let outcome = job.finish().expect_status(67).expect_message("no rank can ever continue");
    assert!(!outcome.stderr.contains("SIGINT"), "{outcome:?}");
}

#[test]
fn attach_merges_the_stacks_of_a_plain_job_and_leaves_it_unharmed() {
    for mpi in Mpi::ALL {
        let Mishaps { scratch, .. } = Mishaps::new(mpi);
        // A shell stands between the launcher and each rank.
        let words = mpi.launch(3, &["sh", "-c", "./mishaps idle; true"]);
        let job = scratch.start(scratch.command(&words[0]).args(&words[1..]));
        await_ready(&job, 3);
        let rank = scratch.processes().into_iter().find(|process| process.name == "mishaps").unwrap().id;
        for pid in [job.id.pid, rank.pid] {
            let text = wait_for("the ranks to settle", || {
                let text = scratch.mpiscope(&["attach", &pid.to_string()]).expect_status(0).stdout;
                (text.contains("2 threads: in MPI_Barrier") && text.contains(&place("wait"))).then_some(text)
            });
            expect_in(&text, &["mishaps (3 ranks): ranks 0-2", "rank 1, 1 thread", &place("barrier")]);
        }
        scratch.write("go", "");
        let output = job.finish().expect_status(0).stdout;
        assert!(output.matches("is done").count() == 3 && !output.contains("interrupted"), "{output}");
    }
}

#[test]
fn attach_says_what_it_cannot_reach() {
    let scratch = Scratch::new();
    let plain = scratch.start(scratch.command("sleep").arg("100"));
    scratch.mpiscope(&["attach", &plain.id.pid.to_string()]).expect_status(2).expect_message("is no MPI rank");
    scratch.mpiscope(&["attach", "4294967295"]).expect_status(2).expect_message("there is no process");

    let job = scratch.path("job");
    let place =
        [("OMPI_COMM_WORLD_RANK", "2"), ("OMPI_COMM_WORLD_SIZE", "4"), ("PMIX_NAMESPACE", job.to_str().unwrap())];
    let rank = scratch.start(scratch.command("sleep").arg("100").envs(place));
    let outcome = scratch.mpiscope(&["attach", &rank.id.pid.to_string()]).expect_status(0);
    expect_in(&outcome.stdout, &["sleep (4 ranks): rank 2"]);
    outcome.expect_message("not on this node");
}
