//! Numbers in as few bytes as they need.

use record::trace::{NUMBER_END, pack, unpack};

/// What would not fit is stored as the largest number that does.
#[inline]
pub fn put(bytes: &mut Vec<u8>, numbers: &[u64]) {
    for &number in numbers {
        let ((word, length), end) = (pack(number.min(NUMBER_END - 1)), bytes.len());
        bytes.extend_from_slice(&word.to_le_bytes());
        bytes.truncate(end + length as usize);
    }
}

/// Reads zeros past its end, so a damaged cache cannot make it fail.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl Reader<'_> {
    #[inline(always)]
    pub fn number(&mut self) -> u64 {
        let rest = self.bytes.get(self.at..).unwrap_or_default();
        let last_word = || rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let (number, length) = unpack(rest.first_chunk().map_or_else(last_word, |word| u64::from_le_bytes(*word)));
        self.at += length as usize;
        number
    }

    #[inline(always)]
    pub fn numbers<const N: usize>(&mut self) -> [u64; N] {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = self.number();
        }
        numbers
    }
}
