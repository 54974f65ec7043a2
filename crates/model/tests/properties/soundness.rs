//! The model claims nothing that is untrue, at any moment of any program.

use std::collections::BTreeMap;

use mpiscope_model::{Disagreement, Matching, Model, Reading};
use proptest::prelude::*;

use crate::program::{Action, Call, Mode, Op, Program, SMALL, Style, WORLD, Writer, correct, faulty, unruly};
use crate::simulator::{Library, Simulator};
use crate::snapshot::{Tables, listed, scope_index, snapshot};
use crate::{Dice, config, stuck};

const FREE: Style = Style { wildcards: true, roles: true };

/// Returns the ranks that are blocked in the end.
fn at_every_state(
    program: &Program,
    (library, tables, seed): (Library, Tables, u64),
    mut check: impl FnMut(&Simulator, &Model, &mut Dice),
) -> Vec<usize> {
    let (mut simulator, mut dice) = (Simulator::new(program, library), Dice(seed));
    while simulator.step(&mut dice) {
        check(&simulator, &Model::new(&snapshot(&simulator, tables)), &mut dice);
    }
    simulator.blocked()
}

fn setting() -> impl Strategy<Value = (Library, Tables, u64)> {
    (Library::any(), Tables::any(), any::<u64>())
}

fn stuck_ranks_never_return(simulator: &Simulator, model: &Model, dice: &mut Dice) {
    let stuck = stuck(model, Reading::Necessary);
    for _ in 0..if stuck.is_empty() { 0 } else { 3 } {
        let end = simulator.with(Library::LENIENT).run(dice);
        for &rank in &stuck {
            assert_eq!(end.ranks[rank].returned, simulator.ranks[rank].returned, "rank {rank} went on");
        }
    }
}

fn prospects_come_true(simulator: &Simulator, model: &Model, dice: &mut Dice, tables: Tables) {
    let settled = simulator.settled(dice);
    let [strict, lenient] = [Library::STRICT, Library::LENIENT].map(|library| settled.with(library));
    for rank in 0..simulator.ranks.len() {
        for (operation, index) in (0..).zip(listed(simulator, rank)) {
            let (prospect, id) = (model.prospect(rank as u32, operation), (rank, index));
            // A call that has left the history is taken to have been the right one.
            let may_be_forgotten = matches!(simulator.get(id).op.action, Action::Collective { .. })
                && tables.collective_history < Tables::AMPLE.collective_history;
            let holds = match prospect.matching {
                Matching::Matched => strict.is_complete(id) || may_be_forgotten,
                Matching::Unmatched => !strict.is_complete(id),
                Matching::Unclear => true,
            };
            assert!(holds && !(prospect.necessary.is_some() && lenient.is_complete(id)), "{id:?}: {prospect:?}");
        }
    }
}

fn traffic_is_exact(simulator: &Simulator, model: &Model) {
    // By envelope: how many were sent, and how many of those the receiver has not seen.
    let mut expected = BTreeMap::<_, (u64, u64)>::new();
    for (rank, state) in (0..).zip(&simulator.ranks) {
        for begun in &state.begun {
            if let Action::Send { to, tag, .. } = begun.op.action {
                let counts =
                    expected.entry((to as u32, scope_index(model, begun.op.comm), rank, Some(tag))).or_default();
                counts.0 += 1;
                counts.1 += u64::from(begun.partner.is_none_or(|receive| !simulator.get(receive).seen));
            }
        }
    }
    expected.retain(|_, counts| counts.1 > 0);
    let found = model.traffic.messages.iter().map(|message| {
        let envelope = (message.destination, message.scope, message.source, message.tag);
        let sent = message.sent.or(expected.get(&envelope).map(|counts| counts.0));
        (envelope, (sent.unwrap_or(0), message.count))
    });
    assert_eq!(found.collect::<Vec<_>>(), Vec::from_iter(expected.clone()));
}

fn disagreements(simulator: &Simulator, model: &Model) -> Vec<Disagreement> {
    let divergences = (0..simulator.program.comms.len()).filter_map(|comm| model.divergence(scope_index(model, comm)));
    divergences.map(|divergence| divergence.disagreement).collect()
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn correct_programs_are_never_accused(program in correct(FREE), setting in setting()) {
        let blocked = at_every_state(&program, setting, |simulator, model, _| {
            assert_eq!(stuck(model, Reading::Necessary), []);
            assert!(disagreements(simulator, model).iter().all(|&found| found == Disagreement::Site));
        });
        prop_assert_eq!(blocked, []);
    }

    #[test]
    fn members_that_share_their_sites_never_diverge(
        program in correct(Style { roles: false, ..FREE }),
        setting in setting(),
    ) {
        at_every_state(&program, setting, |simulator, model, _| assert_eq!(disagreements(simulator, model), []));
    }

    #[test]
    fn claims_hold_in_any_program(program in prop_oneof![faulty(FREE), unruly()], setting in setting()) {
        at_every_state(&program, setting, |simulator, model, dice| {
            stuck_ranks_never_return(simulator, model, dice);
            prospects_come_true(simulator, model, dice, setting.1);
            traffic_is_exact(simulator, model);
        });
    }

    #[test]
    fn ranks_that_wait_for_a_slow_rank_are_not_stuck(
        program in correct(FREE),
        (library, tables, seed) in setting(),
    ) {
        // The model relies on every real library buffering small messages.
        let library = Library { eager_bytes: library.eager_bytes.max(1024), ..library };
        let (mut simulator, mut dice) = (Simulator::new(&program, library), Dice(seed));
        let slow = dice.below(program.calls.len());
        simulator.pauses[slow] = dice.below(program.calls[slow].len() + 1);
        let job = snapshot(&simulator.run(&mut dice), tables);
        prop_assert_eq!(stuck(&Model::new(&job), Reading::Possible), []);
    }
}

/// The wildcard receive may yet take rank 2's message, and leave rank 1's to the second receive.
#[test]
fn a_later_message_from_another_source_may_overtake() {
    let mut writer = Writer::new(3, 0);
    let send = Action::Send { to: 0, tag: 0, mode: Mode::Buffered, bytes: SMALL };
    writer.block(0, WORLD, 0, &[Action::Receive { from: Some(1), tag: Some(0) }]);
    (1..3).for_each(|rank| writer.block(rank, WORLD, 0, &[send]));
    let mut program = writer.finish();
    let wildcard = Op { comm: WORLD, line: 0, action: Action::Receive { from: None, tag: Some(0) } };
    program.calls[0].insert(0, Call::Start(wildcard, 0));

    let mut simulator = Simulator::new(&program, Library::LENIENT);
    (simulator.lost, simulator.pauses[2]) = (Some((1, 0)), 0);
    let job = snapshot(&simulator.run(&mut Dice(0)), Tables::AMPLE);
    assert_eq!(stuck(&Model::new(&job), Reading::Necessary), []);

    program.calls[2].clear();
    let job = snapshot(&Simulator::new(&program, Library::LENIENT).run(&mut Dice(0)), Tables::AMPLE);
    assert_eq!(stuck(&Model::new(&job), Reading::Necessary), [0]);
}
