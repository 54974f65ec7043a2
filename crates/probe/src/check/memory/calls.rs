//! The memory of a call's arguments: buffers, arrays, and how much of a receive's room is filled.

use std::mem::MaybeUninit;
use std::rc::Rc;

use mpi_api::abi::{AbiKind, LARGEST_STATUS};
use record::log::{Basic, Class};
use record::memory::{Extent, Usage};
use smallvec::SmallVec;

use super::{Buffer, Caller, Content, Found, Memory, Task};
use crate::check::buffers::{Region, Role};
use crate::check::plan::Plan;
use crate::check::spec::{Family, Form, Given, Name, Rule, Width};
use crate::library::{Mpi, element};
use crate::recorder::Recorder;
use crate::thread::Thread;

/// A call that completes more requests is left to ignore their statuses.
const MOST_STATUSES: usize = 1 << 10;

pub type StatusRoom = SmallVec<[MaybeUninit<[u64; LARGEST_STATUS / 8]>; 8]>;

impl Buffer {
    fn of(site: u16, region: &Region, pointer: usize) -> Self {
        let (first, end) = region.span(pointer);
        let bytes = end.wrapping_sub(first) as u64;
        let joined = match &region.datatype {
            Some(datatype) => {
                let (start, end) = datatype.footprint.bounds;
                if datatype.may_join { end.abs_diff(start) } else { 0 }
            }
            // The parts of `MPI_Alltoallw` lie at displacements in bytes.
            None if region.role == Role::Lent => 0,
            None => bytes,
        };
        let usage = match region.role {
            Role::Read => Usage::Read,
            Role::Written if region.is_room => Usage::Room,
            Role::Written => Usage::Written,
            Role::Lent => Usage::Exposed,
        };
        let extent = Extent { bytes, has_gaps: !region.footprint.is_contiguous(), joined };
        Self { site, argument: region.label, usage, pointer, first, extent, content: region.content }
    }

    #[inline(always)]
    fn array(call: &Given, position: usize, usage: Usage, bytes: u64) -> Self {
        let (argument, first) = (call.spec.arguments[position].label, call.words[position] as usize);
        let extent = Extent { bytes, ..Extent::default() };
        Self { site: call.site, argument, usage, pointer: first, first, extent, content: 0 }
    }
}

/// The length of the message that a status describes. The standard ABI does not say where it keeps that.
#[inline(always)]
pub fn bytes_received(mpi: &Mpi, status: usize) -> Option<u64> {
    // SAFETY: the fields lie within the status, which MPI has filled.
    unsafe {
        match mpi.abi.kind {
            AbiKind::OpenMpi => Some(element::<usize>(status + 16, 0) as u64),
            AbiKind::Mpich => {
                Some(u64::from(element::<u32>(status, 0)) | u64::from(element::<u32>(status, 1) >> 1) << 32)
            }
            AbiKind::Standard => None,
        }
    }
}

/// The room of a blocking receive.
#[inline(always)]
fn room<'a>(call: &Given, plan: Option<&'a Plan>) -> Option<&'a Region> {
    let receives = call.spec.form == Form::Blocking && matches!(call.spec.family, Family::Message | Family::Claim);
    plan.filter(|_| receives)?.regions.last().map(|region| &**region).filter(|region| region.is_room)
}

#[inline(always)]
fn request_count(call: &Given) -> Option<usize> {
    // An array of requests follows its count.
    let is_array = call.spec.arguments.get(1)?.name == Name::ArrayOfRequests;
    is_array.then(|| call.words[0].max(0) as usize)
}

impl Memory {
    #[inline(always)]
    pub fn enter(&mut self, call: &Given, recorder: &mut Recorder) {
        self.caller = Caller::of(call);
        self.holds.check_frames(recorder, self.caller);
        match call.spec.family {
            Family::Completion | Family::Start => self.see_requests(call),
            Family::Finalize => self.flush(recorder),
            Family::Local if call.spec.stem == "Abort" => self.flush(recorder),
            _ => {}
        }
    }

    /// After a call that has succeeded.
    #[inline(always)]
    pub fn leave(&mut self, call: &Given, recorder: &mut Recorder, plan: Option<&Plan>, status: usize) {
        if let Some(region) = room(call, plan).filter(|_| status != call.mpi.abi.status_ignore) {
            // Other threads may have made calls since this one began.
            self.caller = Caller::of(call);
            let found = self.known(self.region_key(call.site, region, call.words[region.position] as usize));
            if let Some(task) = found.and_then(|found| found.fill(call.mpi, status)) {
                self.tasks.push(task);
            }
        } else if call.spec.family == Family::Finalize && !call.has(Name::Session) {
            self.holds.remove_all();
        }
        self.place_all(recorder);
    }

    fn flush(&mut self, recorder: &mut Recorder) {
        self.arguments.values_mut().for_each(|argument| argument.flush(recorder));
    }

    #[inline(always)]
    fn region_key(&self, site: u16, region: &Region, base: usize) -> u64 {
        self.key(site, region.position, base, region.key)
    }

    #[inline(always)]
    pub fn see_region(&mut self, site: u16, region: &Region, base: usize) {
        let key = self.region_key(site, region, base);
        if self.known(key).is_none() {
            self.find_later(key, Buffer::of(site, region, base), || Content {
                basic: region.datatype.as_ref().and_then(|datatype| datatype.basic()).cloned(),
                fields: region.fields.clone(),
            });
        }
    }

    #[inline(always)]
    fn see_array(&mut self, call: &Given, position: usize, usage: Usage, bytes: u64, basic: Option<(&str, usize)>) {
        let key = self.key(call.site, position, call.words[position] as usize, bytes);
        if self.known(key).is_none() {
            let id = basic.map_or(0, |(name, _)| crate::recorder::hash_bytes(name.as_bytes()) as u32);
            let basic = basic.map(|(name, size)| Basic { name: name.into(), class: Class::Integer, size: size as u32 });
            self.find_later(key, Buffer { content: id, ..Buffer::array(call, position, usage, bytes) }, || Content {
                basic,
                fields: None,
            });
        }
    }

    #[inline(always)]
    fn see_requests(&mut self, call: &Given) {
        let Some(count) = request_count(call).filter(|&count| count > 0) else { return };
        let (abi, last) = (&call.mpi.abi, call.words.len() - 1);
        let width = if abi.int_handles { size_of::<u32>() } else { size_of::<usize>() };
        self.see_array(call, 1, Usage::Read, count as u64 * width as u64, None);
        if call.spec.arguments[last].name == Name::ArrayOfStatuses && call.words[last] as usize != abi.status_ignore {
            let usage = if call.has(Name::Outcount) { Usage::Room } else { Usage::Written };
            self.see_array(call, last, usage, count as u64 * abi.status_size as u64, None);
        }
    }

    /// In Fortran it is an array, and easily declared as a single integer.
    pub fn see_status(&mut self, call: &Given) {
        if let Some(position) = call.position(Name::Status) {
            self.see_array(call, position, Usage::Written, call.mpi.abi.status_size as u64, None);
        }
    }

    /// An input array of integers, such as counts.
    pub fn see_integers(&mut self, call: &Given, name: Name, length: i64) {
        let Some(position) = call.position(name).filter(|_| length > 0) else { return };
        let (name, size) = match call.width(name) {
            Width::Int => ("int", size_of::<i32>()),
            Width::Word => ("MPI_Aint", size_of::<usize>()),
            Width::Long => ("MPI_Count", size_of::<i64>()),
        };
        self.see_array(call, position, Usage::Read, (length as u64).saturating_mul(size as u64), Some((name, size)));
    }

    /// MPI keeps a buffer that has been seen, until [`Self::let_go`].
    #[inline(always)]
    pub fn hold(&mut self, flight: u32, site: u16, region: &Region, base: usize) {
        let key = self.region_key(site, region, base);
        match self.known(key) {
            Some(found) => self.holds.add(flight, Rc::clone(found)),
            None => self.tasks.push(Task::Find(Buffer::of(site, region, base), key, Some(flight))),
        }
    }

    /// False if its memory has been taken away, which says all that there is to say about it.
    #[inline(always)]
    pub fn let_go(&mut self, flight: u32) -> bool {
        if !self.tasks.is_empty() {
            self.tasks.retain(|task| !matches!(task, Task::Find(_, _, Some(held)) if *held == flight));
        }
        self.holds.remove(flight);
        self.holds.lost.is_empty() || !self.holds.lost.remove(&flight)
    }

    /// What to pass in place of ignored statuses: only they tell whether a message outgrows its variable.
    #[inline(always)]
    pub fn statuses_for(&self, call: &Given, plan: Option<&Plan>, own: &mut StatusRoom) -> usize {
        let count = match call.spec.family {
            Family::Completion if self.holds.doubtful_rooms > 0 => request_count(call).unwrap_or(1),
            _ => room(call, plan).map_or(0, |_| 1),
        };
        if count == 0
            || count > MOST_STATUSES
            || call.spec.arguments.last().is_none_or(|last| last.rule != Rule::Status)
        {
            return call.mpi.abi.status_ignore;
        }
        own.reserve(count);
        own.as_mut_ptr().expose_provenance()
    }

    /// A flight has ended well. `status` is 0 if there is none.
    #[inline(always)]
    pub fn complete(&mut self, mpi: &Mpi, flight: u32, status: usize) {
        if let Some(task) = self.holds.get(flight).and_then(|found| found.fill(mpi, status)) {
            self.tasks.push(task);
        }
    }
}

impl Caller {
    #[inline(always)]
    fn of(call: &Given) -> Self {
        Self { wrapper: Thread::current().map_or(0, |thread| thread.outer.get().frame), site: call.site }
    }
}

impl Found {
    /// What to record if the message is its longest so far.
    #[inline(always)]
    fn fill(&self, mpi: &Mpi, status: usize) -> Option<Task> {
        let room = &self.buffer;
        let bytes = (self.is_doubtful_room && status != 0).then(|| bytes_received(mpi, status))??;
        (self.filled.get() < bytes && bytes <= room.extent.bytes).then(|| {
            self.filled.set(bytes);
            Task::Note(Buffer { usage: Usage::Written, extent: Extent { bytes, ..room.extent }, ..*room }, self.place)
        })
    }
}
