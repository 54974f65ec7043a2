//! The command gets its signals, streams and status as if mpiscope were not there.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;

use libc::{SIGINT, SIGTERM, SIGUSR1};

use crate::puppet::{Puppet, RANKS};
use crate::support::{MPISCOPE, Mpi, Running, Scratch, open_terminal, wait_for};

/// Prints a line for each SIGTERM. SIGUSR1 ends it, and mpiscope passes that on last.
const COUNTER: &str = r#"#include <signal.h>
#include <unistd.h>
static void count(int signal) { write(1, "term\n", 5); }
static void leave(int signal) { _exit(7); }
int main(void) {
    signal(SIGTERM, count);
    signal(SIGUSR1, leave);
    write(1, "ready\n", 6);
    for (;;) pause();
}
"#;

fn signal_group(running: &Running, signal: i32) {
    // SAFETY: no memory is passed, and the group is the one that the test made for this command.
    unsafe { libc::killpg(running.id.pid as libc::pid_t, signal) };
}

#[test]
fn sigterm_arrives_exactly_once() {
    let scratch = Scratch::new();
    let counter = scratch.compile_source(Mpi::Mpich, "counter.c", COUNTER);
    let senders: [fn(&Running); 2] = [|running| running.id.signal(SIGTERM), |running| signal_group(running, SIGTERM)];
    for send in senders {
        let running = scratch.start(&mut scratch.run_command(&[], &[&counter]));
        let has_witness = || scratch.processes().iter().any(|process| process.name == "cat");
        wait_for("the start", || (running.stdout() == "ready\n" && has_witness()).then_some(()));
        send(&running);
        let is_taken = || {
            fs::read_to_string(format!("/proc/{}/status", running.id.pid))
                .unwrap()
                .contains("ShdPnd:\t0000000000000000")
        };
        wait_for("the signal to arrive", || (running.stdout().contains("term") && is_taken()).then_some(()));
        running.id.signal(SIGUSR1);
        assert_eq!(running.finish().expect_status(7).stdout, "ready\nterm\n");
    }
}

#[test]
fn sigterm_reports_what_each_rank_was_doing() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let running = puppet.start(&[], "finish");
        running.id.signal(SIGTERM);
        let outcome = running.finish().expect_message("got SIGTERM").expect_message("MPI_Barrier");
        assert!(![66, 67].contains(&outcome.status), "{outcome:?}");
        assert_eq!(puppet.scratch.report()["jobs"][0]["occasion"], "interrupted");
        puppet.expect_nothing_left();
    }
}

#[test]
fn a_job_that_checkpoints_on_sigterm_goes_on_to_its_own_result() {
    let puppet = Puppet::new(Mpi::Mpich);
    let running = puppet.start(&[], "checkpoint");
    running.id.signal(SIGTERM);
    wait_for("the checkpoints", || (running.stdout().matches("checkpoint").count() == RANKS as usize).then_some(()));
    puppet.release("a");
    assert_eq!(running.finish().expect_status(0).stdout, "checkpoint\ncheckpoint\na is done\n");
    assert_eq!(puppet.scratch.report()["jobs"][0]["occasion"], "ended");
}

#[test]
fn ctrl_c_on_a_terminal_reports_what_each_rank_was_doing() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let (mut keyboard, terminal) = open_terminal();
        let mut command = puppet.scratch.command("setsid");
        command.args(["--ctty", "--wait", MPISCOPE, "run", "--out", "run"]).args(puppet.job("a", "finish"));
        let running = puppet.scratch.start(with_default_sigint(command.stdin(terminal)));
        puppet.ranks("a");
        puppet.agent();
        keyboard.write_all(b"\x03").unwrap();
        let outcome = running.finish().expect_message("got SIGINT").expect_message("MPI_Barrier");
        assert!(![66, 67].contains(&outcome.status), "{outcome:?}");
        puppet.expect_nothing_left();
    }
}

/// A shell starts background commands, as the tests may be, with SIGINT ignored.
fn with_default_sigint(command: &mut std::process::Command) -> &mut std::process::Command {
    // SAFETY: `signal` is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(SIGINT, libc::SIG_DFL);
            Ok(())
        })
    }
}

#[test]
fn streams_descriptors_and_status_are_the_commands_own() {
    let scratch = Scratch::new();
    let script = r#"echo in | "$0" run --out run sh -c 'cat; echo err >&2; echo extra >&7; exit 42' 7>extra"#;
    let outcome = scratch.start(scratch.command("sh").args(["-c", script, MPISCOPE])).finish().expect_status(42);
    assert_eq!(
        (outcome.stdout.as_str(), fs::read_to_string(scratch.path("extra")).unwrap().as_str()),
        ("in\n", "extra\n")
    );
    let lines: Vec<&str> = outcome.stderr.lines().collect();
    assert!(matches!(lines[..], ["err", ours] if ours.starts_with("mpiscope: nothing was recorded")), "{lines:?}");
    assert_eq!(scratch.run(&[], &["sh", "-c", "kill -USR1 $$"]).signal, Some(SIGUSR1));
}

#[test]
fn the_command_inherits_what_it_would_without_mpiscope() {
    let scratch = Scratch::new();
    for setting in ["--default-signal", "--ignore-signal=PIPE,CHLD,HUP,XFSZ", "--block-signal=TERM,USR2"] {
        for probe in [&["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"][..], &["ls", "/proc/self/fd"]] {
            let output = |prefix: &[&str]| {
                scratch
                    .start(scratch.command("env").arg(setting).args(prefix).args(probe))
                    .finish()
                    .expect_status(0)
                    .stdout
            };
            assert_eq!(output(&[MPISCOPE, "run"]), output(&[]), "{setting}");
        }
    }
}
