//! The history against one that remembers every access to every byte.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use record::races::{AccessKind, Unit};

use super::*;

#[derive(Clone, Debug)]
enum Action {
    Access(AccessKind, Vec<Range<usize>>),
    /// Orders all that this thread has done before what that one will.
    Tell(usize),
    Forget(Range<usize>),
}

fn range() -> impl Strategy<Value = Range<usize>> {
    (0..4_u32, 0..PAGE, prop_oneof![8 => 1..3_usize, 1 => 1..600_usize]).prop_map(|(shift, start, grains)| {
        let start = start >> shift << shift;
        start..(start + (grains << shift)).min(PAGE)
    })
}

fn action() -> impl Strategy<Value = Action> {
    use AccessKind::*;
    let kind = prop::sample::select(vec![Read, Write]);
    prop_oneof![
        12 => (kind, prop::collection::vec(range(), 1..4)).prop_map(|(kind, ranges)| Action::Access(kind, ranges)),
        8 => (0..2_usize).prop_map(Action::Tell),
        1 => range().prop_map(Action::Forget),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 200, ..ProptestConfig::default() })]

    /// Racing accesses are left out once they are found, so that each later one is again a first race.
    #[test]
    fn every_first_race_is_found_and_every_conflict_is_real(
        actions in prop::collection::vec((0..2_usize, action()), 1..250),
    ) {
        let (mut page, mut all) = (Page::default(), vec![Vec::<Who>::new(); PAGE]);
        let (mut clocks, mut ticks) = ([Clock::EMPTY, Clock::EMPTY], [1, 1]);
        for (path, (thread, action)) in (0..).zip(actions) {
            match action {
                Action::Tell(other) => {
                    let mut told = clocks[thread].clone();
                    told.raise(thread as u16, ticks[thread]);
                    clocks[other].join(&told);
                    ticks[thread] += 1;
                }
                Action::Forget(range) => {
                    page.forget(range.clone(), None);
                    all[range].fill(Vec::new());
                }
                Action::Access(kind, ranges) => {
                    let who = Who::new(thread as u16, ticks[thread], Unit::Thread, Origin::of_call(path, kind));
                    let view = View { clock: &clocks[thread], slot: thread as u16, since: 0, quiet_since: 0, is_pristine: clocks[thread].get(1 - thread as u16) == 0 };
                    let mut bytes = Bytes::solid(ranges[0].clone());
                    ranges.iter().for_each(|range| _ = bytes.insert(range.start, range.len()));
                    let touched: Vec<usize> = ranges.into_iter().flatten().collect();
                    let is_enemy = |old: &Who| !old.precedes(&view) && who.conflicts_with(*old);
                    let races = touched.iter().any(|&byte| all[byte].iter().any(is_enemy));

                    let mut told = Vec::new();
                    page.record(bytes, &mut Visit { who, view, tell: &mut |conflict| told.push(conflict) }, &|_| false);
                    prop_assert_eq!(!told.is_empty(), races);
                    for Conflict { old, offset, .. } in told {
                        prop_assert!(is_enemy(&old) && touched.contains(&offset) && all[offset].contains(&old));
                    }
                    for byte in touched {
                        all[byte].push(who);
                        if races {
                            page.forget(byte..byte + 1, None);
                            all[byte].clear();
                        }
                    }
                }
            }
        }
    }
}
