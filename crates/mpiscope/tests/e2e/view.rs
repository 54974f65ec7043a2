//! `mpiscope view` on real jobs, in Chromium. The scripts that drive it are in `tests/browser`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{MPISCOPE, Mpi, Running, Scratch, program, wait_for};

/// The names of the program and of its source file are markup.
const NAME: &str = "<img src=x onerror=window.isHijacked=true>";

fn compile(scratch: &Scratch) -> String {
    scratch.compile_source(Mpi::OpenMpi, &format!("{NAME}.c"), &fs::read_to_string(program("viewed.c")).unwrap())
}

pub fn address(viewer: &Running) -> String {
    viewer.wait_for_message("ssh -");
    viewer.stdout().trim().to_owned()
}

pub fn browse(scratch: &Scratch, script: &str) {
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

fn ask(url: &str, name: &str, question: Value) -> Value {
    let (host, folder) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut stream, body, mut answer) = (TcpStream::connect(host).unwrap(), question.to_string(), String::new());
    write!(stream, "POST /{folder}{name} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn it_shows_only_recorded_sources_and_of_an_archive_only_packed_ones() {
    let scratch = Scratch::new();
    let job = Mpi::OpenMpi.launch(2, &[&compile(&scratch)]);
    scratch.start(&mut scratch.job_command("trace", &[], &job)).finish().expect_status(0);
    scratch.mpiscope(&["pack", "run", "--output", "bare"]).expect_status(0);
    scratch.mpiscope(&["pack", "run", "--sources", "--output", "whole"]).expect_status(0);
    let (source, other) = (scratch.path(&format!("{NAME}.c")), scratch.write("other.c", "private"));
    for (run, has_source) in [("run", true), ("bare", false), ("whole", true)] {
        let viewer = scratch.start(scratch.command(MPISCOPE).args(["view", run, "--no-browser"]));
        let url = address(&viewer);
        let newest = || ask(&url, "status", json!({"edition": 0}))["edition"].as_u64().filter(|&edition| edition > 0);
        let edition = wait_for("the trace", newest);
        let text = |file| ask(&url, "source", json!({"edition": edition, "file": file}));
        assert_eq!(
            text(&source).as_str(),
            has_source.then(|| fs::read_to_string(&source).unwrap()).as_deref(),
            "{run}"
        );
        assert_eq!(text(&other), Value::Null);
    }
}
