//! Nodes that die, freeze, or share no file system.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::hosts::{Hosts, LOGIN, NODES};
use super::launchers::Launcher::{self, Hydra, OpenMpi};
use super::{PROMPT, codes, line_of};
use crate::puppet::{cites, mentions};
use crate::support::{MPISCOPE, Running, is_agent, wait_for};

/// Rank 0 sleeps on the first node, and rank 1 waits for it on the second.
fn start_waiting(launcher: Launcher, then: &str) -> (Hosts, Running) {
    let (hosts, launch) = launcher.prepare();
    let running = hosts.start(&format!("mpiscope run --out run -- {launch} -n 2 ./app wait {then}"));
    hosts.await_ranks();
    wait_for("both nodes' snapshots", || NODES.iter().all(|node| hosts.has_recorded(node)).then_some(()));
    (hosts, running)
}

#[test]
#[ignore = "needs root"]
fn a_killed_node_is_named() {
    for launcher in [OpenMpi, Hydra] {
        let (hosts, running) = start_waiting(launcher, "");
        hosts.kill("node2");
        running.wait_for_message("node node2 has gone silent");
        // Open MPI's launcher waits for the lost node for ever.
        let launchers = hosts.processes(LOGIN).into_iter().filter(|process| process.name.starts_with("mpirun"));
        launchers.for_each(|launcher| launcher.id.signal(libc::SIGKILL));
        let outcome = running.finish();
        assert!(![0, 66, 67].contains(&outcome.status), "{outcome:?}");
        let report = hosts.scratch.report();
        assert_eq!(json!([report["verdict"]["kind"], codes(&report)]), json!(["environment", ["silent-node"]]));
    }
}

/// The frozen rank's last known state would close a cycle with the other's.
#[test]
#[ignore = "needs root"]
fn a_frozen_node_is_named_and_proves_nothing() {
    let (hosts, launch) = OpenMpi.prepare();
    let running = hosts.start(&format!("mpiscope run --out run --stall 2s -- {launch} -n 2 ./app exchange"));
    hosts.await_ranks();
    wait_for("the receive to be recorded", || cites(&hosts.scratch.report(), line_of("the exchange")).then_some(()));
    hosts.freeze("node2");
    hosts.scratch.write("go", "");
    running.wait_for_message("node node2 has gone silent");
    hosts.thaw("node2");
    let outcome = running.finish().expect_status(0).expect_message("withdrawn");
    assert!(!outcome.stderr.contains("error["), "{outcome:?}");
    hosts.expect_clean(2);
}

#[test]
#[ignore = "needs root"]
fn an_agent_killed_on_another_node_is_replaced() {
    let (hosts, running) = start_waiting(Hydra, "deadlock");
    hosts
        .processes("node2")
        .iter()
        .filter(|process| is_agent(process))
        .for_each(|agent| agent.id.signal(libc::SIGKILL));
    hosts.scratch.write("go", "");
    running.finish().expect_status(67);
    hosts.expect_proven_deadlock(2);
}

/// `unshared`: folders of the scratch folder that the nodes do not share.
fn expect_parts_taken_together(launcher: Launcher, line: &str, unshared: &[&str], parts: &[&str]) {
    let (hosts, launch) = launcher.prepare();
    unshared.iter().for_each(|folder| NODES.iter().for_each(|node| hosts.unshare_folder(node, folder)));
    let running = hosts.start(&line.replace("LAUNCH", &launch));
    running.wait_for_message("does not share");
    assert!(hosts.await_ranks().elapsed().unwrap() < PROMPT);
    if parts.len() == NODES.len() {
        running.wait_for_message("nothing is heard of rank 1");
    }
    std::thread::sleep(analysis::EARLY);
    running.id.signal(libc::SIGTERM);
    assert!(!running.finish().stderr.contains("error["));
    hosts.expect_nothing_left();

    let alone = hosts.scratch.report_of("node2.run");
    assert!(mentions(&alone, "rank 0 was not observed") && mentions(&alone, "shared no file system"), "{alone:#}");
    let together =
        hosts.scratch.mpiscope(&[&["report", "--trust", "--format", "json"], parts].concat()).expect_status(0);
    let report: serde_json::Value = serde_json::from_str(&together.stdout).unwrap();
    assert_eq!(json!([report["ranks"], report["verdict"]["kind"]]), json!([2, "application"]), "{report:#}");
    assert!(cites(&report, line_of("the deadlock")) && !mentions(&report, "not observed"), "{report:#}");
}

#[test]
#[ignore = "needs root"]
fn run_without_a_shared_run_folder() {
    let line = "mpiscope run --out run -- LAUNCH -n 2 ./app deadlock";
    expect_parts_taken_together(Hydra, line, &["run"], &["node1.run", "run", "node2.run"]);
}

#[test]
#[ignore = "needs root"]
fn run_without_a_shared_run_folder_or_cache() {
    let line = "mpiscope run --out run -- LAUNCH -n 2 ./app deadlock";
    expect_parts_taken_together(OpenMpi, line, &["run", "cache"], &["run", "node1.run", "node2.run"]);
}

#[test]
#[ignore = "needs root"]
fn exec_without_a_shared_file_system() {
    let line = "LAUNCH -n 2 mpiscope exec --out run ./app deadlock";
    expect_parts_taken_together(OpenMpi, line, &["run", "cache"], &["node1.run", "node2.run"]);
}

#[test]
#[ignore = "needs root"]
fn a_node_without_mpiscope_runs_its_ranks_unharmed() {
    let (hosts, launch) = OpenMpi.prepare();
    hosts.shell(LOGIN, "mkdir bin");
    fs::copy(MPISCOPE, hosts.scratch.path("bin/mpiscope")).unwrap();
    ["bin", "cache"].iter().for_each(|folder| hosts.unshare_folder("node2", folder));
    let running = hosts.start(&format!("bin/mpiscope run --out run -- {launch} -n 2 ./app wait"));
    running.wait_for_message("nothing is heard of rank 1");
    hosts.scratch.write("go", "");
    running.finish().expect_status(0).expect_message("rank 1 was not observed");
}

#[test]
#[ignore = "needs root"]
fn a_run_folder_with_spaces_and_accents_reaches_the_nodes() {
    let (hosts, launch) = OpenMpi.prepare();
    let out = Path::new("l'été $HOME");
    let mut command = hosts.command(LOGIN, &[MPISCOPE, "run", "--out"]);
    command.arg(out).args(super::words(&format!("{launch} -n 2 ./app deadlock")));
    hosts.scratch.start(&mut command).finish().expect_status(67).expect_message("error[deadlock]");
}

#[test]
#[ignore = "needs root"]
fn debug_prints_the_command_for_the_ranks_node() {
    let (hosts, running) = start_waiting(OpenMpi, "");
    let printed = hosts.start("mpiscope debug run --rank 1 -- -nx -batch").finish().expect_status(0);
    let line = printed.expect_message("it is on another node").stdout;
    assert!(line.starts_with("ssh -t -- node2 "), "{line}");
    let gdb = hosts.shell(LOGIN, &format!("./{line}"));
    assert!(gdb.contains("in main") && gdb.contains(super::SOURCE), "{gdb}");
    hosts.scratch.write("go", "");
    running.finish().expect_status(0);
}
