use finding::*;
use mpiscope_report::Detail;

pub fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}

pub fn brief(job: &JobReport) -> String {
    plain(&mpiscope_report::job_text(job, Detail::Brief))
}

pub fn at(function: &str, file: &str, line: u32, source: &str) -> Location {
    let file = std::env::current_dir().unwrap().join(file);
    Location {
        function: Some(function.into()),
        file: Some(file.display().to_string()),
        line: Some(line),
        source: Some(source.into()),
        ..Location::default()
    }
}

pub fn in_module(function: Option<&str>, module: &str) -> Location {
    let function = function.map(Into::into);
    Location { function, module: Some(module.into()), address: Some(0x1a2b), ..Location::default() }
}

pub fn place(rank: u32, callee: &str, label: &str, path: &[Location]) -> Place {
    Place { ranks: rank.into(), label: label.into(), callee: callee.into(), path: path.to_vec(), aside: false }
}

pub fn finding(severity: Severity, code: &str, message: &str) -> Finding {
    Finding { code: code.into(), severity, message: message.into(), ..Finding::default() }
}

pub fn clean_job() -> JobReport {
    JobReport { program: "solver".into(), library: "Open MPI 4.1.4".into(), ranks: 4, calls: 812, ..Default::default() }
}

pub fn run_of(jobs: Vec<JobReport>) -> RunReport {
    RunReport { command: vec!["ctest".into()], jobs, findings: Vec::new() }
}

pub fn lost_message() -> JobReport {
    let halo = |line, source| at("exchange_halo", "src/solver.c", line, source);
    let receive = halo(19, "    MPI_Irecv(&ghost, 1, MPI_DOUBLE, left, 0, comm, &req[0]);");
    let send = halo(20, "    MPI_Isend(&edge, 1, MPI_DOUBLE, right, 0, comm, &req[1]);");
    let wait = halo(21, "    MPI_Waitall(2, req, MPI_STATUSES_IGNORE);");
    let reduce = at("main", "src/solver.c", 42, "    MPI_Allreduce(&ghost, &norm, 1, MPI_DOUBLE, MPI_SUM, comm);");
    let main = at("main", "src/solver.c", 41, "    exchange_halo(comm);");
    let event = |text: &str, location: &Location| Event { text: text.into(), location: Some(location.clone()) };
    let step = [
        event("MPI_Irecv from rank 2, tag 0", &receive),
        event("MPI_Isend to rank 0, tag 0, 8 bytes", &send),
        event("MPI_Waitall", &wait),
    ];
    let stack = |doing: &str, ranks: Ranks, background, frames| MergedStack {
        threads: ranks.len() as u32,
        ranks,
        doing: doing.into(),
        background,
        frames,
    };
    let in_libc = |function| in_module(Some(function), "libc.so.6");
    let never_completed = "receive 20 from rank 2, tag 0, on MPI_COMM_WORLD: never completed";
    JobReport {
        occasion: Occasion::Live,
        verdict: Verdict {
            kind: VerdictKind::Library,
            certainty: Certainty::Likely,
            culprit_ranks: vec![3],
            summary: "likely the MPI library (Open MPI 4.1.4, shared memory), not your program: its calls match".into(),
            next: Some("try another transport with `--mca btl self,tcp`".into()),
        },
        findings: vec![Finding {
            ranks: Ranks::from_iter([2, 3]),
            places: vec![
                place(3, "MPI_Irecv", never_completed, &[receive, main.clone()]),
                place(2, "MPI_Isend", "send 20 to rank 3, 8 bytes: completed", &[send]),
            ],
            notes: vec!["ranks 0-2 wait for rank 3 in MPI_Allreduce (solver.c:42)".into()],
            ..finding(Severity::Warning, "lost-message", "rank 3 has waited 30 s for a message that rank 2 has sent")
        }],
        activities: vec![
            Activity {
                ranks: 3.into(),
                doing: "in MPI_Waitall".into(),
                path: vec![wait.clone(), main.clone()],
                waits_for: 2.into(),
                seconds_without_progress: 30.2,
                pending: vec![step[0].clone()],
                more_pending: 0,
                each_waits_for: Vec::new(),
                recent: step.iter().cycle().skip(2).take(16).cloned().collect(),
            },
            Activity {
                ranks: (0..3).collect(),
                doing: "in MPI_Allreduce on MPI_COMM_WORLD".into(),
                path: vec![reduce.clone()],
                waits_for: 3.into(),
                seconds_without_progress: 7500.0,
                pending: vec![step[1].clone(); 16],
                more_pending: 1200,
                each_waits_for: vec![3.into(); 3],
                recent: vec![event("MPI_Allreduce on MPI_COMM_WORLD", &reduce); 5],
            },
        ],
        stacks: vec![
            stack("idle", (0..4).collect(), true, vec![in_libc("epoll_wait")]),
            stack("in MPI_Waitall", 3.into(), false, vec![wait, main]),
            stack("sleeping", 0.into(), false, vec![in_libc("sleep"), at("log_loop", "src/log.c", 7, "sleep(1);")]),
        ],
        ..clean_job()
    }
}
