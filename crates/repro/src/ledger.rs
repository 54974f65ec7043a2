//! What the recorded calls of an unfinished job leave open: messages without a partner, and collective calls that not
//! all members have reached.

use std::collections::BTreeMap;

use history::{History, Operation, Rank, Request, Role, ScopeIndex, Seat, SiteIndex};
use record::{ANY_SOURCE, ANY_TAG, NO_PEER, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Channel {
    scope: ScopeIndex,
    destination: Rank,
    source: Rank,
    tag: i32,
}

/// An operation that a rank must add, and the rank whose operation it meets.
pub struct Debt {
    pub debtor: Rank,
    pub creditor: Rank,
    pub operation: Operation,
}

#[derive(Default)]
pub struct Ledger {
    /// Nothing is kept for a job that has finished.
    is_kept: bool,
    /// Sends less receives.
    balances: BTreeMap<Channel, i64>,
    /// Receives with a wildcard whose match is not known.
    unmatched: Vec<(Rank, Operation)>,
    seats: FxHashMap<(ScopeIndex, Rank), Seat>,
    /// Collective calls so far.
    counts: FxHashMap<(ScopeIndex, Rank), u64>,
    /// By scope, from an earlier reading: how many collective calls all members make.
    common: Vec<u64>,
    /// Those beyond, by scope and ordinal.
    pub unattended: BTreeMap<(ScopeIndex, u64), (SiteIndex, Operation)>,
}

impl Ledger {
    pub fn kept() -> Self {
        Self { is_kept: true, ..Self::default() }
    }

    /// For a second reading of the same calls.
    pub fn again(self, history: &History) -> Self {
        let fewest = |(scope, known): (ScopeIndex, &history::Scope)| {
            known.groups.iter().flatten().flatten().map(|&rank| self.collectives_of(scope, rank)).min().unwrap_or(0)
        };
        Self { common: (0..).zip(&history.scopes).map(fewest).collect(), ..Self::kept() }
    }

    pub fn collectives_of(&self, scope: ScopeIndex, rank: Rank) -> u64 {
        self.counts.get(&(scope, rank)).copied().unwrap_or(0)
    }

    /// Returns whether all members make this call.
    pub fn note_collective(&mut self, rank: Rank, site: SiteIndex, seat: Seat, operation: &Operation) -> bool {
        let ordinal = self.counts.entry((seat.scope, rank)).or_default();
        *ordinal += 1;
        let is_common = self.common.get(seat.scope as usize).is_none_or(|common| *ordinal <= *common);
        if !is_common {
            self.unattended.entry((seat.scope, *ordinal)).or_insert_with(|| (site, operation.clone()));
        }
        is_common
    }

    pub fn note_message(&mut self, history: &History, rank: Rank, operation: &Operation) {
        let Some(seat) = operation.seat.filter(|_| self.is_kept && !operation.is_cancelled) else { return };
        let (peer, tag) = operation.envelope();
        self.seats.insert((seat.scope, rank), seat);
        if peer != NO_PEER && (peer == ANY_SOURCE || tag == ANY_TAG) {
            return self.unmatched.push((rank, operation.clone()));
        }
        let Some(other) = history.peer(seat, peer) else { return };
        match operation.role {
            Role::Send => self.add(Channel { scope: seat.scope, source: rank, destination: other, tag }, 1),
            _ => self.add(Channel { scope: seat.scope, source: other, destination: rank, tag }, -1),
        }
    }

    fn add(&mut self, channel: Channel, change: i64) {
        let balance = self.balances.entry(channel).or_default();
        *balance += change;
        if *balance == 0 {
            self.balances.remove(&channel);
        }
    }

    /// Gives a receive with a wildcard a message that is left over, or else a sender.
    fn settle(&mut self, history: &History, destination: Rank, receive: &Operation) -> Option<()> {
        let (seat, scope) = (receive.seat?, receive.seat?.scope);
        let named = history.peer(seat, receive.peer);
        let channel = |source, tag| Channel { scope, destination, source, tag };
        let range = channel(named.unwrap_or(0), 0)..=channel(named.unwrap_or(Rank::MAX), i32::MAX);
        let fits = |&(known, &balance): &(&Channel, &i64)| balance > 0 && [ANY_TAG, known.tag].contains(&receive.tag);
        let left_over = self.balances.range(range).find(fits).map(|(&channel, _)| channel);
        let may_send = |&rank: &Rank| rank != destination && !history.has_finalized(rank);
        let sender = || named.or_else(|| history.peers(seat).iter().flatten().copied().find(may_send));
        let found = left_over.or_else(|| Some(channel(sender()?, receive.tag.max(0))));
        self.add(found?, -1);
        Some(())
    }

    /// The sends and receives that would meet those without a partner. The sends are empty, so they fit any receive.
    pub fn debts(&mut self, history: &History) -> Vec<Debt> {
        let mut unmatched = std::mem::take(&mut self.unmatched);
        unmatched.sort_by_key(|(_, receive)| (receive.peer == ANY_SOURCE, receive.tag == ANY_TAG));
        unmatched.iter().for_each(|(rank, receive)| _ = self.settle(history, *rank, receive));
        let mut debts = Vec::new();
        for (Channel { scope, source, destination, tag }, balance) in std::mem::take(&mut self.balances) {
            let (debtor, creditor, role, bytes) = match balance > 0 {
                true => (destination, source, Role::Receive, UNKNOWN_BYTES),
                false => (source, destination, Role::Send, 0),
            };
            let Some(peer) = self.seats.get(&(scope, creditor)).map(|seat| seat.rank as i32) else { continue };
            let seat = history.seat_in(debtor, scope);
            let operation = Operation { peer, tag, bytes, request: Request::Untracked, ..Operation::new(role, seat) };
            debts.extend((0..balance.abs()).map(|_| Debt { debtor, creditor, operation: operation.clone() }));
        }
        self.is_kept = false;
        debts
    }
}
