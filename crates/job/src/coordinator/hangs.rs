//! From a suspicion to a second look, a verdict and its consequences.

use std::sync::Arc;
use std::time::{Duration, Instant};

use analysis::{Suspicion, Trouble};
use finding::Occasion;
use model::Job;
use record::Life;
use record::folder::{Entry, StoredReport};

use super::Coordinator;
use super::debuggers::is_with_debugger;
use crate::OnHang;
use crate::observer::{STACKS_PATIENCE, is_gone};
use crate::repeats::Repeats;

/// A look that lacks something is repeated after this, and then ever more rarely.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(64);
/// After a look that found nothing, the job is left alone for this many times as long as it took.
const REST_FACTOR: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Hangs {
    /// What the last look was for.
    examined: Option<Suspicion>,
    /// When to look again at the same suspicion, and how long the wait for that is.
    retry: Option<(Instant, Duration)>,
    rest_until: Option<Instant>,
    /// What the stored report rests on.
    standing: Option<Suspicion>,
    repeats: Repeats,
}

impl Hangs {
    fn wants_look(&self, suspicion: &Suspicion) -> bool {
        let now = Instant::now();
        let is_new = self.examined.as_ref() != Some(suspicion);
        self.rest_until.is_none_or(|until| now >= until) && (is_new || self.retry.is_some_and(|(when, _)| now >= when))
    }

    pub fn look_again(&mut self) {
        self.examined = None;
    }

    fn note_look(&mut self, suspicion: &Suspicion, is_complete: bool) {
        let earlier = self.retry.filter(|_| self.examined.as_ref() == Some(suspicion));
        let wait = earlier.map_or(FIRST_RETRY, |(_, wait)| (wait * 2).min(LAST_RETRY));
        self.retry = (!is_complete).then(|| (Instant::now() + wait, wait));
        self.examined = Some(suspicion.clone());
    }
}

impl Coordinator {
    fn hangs(&mut self, job: &Job) -> &mut Hangs {
        &mut self.memories.entry(job.key.clone()).or_default().hangs
    }

    pub(super) fn check_disproof(&mut self, job: &Job) {
        let hangs = self.hangs(job);
        if hangs.standing.take_if(|suspicion| suspicion.is_disproved_by(job)).is_none() {
            return;
        }
        hangs.examined = None;
        if hangs.repeats.end(Instant::now()) {
            let program =
                self.observer.contents.reports.get(&job.key).map_or("the job", |stored| &stored.report.program);
            (self.voice.notice)(&format!("{program} has moved on: the report above is withdrawn"));
        }
        self.record(Entry::Withdrawn { job: job.key.clone() });
    }

    pub(super) fn check_for_hang(&mut self, job: &Job) {
        // Another job's look may have brought newer snapshots, and `earlier` must be the newest.
        let Some(job) = self.observer.job(&job.key) else { return };
        if is_with_debugger(&job) || self.has_session_on(&job) {
            return self.hangs(&job).look_again();
        }
        let stall = self.observer.stall;
        match analysis::suspect(&job, stall) {
            Some(suspicion) if self.hangs(&job).wants_look(&suspicion) => self.examine(&job, suspicion),
            Some(_) => {}
            None => self.hangs(&job).examined = None,
        }
        let stored = self.observer.contents.reports.get(&job.key).filter(|stored| !stored.ends_job);
        let repeats = &mut self.memories.entry(job.key.clone()).or_default().hangs.repeats;
        if let Some(stored) = stored.filter(|_| repeats.take_due(Instant::now(), stall)) {
            (self.voice.report)(&stored.report);
            (self.voice.notice)(&format!("the job goes on; `mpiscope stop {}` ends it", self.folder_for_shell()));
        }
    }

    fn examine(&mut self, earlier: &Arc<Job>, suspicion: Suspicion) {
        let began = Instant::now();
        let late = self.observer.look(std::slice::from_ref(earlier), STACKS_PATIENCE);
        let Some(job) = self.observer.job(&earlier.key).filter(|job| !job.processes().all(is_gone)) else { return };
        if is_with_debugger(&job) {
            return;
        }
        let has_stacks = job.processes().all(|process| process.stacks.is_some() || process.watch.life != Life::Alive);
        // A node that did not answer gave old news, on which no verdict may rest. It will answer
        // next time or count as silent.
        let judged = late.is_empty().then(|| self.observer.judge(&job, Some(earlier), Occasion::Live));
        let Some((stored, Some(trouble))) = judged else {
            let hangs = self.hangs(&job);
            hangs.note_look(&suspicion, late.is_empty() && has_stacks);
            hangs.rest_until = Some(Instant::now() + (began.elapsed() * REST_FACTOR).min(LONGEST_REST));
            return;
        };
        let has_dead_threads = job.processes().any(|process| process.thread_deadlock().is_some());
        let why = match (trouble, self.on_hang_of(&job)) {
            (Trouble::Dead, OnHang::Auto | OnHang::Kill) if has_dead_threads => {
                Some("ending the job: these threads can never continue")
            }
            (Trouble::Dead, OnHang::Auto | OnHang::Kill) => Some("ending the job: no rank can ever continue"),
            (Trouble::Hung, OnHang::Kill) => Some("ending the job, as --on-hang kill asks"),
            _ => None,
        };
        let to_debug =
            (trouble >= Trouble::Hung && self.wants_debugger(&job, &stored.report)).then(|| stored.report.clone());
        let (stall, hangs) = (self.observer.stall, self.hangs(&job));
        hangs.note_look(&suspicion, has_stacks || trouble == Trouble::Slowed);
        hangs.repeats.observe(&stored.report, Instant::now());
        if to_debug.is_some() {
            // It is told here, ahead of the debugger.
            hangs.repeats.take_due(Instant::now(), stall);
        }
        // Ending a job may well set it going again: launchers continue a suspended rank to signal it.
        hangs.standing = why.is_none().then_some(suspicion);
        self.publish(StoredReport { ends_job: why.is_some(), ..stored }, why.is_some() || to_debug.is_some());
        if let Some(report) = to_debug {
            self.debug_culprit(&job, &report);
        }
        if let Some(why) = why {
            self.end_job(&job.key, why);
        }
    }
}
