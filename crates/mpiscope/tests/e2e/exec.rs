//! `mpiscope exec` on one node. The tests in `clusters` try it across several.

use crate::matrix::{Cores, mpis};
use crate::puppet::{Puppet, RANKS, cites, findings, line_of};
use crate::support::{MPISCOPE, Mpi, Scratch, program};

#[test]
fn each_launch_gets_an_attempt_and_a_deadlock_is_ended() {
    for mpi in mpis() {
        let (puppet, _cores) = (Puppet::new(mpi), Cores::reserve(RANKS));
        let scratch = &puppet.scratch;
        puppet.release("a");
        let launch = |ending| {
            let job = mpi.launch(RANKS, &[MPISCOPE, "exec", "--out", "run", "./puppet", "a", ending]);
            scratch.start(scratch.command(&job[0]).args(&job[1..])).finish()
        };
        launch("finish").expect_status(0).expect_message("2 ranks");
        assert_ne!(launch("deadlock").expect_message("error[deadlock]").status, 0);

        let (clean, hung) = (scratch.report_of("run/1"), scratch.report_of("run/2"));
        assert!(clean["ranks"] == RANKS && findings(&clean).is_empty(), "{clean:#}");
        assert!(hung["verdict"]["certainty"] == "proven" && cites(&hung, line_of("MPI_Recv")), "{hung:#}");
        puppet.expect_nothing_left();
    }
}

#[test]
fn it_checks_or_traces_if_asked() {
    let (scratch, _cores) = (Scratch::new(), Cores::reserve(2));
    let launch = |flag, source: &str, arguments: &[&str]| {
        let rank = scratch.compile(Mpi::Mpich, &program(source), &["-pthread"]);
        let job = Mpi::Mpich.launch(2, &[&[MPISCOPE, "exec", flag, "--out", "run", &rank], arguments].concat());
        scratch.start(scratch.command(&job[0]).args(&job[1..])).finish()
    };
    launch("--trace", "traced.c", &["many"]).expect_status(0);
    assert!(scratch.mpiscope(&["profile", "run"]).expect_status(0).stdout.contains(" 40,000 "));
    launch("--check", "traced.c", &["many"]).expect_status(0).expect_message("no error or warning");
}
