//! Writes one thread's lane.
//!
//! A call that may come to nothing is held back until it ends or notes something: a failed poll then joins a run
//! of them, and a call during a pause is dropped.

use std::sync::atomic::Ordering;

use super::events::*;
use super::pages::{EVENT_BYTES, PAGE_BYTES, Pages};
use super::{Operation, Outcome, Request};

/// Room for any one event, or its times.
const MARGIN: u32 = 256;
/// A call begins a new block unless it has this much room, so that few go on in another page.
const CALL_MARGIN: u32 = 1024;
const POLL_SITES: usize = 8;
/// A shorter pause between two polls is the loop's own cost, and counts as time in MPI. In ticks: about 1 µs.
const SPIN: u64 = 2 << 10;
/// After so many such pauses in a row, a long one means that the thread lost its core.
const SPINNING: u32 = 1000;
/// After a longer pause than this, about 20 µs, the kernel is asked whether the thread has slept.
const NAP: u64 = 64 << 10;
/// A run of polls is written out after about a second, so that it shows while it lasts.
const LONGEST_RUN: u64 = 2 << 30;

const NOT_HELD: u8 = 0;
const HELD_IDLE: u8 = 1;
const HELD_HIDDEN: u8 = 2;

/// Plain integers, so that any bits are a value. Zeros have no page.
#[repr(C, align(64))]
pub(super) struct Lane {
    /// Positions in the pages' bytes. Side by side, the two that move would be loaded as one word, which stalls.
    events: u32,
    events_end: u32,
    times: u32,
    times_end: u32,
    /// The ticks of the last time that was written.
    last: u64,
    /// A bit for each call in progress, the innermost lowest: whether it is hidden.
    hidden: u64,
    depth: u8,
    held: u8,
    poll_sites: u8,
    held_site: u16,
    spins: u32,
    held_since: u64,
    /// The event bytes of earlier pages.
    offset: u64,
    /// At the last such pause in this run of polls: the thread's CPU time and the steady time, or zeros.
    napped: [u64; 2],
    polls_begin: u64,
    polls_end: u64,
    polls: [Polls; POLL_SITES],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Polls {
    site: u64,
    count: u64,
    ticks: u64,
}

/// What a call has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    Acted,
    /// A local question. It joins a run of polls, but begins none.
    Asked,
    PolledInVain,
}

pub struct Pen<'a> {
    pub(super) pages: &'a Pages,
    pub(super) lane: &'a mut Lane,
}

impl Pen<'_> {
    /// `may_be_idle`: a poll or a local question.
    #[inline(always)]
    pub fn enter(&mut self, site: u16, may_be_idle: bool, ticks: u64) {
        let lane = &mut *self.lane;
        let is_paused = self.pages.is_paused.load(Ordering::Relaxed);
        if lane.depth | lane.held != 0 || is_paused {
            return self.copy().enter_unusually(site, is_paused, ticks);
        }
        if may_be_idle {
            (lane.held, lane.held_site, lane.held_since) = (HELD_IDLE, site, ticks);
            return;
        }
        self.write_entry(site, ticks);
    }

    #[inline(always)]
    pub fn leave(&mut self, departure: Departure, ticks: u64) {
        if self.lane.held != NOT_HELD {
            if self.lane.held == HELD_IDLE && departure == Departure::PolledInVain {
                return self.fold(ticks);
            }
            return self.copy().leave_held(departure, ticks);
        }
        self.write_exit(ticks);
    }

    /// Lets the agent see all that has been written.
    #[inline(always)]
    pub fn publish(&mut self) {
        self.pages.publish(self.lane.events, self.lane.times);
    }

    #[inline(always)]
    pub fn operation(&mut self, Operation { role, needs, scope, peer, tag, bytes }: Operation) {
        let code = OPERATION + role as u8 + 8 * needs as u8;
        let (scope, peer, tag) = (u64::from(scope), from_signed(peer), from_signed(tag));
        if scope | peer | tag < 0x80 {
            // Three numbers of one byte, at once.
            self.prepare_note();
            self.event(u64::from(code) | (scope << 8 | peer << 16 | tag << 24) << 1 | 0x0101_0100, 4);
        } else {
            self.note(code);
            self.number(scope);
            self.number(peer);
            self.number(tag);
        }
        self.number(from_size(bytes));
    }

    /// The call's last operation that has no request gets this one.
    #[inline(always)]
    pub fn keep(&mut self, request: Request) {
        self.prepare_note();
        self.short(KEEP, request);
    }

    #[inline(always)]
    pub fn end(&mut self, request: Request, outcome: Outcome) {
        self.prepare_note();
        match outcome {
            Outcome::Done => self.short(DONE, request),
            Outcome::Cancelled => self.short(CANCELLED, request),
            Outcome::Forgotten => self.short(FORGOTTEN, request),
            Outcome::Matched(source, tag) => {
                self.short(DONE, request);
                self.matched(source, tag);
            }
        }
    }

    /// Of the call's last operation.
    #[inline(always)]
    pub fn matched(&mut self, source: i32, tag: i32) {
        self.note(MATCHED);
        self.number(from_signed(source));
        self.number(from_signed(tag));
    }

    pub fn amount(&mut self, bytes: u64) {
        self.note(AMOUNT);
        self.number(from_size(bytes));
    }

    /// Marks the call as one that pauses the trace or resumes it.
    pub fn control(&mut self, is_paused: bool) {
        self.note(if is_paused { PAUSE } else { RESUME });
    }

    /// For [`super::DEFINITIONS_LANE`].
    pub fn define(&mut self, scope: &crate::Scope) {
        self.append(scope);
    }

    pub(super) fn append(&mut self, entry: &impl serde::Serialize) {
        for byte in rmp_serde::to_vec(entry).expect("a vector has room") {
            self.make_room();
            self.event(byte.into(), 1);
        }
        self.publish();
    }

    /// Writes out what is held back. The lane's writer has gone, perhaps in the middle of an event.
    pub fn close(&mut self) {
        if self.lane.poll_sites == 0 && self.lane.held != HELD_IDLE {
            return;
        }
        if self.lane.events_end != 0 {
            (self.lane.events, self.lane.times) = self.pages.published(self.lane.events);
        }
        // No time follows this one, so the next is written in full.
        self.lane.last = u64::MAX;
        if self.lane.held == HELD_IDLE {
            self.copy().release_held()
        } else {
            self.copy().write_polls()
        }
        self.publish();
    }

    /// For a function that is not inlined, so that the original can stay in registers.
    #[inline(always)]
    fn copy(&mut self) -> Pen<'_> {
        Pen { pages: self.pages, lane: self.lane }
    }

    #[inline(never)]
    fn enter_unusually(mut self, site: u16, is_paused: bool, ticks: u64) {
        if self.lane.held != NOT_HELD {
            self.copy().release_held();
        }
        if is_paused {
            (self.lane.held, self.lane.held_since) = (HELD_HIDDEN, ticks);
        } else {
            self.write_entry(site, ticks);
        }
    }

    #[inline(never)]
    fn leave_held(mut self, departure: Departure, ticks: u64) {
        let folds = departure == Departure::Asked && self.lane.poll_sites > 0;
        match self.lane.held {
            HELD_HIDDEN => self.lane.held = NOT_HELD,
            _ if folds => self.fold(ticks),
            _ => {
                self.copy().release_held();
                self.write_exit(ticks);
            }
        }
    }

    #[inline(never)]
    fn release_held(mut self) {
        if std::mem::replace(&mut self.lane.held, NOT_HELD) == HELD_IDLE {
            return self.write_entry(self.lane.held_site, self.lane.held_since);
        }
        self.prepare_call(self.lane.held_since);
        self.event(HIDDEN.into(), 1);
        (self.lane.depth, self.lane.hidden) = (self.lane.depth.wrapping_add(1), self.lane.hidden << 1 | 1);
    }

    #[inline(always)]
    fn fold(&mut self, ticks: u64) {
        let (site, entered) = (u64::from(self.lane.held_site), self.lane.held_since);
        let known = self.lane.polls.iter().take(self.lane.poll_sites.into()).position(|polls| polls.site == site);
        let is_due = ticks.wrapping_sub(self.lane.polls_begin) > LONGEST_RUN;
        let index = known.filter(|_| !is_due).unwrap_or_else(|| self.copy().add_poll_site(is_due));
        let pause = entered.saturating_sub(self.lane.polls_end);
        let is_spin = pause < SPIN;
        let is_waiting = is_spin || self.lane.spins >= SPINNING || pause > NAP && self.copy().has_slept();
        let lane = &mut *self.lane;
        let since = if is_waiting { lane.polls_end } else { entered };
        lane.spins = if is_spin { lane.spins.saturating_add(1) } else { 0 };
        let polls = &mut lane.polls[index % POLL_SITES];
        (polls.count, polls.ticks) = (polls.count + 1, polls.ticks + ticks.saturating_sub(since));
        (lane.polls_end, lane.held) = (ticks, NOT_HELD);
    }

    /// For most of the time since it was last asked.
    #[cold]
    fn has_slept(self) -> bool {
        let now = [libc::CLOCK_THREAD_CPUTIME_ID, libc::CLOCK_MONOTONIC].map(super::clock::nanoseconds);
        let then = std::mem::replace(&mut self.lane.napped, now);
        then[1] != 0 && now[0].saturating_sub(then[0]) < now[1].saturating_sub(then[1]) / 3
    }

    #[cold]
    fn add_poll_site(mut self, is_due: bool) -> usize {
        if self.lane.poll_sites > 0 && (is_due || usize::from(self.lane.poll_sites) >= POLL_SITES) {
            self.copy().write_polls();
        }
        let (index, lane) = (usize::from(self.lane.poll_sites), self.lane);
        if index == 0 {
            lane.napped = [0; 2];
            (lane.polls_begin, lane.polls_end, lane.spins) = (lane.held_since, lane.held_since, 0);
        }
        lane.polls[index] = Polls { site: lane.held_site.into(), count: 0, ticks: 0 };
        lane.poll_sites += 1;
        index
    }

    #[cold]
    fn write_polls(mut self) {
        let sites = usize::from(std::mem::take(&mut self.lane.poll_sites)).min(POLL_SITES);
        let (polls, begin, end) = (self.lane.polls, self.lane.polls_begin, self.lane.polls_end);
        self.prepare_call(begin);
        self.time(begin);
        self.time(end.clamp(begin, begin.saturating_add(NUMBER_END - 1)));
        self.event(u64::from(POLLS) | (sites as u64) << 8, 2);
        for number in polls[..sites].iter().flat_map(|polls| [polls.site, polls.count, polls.ticks]) {
            self.number(number % NUMBER_END);
        }
    }

    #[inline(always)]
    fn write_entry(&mut self, site: u16, ticks: u64) {
        self.prepare_call(ticks);
        self.time(ticks);
        self.short(ENTER, site);
        (self.lane.depth, self.lane.hidden) = (self.lane.depth.wrapping_add(1), self.lane.hidden << 1);
    }

    #[inline(always)]
    fn write_exit(&mut self, ticks: u64) {
        let Some(depth) = self.lane.depth.checked_sub(1) else { return };
        self.make_room();
        let hidden = self.lane.hidden;
        (self.lane.depth, self.lane.hidden) = (depth, hidden >> 1);
        if hidden & 1 == 0 {
            self.time(ticks);
        }
        self.event(LEAVE.into(), 1);
    }

    #[inline(always)]
    fn prepare_call(&mut self, ticks: u64) {
        if self.lane.poll_sites > 0 {
            self.copy().write_polls();
        }
        if self.lacks(CALL_MARGIN) {
            let start = (self.lane.depth == 0).then_some(ticks);
            self.copy().turn_page(start);
        }
    }

    #[inline(always)]
    fn prepare_note(&mut self) {
        if self.lane.held != NOT_HELD {
            self.copy().release_held();
        }
        self.make_room();
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.lacks(MARGIN) {
            self.copy().turn_page(None);
        }
    }

    #[inline(always)]
    fn lacks(&self, room: u32) -> bool {
        let lane = &*self.lane;
        lane.events.wrapping_add(room) > lane.events_end || lane.times.wrapping_add(room / 8) > lane.times_end
    }

    /// `start`: the ticks at which a new block begins.
    #[cold]
    #[inline(never)]
    fn turn_page(mut self, start: Option<u64>) {
        self.publish();
        self.lane.offset = self.lane.offset.wrapping_add((self.lane.events % PAGE_BYTES).into());
        let base =
            self.pages.turn(self.lane, self.lane.events, self.lane.offset, start.map_or(0, |ticks| ticks.max(1)));
        (self.lane.events, self.lane.events_end) = (base, base + EVENT_BYTES);
        (self.lane.times, self.lane.times_end) = (base + EVENT_BYTES, base + PAGE_BYTES);
        if let Some(ticks) = start {
            self.set_clock(ticks);
        }
    }

    #[cold]
    #[inline(never)]
    fn set_clock(mut self, ticks: u64) {
        self.event(CLOCK.into(), 1);
        self.event(ticks, 8);
        self.lane.last = ticks;
    }

    /// Comes before the event that takes the time, as it may write one of its own.
    #[inline(always)]
    fn time(&mut self, ticks: u64) {
        if ticks < self.lane.last || ticks - self.lane.last >= NUMBER_END {
            self.copy().set_clock(ticks);
        }
        let (position, (word, length)) = (self.lane.times, pack(ticks - self.lane.last));
        (self.lane.times, self.lane.last) = (position.wrapping_add(length), ticks);
        self.pages.store(position, word);
    }

    #[inline(always)]
    fn note(&mut self, code: u8) {
        self.prepare_note();
        self.event(code.into(), 1);
    }

    #[inline(always)]
    fn number(&mut self, number: u64) {
        let (word, length) = pack(number);
        self.event(word, length);
    }

    #[inline(always)]
    fn short(&mut self, code: u8, value: u16) {
        self.event(u64::from(code) | u64::from(value) << 8, 3);
    }

    #[inline(always)]
    fn event(&mut self, word: u64, length: u32) {
        let position = self.lane.events;
        self.lane.events = position.wrapping_add(length);
        self.pages.store(position, word);
    }
}
