//! Reads a lane's calls.

use std::ops::Range;
use std::sync::atomic::Ordering;

use record::trace::{Block, Decoder};

use crate::{Batch, Call, CallKind, LaneIndex, Trace};

/// Small enough that thousands of lanes can each hold one.
const BATCH_CALLS: usize = 64;
/// One call's notes, at most.
const LARGEST_BLOCK: usize = 64 << 20;

/// A copy goes on from the same place.
#[derive(Clone)]
pub struct Cursor<'a> {
    trace: &'a Trace,
    lane: LaneIndex,
    blocks: Range<usize>,
    decoder: Decoder,
    has_skipped: bool,
}

impl Trace {
    /// The range may reach past the last block.
    pub fn cursor(&self, lane: LaneIndex, blocks: Range<usize>) -> Cursor<'_> {
        let blocks = blocks.start..blocks.end.min(self.lanes[lane as usize].blocks.len());
        Cursor { trace: self, lane, blocks, decoder: Decoder::default(), has_skipped: false }
    }

    /// Visits the calls of these blocks, without those that a pause hides.
    #[inline]
    pub fn for_each_call(&self, lane: LaneIndex, blocks: Range<usize>, mut visit: impl FnMut(&Call, &Batch)) {
        let (mut cursor, mut batch) = (self.cursor(lane, blocks), Batch::default());
        while cursor.read(&mut batch) {
            batch.calls.iter().filter(|call| call.kind != CallKind::Hidden).for_each(|call| visit(call, &batch));
        }
    }
}

impl Cursor<'_> {
    /// Refills the batch with the next calls; false at the end. Their times are [`crate::Time`]s, and their sites
    /// index [`Trace::sites`].
    pub fn read(&mut self, batch: &mut Batch) -> bool {
        self.read_up_to(batch, BATCH_CALLS)
    }

    pub(crate) fn read_up_to(&mut self, batch: &mut Batch, calls: usize) -> bool {
        loop {
            self.decoder.read(batch, calls);
            if !batch.calls.is_empty() {
                self.translate(&mut batch.calls);
                return true;
            }
            let Some(block) = self.blocks.next() else { return false };
            self.decoder = Decoder::new(self.unpack(block));
        }
    }

    /// Whether it has passed over a damaged block.
    pub fn has_skipped(&self) -> bool {
        self.has_skipped
    }

    fn unpack(&mut self, index: usize) -> Block {
        let lane = &self.trace.lanes[self.lane as usize];
        let file = &self.trace.nodes[self.trace.ranks[lane.rank as usize].node].file;
        let (Range { start, end }, mut block) = (lane.blocks[index].pieces.clone(), Block::default());
        let mut pieces = lane.pieces[start as usize..end as usize].iter();
        if !pieces.all(|piece| block.events.len() < LARGEST_BLOCK && file.unpack(piece, &mut block).is_some()) {
            self.has_skipped = true;
            self.trace.damaged.store(true, Ordering::Relaxed);
        }
        block
    }

    fn translate(&self, calls: &mut [Call]) {
        let process = &self.trace.ranks[self.trace.lanes[self.lane as usize].rank as usize];
        let is_last = self.blocks.end == self.trace.lanes[self.lane as usize].blocks.len() && self.blocks.is_empty();
        let (mut clock, sites) = (self.trace.nodes[process.node].time.reader(calls[0].begin), &*process.sites);
        for call in calls {
            let begin = clock.time(call.begin);
            let mut end = clock.time(call.end).max(begin);
            call.busy = match call.kind {
                CallKind::Polls => clock.time(call.begin + call.busy).clamp(begin, end) - begin,
                CallKind::Unfinished if is_last && !process.is_cut && !self.has_skipped => {
                    end = end.max(clock.time(process.alive_until));
                    end - begin
                }
                _ => end - begin,
            };
            (call.begin, call.end, call.site) = (begin, end, sites.get(call.site as usize).copied().unwrap_or(0));
        }
    }
}
