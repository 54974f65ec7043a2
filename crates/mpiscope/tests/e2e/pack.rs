//! `mpiscope pack`, and runs that come from strangers.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use job::Visit;
use record::folder::{Contents, Folder, Manifest};

use crate::puppet::{Puppet, cites, line_of, mentions};
use crate::support::{Mpi, Scratch, wait_for};

const QUOTED: &str = "MPI_Recv(&value, 1, MPI_INT";

fn deadlocked(verb: &str) -> Puppet {
    let puppet = Puppet::new(Mpi::Mpich);
    puppet.release("a");
    puppet.scratch.start(&mut puppet.scratch.job_command(verb, &[], &puppet.job("a", "deadlock"))).finish();
    puppet
}

fn full_report(scratch: &Scratch, run: &str) -> String {
    scratch.mpiscope(&["report", run, "--full"]).expect_status(0).stdout
}

fn source(scratch: &Scratch, run: &str, file: &str) -> Option<String> {
    Visit::open(scratch.path(run)).unwrap().source(scratch.path(file).to_str().unwrap())
}

fn shell(scratch: &Scratch, script: &str) {
    scratch.start(scratch.command("sh").args(["-ec", script])).finish().expect_status(0);
}

#[test]
fn an_archive_reads_as_its_run_did_without_the_program() {
    for verb in ["run", "check"] {
        let puppet = deadlocked(verb);
        let scratch = &puppet.scratch;
        let (report, text) = (full_report(scratch, "run"), fs::read_to_string(scratch.path("puppet.c")).ok());
        assert!(report.contains(QUOTED), "{report}");
        assert_eq!(source(scratch, "run/1", "puppet.c"), text);
        scratch.mpiscope(&["pack", "run", "--sources", "-o", "with"]).expect_status(0).expect_message("/puppet.c");
        scratch.mpiscope(&["pack", "run"]).expect_status(0).expect_message("host names").expect_message("no source");
        shell(scratch, "rm -r run puppet puppet.c; tar xf with");

        for run in ["with", "mpiscope-run"] {
            assert_eq!((full_report(scratch, run), source(scratch, run, "puppet.c")), (report.clone(), text.clone()));
        }
        assert!(scratch.mpiscope(&["status", "with"]).expect_status(0).stdout.contains("ended with status 67"));
        scratch.mpiscope(&["pack", "with", "-o", "again"]).expect_status(0);
        for run in ["run-1.mpiscope.tar", "again"] {
            assert!(cites(&scratch.report_of(run), line_of(QUOTED)));
            let mut contents = Contents::new(Folder::open(scratch.path(run)).unwrap());
            contents.refresh();
            assert!(!format!("{:?}", contents.reports).contains("source: Some"));
            assert_eq!(source(scratch, run, "puppet.c"), None);
            assert_eq!(fs::metadata(scratch.path(run)).unwrap().mode() & 0o777, 0o600);
        }
    }
}

#[test]
fn a_live_run_is_packed_with_its_lines() {
    let puppet = Puppet::new(Mpi::Mpich);
    let scratch = &puppet.scratch;
    let running = scratch.start(&mut scratch.job_command("trace", &[], &puppet.job("a", "finish")));
    puppet.ranks("a");
    let waits = || scratch.mpiscope(&["status", "run"]).stdout.contains("in MPI_Barrier").then_some(());
    wait_for("a rank to wait", waits);
    scratch.mpiscope(&["pack", "run", "-o", "live"]).expect_status(0).expect_message("still running");
    puppet.release("a");
    running.finish().expect_status(0);
    fs::remove_file(scratch.path("puppet")).unwrap();
    let status = scratch.mpiscope(&["status", "live"]).expect_status(0).stdout;
    assert!(status.contains("packed before its end") && status.contains("puppet.c:"), "{status}");
    let calls = scratch.mpiscope(&["dump", "live"]).expect_status(0).expect_message("packed before").stdout;
    assert!(calls.lines().any(|line| line.contains("puppet.c:") && line.contains("UNFINISHED")), "{calls}");
    scratch.mpiscope(&["stop", "live"]).expect_status(2);
}

#[test]
fn nothing_is_overwritten_unasked() {
    let scratch = Scratch::new();
    scratch.run(&[], &["true"]).expect_status(0);
    let mine = scratch.write("mine", "notes");
    symlink("nowhere", scratch.path("link")).unwrap();
    for name in ["mine", "link"] {
        scratch.mpiscope(&["pack", "run", "-o", name]).expect_status(2).expect_message("--force");
    }
    assert_eq!(fs::read_to_string(mine).unwrap(), "notes");
    scratch.mpiscope(&["report", "mine"]).expect_status(2).expect_message("no archive");
    scratch.mpiscope(&["pack", "run", "-o", "mine", "--force"]).expect_status(0);
    assert_eq!(scratch.report_of("mine"), scratch.report());
    assert!(scratch.mpiscope(&["pack", "run", "-o", "-"]).expect_status(0).stdout.starts_with("mpiscope-run/manifest"));
    shell(&scratch, "head -c -1100 mine >cut");
    assert!(mentions(&scratch.report_of("cut"), "cut short"));
}

#[test]
fn only_the_original_folder_leads_to_files_and_only_to_unchanged_ones() {
    let puppet = deadlocked("run");
    let scratch = &puppet.scratch;
    scratch.write("secret.c", "secret");
    assert_eq!(source(scratch, "run/1", "secret.c"), None);

    // Without a journal, the reader would look up the paths that the recording names.
    shell(scratch, "cp -r run/1 copy; cp -r run/1 kept; : >copy/journal; mkdir forged");
    let original = Folder::open(scratch.path("run/1")).unwrap().manifest.unwrap();
    let path = scratch.path("copy").into_os_string().into_encoded_bytes();
    Folder::create(scratch.path("forged"), Manifest { path, ..original }).unwrap();
    shell(scratch, "cp forged/manifest copy/");
    let report = full_report(scratch, "copy");
    assert!(report.contains("this is a copy") && !report.contains("puppet.c"), "{report}");
    assert!(scratch.mpiscope(&["report", "copy", "--trust"]).expect_status(0).stdout.contains(QUOTED));
    assert_eq!(source(scratch, "kept", "puppet.c"), None);
    scratch.mpiscope(&["pack", "kept", "--sources"]).expect_status(0).expect_message("0 whole files");

    shell(scratch, "echo >>puppet.c");
    assert_eq!(source(scratch, "run/1", "puppet.c"), None);
}
