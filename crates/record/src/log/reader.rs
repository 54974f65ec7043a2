//! Turns chunks back into steps.

use std::rc::Rc;

use super::{Chunk, History, Pattern, SLOTS, Step, Token, WINDOW};

/// `T` is what the caller makes of each step's definition.
pub struct Reader<T> {
    bytes: Vec<u8>,
    parsed: usize,
    /// The offset at which the next chunk must start.
    received: u64,
    /// How many steps the log is known to hold.
    steps: u64,
    is_cut: bool,
    history: History,
    definitions: Vec<Rc<T>>,
    distance: u16,
    /// How many steps there were after the last token, and how many there will be before the next.
    told: u64,
    copies_until: u64,
    upcoming: Option<(u16, u16, Option<Step>)>,
}

pub enum Next<T> {
    Step(Rc<T>),
    Pattern(Pattern),
    /// Of what has arrived.
    End,
}

/// A stretch in which the steps repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repetition {
    /// The count of steps before it.
    pub start: u64,
    pub period: u64,
    /// The steps of it that are known to come.
    pub left: u64,
}

impl<T> Default for Reader<T> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            parsed: 0,
            received: 0,
            steps: 0,
            is_cut: false,
            history: History::new(),
            definitions: Vec::new(),
            distance: 0,
            told: 0,
            copies_until: 0,
            upcoming: None,
        }
    }
}

impl<T: From<Step>> Reader<T> {
    pub fn add(&mut self, chunk: &Chunk) {
        if self.is_cut || chunk.offset != self.received {
            self.is_cut = true;
            return;
        }
        self.bytes.drain(..std::mem::take(&mut self.parsed));
        self.bytes.extend(&chunk.bytes);
        self.received += chunk.bytes.len() as u64;
        (self.steps, self.is_cut) = (chunk.steps.max(self.steps), chunk.is_cut);
    }

    /// Whether steps beyond those that have arrived are lost.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The steps read so far.
    pub fn position(&self) -> u64 {
        self.history.steps
    }

    /// The steps that have arrived and are not read yet.
    pub fn backlog(&self) -> u64 {
        self.steps.saturating_sub(self.history.steps)
    }

    pub fn unparsed_bytes(&self) -> usize {
        self.bytes.len() - self.parsed
    }

    #[inline(always)]
    pub fn read(&mut self) -> Next<T> {
        if self.history.steps < self.copies_until {
            return self.take(self.history.back(self.distance));
        }
        self.read_token()
    }

    #[inline(always)]
    fn take(&mut self, slot: u16) -> Next<T> {
        match self.definitions.get(usize::from(slot)) {
            Some(step) => {
                self.history.push(slot);
                Next::Step(Rc::clone(step))
            }
            None => self.give_up(),
        }
    }

    #[cold]
    fn give_up(&mut self) -> Next<T> {
        (self.is_cut, self.parsed, self.upcoming) = (true, self.bytes.len(), None);
        (self.steps, self.copies_until) = (self.history.steps, 0);
        Next::End
    }

    fn read_token(&mut self) -> Next<T> {
        if self.upcoming.is_none() {
            match postcard::take_from_bytes(&self.bytes[self.parsed..]) {
                Ok((token, rest)) => {
                    self.parsed = self.bytes.len() - rest.len();
                    match token {
                        Token::Pattern(pattern) => return Next::Pattern(pattern),
                        Token::Step { copied, slot, distance, definition } => {
                            (self.copies_until, self.upcoming) =
                                (self.told.saturating_add(copied), Some((slot, distance, definition)));
                        }
                    }
                }
                Err(postcard::Error::DeserializeUnexpectedEnd) => self.copies_until = self.steps,
                Err(_) => return self.give_up(),
            }
            if self.history.steps < self.copies_until {
                return if self.distance == 0 { self.give_up() } else { self.read() };
            }
        }
        let Some((slot, distance, definition)) = self.upcoming.take() else { return Next::End };
        match (definition.map(|step| Rc::new(T::from(step))), usize::from(slot)) {
            (None, _) => {}
            (Some(step), slot) if slot < self.definitions.len() => self.definitions[slot] = step,
            (Some(step), slot) if slot == self.definitions.len() && slot < SLOTS => self.definitions.push(step),
            _ => return self.give_up(),
        }
        (self.distance, self.told) = (distance, self.history.steps + 1);
        self.take(slot)
    }

    pub fn repetition(&self) -> Option<Repetition> {
        let left = self.copies_until.checked_sub(self.history.steps).filter(|&left| left > 0)?;
        Some(Repetition { start: self.told, period: self.distance.into(), left })
    }

    /// Passes over whole periods of the current [`Repetition`].
    pub fn skip(&mut self, steps: u64) {
        let end = self.history.steps + steps;
        let period: Vec<u16> = (1..=self.distance).rev().map(|distance| self.history.back(distance)).collect();
        let rewritten = steps.min((WINDOW as u64).next_multiple_of(self.distance.into()));
        self.history.steps = end - rewritten;
        period.iter().cycle().take(rewritten as usize).for_each(|&slot| self.history.push(slot));
    }
}
