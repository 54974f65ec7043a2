//! `mpiscope view` on real jobs, in Chromium. The scripts that drive it are in `tests/browser`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{MPISCOPE, Mpi, Running, Scratch, program, wait_for};

/// The names of the program and of its source file are markup.
const NAME: &str = "<img src=x onerror=window.isHijacked=true>";

fn compile(scratch: &Scratch) -> String {
    scratch.compile_source(Mpi::OpenMpi, &format!("{NAME}.c"), &fs::read_to_string(program("viewed.c")).unwrap())
}

fn address(viewer: &Running) -> String {
    viewer.wait_for_message("ssh -");
    viewer.stdout().trim().to_owned()
}

fn browse(scratch: &Scratch, script: &str) {
    let viewer = scratch.start(scratch.command(MPISCOPE).args(["view", "run", "--no-browser"]));
    let mut node = scratch.command("node");
    node.arg(program("../browser").join(script)).env("MPISCOPE_TEST_URL", address(&viewer));
    scratch.start(&mut node).finish().expect_status(0);
}

#[test]
fn a_finished_run_in_the_browser() {
    let scratch = Scratch::new();
    let job = Mpi::OpenMpi.launch(3, &[&compile(&scratch)]);
    scratch.start(&mut scratch.job_command("trace", &[], &job)).finish().expect_status(0);
    browse(&scratch, "finished.test.js");
}

#[test]
fn a_live_job_and_its_hang_in_the_browser() {
    let scratch = Scratch::new();
    let job = Mpi::OpenMpi.launch(2, &[&compile(&scratch), "hang-now"]);
    let job = scratch.start(&mut scratch.job_command("trace", &[], &job));
    wait_for("the job's first calls", || {
        scratch.mpiscope(&["profile", "run"]).stdout.contains("MPI_Bcast").then_some(())
    });
    browse(&scratch, "live.test.js");
    job.finish().expect_status(67);
}

#[test]
fn the_token_is_on_no_command_line_and_a_taken_port_is_refused() {
    let scratch = Scratch::new();
    let job = Mpi::OpenMpi.launch(2, &[&compile(&scratch)]);
    scratch.start(&mut scratch.job_command("trace", &[], &job)).finish().expect_status(0);
    let opener = scratch.write("xdg-open", "#!/bin/sh\necho \"$@\" > opening && /bin/mv opening opened\n");
    fs::set_permissions(opener, fs::Permissions::from_mode(0o700)).unwrap();
    let mut view = scratch.command(MPISCOPE);
    view.args(["view", "run"]).env("PATH", scratch.path("")).env("DISPLAY", ":0").env_remove("SSH_CONNECTION");
    let viewer = scratch.start(&mut view);
    let (url, opened) = (address(&viewer), wait_for("the browser", || fs::read_to_string(scratch.path("opened")).ok()));
    let [.., port, token, _] = url.split([':', '/']).collect::<Vec<_>>()[..] else { panic!("{url}") };
    assert!(!opened.contains(token) && fs::read_to_string(opened.trim()).unwrap().contains(&url));
    assert_eq!(fs::metadata(opened.trim()).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(viewer.stderr().contains(&format!("{port}:127.0.0.1:{port}")));
    scratch.mpiscope(&["view", "run", "--port", port]).expect_status(2).expect_message("cannot listen on port");
}
