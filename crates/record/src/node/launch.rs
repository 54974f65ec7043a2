//! What the launcher says about this process, which keeps jobs that run side by side apart.

use std::hash::{DefaultHasher, Hasher};

use super::Stat;
use crate::{Launch, Launcher, Place};

/// Shells and wrappers that may stand between a rank and Hydra's proxy.
const ANCESTORS: usize = 16;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn place(rank: &str, size: &str) -> Option<Place> {
    Some(Place { rank: variable(rank)?.parse().ok()?, size: variable(size)?.parse().ok()? })
}

/// Launchers run inside batch jobs, so Slurm's variables come last.
pub fn launch() -> Option<Launch> {
    open_mpi().or_else(pals).or_else(hydra).or_else(slurm)
}

fn open_mpi() -> Option<Launch> {
    let place = place("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")?;
    let world = variable("PMIX_NAMESPACE").unwrap_or_default();
    // Version 4 names its `mpirun` by an address, version 5 by the start of the namespace.
    let job = variable("OMPI_MCA_orte_hnp_uri").unwrap_or_else(|| world.split('@').next().unwrap_or_default().into());
    let yields = ["OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_mpi_yield_when_idle"]
        .into_iter()
        .any(|name| matches!(variable(name).as_deref(), Some("1" | "true")));
    let spawned = variable("OMPI_PARENT_PORT").is_some();
    Some(Launch { launcher: Launcher::OpenMpi, job: digest(&job), world, place: Some(place), yields, spawned })
}

fn pals() -> Option<Launch> {
    let (job, place) = (variable("PALS_APID")?, place("PALS_RANKID", "PMI_SIZE"));
    Some(Launch { launcher: Launcher::Pals, job, place, ..Launch::default() })
}

/// Hydra gives no job id, but all its proxies name the same `mpiexec` on their command lines.
fn hydra() -> Option<Launch> {
    variable("MPI_LOCALNRANKS")?;
    let mut ancestors =
        std::iter::successors(Some(std::os::unix::process::parent_id()), |&pid| Some(Stat::of(pid).ok()?.parent));
    let proxy = ancestors.by_ref().take(ANCESTORS).find_map(|pid| {
        let line = String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/cmdline")).ok()?).into_owned();
        line.split('\0').next()?.ends_with("hydra_pmi_proxy").then_some(line)
    });
    let proxy = proxy.unwrap_or_default();
    let option =
        |name| proxy.split('\0').skip_while(|word| word.trim_start_matches('-') != name).nth(1).map(String::from);
    Some(Launch {
        launcher: Launcher::Hydra,
        job: digest(&variable("I_MPI_HYDRA_UUID").or_else(|| option("control-port")).unwrap_or_default()),
        world: option("pgid").unwrap_or_default(),
        place: place("PMI_RANK", "PMI_SIZE"),
        yields: false,
        spawned: variable("PMI_SPAWNED").is_some_and(|spawned| spawned == "1"),
    })
}

fn slurm() -> Option<Launch> {
    let job = format!("{}.{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?);
    let place = Some(place("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")?);
    Some(Launch { launcher: Launcher::Slurm, job, place, ..Launch::default() })
}

/// A launcher's address is not for a run folder to hold.
fn digest(address: &str) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(address.as_bytes());
    format!("{:016x}", hasher.finish())
}
