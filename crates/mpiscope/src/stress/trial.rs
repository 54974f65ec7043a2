//! One run of the command. Each is an mpiscope of its own, since a process can supervise only one.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use finding::{RunReport, Severity};
use job::{Exit, RankChoices, Visit, places};
use record::choices::{Kind, Schedule, SiteKey, Staging, Token};
use record::folder::Folder;

pub struct Bench {
    pub out: Option<PathBuf>,
    pub stall: Duration,
    pub variables: crate::vars::Flags,
    pub command: Vec<OsString>,
}

pub struct Trial {
    pub schedule: Schedule,
    pub status: u8,
    pub visit: Visit,
    pub report: RunReport,
    pub ranks: Vec<RankChoices>,
    /// What the schedule came to in this run.
    perturbations: BTreeSet<(Kind, u32, SiteKey)>,
    output: Output,
}

/// Standard output and standard error.
struct Output([File; 2]);

impl Output {
    fn show(&self) {
        let streams: [&mut dyn io::Write; 2] = [&mut io::stdout(), &mut io::stderr()];
        for (mut file, stream) in self.0.iter().zip(streams) {
            let _ = file.rewind().and_then(|()| io::copy(&mut file, stream)).and_then(|_| stream.flush());
        }
    }
}

/// A file is read from its start by every run. A pipe or a terminal would serve only the first.
fn input() -> Stdio {
    let file = io::stdin().as_fd().try_clone_to_owned().map(File::from).ok();
    let file = file.filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file()));
    file.filter(|mut file| file.rewind().is_ok()).map_or_else(Stdio::null, Stdio::from)
}

impl Bench {
    pub fn survey(&self) -> Result<Trial> {
        self.run("check", Schedule::default())
    }

    pub fn perturb(&self, schedule: Schedule) -> Result<Trial> {
        self.run("run", schedule)
    }

    fn run(&self, verb: &str, schedule: Schedule) -> Result<Trial> {
        let file = || tempfile::tempfile().context("cannot make a file for the command's output");
        let (output, staging) = (Output([file()?, file()?]), Staging { schedule, patience: None });
        let mut command = Command::new(std::env::current_exe().context("cannot find mpiscope's own program")?);
        command.args([verb, "--on-hang=kill", &format!("--staging={staging}")]);
        command.arg(format!("--stall={}ns", self.stall.as_nanos()));
        command.args(self.out.iter().map(|out| OsString::from_iter(["--out=".as_ref(), out.as_os_str()])));
        command.args(self.variables.words()).arg("--").args(&self.command);
        command.stdin(input()).stdout(output.0[0].try_clone()?).stderr(output.0[1].try_clone()?);
        // SAFETY: the call is safe after `fork`. It ends the job if a signal ends this process alone.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
                Ok(())
            })
        };
        let mut child = command.spawn().context("cannot start a run")?;
        let status = Exit::from(child.wait()?).status();
        let Some(attempt) = places::attempt_by(self.out.as_deref(), child.id()) else {
            output.show();
            bail!("the command was not recorded");
        };
        let visit = Visit::open(attempt)?;
        let (report, ranks) = (visit.report(), visit.choices());
        let mut perturbations = BTreeSet::new();
        for rank in &ranks {
            perturbations.extend(rank.log.tokens().filter_map(|token| match token {
                Token::Perturbed(kind, site) => Some((kind, rank.place.rank, site)),
                _ => None,
            }));
        }
        Ok(Trial { schedule: staging.schedule, status, visit, report, ranks, perturbations, output })
    }
}

impl Trial {
    pub fn show_output(&self) {
        self.output.show();
    }

    pub fn discard(self) {
        let _ = Folder::remove(&self.visit.folder().path);
    }

    /// A launcher's status for one failure may vary, so findings come first.
    pub fn fails_like(&self, other: &Self) -> bool {
        let codes = |trial: &Self| -> BTreeSet<String> {
            let findings = trial.report.all_findings();
            findings.filter(|it| it.severity == Severity::Error || it.tells_fate).map(|it| it.code.clone()).collect()
        };
        let (ours, theirs) = (codes(self), codes(other));
        self.status != 0 && (!ours.is_disjoint(&theirs) || ours == theirs && self.status == other.status)
    }

    pub fn perturbed_kinds(&self) -> Vec<Kind> {
        Kind::ALL.into_iter().filter(|&kind| self.perturbed(|it| it == kind).next().is_some()).collect()
    }

    /// Ranks and their sites.
    pub fn perturbed(&self, is_wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = (u32, SiteKey)> {
        self.perturbations.iter().filter(move |(kind, ..)| is_wanted(*kind)).map(|&(_, rank, site)| (rank, site))
    }

    pub fn perturbed_sites(&self, is_wanted: impl Fn(Kind) -> bool) -> BTreeSet<SiteKey> {
        self.perturbed(is_wanted).map(|(_, site)| site).collect()
    }
}
