use record::{Frame, ThreadState};

use crate::support::{PROGRAMS, Program};

#[test]
fn lines_are_read_only_where_taking_the_gil_is_safe() {
    let program = Program::python("script.py");
    let ended = program.start(&["lines"]).finish();
    let deep = format!("lines:14{}", " deep:18".repeat(7));
    let expected = ["lines:14 <module>:37", "lines:14 <module>:38", "", "lines:14 <module>:41", &deep];
    assert_eq!(ended.output.lines().collect::<Vec<_>>(), expected);
    assert!(ended.status.success(), "a thread that calls in during the shutdown must do no harm");
}

#[test]
fn a_look_has_each_threads_lines() {
    let program = Program::python("script.py");
    let running = program.start(&["threads"]).ready();
    let at = |function: &str, line| Frame::Script {
        file: format!("{PROGRAMS}/script.py"),
        function: function.to_owned(),
        line,
    };
    let stacks = running.look_until(|stacks| {
        stacks.threads[0].script == [at("wait", 32), at("<module>", 45)]
            && stacks.threads[1].script.contains(&at("compute", 22))
    });
    assert_eq!(stacks.threads.len(), 2);
    // Looks go on while the interpreter shuts down.
    let mailbox = running.mailbox;
    let finishing = std::thread::spawn(|| running.finish());
    while !finishing.is_finished() {
        mailbox.ask(std::time::Duration::ZERO);
    }
    assert!(finishing.join().unwrap().status.success());
}

#[test]
fn a_look_is_answered_while_c_code_keeps_the_gil() {
    let program = Program::python("script.py");
    let running = program.start(&["hold-gil"]).ready();
    running.look_until(|stacks| stacks.threads[0].state == ThreadState::Pipe);
    for _ in 0..3 {
        let stacks = running.look();
        assert!(stacks.threads.len() == 1 && stacks.threads[0].complete && stacks.threads[0].script.is_empty());
    }
    // The program, the observer and one scout.
    assert_eq!(std::fs::read_dir(format!("/proc/{}/task", running.child.id())).unwrap().count(), 3);
    assert!(running.finish().status.success());
}
