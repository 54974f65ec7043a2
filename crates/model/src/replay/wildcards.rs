//! Receives with wildcards: what each took, and whether it could have taken something else.
//!
//! A wildcard's outcome is logged only when it completes. Until then it is held back, and so is
//! every later receive whose message it might take.

use std::collections::VecDeque;

use record::log::{Action, Envelope, Found, Outcome};
use record::{ANY_SOURCE, ANY_TAG};
use rustc_hash::FxHashMap;

use super::actor::{Actor, State, Ticket};
use super::messages::{Message, Receive, data_of};
use super::scope::{Route, Scope, Seat};
use super::{Breach, Kind, Party, Replay, Risk};

/// How far a rank's log is searched for a wildcard's outcome.
const LONGEST_SEARCH: usize = 1 << 18;
/// A rank with this many steps to go no longer waits for the logs of others.
pub const LONGEST_BACKLOG: u64 = 1 << 17;
/// Of a member's wildcard receives, the latest from this many sites are compared with later matches.
const CHOICES_KEPT: usize = 4;

/// A set of matches of receives from any source, to tell whether a send had to wait for one on a library that
/// buffers every message. The bits are given out in turn and never cleared, which errs only towards silence.
pub type Choices = u64;

/// The latest message that a receive from any source has taken at one site.
pub struct Choice {
    channel: u32,
    receiver: Party,
    tag: i32,
    sender: Party,
    found: Found,
    at: u64,
    /// When its receive began.
    began: u64,
    bit: Choices,
}

#[derive(Default)]
pub struct Inbox {
    pub held: VecDeque<Receive>,
    /// How many of them have each source and tag.
    patterns: FxHashMap<(i32, i32), u32>,
    choices: Vec<Choice>,
    is_unsettled: bool,
}

fn fits(pattern: Envelope, source: i32, tag: i32) -> bool {
    [source, ANY_SOURCE].contains(&pattern.peer) && [tag, ANY_TAG].contains(&pattern.tag)
}

impl Choice {
    /// Whether the message was there in time, or could have been.
    fn could_take(&self, message: &Message) -> bool {
        [message.tag, ANY_TAG].contains(&self.tag)
            && (message.ticket.began <= self.at || message.follows & self.bit == 0)
    }
}

impl Inbox {
    pub fn is_idle(&self) -> bool {
        self.held.is_empty()
    }

    /// Whether a held receive might take such a message.
    pub fn accepts(&self, source: i32, tag: i32) -> bool {
        let patterns = [(source, tag), (ANY_SOURCE, tag), (source, ANY_TAG), (ANY_SOURCE, ANY_TAG)];
        !self.held.is_empty() && patterns.iter().any(|pattern| self.patterns.contains_key(pattern))
    }

    fn remove(&mut self, index: usize) -> Option<Receive> {
        let receive = self.held.remove(index)?;
        let pattern = (receive.envelope.peer, receive.envelope.tag);
        if self.patterns.get_mut(&pattern).is_some_and(|count| std::mem::replace(count, *count - 1) == 1) {
            self.patterns.remove(&pattern);
        }
        Some(receive)
    }
}

impl Scope {
    /// A message for this member that the pattern accepts.
    pub fn candidate(&self, place: u32, pattern: Envelope) -> Option<Found> {
        let member = Some(&self.members[place as usize]).filter(|member| member.queued > 0)?;
        member.incoming.iter().map(|&channel| &self.channels[channel as usize]).find_map(|channel| {
            let source = self.number(channel.source) as i32;
            let message = channel.messages.iter().find(|message| fits(pattern, source, message.tag))?;
            Some(Found { source, tag: message.tag, unseen: false })
        })
    }
}

impl Replay {
    fn inbox(&mut self, seat: Seat) -> &mut Inbox {
        self.scopes[seat.scope].members[seat.place as usize].inbox.get_or_insert_default()
    }

    fn unsettle(&mut self, seat: Seat) {
        if !std::mem::replace(&mut self.inbox(seat).is_unsettled, true) {
            self.unsettled.push_back(seat);
        }
    }

    /// New steps may tell outcomes that were sought in vain.
    pub(super) fn recall_wildcards(&mut self) {
        let seats = (0..).zip(&self.scopes.all).flat_map(|(index, scope)| {
            let waiting = (0..)
                .zip(&scope.members)
                .filter(|(_, member)| member.inbox.as_ref().is_some_and(|inbox| !inbox.is_idle()));
            waiting.map(move |(place, _)| Seat { scope: index, place })
        });
        seats.collect::<Vec<_>>().into_iter().for_each(|seat| self.unsettle(seat));
    }

    pub(super) fn hold(&mut self, seat: Seat, mut receive: Receive) {
        let Envelope { peer, tag, .. } = receive.envelope;
        if peer != ANY_SOURCE && tag != ANY_TAG {
            receive.found = Some(Found { source: peer, tag, unseen: false });
        }
        self.actors[receive.receiver.rank as usize].has_chosen |= peer == ANY_SOURCE;
        let inbox = self.inbox(seat);
        *inbox.patterns.entry((peer, tag)).or_default() += 1;
        inbox.held.push_back(receive);
        self.in_progress += 1;
        self.unsettle(seat);
    }

    /// A message has come for a member that has used wildcards.
    pub(super) fn offer(&mut self, seat: Seat, source: u32, tag: i32) {
        let source = self.scopes[seat.scope].number(source) as i32;
        if self.inbox(seat).accepts(source, tag) {
            self.unsettle(seat);
        }
    }

    /// Returns whether the receive was being held.
    pub(super) fn resolve(&mut self, seat: Seat, ticket: Ticket, outcome: Outcome) -> bool {
        let Some(inbox) = self.scopes[seat.scope].members[seat.place as usize].inbox.as_mut() else { return false };
        let Ok(index) = inbox.held.binary_search_by_key(&ticket.began, |receive| receive.ticket.began) else {
            return false;
        };
        match outcome {
            Outcome::Took(found) => inbox.held[index].found = Some(found),
            Outcome::Done | Outcome::Freed if inbox.held[index].found.is_some() => {}
            _ => {
                inbox.remove(index);
                self.in_progress -= 1;
                self.scopes[seat.scope].is_doubted |= outcome != Outcome::Cancelled;
                self.complete(ticket);
            }
        }
        self.unsettle(seat);
        true
    }

    /// Returns whether there was one to try.
    pub(super) fn settle_a_wildcard(&mut self) -> bool {
        let Some(seat) = self.unsettled.pop_front() else { return false };
        // The scope may have been forgotten meanwhile.
        let member = self.scopes[seat.scope].members.get_mut(seat.place as usize);
        if let Some(inbox) = member.and_then(|member| member.inbox.as_mut()) {
            inbox.is_unsettled = false;
            self.settle(seat);
        }
        true
    }

    /// Lets the first receive go that is ready to.
    fn settle(&mut self, seat: Seat) {
        let mut ahead: Vec<Envelope> = Vec::new();
        for index in 0.. {
            let inbox = self.inbox(seat);
            let Some(receive) = inbox.held.get(index).filter(|_| ahead.len() < inbox.patterns.len()) else { return };
            let (envelope, ticket, found) = (receive.envelope, receive.ticket, receive.found);
            if ahead.contains(&envelope) {
                continue;
            }
            let Some(found) = found else {
                if let Some(outcome) = self.scopes[seat.scope]
                    .candidate(seat.place, envelope)
                    .and_then(|guess| self.outcome(seat, ticket, guess))
                {
                    self.resolve(seat, ticket, outcome);
                    return;
                }
                ahead.push(envelope);
                continue;
            };
            if ahead.iter().any(|&earlier| fits(earlier, found.source, found.tag))
                || envelope.peer == ANY_SOURCE && self.awaits_rivals(ticket)
            {
                ahead.push(envelope);
                continue;
            }
            return self.release(seat, index, found);
        }
    }

    /// Whether a rank whose log lags might yet send a message that the wildcard could take.
    fn awaits_rivals(&self, ticket: Ticket) -> bool {
        let actor = &self.actors[ticket.rank as usize];
        self.is_patient
            && self.starved > usize::from(actor.state == State::Starved)
            && actor.backlog() < LONGEST_BACKLOG
    }

    fn release(&mut self, seat: Seat, index: usize, found: Found) {
        let Some(receive) = self.inbox(seat).remove(index) else { return };
        self.in_progress -= 1;
        if !self.inbox(seat).is_idle() {
            self.unsettle(seat);
        }
        let scope = &mut self.scopes[seat.scope];
        match scope.peer(seat.place, found.source) {
            Some(source) => {
                let channel = scope.channel(source, seat.place);
                self.post(Route { seat, channel }, receive);
            }
            None => self.pass(receive.ticket),
        }
    }

    /// Looks for a receive's completion further on in its rank's log. `None` if it may still arrive.
    fn outcome(&mut self, seat: Seat, ticket: Ticket, guess: Found) -> Option<Outcome> {
        let actor = &mut self.actors[ticket.rank as usize];
        let is_all_there = actor.is_whole || actor.reader.is_cut();
        for index in 0..LONGEST_SEARCH {
            match actor.peek(index, &mut self.patterns).map(|step| &step.action) {
                Some(&Action::Complete { request, outcome, .. }) if Actor::is_request_of(ticket, request) => {
                    return Some(outcome);
                }
                Some(_) => {}
                None if is_all_there => break,
                None => return None,
            }
        }
        // The rank ended in this receive, or never looks at it. With one message there, that is the one.
        let scope = &mut self.scopes[seat.scope];
        scope.is_doubted |= scope.members[seat.place as usize].queued > 1 || actor.backlog() > 0;
        Some(Outcome::Took(guess))
    }

    pub(super) fn note_choice(&mut self, route: Route, sender: &Party, receive: &Receive) {
        let Some(found) = receive.found.filter(|_| receive.envelope.peer == ANY_SOURCE) else { return };
        let place = self.scopes[route.seat.scope].channels[route.channel as usize].destination;
        let bit = Choices::rotate_left(1, self.choices);
        self.choices = self.choices.wrapping_add(1);
        self.actors[receive.receiver.rank as usize].follows |= bit;
        let choice = Choice {
            channel: route.channel,
            began: receive.ticket.began,
            bit,
            receiver: receive.receiver.clone(),
            tag: receive.envelope.tag,
            sender: sender.clone(),
            found,
            at: self.clock,
        };
        let choices = &mut self.inbox(Seat { place, ..route.seat }).choices;
        match choices.iter().position(|earlier| earlier.receiver.call.step.site == choice.receiver.call.step.site) {
            Some(index) => {
                let earlier = std::mem::replace(&mut choices[index], choice);
                let channel = &mut self.scopes[route.seat.scope].channels[earlier.channel as usize];
                channel.earlier_choice = Some(earlier);
            }
            None if choices.len() < CHOICES_KEPT => choices.push(choice),
            None => choices
                .iter_mut()
                .min_by_key(|earlier| earlier.at)
                .into_iter()
                .zip([choice])
                .for_each(|(oldest, choice)| *oldest = choice),
        }
    }

    /// For a job that hangs: the wildcards that took what a later receive waits for, and left another message.
    pub fn lost_races(&self) -> Vec<Breach> {
        let mut races = Vec::new();
        for (scope, member) in
            self.scopes.all.iter().flat_map(|scope| scope.members.iter().map(move |member| (scope, member)))
        {
            let Some(inbox) = member.inbox.as_ref().filter(|_| !scope.is_doubted) else { continue };
            let channels = || member.incoming.iter().map(|&channel| &scope.channels[channel as usize]);
            let earlier = channels().filter_map(|channel| channel.earlier_choice.as_ref());
            races.extend(inbox.choices.iter().chain(earlier).find_map(|choice| {
                let mut waiting = channels().flat_map(|channel| &channel.receives).chain(&inbox.held);
                let starving = waiting.find(|receive| fits(receive.envelope, choice.found.source, choice.found.tag))?;
                let others = channels().filter(|channel| scope.number(channel.source) as i32 != choice.found.source);
                let rival = others.flat_map(|channel| &channel.messages).find(|message| choice.could_take(message))?;
                let parties =
                    [&choice.receiver, &choice.sender, &rival.sender, &starving.receiver].map(Party::clone).into();
                Some(Breach { kind: Kind::Race(Risk::Lost), parties, is_sure: true })
            }));
        }
        races
    }

    /// A message that was first in its channel when a wildcard took another, or could have been, is that one's rival.
    pub(super) fn check_race(&mut self, route: Route, rival: &Message, receive: &Receive) {
        let scope = &self.scopes[route.seat.scope];
        let channel = &scope.channels[route.channel as usize];
        let source = scope.number(channel.source) as i32;
        let choices = scope.members[channel.destination as usize].inbox.iter().flat_map(|inbox| &inbox.choices);
        let was_there = |choice: &&Choice| {
            choice.found.source != source
                && choice.could_take(rival)
                && choice.began < receive.ticket.began
                && channel.taken <= choice.at
        };
        for choice in choices.filter(was_there) {
            let parties = [&choice.receiver, &choice.sender, &rival.sender, &receive.receiver];
            if parties.iter().any(|party| self.actors[party.rank as usize].is_opaque) {
                continue;
            }
            let clash = |sender: &Party, receiver: &Party| {
                self.patterns.receive(data_of(sender), data_of(receiver)).filter(|clash| !clash.is_harmless())
            };
            let is_probe = matches!(choice.receiver.action(), Action::Probe { .. });
            let risk = if !fits(rival.probed_by.unwrap_or(receive.envelope), choice.found.source, choice.found.tag) {
                Risk::Deadlock
            } else if let Some(clash) = clash(&rival.sender, &choice.receiver) {
                Risk::Mismatch(clash)
            } else if choice.found.unseen && !is_probe && data_of(&choice.sender).bytes != 0 {
                Risk::UnknownSender
            } else {
                continue;
            };
            self.breaches.add(Kind::Race(risk), &parties, false);
        }
    }
}
