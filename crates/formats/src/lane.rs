//! Reads one lane of a selection, a call or a nest of calls at a time.

use timeline::{BLOCKING, Batch, Call, CallKind, Cursor, LaneIndex, Note, Time};

use crate::Selection;

pub struct LaneReader<'a> {
    selection: &'a Selection<'a>,
    cursor: Cursor<'a>,
    batch: Batch,
    next: usize,
    /// The time of the last edge.
    now: Time,
}

/// Edges nest, and their times never go back.
#[derive(Clone, Copy)]
pub enum Edge {
    Enter(Time),
    Leave(Time),
    /// The call is not selected.
    Skip,
}

impl<'a> LaneReader<'a> {
    pub fn new(selection: &'a Selection<'a>, lane: LaneIndex) -> Self {
        let cursor = selection.trace.cursor(lane, selection.blocks(lane));
        Self { selection, cursor, batch: Batch::default(), next: 0, now: 0 }
    }

    /// The next call, selected or not.
    #[inline]
    pub fn peek(&mut self) -> Option<(&Call, &[Note])> {
        if self.next >= self.batch.calls.len() {
            self.next = 0;
            self.cursor.read(&mut self.batch);
        }
        self.batch.calls.get(self.next).map(|call| (call, self.batch.notes(call)))
    }

    #[inline]
    pub fn advance(&mut self) {
        self.next += 1;
    }

    /// Visits the next call and those within it. False at the lane's end.
    #[inline]
    pub fn visit_nest(&mut self, visit: &mut impl FnMut(Edge, &Call, &[Note])) -> bool {
        let Some(&call) = self.peek().map(|(call, _)| call) else { return false };
        self.nest(call, visit);
        true
    }

    fn nest(&mut self, call: Call, visit: &mut impl FnMut(Edge, &Call, &[Note])) {
        self.advance();
        if !self.selection.has_call(&call) {
            return visit(Edge::Skip, &call, self.batch.notes(&call));
        }
        self.now = self.now.max(call.begin);
        visit(Edge::Enter(self.now), &call, self.batch.notes(&call));
        // A batch never ends within a call.
        while let Some(&inner) = self.batch.calls.get(self.next).filter(|next| encloses(&call, next)) {
            self.nest(inner, visit);
        }
        self.now = self.now.max(call.end);
        visit(Edge::Leave(self.now), &call, self.batch.notes(&call));
    }
}

fn encloses(outer: &Call, inner: &Call) -> bool {
    // Polls count their depth within their own run.
    match (outer.kind == CallKind::Polls, inner.kind == CallKind::Polls) {
        (true, false) => false,
        (false, true) => inner.begin < outer.end,
        _ => inner.depth > outer.depth && (inner.begin <= outer.end || outer.kind == CallKind::Unfinished),
    }
}

/// What is known of one process's requests in progress.
pub struct Requests<T> {
    /// By thread, since a number may be given out again before the call that freed it has ended.
    threads: Vec<Vec<Option<T>>>,
}

impl<T: Copy> Requests<T> {
    pub fn new(threads: usize) -> Self {
        Self { threads: vec![Vec::new(); threads] }
    }

    #[inline]
    pub fn keep(&mut self, thread: usize, request: u16, value: Option<T>) {
        if has_end(request) {
            let own = &mut self.threads[thread];
            own.resize(own.len().max(usize::from(request) + 1), None);
            own[usize::from(request)] = value;
        }
    }

    #[inline]
    pub fn take(&mut self, thread: usize, request: u16) -> Option<T> {
        let take = |requests: &mut Vec<Option<T>>| requests.get_mut(usize::from(request))?.take();
        take(&mut self.threads[thread]).or_else(|| self.threads.iter_mut().find_map(take))
    }
}

/// Whether a later call ends the operation.
#[inline]
pub fn has_end(request: u16) -> bool {
    request != BLOCKING && request != record::trace::UNTRACKED
}
