//! Runs the crate inside C and Python programs, and watches them through the mailbox.

mod endings;
mod looks;
mod modules;
mod python;
mod support;

use support::Program;

#[test]
fn checks_that_hold_prove_the_call_path() {
    for flags in ["-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-O2 -no-pie"] {
        let ended = Program::c("paths.c", flags).start(&[]).finish();
        assert!(ended.status.success(), "{flags}: {}", ended.status);
    }
}
