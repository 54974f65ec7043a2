//! A trace as lines of text, and as other tools' files. Each writer takes a [`Selection`] and streams: its memory
//! follows the number of threads, never the number of calls.

mod arguments;
mod dump;
mod lane;
mod otf2;
mod parquet;
mod perfetto;
mod selection;
mod svg;

pub use dump::dump;
pub use otf2::{ANCHOR_FILE as OTF2_ANCHOR_FILE, otf2};
pub use perfetto::perfetto;
pub use selection::{Filter, Selection};
pub use svg::svg;

pub use crate::parquet::parquet;

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const CREATOR: &str = concat!("mpiscope ", env!("CARGO_PKG_VERSION"));
/// Output is collected up to this size.
const WRITE_BYTES: usize = 256 << 10;

fn open_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Such as `solver.c:19`.
fn position(site: &timeline::Site) -> Option<String> {
    site.path.first().map(ToString::to_string)
}

/// Such as `exchange (solver.c:19) < main (solver.c:40)`.
fn call_path(site: &timeline::Site) -> String {
    let frame = |frame: &finding::Location| match (&frame.function, frame.file.as_ref().and(frame.line)) {
        (Some(function), Some(_)) => format!("{function} ({frame})"),
        _ => frame.to_string(),
    };
    site.path.iter().map(frame).collect::<Vec<_>>().join(" < ")
}
