//! The agent's part of `trace`: out of each rank's pages into the node's file, within the node's share of the limit.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use record::folder::{Cut, Folder, TraceWriter};
use record::node;
use record::trace::{LARGEST_STRETCH, Pages, Stretch};
use record::{Identity, ProcessKey};

const DEFAULT_LIMIT: u64 = 8 << 30;
/// A rank's pages are written at once when this many are full.
const FULL_PAGES: usize = 16;
/// A trace leaves this much of its disk free, or a tenth of a small one.
const RESERVE: u64 = 256 << 20;

/// The free and the whole bytes of the file system that holds a path, or is to.
fn disk(path: &Path) -> Option<(u64, u64)> {
    path.ancestors().find_map(|path| {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the struct is plain integers, and it and the path outlive the call.
        let sizes = unsafe {
            let mut sizes: libc::statvfs64 = std::mem::zeroed();
            (libc::statvfs64(path.as_ptr(), &mut sizes) == 0).then_some(sizes)?
        };
        // It has 32 bits on armhf.
        #[allow(clippy::unnecessary_cast)]
        let block = sizes.f_frsize as u64;
        (sizes.f_blocks > 0).then(|| (sizes.f_bavail.saturating_mul(block), sizes.f_blocks.saturating_mul(block)))
    })
}

pub fn default_limit(folder: &Path) -> u64 {
    disk(folder).map_or(DEFAULT_LIMIT, |(free, _)| DEFAULT_LIMIT.min(free / 4))
}

/// What the agent knows of one rank's trace.
pub struct RankTrace {
    process: ProcessKey,
    /// The rank's part of its job.
    share: f64,
    /// That it is cut has been written.
    has_ended: bool,
}

impl RankTrace {
    pub fn new(identity: &Identity) -> Self {
        let ranks = identity.launch.place.map_or(1, |place| place.size.max(1));
        Self { process: identity.key(), share: 1.0 / f64::from(ranks), has_ended: false }
    }
}

pub fn is_pressing(pages: &Pages) -> bool {
    pages.sealed() >= FULL_PAGES && !pages.is_cut()
}

pub struct Traces {
    writer: TraceWriter,
    folder: PathBuf,
    limit: u64,
    /// The largest part of a job that has run on this node.
    share: f64,
    /// The disk is looked at again when the file is this long.
    safe_until: u64,
    has_anchor: bool,
    cut: Option<Cut>,
    has_told: bool,
}

impl Traces {
    pub fn new(folder: &Folder) -> Self {
        let limit = folder.manifest.as_ref().and_then(|manifest| manifest.trace_limit);
        Self {
            writer: TraceWriter::new(folder.clone(), node::name()),
            limit: limit.unwrap_or_else(|| default_limit(&folder.path)),
            folder: folder.path.clone(),
            share: 0.0,
            safe_until: 0,
            has_anchor: false,
            cut: None,
            has_told: false,
        }
    }

    /// Writes all that is new. Returns what to tell the user, the first time that something is lost.
    pub fn write(&mut self, mut ranks: Vec<(&mut RankTrace, &Pages)>) -> Option<String> {
        self.share = self.share.max(ranks.iter().map(|(rank, _)| rank.share).sum::<f64>().min(1.0));
        ranks.retain(|(rank, _)| !rank.has_ended);
        let clock = ranks.first()?.1.clock();
        // Read first: all that a rank wrote before it gave up is then among its stretches.
        let gave_up: Vec<bool> = ranks.iter().map(|(_, pages)| pages.is_cut()).collect();
        let mut stretches: Vec<(u32, ProcessKey, Stretch)> = Vec::new();
        for (rank, pages) in &ranks {
            stretches.extend((0..).zip(pages.untaken()).map(|(turn, stretch)| (turn, rank.process, stretch)));
        }
        // In turns, so that all ranks reach about equally far if the limit falls among them.
        stretches.sort_by_key(|&(turn, ..)| turn);
        // The directory's own size is not known yet.
        let limit = ((self.limit as f64 * self.share) as u64).saturating_sub(256 + 32 * ranks.len() as u64);
        for (_, process, stretch) in &stretches {
            self.cut = self.cut.or_else(|| self.is_disk_full().then_some(Cut::DiskFull));
            let room = limit.saturating_sub(self.writer.bytes());
            if self.cut.is_some() || !self.writer.add(*process, stretch, room).unwrap_or(false) {
                self.cut = self.cut.or(Some(Cut::SizeLimit));
                break;
            }
        }
        if !std::mem::replace(&mut self.has_anchor, true) {
            ranks
                .iter()
                .map(|(_, pages)| pages.began())
                .min()
                .into_iter()
                .for_each(|first| self.writer.add_anchor(first));
        }
        self.writer.add_anchor(clock.anchor());
        let cuts: Vec<Option<Cut>> =
            gave_up.iter().map(|gave_up| self.cut.or(gave_up.then_some(Cut::TooSlow))).collect();
        ranks
            .iter()
            .zip(&cuts)
            .for_each(|((rank, _), cut)| cut.iter().for_each(|&cut| self.writer.cut(rank.process, cut)));
        let failure = self.writer.write().err();
        stretches.into_iter().for_each(|(.., stretch)| stretch.release());
        self.cut = self.cut.or(failure.as_ref().map(|_| Cut::DiskFull));
        for ((rank, pages), cut) in ranks.iter_mut().zip(&cuts).filter(|(_, cut)| cut.or(self.cut).is_some()) {
            // After a failed write, the next one tries to say so.
            rank.has_ended = cut.is_some();
            pages.cut();
        }
        let cut = cuts.into_iter().fold(self.cut, Option::or)?;
        (!std::mem::replace(&mut self.has_told, true)).then(|| self.notice(cut, failure))
    }

    fn is_disk_full(&mut self) -> bool {
        let (now, most) = (self.writer.bytes(), LARGEST_STRETCH as u64);
        if now + most <= self.safe_until {
            return false;
        }
        let spare = disk(&self.folder).map_or(u64::MAX, |(free, whole)| free.saturating_sub(RESERVE.min(whole / 10)));
        let spare = spare.saturating_sub(self.writer.unwritten_bytes());
        // Other nodes and programs write there too.
        self.safe_until = now.saturating_add((spare as f64 * self.share / 8.0) as u64);
        spare < most
    }

    /// The same on all nodes, so that it is told once.
    fn notice(&self, cut: Cut, failure: Option<io::Error>) -> String {
        let reason = failure.map_or_else(|| cut.reason().to_owned(), |error| format!("it cannot be written: {error}"));
        let limit =
            if cut == Cut::SizeLimit { format!(" at {}", finding::byte_size(self.limit)) } else { String::new() };
        format!("the trace is cut{limit}, and lacks all later calls; the job goes on and is still watched: {reason}")
    }
}
