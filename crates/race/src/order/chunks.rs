//! Sections, and the chunks of a dynamic loop: any thread could have had them, so those of one thread are concurrent.

use record::races::{Doubt, Unit};

use crate::clock::Tick;
use crate::report::{self, Clash};
use crate::thread::Turn;

/// A team keeps a loop's chunks apart until that has cost it this many visits to the history. Later it joins
/// neighbours, ever more of them.
const FREE_EFFORT: u64 = 8192;
const EFFORT_OF_A_BREAK: u64 = 12;
const LOOPS: usize = 16;

#[derive(Default)]
pub struct Chunks {
    /// For some loops: the call that hands out their chunks, the effort so far, and the chunks until the next break.
    counts: [(usize, u64, u64); LOOPS],
    /// Where the latest chunk ends.
    end: usize,
    /// No other thread has had a chunk between this one's.
    is_unbroken: bool,
    /// Reads of what the thread's earlier chunks wrote. It may have kept track of those on purpose.
    own_results: Vec<Clash>,
}

impl Turn<'_> {
    /// The thread has been given the iterations from `start` up to but without `end`.
    pub fn begin_chunk(&mut self, unit: Unit, call: usize, start: usize, end: usize) {
        let work = &mut self.state.work;
        let is_first = work.strand.unit == Unit::Region;
        if !is_first && !work.strand.is_in_chunk() || work.teams.last().is_none_or(|member| member.is_serial()) {
            return;
        }
        let chunks = &mut work.chunks;
        (chunks.is_unbroken, chunks.end) = (is_first || chunks.is_unbroken && start == chunks.end, end);
        let counts = &mut chunks.counts[call % LOOPS];
        if counts.0 != call {
            *counts = (call, 0, 0);
        }
        counts.2 = counts.2.saturating_sub(1);
        if !is_first && (counts.2 > 0 || work.strand.keeps_identity) {
            return;
        }
        let threads = work.teams.last().map_or(1, |member| member.size as u64);
        let before = self.pending.effort;
        self.settle();
        let (effort, counts) = (self.state.pending.effort - before, &mut self.state.work.chunks.counts[call % LOOPS]);
        counts.1 += if is_first { 0 } else { effort + EFFORT_OF_A_BREAK };
        counts.2 = 1 + counts.1 * threads / FREE_EFFORT;
        self.notice_thread_locals();
        let (before, since) = (self.now(), self.advance());
        let strand = &mut self.work.strand;
        if is_first || strand.keeps_identity {
            strand.clock.raise(strand.slot, before);
        }
        if is_first || strand.quiet_since == Tick::MAX {
            strand.quiet_since = since;
        }
        (strand.since, strand.unit) = (since, unit);
    }

    /// What follows the loop comes after the thread's own chunks.
    pub fn end_chunks(&mut self) {
        if !self.work.strand.is_in_chunk() {
            return;
        }
        self.settle();
        self.work.strand.follow_earlier_chunks();
        self.work.strand.unit = Unit::Region;
        let doubt = (!self.work.chunks.is_unbroken).then_some(Doubt::OwnResults);
        for clash in std::mem::take(&mut self.work.chunks.own_results) {
            report::race(self, &clash, doubt);
        }
    }

    /// Returns whether the clash must wait for the end of the loop.
    pub fn defers(&mut self, clash: &Clash) -> bool {
        let Clash { old, new, .. } = *clash;
        let is_own = [old, new].iter().all(|who| who.unit() == Unit::Chunk) && old.slot() == new.slot();
        let is_deferred = is_own && old.is_plain_write() && !new.is_plain_write();
        let own_results = &mut self.work.chunks.own_results;
        if is_deferred && own_results.iter().all(|other| other.pair() != clash.pair()) {
            own_results.push(*clash);
        }
        is_deferred
    }
}
