//! An index's file: trees and links in any order, then a directory, then where the directory begins.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use memmap2::Mmap;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Appender {
    /// With the count of bytes so far.
    writer: Mutex<(BufWriter<File>, u64)>,
    /// How large the file should grow at most.
    pub room: u64,
}

impl Appender {
    pub fn new(file: File, room: u64) -> Self {
        Self { writer: Mutex::new((BufWriter::with_capacity(1 << 20, file), 0)), room }
    }

    /// Returns where the bytes begin.
    pub fn append(&self, bytes: &[u8]) -> io::Result<u64> {
        let (writer, length) = &mut *self.writer.lock().unwrap();
        writer.write_all(bytes)?;
        Ok(std::mem::replace(length, *length + bytes.len() as u64))
    }

    pub fn finish(self, directory: &impl Serialize) -> io::Result<()> {
        let position = self.append(&rmp_serde::to_vec(directory).map_err(io::Error::other)?)?;
        self.append(&position.to_le_bytes())?;
        self.writer.into_inner().unwrap().0.flush()
    }
}

pub struct Stored<D> {
    pub directory: D,
    map: Mmap,
}

impl<D: DeserializeOwned> Stored<D> {
    pub fn open(file: &File) -> io::Result<Self> {
        // SAFETY: the file is private, and once it is finished it is only ever renamed or removed.
        let map = unsafe { Mmap::map(file)? };
        let directory = map.split_last_chunk().and_then(|(rest, position)| {
            rmp_serde::from_slice(rest.get(u64::from_le_bytes(*position) as usize..)?).ok()
        });
        Ok(Self { directory: directory.ok_or(io::ErrorKind::InvalidData)?, map })
    }
}

impl<D> Stored<D> {
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }
}
