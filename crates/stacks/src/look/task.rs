//! What procfs says about the threads of this process, or of another.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;

use libc::{c_int, c_long};

use crate::unwind::{Registers, Value};
use crate::{arch, emulator};

/// The main thread first.
pub fn all() -> Vec<u32> {
    let mut all = all_in("self");
    // qemu starts one thread of its own before the program runs.
    if emulator::is_present() && all.len() > 1 {
        all.remove(1);
    }
    all
}

/// `process` is a name in `/proc`.
pub fn all_in(process: impl Display) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The tracer that a `status` file names.
pub fn tracer_in(status: &[u8]) -> Option<u32> {
    let field = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"TracerPid:\t"))?;
    str::from_utf8(field).ok()?.parse().ok().filter(|&tracer| tracer != 0)
}

/// Whether the main thread has ended, and all others but the caller. It opens no descriptor.
pub fn caller_is_last() -> bool {
    // The folder has two links of its own. The main thread stays in it, but loses its executable.
    fs::metadata("/proc/self/task").is_ok_and(|tasks| tasks.nlink() == 4) && fs::read_link("/proc/self/exe").is_err()
}

pub fn is_alive(tid: u32) -> bool {
    // SAFETY: signal 0 is not sent.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid, 0) == 0 }
}

pub struct Status {
    pub name: String,
    pub is_running: bool,
    blocked_signals: u64,
}

impl Status {
    /// `None` for a thread that has ended.
    pub fn of(tid: u32) -> Option<Self> {
        Self::in_process("self", tid)
    }

    pub fn in_process(process: impl Display, tid: u32) -> Option<Self> {
        let text = fs::read(format!("/proc/{process}/task/{tid}/status")).ok()?;
        let text = String::from_utf8_lossy(&text);
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"));
        let state = field("State").filter(|state| !state.starts_with(['Z', 'X']))?;
        Some(Self {
            name: field("Name")?.to_owned(),
            is_running: state.starts_with('R'),
            blocked_signals: field("SigBlk").and_then(|mask| u64::from_str_radix(mask, 16).ok()).unwrap_or(u64::MAX),
        })
    }

    pub fn blocks(&self, signal: c_int) -> bool {
        self.blocked_signals >> (signal - 1) & 1 == 1
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Running,
    Blocked(Blocked),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Blocked {
    /// -1 outside a system call, as in a page fault.
    pub call: c_long,
    pub arguments: [usize; 2],
    pub sp: usize,
    pub pc: usize,
}

impl Blocked {
    pub fn registers(&self) -> Registers {
        Registers::at(self.pc).with(arch::SP, Value::Known(self.sp))
    }
}

impl Activity {
    /// `None` if the thread has ended or the kernel will not tell. It does not allocate.
    pub fn of(tid: u32) -> Option<Self> {
        Self::in_process("self", tid)
    }

    pub fn in_process(process: impl Display, tid: u32) -> Option<Self> {
        let (mut path, mut line) = ([0; 48], [0; 256]);
        write!(&mut path[..], "/proc/{process}/task/{tid}/syscall").ok()?;
        let length = File::open(str::from_utf8(&path).ok()?.trim_end_matches('\0')).ok()?.read(&mut line).ok()?;
        let mut fields = str::from_utf8(&line[..length]).ok()?.split_ascii_whitespace();
        let call = match fields.next()? {
            "running" => return Some(Self::Running),
            _ if emulator::is_present() => return None,
            number => number.parse().ok()?,
        };
        let mut words = fields.filter_map(|field| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok());
        let (pc, sp) = (words.next_back()? as usize, words.next_back()? as usize);
        let arguments = [(); 2].map(|()| words.next().unwrap_or(0) as usize);
        Some(Self::Blocked(Blocked { call, arguments, sp, pc }))
    }
}
