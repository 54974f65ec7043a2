//! Programs made from one global order of transfers, which any library can complete.

use mpiscope_model::replay::Kind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use record::log::*;
use record::{ANY_SOURCE, ANY_TAG};

use crate::logs::*;

const RANKS: usize = 4;

#[derive(Clone, Debug)]
enum Event {
    Barrier,
    /// A nonblocking side is completed at the next barrier.
    Transfer {
        source: usize,
        hop: usize,
        tag: i32,
        blocks: [bool; 2],
        wild: [bool; 2],
    },
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let transfer =
        (0..RANKS, 1..RANKS, 0..3, any::<[bool; 2]>(), [prop::bool::weighted(0.3), prop::bool::weighted(0.3)])
            .prop_map(|(source, hop, tag, blocks, wild)| Event::Transfer { source, hop, tag, blocks, wild });
    prop::collection::vec(prop_oneof![1 => Just(Event::Barrier), 6 => transfer], 1..30)
}

/// The transfer with the index `faulty` is received as another type.
fn logs(events: &[Event], faulty: Option<usize>) -> Vec<Vec<Action>> {
    let (mut logs, mut waits) = (vec![Vec::new(); RANKS], vec![Vec::new(); RANKS]);
    for (index, event) in events.iter().chain([&Event::Barrier]).enumerate() {
        let &Event::Transfer { source, hop, tag, blocks, wild } = event else {
            logs.iter_mut()
                .zip(&mut waits)
                .for_each(|(log, waits)| log.extend(waits.drain(..).rev().chain([barrier()])));
            continue;
        };
        let (destination, size) = ((source + hop) % RANKS, index as u64 + 1);
        let request = waits[source].len() as Request;
        logs[source].push(send(destination as i32, tag, Mode::Standard, data(INTS, size), request));
        let later = if blocks[0] { &mut logs } else { &mut waits };
        later[source].push(wait(request));

        let (request, pattern) =
            (waits[destination].len() as Request, if faulty == Some(index) { REALS } else { INTS });
        let (peer, asked) = (if wild[0] { ANY_SOURCE } else { source as i32 }, if wild[1] { ANY_TAG } else { tag });
        logs[destination].push(receive(peer, asked, data(pattern, size), request));
        let completion = if wild.contains(&true) { took(request, source as i32, tag, false) } else { wait(request) };
        let later = if blocks[1] { &mut logs } else { &mut waits };
        later[destination].push(completion);
    }
    logs
}

fn faults(logs: &[Vec<Action>], per_chunk: usize) -> Vec<Kind> {
    let replay = replay(logs, per_chunk);
    let (taken, skipped) = replay.steps();
    assert_eq!(taken + skipped, logs.iter().map(|log| log.len() as u64 + 3).sum::<u64>());
    replay.breaches.iter().map(|breach| breach.kind.clone()).filter(|kind| !matches!(kind, Kind::Race(_))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn correct_programs_are_not_accused(events in events(), per_chunk in 1..40usize) {
        prop_assert_eq!(faults(&logs(&events, None), per_chunk), []);
    }

    #[test]
    fn a_seeded_mismatch_is_found_after_any_loop(events in events(), pick: prop::sample::Index, times in 0..40usize) {
        let faulty = pick.index(events.len());
        prop_assume!(matches!(events[faulty], Event::Transfer { .. }));
        let looped = |(clean, last): (Vec<Action>, Vec<Action>)| [vec![clean; times].concat(), last].concat();
        let logs: Vec<_> = logs(&events, None).into_iter().zip(logs(&events, Some(faulty))).map(looped).collect();
        prop_assert!(matches!(faults(&logs, 500)[..], [Kind::Message(_)]));
    }

    #[test]
    fn any_mix_of_steps_is_replayed_to_its_end(events in events(), lost in prop::collection::vec(any::<prop::sample::Index>(), RANKS)) {
        let mut logs = logs(&events, None);
        logs.iter_mut().zip(lost).for_each(|(log, lost)| drop(log.remove(lost.index(log.len()))));
        faults(&logs, 7);
    }
}
