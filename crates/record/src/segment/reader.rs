//! Copies a live or dead rank's state out of its segment.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use super::*;
use crate::mailbox::copy_out;
use crate::sketch::Sketch;
use crate::*;

/// Tries at a copy that no change overlaps. A rank that is stuck needs one.
const ATTEMPTS: usize = 2;

/// The few counters that tell whether a rank is moving.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pulse {
    pub version: u64,
    pub progress: u64,
    pub failed_polls: u64,
    pub inside_mpi: bool,
    /// Some thread is in a call that waits for other ranks.
    pub blocked: bool,
}

pub struct Reader {
    mapping: Mapping,
    identity: Identity,
    readings: Vec<variables::Reading>,
    code: Arc<Code>,
    definitions_read: usize,
    observations_read: usize,
}

/// Copies the first `$count` entries of one of the tables.
macro_rules! copy {
    ($reader:expr, $table:ident, $count:expr) => {
        // SAFETY: the place lies in the live mapping, and no reference to it is made.
        unsafe { copy_prefix(&raw const (*$reader.segment().tables.get()).$table, $count as usize) }
    };
}

/// # Safety
/// `table` must be readable, and any bit pattern must be a `T`. Another process may be writing it.
unsafe fn copy_prefix<T: Copy, const N: usize>(table: *const [T; N], count: usize) -> Vec<T> {
    let mut entries = Vec::<T>::with_capacity(count.min(N));
    // SAFETY: both sides hold that many entries. A racing write only tears the copy, which the
    // version shows.
    unsafe {
        table.cast::<T>().copy_to_nonoverlapping(entries.as_mut_ptr(), count.min(N));
        entries.set_len(count.min(N));
    }
    entries
}

impl Reader {
    /// Maps a segment whose probe has finished setting it up.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mapping = Mapping::new(&OpenOptions::new().read(true).write(true).open(path)?)?;
        Ok(Self {
            mapping,
            identity: Identity::default(),
            readings: Vec::new(),
            code: Arc::default(),
            definitions_read: 0,
            observations_read: 0,
        })
    }

    fn segment(&self) -> &Segment {
        self.mapping.segment()
    }

    pub fn ring(&self) -> Option<&Ring> {
        self.mapping.annex().map(|annex| &annex.ring)
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        self.mapping.exchange()
    }

    pub fn pages(&self) -> Option<&Pages> {
        self.mapping.pages()
    }

    pub fn lifeline(&self) -> [u64; 2] {
        self.segment().lifeline.each_ref().map(|number| number.load(Ordering::Relaxed))
    }

    pub fn mailbox(&self) -> &Mailbox {
        &self.segment().mailbox
    }

    fn counters(&self) -> Counters {
        // SAFETY: the place lies in the live mapping and holds plain integers.
        unsafe { (&raw const (*self.segment().tables.get()).counters).read_volatile() }
    }

    pub fn pulse(&self) -> Pulse {
        let version = self.segment().version.load(Ordering::Acquire) as u64;
        let counters = self.counters();
        let threads = copy!(self, threads, counters.threads);
        let waits = || threads.iter().map(|thread| Wait::from_code(thread.wait));
        Pulse {
            version,
            progress: counters.progress,
            failed_polls: counters.failed_polls,
            inside_mpi: waits().any(|wait| wait != Wait::Outside),
            blocked: Phase::from_code(counters.phase) == Phase::Finalized
                || waits().any(|wait| matches!(wait, Wait::All | Wait::Any | Wait::Opaque | Wait::Finalize)),
        }
    }

    /// Everything but `watch` and `stacks`, which are the agent's to fill.
    pub fn read(&mut self) -> Process {
        let mut copy = self.copy();
        for _ in 1..ATTEMPTS {
            if copy.torn {
                copy = self.copy();
            }
        }
        let faults = self.mapping.annex().map(Annex::faults).unwrap_or_default();
        // After the tables, so that every site which they name is defined.
        self.read_definitions();
        self.read_observations();
        if let Some(identity) = self.segment().identity.read() {
            self.identity = identity;
        }
        if let Some(readings) = self.segment().readings.read() {
            self.readings = readings;
        }
        let segment = self.segment();
        let gaps = segment.gaps.load(Ordering::Relaxed);
        let mut recording = Recording { faults, readings: self.readings.clone(), ..copy.decode() };
        recording.calls += (segment.own_queries.load(Ordering::Relaxed) as u64)
            + (segment.other_queries.load(Ordering::Relaxed) as u64);
        recording.gaps = Gap::ALL.iter().copied().filter(|&gap| gaps & 1 << gap as u8 != 0).collect();
        Process {
            identity: self.identity.clone(),
            code: Arc::clone(&self.code),
            recording,
            ending: segment.mailbox.ending.read(),
            ..Process::default()
        }
    }

    fn read_definitions(&mut self) {
        let end = self.segment().defined.load(Ordering::Acquire);
        let bytes = copy_out(self.segment().definitions.get(self.definitions_read..end).unwrap_or_default());
        self.definitions_read += bytes.len();
        let mut rest = bytes.as_slice();
        while let Ok(definition) = rmp_serde::from_read(&mut rest) {
            match definition {
                Definition::Module(module) => Arc::make_mut(&mut self.code).modules.push(module),
                Definition::Site(site) => Arc::make_mut(&mut self.code).sites.push(site),
                Definition::Sighting(sighting) => Arc::make_mut(&mut self.code).sightings.push(sighting),
            }
        }
    }

    fn read_observations(&mut self) {
        let new = self.mapping.observations().map(|all| all.read_from(&mut self.observations_read));
        if let Some(new) = new.filter(|new| !new.is_empty()) {
            Arc::make_mut(&mut self.code).observations.extend(new);
        }
    }

    fn copy(&self) -> TablesCopy {
        let version = self.segment().version.load(Ordering::Acquire);
        let counters = self.counters();
        let threads = copy!(self, threads, (counters.threads as usize).min(SPARE_THREAD));
        let awaited_end =
            |(slot, thread): (usize, &ThreadSlot)| awaited_range(slot).start + thread.awaited_count as usize;
        let mut copy = TablesCopy {
            version: version as u64,
            torn: false,
            awaited: copy!(self, awaited, threads.iter().enumerate().map(awaited_end).max().unwrap_or(0)),
            threads,
            history: copy!(self, history, HISTORY),
            polls: copy!(self, polls, POLLS),
            collectives: copy!(self, collectives, counters.collectives.min(COLLECTIVE_HISTORY as u64)),
            operations: copy!(self, operations, counters.operations),
            channels: copy!(self, channels, counters.channels),
            scopes: copy!(self, scopes, counters.scopes),
            sketch: copy!(self, sketch, if counters.sketch_used == 0 { 0 } else { usize::MAX }),
            counters,
        };
        fence(Ordering::Acquire);
        copy.torn = !version.is_multiple_of(2) || version != self.segment().version.load(Ordering::Relaxed);
        copy
    }
}

struct TablesCopy {
    version: u64,
    torn: bool,
    counters: Counters,
    threads: Vec<ThreadSlot>,
    history: Vec<CallSlot>,
    polls: Vec<OperationSlot>,
    collectives: Vec<CollectiveSlot>,
    awaited: Vec<u64>,
    operations: Vec<OperationSlot>,
    channels: Vec<ChannelSlot>,
    scopes: Vec<ScopeSlot>,
    sketch: Vec<sketch::Cell>,
}

impl TablesCopy {
    fn decode(&self) -> Recording {
        let counters = &self.counters;
        let (threads, operations) = self.threads_and_operations();
        Recording {
            version: self.version,
            torn: self.torn,
            phase: Phase::from_code(counters.phase),
            calls: counters.calls,
            progress: counters.progress,
            failed_polls: counters.failed_polls,
            threads,
            operations,
            scopes: self.scopes.iter().filter(|slot| slot.id != NO_SCOPE).map(Scope::from).collect(),
            channels: self.channels.iter().filter_map(|slot| self.channel(slot)).collect(),
            sketch: Sketch::from_cells(self.sketch.iter().copied()),
            history: oldest_first(&self.history, counters.logged)
                .map(|&CallSlot { scope, bytes, peer, tag, site }| Call {
                    site: site as SiteId,
                    scope,
                    peer,
                    tag,
                    bytes,
                })
                .collect(),
            collectives: oldest_first(&self.collectives, counters.collectives)
                .map(|&CollectiveSlot { scope, ordinal, bytes, root, site }| CollectiveCall {
                    scope,
                    ordinal,
                    site,
                    root,
                    bytes,
                })
                .collect(),
            abort: (counters.abort_at != 0).then_some(Abort {
                code: counters.abort_code,
                site: counters.abort_site.into(),
                at: counters.abort_at,
            }),
            gaps: Vec::new(),
            faults: Vec::new(),
            readings: Vec::new(),
        }
    }

    fn scope_id(&self, slot: u16) -> ScopeId {
        self.scopes.get(usize::from(slot)).map_or(NO_SCOPE, |scope| scope.id)
    }

    fn channel(&self, slot: &ChannelSlot) -> Option<Channel> {
        (slot.scope != NO_SLOT && slot.count > 0).then(|| Channel {
            scope: self.scope_id(slot.scope),
            flow: Flow::from_code(slot.flow),
            peer: slot.peer,
            tag: slot.tag,
            highest_tag: slot.highest_tag,
            sketched: slot.sketched != 0,
            count: slot.count,
            site: slot.site.into(),
            bytes: slot.bytes,
        })
    }

    /// Whether it was tested during the later half of the polls that have failed in a row. What was
    /// tested once and then left alone says nothing about the rank's wait.
    fn is_still_polled(&self, slot: &OperationSlot) -> bool {
        slot.last_poll > self.counters.failed_polls_at_progress.midpoint(self.counters.failed_polls)
    }

    fn threads_and_operations(&self) -> (Vec<Thread>, Vec<Operation>) {
        let is_innermost = |thread: &ThreadSlot| {
            thread.tid != 0 && self.threads.iter().all(|other| other.tid != thread.tid || other.depth <= thread.depth)
        };
        let live_threads =
            || self.threads.iter().enumerate().filter(|(_, thread)| thread.only_asks == 0 && is_innermost(thread));

        // Each with the slot of the thread whose blocking call it belongs to.
        let mut slots: Vec<(Option<usize>, &OperationSlot)> = Vec::new();
        for (index, thread) in live_threads() {
            slots.extend(thread.own.iter().take(thread.own_count.into()).map(|slot| (Some(index), slot)));
        }
        slots.extend(self.operations.iter().filter(|slot| slot.has(OperationSlot::USED)).map(|slot| (None, slot)));
        slots.extend(self.polls.iter().filter(|slot| self.is_still_polled(slot)).map(|slot| (None, slot)));
        let (mut slots, idle): (Vec<_>, Vec<_>) = slots
            .into_iter()
            .partition(|(_, slot)| !slot.has(OperationSlot::IDLE) || slot.kind == OperationKind::Collective as u8);
        slots.sort_by_key(|(_, slot)| slot.serial);

        let mut by_handle: HashMap<u64, Vec<u32>> = idle.iter().map(|(_, slot)| (slot.handle, Vec::new())).collect();
        for (index, (owner, slot)) in (0..).zip(&slots) {
            if owner.is_none() {
                by_handle.entry(slot.handle).or_default().extend((!slot.has(OperationSlot::IDLE)).then_some(index));
            }
        }
        let threads = live_threads().map(|(index, slot)| {
            let own = (0..).zip(&slots).filter(|(_, (owner, _))| *owner == Some(index));
            let mut thread = Thread {
                tid: slot.tid,
                site: slot.site.into(),
                wait: Wait::from_code(slot.wait),
                awaited: own.map(|(operation, _)| operation).collect(),
                awaits_unknown: false,
            };
            if matches!(thread.wait, Wait::All | Wait::Any) {
                let range = awaited_range(index);
                thread.awaits_unknown = slot.awaited_count as usize > range.len();
                let kept = self.awaited.iter().skip(range.start).take(range.len().min(slot.awaited_count as usize));
                for handle in kept.filter(|&&handle| handle != 0) {
                    match by_handle.get_mut(handle) {
                        Some(all) if handle & EPOCH_HANDLE != 0 => thread.awaited.extend(all.iter()),
                        Some(sharing) => take_request(sharing, &slots, &mut thread.awaited),
                        None => thread.awaits_unknown |= handle & EPOCH_HANDLE == 0,
                    }
                }
            }
            thread
        });
        (threads.collect(), slots.iter().map(|(_, slot)| self.operation(slot)).collect())
    }

    fn operation(&self, slot: &OperationSlot) -> Operation {
        Operation {
            kind: OperationKind::from_code(slot.kind),
            site: slot.site.into(),
            scope: self.scope_id(slot.scope),
            peer: slot.peer,
            tag: slot.tag,
            bytes: slot.bytes,
            ordinal: slot.ordinal,
            needs: Needs::from_code(slot.needs),
            round: slot.round,
            idle: slot.has(OperationSlot::IDLE),
            cancelled: slot.has(OperationSlot::CANCELLED),
            polled_at: self.is_still_polled(slot).then_some(slot.poll_site.into()),
        }
    }
}

/// Moves the newest request's operations out of those that share a handle.
fn take_request(sharing: &mut Vec<u32>, slots: &[(Option<usize>, &OperationSlot)], awaited: &mut Vec<u32>) {
    while let Some(index) = sharing.pop() {
        awaited.push(index);
        if !slots[index as usize].1.has(OperationSlot::PAIRED) {
            break;
        }
    }
}

fn oldest_first<T>(ring: &[T], written: u64) -> impl Iterator<Item = &T> {
    let length = ring.len() as u64;
    (written.saturating_sub(length)..written).map(move |position| &ring[(position % length) as usize])
}

impl From<&ScopeSlot> for Scope {
    fn from(slot: &ScopeSlot) -> Self {
        let name = slot.name.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default();
        let stride = 1u64 << slot.stride_log.min(63);
        let bridge = &slot.bridge;
        Scope {
            id: slot.id,
            kind: ScopeKind::from_code(slot.kind),
            name: String::from_utf8_lossy(name).into_owned(),
            created_at: slot.created_at.into(),
            rank: slot.rank,
            size: slot.size,
            remote_size: slot.remote_size,
            second_group: slot.second_group != 0,
            freed: slot.freed != 0,
            uncertain: slot.uncertain != 0,
            bridge: (bridge.id != 0).then_some(Bridge {
                kind: BridgeKind::from_code(bridge.kind),
                id: bridge.id,
                port: bridge.port,
                local_size: bridge.local_size,
                remote_size: bridge.remote_size,
                entered: bridge.entered,
                returned: bridge.returned,
            }),
            sources: slot.sources.iter().copied().take(slot.source_count.into()).collect(),
            collectives: slot.collectives,
            checkpoints: slot.checkpoints.iter().copied().take((slot.collectives / stride) as usize).collect(),
            stride,
        }
    }
}
