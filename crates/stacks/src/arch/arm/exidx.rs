//! Reads the tables of Arm's exception handling ABI. The system's unwinder would read them too, but it
//! can fault, starts only at its caller, and stops for good at the first function without a table.

use std::ops::Range;

use super::{Layout, REGISTERS, SP};
use crate::memory::Memory;

const ENTRY_BYTES: usize = 8;
const CANNOT_UNWIND: usize = 1;
const COMPACT: usize = 1 << 31;

/// Follows the 31-bit offset at `place`.
pub fn function_at(place: usize, memory: &Memory) -> Option<usize> {
    Some(place.wrapping_add_signed((memory.word(place)? << 1) as isize >> 1))
}

/// Where the entry that covers `address` starts, and its frame if it describes one.
pub fn look_up(address: usize, table: Range<usize>, memory: &Memory) -> Option<(usize, Option<Layout>)> {
    let place = |index| table.start + index * ENTRY_BYTES;
    let (mut low, mut high) = (0, table.len() / ENTRY_BYTES);
    while low < high {
        let middle = low.midpoint(high);
        if function_at(place(middle), memory)? <= address { low = middle + 1 } else { high = middle }
    }
    let entry = place(low.checked_sub(1)?);
    Some((function_at(entry, memory)? & !1, instructions(entry + 4, memory).and_then(run)))
}

fn instructions(mut place: usize, memory: &Memory) -> Option<impl Iterator<Item = u8>> {
    match memory.word(place)? {
        CANNOT_UNWIND => return None,
        word if word & COMPACT == 0 => place = function_at(place, memory)?,
        _ => {}
    }
    let [model, count, ..] = memory.word(place)?.to_be_bytes();
    let (skipped, more_words) = match model {
        0x80 => (1, 0),
        0x81 | 0x82 => (2, count),
        // After a language's personality routine.
        ..0x80 => {
            place += 4;
            (1, memory.word(place)?.to_be_bytes()[0])
        }
        _ => return None,
    };
    let words = (0..=usize::from(more_words)).map_while(move |index| memory.word(place + 4 * index));
    Some(words.flat_map(usize::to_be_bytes).skip(skipped))
}

fn run(mut bytes: impl Iterator<Item = u8>) -> Option<Layout> {
    let mut layout = Layout::EMPTY;
    while let Some(byte) = bytes.next() {
        let low = |bits: u8| i64::from(byte & ((1 << bits) - 1));
        let (popped, skipped): (i64, i64) = match byte {
            0x00..=0x3f => (0, 4 * low(6) + 4),
            0x40..=0x7f => (0, -4 * low(6) - 4),
            0x80..=0x8f => (Some(low(4) << 12 | i64::from(bytes.next()?) << 4).filter(|&mask| mask != 0)?, 0),
            0x90..=0x9c | 0x9e if layout.saved == [None; REGISTERS] => {
                (layout.base, layout.size) = (low(4) as usize, 0);
                continue;
            }
            0xa0..=0xaf => (((2 << low(3)) - 1) << 4 | (low(4) >> 3) << 14, 0),
            0xb0 => break,
            0xb1 => (bytes.next()?.into(), 0),
            0xb2 => (0, 0x204 + 4 * leb128(&mut bytes)?),
            // Floating-point registers.
            0xb3 => (0, 8 * i64::from(bytes.next()? & 0xf) + 12),
            0xb8..=0xbf => (0, 8 * low(3) + 12),
            0xc8 | 0xc9 => (0, 8 * i64::from(bytes.next()? & 0xf) + 8),
            0xd0..=0xd7 => (0, 8 * low(3) + 8),
            _ => return None,
        };
        for number in (0..REGISTERS).filter(|number| popped >> number & 1 == 1) {
            layout.saved[number] = Some(layout.size);
            layout.size += 4;
        }
        layout.size += skipped;
        if layout.saved[SP].is_some() {
            break;
        }
    }
    layout.saved = layout.saved.map(|offset| Some(offset? - layout.size));
    Some(layout)
}

fn leb128(bytes: &mut impl Iterator<Item = u8>) -> Option<i64> {
    let mut value = 0;
    for (shift, byte) in (0..32).step_by(7).zip(bytes) {
        value |= i64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
