//! Turns steps into tokens.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{History, Pattern, Ring, SLOTS, Step, Token, WINDOW};
use crate::sketch::mix;

const SURPRISES: usize = 8 << 10;

pub struct Writer {
    /// `None` once the log is cut: steps that were counted after that would pass for repetitions.
    ring: Option<&'static Ring>,
    history: History,
    /// By slot.
    keys: Vec<u64>,
    slots: FxHashMap<u64, u16>,
    /// The slot that the next definition takes, once all are in use.
    oldest: usize,
    /// The next step is expected to equal the one this far back; 0 for none.
    distance: u16,
    /// How many steps there were after the last token.
    told: u64,
    /// When each kind of surprise last came. One that recurs gives the length of its loop.
    surprises: Box<[u64]>,
    /// When each slot last came as a surprise.
    last_told: Box<[u64]>,
    patterns: FxHashSet<u32>,
    buffer: Vec<u8>,
}

impl Writer {
    pub fn new(ring: &'static Ring) -> Self {
        Self {
            ring: Some(ring),
            history: History::new(),
            keys: Vec::new(),
            slots: FxHashMap::default(),
            oldest: 0,
            distance: 0,
            told: 0,
            surprises: vec![0; SURPRISES].into(),
            last_told: vec![0; SLOTS].into(),
            patterns: FxHashSet::default(),
            buffer: Vec::new(),
        }
    }

    /// Logs a step. `key` is a 64-bit hash of all that goes into it; `step` runs only for a new key.
    #[inline(always)]
    pub fn step(&mut self, key: u64, step: impl FnOnce() -> Step) {
        let expected = self.history.back(self.distance);
        if self.distance != 0 && self.keys.get(usize::from(expected)) == Some(&key) {
            self.history.push(expected);
        } else {
            let known = self.slots.get(&key).copied();
            self.tell(key, known, known.is_none().then(step));
        }
        self.ring.inspect(|ring| ring.count(self.history.steps));
    }

    /// Must come before the first step that names the pattern. Repeats cost a look-up.
    pub fn pattern(&mut self, pattern: &Pattern) {
        if self.patterns.insert(pattern.id) {
            self.write(&Token::Pattern(pattern.clone()));
        }
    }

    #[inline(never)]
    fn tell(&mut self, key: u64, known: Option<u16>, definition: Option<Step>) {
        let slot = known.unwrap_or_else(|| self.take_slot(key));
        let (now, copied) = (self.history.steps + 1, self.history.steps - self.told);
        let surprise = mix(u64::from(slot) << 48 ^ u64::from(self.distance) << 32 ^ copied) as usize % SURPRISES;
        let earlier = [&mut self.surprises[surprise], &mut self.last_told[usize::from(slot)]]
            .map(|then| std::mem::replace(then, now));
        let is_same =
            |then: &u64| *then != 0 && now - then < WINDOW as u64 && self.history.back((now - then) as u16) == slot;
        if let Some(then) = earlier.into_iter().find(is_same).filter(|_| known.is_some()) {
            self.distance = (now - then) as u16;
        }
        self.write(&Token::Step { copied, slot, distance: self.distance, definition });
        self.history.push(slot);
        self.told = now;
    }

    fn take_slot(&mut self, key: u64) -> u16 {
        let slot = self.oldest;
        self.oldest = (slot + 1) % SLOTS;
        match self.keys.get_mut(slot) {
            Some(old) => drop(self.slots.remove(&std::mem::replace(old, key))),
            None => self.keys.push(key),
        }
        self.slots.insert(key, slot as u16);
        slot as u16
    }

    fn write(&mut self, token: &Token) {
        self.buffer.clear();
        self.buffer = postcard::to_extend(token, std::mem::take(&mut self.buffer)).expect("a vector has room");
        self.ring = self.ring.inspect(|ring| ring.write(&self.buffer)).filter(|ring| !ring.is_cut());
    }
}
