//! Matches a trace's messages and collectives, and finds who waited for whom.
//!
//! It goes in rounds. First each process that is not ahead *begins* a batch of calls: it posts their sends and
//! receives, and arrives at their collectives. Then all calls *end* that lie before the time which every process has
//! reached, since all that they can have waited for is known. So no lane waits for another, no gap in a trace holds the
//! replay up, and a lane's state stays in the cache for many calls.

mod blame;
mod endings;
mod history;
mod meetings;
mod requests;
mod transfers;
mod walker;

use crate::{Batch, LaneIndex, Rank, ScopeIndex, SiteIndex, Time, Trace};
use walker::Walker;

/// A moment in a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub time: Time,
    pub lane: LaneIndex,
    pub site: SiteIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The entry of the call that began the send.
    pub sent: Stamp,
    /// The exit of the call that completed the receive. Only clocks that cannot be aligned put it before `sent`.
    pub received: Stamp,
    pub scope: ScopeIndex,
    pub tag: i32,
    /// May be [`record::UNKNOWN_BYTES`].
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Collective,
}

/// The part of a call, and of the polls before it, that passed before its last partner came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub kind: WaitKind,
    /// Who waited, where, and from when.
    pub waiter: Stamp,
    /// The partner's call, whose entry ended the wait.
    pub awaited: Stamp,
    /// The time between the two, less what was computed between polls.
    pub lost: u64,
}

/// A stretch of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    /// What is computed on the way to this call.
    Before(SiteIndex),
    /// The call itself, less its waiting.
    In(SiteIndex),
}

/// A share of a wait, and what caused it. The shares add up to [`Wait::lost`], and the largest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub rank: Rank,
    pub code: Code,
    pub lost: u64,
}

/// One member's part in a collective call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attendance {
    /// `None` if the member's call is not in the trace.
    pub arrived: Option<Stamp>,
    /// Only if it could not return before all had arrived.
    pub left: Option<Stamp>,
}

/// Is told what the replay finds, roughly in the order of time. Each lane's waits come in order.
pub trait Listener {
    /// The replay is faster without.
    const WANTS_WAITS: bool = true;

    fn message(&mut self, _message: &Message) {}
    fn wait(&mut self, _wait: &Wait, _charges: &[Charge]) {}
    /// A collective call that all members have left.
    fn meeting(&mut self, _members: &[Attendance]) {}
    /// Is called now and then, with the time that all lanes have reached. Returning false ends the replay.
    fn goes_on(&mut self, _reached: Time) -> bool {
        true
    }
}

/// All that lanes share.
struct Shared<'a, L> {
    trace: &'a Trace,
    listener: &'a mut L,
    transfers: transfers::Transfers,
    meetings: meetings::Meetings,
    /// By rank.
    requests: Vec<requests::Requests>,
    blame: blame::Blame,
}

pub fn replay<L: Listener>(trace: &Trace, listener: &mut L) {
    let mut shared = Shared {
        trace,
        listener,
        transfers: transfers::Transfers::default(),
        meetings: meetings::Meetings::new(trace),
        requests: trace.ranks.iter().map(|_| requests::Requests::default()).collect(),
        blame: blame::Blame::new(if L::WANTS_WAITS { trace.lanes.len() } else { 0 }),
    };
    let mut walkers: Vec<Walker> = (0..trace.lanes.len() as LaneIndex).map(|lane| Walker::new(trace, lane)).collect();
    // By process: the span of the calls that it has begun last.
    let mut begun: Vec<_> =
        trace.ranks.iter().map(|process| 0..if process.lanes.is_empty() { Time::MAX } else { 0 }).collect();
    let (mut batch, mut reached, mut limit) = (Batch::default(), 0, trace.whole_until);
    while reached < limit && shared.listener.goes_on(reached) {
        for (process, span) in
            trace.ranks.iter().zip(&mut begun).filter(|(_, span)| span.start <= reached && span.end != Time::MAX)
        {
            let threads = &mut walkers[process.lanes.start as usize..process.lanes.end as usize];
            *span = span.end..walker::begin_batch(threads, &mut shared, &mut batch);
            if threads.iter().any(Walker::has_lost_calls) {
                // What the lost calls sent or received would shift all later matches.
                limit = limit.min(span.start);
            }
        }
        reached = begun.iter().map(|span| span.end).fold(limit, Time::min);
        walkers.iter_mut().for_each(|walker| walker.endings.end_until(&mut shared, reached));
        shared.blame.settle(trace, shared.listener);
    }
}
