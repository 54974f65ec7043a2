//! What mpiscope costs on a large job: the verdict on a recording of many nodes, and one full node's agent.
//!
//! The large recording is a real one of eight ranks, with each rank copied to many places of a 3D grid.

use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use record::folder::{Contents, Entry, Finish, Folder, Heartbeat, Manifest};
use record::node::ProcessId;
use record::{Place, Process, ScopeId, ScopeKind, Stacks};
use tempfile::TempDir;

use crate::job::{self, Job, OPEN_MPI, Tool};

const SAMPLE_RANKS: u32 = 8;
const RANKS_PER_NODE: u32 = 128;
const NODE_COUNTS: [u32; 4] = [64, 128, 256, 512];
/// Where a sample rank's neighbours at distances 1 to 3 lie in the grid.
const STRIDES: [i32; 4] = [0, 1, 32, 1024];
const REPEATS: usize = 3;
const AGENT_RANKS: [u32; 2] = [4, RANKS_PER_NODE];
const AGENT_WINDOW: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    Report,
    Agent,
}

pub fn run(mpiscope: &Path, only: Option<Part>, keep: Option<PathBuf>) -> Result<()> {
    let scratch = TempDir::new()?;
    let program = job::compile(OPEN_MPI, "crates/xtask/programs/stencil.c", scratch.path())?;
    if only != Some(Part::Agent) {
        let sample = record_sample(mpiscope, &program)?;
        println!(
            "| ranks | nodes | folder | verdict after | CPU time | per rank | memory | lines |\n|---|---|---|---|---|---|---|---|"
        );
        for nodes in NODE_COUNTS {
            let folder = keep.as_deref().unwrap_or(scratch.path()).join(format!("{nodes}-nodes"));
            write_recording(&folder, &sample, nodes)?;
            measure_report(mpiscope, &folder, nodes)?;
        }
    }
    if only != Some(Part::Report) {
        println!("\n| ranks on the node | agent's share of a core | file writes a second |\n|---|---|---|");
        AGENT_RANKS.into_iter().try_for_each(|ranks| measure_agent(mpiscope, &program, ranks))?;
    }
    if keep.is_some() {
        eprintln!("The recordings' program is in {}", scratch.keep().display());
    }
    Ok(())
}

fn read(attempt: PathBuf) -> Result<Contents> {
    let mut contents = Contents::new(Folder::open(attempt)?);
    contents.refresh();
    Ok(contents)
}

/// By rank. The deadlock lasts a while before the job is killed, as at a time limit.
fn record_sample(mpiscope: &Path, program: &str) -> Result<Vec<Arc<Process>>> {
    let tool = Tool::Mpiscope { binary: mpiscope, verb: "run", flags: &["--on-hang", "report"] };
    let (mut command, folder) = Job::new(OPEN_MPI, SAMPLE_RANKS, &[program, "hang"]).prepare(tool)?;
    let mut running = command.stderr(Stdio::null()).spawn()?;
    let attempt = folder.path().join("run/1");
    while read(attempt.clone())?.reports.is_empty() {
        ensure!(running.try_wait()?.is_none(), "the sample job did not hang");
        std::thread::sleep(Duration::from_millis(200));
    }
    std::thread::sleep(Duration::from_secs(3));
    job::stdout_of(Command::new(mpiscope).arg("stop").arg(&attempt))?;
    running.wait()?;
    let mut sample: Vec<Arc<Process>> = read(attempt)?.processes().cloned().collect();
    sample.sort_by_key(|process| process.identity.world.map(|place| place.rank));
    ensure!(sample.len() == SAMPLE_RANKS as usize, "the sample job was not recorded");
    Ok(sample)
}

/// It holds no report, so that `mpiscope report` has to judge it.
fn write_recording(path: &Path, sample: &[Arc<Process>], nodes: u32) -> Result<()> {
    fs::create_dir_all(path)?;
    let manifest =
        Manifest { path: path.as_os_str().as_bytes().into(), stall: Duration::from_secs(30), ..Manifest::default() };
    let folder = Folder::create(path.into(), Manifest { id: "scale".into(), ..manifest })?;
    let size = nodes * RANKS_PER_NODE;
    for node in 0..nodes {
        let (host, ranks) = (format!("node{node:03}"), node * RANKS_PER_NODE..(node + 1) * RANKS_PER_NODE);
        let processes: Vec<Process> = ranks.map(|rank| copy_to(sample, Place { rank, size }, &host)).collect();
        let mut writer = folder.node_writer(&host);
        writer.snapshot(Heartbeat::default(), processes.clone())?;
        writer.log_ended(processes)?;
        writer.snapshot(Heartbeat::default(), Vec::new())?;
    }
    Ok(Contents::new(folder).record(Entry::Finished(Finish { status: 143, processes: size.into() }))?)
}

/// Ranks 0 and 1 are the sample's. The others are copies of two that only wait.
fn copy_to(sample: &[Arc<Process>], place: Place, host: &str) -> Process {
    let original = if place.rank < 2 { place.rank } else { 2 + place.rank % 2 };
    let mut process = Process::clone(&sample[original as usize]);
    let (identity, recording) = (&mut process.identity, &mut process.recording);
    let pid = 1000 + 8 * place.rank;
    let shift = pid.wrapping_sub(identity.pid);
    (identity.pid, identity.host, identity.world, identity.launch.place) = (pid, host.into(), Some(place), Some(place));
    identity.cpus = vec![place.rank % RANKS_PER_NODE];
    recording.threads.iter_mut().for_each(|thread| thread.tid = thread.tid.wrapping_add(shift));
    let move_threads =
        |stacks: &mut Stacks| stacks.threads.iter_mut().for_each(|thread| thread.tid = thread.tid.wrapping_add(shift));
    process.stacks.iter_mut().map(Arc::make_mut).for_each(move_threads);
    process.ending.iter_mut().for_each(|ending| move_threads(&mut ending.stacks));

    let world = recording.scopes.iter().find(|scope| scope.kind == ScopeKind::World).map(|scope| scope.id);
    let rename = |scope: &mut ScopeId| {
        if Some(*scope) != world && *scope != record::NO_SCOPE {
            *scope ^= u64::from(place.rank / 2) << 8;
        }
    };
    let relocate = |scope: &mut ScopeId, peer: &mut i32| {
        if Some(*scope) == world && *peer >= 0 {
            let half = SAMPLE_RANKS as i32 / 2;
            let offset = (*peer - original as i32 + half).rem_euclid(2 * half) - half;
            *peer = (place.rank as i32 + offset.signum() * STRIDES[offset.unsigned_abs() as usize % 4])
                .rem_euclid(place.size as i32);
        }
        rename(scope);
    };
    for scope in &mut recording.scopes {
        if scope.kind == ScopeKind::World {
            (scope.rank, scope.size) = (place.rank, place.size);
        }
        rename(&mut scope.id);
    }
    recording.operations.iter_mut().for_each(|operation| relocate(&mut operation.scope, &mut operation.peer));
    recording.channels.iter_mut().for_each(|channel| relocate(&mut channel.scope, &mut channel.peer));
    recording.history.iter_mut().for_each(|call| relocate(&mut call.scope, &mut call.peer));
    Arc::make_mut(&mut recording.collectives).iter_mut().for_each(|call| rename(&mut call.scope));
    process
}

/// The wall time, the CPU time, the peak memory in KiB, and the report.
fn time_report(mpiscope: &Path, folder: &Path) -> Result<(Duration, f64, i64, String)> {
    let began = Instant::now();
    let child = Command::new(mpiscope).arg("report").arg(folder).stdout(Stdio::piped()).spawn()?;
    let (pid, mut text) = (child.id(), String::new());
    child.stdout.context("no output")?.read_to_string(&mut text)?;
    // SAFETY: the struct is plain integers, and valid for writing.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(pid as i32, std::ptr::null_mut(), 0, &mut usage);
        usage
    };
    let cpu = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Ok((began.elapsed(), cpu[0] + cpu[1], usage.ru_maxrss as _, text))
}

fn measure_report(mpiscope: &Path, folder: &Path, nodes: u32) -> Result<()> {
    let runs = (0..REPEATS).map(|_| time_report(mpiscope, folder)).collect::<Result<Vec<_>>>()?;
    let (time, cpu, memory, text) = runs.into_iter().min_by_key(|run| run.0).context("no run")?;
    let ranks = nodes * RANKS_PER_NODE;
    let is_right = text.contains("[deadlock]: ranks 0-1 wait")
        && text.contains(&format!("-{}: ended in MPI_Allreduce", ranks - 1))
        && !text.contains("missing-data");
    ensure!(is_right, "the verdict is not the sample's:\n{text}");
    let sizes = fs::read_dir(folder.join("nodes"))?.map(|file| Ok(file?.metadata()?.len()));
    println!(
        "| {ranks} | {nodes} | {} MiB | {:.2} s | {cpu:.2} s | {:.0} µs | {} MiB | {} |",
        sizes.sum::<Result<u64>>()? >> 20,
        time.as_secs_f64(),
        cpu * 1e6 / f64::from(ranks),
        memory >> 10,
        text.lines().count()
    );
    Ok(())
}

/// Its CPU seconds and its calls of `write` so far.
fn agent_counters(agent: ProcessId) -> Option<[f64; 2]> {
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", agent.pid)).ok();
    let nanoseconds: f64 = read("schedstat")?.split(' ').next()?.parse().ok()?;
    Some([nanoseconds / 1e9, read("io")?.lines().find_map(|line| line.strip_prefix("syscw: "))?.parse().ok()?])
}

fn measure_agent(mpiscope: &Path, program: &str, ranks: u32) -> Result<()> {
    let tool = Tool::Mpiscope { binary: mpiscope, verb: "run", flags: &["--stall", "10m"] };
    let (mut command, folder) = Job::new(OPEN_MPI, ranks, &[program, "idle"]).prepare(tool)?;
    let mut running = command.stderr(Stdio::null()).spawn()?;
    while !folder.path().join("ready").exists() {
        ensure!(running.try_wait()?.is_none(), "the job of {ranks} ranks did not start");
        std::thread::sleep(Duration::from_millis(200));
    }
    // The agent first finds its pace.
    std::thread::sleep(Duration::from_secs(10));
    let agent = read(folder.path().join("run/1"))?.nodes.values().next().map(|node| node.heartbeat.agent);
    let before = agent.and_then(agent_counters);
    std::thread::sleep(AGENT_WINDOW);
    let counters = before.zip(agent.and_then(agent_counters));
    fs::write(folder.path().join("done"), "")?;
    ensure!(running.wait()?.success(), "the job of {ranks} ranks failed");
    let (before, after) = counters.context("the agent cannot be measured")?;
    let [cpu, writes] = [0, 1].map(|index| (after[index] - before[index]) / AGENT_WINDOW.as_secs_f64());
    println!("| {ranks} | {:.2}% | {writes:.2} |", cpu * 100.0);
    Ok(())
}
