use expect_test::expect;
use finding::*;
use mpiscope_report::{Detail, job_text};
use proptest::prelude::*;

use crate::samples::*;

fn job_with(places: Vec<Place>) -> JobReport {
    JobReport { findings: vec![Finding { places, ..finding(Severity::Error, "deadlock", "stuck") }], ..clean_job() }
}

fn calls_on(lines: &[(&str, &str, &str)]) -> String {
    let to_place = |(line, (file, callee, source)): (u32, &(&str, &str, &str))| {
        place(0, callee, "here", &[at("f", file, line, source)])
    };
    brief(&job_with((99..).zip(lines).map(to_place).collect()))
}

#[test]
fn the_call_is_underlined_in_each_language() {
    expect![[r#"
        error[deadlock]: stuck
           --> a.f90:99  rank 0, in f
         99 |   if (mpi_recv_count > 0) CALL MPI_RECV(x, n) ! wait
            |                                ^^^^^^^^ here
           ::: a.py:100  rank 0, in f
        100 | allreduce = comm.allreduce(x)
            |                  --------- here
           ::: a.c:101  rank 0, in f
        101 |     if (温度 > é)    MPI_Send(x);
            |                      -------- here
           ::: a.c:102  rank 0, in f
        102 |         SEND("//", /* to */ 1); // MPI_Send
            |         ----------------------- here
           ::: a.F:103  rank 0, in f
        103 |       call halo('!') ! edges
            |       -------------- here
        solver (4 ranks, Open MPI 4.1.4) ended after 812 MPI calls
    "#]]
    .assert_eq(&calls_on(&[
        ("a.f90", "MPI_Recv", "  if (mpi_recv_count > 0) CALL MPI_RECV(x, n) ! wait"),
        ("a.py", "MPI_Allreduce", "allreduce = comm.allreduce(x)"),
        ("a.c", "MPI_Send", "\tif (温度 > é)\tMPI_Send(x);"),
        ("a.c", "MPI_Send", "                                    SEND(\"//\", /* to */ 1); // MPI_Send"),
        ("a.F", "", "      call halo('!') ! edges"),
    ]));
}

#[test]
fn a_long_line_is_cut_around_the_call() {
    let filler = "x = y + z; ".repeat(30);
    expect![[r#"
        error[deadlock]: stuck
           --> a.c:99  rank 0, in f
         99 | ...; x = y + z; x = y + z; MPI_Wait(&r, &s); x = y + z; x = y + z; x = y + z; x = y + z; x = y + z; x = y +...
            |                            ^^^^^^^^ here
           ::: a.c:100  rank 0, in f
        100 |   MPI_Wait(&r, &s); x = y + z; x = y + z; x = y + z; x = y + z; x = y + z; x = y + z; x = y + z; x = y + z...
            |   -------- here
        solver (4 ranks, Open MPI 4.1.4) ended after 812 MPI calls
    "#]].assert_eq(&calls_on(&[
        ("a.c", "MPI_Wait", &format!("{filler}MPI_Wait(&r, &s); {filler}")),
        ("a.c", "MPI_Wait", &format!("  MPI_Wait(&r, &s); {filler}")),
    ]));
}

#[test]
fn places_on_one_line_are_merged() {
    let line = at("swap", "/elsewhere/a.c", 7, "  if (rank) MPI_Recv(a); else MPI_Recv(b);");
    let path = |column, caller| [Location { column: Some(column), ..line.clone() }, at("main", "a.c", caller, "")];
    expect![[r#"
        error[deadlock]: stuck
          --> /elsewhere/a.c:7  ranks 0-2, in swap
         7 |   if (rank) MPI_Recv(a); else MPI_Recv(b);
           |                               ^^^^^^^^ rank 0: waits for rank 1
           |             -------- rank 1: waits for rank 2
           |   called from main (a.c:20)
           |             -------- rank 2: waits for rank 0
           |   called from main (a.c:30)
        solver (4 ranks, Open MPI 4.1.4) ended after 812 MPI calls
    "#]]
    .assert_eq(&brief(&job_with(vec![
        place(0, "MPI_Recv", "waits for rank 1", &path(31, 20)),
        place(1, "MPI_Recv", "waits for rank 2", &path(13, 20)),
        place(2, "MPI_Recv", "waits for rank 0", &path(13, 30)),
    ])));
}

#[test]
fn what_is_unknown_is_left_out() {
    expect![[r#"
        error[deadlock]: stuck
          --> a.c:7  rank 0, in f
           | MPI_Recv: no source
          ::: solver+0x1a2b  rank 1, in f
           | MPI_Recv: no line
           | called from main
          ::: libhalo.so+0x1a2b  rank 2
           | MPI_Recv: no symbol
           | called from solver+0x1a2b
          ::: (unknown line)  rank 3
           | no path
        solver (4 ranks, Open MPI 4.1.4) ended after 812 MPI calls
        hint: solver has no line information: build it with -g to see source lines
    "#]]
    .assert_eq(&brief(&job_with(vec![
        place(0, "MPI_Recv", "no source", &[Location { source: None, ..at("f", "a.c", 7, "") }]),
        place(1, "MPI_Recv", "no line", &[in_module(Some("f"), "solver"), in_module(Some("main"), "solver")]),
        place(2, "MPI_Recv", "no symbol", &[in_module(None, "libhalo.so"), in_module(None, "solver")]),
        place(3, "", "no path", &[]),
    ])));
}

#[test]
fn the_programs_own_callers_outlast_a_librarys() {
    let mut path = vec![in_module(Some("N_VDotProd_Parallel"), "libsundials.so"); 12];
    path.push(at("main", "a.c", 200, "solve();"));
    expect![[r#"
        error[deadlock]: stuck
          --> libsundials.so+0x1a2b  rank 0, in N_VDotProd_Parallel
           | MPI_Allreduce: waits
           | called from N_VDotProd_Parallel < N_VDotProd_Parallel < N_VDotProd_Parallel < ... < main (a.c:200)
        solver (4 ranks, Open MPI 4.1.4) ended after 812 MPI calls
        `mpiscope report --full` shows more
    "#]]
    .assert_eq(&brief(&job_with(vec![place(0, "MPI_Allreduce", "waits", &path)])));
}

proptest! {
    #[test]
    fn no_text_steers_the_terminal(hostile in "(\\x1b\\[2J|\\x1b\\]0;|MPI_Send|[\\x00-\\x1f\\x7f-\\x9f\\u{202e}]|[ /*!#'温İé]|x{40}){0,30}") {
        let location = Location { module: Some(hostile.clone()), ..at(&hostile, &hostile, 1, &hostile) };
        let path = [location.clone(), location];
        let mut job = job_with(vec![place(0, "MPI_Send", &hostile, &path), place(1, &hostile, "", &path)]);
        job.program = hostile.clone();
        job.verdict.summary = hostile.clone();
        job.activities = vec![Activity { doing: hostile, path: path.to_vec(), ..Activity::default() }];
        for detail in [Detail::Brief, Detail::Full] {
            let mut report = job_text(&job, detail);
            for own_style in ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[91m", "\x1b[94m", "\n"] {
                report = report.replace(own_style, "");
            }
            let steers = |character: char| character.is_control() || character == '\u{202e}';
            prop_assert!(!report.contains(steers), "{report:?}");
        }
    }
}
