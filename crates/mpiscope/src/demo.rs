//! `mpiscope demo`: a real program with a real bug, under the real `run`.

use std::fs;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::installed::{HOW_TO_INSTALL, Installed};
use crate::output;

const SOURCE: &str = include_str!("demo.c");
const RANKS: &str = "3";

/// Open MPI otherwise refuses root, and more ranks than cores. Other MPIs ignore these.
pub const PERMISSIONS: [(&str, &str); 4] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
];

pub fn demo() -> Result<ExitCode> {
    let folder =
        tempfile::Builder::new().prefix("mpiscope-demo-").tempdir().context("cannot make a temporary folder")?;
    fs::write(folder.path().join("heat.c"), SOURCE)?;

    let installed = Installed::find();
    let mut complaint = None;
    let built = installed.pairs().find(|(compiler, _)| {
        let compile =
            Command::new(&compiler.path).args(["-g", "heat.c", "-o", "heat", "-lm"]).current_dir(&folder).output();
        let said = match compile {
            Ok(output) if output.status.success() => return true,
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        complaint.get_or_insert(format!("{} cannot compile the demo:\n{}", compiler.name, said.trim_end()));
        false
    });
    let Some((compiler, launcher)) = built else {
        bail!(complaint.unwrap_or(format!("the demo needs mpicc and mpirun of one MPI on PATH; {HOW_TO_INSTALL}")));
    };

    output::print(&format!(
        "heat.c lets heat spread along a rod that {RANKS} ranks share. It has a common bug: each rank leaves\n\
         the loop when its own part has settled, without asking the others.\n\n\
         $ {} -g heat.c -o heat -lm\n$ mpiscope run -- {} -n {RANKS} ./heat",
        compiler.name, launcher.name
    ))?;
    let mut run = Command::new(std::env::current_exe()?);
    run.args(["run", "--on-hang", "kill", "--"])
        .arg(&launcher.path)
        .args(["-n", RANKS])
        .arg(folder.path().join("heat"));
    let status = run.envs(PERMISSIONS).stdin(Stdio::null()).status()?;
    ensure!(
        status.code() == Some(job::STATUS_JOB_ENDED.into()),
        "the demo did not get as far as its hang ({status}); `mpiscope doctor` may tell why"
    );
    output::print(
        "\nThe fix is an MPI_Allreduce of the change before the test. For your own program:\n\n    mpiscope run -- mpirun -n 4 ./your-program",
    )?;
    Ok(ExitCode::SUCCESS)
}
