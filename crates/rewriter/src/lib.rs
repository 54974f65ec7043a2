//! Makes copies of a running x86-64 program's code that log their loads and stores.
//!
//! The original code is never changed. A thread runs copies from the moment that it jumps to an [`entry`], and a
//! copy is made when it is first reached. Whatever cannot be copied runs as it is.
//!
//! `code` reads the original, `plan` decides what to log and where, `emit` writes the copy, and `translator` links
//! the copies. `runtime` has what they need while they run.
#![cfg(target_arch = "x86_64")]

mod code;
mod emit;
mod host;
mod lane;
mod plan;
mod runtime;
mod sites;
mod translator;

use std::ops::Range;

pub use host::*;
pub use lane::*;
pub use sites::site;

/// Once, before all else. It fails if the system forbids generated code.
pub fn start(host: &'static dyn Host) -> std::io::Result<()> {
    runtime::start(host)?;
    translator::start();
    Ok(())
}

/// An address that does what `original` does, in copies. It may stand for a function, a return address or a landing
/// pad. It is quick, takes no lock once known, and copies nothing yet. Only a thread with a [`Lane`] may go there.
pub fn entry(original: usize) -> usize {
    translator::entry(original)
}

/// Where all copies lie. It is known before [`start`].
#[inline]
pub fn copies() -> Range<usize> {
    runtime::cache::code()
}

/// The last byte of the instruction for which an address in the copies stands. Safe in a signal handler.
///
/// An [`entry`] and the byte before it stand for the byte before its original, as befits a return address. Any other
/// address stands for itself.
pub fn original(copy: usize) -> usize {
    runtime::cache::original(copy)
}

/// The code there has been unloaded, and other code may take its place.
pub fn forget(code: Range<usize>) {
    translator::forget(&code);
}
