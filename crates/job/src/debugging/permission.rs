//! Why the kernel refuses ptrace, and what to do about it.

use std::io;

use anyhow::{Result, bail};

const YAMA_LEVEL: &str = "/proc/sys/kernel/yama/ptrace_scope";

#[derive(Clone, Copy)]
pub enum Asker {
    /// The rank has been asked to admit it.
    Admitted,
    Stranger,
}

/// `None` without Yama.
fn yama_level() -> Option<u8> {
    std::fs::read_to_string(YAMA_LEVEL).ok()?.trim().parse().ok()
}

/// Fails where no debugger could ever attach, so that no rank is asked in vain.
pub fn check_in_advance() -> Result<()> {
    match yama_level() {
        level @ Some(3..) => bail!("cannot debug: {}", explain(level, Asker::Admitted)),
        _ => Ok(()),
    }
}

pub fn refusal(error: &io::Error, asker: Asker) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => explain(yama_level(), asker).into(),
        io::ErrorKind::NotFound => "it has ended".into(),
        _ => error.to_string(),
    }
}

fn explain(level: Option<u8>, asker: Asker) -> &'static str {
    match (level, asker) {
        (Some(3..), _) => {
            "this system forbids ptrace to everyone until it restarts (kernel.yama.ptrace_scope is 3). Under \
             `mpiscope run`, `mpiscope status --full` shows all stacks without it; `ulimit -c unlimited` gets a core file"
        }
        (Some(2), _) => {
            "this system allows ptrace only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope is 2). An administrator can \
             run `gdb -p PID`, or `sysctl kernel.yama.ptrace_scope=1`. Under `mpiscope run`, `mpiscope status --full` \
             shows all stacks without ptrace"
        }
        (Some(1), Asker::Stranger) => {
            "this system lets a process be traced only by its ancestors or with its consent (kernel.yama.ptrace_scope \
             is 1). Start the job under `mpiscope run`, where `status` and `debug` work at this level; or run this \
             command with sudo"
        }
        (Some(1), Asker::Admitted) => {
            "it has not admitted the debugger, as kernel.yama.ptrace_scope 1 demands. A stopped rank cannot: continue \
             it with `kill -CONT`, or run `gdb -p PID` with sudo"
        }
        _ => {
            "the kernel refuses ptrace: the process is another user's or has changed its privileges, or a security \
             policy or a container forbids it (Docker has `--cap-add SYS_PTRACE`)"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_level_has_its_own_advice() {
        assert!(explain(Some(1), Asker::Stranger).contains("Start the job under `mpiscope run`"));
        assert!(explain(Some(1), Asker::Admitted).contains("kill -CONT"));
        for asker in [Asker::Admitted, Asker::Stranger] {
            assert!(explain(Some(2), asker).contains("ptrace_scope is 2"));
            assert!(explain(Some(3), asker).contains("ptrace_scope is 3"));
            assert!([None, Some(0)].into_iter().all(|level| !explain(level, asker).contains("yama")));
        }
    }
}
