//! A rank's calls from a trace. Its threads' calls come in the order in which they began.

use std::collections::VecDeque;

use record::trace::UNTRACKED;
use timeline::{BLOCKING, Batch, CallKind, Cursor, Note, Outcome, Trace};

use crate::births::Births;
use crate::{Action, Call, Fate, History, Kind, Operation, Rank, Request, Role, Seat, Told};

struct Lane<'a> {
    cursor: Cursor<'a>,
    batch: Batch,
    next: usize,
}

pub(crate) struct Calls<'a> {
    history: &'a History,
    trace: &'a Trace,
    rank: Rank,
    lanes: Vec<Lane<'a>>,
    births: Births<'a>,
    ready: VecDeque<Told>,
}

impl<'a> Calls<'a> {
    pub fn new(history: &'a History, trace: &'a Trace, rank: Rank) -> Self {
        let lane = |index| Lane { cursor: trace.cursor(index, 0..usize::MAX), batch: Batch::default(), next: 0 };
        let lanes = trace.ranks[rank as usize].lanes.clone().map(lane).collect();
        Self { history, trace, rank, lanes, births: Births::new(history, rank), ready: VecDeque::new() }
    }

    /// `None` at the end.
    fn read_call(&mut self) -> Option<()> {
        self.lanes.retain_mut(|lane| {
            lane.next < lane.batch.calls.len() || {
                lane.next = 0;
                lane.cursor.read(&mut lane.batch) && !lane.cursor.has_skipped()
            }
        });
        let lane = self.lanes.iter_mut().min_by_key(|lane| lane.batch.calls[lane.next].begin)?;
        let (batch, call) = (&lane.batch, &lane.batch.calls[lane.next]);
        lane.next += 1;
        let (site, procedure) = (call.site, self.history.procedure(call.site));
        let operation = |note: &Note| {
            let &Note::Begin(timeline::Operation { role, scope, peer, tag, bytes, .. }, request) = note else {
                return None;
            };
            let role = match role {
                timeline::Role::Send => Role::Send,
                timeline::Role::Receive => Role::Receive,
                timeline::Role::Probe => Role::Probe,
                timeline::Role::Collective if procedure.role() == Role::Collective => Role::Collective,
                _ => Role::Other,
            };
            let request = match request {
                BLOCKING => procedure.unnamed_request(),
                UNTRACKED => Request::Untracked,
                number => Request::Numbered(number.into()),
            };
            let seat = self.trace.member(self.rank, scope).map(Seat::from);
            let mut operation = Operation { peer, tag, bytes, request, ..Operation::new(role, seat) };
            if let Some(sought) = batch.sought(call).filter(|_| role != Role::Send) {
                (operation.peer, operation.tag) = sought;
                operation.matched = (operation.is_wild() && peer >= 0).then_some((peer, tag));
            }
            Some(operation)
        };
        let (mut operations, mut fates) = (batch.notes(call).iter().filter_map(operation), Vec::new());
        let action = match procedure.kind {
            // A test that ends a request which was complete from the start counts as a poll.
            Kind::Test if call.kind == CallKind::Polls => Action::End(Vec::new()),
            Kind::Immaterial if call.kind != CallKind::Hidden => return Some(()),
            Kind::Wait if call.kind == CallKind::Unfinished => return Some(()),
            Kind::Wait | Kind::Test | Kind::FreeRequest => {
                let mut ended = Vec::new();
                for note in batch.notes(call) {
                    let &Note::End(number, outcome) = note else { continue };
                    ended.push(number.into());
                    fates.extend(match outcome {
                        Outcome::Matched(source, tag) if source >= 0 => {
                            Some((number.into(), Fate::Matched(source, tag)))
                        }
                        Outcome::Cancelled => Some((number.into(), Fate::Cancelled)),
                        _ => None,
                    });
                }
                Action::End(ended)
            }
            Kind::FreeCommunicator => Action::Free(operations.next().and_then(|freed| freed.seat)),
            Kind::Constructor => {
                let on_parent = operations.next().unwrap_or(Operation::new(Role::Collective, None));
                let made = self.births.next(site, on_parent.seat);
                Action::Create(on_parent, made)
            }
            Kind::Exchange if !procedure.has_request => match (operations.next(), operations.next()) {
                (Some(send), Some(receive)) => Action::Exchange(send, receive),
                _ => return Some(()),
            },
            Kind::Other => Action::Begin(operations.next().unwrap_or(Operation::new(Role::Other, None))),
            _ => {
                self.ready.extend(operations.map(|one| (Call { site, action: Action::Begin(one) }, Vec::new())));
                return Some(());
            }
        };
        self.ready.push_back((Call { site, action }, fates));
        Some(())
    }
}

impl Iterator for Calls<'_> {
    type Item = Told;

    fn next(&mut self) -> Option<Told> {
        while self.ready.is_empty() {
            self.read_call()?;
        }
        self.ready.pop_front()
    }
}
