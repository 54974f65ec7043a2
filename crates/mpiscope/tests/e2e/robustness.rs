//! The design's promises when a process is killed, space runs out, or the run folder is damaged.

use std::fs;

use libc::{SIGCONT, SIGKILL, SIGSTOP};
use serde_json::json;

use crate::puppet::{Puppet, RANKS, cites, findings, line_of, mentions};
use crate::support::{MPISCOPE, Mpi, Outcome, is_agent, wait_for};

#[test]
fn a_killed_rank_is_named() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let running = puppet.start(&[], "finish");
        puppet.agent();
        puppet.rank("a", 1).signal(SIGKILL);
        let outcome = running.finish().expect_message("rank 1 was the first to go");
        assert!(![0, 66, 67].contains(&outcome.status), "the launcher's status is kept: {outcome:?}");
        assert_eq!(puppet.scratch.report()["verdict"]["culprit_ranks"], json!([1]));
        puppet.expect_nothing_left();
    }
}

#[test]
fn a_killed_agent_is_replaced_and_the_deadlock_still_proven() {
    let puppet = Puppet::new(Mpi::Mpich);
    let running = puppet.start(&[], "deadlock");
    puppet.agent().signal(SIGKILL);
    running.wait_for_message("a new one has taken over");
    puppet.release("a");
    running.finish().expect_status(67);
    assert!(cites(&puppet.scratch.report(), line_of("MPI_Recv")));
    puppet.expect_nothing_left();
}

#[test]
fn a_rank_and_the_agent_killed_at_once_lose_no_call() {
    let puppet = Puppet::new(Mpi::Mpich);
    let running = puppet.start(&[], "finish");
    let (agent, calls) = (puppet.agent(), puppet.scratch.report()["calls"].as_u64());
    [agent, puppet.rank("a", 1)].iter().for_each(|process| process.signal(SIGKILL));
    running.finish().expect_message("warning[killed]");
    let report = puppet.scratch.report();
    assert!(report["ranks"] == RANKS && report["calls"].as_u64() >= calls, "{report:#}");
    puppet.expect_nothing_left();
}

#[test]
fn a_killed_launcher_leaves_a_report_and_its_status() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let running = puppet.start(&[], "finish");
        puppet.launcher().signal(SIGKILL);
        let outcome = running.finish().expect_message("killed by SIGKILL").expect_message("MPI_Barrier");
        assert_eq!(outcome.signal, Some(SIGKILL), "{outcome:?}");
        assert_eq!(puppet.scratch.report()["ranks"], RANKS);
    }
}

#[test]
fn ranks_that_outlive_the_command_are_named_and_can_be_stopped() {
    let puppet = Puppet::new(Mpi::Mpich);
    let script =
        format!("{} & until [ -s a.0 ] && [ -s a.1 ]; do sleep 0.01; done", puppet.job("a", "finish").join(" "));
    puppet.scratch.run(&[], &["sh", "-c", &script]).expect_status(0).expect_message("ranks 0-1 live on");
    puppet.scratch.mpiscope(&["stop", "run"]).expect_status(0);
    puppet.expect_nothing_left();
}

#[test]
fn the_job_outlives_a_killed_mpiscope() {
    let puppet = Puppet::new(Mpi::OpenMpi);
    let running = puppet.start(&[], "finish");
    running.id.signal(SIGKILL);
    puppet.release("a");
    puppet.expect_nothing_left();
    assert_eq!(running.finish().stdout, "a is done\n");
    let report = puppet.scratch.report();
    assert!(report["verdict"]["kind"] == "none" && mentions(&report, "mpiscope was killed"), "{report:#}");
}

#[test]
fn without_mpiscope_a_deadlock_can_still_be_read_and_stopped() {
    let puppet = Puppet::new(Mpi::Mpich);
    let running = puppet.start(&[], "deadlock");
    running.id.signal(SIGKILL);
    running.finish();
    puppet.release("a");
    wait_for("the proof", || {
        (puppet.scratch.report()["verdict"]["certainty"] == "proven"
            && cites(&puppet.scratch.report(), line_of("MPI_Recv")))
        .then_some(())
    });
    assert!(puppet.scratch.mpiscope(&["stop", "run"]).expect_status(0).stdout.contains("MPI_Recv"));
    puppet.expect_nothing_left();
}

#[test]
fn without_mpiscope_the_agent_saves_the_lines_from_a_rebuild() {
    let puppet = Puppet::new(Mpi::Mpich);
    let running = puppet.start(&[], "finish");
    puppet.agent();
    running.id.signal(SIGKILL);
    running.finish();
    puppet.rank("a", 1).signal(SIGKILL);
    puppet.expect_nothing_left();
    puppet.scratch.compile_source(Mpi::Mpich, "puppet.c", "int main(void) {}");
    let text = puppet.scratch.mpiscope(&["report", "run", "--full"]).expect_status(0).stdout;
    assert!(text.contains(&format!("puppet.c:{}", line_of("usleep") + 1)), "{text}");
}

#[test]
fn when_everything_is_killed_the_next_run_saves_and_clears_the_segments() {
    let puppet = Puppet::new(Mpi::Mpich);
    let running = puppet.start(&[], "finish");
    puppet.agent();
    let everything = puppet.scratch.processes();
    for signal in [SIGSTOP, SIGKILL] {
        everything.iter().for_each(|process| process.id.signal(signal));
    }
    running.finish();
    wait_for("all to die", || everything.iter().all(|process| !process.id.is_alive()).then_some(()));
    // Another test's run may be the one that clears them.
    puppet.scratch.mpiscope(&["run", "--out", "next", "true"]).expect_status(0);
    wait_for("the segments to go", || (!puppet.has_shared_memory("run/1")).then_some(()));
    let report = puppet.scratch.report();
    assert!(report["ranks"] == RANKS && !mentions(&report, "silent"), "{report:#}");
}

#[test]
fn a_frozen_agent_yields_no_verdict_until_it_thaws() {
    let puppet = Puppet::new(Mpi::OpenMpi);
    let running = puppet.start(&[], "deadlock");
    let agent = puppet.agent();
    agent.signal(SIGSTOP);
    puppet.release("a");
    assert_ne!(puppet.scratch.report()["verdict"]["kind"], "application");
    assert!(running.id.is_alive());
    agent.signal(SIGCONT);
    running.finish().expect_status(67);
}

#[test]
fn a_deleted_run_folder_harms_neither_the_job_nor_the_run_that_takes_its_place() {
    let puppet = Puppet::new(Mpi::Mpich);
    let first = puppet.start(&[], "finish");
    puppet.agent();
    fs::remove_dir_all(puppet.scratch.path("run")).unwrap();
    puppet.release("b");
    puppet.scratch.run(&[], &puppet.job("b", "finish")).expect_status(0);
    puppet.release("a");
    assert_eq!(first.finish().expect_status(0).expect_message("cannot write").stdout, "a is done\n");
    let report = puppet.scratch.report();
    assert!(report["ranks"] == RANKS && findings(&report).is_empty(), "{report:#}");
    puppet.expect_nothing_left();
}

/// Runs a script with mounts of its own. In it, `$MPISCOPE` and `$JOB` are the two commands.
fn with_private_mounts(puppet: &Puppet, ending: &str, script: &str) -> Outcome {
    let mut command = puppet.scratch.command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", script]);
    puppet.scratch.start(command.env("MPISCOPE", MPISCOPE).env("JOB", puppet.job("a", ending).join(" "))).finish()
}

#[test]
fn a_disk_that_fills_up_is_named_and_the_job_goes_on() {
    let puppet = Puppet::new(Mpi::Mpich);
    let script = r#"mkdir run; mount -t tmpfs -o size=256k tmpfs run
        "$MPISCOPE" run --out run sh -c 'cat /dev/zero >run/filler 2>/dev/null; $JOB; exit 3'"#;
    puppet.release("a");
    let outcome = with_private_mounts(&puppet, "finish", script).expect_status(3).expect_message("No space left");
    assert_eq!(outcome.stdout, "a is done\n");
}

#[test]
fn stop_works_on_a_full_disk() {
    let puppet = Puppet::new(Mpi::Mpich);
    let script = r#"mkdir run; mount -t tmpfs -o size=256k tmpfs run
        "$MPISCOPE" run --out run $JOB &
        until "$MPISCOPE" status run 2>&1 | grep -q 'puppet, 2 ranks'; do sleep 0.01; done
        cat /dev/zero >run/filler || "$MPISCOPE" stop run"#;
    with_private_mounts(&puppet, "finish", script).expect_status(0).expect_message("puppet has ended");
    wait_for("all processes to end", || puppet.scratch.processes().is_empty().then_some(()));
}

#[test]
fn small_shared_memory_is_left_to_mpi() {
    let puppet = Puppet::new(Mpi::Mpich);
    let script = r#"mount -t tmpfs -o size=64m tmpfs /dev/shm
        "$MPISCOPE" run --out run $JOB &
        until [ -s a.0 ] && [ -s a.1 ]; do sleep 0.01; done
        find /dev/shm -name '*.segment'; touch a.go; wait $!"#;
    assert_eq!(
        with_private_mounts(&puppet, "deadlock", script).expect_status(67).stdout.matches(".segment").count(),
        0
    );
    puppet.expect_nothing_left();
}

#[test]
fn full_shared_memory_does_not_stop_the_recording() {
    let puppet = Puppet::new(Mpi::OpenMpi);
    let script = r#"mount -t tmpfs -o size=4k tmpfs /dev/shm; head -c 4096 /dev/zero >/dev/shm/filler
        "$MPISCOPE" run --out run $JOB"#;
    puppet.release("a");
    with_private_mounts(&puppet, "deadlock", script).expect_status(67);
}

#[test]
fn a_file_size_limit_is_named_once_and_kills_no_rank() {
    let puppet = Puppet::new(Mpi::Mpich);
    puppet.release("a");
    // Singletons, since MPI's own shared memory would break the limit.
    let script = "ulimit -f 64; export UCX_TLS=self; ./puppet a finish && ./puppet a finish";
    let outcome = puppet.scratch.run(&[], &["sh", "-c", script]).expect_status(0);
    assert_eq!((outcome.stdout.lines().count(), outcome.stderr.matches("ulimit -f").count()), (2, 1), "{outcome:?}");
    assert!(mentions(&puppet.scratch.report(), "ulimit -f"));
    puppet.expect_nothing_left();
}

#[test]
fn a_cut_or_damaged_folder_gives_what_is_intact_and_names_the_rest() {
    let puppet = Puppet::new(Mpi::Mpich);
    puppet.release("a");
    puppet.scratch.run(&[], &puppet.job("a", "deadlock")).expect_status(67);
    wait_for("the agent to leave", || (!puppet.scratch.processes().iter().any(is_agent)).then_some(()));
    let log = format!("nodes/{}.log", record::node::name());
    let damages: [fn(&mut Vec<u8>); 3] = [Vec::clear, |bytes| bytes.truncate(bytes.len() - 9), |bytes| bytes[40] ^= 1];
    for file in ["manifest", "journal", &log] {
        let path = puppet.scratch.path("run/1").join(file);
        let whole = fs::read(&path).unwrap();
        for damage in damages {
            let mut bytes = whole.clone();
            damage(&mut bytes);
            fs::write(&path, &bytes).unwrap();
            let report = puppet.scratch.report();
            assert!(report["ranks"] == RANKS && mentions(&report, "run folder"), "{file}: {report:#}");
            if file != "journal" || !bytes.is_empty() {
                assert!(cites(&report, line_of("MPI_Recv")), "{file}: {report:#}");
            }
        }
        fs::write(&path, whole).unwrap();
    }
    assert!(!mentions(&puppet.scratch.report(), "run folder"));
}
