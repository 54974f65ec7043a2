//! A run in one file: a plain tar file of a run folder. It is read where it lies and never unpacked, so opening it
//! costs the same at any size, and nothing in it can write to the disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::files::{self, RunFile, Section};
use super::{Contents, Entry, Folder, JOURNAL, MANIFEST, Manifest, NODES, frame, trace_file};

/// The folder that `tar` makes of an archive.
const ROOT: &str = "mpiscope-run";
const SOURCES: &str = "sources";
const LARGEST_SOURCE: u64 = 64 << 20;
const LONGEST_SOURCE_NAME: usize = 64;
const BLOCK_BYTES: u64 = 512;
/// Several for each node of the largest machine.
const MOST_MEMBERS: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Archive {
    /// By path below the top folder.
    members: BTreeMap<String, Section>,
    is_cut: bool,
}

impl Archive {
    pub fn open(path: &Path) -> io::Result<Self> {
        let failure = |why: &dyn std::fmt::Display| io::Error::other(format!("cannot open {}: {why}", path.display()));
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let archive = file.and_then(files::whole).and_then(Self::index).map_err(|error| failure(&error))?;
        if !archive.members.contains_key(MANIFEST) {
            return Err(failure(&"it is no archive from `mpiscope pack`, or it has been compressed since"));
        }
        Ok(archive)
    }

    fn index(whole: Section) -> io::Result<Self> {
        let (mut members, mut end, mut file) = (BTreeMap::new(), 0, &*whole.file);
        file.rewind()?;
        let mut tar = tar::Archive::new(file);
        for entry in tar.entries_with_seek()?.take(MOST_MEMBERS).map_while(Result::ok) {
            let mut section = whole.clone().skipping(entry.raw_file_position());
            section.bytes = section.bytes.min(entry.size());
            end = section.start + section.bytes;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if let Some((_, name)) = path.split_once('/').filter(|_| entry.header().entry_type().is_file()) {
                members.entry(name.to_owned()).or_insert(section);
            }
        }
        let mut mark = [1; BLOCK_BYTES as usize];
        let is_read = whole.read_exact_at(&mut mark, end.next_multiple_of(BLOCK_BYTES)).is_ok();
        Ok(Self { members, is_cut: !is_read || mark.iter().any(|&byte| byte != 0) })
    }

    pub fn member(&self, name: &str) -> RunFile {
        self.members.get(name).cloned().map_or(RunFile::Absent, RunFile::Packed)
    }

    pub fn names_in(&self, subfolder: &str) -> Vec<String> {
        let names = self.members.keys().filter_map(|path| path.strip_prefix(subfolder)?.strip_prefix('/'));
        names.map(String::from).collect()
    }
}

/// One flat name, whatever the path holds.
fn source_name(file: &str) -> String {
    let harmless = |c: char| if c.is_ascii_alphanumeric() || "._-+".contains(c) { c } else { '_' };
    let name = file.rsplit('/').next().unwrap_or_default().chars().take(LONGEST_SOURCE_NAME).map(harmless);
    format!("{:08x}-{}", crc32fast::hash(file.as_bytes()), name.collect::<String>())
}

impl Folder {
    /// The text that was packed for the source file with this path.
    pub fn packed_source(&self, file: &str) -> Option<String> {
        let section = self.file_in(SOURCES, &source_name(file)).open().ok()?;
        String::from_utf8((section.length() <= LARGEST_SOURCE).then(|| section.read_all().ok())??).ok()
    }

    pub(super) fn is_cut_archive(&self) -> bool {
        self.archive.as_ref().is_some_and(|archive| archive.is_cut)
    }
}

pub struct ArchiveWriter<W: Write> {
    tar: tar::Builder<BufWriter<W>>,
    /// In seconds since 1970.
    modified: u64,
}

impl<W: Write> ArchiveWriter<W> {
    /// The reports come first, so that an archive that is cut short still has them.
    pub fn new(out: W, manifest: &Manifest, journal: &[Entry]) -> io::Result<Self> {
        let tar = tar::Builder::new(BufWriter::with_capacity(1 << 20, out));
        let mut writer = Self { tar, modified: manifest.started / 1_000_000_000 };
        writer.add_bytes(MANIFEST, &frame::named(manifest)?)?;
        writer.add_bytes(JOURNAL, &journal.iter().map(frame::named).collect::<io::Result<Vec<_>>>()?.concat())?;
        Ok(writer)
    }

    pub fn add_source(&mut self, file: &str, text: &str) -> io::Result<()> {
        self.add_bytes(&format!("{SOURCES}/{}", source_name(file)), text.as_bytes())
    }

    /// Adds the processes as they were last read, and the traces as far as they go. Returns whether there are any.
    pub fn add_nodes(&mut self, contents: &Contents) -> io::Result<bool> {
        let mut traces = BTreeMap::new();
        for folder in contents.folders() {
            for name in
                folder.names_in(NODES).into_iter().filter(|name| name.rsplit('.').next() == Some(trace_file::EXTENSION))
            {
                let file = folder.file_in(NODES, &name);
                traces.entry(name).or_insert(file);
            }
        }
        for node in contents.nodes.values() {
            for (name, bytes) in node.rewritten()? {
                self.add_bytes(&format!("{NODES}/{name}"), &bytes)?;
            }
        }
        for (name, file) in &traces {
            let name = format!("{NODES}/{name}");
            let unread = |error| io::Error::other(format!("cannot read {}: {error}", name.escape_debug()));
            let section = file.open().map_err(unread)?;
            self.add(&name, section.length(), section)?;
        }
        Ok(!traces.is_empty())
    }

    pub fn finish(self) -> io::Result<()> {
        self.tar.into_inner()?.flush()
    }

    fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(name, bytes.len() as u64, bytes)
    }

    fn add(&mut self, name: &str, bytes: u64, data: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.modified);
        self.tar.append_data(&mut header, format!("{ROOT}/{name}"), io::BufReader::with_capacity(1 << 18, data))
    }
}
