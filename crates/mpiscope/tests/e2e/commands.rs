//! What each command does when nothing goes wrong with mpiscope itself.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use crate::puppet::{Puppet, RANKS, cites, findings, line_of};
use crate::support::{MPISCOPE, Mpi, Scratch, open_terminal, wait_for};

#[test]
fn a_clean_run_says_one_line_and_keeps_its_files_private() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        puppet.release("a");
        let outcome = puppet.scratch.run(&[], &puppet.job("a", "finish")).expect_status(0);
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("a is done\n", 1), "{outcome:?}");
        assert!(!puppet.has_shared_memory("run/1"));
        let report = puppet.scratch.report();
        assert!(
            report["ranks"] == RANKS && report["verdict"]["kind"] == "none" && findings(&report).is_empty(),
            "{report:#}"
        );
        for folder in ["run", "run/1", "run/1/nodes"] {
            for entry in fs::read_dir(puppet.scratch.path(folder)).unwrap().flatten() {
                assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
            }
        }
    }
}

#[test]
fn a_script_goes_on_after_its_hung_job_and_each_job_is_reported() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let jobs = [("a", "finish"), ("b", "deadlock"), ("c", "finish")].map(|(name, ending)| {
            puppet.release(name);
            puppet.job(name, ending).join(" ")
        });
        let outcome = puppet.scratch.run(&[], &["sh", "-c", &jobs.join("; ")]).expect_status(67);
        assert!(outcome.stdout.starts_with("a is done") && outcome.stdout.ends_with("c is done\n"), "{outcome:?}");
        let report = puppet.scratch.report();
        let kinds: Vec<_> = report["jobs"].as_array().unwrap().iter().map(|job| &job["verdict"]["kind"]).collect();
        assert_eq!(kinds, ["none", "application", "none"]);
        puppet.expect_nothing_left();
    }
}

#[test]
fn ending_one_job_spares_the_job_beside_it() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let [hung, healthy] = [puppet.job("a", "deadlock"), puppet.job("b", "finish")].map(|job| job.join(" "));
        // Two Open MPI launchers that start at once can trip over their shared session folder.
        let script = format!("{healthy} & until [ -s b.0 ]; do sleep 0.01; done; {hung}; touch b.go; wait");
        puppet.release("a");
        let outcome = puppet.scratch.run(&[], &["sh", "-c", &script]).expect_status(67);
        assert!(outcome.stdout.contains("b is done"), "{outcome:?}");
        assert_eq!(puppet.scratch.report()["jobs"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_deadlocked_program_without_a_launcher_is_ended_too() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        puppet.release("a");
        puppet.scratch.run(&[], &["./puppet", "a", "deadlock"]).expect_status(67);
        puppet.expect_nothing_left();
    }
}

#[test]
fn a_slow_job_is_reported_and_the_report_withdrawn() {
    let puppet = Puppet::new(Mpi::OpenMpi);
    let running = puppet.start(&["--stall", "2s"], "finish");
    running.wait_for_message("the job goes on");
    assert_eq!(puppet.scratch.report()["verdict"]["kind"], "slow");
    puppet.release("a");
    running.finish().expect_status(0).expect_message("withdrawn");
    assert_eq!(puppet.scratch.report()["verdict"]["kind"], "none");
}

#[test]
fn status_shows_a_hung_job_that_is_only_reported_and_stop_ends_it() {
    for mpi in Mpi::ALL {
        let puppet = Puppet::new(mpi);
        let running = puppet.start(&["--on-hang", "report"], "deadlock");
        let status = || puppet.scratch.mpiscope(&["status", "run"]).expect_status(0).stdout;
        wait_for("the barrier to show", || status().contains("MPI_Barrier").then_some(()));
        puppet.release("a");
        running.wait_for_message("the job goes on");
        assert!(status().contains("MPI_Recv"));
        assert!(puppet.scratch.mpiscope(&["stop", "run"]).expect_status(0).stdout.contains("MPI_Recv"));
        running.finish().expect_status(67);
        assert!(status().contains("ended with status 67"));
        assert!(cites(&puppet.scratch.report(), line_of("MPI_Recv")));
        puppet.scratch.mpiscope(&["stop", "run"]).expect_status(2).expect_message("no MPI job is running");
        puppet.expect_nothing_left();
    }
}

#[test]
fn status_on_a_terminal_refreshes_until_the_run_ends() {
    let puppet = Puppet::new(Mpi::OpenMpi);
    let running = puppet.start(&[], "finish");
    let (screen, terminal) = open_terminal();
    let mut status = puppet
        .scratch
        .command("timeout")
        .args(["120", MPISCOPE, "status", "run"])
        .env("TERM", "xterm")
        .stdout(terminal)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(screen).lines().map_while(Result::ok);
    assert!(lines.by_ref().filter(|line| line.contains("running for")).nth(1).is_some());
    puppet.release("a");
    assert_eq!(lines.filter(|line| line.contains("ended with status 0")).count(), 1);
    assert!(status.wait().unwrap().success());
    running.finish().expect_status(0);
}

#[test]
fn a_deadlock_across_two_nodes_is_proven_and_ended() {
    let puppet = Puppet::new(Mpi::Mpich);
    puppet.release("a");
    // A host name of its own gives rank 1 its own agent, which only the run folder can reach.
    let elsewhere = ["unshare", "--map-root-user", "--uts", "sh", "-c", "hostname elsewhere; exec ./puppet a deadlock"];
    let job = [&["./puppet", "a", "deadlock", ":", "-n", "1"][..], &elsewhere].concat();
    let mut command = puppet.scratch.run_command(&[], &puppet.mpi.launch(1, &job));
    puppet.scratch.start(command.env("UCX_TLS", "self,sysv")).finish().expect_status(67);
    assert_eq!(puppet.scratch.path("run/1/nodes").read_dir().unwrap().count(), 2 * 3);
    assert_eq!(puppet.scratch.report()["verdict"]["certainty"], "proven");
    puppet.expect_nothing_left();
}

#[test]
fn stop_never_guesses() {
    let puppet = Puppet::new(Mpi::Mpich);
    let first = puppet.start(&[], "finish");
    let second = puppet.scratch.start(&mut puppet.scratch.run_command(&[], &puppet.job("b", "finish")));
    puppet.ranks("b");
    puppet
        .scratch
        .mpiscope(&["stop", "run"])
        .expect_status(2)
        .expect_message("stop run/1")
        .expect_message("stop run/2");
    puppet.scratch.mpiscope(&["stop", "run/2"]).expect_status(0);
    second.finish().expect_status(67);
    puppet.release("a");
    first.finish().expect_status(0);
}

#[test]
fn folders_may_have_spaces_and_accents() {
    let puppet = Puppet::new(Mpi::Mpich);
    puppet.release("a");
    let mut command = puppet.scratch.command(MPISCOPE);
    command.env("XDG_CACHE_HOME", puppet.scratch.path("mon caché")).args(["run", "--out", "résultats: d'été"]);
    puppet.scratch.start(command.args(puppet.job("a", "deadlock"))).finish().expect_status(67);
    assert!(cites(&puppet.scratch.report_of("résultats: d'été"), line_of("MPI_Recv")));
}

#[test]
fn a_run_within_a_run_watches_its_own_job() {
    let puppet = Puppet::new(Mpi::Mpich);
    puppet.release("a");
    let inner = [MPISCOPE, "run", "--out", "inner"].map(String::from);
    puppet.scratch.run(&[], &[&inner[..], &puppet.job("a", "deadlock")].concat()).expect_status(67);
    assert!(cites(&puppet.scratch.report_of("inner"), line_of("MPI_Recv")));
}

#[test]
fn the_default_folder_keeps_failed_runs_and_the_last_clean_ones() {
    let scratch = Scratch::new();
    scratch.mpiscope(&["report"]).expect_status(2).expect_message("no run is in");
    scratch.mpiscope(&["run", "false"]).expect_status(1);
    (0..7).for_each(|_| drop(scratch.mpiscope(&["run", "true"]).expect_status(0)));
    let mut left: Vec<_> =
        fs::read_dir(scratch.path("mpiscope-runs")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["1", "4", "5", "6", "7", "8"]);
    assert!(scratch.mpiscope(&["report"]).expect_status(0).stdout.contains("nothing was recorded"));
}

#[test]
fn only_a_folder_that_the_user_named_must_be_writable() {
    let scratch = Scratch::new();
    scratch.write("mpiscope-runs", "a file");
    let mut command = scratch.command(MPISCOPE);
    command.env("XDG_CACHE_HOME", scratch.path("cache")).args(["run", "true"]);
    scratch.start(&mut command).finish().expect_status(0).expect_message("cache/mpiscope/runs/1");
    scratch.mpiscope(&["run", "--out", "mpiscope-runs", "true"]).expect_status(125);
}

#[test]
fn mistakes_get_their_own_statuses() {
    let scratch = Scratch::new();
    scratch.mpiscope(&["run"]).expect_status(2);
    scratch.mpiscope(&["run", "--stall", "soon", "true"]).expect_status(2);
    scratch.mpiscope(&["run", "--stal", "1s", "true"]).expect_status(2);
    scratch.mpiscope(&["report", "nowhere"]).expect_status(2).expect_message("nowhere");
    scratch.run(&[], &["./missing"]).expect_status(125).expect_message("cannot start `./missing`");
    assert!(!scratch.path("run/1").exists());
}

#[test]
fn explain_lists_prints_and_suggests() {
    let scratch = Scratch::new();
    let list = scratch.mpiscope(&["explain"]).expect_status(0).stdout;
    assert_eq!(list.lines().count(), analysis::EXPLANATIONS.len());
    assert!(
        scratch.mpiscope(&["explain", "warning[lost-message]"]).expect_status(0).stdout.starts_with("lost-message: ")
    );
    scratch.mpiscope(&["explain", "lost-mesage"]).expect_status(2).expect_message("did you mean `lost-message`");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scratch.command(MPISCOPE).arg("explain").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn doctor_passes_a_matching_pair_and_fails_a_mixed_one() {
    for (launcher, status) in [(Mpi::Mpich, 0), (Mpi::OpenMpi, 1)] {
        let scratch = Scratch::new();
        for (name, mpi) in [("mpicc", Mpi::Mpich), ("mpirun", launcher)] {
            std::os::unix::fs::symlink(format!("/usr/bin/{}", mpi.tool(name)), scratch.path(name)).unwrap();
        }
        let path = format!("{}:/usr/bin:/bin", scratch.path("").display());
        let outcome =
            scratch.start(scratch.command(MPISCOPE).arg("doctor").env("PATH", path)).finish().expect_status(status);
        assert_eq!(outcome.stdout.contains("rank 0 of 1"), status == 1, "{outcome:?}");
    }
}

#[test]
fn the_demo_hangs_and_is_explained() {
    let scratch = Scratch::new();
    let mut demo = scratch.command(MPISCOPE);
    demo.arg("demo").env_remove("OMPI_ALLOW_RUN_AS_ROOT").env_remove("OMPI_MCA_rmaps_base_oversubscribe");
    scratch.start(&mut demo).finish().expect_status(0).expect_message("heat.c").expect_message("MPI_Allreduce");
    assert_eq!(scratch.report_of("mpiscope-runs")["verdict"]["certainty"], "proven");
    scratch.start(demo.env("PATH", scratch.path(""))).finish().expect_status(125).expect_message("apt install");
}
