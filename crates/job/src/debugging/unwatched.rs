//! A job that was started without mpiscope: its ranks on this node, and their stacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use finding::{MergedStack, Ranks};
use model::Job;
use mpi_api::modules::{Owner, owner};
use record::node::{self, ProcessId, Stat};
use record::{Identity, Launch, Process};
use symbols::Symbolizer;

use super::permission::{self, Asker};
use crate::termination::{is_launcher, with_descendants};

pub struct UnwatchedJob(Job);

/// What one look has shown.
pub struct Sight {
    pub program: String,
    pub ranks: usize,
    pub seen: Ranks,
    pub stacks: Vec<MergedStack>,
    /// What is missing and why, a sentence each.
    pub gaps: Vec<String>,
}

/// A process that a launcher has given a rank's variables: the rank, a wrapper around it, or its child.
struct Candidate {
    id: ProcessId,
    launch: Launch,
    has_mpi: bool,
}

fn has_mpi(pid: u32) -> bool {
    stacks::outside::mappings(pid).any(|mapping| {
        // Launchers' daemons have MPI's lower layers too.
        let name = mapping.path.rsplit('/').next().unwrap_or_default();
        name.starts_with("libmpi") && owner(name) == Owner::Mpi
    })
}

fn candidate(stat: &Stat, may_be_alone: bool) -> Option<Candidate> {
    let (id, launch) = (stat.id, node::launch_of(stat));
    if launch.is_none() && !may_be_alone || is_launcher(stat) || id.pid == std::process::id() {
        return None;
    }
    let has_mpi = has_mpi(id.pid);
    let alone = || has_mpi.then(|| Launch { job: id.pid.to_string(), ..Launch::default() });
    Some(Candidate { id, launch: launch.or_else(alone)?, has_mpi })
}

impl UnwatchedJob {
    /// `pid` is a rank, or has the ranks among its descendants. An error is a mistake in that choice.
    pub fn around(pid: u32) -> Result<Self> {
        let named = Stat::of(pid).ok().with_context(|| format!("there is no process {pid} on {}", node::name()))?;
        if let Err(error) = std::fs::File::open(format!("/proc/{pid}/environ")) {
            bail!("cannot inspect process {pid}, which may be another user's: {error}");
        }
        let family = with_descendants(vec![named.id]);
        let mut all: Vec<Candidate> =
            Stat::all().iter().filter_map(|stat| candidate(stat, family.contains(&stat.id))).collect();
        all.sort_by_key(|candidate| (candidate.id.start_ticks, candidate.id.pid));

        let mut near: Vec<&Candidate> = all.iter().filter(|candidate| family.contains(&candidate.id)).collect();
        if near.iter().any(|candidate| candidate.has_mpi && candidate.id == named.id) {
            near.retain(|candidate| candidate.id == named.id);
        } else if near.iter().any(|candidate| candidate.has_mpi) {
            near.retain(|candidate| candidate.has_mpi);
        }
        let jobs: BTreeMap<&str, u32> = near.iter().rev().map(|rank| (&*rank.launch.job, rank.id.pid)).collect();
        let job = match Vec::from_iter(jobs).as_slice() {
            [] => bail!(
                "process {pid} ({}) is no MPI rank, and has started none on this node. Name a rank, on a node where \
                 the job runs: `srun`, for one, is not its ranks' ancestor",
                finding::printable(&named.name)
            ),
            [(job, _)] => (*job).to_owned(),
            several => {
                let choices: String = several.iter().map(|(_, pid)| format!("\n  mpiscope attach {pid}")).collect();
                bail!("process {pid} has started {} jobs; choose one:{choices}", several.len())
            }
        };

        // Of a rank's processes, the first with MPI is the rank. If MPI is linked statically, wrappers come before it.
        let mut ranks = BTreeMap::<_, Candidate>::new();
        for candidate in all.into_iter().filter(|candidate| candidate.launch.job == job) {
            let place = (candidate.launch.world.clone(), candidate.launch.place.map(|place| place.rank));
            if !ranks.get(&place).is_some_and(|earlier| earlier.has_mpi) {
                ranks.insert(place, candidate);
            }
        }
        let processes = ranks.into_values().map(|Candidate { id, launch, .. }| {
            let executable = std::fs::read_link(format!("/proc/{}/exe", id.pid)).unwrap_or_default();
            let (executable, init_entered) = (executable.to_string_lossy().into_owned(), id.start_ticks);
            let identity = Identity { pid: id.pid, executable, init_entered, launch, ..Identity::default() };
            Arc::new(Process { identity, ..Process::default() })
        });
        Job::group(processes).into_iter().next().map(Self).context("the job has ended")
    }

    pub fn look(self) -> Sight {
        let (Self(mut job), symbols) = (self, Symbolizer::default());
        let mut lacks = BTreeMap::<String, Vec<u32>>::new();
        for (rank, process) in (0..).zip(&mut job.ranks) {
            let lack = match process.as_mut().map(Arc::make_mut) {
                None => Some("not on this node; run `mpiscope attach` on each of the job's nodes".into()),
                Some(process) => take_stacks(process),
            };
            lack.into_iter().for_each(|lack| lacks.entry(lack).or_default().push(rank));
        }
        // Afterwards, so that all stacks are of nearly one moment.
        for process in job.ranks.iter_mut().flatten() {
            analysis::debugging::infer_calls(Arc::make_mut(process), &symbols);
        }
        let executable = job.processes().next().map_or("", |process| &process.identity.executable);
        let has_stacks = |process: &Process| process.stacks.as_ref().is_some_and(|stacks| !stacks.threads.is_empty());
        Sight {
            program: executable.rsplit('/').next().unwrap_or_default().to_owned(),
            ranks: job.ranks.len(),
            seen: job.known().filter(|(_, process)| has_stacks(process)).map(|(rank, _)| rank).collect(),
            stacks: analysis::debugging::merged_stacks(&job, &symbols),
            gaps: lacks.into_iter().map(|(lack, ranks)| format!("{}: {lack}", Ranks::from_iter(ranks))).collect(),
        }
    }
}

/// Returns what is missing.
fn take_stacks(process: &mut Process) -> Option<String> {
    let pid = process.identity.pid;
    let stacks = match stacks::outside::stacks(pid) {
        Ok(stacks) => process.stacks.insert(Arc::new(stacks)),
        Err(error) => return Some(format!("not reached: {}", permission::refusal(&error, Asker::Stranger))),
    };
    (stacks.omitted > 0).then(|| match stacks::outside::tracer(pid) {
        Some(tracer) => format!("running threads are missing, since process {tracer} traces them"),
        None => "some threads are missing: they ended, or could not be stopped".into(),
    })
}
