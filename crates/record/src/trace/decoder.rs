//! Turns a block back into calls.

use std::sync::Arc;

use super::events::*;
use super::{BLOCKING, Operation, Outcome, Request, Role};
use crate::{NO_PEER, Needs};

/// A block with calls nested deeper than this is damaged.
const DEEPEST: u8 = 64;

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
    /// The source and tag that a match has replaced, by the count of notes up to its own.
    sought: Vec<(u32, (i32, i32))>,
}

impl Batch {
    #[inline]
    pub fn notes(&self, call: &Call) -> &[Note] {
        self.notes.get(call.notes[0] as usize..call.notes[1] as usize).unwrap_or_default()
    }

    /// The source and tag that a blocking receive or a probe asked for, where its note has those that it matched.
    pub fn sought(&self, call: &Call) -> Option<(i32, i32)> {
        let found = self.sought.binary_search_by_key(&call.notes[1], |&(notes, _)| notes).ok()?;
        (call.notes[0] < call.notes[1]).then(|| self.sought[found].1)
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
#[derive(Clone)]
pub struct Decoder {
    block: Arc<Block>,
    events: usize,
    times: usize,
    last: u64,
}

/// Past its end it reads as zeros.
struct Stream<'a> {
    /// Its last eight are padding.
    bytes: &'a [u8],
    at: usize,
}

impl Stream<'_> {
    #[inline(always)]
    fn word(&self) -> u64 {
        // SAFETY: `Decoder::new` has added eight bytes, so that many lie beyond the index.
        u64::from_le(unsafe {
            self.bytes.as_ptr().add(self.at.min(self.bytes.len() - 8)).cast::<u64>().read_unaligned()
        })
    }

    #[inline(always)]
    fn number(&mut self) -> u64 {
        let (number, length) = unpack(self.word());
        self.at += length as usize;
        number
    }

    /// An event's code, and the bytes that follow it.
    #[inline(always)]
    fn code(&mut self) -> (u8, u64) {
        let word = self.word();
        self.at += 1;
        (word as u8, word >> 8)
    }
}

struct Reading<'a> {
    events: Stream<'a>,
    times: Stream<'a>,
    last: u64,
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new(Block::default())
    }
}

impl Decoder {
    pub fn new(mut block: Block) -> Self {
        block.events.extend([0; 8]);
        block.times.extend([0; 8]);
        Self { block: Arc::new(block), events: 0, times: 0, last: 0 }
    }

    /// Refills the batch with about `most` calls, whose times are ticks. It is empty at the block's end.
    pub fn read(&mut self, batch: &mut Batch, most: usize) {
        batch.calls.clear();
        batch.notes.clear();
        batch.sought.clear();
        let events = Stream { bytes: &self.block.events, at: self.events };
        let mut reading =
            Reading { events, times: Stream { bytes: &self.block.times, at: self.times }, last: self.last };
        while batch.calls.len() < most {
            match reading.events.code() {
                (code @ (ENTER | HIDDEN), rest) => reading.call(batch, code, rest as u16, 0),
                (CLOCK, _) => reading.clock(),
                (POLLS, sites) => reading.polls(batch, sites as u8),
                _ => {
                    reading.stop();
                    break;
                }
            }
        }
        (self.events, self.times, self.last) = (reading.events.at, reading.times.at, reading.last);
    }
}

impl Reading<'_> {
    #[inline(always)]
    fn stop(&mut self) {
        self.events.at = self.events.bytes.len();
    }

    #[inline(always)]
    fn clock(&mut self) {
        self.last = self.events.word();
        self.events.at += 8;
    }

    #[inline(always)]
    fn time(&mut self) -> u64 {
        self.last = self.last.saturating_add(self.times.number());
        self.last
    }

    #[inline(always)]
    fn polls(&mut self, batch: &mut Batch, sites: u8) {
        self.events.at += 1;
        let (begin, end) = (self.time(), self.time());
        for depth in 0..sites % DEEPEST {
            let (site, count, busy) = (self.events.number() as u32, self.events.number(), self.events.number());
            let (busy, kind) = (busy.min(end - begin), CallKind::Polls);
            batch.calls.push(Call { begin, end, busy, count, site, depth, kind, notes: [0; 2] });
        }
    }

    /// From after its code up to its end.
    #[inline(always)]
    fn call(&mut self, batch: &mut Batch, code: u8, site: u16, depth: u8) {
        let (index, mut first_note, mut kind) = (batch.calls.len(), batch.notes.len(), CallKind::Hidden);
        if code == ENTER {
            self.events.at += 2;
            self.time();
            kind = CallKind::Unfinished;
        }
        let (begin, mut end) = (self.last, self.last);
        loop {
            let (code, rest) = self.events.code();
            if code == LEAVE {
                if kind != CallKind::Hidden {
                    (end, kind) = (self.time().max(begin), CallKind::Plain);
                }
                break;
            } else if code >= OPERATION {
                let operation = self.operation(code, rest);
                batch.notes.push(Note::Begin(operation, BLOCKING));
            } else if code == DONE {
                self.events.at += 2;
                batch.notes.push(Note::End(rest as Request, Outcome::Done));
            } else if code == KEEP {
                self.events.at += 2;
                keep(&mut batch.notes[first_note..], rest as Request);
            } else {
                // A copy, so that the original can stay in registers.
                let (events, times) = (Stream { ..self.events }, Stream { ..self.times });
                let (reading, goes_on) =
                    Reading { events, times, last: self.last }.rare(batch, code, rest, first_note, depth);
                (self.events.at, self.times.at, self.last) = (reading.events.at, reading.times.at, reading.last);
                let Some(first) = goes_on else { break };
                first_note = first;
            }
        }
        let (site, notes) =
            (if kind == CallKind::Hidden { 0 } else { site.into() }, [first_note as u32, batch.notes.len() as u32]);
        let call = Call { begin, end, busy: 0, count: 1, site, depth, kind, notes };
        if index == batch.calls.len() { batch.calls.push(call) } else { batch.calls.insert(index, call) }
    }

    #[inline(always)]
    fn operation(&mut self, code: u8, rest: u64) -> Operation {
        let (role, needs) = (Role::from_code(code % 8), Needs::from_code((code - OPERATION) / 8));
        let [scope, peer, tag] = if rest & 0x01_0101 == 0x01_0101 {
            self.events.at += 3;
            [rest >> 1 & 0x7f, rest >> 9 & 0x7f, rest >> 17 & 0x7f]
        } else {
            [self.events.number(), self.events.number(), self.events.number()]
        };
        let bytes = to_size(self.events.number());
        Operation { role, needs, scope: scope as u32, peer: to_signed(peer), tag: to_signed(tag), bytes }
    }

    /// Returns where the call's notes begin now, unless the call is at its end.
    #[inline(never)]
    fn rare(
        mut self,
        batch: &mut Batch,
        code: u8,
        rest: u64,
        mut first_note: usize,
        depth: u8,
    ) -> (Self, Option<usize>) {
        match code {
            MATCHED => {
                let (source, tag) = (to_signed(self.events.number()), to_signed(self.events.number()));
                let notes = batch.notes.len() as u32;
                match batch.notes[first_note..].last_mut() {
                    Some(Note::Begin(operation, _)) => {
                        batch.sought.push((notes, (operation.peer, operation.tag)));
                        (operation.peer, operation.tag) = (source, tag);
                    }
                    Some(Note::End(_, outcome)) => *outcome = Outcome::Matched(source, tag),
                    _ => {}
                }
            }
            CANCELLED | FORGOTTEN => {
                self.events.at += 2;
                let outcome = if code == CANCELLED { Outcome::Cancelled } else { Outcome::Forgotten };
                batch.notes.push(Note::End(rest as Request, outcome));
            }
            AMOUNT => set_amount(&mut batch.notes, first_note, to_size(self.events.number())),
            PAUSE => batch.notes.push(Note::Pause),
            RESUME => batch.notes.push(Note::Resume),
            CLOCK => self.clock(),
            POLLS => self.polls(batch, rest as u8),
            ENTER | HIDDEN if depth < DEEPEST => {
                let earlier = batch.notes.split_off(first_note);
                self.call(batch, code, rest as u16, depth + 1);
                first_note = batch.notes.len();
                batch.notes.extend(earlier);
            }
            _ => {
                self.stop();
                return (self, None);
            }
        }
        (self, Some(first_note))
    }
}

#[inline(always)]
fn keep(notes: &mut [Note], request: Request) {
    // Only an exchange has another operation between the two.
    match notes {
        [.., Note::Begin(_, room @ BLOCKING)] => *room = request,
        [.., Note::Begin(_, room @ BLOCKING), Note::Begin(..)] => *room = request,
        _ => {}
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
