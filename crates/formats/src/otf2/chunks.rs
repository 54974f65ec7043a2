//! OTF2's files: records in chunks of one size, each chunk with a header that numbers its events.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use timeline::Time;

use crate::open_private;

pub const SMALLEST_CHUNK: u64 = 256 << 10;
pub const UNDEFINED: u32 = u32::MAX;
/// A chunk's header, little-endian.
pub const START: [u8; 2] = [3, 0x42];
pub const END_OF_FILE: [u8; 2] = [2, 1];
const TIMESTAMP: u8 = 5;
/// Where the number of a chunk's last event lies.
const LAST_EVENT_OFFSET: u64 = 10;
/// Room for an event with its time and attributes, and for the zero that ends a chunk.
const LONGEST_EVENT: u64 = 128;
/// Every thread holds this much.
const BUFFER_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    #[inline(always)]
    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.0.push(byte);
        self
    }

    /// A count of bytes, and those bytes.
    #[inline(always)]
    pub fn long(&mut self, number: u64) -> &mut Self {
        if number == u64::MAX {
            return self.byte(0xff);
        }
        let length = 8 - number.leading_zeros() as usize / 8;
        self.byte(length as u8).0.extend(number.to_le_bytes());
        self.0.truncate(self.0.len() - (8 - length));
        self
    }

    #[inline(always)]
    pub fn word(&mut self, number: u32) -> &mut Self {
        if number == UNDEFINED { self.byte(0xff) } else { self.long(number.into()) }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.raw(finding::printable(text).as_bytes()).byte(0)
    }

    /// A record's kind, its length and its fields.
    #[inline(always)]
    pub fn record(&mut self, kind: u8, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.byte(kind).byte(0xff).0.len();
        match fill(self).0.len() - start {
            length @ ..0xff => self.0[start - 1] = length as u8,
            length => drop(self.0.splice(start..start, (length as u64).to_le_bytes())),
        }
        self
    }
}

/// It is open only while it is written to, since there may be more of them than a process may hold.
pub struct ChunkFile {
    path: PathBuf,
    chunk_bytes: u64,
    buffer: Bytes,
    /// Where the buffer and the current chunk begin in the file.
    position: u64,
    chunk: u64,
    /// Of the last event in this chunk.
    time: Option<Time>,
    pub events: u64,
    failure: Option<io::Error>,
}

impl ChunkFile {
    pub fn new(path: PathBuf, chunk_bytes: u64) -> Self {
        let buffer = Bytes::default();
        let mut file = Self { path, chunk_bytes, buffer, position: 0, chunk: 0, time: None, events: 0, failure: None };
        file.begin_chunk();
        file
    }

    fn begin_chunk(&mut self) {
        self.buffer.raw(&START).raw(&(self.events + 1).to_le_bytes()).raw(&[0; 8]);
        self.time = None;
    }

    #[inline(always)]
    fn make_room(&mut self, bytes: u64) {
        let end = self.chunk + self.chunk_bytes;
        if self.position + self.buffer.0.len() as u64 + bytes > end {
            self.buffer.0.resize(end.saturating_sub(self.position) as usize, 0);
            self.flush(true);
            self.chunk = end;
            self.begin_chunk();
        } else if self.buffer.0.len() as u64 + bytes > BUFFER_BYTES as u64 {
            self.flush(false);
        }
    }

    #[cold]
    fn flush(&mut self, ends_chunk: bool) {
        let write = || {
            let file = open_private(&self.path)?;
            file.write_all_at(&self.buffer.0, self.position)?;
            if ends_chunk {
                file.write_all_at(&self.events.to_le_bytes(), self.chunk + LAST_EVENT_OFFSET)
            } else {
                Ok(())
            }
        };
        if self.failure.is_none() {
            self.failure = write().err();
        }
        self.position += self.buffer.0.len() as u64;
        self.buffer.0.clear();
    }

    /// For the caller to add one event to, after its attributes.
    #[inline(always)]
    pub fn event(&mut self, time: Time) -> &mut Bytes {
        self.make_room(LONGEST_EVENT);
        if self.time.replace(time) != Some(time) {
            self.buffer.byte(TIMESTAMP).0.extend(time.to_le_bytes());
        }
        self.events += 1;
        &mut self.buffer
    }

    pub fn define(&mut self, kind: u8, fill: impl FnOnce(&mut Bytes) -> &mut Bytes) {
        let mut record = Bytes::default();
        record.record(kind, fill);
        self.make_room(record.0.len() as u64 + LONGEST_EVENT);
        self.buffer.raw(&record.0);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.buffer.raw(&END_OF_FILE);
        self.flush(true);
        self.failure.map_or(Ok(()), Err)
    }
}
