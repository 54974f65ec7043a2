//! A message that a waiting receive would take, but for one thing.

use finding::Place;
use model::{Message, Rank};
use record::{ANY_SOURCE, ANY_TAG, Flow, OperationKind};

use crate::codes::unreceived_message::unclaimed;
use crate::scene::{Pending, Scene, words};

/// Each receive costs a pass over the outstanding messages.
const RECEIVES_TRIED: usize = 16;
const MOST_SHOWN: usize = 2;

/// The likeliest slip comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    Tag,
    Communicator,
    Source,
    Destination,
}

pub struct NearMiss<'m, 'a> {
    receive: Pending<'a>,
    pub message: &'m Message,
    count: u64,
    difference: Difference,
}

fn difference(scene: &Scene, receive: Pending, message: &Message) -> Option<Difference> {
    let operation = receive.operation;
    let differences = [
        (Difference::Tag, operation.tag != ANY_TAG && message.tag != Some(operation.tag)),
        (Difference::Communicator, scene.scope(receive) != Some(message.scope)),
        (Difference::Source, operation.peer != ANY_SOURCE && scene.peer(receive) != Some(message.source)),
        (Difference::Destination, receive.rank != message.destination),
    ];
    let mut found = differences.into_iter().filter(|&(_, differs)| differs);
    let (only, _) = found.next().filter(|_| found.next().is_none() && message.tag.is_some())?;
    // A rank that has yet to reach its receive leaves messages lying, so those need a finished or
    // otherwise hopeless destination, or an exact source, to mean anything.
    (only != Difference::Destination || operation.peer != ANY_SOURCE && operation.tag != ANY_TAG).then_some(only)
}

pub fn find<'m, 'a>(scene: &Scene<'m, 'a>, reasons: &[Vec<Pending<'a>>]) -> Vec<NearMiss<'m, 'a>> {
    let is_receive =
        |pending: &Pending| matches!(pending.operation.kind, OperationKind::Receive | OperationKind::Probe);
    // A blocked send's receiver may have posted a receive that it does not wait for yet.
    let receivers = reasons
        .iter()
        .map(|group| group[0])
        .filter(|pending| model::is_send(pending.operation))
        .filter_map(|send| scene.peer(send));
    let posted = receivers
        .flat_map(|rank| scene.all_pending(rank))
        .filter(|&pending| scene.prospect(pending).matching == model::Matching::Unmatched);
    let messages = unclaimed(scene);
    let nearest = |receive: Pending<'a>| {
        let misses = messages.iter().filter_map(|&(message, count)| {
            Some(NearMiss { receive, message, count, difference: difference(scene, receive, message)? })
        });
        misses.min_by_key(|miss| (miss.difference, miss.message.tag.map(|tag| tag.abs_diff(receive.operation.tag))))
    };
    let receives = reasons.iter().flatten().copied().chain(posted).filter(is_receive);
    let mut misses: Vec<NearMiss> = receives.take(RECEIVES_TRIED).filter_map(nearest).collect();
    misses.sort_by_key(|miss| miss.difference);
    misses.dedup_by(|a, b| a.message == b.message);
    misses.truncate(MOST_SHOWN);
    misses
}

impl NearMiss<'_, '_> {
    pub fn place(&self, scene: &Scene) -> Option<Place> {
        scene.left_lying((self.message, self.count))
    }

    /// Whether this send is the message's.
    pub fn is_sent_by(&self, scene: &Scene, send: Pending) -> bool {
        let message = scene.prospect(send).message.filter(|_| model::is_send(send.operation));
        message.is_some_and(|(index, _)| scene.model.traffic.messages[index as usize] == *self.message)
    }

    /// A rank that receives from others in turn leaves the later ones' messages lying. So another
    /// source is a slip only if the expected one has made the same send, and that has found its receive.
    fn is_wrong_source(&self, scene: &Scene) -> Option<bool> {
        let (message, expected) = (self.message, scene.peer(self.receive)?);
        let site = model::site_key(scene.job.process(message.source)?, message.site?);
        let process = scene.job.process(expected)?;
        let is_same_send = |channel: &record::Channel| {
            channel.flow == Flow::Sent
                && (channel.tag, Some(channel.count)) == (self.receive.operation.tag, message.sent)
                && model::site_key(process, channel.site) == site
        };
        let is_astray = |(other, _): &(&Message, u64)| (other.source, other.tag) == (expected, message.tag);
        let has_been_a_partner = self.receive.process.recording.channels.iter().any(|channel| {
            let operation = self.receive.operation;
            (channel.flow, channel.scope, channel.peer, channel.tag)
                == (Flow::Received, operation.scope, operation.peer, operation.tag)
                && channel.count > 0
        });
        Some(
            !has_been_a_partner
                && process.recording.channels.iter().any(is_same_send)
                && !unclaimed(scene).iter().any(is_astray),
        )
    }

    pub fn note(&self, scene: &Scene) -> String {
        let (Self { receive, message, .. }, source) = (self, self.message.source);
        let wanted = format!("near miss: rank {} expects", receive.rank);
        match self.difference {
            Difference::Tag => format!(
                "{wanted} {}, but rank {source} has sent {}",
                words::tag(receive.operation.tag),
                words::tag(message.tag.unwrap_or(0))
            ),
            Difference::Communicator => {
                let expected = scene.scope(*receive).map(|scope| scene.scope_name(scope)).unwrap_or_default();
                format!(
                    "{wanted} it on {expected}, but rank {source} has sent it on {}",
                    scene.scope_name(message.scope)
                )
            }
            Difference::Source => {
                format!("{wanted} it from rank {}, but rank {source} has sent one", scene.peer(*receive).unwrap_or(0))
            }
            Difference::Destination => {
                format!("{wanted} a message like the one that rank {source} has sent to rank {}", message.destination)
            }
        }
    }

    /// `None` if the message may well be meant for a later receive.
    pub fn advice(&self, scene: &Scene) -> Option<String> {
        let what = match self.difference {
            Difference::Tag => "tags",
            Difference::Communicator => "communicators",
            Difference::Source if self.is_wrong_source(scene) != Some(true) => return None,
            Difference::Source | Difference::Destination => "ranks",
        };
        Some(format!("compare the {what} of the send and the receive above"))
    }

    /// The side whose tag is in no completed receive and no other rank's send, while the other's is;
    /// or a receiver that names the wrong source. `None` if the near miss does not tell.
    pub fn culprits(&self, scene: &Scene) -> Option<Vec<Rank>> {
        let (receiver, sender) = (self.receive.rank, self.message.source);
        if self.difference == Difference::Source {
            return self.is_wrong_source(scene)?.then(|| vec![receiver]);
        }
        let is_usual = |scope, tag| {
            scene.job.known().any(|(rank, process)| {
                let mut channels = process.recording.channels.iter().filter(|channel| {
                    (channel.flow == Flow::Received || channel.flow == Flow::Sent && rank != sender)
                        && !channel.sketched
                });
                channels.any(|channel| {
                    Some(channel.tag) == tag
                        && scene.model.scopes.member(rank, channel.scope).map(|member| member.scope) == scope
                })
            })
        };
        let expected = is_usual(scene.scope(self.receive), Some(self.receive.operation.tag));
        (self.difference <= Difference::Communicator).then(|| {
            match (expected, is_usual(Some(self.message.scope), self.message.tag)) {
                (true, false) => vec![sender],
                (false, true) => vec![receiver],
                _ => vec![receiver, sender],
            }
        })
    }
}
