//! The thread that owns the command: it starts it, passes signals on and collects its status. All
//! that may fail or block runs in the coordinator's thread, so that it cannot harm the job.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result};
use record::folder::{Folder, FolderKind, Manifest};
use record::node::{self, ProcessId, Run, Stat};

use crate::coordinator::{Coordinator, Event, Role};
use crate::signals::{DOORBELL, INTERRUPTS, Inherited, PASSED_ON, SignalSet, Witness};
use crate::{Exit, Settings, Task, Voice, launchers, places};

/// The longest that a look at the ranks may hold a signal back.
const LOOK_BEFORE_SIGNAL: Duration = Duration::from_millis(300);
/// `timeout` and Slurm signal us first and the other processes a moment later.
const SIGNAL_SPREAD: Duration = Duration::from_millis(50);
/// What the coordinator has left once the command is gone and the user signals again.
const LAST_WORDS: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(3600);

/// Runs the command under watch, and returns how mpiscope should end. An error means that the
/// command was not started. Call it from the process's only thread.
pub fn run(settings: Settings, voice: Voice) -> Result<Exit> {
    let id = format!("{:016x}{}", crate::unique_id(), settings.task.mode().suffix());
    run_as(Role::Wrapper, id, settings, voice)
}

pub(crate) fn run_as(role: Role, id: String, settings: Settings, voice: Voice) -> Result<Exit> {
    let mut command = settings.to_command()?;
    let awaited = take_over_signals(&mut command);
    let me = ProcessId::current().context("cannot read /proc, which mpiscope needs")?;
    let exe = own_program()?;
    let only_submits = role == Role::Wrapper && launchers::slurm::only_submits(&settings.command);
    let manifest = |path: &std::path::Path| Manifest {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        id: id.clone(),
        path: path.as_os_str().as_bytes().to_vec(),
        command: settings.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        stall: settings.stall,
        started: node::now(),
        coordinator_node: if only_submits { String::new() } else { node::name().to_owned() },
        coordinator: me,
        suppressions: if let Task::Check { suppressions } | Task::Races { suppressions } = &settings.task {
            suppressions.clone()
        } else {
            String::new()
        },
        trace_limit: match settings.task {
            Task::Trace { max_size } => max_size.or_else(|| Some(crate::agent::default_trace_limit(path))),
            _ => None,
        },
        kind: match role {
            Role::FirstRank => FolderKind::PerRank,
            Role::Wrapper if only_submits => FolderKind::Submitted,
            Role::Wrapper => FolderKind::Watched,
        },
        on_hang: settings.on_hang,
        variables: settings.variables.clone(),
        rerun: settings.stage.as_ref().map(|stage| stage.rerun(&settings.command)),
        ..Manifest::default()
    };
    let folder = places::new_attempt(settings.out.as_deref(), manifest, voice)?;
    let started = (|| {
        if let Some(folder) = &folder {
            let probe = settings.probe.preloads(settings.task.mode(), &folder.path)?;
            let run = Run { folder: folder.path.clone(), id, exe, origin: node::name().to_owned() };
            match &settings.stage {
                Some(stage) => stage.hand_out_scripts(folder)?,
                // An enclosing run's is not for this one.
                None => _ = command.env_remove(record::choices::STAGE_VARIABLE),
            }
            launchers::enlist(&mut command, &run, &probe);
            if role == Role::Wrapper {
                launchers::reach_other_nodes(&mut command, &run, &probe);
            }
        }
        if role == Role::Wrapper && settings.on_hang == crate::OnHang::Debug && !only_submits {
            crate::debugging::terminal::relay_input(&mut command)?;
        }
        spawn(&mut command)
    })();
    let child = started.inspect_err(|_| drop(folder.as_ref().map(|folder| Folder::remove(&folder.path))))?;
    if only_submits && let Some(folder) = &folder {
        return Ok(launchers::slurm::after_submission(wait_for(child, &awaited), folder, voice));
    }
    drop(command);
    let witness = Witness::start();

    let command = Stat::of(child.id()).map(|stat| stat.id).unwrap_or_default();
    let (events, inbox) = mpsc::channel();
    let (result_sender, result) = mpsc::channel();
    let coordinate = move || {
        let Some(folder) = folder else { return };
        if role == Role::FirstRank {
            crate::agent::unbind_thread();
        }
        let work =
            || Coordinator::new(folder, role, command, voice).in_default_place(settings.out.is_none()).run(&inbox);
        match panic::catch_unwind(panic::AssertUnwindSafe(work)) {
            Ok(exit) => drop(result_sender.send(exit)),
            Err(_) => (voice.notice)("an internal error has ended the watch; the job goes on"),
        }
        drop(result_sender);
        me.signal(DOORBELL);
    };
    if let Err(error) = thread::Builder::new().name("coordinator".into()).stack_size(8 << 20).spawn(coordinate) {
        (voice.notice)(&format!("cannot watch the job, which goes on: {error}"));
    }

    let own = Supervisor { child, witness, events: &events }.wait(&awaited);
    let _ = events.send(Event::CommandEnded(own));
    let mut deadline = Instant::now() + IDLE;
    loop {
        match result.try_recv() {
            Ok(exit) => return Ok(exit),
            Err(TryRecvError::Empty) if Instant::now() < deadline => {}
            Err(_) => return Ok(own),
        }
        if awaited.take(Duration::from_millis(100)).is_some_and(|signal| INTERRUPTS.contains(&signal)) {
            deadline = deadline.min(Instant::now() + LAST_WORDS);
        }
    }
}

pub(crate) fn own_program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find mpiscope's own program")
}

/// Returns the signals that this thread must now wait for. The command gets them as they were.
pub(crate) fn take_over_signals(command: &mut Command) -> SignalSet {
    let awaited = SignalSet::of(PASSED_ON.into_iter().chain([libc::SIGCHLD, DOORBELL]));
    Inherited::take_over(&awaited).hand_to(command);
    awaited
}

pub(crate) fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("cannot start `{}`", command.get_program().display()))
}

/// Passes signals on until the child ends, with no coordinator.
pub(crate) fn wait_for(child: Child, awaited: &SignalSet) -> Exit {
    let (events, _) = mpsc::channel();
    Supervisor { child, witness: Witness::start(), events: &events }.wait(awaited)
}

struct Supervisor<'a> {
    child: Child,
    witness: Witness,
    events: &'a Sender<Event>,
}

impl Supervisor<'_> {
    fn wait(mut self, awaited: &SignalSet) -> Exit {
        loop {
            // The lowest number comes first, so an interrupt is heard before the end that it caused.
            match awaited.take(IDLE) {
                Some(DOORBELL) => drop(self.events.send(Event::Doorbell)),
                Some(libc::SIGCHLD) | None => {}
                Some(signal) => {
                    self.pass_on(signal);
                    continue;
                }
            }
            if let Ok(Some(status)) = self.child.try_wait() {
                return status.into();
            }
        }
    }

    fn pass_on(&mut self, signal: i32) {
        let came = Instant::now();
        if INTERRUPTS.contains(&signal) {
            let (looked, wait) = mpsc::channel();
            let _ = self.events.send(Event::Interrupt { signal, looked });
            let _ = wait.recv_timeout(LOOK_BEFORE_SIGNAL);
        }
        thread::sleep(SIGNAL_SPREAD.saturating_sub(came.elapsed()));
        let went_to_group = self.witness.saw(signal);
        if went_to_group {
            // We may have got it both alone and with the group.
            SignalSet::of([signal]).take(Duration::ZERO);
        }
        let pid = self.child.id() as libc::pid_t;
        // SAFETY: no memory is passed, and the id stays the child's until we reap it.
        unsafe {
            if !went_to_group || libc::getpgid(pid) != libc::getpgrp() {
                libc::kill(pid, signal);
            }
        }
    }
}
