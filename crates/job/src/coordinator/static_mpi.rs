//! The probe cannot get in front of an MPI that is part of the program. Such a job may hang without a
//! word, so the user is told at its start.

use std::path::Path;

use super::Coordinator;

/// A launcher's options and the program come first; the rest may be thousands of input files.
const WORDS: usize = 64;

impl Coordinator {
    pub(super) fn name_static_programs(&mut self) {
        let manifest = self.observer.contents.folder.manifest.as_ref();
        let words = manifest.into_iter().flat_map(|manifest| manifest.command.iter().take(WORDS));
        let programs: Vec<String> = words.filter(|word| holds_mpi(Path::new(word))).cloned().collect();
        for program in programs {
            self.note_missing(format!(
                "`{program}` is not observed: its MPI is linked statically. Link it with the shared MPI library"
            ));
        }
    }
}

/// A program's own wrappers may define `MPI_Init`, but only MPI defines the profiling name.
fn holds_mpi(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let is_executable = path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    is_executable && symbols::program_defines(path, "PMPI_Init")
}
