//! Real threaded programs must give the same results, bit for bit, when `races` has rewritten them.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::apps::{Results, compare_with, lammps_results};
use crate::job::{self, Job, OPEN_MPI, Tool};

const COMPRESSORS: [&str; 3] = ["pigz -p 3", "zstd -T3 -B1048576", "xz -T3 -0"];
const LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";

/// `openmp_lammps` is a LAMMPS with its OPENMP package, which Debian's lacks.
pub fn run(mpiscope: &Path, openmp_lammps: Option<&Path>, check: &mut impl FnMut(&str, &dyn Fn() -> Result<String>)) {
    let compare = |job: &Job, results: Results| {
        compare_with(mpiscope, &[Tool::Mpiscope { binary: mpiscope, verb: "races", flags: &[] }], job, results)
    };
    let all_lines: Results = |stdout, _| Ok(stdout.lines().map(str::to_owned).collect());
    for compressor in COMPRESSORS {
        let script = format!("head -c 8M \"$(gcc -print-prog-name=cc1)\" | {compressor} | sha256sum");
        let name = format!("races {}", compressor.split(' ').next().unwrap_or_default());
        check(&name, &|| compare(&Job::new(OPEN_MPI, 1, &["sh", "-c", &script]), all_lines));
    }
    for threading in ["pthread", "openmp"] {
        check(&format!("races openblas {threading}"), &|| {
            let (build, folder) = (tempfile::tempdir()?, format!("{LIBRARIES}/openblas-{threading}"));
            let program = build.path().join("dense_algebra").display().to_string();
            let mut compile = Command::new("gcc");
            compile.arg("-g").arg(job::in_project("tests/programs/dense_algebra.c")).args(["-o", &program]);
            job::stdout_of(compile.args([format!("{folder}/libopenblas.so.0"), format!("-Wl,-rpath,{folder}")]))?;
            compare(&Job::new(OPEN_MPI, 1, &["env", "OMP_NUM_THREADS=2", &program]), all_lines)
        });
    }
    check("races lammps openmpi", &|| compare(&job::lammps(0)?, lammps_results));
    if let Some(program) = openmp_lammps.map(|program| program.display().to_string()) {
        check("races lammps openmp", &|| {
            let command = [&program, "-suffix", "omp", "-package", "omp", "2", "-in", "in.lj"];
            compare(&Job::new(OPEN_MPI, 1, &command).with_input("in.lj", job::lammps_input(0)?), lammps_results)
        });
    }
}
