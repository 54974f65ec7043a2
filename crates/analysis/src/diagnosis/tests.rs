//! States that are slow or hard to bring about in a real job.

use std::sync::Arc;

use model::Job;
use record::{Call, Ending, INVALID, Place, Thread, Wait};

use super::*;

const STALL: Duration = Duration::from_secs(30);
const SIGSEGV: i32 = 11;
const SIGTERM: i32 = 15;

/// Three ranks that have just made progress, each then changed by `change`.
fn diagnose(occasion: Occasion, change: impl Fn(Rank, &mut Process)) -> Option<Diagnosis> {
    let process = |rank| {
        let mut process = Process::default();
        process.identity.world = Some(Place { rank, size: 3 });
        process.recording.phase = Phase::Running;
        process.recording.threads.push(Thread::default());
        process.watch.age = 2 * STALL;
        change(rank, &mut process);
        Arc::new(process)
    };
    let job = Job::group((0..3).map(process)).remove(0);
    Examination::new(&Model::new(&job), Evidence::Snapshot, occasion, STALL).diagnose()
}

fn stand_still(process: &mut Process, wait: Wait) {
    process.recording.threads[0].wait = wait;
    (process.watch.unchanged_for, process.watch.no_progress_for) = (STALL, STALL);
}

/// Without a signal, it leaves no word.
fn end(process: &mut Process, at: u64, signal: Option<i32>) {
    process.watch.life = Life::Gone { at };
    let cause = |number| record::Cause::Signal { number, from_outside: number == SIGTERM };
    process.ending = signal.map(|number| Ending { cause: cause(number), at, stacks: Default::default() });
}

fn first_to_fail(change: impl Fn(Rank, &mut Process)) -> Vec<Rank> {
    let found = diagnose(Occasion::Ended, change).unwrap();
    assert!(matches!(found.cause, Cause::Failure(_)));
    found.core
}

#[test]
fn a_crash_comes_before_a_kill_by_another_nodes_clock() {
    let on_nodes = |hosts: [&str; 3]| {
        first_to_fail(|rank, process| {
            process.identity.host = hosts[rank as usize].into();
            end(process, 1 + u64::from(rank), Some(if rank == 2 { SIGSEGV } else { SIGTERM }));
        })
    };
    assert_eq!(on_nodes(["a", "a", "b"]), [2]);
    assert_eq!(on_nodes(["a", "a", "a"]), [0]);
}

#[test]
fn a_rejected_call_comes_first_though_its_rank_goes_last() {
    let first = first_to_fail(|rank, process| {
        process.recording.threads[0].wait = Wait::All;
        process.recording.history.push(Call { peer: if rank == 2 { INVALID } else { 0 }, ..Call::default() });
        end(process, 1 + u64::from(rank), None);
    });
    assert_eq!(first, [2]);
}

#[test]
fn the_one_rank_that_got_no_signal_comes_first() {
    assert_eq!(first_to_fail(|rank, process| end(process, 1 + u64::from(rank), (rank != 2).then_some(SIGTERM))), [2]);
}

#[test]
fn a_silent_node_is_a_hang_only_if_others_are_seen_to_wait() {
    for (wait, trouble) in [(Wait::Finalize, Trouble::Hung), (Wait::Outside, Trouble::Slowed)] {
        let found = diagnose(Occasion::Live, |rank, process| {
            stand_still(process, wait);
            process.watch.life = if rank == 1 { Life::Silent } else { Life::Alive };
        });
        let found = found.unwrap();
        assert!(matches!(found.cause, Cause::Silent));
        assert_eq!((found.core, found.trouble), (vec![1], trouble));
    }
}

#[test]
fn a_crowded_job_crawls_only_if_it_spins_and_is_never_ended() {
    let crowded = |yields, share_in_mpi| {
        diagnose(Occasion::Live, |_, process| {
            (process.identity.cpus, process.identity.launch.yields) = (vec![0], yields);
            (process.watch.share_in_mpi, process.watch.share_without_core) = (share_in_mpi, 0.6);
            process.recording.progress = 1000;
        })
    };
    assert!(matches!(
        crowded(false, 0.9),
        Some(Diagnosis { cause: Cause::Surroundings, trouble: Trouble::Slowed, .. })
    ));
    assert!(crowded(true, 0.9).is_none());
    assert!(crowded(false, 0.2).is_none());
}

#[test]
fn finalize_is_timed_from_the_last_arrival() {
    let last_came = |ago| {
        diagnose(Occasion::Live, |rank, process| {
            stand_still(process, Wait::Finalize);
            process.watch.unchanged_for = if rank == 1 { ago } else { STALL };
        })
    };
    assert!(last_came(STALL / 2).is_none());
    assert!(matches!(last_came(STALL), Some(Diagnosis { cause: Cause::InFinalize, trouble: Trouble::Hung, .. })));
}
