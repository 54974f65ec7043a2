//! The process's MPI state: the segment's tables, and private indices into them.

mod channels;
mod datatypes;
mod requests;
mod scopes;
mod sites;
mod tracer;

pub use record::combine;
use record::segment::{
    CallSlot, Counters, HISTORY, OperationSlot, POLLS, SPARE_THREAD, Segment, THREADS, Tables, ThreadSlot,
    awaited_range,
};
use record::sketch::mix;
use record::trace::{Departure, Pages};
use record::{Gap, NO_PEER, NO_SCOPE, ScopeId, UNKNOWN_BYTES, Wait};

use crate::library::Mpi;

pub use channels::Route;
pub use tracer::{pause as pause_trace, role_of};

pub struct Recorder {
    segment: &'static Segment,
    tables: &'static mut Tables,
    /// The serial number of the newest operation.
    serial: u64,
    sites: sites::Sites,
    scopes: scopes::Scopes,
    channels: channels::Channels,
    requests: requests::Requests,
    datatypes: datatypes::Datatypes,
    tracer: tracer::Tracer,
}

/// The recorder, as one call of one thread sees it.
pub struct Call<'a> {
    pub mpi: &'a Mpi,
    pub site: u16,
    pub is_traced: bool,
    recorder: &'a mut Recorder,
    thread: usize,
}

pub fn hash_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |hash, &byte| mix(hash ^ u64::from(byte)))
}

/// Spreads a key over a table of `size` entries, a power of two.
#[inline(always)]
fn bucket(key: u64, size: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - size.ilog2())) as usize
}

/// A [`bucket`] in two instructions, for keys that differ in their low half.
#[inline(always)]
fn quick_bucket(key: u32, size: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b1) >> (32 - size.ilog2())) as usize
}

/// A large array, without a copy on the program's stack.
pub fn boxed_array<T: Clone + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].into_boxed_slice().try_into().unwrap_or_else(|_| unreachable!("the length is N"))
}

impl Recorder {
    /// # Safety
    /// Nothing else in this process may use the segment's tables.
    pub unsafe fn new(segment: &'static Segment, pages: Option<&'static Pages>) -> Self {
        // SAFETY: by the contract above. The agent only copies them, and checks the version.
        let tables = unsafe { &mut *segment.tables.get() };
        (tables.counters.scopes, tables.counters.channels, tables.counters.operations) = (1, 1, 1);
        Self {
            segment,
            tables,
            serial: 0,
            sites: sites::Sites::new(),
            scopes: scopes::Scopes::default(),
            channels: channels::Channels::new(),
            requests: requests::Requests::new(),
            datatypes: datatypes::Datatypes::default(),
            tracer: tracer::Tracer::new(pages),
        }
    }

    /// A slot for the calling thread. `outer` is the slot of the call that it is already in, if any.
    pub fn claim_thread(&mut self, outer: usize) -> usize {
        let depth = self.tables.threads.get(outer).map_or(0, |outer| outer.depth + 1);
        let Some(index) = self.tables.threads[..SPARE_THREAD].iter().position(|slot| slot.tid == 0) else {
            self.segment.note_gap(Gap::Threads);
            return SPARE_THREAD;
        };
        // SAFETY: the call takes no argument.
        let tid = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        let slot = &mut self.tables.threads[index];
        (slot.tid, slot.depth, slot.only_asks) = (tid, depth, u16::from(index != crate::thread::USUAL_SLOT));
        self.tables.counters.threads = self.tables.counters.threads.max(index as u32 + 1);
        self.tracer.seat(index, outer);
        index
    }

    pub fn release_thread(&mut self, slot: usize) {
        self.tables.threads[slot].tid = 0;
        self.tracer.vacate(slot);
    }

    #[inline(always)]
    pub fn traces(&self, thread: usize) -> bool {
        self.tracer.covers(thread)
    }

    #[inline(always)]
    pub fn enter<'a>(&'a mut self, mpi: &'a Mpi, thread: usize, site: u16, is_counted: bool) -> Call<'a> {
        self.tables.counters.calls += u64::from(is_counted);
        self.tables.threads[thread % THREADS].site = site;
        self.resume(mpi, thread, site)
    }

    #[inline(always)]
    pub fn resume<'a>(&'a mut self, mpi: &'a Mpi, thread: usize, site: u16) -> Call<'a> {
        Call { mpi, site, is_traced: false, recorder: self, thread: thread % THREADS }
    }

    /// The thread has left its call without returning from it, so what the call did is unknown.
    pub fn abandon(&mut self, thread: usize) {
        let slot = self.tables.threads[thread];
        let own = slot.own.iter().take(slot.own_count.into());
        for operation in own.filter(|operation| operation.peer != record::INVALID && operation.tag != record::INVALID) {
            self.doubt(operation.scope);
        }
        for index in awaited_range(thread).take(slot.awaited_count as usize) {
            if let Some(found) = self.find(self.tables.awaited[index], u64::MAX) {
                let scope = self.operation(found).scope;
                self.doubt(scope);
            }
        }
        clear(&mut self.tables.threads[thread]);
        if self.traces(thread) {
            self.tracer.leave(thread, Departure::Acted);
        }
    }
}

#[inline(always)]
fn clear(thread: &mut ThreadSlot) {
    (thread.wait, thread.own_count, thread.awaited_count) = (Wait::Outside as u8, 0, 0);
}

impl std::ops::Deref for Call<'_> {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        self.recorder
    }
}

impl std::ops::DerefMut for Call<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        self.recorder
    }
}

impl Call<'_> {
    /// A copy for a function that is not inlined, so that the original can stay in registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Call<'_> {
        Call { recorder: self.recorder, ..*self }
    }

    #[inline(always)]
    pub fn counters(&mut self) -> &mut Counters {
        &mut self.tables.counters
    }

    #[inline(always)]
    pub fn thread_slot(&mut self) -> &mut ThreadSlot {
        &mut self.recorder.tables.threads[self.thread]
    }

    #[inline(always)]
    pub fn leave(mut self) {
        clear(self.thread_slot());
    }

    /// The site of a call that another thread is in.
    pub fn other_threads_call(&self) -> Option<u16> {
        let threads = &self.tables.threads[..self.tables.counters.threads as usize];
        let is_other = |slot: &&ThreadSlot| slot.tid != 0 && slot.tid != self.tables.threads[self.thread].tid;
        threads.iter().filter(is_other).find(|slot| slot.wait != Wait::Outside as u8).map(|slot| slot.site)
    }

    /// Adds the call to the history.
    #[inline(always)]
    pub fn log(&mut self, scope: ScopeId, peer: i32, tag: i32, bytes: u64) {
        let tables = &mut *self.recorder.tables;
        tables.history[tables.counters.logged as usize % HISTORY] =
            CallSlot { scope, bytes, peer, tag, site: self.site.into() };
        tables.counters.logged += 1;
    }

    #[inline(always)]
    pub fn log_plainly(&mut self) {
        self.log(NO_SCOPE, NO_PEER, 0, UNKNOWN_BYTES);
    }

    #[inline(always)]
    pub fn progress(&mut self) {
        let counters = self.counters();
        counters.progress += 1;
        counters.failed_polls_at_progress = counters.failed_polls;
    }

    #[inline(always)]
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Makes the operation one of those that this blocking call waits for.
    #[inline(always)]
    pub fn block_on(&mut self, operation: OperationSlot) {
        let serial = self.next_serial();
        let thread = self.thread_slot();
        thread.own[usize::from(thread.own_count) % 2] = OperationSlot { serial, ..operation };
        thread.own_count = thread.own_count.wrapping_add(1);
    }

    /// The room for the handles that this thread waits for.
    #[inline(always)]
    pub fn awaited(&mut self) -> &mut [u64] {
        &mut self.recorder.tables.awaited[awaited_range(self.thread)]
    }

    /// Makes the call wait for these handles.
    pub fn block_on_handles(&mut self, handles: &[u64]) {
        self.awaited().iter_mut().zip(handles).for_each(|(room, handle)| *room = *handle);
        self.thread_slot().awaited_count = handles.len() as u32;
    }

    /// Counts a failed poll, and returns the count.
    #[inline(always)]
    pub fn fail_poll(&mut self) -> u64 {
        self.counters().failed_polls += 1;
        self.counters().failed_polls
    }

    /// Notes that this call has looked in vain for something that has no request.
    #[inline(always)]
    pub fn poll_in_vain(&mut self, operation: OperationSlot) {
        let sought = u64::from(self.site) << 48
            ^ u64::from(operation.scope) << 40
            ^ (operation.peer as u64) << 20
            ^ operation.tag as u64;
        let last_poll = self.fail_poll();
        self.recorder.tables.polls[bucket(sought, POLLS)] =
            OperationSlot { last_poll, poll_site: self.site, serial: u64::MAX, ..operation };
    }
}
