//! Perfetto's protobuf trace: a process for each rank, a track for each thread, and a slice for each call.
//!
//! A message is a flow between two instants. Perfetto draws a flow from the end of one slice to the start of another,
//! so between the calls themselves it would point backwards whenever the receiver came first.

mod wire;

use std::io::{self, Write};

use timeline::{Call, CallKind, LaneIndex, Listener, Message, Note, Rank, Stamp, Time, Trace};

use self::wire::{Wire, annotation, event, interned, packet, track};
use crate::arguments::{Arguments, Value, known_bytes};
use crate::lane::{Edge, LaneReader};
use crate::{Selection, WRITE_BYTES};

/// Interned ids count from 1.
const ANNOTATIONS: [&str; 12] =
    ["to", "from", "root", "peer", "tag", "bytes", "room", "on", "operations", "calls", "ns_in_mpi", "unfinished"];
const CATEGORIES: [&str; 4] = ["call", "folded", "unfinished", "message"];
/// The functions follow.
const EVENT_NAMES: [&str; 2] = ["send", "receive"];

#[inline(always)]
fn id_in(names: &[&str], name: &str) -> u64 {
    names.iter().position(|known| *known == name).map_or(0, |index| index as u64 + 1)
}

/// Returns the number of calls.
pub fn perfetto(selection: &Selection, out: impl Write) -> io::Result<u64> {
    let mut writer = Writer { selection, wire: Wire::default(), out, failure: None, calls: 0, flows: 0 };
    writer.intern();
    writer.describe_tracks();
    (0..selection.trace.ranks.len() as Rank).for_each(|rank| writer.counters(rank));
    for lane in selection.lanes() {
        let mut reader = LaneReader::new(selection, lane);
        while writer.failure.is_none()
            && reader.visit_nest(&mut |edge, call, notes| writer.edge(lane, edge, call, notes))
        {}
    }
    timeline::replay(selection.trace, &mut writer);
    writer.flush();
    writer.failure.map_or(writer.out.flush(), Err).map(|()| writer.calls)
}

struct Writer<'a, W> {
    selection: &'a Selection<'a>,
    wire: Wire,
    out: W,
    failure: Option<io::Error>,
    calls: u64,
    flows: u64,
}

impl<W: Write> Writer<'_, W> {
    #[inline(always)]
    fn packet(&mut self, fill: impl FnOnce(&mut Wire)) {
        self.wire.message(packet::FIELD, |wire| fill(wire.number(packet::SEQUENCE_ID, 1u8)));
        if self.wire.0.len() >= WRITE_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.failure = self.failure.take().or_else(|| self.out.write_all(&self.wire.0).err());
        self.wire.0.clear();
    }

    fn intern(&mut self) {
        let trace = self.selection.trace;
        self.packet(|wire| {
            wire.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED).number(packet::FIRST_ON_SEQUENCE, true);
        });
        self.intern_texts(interned::CATEGORY, CATEGORIES);
        self.intern_texts(interned::ANNOTATION_NAME, ANNOTATIONS);
        self.intern_texts(
            interned::EVENT_NAME,
            EVENT_NAMES.into_iter().chain(trace.functions.iter().map(String::as_str)),
        );
        self.intern_texts(interned::ANNOTATION_STRING, trace.scopes.iter().map(|scope| scope.name.as_str()));
        for (id, site) in (1..).zip(&trace.sites) {
            let Some(line) = site.path.first() else { continue };
            self.intern_one(interned::SOURCE_LOCATION, id, |wire| {
                wire.text(interned::TEXT, line.file.as_ref().or(line.module.as_ref()).map_or("", String::as_str));
                line.function.as_ref().map(|function| wire.text(interned::FUNCTION, function));
                line.line.map(|line| wire.number(interned::LINE, line));
            });
        }
    }

    fn intern_texts<'t>(&mut self, field: u64, texts: impl IntoIterator<Item = &'t str>) {
        for (id, text) in (1..).zip(texts) {
            self.intern_one(field, id, |wire| {
                wire.text(interned::TEXT, text);
            });
        }
    }

    fn intern_one(&mut self, field: u64, id: u64, fill: impl FnOnce(&mut Wire)) {
        self.packet(|wire| {
            wire.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE).message(packet::INTERNED_DATA, |wire| {
                wire.message(field, |wire| fill(wire.number(interned::ID, id)));
            });
        });
    }

    /// Real process ids repeat across nodes, so these are made up. Perfetto keeps 0 for the idle task.
    fn describe_tracks(&mut self) {
        let (selection, trace) = (self.selection, self.selection.trace);
        let width = trace.ranks.len().saturating_sub(1).to_string().len();
        for (rank, process) in (0..).zip(&trace.ranks).filter(|&(rank, _)| selection.has_rank(rank)) {
            let pid = u64::from(rank) + 1;
            self.describe_track(trace.lanes.len() as u64 + pid, track::PROCESS, |wire| {
                wire.number(track::PID, pid)
                    .text(track::PROCESS_NAME, &format!("rank {rank:0width$} ({})", process.host));
            });
            for lane in process.lanes.clone() {
                let tid = if lane == process.lanes.start { pid } else { trace.ranks.len() as u64 + track_of(lane) };
                self.describe_track(track_of(lane), track::THREAD, |wire| {
                    let name = format!("thread {}", trace.lanes[lane as usize].thread);
                    wire.number(track::PID, pid).number(track::TID, tid).text(track::THREAD_NAME, &name);
                });
            }
        }
    }

    /// A track for each variable that the rank has sampled.
    fn counters(&mut self, rank: Rank) {
        let trace = self.selection.trace;
        let mut is_described = vec![false; trace.variables.len()];
        for sample in self.selection.samples(rank) {
            let uuid = (u64::from(sample.variable) + 1) << 40 | u64::from(rank);
            if !std::mem::replace(&mut is_described[sample.variable as usize], true) {
                self.packet(|wire| {
                    wire.message(packet::TRACK_DESCRIPTOR, |wire| {
                        wire.number(track::UUID, uuid).text(track::NAME, &trace.variables[sample.variable as usize]);
                        wire.number(track::PARENT, trace.lanes.len() as u64 + u64::from(rank) + 1);
                        wire.message(track::COUNTER, |_| {});
                    });
                });
            }
            self.packet(|wire| {
                wire.number(packet::TIMESTAMP, sample.time).message(packet::TRACK_EVENT, |wire| {
                    wire.number(event::TYPE, event::COUNTER).number(event::TRACK, uuid);
                    wire.fixed(event::COUNTER_VALUE, sample.value.to_bits());
                });
            });
        }
    }

    fn describe_track(&mut self, uuid: u64, field: u64, fill: impl FnOnce(&mut Wire)) {
        self.packet(|wire| {
            wire.message(packet::TRACK_DESCRIPTOR, |wire| {
                wire.number(track::UUID, uuid).message(field, fill);
            });
        });
    }

    #[inline(always)]
    fn event(&mut self, lane: LaneIndex, time: Time, kind: u64, fill: impl FnOnce(&mut Wire)) {
        self.packet(|wire| {
            if kind != event::END {
                wire.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
            }
            wire.number(packet::TIMESTAMP, time).message(packet::TRACK_EVENT, |wire| {
                fill(wire.number(event::TYPE, kind).number(event::TRACK, track_of(lane)));
            });
        });
    }

    #[inline]
    fn edge(&mut self, lane: LaneIndex, edge: Edge, call: &Call, notes: &[Note]) {
        let (trace, rank) = (self.selection.trace, self.selection.rank_of(lane));
        match edge {
            Edge::Enter(time) => {
                self.calls += call.count;
                self.event(lane, time, event::BEGIN, |wire| describe_call(wire, trace, rank, call, notes));
            }
            Edge::Leave(time) => self.event(lane, time, event::END, |_| {}),
            Edge::Skip => {}
        }
    }

    #[inline(always)]
    fn message_end(
        &mut self,
        message: &Message,
        here: Stamp,
        [name, relation]: [&str; 2],
        peer: Stamp,
        flow_field: u64,
    ) {
        let (peer, flow) = (self.selection.rank_of(peer.lane), self.flows);
        self.event(here.lane, here.time, event::INSTANT, |wire| {
            wire.number(event::NAME, id_in(&EVENT_NAMES, name)).number(event::CATEGORY, id_in(&CATEGORIES, "message"));
            wire.fixed(flow_field, flow);
            annotate(wire, event::ANNOTATION, relation, annotation::UINT, peer.into());
            annotate(wire, event::ANNOTATION, "tag", annotation::UINT, message.tag as u64);
            if let Some(bytes) = known_bytes(message.bytes) {
                annotate(wire, event::ANNOTATION, "bytes", annotation::UINT, bytes);
            }
        });
    }
}

impl<W: Write> Listener for Writer<'_, W> {
    const WANTS_WAITS: bool = false;

    fn message(&mut self, message: &Message) {
        if self.selection.has_both_ends(message) {
            let Message { sent, received, .. } = *message;
            // One nanosecond sooner, it lies within its call.
            let arrived = Stamp { time: received.time.saturating_sub(1).max(sent.time), ..received };
            self.flows += 1;
            self.message_end(message, sent, ["send", "to"], received, event::FLOW);
            self.message_end(message, arrived, ["receive", "from"], sent, event::TERMINATING_FLOW);
        }
    }

    fn goes_on(&mut self, reached: Time) -> bool {
        self.failure.is_none() && reached <= self.selection.to
    }
}

fn track_of(lane: LaneIndex) -> u64 {
    u64::from(lane) + 1
}

#[inline(always)]
fn describe_call(wire: &mut Wire, trace: &Trace, rank: Rank, call: &Call, notes: &[Note]) {
    let site = &trace.sites[call.site as usize];
    wire.number(event::NAME, EVENT_NAMES.len() as u64 + 1 + u64::from(site.function));
    if !site.path.is_empty() {
        wire.number(event::SOURCE_LOCATION, call.site + 1);
    }
    let category = match call.kind {
        CallKind::Polls => {
            annotate(wire, event::ANNOTATION, "calls", annotation::UINT, call.count);
            annotate(wire, event::ANNOTATION, "ns_in_mpi", annotation::UINT, call.busy);
            id_in(&CATEGORIES, "folded")
        }
        CallKind::Unfinished => {
            annotate(wire, event::ANNOTATION, "unfinished", annotation::BOOL, 1);
            id_in(&CATEGORIES, "unfinished")
        }
        _ => id_in(&CATEGORIES, "call"),
    };
    wire.number(event::CATEGORY, category);
    let operations = notes.iter().filter_map(|note| if let Note::Begin(it, _) = note { Some(it) } else { None });
    let is_list = operations.clone().nth(1).is_some();
    let all = operations.map(|operation| Arguments::of(trace, rank, operation));
    if !is_list {
        return all.for_each(|arguments| describe_arguments(wire, event::ANNOTATION, &arguments));
    }
    wire.message(event::ANNOTATION, |wire| {
        wire.number(annotation::NAME, id_in(&ANNOTATIONS, "operations"));
        for arguments in all {
            wire.message(annotation::ARRAY_VALUE, |wire| {
                describe_arguments(wire, annotation::DICTIONARY_ENTRY, &arguments)
            });
        }
    });
}

fn describe_arguments(wire: &mut Wire, field: u64, arguments: &Arguments) {
    let mut describe = |name, value| {
        let Some(value) = value else { return };
        wire.message(field, |wire| {
            match value {
                Value::Number(number) => wire.number(annotation::NAME, name).number(annotation::UINT, number),
                Value::Word(word) => wire.number(annotation::NAME, name).text(annotation::STRING, word),
            };
        });
    };
    describe(id_in(&ANNOTATIONS, arguments.relation), arguments.peer);
    describe(id_in(&ANNOTATIONS, "tag"), arguments.tag);
    match arguments.bytes {
        Some(bytes) if arguments.is_room => annotate(wire, field, "room", annotation::UINT, bytes),
        Some(bytes) => annotate(wire, field, "bytes", annotation::UINT, bytes),
        None => {}
    }
    if let Some(scope) = arguments.scope {
        annotate(wire, field, "on", annotation::INTERNED_STRING, u64::from(scope) + 1);
    }
}

#[inline(always)]
fn annotate(wire: &mut Wire, field: u64, name: &str, kind: u64, value: u64) {
    wire.message(field, |wire| {
        wire.number(annotation::NAME, id_in(&ANNOTATIONS, name)).number(kind, value);
    });
}
