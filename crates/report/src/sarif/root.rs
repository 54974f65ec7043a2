//! Source files as a code-scanning service finds them: by their path in the repository.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use finding::Location;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

pub const BASE_ID: &str = "%SRCROOT%";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct SourceRoot {
    given: PathBuf,
    real: PathBuf,
}

impl SourceRoot {
    pub fn new(absolute: &Path) -> Self {
        Self { given: without_dots(absolute), real: real(absolute) }
    }

    pub fn uri(&self) -> String {
        format!("file://{}/", escape(&self.given).trim_end_matches('/'))
    }

    /// The path below the root. A relative one, as `-ffile-prefix-map` leaves, counts from there.
    pub fn below(&self, location: &Location) -> Option<PathBuf> {
        let file = self.given.join(location.file.as_ref()?);
        let strip = |file: PathBuf, root| Some(file.strip_prefix(root).ok()?.to_owned());
        // Clusters often reach one folder through several links.
        strip(without_dots(&file), &self.given).or_else(|| strip(real(&file), &self.real))
    }

    pub fn artifact(&self, location: &Location) -> Option<Value> {
        Some(match self.below(location) {
            Some(path) => json!({"uri": escape(&path), "uriBaseId": BASE_ID}),
            None => {
                let file = without_dots(&self.given.join(location.file.as_ref()?));
                json!({"uri": format!("file://{}", escape(&file))})
            }
        })
    }
}

pub fn escape(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| without_dots(path))
}

/// Needs no file: the report may be made where the sources are not.
fn without_dots(absolute: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for component in absolute.components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            name => path.push(name),
        }
    }
    path
}
