//! The child process in which the probe questions an MPI library. The library may crash it or hang it.

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use record::variables::{ANSWER_FILE, Catalog, INQUIRY_FILE, Inquiry, load, store};
use serde::de::DeserializeOwned;

use super::library::Library;
use crate::demo::PERMISSIONS;
use crate::run::PROBE;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);
const LAST_LINES: usize = 12;

pub struct Outcome<T> {
    /// The last that it stored.
    pub answer: Option<Result<T, String>>,
    /// Such as "crashes with SIGSEGV".
    pub end: String,
    /// The end of its output.
    pub last_words: String,
}

pub fn catalog(library: &Library, after_init: bool) -> Result<Catalog> {
    let Outcome { answer, end, last_words } = ask(library, &Inquiry::List { after_init })?;
    let answer = answer.unwrap_or_else(|| Err(format!("the process that loads it {end}\n{last_words}")));
    answer.map_err(|reason| anyhow!("cannot question {}: {}", library.path.display(), reason.trim_end()))
}

pub fn ask<T: DeserializeOwned>(library: &Library, inquiry: &Inquiry) -> Result<Outcome<T>> {
    let folder =
        tempfile::Builder::new().prefix("mpiscope-vars-").tempdir().context("cannot make a temporary folder")?;
    store(&folder.path().join(INQUIRY_FILE), inquiry)?;
    let log = folder.path().join("output");
    let output = File::create(&log)?;
    let users = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let users = std::env::split_paths(&users).filter(|folder| !folder.as_os_str().is_empty());
    let own = library.folders.iter().cloned();

    let mut command = Command::new(std::env::current_exe()?);
    command.arg("inquire").args([&library.path, folder.path()]).process_group(0);
    command.env("LD_PRELOAD", PROBE.unpack(None)?).env("LD_LIBRARY_PATH", std::env::join_paths(own.chain(users))?);
    // The settings among them would show as the variables' values.
    command.envs(PERMISSIONS.into_iter().filter(|(name, _)| !name.contains("_MCA_")));
    // What a crashed library leaves behind then goes with the folder.
    command.env("TMPDIR", folder.path()).env_remove(record::node::RUN_VARIABLE);
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?;
    let began = Instant::now();
    let end = loop {
        match child.try_wait()? {
            Some(status) => match status.signal() {
                Some(signal) => break format!("crashes with {}", finding::signal_name(signal)),
                None => break format!("exits with status {}", status.code().unwrap_or_default()),
            },
            None if began.elapsed() < TIME_LIMIT => std::thread::sleep(POLL),
            None => {
                // SAFETY: no memory is passed, and the group's id stays the child's until it is reaped.
                unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
                child.wait()?;
                break format!("hangs for {} s", TIME_LIMIT.as_secs());
            }
        }
    };
    let said = String::from_utf8_lossy(&fs::read(log)?).lines().map(finding::printable).collect::<Vec<_>>();
    let last_words = said[said.len().saturating_sub(LAST_LINES)..].join("\n");
    Ok(Outcome { answer: load(&folder.path().join(ANSWER_FILE)), end, last_words })
}

/// The child's side: `mpiscope inquire`.
pub fn inquire(library: &Path, folder: &Path) -> Result<()> {
    let path = CString::new(library.as_os_str().as_bytes())?;
    let folder = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: the names are C strings and the limit outlives its call. The probe defines the function so.
    unsafe {
        // A crash is an answer here.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        // First, as the probe hides the names that its MPI lacks.
        let function = libc::dlsym(libc::RTLD_DEFAULT, c"mpiscope_inquire".as_ptr());
        ensure!(!function.is_null(), "the probe is not loaded");
        if libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            bail!("{}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
        std::mem::transmute::<*mut libc::c_void, extern "C" fn(*const libc::c_char)>(function)(folder.as_ptr());
    }
    Ok(())
}
