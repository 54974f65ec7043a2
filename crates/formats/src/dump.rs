//! A line for each call, in the order in which they began.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::io::{self, Write};
use std::ops::Range;

use finding::printable;
use timeline::{Call, CallKind, LaneIndex, Note, Operation, Outcome, Rank, Sample, Time};

use crate::arguments::{Arguments, Value};
use crate::lane::{LaneReader, Requests, has_end};
use crate::{Selection, WRITE_BYTES, position};

/// One long name does not widen its column beyond this.
const WIDEST_COLUMN: usize = 40;
/// A point and nine digits.
const FRACTION_WIDTH: usize = 10;
/// A rank prints this many at a time. One by one, thousands of ranks would miss the cache at every step.
const LINES_AHEAD: usize = 32;

/// Returns the number of lines, without the heading.
pub fn dump(selection: &Selection, mut out: impl Write) -> io::Result<u64> {
    let (printer, mut lines) = (Printer::new(selection), 0);
    let mut text = printer.heading.clone().into_bytes();
    let ranks = (0..).zip(&selection.trace.ranks).filter(|&(rank, _)| selection.has_rank(rank));
    let mut sources: Vec<Source> =
        ranks.map(|(rank, process)| Source::new(selection, rank, process.lanes.clone())).collect();
    let first = |(index, source): (usize, &mut Source)| Some(Reverse((source.next_time(&printer)?, index)));
    let mut queue: BinaryHeap<Reverse<(Time, usize)>> = sources.iter_mut().enumerate().filter_map(first).collect();
    while let Some(mut earliest) = queue.peek_mut() {
        let source = &mut sources[earliest.0.1];
        text.extend_from_slice(source.take_line());
        lines += 1;
        match source.next_time(&printer) {
            Some(time) => earliest.0.0 = time,
            None => drop(PeekMut::pop(earliest)),
        }
        if text.len() >= WRITE_BYTES {
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)?;
    out.flush().map(|()| lines)
}

/// One rank's lines.
struct Source<'a> {
    rank: Rank,
    samples: VecDeque<Sample>,
    threads: Vec<(LaneIndex, LaneReader<'a>)>,
    requests: Requests<Operation>,
    text: Text,
    /// When each line's call began, and where it lies in the text.
    lines: VecDeque<(Time, Range<usize>)>,
}

impl<'a> Source<'a> {
    fn new(selection: &'a Selection, rank: Rank, lanes: Range<LaneIndex>) -> Self {
        let threads: Vec<_> = lanes.map(|lane| (lane, LaneReader::new(selection, lane))).collect();
        Self {
            rank,
            samples: selection.samples(rank).into(),
            requests: Requests::new(threads.len()),
            threads,
            text: Text(Vec::new()),
            lines: VecDeque::new(),
        }
    }

    #[inline]
    fn next_time(&mut self, printer: &Printer) -> Option<Time> {
        if self.lines.is_empty() {
            self.text.0.clear();
            while self.lines.len() < LINES_AHEAD && self.print_call(printer).is_some() {}
        }
        self.lines.front().map(|&(time, _)| time)
    }

    #[inline]
    fn take_line(&mut self) -> &[u8] {
        self.lines.pop_front().map_or(&[], |(_, line)| &self.text.0[line])
    }

    #[inline]
    fn print_call(&mut self, printer: &Printer) -> Option<()> {
        let next = |(thread, (_, reader)): (usize, &mut (_, LaneReader))| Some((reader.peek()?.0.begin, thread));
        let first = self.threads.iter_mut().enumerate().filter_map(next).min();
        if let Some(&sample) = self.samples.front().filter(|it| first.is_none_or(|(begin, _)| it.time < begin)) {
            let start = self.text.0.len();
            printer.sample(&mut self.text, self.rank, sample);
            self.lines.push_back((sample.time, start..self.text.0.len()));
            return self.samples.pop_front().map(drop);
        }
        let (begin, thread) = first.filter(|&(begin, _)| begin <= printer.selection.to)?;
        let ((lane, reader), start) = (&mut self.threads[thread], self.text.0.len());
        let (call, notes) = reader.peek()?;
        printer.call(&mut self.text, &mut self.requests, *lane, call, notes);
        reader.advance();
        if self.text.0.len() > start {
            self.lines.push_back((begin, start..self.text.0.len()));
        }
        Some(())
    }
}

struct Printer<'a> {
    selection: &'a Selection<'a>,
    heading: String,
    /// Digits of whole seconds.
    seconds_width: usize,
    /// The columns that never change for a lane, a site and a scope.
    lanes: Vec<String>,
    sites: Vec<String>,
    scopes: Vec<String>,
    rank_width: usize,
    /// What stands in a sample's line for a site.
    no_site: String,
}

impl<'a> Printer<'a> {
    fn new(selection: &'a Selection<'a>) -> Self {
        let trace = selection.trace;
        let names = |site| (printable(trace.function(site)), position(&trace.sites[site as usize]));
        let names = (0..trace.sites.len() as u32).map(names);
        let names: Vec<_> = names.map(|(call, at)| (call, printable(at.as_deref().unwrap_or("-")))).collect();
        let width = |column: fn(&(String, String)) -> &String| {
            let chosen = (0..).zip(&names).skip(1).filter(|(site, _)| selection.has_site(*site));
            chosen.map(|(_, names)| column(names).chars().count()).max().unwrap_or(0).clamp(8, WIDEST_COLUMN)
        };
        let (call_width, position_width) = (width(|names| &names.0), width(|names| &names.1));
        let site = |call: &str, at: &str| format!("  {call:call_width$}  {at:position_width$}");
        let rank_width = trace.ranks.len().to_string().len().max(4);
        let lane = |rank: &str, thread: &str| format!("  {rank:>rank_width$}  {thread:>6}");
        let seconds_width = (trace.end / 1_000_000_000).to_string().len();
        let time_width = seconds_width + FRACTION_WIDTH;
        let (who, what) = (lane("rank", "thread"), site("call", "position"));
        let heading = format!("{:time_width$}  {:time_width$}{who}{what}  arguments\n", "# begin", "duration");
        Self {
            selection,
            heading,
            seconds_width,
            rank_width,
            no_site: site("sample", "-"),
            lanes: trace.lanes.iter().map(|it| lane(&it.rank.to_string(), &it.thread.to_string())).collect(),
            sites: names.iter().map(|(call, at)| site(call, at)).collect(),
            scopes: trace.scopes.iter().map(|scope| format!("on {}", printable(&scope.name))).collect(),
        }
    }

    #[cold]
    fn sample(&self, text: &mut Text, rank: Rank, Sample { time, variable, value }: Sample) {
        let (name, width) = (printable(&self.selection.trace.variables[variable as usize]), self.rank_width);
        text.seconds(time, self.seconds_width).add("  ").seconds(0, self.seconds_width);
        text.add(&format!("  {rank:>width$}  {:>6}{}  {name} = {value}\n", "-", self.no_site));
    }

    /// Calls that are not shown still begin and end requests.
    #[inline]
    fn call(&self, text: &mut Text, requests: &mut Requests<Operation>, lane: LaneIndex, call: &Call, notes: &[Note]) {
        let (trace, rank, is_shown) =
            (self.selection.trace, self.selection.rank_of(lane), self.selection.has_call(call));
        let thread = (lane - trace.ranks[rank as usize].lanes.start) as usize;
        if is_shown {
            text.seconds(call.begin, self.seconds_width).add("  ").seconds(call.end - call.begin, self.seconds_width);
            text.add(&self.lanes[lane as usize]).add(&self.sites[call.site as usize]).add("  ");
            match call.kind {
                CallKind::Polls => {
                    text.add("FOLDED ").counted(call.count, "call").add(", ").seconds(call.busy, 1).add(" s in MPI; ")
                }
                CallKind::Unfinished => text.add("UNFINISHED; "),
                _ if call.depth > 0 => text.add("NESTED; "),
                _ => text,
            };
        }
        for note in notes {
            let begun = match *note {
                Note::Begin(operation, request) => {
                    requests.keep(thread, request, Some(operation));
                    None
                }
                Note::End(request, _) => requests.take(thread, request),
                Note::Pause | Note::Resume => None,
            };
            if !is_shown {
                continue;
            }
            match *note {
                Note::Begin(operation, request) => {
                    let arguments = Arguments::of(trace, rank, &operation);
                    text.envelope(&arguments).amount(&arguments);
                    arguments.scope.map(|scope| text.add(&self.scopes[scope as usize]).add(", "));
                    has_end(request).then(|| text.add("request ").number(request.into()).add(", "));
                }
                Note::End(request, outcome) => {
                    let (verb, operation) = match outcome {
                        Outcome::Done => ("completes", begun),
                        Outcome::Matched(peer, tag) => ("completes", begun.map(|it| Operation { peer, tag, ..it })),
                        Outcome::Cancelled => ("cancelled", begun),
                        Outcome::Forgotten => ("frees", begun),
                    };
                    text.add(verb).add(" request ").number(request.into()).add(", ");
                    operation.map(|operation| text.envelope(&Arguments::of(trace, rank, &operation)));
                }
                Note::Pause => drop(text.add("pauses the trace, ")),
                Note::Resume => drop(text.add("resumes the trace, ")),
            }
            text.end_clause();
        }
        if is_shown {
            text.end_line();
        }
    }
}

/// Formats without `fmt`, which would take most of the time.
struct Text(Vec<u8>);

impl Text {
    #[inline(always)]
    fn add(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    fn number(&mut self, number: u64) -> &mut Self {
        self.add(itoa::Buffer::new().format(number))
    }

    #[inline]
    fn counted(&mut self, count: u64, noun: &str) -> &mut Self {
        self.number(count).add(" ").add(noun).add(if count == 1 { "" } else { "s" })
    }

    #[inline]
    fn seconds(&mut self, time: Time, width: usize) -> &mut Self {
        let mut buffer = itoa::Buffer::new();
        let whole = buffer.format(time / 1_000_000_000);
        (whole.len()..width).for_each(|_| self.0.push(b' '));
        self.add(whole);
        // The leading 1 keeps the zeros, and gives way to the point.
        let point = self.0.len();
        self.number(1_000_000_000 + time % 1_000_000_000).0[point] = b'.';
        self
    }

    #[inline]
    fn value(&mut self, value: Value) -> &mut Self {
        match value {
            Value::Number(number) => self.number(number.into()),
            Value::Word(word) => self.add(word),
        }
    }

    #[inline]
    fn envelope(&mut self, arguments: &Arguments) -> &mut Self {
        if let Some(peer) = arguments.peer {
            self.add(arguments.relation).add(" ").value(peer).add(", ");
        }
        if let Some(tag) = arguments.tag {
            self.add("tag ").value(tag).add(", ");
        }
        self
    }

    #[inline]
    fn amount(&mut self, arguments: &Arguments) {
        if let Some(bytes) = arguments.bytes {
            self.add(if arguments.is_room { "room for " } else { "" }).counted(bytes, "byte").add(", ");
        }
    }

    #[inline]
    fn end_clause(&mut self) {
        if let [.., comma @ b',', b' '] = &mut self.0[..] {
            *comma = b';';
        }
    }

    #[inline]
    fn end_line(&mut self) {
        let end = self.0.iter().rposition(|byte| !b"; ".contains(byte)).map_or(0, |last| last + 1);
        self.0.truncate(end);
        self.0.push(b'\n');
    }
}
