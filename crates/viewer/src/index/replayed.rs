//! The series that a replay yields: messages, waits and the critical path.

use std::io;
use std::ops::Range;

use record::UNKNOWN_BYTES;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use timeline::{Charge, Code, LaneIndex, Listener, PathFinder, Rank, ScopeIndex, SiteIndex, Time, Trace, WaitKind};

use super::links::{Facts, LinkWriter};
use super::{Appender, Link, Series, Tally};

pub const WAIT_KINDS: usize = 3;
const CAUSES_KEPT: usize = 50;
const RANKS_OF_A_CAUSE: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Replayed {
    /// Of [`Message`]s, by the lane that received them.
    pub messages: Series,
    /// Of [`Wait`]s, by the lane that waited.
    pub waits: Series,
    /// Of [`Step`]s.
    pub path: Series,
    /// The worst first.
    pub causes: Vec<Cause>,
    pub only_sums_from: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Message {
    pub from: LaneIndex,
    pub sent: Time,
    pub received: Time,
    pub scope: ScopeIndex,
    pub tag: i32,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Wait {
    /// A late sender, a late receiver, or a collective call.
    pub kind: u32,
    pub begin: Time,
    /// When the awaited lane entered its call.
    pub end: Time,
    pub lost: u64,
    pub awaited: LaneIndex,
    /// Who has the largest share of the blame, and for what.
    pub culprit: Rank,
    pub code: Blamed,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Step {
    pub begin: Time,
    pub end: Time,
    /// Where the path goes on.
    pub next: LaneIndex,
}

/// A [`Code`], as the page reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Blamed {
    pub site: SiteIndex,
    /// The call itself, rather than what is computed before it.
    pub inside: bool,
}

/// Code that has kept others waiting.
#[derive(Serialize, Deserialize)]
pub struct Cause {
    code: Blamed,
    lost: u64,
    /// Those that ran it to the most effect, each with the time lost; and how many there are in all.
    ranks: Vec<(Rank, u64)>,
    rank_count: usize,
    worst: Example,
}

/// One wait, and the share of it that a cause has.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Example {
    share: u64,
    lane: LaneIndex,
    begin: Time,
    end: Time,
}

impl From<Code> for Blamed {
    fn from(code: Code) -> Self {
        let (Code::Before(site) | Code::In(site)) = code;
        Self { site, inside: matches!(code, Code::In(_)) }
    }
}

impl Link for Message {
    const IS_SERIAL: bool = false;

    /// Where clocks could not be aligned, a message may seem to arrive before it is sent.
    fn span(&self) -> Range<Time> {
        self.sent.min(self.received)..self.sent.max(self.received)
    }

    fn facts(&self) -> Facts {
        let (bytes, is_backwards) = (self.bytes.map_or(0, |bytes| bytes + 1), self.received < self.sent);
        [self.from.into(), self.scope.into(), (self.tag as u32).into(), bytes, is_backwards.into()]
    }

    fn from_facts(span: Range<Time>, [from, scope, tag, bytes, is_backwards]: Facts) -> Self {
        let (sent, received) = if is_backwards == 0 { (span.start, span.end) } else { (span.end, span.start) };
        Self { from: from as u32, sent, received, scope: scope as u32, tag: tag as i32, bytes: bytes.checked_sub(1) }
    }

    fn tally(&self) -> Tally {
        let time = self.received.saturating_sub(self.sent);
        Tally { key: self.from, count: 1, time, extra: self.bytes.unwrap_or(0), longest: 0 }
    }
}

impl Link for Wait {
    const IS_SERIAL: bool = true;

    fn span(&self) -> Range<Time> {
        self.begin..self.end
    }

    fn facts(&self) -> Facts {
        let (code, computed) = (u64::from(self.code.site) << 1, (self.end - self.begin).saturating_sub(self.lost));
        [self.kind.into(), self.awaited.into(), self.culprit.into(), code | u64::from(self.code.inside), computed]
    }

    fn from_facts(Range { start: begin, end }: Range<Time>, [kind, awaited, culprit, code, computed]: Facts) -> Self {
        let (lost, code) = ((end - begin).saturating_sub(computed), Blamed::from_number(code));
        Self { kind: kind as u32, begin, end, lost, awaited: awaited as u32, culprit: culprit as u32, code }
    }

    fn tally(&self) -> Tally {
        Tally { key: self.kind, count: 1, time: self.lost, ..Tally::default() }
    }
}

impl Blamed {
    fn from_number(number: u64) -> Self {
        Self { site: (number >> 1) as SiteIndex, inside: number & 1 == 1 }
    }
}

impl Link for Step {
    const IS_SERIAL: bool = true;

    fn span(&self) -> Range<Time> {
        self.begin..self.end
    }

    fn facts(&self) -> Facts {
        [self.next.into(), 0, 0, 0, 0]
    }

    fn from_facts(span: Range<Time>, [next, ..]: Facts) -> Self {
        Self { begin: span.start, end: span.end, next: next as LaneIndex }
    }

    fn tally(&self) -> Tally {
        Tally { count: 1, time: self.end - self.begin, ..Tally::default() }
    }
}

struct Collector<'a, F> {
    messages: LinkWriter<'a, Message>,
    waits: LinkWriter<'a, Wait>,
    path: PathFinder,
    /// The time lost, and its worst case.
    blame: FxHashMap<(Blamed, Rank), (u64, Example)>,
    failure: Option<io::Error>,
    reached: F,
}

impl<F: Fn(Time)> Listener for Collector<'_, F> {
    fn message(&mut self, &timeline::Message { sent, received, scope, tag, bytes }: &timeline::Message) {
        let bytes = (bytes != UNKNOWN_BYTES).then_some(bytes);
        let message = Message { from: sent.lane, sent: sent.time, received: received.time, scope, tag, bytes };
        if let Err(error) = self.messages.add(received.lane, message) {
            self.failure = Some(error);
        }
    }

    fn wait(&mut self, wait: &timeline::Wait, charges: &[Charge]) {
        let Some(largest) = charges.first() else { return };
        let (lane, begin, end) = (wait.waiter.lane, wait.waiter.time, wait.awaited.time.max(wait.waiter.time));
        self.path.add(wait);
        for charge in charges {
            let (lost, worst) = self.blame.entry((charge.code.into(), charge.rank)).or_default();
            *lost += charge.lost;
            if charge.lost > worst.share {
                *worst = Example { share: charge.lost, lane, begin, end };
            }
        }
        let kind = match wait.kind {
            WaitKind::LateSender => 0,
            WaitKind::LateReceiver => 1,
            WaitKind::Collective => 2,
        };
        let (awaited, culprit, code) = (wait.awaited.lane, largest.rank, largest.code.into());
        if let Err(error) = self.waits.add(lane, Wait { kind, begin, end, lost: wait.lost, awaited, culprit, code }) {
            self.failure = Some(error);
        }
    }

    fn goes_on(&mut self, reached: Time) -> bool {
        (self.reached)(reached);
        self.failure.is_none()
    }
}

/// `reached` is told how far the replay has come.
pub fn index_replay(trace: &Trace, file: &Appender, reached: impl Fn(Time)) -> io::Result<Replayed> {
    let lanes = trace.lanes.len();
    let mut collector = Collector {
        messages: LinkWriter::new(file, lanes),
        waits: LinkWriter::new(file, lanes),
        path: PathFinder::new(trace),
        blame: FxHashMap::default(),
        failure: None,
        reached,
    };
    timeline::replay(trace, &mut collector);
    let Collector { mut messages, mut waits, path, blame, failure, .. } = collector;
    failure.map_or(Ok(()), Err)?;
    let (steps, mut path) = (path.path(trace), LinkWriter::new(file, lanes));
    for (index, step) in steps.iter().enumerate() {
        let next = steps.get(index + 1).unwrap_or(step).lane;
        path.add(step.lane, Step { begin: step.begin, end: step.end.max(step.begin), next })?;
    }
    Ok(Replayed {
        messages: messages.finish()?,
        waits: waits.finish()?,
        path: path.finish()?,
        causes: worst_causes(blame),
        only_sums_from: messages.only_sums_from.into_iter().chain(waits.only_sums_from).min(),
    })
}

fn worst_causes(blame: FxHashMap<(Blamed, Rank), (u64, Example)>) -> Vec<Cause> {
    let mut blame: Vec<_> = blame.into_iter().collect();
    blame.sort_by_key(|&((code, rank), (lost, _))| (code, std::cmp::Reverse(lost), rank));
    let causes = blame.chunk_by(|a, b| a.0.0 == b.0.0).map(|ranks| Cause {
        code: ranks[0].0.0,
        lost: ranks.iter().map(|(_, (lost, _))| lost).sum(),
        ranks: ranks.iter().take(RANKS_OF_A_CAUSE).map(|&((_, rank), (lost, _))| (rank, lost)).collect(),
        rank_count: ranks.len(),
        worst: ranks.iter().map(|&(_, (_, worst))| worst).max_by_key(|worst| worst.share).unwrap_or_default(),
    });
    let mut causes: Vec<_> = causes.collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.lost));
    causes.truncate(CAUSES_KEPT);
    causes
}
