//! Where one member's collective calls leave the others', and which member it is.

use mpiscope_model::{Disagreement, Divergence, Model};
use proptest::prelude::*;

use crate::program::{Action, Procedure, Program, SMALL, WORLD, Writer};
use crate::simulator::{Library, Simulator};
use crate::snapshot::{Tables, line, scope_index, snapshot};
use crate::{Dice, config};

/// A loop over collective calls on the world, each on a line of its own.
#[derive(Clone, Debug)]
struct Loop {
    size: usize,
    body: Vec<Procedure>,
    calls: usize,
    culprit: usize,
    /// The culprit's faulty call, from 0.
    fault: usize,
}

fn loops() -> impl Strategy<Value = Loop> {
    (3..6usize, 2..5usize, 4..60usize, any::<u64>()).prop_map(|(size, length, calls, seed)| {
        let mut writer = Writer::new(size, seed);
        let mut body: Vec<Procedure> = (0..length).map(|_| writer.procedure(WORLD)).collect();
        // With one procedure throughout, the job runs on long after the fault.
        if writer.dice.one_in(2) {
            body = vec![body[0]; length];
        }
        Loop { size, body, calls, culprit: writer.dice.below(size), fault: writer.dice.below(calls - 1) }
    })
}

impl Loop {
    fn program(&self, spoil: impl Fn(Procedure) -> Option<Action>) -> Program {
        let mut writer = Writer::new(self.size, 0);
        for (rank, call) in (0..self.size).flat_map(|rank| (0..self.calls).map(move |call| (rank, call))) {
            let line = call % self.body.len();
            let right = Action::Collective { procedure: self.body[line], bytes: SMALL };
            let action = if (rank, call) == (self.culprit, self.fault) { spoil(self.body[line]) } else { Some(right) };
            action.into_iter().for_each(|action| writer.block(rank, WORLD, line, &[action]));
        }
        writer.finish()
    }

    fn ordinal(&self) -> u64 {
        self.fault as u64 + 1
    }

    fn assert_sides(&self, divergence: &Divergence) {
        let others = (0..self.size as u32).filter(|&rank| rank as usize != self.culprit);
        let mut majority = divergence.sides[0].ranks.clone();
        majority.sort_unstable();
        assert_eq!((majority, &divergence.sides[1].ranks[..]), (others.collect(), &[self.culprit as u32][..]));
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_skipped_call_is_named(case in loops(), library in Library::any(), seed: u64) {
        let program = case.program(|_| None);
        let job = snapshot(&Simulator::new(&program, library).run(&mut Dice(seed)), Tables::AMPLE);
        let model = Model::new(&job);
        let divergence = model.divergence(scope_index(&model, WORLD)).expect("a divergence");
        prop_assert_eq!(&divergence.ordinals, &(case.ordinal()..=case.ordinal()));
        case.assert_sides(&divergence);
        let lines = divergence.sides.map(|side| line(job.process(side.ranks[0]).unwrap(), side.site.unwrap()));
        prop_assert_eq!(lines, [case.fault, case.fault + 1].map(|call| call % case.body.len()));
    }

    #[test]
    fn a_skipped_call_beyond_the_history_lies_in_the_range(
        case in loops(),
        (collective_history, half, seed) in (4..12usize, 1..8usize, any::<u64>()),
    ) {
        let program = case.program(|_| None);
        let end = Simulator::new(&program, Library::STRICT).run(&mut Dice(seed));
        let job = snapshot(&end, Tables { collective_history, checkpoints: 2 * half, ..Tables::AMPLE });
        let model = Model::new(&job);
        let divergence = model.divergence(scope_index(&model, WORLD)).expect("a divergence");
        prop_assert!(divergence.ordinals.contains(&case.ordinal()), "{divergence:?}");
        case.assert_sides(&divergence);
        let side = &divergence.sides[0];
        let named = side.site.map(|site| line(job.process(side.ranks[0]).unwrap(), site));
        prop_assert_eq!(named, Some(case.fault % case.body.len()));
    }

    #[test]
    fn a_skipped_call_is_never_misplaced_while_ranks_are_far_apart(
        case in loops(),
        (collective_history, half, seed) in (4..12usize, 1..8usize, any::<u64>()),
    ) {
        let (program, mut dice) = (case.program(|_| None), Dice(seed));
        let mut simulator = Simulator::new(&program, Library::LENIENT);
        simulator.pauses.fill_with(|| dice.below(2 * case.calls));
        let job = snapshot(&simulator.run(&mut dice), Tables { collective_history, checkpoints: 2 * half, ..Tables::AMPLE });
        let model = Model::new(&job);
        if let Some(divergence) = model.divergence(scope_index(&model, WORLD)) {
            prop_assert!(divergence.ordinals.contains(&case.ordinal()), "{divergence:?}");
            prop_assert!(divergence.sides.iter().any(|side| side.ranks == [case.culprit as u32]), "{divergence:?}");
        }
    }

    #[test]
    fn a_wrong_root_beyond_the_history_lies_in_the_range(
        mut case in loops(),
        (collective_history, half, seed) in (1..12usize, 1..8usize, any::<u64>()),
    ) {
        // Enough calls follow for a checkpoint to cover it.
        (case.body, case.calls) = (vec![Procedure::Bcast(0); 2], 2 * case.calls);
        case.culprit = case.culprit.max(1);
        let program = case.program(|_| Some(Action::Collective { procedure: Procedure::Bcast(case.culprit), bytes: SMALL }));
        let end = Simulator::new(&program, Library::LENIENT).run(&mut Dice(seed));
        let job = snapshot(&end, Tables { collective_history, checkpoints: 2 * half, ..Tables::AMPLE });
        let model = Model::new(&job);
        let divergence = model.divergence(scope_index(&model, WORLD)).expect("a divergence");
        prop_assert!(divergence.ordinals.contains(&case.ordinal()), "{divergence:?}");
        prop_assert_ne!(divergence.disagreement, Disagreement::Site);
        case.assert_sides(&divergence);
    }

    #[test]
    fn a_wrong_root_or_size_is_named(mut case in loops(), is_root: bool, library in Library::any(), seed: u64) {
        let line = case.fault % case.body.len();
        case.body[line] = Procedure::Bcast(0);
        let (root, bytes, expected) = if is_root { (1, SMALL, Disagreement::Root) } else { (0, 1, Disagreement::Size) };
        let program = case.program(|_| Some(Action::Collective { procedure: Procedure::Bcast(root), bytes }));
        let job = snapshot(&Simulator::new(&program, library).run(&mut Dice(seed)), Tables::AMPLE);
        let model = Model::new(&job);
        let divergence = model.divergence(scope_index(&model, WORLD)).expect("a divergence");
        prop_assert_eq!((divergence.disagreement, &divergence.ordinals), (expected, &(case.ordinal()..=case.ordinal())));
        case.assert_sides(&divergence);
        prop_assert_eq!(divergence.sides.map(|side| (side.root, side.bytes)), [(0, SMALL), (root as i32, bytes)]);
    }
}

/// Each rank has made that many calls to `MPI_Reduce`, and the last rank's second names a wrong root.
fn staggered(progress: &[usize]) -> Option<Divergence> {
    let size = progress.len();
    let case = Loop { size, body: vec![Procedure::Reduce(0)], calls: size + 2, culprit: size - 1, fault: 1 };
    let program = case.program(|_| Some(Action::Collective { procedure: Procedure::Reduce(1), bytes: SMALL }));
    let mut simulator = Simulator::new(&program, Library::LENIENT);
    simulator.pauses = progress.to_vec();
    let job = snapshot(&simulator.run(&mut Dice(0)), Tables::AMPLE);
    let model = Model::new(&job);
    model.divergence(scope_index(&model, WORLD))
}

#[test]
fn a_majority_that_lags_hides_no_disagreement() {
    let divergence = staggered(&[1, 1, 1, 2, 2, 2]).expect("a divergence");
    assert_eq!(divergence.sides.map(|side| side.ranks), [vec![3, 4], vec![5]]);
}

#[test]
fn the_culprit_is_found_though_no_two_ranks_have_come_equally_far() {
    let divergence = staggered(&Vec::from_iter((2..32).rev())).expect("a divergence");
    assert_eq!((divergence.sides[0].ranks.len(), &divergence.sides[1].ranks[..]), (29, &[29][..]));
}
