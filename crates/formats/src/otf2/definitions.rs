//! What an OTF2 archive's events refer to, and its anchor file.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::Path;

use rustc_hash::{FxBuildHasher, FxHashMap};
use timeline::{LaneIndex, Rank, Trace};

use super::chunks::{Bytes, ChunkFile, END_OF_FILE, SMALLEST_CHUNK, START, UNDEFINED};
use super::vocabulary::Meaning;
use super::{ANCHOR_FILE, NAME};
use crate::arguments::is_communicator;
use crate::{CREATOR, call_path, open_private};

const CLOCK: u8 = 5;
const STRING: u8 = 10;
const ATTRIBUTE: u8 = 11;
const SYSTEM_TREE_NODE: u8 = 12;
const LOCATION_GROUP: u8 = 13;
const LOCATION: u8 = 14;
const REGION: u8 = 15;
const GROUP: u8 = 18;
const COMM: u8 = 22;
const INTER_COMM: u8 = 43;

const MPI_PARADIGM: u8 = 4;
const PROCESS: u8 = 1;
const CPU_THREAD: u8 = 1;
/// A group's type as OTF2 1.0 had it, and as it is now.
const ALL_RANKS: [u8; 2] = [6, 4];
const SOME_RANKS: [u8; 2] = [4, 5];
pub const UINT64: u8 = 4;
/// In characters. A record must fit a chunk.
const LONGEST_STRING: usize = 4096;

/// The first three attributes.
pub const FOLDED_CALLS: u32 = 0;
pub const FOLDED_TIME: u32 = 1;
pub const UNFINISHED: u32 = 2;
const ATTRIBUTES: [(&str, &str); 3] = [
    ("calls", "The number of calls that are folded into this one"),
    ("ns_in_mpi", "The time that the folded calls took"),
    ("unfinished", "The call had not returned when the trace ended"),
];

/// One thread's events. A rank's first has the rank's number, and exists even if nothing is known of the rank.
pub struct Location {
    pub rank: Rank,
    pub lane: Option<LaneIndex>,
}

pub fn locations(trace: &Trace) -> Vec<Location> {
    let ranks = || (0..).zip(&trace.ranks);
    let first = ranks().map(|(rank, process)| Location { rank, lane: process.lanes.clone().next() });
    let others = ranks()
        .flat_map(|(rank, process)| process.lanes.clone().skip(1).map(move |lane| Location { rank, lane: Some(lane) }));
    first.chain(others).collect()
}

pub struct Definitions<'a> {
    trace: &'a Trace,
    file: ChunkFile,
    chunk_bytes: u64,
    count: u64,
    strings: FxHashMap<String, u32>,
}

impl<'a> Definitions<'a> {
    pub fn new(trace: &'a Trace, folder: &Path) -> Self {
        // The group of all ranks must fit.
        let chunk_bytes = (trace.ranks.len() as u64 * 8).next_power_of_two().max(SMALLEST_CHUNK);
        let file = ChunkFile::new(folder.join(format!("{NAME}.def")), chunk_bytes);
        let mut definitions = Self { trace, file, chunk_bytes, count: 0, strings: FxHashMap::default() };
        definitions.add(CLOCK, |it| it.long(1_000_000_000).long(0).long(trace.end).long(trace.started));
        for (id, (name, description)) in (0..).zip(ATTRIBUTES) {
            let [name, description] = [name, description].map(|text| definitions.string(text));
            definitions.add(ATTRIBUTE, |it| it.word(id).word(name).byte(UINT64).word(description));
        }
        definitions
    }

    fn add(&mut self, kind: u8, fill: impl FnOnce(&mut Bytes) -> &mut Bytes) {
        self.count += 1;
        self.file.define(kind, fill);
    }

    fn string(&mut self, text: &str) -> u32 {
        self.strings.get(text).copied().unwrap_or_else(|| {
            let id = self.strings.len() as u32;
            self.strings.insert(text.to_owned(), id);
            self.add(STRING, |it| it.word(id).text(&text.chars().take(LONGEST_STRING).collect::<String>()));
            id
        })
    }

    /// A region for each site, with its number.
    pub fn add_regions(&mut self, meanings: &[Meaning]) {
        let trace = self.trace;
        for (id, site) in (0..).zip(&trace.sites) {
            let (name, path) = (self.string(trace.function(id)), self.string(&call_path(site)));
            let place = site.path.first();
            let file = place.and_then(|place| place.file.as_ref()).map_or(UNDEFINED, |file| self.string(file));
            let line = place.and_then(|place| place.line).unwrap_or(0);
            self.add(REGION, |it| {
                it.word(id).word(name).word(path).byte(0).word(file).word(line).word(line);
                it.word(name).byte(meanings[site.function as usize].role).byte(MPI_PARADIGM).word(0)
            });
        }
    }

    /// `events` are by location.
    pub fn add_machine(&mut self, locations: &[Location], events: &[u64]) {
        let (trace, mut hosts) = (self.trace, FxHashMap::default());
        let [machine, node] = ["machine", "node"].map(|class| self.string(class));
        self.add(SYSTEM_TREE_NODE, |it| it.word(0).word(machine).word(machine).word(UNDEFINED));
        for (rank, process) in (0..).zip(&trace.ranks) {
            let unused = hosts.len() as u32 + 1;
            let host = *hosts.entry(&process.host).or_insert_with(|| {
                let name = self.string(&process.host);
                self.add(SYSTEM_TREE_NODE, |it| it.word(unused).word(name).word(node).word(0));
                unused
            });
            let name = self.string(&format!("MPI Rank {rank}"));
            self.add(LOCATION_GROUP, |it| it.word(rank).word(name).byte(PROCESS).word(host).word(UNDEFINED));
        }
        for ((id, location), &events) in (0..).zip(locations).zip(events) {
            let thread = location.lane.map_or(0, |lane| trace.lanes[lane as usize].thread);
            let name = self.string(&format!("thread {thread}"));
            self.add(LOCATION, |it| it.long(id).word(name).byte(CPU_THREAD).long(events).word(location.rank));
        }
    }

    fn add_group(&mut self, id: u32, [old_kind, kind]: [u8; 2], members: &[Rank]) {
        let name = self.string("");
        self.add(GROUP, |it| {
            it.word(id).word(name).byte(old_kind).word(members.len() as u32);
            members.iter().fold(it, |it, &member| it.word(member)).byte(kind).byte(MPI_PARADIGM).word(0)
        });
    }

    /// `ids` are from [`communicators`].
    pub fn add_communicators(&mut self, ids: &[Option<u32>]) {
        let (trace, mut groups) = (self.trace, FxHashMap::default());
        self.add_group(0, ALL_RANKS, &(0..trace.ranks.len() as Rank).collect::<Vec<_>>());
        for (scope, id) in trace.scopes.iter().zip(ids).filter_map(|(scope, id)| Some((scope, (*id)?))) {
            let [first, second] = scope.groups.each_ref().map(|members| {
                let unused = groups.len() as u32 + 1;
                (!members.is_empty()).then(|| {
                    *groups.entry(members).or_insert_with(|| {
                        self.add_group(unused, SOME_RANKS, &members.iter().flatten().copied().collect::<Vec<_>>());
                        unused
                    })
                })
            });
            let (name, first) = (self.string(&scope.name), first.unwrap_or(UNDEFINED));
            match second {
                None => self.add(COMM, |it| it.word(id).word(name).word(first).word(UNDEFINED).word(0)),
                Some(second) => {
                    self.add(INTER_COMM, |it| it.word(id).word(name).word(first).word(second).word(UNDEFINED).word(0));
                }
            }
        }
    }

    pub fn finish(self, folder: &Path, locations: usize) -> io::Result<()> {
        const LAYOUT_VERSIONS: [u8; 2] = [3, 2];
        const OTF2_VERSION: [u8; 3] = [3, 0, 0];
        const PLAIN_FILES: [u8; 2] = [1, 1];
        let mut anchor = Bytes::default();
        anchor.raw(&START).text("OTF2").raw(&LAYOUT_VERSIONS).raw(&OTF2_VERSION);
        anchor.raw(&SMALLEST_CHUNK.to_le_bytes()).raw(&self.chunk_bytes.to_le_bytes()).raw(&PLAIN_FILES);
        anchor.raw(&(locations as u64).to_le_bytes()).raw(&self.count.to_le_bytes());
        let command: String = self.trace.command.join(" ").chars().take(LONGEST_STRING).collect();
        anchor.text("").text(CREATOR).text(&command);
        // No properties, the trace's id, no snapshots and no thumbnails.
        anchor.raw(&[0; 4]).raw(&FxBuildHasher.hash_one(&self.trace.id).to_le_bytes()).raw(&[0; 8]);
        anchor.raw(&END_OF_FILE).byte(0);
        self.file.finish()?;
        open_private(&folder.join(ANCHOR_FILE))?.write_all(&anchor.0)
    }

    pub fn chunk_bytes(&self) -> u64 {
        self.chunk_bytes
    }
}

/// By scope, a number for each communicator whose members are all known.
pub fn communicators(trace: &Trace) -> Vec<Option<u32>> {
    let mut ids = 0..;
    let is_whole = |scope: &timeline::Scope| {
        let fits = |group: &Vec<Option<Rank>>| group.len() <= trace.ranks.len() && !group.contains(&None);
        !scope.groups[0].is_empty() && scope.groups.iter().all(fits)
    };
    let id = |(index, scope)| (is_communicator(trace, index) && is_whole(scope)).then(|| ids.next()).flatten();
    (0..).zip(&trace.scopes).map(id).collect()
}
