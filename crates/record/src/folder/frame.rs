//! The unit in which every file of a run folder is written: a header, then LZ4 of MessagePack.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raised only by a change that an older reader would misread. The header's layout never changes.
pub const FORMAT_VERSION: u32 = 1;

const MAGIC: [u8; 4] = *b"\x89MPS";
pub const HEADER_BYTES: usize = 28;
/// Of a body, before compression.
const MOST_BYTES: usize = 1 << 30;
/// LZ4 cannot expand its input further.
const MOST_EXPANSION: usize = 256;

/// Stored little-endian, between the magic number and a CRC of all that precedes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u32,
    /// Orders the snapshots of a node; 0 elsewhere.
    pub sequence: u64,
    length: u32,
    checksum: u32,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..HEADER_BYTES).filter(|bytes| bytes.starts_with(&MAGIC))?;
        let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        (word(24) == crc32fast::hash(&bytes[..24])).then(|| Self {
            version: word(4),
            sequence: u64::from(word(8)) | u64::from(word(12)) << 32,
            length: word(16),
            checksum: word(20),
        })
    }

    pub fn frame_bytes(self) -> usize {
        HEADER_BYTES.saturating_add(self.length as usize)
    }
}

/// A frame whose checksums hold.
pub struct Frame<'a> {
    pub header: Header,
    body: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn at_start_of(bytes: &'a [u8]) -> Option<Self> {
        let header = Header::parse(bytes)?;
        let body = bytes.get(HEADER_BYTES..header.frame_bytes())?;
        (crc32fast::hash(body) == header.checksum).then_some(Self { header, body })
    }

    /// The first whole frame, and how many bytes lie before it.
    pub fn first_in(bytes: &'a [u8]) -> Option<(usize, Self)> {
        (0..bytes.len()).find_map(|start| Some((start, Self::at_start_of(&bytes[start..])?)))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        let (length, packed) = lz4_flex::block::uncompressed_size(self.body).ok()?;
        let plausible = length <= MOST_BYTES.min(packed.len().saturating_mul(MOST_EXPANSION));
        if self.header.version > FORMAT_VERSION || !plausible {
            return None;
        }
        rmp_serde::from_slice(&lz4_flex::block::decompress(packed, length).ok()?).ok()
    }
}

/// Structs as arrays: for what is large and frequent.
pub fn compact(value: &impl Serialize, sequence: u64) -> io::Result<Vec<u8>> {
    wrap(rmp_serde::to_vec(value), FORMAT_VERSION, sequence)
}

/// Structs as maps with their fields' names.
pub fn named(value: &impl Serialize) -> io::Result<Vec<u8>> {
    wrap(rmp_serde::to_vec_named(value), FORMAT_VERSION, 0)
}

pub(super) fn wrap(
    plain: Result<Vec<u8>, rmp_serde::encode::Error>,
    version: u32,
    sequence: u64,
) -> io::Result<Vec<u8>> {
    let plain = plain.map_err(io::Error::other)?;
    if plain.len() > MOST_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let body = lz4_flex::block::compress_prepend_size(&plain);
    let mut frame = Vec::with_capacity(HEADER_BYTES + body.len());
    frame.extend(MAGIC);
    frame.extend(version.to_le_bytes());
    frame.extend(sequence.to_le_bytes());
    frame.extend((body.len() as u32).to_le_bytes());
    frame.extend(crc32fast::hash(&body).to_le_bytes());
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame.extend(body);
    Ok(frame)
}
