//! `mpiscope dump` and `mpiscope export`. Each export is read back by its format's own reader.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use record::trace::Departure;
use serde_json::{Value, json};
use timeline::synthetic::{Synthetic, operation};
use timeline::{Outcome, Role};

use crate::matrix::{Cores, test_file};
use crate::support::{MPISCOPE, Mpi, Scratch, program};

const SOURCE: &str = include_str!("../../../../tests/programs/exported.c");
/// Those that hold every call and message.
const WHOLE_FORMATS: [&str; 3] = ["perfetto", "otf2", "parquet"];

pub fn read_back(scratch: &Scratch, run: &str, format: &str, filters: &[&str]) -> Value {
    let export = ["export", run, "--format", format, "--output", format, "--force"];
    scratch.mpiscope(&[&export, filters].concat()).expect_status(0);
    assert_eq!(fs::metadata(scratch.path(format)).unwrap().mode() & 0o077, 0);
    // scripts/test installs the readers there.
    let mut reader = scratch.command(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools/bin/python"));
    reader.arg(test_file("readers/read_export.py")).args([format, format]);
    serde_json::from_str(&scratch.start(&mut reader).finish().expect_status(0).stdout).unwrap()
}

fn dump(scratch: &Scratch, run: &str, filters: &[&str]) -> Vec<String> {
    let text = scratch.mpiscope(&[&["dump", run], filters].concat()).expect_status(0).stdout;
    assert!(text.starts_with("# begin") && !text.contains('\x1b'));
    text.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn calls_in(dump: &[String]) -> Value {
    let mut calls = BTreeMap::<&str, u64>::new();
    for words in dump.iter().map(|line| line.split(' ').collect::<Vec<_>>()) {
        *calls.entry(words[4]).or_default() +=
            if words.get(6) == Some(&"FOLDED") { words[7].parse().unwrap() } else { 1 };
    }
    json!(calls)
}

fn line_of(text: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.contains(text)).unwrap()
}

/// Traces `exported.c`, and leaves nothing but its archive, `packed`.
fn packed_trace(mpi: Mpi, hangs: bool) -> Scratch {
    let scratch = Scratch::new();
    let program = scratch.compile(mpi, &program("exported.c"), &["-pthread"]);
    let job = mpi.launch(2, &[&program, "hang"][..1 + usize::from(hangs)]);
    let cores = Cores::reserve(2);
    scratch.start(&mut scratch.job_command("trace", &[], &job)).finish().expect_status(if hangs { 67 } else { 0 });
    drop(cores);
    scratch.mpiscope(&["pack", "run", "--output", "packed"]).expect_status(0).expect_message("traces");
    assert_eq!(dump(&scratch, "packed", &[]), dump(&scratch, "run", &[]));
    fs::remove_dir_all(scratch.path("run")).unwrap();
    fs::remove_file(scratch.path(&program)).unwrap();
    scratch
}

fn expect_the_programs_counts(scratch: &Scratch, hangs: bool) {
    let mut calls = json!({
        "MPI_Init_thread": 2, "MPI_Comm_rank": 2, "MPI_Comm_split": 2, "MPI_Comm_set_name": 2, "MPI_Irecv": 204,
        "MPI_Issend": 200, "MPI_Waitall": 202, "MPI_Wait": 2, "MPI_Sendrecv": 40, "MPI_Send": 3, "MPI_Iprobe": 100,
        "MPI_Cancel": 2, "MPI_Ibarrier": 2, "MPI_Intercomm_create": 2, "MPI_Bcast": 2, "MPI_Recv": if hangs { 3 } else { 1 },
    });
    if !hangs {
        calls["MPI_Finalize"] = 2.into();
    }
    let messages = json!({
        "0 to 1, tag 5, 32 bytes": 100, "1 to 0, tag 5, 32 bytes": 100, "0 to 1, tag 7, 4 bytes": 20,
        "1 to 0, tag 7, 4 bytes": 20, "0 to 1, tag 8, 4 bytes": 1, "1 to 0, tag 8, 4 bytes": 1, "1 to 0, tag 4, 8 bytes": 1,
    });
    let unfinished = vec![line_of("other, 6"); 2 * usize::from(hangs)];
    assert_eq!(calls_in(&dump(scratch, "packed", &[])), calls);
    let [_, otf2, parquet] = WHOLE_FORMATS.map(|format| {
        let read = read_back(scratch, "packed", format, &[]);
        let found = json!([read["calls"], read["messages"], read["threads"], read["unfinished"]]);
        assert_eq!(found, json!([calls, messages, 4, unfinished]), "in {format}");
        read
    });
    assert_eq!(otf2["unmatched"], json!({"sends": 0, "receives": 0}));
    let events = ["MPI_ISEND_COMPLETE", "MPI_REQUEST_CANCELLED", "NON_BLOCKING_COLLECTIVE_COMPLETE"];
    assert_eq!(events.map(|event| &otf2["events"][event]), [200, 2, 2]);
    let late = &parquet["late"][0];
    assert_eq!(json!([late[0], late[1], late[2]]), json!([0, 1, "late sender"]));

    let picture = read_back(scratch, "packed", "svg", &[]);
    let found = ["total", "rows", "arrows", "unfinished"].map(|key| &picture[key]);
    assert_eq!(json!(found), json!([770, 4, 243, unfinished.len()]));
}

#[test]
fn every_export_holds_every_call_and_message() {
    let scratch = packed_trace(Mpi::OpenMpi, false);
    expect_the_programs_counts(&scratch, false);
    let lines = dump(&scratch, "packed", &[]);
    assert!(lines.iter().map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap()).is_sorted());
    let isend =
        format!("1 0 MPI_Issend exported.c:{} to 0, tag 5, 32 bytes, on communicator `<b>&\"", line_of("MPI_Issend"));
    for text in [&isend, "from any, tag any, room for 400 bytes", "from 1, tag 5; completes request", "FOLDED 50 calls"]
    {
        assert!(lines.iter().any(|line| line.contains(text)), "`{text}` is not in {lines:#?}");
    }
    assert!(scratch.mpiscope(&["profile", "packed"]).expect_status(0).stdout.contains("exported.c:"));
}

#[test]
fn after_a_hang_they_hold_the_blocked_calls_too() {
    let scratch = packed_trace(Mpi::Mpich, true);
    expect_the_programs_counts(&scratch, true);
    assert!(dump(&scratch, "packed", &["--rank", "1"]).last().unwrap().contains("UNFINISHED; from 0, tag 6"));
}

#[test]
fn pauses_callbacks_and_unusual_requests_keep_the_exports_whole() {
    let scratch = Scratch::new();
    let program = scratch.compile(Mpi::Mpich, &program("traced.c"), &["-pthread"]);
    for (name, mark) in [("paused", "resumes the trace"), ("manners", "NESTED")] {
        let cores = Cores::reserve(2);
        let job = Mpi::Mpich.launch(2, &[&program, name]);
        scratch.start(&mut scratch.job_command("trace", &[], &job)).finish().expect_status(0);
        drop(cores);
        let lines = dump(&scratch, "run", &[]);
        assert!(lines.iter().any(|line| line.contains(mark)), "{lines:#?}");
        let all = WHOLE_FORMATS.map(|format| read_back(&scratch, "run", format, &[]));
        for read in &all {
            assert_eq!([&read["calls"], &read["messages"]], [&calls_in(&lines), &all[0]["messages"]]);
        }
    }
}

/// In each microsecond, each rank's two threads send to the next rank. A thread then makes 3 calls, of 100 ns each.
fn ring(scratch: &Scratch, run: &str, ranks: u32, steps: u64) {
    let mut synthetic = Synthetic::create(&scratch.path(run), ranks, &["MPI_Irecv", "MPI_Send", "MPI_Wait"]).unwrap();
    for rank in 0..ranks {
        let [before, next] = [rank + ranks - 1, rank + 1].map(|peer| (peer % ranks) as i32);
        let written = synthetic.add_rank(rank, 0, &|time| time as i64, |script| {
            for (begin, thread) in (0..steps).flat_map(|step| [(1000 * step, 0), (1000 * step, 1)]) {
                let (tag, request, end) = (thread.into(), 1 + u16::from(thread), |time| Some((time, Departure::Acted)));
                script.call_as(thread, 0, begin, end(begin + 100), |pen| {
                    pen.operation(operation(Role::Receive, before, tag, 64));
                    pen.keep(request);
                });
                script.call_as(thread, 1, begin + 300, end(begin + 400), |pen| {
                    pen.operation(operation(Role::Send, next, tag, 8))
                });
                script.call_as(thread, 2, begin + 600, end(begin + 700), |pen| pen.end(request, Outcome::Done));
            }
        });
        written.unwrap();
    }
    synthetic.finish().unwrap();
}

/// Long enough for several blocks, OTF2 chunks and stretches of the replay.
#[test]
fn long_traces_are_whole_and_filters_choose_the_same_calls_everywhere() {
    let scratch = Scratch::new();
    ring(&scratch, "ring", 2, 6000);
    let whole = read_back(&scratch, "ring", "otf2", &[]);
    assert_eq!(whole["calls"], json!({"MPI_Irecv": 24_000, "MPI_Send": 24_000, "MPI_Wait": 24_000}));
    assert_eq!(whole["unmatched"], json!({"sends": 0, "receives": 0}));

    // From within step 4000's wait to the start of step 4100.
    let window = ["--from", "4000650ns", "--to", "0.0041"];
    let filters = [&window[..], &["--rank", "1-"]].concat();
    let calls = json!({"MPI_Irecv": 200, "MPI_Send": 198, "MPI_Wait": 200});
    assert_eq!(calls_in(&dump(&scratch, "ring", &filters)), calls);
    for format in WHOLE_FORMATS {
        assert_eq!(read_back(&scratch, "ring", format, &filters)["calls"], calls, "in {format}");
    }
    assert_eq!(read_back(&scratch, "ring", "otf2", &window)["unmatched"], json!({"sends": 0, "receives": 0}));
    let waits = [&filters[..], &["--function", "wai*"]].concat();
    assert_eq!(read_back(&scratch, "ring", "svg", &waits)["total"], 200);
    assert_eq!(
        dump(&scratch, "ring", &waits)[0],
        "0.004000600 0.000000100 1 0 MPI_Wait synthetic.c:3 completes request 1, from 0, tag 0"
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for command in [&["dump", "ring"][..], &["export", "ring", "--format", "perfetto", "-o", "-"]] {
        let output = scratch.command(MPISCOPE).args(command).stdout(writer.try_clone().unwrap()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn a_picture_does_not_grow_with_its_trace() {
    let scratch = Scratch::new();
    let sizes = [(32, 10), (320, 10)].map(|(ranks, steps)| {
        let run = format!("ring{ranks}");
        ring(&scratch, &run, ranks, steps);
        let picture = read_back(&scratch, &run, "svg", &[]);
        assert_eq!([&picture["total"], &picture["rows"], &picture["arrows"]], [u64::from(ranks) * steps * 6, 64, 0]);
        fs::metadata(scratch.path("svg")).unwrap().len()
    });
    assert!(sizes[1] < sizes[0] + 1000, "{sizes:?}");
}

#[test]
fn mistakes_are_explained_and_nothing_is_overwritten() {
    let scratch = Scratch::new();
    scratch.run(&[], &["true"]).expect_status(0);
    scratch.mpiscope(&["dump", "run"]).expect_status(2).expect_message("mpiscope trace");
    ring(&scratch, "ring", 2, 1);
    scratch.mpiscope(&["dump", "ring", "--rank", "0,2"]).expect_status(2).expect_message("no rank 2");
    scratch.mpiscope(&["dump", "ring", "--function", "Sned"]).expect_status(2).expect_message("MPI_Send");
    scratch.mpiscope(&["dump", "ring", "--from", "1s"]).expect_status(2).expect_message("the trace's end");
    let export = ["export", "ring", "--format", "parquet", "--force"];
    scratch.mpiscope(&export[..4]).expect_status(0).expect_message("ring.parquet");
    scratch.mpiscope(&export[..4]).expect_status(2).expect_message("--force");
    let notes = scratch.write("ring.parquet/notes", "mine");
    scratch.mpiscope(&export).expect_status(2).expect_message("notes");
    assert!(notes.exists());
}
