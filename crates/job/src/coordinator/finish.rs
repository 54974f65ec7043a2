//! After the command has ended: the last reports, the last line and the exit status.

use std::sync::Arc;
use std::time::Duration;

use finding::{JobReport, Occasion, Ranks, Severity, counted};
use model::Job;
use record::Life;
use record::folder::{Entry, Finish, FolderKind};

use super::{Coordinator, Role};
use crate::observer::{STACKS_PATIENCE, is_noteworthy, is_over, is_running};
use crate::termination::GIVE_UP_AFTER;
use crate::{Exit, STATUS_CANNOT_START, STATUS_ERRORS_FOUND, STATUS_JOB_ENDED};

/// For other nodes' last words, and for ranks that follow their launcher out.
const STRAGGLERS: Duration = Duration::from_secs(3);
/// The launcher ends the other ranks only once it has seen the first one end.
const FIRST_RANKS_DELAY: Duration = Duration::from_millis(300);

impl Coordinator {
    pub(super) fn finish(mut self, own: Exit) -> Exit {
        self.observer.flush_local_node();
        let mut terminations = std::mem::take(&mut self.terminations);
        let was_ending = !terminations.is_empty();
        if was_ending {
            self.observer.wait_until(GIVE_UP_AFTER, |observer| {
                terminations.retain_mut(|termination| termination.advance(observer));
                terminations.is_empty()
            });
        }
        let is_a_rank = self.observer.local_node().is_some_and(|node| {
            node.ended.iter().any(|process| {
                (process.identity.pid, process.identity.start_ticks) == (self.command.pid, self.command.start_ticks)
            })
        });
        if let (Exit::Signal(signal), false, false) = (own, is_a_rank, was_ending) {
            if !self.has_got(signal) {
                (self.voice.notice)(&format!("the command was killed by {}", finding::signal_name(signal)));
            }
            self.report_interrupted(|| {});
        }
        if !self.observer.jobs.iter().all(|job| is_over(job)) {
            let patience = if self.role == Role::FirstRank && !was_ending { FIRST_RANKS_DELAY } else { STRAGGLERS };
            self.observer.wait_until(patience, |observer| observer.jobs.iter().all(|job| is_over(job)));
            self.observer.flush_local_node();
        }
        if self.observer.run.as_ref().is_some_and(|run| run.shelf().items().next().is_some()) {
            self.pass_on_notes();
            self.observer.flush_local_node();
        }
        self.pass_on_notes();
        for job in self.observer.jobs.clone() {
            self.check_disproof(&job);
            if is_running(&job) { self.leave_running(&job) } else { self.conclude(&job) }
        }
        self.sign_off(own)
    }

    fn has_got(&self, signal: i32) -> bool {
        self.interrupt.is_some_and(|(got, _)| got == signal)
    }

    fn leave_running(&mut self, job: &Arc<Job>) {
        let late = self.observer.look(std::slice::from_ref(job), STACKS_PATIENCE);
        // A node that died takes the launcher with it, long before it has missed three snapshots.
        self.observer.mark_silent(&late);
        let Some(now) = self.observer.job(&job.key) else { return };
        if !is_running(&now) {
            return self.conclude(&now);
        }
        if !self.observer.contents.reports.contains_key(&job.key) {
            let (stored, _) = self.observer.judge(&now, Some(job), Occasion::Live);
            self.publish(stored, true);
        }
        if self.role == Role::FirstRank {
            return;
        }
        let living = now.known().filter(|(_, process)| matches!(process.watch.life, Life::Alive | Life::Suspended));
        let living: Ranks = living.map(|(rank, _)| rank).collect();
        let (lives, folder) = (living.verb("lives", "live"), self.folder_for_shell());
        let living = if now.is_without_mpi() { "a process that it started".into() } else { living.to_string() };
        self.say_once(&format!(
            "the command has ended, but {living} {lives} on; `mpiscope stop {folder}` ends the job"
        ));
    }

    fn sign_off(mut self, own: Exit) -> Exit {
        let contents = &self.observer.contents;
        let is_idle = contents.reports.is_empty() && self.said.is_empty();
        let had_no_threads = is_idle && self.observer.seeks_races();
        // The process of a watcher may have gone on to start MPI, and be in another's care.
        if had_no_threads && self.observer.only_launch.is_none() {
            (self.voice.notice)(finding::NO_THREADS);
        } else if is_idle && !had_no_threads && self.interrupt.is_none() {
            self.note_missing(
                "nothing was recorded: no process of the command called MPI_Init in a shared MPI library (a statically \
                 linked one cannot be observed)".into(),
            );
        }
        let contents = &self.observer.contents;
        let reports = || contents.reports.values().map(|stored| &stored.report);
        let has_errors =
            reports().flat_map(|report| &report.findings).any(|finding| finding.severity == Severity::Error);
        let has_missed_ranks = contents.folder.kind() != FolderKind::Submitted
            && (contents.reports.is_empty() && !had_no_threads
                || contents.nodes.values().any(|node| !node.notes.is_empty())
                || contents.reports.values().any(|stored| stored.processes < stored.report.ranks.into()));
        let exit = match own {
            // A shell stops its loop on Ctrl-C only if its child died of it.
            Exit::Signal(signal) if self.has_got(signal) => own,
            _ if contents.reports.values().any(|stored| stored.ends_job) => Exit::Status(STATUS_JOB_ENDED),
            _ if has_errors => Exit::Status(STATUS_ERRORS_FOUND),
            // A check that saw nothing, or only a part, must not pass.
            Exit::Status(0) if self.observer.checks.is_some() && has_missed_ranks => Exit::Status(STATUS_CANNOT_START),
            _ => own,
        };
        let is_quiet = !reports().any(is_noteworthy);
        if !is_quiet {
            (self.voice.notice)(&format!("`mpiscope report --full {}` shows more", self.folder_for_shell()));
        } else if self.said.is_empty() && !contents.reports.is_empty() {
            let jobs =
                if contents.reports.len() > 1 { format!("{} jobs, ", contents.reports.len()) } else { String::new() };
            let extent = finding::extent(reports());
            let scope = if reports().any(JobReport::is_partly_covered) { " in the code that was covered" } else { "" };
            let found = if self.observer.checks.is_some() { "no error or warning" } else { "no hang or crash" };
            let notes = match reports().map(|report| report.findings.len() as u64).sum() {
                0 => String::new(),
                count => {
                    format!("; `mpiscope report --full {}` has {}", self.folder_for_shell(), counted(count, "note"))
                }
            };
            (self.voice.notice)(&format!("{found}{scope} ({jobs}{extent}){notes}"));
        }
        let has_trace = self.observer.is_traced() && !contents.reports.is_empty();
        if has_trace {
            let folder = self.folder_for_shell();
            (self.voice.notice)(&format!("`mpiscope profile {folder}` and `mpiscope view {folder}` show the trace"));
        }
        // A batch job may start more jobs.
        if contents.folder.kind() != FolderKind::Submitted {
            self.record(Entry::Finished(Finish { status: exit.status().into(), processes: contents.processes_seen() }));
        }
        if self.is_default_place && !has_trace && is_quiet && exit == Exit::Status(0) {
            let _ = self.observer.contents.folder.mark_clean();
        }
        exit
    }
}
