//! Where `pack`, `export` and `repro` write: privately, whole or not at all, and over nothing unasked.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use job::{Visit, places};

use crate::Usage;

/// Not hidden: Ctrl-C may leave gigabytes under this name.
const DRAFT_PREFIX: &str = "mpiscope-unfinished-";

#[derive(Args)]
pub struct DestinationChoice {
    /// Where to write; - is standard output [default: a name made of the run's, in the working directory]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Replace a file that is already there
    #[arg(long)]
    force: bool,
}

pub struct Destination {
    path: PathBuf,
    replaces: bool,
}

impl DestinationChoice {
    /// The default is such as `run-7.svg`, for attempt 7 or for its archive.
    pub fn of(self, visit: &Visit, extension: &str) -> Destination {
        let path = self.output.unwrap_or_else(|| {
            let run = fs::canonicalize(&visit.folder().path).unwrap_or_default();
            let name = run.file_name().unwrap_or_default().to_string_lossy();
            let name = name.trim_end_matches(".tar").trim_end_matches(".mpiscope");
            format!("{}{name}.{extension}", if name.parse::<u64>().is_ok() { "run-" } else { "" }).into()
        });
        Destination { path, replaces: self.force }
    }
}

impl std::fmt::Display for Destination {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&if self.is_standard_output() { "standard output".into() } else { places::for_shell(&self.path) })
    }
}

impl Destination {
    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// For a second file that goes with this one; `None` if this is a stream. Both must be free.
    pub fn companion(&self, extension: &str) -> Result<Option<Self>> {
        if self.is_stream() {
            return Ok(None);
        }
        let mut path = self.path.with_extension(extension);
        if path == self.path {
            path.as_mut_os_string().push(format!(".{extension}"));
        }
        let companion = Self { path, replaces: self.replaces };
        self.check_free().and(companion.check_free()).map(|()| Some(companion))
    }

    fn is_stream(&self) -> bool {
        let is_stream = |found: fs::Metadata| found.file_type().is_fifo() || found.file_type().is_char_device();
        self.is_standard_output()
            || fs::metadata(&self.path).is_ok_and(is_stream)
            || self.path.starts_with("/dev/fd")
            || self.path == Path::new("/dev/stdout")
    }

    pub fn is_standard_output(&self) -> bool {
        self.path == Path::new("-")
    }

    fn parent(&self) -> &Path {
        self.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
    }

    fn check_free(&self) -> Result<()> {
        if self.path.symlink_metadata().is_ok() && !self.replaces {
            bail!(Usage(format!("{self} is already there: name another with --output, or pass --force")));
        }
        Ok(())
    }

    /// Standard output, a pipe or a device: written to, never replaced.
    fn stream(&self) -> io::Result<Option<File>> {
        if self.is_standard_output() {
            return Ok(Some(io::stdout().as_fd().try_clone_to_owned()?.into()));
        }
        self.is_stream().then(|| File::options().append(true).open(&self.path)).transpose()
    }

    /// `None` if it is a pipe whose reader has left.
    pub fn write_file<T>(&self, write: impl FnOnce(&File) -> io::Result<T>) -> Result<Option<T>> {
        let failure = || format!("cannot write {self}");
        if let Some(stream) = self.stream().with_context(failure)? {
            if stream.is_terminal() {
                bail!(Usage("that is not for a terminal: redirect it, or name a file with --output".into()));
            }
            return match write(&stream) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(None),
                written => written.map(Some).with_context(failure),
            };
        }
        if self.path.is_dir() {
            bail!(Usage(format!("{self} is a folder: name a file with --output")));
        }
        self.check_free()?;
        let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(self.parent()).with_context(failure)?;
        let written = write(draft.as_file()).with_context(failure)?;
        // A quota on NFS may show no sooner.
        draft.as_file().sync_data().with_context(failure)?;
        if self.replaces { draft.persist(&self.path) } else { draft.persist_noclobber(&self.path) }
            .with_context(failure)?;
        Ok(Some(written))
    }

    /// `--force` replaces only a folder that holds nothing but what the new one has too.
    pub fn write_folder<T>(&self, write: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        let failure = || format!("cannot write {self}");
        if self.is_standard_output() || self.path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            bail!(Usage(format!("this format is a folder, which {self} is not: name one with --output")));
        }
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let old_names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        if !old_names.is_empty() {
            self.check_free()?;
        }
        let mut draft = tempfile::Builder::new();
        draft.prefix(DRAFT_PREFIX).permissions(fs::Permissions::from_mode(0o700));
        let draft = draft.tempdir_in(self.parent()).with_context(failure)?;
        let written = write(draft.path()).with_context(failure)?;
        if let Some(name) = old_names.iter().find(|name| !draft.path().join(name).exists()) {
            bail!(Usage(format!(
                "{self} holds {}, which is no part of an export: name another folder",
                name.display()
            )));
        }
        if !old_names.is_empty() {
            fs::remove_dir_all(&self.path).with_context(failure)?;
        }
        fs::rename(draft.path(), &self.path).with_context(failure)?;
        let _ = draft.keep();
        Ok(written)
    }
}
