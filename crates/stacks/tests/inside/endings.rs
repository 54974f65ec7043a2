use std::os::unix::process::ExitStatusExt;

use libc::{SIGABRT, SIGSEGV, SIGTERM};
use record::{Cause, Ending};

use crate::support::{Program, own_functions, thread};

fn program() -> Program {
    Program::c("endings.c", "-O0")
}

/// Also requires that it ends just as it does unobserved.
fn ending_of(program: &Program, handler: &str, way: &str) -> Option<Ending> {
    let ended = program.start(&[handler, way]).finish();
    assert_eq!((ended.status, ended.output), program.unobserved(&[handler, way]), "{handler} {way}");
    ended.ending
}

fn summary(ending: Option<Ending>) -> (Cause, String) {
    let Ending { cause, stacks, at } = ending.unwrap();
    assert_ne!(at, 0);
    (cause, stacks.threads.first().map(|thread| own_functions(&stacks, thread)).unwrap_or_default())
}

fn own(number: i32, functions: &str) -> (Cause, String) {
    (Cause::Signal { number, from_outside: false }, functions.to_owned())
}

#[test]
fn a_crash_stays_the_cause_whatever_its_handler_does() {
    let program = program();
    for handler in ["none", "raises", "once", "aborts", "exits"] {
        let ending = ending_of(&program, handler, "fault");
        assert_eq!(ending.as_ref().unwrap().stacks.threads[1].name, "other");
        assert_eq!(summary(ending), own(SIGSEGV, "fault main"), "{handler}");
    }
}

#[test]
fn crashes_that_leave_little_to_work_with() {
    let program = program();
    assert_eq!(summary(ending_of(&program, "none", "null")), own(SIGSEGV, "call_null main"));
    assert_eq!(summary(ending_of(&program, "none", "heap")), own(SIGABRT, "free_twice main"));
    assert_eq!(summary(ending_of(&program, "none", "overflow")), own(SIGSEGV, &["overflow"; 128].join(" ")));
    let both = summary(ending_of(&program, "none", "both"));
    assert!([own(SIGSEGV, "fault main"), own(SIGSEGV, "fault fault_too")].contains(&both), "{both:?}");
}

#[test]
fn a_fault_that_is_survived_is_no_ending() {
    let program = program();
    for handler in ["repairs", "jumps"] {
        assert_eq!(ending_of(&program, handler, "survive"), None, "{handler}");
        assert_eq!(summary(ending_of(&program, handler, "survive-exit")).0, Cause::Exit { status: 253 });
        assert_eq!(summary(ending_of(&program, handler, "survive-fault")), own(SIGSEGV, "fault main"));
    }
}

#[test]
fn exit_has_a_stack_unless_even_a_destructor_finalizes() {
    let program = program();
    let exit = Cause::Exit { status: 253 };
    assert_eq!(summary(ending_of(&program, "none", "exit")), (exit, "leave main".to_owned()));
    assert_eq!(summary(ending_of(&program, "none", "late")), (exit, String::new()));
}

#[test]
fn children_and_handled_requests_leave_no_ending() {
    let program = program();
    assert_eq!(ending_of(&program, "none", "children"), None);
    assert_eq!(ending_of(&program, "none", "checkpoint"), None);
}

#[test]
fn a_request_to_end_records_every_thread_and_then_kills() {
    let program = program();
    let running = program.start(&["none", "wait"]).ready();
    running.look_until(|stacks| stacks.threads.iter().all(|thread| thread.state == record::ThreadState::Sleeping));
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(running.child.id() as i32, SIGTERM) };
    let ended = running.finish();
    assert_eq!(ended.status.signal(), Some(SIGTERM));
    let Ending { cause, stacks, .. } = ended.ending.unwrap();
    assert_eq!(cause, Cause::Signal { number: SIGTERM, from_outside: true });
    assert_eq!(["program", "other"].map(|name| own_functions(&stacks, thread(&stacks, name))), ["main", "idle"]);
}
