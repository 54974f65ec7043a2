//! Call sites. A path is unwound once; afterwards its return addresses are compared where they lie.

use std::hash::BuildHasher;

use mpi_api::modules::{Owner, owner};
use record::memory::{Home, Sighting};
use record::segment::{DEFINITION_BYTES, Definition};
use record::{Checkpoint, Frame, Gap, Site};
use rustc_hash::{FxBuildHasher, FxHashMap};
use stacks::python::Lines;
use stacks::{Check, ModuleTable};

use super::{Recorder, boxed_array, combine, hash_bytes, quick_bucket};
use crate::entry::Entry;
use crate::thread::Outer;

const BUCKETS: usize = 16 << 10;
const KNOWN_PATHS: usize = BUCKETS / 4;
const LONGEST_SEARCH: usize = 24;
const FRAMES: usize = 20;
const CHECKS: usize = 32;
/// Paths are cut to this once half of the room for them is used, as recursion can make any number.
const SHORT_FRAMES: usize = 4;
/// Kept for one site without frames per procedure.
const RESERVED_BYTES: usize = 48 << 10;
const SIGHTING_BYTES: usize = DEFINITION_BYTES / 4;
const PYTHON_SITES: usize = 4 << 10;

/// A path, as it lies on one stack at one depth.
#[derive(Clone)]
struct KnownPath {
    frame: usize,
    return_address: usize,
    procedure: u16,
    site: u16,
    checks: Box<[Check]>,
}

impl KnownPath {
    /// The first word in which the present path differs from this one.
    ///
    /// # Safety
    /// `here` must be a live wrapper frame of the calling thread.
    #[inline(always)]
    unsafe fn difference(&self, here: Outer, procedure: u16) -> Option<usize> {
        if (self.frame, self.return_address, self.procedure) != (here.frame, here.return_address, procedure) {
            return Some(procedure.into());
        }
        // SAFETY: the frame and its caller are the remembered ones, and each check that holds shows
        // that the next one's slot is part of the live stack.
        let mut words = self.checks.iter().map(|check| (unsafe { check.slot.read() }, check.value));
        words.find(|(is, was)| is != was).map(|(is, _)| is)
    }
}

#[inline(always)]
fn next_key(key: u32, difference: usize) -> u32 {
    key.rotate_left(13).wrapping_mul(3).wrapping_add(1) ^ difference as u32
}

pub struct Sites {
    buckets: Box<[Option<Box<KnownPath>>; BUCKETS]>,
    known: usize,
    by_key: FxHashMap<u64, u16>,
    keys: Vec<Checkpoint>,
    /// Only in Python processes: each site's native frames.
    native_frames: FxHashMap<u16, Vec<Frame>>,
    python: FxHashMap<u64, u16>,
    pub modules: ModuleTable,
    defined_modules: usize,
    /// For each site, a hash of its procedure and innermost frame.
    lines: Vec<u64>,
    /// The most bytes that a recorded sighting spans, by a hash of the rest of it.
    sighted: FxHashMap<u64, u64>,
    sighting_bytes: usize,
}

impl Sites {
    pub fn new() -> Self {
        Self {
            buckets: boxed_array(),
            known: 0,
            by_key: FxHashMap::default(),
            keys: Vec::new(),
            native_frames: FxHashMap::default(),
            python: FxHashMap::default(),
            modules: ModuleTable::default(),
            defined_modules: 0,
            lines: Vec::new(),
            sighted: FxHashMap::default(),
            sighting_bytes: 0,
        }
    }

    /// The site, or else the bucket in which to remember it. Where a bucket holds another path, what
    /// differs chooses the next one: so many callers of one helper form a tree, not a list.
    ///
    /// # Safety
    /// `here` must be a live wrapper frame of the calling thread.
    #[inline(always)]
    unsafe fn search(&self, here: Outer) -> Result<u16, usize> {
        let procedure = here.entry.index() as u16;
        let mut key = here.frame.wrapping_add(here.return_address) as u32;
        let mut steps = 0;
        loop {
            let index = quick_bucket(key, BUCKETS);
            let Some(known) = &self.buckets[index] else { return Err(index) };
            // SAFETY: the contracts are the same.
            let Some(difference) = (unsafe { known.difference(here, procedure) }) else { return Ok(known.site) };
            steps += 1;
            if steps == LONGEST_SEARCH {
                return Err(index);
            }
            key = next_key(key, difference);
        }
    }

    fn key(&self, procedure: &str, frames: &[Frame]) -> u64 {
        frames.iter().fold(hash_bytes(procedure.as_bytes()), |key, frame| match frame {
            Frame::Native { module, address } => {
                combine(key ^ hash_bytes(self.modules.modules()[*module as usize].file_name().as_bytes()), *address)
            }
            Frame::Script { file, line, .. } => combine(key ^ hash_bytes(file.as_bytes()), (*line).into()),
        })
    }

    fn owner(&self, frame: &Frame) -> Owner {
        match frame {
            Frame::Native { module, .. } => owner(self.modules.modules()[*module as usize].file_name()),
            Frame::Script { .. } => Owner::Program,
        }
    }
}

impl Recorder {
    /// # Safety
    /// `here` must be a live wrapper frame of the calling thread.
    #[inline(always)]
    pub unsafe fn site(&mut self, here: Outer) -> u16 {
        // SAFETY: the contracts are the same.
        unsafe { self.sites.search(here).unwrap_or_else(|bucket| self.learn(here.frame, here.entry, bucket)) }
    }

    #[cold]
    #[inline(never)]
    unsafe fn learn(&mut self, frame: usize, entry: Entry, bucket: usize) -> u16 {
        // SAFETY: by the contract of `site`.
        let here = unsafe { Outer::of(std::ptr::with_exposed_provenance(frame), entry) };
        let depth = if self.segment.defined_bytes() < DEFINITION_BYTES / 2 { FRAMES } else { SHORT_FRAMES };
        // SAFETY: by the contract of `site`.
        let mut path = unsafe { stacks::call_path(std::ptr::with_exposed_provenance(here.frame), depth, CHECKS) };
        let mut frames: Vec<Frame> =
            path.returns.iter().map_while(|address| self.sites.modules.frame(address - 1)).collect();
        // The interpreter's own frames tell nothing, and vary with Python's depth.
        if let Some(cut) = frames.iter().position(|frame| self.sites.owner(frame) == Owner::Python) {
            frames.truncate(cut);
            // SAFETY: as above.
            path = unsafe { stacks::call_path(std::ptr::with_exposed_provenance(here.frame), cut + 1, CHECKS) };
        }
        frames.retain(|frame| self.sites.owner(frame) != Owner::Binding);
        let site = self.define_site(here.entry.name(), frames.clone());
        if stacks::python::is_loaded() {
            self.sites.native_frames.entry(site).or_insert(frames);
        }

        let sites = &mut self.sites;
        if sites.known == KNOWN_PATHS {
            sites.known = 0;
            sites.buckets.fill(None);
        }
        let (Outer { frame, return_address, entry }, checks) = (here, path.checks.into());
        let procedure = entry.index() as u16;
        sites.buckets[bucket] = Some(Box::new(KnownPath { frame, return_address, procedure, site, checks }));
        sites.known += 1;
        site
    }

    /// The site that continues a native one with Python's frames.
    #[inline(never)]
    pub fn python_site(&mut self, native: u16, entry: Entry, lines: &Lines) -> u16 {
        let key = FxBuildHasher.hash_one((native, lines));
        if let Some(&site) = self.sites.python.get(&key) {
            return site;
        }
        let native_frames = self.sites.native_frames.get(&native).into_iter().flatten().cloned();
        // A line holds its file's name, so it takes the room of ten native frames.
        let depth = if self.segment.defined_bytes() < DEFINITION_BYTES / 4 { FRAMES } else { 2 };
        let frames = native_frames.chain(lines.frames().into_iter().take(depth)).collect();
        let site = self.define_site(entry.name(), frames);
        if self.sites.python.len() == PYTHON_SITES {
            self.sites.python.clear();
        }
        self.sites.python.insert(key, site);
        site
    }

    /// For a load or store, from addresses within its instruction and calls. Such sites leave most room to the others.
    pub fn site_of_access(&mut self, calls: &[usize]) -> Option<u16> {
        let mut frames: Vec<Frame> = calls.iter().map_while(|&address| self.sites.modules.frame(address)).collect();
        frames.retain(|frame| self.sites.owner(frame) == Owner::Program);
        (!frames.is_empty() && self.segment.defined_bytes() < DEFINITION_BYTES / 4)
            .then(|| self.define_site("", frames))
    }

    /// For a call that was made before the recording began, from its return addresses.
    pub fn site_of_earlier(&mut self, entry: Entry, returns: &[usize]) -> u16 {
        let frames = returns.iter().map_while(|address| self.sites.modules.frame(address - 1)).collect();
        self.define_site(entry.name(), frames)
    }

    fn define_site(&mut self, procedure: &str, frames: Vec<Frame>) -> u16 {
        let key = self.sites.key(procedure, &frames);
        if let Some(&site) = self.sites.by_key.get(&key) {
            return site;
        }
        if !frames.is_empty() && self.segment.defined_bytes() > DEFINITION_BYTES - RESERVED_BYTES {
            self.segment.note_gap(Gap::Sites);
            return self.define_site(procedure, Vec::new());
        }
        if !frames.is_empty() {
            self.define_modules();
        }
        let sites = &mut self.sites;
        sites.lines.push(sites.key(procedure, &frames[..frames.len().min(1)]));
        let definition = Definition::Site(Site { procedure: procedure.into(), key, frames });
        assert!(self.segment.define(&definition), "no room for a call site");
        let site = u16::try_from(sites.keys.len()).expect("the room for definitions holds fewer sites");
        sites
            .keys
            .push(Checkpoint { calls: hash_bytes(mpi_api::base_name(procedure).as_bytes()) as u32, sites: key as u32 });
        sites.by_key.insert(key, site);
        site
    }

    fn define_modules(&mut self) {
        let sites = &mut self.sites;
        for module in &sites.modules.modules()[sites.defined_modules..] {
            assert!(self.segment.define(&Definition::Module(module.clone())), "no room for a module's name");
            sites.defined_modules += 1;
        }
    }

    /// Sightings leave most of the room to sites, and the doubtful ones leave some to the others.
    pub fn define_sighting(&mut self, sighting: Sighting) {
        let Sighting { site, argument, usage, extent, basic, home, holders, loss, fields } = &sighting;
        let is_finding = loss.is_some() || holders.is_empty() && matches!(home, Home::Block { .. });
        // Many paths lead to one line, and what it does with one variable needs saying only for the longest.
        let what = holders.is_empty().then_some((home, extent.has_gaps, extent.joined));
        let key = FxBuildHasher.hash_one((
            self.sites.lines[*site as usize],
            argument,
            usage,
            basic,
            what,
            holders,
            loss,
            fields,
        ));
        let is_covered = self.sites.sighted.get(&key).is_some_and(|&bytes| bytes >= extent.bytes || what.is_none());
        if is_covered {
            return;
        }
        let before = self.segment.defined_bytes();
        if before > DEFINITION_BYTES - RESERVED_BYTES || !is_finding && self.sites.sighting_bytes > SIGHTING_BYTES {
            return self.segment.note_gap(Gap::Sightings);
        }
        self.sites.sighted.insert(key, extent.bytes);
        self.define_modules();
        self.segment.define(&Definition::Sighting(sighting));
        self.sites.sighting_bytes += self.segment.defined_bytes() - before;
    }

    pub fn modules(&mut self) -> &mut ModuleTable {
        &mut self.sites.modules
    }

    pub fn owner_of(&mut self, address: usize) -> Option<Owner> {
        self.sites.modules.frame(address).map(|frame| self.sites.owner(&frame))
    }

    /// The module and the address in its file, if the module is the program's own.
    pub fn in_program(&mut self, address: usize) -> Option<(u32, u64)> {
        match self.sites.modules.frame(address).filter(|frame| self.sites.owner(frame) == Owner::Program)? {
            Frame::Native { module, address } => Some((module, address)),
            Frame::Script { .. } => None,
        }
    }

    /// The key of the site of the call that a thread is in.
    pub fn present_site_key(&self, thread: usize) -> u32 {
        self.site_keys(self.tables.threads[thread % record::segment::THREADS].site).sites
    }

    /// What identifies a site, and its procedure, in every process.
    #[inline(always)]
    pub fn site_keys(&self, site: u16) -> Checkpoint {
        self.sites.keys[usize::from(site)]
    }
}
