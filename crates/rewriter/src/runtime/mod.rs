//! What copies need while they run: their memory, shared routines, and the way to the host.

pub mod address_map;
pub mod cache;
pub mod callbacks;
pub mod routines;
pub mod vectors;

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use crate::Host;

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

pub fn start(host: &'static dyn Host) -> io::Result<()> {
    cache::make_executable()?;
    HOST.set(host).map_err(|_| io::Error::other("the rewriter has been started before"))?;
    vectors::start();
    // An empty table would claim to know the path 0.
    let _ = crate::lane::KNOWN_PATHS[0].compare_exchange(0, 1, Relaxed, Relaxed);
    Ok(())
}

#[inline]
pub fn host() -> &'static dyn Host {
    *HOST.get().expect("the rewriter has been started")
}
