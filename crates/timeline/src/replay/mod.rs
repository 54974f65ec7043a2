//! Matches a trace's messages and collectives, and finds who waited for whom.
//!
//! Lanes advance in the order of time, a few calls at a turn. A call that lacks its partner waits until every other
//! lane has passed its end, and then goes on without: so no gap in a trace can hold the replay up.

mod blame;
mod meetings;
mod requests;
mod transfers;
mod walker;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::{LaneIndex, Rank, ScopeIndex, SiteIndex, Time, Trace};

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
    let lanes = 0..trace.lanes.len() as LaneIndex;
    let mut walkers: Vec<walker::Walker> = lanes.clone().map(|lane| walker::Walker::new(trace, lane)).collect();
    let mut queue: BinaryHeap<Reverse<(walker::Turn, LaneIndex)>> = lanes.map(|lane| Reverse((0, lane))).collect();
    let (mut until, mut turns) = (trace.whole_until, 0u16);
    while let Some(mut first) = queue.peek_mut() {
        let Reverse((turn, lane)) = *first;
        turns = turns.wrapping_add(1);
        if turn / 2 > until || turns == 0 && !shared.listener.goes_on(turn / 2) {
            break;
        }
        let walker = &mut walkers[lane as usize];
        match walker.advance(&mut shared) {
            Some(turn) => first.0.0 = turn,
            None => {
                PeekMut::pop(first);
                // What the lost calls sent or received would shift all later matches.
                until = if walker.has_lost_calls() { turn / 2 } else { until };
            }
        }
    }
}
