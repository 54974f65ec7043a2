//! What a run needs in order to be read elsewhere: final reports, and perhaps its source files.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use finding::Location;
use record::folder::{ArchiveWriter, Entry, Manifest, StoredReport};

use crate::Visit;

pub(crate) const PACKED_EARLY: &str = "the run was packed before it had ended";

/// What went into an archive.
pub struct Packed {
    pub jobs: usize,
    pub has_only_mpi_jobs: bool,
    pub hosts: usize,
    pub has_trace: bool,
    pub is_live: bool,
    pub sources: Vec<String>,
    /// Source files that were asked for, and are gone or have changed.
    pub lost_sources: Vec<String>,
}

/// What a run's reports know of one source file.
struct Mentions {
    locations: Vec<Location>,
    /// When the last job that used it started, in nanoseconds since 1970.
    last_used: u64,
}

fn mentions(reports: &mut [StoredReport], is_wanted: impl Fn(&str) -> bool) -> BTreeMap<String, Mentions> {
    let mut files = BTreeMap::new();
    for stored in reports {
        let started = stored.started;
        for location in stored.locations_mut() {
            let Some(file) = location.file.clone().filter(|file| is_wanted(file)) else { continue };
            let mentions = files.entry(file).or_insert(Mentions { locations: Vec::new(), last_used: 0 });
            mentions.locations.push(location.clone());
            mentions.last_used = mentions.last_used.max(started);
        }
    }
    files
}

impl Visit {
    /// The text of a source file that the run recorded, by its [`Location::file`]. A copy has only what was packed.
    pub fn source(&self, file: &str) -> Option<String> {
        self.text(file, mentions(&mut self.resolved_reports(), |known| known == file).get(file)?)
    }

    /// Of all those files.
    pub fn sources(&self) -> HashMap<String, String> {
        let files = mentions(&mut self.resolved_reports(), |_| true);
        files.into_iter().filter_map(|(file, mentions)| self.text(&file, &mentions).map(|text| (file, text))).collect()
    }

    /// A traced job may have reached new sites since its report was stored.
    fn resolved_reports(&self) -> Vec<StoredReport> {
        let mut reports = self.stored_reports();
        for stored in reports.iter_mut().filter(|_| self.is_traced()) {
            if let Some(job) = self.observer.job(&stored.job) {
                stored.sites = self.observer.site_paths(&job);
            }
        }
        reports
    }

    fn text(&self, file: &str, mentions: &Mentions) -> Option<String> {
        match self.observer.opens_files() {
            true => symbols::unchanged_source(file, &mentions.locations, mentions.last_used),
            false => self.folder().packed_source(file),
        }
    }

    /// Without `with_sources`, no line of source goes in: not even those that the reports quote.
    pub fn pack(&self, out: impl Write, with_sources: bool) -> io::Result<Packed> {
        let contents = &self.observer.contents;
        let mut reports = self.resolved_reports();
        let files = mentions(&mut reports, |_| with_sources);
        // `diff` names lines of runs without a trace too.
        for stored in reports.iter_mut().filter(|_| !self.is_traced()) {
            if let Some(job) = self.observer.job(&stored.job) {
                stored.sites = self.observer.site_paths(&job);
            }
        }
        if !with_sources {
            reports.iter_mut().flat_map(StoredReport::locations_mut).for_each(|location| location.source = None);
        }
        let is_live = self.is_watched() || !self.live_jobs().is_empty();
        let mut missing = self.missing(&reports);
        missing.extend(is_live.then(|| PACKED_EARLY.into()));
        let (jobs, has_only_mpi_jobs) = (reports.len(), reports.iter().all(|stored| !stored.report.without_mpi));
        let journal: Vec<Entry> = (reports.into_iter().map(|stored| Entry::Report(Box::new(stored))))
            .chain(missing.into_iter().map(|what| Entry::Missing { what }))
            .chain(contents.finish.map(Entry::Finished))
            .collect();
        // Suppressions quote source lines, and have done their work.
        let manifest = Manifest {
            rerun: None,
            is_packed: true,
            path: Vec::new(),
            inode: None,
            suppressions: String::new(),
            ..self.folder().manifest.clone().unwrap_or_default()
        };

        let mut archive = ArchiveWriter::new(out, &manifest, &journal)?;
        let (mut sources, mut lost_sources) = (Vec::new(), Vec::new());
        for (file, mentions) in files {
            match self.text(&file, &mentions) {
                Some(text) => archive.add_source(&file, &text).map(|()| sources.push(file))?,
                None => lost_sources.push(file),
            }
        }
        let has_trace = archive.add_nodes(contents)?;
        archive.finish()?;
        Ok(Packed { jobs, has_only_mpi_jobs, hosts: contents.nodes.len(), has_trace, is_live, sources, lost_sources })
    }
}
