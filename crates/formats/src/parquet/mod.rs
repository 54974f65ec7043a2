//! A folder of Parquet tables. `docs/export.md` lists their columns.

mod table;

use std::io;
use std::path::Path;

use finding::Location;
use timeline::{CallKind, Charge, Code, Listener, Message, Note, Stamp, Time, Trace, Wait, WaitKind};

use self::table::Kind::{self, Int, Long, Measured, Rising};
use self::table::{NULL, Table};
use crate::arguments::{Arguments, Value, known_bytes};
use crate::lane::LaneReader;
use crate::{Selection, call_path, position};

/// Columns of text, by site and by scope.
struct Texts {
    function: Kind,
    position: Kind,
    scope: Kind,
}

/// Fills an empty folder. Returns the number of calls.
pub fn parquet(selection: &Selection, folder: &Path) -> io::Result<u64> {
    let trace = selection.trace;
    let texts = Texts {
        function: Kind::texts((0..trace.sites.len() as u32).map(|site| Some(trace.function(site)))),
        position: Kind::texts(trace.sites.iter().map(position)),
        scope: Kind::texts(trace.scopes.iter().map(|scope| Some(&scope.name))),
    };
    write_sites(trace, &texts, folder)?;
    write_ranks(trace, folder)?;
    if !trace.variables.is_empty() {
        write_samples(selection, folder)?;
    }
    let (calls, replayed) =
        rayon::join(|| write_calls(selection, &texts, folder), || write_replayed(selection, &texts, folder));
    replayed.and(calls)
}

fn number(value: Option<impl TryInto<i64>>) -> i64 {
    value.and_then(|value| value.try_into().ok()).unwrap_or(NULL)
}

fn write_sites(trace: &Trace, texts: &Texts, folder: &Path) -> io::Result<()> {
    let of_line = |part: fn(&Location) -> &Option<String>| {
        Kind::texts(trace.sites.iter().map(|site| part(site.path.first()?).as_ref()))
    };
    let columns = [
        ("site", Int),
        ("function", texts.function.clone()),
        ("position?", texts.position.clone()),
        ("file?", of_line(|line| &line.file)),
        ("line?", Int),
        ("caller?", of_line(|line| &line.function)),
        ("path", Kind::texts(trace.sites.iter().map(|site| Some(call_path(site))))),
    ];
    let mut table = Table::create(folder, "sites", columns)?;
    for (index, site) in (0..).zip(&trace.sites) {
        table.push([index, index, index, index, number(site.path.first().and_then(|it| it.line)), index, index]);
    }
    table.finish()
}

fn write_ranks(trace: &Trace, folder: &Path) -> io::Result<()> {
    let hosts = Kind::texts(trace.ranks.iter().map(|process| Some(&process.host)));
    let columns = [("rank", Int), ("host", hosts), ("pid", Long), ("begin_ns", Measured), ("end_ns", Measured)];
    let mut table = Table::create(folder, "ranks", columns)?;
    for (rank, process) in (0..).zip(&trace.ranks) {
        table.push([rank, rank, process.pid.into(), process.span.start as i64, process.span.end as i64]);
    }
    table.finish()
}

fn write_samples(selection: &Selection, folder: &Path) -> io::Result<()> {
    let names = Kind::texts(selection.trace.variables.iter().map(Some));
    let mut table = Table::create(
        folder,
        "samples",
        [("rank", Int), ("time_ns", Rising), ("variable", names), ("value", Kind::Real)],
    )?;
    for rank in 0..selection.trace.ranks.len() as u32 {
        for sample in selection.samples(rank) {
            table.push([rank.into(), sample.time as i64, sample.variable.into(), sample.value.to_bits() as i64]);
        }
    }
    table.finish()
}

fn write_calls(selection: &Selection, texts: &Texts, folder: &Path) -> io::Result<u64> {
    let columns = [
        ("rank", Int),
        ("thread", Int),
        ("begin_ns", Rising),
        ("end_ns", Rising),
        ("mpi_ns", Measured),
        ("calls", Long),
        ("kind", Kind::words(&["call", "nested", "folded", "unfinished"])),
        ("function", texts.function.clone()),
        ("position?", texts.position.clone()),
        ("site", Int),
        ("peer?", Int),
        ("tag?", Int),
        ("bytes?", Long),
        ("communicator?", texts.scope.clone()),
    ];
    let (mut table, mut calls) = (Table::create(folder, "calls", columns)?, 0);
    for index in selection.lanes() {
        let (lane, mut reader) = (&selection.trace.lanes[index as usize], LaneReader::new(selection, index));
        while let Some((call, notes)) = reader.peek().filter(|_| !table.has_failed()) {
            if selection.has_call(call) {
                let operation =
                    notes.iter().find_map(|note| if let Note::Begin(it, _) = note { Some(it) } else { None });
                let arguments = operation.map(|operation| Arguments::of(selection.trace, lane.rank, operation));
                let [peer, tag, bytes, scope] = arguments.map_or([NULL; 4], |it| {
                    let [peer, tag] = [it.peer, it.tag].map(|value| number(value.and_then(Value::number)));
                    [peer, tag, number(it.bytes), number(it.scope)]
                });
                let kind = match call.kind {
                    CallKind::Polls => 2,
                    CallKind::Unfinished => 3,
                    _ => i64::from(call.depth > 0),
                };
                let [begin, end, busy, count] = [call.begin, call.end, call.busy, call.count].map(|value| value as i64);
                let (rank, thread, site) = (lane.rank.into(), lane.thread.into(), call.site.into());
                table.push([rank, thread, begin, end, busy, count, kind, site, site, site, peer, tag, bytes, scope]);
                calls += call.count;
            }
            reader.advance();
        }
    }
    table.finish().map(|()| calls)
}

struct Replayed<'a> {
    selection: &'a Selection<'a>,
    messages: Table<11>,
    waits: Table<12>,
    causes: Table<5>,
    waits_written: i64,
}

fn write_replayed(selection: &Selection, texts: &Texts, folder: &Path) -> io::Result<()> {
    let messages = [
        ("sender", Int),
        ("sender_thread", Int),
        ("sender_site", Int),
        ("sent_ns", Rising),
        ("receiver", Int),
        ("receiver_thread", Int),
        ("receiver_site", Int),
        ("received_ns", Rising),
        ("tag", Int),
        ("bytes?", Long),
        ("communicator", texts.scope.clone()),
    ];
    let waits = [
        ("wait", Rising),
        ("kind", Kind::words(&["late sender", "late receiver", "collective"])),
        ("rank", Int),
        ("thread", Int),
        ("site", Int),
        ("begin_ns", Rising),
        ("awaited_rank", Int),
        ("awaited_thread", Int),
        ("awaited_site", Int),
        ("end_ns", Rising),
        ("lost_ns", Measured),
        ("culprit", Int),
    ];
    let causes = [
        ("wait", Rising),
        ("rank", Int),
        ("site", Int),
        ("part", Kind::words(&["before", "in"])),
        ("lost_ns", Measured),
    ];
    let mut replayed = Replayed {
        selection,
        messages: Table::create(folder, "messages", messages)?,
        waits: Table::create(folder, "waits", waits)?,
        causes: Table::create(folder, "causes", causes)?,
        waits_written: 0,
    };
    timeline::replay(selection.trace, &mut replayed);
    replayed.messages.finish().and(replayed.waits.finish()).and(replayed.causes.finish())
}

impl Replayed<'_> {
    /// Rank, thread, site and time.
    fn cells(&self, stamp: Stamp) -> [i64; 4] {
        let lane = &self.selection.trace.lanes[stamp.lane as usize];
        [lane.rank.into(), lane.thread.into(), stamp.site.into(), stamp.time as i64]
    }
}

fn joined<const COLUMNS: usize>(parts: &[&[i64]]) -> [i64; COLUMNS] {
    let mut cells = parts.iter().copied().flatten().copied();
    std::array::from_fn(|_| cells.next().unwrap_or(NULL))
}

impl Listener for Replayed<'_> {
    fn message(&mut self, message: &Message) {
        let (Message { sent, received, .. }, selection) = (*message, self.selection);
        if (selection.has_place(sent) || selection.has_place(received)) && selection.touches(sent.time, received.time) {
            let rest = [message.tag.into(), number(known_bytes(message.bytes)), message.scope.into()];
            self.messages.push(joined(&[&self.cells(sent), &self.cells(received), &rest]));
        }
    }

    fn wait(&mut self, wait: &Wait, charges: &[Charge]) {
        let Wait { waiter, awaited, .. } = *wait;
        if !self.selection.has_place(waiter) || !self.selection.touches(waiter.time, awaited.time) {
            return;
        }
        let kind = match wait.kind {
            WaitKind::LateSender => 0,
            WaitKind::LateReceiver => 1,
            WaitKind::Collective => 2,
        };
        let culprit = charges.first().map_or(self.selection.rank_of(awaited.lane), |charge| charge.rank);
        let (id, rest) = (self.waits_written, [wait.lost as i64, culprit.into()]);
        self.waits.push(joined(&[&[id, kind], &self.cells(waiter), &self.cells(awaited), &rest]));
        for charge in charges {
            let (part, site) = match charge.code {
                Code::Before(site) => (0, site),
                Code::In(site) => (1, site),
            };
            self.causes.push([id, charge.rank.into(), site.into(), part, charge.lost as i64]);
        }
        self.waits_written += 1;
    }

    fn goes_on(&mut self, _reached: Time) -> bool {
        !(self.messages.has_failed() || self.waits.has_failed() || self.causes.has_failed())
    }
}
