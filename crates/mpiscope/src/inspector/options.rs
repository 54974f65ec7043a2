//! Inspector's options: one dash or two, and a value after `=` or as the next word.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The long name, the short one, and whether it takes a value.
const KNOWN: &[(&str, &str, bool)] = &[
    ("collect", "c", true),
    ("report", "R", true),
    ("command", "C", true),
    ("export", "", false),
    ("help", "h", false),
    ("version", "V", false),
    ("result-dir", "r", true),
    ("suppression-file", "s-f", true),
    ("knob", "k", true),
    ("report-all", "", false),
    ("format", "", true),
    ("archive-name", "", true),
    ("include-sources", "", false),
    ("no-include-sources", "", false),
    // These change nothing here.
    ("quiet", "q", false),
    ("verbose", "v", false),
    ("finalize", "", false),
    ("no-auto-finalize", "", false),
    ("no-summary", "", false),
    ("return-app-exitcode", "", false),
    ("search-dir", "", true),
];

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    /// By long name.
    given: Vec<(&'static str, OsString)>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}

impl Options {
    pub fn parse(words: Vec<OsString>) -> Result<Self, String> {
        let (mut options, mut words) = (Self::default(), words.into_iter().peekable());
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")) {
            if word == "--" {
                break;
            }
            let bare = word.as_bytes().strip_prefix(b"--").unwrap_or(&word.as_bytes()[1..]);
            let mut parts = bare.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let (typed, attached) = (parts.next().filter(|typed| !typed.is_empty()), parts.next().map(OsString::from));
            let known =
                KNOWN.iter().find(|(long, short, _)| typed.is_some_and(|typed| typed == *long || typed == *short));
            let &(name, _, takes_value) =
                known.ok_or_else(|| format!("Inspector's `{}` has no counterpart here", word.display()))?;
            let value = match takes_value {
                true => attached.or_else(|| words.next()).ok_or_else(|| format!("-{name} needs a value"))?,
                false => OsString::new(),
            };
            options.given.push((name, value));
        }
        options.command = words.collect();
        Ok(options)
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &OsString> {
        self.given.iter().filter(move |(given, _)| *given == name).map(|(_, value)| value)
    }

    pub fn value(&self, name: &'static str) -> Option<&OsString> {
        self.all(name).last()
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.value(name).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options, String> {
        Options::parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn all_spellings_are_one_and_the_program_keeps_its_own_options() {
        let options = parse("-c ti3 -k a=b ./app -r x").unwrap();
        assert_eq!(parse("--collect=ti3 -knob=a=b -- ./app -r x").unwrap(), options);
        assert_eq!((options.value("knob").unwrap(), options.has("result-dir")), (&"a=b".into(), false));
        assert!(["-collect", "-frobnicate", "-", "-=x"].iter().all(|line| parse(line).is_err()));
    }
}
