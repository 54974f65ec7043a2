//! Whose code a shared library holds, judged by its file name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The MPI library, its components, and the transports and process managers beneath it.
    Mpi,
    /// MPI's Fortran and C++ bindings.
    Binding,
    Mpi4py,
    Python,
    Probe,
    /// OpenMP runtimes and other pools of worker threads.
    ThreadPool,
    Gpu,
    /// The C, C++ and Fortran runtimes and the loader.
    System,
    /// Anything else: the program and its own libraries.
    Program,
}

const STEMS: &[(Owner, &[&str])] = &[
    (Owner::Probe, &["libmpiscope_*"]),
    (
        Owner::Binding,
        &["libmpi_mpifh", "libmpi_usempi*", "libmpi_cxx", "libmpifort*", "libmpichfort", "libmpicxx*", "libmpichcxx"],
    ),
    (
        Owner::Mpi,
        &[
            "libmpi",
            "libmpich",
            "libmpi_abi",
            "libmpi_gnu*",
            "libmpi_cray*",
            "libmpi_intel*",
            "libmpi_nvidia*",
            "libmpi_amd*",
            "libmpi_aocc*",
            "libmpi_gtl_*",
            "libmpi_ibm",
            "libopen-pal",
            "libopen-rte",
            "mca_*",
            "libmca_*",
            "libpmi*",
            "pmix_mca_*",
            "libpals",
            "libevent_core*",
            "libevent_pthreads*",
            "libhwloc",
            "libucp",
            "libucs",
            "libuct*",
            "libucm",
            "libucc*",
            "libfabric",
            "libcxi",
            "libxpmem",
            "libpsm*",
            "libibverbs",
            "librdmacm",
            "libmlx*",
            "libhcoll",
        ],
    ),
    (
        Owner::ThreadPool,
        &["libgomp*", "libomp", "libiomp5", "libnvomp", "libtbb", "libopenblas*", "libscipy_openblas*", "libblis"],
    ),
    (Owner::Gpu, &["libcuda", "libcudart*", "libamdhip64", "libhsa-runtime64", "libze_*", "libnccl", "librccl"]),
    (Owner::Mpi4py, &["MPI"]),
    (Owner::Python, &["python", "python3", "libpython3*"]),
    (
        Owner::System,
        &[
            "libc",
            "libc-2",
            "libm",
            "libm-2",
            "libpthread*",
            "librt",
            "librt-2",
            "libdl",
            "ld-linux*",
            "ld-2",
            "linux-vdso",
            "[vdso]",
            "libgcc_s",
            "libstdc++",
            "libc++",
            "libgfortran*",
            "libifcore*",
        ],
    ),
];

/// `file_name` is without its folder, such as `libmpi.so.40`.
pub fn owner(file_name: &str) -> Owner {
    // Executables may be called anything, `mca_solver` too; of them only the interpreter is known.
    let stem = file_name.split('.').next().unwrap_or_default();
    let is_library = file_name.contains(".so") || file_name.starts_with('[');
    let matches =
        |pattern: &&str| pattern.strip_suffix('*').map_or(stem == *pattern, |prefix| stem.starts_with(prefix));
    match STEMS.iter().find(|(_, patterns)| patterns.iter().any(matches)) {
        Some(&(owner, _)) if is_library || owner == Owner::Python => owner,
        _ => Owner::Program,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_libraries_are_not_the_programs() {
        assert_eq!(owner("libmpi.so.40.30.4"), Owner::Mpi);
        assert_eq!(owner("mca_pml_ob1.so"), Owner::Mpi);
        assert_eq!(owner("libmpi_usempif08.so.40"), Owner::Binding);
        assert_eq!(owner("MPI.cpython-311-x86_64-linux-gnu.so"), Owner::Mpi4py);
        assert_eq!(owner("python3.11"), Owner::Python);
        assert_eq!(owner("libmpiscope_probe-0a1b.so"), Owner::Probe);
        assert_eq!(owner("libc.so.6"), Owner::System);
        for own in ["mca_solver", "libmpi_helpers.so", "libcfd.so", "MPI"] {
            assert_eq!(owner(own), Owner::Program, "{own}");
        }
    }
}
