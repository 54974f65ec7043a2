//! Shell completions and the man page.

use crate::support::Scratch;

#[test]
fn bash_completes_commands_flags_and_codes() {
    let scratch = Scratch::new();
    scratch.write("completions", &scratch.mpiscope(&["completions", "bash"]).expect_status(0).stdout);
    let complete = |line: &str| {
        let script = r#"source ./completions; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                        _mpiscope mpiscope "${@: -1}" "${@: -2:1}"; echo -n "${COMPREPLY[*]}""#;
        scratch.start(scratch.command("bash").args(["-c", script, "bash"]).args(line.split(' '))).finish().stdout
    };
    assert_eq!(complete("mpiscope doc"), "doctor");
    assert_eq!(complete("mpiscope age"), "");
    assert_eq!(complete("mpiscope report --format sa"), "sarif");
    assert_eq!(complete("mpiscope explain lost"), "lost-message");
}

#[test]
fn the_man_page_has_commands_flags_and_codes() {
    let page = Scratch::new().mpiscope(&["manual"]).expect_status(0).stdout.replace(r"\-", "-");
    for text in [".TH mpiscope 1", "MPISCOPE RUN", "--on-hang", "Exit status", "--source-root", "lost-message"] {
        assert!(page.contains(text), "`{text}` is not in:\n{page}");
    }
    assert!(!page.contains("MPISCOPE AGENT"));
}
