//! What `check` costs beside a native run, and how fast its replay is alone.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use model::replay::Replay;
use record::log::{Action, BLOCKING, Chunk, Envelope, Found, Membership, Mode, Outcome, Ring, Signature, Step, Writer};
use record::sketch::mix;

use crate::job::{self, Job, OPEN_MPI, Tool};

const WORKLOADS: [(&str, &str, u64); 4] = [
    ("8-byte ping-pong", "ping-pong", 3_000_000),
    ("allreduce", "allreduce", 3_000_000),
    ("nonblocking halo exchange", "halo", 400_000),
    ("ping-pong with wildcards, and random sizes and tags", "irregular", 3_000_000),
];

pub fn run(mpiscope: &Path, repeats: usize, filter: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = job::compile(OPEN_MPI, "crates/xtask/programs/workload.c", folder.path())?;
    let workloads = WORKLOADS
        .map(|(name, workload, steps)| (name, Job::new(OPEN_MPI, 2, &[&program, workload, &steps.to_string()])));
    println!("| workload | native | while running | with the analysis |\n|---|---|---|---|");
    for (name, job) in
        workloads.into_iter().chain([("LAMMPS", job::lammps(6_000)?)]).filter(|(name, _)| name.contains(filter))
    {
        // For native and checked runs: the least time inside the program, and of the whole command.
        let mut best = [[f64::INFINITY; 2]; 2];
        for _ in 0..repeats {
            for (best, tool) in
                best.iter_mut().zip([Tool::Native, Tool::Mpiscope { binary: mpiscope, verb: "check", flags: &[] }])
            {
                let times = times(&job, tool).context(name)?;
                *best = [0, 1].map(|part| best[part].min(times[part]));
            }
        }
        let [native, checked] = best;
        println!("| {name} | {:.2} s | {:.2} x | {:.2} x |", native[1], checked[0] / native[0], checked[1] / native[1]);
    }

    println!("\n| replay of a log that never repeats | ranks | calls | million calls a second |\n|---|---|---|---|");
    for (name, is_wild) in [("replay, named sources", false), ("replay, wildcards", true)]
        .into_iter()
        .filter(|(name, _)| name.contains(filter))
    {
        for (ranks, messages) in [(16, 1_000_000), (16, 10_000_000), (1024, 1_000_000)] {
            let logs = manager_and_workers(ranks, messages, is_wild);
            let seconds = (0..repeats).map(|_| replay_seconds(&logs)).fold(f64::INFINITY, f64::min);
            println!("| {name} | {ranks} | {} | {:.0} |", 4 * messages, 4.0 * messages as f64 / seconds / 1e6);
        }
    }
    Ok(())
}

fn times(job: &Job, tool: Tool) -> Result<[f64; 2]> {
    let (mut command, _folder) = job.prepare(tool)?;
    let start = Instant::now();
    let stdout = job::stdout_of(&mut command)?;
    let whole = start.elapsed().as_secs_f64();
    let inside =
        stdout.lines().filter_map(|line| line.strip_prefix("seconds: ").or(line.strip_prefix("Loop time of ")));
    Ok([inside.filter_map(|rest| rest.split(' ').next()?.parse::<f64>().ok()).sum(), whole])
}

/// Workers ask rank 0 for tasks in a random order, and get them in one of four sizes.
fn manager_and_workers(ranks: u32, messages: u64, is_wild: bool) -> Vec<Chunk> {
    const SCOPE: u64 = 1;
    let worker = |index: u64| 1 + (mix(index) % u64::from(ranks - 1)) as u32;
    let mut tasks = vec![Vec::new(); ranks as usize];
    (0..messages).for_each(|index| [0, worker(index)].into_iter().for_each(|rank| tasks[rank as usize].push(index)));
    let ring = Ring::leaked();
    let log = |(rank, tasks): (u32, Vec<u64>)| {
        let (mut writer, mut chunk) = (Writer::new(ring), Chunk::default());
        let mut log = |site: u32, detail: u64, action: Action| {
            writer.step(mix(detail << 8 | u64::from(site)), || Step { site, action });
            ring.take(&mut chunk);
        };
        log(0, 0, Action::Open(Membership { scope: SCOPE, rank, size: ranks, ..Membership::default() }));
        let envelope = |peer| Envelope { scope: SCOPE, peer, tag: 0 };
        let data = |bytes| Signature { pattern: 1, bytes };
        let send = |peer, bytes| Action::Send {
            envelope: envelope(peer),
            mode: Mode::Standard,
            data: data(bytes),
            request: BLOCKING,
        };
        let receive = |peer, request| Action::Receive { envelope: envelope(peer), data: data(32), request };
        for index in tasks {
            let (source, bytes) = (worker(index) as i32, 8 + mix(!index) % 4 * 8);
            if rank > 0 {
                log(1, bytes, send(0, bytes));
                log(2, 0, receive(0, BLOCKING));
                continue;
            }
            if is_wild {
                log(3, 0, receive(record::ANY_SOURCE, 0));
                let outcome = Outcome::Took(Found { source, tag: 0, unseen: false });
                log(4, source as u64, Action::Complete { request: 0, outcome, chosen: false });
            } else {
                log(3, source as u64, receive(source, BLOCKING));
            }
            log(5, (source as u64) << 8 | bytes, send(source, bytes));
        }
        log(6, 0, Action::Finalize);
        Chunk { offset: 0, ..chunk }
    };
    (0..).zip(tasks).map(log).collect()
}

fn replay_seconds(logs: &[Chunk]) -> f64 {
    let (start, mut replay) = (Instant::now(), Replay::default());
    (0..).zip(logs).for_each(|(rank, chunk)| replay.add(rank, chunk));
    replay.catch_up(true);
    assert!(
        replay.breaches.is_empty()
            && replay.steps().0 >= logs.iter().map(|log| log.steps).sum::<u64>() - replay.steps().1
    );
    start.elapsed().as_secs_f64()
}
