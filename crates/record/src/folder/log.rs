//! Files that only grow.

use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::files::RunFile;
use super::frame::Frame;

/// Files are opened anew for each use: NFS promises fresh data only from a close to the next open.
pub fn open_to_write(path: &Path, append: bool) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    File::options().write(true).append(append).create(true).truncate(false).mode(0o600).custom_flags(flags).open(path)
}

pub fn append(path: &Path, frame: &[u8]) -> io::Result<()> {
    open_to_write(path, true)?.write_all(frame)
}

/// Reads what has been added to a log since the last time.
pub struct Tail<T> {
    file: RunFile,
    offset: u64,
    /// Bytes before `offset` that made no sense.
    skipped: u64,
    /// Bytes after `offset` that are no whole frame, or not yet.
    unfinished: u64,
    failure: Option<io::Error>,
    entries: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Tail<T> {
    pub(super) fn new(file: RunFile) -> Self {
        Self { file, offset: 0, skipped: 0, unfinished: 0, failure: None, entries: PhantomData }
    }

    pub(super) fn rewound(&self) -> Self {
        Self::new(self.file.clone())
    }

    pub fn read(&mut self) -> Vec<T> {
        let mut bytes = Vec::new();
        self.failure =
            self.file.open().and_then(|file| file.skipping(self.offset).read_all()).map(|read| bytes = read).err();
        let (mut rest, mut entries) = (&bytes[..], Vec::new());
        while let Some((start, frame)) = Frame::first_in(rest) {
            let end = start + frame.header.frame_bytes();
            let entry = frame.decode();
            self.skipped += if entry.is_some() { start } else { end } as u64;
            self.offset += end as u64;
            entries.extend(entry);
            rest = &rest[end..];
        }
        self.unfinished = rest.len() as u64;
        entries
    }

    /// What is wrong with the file, as the end of a sentence. `at_rest`: nobody is writing it.
    pub(super) fn damage(&self, at_rest: bool) -> Option<String> {
        match (&self.failure, self.skipped + if at_rest { self.unfinished } else { 0 }) {
            (Some(failure), _) => Some(format!("cannot be read: {failure}")),
            (None, 0) => None,
            (None, bytes) => Some(format!("is cut or damaged: {bytes} bytes of it cannot be read")),
        }
    }
}
