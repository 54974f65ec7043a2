//! An ELF file that is held open, since a build may replace it at any time.

use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memmap2::Mmap;
use object::Object;

pub struct Elf {
    pub path: PathBuf,
    file: File,
    as_opened: Metadata,
}

/// Opening anything else, such as a pipe, could block.
pub fn open_regular(path: &Path) -> Option<(File, Metadata)> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    let metadata = file.metadata().ok()?;
    Some((file, metadata))
}

/// Nanoseconds since 1970.
pub fn modified(metadata: &Metadata) -> u64 {
    let since = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    since.unwrap_or_default().as_nanos() as u64
}

fn stamp(metadata: &Metadata) -> (u64, u64) {
    (metadata.len(), modified(metadata))
}

impl Elf {
    pub fn open(path: &Path) -> Option<Self> {
        let (file, as_opened) = open_regular(path)?;
        Some(Self { path: path.to_owned(), file, as_opened })
    }

    /// Its size and time of modification when it was opened.
    pub fn stamp(&self) -> (u64, u64) {
        stamp(&self.as_opened)
    }

    /// False once it has been overwritten in place, as `cp` does. A mapping of it may then fault.
    pub fn is_intact(&self) -> bool {
        self.file.metadata().is_ok_and(|now| stamp(&now) == self.stamp())
    }

    /// A path that leads to this very file; its own while that does, for the sake of files beside it.
    pub fn stable_path(&self) -> PathBuf {
        let identity = |metadata: &Metadata| (metadata.dev(), metadata.ino());
        if fs::metadata(&self.path).is_ok_and(|now| identity(&now) == identity(&self.as_opened)) {
            self.path.clone()
        } else {
            format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
        }
    }

    pub fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        // SAFETY: the file has not been written to since it was opened, and the mapping lasts one call.
        let bytes = self.is_intact().then(|| unsafe { Mmap::map(&self.file) }.ok())??;
        read(&bytes)
    }

    pub fn parsed<T>(&self, read: impl FnOnce(&object::File) -> Option<T>) -> Option<T> {
        self.with_bytes(|bytes| read(&object::File::parse(bytes).ok()?))
    }

    pub fn build_id(&self) -> Option<Vec<u8>> {
        self.parsed(|file| Some(file.build_id().ok()??.to_vec()))
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.parsed(|file| file.section_by_name(name).map(drop)).is_some()
    }
}
