//! The probe cannot get in front of an MPI that is part of the program, nor into a program that the loader
//! does not start. Such a job may hang without a word, so the user is told at its start.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Coordinator;

/// A launcher's options and the program come first; the rest may be thousands of input files.
const WORDS: usize = 64;

impl Coordinator {
    pub(super) fn name_static_programs(&mut self) {
        let manifest = self.observer.contents.folder.manifest.as_ref();
        let words = manifest.into_iter().flat_map(|manifest| manifest.command.iter().take(WORDS));
        let programs: Vec<String> = words.filter(|word| holds_mpi(Path::new(word))).cloned().collect();
        if programs.is_empty() && self.observer.seeks_races() {
            return self.name_unloadable_programs();
        }
        for program in programs {
            self.note_missing(format!(
                "`{program}` is not observed: its MPI is linked statically. Link it with the shared MPI library"
            ));
        }
    }

    fn name_unloadable_programs(&mut self) {
        let mut words =
            self.observer.contents.folder.manifest.iter().flat_map(|manifest| &manifest.command).take(WORDS);
        let first = words.next().map(|word| (word, on_path(word)));
        let files = first.into_iter().chain(words.map(|word| (word, word.into())));
        let notes: Vec<String> =
            files.filter_map(|(word, path)| Some(format!("`{word}` is not observed: {}", obstacle(&path)?))).collect();
        notes.into_iter().for_each(|note| self.note_missing(note));
    }
}

/// A program's own wrappers may define `MPI_Init`, but only MPI defines the profiling name.
fn holds_mpi(path: &Path) -> bool {
    is_executable(path) && symbols::program_defines(path, "PMPI_Init")
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

fn on_path(word: &str) -> PathBuf {
    let folders = std::env::var_os("PATH").filter(|_| !word.contains('/')).unwrap_or_default();
    std::env::split_paths(&folders)
        .map(|folder| folder.join(word))
        .find(|path| is_executable(path))
        .unwrap_or(word.into())
}

/// Why no library can be preloaded into the program.
fn obstacle(path: &Path) -> Option<&'static str> {
    let file = path.metadata().ok().filter(|_| is_executable(path))?;
    // SAFETY: it has no arguments and cannot fail.
    let changes_user = file.mode() & libc::S_ISUID != 0 && file.uid() != unsafe { libc::geteuid() };
    match symbols::linking(path)? {
        symbols::Linking::Static => Some("it is linked statically. Link it without -static"),
        symbols::Linking::Foreign => Some("it is not an x86-64 program"),
        symbols::Linking::Dynamic => changes_user.then_some("it is set-user-ID"),
    }
}
