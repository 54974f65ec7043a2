//! All that is known of one call, or of the computing between two.

use std::ops::Range;

use anyhow::Result;
use record::{ANY_SOURCE, ANY_TAG, UNKNOWN_BYTES};
use serde::{Deserialize, Serialize};
use timeline::{BLOCKING, CallKind, LaneIndex, Note, Operation, Outcome, Rank, Role, ScopeIndex, SiteIndex, Time};

use super::{Reading, time_range};
use crate::index::{Forest, Link, Message, Part, State, Wait, read_states, survey_links};

/// Of a call's operations, messages and waits.
const MOST_LISTED: usize = 64;

#[derive(Deserialize)]
pub struct Question {
    lane: LaneIndex,
    time: Time,
    /// A call that is this near counts as being there.
    #[serde(default)]
    slack: u64,
    /// Of the calls that are there, the deepest that is no deeper than this.
    depth: u8,
}

#[derive(Default, Serialize)]
pub struct Inspection {
    /// `call`, `polls`, `unfinished` or `computing`.
    kind: &'static str,
    begin: Time,
    end: Time,
    busy: u64,
    count: u64,
    depth: u8,
    /// Of computing, the call that ends it.
    site: SiteIndex,
    /// Of computing, the call that it follows.
    after: Option<SiteIndex>,
    operations: Vec<Described>,
    /// Each with the lane that received it.
    messages: Vec<(LaneIndex, Message)>,
    waits: Vec<Wait>,
}

#[derive(Serialize)]
struct Described {
    /// Such as "completes the receive from rank 3, tag 0, room for 8 bytes".
    text: String,
    scope: Option<ScopeIndex>,
    /// When the call began that started it, if that was another.
    started: Option<Time>,
}

type Calls = Vec<(State, Vec<Note>)>;

/// `None` before the lane's first call and after its last.
pub fn inspect(reading: &Reading, question: &Question) -> Result<Option<Inspection>> {
    let Question { lane, time, slack, depth } = *question;
    reading.check_lanes(&[lane])?;
    time_range(time, time.saturating_add(1))?;
    let (block, mut calls) = (reading.trace.lanes[lane as usize].block_at(time), Calls::new());
    for block in block.saturating_sub(1)..block + 2 {
        read_states(reading.trace, lane, block, |state, notes| {
            calls.push((*state, notes.to_vec()));
            true
        });
    }
    let distance = |state: &State| state.begin.saturating_sub(time).max(time.saturating_sub(state.end));
    let near = calls.iter().enumerate().filter(|(_, (state, _))| state.depth <= depth && distance(state) <= slack);
    let nearest = near.min_by_key(|(_, (state, _))| (distance(state), state.begin != time, !state.depth));
    if let Some((index, _)) = nearest {
        return Ok(Some(describe_call(reading, lane, &calls[..=index])));
    }
    let outermost = || calls.iter().map(|(state, _)| state).filter(|state| state.depth == 0);
    let around = outermost().rfind(|state| state.end <= time).zip(outermost().find(|state| state.begin > time));
    Ok(around.map(|(last, next)| {
        let (begin, end, site, after) = (last.end, next.begin, next.site, Some(last.site));
        Inspection { kind: "computing", begin, end, site, after, ..Inspection::default() }
    }))
}

/// The call is the last of `calls`.
fn describe_call(reading: &Reading, lane: LaneIndex, calls: &[(State, Vec<Note>)]) -> Inspection {
    let (trace, (state, notes)) = (reading.trace, &calls[calls.len() - 1]);
    let State { begin, end, busy, count, site, depth, .. } = *state;
    let rank = trace.lanes[lane as usize].rank;
    let peer = |operation: &Operation| trace.peer(trace.member(rank, operation.scope)?, operation.peer);
    let describe = |verb: &str, operation: &Operation, started| Described {
        text: format!("{verb}{}", operation_text(operation, peer(operation))),
        scope: trace.member(rank, operation.scope).map(|member| member.scope),
        started,
    };
    let start_of = |request| {
        let notes = calls.iter().flat_map(|(state, notes)| notes.iter().map(|note| (state.begin, *note)));
        notes.rev().find_map(|(time, note)| match note {
            Note::Begin(operation, number) if number == request => Some((time, operation)),
            _ => None,
        })
    };
    let (mut operations, mut sends) = (Vec::new(), Vec::new());
    for note in notes.iter().take(MOST_LISTED) {
        match *note {
            Note::Begin(operation, request) => {
                operations.push(describe(if request == BLOCKING { "" } else { "starts " }, &operation, None));
                sends.push((begin, operation));
            }
            Note::End(request, outcome) => {
                let Some((started, mut operation)) = start_of(request) else { continue };
                if let Outcome::Matched(source, tag) = outcome {
                    (operation.peer, operation.tag) = (source, tag);
                }
                let verb = match outcome {
                    Outcome::Done | Outcome::Matched(..) => "completes ",
                    Outcome::Cancelled => "cancels ",
                    Outcome::Forgotten => "frees ",
                };
                operations.push(describe(verb, &operation, Some(started)));
            }
            Note::Pause | Note::Resume => {
                let text = if *note == Note::Pause { "pauses the trace" } else { "resumes the trace" }.into();
                operations.push(Described { text, scope: None, started: None });
            }
        }
    }
    operations.retain(|operation| !operation.text.is_empty() || operation.scope.is_some());

    let received = links::<Message>(reading.messages_to(lane), end..end + 1, |message| message.received == end);
    let mut messages: Vec<_> = received.into_iter().map(|message| (lane, message)).collect();
    sends.retain(|(_, operation)| matches!(operation.role, Role::Send | Role::PartitionedSend));
    let mut receivers: Vec<Rank> = sends.iter().filter_map(|(_, operation)| peer(operation)).collect();
    receivers.sort_unstable();
    receivers.dedup();
    for to in receivers.iter().filter_map(|&rank| trace.ranks.get(rank as usize)).flat_map(|to| to.lanes.clone()) {
        let is_new = |message: &Message| to != lane || message.received != end;
        let is_ours = |message: &Message| message.from == lane && message.sent == begin && is_new(message);
        messages.extend(links(reading.messages_to(to), begin..begin + 1, is_ours).into_iter().map(|found| (to, found)));
    }
    let waits = links::<Wait>(reading.waits(lane), begin..end + 1, |wait| wait.begin < end && wait.end > begin);
    let kind = match state.kind {
        CallKind::Polls => "polls",
        CallKind::Unfinished => "unfinished",
        CallKind::Plain | CallKind::Hidden => "call",
    };
    Inspection { kind, begin, end, busy, count, depth, site, after: None, operations, messages, waits }
}

fn links<L: Link>(forest: Forest, range: Range<Time>, is_wanted: impl Fn(&L) -> bool) -> Vec<L> {
    let mut found = Vec::new();
    let visit = |part: Part<L>| match part {
        Part::Exact(link) if found.len() < MOST_LISTED && is_wanted(link) => found.push(*link),
        _ => {}
    };
    survey_links(forest, &range, |_| false, usize::MAX, visit);
    found
}

fn operation_text(operation: &Operation, peer: Option<Rank>) -> String {
    let partner = match peer {
        Some(rank) => format!("rank {rank}"),
        None if operation.peer == ANY_SOURCE => "any rank".into(),
        None => "no rank".into(),
    };
    let tag = if operation.tag == ANY_TAG { "any tag".into() } else { format!("tag {}", operation.tag) };
    let bytes = (operation.bytes != UNKNOWN_BYTES).then(|| finding::counted(operation.bytes, "byte"));
    let some_bytes = bytes.clone().filter(|_| operation.bytes > 0);
    let parts = match operation.role {
        Role::Send | Role::PartitionedSend => [Some(format!("a send to {partner}")), Some(tag), bytes],
        Role::Receive | Role::PartitionedReceive => {
            [Some(format!("a receive from {partner}")), Some(tag), bytes.map(|bytes| format!("room for {bytes}"))]
        }
        Role::Probe => [Some(format!("a probe of {partner}")), Some(tag), None],
        Role::Collective | Role::Round => {
            [Some("a collective operation".into()), peer.map(|_| format!("rooted at {partner}")), some_bytes]
        }
        Role::Mention => [peer.map(|_| format!("aimed at {partner}")), some_bytes, None],
    };
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
