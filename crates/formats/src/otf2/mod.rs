//! An OTF2 3.0 archive, for Vampir, ViTE and their kin.
//!
//! OTF2 wants a message's size where it is received, which only the sender has recorded. So the events are written
//! just behind a replay, which supplies the messages.

mod chunks;
mod definitions;
mod events;
mod vocabulary;

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rayon::prelude::*;
use timeline::{LaneIndex, Listener, Message, Time};

use self::chunks::{ChunkFile, SMALLEST_CHUNK};
use self::definitions::Definitions;
use self::events::{Names, Output, Process, Thread};
use self::vocabulary::Meaning;
use crate::Selection;
use crate::lane::LaneReader;

const NAME: &str = "traces";
/// What a reader is given.
pub const ANCHOR_FILE: &str = "traces.otf2";
/// How far the replay runs ahead, in rounds or in messages. One round is too little work to share among threads.
const MOST_ROUNDS: u32 = 128;
const MOST_QUEUED: u32 = 256 << 10;

/// Fills an empty folder. Returns the number of calls.
pub fn otf2(selection: &Selection, folder: &Path) -> io::Result<u64> {
    let trace = selection.trace;
    let meanings = trace.functions.iter().map(|function| Meaning::of(function)).collect();
    let names = Names { trace, meanings, communicators: definitions::communicators(trace) };
    let (locations, mut definitions) = (definitions::locations(trace), Definitions::new(trace, folder));
    DirBuilder::new().mode(0o700).create(folder.join(NAME))?;

    let mut processes: Vec<Process> = (0..trace.ranks.len() as u32).map(|rank| Process::new(&names, rank)).collect();
    for (index, location) in locations.iter().enumerate() {
        let path = |extension| folder.join(format!("{NAME}/{index}.{extension}"));
        ChunkFile::new(path("def"), definitions.chunk_bytes()).finish()?;
        let file = ChunkFile::new(path("evt"), SMALLEST_CHUNK);
        match location.lane.filter(|_| selection.has_rank(location.rank)) {
            Some(lane) => {
                let output = Output { location: index, file, arrivals: Default::default() };
                processes[location.rank as usize]
                    .threads
                    .push(Thread { reader: LaneReader::new(selection, lane), output });
            }
            None => file.finish()?,
        }
    }
    let starts = (0..trace.lanes.len() as LaneIndex).map(|lane| start_of(selection, lane)).collect();
    let mut follower = Follower { selection, processes, starts, rounds: 0, queued: 0 };
    timeline::replay(trace, &mut follower);
    follower.write_until(Time::MAX);

    let (mut events, mut calls) = (vec![0; locations.len()], 0);
    for process in follower.processes {
        calls += process.state.calls;
        for Thread { output, .. } in process.threads {
            events[output.location] = output.file.events;
            output.file.finish()?;
        }
    }
    definitions.add_machine(&locations, &events);
    definitions.add_regions(&names.meanings);
    definitions.add_communicators(&names.communicators);
    definitions.finish(folder, locations.len()).map(|()| calls)
}

/// When the first call begins that reaches into the chosen time.
fn start_of(selection: &Selection, lane: LaneIndex) -> Time {
    let mut reader = LaneReader::new(selection, lane);
    while let Some((call, _)) = reader.peek().filter(|_| selection.from > 0) {
        if call.end >= selection.from {
            return call.begin;
        }
        reader.advance();
    }
    selection.from
}

struct Follower<'a> {
    selection: &'a Selection<'a>,
    /// By rank.
    processes: Vec<Process<'a>>,
    /// By lane. Readers pair sends and receives in their order, so a receive is left out with its send.
    starts: Vec<Time>,
    /// Since the last writing.
    rounds: u32,
    queued: u32,
}

impl Follower<'_> {
    fn write_until(&mut self, until: Time) {
        self.processes.par_iter_mut().for_each(|process| process.write_until(until));
    }

    fn threads(&self) -> impl Iterator<Item = &Thread<'_>> {
        self.processes.iter().flat_map(|process| &process.threads)
    }
}

impl Listener for Follower<'_> {
    const WANTS_WAITS: bool = false;

    #[inline]
    fn message(&mut self, message: &Message) {
        let (Message { sent, received, .. }, selection) = (message, self.selection);
        let rank = selection.rank_of(received.lane) as usize;
        let thread = (received.lane - selection.trace.ranks[rank].lanes.start) as usize;
        let is_written =
            (self.starts[sent.lane as usize]..=selection.to).contains(&sent.time) && received.time >= selection.from;
        if let Some(thread) = self.processes[rank].threads.get_mut(thread).filter(|_| is_written) {
            thread.output.arrivals.push_back(*message);
            self.queued += 1;
        }
    }

    fn goes_on(&mut self, reached: Time) -> bool {
        self.rounds += 1;
        if self.rounds < MOST_ROUNDS && self.queued < MOST_QUEUED {
            return true;
        }
        (self.rounds, self.queued) = (0, 0);
        self.write_until(reached.saturating_sub(1));
        !self.threads().any(|thread| thread.output.file.has_failed())
            && self.processes.iter_mut().flat_map(|it| &mut it.threads).any(|thread| thread.reader.peek().is_some())
    }
}
