use mpiscope_model::replay::{Clash, Kind, Risk};
use record::log::*;
use record::{ANY_SOURCE, ANY_TAG};

use crate::logs::*;

fn any(source: i32, tag: i32, unseen: bool) -> [Action; 2] {
    [receive(ANY_SOURCE, tag, data(INTS, 1), 0), took(0, source, tag, unseen)]
}

#[test]
fn sends_that_only_buffering_lets_pass() {
    assert_eq!(found(&[vec![to(1, 0), from(1, 0)], vec![to(0, 0), from(0, 0)]]), [(Kind::Hazard, true)]);
    assert_eq!(found(&[vec![to(1, 0), barrier()], vec![barrier(), from(0, 0)]]), [(Kind::Hazard, true)]);
    assert_eq!(found(&[vec![to(1, 1), to(1, 2)], vec![from(0, 2), from(0, 1)]]), [(Kind::Hazard, true)]);
    let buffered = |peer| send(peer, 0, Mode::Buffered, data(INTS, 1), BLOCKING);
    assert_eq!(found(&[vec![buffered(1), from(1, 0)], vec![buffered(0), from(0, 0)]]), []);
}

#[test]
fn a_posted_wildcard_frees_a_send_long_before_its_outcome_is_known() {
    let rank =
        |peer| vec![receive(ANY_SOURCE, ANY_TAG, data(INTS, 1), 0), to(peer, 3), barrier(), took(0, peer, 3, false)];
    assert_eq!(found(&[rank(1), rank(0)]), []);
}

#[test]
fn a_tested_send_and_a_second_thread_excuse_a_cycle() {
    let tested = Action::Complete { request: 0, outcome: Outcome::Done, chosen: true };
    let first = vec![send(1, 0, Mode::Standard, data(INTS, 1), 0), tested, from(1, 0)];
    assert_eq!(found(&[first, vec![to(0, 0), from(0, 0)]]), []);
    let threaded = vec![Action::Threaded, to(1, 0), from(1, 0)];
    assert_eq!(found(&[threaded, vec![to(0, 0), from(0, 0)]]), []);
}

#[test]
fn signatures_of_messages() {
    let pair =
        |sent, room| found(&[vec![send(1, 0, Mode::Standard, sent, BLOCKING)], vec![receive(0, 0, room, BLOCKING)]]);
    assert_eq!(pair(data(INTS, 2), data(INTS, 3)), []);
    assert_eq!(pair(data(INTS, 3), data(INTS, 2)), [(Kind::Message(Clash::Sizes { sent: 12, expected: 8 }), true)]);
    assert!(matches!(pair(data(INTS, 1), data(REALS, 1))[..], [(Kind::Message(Clash::Types { .. }), true)]));
}

#[test]
fn a_truncation_that_the_program_survives_is_no_error() {
    let receiver = vec![receive(0, 0, data(INTS, 0), BLOCKING), Action::Doubt { scope: WORLD }];
    assert_eq!(found(&[vec![to(1, 0)], receiver]), [(Kind::Message(Clash::Sizes { sent: 4, expected: 0 }), false)]);
}

#[test]
fn collectives_that_disagree() {
    let bcast = |root, count| collective(WORLD, "MPI_Bcast", root, data(INTS, count));
    assert_eq!(found(&[vec![bcast(0, 1), barrier()], vec![barrier(), bcast(0, 1)]]), [(Kind::Procedures, true)]);
    assert_eq!(found(&[vec![bcast(0, 1)], vec![bcast(1, 1)]]), [(Kind::Roots, true)]);
    assert!(matches!(found(&[vec![bcast(0, 1)], vec![bcast(0, 2)]])[..], [(Kind::Amounts { .. }, true)]));
    assert_eq!(found(&[vec![bcast(0, 1)], vec![]]), [(Kind::Absence, true)]);
}

#[test]
fn a_ready_send_needs_word_that_its_receive_is_posted() {
    let (ready, posted) = (send(1, 0, Mode::Ready, data(INTS, 1), BLOCKING), receive(0, 0, data(INTS, 1), 0));
    assert_eq!(found(&[vec![barrier(), ready.clone()], vec![posted.clone(), barrier(), wait(0)]]), []);
    assert_eq!(found(&[vec![barrier(), ready], vec![barrier(), posted, wait(0)]]), [(Kind::EarlyReadySend, false)]);
}

#[test]
fn races_matter_only_where_the_other_match_would() {
    let with_workers = |master: Vec<Action>| found(&[master, vec![to(0, 0)], vec![to(0, 0)]]);
    assert_eq!(with_workers([any(2, 0, false), any(1, 0, false)].concat()), []);
    assert_eq!(with_workers([any(2, 0, true), any(1, 0, true)].concat()), [(Kind::Race(Risk::UnknownSender), false)]);
    assert_eq!(with_workers([&any(2, 0, false)[..], &[from(1, 0)]].concat()), [(Kind::Race(Risk::Deadlock), false)]);
    let in_turn = [&any(1, 0, true)[..], &[barrier()], &any(2, 0, true)].concat();
    assert_eq!(found(&[in_turn, vec![to(0, 0), barrier()], vec![barrier(), to(0, 0)]]), []);
}

#[test]
fn a_receive_after_a_wildcard_probe_stands_for_it() {
    let probe = |source| {
        let (envelope, found) =
            (Envelope { scope: WORLD, peer: ANY_SOURCE, tag: 0 }, Found { source, tag: 0, unseen: false });
        [Action::Probe { envelope, found, polled: false }, from(source, 0)]
    };
    assert_eq!(found(&[[probe(2), probe(1)].concat(), vec![to(0, 0)], vec![to(0, 0)]]), []);
}

#[test]
fn a_cancelled_receive_takes_nothing() {
    let cancelled = Action::Complete { request: 0, outcome: Outcome::Cancelled, chosen: false };
    let second = vec![receive(0, 0, data(REALS, 1), 0), cancelled, barrier(), from(0, 0)];
    assert_eq!(found(&[vec![barrier(), to(1, 0)], second]), []);
}

#[test]
fn accesses_to_a_window() {
    let access = |effect, epoch, displacement| {
        let (bounds, blocks) = ((0, 8), vec![(0, 8)]);
        Action::Access(Box::new(Access {
            scope: WINDOW,
            target: 2,
            effect,
            epoch,
            displacement,
            bounds,
            blocks,
            fetches: false,
        }))
    };
    let put = |displacement| access(Effect::Write, Epoch::Active, displacement);
    let flush = || Action::Flush { scope: WINDOW, target: ANY_SOURCE, locally: false };
    let both = |first: Action, second: Action| found(&[vec![first, flush()], vec![second, flush()], vec![]]);
    assert_eq!(both(put(0), put(2)), []);
    assert_eq!(both(put(0), put(1)), [(Kind::Conflict { owner: 2, range: 4..8 }, true)]);
    assert!(matches!(both(put(0), put(9))[..], [(Kind::OutOfWindow { owner: 2, bytes: 40, .. }, true)]));
    let locked = access(Effect::Write, Epoch::ExclusiveLock, 0);
    assert_eq!(both(locked.clone(), locked), []);
    let sum = access(Effect::Accumulate { operation: 5, pattern: INTS }, Epoch::Active, 0);
    assert_eq!(both(sum.clone(), sum), []);
    assert_eq!(found(&[vec![put(0), flush(), to(1, 0)], vec![from(0, 0), put(0), flush()], vec![]]), []);
}

#[test]
fn a_long_loop_is_passed_over_and_what_follows_is_still_checked() {
    let body = |peer| [receive(peer, 0, data(INTS, 1), 0), to(peer, 0), wait(0), barrier()];
    let rank = |peer, last| body(peer).iter().cycle().take(100_000).cloned().chain([last]).collect();
    let replay =
        replay(&[rank(1, send(1, 0, Mode::Standard, data(INTS, 2), BLOCKING)), rank(0, from(0, 0))], usize::MAX);
    let (taken, skipped) = replay.steps();
    assert!(taken < 5000 && taken + skipped == 2 * 100_004, "{taken} and {skipped}");
    assert!(matches!(replay.breaches[0].kind, Kind::Message(Clash::Sizes { .. })));
}
