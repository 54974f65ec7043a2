//! Matches pending sends and receives against the outstanding messages.
//!
//! The recording does not say which of its posted receives MPI has already satisfied, and with
//! wildcards several assignments may be legal. An operation counts as matched, or as unmatched, only
//! if it is so under all of them.

use record::{ANY_SOURCE, ANY_TAG, NO_PEER, Operation, OperationKind, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::prospect::RankSets;
use crate::{Job, Matching, Member, Need, Prospect, Rank, ScopeIndex, Scopes, Traffic};

/// What a receive accepts; `None` is a wildcard.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pattern {
    source: Option<Rank>,
    tag: Option<i32>,
}

impl Pattern {
    /// Itself, and the patterns that accept all that it does.
    fn and_wider(self) -> impl Iterator<Item = Self> {
        let sources = self.source.map(Some).into_iter().chain([None]);
        sources
            .flat_map(move |source| self.tag.map(Some).into_iter().chain([None]).map(move |tag| Self { source, tag }))
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// Outstanding messages that the pattern accepts, and the first of them.
    available: u64,
    first: Option<u32>,
    /// Outstanding messages from its source whose tags are unknown.
    untagged: u64,
    /// Receives so far with exactly this pattern; and those of them that are sure to stay posted.
    posted: u64,
    firm: u64,
    /// Receives so far with narrower patterns that may have, or surely have, taken a message.
    narrower_maybe: u64,
    narrower_surely: u64,
}

/// One rank's queues on one scope.
#[derive(Default)]
struct Inbox {
    tallies: FxHashMap<Pattern, Tally>,
    /// Receives so far with a wildcard for the source only, and for the tag only.
    half_wild: [u64; 2],
    /// Sources of messages that are claimed and not yet being received.
    claimed: FxHashSet<Rank>,
}

impl Inbox {
    fn tally(&self, pattern: Pattern) -> Tally {
        self.tallies.get(&pattern).copied().unwrap_or_default()
    }

    /// Receives so far that accept every message of this pattern and have no others to take.
    fn surely_ahead(&self, pattern: Pattern) -> u64 {
        self.surely_ahead_among(pattern, |_| true)
    }

    fn surely_ahead_among(&self, pattern: Pattern, counts: fn(&Pattern) -> bool) -> u64 {
        let available = self.tally(pattern).available;
        let wider = pattern.and_wider().filter(counts).map(|wider| (wider, self.tally(wider)));
        let untagged = |wider: Pattern| self.tally(Pattern { tag: None, ..wider }).untagged;
        wider
            .filter(|&(wider, tally)| tally.available == available && untagged(wider) == 0)
            .map(|(_, tally)| tally.firm)
            .sum()
    }

    fn possibly_ahead(&self, pattern: Pattern) -> u64 {
        let crossing = match (pattern.source, pattern.tag) {
            (Some(_), None) => self.half_wild[0],
            (None, Some(_)) => self.half_wild[1],
            _ => 0,
        };
        pattern.and_wider().map(|wider| self.tally(wider).posted).sum::<u64>()
            + self.tally(pattern).narrower_maybe
            + crossing
    }

    fn post(&mut self, pattern: Pattern, matching: Matching, firm: bool) {
        let tally = self.tallies.entry(pattern).or_default();
        tally.posted += 1;
        tally.firm += u64::from(firm);
        let may_take = u64::from(matching != Matching::Unmatched);
        if pattern.source.is_some() != pattern.tag.is_some() {
            self.half_wild[usize::from(pattern.tag.is_none())] += may_take;
        }
        for wider in pattern.and_wider().skip(1) {
            let tally = self.tallies.entry(wider).or_default();
            tally.narrower_maybe += may_take;
            tally.narrower_surely += u64::from(matching == Matching::Matched && firm);
        }
    }
}

pub(crate) struct Matcher<'m, 'a> {
    job: &'a Job,
    scopes: &'m Scopes<'a>,
    traffic: &'m Traffic,
    inboxes: FxHashMap<(Rank, ScopeIndex), Inbox>,
}

impl<'m, 'a> Matcher<'m, 'a> {
    pub fn new(job: &'a Job, scopes: &'m Scopes<'a>, traffic: &'m Traffic) -> Self {
        let mut inboxes = FxHashMap::<_, Inbox>::default();
        for (index, message) in (0..).zip(&traffic.messages) {
            let inbox = inboxes.entry((message.destination, message.scope)).or_default();
            for pattern in (Pattern { source: Some(message.source), tag: message.tag }).and_wider() {
                let tally = inbox.tallies.entry(pattern).or_default();
                if message.tag.is_some() {
                    tally.available = tally.available.saturating_add(message.count);
                    tally.first.get_or_insert(index);
                } else {
                    tally.untagged = tally.untagged.saturating_add(message.count);
                }
            }
        }
        Self { job, scopes, traffic, inboxes }
    }

    /// A rank's receives must come in the order in which it posted them, and all of them before any send.
    pub fn prospect(&mut self, member: Member, operation: &Operation, sets: &mut RankSets) -> Prospect {
        let peer = self.scopes.peer(member, operation.peer);
        match (operation.kind, peer) {
            (OperationKind::BufferedSend, _) => Prospect::DONE,
            _ if operation.peer == NO_PEER => Prospect::DONE,
            _ if operation.tag < ANY_TAG => Prospect::UNKNOWN,
            (OperationKind::Receive | OperationKind::Probe, None) if operation.peer == ANY_SOURCE => {
                self.receive(member, operation, None, sets)
            }
            (_, None) => Prospect::UNKNOWN,
            (OperationKind::Receive | OperationKind::Probe | OperationKind::AwaitPost, Some(peer)) => {
                self.receive(member, operation, Some(peer), sets)
            }
            (OperationKind::ClaimedReceive, Some(peer)) => {
                self.inboxes.entry((member.rank, member.scope)).or_default().claimed.insert(peer);
                Prospect::matched(Need::One(peer))
            }
            // Partitioned requests with one envelope pair up in the order of their creation, which is not kept.
            (OperationKind::PartitionedReceive, Some(peer)) => {
                match self.traffic.partitioned(member.scope, peer, member.rank, operation.tag) {
                    ..=0 => Prospect::unmatched(Need::One(peer), true),
                    _ => Prospect::unclear(Need::One(peer)),
                }
            }
            (OperationKind::PartitionedSend, _) if operation.ordinal > 0 => {
                Prospect::unmatched(Need::One(member.rank), true)
            }
            (OperationKind::PartitionedSend, Some(peer)) => Prospect::unclear(Need::One(peer)),
            (_, Some(peer)) => self.send(member, operation, peer),
        }
    }

    fn receive(
        &mut self,
        member: Member,
        operation: &Operation,
        source: Option<Rank>,
        sets: &mut RankSets,
    ) -> Prospect {
        let peers = sets.peers(self.scopes, member);
        let are_peers_known = sets.get(peers).len() == self.scopes.peers(member).len();
        let need = source.map_or(Need::AnyOf(peers), Need::One);
        let pattern = Pattern { source, tag: (operation.tag != ANY_TAG).then_some(operation.tag) };
        let inbox = self.inboxes.entry((member.rank, member.scope)).or_default();
        let (tally, ahead) = (inbox.tally(pattern), inbox.possibly_ahead(pattern));
        let untagged = inbox.tally(Pattern { tag: None, ..pattern }).untagged;
        let prospect = match tally.first {
            Some(first) if tally.available > ahead => {
                let sender = self.traffic.messages[first as usize].source;
                Prospect {
                    message: Some((first, ahead)),
                    ..Prospect::matched(if source.is_some() { need } else { Need::One(sender) })
                }
            }
            _ if untagged == 0 && tally.available <= inbox.surely_ahead(pattern) + tally.narrower_surely => {
                // While a message is under way, anyone's later one may overtake it, occupy the
                // wildcard receive that was to take it, and so leave it to this one.
                let from_one_source = inbox.surely_ahead_among(pattern, |wider| wider.source.is_some());
                let necessary = if source.is_some() && tally.available <= from_one_source + tally.narrower_surely {
                    Some(need)
                } else {
                    are_peers_known.then_some(Need::AnyOf(peers))
                };
                let necessary = necessary.filter(|_| operation.kind != OperationKind::AwaitPost);
                Prospect { necessary, ..Prospect::unmatched(need, false) }
            }
            _ => Prospect::unclear(need),
        };
        if operation.kind != OperationKind::Probe {
            // Threads may reach the probe in another order than they reached MPI.
            let is_ordered = self.job.process(member.rank).is_some_and(|process| process.recording.threads.len() <= 1);
            inbox.post(pattern, prospect.matching, is_ordered && !operation.cancelled);
        }
        if source.is_some() || are_peers_known { prospect } else { prospect.doubted() }
    }

    fn send(&mut self, member: Member, operation: &Operation, destination: Rank) -> Prospect {
        let need = Need::One(destination);
        // No send can have begun after the one in which the only thread is blocked.
        let threads = self.job.process(member.rank).map_or(&[][..], |process| &process.recording.threads);
        let is_latest = matches!(threads, [only] if only.wait == Wait::All && only.site == operation.site);
        let pattern = Pattern { source: Some(member.rank), tag: Some(operation.tag) };
        let inbox = self.inboxes.entry((destination, member.scope)).or_default();
        let tally = inbox.tally(pattern);
        let untagged = inbox.tally(Pattern { tag: None, ..pattern }).untagged;
        let sent = tally.first.and_then(|first| self.traffic.messages[first as usize].sent);
        // Its place among the outstanding messages of its envelope, at least and at most; 0 once it is received.
        let (earliest, latest) = match sent.filter(|_| operation.ordinal > 0) {
            Some(sent) => {
                let place = operation.ordinal.saturating_add(tally.available).saturating_sub(sent);
                (place, place)
            }
            None if is_latest && tally.available > 0 => (tally.available, tally.available),
            None if sent == Some(tally.available) => (1, tally.available),
            None => (0, tally.available.saturating_add(untagged)),
        };
        let prospect = if latest <= inbox.surely_ahead(pattern) && !inbox.claimed.contains(&member.rank) {
            Prospect::matched(need)
        } else if earliest > inbox.possibly_ahead(pattern) {
            Prospect::unmatched(need, operation.kind == OperationKind::SynchronousSend)
        } else {
            Prospect::unclear(need)
        };
        Prospect { message: tally.first.filter(|_| latest > 0).map(|first| (first, latest - 1)), ..prospect }
    }
}
