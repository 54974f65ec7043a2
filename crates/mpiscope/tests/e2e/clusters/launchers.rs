//! The MPIs' own launchers, reaching the nodes as they would by ssh.

use std::path::PathBuf;

use super::hosts::{Hosts, LOGIN};
use super::{SOURCE, codes, line_of};
use crate::puppet::cites;
use crate::support::{self, Mpi};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    OpenMpi,
    OpenMpi5,
    Hydra,
}

use Launcher::{Hydra, OpenMpi, OpenMpi5};

impl Launcher {
    /// The hosts, and the start of a command line that fills two slots on each node in turn.
    pub fn prepare(self) -> (Hosts, String) {
        let hosts = Hosts::new(if self == Hydra { Mpi::Mpich } else { Mpi::OpenMpi });
        let line = match self {
            Hydra => "mpiexec.mpich -launcher ssh -hosts node1,node2".into(),
            OpenMpi => "mpirun.openmpi --hostfile nodes --map-by node".into(),
            OpenMpi5 => {
                let bin = open_mpi_5().join("bin").display().to_string();
                let source = support::program(SOURCE).display().to_string();
                hosts.shell(LOGIN, &format!("OMPI_CC=gcc '{bin}/mpicc' -g -o app '{source}'"));
                format!("{bin}/mpirun --hostfile nodes --map-by node")
            }
        };
        hosts.scratch.write("nodes", "node1 slots=2\nnode2 slots=2\n");
        (hosts, line)
    }
}

fn open_mpi_5() -> PathBuf {
    std::env::var_os("MPISCOPE_TEST_OPENMPI5").expect("MPISCOPE_TEST_OPENMPI5 names an installation").into()
}

fn expect_deadlock(launcher: Launcher, ranks: u32, rest: &str) {
    let (hosts, launch) = launcher.prepare();
    let running = hosts.start(&format!("mpiscope run --out run -- {launch} {rest}"));
    hosts.expect_prompt_deadlock(|| running.stderr());
    running.finish().expect_status(67);
    hosts.expect_proven_deadlock(ranks);
}

/// The user's preload and variables arrive beside the probe, and a bare name is found in the working directory.
fn expect_users_settings_kept(launcher: Launcher) {
    let (hosts, launch) = launcher.prepare();
    let line = format!("mpiscope run --out run -- {launch} -x LD_PRELOAD=libm.so.6 -x GREETING=hello -n 2 app finish");
    let outcome = hosts.start(&line).finish().expect_status(0);
    assert_eq!(outcome.stdout.matches(".so:libm.so.6 hello").count(), 2, "{outcome:?}");
    hosts.expect_clean(2);
}

fn expect_exec(launcher: Launcher) {
    let (hosts, launch) = launcher.prepare();
    let running = hosts.start(&format!("{launch} -n 2 mpiscope exec --out run ./app deadlock"));
    hosts.expect_prompt_deadlock(|| running.stderr());
    assert_ne!(running.finish().status, 0);
    hosts.expect_proven_deadlock(2);
}

fn expect_crash(launcher: Launcher) {
    let (hosts, launch) = launcher.prepare();
    assert_ne!(hosts.start(&format!("mpiscope run --out run -- {launch} -n 2 ./app crash")).finish().status, 0);
    let report = hosts.scratch.report();
    assert_eq!(report["verdict"]["culprit_ranks"], serde_json::json!([1]), "{report:#}");
    assert!(cites(&report, line_of("the crash")) && codes(&report) == ["crash"], "{report:#}");
    hosts.expect_nothing_left();
}

/// Rank 0, which makes the choices, runs on another node than the command.
fn expect_replay(launcher: Launcher) {
    let (hosts, launch) = launcher.prepare();
    let mpi = if launcher == Hydra { Mpi::Mpich } else { Mpi::OpenMpi };
    let program = hosts.scratch.compile(mpi, &support::program("choices.c"), &[]);
    let recorded = hosts.start(&format!("mpiscope run --record --out run -- {launch} -n 3 {program}")).finish();
    let replayed = hosts.start("mpiscope replay run").finish().expect_status(0);
    assert!(recorded.stdout.contains("history") && replayed.stdout == recorded.stdout, "{recorded:?} {replayed:?}");
    hosts.expect_nothing_left();
}

macro_rules! tests {
    ($($name:ident: $check:expr;)*) => {$(
        #[test]
        #[ignore = "needs root"]
        fn $name() {
            $check
        }
    )*};
}

tests! {
    open_mpi_4: expect_deadlock(OpenMpi, 4, "-n 4 ./app deadlock");
    open_mpi_4_mpmd: expect_deadlock(OpenMpi, 3, "-n 1 ./app deadlock : -n 2 ./app deadlock second");
    open_mpi_4_spawn: expect_deadlock(OpenMpi, 2, "-n 1 ./app spawn");
    open_mpi_4_users_settings: expect_users_settings_kept(OpenMpi);
    open_mpi_4_exec: expect_exec(OpenMpi);
    open_mpi_4_crash: expect_crash(OpenMpi);
    open_mpi_4_replay: expect_replay(OpenMpi);
    open_mpi_5_plain: expect_deadlock(OpenMpi5, 4, "-n 4 ./app deadlock");
    open_mpi_5_mpmd: expect_deadlock(OpenMpi5, 3, "-n 1 ./app deadlock : -n 2 ./app deadlock second");
    open_mpi_5_spawn: expect_deadlock(OpenMpi5, 2, "-n 1 ./app spawn");
    open_mpi_5_users_settings: expect_users_settings_kept(OpenMpi5);
    open_mpi_5_exec: expect_exec(OpenMpi5);
    hydra: expect_deadlock(Hydra, 2, "-n 2 ./app deadlock");
    hydra_mpmd: expect_deadlock(Hydra, 2, "-n 1 ./app deadlock : -n 1 ./app deadlock second");
    hydra_exec: expect_exec(Hydra);
    hydra_crash: expect_crash(Hydra);
    hydra_replay: expect_replay(Hydra);
}
