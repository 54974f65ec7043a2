//! The one way to read a run's files, in a folder or an archive. Either may be a stranger's, so no link is followed
//! and no name leads outside.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use super::Folder;

/// A sparse file may claim this much more than it holds. Its zeros would fill memory, or an archive.
const MOST_HOLLOW_BYTES: u64 = 256 << 20;

/// A stretch of an open file.
#[derive(Clone, Debug)]
pub struct Section {
    pub(super) file: Arc<File>,
    pub(super) start: u64,
    pub(super) bytes: u64,
}

impl Section {
    /// What is left to read.
    pub fn length(&self) -> u64 {
        self.bytes
    }

    pub fn skipping(mut self, bytes: u64) -> Self {
        self.advance(bytes.min(self.bytes));
        self
    }

    fn advance(&mut self, bytes: u64) {
        (self.start, self.bytes) = (self.start + bytes, self.bytes - bytes);
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        if position.saturating_add(buffer.len() as u64) > self.bytes {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.file.read_exact_at(buffer, self.start + position)
    }

    pub fn read_all(&self) -> io::Result<Vec<u8>> {
        let (length, mut bytes) = (usize::try_from(self.bytes).unwrap_or(usize::MAX), Vec::new());
        bytes.try_reserve_exact(length)?;
        bytes.resize(length, 0);
        self.read_exact_at(&mut bytes, 0).map(|()| bytes)
    }
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.min(buffer.len() as u64);
        self.read_exact_at(&mut buffer[..length as usize], 0)?;
        self.advance(length);
        Ok(length as usize)
    }
}

/// Where one of a run's files is.
#[derive(Clone, Debug)]
pub enum RunFile {
    Top(PathBuf),
    InSubfolder(PathBuf),
    Packed(Section),
    Absent,
}

impl RunFile {
    /// As long as it is at this moment.
    pub fn open(&self) -> io::Result<Section> {
        let path = match self {
            Self::Packed(section) => return Ok(section.clone()),
            Self::Absent => return Err(io::Error::from_raw_os_error(libc::ENOENT)),
            Self::InSubfolder(path) if path.parent().is_some_and(|folder| folder.is_symlink()) => {
                return Err(io::Error::other("its folder is a link"));
            }
            Self::Top(path) | Self::InSubfolder(path) => path,
        };
        let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        let is_link = |error: &io::Error| error.raw_os_error() == Some(libc::ELOOP);
        whole(opened.map_err(|error| if is_link(&error) { io::Error::other("it is a link") } else { error })?)
    }
}

pub(super) fn whole(file: File) -> io::Result<Section> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    if is_hollow(&file, &metadata) {
        return Err(io::Error::other("it is mostly a hole"));
    }
    Ok(Section { file: Arc::new(file), start: 0, bytes: metadata.len() })
}

/// Few blocks alone prove nothing: the file may be compressed, or on tape.
fn is_hollow(file: &File, metadata: &Metadata) -> bool {
    metadata.len().saturating_sub(metadata.blocks().saturating_mul(512)) > MOST_HOLLOW_BYTES && {
        // SAFETY: the descriptor is open, and no memory is passed.
        let hole = unsafe { libc::lseek64(file.as_raw_fd(), 0, libc::SEEK_HOLE) };
        u64::try_from(hole).is_ok_and(|hole| hole < metadata.len())
    }
}

impl Folder {
    pub(super) fn file(&self, name: &'static str) -> RunFile {
        match &self.archive {
            Some(archive) => archive.member(name),
            None => RunFile::Top(self.path.join(name)),
        }
    }

    pub(super) fn file_in(&self, subfolder: &'static str, name: &str) -> RunFile {
        match &self.archive {
            _ if name.contains('/') => RunFile::Absent,
            Some(archive) => archive.member(&format!("{subfolder}/{name}")),
            None => RunFile::InSubfolder(self.path.join(subfolder).join(name)),
        }
    }

    pub(super) fn names_in(&self, subfolder: &'static str) -> Vec<String> {
        let path = self.path.join(subfolder);
        match &self.archive {
            Some(archive) => archive.names_in(subfolder),
            None if path.is_symlink() => Vec::new(),
            None => {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
            }
        }
    }

    /// Whether this user's mpiscope made this very folder, so that the paths in it may be opened. A forger can guess
    /// where a copy will be put, but not its inode.
    pub fn is_own(&self) -> bool {
        // SAFETY: it has no arguments and cannot fail.
        let user = unsafe { libc::geteuid() };
        let found = self.original().zip(fs::metadata(&self.path).ok());
        found.is_some_and(|(manifest, folder)| folder.uid() == user && manifest.inode == Some(folder.ino()))
    }
}
