//! Makes copies of a running x86-64 program's code that log their loads and stores.
//!
//! The original code is never changed. A thread runs copies from the moment that it jumps to an [`entry`], and a
//! copy is made when it is first reached. Whatever cannot be copied runs as it is.
#![cfg(target_arch = "x86_64")]

mod host;
mod lane;

use std::ops::Range;

pub use host::*;
pub use lane::*;

/// Once, before all else. It fails if the system forbids generated code.
pub fn start(_host: &'static dyn Host) -> std::io::Result<()> {
    todo!()
}

/// An address that does what `original` does, in copies. It may stand for a function, a return address or a landing
/// pad. It is quick, takes no lock once known, and copies nothing yet. Only a thread with a [`Lane`] may go there.
pub fn entry(_original: usize) -> usize {
    todo!()
}

/// Where all copies lie. It is known before [`start`].
pub fn copies() -> Range<usize> {
    todo!()
}

/// The last byte of the instruction for which an address in the copies stands. Safe in a signal handler.
pub fn original(_copy: usize) -> usize {
    todo!()
}

/// The code there has been unloaded, and other code may take its place.
pub fn forget(_code: Range<usize>) {
    todo!()
}

/// One load from a flat table.
pub fn site(_id: SiteId) -> Site {
    todo!()
}
