//! Which MPIs and optimisation level the programs are tried with, and when there are cores for them.
//!
//! `MPISCOPE_TEST_MPIS` lists `openmpi`, `mpich` or both, with commas. To try another build of either family, put
//! it first on the `PATH` under Debian's names, such as `mpicc.mpich`. `MPISCOPE_TEST_OPT` replaces `-O0`.

use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};

use serde_json::Value;

use crate::support::{MPISCOPE, Mpi, Scratch};

pub fn mpi_named(name: &str) -> Mpi {
    match name {
        "openmpi" => Mpi::OpenMpi,
        "mpich" => Mpi::Mpich,
        _ => panic!("`{name}` is neither openmpi nor mpich"),
    }
}

pub fn mpis() -> Vec<Mpi> {
    std::env::var("MPISCOPE_TEST_MPIS").map_or(Mpi::ALL.into(), |names| names.split(',').map(mpi_named).collect())
}

/// Unless MPIs are named, the cases are shared out between them, which halves the suite's time.
pub fn mpis_for_case(name: &str) -> Vec<Mpi> {
    if std::env::var_os("MPISCOPE_TEST_MPIS").is_some() { mpis() } else { vec![Mpi::ALL[half_of(name)]] }
}

fn half_of(name: &str) -> usize {
    name.bytes().map(usize::from).sum::<usize>() % 2
}

/// Of a program without MPI.
#[derive(PartialEq)]
pub struct Build {
    pub compiler: &'static str,
    pub level: String,
}

/// Unless a level is named, one compiler optimises and the other does not.
pub fn builds_for_case(name: &str, compilers: [&'static str; 2]) -> Vec<Build> {
    let level = |index: usize| ["-O0", "-O2"][(index + half_of(name)) % 2].to_owned();
    let build =
        |(index, compiler)| Build { compiler, level: std::env::var("MPISCOPE_TEST_OPT").unwrap_or(level(index)) };
    let mut builds: Vec<Build> = compilers.into_iter().enumerate().map(build).collect();
    builds.dedup();
    builds
}

/// `races` is for x86-64 alone.
pub fn finds_races() -> bool {
    cfg!(target_arch = "x86_64") && std::env::var_os("MPISCOPE_TEST_PROGRAM").is_none()
}

pub fn optimisation() -> String {
    std::env::var("MPISCOPE_TEST_OPT").unwrap_or("-O0".into())
}

/// `MPISCOPE_TEST_PROGRAM` names a build for another processor. This machine's build still reads its run folders.
pub fn mpiscope_for_jobs() -> String {
    std::env::var("MPISCOPE_TEST_PROGRAM").unwrap_or(MPISCOPE.into())
}

/// `MPISCOPE_TEST_PYTHON`: an interpreter whose mpi4py suits the chosen MPIs.
pub fn python() -> Option<String> {
    std::env::var("MPISCOPE_TEST_PYTHON").ok()
}

/// `MPISCOPE_TEST_STALL` replaces it, for an MPI or an emulator that starts slowly.
pub fn longer_than_a_start() -> &'static str {
    std::env::var("MPISCOPE_TEST_STALL").map_or("2s", |limit| limit.leak())
}

/// A file under the repository's `tests`.
pub fn test_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(path)
}

/// Returns the shared library's absolute path.
pub fn compile_library(scratch: &Scratch, mpi: Mpi, source: &Path) -> String {
    scratch.path(&scratch.compile(mpi, source, &["-shared", "-fPIC"])).display().to_string()
}

/// The findings of a JSON report that have one of these severities.
pub fn findings<'a>(report: &'a Value, severities: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| severities.iter().any(|severity| finding["severity"] == *severity))
}

/// Every place and caller in the errors and warnings.
pub fn cited(report: &Value) -> impl Iterator<Item = &Value> {
    findings(report, &["error", "warning"]).flat_map(|finding| finding["locations"].as_array().unwrap())
}

static CORES_TAKEN: Mutex<usize> = Mutex::new(0);
static CORES_FREED: Condvar = Condvar::new();

/// Waiting ranks spin, so jobs that share cores starve one another until they look stalled.
pub struct Cores(usize);

impl Cores {
    /// Waits until each rank can have a core, or else for the whole machine.
    pub fn reserve(ranks: u32) -> Self {
        let machine = std::thread::available_parallelism().map_or(1, usize::from);
        let wanted = machine.min(ranks as usize);
        *CORES_FREED.wait_while(CORES_TAKEN.lock().unwrap(), |taken| *taken + wanted > machine).unwrap() += wanted;
        Self(wanted)
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        *CORES_TAKEN.lock().unwrap() -= self.0;
        CORES_FREED.notify_all();
    }
}
