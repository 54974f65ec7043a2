//! `mpiscope inspector`: Intel Inspector's command lines, as mpiscope's own.

mod options;
mod results;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use self::options::Options;
use crate::{CommandLine, Usage, output};

const LINK_NAME: &str = "inspxe-cl";
const THREADING: [&str; 3] = ["ti1", "ti2", "ti3"];
const MEMORY: [&str; 3] = ["mi1", "mi2", "mi3"];

pub const HELP: &str = "\
Intel Inspector's command lines, for `mpiscope inspector` or a link to mpiscope named inspxe-cl:
  races:  -collect ti1|ti2|ti3 [-suppression-file FILE] [--] PROGRAM
  report: -report problems|summary|observations [-report-all]
  stop:   -command stop
  pack:   -export [-archive-name NAME] [-include-sources]

Each takes -r DIR, by default r@@@{at}: r000ti3, r001ti3 and so on, or the latest of these.";

/// The words for Inspector, if that is how the program was called. Clap would take `--` and `-V` for itself.
pub fn own_words() -> Option<Vec<OsString>> {
    let mut words = std::env::args_os();
    let is_link = Path::new(&words.next()?).file_name()? == LINK_NAME;
    (is_link || words.next()? == "inspector").then(|| words.collect())
}

pub fn inspector(words: Vec<OsString>) -> Result<ExitCode> {
    let options = Options::parse(words).map_err(|fault| Usage(format!("{fault}; `-help` lists the options")))?;
    if options.has("help") {
        return output::print(HELP).map(|()| ExitCode::SUCCESS);
    }
    let words = translate(&options).map_err(Usage)?;
    crate::carry_out(CommandLine::parse_from([env!("CARGO_BIN_NAME").into()].into_iter().chain(words)).command)
}

fn translate(options: &Options) -> Result<Vec<OsString>, String> {
    let actions: Vec<&str> =
        ["collect", "report", "command", "export", "version"].into_iter().filter(|name| options.has(name)).collect();
    let folder = options.value("result-dir").map_or(Path::new(results::DEFAULT), Path::new);
    let latest = || results::latest(folder).ok_or_else(|| format!("no result is named like {}", folder.display()));
    let value = |name| options.value(name).map(|value| value.to_string_lossy()).unwrap_or_default();
    let flag = |is_wanted: bool, flag: &str| is_wanted.then(|| OsString::from(flag));
    let on_result =
        |verb: &str, flags: Vec<OsString>| Ok([vec![verb.into()], flags, vec!["--".into(), latest()?.into()]].concat());
    match (actions.as_slice(), options.command.first()) {
        (["collect"], _) => collect(options, &value("collect"), folder),
        ([_], Some(word)) => Err(format!("`{}` is no option, and only -collect takes a program", word.display())),
        (["report"], _) => {
            let is_full = match &*value("report") {
                "problems" => options.has("report-all"),
                "observations" => true,
                "summary" | "status" => false,
                other => return Err(format!("there is no report `{other}`: try problems, summary or observations")),
            };
            let format = options.all("format").map(|format| joined("--format=", format));
            on_result("report", format.chain(flag(is_full, "--full")).collect())
        }
        (["command"], _) if value("command") == "stop" => on_result("stop", vec!["--all".into()]),
        (["command"], _) => Err("the only -command is stop".into()),
        (["export"], _) => {
            let name =
                options.value("archive-name").map_or_else(|| latest().map(archive_of), |name| Ok(name.clone()))?;
            let sources = flag(options.has("include-sources") && !options.has("no-include-sources"), "--sources");
            on_result("pack", sources.into_iter().chain([joined("--output=", &name)]).collect())
        }
        (["version"], _) => Ok(vec!["--version".into()]),
        _ => Err(format!("give one of -collect, -report, -command and -export\n{HELP}")),
    }
}

/// Every level is the full analysis, and no knob is needed for it.
fn collect(options: &Options, analysis: &str, folder: &Path) -> Result<Vec<OsString>, String> {
    if MEMORY.contains(&analysis) {
        return Err(format!(
            "{analysis} looks for memory errors, and mpiscope only for threading errors (ti1, ti2, ti3): \
             use Valgrind, or rebuild with -fsanitize=address"
        ));
    } else if !THREADING.contains(&analysis) {
        return Err(format!("there is no analysis `{analysis}`: try ti1, ti2 or ti3"));
    } else if options.command.is_empty() {
        return Err("-collect needs a program: -collect ti3 -- ./app".into());
    }
    // A launcher that starts this in place of each rank is what `exec` is for.
    let is_rank = record::node::launch().is_some_and(|launch| launch.place.is_some_and(|place| place.size > 1));
    // Ranks start at different moments, and would not agree on a number. Each attempt has its own place in the folder.
    let out = if is_rank { results::numbered(folder, analysis, 0) } else { results::next(folder, analysis) };
    let verb: &[&str] = if is_rank { &["exec", "--races"] } else { &["races"] };
    let suppressions = options.all("suppression-file").map(|file| joined("--suppress=", file));
    let flags = [joined("--out=", &out.into())].into_iter().chain(suppressions).chain(["--".into()]);
    Ok(verb.iter().map(OsString::from).chain(flags).chain(options.command.iter().cloned()).collect())
}

fn joined(flag: &str, value: &OsString) -> OsString {
    [flag.as_ref(), value.as_os_str()].into_iter().collect()
}

fn archive_of(result: PathBuf) -> OsString {
    [result.file_name().unwrap_or_default(), ".mpiscope.tar".as_ref()].into_iter().collect()
}
