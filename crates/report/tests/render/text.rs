use expect_test::expect;
use finding::*;
use mpiscope_report::{Detail, job_text, text};

use crate::samples::*;

#[test]
fn brief_report() {
    expect![[r#"
        warning[lost-message]: rank 3 has waited 30 s for a message that rank 2 has sent
          --> src/solver.c:19  rank 3, in exchange_halo
        19 |     MPI_Irecv(&ghost, 1, MPI_DOUBLE, left, 0, comm, &req[0]);
           |     ^^^^^^^^^ receive 20 from rank 2, tag 0, on MPI_COMM_WORLD: never completed
           |     called from main (solver.c:41)
          ::: src/solver.c:20  rank 2, in exchange_halo
        20 |     MPI_Isend(&edge, 1, MPI_DOUBLE, right, 0, comm, &req[1]);
           |     --------- send 20 to rank 3, 8 bytes: completed
           = ranks 0-2 wait for rank 3 in MPI_Allreduce (solver.c:42)
        solver (4 ranks, Open MPI 4.1.4) has made 812 MPI calls:
          rank 3: in MPI_Waitall (solver.c:21), waiting for rank 2; no progress for 30 s
            pending: MPI_Irecv from rank 2, tag 0 (solver.c:19)
            recent:  MPI_Irecv from rank 2, tag 0 (solver.c:19)
                     MPI_Isend to rank 0, tag 0, 8 bytes (solver.c:20)
                     MPI_Waitall (solver.c:21)
                     (these 3 calls, 5 times)
          ranks 0-2: in MPI_Allreduce on MPI_COMM_WORLD (solver.c:42), waiting for rank 3; no progress for 2 h 5 min
            pending on rank 0: MPI_Isend to rank 0, tag 0, 8 bytes (solver.c:20), 16 times
                               and 1200 more operations
            recent on rank 0:  MPI_Allreduce on MPI_COMM_WORLD (solver.c:42), 5 times
        stacks:
          rank 0, 1 thread: sleeping
            sleep < log_loop (log.c:7)
          and 4 background threads
        `mpiscope report --full` shows more
        verdict: likely the MPI library (Open MPI 4.1.4, shared memory), not your program: its calls match
        next: try another transport with `--mca btl self,tcp`
    "#]]
    .assert_eq(&brief(&lost_message()));
}

#[test]
fn full_report() {
    expect![[r#"
        warning[lost-message]: rank 3 has waited 30 s for a message that rank 2 has sent
          --> src/solver.c:19  rank 3, in exchange_halo
        19 |     MPI_Irecv(&ghost, 1, MPI_DOUBLE, left, 0, comm, &req[0]);
           |     ^^^^^^^^^ receive 20 from rank 2, tag 0, on MPI_COMM_WORLD: never completed
           |     called from main (src/solver.c:41)
          ::: src/solver.c:20  rank 2, in exchange_halo
        20 |     MPI_Isend(&edge, 1, MPI_DOUBLE, right, 0, comm, &req[1]);
           |     --------- send 20 to rank 3, 8 bytes: completed
           = ranks 0-2 wait for rank 3 in MPI_Allreduce (solver.c:42)
        solver (4 ranks, Open MPI 4.1.4) has made 812 MPI calls:
          rank 3: in MPI_Waitall (solver.c:21), waiting for rank 2; no progress for 30 s
            at:      exchange_halo (src/solver.c:21)
                     main (src/solver.c:41)
            pending: MPI_Irecv from rank 2, tag 0 (solver.c:19)
            recent:  MPI_Waitall (solver.c:21)
                     MPI_Irecv from rank 2, tag 0 (solver.c:19)
                     MPI_Isend to rank 0, tag 0, 8 bytes (solver.c:20)
                     MPI_Waitall (solver.c:21)
                     (these 3 calls, 5 times)
          ranks 0-2: in MPI_Allreduce on MPI_COMM_WORLD (solver.c:42), waiting for rank 3; no progress for 2 h 5 min
            at:      main (src/solver.c:42)
            pending on rank 0: MPI_Isend to rank 0, tag 0, 8 bytes (solver.c:20), 16 times
                               and 1200 more operations
            recent on rank 0:  MPI_Allreduce on MPI_COMM_WORLD (solver.c:42), 5 times
        stacks:
          rank 3, 1 thread: in MPI_Waitall
            exchange_halo (src/solver.c:21)
            main (src/solver.c:41)
          rank 0, 1 thread: sleeping
            sleep (libc.so.6+0x1a2b)
            log_loop (src/log.c:7)
          ranks 0-3, 4 background threads: idle
            epoll_wait (libc.so.6+0x1a2b)
        verdict: likely the MPI library (Open MPI 4.1.4, shared memory), not your program: its calls match
        next: try another transport with `--mca btl self,tcp`
    "#]]
    .assert_eq(&plain(&job_text(&lost_message(), Detail::Full)));
}

#[test]
fn clean_jobs_take_one_line() {
    expect![[r#"
        mpiscope: no problem found in solver (4 ranks, 812 MPI calls)
    "#]]
    .assert_eq(&brief(&clean_job()));
    expect![[r#"
        mpiscope: no problem found in 2000 jobs (8000 ranks, 1,624,000 MPI calls)
    "#]]
    .assert_eq(&plain(&text(&run_of(vec![clean_job(); 2000]), Detail::Brief)));
    expect![[r#"
        mpiscope: no MPI job was recorded
    "#]]
    .assert_eq(&plain(&text(&run_of(vec![]), Detail::Brief)));
}

#[test]
fn notes_wait_for_the_full_report() {
    let note = finding(Severity::Note, "oversubscribed", "4 ranks share 2 cores");
    let run = run_of(vec![JobReport { findings: vec![note], ..clean_job() }]);
    expect![[r#"
        mpiscope: no problem found in solver (4 ranks, 812 MPI calls); `mpiscope report --full` has 1 note
    "#]]
    .assert_eq(&plain(&text(&run, Detail::Brief)));
    expect![[r#"
        note[oversubscribed]: 4 ranks share 2 cores
        solver (4 ranks, Open MPI 4.1.4) ended after 812 MPI calls
    "#]]
    .assert_eq(&plain(&text(&run, Detail::Full)));
}

#[test]
fn missing_data_is_not_called_clean() {
    let damage = finding(Severity::Warning, "damaged-recording", "node1.log is cut short");
    let run = RunReport { findings: vec![damage], ..run_of(vec![clean_job()]) };
    expect![[r#"
        warning[damaged-recording]: node1.log is cut short

        mpiscope: no problem found in what was recorded of solver (4 ranks, 812 MPI calls)
    "#]]
    .assert_eq(&plain(&text(&run, Detail::Brief)));
}

#[test]
fn an_interrupted_job_among_clean_ones_says_what_its_ranks_did() {
    let computing = Activity { ranks: (0..4).collect(), doing: "computing".into(), ..Activity::default() };
    let interrupted = JobReport { occasion: Occasion::Interrupted, activities: vec![computing], ..clean_job() };
    expect![[r#"
        mpiscope: no problem found in 2 jobs (8 ranks, 1624 MPI calls)

        job 2 of 3: solver
        solver (4 ranks, Open MPI 4.1.4) was interrupted after 812 MPI calls:
          ranks 0-3: computing
    "#]]
    .assert_eq(&plain(&text(&run_of(vec![clean_job(), interrupted, clean_job()]), Detail::Brief)));
}

#[test]
fn a_brief_report_fits_one_screen_at_any_size() {
    let mut job = lost_message();
    let deep_path: Vec<Location> = (1..200).map(|line| at(&"long_name".repeat(30), "a.c", line, "f();")).collect();
    job.findings[0].places = (0..50).map(|rank| place(rank, "f", "waits", &deep_path[rank as usize..])).collect();
    job.findings[0].notes = vec!["a note".into(); 50];
    job.findings = vec![job.findings[0].clone(); 20];
    job.activities = (0..65_536).map(|rank| Activity { ranks: rank.into(), ..job.activities[0].clone() }).collect();
    job.stacks = vec![MergedStack { frames: deep_path, ..job.stacks[2].clone() }; 100];

    let report = brief(&job);
    assert!(report.lines().count() <= 40 && report.lines().all(|line| line.len() <= 120), "{report}");
    assert!(report.starts_with("warning[lost-message]") && report.contains("\nverdict: likely"), "{report}");
    assert!(report.contains("more groups: ranks 3-65535") && report.contains("`mpiscope report --full`"), "{report}");
}
