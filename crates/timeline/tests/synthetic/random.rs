//! Random programs, on clocks that agree and on clocks that do not.

use std::collections::BTreeMap;
use std::path::Path;

use mpiscope_timeline::synthetic::{Synthetic, collective, operation};
use mpiscope_timeline::{Operation, Outcome, Role, Time, Trace, profile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use record::sketch::mix;
use record::trace::Departure;
use record::{ANY_SOURCE, ANY_TAG, NO_PEER, Needs};

use crate::*;

const LATENCY: Time = 900;

#[derive(Clone, Copy)]
enum Act {
    Nothing,
    Blocking(Operation, Option<(i32, i32)>),
    Begin(Operation, u16),
    End(u16, Outcome),
    Poll,
    Pause(bool),
}

#[derive(Default)]
struct Rank {
    now: Time,
    calls: Vec<(u16, Time, Time, Act)>,
    /// Each with the message that it receives, if it does, and when it can end.
    pending: Vec<(u16, Outcome, Option<u64>, Time)>,
    is_paused: bool,
}

pub struct Program {
    ranks: Vec<Rank>,
    /// By size, which no two share: the sender, the receiver, and their times unless they were paused.
    messages: BTreeMap<u64, (u32, u32, Option<Time>, Option<Time>)>,
    shown_calls: u64,
    state: u64,
    pace: u64,
}

impl Program {
    fn below(&mut self, end: usize) -> usize {
        self.state += 1;
        mix(self.state) as usize % end
    }

    /// Returns when the call begins and ends, unless it is hidden.
    fn call(&mut self, rank: usize, site: u16, not_before: Time, act: Act) -> Option<(Time, Time)> {
        let begin = self.ranks[rank].now + 1 + self.below(self.pace as usize) as Time;
        let end = (begin + 1).max(not_before) + self.below(300) as Time;
        let rank = &mut self.ranks[rank];
        rank.now = end;
        rank.calls.push((site, begin, end, act));
        self.shown_calls += u64::from(!rank.is_paused);
        (!rank.is_paused).then_some((begin, end))
    }

    fn begin(
        &mut self,
        rank: usize,
        site: u16,
        operation: Operation,
        end: (Outcome, Option<u64>, Time),
    ) -> Option<(Time, Time)> {
        let is_free = |request: &u16| self.ranks[rank].pending.iter().all(|pending| pending.0 != *request);
        let request = (1..).find(is_free).unwrap();
        self.ranks[rank].pending.push((request, end.0, end.1, end.2));
        self.call(rank, site, 0, Act::Begin(operation, request))
    }

    fn complete(&mut self, rank: usize, index: usize) {
        let (request, outcome, message, ready) = self.ranks[rank].pending.swap_remove(index);
        for _ in 0..self.below(3) {
            self.call(rank, TEST, 0, Act::Poll);
        }
        let times = self.call(rank, WAIT, ready, Act::End(request, outcome));
        message.inspect(|size| self.messages.get_mut(size).unwrap().3 = times.map(|times| times.1));
    }

    fn message(&mut self, sender: usize, receiver: usize) {
        let (tag, size) = (self.below(2) as i32, self.messages.len() as u64);
        let send = operation(Role::Send, receiver as i32, tag, size);
        let sent = match self.below(2) {
            0 => self.call(sender, SEND, 0, Act::Blocking(send, None)),
            _ => self.begin(sender, ISEND, send, (Outcome::Done, None, 0)),
        };
        let arrival = self.ranks[sender].calls.last().unwrap().1 + LATENCY;
        let source = [sender as i32, sender as i32, ANY_SOURCE][self.below(3)];
        let receive = operation(Role::Receive, source, [tag, tag, ANY_TAG][self.below(3)], 1 << 30);
        let matched = Some((sender as i32, tag)).filter(|&named| named != (receive.peer, receive.tag));
        let mut received = None;
        if self.below(2) == 0 {
            received = self.call(receiver, RECV, arrival, Act::Blocking(receive, matched));
        } else {
            let outcome = matched.map_or(Outcome::Done, |(source, tag)| Outcome::Matched(source, tag));
            self.begin(receiver, IRECV, receive, (outcome, Some(size), arrival));
        }
        self.messages
            .insert(size, (sender as u32, receiver as u32, sent.map(|times| times.0), received.map(|times| times.1)));
    }

    fn meet(&mut self) {
        let end = self.ranks.iter().map(|rank| rank.now).max().unwrap() + self.pace + LATENCY;
        for rank in 0..self.ranks.len() {
            self.call(rank, ALLREDUCE, end, Act::Blocking(collective(Needs::Everyone, NO_PEER, 8), None));
        }
    }

    pub fn new(seed: u64, ranks: usize, steps: usize, pace: u64) -> Self {
        let started = || Rank { now: 5000, calls: vec![(INIT, 0, 5000, Act::Nothing)], ..Rank::default() };
        let (messages, shown_calls) = (BTreeMap::new(), ranks as u64);
        let mut program =
            Self { ranks: (0..ranks).map(|_| started()).collect(), messages, shown_calls, state: seed >> 1, pace };
        for _ in 0..steps {
            let (rank, other) = (program.below(ranks), program.below(ranks));
            match (program.below(100), program.ranks[rank].pending.len()) {
                (..40, pending @ 1..) | (_, pending @ 12..) => {
                    let index = program.below(pending);
                    program.complete(rank, index);
                }
                (40, _) => program.meet(),
                (41, _) => {
                    let is_paused = program.below(4) == 0;
                    program.ranks[rank].is_paused = is_paused;
                    program.ranks[rank].calls.push((0, 0, 0, Act::Pause(is_paused)));
                }
                (42..45, pending) => {
                    program.begin(
                        rank,
                        IRECV,
                        operation(Role::Receive, other as i32, 0, 0),
                        (Outcome::Cancelled, None, 0),
                    );
                    program.complete(rank, pending);
                }
                _ => program.message(rank, other),
            }
        }
        for rank in 0..ranks {
            while !program.ranks[rank].pending.is_empty() {
                program.complete(rank, 0);
            }
        }
        program
    }

    pub fn write(&self, folder: &Path, nodes: usize, clock: impl Fn(usize, Time) -> i64) -> Trace {
        let mut run = Synthetic::create(folder, self.ranks.len() as u32, &FUNCTIONS).unwrap();
        for (index, rank) in self.ranks.iter().enumerate() {
            let written = run.add_rank(index as u32, index % nodes, &|time| clock(index % nodes, time), |script| {
                for &(site, begin, end, act) in &rank.calls {
                    match act {
                        Act::Nothing => script.call(site, begin, end, |_| {}),
                        Act::Blocking(operation, matched) => script.call(site, begin, end, |pen| {
                            pen.operation(operation);
                            matched.inspect(|&(source, tag)| pen.matched(source, tag));
                        }),
                        Act::Begin(operation, request) => script.call(site, begin, end, |pen| {
                            pen.operation(operation);
                            pen.keep(request);
                        }),
                        Act::End(request, outcome) => script.call(site, begin, end, |pen| pen.end(request, outcome)),
                        Act::Poll => script.call_as(0, site, begin, Some((end, Departure::PolledInVain)), |_| {}),
                        Act::Pause(is_paused) => script.pause(is_paused),
                    }
                }
            });
            written.unwrap();
        }
        run.finish().unwrap()
    }

    pub fn shown_messages(&self) -> Vec<(u64, u32, u32, Time, Time)> {
        let shown = |(&size, &(sender, receiver, sent, received)): (&u64, &(_, _, Option<_>, Option<_>))| {
            Some((size, sender, receiver, sent?, received?))
        };
        self.messages.iter().filter_map(shown).collect()
    }
}

pub fn found_messages(trace: &Trace) -> Vec<(u64, u32, u32, Time, Time)> {
    let row = |message: &Message| {
        (message.bytes, message.sent.lane, message.received.lane, message.sent.time, message.received.time)
    };
    let mut found: Vec<_> = hear(trace).messages.iter().map(row).collect();
    found.sort();
    found
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_call_and_message_comes_back_with_its_times(seed: u64, ranks in 1..6usize, steps in 0..12_000usize) {
        let (program, folder) = (Program::new(seed, ranks, steps, 5000), tempfile::tempdir().unwrap());
        let trace = program.write(folder.path(), 1, |_, time| time as i64);
        let (found, expected) = (found_messages(&trace), program.shown_messages());
        prop_assert_eq!(found.iter().zip(&expected).find(|(found, expected)| found != expected), None);
        prop_assert_eq!(found.len(), expected.len());
        for (wait, charges) in hear(&trace).waits {
            prop_assert_eq!(charges.iter().map(|charge| charge.lost).sum::<u64>(), wait.lost);
            prop_assert!(wait.lost <= wait.awaited.time - wait.waiter.time);
        }
        let profile = profile(&trace);
        prop_assert_eq!(profile.calls, program.shown_calls);
        prop_assert!((profile.critical_path.seconds - profile.seconds).abs() < 1e-4, "{:?}", (profile.critical_path.seconds, profile.seconds));
        prop_assert!(profile.waited.total() <= profile.mpi_seconds + 1e-9);
        prop_assert_eq!(profile.notices, Vec::<String>::new());
    }

    #[test]
    fn aligned_clocks_let_no_message_arrive_early(
        seed: u64,
        clocks in prop::collection::vec((-1e10..1e10f64, -2e-4..2e-4f64, -2e4..2e4f64), 2..5),
    ) {
        let (program, folder) = (Program::new(seed, 5, 6000, 400_000), tempfile::tempdir().unwrap());
        // An offset, a drift, and a wander such as the temperature causes, but far faster.
        let mut trace = program.write(folder.path(), clocks.len(), |node, time| {
            let ((offset, drift, wander), time) = (clocks[node], time as f64);
            (time + offset + drift * time + wander * (time / 4e8).sin()) as i64
        });
        let alignment = trace.find_alignment();
        trace.align(&alignment);
        let (found, expected) = (found_messages(&trace), program.shown_messages());
        prop_assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            prop_assert!(found.3 <= found.4, "{found:?}");
            let (took, truly) = (found.4 - found.3, expected.4 - expected.3);
            prop_assert!(took.abs_diff(truly) < 50_000 + truly / 2000, "{found:?} was {expected:?}");
        }
    }
}
