//! Finds the MPI library that a program would load, without running the program.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use mpi_api::modules::{Owner, owner};

use crate::Usage;
use crate::installed::{HOW_TO_INSTALL, Installed};

const SMALLEST_PROGRAM: &str = "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n";

pub struct Library {
    pub path: PathBuf,
    /// Where the program finds MPI's other parts, perhaps by a search path of its own.
    pub folders: Vec<PathBuf>,
}

/// Of the first word that names a file which links MPI.
pub fn find(words: &[OsString]) -> Result<Library> {
    if words.is_empty() {
        return of_compiler();
    }
    let files: Vec<PathBuf> = words.iter().filter_map(|word| locate(word)).collect();
    for file in &files {
        if let Some(library) = linked_by(file)? {
            return Ok(library);
        }
    }
    let typed = words.join(OsStr::new(" "));
    ensure!(!files.is_empty(), Usage(format!("there is no program `{}`", typed.display())));
    bail!(Usage(format!(
        "`{}` links no shared MPI library; for a script, name the library that it loads, such as mpi4py's MPI.*.so",
        typed.display()
    )))
}

/// As a launcher would: in the working directory too.
fn locate(word: &OsStr) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|_| !word.as_encoded_bytes().contains(&b'/'));
    let found =
        [PathBuf::from(".")].into_iter().chain(on_path).map(|folder| folder.join(word)).find(|it| it.is_file())?;
    // The loader takes `$ORIGIN` from the real place.
    found.canonicalize().ok()
}

fn is_mpis(path: &Path) -> bool {
    owner(&path.file_name().unwrap_or_default().to_string_lossy()) == Owner::Mpi
}

fn linked_by(file: &Path) -> Result<Option<Library>> {
    let listing =
        Command::new("ldd").arg(file).env("LC_ALL", "C").stdin(Stdio::null()).output().context("cannot run ldd")?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let mut parts = vec![file.to_owned()];
    for (name, place) in listing.lines().filter_map(|line| line.trim().split_once(" => ")) {
        match place.rsplit_once(" (") {
            Some((path, _)) => parts.push(path.into()),
            None if is_mpis(name.as_ref()) => {
                bail!("{} needs {name}, which is not found; load its MPI's module", file.display())
            }
            None => {}
        }
    }
    parts.retain(|path| is_mpis(path));
    let is_main = |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libmpi"));
    let folders = parts.iter().filter_map(|path| Some(path.parent()?.to_owned())).collect();
    Ok(parts.iter().find(is_main).map(|path| Library { path: path.clone(), folders }))
}

fn of_compiler() -> Result<Library> {
    let compilers = Installed::find().compilers;
    let compiler =
        compilers.first().with_context(|| format!("no mpicc is on PATH: name a program, or {HOW_TO_INSTALL}"))?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let [source, program] = ["main.c", "main"].map(|name| folder.path().join(name));
    std::fs::write(&source, SMALLEST_PROGRAM)?;
    let built = Command::new(&compiler.path).arg(&source).arg("-o").arg(&program).stdin(Stdio::null()).output()?;
    let complaint = String::from_utf8_lossy(&built.stderr);
    ensure!(built.status.success(), "{} builds no program, so name one:\n{}", compiler.name, complaint.trim_end());
    linked_by(&program)?.with_context(|| format!("{} links no shared MPI library", compiler.name))
}
