//! The program's buffers: each passes [`Checker::admit`], and is in flight from [`Checker::take_off`] to
//! [`Checker::land`].

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::rc::Rc;

use record::memory::Fields;
use record::{FaultKind, Gravity};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Checker;
use super::checksums::{Checksum, Checksums};
use super::datatypes::{Datatype, Footprint};
use super::progress::Bases;

/// Further buffers in flight go unwatched.
const MOST_FLIGHTS: usize = 128 << 10;
/// Up to this many are searched one by one.
const LISTED: usize = u64::BITS as usize;
/// Of many buffers that interleave with a new one, only so many are compared with it.
const MOST_COMPARED: usize = 64;
const VERDICTS_KEPT: usize = 16 << 10;

/// What MPI does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Read,
    /// It may read it too.
    Written,
    /// A window's memory, or the buffer for buffered sends.
    Lent,
}

/// A buffer argument, wherever it points.
pub struct Region {
    /// Among the call's arguments.
    pub position: usize,
    pub label: &'static str,
    /// Relative to the pointer.
    pub footprint: Footprint,
    /// `None` if the region is untyped, or has several datatypes.
    pub datatype: Option<Rc<Datatype>>,
    pub role: Role,
    /// What is written may be shorter.
    pub is_room: bool,
    /// Some of it is only read, as a rank's own part of a gather in place is.
    pub is_partly_kept: bool,
    /// A hash of the footprint, the content and the role.
    pub key: u64,
    pub fields: Option<Fields>,
    /// Stands for the basic types and their places; 0 if they are unknown.
    pub content: u32,
}

/// Names a flight. Once that has landed it names none.
#[derive(Clone, Copy)]
pub struct FlightId {
    pub index: u32,
    serial: NonZeroU32,
}

struct Flight {
    serial: NonZeroU32,
    site: u16,
    base: usize,
    region: Rc<Region>,
    checksum: Option<Checksum>,
    /// Its place among the listed spans.
    place: Option<u8>,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    flight: u32,
}

/// The spans of the flights that have one role.
#[derive(Default)]
struct Index {
    listed: Vec<Span>,
    /// A bit for each of `listed` that is in use. The others are empty.
    used: u64,
    /// Around all that have been listed since none was.
    hull: (usize, usize),
    /// The rest: the logarithm of the length, the start, the end and the flight.
    sorted: BTreeSet<(u32, usize, usize, u32)>,
    /// A bit for each logarithm in `sorted`.
    lengths: u64,
}

pub struct Buffers {
    flights: Vec<Option<Flight>>,
    vacant: Vec<u32>,
    serial: NonZeroU32,
    /// Of the buffers that MPI reads, and of those that it writes.
    indices: [Index; 2],
    /// Whether two footprints overlap at a distance.
    verdicts: FxHashMap<(u64, u64, i64), bool>,
    checksums: Checksums,
}

impl Region {
    pub fn new(
        position: usize,
        label: &'static str,
        footprint: Footprint,
        datatype: Option<Rc<Datatype>>,
        role: Role,
    ) -> Self {
        let count = |datatype: &Datatype| footprint.bytes() / datatype.extents.size.max(1);
        let fields = datatype.as_ref().and_then(|datatype| datatype.fields(count(datatype)));
        let pattern = datatype.as_ref().and_then(|datatype| datatype.pattern.as_ref()).map_or(0, |pattern| pattern.id);
        let content =
            fields.as_ref().map_or(pattern, |fields| (FxBuildHasher.hash_one((pattern, fields)) >> 32) as u32);
        let key = FxBuildHasher.hash_one((&footprint, content, role as u8));
        Self { position, label, key, footprint, datatype, role, is_room: false, is_partly_kept: false, fields, content }
    }

    /// The address of its first byte, and that past its last.
    #[inline]
    pub fn span(&self, base: usize) -> (usize, usize) {
        let (start, end) = self.footprint.bounds;
        (base.wrapping_add(start as usize), base.wrapping_add(end as usize))
    }
}

impl Span {
    fn key(self) -> (u32, usize, usize, u32) {
        (self.end.wrapping_sub(self.start).max(1).ilog2(), self.start, self.end, self.flight)
    }
}

impl Index {
    /// Returns its place among the listed.
    #[inline]
    fn insert(&mut self, span: Span) -> Option<u8> {
        let place = self.used.trailing_ones() as usize;
        if place == LISTED {
            self.lengths |= 1 << span.key().0;
            self.sorted.insert(span.key());
            return None;
        }
        let (start, end) = if self.used == 0 { (span.start, span.end) } else { self.hull };
        self.hull = (start.min(span.start), end.max(span.end));
        self.used |= 1 << place;
        match self.listed.get_mut(place) {
            Some(room) => *room = span,
            None => self.listed.push(span),
        }
        Some(place as u8)
    }

    #[inline]
    fn remove(&mut self, span: Span, place: Option<u8>) {
        if let Some(place) = place {
            self.used &= !(1 << place);
            self.listed[usize::from(place)].end = 0;
            self.listed.truncate(LISTED - self.used.leading_zeros() as usize);
        } else {
            self.sorted.remove(&span.key());
            self.lengths *= u64::from(!self.sorted.is_empty());
        }
    }

    #[inline]
    fn may_meet(&self, start: usize, end: usize) -> bool {
        let meets = |(first, last)| (first < end) & (start < last);
        self.lengths != 0 || meets(self.hull) && self.listed.iter().any(|span| meets((span.start, span.end)))
    }

    /// The flights whose spans meet this one.
    fn meeting(&self, start: usize, end: usize) -> impl Iterator<Item = u32> {
        let mut lengths = self.lengths;
        let next_length = move || (lengths != 0).then(|| lengths.trailing_zeros()).inspect(|_| lengths &= lengths - 1);
        let sorted = std::iter::from_fn(next_length).flat_map(move |length| {
            let earliest = start.saturating_sub(2usize.saturating_pow(length + 1)).min(end);
            self.sorted.range((length, earliest, 0, 0)..(length, end, 0, 0)).rev().take(MOST_COMPARED)
        });
        let all = self.listed.iter().copied().chain(sorted.map(|&(_, start, end, flight)| Span { start, end, flight }));
        all.filter(move |span| span.start < end && start < span.end).map(|span| span.flight)
    }
}

fn overlap(verdicts: &mut FxHashMap<(u64, u64, i64), bool>, first: (&Region, usize), second: (&Region, usize)) -> bool {
    let distance = second.1.wrapping_sub(first.1) as isize as i64;
    let compare = || first.0.footprint.overlaps(&second.0.footprint, distance);
    if first.0.footprint.is_simple() && second.0.footprint.is_simple() {
        return compare();
    }
    if verdicts.len() == VERDICTS_KEPT {
        verdicts.clear();
    }
    *verdicts.entry((first.0.key, second.0.key, distance)).or_insert_with(compare)
}

impl Buffers {
    pub fn new() -> Self {
        Self {
            flights: Vec::new(),
            vacant: Vec::new(),
            serial: NonZeroU32::MIN,
            indices: Default::default(),
            verdicts: FxHashMap::default(),
            checksums: Checksums::new(),
        }
    }

    pub fn may_be_on_device(&mut self) -> bool {
        self.checksums.may_be_on_device()
    }

    pub fn is_in_flight(&self, id: FlightId) -> bool {
        self.flights[id.index as usize].as_ref().is_some_and(|flight| flight.serial == id.serial)
    }
}

impl Checker {
    /// Every buffer of every operation comes by here, before MPI gets it.
    #[inline(always)]
    pub(super) fn admit(&mut self, site: u16, regions: &[Rc<Region>], bases: &Bases) {
        for (position, (region, &base)) in regions.iter().zip(bases).enumerate() {
            self.memory.see_region(site, region, base);
            let (start, end) = region.span(base);
            for (other, &other_base) in regions[..position].iter().zip(bases) {
                let (other_start, other_end) = other.span(other_base);
                if start < other_end && other_start < end && [region.role, other.role].contains(&Role::Written) {
                    self.compare_own(site, (other, other_base), (region, base));
                }
            }
            let [read, written] = &self.buffers.indices;
            let may_clash = match region.role {
                Role::Read => written.may_meet(start, end),
                Role::Written => written.may_meet(start, end) || read.may_meet(start, end),
                Role::Lent => false,
            };
            if may_clash {
                self.compare_with_flights(site, region, base);
            }
        }
    }

    #[inline(never)]
    fn compare_own(&mut self, site: u16, first: (&Region, usize), second: (&Region, usize)) {
        if overlap(&mut self.buffers.verdicts, first, second) {
            self.faults.raise_error(FaultKind::BufferOverlap, site, || {
                let how = if first.1 == second.1 { "the same memory" } else { "overlapping memory" };
                format!("was given {how} as `{}` and `{}`", first.0.label, second.0.label)
            });
        }
    }

    #[inline(never)]
    fn compare_with_flights(&mut self, site: u16, region: &Region, base: usize) {
        let Buffers { flights, indices, verdicts, .. } = &mut self.buffers;
        let (start, end) = region.span(base);
        let rivals =
            indices[usize::from(region.role == Role::Read)..].iter().flat_map(|index| index.meeting(start, end));
        let mut rivals = rivals.filter_map(|index| flights[index as usize].as_ref());
        let Some(rival) = rivals.find(|rival| overlap(verdicts, (region, base), (&rival.region, rival.base))) else {
            return;
        };
        self.faults.raise(FaultKind::BufferOverlap, Gravity::Certain, site, |fault| {
            let [own, other] =
                [region.role, rival.region.role].map(|role| if role == Role::Read { "reads" } else { "writes" });
            fault.message =
                format!("{own} `{}`, which overlaps a buffer that an unfinished operation {other}", region.label);
            fault.parties.push((rival.site.into(), format!("{other} `{}`, and is not completed", rival.region.label)));
        });
    }

    /// MPI keeps the buffer beyond the call. `None` if there are too many to watch.
    #[inline(always)]
    pub(super) fn take_off(&mut self, site: u16, base: usize, region: &Rc<Region>) -> Option<FlightId> {
        let buffers = &mut self.buffers;
        let index = match buffers.vacant.pop() {
            Some(index) => index,
            None if buffers.flights.len() == MOST_FLIGHTS => return None,
            None => {
                buffers.flights.push(None);
                buffers.flights.len() as u32 - 1
            }
        };
        buffers.serial = buffers.serial.checked_add(1).unwrap_or(NonZeroU32::MIN);
        let ((start, end), serial) = (region.span(base), buffers.serial);
        let place = buffers
            .indices
            .get_mut(region.role as usize)
            .and_then(|all| all.insert(Span { start, end, flight: index }));
        let checksum = if region.role == Role::Read { buffers.checksums.take(site, region, base) } else { None };
        buffers.flights[index as usize] =
            Some(Flight { serial, site, base, region: Rc::clone(region), checksum, place });
        self.memory.hold(index, site, region, base);
        if let Some(watch) = &mut self.watch {
            watch.take_off(index, site, region, base);
        }
        Some(FlightId { index, serial })
    }

    /// The buffer is the program's again. `ended_at` is the call that says so; `None` if it may have been for a while.
    #[inline]
    pub(super) fn land(&mut self, id: FlightId, ended_at: Option<u16>) {
        let buffers = &mut self.buffers;
        let Some(flight) = buffers.flights[id.index as usize].take_if(|flight| flight.serial == id.serial) else {
            return;
        };
        buffers.vacant.push(id.index);
        let ended_at = if self.memory.let_go(id.index) { ended_at } else { None };
        if let Some(watch) = &mut self.watch {
            watch.land(id.index, flight.site, &flight.region, flight.base, ended_at.is_some());
        }
        let (start, end) = flight.region.span(flight.base);
        if let Some(index) = buffers.indices.get_mut(flight.region.role as usize) {
            index.remove(Span { start, end, flight: id.index }, flight.place);
        }
        if let (Some(checksum), Some(ended_at)) = (flight.checksum, ended_at)
            && buffers.checksums.has_changed(checksum, &flight.region, flight.base)
        {
            self.faults.note(FaultKind::BufferModified, Gravity::Certain, flight.site, |fault| {
                fault.message = format!("was still reading `{}` when the program changed it", flight.region.label);
                fault.parties.push((ended_at.into(), "the buffer is the program's again only after this call".into()));
            });
        }
    }
}
