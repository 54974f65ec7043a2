use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use record::mailbox::Mailbox;
use record::{Ending, Frame, Stacks, ThreadStack};
use symbols::Symbolizer;
use tempfile::{NamedTempFile, TempDir};

pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

static HOST_LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    run(Command::new(env!("CARGO")).args(["build", "--quiet", "--example", "host", "--target-dir"]).arg(target));
    target.join("debug/examples/libhost.so")
});

pub fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Tries until there is a result, and fails the test if none ever comes.
#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

pub struct Program {
    command: Vec<OsString>,
    folder: TempDir,
}

impl Program {
    pub fn c(source: &str, flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let program = folder.path().join("program");
        let mut compiler = Command::new("cc");
        compiler.args(["-w", "-pthread"]).args(flags.split(' ')).arg(Path::new(PROGRAMS).join(source));
        run(compiler.arg(&*HOST_LIBRARY).arg("-ldl").arg("-o").arg(&program));
        Self { command: vec![program.into()], folder }
    }

    /// `PYTHON` chooses another interpreter.
    pub fn python(script: &str) -> Self {
        let interpreter = env::var_os("PYTHON").unwrap_or("/usr/bin/python3".into());
        Self { command: vec![interpreter, script.into()], folder: TempDir::new().unwrap() }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).args(arguments).current_dir(PROGRAMS).env("HOST_LIBRARY", &*HOST_LIBRARY);
        command
    }

    /// Its status and output when it does not start the observer.
    pub fn unobserved(&self, arguments: &[&str]) -> (ExitStatus, String) {
        let output = self.command(arguments).output().unwrap();
        (output.status, String::from_utf8(output.stdout).unwrap())
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        let file = NamedTempFile::new_in(&self.folder).unwrap();
        file.as_file().set_len(size_of::<Mailbox>() as u64).unwrap();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the file has a mailbox's size, all zeros are an empty one, and it is never unmapped.
        let mailbox = unsafe {
            &*libc::mmap(ptr::null_mut(), size_of::<Mailbox>(), access, libc::MAP_SHARED, file.as_raw_fd(), 0).cast()
        };
        let mut command = self.command(arguments);
        command.env("MAILBOX", file.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Running { output: BufReader::new(child.stdout.take().unwrap()), child, mailbox, _file: file }
    }
}

pub struct Running {
    pub child: Child,
    output: BufReader<ChildStdout>,
    pub mailbox: &'static Mailbox,
    _file: NamedTempFile,
}

pub struct Ended {
    pub status: ExitStatus,
    pub output: String,
    pub ending: Option<Ending>,
}

impl Running {
    pub fn ready(mut self) -> Self {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        self
    }

    pub fn look(&self) -> Stacks {
        self.look_patiently(Duration::ZERO)
    }

    pub fn look_patiently(&self, patience: Duration) -> Stacks {
        let ticket = self.mailbox.ask(patience);
        eventually(|| (self.mailbox.answered.load(Ordering::Acquire) == ticket).then_some(()));
        self.mailbox.stacks.read().unwrap()
    }

    /// Threads take a while to get to where they stay.
    #[track_caller]
    pub fn look_until(&self, has_settled: impl Fn(&Stacks) -> bool) -> Stacks {
        eventually(|| Some(self.look()).filter(&has_settled))
    }

    /// Closes its input, and waits for its end.
    pub fn finish(mut self) -> Ended {
        self.child.stdin = None;
        let status = eventually(|| self.child.try_wait().unwrap());
        let mut output = String::new();
        self.output.read_to_string(&mut output).unwrap();
        Ended { status, output, ending: self.mailbox.ending.read() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn thread<'a>(stacks: &'a Stacks, name: &str) -> &'a ThreadStack {
    stacks.threads.iter().find(|thread| thread.name == name).unwrap_or_else(|| panic!("no {name} in {stacks:#?}"))
}

/// The C program's own functions on the stack, innermost first, with spaces between.
pub fn own_functions(stacks: &Stacks, thread: &ThreadStack) -> String {
    let symbolizer = Symbolizer::default();
    let is_own = |frame: &&Frame| matches!(frame, Frame::Native { module, .. } if stacks.modules[*module as usize].file_name() == "program");
    let names =
        thread.frames.iter().filter(is_own).filter_map(|frame| symbolizer.name(&stacks.modules, frame).function);
    names.filter(|name| name != "_start").collect::<Vec<_>>().join(" ")
}
