//! Open MPI gives ranks on other nodes none of our environment. Its lists of variables clash with
//! the user's `-x`, so each rank is started through a wrapper.
//!
//! A wrapper that a node lacks fails the job. So it is bash, with a script that travels in the
//! setting itself and runs the rank unobserved if it finds nothing of mpiscope there.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use crate::places::shell_word;

/// For Open MPI 4 and 5.
const SETTINGS: [&str; 2] = ["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"];
const BASH: &str = "/bin/bash";
/// No start-up file is read.
const FLAGS: &str = "--norc -p -O expand_aliases -c";
/// An alias is the one way to run computed text without a `$` or a child process.
const BEFORE_SCRIPT: &str = "printf\t-v\t'BASH_ALIASES[mpiscope]'\t'";
const AFTER_SCRIPT: &str = "';eval\tmpiscope mpiscope";

/// It looks for the program as Open MPI would have: in `--path`, `PATH` and the working directory.
const SCRIPT: &str = r#"mpiscope_program=$(PATH=${OMPI_exec_path:+$OMPI_exec_path:}$PATH:. type -P -- "$1")
if [[ -r ${mpiscope_probe%%:*} ]]; then
[[ $LD_PRELOAD == "$mpiscope_probe"* ]] || export LD_PRELOAD=$mpiscope_probe${LD_PRELOAD:+:$LD_PRELOAD}
elif [[ -x $mpiscope_exe ]]; then exec "$mpiscope_exe" exec -- "${mpiscope_program:-$1}" "${@:2}"; fi
exec -a "$1" -- "${mpiscope_program:-$1}" "${@:2}""#;

pub fn prepare(command: &mut Command, variables: &[(OsString, OsString)], probe: &Path, exe: &Path) {
    if !Path::new(BASH).exists() {
        return;
    }
    let ours = wrapper(variables, probe, exe);
    for setting in SETTINGS {
        let mut value = OsString::from(&ours);
        if let Some(users) = std::env::var_os(setting).as_deref().map(without_ours).filter(|users| !users.is_empty()) {
            value.extend([OsStr::new(" "), users]);
        }
        command.env(setting, value);
    }
}

/// Less the wrapper of an enclosing `mpiscope run`.
fn without_ours(setting: &OsStr) -> &OsStr {
    let rest = setting.to_str().and_then(|text| text.split_once(AFTER_SCRIPT));
    rest.map_or(setting, |(_, users)| OsStr::new(users.trim_start()))
}

/// Open MPI splits it at spaces, and on the way to another node any number of shells read it within
/// double quotes. Octal escapes come through both.
fn wrapper(variables: &[(OsString, OsString)], probe: &Path, exe: &Path) -> String {
    let assignment = |name: &OsStr, value: &OsStr| [name.as_bytes(), b"=", &shell_word(value), b";"].concat();
    let mut script = Vec::new();
    for (name, value) in variables {
        script.extend([b"export ", &assignment(name, value)[..]].concat());
    }
    script.extend(assignment("mpiscope_probe".as_ref(), probe.as_ref()));
    script.extend(assignment("mpiscope_exe".as_ref(), exe.as_ref()));
    script.extend(SCRIPT.bytes());
    let escape = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-:".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("{BASH} {FLAGS} {BEFORE_SCRIPT}{}{AFTER_SCRIPT}", script.iter().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    const ODD: &str = "/a b/é'\"$HOME`x`\\n%s!\n";

    /// What a program in the working directory prints when it is started as a daemon would start it.
    fn rank_prints(wrapper: &str, preload: &str, script: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        symlink("/bin/sh", folder.path().join("app")).unwrap();
        let mut words = wrapper.split(' ');
        let mut rank = Command::new(words.next().unwrap());
        rank.args(words).args(["app", "-c", script, "zero", "", "two words"]).current_dir(&folder);
        String::from_utf8(rank.env("LD_PRELOAD", preload).output().unwrap().stdout).unwrap()
    }

    fn through_a_shell(value: &str) -> String {
        let output = Command::new("sh").args(["-c", &format!("printf %s \"{value}\"")]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn variables_and_arguments_arrive_as_they_are() {
        let probe = tempfile::NamedTempFile::new().unwrap();
        let wrapper = wrapper(&[("MPISCOPE_RUN".into(), ODD.into())], probe.path(), "/none".as_ref());
        assert_eq!(through_a_shell(&wrapper), wrapper);
        let printed = rank_prints(&wrapper, "libm.so.6", r#"printf '%s|' "$MPISCOPE_RUN" "$LD_PRELOAD" "$@""#);
        assert_eq!(printed, format!("{ODD}|{}:libm.so.6||two words|", probe.path().display()));
    }

    #[test]
    fn a_node_without_mpiscope_runs_the_rank_untouched() {
        let wrapper = wrapper(&[], "/none.so".as_ref(), "/none".as_ref());
        let printed = rank_prints(&wrapper, "", r#"printf '%s|' "$LD_PRELOAD"; head -c 4 /proc/$$/cmdline"#);
        assert_eq!(printed, "|app\0");
    }

    #[test]
    fn the_users_own_wrapper_is_kept_and_an_enclosing_runs_is_not() {
        let enclosing = wrapper(&[], "/p.so".as_ref(), "/exe".as_ref());
        assert_eq!(without_ours(format!("{enclosing} numactl -l").as_ref()), "numactl -l");
        assert_eq!(without_ours("numactl -l".as_ref()), "numactl -l");
    }
}
