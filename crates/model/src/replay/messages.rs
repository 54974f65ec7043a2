//! Pairs sends with receives. Once wildcards are settled, the n-th send with an envelope meets the
//! n-th receive with it.

use std::collections::VecDeque;

use record::log::{Action, Envelope, Found, Mode, Outcome, Request, Signature};
use record::{ANY_SOURCE, ANY_TAG};

use super::actor::{State, Ticket};
use super::scope::{NO_CHANNEL, Route};
use super::wildcards::{Choice, Choices};
use super::{Kind, Party, Replay};

pub struct Message {
    pub sender: Party,
    pub tag: i32,
    pub ticket: Ticket,
    /// For a ready send, when its rank last heard from any other.
    pub ready_since: Option<u64>,
    /// The pattern of a probe that has found it, for which the receive that follows stands.
    pub probed_by: Option<Envelope>,
    pub follows: Choices,
}

pub struct Receive {
    pub receiver: Party,
    pub envelope: Envelope,
    pub ticket: Ticket,
    /// `None` until a wildcard's outcome is known.
    pub found: Option<Found>,
}

/// The messages from one member to another, and the receives that are posted for them.
pub struct Channel {
    pub source: u32,
    pub destination: u32,
    pub messages: VecDeque<Message>,
    pub receives: VecDeque<Receive>,
    /// When a message was last taken.
    pub taken: u64,
    /// The last time that a wildcard took one, if its site has taken another since. It may explain a hang.
    pub earlier_choice: Option<Choice>,
}

impl Channel {
    pub fn new(source: u32, destination: u32) -> Self {
        Self {
            source,
            destination,
            messages: VecDeque::new(),
            receives: VecDeque::new(),
            taken: 0,
            earlier_choice: None,
        }
    }
}

impl Receive {
    pub fn is_probe(&self) -> bool {
        matches!(self.receiver.action(), Action::Probe { .. })
    }

    fn tag(&self) -> i32 {
        self.found.map_or(self.envelope.tag, |found| found.tag)
    }
}

pub fn data_of(party: &Party) -> Signature {
    match *party.action() {
        Action::Send { data, .. } | Action::Receive { data, .. } | Action::Accept { data, .. } => data,
        _ => Signature { pattern: 0, bytes: record::UNKNOWN_BYTES },
    }
}

/// `VecDeque::remove` is slow for the first, which it nearly always is.
#[inline(always)]
fn take_first<T>(queue: &mut VecDeque<T>, fits: impl Fn(&T) -> bool) -> Option<T> {
    if fits(queue.front()?) { queue.pop_front() } else { queue.remove(queue.iter().position(fits)?) }
}

impl Replay {
    #[inline(always)]
    pub(super) fn send(&mut self, sender: Party, ticket: Ticket, envelope: Envelope, mode: Mode) {
        let route = self.route(&sender, envelope.scope, |scope, place| {
            Some(scope.channel(place, scope.peer(place, envelope.peer)?))
        });
        let Some(route) = route else { return self.pass(ticket) };
        if mode == Mode::Buffered {
            self.complete(ticket);
        }
        let actor = &self.actors[sender.rank as usize];
        let (ready_since, follows) = ((mode == Mode::Ready).then_some(actor.heard), actor.follows);
        let mut message = Message { sender, tag: envelope.tag, ticket, ready_since, probed_by: None, follows };
        loop {
            let receives = &mut self.scopes[route.seat.scope].channels[route.channel as usize].receives;
            let Some(receive) = take_first(receives, |receive| receive.tag() == envelope.tag) else { break };
            self.in_progress -= 1;
            if !receive.is_probe() {
                return self.deliver(route, message, receive);
            }
            self.show(route, &mut message.probed_by, (&message.sender, follows), receive);
        }
        self.queue(route, message);
    }

    #[inline(always)]
    fn queue(&mut self, route: Route, message: Message) {
        let scope = &mut self.scopes[route.seat.scope];
        let channel = &mut scope.channels[route.channel as usize];
        let (source, place, tag) = (channel.source, channel.destination, message.tag);
        let member = &mut scope.members[place as usize];
        let has_ended = member.rank.is_some_and(|rank| self.actors[rank as usize].state == State::Ended);
        if has_ended && member.inbox.as_ref().is_none_or(|inbox| inbox.is_idle()) {
            return self.complete(message.ticket);
        }
        if let Some(operation) = self.actors[message.sender.rank as usize].operation(message.ticket) {
            operation.route = Some(route);
        }
        channel.messages.push_back(message);
        member.queued += 1;
        self.in_progress += 1;
        if member.inbox.is_some() {
            self.offer(super::scope::Seat { place, ..route.seat }, source, tag);
        }
    }

    /// `found` is given for a probe.
    #[inline(always)]
    pub(super) fn receive(&mut self, receiver: Party, ticket: Ticket, envelope: Envelope, found: Option<Found>) {
        let is_wild = envelope.peer == ANY_SOURCE || envelope.tag == ANY_TAG;
        let route = self.route(&receiver, envelope.scope, |scope, place| match envelope.peer {
            ANY_SOURCE => Some(NO_CHANNEL),
            peer => Some(scope.channel(scope.peer(place, peer)?, place)),
        });
        let Some(route) = route else { return self.pass(ticket) };
        let receive = Receive { receiver, envelope, ticket, found };
        let inbox = &self.scopes[route.seat.scope].members[route.seat.place as usize].inbox;
        if is_wild || inbox.as_ref().is_some_and(|inbox| inbox.accepts(envelope.peer, envelope.tag)) {
            self.hold(route.seat, receive);
        } else {
            self.post(route, receive);
        }
    }

    #[inline(always)]
    pub(super) fn post(&mut self, route: Route, receive: Receive) {
        let scope = &mut self.scopes[route.seat.scope];
        let (channel, tag) = (&mut scope.channels[route.channel as usize], receive.tag());
        if receive.is_probe() {
            if let Some(index) = channel.messages.iter().position(|message| message.tag == tag) {
                let (sender, mut probed_by) = (channel.messages[index].sender.clone(), None);
                let follows = channel.messages[index].follows;
                self.show(route, &mut probed_by, (&sender, follows), receive);
                self.scopes[route.seat.scope].channels[route.channel as usize].messages[index].probed_by = probed_by;
                return;
            }
        } else if let Some(message) = take_first(&mut channel.messages, |message| message.tag == tag) {
            scope.members[route.seat.place as usize].queued -= 1;
            self.in_progress -= 1;
            return self.deliver(route, message, receive);
        }
        if let Some(operation) = self.actors[receive.receiver.rank as usize].operation(receive.ticket) {
            operation.route = Some(route);
        }
        channel.receives.push_back(receive);
        self.in_progress += 1;
    }

    #[cold]
    fn show(
        &mut self,
        route: Route,
        probed_by: &mut Option<Envelope>,
        (sender, follows): (&Party, Choices),
        probe: Receive,
    ) {
        self.actors[probe.receiver.rank as usize].follows |= follows;
        *probed_by = Some(probe.envelope);
        self.note_choice(route, sender, &probe);
        self.complete(probe.ticket);
    }

    #[inline(always)]
    fn deliver(&mut self, route: Route, message: Message, receive: Receive) {
        let scope = &self.scopes[route.seat.scope];
        if !scope.is_doubted {
            let destination = scope.channels[route.channel as usize].destination;
            if scope.members[destination as usize].inbox.is_some() {
                self.check_race(route, &message, &receive);
                self.note_choice(route, &message.sender, &receive);
            }
            let (sent, room) = (data_of(&message.sender), data_of(&receive.receiver));
            if sent.pattern != room.pattern || sent.bytes > room.bytes || room.bytes == record::UNKNOWN_BYTES {
                self.check_data(&message.sender, &receive.receiver, Some(receive.ticket));
            }
            if message.ready_since.is_some_and(|heard| heard < receive.ticket.began) {
                self.check_ready(&message, &receive);
            }
        }
        self.scopes[route.seat.scope].channels[route.channel as usize].taken = self.clock;
        if self.choices != 0 {
            self.pass_on_choices(&message, &receive);
        }
        self.complete(message.ticket);
        self.complete(receive.ticket);
    }

    #[inline(always)]
    fn pass_on_choices(&mut self, message: &Message, receive: &Receive) {
        let receiver = &mut self.actors[receive.receiver.rank as usize];
        receiver.follows |= message.follows;
        if let Action::Send { mode: Mode::Synchronous, .. } = message.sender.action() {
            let follows = receiver.follows;
            self.actors[message.sender.rank as usize].follows |= follows;
        }
    }

    #[inline(never)]
    fn check_data(&mut self, sender: &Party, receiver: &Party, ticket: Option<Ticket>) {
        let room = data_of(receiver);
        if let Some(operation) = ticket.and_then(|ticket| self.actors[receiver.rank as usize].operation(ticket)) {
            operation.message = (room.bytes == record::UNKNOWN_BYTES).then(|| sender.clone());
        }
        let Some(clash) = self.patterns.receive(data_of(sender), room) else { return };
        // Threads may reach the log in another order than they reach MPI.
        let is_sure = [sender, receiver].iter().all(|party| !self.actors[party.rank as usize].is_threaded);
        self.breaches.add(Kind::Message(clash), &[receiver, sender], is_sure);
    }

    #[cold]
    fn check_ready(&mut self, message: &Message, receive: &Receive) {
        let actors = [&message.sender, &receive.receiver].map(|party| &self.actors[party.rank as usize]);
        // What a rank sends to itself is ordered by its own steps.
        let is_ordered = message.sender.rank == receive.receiver.rank && receive.ticket.began < message.ticket.began;
        if !is_ordered && actors.iter().all(|actor| !actor.is_opaque) {
            let has_window = actors[0].seats.values().any(|seat| self.scopes[seat.scope].members[0].exposure.is_some());
            self.breaches.add(Kind::EarlyReadySend, &[&message.sender, &receive.receiver], !has_window);
        }
    }

    pub(super) fn accept(&mut self, receiver: Party, request: Request) {
        let actor = &mut self.actors[receiver.rank as usize];
        let taken = actor.ticket(receiver.rank, request).and_then(|ticket| actor.operation(ticket)?.message.take());
        if let Some(sender) = taken {
            self.check_data(&sender, &receiver, None);
        }
    }

    #[inline(never)]
    pub(super) fn learn_outcome(&mut self, ticket: Ticket, outcome: Outcome) {
        let actor = &mut self.actors[ticket.rank as usize];
        let Some((call, route, is_done)) =
            actor.operation(ticket).and_then(|found| Some((found.call.clone()?, found.route, found.is_done)))
        else {
            return;
        };
        let (Action::Send { envelope, .. } | Action::Receive { envelope, .. }) = call.step.action else { return };
        let Some(&seat) = actor.seats.get(&envelope.scope) else { return };
        if self.resolve(seat, ticket, outcome) || outcome != Outcome::Cancelled {
            return;
        }
        let scope = &mut self.scopes[seat.scope];
        let withdrawn = route.filter(|_| !is_done).is_some_and(|route| {
            let channel = &mut scope.channels[route.channel as usize];
            let was_message = take_first(&mut channel.messages, |message| message.ticket == ticket).is_some();
            scope.members[channel.destination as usize].queued -= u32::from(was_message);
            was_message || take_first(&mut channel.receives, |receive| receive.ticket == ticket).is_some()
        });
        self.in_progress -= u64::from(withdrawn);
        // The replay has paired it with what, in the run, came after the cancellation.
        scope.is_doubted |=
            is_done && route.is_some() || !withdrawn && envelope.peer != ANY_SOURCE && envelope.tag != ANY_TAG;
    }
}
