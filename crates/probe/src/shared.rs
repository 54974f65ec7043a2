//! The process's segment. MPI's start opens it, or under `races` the first thread.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use record::node::{Mode, ProcessId, Run};
use record::segment::{self, Mapping};
use record::trace::Clock;
use record::{Identity, Launch};

use crate::lifecycle;

pub struct Shared {
    pub mapping: Mapping,
    /// As it was first written.
    pub identity: Identity,
}

// SAFETY: the mapping hands out only its parts, which are `Sync`.
unsafe impl Sync for Shared {}

static SHARED: OnceLock<Result<Option<Shared>, String>> = OnceLock::new();

/// `None` when not under mpiscope, and in a forked child, which must leave its parent's alone.
/// Only the first call asks who the process is.
pub fn open(identify: impl FnOnce() -> Identity) -> Result<Option<&'static Shared>, String> {
    let shared = SHARED.get_or_init(|| create(identify)).as_ref().map_err(String::clone)?;
    Ok(shared.as_ref().filter(|shared| shared.is_own()))
}

/// The process as a job of its own.
pub fn identity() -> Identity {
    let pid = std::process::id();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned();
    let start_ticks = ProcessId::current().map_or(0, |id| id.start_ticks);
    Identity {
        launch: Launch { job: format!("{host}:{pid}:{start_ticks}"), ..Launch::default() },
        executable: std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned(),
        init_entered: lifecycle::now(),
        host,
        pid,
        start_ticks,
        ..Identity::default()
    }
}

impl Shared {
    pub fn is_own(&self) -> bool {
        self.identity.pid == std::process::id()
    }

    /// Starts the thread that answers the agent, unless it runs.
    pub fn start_observer(&'static self) {
        stacks::start_observer(&self.mapping.segment().mailbox);
        crate::races::publish_to(self);
    }
}

fn create(identify: impl FnOnce() -> Identity) -> Result<Option<Shared>, String> {
    let no_room = |error| format!("it has no room for its recording: {error}");
    let size = segment::size(Run::from_environment().map_or(Mode::Run, Run::mode))
        + crate::stage::staging().map_or(0, |_| size_of::<record::choices::Exchange>());
    let Some(pending) = record::node::create_segment(size).map_err(no_room)? else { return Ok(None) };
    let (mapping, identity) = (Mapping::new(pending.file()).map_err(no_room)?, identify());
    let segment = mapping.segment();
    mapping.pages().inspect(|pages| pages.begin(Clock::best()));
    segment.identity.write(&identity);
    segment
        .lifeline
        .iter()
        .zip(lifeline().unwrap_or_default())
        .for_each(|(room, number)| room.store(number, Ordering::Relaxed));
    pending.publish().map_err(|error| format!("its recording cannot be handed to the agent: {error}"))?;
    crate::debugging::set_up();
    // SAFETY: both handlers are functions of the probe, which is never unloaded.
    unsafe {
        libc::pthread_atfork(None, None, Some(lifecycle::forked));
        libc::atexit(exiting);
    }
    Ok(Some(Shared { mapping, identity }))
}

extern "C" fn exiting() {
    if matches!(SHARED.get(), Some(Ok(Some(shared))) if shared.is_own()) {
        record::node::ensure_agent();
    }
}

/// Hydra kills a job as soon as one rank's connection to it closes, and another rank may then finish dying first.
/// The kernel closes higher descriptors first, so this pipe shows the agent the true order.
fn lifeline() -> Option<[u64; 2]> {
    let connection: i32 = std::env::var("PMI_FD").ok()?.parse().ok()?;
    let (_, writer) = std::io::pipe().ok()?;
    // SAFETY: the pipe is open, and its copy has no other owner.
    let line = unsafe {
        let copy = libc::fcntl(writer.as_raw_fd(), libc::F_DUPFD_CLOEXEC, connection.saturating_add(1));
        (copy >= 0).then(|| File::from_raw_fd(copy))?
    };
    let inode = line.metadata().ok()?.ino();
    Some([line.into_raw_fd() as u64, inode])
}
