//! Processes of this node, named so that a reused id is never taken for the original.

use std::{fs, io};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    pub start_ticks: u64,
}

/// From `/proc/PID/stat`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stat {
    pub id: ProcessId,
    /// The first 15 bytes of the program's file name.
    pub name: String,
    pub state: char,
    pub parent: u32,
    pub threads: u32,
}

impl Stat {
    pub fn of(pid: u32) -> io::Result<Self> {
        // The main thread's file says the same. It costs no sum over threads, and qemu-user does not forge it.
        let text = fs::read(format!("/proc/{pid}/task/{pid}/stat"))?;
        Self::parse(pid, &String::from_utf8_lossy(&text)).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    fn parse(pid: u32, text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let field = |number: usize| rest.split_ascii_whitespace().nth(number - 3);
        Some(Self {
            id: ProcessId { pid, start_ticks: field(22)?.parse().ok()? },
            name: name.to_owned(),
            state: field(3)?.chars().next()?,
            parent: field(4)?.parse().ok()?,
            threads: field(20)?.parse().ok()?,
        })
    }

    /// Every process of this node.
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?).ok()).collect()
    }

    pub fn is_suspended(&self) -> bool {
        matches!(self.state, 'T' | 't')
    }

    /// A process whose main thread alone has left also shows as a zombie.
    fn has_exited(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }
}

impl ProcessId {
    pub fn current() -> io::Result<Self> {
        Ok(Stat::of(std::process::id())?.id)
    }

    /// `None` once it has exited.
    pub fn stat(self) -> Option<Stat> {
        Stat::of(self.pid).ok().filter(|stat| stat.id == self && !stat.has_exited())
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some()
    }

    /// Does nothing if the process has gone.
    pub fn signal(self, signal: i32) {
        if self.is_alive() {
            // SAFETY: no memory is passed. `/proc` lists the id, so it names one process, not a group.
            unsafe { libc::kill(self.pid as libc::pid_t, signal) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_spaces_and_brackets() {
        let stat = Stat::parse(7, "7 (a) b (c) T 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 991 0").unwrap();
        assert_eq!((stat.name.as_str(), stat.parent, stat.threads, stat.id.start_ticks), ("a) b (c", 3, 2, 991));
        assert!(stat.is_suspended());
    }

    #[test]
    fn a_reused_id_is_another_process() {
        let me = ProcessId::current().unwrap();
        assert!(me.is_alive());
        assert!(!ProcessId { start_ticks: me.start_ticks + 1, ..me }.is_alive());
    }
}
