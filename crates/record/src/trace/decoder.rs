//! Turns a block back into calls.

use std::sync::Arc;

use super::events::*;
use super::{BLOCKING, Operation, Outcome, Request, Role};
use crate::{NO_PEER, Needs};

/// A block with calls nested deeper than this is damaged.
const DEEPEST: usize = 64;

#[derive(Default)]
pub struct Block {
    pub events: Vec<u8>,
    pub times: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallKind {
    #[default]
    Plain,
    /// A run of failed polls, with the local questions between them. Each of its sites is a call of the same span.
    Polls,
    /// It had not returned when the trace ended.
    Unfinished,
    /// Made while the trace was paused: it has no site or duration, and serves only to match messages.
    Hidden,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub begin: u64,
    pub end: u64,
    /// The part of its span that was spent in MPI: all of it, except in a run of polls.
    pub busy: u64,
    /// 1, except in a run of polls.
    pub count: u64,
    pub site: u32,
    /// How many calls enclose it: MPI runs callbacks, and a run of polls stacks its sites.
    pub depth: u8,
    pub kind: CallKind,
    notes: [u32; 2],
}

impl Call {
    /// Whether no other call's `busy` includes this one's.
    #[inline]
    pub fn is_outermost(&self) -> bool {
        self.depth == 0 || self.kind == CallKind::Polls
    }
}

/// What a call did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// Under [`BLOCKING`], a wildcard has been replaced by what it matched.
    Begin(Operation, Request),
    End(Request, Outcome),
    Pause,
    Resume,
}

/// Calls in the order in which they began.
#[derive(Default)]
pub struct Batch {
    pub calls: Vec<Call>,
    notes: Vec<Note>,
}

impl Batch {
    #[inline]
    pub fn notes(&self, call: &Call) -> &[Note] {
        self.notes.get(call.notes[0] as usize..call.notes[1] as usize).unwrap_or_default()
    }

    /// The call's arguments: none, one, two for an exchange, or one for each request that it starts.
    #[inline]
    pub fn operations(&self, call: &Call) -> impl Iterator<Item = &Operation> {
        self.notes(call)
            .iter()
            .filter_map(|note| if let Note::Begin(operation, _) = note { Some(operation) } else { None })
    }
}

/// A copy goes on from the same place.
#[derive(Clone, Default)]
pub struct Decoder {
    block: Arc<Block>,
    events: usize,
    times: usize,
    last: u64,
}

struct Stream<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Stream<'_> {
    #[inline(always)]
    fn word(&self) -> u64 {
        let rest = self.bytes.get(self.at..).unwrap_or_default();
        rest.first_chunk().map_or_else(|| last_word(rest), |bytes| u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> u64 {
        let word = self.word();
        self.at += length;
        word
    }

    #[inline(always)]
    fn number(&mut self) -> u64 {
        let (number, length) = unpack(self.word());
        self.at += length as usize;
        number
    }
}

#[cold]
fn last_word(rest: &[u8]) -> u64 {
    rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

impl Decoder {
    pub fn new(block: Block) -> Self {
        Self { block: Arc::new(block), ..Self::default() }
    }

    /// Refills the batch with about `most` calls, whose times are ticks. It is empty at the block's end.
    pub fn read(&mut self, batch: &mut Batch, most: usize) {
        let Batch { calls, notes } = batch;
        calls.clear();
        notes.clear();
        let mut events = Stream { bytes: &self.block.events, at: self.events };
        let mut times = Stream { bytes: &self.block.times, at: self.times };
        let mut last = self.last;
        // The innermost call in progress; and the others, each with its notes so far.
        let (mut open, mut outer) = (None::<usize>, Vec::<(usize, Vec<Note>)>::new());
        let mut first_note = 0;
        while events.at < events.bytes.len() {
            match events.take(1) as u8 {
                code @ (ENTER | HIDDEN) if outer.len() < DEEPEST => {
                    if let Some(call) = open.replace(calls.len()) {
                        outer.push((call, notes.split_off(first_note)));
                    }
                    first_note = notes.len();
                    let (mut site, mut kind) = (0, CallKind::Hidden);
                    if code == ENTER {
                        (site, kind) = (events.take(2) as u16, CallKind::Unfinished);
                        last = last.wrapping_add(times.number());
                    }
                    let (site, depth) = (site.into(), outer.len() as u8);
                    calls.push(Call { begin: last, end: last, busy: 0, count: 1, site, depth, kind, notes: [0; 2] });
                }
                LEAVE => {
                    let Some(call) = open.take().and_then(|call| calls.get_mut(call)) else { continue };
                    if call.kind != CallKind::Hidden {
                        last = last.wrapping_add(times.number());
                        (call.end, call.kind) = (last.max(call.begin), CallKind::Plain);
                    }
                    call.notes = [first_note as u32, notes.len() as u32];
                    first_note = notes.len();
                    if let Some((call, earlier)) = outer.pop() {
                        open = Some(call);
                        notes.extend(earlier);
                    } else if calls.len() >= most {
                        break;
                    }
                }
                code @ OPERATION.. => {
                    let (role, needs) = (Role::from_code(code % 8), Needs::from_code((code - OPERATION) / 8));
                    let (scope, peer) = (events.number() as u32, to_signed(events.number()));
                    let (tag, bytes) = (to_signed(events.number()), to_size(events.number()));
                    notes.push(Note::Begin(Operation { role, needs, scope, peer, tag, bytes }, BLOCKING));
                }
                KEEP => {
                    let request = events.take(2) as Request;
                    // Only an exchange has another operation between the two.
                    let mut latest = notes[first_note..].iter_mut().rev().take(4);
                    if let Some(Note::Begin(_, room)) = latest.find(|note| matches!(note, Note::Begin(_, BLOCKING))) {
                        *room = request;
                    }
                }
                DONE => notes.push(Note::End(events.take(2) as Request, Outcome::Done)),
                CANCELLED => notes.push(Note::End(events.take(2) as Request, Outcome::Cancelled)),
                FORGOTTEN => notes.push(Note::End(events.take(2) as Request, Outcome::Forgotten)),
                MATCHED => {
                    let (source, tag) = (to_signed(events.number()), to_signed(events.number()));
                    match notes[first_note..].last_mut() {
                        Some(Note::Begin(operation, _)) => (operation.peer, operation.tag) = (source, tag),
                        Some(Note::End(_, outcome)) => *outcome = Outcome::Matched(source, tag),
                        _ => {}
                    }
                }
                AMOUNT => set_amount(notes, first_note, to_size(events.number())),
                PAUSE => notes.push(Note::Pause),
                RESUME => notes.push(Note::Resume),
                CLOCK => last = events.take(8),
                POLLS => {
                    let begin = last.wrapping_add(times.number());
                    last = begin.saturating_add(times.number());
                    for depth in 0..events.take(1) as u8 % DEEPEST as u8 {
                        let (site, count, busy) = (events.number() as u32, events.number(), events.number());
                        let (busy, kind) = (busy.min(last - begin), CallKind::Polls);
                        calls.push(Call { begin, end: last, busy, count, site, depth, kind, notes: [0; 2] });
                    }
                }
                _ => events.at = events.bytes.len(),
            }
        }
        for (call, earlier) in open.map(|call| (call, notes.split_off(first_note))).into_iter().chain(outer) {
            calls[call].notes = [notes.len() as u32, (notes.len() + earlier.len()) as u32];
            notes.extend(earlier);
        }
        (self.events, self.times, self.last) = (events.at, times.at, last);
    }
}

fn set_amount(notes: &mut Vec<Note>, first_note: usize, bytes: u64) {
    if let Some(Note::Begin(operation, _)) = notes[first_note..].last_mut() {
        operation.bytes = bytes;
    } else {
        let mention = Operation { role: Role::Mention, needs: Needs::Nobody, scope: 0, peer: NO_PEER, tag: 0, bytes };
        notes.push(Note::Begin(mention, BLOCKING));
    }
}
