//! Which folder an agent writes to: the run's own, or one on this node if it cannot see that.

use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use record::folder::{Folder, FolderKind, Manifest};
use record::node::{self, Item, ProcessId, Run};
use record::segment::Reader;

use crate::places;

/// How long a folder that exists may take to show on this node.
const GRACE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);
/// Under `exec`, a job that is in `MPI_Init` for this long is recorded if its folder is there.
const LONG_START: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);

/// The folder at `path`, if it is this run's.
pub fn at(path: &Path, id: &str) -> Option<Folder> {
    Folder::open(path.to_owned()).ok().filter(|folder| folder.id() == Some(id))
}

/// The result may not exist, if the user has deleted it or nothing here can be written.
pub fn settle(run: &Run) -> Folder {
    let manifest = |path: &Path| Manifest {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        id: run.id.clone(),
        path: path.as_os_str().as_bytes().to_vec(),
        stall: crate::DEFAULT_STALL,
        started: node::now(),
        kind: FolderKind::Part,
        ..Manifest::default()
    };
    let elsewhere = || {
        let parent = run.folder.parent().filter(|_| run.origin != node::name())?;
        await_folder(run, parent).or_else(|| {
            let part = places::part_of_run(parent, &run.id, manifest);
            tell_of_part(run, parent, part.as_ref());
            part
        })
    };
    let found = at(&run.folder, &run.id).or_else(|| at(&run.shelf().run_folder()?, &run.id)).or_else(elsewhere);
    found.unwrap_or_else(|| Folder::expected(run.folder.clone(), Some(manifest(&run.folder))))
}

/// Listing `parent` also makes NFS forget that a name in it was missing.
fn await_folder(run: &Run, parent: &Path) -> Option<Folder> {
    let (began, mut exists_since) = (Instant::now(), None);
    loop {
        // Under `exec` the first rank makes it before `MPI_Init`, from which no rank returns sooner.
        if exists_since.is_none() && (!run.origin.is_empty() || !is_starting(run)) {
            exists_since = Some(Instant::now());
        }
        if exists_since.is_none() && began.elapsed() < LONG_START {
            std::thread::sleep(POLL);
            continue;
        }
        let found = places::recent_attempt(parent, &run.id);
        if found.is_some() || exists_since.is_some_and(|since| since.elapsed() >= GRACE) {
            return found;
        }
        std::thread::sleep(if exists_since.is_some() { RETRY } else { GRACE });
    }
}

/// Whether one of the node's ranks is seen not to have come out of `MPI_Init`.
fn is_starting(run: &Run) -> bool {
    let first = run.shelf().items().find(|item| matches!(item, Item::Segment { .. }) && item.has_live_owner());
    let identity = first.and_then(|item| Some(Reader::open(item.path()).ok()?.read().identity));
    identity.is_some_and(|identity| identity.init_returned == 0)
}

/// The run folder cannot carry this news, so a rank's standard error does.
fn tell_of_part(run: &Run, parent: &Path, part: Option<&Folder>) {
    let outcome = part.map_or("its ranks are not recorded".into(), |part| {
        format!("it records in its own {}; give `mpiscope report` all nodes' folders", places::for_shell(&part.path))
    });
    let line = format!("mpiscope: {} does not share {}, so {outcome}\n", node::name(), places::for_shell(parent));
    let stderr = run.shelf().items().find_map(|item| match item {
        Item::Segment { owner, .. } => stderr_of(owner),
        _ => None,
    });
    let _ = stderr.map(|mut stderr| stderr.write_all(line.as_bytes()));
}

/// A launcher gives a rank a pipe or a terminal. A file is left alone: its writer has its own offset.
pub fn stderr_of(rank: ProcessId) -> Option<File> {
    let path = format!("/proc/{}/fd/2", rank.stat()?.id.pid);
    let kind = std::fs::metadata(&path).ok()?.file_type();
    let mut options = File::options();
    options.write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK);
    (kind.is_fifo() || kind.is_char_device()).then(|| options.open(path).ok())?
}
