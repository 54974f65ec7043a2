//! Logical time. Work runs in *slots*, each of which belongs to one thread at a time and counts that thread's *ticks*.

pub type Slot = u16;
pub type Tick = u64;

/// For each slot, the last tick that is known to have come before.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Clock(Vec<Tick>);

impl Clone for Clock {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl Clock {
    pub const EMPTY: Self = Self(Vec::new());

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Tick {
        self.0.get(usize::from(slot)).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn reach(&mut self, slots: usize) {
        if self.0.len() < slots {
            self.0.resize(slots, 0);
        }
    }

    #[inline]
    pub fn raise(&mut self, slot: Slot, tick: Tick) {
        self.reach(usize::from(slot) + 1);
        let known = &mut self.0[usize::from(slot)];
        *known = tick.max(*known);
    }

    /// What both know.
    pub fn meet(mut self, other: &Self) -> Self {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.min(*own));
        self
    }

    pub fn ticks(&self) -> &[Tick] {
        &self.0
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.reach(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }
}

/// What a piece of work knows to have come before it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub clock: &'a Clock,
    pub slot: Slot,
    /// From this tick on, the slot has been its own. Earlier work in the slot is ordered only if the clock says so.
    pub since: Tick,
    /// Nobody can tell its ticks from this one up to `since` apart: they were chunks between which it told nothing.
    pub quiet_since: Tick,
    /// It follows no other thread's work of this era.
    pub is_pristine: bool,
}

impl View<'_> {
    #[inline(always)]
    pub fn follows(&self, slot: Slot, tick: Tick) -> bool {
        slot == self.slot && tick >= self.since || tick <= self.clock.get(slot)
    }

    /// Whether joining the clock would change nothing.
    #[inline]
    pub fn knows(&self, other: &Clock) -> bool {
        (0..).zip(&other.0).all(|(slot, &tick)| self.follows(slot, tick))
    }
}
