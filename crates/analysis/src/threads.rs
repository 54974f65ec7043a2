//! What a process's threads are for, and whether any of them might yet call MPI.

use std::cell::RefCell;

use mpi_api::modules::{Owner, owner};
use record::{Frame, Gap, Module, Phase, Process, Stacks, Thread, ThreadLevel, ThreadStack, ThreadState, Wait};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// In an MPI call, and in the library's code.
    InMpi,
    /// In an MPI call, but running the program's code: a callback or a signal handler.
    CalledBack,
    /// MPI's own, or an idle worker of a known pool.
    Background,
    /// Asleep in its OpenMP runtime, where only another thread can wake it.
    Parked,
    Own,
}

/// What the rest of a process may do while its MPI calls are blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Company {
    /// Nothing that could release another rank.
    Harmless,
    /// A thread may wake and call MPI, or not all threads were seen.
    Dormant,
    Working,
}

/// It is asked for each frame of each rank, so the answers are kept.
fn module_owner(module: &Module) -> Owner {
    thread_local!(static KNOWN: RefCell<FxHashMap<String, Owner>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| match known.get(&module.path) {
        Some(&owner) => owner,
        // Its frames lie between the program and the system, and tell nothing about a thread.
        None if is_detector(module) => *known.entry(module.path.clone()).or_insert(Owner::System),
        None => *known.entry(module.path.clone()).or_insert(owner(module.file_name())),
    })
}

pub fn is_detector(module: &Module) -> bool {
    module.file_name().starts_with("libmpiscope_race")
}

pub fn owner_of(modules: &[Module], frame: &Frame) -> Owner {
    match frame {
        Frame::Native { module, .. } => modules.get(*module as usize).map_or(Owner::Program, module_owner),
        Frame::Script { .. } => Owner::Program,
    }
}

/// The MPI call that a thread is in.
pub fn call_of(process: &Process, tid: u32) -> Option<&Thread> {
    process.recording.threads.iter().find(|thread| thread.tid == tid && thread.wait != Wait::Outside)
}

pub fn is_held(process: &Process, thread: &ThreadStack) -> bool {
    process.watch.hold.as_ref().is_some_and(|hold| hold.tid == thread.tid)
}

/// Unknown libraries also lie beneath MPI. The program's own are those from which it has called MPI.
fn is_the_programs(process: &Process, stacks: &Stacks, frame: &Frame) -> bool {
    let Frame::Native { module, .. } = frame else { return true };
    let Some(module) = stacks.modules.get(*module as usize) else { return false };
    match module_owner(module) {
        Owner::Python | Owner::Mpi4py => true,
        Owner::Program => {
            module.path == process.identity.executable
                || process.code.modules.iter().any(|known| known.path == module.path)
        }
        _ => false,
    }
}

pub fn role(process: &Process, stacks: &Stacks, thread: &ThreadStack) -> Role {
    let owners = || thread.frames.iter().map(|frame| owner_of(&stacks.modules, frame));
    let has_own_code = |frames: &[Frame]| frames.iter().any(|frame| is_the_programs(process, stacks, frame));
    if call_of(process, thread.tid).is_some() {
        let inside = owners().position(|owner| owner == Owner::Probe).unwrap_or(thread.frames.len());
        return if has_own_code(&thread.frames[..inside]) { Role::CalledBack } else { Role::InMpi };
    }
    let is_asleep = thread.state == ThreadState::Futex;
    let is_only =
        |kind| owners().any(|owner| owner == kind) && owners().all(|owner| [kind, Owner::System].contains(&owner));
    if thread.born_in_init && !thread.frames.is_empty() && !has_own_code(&thread.frames)
        || is_only(Owner::Mpi)
        || is_only(Owner::ThreadPool) && (is_asleep || thread.complete && spins_idly(stacks, thread))
    {
        Role::Background
    } else if is_asleep && is_in_pool(stacks, thread) {
        Role::Parked
    } else {
        Role::Own
    }
}

/// A task whose last act is a call leaves no frame of its own, so a worker that is anywhere but in
/// its pool's code has a task, after which the next may call MPI.
fn spins_idly(stacks: &Stacks, thread: &ThreadStack) -> bool {
    let pool = |frame: &Frame| match frame {
        Frame::Native { module, .. } if owner_of(&stacks.modules, frame) == Owner::ThreadPool => Some(*module),
        _ => None,
    };
    let innermost = thread.frames.first().and_then(pool);
    thread.state == ThreadState::Running && thread.frames.iter().filter_map(pool).all(|pool| Some(pool) == innermost)
}

fn is_in_pool(stacks: &Stacks, thread: &ThreadStack) -> bool {
    let mut owners = thread.frames.iter().map(|frame| owner_of(&stacks.modules, frame));
    owners.find(|&owner| owner != Owner::System) == Some(Owner::ThreadPool)
}

/// Whether MPI lets a thread call it now, while another is blocked in it.
fn admits_other_threads(process: &Process) -> bool {
    // Programs that ask for no thread support use threads all the same, and it often works.
    let promises_one = matches!(process.identity.thread_level, ThreadLevel::Funneled | ThreadLevel::Serialized);
    let calls = process.recording.threads.iter().filter(|thread| thread.wait != Wait::Outside).count();
    let keeps_promise =
        process.recording.threads.len() <= 1 || process.identity.thread_level == ThreadLevel::Serialized && calls <= 1;
    process.recording.phase < Phase::Finalizing && !(promises_one && keeps_promise && !process.identity.sessions)
}

/// `MPI_Finalize` deletes attributes, and a session's finalization may end generalized requests.
fn may_be_called_back(process: &Process) -> bool {
    let gives_callback = |site: &record::Site| {
        ["_set_attr", "Attr_put", "Grequest_start"].iter().any(|end| site.procedure.ends_with(end))
    };
    process.recording.phase == Phase::Finalizing && process.code.sites.iter().any(gives_callback)
}

/// The threads that could still act while the process's MPI calls are blocked, the busiest first.
pub fn companions(process: &Process) -> Vec<(Company, &ThreadStack)> {
    let Some(stacks) = process.stacks.as_deref() else { return Vec::new() };
    let company = |thread: &ThreadStack| match (role(process, stacks, thread), thread.state) {
        (Role::CalledBack, _) => Some(Company::Working),
        // A callback of `MPI_Finalize` may communicate, and only frames rule one out.
        (Role::InMpi, _) if thread.frames.is_empty() && may_be_called_back(process) => Some(Company::Dormant),
        (Role::InMpi | Role::Background | Role::Parked, _) => None,
        (Role::Own, _) if !admits_other_threads(process) => None,
        // A worker that spins at a barrier does no work.
        (Role::Own, ThreadState::Running | ThreadState::FileIo) if !is_in_pool(stacks, thread) => {
            Some(Company::Working)
        }
        (Role::Own, _) => Some(Company::Dormant),
    };
    let mut found: Vec<_> = stacks.threads.iter().filter_map(|thread| Some((company(thread)?, thread))).collect();
    found.sort_by_key(|&(company, _)| std::cmp::Reverse(company));
    found
}

pub fn company(process: &Process) -> Company {
    let sees_all = process.stacks.as_ref().is_some_and(|stacks| stacks.omitted == 0 && !stacks.threads.is_empty())
        && !process.recording.gaps.contains(&Gap::Threads);
    let least = if sees_all { Company::Harmless } else { Company::Dormant };
    companions(process).first().map_or(least, |&(company, _)| company.max(least))
}

/// The threads that run the program's code, or wait for it, outside MPI's.
pub fn own_threads<'a>(process: &Process, stacks: &'a Stacks) -> impl Iterator<Item = &'a ThreadStack> {
    stacks.threads.iter().filter(move |thread| !matches!(role(process, stacks, thread), Role::InMpi | Role::Background))
}

/// The thread that best tells what a rank is doing outside MPI's code: one that works, before one
/// that has called MPI, before one that waits for other threads.
pub fn telling_thread<'a>(process: &Process, stacks: &'a Stacks) -> Option<&'a ThreadStack> {
    own_threads(process, stacks).min_by_key(|thread| {
        let works = matches!(thread.state, ThreadState::Running | ThreadState::FileIo) && !is_in_pool(stacks, thread);
        (
            !is_held(process, thread),
            !works,
            !process.recording.threads.iter().any(|caller| caller.tid == thread.tid),
            thread.tid,
        )
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    const MODULES: [&str; 6] =
        ["/solver", "/libopenblas.so.0", "/libc.so.6", "/libmpi.so.40", "/libgomp.so.1", "/libmpiscope_probe.so"];
    const BLOCKED: &[&str] = &["/libmpi.so.40", "/libmpiscope_probe.so", "/solver"];

    fn company_of(level: ThreadLevel, threads: &[(ThreadState, &[&str])]) -> Company {
        let frame = |name: &&str| Frame::Native {
            module: MODULES.iter().position(|known| known == name).unwrap() as u32,
            address: 0,
        };
        let threads = (1..).zip(threads).map(|(tid, (state, frames))| ThreadStack {
            tid,
            state: *state,
            frames: frames.iter().map(frame).collect(),
            complete: true,
            ..ThreadStack::default()
        });
        let modules = MODULES.map(|path| Module { path: path.into(), ..Module::default() }).into();
        let mut process = Process::default();
        (process.identity.executable, process.identity.thread_level) = ("/solver".into(), level);
        process.recording.threads.push(Thread { tid: 1, wait: Wait::All, ..Thread::default() });
        process.stacks = Some(Arc::new(Stacks { modules, threads: threads.collect(), omitted: 0 }));
        company(&process)
    }

    #[test]
    fn only_threads_that_may_call_mpi_count() {
        use ThreadState::*;
        let beside = |level, state, frames| company_of(level, &[(Running, BLOCKED), (state, frames)]);
        assert_eq!(beside(ThreadLevel::Multiple, Network, &["/libc.so.6", "/libmpi.so.40"]), Company::Harmless);
        assert_eq!(beside(ThreadLevel::Multiple, Running, &["/libgomp.so.1", "/libc.so.6"]), Company::Harmless);
        assert_eq!(beside(ThreadLevel::Multiple, Futex, &["/libgomp.so.1", "/solver"]), Company::Harmless);
        assert_eq!(beside(ThreadLevel::Multiple, Sleeping, &["/libc.so.6", "/solver"]), Company::Dormant);
        assert_eq!(beside(ThreadLevel::Multiple, Running, &[]), Company::Working);
        assert_eq!(beside(ThreadLevel::Single, Running, &["/solver", "/libgomp.so.1"]), Company::Working);
        assert_eq!(beside(ThreadLevel::Funneled, Running, &["/solver"]), Company::Harmless);
    }

    #[test]
    fn a_task_that_has_left_no_frame_is_no_idle_worker() {
        use ThreadState::*;
        for (state, callee) in [(Sleeping, "/libc.so.6"), (Running, "/libc.so.6"), (Running, "/libopenblas.so.0")] {
            let threads = [(Running, BLOCKED), (state, &[callee, "/libgomp.so.1", "/libc.so.6"][..])];
            assert_eq!(company_of(ThreadLevel::Multiple, &threads), Company::Dormant, "{callee}");
        }
    }

    #[test]
    fn a_callback_is_work_and_a_missing_look_is_no_proof() {
        let called_back = [&["/libc.so.6", "/solver"], BLOCKED].concat();
        assert_eq!(company_of(ThreadLevel::Funneled, &[(ThreadState::Sleeping, &called_back)]), Company::Working);
        assert_eq!(company(&Process::default()), Company::Dormant);
    }
}
