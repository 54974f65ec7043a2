//! A node's three files: a log of the processes that have ended, and two slots for snapshots of
//! the others. The slots are overwritten in turn, which costs a shared file system no new files or
//! names, and leaves one whole snapshot whenever a write is cut short.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::files::{RunFile, Section};
use super::frame::{self, Frame, HEADER_BYTES, Header};
use super::log::{self, Tail};
use super::{Folder, NODES};
use crate::log::Chunk;
use crate::node::ProcessId;
use crate::{Life, Process, ProcessKey, choices};

const LOG: &str = "log";
const SLOTS: [&str; 2] = ["a", "b"];
const PROCESSES_PER_FRAME: usize = 64;

/// What an agent says of itself with each snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub agent: ProcessId,
    /// The next snapshot is due within this time.
    pub period: Duration,
    /// The latest looks that were complete before this snapshot was taken.
    pub looks: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    heartbeat: Heartbeat,
    processes: Batch,
}

#[derive(Serialize, Deserialize)]
enum Logged {
    Ended(Batch),
    Note(String),
    Calls(Vec<Chunk>),
    Choices(Vec<Chunk>),
}

/// Tells apart the processes of one node, and the programs that one process ran in turn.
type Key = (u32, u64, u64);

fn key(process: &Process) -> Key {
    (process.identity.pid, process.identity.start_ticks, process.identity.init_entered)
}

/// The node that a file belongs to.
pub(super) fn owner_of(file_name: &str) -> Option<&str> {
    file_name
        .rsplit_once('.')
        .filter(|(_, kind)| [LOG, super::trace_file::EXTENSION].contains(kind) || SLOTS.contains(kind))
        .map(|(node, _)| node)
}

fn path_of(nodes: &Path, node: &str, kind: &str) -> PathBuf {
    nodes.join(format!("{node}.{kind}"))
}

fn file_of(folder: &Folder, node: &str, kind: &str) -> RunFile {
    folder.file_in(NODES, &format!("{node}.{kind}"))
}

/// `Ok(None)` for a slot that has never been written.
fn open_slot(slot: &RunFile) -> io::Result<Option<(Header, Section, Vec<u8>)>> {
    let (mut file, mut bytes) = (slot.open()?, Vec::new());
    if (&mut file).take(HEADER_BYTES as u64).read_to_end(&mut bytes)? == 0 {
        return Ok(None);
    }
    Ok(Some((Header::parse(&bytes).ok_or(io::ErrorKind::InvalidData)?, file, bytes)))
}

pub struct NodeWriter {
    folder: Folder,
    log: PathBuf,
    slots: [PathBuf; 2],
    /// Of the last snapshot that is known to be whole.
    sequence: u64,
}

impl NodeWriter {
    /// Carries on where an earlier agent left off.
    pub(super) fn new(folder: Folder, node: &str) -> Self {
        let nodes = &folder.path.join(NODES);
        let (log, slots) = (path_of(nodes, node, LOG), SLOTS.map(|slot| path_of(nodes, node, slot)));
        // All exist from the start, since NFS remembers for a while that a name was missing.
        if folder.check_not_replaced().is_ok() {
            slots.iter().chain([&log]).for_each(|path| drop(log::open_to_write(path, true)));
        }
        let sequences =
            SLOTS.iter().filter_map(|slot| Some(open_slot(&file_of(&folder, node, slot)).ok()??.0.sequence));
        Self { sequence: sequences.max().unwrap_or(0), folder, log, slots }
    }

    pub fn snapshot(&mut self, heartbeat: Heartbeat, processes: Vec<Process>) -> io::Result<()> {
        self.folder.check_not_replaced()?;
        let sequence = self.sequence + 1;
        let frame = frame::compact(&Snapshot { heartbeat, processes: Batch::pack(processes) }, sequence)?;
        log::open_to_write(&self.slots[(sequence % 2) as usize], false)?.write_all(&frame)?;
        self.sequence = sequence;
        Ok(())
    }

    /// Comes before the first snapshot that leaves them out. Logging a process twice does no harm.
    pub fn log_ended(&mut self, processes: Vec<Process>) -> io::Result<()> {
        self.log(&Logged::Ended(Batch::pack(processes)))
    }

    /// Comes before the end of their processes is logged.
    pub fn log_calls(&mut self, chunks: Vec<Chunk>) -> io::Result<()> {
        self.log(&Logged::Calls(chunks))
    }

    /// The same for the logs of choices.
    pub fn log_choices(&mut self, chunks: Vec<Chunk>) -> io::Result<()> {
        self.log(&Logged::Choices(chunks))
    }

    pub fn log_note(&mut self, text: &str) -> io::Result<()> {
        self.log(&Logged::Note(text.to_owned()))
    }

    fn log(&self, entry: &Logged) -> io::Result<()> {
        self.folder.check_not_replaced()?;
        log::append(&self.log, &frame::compact(entry, 0)?)
    }
}

/// What has been read of one node.
pub struct Node {
    pub name: String,
    pub heartbeat: Heartbeat,
    /// From the newest snapshot, without those that the log has since given.
    pub live: Vec<Arc<Process>>,
    pub ended: Vec<Arc<Process>>,
    pub notes: BTreeSet<String>,
    /// Of `check`'s call logs, for the caller to take.
    pub calls: Vec<Chunk>,
    /// When this reader last saw a new snapshot. Other nodes' clocks are never used.
    pub heard: Instant,
    logged: FxHashSet<Key>,
    log: Tail<Logged>,
    slots: [RunFile; 2],
    current: Option<Header>,
    unreadable_slots: Vec<&'static str>,
}

impl Node {
    pub(super) fn new(folder: &Folder, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            heartbeat: Heartbeat::default(),
            live: Vec::new(),
            ended: Vec::new(),
            notes: BTreeSet::new(),
            calls: Vec::new(),
            heard: Instant::now(),
            logged: FxHashSet::default(),
            log: Tail::new(file_of(folder, name, LOG)),
            slots: SLOTS.map(|slot| file_of(folder, name, slot)),
            current: None,
            unreadable_slots: Vec::new(),
        }
    }

    /// Returns whether anything changed.
    pub(super) fn refresh(&mut self) -> bool {
        if self.is_between_snapshots() {
            return false;
        }
        // In the reverse of the writer's order, so that an ending process is always in one of the two.
        let changed = self.read_snapshot() | self.read_log();
        if changed {
            self.live.retain(|process| !self.logged.contains(&key(process)));
        }
        changed
    }

    /// While a node keeps time, all its news ends with a snapshot in the other slot. Looking there
    /// alone saves a file server two of three opens.
    fn is_between_snapshots(&self) -> bool {
        let keeps_time =
            self.running().next().is_some() && self.heard.elapsed() < self.heartbeat.period.saturating_mul(2);
        self.current.filter(|_| keeps_time).is_some_and(|current| {
            let next = open_slot(&self.slots[(current.sequence.wrapping_add(1) % 2) as usize]);
            next.is_ok_and(|slot| slot.is_none_or(|(header, ..)| header.sequence < current.sequence))
        })
    }

    fn read_snapshot(&mut self) -> bool {
        self.unreadable_slots.clear();
        let mut written = Vec::new();
        for (name, file) in SLOTS.into_iter().zip(&self.slots) {
            match open_slot(file) {
                Ok(slot) => written.extend(slot.map(|slot| (name, slot))),
                Err(_) => self.unreadable_slots.push(name),
            }
        }
        written.sort_by_key(|(_, (header, ..))| std::cmp::Reverse(header.sequence));
        for (name, (header, file, mut bytes)) in written {
            if self.current.is_some_and(|current| current.sequence >= header.sequence) {
                break;
            }
            let read = file.take((header.frame_bytes() - HEADER_BYTES) as u64).read_to_end(&mut bytes);
            let Some(snapshot) = read.ok().and_then(|_| Frame::at_start_of(&bytes)?.decode::<Snapshot>()) else {
                self.unreadable_slots.push(name);
                continue;
            };
            (self.heartbeat, self.live) = (snapshot.heartbeat, snapshot.processes.unpack());
            (self.current, self.heard) = (Some(header), Instant::now());
            return true;
        }
        false
    }

    fn read_log(&mut self) -> bool {
        let entries = self.log.read();
        let changed = !entries.is_empty();
        for entry in entries {
            match entry {
                Logged::Ended(batch) => {
                    self.ended.extend(batch.unpack().into_iter().filter(|process| self.logged.insert(key(process))));
                }
                Logged::Calls(chunks) => self.calls.extend(chunks),
                Logged::Choices(_) => {}
                Logged::Note(text) => drop(self.notes.insert(text)),
            }
        }
        changed
    }

    /// Each process's log of choices. They are read anew, since few readers want them.
    pub fn choices(&self) -> FxHashMap<ProcessKey, choices::Log> {
        let mut logs = FxHashMap::<_, choices::Log>::default();
        for entry in self.log.rewound().read() {
            if let Logged::Choices(chunks) = entry {
                chunks.iter().for_each(|chunk| logs.entry(chunk.process).or_default().add(chunk));
            }
        }
        logs
    }

    /// Counts also those that the caller has since dropped from `ended`.
    pub fn processes_seen(&self) -> usize {
        self.logged.len() + self.live.len()
    }

    /// The processes that were still there at the last snapshot.
    pub fn running(&self) -> impl Iterator<Item = &Arc<Process>> {
        self.live.iter().filter(|process| matches!(process.watch.life, Life::Alive | Life::Suspended))
    }

    /// Holds until the next snapshot. Returns whether it changed anything.
    pub fn mark_silent(&mut self) -> bool {
        let changes = self.running().next().is_some();
        for process in
            self.live.iter_mut().filter(|process| !matches!(process.watch.life, Life::Gone { .. } | Life::Silent))
        {
            Arc::make_mut(process).watch.life = Life::Silent;
        }
        changes
    }

    /// Reads `check`'s call logs anew, in the batches in which they were written.
    pub fn call_logs(&self) -> impl Iterator<Item = Vec<Chunk>> + use<> {
        let chunks = |entry| if let Logged::Calls(chunks) = entry { Some(chunks) } else { None };
        self.log.rewound().read().into_iter().filter_map(chunks)
    }

    /// Names and bytes of files that give what has been read, less the notes.
    pub(super) fn rewritten(&self) -> io::Result<[(String, Vec<u8>); 3]> {
        let batch = |processes: &[Arc<Process>]| Batch::pack(processes.iter().map(|process| (**process).clone()));
        let log = self.ended.chunks(PROCESSES_PER_FRAME).map(|ended| frame::compact(&Logged::Ended(batch(ended)), 0));
        let calls = self.call_logs().map(|chunks| frame::compact(&Logged::Calls(chunks), 0));
        let log = calls.chain(log).collect::<io::Result<Vec<_>>>()?.concat();
        let snapshot =
            frame::compact(&Snapshot { heartbeat: self.heartbeat.clone(), processes: batch(&self.live) }, 0)?;
        let files = [(LOG, log), (SLOTS[0], snapshot), (SLOTS[1], Vec::new())];
        Ok(files.map(|(kind, bytes)| (format!("{}.{kind}", self.name), bytes)))
    }

    pub(super) fn damage(&self, at_rest: bool) -> Vec<String> {
        let name = &self.name;
        let slots = self.unreadable_slots.iter().filter(|_| at_rest);
        let slots =
            slots.map(|slot| format!("nodes/{name}.{slot} is cut or damaged: the node's last snapshot may be lost"));
        slots.chain(self.log.damage(at_rest).map(|damage| format!("nodes/{name}.{LOG} {damage}"))).collect()
    }
}
