//! Ranks that are held for a debugger, and `--on-hang debug`.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use finding::{JobReport, Ranks};
use model::{Job, Rank};
use record::Life;

use super::{Coordinator, Role};
use crate::OnHang;
use crate::debugging::terminal::{self, Foreground};
use crate::debugging::{Target, has_gdb, held_ranks};
use crate::observer::STACKS_PATIENCE;

#[derive(Default)]
pub struct Debugging {
    told_held: BTreeSet<Rank>,
    /// The rank for which the user has last been given a command.
    offered: Option<Rank>,
    /// `--on-hang debug` has had its turn, and the job is treated as under `auto`.
    is_over: bool,
}

/// A gdb that the coordinator has started.
pub struct Session {
    job: String,
    gdb: Foreground,
}

/// Such a job's waits are the user's doing.
pub fn is_with_debugger(job: &Job) -> bool {
    let mut watches = job.processes().map(|process| &process.watch).filter(|watch| watch.life != Life::Silent);
    watches.any(|watch| watch.hold.is_some() || watch.debugger.is_some())
}

impl Coordinator {
    fn debugging(&mut self, job: &str) -> &mut Debugging {
        &mut self.memories.entry(job.to_owned()).or_default().debugging
    }

    pub(super) fn on_hang_of(&mut self, job: &Job) -> OnHang {
        if self.debugging(&job.key).is_over { OnHang::Auto } else { self.on_hang }
    }

    pub(super) fn has_session_on(&self, job: &Job) -> bool {
        self.session.as_ref().is_some_and(|session| session.job == job.key)
    }

    pub(super) fn follow_session(&mut self) {
        let Some(has_succeeded) = self.session.as_mut().and_then(|session| session.gdb.outcome()) else { return };
        let Some(Session { job, .. }) = self.session.take() else { return };
        if has_succeeded {
            let memory = self.memories.entry(job).or_default();
            memory.debugging.is_over = true;
            memory.hangs.look_again();
        }
    }

    pub(super) fn tell_held_ranks(&mut self, job: &Arc<Job>) {
        let told = &mut self.debugging(&job.key).told_held;
        let new: Ranks = held_ranks(job).filter(|&rank| told.insert(rank)).collect();
        let Some(&first) = new.first() else { return };
        self.observer.look(std::slice::from_ref(job), STACKS_PATIENCE);
        let Some(job) = self.observer.job(&job.key) else { return };
        let report = self.observer.judge_so_far(&job);
        let Some(target) = Target::of(&self.observer, &job, first, &report) else { return };
        let others: Ranks = new.iter().copied().skip(1).collect();
        let others =
            if others.is_empty() { String::new() } else { format!("; {others} {} held too", others.verb("is", "are")) };
        (self.voice.notice)(&format!("{}{others}", target.description));
        self.offer_debugger(&target, &job.key);
    }

    /// For a job that hangs, whose report has been shown.
    pub(super) fn debug_culprit(&mut self, job: &Job, report: &JobReport) {
        let mut ranks = report.verdict.culprit_ranks.iter().copied().chain(job.all_ranks());
        let Some(target) = ranks.find_map(|rank| Target::of(&self.observer, job, rank, report)) else { return };
        self.offer_debugger(&target, &job.key);
    }

    /// Whether `--on-hang debug` has something new to do about this report.
    pub(super) fn wants_debugger(&mut self, job: &Job, report: &JobReport) -> bool {
        let culprit = report.verdict.culprit_ranks.first().copied().unwrap_or(0);
        self.on_hang_of(job) == OnHang::Debug && self.debugging(&job.key).offered.replace(culprit) != Some(culprit)
    }

    fn offer_debugger(&mut self, target: &Target, job: &str) {
        let can_start = self.on_hang == OnHang::Debug && self.role == Role::Wrapper && self.session.is_none();
        if can_start && target.is_here() && terminal::is_at_hand() && has_gdb() {
            let words = target.words();
            match Foreground::start(Command::new(&words[0]).args(&words[1..])) {
                Ok(gdb) => return self.session = Some(Session { job: job.to_owned(), gdb }),
                Err(error) => (self.voice.notice)(&format!("cannot start the debugger: {error}")),
            }
        }
        let install = if target.is_here() && !has_gdb() { ", once gdb is installed" } else { "" };
        (self.voice.notice)(&format!(
            "the job waits; `mpiscope stop {}` ends it. This puts gdb on rank {}{}{install}:\n  {}",
            self.folder_for_shell(),
            target.rank,
            target.caveat(),
            target.command_line(&[])
        ));
    }
}
