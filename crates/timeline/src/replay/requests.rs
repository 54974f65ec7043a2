//! A process's requests, and the receives whose place in a channel is not known yet.
//!
//! MPI matches receives in the order in which they were posted, but a wildcard's channel shows only when it completes.
//! So it waits here, with every later receive that it might precede.

use std::collections::VecDeque;

use record::trace::{Request, UNTRACKED};
use record::{ANY_SOURCE, ANY_TAG};

use super::transfers::{self, Side};
use super::{Stamp, meetings};
use crate::LaneIndex;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pending {
    #[default]
    Nothing,
    Transfer(transfers::Id, Side),
    Probe(transfers::Channel),
    /// A probe whose message a later receive has taken.
    Probed(transfers::Id),
    Seat(meetings::Seat),
    Unplaced,
}

/// A receive's scope as its process numbers it, its source and its tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub scope: u32,
    pub source: i32,
    pub tag: i32,
}

impl Envelope {
    pub fn is_wild(self) -> bool {
        self.source == ANY_SOURCE || self.tag == ANY_TAG
    }

    /// Whether some message fits both.
    pub fn overlaps(self, other: Self) -> bool {
        self.scope == other.scope
            && (self.source == other.source || [self.source, other.source].contains(&ANY_SOURCE))
            && (self.tag == other.tag || [self.tag, other.tag].contains(&ANY_TAG))
    }
}

#[derive(Clone, Copy)]
pub struct Unplaced {
    pub request: Request,
    pub lane: LaneIndex,
    pub envelope: Envelope,
    pub posted: Option<Stamp>,
    /// Later receives have been placed without knowing what this one took.
    pub is_doubted: bool,
}

#[derive(Default)]
pub struct Requests {
    by_number: Vec<(Pending, LaneIndex)>,
    /// A thread gets its request's number at the end of its call, when another's may have freed it since it began.
    doubles: Vec<(Request, Pending, LaneIndex)>,
    /// Oldest first.
    pub unplaced: VecDeque<Unplaced>,
}

impl Requests {
    #[inline(always)]
    pub fn keep(&mut self, request: Request, lane: LaneIndex, pending: Pending) {
        let index = usize::from(request);
        if index >= self.by_number.len() {
            self.by_number.resize(index + 1, Default::default());
        }
        let (earlier, owner) = std::mem::replace(&mut self.by_number[index], (pending, lane));
        if earlier != Pending::Nothing && owner != lane && request != UNTRACKED {
            self.doubles.retain(|&(other, _, of)| (other, of) != (request, owner));
            self.doubles.push((request, earlier, owner));
        }
    }

    /// Of several under one number, the lane's own, or else the oldest.
    #[inline(always)]
    pub fn take(&mut self, request: Request, lane: LaneIndex) -> Pending {
        let Some((newest, owner)) = self.by_number.get_mut(usize::from(request)) else { return Pending::Nothing };
        if !self.doubles.is_empty() && (*owner != lane || *newest == Pending::Nothing) {
            let numbered = || (0..self.doubles.len()).filter(|&index| self.doubles[index].0 == request);
            if let Some(index) = numbered().find(|&index| self.doubles[index].2 == lane).or_else(|| numbered().next()) {
                return self.doubles.remove(index).1;
            }
        }
        std::mem::take(newest)
    }

    pub fn transfers(&self, side: Side) -> impl Iterator<Item = transfers::Id> {
        self.by_number.iter().filter_map(move |&(pending, _)| match pending {
            Pending::Transfer(id, own) if own == side => Some(id),
            _ => None,
        })
    }

    /// An unplaced receive has found its channel.
    pub fn place(&mut self, receive: &Unplaced, pending: Pending) {
        let is_it = |&&mut (request, _, lane): &&mut (Request, Pending, LaneIndex)| {
            (request, lane) == (receive.request, receive.lane)
        };
        match self.doubles.iter_mut().find(is_it) {
            Some((_, double, _)) => *double = pending,
            None => self.by_number[usize::from(receive.request)].0 = pending,
        }
    }
}
