use finding::*;
use mpiscope_report::{Detail, Rule};

pub const RULES: &[Rule] = &[
    Rule { code: "deadlock", title: "ranks wait for each other", text: "Use `MPI_Sendrecv`." },
    Rule { code: "lost-message", title: "a message never arrives", text: "The calls\nmatch.\n\n    if (x) { y; }" },
];

/// What a file, a function or a communicator might be called.
pub const AWKWARD: &str = "<img src=x> \"é\" & ]]> [a](b) {0} \u{1b}[31m\u{0}\u{202e}\u{ffff}";

/// Runs Debian's Python, which has the other tools' readers, on `input`. Returns what it prints.
#[track_caller]
pub fn python(script: &str, arguments: &[&str], input: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let mut python = std::process::Command::new("/usr/bin/python3");
    let output = python.args(["-X", "utf8", "-c", script]).arg(file.path()).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A hang in which every text that may come from the user is [`AWKWARD`].
pub fn awkward_run() -> RunReport {
    fn replace(value: &mut serde_json::Value, key: &str) {
        use serde_json::Value;
        match value {
            Value::String(text) if !["kind", "certainty", "severity", "occasion", "code"].contains(&key) => {
                *text = AWKWARD.into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| replace(item, key)),
            Value::Object(members) => members.iter_mut().for_each(|(key, member)| replace(member, key)),
            _ => {}
        }
    }
    let mut run = serde_json::to_value(run_of(vec![lost_message(), many_findings(), clean_job()])).unwrap();
    replace(&mut run, "");
    serde_json::from_value(run).unwrap()
}

/// A job that ended by itself, with 30 findings: an error, a warning and a note in turn.
pub fn many_findings() -> JobReport {
    let kinds = [(Severity::Error, "type-mismatch"), (Severity::Warning, "leaked-request"), (Severity::Note, "hint")];
    let findings = (1..=30).zip(kinds.iter().cycle()).map(|(line, &(severity, code))| Finding {
        places: vec![place(0, "MPI_Send", "here", &[at("main", "src/io.c", line, "MPI_Send(a);")])],
        ..finding(severity, code, &format!("fault {line}"))
    });
    JobReport { findings: findings.collect(), ..clean_job() }
}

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
    RunReport { command: vec!["ctest".into()], jobs, ..RunReport::default() }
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
