//! Copies go where their originals go, and unwind as they do.

use std::ffi::{c_int, c_void};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{ptr, thread};

use mpiscope_rewriter::{self as rewriter, Treatment};

use crate::library::{Library, call};
use crate::recorder::{TREATMENTS, attach, range_of, record};

#[test]
fn results_are_the_same_in_threads_that_copy_at_once() {
    for library in Library::builds(&["g++", "clang++"], "control.cpp") {
        let all_ready = Barrier::new(3);
        let compare = || {
            all_ready.wait();
            for name in ["exceptions", "long_jumps", "switches", "virtual_calls", "library_calls", "own_symbol"] {
                let recording = record(library.symbol(name), &[40]);
                assert_eq!(recording.result, call(library.symbol(name), &[40]), "{name} from {}", library.command);
                assert_eq!(recording.uncovered, [""; 0]);
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(compare))));
    }
}

#[test]
fn backtraces_and_thread_exits_unwind_through_copies() {
    let library = Library::build("g++ -O2 -fcf-protection -fno-plt", "control.cpp");
    let (mut native, mut copied) = ([0_usize; 64], [0_usize; 64]);
    let depth = call(library.symbol("trace"), &[native.as_mut_ptr() as usize]);
    assert!(record(library.symbol("trace"), &[copied.as_mut_ptr() as usize]).result > depth);
    assert!(rewriter::copies().contains(&copied[0]));
    assert_eq!([rewriter::original(copied[0] - 1) + 1, copied[1] + 1], [native[0]; 2]);
    assert_eq!(rewriter::original(rewriter::entry(native[0]) - 1) + 1, native[0]);

    extern "C-unwind" fn body(words: *mut [usize; 2]) -> usize {
        attach();
        // SAFETY: the test waits for this thread.
        unsafe { call(rewriter::entry((*words)[0]), &[&raw mut (*words)[1] as usize]) }
    }
    let (mut words, mut thread) = ([library.symbol("exit_thread"), 0], 0);
    // SAFETY: the body takes a pointer, and has nothing to drop when the thread exits within it.
    unsafe {
        let body = std::mem::transmute::<*const (), extern "C" fn(*mut c_void) -> *mut c_void>(body as *const ());
        libc::pthread_create(&mut thread, ptr::null(), body, words.as_mut_ptr().cast());
        libc::pthread_join(thread, ptr::null_mut());
    }
    assert_eq!(words[1], 4, "each destructor has run");
}

#[test]
fn signals_may_interrupt_anything() {
    static HANDLED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handle(_signal: c_int) {
        HANDLED.fetch_add(1, Relaxed);
    }
    let library = Library::build("g++ -O2", "control.cpp");
    let (mut native, mut copied) = ([0_u64; 1024], [0_u64; 1024]);
    let result = call(library.symbol("churn"), &[native.as_mut_ptr() as usize, 100_000]);
    // SAFETY: the handler only counts, and no other test uses the signal.
    let victim = unsafe {
        libc::signal(libc::SIGPROF, handle as *const () as usize);
        libc::pthread_self()
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while HANDLED.load(Relaxed) < 500 {
                // SAFETY: that thread waits for this one.
                unsafe { libc::pthread_kill(victim, libc::SIGPROF) };
                thread::sleep(std::time::Duration::from_micros(20));
            }
        });
        assert_eq!(record(library.symbol("churn"), &[copied.as_mut_ptr() as usize, 100_000]).result, result);
    });
    assert_eq!(copied, native);
}

#[test]
fn unusual_code_is_copied_or_runs_as_it_is() {
    let library = Library::build("gcc", "unusual.s");
    let covered = ["counted_loop", "system_call", "live_across_jump", "past_a_prefix"];
    for name in covered.into_iter().chain(["own_address", "retpoline", "direction"]) {
        let mut uncovered = 0;
        for argument in [0, 1, 4] {
            let recording = record(library.symbol(name), &[argument]);
            assert_eq!(recording.result, call(library.symbol(name), &[argument]), "{name}({argument})");
            uncovered += recording.uncovered.len();
        }
        assert_eq!(uncovered, usize::from(!covered.contains(&name)), "{name}");
    }
}

#[test]
fn string_instructions_log_as_far_as_they_get() {
    let library = Library::build("gcc", "unusual.s");
    for (count, scanned) in [(0, 0), (3, 3), (50, 11)] {
        let mut bytes = Vec::from_iter((0..250_u8).map(|index| index.wrapping_sub(10)));
        let start = bytes.as_mut_ptr() as usize;
        let recording = record(library.symbol("strings"), &[start + 100, start, count]);
        assert_eq!(recording.bytes(false, &range_of(&bytes)), (0..count).chain(100..100 + scanned).collect());
        assert_eq!(recording.bytes(true, &range_of(&bytes)), (100..100 + count).collect());
    }
}

#[test]
fn treatments_hold_behind_the_plt_until_they_are_forgotten() {
    extern "C" fn store_two(to: &mut usize) {
        *to = 2;
    }
    let library = Library::build("gcc -O1 -Wl,-z,lazy", "kernels.c");
    let module = library.module("store");
    let treatments = [
        (Treatment::Redirect(store_two as *const () as usize), 2, 0),
        (Treatment::Watch(module.clone()), 1, 2),
        (Treatment::Follow(module.clone()), 1, 0),
        (Treatment::Native, 1, 0),
    ];
    attach();
    for (treatment, value, runs) in treatments {
        TREATMENTS.lock().unwrap().insert(library.symbol("store"), treatment);
        rewriter::forget(module.range.clone());
        let mut words = [0_usize; 2];
        let recording =
            record(library.symbol("store_twice"), &[&raw mut words[0] as usize, &raw mut words[1] as usize]);
        assert_eq!((words, recording.runs.len()), ([value; 2], runs));
    }
}

#[test]
fn an_unwinder_within_the_program_runs_as_it_is() {
    let library = Library::build("g++ -O2 -static-libgcc -static-libstdc++ -Wl,--exclude-libs,ALL", "control.cpp");
    let recording = record(library.symbol("exceptions"), &[5]);
    assert_eq!(recording.result, call(library.symbol("exceptions"), &[5]));
    assert_eq!(recording.uncovered, ["it is the unwinder"]);
}

#[test]
fn a_child_can_copy_whatever_other_threads_were_doing() {
    let library = Library::build("g++ -O2", "control.cpp");
    let (function, is_done) = (library.symbol("switches"), AtomicBool::new(false));
    let expected = call(function, &[20]);
    attach();
    let statuses = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                rewriter::forget(1..2);
                thread::yield_now();
            }
        });
        // SAFETY: the child only takes an entry, which needs no lock but the rewriter's and `malloc`'s.
        let statuses = [(); 10].map(|_| unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::_exit(c_int::from(!rewriter::copies().contains(&rewriter::entry(function))));
            }
            libc::waitpid(child, &mut status, 0);
            status
        });
        is_done.store(true, Relaxed);
        statuses
    });
    assert_eq!((statuses, record(function, &[20]).result), ([0; 10], expected));
}
