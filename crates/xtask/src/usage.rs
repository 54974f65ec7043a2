//! The processor time of a command and of all that it starts.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::job;

/// Only a process that is stuck outlives its command by this much.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Usage {
    pub stdout: String,
    /// In seconds, of user and system together.
    pub cpu: f64,
    pub wall: f64,
}

/// Fails unless the command succeeds. No other child may be running.
pub fn of(command: &mut Command) -> Result<Usage> {
    // SAFETY: no memory is passed. Orphans, such as mpiscope's agent, then become this process's to count.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
    let (before, start) = (cpu_of_children(), Instant::now());
    let stdout = job::stdout_of(command)?;
    let wall = start.elapsed();
    // SAFETY: the status may be null.
    while unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } >= 0
        && start.elapsed() < wall + LONGEST_WAIT
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(Usage { stdout, cpu: cpu_of_children() - before, wall: wall.as_secs_f64() })
}

fn cpu_of_children() -> f64 {
    // SAFETY: zeroes are a valid `rusage`, and the call writes to nothing else.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}
