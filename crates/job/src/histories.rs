//! A job's calls, for `repro` and `diff`.

use anyhow::{Context, Result};
use history::{History, Record};

use crate::Visit;

impl Visit {
    /// From the fullest record that the run has of a job, by its number from 1.
    pub fn history(&self, number: usize) -> Result<History> {
        let observer = &self.observer;
        let job =
            number.checked_sub(1).and_then(|index| observer.jobs.get(index)).context("the job is not in the run")?;
        if self.is_traced() {
            return Ok(History::of_trace(job.clone(), self.trace(number)?));
        }
        let chunks: Vec<_> = observer.contents.nodes.values().flat_map(|node| node.call_logs()).flatten().collect();
        let record = if chunks.is_empty() { Record::Recent } else { Record::Logged(chunks) };
        let report = self.stored_reports().into_iter().find(|stored| stored.job == job.key).unwrap_or_default().report;
        Ok(History::of(job.clone(), record, report, observer.site_paths(job)))
    }
}
