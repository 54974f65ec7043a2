//! Charges a wait to its cause.
//!
//! Since the two lanes were last in step, the late one has spent more time somewhere. The wait is shared among
//! those places by their excess. Where the late lane has itself waited, that time stands for its own cause, so a
//! delay is followed along any chain of waits.

use super::{Charge, Code, Wait};
use crate::{LaneIndex, Rank, ScopeIndex, Time, Trace};

/// Shorter stretches are not remembered, so that bursts of calls do not push the telling ones out.
const SHORTEST_STRETCH: u64 = 1000;
const HISTORY: usize = 128;
/// A shorter wait is charged to what the late lane did last.
const SHORTEST_COMPARED: u64 = 4000;
const PARTNERS: usize = 16;
/// Stands for the lane's own rank, so that the same code on two ranks compares equal.
const OWN: Rank = Rank::MAX;

#[derive(Clone, Copy)]
struct Stretch {
    end: Time,
    length: u64,
    rank: Rank,
    code: Code,
}

#[derive(Default)]
struct History {
    /// A ring, written at `count`.
    stretches: Vec<Stretch>,
    count: usize,
    /// When it last waited for a lane or was waited for, by that lane's low bits.
    partners: [(LaneIndex, Time); PARTNERS],
    /// When it last left a collective that needs everyone: of the whole job, and of any scope.
    met_all: Time,
    met: (ScopeIndex, Time),
}

impl History {
    fn newest_first(&self) -> impl Iterator<Item = &Stretch> {
        (self.count - self.stretches.len()..self.count).rev().map(|index| &self.stretches[index % HISTORY])
    }

    /// Nothing is remembered before this.
    fn horizon(&self) -> Time {
        self.stretches.get(self.count % HISTORY).map_or(0, |oldest| oldest.end.saturating_sub(oldest.length))
    }

    /// The stretches' parts between two times.
    fn between(&self, from: Time, to: Time) -> impl Iterator<Item = (&Stretch, u64)> {
        let part = move |stretch: &Stretch| {
            stretch.end.min(to).saturating_sub(stretch.end.saturating_sub(stretch.length).max(from))
        };
        self.newest_first().take_while(move |stretch| stretch.end > from).map(move |stretch| (stretch, part(stretch)))
    }
}

pub struct Blame {
    histories: Vec<History>,
    charges: Vec<Charge>,
}

impl Blame {
    pub fn new(lanes: usize) -> Self {
        Self { histories: (0..lanes).map(|_| History::default()).collect(), charges: Vec::new() }
    }

    #[inline(always)]
    pub fn spend(&mut self, lane: LaneIndex, code: Code, end: Time, length: u64) {
        if length >= SHORTEST_STRETCH {
            self.remember(lane, Stretch { end, length, rank: OWN, code });
        }
    }

    fn remember(&mut self, lane: LaneIndex, stretch: Stretch) {
        let history = &mut self.histories[lane as usize];
        match history.stretches.get_mut(history.count % HISTORY) {
            Some(room) => *room = stretch,
            None => history.stretches.push(stretch),
        }
        history.count += 1;
    }

    /// All members of the scope had arrived by this time.
    pub fn meet(&mut self, trace: &Trace, lane: LaneIndex, scope: ScopeIndex, time: Time) {
        let history = &mut self.histories[lane as usize];
        history.met = (scope, time);
        if trace.scopes[scope as usize].groups[0].len() == trace.ranks.len() {
            history.met_all = time;
        }
    }

    /// `scope` is that of the collective call, if the wait is in one.
    #[inline(always)]
    pub fn charge(&mut self, trace: &Trace, wait: &Wait, scope: Option<ScopeIndex>) -> &[Charge] {
        let (waiter, late) = (wait.waiter.lane, wait.awaited.lane);
        self.charges.clear();
        if wait.lost >= SHORTEST_COMPARED {
            self.compare(wait, scope);
        }
        if self.charges.is_empty() {
            self.charges.push(Charge { rank: OWN, code: Code::Before(wait.awaited.site), lost: wait.lost });
        }
        let own = trace.lanes[late as usize].rank;
        self.charges.iter_mut().filter(|charge| charge.rank == OWN).for_each(|charge| charge.rank = own);
        if wait.lost >= SHORTEST_STRETCH {
            let Charge { rank, code, .. } = self.charges[0];
            self.remember(waiter, Stretch { end: wait.awaited.time, length: wait.lost, rank, code });
        }
        for (lane, partner) in [(waiter, late), (late, waiter)] {
            self.histories[lane as usize].partners[partner as usize % PARTNERS] = (partner, wait.awaited.time);
        }
        &self.charges
    }

    fn compare(&mut self, wait: &Wait, scope: Option<ScopeIndex>) {
        let Self { histories, charges } = self;
        let (waiter, late) = (&histories[wait.waiter.lane as usize], &histories[wait.awaited.lane as usize]);
        let partner =
            Some(waiter.partners[wait.awaited.lane as usize % PARTNERS]).filter(|(lane, _)| *lane == wait.awaited.lane);
        let met = Some(waiter.met).filter(|(met, _)| Some(*met) == scope);
        let in_step =
            [partner, met].into_iter().flatten().map(|(_, time)| time).filter(|&time| time < wait.awaited.time);
        let from = in_step.fold(waiter.met_all, Time::max).max(waiter.horizon()).max(late.horizon());

        for (stretch, lost) in late.between(from, wait.awaited.time).filter(|&(_, length)| length > 0) {
            match charges.iter_mut().find(|charge| (charge.rank, charge.code) == (stretch.rank, stretch.code)) {
                Some(charge) => charge.lost += lost,
                None => charges.push(Charge { rank: stretch.rank, code: stretch.code, lost }),
            }
        }
        for (stretch, length) in waiter.between(from, wait.waiter.time) {
            // The two come to this meeting by the same work, though one sends there and the other receives.
            let is_last = stretch.rank == OWN && stretch.code == Code::Before(wait.waiter.site);
            let is_like = |charge: &&mut Charge| {
                charge.rank == stretch.rank
                    && charge.lost > 0
                    && (charge.code == stretch.code || is_last && charge.code == Code::Before(wait.awaited.site))
            };
            if let Some(charge) = charges.iter_mut().find(is_like) {
                charge.lost = charge.lost.saturating_sub(length);
            }
        }
        charges.retain(|charge| charge.lost > 0);
        charges.sort_unstable_by_key(|charge| std::cmp::Reverse(charge.lost));
        let share = wait.lost as f64 / charges.iter().map(|charge| charge.lost as f64).sum::<f64>();
        let mut left = wait.lost;
        for (index, charge) in charges.iter_mut().enumerate().rev() {
            charge.lost = if index == 0 { left } else { ((charge.lost as f64 * share) as u64).min(left) };
            left -= charge.lost;
        }
    }
}
