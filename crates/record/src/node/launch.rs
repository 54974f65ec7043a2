//! What the launcher says about this process, which keeps jobs that run side by side apart.

use std::hash::{DefaultHasher, Hasher};

use super::Stat;
use crate::{Launch, Launcher, Place};

/// Shells and wrappers that may stand between a rank and Hydra's proxy.
const ANCESTORS: usize = 16;

/// What a process was started with.
struct Start<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    parent: u32,
}

impl Start<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        (self.variable)(name)
    }

    fn place(&self, rank: &str, size: &str) -> Option<Place> {
        Some(Place { rank: self.variable(rank)?.parse().ok()?, size: self.variable(size)?.parse().ok()? })
    }

    /// Launchers run inside batch jobs, so Slurm's variables come last.
    fn launch(&self) -> Option<Launch> {
        [open_mpi, pals, hydra, slurm].into_iter().find_map(|launcher| launcher(self))
    }
}

pub fn launch() -> Option<Launch> {
    Start { variable: &|name| std::env::var(name).ok(), parent: std::os::unix::process::parent_id() }.launch()
}

/// The same for another process. `None` also if its environment may not be read.
pub fn launch_of(process: &Stat) -> Option<Launch> {
    let environment = std::fs::read(format!("/proc/{}/environ", process.id.pid)).ok()?;
    let environment = String::from_utf8_lossy(&environment);
    let variable = |name: &str| {
        environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(String::from)
    };
    Start { variable: &variable, parent: process.parent }.launch()
}

fn open_mpi(start: &Start) -> Option<Launch> {
    let place = start.place("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")?;
    let world = start.variable("PMIX_NAMESPACE").unwrap_or_default();
    // Version 4 names its `mpirun` by an address, version 5 by the start of the namespace.
    let job =
        start.variable("OMPI_MCA_orte_hnp_uri").unwrap_or_else(|| world.split('@').next().unwrap_or_default().into());
    let yields = ["OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_mpi_yield_when_idle"]
        .into_iter()
        .any(|name| matches!(start.variable(name).as_deref(), Some("1" | "true")));
    let spawned = start.variable("OMPI_PARENT_PORT").is_some();
    Some(Launch { launcher: Launcher::OpenMpi, job: digest(&job), world, place: Some(place), yields, spawned })
}

fn pals(start: &Start) -> Option<Launch> {
    let (job, place) = (start.variable("PALS_APID")?, start.place("PALS_RANKID", "PMI_SIZE"));
    Some(Launch { launcher: Launcher::Pals, job, place, ..Launch::default() })
}

/// Hydra gives no job id, but all its proxies name the same `mpiexec` on their command lines.
fn hydra(start: &Start) -> Option<Launch> {
    start.variable("MPI_LOCALNRANKS")?;
    let mut ancestors = std::iter::successors(Some(start.parent), |&pid| Some(Stat::of(pid).ok()?.parent));
    let proxy = ancestors.by_ref().take(ANCESTORS).find_map(|pid| {
        let line = String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/cmdline")).ok()?).into_owned();
        line.split('\0').next()?.ends_with("hydra_pmi_proxy").then_some(line)
    });
    let proxy = proxy.unwrap_or_default();
    let option =
        |name| proxy.split('\0').skip_while(|word| word.trim_start_matches('-') != name).nth(1).map(String::from);
    Some(Launch {
        launcher: Launcher::Hydra,
        job: digest(&start.variable("I_MPI_HYDRA_UUID").or_else(|| option("control-port")).unwrap_or_default()),
        world: option("pgid").unwrap_or_default(),
        place: start.place("PMI_RANK", "PMI_SIZE"),
        yields: false,
        spawned: start.variable("PMI_SPAWNED").is_some_and(|spawned| spawned == "1"),
    })
}

fn slurm(start: &Start) -> Option<Launch> {
    let job = format!("{}.{}", start.variable("SLURM_JOB_ID")?, start.variable("SLURM_STEP_ID")?);
    let place = Some(start.place("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")?);
    Some(Launch { launcher: Launcher::Slurm, job, place, ..Launch::default() })
}

/// A launcher's address is not for a run folder to hold.
fn digest(address: &str) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(address.as_bytes());
    format!("{:016x}", hasher.finish())
}
