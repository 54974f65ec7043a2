//! The run folder: the only channel between nodes, and the only stored format. `docs/run-folder.md`
//! describes it. Nothing here relies on locks, file times or clocks that agree.

mod archive;
mod batch;
mod contents;
mod entries;
mod files;
mod frame;
mod log;
mod node_files;
mod scripts;
#[cfg(test)]
mod tests;
mod trace_file;

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use archive::ArchiveWriter;
pub use contents::Contents;
pub use entries::*;
pub use frame::FORMAT_VERSION;
pub use log::Tail;
pub use node_files::{Heartbeat, Node, NodeWriter};
pub use trace_file::{Cut, Piece, TraceFile, TraceWriter};

const MANIFEST: &str = "manifest";
const JOURNAL: &str = "journal";
const REQUESTS: &str = "requests";
const NODES: &str = "nodes";
const CLEAN_MARK: &str = "clean";

/// The folder of one attempt, or its archive.
#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    /// `None` if it is lost.
    pub manifest: Option<Manifest>,
    archive: Option<Arc<archive::Archive>>,
}

impl Folder {
    /// One that need not exist.
    pub fn expected(path: PathBuf, manifest: Option<Manifest>) -> Self {
        Self { path, manifest, archive: None }
    }

    /// Fills an empty folder.
    pub fn create(path: PathBuf, manifest: Manifest) -> io::Result<Self> {
        let manifest = Manifest { inode: Some(fs::metadata(&path)?.ino()), ..manifest };
        DirBuilder::new().mode(0o700).create(path.join(NODES))?;
        log::append(&path.join(JOURNAL), &[])?;
        log::append(&path.join(REQUESTS), &[])?;
        log::append(&path.join(MANIFEST), &frame::named(&manifest)?)?;
        Ok(Self::expected(path, Some(manifest)))
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(NODES).is_dir() && path.join(REQUESTS).is_file()
            || frame::Header::parse(&Self::expected(path.to_owned(), None).manifest_bytes()).is_some()
    }

    fn manifest_bytes(&self) -> Vec<u8> {
        self.file(MANIFEST).open().and_then(|file| file.read_all()).unwrap_or_default()
    }

    /// Fails only for a newer format, and for a file that is no archive.
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let archive = path.is_file().then(|| archive::Archive::open(&path)).transpose()?.map(Arc::new);
        let folder = Self { path, manifest: None, archive };
        let bytes = folder.manifest_bytes();
        if let Some(header) = frame::Header::parse(&bytes).filter(|header| header.version > FORMAT_VERSION) {
            let (path, found) = (folder.path.display(), header.version);
            let message =
                format!("{path} has format {found}, and this mpiscope reads up to {FORMAT_VERSION}: use a newer one");
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        Ok(Self { manifest: frame::Frame::at_start_of(&bytes).and_then(|frame| frame.decode()), ..folder })
    }

    /// The manifest, if this is the folder that the run's agents write to, and not a copy.
    pub fn original(&self) -> Option<&Manifest> {
        let made_at = |manifest: &Manifest| fs::canonicalize(std::ffi::OsStr::from_bytes(&manifest.path)).ok();
        let here = fs::canonicalize(&self.path).ok()?;
        self.manifest.as_ref().filter(|manifest| made_at(manifest).is_some_and(|path| path == here))
    }

    pub fn kind(&self) -> FolderKind {
        self.manifest.as_ref().map(|manifest| manifest.kind).unwrap_or_default()
    }

    pub fn is_packed(&self) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.is_packed)
    }

    pub fn id(&self) -> Option<&str> {
        self.manifest.as_ref().map(|manifest| manifest.id.as_str())
    }

    pub fn node_writer(&self, node: &str) -> NodeWriter {
        NodeWriter::new(self.clone(), node)
    }

    pub fn post(&self, request: &Request) -> io::Result<()> {
        self.check_not_replaced()?;
        log::append(&self.path.join(REQUESTS), &frame::named(request)?)
    }

    pub fn requests(&self) -> Tail<Request> {
        Tail::new(self.file(REQUESTS))
    }

    fn append_to_journal(&self, entry: &Entry) -> io::Result<()> {
        self.check_not_replaced()?;
        log::append(&self.path.join(JOURNAL), &frame::named(entry)?)
    }

    /// Users delete a run's folder while its job hangs on, and their next run gets the same path.
    fn check_not_replaced(&self) -> io::Result<()> {
        match (&self.manifest, Self::open(self.path.clone())?.manifest) {
            (Some(ours), Some(found)) if ours.id != found.id => {
                Err(io::Error::other("another run has taken its place"))
            }
            _ => Ok(()),
        }
    }

    /// Deletes the folder, unless it holds something that is not a run's.
    pub fn remove(path: &Path) -> io::Result<()> {
        let holds_only = |folder: &Path, is_ours: fn(&str) -> bool| {
            let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.all(|entry| entry.file_name().to_str().is_some_and(is_ours))
        };
        if holds_only(path, |name| [MANIFEST, JOURNAL, REQUESTS, NODES, scripts::SCRIPTS, CLEAN_MARK].contains(&name))
            && holds_only(&path.join(NODES), |name| node_files::owner_of(name).is_some())
        {
            return fs::remove_dir_all(path);
        }
        Err(io::ErrorKind::DirectoryNotEmpty.into())
    }

    /// Says that the run had nothing to report, and may be deleted to make room.
    pub fn mark_clean(&self) -> io::Result<()> {
        self.check_not_replaced()?;
        log::append(&self.path.join(CLEAN_MARK), &[])
    }

    pub fn is_marked_clean(path: &Path) -> bool {
        path.join(CLEAN_MARK).is_file()
    }
}
