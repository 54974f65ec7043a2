//! `mpiscope view`: a page that draws a trace, and the server that answers it.
//!
//! `loader` opens the trace and builds its `index`, which `cache` keeps. `query` answers from the index, and from the
//! trace itself where the index is too coarse, so an answer's cost follows the screen and not the trace.

mod assets;
mod cache;
mod http;
mod index;
mod loader;
mod query;
mod routes;

use anyhow::Result;
use timeline::Trace;

pub use cache::Cache;
pub use http::Server;

/// The run that is shown.
pub trait Run: Send + Sync + 'static {
    /// As much of the trace as has been written by now, with each node on its own clock.
    fn open_unaligned(&self) -> Result<Trace>;
    /// A source file's text, if the run has recorded that file.
    fn source(&self, file: &str) -> Option<String>;
}
