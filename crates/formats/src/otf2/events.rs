//! One rank's calls as OTF2 events.

use std::collections::VecDeque;

use timeline::{BLOCKING, Call, CallKind, Member, Message, Note, Operation, Outcome, Rank, Role, Time, Trace};

use super::chunks::{Bytes, ChunkFile, UNDEFINED};
use super::definitions::{FOLDED_CALLS, FOLDED_TIME, UINT64, UNFINISHED};
use super::vocabulary::Meaning;
use crate::arguments::known_bytes;
use crate::lane::{Edge, LaneReader, Requests, has_end};

const ATTRIBUTES: u8 = 6;
const MEASUREMENT: u8 = 11;
const ENTER: u8 = 12;
const LEAVE: u8 = 13;
const SEND: u8 = 14;
const ISEND: u8 = 15;
const ISEND_COMPLETE: u8 = 16;
const IRECV_REQUEST: u8 = 17;
const RECV: u8 = 18;
const IRECV: u8 = 19;
const REQUEST_CANCELLED: u8 = 21;
const COLLECTIVE_BEGIN: u8 = 22;
const COLLECTIVE_END: u8 = 23;
const COLLECTIVE_REQUEST: u8 = 85;
const COLLECTIVE_COMPLETE: u8 = 86;

const ON: u8 = 1;
const OFF: u8 = 2;

pub struct Names<'a> {
    pub trace: &'a Trace,
    /// By function.
    pub meanings: Vec<Meaning>,
    /// By scope.
    pub communicators: Vec<Option<u32>>,
}

/// An operation that OTF2 has events for.
#[derive(Clone, Copy)]
struct Begun<'a> {
    operation: Operation,
    member: &'a Member,
    communicator: u32,
    kind: Kind,
    id: u64,
}

#[derive(Clone, Copy)]
enum Kind {
    Send,
    Receive,
    Collective(Meaning, u8),
}

pub struct Thread<'a> {
    pub reader: LaneReader<'a>,
    pub output: Output,
}

pub struct Output {
    pub location: usize,
    pub file: ChunkFile,
    /// The messages that its next calls receive.
    pub arrivals: VecDeque<Message>,
}

pub struct Process<'a> {
    pub threads: Vec<Thread<'a>>,
    pub state: State<'a>,
}

pub struct State<'a> {
    names: &'a Names<'a>,
    rank: Rank,
    requests: Requests<Begun<'a>>,
    requests_begun: u64,
    pub calls: u64,
}

impl<'a> Process<'a> {
    pub fn new(names: &'a Names<'a>, rank: Rank) -> Self {
        let requests = Requests::new(names.trace.ranks[rank as usize].lanes.len());
        Self { threads: Vec::new(), state: State { names, rank, requests, requests_begun: 0, calls: 0 } }
    }

    /// Writes the calls that end by then, in that order: one thread may complete another's request.
    pub fn write_until(&mut self, until: Time) {
        for thread in &mut self.threads {
            thread.output.arrivals.make_contiguous().sort_by_key(|message| message.received.time);
        }
        loop {
            let next = |(index, thread): (usize, &mut Thread)| Some((thread.reader.peek()?.0.end, index));
            let first = self.threads.iter_mut().enumerate().filter_map(next).min();
            let Some((_, index)) = first.filter(|&(end, _)| end <= until) else { return };
            let Thread { reader, output } = &mut self.threads[index];
            reader.visit_nest(&mut |edge, call, notes| match edge {
                Edge::Enter(time) => self.state.enter(index, output, time, call, notes),
                Edge::Leave(time) => self.state.leave(index, output, time, call, notes),
                Edge::Skip => self.state.skip(index, notes),
            });
        }
    }
}

impl<'a> State<'a> {
    #[inline]
    fn begun(&self, call: &Call, operation: Operation) -> Option<Begun<'a>> {
        let Names { trace, meanings, communicators } = self.names;
        let member = trace.member(self.rank, operation.scope)?;
        let has_peer = trace.peer(member, operation.peer).is_some();
        let kind = match operation.role {
            Role::Send | Role::PartitionedSend if has_peer && operation.tag >= 0 => Kind::Send,
            Role::Receive | Role::PartitionedReceive if has_peer || operation.peer == record::ANY_SOURCE => {
                Kind::Receive
            }
            Role::Collective => {
                let meaning = meanings[trace.sites[call.site as usize].function as usize];
                Kind::Collective(meaning, meaning.collective?)
            }
            _ => return None,
        };
        Some(Begun {
            operation,
            member,
            communicator: communicators[member.scope as usize]?,
            kind,
            id: self.requests_begun,
        })
    }

    #[inline]
    fn enter(&mut self, thread: usize, output: &mut Output, time: Time, call: &Call, notes: &[Note]) {
        self.calls += call.count;
        let file = &mut output.file;
        let event = match call.kind {
            CallKind::Polls => attributes(file.event(time), &[(FOLDED_CALLS, call.count), (FOLDED_TIME, call.busy)]),
            CallKind::Unfinished => attributes(file.event(time), &[(UNFINISHED, 1)]),
            _ => file.event(time),
        };
        event.byte(ENTER).word(call.site);
        for note in notes {
            let Note::Begin(operation, request) = *note else { continue };
            self.requests_begun += u64::from(has_end(request));
            let begun = self.begun(call, operation);
            self.requests.keep(thread, request, begun);
            let Some(begun @ Begun { id, .. }) = begun else { continue };
            let bytes = known_bytes(operation.bytes).unwrap_or(0);
            match (begun.kind, has_end(request)) {
                (Kind::Send, false) => file.event(time).record(SEND, |it| begun.envelope(it, bytes)),
                (Kind::Send, true) => file.event(time).record(ISEND, |it| begun.envelope(it, bytes).long(id)),
                (Kind::Receive, true) => file.event(time).byte(IRECV_REQUEST).long(id),
                (Kind::Collective(..), true) => file.event(time).record(COLLECTIVE_REQUEST, |it| it.long(id)),
                (Kind::Collective(..), false) if request == BLOCKING && call.kind == CallKind::Plain => {
                    file.event(time).record(COLLECTIVE_BEGIN, |it| it)
                }
                _ => continue,
            };
        }
    }

    #[inline]
    fn leave(&mut self, thread: usize, output: &mut Output, time: Time, call: &Call, notes: &[Note]) {
        for note in notes.iter().filter(|_| call.kind == CallKind::Plain) {
            match *note {
                Note::Begin(operation, BLOCKING) => {
                    if let Some(begun) = self.begun(call, operation) {
                        self.complete(output, time, call, begun, None);
                    }
                }
                Note::Begin(..) => {}
                Note::End(request, outcome) => {
                    let Some(mut begun) = self.requests.take(thread, request) else { continue };
                    if let Outcome::Matched(source, tag) = outcome {
                        (begun.operation.peer, begun.operation.tag) = (source, tag);
                    }
                    match outcome {
                        Outcome::Cancelled => drop(output.file.event(time).byte(REQUEST_CANCELLED).long(begun.id)),
                        _ => self.complete(output, time, call, begun, Some(begun.id)),
                    }
                }
                Note::Pause => drop(output.file.event(time).record(MEASUREMENT, |it| it.byte(OFF))),
                Note::Resume => drop(output.file.event(time).record(MEASUREMENT, |it| it.byte(ON))),
            }
        }
        output.file.event(time).byte(LEAVE).word(call.site);
    }

    /// A request whose start is not written gets no end either.
    fn skip(&mut self, thread: usize, notes: &[Note]) {
        for note in notes {
            match *note {
                Note::Begin(_, request) => self.requests.keep(thread, request, None),
                Note::End(request, _) => drop(self.requests.take(thread, request)),
                Note::Pause | Note::Resume => {}
            }
        }
    }

    #[inline]
    fn complete(&self, output: &mut Output, time: Time, call: &Call, begun: Begun, id: Option<u64>) {
        let (trace, Begun { operation, member, .. }) = (self.names.trace, begun);
        match begun.kind {
            Kind::Send => drop(id.map(|id| output.file.event(time).byte(ISEND_COMPLETE).long(id))),
            Kind::Receive => {
                let Some(message) = output.take_arrival(trace, call.end, &begun) else { return };
                let bytes = known_bytes(message.bytes).unwrap_or(0);
                match id {
                    Some(id) => output.file.event(time).record(IRECV, |it| begun.envelope(it, bytes).long(id)),
                    None => output.file.event(time).record(RECV, |it| begun.envelope(it, bytes)),
                };
            }
            Kind::Collective(meaning, code) => {
                let members = trace.scopes[member.scope as usize].groups[usize::from(member.group)].len() as u64;
                let root = u32::try_from(operation.peer).unwrap_or(UNDEFINED);
                let share = known_bytes(operation.bytes).unwrap_or(0);
                let [sent, received] = meaning.volume(share, members, root == member.rank);
                output.file.event(time).record(id.map_or(COLLECTIVE_END, |_| COLLECTIVE_COMPLETE), |it| {
                    it.byte(code).word(begun.communicator).word(root).long(sent).long(received);
                    id.into_iter().fold(it, Bytes::long)
                });
            }
        }
    }
}

impl Begun<'_> {
    #[inline(always)]
    fn envelope<'b>(&self, out: &'b mut Bytes, bytes: u64) -> &'b mut Bytes {
        out.word(self.operation.peer as u32).word(self.communicator).word(self.operation.tag as u32).long(bytes)
    }
}

impl Output {
    #[inline]
    fn take_arrival(&mut self, trace: &Trace, time: Time, receive: &Begun) -> Option<Message> {
        while self.arrivals.front()?.received.time < time {
            self.arrivals.pop_front();
        }
        let wanted = (trace.peer(receive.member, receive.operation.peer)?, receive.member.scope, receive.operation.tag);
        let fits =
            |message: &Message| (trace.lanes[message.sent.lane as usize].rank, message.scope, message.tag) == wanted;
        let index = self.arrivals.iter().take_while(|message| message.received.time == time).position(fits)?;
        self.arrivals.remove(index)
    }
}

fn attributes<'b>(out: &'b mut Bytes, attributes: &[(u32, u64)]) -> &'b mut Bytes {
    out.record(ATTRIBUTES, |it| {
        attributes
            .iter()
            .fold(it.word(attributes.len() as u32), |it, &(id, value)| it.word(id).byte(UINT64).long(value))
    })
}
