//! Lending the terminal to a debugger while the job's launcher lives on.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use libc::{SIGTSTP, SIGTTIN, SIGTTOU, STDIN_FILENO};

use crate::signals::{SignalSet, set_ignored};

const BACKGROUND_PAUSE: Duration = Duration::from_millis(100);

/// Whether standard input is a terminal that this process may read now.
fn is_in_foreground() -> bool {
    // SAFETY: no memory is passed.
    unsafe { libc::tcgetpgrp(STDIN_FILENO) == libc::getpgrp() }
}

pub fn is_at_hand() -> bool {
    is_in_foreground() && io::stdout().is_terminal()
}

/// Launchers read the terminal for rank 0, and would take what is typed for gdb. So the command
/// gets the terminal's input through a pipe, and only while no debugger has the terminal.
pub fn relay_input(command: &mut Command) -> io::Result<()> {
    if !io::stdin().is_terminal() {
        return Ok(());
    }
    let (mut terminal, (reader, mut writer)) = (File::from(io::stdin().as_fd().try_clone_to_owned()?), io::pipe()?);
    command.stdin(reader);
    let relay = move || -> io::Result<()> {
        // A read from the background then fails, and does not stop the job.
        SignalSet::of([SIGTTIN]).block();
        let mut typed = [0; 4096];
        loop {
            let mut input = libc::pollfd { fd: STDIN_FILENO, events: libc::POLLIN, revents: 0 };
            // SAFETY: the kernel writes only to the one entry. A read that waited here would take gdb's first line.
            unsafe { libc::poll(&mut input, 1, -1) };
            match terminal.read(&mut typed) {
                Ok(0) => return Ok(()),
                Ok(length) => writer.write_all(&typed[..length])?,
                Err(_) => std::thread::sleep(BACKGROUND_PAUSE),
            }
        }
    };
    std::thread::Builder::new().name("terminal".into()).spawn(relay).map(drop)
}

/// A process that has the terminal, so that Ctrl-C reaches it and not the job. Dropping it waits for
/// its end, and takes the terminal back.
pub struct Foreground(Child);

impl Foreground {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let take_over = || {
            claim_terminal();
            // No shell knows of it, so none could continue it.
            set_ignored(SIGTSTP, true);
            SignalSet::of([]).make_mask();
            Ok(())
        };
        // SAFETY: it only makes calls that are safe between fork and exec.
        unsafe { command.process_group(0).pre_exec(take_over) };
        command.spawn().map(Self).inspect_err(|_| claim_terminal())
    }

    /// Whether it has succeeded, once it has ended.
    pub fn outcome(&mut self) -> Option<bool> {
        self.0.try_wait().map_or(Some(false), |status| Some(status?.success()))
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        let _ = self.0.wait();
        claim_terminal();
    }
}

fn claim_terminal() {
    let earlier = SignalSet::of([SIGTTOU]).block();
    // SAFETY: no memory is passed.
    unsafe { libc::tcsetpgrp(STDIN_FILENO, libc::getpgrp()) };
    earlier.make_mask();
}
