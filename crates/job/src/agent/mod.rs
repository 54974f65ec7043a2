//! The node agent: it carries the ranks' state from their segments to the run folder.
//!
//! It keeps nothing that it could not find again, so one that is killed is simply started anew, and
//! any process that holds the shelf's lock can do its work.

mod call_log;
mod exits;
pub(crate) mod home;
mod node_watch;
mod pace;
mod prompter;
mod rank;
mod stirs;
mod traces;

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use record::node::{Item, Lock, Run, Shelf};

use crate::signals::{DOORBELL, PASSED_ON, SignalSet, set_ignored};
use node_watch::NodeWatch;
pub(crate) use traces::default_limit as default_trace_limit;

/// How long a flush waits for an agent that is at work.
const FLUSH_PATIENCE: Duration = Duration::from_secs(3);
/// After this, a shelf that no agent has ever claimed is rubbish.
const UNCLAIMED_LIFETIME: Duration = Duration::from_secs(60);

/// The `agent` command. The shelf's lock arrives as standard input.
pub fn main() -> Result<()> {
    let run = Run::from_environment().context("ranks start the agent by themselves: use `mpiscope run`")?;
    detach()?;
    let mut lock = Lock(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let nothing = File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and nothing reads standard input.
    unsafe { libc::dup2(nothing.as_raw_fd(), 0) };
    let doorbell = doorbell()?;
    loop {
        let mut watch = NodeWatch::new(run, &lock);
        let mut rung = true;
        while watch.step(rung) {
            watch.start_watchers(run);
            rung = watch.wait(&doorbell);
        }
        run.shelf().release(lock);
        match watch.has_more_work().then(|| run.shelf().try_lock()).transpose()?.flatten() {
            Some(again) => lock = again,
            None => return crate::visit::stand_in_for_coordinator(watch.folder),
        }
    }
}

/// Leaves the rank behind: its session, its descriptors (the launcher waits until they close), its
/// cores and its limits.
fn detach() -> io::Result<()> {
    for signal in PASSED_ON.into_iter().chain([libc::SIGXFSZ]) {
        set_ignored(signal, true);
    }
    let listed = fs::read_dir("/proc/self/fd")?.flatten();
    let descriptors: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: this is the only thread, and it owns no descriptor yet.
    unsafe {
        for descriptor in descriptors.into_iter().filter(|&descriptor| descriptor > 2) {
            libc::close(descriptor);
        }
        // If the fork fails, the rank must not be left waiting for us.
        if libc::fork() != 0 {
            libc::_exit(0);
        }
        libc::setsid();
    }
    [libc::RLIMIT_NOFILE, libc::RLIMIT_FSIZE, libc::RLIMIT_AS, libc::RLIMIT_CPU].into_iter().for_each(raise_limit);
    unbind_thread();
    std::env::set_current_dir("/")
}

/// To its hard limit.
pub(crate) fn raise_limit(resource: libc::__rlimit_resource_t) {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the limits are plain integers that outlive the calls.
    unsafe {
        if libc::getrlimit64(resource, &mut limit) == 0 {
            libc::setrlimit64(resource, &libc::rlimit64 { rlim_cur: limit.rlim_max, ..limit });
        }
    }
}

/// A launcher binds a rank to its cores, and what the rank starts must not compete for them.
pub(crate) fn unbind_thread() {
    let every_cpu = [libc::c_ulong::MAX; 128];
    // SAFETY: the set is plain integers, and outlives the call.
    unsafe { libc::sched_setaffinity(0, size_of_val(&every_cpu), every_cpu.as_ptr().cast()) };
}

/// Readable whenever the doorbell has rung.
fn doorbell() -> io::Result<File> {
    let set = SignalSet::of([DOORBELL]);
    set.block();
    // SAFETY: the set outlives the call, and a new descriptor has no other owner.
    unsafe {
        match libc::signalfd(-1, &set.0, libc::SFD_NONBLOCK | libc::SFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// Returns once all that this node's dead processes recorded is in the run folder, and those that
/// live have an agent. `ring` wakes the agent, if there is one.
pub(crate) fn flush(run: &Run, ring: impl Fn()) {
    let (shelf, deadline) = (run.shelf(), Instant::now() + FLUSH_PATIENCE);
    while Instant::now() < deadline {
        let Ok(lock) = shelf.try_lock() else { return };
        let (living, dead): (Vec<Item>, Vec<Item>) = shelf.items().partition(Item::has_live_owner);
        match lock {
            Some(lock) if living.is_empty() => return flush_alone(run, lock),
            Some(lock) => drop(run.start_agent(lock)),
            None if dead.is_empty() && !living.is_empty() => return,
            None => ring(),
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub(crate) fn has_live_ranks(run: &Run) -> bool {
    run.shelf().items().any(|item| item.has_live_owner())
}

/// For a process whose end makes Slurm kill the agent: holds that off until the agent has saved the
/// last rank, or does so itself.
pub(crate) fn see_off(run: &Run) {
    if run.shelf().items().next().is_some() && !has_live_ranks(run) {
        flush(run, || {});
    }
}

fn flush_alone(run: &Run, lock: Lock) {
    let shelf = run.shelf();
    let mut watch = shelf.items().next().map(|_| NodeWatch::new(run, &lock));
    if let Some(watch) = &mut watch {
        watch.step(false);
    }
    shelf.release(lock);
    if watch.is_none_or(|watch| watch.has_more_work()) {
        let _ = run.ensure_agent();
    }
}

/// Clears away what this user's other runs left on this node when they were killed outright. Their
/// recordings go to their run folders, where those still exist.
pub(crate) fn sweep(own: &Run) {
    for id in Shelf::run_ids().into_iter().filter(|id| *id != own.id) {
        let shelf = Shelf::of_run(&id);
        let folder = shelf.run_folder();
        if shelf.items().any(|item| item.has_live_owner())
            || folder.is_none() && !shelf.is_untouched_for(UNCLAIMED_LIFETIME)
        {
            continue;
        }
        let Ok(Some(lock)) = shelf.try_lock() else { continue };
        match folder.filter(|path| home::at(path, &id).is_some()) {
            Some(folder) => flush_alone(&Run { folder, id, ..own.clone() }, lock),
            None => {
                shelf.items().for_each(|item| drop(fs::remove_file(item.path())));
                shelf.release(lock);
            }
        }
    }
}
