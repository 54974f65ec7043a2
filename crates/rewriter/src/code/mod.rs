//! Reads the original code: its modules, functions, blocks and instructions.

pub mod function;
pub mod image;
pub mod linear;
pub mod loops;
pub mod masked;
pub mod op;
pub mod registers;
pub mod unit;

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions};

/// `code` lies within the code of a module that is loaded.
fn decoder(code: Range<usize>) -> Decoder<'static> {
    // SAFETY: the host has told that it is mapped, and code does not change.
    let bytes = unsafe { std::slice::from_raw_parts(code.start as *const u8, code.len()) };
    Decoder::with_ip(64, bytes, code.start as u64, DecoderOptions::NONE)
}
