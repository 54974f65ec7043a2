//! Charges a wait to its cause.
//!
//! Since the two lanes were last in step, the late one has spent more time somewhere. The wait is shared among
//! those places by their excess. Where the late lane has itself waited, that time stands for its own cause, so a
//! delay is followed along any chain of waits.

use std::ops::Range;

use super::history::{History, OWN, Stretch, between};
use super::{Charge, Code, Listener, Wait};
use crate::{LaneIndex, ScopeIndex, Time, Trace};

/// Shorter stretches are not remembered, so that bursts of calls do not push the telling ones out. A shorter wait is
/// charged to what the late lane did last.
pub const SHORTEST_STRETCH: u64 = 1000;
/// A wait looks back over this many stretches, or over one for each so many of its nanoseconds.
const COMPARED: usize = 128;
const TIME_PER_COMPARED: u64 = 100;

/// In place of the rank that has caused a wait, until that is known.
const UNSETTLED: crate::Rank = OWN - 1;

struct Case {
    wait: Wait,
    /// The waiter's last collective with the late lane.
    in_step: Time,
    /// Its place in the waiter's history.
    stretch: u32,
    charges: Range<u32>,
}

#[inline(always)]
fn last_done(trace: &Trace, wait: &Wait) -> Charge {
    Charge {
        rank: trace.lanes[wait.awaited.lane as usize].rank,
        code: Code::Before(wait.awaited.site),
        lost: wait.lost,
    }
}

pub struct Blame {
    histories: Vec<History>,
    /// This round's waits, lane by lane; and the long ones by their ends.
    cases: Vec<Case>,
    long: Vec<(Time, u32)>,
    charges: Vec<Charge>,
    excess: Vec<Charge>,
}

impl Blame {
    pub fn new(lanes: usize) -> Self {
        let histories = (0..lanes).map(|_| History::default()).collect();
        Self { histories, cases: Vec::new(), long: Vec::new(), charges: Vec::new(), excess: Vec::new() }
    }

    /// Before the lane's first stretch of a round.
    pub fn forget_old(&mut self, lane: LaneIndex) {
        self.histories[lane as usize].sum_up();
    }

    #[inline(always)]
    pub fn spend(&mut self, lane: LaneIndex, code: Code, end: Time, length: u64) {
        if length >= SHORTEST_STRETCH {
            self.histories[lane as usize].stretches.push(Stretch {
                begin: end.saturating_sub(length),
                end,
                length: length.min(end),
                rank: OWN,
                code,
            });
        }
    }

    /// All members of the scope had arrived by this time.
    pub fn meet(&mut self, trace: &Trace, lane: LaneIndex, scope: ScopeIndex, time: Time) {
        let history = &mut self.histories[lane as usize];
        history.met = (scope, time);
        if trace.scopes[scope as usize].groups[0].len() == trace.ranks.len() {
            history.met_all = [time, history.met_all[0]];
        }
    }

    /// `scope` is that of the collective call, if the wait is in one.
    #[inline(always)]
    pub fn add(&mut self, trace: &Trace, wait: Wait, scope: Option<ScopeIndex>, listener: &mut impl Listener) {
        let span = wait.awaited.time.saturating_sub(wait.waiter.time);
        // It may overtake none of its own lane's.
        if span < SHORTEST_STRETCH && self.cases.last().is_none_or(|last| last.wait.waiter.lane != wait.waiter.lane) {
            return listener.wait(&wait, &[last_done(trace, &wait)]);
        }
        let history = &mut self.histories[wait.waiter.lane as usize];
        let in_step = if Some(history.met.0) == scope { history.met.1 } else { history.met_all[0] };
        let mut stretch = 0;
        if span >= SHORTEST_STRETCH {
            // What was computed between polls lasted only because the partner was late.
            while history.stretches.pop_if(|last| last.end > wait.waiter.time && last.rank == OWN).is_some() {}
            (stretch, history.passed) = (history.stretches.len() as u32, history.passed.min(history.stretches.len()));
            let (begin, end, code) = (wait.waiter.time, wait.awaited.time, Code::Before(wait.awaited.site));
            history.stretches.push(Stretch { begin, end, length: span, rank: UNSETTLED, code });
            self.long.push((end, self.cases.len() as u32));
        }
        self.cases.push(Case { wait, in_step, stretch, charges: 0..0 });
    }

    /// Tells of the round's waits. Earlier ones are the causes of later ones, so they are charged in the order of time.
    pub fn settle(&mut self, trace: &Trace, listener: &mut impl Listener) {
        // Each lane's are in order already, which this sort makes use of.
        self.long.sort();
        for position in 0..self.long.len() {
            let index = self.long[position].1 as usize;
            self.compare(index);
            let (case, first) = (&mut self.cases[index], self.charges.len());
            let late = last_done(trace, &case.wait);
            let named = |charge: &Charge| Charge {
                rank: if charge.rank >= UNSETTLED { late.rank } else { charge.rank },
                ..*charge
            };
            self.charges.extend(self.excess.iter().map(named));
            case.charges = first as u32..self.charges.len() as u32;
            let (Wait { waiter, awaited, .. }, main) = (case.wait, self.charges.get(first).unwrap_or(&late));
            let stretch = &mut self.histories[waiter.lane as usize].stretches[case.stretch as usize];
            (stretch.rank, stretch.code) = (main.rank, main.code);
            for (lane, partner) in [(waiter.lane, awaited.lane), (awaited.lane, waiter.lane)] {
                *self.histories[lane as usize].last_wait_with(partner) = awaited.time;
            }
        }
        for Case { wait, charges, .. } in &self.cases {
            match &self.charges[charges.start as usize..charges.end as usize] {
                [] => listener.wait(wait, &[last_done(trace, wait)]),
                charges => listener.wait(wait, charges),
            }
        }
        self.cases.clear();
        self.long.clear();
        self.charges.clear();
    }

    /// Shares the wait out in `excess`.
    fn compare(&mut self, case: usize) {
        let Self { histories, excess: charges, .. } = self;
        let Case { ref wait, in_step, stretch, .. } = self.cases[case];
        let late = &mut histories[wait.awaited.lane as usize];
        late.passed +=
            late.stretches[late.passed..].iter().take_while(|stretch| stretch.begin < wait.awaited.time).count();
        let last_wait = *histories[wait.waiter.lane as usize].last_wait_with(wait.awaited.lane);
        let mut from = if last_wait < wait.awaited.time { in_step.max(last_wait) } else { in_step };
        let (waiter, late) = (&histories[wait.waiter.lane as usize], &histories[wait.awaited.lane as usize]);
        let (waiter, late) = (&waiter.stretches[..stretch as usize], &late.stretches[..late.passed]);
        let most = COMPARED.max((wait.lost / TIME_PER_COMPARED).try_into().unwrap_or(usize::MAX));
        for stretches in [waiter, late] {
            from = between(stretches, from..from).nth(most).map_or(from, |(beyond, _)| beyond.end);
        }

        charges.clear();
        for (stretch, lost) in between(late, from..wait.awaited.time).filter(|&(_, length)| length > 0) {
            match charges.iter_mut().find(|charge| (charge.rank, charge.code) == (stretch.rank, stretch.code)) {
                Some(charge) => charge.lost += lost,
                None => charges.push(Charge { rank: stretch.rank, code: stretch.code, lost }),
            }
        }
        for (stretch, length) in between(waiter, from..wait.waiter.time) {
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
        // What no stretch explains was spent in ones too short to remember.
        let unexplained = charges.iter().fold(wait.lost, |left, charge| left.saturating_sub(charge.lost));
        let last_done = Charge { rank: OWN, code: Code::Before(wait.awaited.site), lost: unexplained };
        match charges.iter_mut().find(|charge| (charge.rank, charge.code) == (OWN, last_done.code)) {
            Some(charge) => charge.lost += unexplained,
            None => charges.push(last_done),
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
