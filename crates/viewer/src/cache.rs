//! Keeps indexes between one viewing and the next, within a bound on their size.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::index::{Appender, Stored};

const DRAFT_PREFIX: &str = "draft-";
/// A draft that nobody has written to for this long was left by a viewer that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Cache {
    /// Only the user can enter it. Without one, nothing is kept.
    pub folder: Option<PathBuf>,
    pub most_bytes: u64,
}

/// An index that is in use, and has yet to enter the cache.
pub(crate) struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Cache {
    pub(crate) fn find<D: DeserializeOwned>(&self, name: &str) -> Option<Stored<D>> {
        let file = File::open(self.folder.as_ref()?.join(name)).ok()?;
        let _ = file.set_modified(SystemTime::now());
        Stored::open(&file).ok()
    }

    /// Without a name, or if the cache is full or read-only, the index goes in a temporary file.
    pub(crate) fn build<D: Serialize + DeserializeOwned>(
        &self,
        name: Option<&str>,
        write: impl Fn(&Appender) -> io::Result<D>,
    ) -> io::Result<(Stored<D>, Option<Draft>)> {
        let fill = |file: &File| {
            let space = rustix::fs::fstatvfs(file)?;
            let room = self.most_bytes.min(space.f_bavail.saturating_mul(space.f_frsize) / 2);
            let appender = Appender::new(file.try_clone()?, room);
            let directory = write(&appender)?;
            appender.finish(&directory)?;
            Stored::open(file)
        };
        let in_cache = self.folder.as_ref().zip(name).and_then(|(folder, name)| {
            let file = NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder).ok()?;
            Some((fill(file.as_file()).ok()?, Some(Draft { file, path: folder.join(name) })))
        });
        in_cache.map_or_else(|| Ok((fill(&tempfile::tempfile()?)?, None)), Ok)
    }

    /// A failure only costs the next viewing its speed.
    pub(crate) fn keep(&self, draft: Option<Draft>) {
        let (Some(folder), Some(Draft { file, path })) = (&self.folder, draft) else { return };
        if file.as_file().sync_data().is_ok() && file.persist(path).is_ok() {
            evict(folder, self.most_bytes);
        }
    }
}

/// Removes the files that were used longest ago.
fn evict(folder: &Path, most_bytes: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let describe = |entry: fs::DirEntry| {
        let facts = entry.metadata().ok()?;
        Some((facts.modified().ok()?.elapsed().unwrap_or_default(), facts.len(), entry.file_name()))
    };
    let mut files: Vec<_> = entries.filter_map(describe).collect();
    files.sort();
    let mut kept = 0;
    for (age, bytes, name) in files {
        let is_draft = name.to_string_lossy().starts_with(DRAFT_PREFIX);
        if if is_draft { age > ABANDONED_AFTER } else { kept + bytes > most_bytes } {
            let _ = fs::remove_file(folder.join(name));
        } else if !is_draft {
            kept += bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(cache: &Cache, name: &str) {
        let (stored, draft) = cache.build(Some(name), |file| file.append(&[7; 1000])).unwrap();
        assert_eq!(stored.bytes()[..1000], [7; 1000]);
        cache.keep(draft);
    }

    #[test]
    fn the_index_that_was_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()), most_bytes: 2500 };
        let age = |name: &str, minutes: u64| {
            let file = File::options().append(true).create(true).open(folder.path().join(name)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
        };
        add(&cache, "a");
        add(&cache, "b");
        [("a", 3), ("b", 2), ("draft-abandoned", 60), ("draft-growing", 1)].into_iter().for_each(|(n, m)| age(n, m));
        assert!(cache.find::<u64>("a").is_some());
        add(&cache, "c");
        let mut left: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, ["a", "c", "draft-growing"]);
    }

    #[test]
    fn a_missing_folder_or_a_damaged_file_only_costs_time() {
        let folder = tempfile::tempdir().unwrap();
        add(&Cache { folder: Some(folder.path().join("missing")), most_bytes: 2500 }, "a");
        let cache = Cache { folder: Some(folder.path().into()), most_bytes: 2500 };
        for damaged in [&[][..], &[1, 2, 3], &[0xff; 100], &[0; 100]] {
            fs::write(folder.path().join("a"), damaged).unwrap();
            assert!(cache.find::<Vec<u64>>("a").is_none());
        }
    }
}
