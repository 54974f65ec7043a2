//! A run seen from another process: `report`, `status` and `stop`.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use finding::{JobReport, Occasion, RunReport};
use model::Job;
use record::folder::{Folder, FolderKind, Manifest, Request, StoredReport};
use record::node::{self, ProcessId};
use timeline::Trace;

use crate::observer::{Observer, STACKS_PATIENCE, is_gone, is_running, last_occasion};
use crate::pack::PACKED_EARLY;
use crate::signals::DOORBELL;
use crate::termination::{GIVE_UP_AFTER, Termination};

/// After this, a coordinator that has not taken up a request counts as gone.
const COORDINATOR_PATIENCE: Duration = Duration::from_secs(8);
const NO_LINES_IN_A_COPY: &str = "this is a copy or another user's run, so the program was not read for names and lines: \
                                  if the run is your own, pass --trust";

pub struct Visit {
    pub(crate) observer: Observer,
    /// The running jobs before the latest look.
    earlier: Vec<Arc<Job>>,
}

/// A job that is running, for the user to choose from.
pub struct LiveJob {
    /// Its place among the run's jobs, from 1.
    pub number: usize,
    pub program: String,
    /// `None` without MPI.
    pub ranks: Option<usize>,
    pub(crate) key: String,
}

impl Visit {
    pub fn open(attempt: PathBuf) -> Result<Self> {
        Ok(Self::of(Observer::new(Folder::open(attempt)?)))
    }

    /// Takes the folders of nodes that shared no file system as one. Each choice lists attempts,
    /// oldest first; the newest run that all of them have is opened.
    pub fn open_together(choices: &[Vec<PathBuf>]) -> Result<Self> {
        let open = |attempts: &Vec<PathBuf>| attempts.iter().rev().cloned().map(Folder::open).collect();
        let choices: Vec<Vec<Folder>> = choices.iter().map(open).collect::<io::Result<_>>()?;
        let of_run =
            |id| choices.iter().map(|folders| folders.iter().find(|folder| folder.id() == Some(id)).cloned()).collect();
        let mut folders: Vec<Folder> = choices
            .iter()
            .flatten()
            .filter_map(Folder::id)
            .find_map(of_run)
            .context("these folders hold no run in common")?;
        let main = folders.iter().position(|folder| folder.kind() != FolderKind::Part).unwrap_or(0);
        let mut observer = Observer::new(folders.remove(main));
        observer.contents.parts = folders;
        Ok(Self::of(observer))
    }

    fn of(mut observer: Observer) -> Self {
        // Parts are copies, but only the run's own nodes know its id.
        let is_own = observer.contents.folders().any(Folder::is_own);
        observer.set_opens_files(is_own);
        let mut visit = Self { observer, earlier: Vec::new() };
        visit.update();
        visit
    }

    /// The user vouches for a copy. An archive has no need of files.
    pub fn trust(&mut self) {
        self.observer.set_opens_files(!self.folder().is_packed());
    }

    /// Brings the picture up to this moment, with fresh stacks.
    pub fn update(&mut self) {
        let observer = &mut self.observer;
        if observer.contents.folder.is_packed() {
            // Its nodes are not silent, however long nothing is heard of them.
            observer.jobs.is_empty().then(|| observer.refresh());
            return;
        }
        observer.flush_local_node();
        // With no segment left here, this node's ranks are not coming back: it was restarted.
        let has_segments = observer.run.as_ref().is_some_and(|run| run.shelf().items().next().is_some());
        if !has_segments {
            observer.refresh();
            observer.mark_silent(&[node::name().to_owned()]);
        }
        self.earlier = self.observer.running_jobs();
        let late = self.observer.look(&self.earlier, STACKS_PATIENCE);
        self.observer.mark_silent(&late);
    }

    pub fn folder(&self) -> &Folder {
        &self.observer.contents.folder
    }

    /// mpiscope's exit status, once the run is over.
    pub fn exit_status(&self) -> Option<i32> {
        self.observer.contents.finish.map(|finish| finish.status)
    }

    /// The coordinator, if it was started on this node.
    fn local_coordinator(&self) -> Option<ProcessId> {
        self.folder().manifest.as_ref().and_then(local_coordinator)
    }

    /// Whether `mpiscope run` is still at work. On another node, it is taken to be while ranks run.
    pub fn is_watched(&self) -> bool {
        let by_process = self.local_coordinator().map(ProcessId::is_alive);
        self.exit_status().is_none()
            && self.observer.run.is_some()
            && self.folder().kind() != FolderKind::Part
            && by_process.unwrap_or(!self.live_jobs().is_empty())
    }

    pub fn live_jobs(&self) -> Vec<LiveJob> {
        let describe = |(number, job): (usize, &Arc<Job>)| {
            let executable = job.processes().next().map_or("", |process| &process.identity.executable);
            let program = executable.rsplit('/').next().unwrap_or_default().to_owned();
            LiveJob { number, program, ranks: (!job.is_without_mpi()).then_some(job.ranks.len()), key: job.key.clone() }
        };
        (1..).zip(&self.observer.jobs).filter(|(_, job)| self.observer.still_runs(job)).map(describe).collect()
    }

    pub(crate) fn judge_running(&self, job: &Job, occasion: Occasion) -> StoredReport {
        let earlier = self.earlier.iter().find(|earlier| earlier.key == job.key);
        self.observer.judge(job, earlier.map(|earlier| &**earlier), occasion).0
    }

    /// What a running job is doing now.
    pub fn live_report(&self, job: &LiveJob) -> JobReport {
        self.observer.job(&job.key).map(|job| self.judge_running(&job, Occasion::Live).report).unwrap_or_default()
    }

    pub fn is_traced(&self) -> bool {
        self.observer.is_traced()
    }

    pub fn seeks_races(&self) -> bool {
        self.observer.seeks_races()
    }

    pub fn calls_by_job(&self) -> Vec<u64> {
        self.observer.jobs.iter().map(|job| job.calls()).collect()
    }

    /// A job's trace as of the last update, by its number from 1. The nodes' clocks are not aligned yet.
    pub fn trace(&self, number: usize) -> Result<Trace> {
        let observer = &self.observer;
        let job =
            number.checked_sub(1).and_then(|index| observer.jobs.get(index)).context("the job is not in the run")?;
        // A trace keeps a file of each node open.
        crate::agent::raise_limit(libc::RLIMIT_NOFILE);
        let report = self.stored_reports().into_iter().find(|stored| stored.job == job.key).unwrap_or_default().report;
        let (paths, is_live) = (observer.site_paths(job), observer.still_runs(job));
        let mut trace = Trace::open(timeline::Source { contents: &observer.contents, job, report, paths, is_live });
        trace.notices.extend((self.folder().is_packed() && is_running(job)).then(|| PACKED_EARLY.into()));
        Ok(trace)
    }

    /// The latest word on each job, in the order in which they started.
    pub(crate) fn stored_reports(&self) -> Vec<StoredReport> {
        let (contents, is_watched) = (&self.observer.contents, self.is_watched());
        let mut reports = contents.reports.clone();
        if !contents.parts.is_empty() {
            // They were made without the other nodes.
            reports.retain(|key, stored| {
                self.observer.job(key).is_some_and(|job| job.processes().count() as u64 <= stored.processes)
            });
        }
        for job in &self.observer.jobs {
            if self.folder().is_packed() && reports.contains_key(&job.key) {
                continue;
            } else if is_running(job) {
                // Without a coordinator, nobody withdraws a suspicion that no longer holds.
                let stands = |stored: &StoredReport| is_watched || stored.report.occasion == Occasion::Interrupted;
                let is_current = |stored: &StoredReport| stored.observations >= job.observations();
                if !reports.get(&job.key).is_some_and(|stored| stands(stored) && is_current(stored)) {
                    reports.insert(job.key.clone(), self.judge_running(job, Occasion::Live));
                }
            } else if !reports.contains_key(&job.key) || !self.observer.is_concluded(job) {
                reports.insert(job.key.clone(), self.observer.judge(job, None, last_occasion(job)).0);
            } else if let Some(amended) =
                self.observer.opens_files().then(|| self.observer.with_late_races(job)).flatten()
            {
                reports.insert(job.key.clone(), amended);
            }
        }
        let mut reports: Vec<StoredReport> = reports.into_values().collect();
        reports.sort_by_key(|stored| stored.started);
        reports
    }

    /// What the run lacks, a sentence each.
    pub(crate) fn missing(&self, reports: &[StoredReport]) -> BTreeSet<String> {
        let (contents, is_watched) = (&self.observer.contents, self.is_watched());
        let mut missing = contents.missing.clone();
        let is_judged_here = |stored: &StoredReport| {
            contents.reports.get(&stored.job).is_none_or(|kept| kept.report.calls != stored.report.calls)
        };
        if !self.observer.opens_files() && reports.iter().any(is_judged_here) {
            missing.insert(NO_LINES_IN_A_COPY.into());
        }
        missing.extend(contents.nodes.values().flat_map(|node| node.notes.iter().cloned()));
        missing.extend(contents.damage(!is_watched && self.live_jobs().is_empty()));
        let lack = match self.folder().kind() {
            _ if self.folder().is_packed() => None,
            FolderKind::Watched if !is_watched && contents.finish.is_none() => {
                Some("the run has no recorded end: mpiscope was killed, or the run folder's journal is cut")
            }
            FolderKind::Submitted if reports.is_empty() => Some("the batch job has started no MPI program so far"),
            FolderKind::Part => Some(
                "the nodes shared no file system, and the folder of the one that ran mpiscope is not among those named",
            ),
            _ => None,
        };
        missing.extend(lack.map(String::from));
        missing
    }

    pub fn report(&self) -> RunReport {
        let reports = self.stored_reports();
        let missing = self.missing(&reports);
        RunReport {
            command: self.folder().manifest.iter().flat_map(|manifest| manifest.command.clone()).collect(),
            jobs: reports.into_iter().map(|stored| stored.report).collect(),
            findings: missing.into_iter().map(analysis::missing_data).collect(),
            seeks_races: self.seeks_races(),
        }
    }

    /// Gives `show` what each rank is doing, then ends the job and waits until it is gone.
    pub fn stop(&mut self, job: &LiveJob, show: impl FnOnce(&JobReport)) -> Result<()> {
        let key = &job.key;
        let runs = |observer: &Observer| observer.job(key).is_some_and(|job| observer.still_runs(&job));
        let last_report =
            |observer: &Observer| observer.contents.reports.get(key).filter(|stored| stored.ends_job).cloned();
        if self.is_watched() && self.folder().post(&Request::Stop { job: key.clone() }).is_ok() {
            self.local_coordinator().iter().for_each(|coordinator| coordinator.signal(DOORBELL));
            self.observer
                .wait_until(COORDINATOR_PATIENCE, |observer| last_report(observer).is_some() || !runs(observer));
        }
        let mut termination = None;
        match (last_report(&self.observer), self.observer.job(key).filter(|job| self.observer.still_runs(job))) {
            (Some(stored), _) if self.is_watched() || !runs(&self.observer) => show(&stored.report),
            (_, Some(job)) => {
                let stored = StoredReport { ends_job: true, ..self.judge_running(&job, Occasion::Interrupted) };
                // A full disk is no reason to leave the job running.
                let _ = self.observer.store(stored.clone());
                show(&stored.report);
                let command = self.local_coordinator().and(self.observer.contents.command);
                termination = Some(Termination::begin(&self.observer, &job, command));
            }
            (_, None) => {}
        }
        self.observer.wait_until(GIVE_UP_AFTER, |observer| {
            termination.take_if(|termination| !termination.advance(observer));
            termination.is_none() && !runs(observer)
        });
        let survivors = self.observer.job(key).map(|job| self.observer.survivors(&job)).unwrap_or_default();
        let nodes: Vec<&str> = survivors.iter().take(5).map(|(name, _)| name.as_str()).collect();
        ensure!(nodes.is_empty(), "ranks may still be running on {}", nodes.join(", "));
        Ok(())
    }
}

fn local_coordinator(manifest: &Manifest) -> Option<ProcessId> {
    (manifest.coordinator_node == node::name()).then_some(manifest.coordinator)
}

/// For an agent whose last rank has gone: if the coordinator has too, it stores the reports, whose
/// source lines could not be found after a rebuild.
pub(crate) fn stand_in_for_coordinator(folder: Folder) -> Result<()> {
    let coordinator = folder.manifest.as_ref().and_then(local_coordinator);
    if coordinator.is_none_or(ProcessId::is_alive) {
        return Ok(());
    }
    let mut observer = Observer::new(folder);
    observer.refresh();
    for job in observer.jobs.clone() {
        if job.processes().all(is_gone) && !observer.is_concluded(&job) {
            observer.store(observer.judge(&job, None, Occasion::Ended).0)?;
        }
    }
    Ok(())
}
