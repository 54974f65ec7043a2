//! Planted delays, to the nanosecond.

use mpiscope_timeline::synthetic::{Script, Synthetic, collective, operation};
use mpiscope_timeline::{CallKind, Code, Outcome, PathFinder, Role, Step, Time, Trace, WaitKind, profile};
use record::trace::Departure;
use record::{NO_PEER, Needs};

use crate::*;

const MS: Time = 1_000_000;

fn trace(ranks: u32, calls: impl Fn(i32, &mut Script)) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Synthetic::create(folder.path(), ranks, &FUNCTIONS).unwrap();
    for rank in 0..ranks {
        let script = |script: &mut Script| {
            script.call(INIT, 0, MS, |_| {});
            calls(rank as i32, script);
        };
        run.add_rank(rank, 0, &|time| time as i64, script).unwrap();
    }
    run.finish().unwrap()
}

/// Each wait's kind, lane and milliseconds, and its main cause.
fn waits(trace: &Trace) -> Vec<(WaitKind, u32, Time, u32, Code)> {
    let row = |(wait, charges): &(Wait, Vec<Charge>)| {
        (wait.kind, wait.waiter.lane, wait.lost / MS, charges[0].rank, charges[0].code)
    };
    let mut waits: Vec<_> = hear(trace).waits.iter().map(row).collect();
    waits.sort_by_key(|wait| wait.1);
    waits
}

/// The trace's first site is the unknown one.
fn before(site: u16) -> Code {
    Code::Before(u32::from(site) + 1)
}

#[test]
fn a_delay_is_followed_along_a_chain_and_makes_the_critical_path() {
    let trace = trace(3, |rank, script| {
        let received = 101 * MS + 1000 * rank as Time;
        if rank > 0 {
            script.call(RECV, MS, received, |pen| pen.operation(operation(Role::Receive, rank - 1, 0, 8)));
        }
        if rank < 2 {
            script.call(SEND, received, received + 100, |pen| pen.operation(operation(Role::Send, rank + 1, 0, 8)));
        }
        script.call(FINALIZE, received + 200, 200 * MS, |_| {});
    });
    assert_eq!(waits(&trace), [1, 2].map(|lane| (WaitKind::LateSender, lane, 100, 0, before(SEND))));
    let mut finder = PathFinder::new(&trace);
    hear(&trace).waits.iter().for_each(|(wait, _)| finder.add(wait));
    let steps = [(0, MS, 101 * MS), (1, 101 * MS, 101 * MS + 1000), (2, 101 * MS + 1000, 101 * MS + 2200)];
    assert_eq!(finder.path(&trace), steps.map(|(lane, begin, end)| Step { lane, begin, end }));
    let profile = profile(&trace);
    assert_eq!((profile.critical_path.seconds, profile.critical_path.parts[0].seconds), (profile.seconds, 0.1));
    assert_eq!(
        profile.advice[0].problem,
        "rank 0 is slow between synthetic.c:1 and MPI_Send at synthetic.c:2 in main: others wait 200 ms (67%)"
    );
}

#[test]
fn work_that_all_share_is_not_blamed_for_an_earlier_delay() {
    let trace = trace(3, |rank, script| {
        let posted = if rank == 1 { 31 * MS } else { MS };
        script.call(IRECV, posted, posted, |_| {});
        script
            .call(ALLREDUCE, posted + 500 * MS, 532 * MS, |pen| pen.operation(collective(Needs::Everyone, NO_PEER, 8)));
    });
    assert_eq!(waits(&trace), [0, 2].map(|lane| (WaitKind::Collective, lane, 30, 1, before(IRECV))));
}

#[test]
fn a_broadcast_waits_for_its_root_and_not_for_a_later_bystander() {
    let trace = trace(3, |rank, script| {
        let (needs, begin) = [(Needs::Nobody, 41 * MS), (Needs::Root, MS), (Needs::Root, 41 * MS + 500)][rank as usize];
        script.call(ALLREDUCE, begin, 41 * MS + 1000, |pen| pen.operation(collective(needs, 0, 8)));
    });
    assert_eq!(waits(&trace), [(WaitKind::Collective, 1, 40, 0, before(ALLREDUCE))]);
}

#[test]
fn only_a_send_that_outlasts_its_receives_posting_has_waited() {
    let trace = trace(2, |rank, script| {
        for (tag, sent, returned) in [(0, MS, 2 * MS), (1, 10 * MS, 31 * MS)] {
            match rank {
                0 => script.call(SEND, sent, returned, |pen| pen.operation(operation(Role::Send, 1, tag, 8))),
                _ => {
                    let posted = [5 * MS, 30 * MS][tag as usize];
                    script.call(RECV, posted, posted + MS, |pen| pen.operation(operation(Role::Receive, 0, tag, 8)));
                }
            }
        }
    });
    assert_eq!(waits(&trace), [(WaitKind::LateReceiver, 0, 20, 1, before(RECV))]);
}

#[test]
fn spinning_is_waiting_and_computing_between_polls_is_not() {
    for (gap, lost) in [(100, 10), (9000, 1)] {
        let trace = trace(2, |rank, script| {
            if rank == 0 {
                return script
                    .call(SEND, 11 * MS + 20_000, 12 * MS, |pen| pen.operation(operation(Role::Send, 1, 0, 8)));
            }
            script.call(IRECV, MS, MS, |pen| {
                pen.operation(operation(Role::Receive, 0, 0, 8));
                pen.keep(1);
            });
            for begin in (MS..11 * MS + 30_000).step_by(1000 + gap) {
                script.call_as(0, TEST, begin, Some((begin + 1000, Departure::PolledInVain)), |_| {});
            }
            script.call(TEST, 11 * MS + 32_000, 11 * MS + 33_000, |pen| pen.end(1, Outcome::Done));
        });
        assert_eq!(waits(&trace), [(WaitKind::LateSender, 1, lost, 0, before(SEND))]);
        let mut kinds = Vec::new();
        trace.for_each_call(1, 0..1, |call, _| kinds.push(call.kind));
        assert_eq!(kinds, [CallKind::Plain, CallKind::Plain, CallKind::Polls, CallKind::Plain]);
    }
}

#[test]
fn a_call_with_more_notes_than_a_page_holds_stays_whole() {
    let trace = trace(1, |_, script| {
        for (site, role, first) in [(IRECV, Role::Receive, 1), (ISEND, Role::Send, 10_001)] {
            script.call(site, MS, MS, |pen| {
                for index in 0..10_000 {
                    pen.operation(operation(role, 0, index.into(), index.into()));
                    pen.keep(first + index);
                }
            });
        }
        script.call(WAIT, MS, 2 * MS, |pen| (1..=20_000).for_each(|request| pen.end(request, Outcome::Done)));
    });
    let messages = hear(&trace).messages;
    assert_eq!(messages.len(), 10_000);
    assert!(messages.iter().all(|message| message.bytes == message.tag as u64 && message.received.time == 2 * MS));
}

#[test]
fn cancelled_receives_take_no_message_from_those_that_follow() {
    for cancelled in [vec![1], vec![2], vec![1, 2], vec![3, 1, 2]] {
        let kept: Vec<u16> = (1..=3).filter(|request| !cancelled.contains(request)).collect();
        let trace = trace(2, |rank, script| {
            let mut times = (2..).map(|step| step * MS);
            let mut call = |site, notes: &dyn Fn(&mut record::trace::Pen)| {
                let time = times.next().unwrap() + if rank == 0 { 20 * MS } else { 0 };
                script.call(site, time, time, notes);
            };
            if rank == 0 {
                return (0..3).for_each(|size| call(SEND, &|pen| pen.operation(operation(Role::Send, 1, 0, size))));
            }
            let receive = operation(Role::Receive, 0, 0, 8);
            for request in 1..=3 {
                call(IRECV, &|pen| {
                    pen.operation(receive);
                    pen.keep(request);
                });
            }
            cancelled.iter().for_each(|&request| call(WAIT, &|pen| pen.end(request, Outcome::Cancelled)));
            (0..30).for_each(|_| call(TEST, &|_| {}));
            kept.iter().for_each(|&request| call(WAIT, &|pen| pen.end(request, Outcome::Done)));
            cancelled.iter().for_each(|_| call(RECV, &|pen| pen.operation(receive)));
        });
        let sizes: Vec<u64> = hear(&trace).messages.iter().map(|message| message.bytes).collect();
        assert_eq!(sizes, [0, 1, 2], "{cancelled:?}");
    }
}

#[test]
fn a_probe_waits_in_place_of_its_receive() {
    let trace = trace(2, |rank, script| {
        if rank == 0 {
            return script.call(SEND, 9 * MS, 10 * MS, |pen| pen.operation(operation(Role::Send, 1, 0, 8)));
        }
        script.call(TEST, MS, 10 * MS, |pen| pen.operation(operation(Role::Probe, 0, 0, 0)));
        script.call(RECV, 10 * MS, 11 * MS, |pen| pen.operation(operation(Role::Receive, 0, 0, 8)));
    });
    assert!(waits(&trace).contains(&(WaitKind::LateSender, 1, 8, 0, before(SEND))), "{:?}", waits(&trace));
}

#[test]
fn a_delay_is_found_behind_any_number_of_later_calls() {
    for later in [200, 50_000] {
        let trace = trace(2, |rank, script| {
            let resumed = if rank == 1 { 901 * MS } else { MS };
            script.call(IRECV, resumed, resumed, |_| {});
            (1..=later).for_each(|step| script.call(TEST, resumed + step * 5000, resumed + step * 5000, |_| {}));
            let (begin, end) = (resumed + later * 5000, 1500 * MS);
            script.call(ALLREDUCE, begin, end, |pen| pen.operation(collective(Needs::Everyone, NO_PEER, 8)));
        });
        assert_eq!(waits(&trace), [(WaitKind::Collective, 0, 900, 1, before(IRECV))]);
        assert!(hear(&trace).waits[0].1[0].lost > 850 * MS);
    }
}

#[test]
fn a_send_that_stands_still_until_its_receiver_waits_is_that_ranks_doing() {
    let trace = trace(2, |rank, script| {
        if rank == 0 {
            return script.call(SEND, 2 * MS, 103 * MS, |pen| pen.operation(operation(Role::Send, 1, 0, 8)));
        }
        script.call(IRECV, MS, MS, |pen| {
            pen.operation(operation(Role::Receive, 0, 0, 8));
            pen.keep(1);
        });
        script.call(WAIT, 102 * MS, 103 * MS, |pen| pen.end(1, Outcome::Done));
    });
    assert_eq!(waits(&trace), [(WaitKind::LateReceiver, 0, 100, 1, before(WAIT))]);
}
