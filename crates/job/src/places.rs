//! Where things go on disk: run folders, and the probe's library.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use record::folder::{Folder, Manifest};
use record::node::{Mode, make_private_folder};

use crate::Voice;

pub const DEFAULT_RUNS: &str = "mpiscope-runs";
const CLEAN_RUNS_KEPT: usize = 5;
/// An attempt that has just begun is among this many of the newest.
const RECENT_ATTEMPTS: usize = 256;
const PROBE_STEM: &str = "libmpiscope_probe";
const DETECTOR_STEM: &str = "libmpiscope_race";

/// The user's cache folder, which the other nodes of a cluster usually see too.
fn cache() -> io::Result<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let base = base.ok_or_else(|| io::Error::other("HOME is not set"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(&base)?;
    private_in(&base, "mpiscope")
}

/// Where `view` keeps its indexes.
pub fn view_cache() -> io::Result<PathBuf> {
    private_in(&cache()?, "view")
}

fn temporary() -> io::Result<PathBuf> {
    // SAFETY: it has no arguments and cannot fail.
    private_in(&std::path::absolute(std::env::temp_dir())?, &format!("mpiscope-{}", unsafe { libc::geteuid() }))
}

fn private_in(base: &Path, name: &str) -> io::Result<PathBuf> {
    let folder = base.join(name);
    make_private_folder(&folder).map(|()| folder)
}

/// Where runs go when the working directory cannot be written.
fn spare_runs() -> impl Iterator<Item = PathBuf> {
    [cache, temporary].into_iter().filter_map(|place| Some(place().ok()?.join("runs")))
}

/// The numbered entries of a folder, oldest first.
fn numbered(parent: &Path) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let number = |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse::<u32>().ok()?.into(), entry.path()));
    let mut found: Vec<_> = entries.filter_map(number).collect();
    found.sort();
    found
}

fn create_in(parent: &Path, manifest: impl Fn(&Path) -> Manifest) -> io::Result<Folder> {
    DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    let parent = fs::canonicalize(parent)?;
    let mut number = numbered(&parent).last().map_or(1, |(last, _)| last + 1);
    loop {
        let path = parent.join(number.to_string());
        match DirBuilder::new().mode(0o700).create(&path) {
            Ok(()) => {
                return Folder::create(path.clone(), manifest(&path)).inspect_err(|_| drop(Folder::remove(&path)));
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
        }
    }
}

/// `None` if the user named no place and none can be written: the job then runs unwatched.
pub(crate) fn new_attempt(
    out: Option<&Path>,
    manifest: impl Fn(&Path) -> Manifest,
    voice: Voice,
) -> Result<Option<Folder>> {
    if let Some(out) = out {
        return create_in(out, manifest)
            .map(Some)
            .with_context(|| format!("cannot make a run folder in {}", out.display()));
    }
    let error = match create_in(Path::new(DEFAULT_RUNS), &manifest) {
        Ok(folder) => return Ok(Some(folder)),
        Err(error) => error,
    };
    let spare = spare_runs().find_map(|parent| create_in(&parent, &manifest).ok());
    let instead =
        spare.as_ref().map_or("the job runs unwatched".into(), |folder| format!("using {}", folder.path.display()));
    (voice.notice)(&format!("cannot write to {DEFAULT_RUNS}: {error}; {instead}"));
    Ok(spare)
}

/// The newest attempt in `parent` that belongs to the run with this id.
pub(crate) fn recent_attempt(parent: &Path, id: &str) -> Option<Folder> {
    let newest = numbered(parent).into_iter().rev().take(RECENT_ATTEMPTS);
    newest.filter_map(|(_, path)| Folder::open(path).ok()).find(|folder| folder.id() == Some(id))
}

/// A folder for one node's part of a run: in `parent` if that can be made here, else in a spare place.
/// One that an earlier agent made is used again.
pub(crate) fn part_of_run(parent: &Path, id: &str, manifest: impl Fn(&Path) -> Manifest) -> Option<Folder> {
    let mut places = [parent.to_owned()].into_iter().chain(spare_runs());
    places.find_map(|place| recent_attempt(&place, id).or_else(|| create_in(&place, &manifest).ok()))
}

/// Makes room for one more clean run beside this one.
pub(crate) fn prune_beside(attempt: &Path) {
    let all = attempt.parent().map(numbered).unwrap_or_default();
    for (_, path) in all.iter().rev().filter(|(_, path)| Folder::is_marked_clean(path)).skip(CLEAN_RUNS_KEPT - 1) {
        let _ = Folder::remove(path);
    }
}

/// The attempts that a RUN argument stands for, oldest first; at least one.
pub fn attempts(run: Option<&Path>) -> Result<Vec<PathBuf>> {
    let within = |parent: &Path| -> Vec<PathBuf> {
        numbered(parent).into_iter().map(|(_, path)| path).filter(|path| Folder::is_at(path)).collect()
    };
    let Some(run) = run else {
        let mut found = within(Path::new(DEFAULT_RUNS));
        if found.is_empty() && !can_write_default_runs() {
            found = spare_runs().map(|parent| within(&parent)).find(|found| !found.is_empty()).unwrap_or_default();
        }
        if found.is_empty() {
            bail!("no run is in ./{DEFAULT_RUNS}: name a run folder, or start one with `mpiscope run -- mpirun ...`");
        }
        return Ok(found);
    };
    if run.is_file() {
        return Ok(Folder::open(run.to_owned()).map(|archive| vec![archive.path])?);
    }
    fs::read_dir(run).with_context(|| format!("cannot open {}", run.display()))?;
    match within(run) {
        found if !found.is_empty() => Ok(found),
        _ if Folder::is_at(run) => Ok(vec![run.to_owned()]),
        _ => bail!("{} is not a run folder, and holds none", run.display()),
    }
}

/// The newest attempt that this process of this node has made.
pub fn attempt_by(out: Option<&Path>, pid: u32) -> Option<PathBuf> {
    let is_its = |made: &Manifest| made.coordinator.pid == pid && made.coordinator_node == record::node::name();
    let newest = attempts(out).ok()?.into_iter().rev().take(RECENT_ATTEMPTS);
    let mut folders = newest.filter_map(|path| Folder::open(path).ok());
    folders.find(|folder| folder.manifest.as_ref().is_some_and(is_its)).map(|folder| folder.path)
}

pub fn can_write_default_runs() -> bool {
    let place = if Path::new(DEFAULT_RUNS).exists() { c"mpiscope-runs/." } else { c"." };
    // SAFETY: the path is a C string that outlives the call.
    unsafe { libc::access(place.as_ptr(), libc::W_OK) == 0 }
}

/// A path as the user would type it here.
pub fn for_shell(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(&here).ok().filter(|rest| *rest != Path::new("")).unwrap_or(path).to_string_lossy();
    String::from_utf8_lossy(&shell_word(path.as_ref().as_ref())).into_owned()
}

pub(crate) fn shell_word(word: &OsStr) -> Vec<u8> {
    let is_plain = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    if word.to_str().is_some_and(is_plain) {
        return word.as_bytes().to_vec();
    }
    let pieces: Vec<&[u8]> = word.as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

/// The probe's library, as the program carries it.
#[derive(Clone, Copy)]
pub struct Probe {
    pub bytes: &'static [u8],
    /// The race detector's library; empty on an architecture that it does not know.
    pub detector: &'static [u8],
    /// Of both.
    pub hash: &'static str,
}

impl Probe {
    /// Unpacks the libraries that a mode needs, and lists them as `LD_PRELOAD` does.
    pub(crate) fn preloads(self, mode: Mode, run_folder: &Path) -> Result<PathBuf> {
        let mut list = self.unpack(Some(run_folder))?.into_os_string();
        if mode == Mode::Races {
            list.push(":");
            list.push(self.unpack_library(DETECTOR_STEM, self.detector, Some(run_folder))?);
        }
        Ok(list.into())
    }

    /// Puts it where the loader will take it. A preload that fails only warns, so this checks first.
    pub fn unpack(self, run_folder: Option<&Path>) -> Result<PathBuf> {
        self.unpack_library(PROBE_STEM, self.bytes, run_folder)
    }

    fn unpack_library(self, stem: &str, bytes: &[u8], run_folder: Option<&Path>) -> Result<PathBuf> {
        let beside_runs = || private_in(run_folder.and_then(Path::parent).ok_or(ErrorKind::NotFound)?, ".probe");
        let places: [(&str, &dyn Fn() -> io::Result<PathBuf>); 3] =
            [("the cache folder", &cache), ("the run folder", &beside_runs), ("the temporary folder", &temporary)];
        let mut failures = Vec::new();
        for (name, place) in places {
            match place().and_then(|folder| self.unpack_in(&folder, stem, bytes)) {
                Ok(path) => return Ok(path),
                Err(error) => failures.push(format!("{name}: {error}")),
            }
        }
        bail!(
            "found no place for the probe library ({}); set XDG_CACHE_HOME to a folder that has room",
            failures.join("; ")
        )
    }

    fn unpack_in(self, folder: &Path, stem: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = folder.join(format!("{stem}-{}.so", self.hash));
        if path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
            return Err(io::Error::other("LD_PRELOAD cannot name a path with a space, a colon or a dollar sign"));
        }
        if !fs::read(&path).is_ok_and(|found| found == bytes) {
            let draft = path.with_extension(format!("{:x}", crate::unique_id()));
            let create = File::options().write(true).create_new(true).mode(0o700).open(&draft);
            let written = create.and_then(|mut file| file.write_all(bytes)).and_then(|()| fs::rename(&draft, &path));
            written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        }
        check_executable(&File::open(&path)?).map(|()| path)
    }
}

fn check_executable(file: &File) -> io::Result<()> {
    let protection = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the kernel picks a free address, and the mapping is removed unused.
    unsafe {
        match libc::mmap(std::ptr::null_mut(), 1, protection, libc::MAP_PRIVATE, file.as_raw_fd(), 0) {
            libc::MAP_FAILED => return Err(io::Error::other("its file system forbids running code")),
            address => libc::munmap(address, 1),
        };
    }
    Ok(())
}

/// The probe first, then the user's entries, less the probe of an enclosing `mpiscope run`.
pub(crate) fn preload_list(probe: &Path, users: Option<OsString>) -> OsString {
    let users = users.unwrap_or_default();
    let is_probe = |entry: &[u8]| {
        entry
            .rsplit(|&byte| byte == b'/')
            .next()
            .is_some_and(|name| [PROBE_STEM, DETECTOR_STEM].iter().any(|stem| name.starts_with(stem.as_bytes())))
    };
    let users =
        users.as_bytes().split(|byte| b" :".contains(byte)).filter(|entry| !entry.is_empty() && !is_probe(entry));
    let entries: Vec<&[u8]> = [probe.as_os_str().as_bytes()].into_iter().chain(users).collect();
    OsString::from_vec(entries.join(&b':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_precedes_the_users_preloads_and_is_there_once() {
        let users = "/old/libmpiscope_probe-1.so:liba.so /opt/libb.so:";
        assert_eq!(preload_list(Path::new("/p.so"), Some(users.into())), "/p.so:liba.so:/opt/libb.so");
        assert_eq!(preload_list(Path::new("/p.so"), None), "/p.so");
    }

    #[test]
    fn pruning_takes_only_old_clean_runs() {
        let parent = tempfile::tempdir().unwrap();
        let runs: Vec<Folder> = (0..10).map(|_| create_in(parent.path(), |_| Manifest::default()).unwrap()).collect();
        runs[1..9].iter().for_each(|run| run.mark_clean().unwrap());
        fs::write(runs[2].path.join("notes.txt"), "mine").unwrap();
        prune_beside(&runs[9].path);
        let left: Vec<u64> = numbered(parent.path()).into_iter().map(|(number, _)| number).collect();
        assert_eq!(left, [1, 3, 6, 7, 8, 9, 10]);
    }

    #[test]
    fn a_damaged_probe_is_unpacked_again() {
        let (folder, probe) = (tempfile::tempdir().unwrap(), Probe { bytes: b"library", detector: b"", hash: "1" });
        let unpack = || probe.unpack_in(folder.path(), PROBE_STEM, probe.bytes).unwrap();
        fs::write(unpack(), "lib").unwrap();
        assert_eq!(fs::read(unpack()).unwrap(), probe.bytes);
    }
}
