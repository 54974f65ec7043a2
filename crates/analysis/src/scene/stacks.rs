//! All threads' stacks, merged across ranks.

use std::hash::{BuildHasher, Hash, Hasher};

use finding::MergedStack;
use model::Rank;
use mpi_api::modules::Owner;
use record::{Frame, Life, Process, Stacks, ThreadStack, ThreadState};
use rustc_hash::FxBuildHasher;

use super::{Scene, groups};
use crate::diagnosis::failure;
use crate::threads::{self, Role, owner_of};

const MOST_STACKS: usize = 256;
pub const HELD: &str = "held for a debugger";

/// The latest that there are: of a process that has gone, those of its last moment.
pub fn of(process: &Process) -> Option<&Stacks> {
    let last = process.ending.as_ref().map(|ending| &ending.stacks).filter(|stacks| !stacks.threads.is_empty());
    last.filter(|_| matches!(process.watch.life, Life::Gone { .. })).or(process.stacks.as_deref())
}

pub fn state_words(stacks: &Stacks, thread: &ThreadStack) -> &'static str {
    let owners = || thread.frames.iter().map(|frame| owner_of(&stacks.modules, frame));
    match (owners().find(|&owner| owner != Owner::System), thread.state) {
        (Some(Owner::Gpu), _) => "waiting for a GPU",
        (Some(Owner::ThreadPool), ThreadState::Futex) => "waiting for other threads",
        (_, ThreadState::Running) => "computing",
        (_, ThreadState::Sleeping) => "sleeping",
        (_, ThreadState::Futex) => "waiting for a lock or another thread",
        (_, ThreadState::FileLock) => "waiting for a file lock",
        (_, ThreadState::FileIo) => "in file I/O",
        (_, ThreadState::Pipe) => "in I/O on a pipe or terminal",
        (_, ThreadState::Network) => "waiting for a socket or an event",
        (_, ThreadState::ChildProcess) => "waiting for a child process",
        (_, ThreadState::Device) => "waiting for a device",
        (_, ThreadState::Unknown) => "outside MPI",
    }
}

/// Whether it is the thread that crashed, or called `exit`.
fn is_ending(rank: Rank, process: &Process, stacks: &Stacks, thread: &ThreadStack) -> bool {
    failure::of(rank, process).is_some_and(|failure| failure.is_own())
        && stacks.threads.first().is_some_and(|first| first.tid == thread.tid)
}

/// Equal for threads that a reader would take to be in the same place.
pub fn signature(process: &Process, stacks: &Stacks, thread: &ThreadStack) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    let role = threads::role(process, stacks, thread);
    if let Some(call) = threads::call_of(process, thread.tid).filter(|_| role == Role::InMpi) {
        return model::site_key(process, call.site);
    }
    (state_words(stacks, thread), &thread.script).hash(&mut hasher);
    let is_shown = |frame: &&Frame| role == Role::Background || owner_of(&stacks.modules, frame) == Owner::Program;
    // Threads that run one loop are caught at different instructions.
    let skipped = usize::from(thread.state == ThreadState::Running);
    for frame in thread.frames.iter().filter(is_shown).skip(skipped) {
        if let Frame::Native { module, address } = *frame {
            (stacks.modules.get(module as usize).map(|module| module.file_name()), address).hash(&mut hasher);
        }
    }
    hasher.finish()
}

impl Scene<'_, '_> {
    pub fn merged_stacks(&self, culprits: &[Rank]) -> Vec<MergedStack> {
        let with_stacks = self.job.known().filter_map(|(rank, process)| Some((rank, process, of(process)?)));
        let threads = with_stacks.flat_map(|(rank, process, stacks)| {
            stacks.threads.iter().map(move |thread| (rank, process, stacks, thread))
        });
        let mut groups = groups(threads, |&(_, process, stacks, thread)| signature(process, stacks, thread));
        groups.sort_by_cached_key(|group| {
            let (_, process, stacks, thread) = group[0];
            let has_culprit = group.iter().any(|(rank, ..)| culprits.binary_search(rank).is_ok());
            (threads::role(process, stacks, thread) == Role::Background, !has_culprit)
        });
        let merge = |group: &Vec<(Rank, &Process, &Stacks, &ThreadStack)>| {
            let (rank, process, stacks, thread) = group[0];
            let (role, path) = (threads::role(process, stacks, thread), self.thread_path(process, stacks, thread));
            let doing = match threads::call_of(process, thread.tid).map(|call| model::procedure(process, call.site)) {
                Some(procedure) if role == Role::InMpi => format!("in {procedure}"),
                Some(procedure) => format!("{}, called back from {procedure}", state_words(stacks, thread)),
                None if threads::is_held(process, thread) => HELD.into(),
                None if is_ending(rank, process, stacks, thread) => "as the process ended".into(),
                None if process.identity.without_mpi && thread.state == ThreadState::Unknown => "interrupted".into(),
                None => state_words(stacks, thread).into(),
            };
            MergedStack {
                ranks: group.iter().map(|&(rank, ..)| rank).collect(),
                threads: group.len() as u32,
                doing,
                background: role == Role::Background,
                frames: path.callee.into_iter().chain(path.lines).collect(),
            }
        };
        groups.iter().take(MOST_STACKS).map(merge).collect()
    }
}
