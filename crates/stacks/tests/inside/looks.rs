use std::time::Duration;

use record::ThreadState::*;

use crate::support::{Program, own_functions, thread};

#[test]
fn every_thread_has_its_state_and_its_whole_stack() {
    let expected = [
        ("program", Sleeping, "main"),
        ("computes", Running, "computes run"),
        ("allocates", Running, "allocates run"),
        ("sleeps", Sleeping, "sleeps run"),
        ("locks", Futex, "locks run"),
        ("reads", Pipe, "reads run"),
        ("receives", Network, "receives run"),
        ("polls", Network, "polls run"),
        ("flocks", FileLock, "flocks run"),
        ("reaps", ChildProcess, "reaps run"),
        ("litters", Sleeping, "amid_litter litters run"),
        ("handles", Sleeping, "in_handler handles run"),
        ("masks", Running, ""),
    ];
    for flags in ["-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-O0 -fcf-protection -fno-plt"] {
        let program = Program::c("threads.c", flags);
        let running = program.start(&[]).ready();
        let stacks = running.look_until(|stacks| {
            expected.iter().all(|&(name, state, functions)| {
                let thread = thread(stacks, name);
                let is_there = own_functions(stacks, thread).starts_with(name) && thread.complete;
                thread.state == state
                    && (state != Running || is_there || functions.is_empty() && thread.frames.is_empty())
            })
        });
        assert_eq!((stacks.threads.len(), stacks.omitted), (expected.len(), 0));
        for (name, _, functions) in expected {
            let thread = thread(&stacks, name);
            let found = (own_functions(&stacks, thread), thread.complete, thread.born_in_init);
            assert_eq!(found, (functions.to_owned(), name != "masks", name == "polls"), "{name} with {flags}");
        }
    }
}

#[test]
fn looks_shorten_no_sleep_and_leave_nothing_behind() {
    let program = Program::c("looks.c", "-O2");
    let running = program.start(&["busy"]).ready();
    for _ in 0..200 {
        running.look_until(|stacks| thread(stacks, "nap").complete);
    }
    running.look_until(|stacks| thread(stacks, "nap").state == Running && thread(stacks, "nap").complete);
    assert_eq!(std::fs::read_to_string(format!("/proc/{}/timers", running.child.id())).unwrap_or_default(), "");
    assert!(running.finish().status.success());
}

#[test]
fn a_patient_look_waits_for_a_thread_that_is_short_of_a_core() {
    let program = Program::c("looks.c", "-O0");
    let running = program.start(&["starved"]).ready();
    for _ in 0..3 {
        let stacks = running.look_patiently(Duration::from_secs(50));
        assert!(own_functions(&stacks, thread(&stacks, "starved")).ends_with("starve"));
    }
}

#[test]
fn too_many_stacks_are_cut_and_counted() {
    let program = Program::c("looks.c", "-O0");
    let running = program.start(&["crowd"]).ready();
    let stacks = running.look_until(|stacks| stacks.threads[1..].iter().all(|thread| thread.frames.len() >= 24));
    assert!(stacks.threads.len() >= 128);
    assert_eq!(stacks.threads.len() + stacks.omitted as usize, 301);
    assert!(stacks.threads[1..].iter().all(|thread| !thread.complete));
}

#[test]
fn the_observer_has_room_beside_huge_thread_locals() {
    let program = Program::c("looks.c", "-DTHREAD_LOCAL_BYTES=4000000");
    let running = program.start(&["alone"]).ready();
    running.look_until(|stacks| own_functions(stacks, &stacks.threads[0]) == "main");
}

#[test]
fn the_process_ends_with_its_last_thread() {
    let program = Program::c("looks.c", "-O2");
    let running = program.start(&["main-ends"]).ready();
    running.look_until(|stacks| stacks.threads.len() == 1 && own_functions(stacks, &stacks.threads[0]) == "last");
    assert!(running.finish().status.success());
}
