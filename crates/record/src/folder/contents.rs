//! All that a run folder holds, kept up to date by reading only what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::log::Tail;
use super::node_files::{self, Node};
use super::{Entry, Finish, Folder, JOURNAL, MANIFEST, NODES, StoredReport};
use crate::Process;
use crate::node::ProcessId;

/// Fewer nodes than this are not worth a thread.
const NODES_PER_THREAD: usize = 16;
const MOST_THREADS: usize = 8;

pub struct Contents {
    pub folder: Folder,
    /// Further folders of the run, from nodes that shared no file system with it.
    pub parts: Vec<Folder>,
    pub nodes: BTreeMap<String, Node>,
    /// By job key.
    pub reports: BTreeMap<String, StoredReport>,
    pub missing: BTreeSet<String>,
    pub command: Option<ProcessId>,
    pub finish: Option<Finish>,
    journal: Tail<Entry>,
}

impl Contents {
    /// Empty until the first [`Self::refresh`].
    pub fn new(folder: Folder) -> Self {
        Self {
            journal: Tail::new(folder.file(JOURNAL)),
            folder,
            parts: Vec::new(),
            nodes: BTreeMap::new(),
            reports: BTreeMap::new(),
            missing: BTreeSet::new(),
            command: None,
            finish: None,
        }
    }

    /// Returns whether any node has news.
    pub fn refresh(&mut self) -> bool {
        if self.folder.check_not_replaced().is_err() {
            return false;
        }
        // The journal is read first: all that it speaks of was written before it.
        self.read_journal();
        for folder in [&self.folder].into_iter().chain(&self.parts) {
            for file_name in folder.names_in(NODES) {
                if let Some(name) = node_files::owner_of(&file_name)
                    && !self.nodes.contains_key(name)
                {
                    self.nodes.insert(name.to_owned(), Node::new(folder, name));
                }
            }
        }
        let refresh_all = |nodes: &mut [&mut Node]| nodes.iter_mut().fold(false, |news, node| node.refresh() | news);
        let mut nodes: Vec<&mut Node> = self.nodes.values_mut().collect();
        let share = nodes.len().div_ceil(MOST_THREADS).max(NODES_PER_THREAD);
        if nodes.len() <= share {
            return refresh_all(&mut nodes);
        }
        std::thread::scope(|scope| {
            let readers: Vec<_> = nodes.chunks_mut(share).map(|nodes| scope.spawn(|| refresh_all(nodes))).collect();
            readers.into_iter().fold(false, |news, reader| reader.join().unwrap_or(true) | news)
        })
    }

    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        [&self.folder].into_iter().chain(&self.parts)
    }

    fn read_journal(&mut self) {
        for entry in self.journal.read() {
            self.apply(entry);
        }
    }

    /// Adds to the journal. The entry takes effect here even if it cannot be written.
    pub fn record(&mut self, entry: Entry) -> std::io::Result<()> {
        let written = self.folder.append_to_journal(&entry);
        if written.is_ok() {
            self.read_journal();
        }
        self.apply(entry);
        written
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Started { command } => self.command = Some(command),
            Entry::Report(stored) => drop(self.reports.insert(stored.job.clone(), *stored)),
            Entry::Withdrawn { job } => drop(self.reports.remove(&job)),
            Entry::Missing { what } => drop(self.missing.insert(what)),
            Entry::Finished(finish) => self.finish = Some(finish),
        }
    }

    pub fn processes(&self) -> impl Iterator<Item = &Arc<Process>> {
        self.nodes.values().flat_map(|node| node.ended.iter().chain(&node.live))
    }

    pub fn processes_seen(&self) -> u64 {
        self.nodes.values().map(|node| node.processes_seen() as u64).sum()
    }

    /// A sentence for each part that cannot be read. `at_rest`: nobody writes to the folder any
    /// more, so that half a frame is damage and not a write under way.
    pub fn damage(&self, at_rest: bool) -> Vec<String> {
        let manifest = self.folder.manifest.is_none().then(|| format!("{MANIFEST} is missing or damaged"));
        let journal = self.journal.damage(at_rest).map(|damage| format!("{JOURNAL} {damage}"));
        let nodes = self.nodes.values().flat_map(|node| node.damage(at_rest));
        let expected = self.finish.map_or(0, |finish| finish.processes);
        let lost = expected.saturating_sub(self.processes_seen());
        let lost =
            (lost > 0).then(|| format!("{NODES}/ lacks the recordings of {lost} of the run's {expected} processes"));
        let cut = self.folder.is_cut_archive().then(|| "archive is cut short or damaged: copy it again".into());
        let all = cut.into_iter().chain(manifest).chain(journal).chain(nodes).chain(lost);
        all.map(|damage| format!("the run folder's {damage}")).collect()
    }
}
