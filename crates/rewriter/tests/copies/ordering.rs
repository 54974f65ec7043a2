//! Atomic operations and spinning loops are told, and not logged.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{thread, time::Duration};

use mpiscope_rewriter::{self as rewriter, Atomicity, Site, Step};

use crate::library::Library;
use crate::recorder::{ATOMICITY, record};

/// Runs a function on a word, and returns the steps and the sites that concern it.
fn on_word(
    library: &Library,
    name: &str,
    atomicity: Atomicity,
    word: &AtomicUsize,
    other: usize,
) -> (Vec<Step>, Vec<Site>) {
    ATOMICITY.set(atomicity);
    rewriter::forget(library.module(name).range);
    let recording = record(library.symbol(name), &[word.as_ptr() as usize, other]);
    let steps = recording.steps.iter().filter(|&&(_, at)| at == word.as_ptr() as usize || at == 0);
    let runs = recording.runs.iter().filter(|run| run.first == word.as_ptr() as usize);
    (steps.map(|&(step, _)| step).collect(), runs.map(|run| rewriter::site(run.site)).collect())
}

#[test]
fn steps_follow_the_instructions_and_the_source() {
    use Atomicity::*;
    use Step::*;
    for library in Library::builds(&["gcc -fopenmp", "clang -fopenmp-simd"], "atomics.c") {
        let (what, word) = (&library.command, AtomicUsize::new(0));
        let run = |name, atomicity| on_word(&library, name, atomicity, &word, word.as_ptr() as usize);
        assert_eq!(run("fetch_and_add", Plain), (vec![Release, Acquire], vec![]), "{what}");
        assert!(run("add", Unknown).0 == [Release] || what.contains("-O0"), "{what}");
        assert_eq!(run("fence", Plain).0, [Fence], "{what}");
        assert_eq!(run("pass_on", LoadsAndStores), (vec![Acquire, Release], vec![]), "{what}");
        assert_eq!(run("pass_on", Loads).0, [Acquire], "{what}");
        assert!(run("pass_on", Unknown).1.iter().all(|site| site.may_be_atomic), "{what}");
        if what.starts_with("gcc") {
            let (steps, sites) = run("reduce", RelaxedUpdate);
            assert!(steps.is_empty() && sites.len() == 1 && sites[0].is_atomic && sites[0].writes, "{what}");
        }

        for name in ["spin", "spin_and_yield"] {
            word.store(0, SeqCst);
            let (steps, sites) = thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(Duration::from_millis(20));
                    word.store(1, SeqCst);
                });
                on_word(&library, name, Unknown, &word, 1)
            });
            assert!(
                matches!(steps[..], [Poll] | [Poll, Poll]) && sites.is_empty(),
                "{name} from {what}: {steps:?} {sites:?}"
            );
        }
        for (name, value) in [("reload_bound", 9), ("chase", 0)] {
            word.store(value, SeqCst);
            let (steps, sites) = run(name, Unknown);
            assert!(steps.is_empty() && !sites.is_empty(), "{name} from {what}");
        }
    }
}
