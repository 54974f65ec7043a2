//! Which of a process's modules are watched.

use mpi_api::modules::{Owner, owner};
use stacks::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The program and its libraries.
    Watched,
    /// It calls the program back, and orders threads by locked instructions. Its own accesses are its own affair.
    Followed,
    /// It runs as it is, but its locks order the program's threads.
    Interpreter,
    /// It runs as it is, and its locks are its own affair.
    Runtime,
    /// mpiscope's.
    Own,
}

const FOLLOWED: [&str; 6] = ["libstdc++", "libc++", "libc++abi", "libatomic", "libtbb", "libcxxrt"];
const THREADED_NUMERICS: [&str; 3] = ["libopenblas", "libscipy_openblas", "libblis"];
const RUNTIMES: [&str; 17] = [
    "libmvec",
    "libquadmath",
    "libimf",
    "libsvml",
    "libintlc",
    "libirng",
    "libifport",
    "libflang",
    "libomptarget",
    "libarcher",
    "libunwind",
    "libjemalloc",
    "libtcmalloc",
    "libmimalloc",
    "libtbbmalloc",
    "libnss_",
    "libresolv",
];
/// They inspect their own stacks and faults, which copies would mislead.
const VIRTUAL_MACHINES: [&str; 6] = ["libjvm", "libjli", "libnode", "libv8", "libjulia", "libcoreclr"];
const LAUNCHERS: [&str; 19] = [
    "mpiscope",
    "mpirun",
    "mpiexec",
    "orterun",
    "orted",
    "prterun",
    "prted",
    "prte",
    "hydra_pmi_proxy",
    "srun",
    "salloc",
    "sbatch",
    "slurmstepd",
    "aprun",
    "jsrun",
    "ssh",
    "ctest",
    "cmake",
    "gdb",
];

pub fn role(image: &Image) -> Role {
    let name = image.file_name();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    // SAFETY: only images that are loaded are asked about.
    let defines = |function| unsafe { image.function(function) }.is_some();
    match owner(name) {
        Owner::Probe => Role::Own,
        _ if FOLLOWED.contains(&name.split('.').next().unwrap_or_default()) => Role::Followed,
        _ if starts(&RUNTIMES) => Role::Runtime,
        Owner::ThreadPool if starts(&THREADED_NUMERICS) => Role::Watched,
        Owner::Python | Owner::Mpi4py => Role::Interpreter,
        Owner::Program if starts(&VIRTUAL_MACHINES) => Role::Interpreter,
        // Python, Go and Node.js, linked into the executable.
        Owner::Program if [c"Py_Initialize", c"crosscall2", c"napi_create_function"].into_iter().any(defines) => {
            Role::Interpreter
        }
        Owner::Program => Role::Watched,
        _ => Role::Runtime,
    }
}

pub fn is_copied(image: &Image) -> bool {
    [Role::Watched, Role::Followed].contains(&role(image))
}

/// It only starts the program, and its own threads are of no interest.
pub fn is_launcher() -> bool {
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    LAUNCHERS.contains(&name.split('.').next().unwrap_or_default())
}
