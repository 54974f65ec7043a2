//! Seeded faults are found once the job has stopped.

use std::sync::Arc;

use mpiscope_model::{Matching, Model, Reading};
use proptest::prelude::*;

use crate::program::{Action, Call, LARGE, Mode, Op, Program, Style, WORLD, Writer, correct, faulty};
use crate::simulator::{Library, Simulator};
use crate::snapshot::{Tables, line, listed, scope_index, snapshot};
use crate::{Dice, config, graph, stuck};

const DETERMINISTIC: Style = Style { wildcards: false, roles: true };

/// After some correct traffic, the first `length` ranks pass a message round. The last rank takes no part.
fn ring(length: usize, exchanges: &[u64], mode: Mode, sends_first: bool) -> Program {
    let mut writer = Writer::new(length + 1, 0);
    exchanges.iter().for_each(|&seed| writer.exchange(seed, DETERMINISTIC));
    let mut program = writer.finish();
    for rank in 0..length {
        let send = Action::Send { to: (rank + 1) % length, tag: 0, mode, bytes: LARGE };
        let receive = Action::Receive { from: Some((rank + length - 1) % length), tag: Some(0) };
        let actions = if sends_first { [send, receive] } else { [receive, send] };
        program.calls[rank].extend(actions.map(|action| Call::Blocking(vec![Op { comm: WORLD, line: 0, action }])));
    }
    program
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn a_hang_in_the_most_lenient_library_is_proven(program in faulty(DETERMINISTIC), seed: u64) {
        let end = Simulator::new(&program, Library::LENIENT).run(&mut Dice(seed));
        prop_assume!(!end.blocked().is_empty());
        prop_assert_eq!(stuck(&Model::new(&snapshot(&end, Tables::AMPLE)), Reading::Necessary), end.blocked());
    }

    #[test]
    fn any_hang_is_found_and_has_a_knot(
        program in faulty(Style { wildcards: true, roles: true }),
        (library, tables, seed) in (Library::any(), Tables::any(), any::<u64>()),
    ) {
        let end = Simulator::new(&program, library).run(&mut Dice(seed));
        prop_assume!(!end.blocked().is_empty());
        let job = snapshot(&end, tables);
        let model = Model::new(&job);
        prop_assert_eq!(stuck(&model, Reading::Possible), end.blocked());
        let graph = graph(&model, Reading::Possible);
        let knotted = graph.knots().concat();
        for rank in end.blocked() {
            prop_assert!(graph.reached_from(&[rank as u32]).iter().any(|reached| knotted.contains(reached)));
        }
    }

    #[test]
    fn a_ring_is_one_knot_while_another_rank_computes(
        length in 2..6usize,
        exchanges in prop::collection::vec(any::<u64>(), 0..8),
        mode in prop::sample::select(vec![Mode::Standard, Mode::Synchronous]),
        (sends_first, tables, seed) in (any::<bool>(), Tables::any(), any::<u64>()),
    ) {
        let program = ring(length, &exchanges, mode, sends_first);
        let mut simulator = Simulator::new(&program, Library { eager_bytes: 1024, synchronising: seed });
        simulator.pauses[length] = program.calls[length].len();
        let job = snapshot(&simulator.run(&mut Dice(seed)), tables);
        let (model, members) = (Model::new(&job), Vec::from_iter(0..length));
        prop_assert_eq!(graph(&model, Reading::Possible).knots(), [Vec::from_iter(0..length as u32)]);
        let buffering_helps = sends_first && mode == Mode::Standard;
        prop_assert_eq!(stuck(&model, Reading::Necessary), if buffering_helps { Vec::new() } else { members });
    }

    #[test]
    fn a_lost_message_leaves_its_receive_matched(
        program in correct(DETERMINISTIC),
        (library, tables, seed) in (Library::any(), Tables::any(), any::<u64>()),
    ) {
        let mut dice = Dice(seed);
        let whole = Simulator::new(&program, library).run(&mut dice);
        let ids = (0..whole.ranks.len()).flat_map(|rank| (0..whole.ranks[rank].begun.len()).map(move |index| (rank, index)));
        let sends: Vec<_> = ids.filter(|&id| matches!(whole.get(id).op.action, Action::Send { .. })).collect();
        prop_assume!(!sends.is_empty());
        let send = dice.pick(&sends);
        let (receiver, receive) = whole.get(send).partner.expect("the program is correct");
        let mut simulator = Simulator::new(&program, library);
        simulator.lost = Some(send);
        let end = simulator.run(&mut dice);
        // The receiver may hang earlier, in a probe for the message.
        let waiting = receive.min(end.ranks[receiver].begun.len() - 1);

        let job = snapshot(&end, tables);
        let model = Model::new(&job);
        let operation = listed(&end, receiver).iter().position(|&index| index == waiting).expect("it never completes");
        let prospect = model.prospect(receiver as u32, operation as u32);
        prop_assert_eq!(prospect.matching, Matching::Matched);
        let message = &model.traffic.messages[prospect.message.expect("it names the message").0 as usize];
        let Op { comm, action: Action::Send { tag, .. }, .. } = whole.get(send).op else { unreachable!() };
        prop_assert_eq!(
            (message.scope, message.source as usize, message.destination as usize, message.tag),
            (scope_index(&model, comm), send.0, receiver, Some(tag))
        );
        let is_alike = |op: &Op| op.comm == comm && matches!(op.action, Action::Send { to, tag: t, .. } if (to, t) == (receiver, tag));
        let latest = end.ranks[send.0].begun.iter().map(|begun| begun.op).rfind(is_alike).expect("it was sent");
        let named = message.site.map(|site| line(job.process(message.source).expect("known"), site));
        prop_assert!(named == Some(latest.line) || named.is_none() && tables.exact_channels < Tables::AMPLE.exact_channels);
        // It is the library's fault, so it must never count as a deadlock of the program.
        prop_assert_eq!(stuck(&model, Reading::Necessary), []);
    }
}

/// A program that uses a new tag in each step, and in the last posts no receive.
#[test]
fn an_unreceived_synchronous_send_is_proven_through_the_sketch() {
    let mut program = Writer::new(2, 0).finish();
    for tag in 0..10 {
        let op = |action| Op { comm: WORLD, line: 0, action };
        let send = op(Action::Send { to: 1, tag, mode: Mode::Synchronous, bytes: LARGE });
        program.calls[0].extend([Call::Start(send, 0), Call::WaitAll(vec![0])]);
        program.calls[1].push(Call::Blocking(vec![op(Action::Receive { from: Some(0), tag: Some(tag) })]));
    }
    program.calls[1].pop();
    let end = Simulator::new(&program, Library::LENIENT).run(&mut Dice(0));
    let job = snapshot(&end, Tables { exact_channels: 2, ..Tables::AMPLE });
    assert_eq!(stuck(&Model::new(&job), Reading::Necessary), [0]);
}

#[test]
fn a_thread_that_is_not_recorded_rules_out_a_proof() {
    let program = ring(2, &[], Mode::Standard, false);
    let mut job = snapshot(&Simulator::new(&program, Library::LENIENT).run(&mut Dice(0)), Tables::AMPLE);
    assert_eq!(stuck(&Model::new(&job), Reading::Necessary), [0, 1]);
    Arc::make_mut(job.ranks[0].as_mut().unwrap()).recording.gaps.push(record::Gap::Threads);
    assert_eq!(stuck(&Model::new(&job), Reading::Necessary), []);
}

#[test]
fn more_messages_than_the_sketch_can_name_are_counted_and_prove_nothing() {
    let count = 2 * record::sketch::CAPACITY as i32;
    let mut writer = Writer::new(2, 0);
    for tag in 0..count {
        writer.block(0, WORLD, 0, &[Action::Send { to: 1, tag, mode: Mode::Buffered, bytes: LARGE }]);
    }
    writer.block(1, WORLD, 0, &[Action::Receive { from: Some(0), tag: Some(count - 1) }]);
    let program = writer.finish();
    let (mut simulator, mut dice) = (Simulator::new(&program, Library::LENIENT), Dice(0));
    simulator.pauses[1] = 0;
    simulator = simulator.run(&mut dice);
    simulator.pauses[1] = 1;
    simulator.step(&mut dice);
    assert_eq!(simulator.blocked(), [1]);

    let job = snapshot(&simulator, Tables { exact_channels: 0, ..Tables::AMPLE });
    let model = Model::new(&job);
    assert!(model.traffic.messages.iter().any(|message| message.tag.is_none()));
    assert_eq!(model.traffic.messages.iter().map(|message| message.count).sum::<u64>(), count as u64);
    assert_eq!(stuck(&model, Reading::Necessary), []);
}
