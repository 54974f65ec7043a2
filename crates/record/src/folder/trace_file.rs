//! A node's trace: directories, each a frame that is followed by the compressed pieces that it lists. Opening a
//! trace reads only the directories.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};

use super::files::Section;
use super::frame::{self, Frame, HEADER_BYTES, Header};
use super::{Folder, NODES, log};
use crate::ProcessKey;
use crate::trace::{Anchor, Block, LARGEST_STRETCH, Stretch};

pub(super) const EXTENSION: &str = "trace";
/// Beside its bytes, a piece takes at most this much of its directory.
const ENTRY_BYTES: u64 = 40;
const LARGEST_DIRECTORY: usize = 64 << 20;
/// How much is read at a time to find the next directory after damage.
const SEARCH_BYTES: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Directory {
    anchors: Vec<Anchor>,
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub process: ProcessKey,
    pub pieces: Vec<Piece>,
    /// Why the process's trace ends here, if it does.
    pub cut: Option<Cut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cut {
    SizeLimit,
    DiskFull,
    /// The rank gave up waiting for the agent.
    TooSlow,
}

impl Cut {
    /// With what to do about it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::SizeLimit => "it reached its size limit; raise `--max-size`, or pause it with MPI_Pcontrol",
            Self::DiskFull => "its disk was nearly full; put `--out` on a larger one",
            Self::TooSlow => "it could not be written fast enough; put `--out` on a faster disk",
        }
    }
}

/// A [`Stretch`], as stored.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub lane: u8,
    pub offset: u64,
    pub start: Option<u64>,
    pub event_bytes: u16,
    /// The lengths of the events and the times, each a Zstandard frame.
    packed: [u16; 2],
    checksum: u32,
    #[serde(skip)]
    position: u64,
}

impl Piece {
    pub fn stored_bytes(&self) -> u64 {
        u64::from(self.packed[0]) + u64::from(self.packed[1])
    }
}

/// Collects pieces, and appends them in one write.
pub struct TraceWriter {
    folder: Folder,
    path: PathBuf,
    directory: Directory,
    payload: Vec<u8>,
    pieces: u64,
    written: u64,
    compressor: Compressor<'static>,
}

impl TraceWriter {
    /// Carries on where an earlier agent left off.
    pub fn new(folder: Folder, node: &str) -> Self {
        let path = folder.path.join(NODES).join(format!("{node}.{EXTENSION}"));
        let mut compressor = Compressor::default();
        let _ = compressor.set_compression_level(1);
        let written = std::fs::metadata(&path).map_or(0, |file| file.len());
        Self { folder, path, directory: Directory::default(), payload: Vec::new(), pieces: 0, written, compressor }
    }

    /// The file's size after the next write.
    pub fn bytes(&self) -> u64 {
        self.written + self.unwritten_bytes()
    }

    pub fn unwritten_bytes(&self) -> u64 {
        self.payload.len() as u64 + self.pieces * ENTRY_BYTES
    }

    pub fn add_anchor(&mut self, anchor: Anchor) {
        self.directory.anchors.push(anchor);
    }

    fn part(&mut self, process: ProcessKey) -> &mut Part {
        let parts = &mut self.directory.parts;
        let index = parts.iter().rposition(|part| part.process == process).unwrap_or(parts.len());
        if index == parts.len() {
            parts.push(Part { process, pieces: Vec::new(), cut: None });
        }
        &mut parts[index]
    }

    pub fn cut(&mut self, process: ProcessKey, cut: Cut) {
        self.part(process).cut = Some(cut);
    }

    /// False if it would take more than `room` bytes, and is left out.
    pub fn add(&mut self, process: ProcessKey, stretch: &Stretch, room: u64) -> io::Result<bool> {
        let Stretch { lane, offset, start, events, times, .. } = *stretch;
        if events.is_empty() {
            return Ok(true);
        }
        let streams = [self.compressor.compress(events)?, self.compressor.compress(times)?];
        let (packed, bytes) = (streams.each_ref().map(|stream| stream.len() as u16), streams.concat());
        if bytes.len() as u64 + ENTRY_BYTES > room {
            return Ok(false);
        }
        let (checksum, position) = (crc32fast::hash(&bytes), self.payload.len() as u64);
        let piece = Piece { lane, offset, start, event_bytes: events.len() as u16, packed, checksum, position };
        self.part(process).pieces.push(piece);
        self.payload.extend(bytes);
        self.pieces += 1;
        Ok(true)
    }

    pub fn write(&mut self) -> io::Result<()> {
        let (directory, payload) = (std::mem::take(&mut self.directory), std::mem::take(&mut self.payload));
        self.pieces = 0;
        let mut bytes = frame::compact(&directory, 0)?;
        for piece in directory.parts.iter().flat_map(|part| &part.pieces) {
            bytes.extend(&payload[piece.position as usize..][..piece.stored_bytes() as usize]);
        }
        self.written += bytes.len() as u64;
        self.folder.check_not_replaced()?;
        log::append(&self.path, &bytes)
    }
}

/// A node's trace file, as far as it had been written when it was opened.
pub struct TraceFile {
    pub anchors: Vec<Anchor>,
    /// For the caller to take.
    pub parts: Vec<Part>,
    pub bytes: u64,
    /// Some of it is no directory and no piece.
    pub is_damaged: bool,
    /// It ends within a directory or its pieces: a write is under way, or was cut short.
    pub is_unfinished: bool,
    file: Section,
}

impl TraceFile {
    pub fn open(folder: &Folder, node: &str) -> io::Result<Self> {
        let file = folder.file_in(NODES, &format!("{node}.{EXTENSION}")).open()?;
        let bytes = file.length();
        let mut trace =
            Self { anchors: Vec::new(), parts: Vec::new(), bytes, is_damaged: false, is_unfinished: false, file };
        // After a write that was cut short, the next directory lies where pieces should be.
        let (mut expected, mut searched) = (0, 0);
        while expected != bytes {
            let Some((directory, end)) = trace.directory_at(expected).or_else(|| {
                let found = trace.search(searched);
                (trace.is_damaged, trace.is_unfinished) = (trace.is_damaged || found.is_some(), found.is_none());
                found
            }) else {
                break;
            };
            (expected, searched) = (end, end);
            trace.anchors.extend(directory.anchors);
            for mut part in directory.parts {
                for piece in &mut part.pieces {
                    piece.position = expected;
                    expected += piece.stored_bytes();
                }
                part.pieces.retain(|piece| piece.position + piece.stored_bytes() <= bytes);
                trace.parts.push(part);
            }
        }
        Ok(trace)
    }

    fn read(&self, position: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, position).ok().map(|()| bytes)
    }

    /// The directory, and where its frame ends.
    fn directory_at(&self, position: u64) -> Option<(Directory, u64)> {
        let length = Header::parse(&self.read(position, HEADER_BYTES)?)?.frame_bytes();
        let end = Some(position + length as u64).filter(|&end| length <= LARGEST_DIRECTORY && end <= self.bytes)?;
        Some((Frame::at_start_of(&self.read(position, length)?)?.decode()?, end))
    }

    fn search(&self, from: u64) -> Option<(Directory, u64)> {
        (from..self.bytes).step_by(SEARCH_BYTES).find_map(|start| {
            let bytes = self.read(start, (self.bytes - start).min((SEARCH_BYTES + HEADER_BYTES) as u64) as usize)?;
            let mut headers = (0..bytes.len()).filter(|&at| Header::parse(&bytes[at..]).is_some());
            headers.find_map(|at| self.directory_at(start + at as u64))
        })
    }

    /// Appends the piece to the block. `None` if it is damaged.
    pub fn unpack(&self, piece: &Piece, block: &mut Block) -> Option<()> {
        thread_local!(static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default());
        let bytes = self.read(piece.position, piece.stored_bytes() as usize)?;
        let (events, times) =
            (crc32fast::hash(&bytes) == piece.checksum).then(|| bytes.split_at(piece.packed[0].into()))?;
        let unpack = |packed| DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(packed, LARGEST_STRETCH).ok());
        let (events, times) = (unpack(events)?, unpack(times)?);
        block.events.extend(events);
        block.times.extend(times);
        Some(())
    }
}
