//! The node-local folders in which a run's ranks leave segments and notes for the agent.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::ProcessId;

/// In order of preference, each with the room that must stay free for MPI and the program.
const PLACES: [(&str, u64); 2] = [("/dev/shm", 256 << 20), ("/tmp", 16 << 20)];

const DRAFT: &str = "draft";
pub(super) const PUBLISHED: &str = "segment";
const NOTE: &str = "note";
/// A link to the run folder, for whoever finds the shelf abandoned.
const OWNER: &str = "run";

/// An agent that leaves removes the empty folders, perhaps just as a rank has made sure of one.
const ATTEMPTS: usize = 16;

/// One run's folders on this node. They exist only while they hold something.
#[derive(Clone, Debug)]
pub struct Shelf {
    name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// `made` tells apart the programs that one process ran in turn.
    Segment {
        path: PathBuf,
        owner: ProcessId,
        made: u64,
    },
    /// A segment that is still being set up.
    Draft {
        path: PathBuf,
        owner: ProcessId,
    },
    Note {
        path: PathBuf,
        text: String,
    },
}

/// The right to act as the shelf's agent. Whoever gives it up must look at the shelf once more
/// afterwards: a rank that found it taken relies on the holder.
pub struct Lock(pub File);

impl Lock {
    /// `None` if someone else holds it.
    pub fn try_on(path: &Path) -> io::Result<Option<Self>> {
        let file = File::open(path)?;
        // SAFETY: the descriptor is open, and no memory is passed.
        if unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0 {
            return Ok(Some(Self(file)));
        }
        let error = io::Error::last_os_error();
        if error.kind() == ErrorKind::WouldBlock { Ok(None) } else { Err(error) }
    }
}

pub(super) fn draft_name(owner: ProcessId, made: u64) -> String {
    format!("{}-{}-{made}.{DRAFT}", owner.pid, owner.start_ticks)
}

impl Item {
    fn at(path: PathBuf) -> Option<Self> {
        let (stem, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
        if extension == NOTE {
            let text = fs::read_link(&path).ok()?.to_string_lossy().into_owned();
            return Some(Self::Note { path, text });
        }
        let mut numbers = stem.split('-').map(|number| number.parse::<u64>().ok());
        let owner = ProcessId { pid: numbers.next()??.try_into().ok()?, start_ticks: numbers.next()?? };
        let made = numbers.next()??;
        match extension {
            PUBLISHED => Some(Self::Segment { path, owner, made }),
            DRAFT => Some(Self::Draft { path, owner }),
            _ => None,
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::Segment { path, .. } | Self::Draft { path, .. } | Self::Note { path, .. }) = self;
        path
    }

    pub fn has_live_owner(&self) -> bool {
        matches!(self, Self::Segment { owner, .. } | Self::Draft { owner, .. } if owner.is_alive())
    }
}

impl Shelf {
    pub fn of_run(id: &str) -> Self {
        Self { name: format!("{}{id}", Self::prefix()) }
    }

    /// The node is part of the name because containers and diskless nodes may share these places.
    fn prefix() -> String {
        format!("mpiscope-{}-{}@", user(), super::name())
    }

    /// The ids of this user's runs that have a shelf on this node.
    pub fn run_ids() -> BTreeSet<String> {
        let prefix = Self::prefix();
        let entries = PLACES.iter().flat_map(|(place, _)| fs::read_dir(place)).flatten().flatten();
        entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix(&prefix)?.to_owned())).collect()
    }

    /// The first place that has room for `size` more bytes.
    pub fn place_for(size: u64) -> Option<&'static str> {
        PLACES.iter().find(|&&(place, spare)| has_room(place, size + spare)).map(|&(place, _)| place)
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        PLACES.iter().map(|(place, _)| Path::new(place).join(&self.name)).filter(|folder| is_private(folder))
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.folders().flat_map(fs::read_dir).flatten().flatten().filter_map(|entry| Item::at(entry.path()))
    }

    /// Runs `create` in the first folder that has room for `size` bytes and in which it succeeds.
    pub(super) fn put<T>(&self, size: u64, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let mut failure = io::Error::new(ErrorKind::StorageFull, "neither /dev/shm nor /tmp has room to spare");
        for (place, _) in PLACES.iter().filter(|&&(place, spare)| size == 0 || has_room(place, size + spare)) {
            let folder = Path::new(place).join(&self.name);
            for _ in 0..ATTEMPTS {
                match make_private_folder(&folder).and_then(|()| create(&folder)) {
                    Ok(created) => return Ok(created),
                    Err(error) => failure = error,
                }
                if failure.kind() != ErrorKind::NotFound {
                    break;
                }
            }
        }
        Err(failure)
    }

    /// A note is a symbolic link, which the file size limit does not touch and which appears whole.
    pub fn leave_note(&self, text: &str) -> io::Result<()> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        self.put_link(&format!("{:x}.{NOTE}", hasher.finish()), Path::new(text))
    }

    fn put_link(&self, name: &str, target: &Path) -> io::Result<()> {
        self.put(0, |folder| symlink(target, folder.join(name)).or_else(unless_it_exists))
    }

    pub fn set_run_folder(&self, _: &Lock, folder: &Path) -> io::Result<()> {
        self.put_link(OWNER, folder)
    }

    pub fn run_folder(&self) -> Option<PathBuf> {
        self.folders().find_map(|folder| fs::read_link(folder.join(OWNER)).ok())
    }

    /// Whether nothing has been added or removed for this long.
    pub fn is_untouched_for(&self, time: std::time::Duration) -> bool {
        let untouched_for = |folder| fs::metadata(folder).ok()?.modified().ok()?.elapsed().ok();
        self.folders().all(|folder| untouched_for(folder).is_some_and(|found| found >= time))
    }

    /// `None` if someone else holds it.
    pub fn try_lock(&self) -> io::Result<Option<Lock>> {
        self.put(0, |folder| {
            let Some(lock) = Lock::try_on(folder)? else { return Ok(None) };
            let still_there = lock.0.metadata()?.ino() == fs::metadata(folder)?.ino();
            if still_there { Ok(Some(lock)) } else { Err(ErrorKind::NotFound.into()) }
        })
    }

    /// Removes the folders that are empty, and frees the lock.
    pub fn release(&self, lock: Lock) {
        // The locked folder goes last: once it is gone, another agent may start.
        for folder in self.folders().collect::<Vec<_>>().iter().rev() {
            let _ = fs::remove_file(folder.join(OWNER));
            let _ = fs::remove_dir(folder);
        }
        drop(lock);
    }
}

/// Makes a folder that only this user can enter, or checks that the one there is such.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(folder).or_else(unless_it_exists)?;
    if is_ours(&fs::symlink_metadata(folder)?) {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::PermissionDenied, format!("{} is not private to this user", folder.display())))
}

fn unless_it_exists(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
}

fn is_private(folder: &Path) -> bool {
    fs::symlink_metadata(folder).is_ok_and(|found| is_ours(&found))
}

fn is_ours(found: &fs::Metadata) -> bool {
    found.is_dir() && found.uid() == user() && found.mode() & 0o077 == 0
}

fn user() -> u32 {
    // SAFETY: it has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

fn has_room(place: &str, bytes: u64) -> bool {
    let Ok(place) = CString::new(place) else { return false };
    // SAFETY: the struct is plain integers, so zeros are valid, and both pointers outlive the call.
    let (status, space) = unsafe {
        let mut space: libc::statvfs64 = std::mem::zeroed();
        (libc::statvfs64(place.as_ptr(), &mut space), space)
    };
    // A tmpfs without a size limit counts no blocks.
    status == 0 && (space.f_blocks == 0 || u128::from(space.f_bavail) * space.f_frsize as u128 >= bytes.into())
}
