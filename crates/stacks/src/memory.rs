//! Reads of the process's own memory that cannot fault. A stack may be corrupt, and another thread
//! may unload a library while its tables are being read.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::ops::Range;

use gimli::{Error, NativeEndian, ReaderOffsetId};

use crate::os;

/// Divides every page size, so that a block is readable as a whole or not at all.
const BLOCK: usize = 2048;
const BLOCKS: usize = 16;

/// Fills `buffer` from `address`; false if any of it is unreadable. Safe in a signal handler.
pub fn copy(address: usize, buffer: &mut [u8]) -> bool {
    let copied = read_from(os::thread_id(), address, buffer);
    if copied < 0 && matches!(os::errno(), libc::ENOSYS | libc::EPERM) {
        return check_and_copy(address, buffer);
    }
    copied == buffer.len() as isize
}

/// The same from another process.
pub fn copy_from(process: u32, address: usize, buffer: &mut [u8]) -> bool {
    read_from(process, address, buffer) == buffer.len() as isize
}

fn read_from(task: u32, address: usize, buffer: &mut [u8]) -> isize {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and checks the source itself.
    unsafe { libc::process_vm_readv(task as i32, &local, 1, &remote, 1, 0) }
}

/// For containers and emulators that refuse `process_vm_readv`.
fn check_and_copy(address: usize, buffer: &mut [u8]) -> bool {
    let is_readable = |block: usize| {
        // SAFETY: the kernel reads the signal set before it rejects the request, and changes nothing.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, block * BLOCK, 0_usize, 8_usize) };
        block != 0 && os::errno() == libc::EINVAL
    };
    let Some(end) = address.checked_add(buffer.len()) else { return false };
    let readable = (address / BLOCK..end.div_ceil(BLOCK)).all(is_readable);
    if readable {
        // SAFETY: every block of the source was readable a moment ago, and `buffer` is ours.
        unsafe { std::ptr::copy(address as *const u8, buffer.as_mut_ptr(), buffer.len()) };
    }
    readable
}

/// A cache in front of [`copy`]. It allocates only when it is made.
pub struct Memory {
    blocks: RefCell<Vec<Block>>,
    /// Whose it is, unless it is the caller's.
    process: Option<u32>,
}

#[derive(Clone)]
struct Block {
    number: Option<usize>,
    bytes: [u8; BLOCK],
}

impl Default for Memory {
    fn default() -> Self {
        Self { blocks: RefCell::new(vec![Block { number: None, bytes: [0; BLOCK] }; BLOCKS]), process: None }
    }
}

impl Memory {
    pub fn of_process(pid: u32) -> Self {
        Self { process: Some(pid), ..Self::default() }
    }

    pub fn forget(&mut self) {
        self.blocks.get_mut().iter_mut().for_each(|block| block.number = None);
    }

    fn read(&self, mut address: usize, mut buffer: &mut [u8]) -> Option<()> {
        let mut blocks = self.blocks.borrow_mut();
        while !buffer.is_empty() {
            let (number, offset) = (address / BLOCK, address % BLOCK);
            let block = &mut blocks[number % BLOCKS];
            if block.number != Some(number) {
                let is_read = match self.process {
                    None => copy(number * BLOCK, &mut block.bytes),
                    Some(pid) => copy_from(pid, number * BLOCK, &mut block.bytes),
                };
                block.number = is_read.then_some(number);
                block.number?;
            }
            let part = buffer.split_off_mut(..buffer.len().min(BLOCK - offset))?;
            part.copy_from_slice(&block.bytes[offset..offset + part.len()]);
            address = address.checked_add(part.len())?;
        }
        Some(())
    }

    pub fn array<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub fn word(&self, address: usize) -> Option<usize> {
        self.array(address).map(usize::from_ne_bytes)
    }

    pub fn span(&self, range: Range<usize>) -> Span<'_> {
        Span { memory: self, start: range.start, length: range.len() }
    }
}

/// A range of memory, for gimli to parse.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    memory: &'a Memory,
    start: usize,
    length: usize,
}

impl fmt::Debug for Span<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes at {:#x}", self.length, self.start)
    }
}

impl Span<'_> {
    fn cut_short(&self) -> Error {
        Error::UnexpectedEof(ReaderOffsetId(self.start as u64))
    }
}

impl gimli::Reader for Span<'_> {
    type Endian = NativeEndian;
    type Offset = usize;

    fn endian(&self) -> NativeEndian {
        NativeEndian::default()
    }

    fn len(&self) -> usize {
        self.length
    }

    fn empty(&mut self) {
        self.length = 0;
    }

    fn truncate(&mut self, length: usize) -> gimli::Result<()> {
        self.split(length).map(|head| *self = head)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start - base.start
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        (id.0 as usize).checked_sub(self.start).filter(|&offset| offset <= self.length)
    }

    fn find(&self, byte: u8) -> gimli::Result<usize> {
        let mut bytes = (0..self.length).map_while(|offset| self.memory.array(self.start + offset));
        bytes.position(|found| found == [byte]).ok_or(self.cut_short())
    }

    fn skip(&mut self, length: usize) -> gimli::Result<()> {
        self.split(length).map(drop)
    }

    fn split(&mut self, length: usize) -> gimli::Result<Self> {
        let head = Self { length, ..*self };
        self.length = self.length.checked_sub(length).ok_or(self.cut_short())?;
        self.start += length;
        Ok(head)
    }

    fn read_slice(&mut self, buffer: &mut [u8]) -> gimli::Result<()> {
        let head = self.split(buffer.len())?;
        self.memory.read(head.start, buffer).ok_or(head.cut_short())
    }

    fn to_slice(&self) -> gimli::Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; self.length];
        self.memory.read(self.start, &mut bytes).ok_or(self.cut_short())?;
        Ok(bytes.into())
    }

    fn to_string(&self) -> gimli::Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into_owned()).map(Cow::from).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> gimli::Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_copying_refuse_a_range_that_ends_in_a_guard_page() {
        let stack = os::map_guarded(1 << 16).unwrap();
        for copy in [copy, check_and_copy] {
            let mut bytes = [1; 16];
            assert!(copy(stack, &mut bytes));
            assert_eq!(bytes, [0; 16]);
            for address in [0, stack - 8, usize::MAX - 8] {
                assert!(!copy(address, &mut bytes));
            }
        }
    }

    #[test]
    fn a_read_may_span_blocks() {
        let bytes: Vec<u8> = (0..3 * BLOCK).map(|index| index as u8).collect();
        let start = (bytes.as_ptr() as usize + BLOCK).next_multiple_of(BLOCK) - 3;
        let offset = start - bytes.as_ptr() as usize;
        assert_eq!(Memory::default().array::<8>(start).unwrap(), bytes[offset..offset + 8]);
    }
}
