//! The messages that have been sent and not received.

use record::sketch::{Envelope, Sketch};
use record::{Channel, Flow, SiteId, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use crate::{Job, Member, Rank, ScopeIndex, Scopes};

/// Outstanding messages with one envelope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub scope: ScopeIndex,
    pub source: Rank,
    pub destination: Rank,
    /// `None` for those beyond what the sketch can tell apart.
    pub tag: Option<i32>,
    pub count: u64,
    /// How many have ever been sent with this envelope, if known. The outstanding ones are the last.
    pub sent: Option<u64>,
    /// Of the latest.
    pub site: Option<SiteId>,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Traffic {
    /// Sorted by destination, then scope, source and tag.
    pub messages: Vec<Message>,
    /// Partitioned transfers that are ready and not received.
    partitioned: FxHashMap<(Pair, i32), i64>,
}

/// A scope, a source and a destination.
type Pair = (ScopeIndex, Rank, Rank);

/// One end's count of the messages between a pair.
struct Count<'a> {
    pair: Pair,
    member: Member<'a>,
    channel: &'a Channel,
}

/// Sends count up and receives down.
fn signed(channel: &Channel) -> i64 {
    let count = channel.count as i64;
    if matches!(channel.flow, Flow::Sent | Flow::PartitionsSent) { count } else { count.wrapping_neg() }
}

fn envelope(member: Member, channel: &Channel, tag: i32) -> Envelope {
    let (view, peer) = (member.view, channel.peer as u32);
    match channel.flow {
        Flow::Sent => Envelope::new(view.lineage(), view.second_group, view.rank, peer, tag),
        _ => Envelope::new(view.lineage(), member.peer_group() == 1, peer, view.rank, tag),
    }
}

impl Traffic {
    pub(crate) fn count(job: &Job, scopes: &Scopes) -> Self {
        let mut traffic = Self::default();
        let mut sketch = Sketch::default();
        job.processes().for_each(|process| sketch.merge(&process.recording.sketch));
        let is_sketch_used = !sketch.is_empty();

        let mut counts = Vec::new();
        for (rank, process) in job.known() {
            for channel in process.recording.channels.iter().filter(|channel| channel.flow != Flow::Collectives) {
                let Some(member) = scopes.member(rank, channel.scope) else { continue };
                let pair = scopes.peer(member, channel.peer).map(|peer| match channel.flow {
                    Flow::Sent | Flow::PartitionsSent => (member.scope, rank, peer),
                    _ => (member.scope, peer, rank),
                });
                match (pair, channel.flow) {
                    (Some(pair), Flow::Sent | Flow::Received) => counts.push(Count { pair, member, channel }),
                    (Some(pair), _) => {
                        let ready = traffic.partitioned.entry((pair, channel.tag)).or_default();
                        *ready = ready.wrapping_add(signed(channel));
                    }
                    // A peer that has forgotten the scope has moved its counts to the sketch.
                    (None, Flow::Sent | Flow::Received) if is_sketch_used && !channel.sketched => {
                        sketch.add(envelope(member, channel, channel.tag), signed(channel));
                    }
                    (None, _) => {}
                }
            }
        }
        counts.sort_unstable_by_key(|count| (count.pair, count.channel.tag));

        let mut sketched_pairs = Vec::new();
        for pair in counts.chunk_by(|a, b| a.pair == b.pair) {
            if pair.iter().any(|count| count.channel.sketched) {
                let exact = pair.iter().filter(|count| !count.channel.sketched);
                exact.for_each(|count| {
                    sketch.add(envelope(count.member, count.channel, count.channel.tag), signed(count.channel))
                });
                sketched_pairs.push(pair);
            } else {
                traffic.messages.extend(pair.chunk_by(|a, b| a.channel.tag == b.channel.tag).filter_map(exact_message));
            }
        }
        let mut decoded = FxHashMap::<Envelope, Vec<(i32, i64)>>::default();
        for (envelope, count) in sketch.drain() {
            decoded.entry(Envelope { tag: 0, ..envelope }).or_default().push((envelope.tag as i32, count));
        }
        for pair in sketched_pairs {
            let tags = decoded.get(&envelope(pair[0].member, pair[0].channel, 0));
            traffic.messages.extend(sketched_messages(pair, tags.map_or(&[], Vec::as_slice)));
        }
        traffic
            .messages
            .sort_unstable_by_key(|message| (message.destination, message.scope, message.source, message.tag));
        traffic
    }

    /// The messages to a rank, each with its index.
    pub fn to(&self, rank: Rank) -> impl Iterator<Item = (u32, &Message)> + Clone {
        let start = self.messages.partition_point(|message| message.destination < rank);
        (start as u32..).zip(&self.messages[start..]).take_while(move |(_, message)| message.destination == rank)
    }

    pub(crate) fn partitioned(&self, scope: ScopeIndex, source: Rank, destination: Rank, tag: i32) -> i64 {
        self.partitioned.get(&((scope, source, destination), tag)).copied().unwrap_or(0)
    }
}

fn outstanding(counts: &[Count]) -> i64 {
    counts.iter().fold(0, |sum, count| sum.wrapping_add(signed(count.channel)))
}

fn message(counts: &[Count], tag: Option<i32>, count: i64) -> Message {
    let (scope, source, destination) = counts[0].pair;
    let covering = |flow| {
        let covers = move |channel: &&Channel| {
            channel.flow == flow && tag.is_none_or(|tag| (channel.tag..=channel.highest_tag).contains(&tag))
        };
        counts.iter().map(|count| count.channel).filter(covers)
    };
    let mut senders: Vec<&Channel> = covering(Flow::Sent).collect();
    let sent = match senders[..] {
        [only] if !only.sketched => Some(only.count),
        // If none has ever been received, all are outstanding.
        _ => (senders.iter().all(|channel| channel.sketched) && covering(Flow::Received).next().is_none())
            .then_some(count as u64),
    };
    senders.sort_by_key(|channel| channel.sketched);
    // Where several sites have used a range of tags, the sketch does not say which one it was.
    let sender = senders
        .first()
        .filter(|first| !first.sketched && tag.is_some() || senders.iter().all(|other| other.site == first.site));
    Message {
        scope,
        source,
        destination,
        tag,
        count: count as u64,
        sent: sent.filter(|_| tag.is_some()),
        site: sender.map(|channel| channel.site),
        bytes: sender
            .filter(|channel| !channel.sketched && tag.is_some())
            .map_or(UNKNOWN_BYTES, |channel| channel.bytes),
    }
}

fn exact_message(counts: &[Count]) -> Option<Message> {
    let count = Some(outstanding(counts)).filter(|&count| count > 0)?;
    Some(message(counts, Some(counts[0].channel.tag), count))
}

/// The pair's totals are exact, so they show whether the sketch has yielded everything.
fn sketched_messages(counts: &[Count], tags: &[(i32, i64)]) -> Vec<Message> {
    let total = outstanding(counts);
    let named = tags.iter().fold(0i64, |sum, (_, count)| sum.saturating_add(*count));
    let tags = if named <= total && tags.iter().all(|&(_, count)| count > 0) { tags } else { &[] };
    let unnamed = if tags.is_empty() { total } else { total - named };
    let named = tags.iter().map(|&(tag, count)| message(counts, Some(tag), count));
    named.chain((unnamed > 0).then(|| message(counts, None, unnamed))).collect()
}
