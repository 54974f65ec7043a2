//! The log has exactly the bytes that are accessed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpiscope_rewriter::{self as rewriter, Lane};

use crate::library::{Library, call};
use crate::recorder::{self, LANE, bytes_of, range_of, record};

const HALF: usize = 4096;

fn order(index: usize) -> usize {
    index * index * 31 % HALF
}

/// The elements that it reads in the lower half, and those that it writes in the upper.
fn expected(kernel: &str, n: usize, step: usize) -> (Vec<usize>, Vec<usize>) {
    let both = |elements: Vec<usize>| (elements.clone(), elements);
    match kernel {
        "copy" | "backwards" => both((0..n).collect()),
        "stencil" => ((0..n + 2).filter(|_| n > 0).collect(), (1..=n).collect()),
        "strided" => both((0..n).map(|index| index * step).collect()),
        "conditional" => ((0..n).collect(), (0..n).filter(|index| index % 3 != 0).collect()),
        "search" => ((0..=n).collect(), (0..n).collect()),
        "indirect" => ((0..n).map(order).collect(), (0..n).collect()),
        _ => both((0..3).flat_map(|row| row * 1200..row * 1200 + n).collect()),
    }
}

fn check_kernel(library: &Library, kernel: &str) {
    let indices = Vec::from_iter((0..HALF).map(|index| order(index) as i32));
    for (n, step) in [(0, 1), (1, 1), (2, 0), (7, 2), (33, 1), (1100, 3)] {
        let mut native =
            Vec::from_iter((0..2 * HALF).map(|index| index as f64 * if index % 3 == 0 { -1.0 } else { 1.0 }));
        let mut copied = native.clone();
        let result = call(library.symbol(kernel), &[native.as_mut_ptr() as usize, n, step, indices.as_ptr() as usize]);
        let recording =
            record(library.symbol(kernel), &[copied.as_mut_ptr() as usize, n, step, indices.as_ptr() as usize]);
        let what = format!("{kernel}({n}, {step}) from {}", library.command);
        assert!(recording.result == result && copied == native && recording.uncovered.is_empty(), "{what}");
        let (mut read, written) = expected(kernel, n, step);
        let written = written.iter().map(|index| HALF + index);
        read.extend(written.clone().filter(|_| kernel == "rows"));
        recording.assert_exactly(&range_of(&copied), &bytes_of(read, 8), &bytes_of(written, 8), &what);
        assert!(recording.runs.len() < 100 || ["conditional", "indirect"].contains(&kernel), "{what}");
    }
}

#[test]
fn c_functions_log_what_they_access() {
    extern "C" fn pass_on(address: usize) -> usize {
        address
    }
    for library in Library::builds(&["gcc", "clang"], "kernels.c") {
        for kernel in ["copy", "backwards", "stencil", "strided", "conditional", "search", "indirect", "rows"] {
            check_kernel(&library, kernel);
        }
        let (what, counter) = (&library.command, library.symbol("counter"));
        let counted = record(library.symbol("count"), &[3]);
        assert_eq!((counted.result, counted.has_used_thread_locals), (7, false), "{what}");
        assert_eq!(counted.bytes(true, &(0..usize::MAX)), (counter..counter + 8).collect(), "{what}");
        assert_eq!([1, 2], [(); 2].map(|_| record(library.symbol("count_alone"), &[]).result), "{what}");
        assert_eq!(record(library.symbol("keep_in_frame"), &[5]).runs, [], "{what}");
        let shared = record(library.symbol("share_from_frame"), &[pass_on as *const () as usize]);
        assert_eq!(shared.bytes(true, &(shared.result..shared.result + 8)).len(), 8, "{what}");
    }
}

#[test]
fn fortran_loops_log_what_they_access() {
    for library in Library::builds(&["gfortran"], "kernels.f90") {
        check_kernel(&library, "strided");
    }
}

#[test]
fn runs_have_their_callers_path_and_thread_locals_are_noted() {
    let library = Library::build("gcc -O1 -ftls-model=initial-exec", "kernels.c");
    let mut words = [0_usize; 8];
    let (first, second) = (&raw mut words[5] as usize, &raw mut words[0] as usize);
    LANE.with(|lane| lane.set_path(77));
    let recording = record(library.symbol("store_twice"), &[first, second]);
    let paths = Vec::from_iter(recording.runs.iter().map(|run| run.path));
    assert!(paths.len() == 2 && paths[0] != paths[1] && LANE.with(Lane::path) == 77);
    assert_eq!(Vec::from_iter(recording.paths.iter().map(|&(path, _)| path)), paths);
    let at = recording.paths[0].1;
    assert!((0..8).contains(&(at.pc - library.symbol("store"))) && at.sp % 16 == 8);
    assert!(record(library.symbol("count_alone"), &[]).has_used_thread_locals);
}

#[test]
fn another_thread_never_sees_a_torn_run() {
    let library = Library::build("gcc -O2", "kernels.c");
    let mut data = vec![0.0_f64; 2 * HALF];
    let (function, start) = (library.symbol("strided"), data.as_mut_ptr() as usize);
    let site = record(function, &[start, 5, 3]).runs[0].site;
    let is_done = AtomicBool::new(false);
    LANE.with(|lane| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    let run = lane.peek(site).filter(|run| run.first != 0);
                    assert!(run.is_none_or(|run| [0, 5].contains(&recorder::addresses(&run).count())), "{run:x?}");
                }
            });
            for turn in 0..50_000 {
                call(rewriter::entry(function), &[start, 5, [3, 7][turn % 2]]);
            }
            is_done.store(true, Relaxed);
        });
    });
}
