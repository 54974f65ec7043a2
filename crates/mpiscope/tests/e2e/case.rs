//! Runs one program of `tests/cases` and judges the outcome by its header. `tests/README.md` has the format.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::matrix::{self, Build, Cores};
use crate::support::{Mpi, Outcome, Scratch};

pub struct Case {
    path: PathBuf,
    text: String,
}

impl Case {
    pub fn read(path: PathBuf) -> Self {
        Self { text: std::fs::read_to_string(&path).unwrap(), path }
    }

    /// Runs it on its MPIs or with its compilers, and panics with all that was wrong.
    pub fn check(&self) {
        if self.value("command") == Some("races") && !matrix::finds_races() {
            return;
        }
        let failures: Vec<String> = match self.ranks() {
            0 => self.builds().into_iter().filter_map(|build| self.run_alone(&build).err()).collect(),
            _ => self.mpis().into_iter().filter_map(|mpi| self.run_on(mpi).err()).collect(),
        };
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    /// For a case of `races` without MPI: each of its compilers at each level.
    pub fn check_at(&self, levels: &[&str]) {
        let compilers = self.builds().into_iter().map(|build| build.compiler).filter(|_| matrix::finds_races());
        for compiler in compilers.collect::<BTreeSet<_>>() {
            for &level in levels {
                let outcome = self.run_alone(&Build { compiler, level: level.into() });
                outcome.unwrap_or_else(|problem| panic!("{} {problem}", self.name()));
            }
        }
    }

    fn mpis(&self) -> Vec<Mpi> {
        // Debian builds mpi4py for Open MPI alone.
        let needs_debians = self.is_python() && matrix::python().is_none();
        let only = self.value("only").or(needs_debians.then_some("openmpi")).map(matrix::mpi_named);
        let mpis = if only.is_some() { matrix::mpis() } else { matrix::mpis_for_case(self.name()) };
        mpis.into_iter().filter(|mpi| only.is_none_or(|only| only == *mpi)).collect()
    }

    fn builds(&self) -> Vec<Build> {
        let compilers = match self.path.extension().unwrap().to_str() {
            Some("c") => ["gcc", "clang"],
            Some("cpp") => ["g++", "clang++"],
            _ => ["gfortran", "gfortran"],
        };
        matrix::builds_for_case(self.name(), compilers)
    }

    fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    fn ranks(&self) -> u32 {
        self.value("ranks").expect("a case has a count of ranks").parse().unwrap()
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let comments = self.text.lines().filter_map(|line| line.trim_start().strip_prefix(['*', '!', '#']));
        comments.filter_map(move |comment| comment.trim_start().strip_prefix(key)?.strip_prefix(": "))
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.values(key).next()
    }

    fn expectation(&self) -> &str {
        self.value("expect").expect("a case says what to expect")
    }

    fn is_python(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "py")
    }

    fn library(&self, key: &str, scratch: &Scratch, mpi: Mpi) -> Option<String> {
        Some(matrix::compile_library(scratch, mpi, &self.path.parent()?.join(self.value(key)?)))
    }

    /// Returns the program and its arguments.
    fn build(&self, scratch: &Scratch, mpi: Mpi) -> Vec<String> {
        if self.is_python() {
            return vec![matrix::python().unwrap_or("/usr/bin/python3".into()), self.path.display().to_string()];
        }
        let (optimisation, library) = (matrix::optimisation(), self.library("link", scratch, mpi));
        let mut flags = vec![optimisation.as_str()];
        flags.extend(self.values("build").flat_map(str::split_whitespace).chain(library.as_deref()));
        vec![scratch.compile(mpi, &self.path, &flags)]
    }

    fn run_on(&self, mpi: Mpi) -> Result<(), String> {
        let scratch = Scratch::new();
        let job = [mpi.launch(self.ranks(), &[]), self.build(&scratch, mpi)].concat();
        let preload = self.library("preload", &scratch, mpi);
        self.run(&scratch, &job, preload).map_err(|problem| format!("on {mpi:?}: {problem}"))
    }

    fn run_alone(&self, Build { compiler, level }: &Build) -> Result<(), String> {
        let scratch = Scratch::new();
        let library = self.value("link").map(|source| {
            let (source, library) =
                (self.path.with_file_name(source), scratch.path("library.so").display().to_string());
            scratch.compile_with(compiler, &source, &library, &[level, "-shared", "-fPIC"]);
            library
        });
        let mut flags = vec![level.as_str()];
        flags.extend(self.values("build").flat_map(str::split_whitespace).chain(library.as_deref()));
        let program = format!("./{}", self.name());
        scratch.compile_with(compiler, &self.path, &program, &flags);
        self.run(&scratch, &[program], None).map_err(|problem| format!("with {compiler} {level}: {problem}"))
    }

    fn run(&self, scratch: &Scratch, job: &[String], preload: Option<String>) -> Result<(), String> {
        let mut command = scratch.job_command(self.value("command").unwrap_or("run"), &self.flags(), job);
        command.envs(preload.map(|library| ("LD_PRELOAD", library)));

        let cores = Cores::reserve(self.ranks().max(1));
        let status = match self.expectation() {
            "deadlock" | "hang" | "stall" => 67,
            "error" => 66,
            "clean" => 0,
            "warning" => scratch.start(scratch.command(&job[0]).args(&job[1..])).finish().status,
            other => panic!("`{other}` is no expectation"),
        };
        let outcome = scratch.start(&mut command).finish();
        drop(cores);

        let problems = self.problems(status, &outcome, &scratch.report());
        if problems.is_empty() {
            return Ok(());
        }
        Err(format!("{}\n{}{}", problems.join("; "), outcome.stdout, outcome.stderr))
    }

    fn flags(&self) -> Vec<&str> {
        let stall = |default| self.value("stall").unwrap_or(default);
        match self.expectation() {
            // Longer than a slow start takes, which would otherwise be what ends the job.
            "hang" | "stall" => vec!["--stall", stall(matrix::longer_than_a_start()), "--on-hang", "kill"],
            // Shorter than the pauses of the correct programs, so that each is judged in its pause.
            "clean" => vec!["--stall", stall("1s")],
            _ => vec!["--stall", stall("30s")],
        }
    }

    fn problems(&self, status: i32, outcome: &Outcome, report: &Value) -> Vec<String> {
        let mut problems = Vec::new();
        let mut compare = |what: &str, found: &Value, wanted: Option<Value>| {
            problems
                .extend(wanted.filter(|wanted| wanted != found).map(|wanted| format!("{what} {found}, not {wanted}")));
        };
        let (kind, certainty) = match self.expectation() {
            "deadlock" => (Some("application"), Some("proven")),
            "stall" => (Some("application"), Some("likely")),
            "hang" => (Some("application"), None),
            "clean" => (Some("none"), None),
            _ => (None, None),
        };
        let verdict = &report["verdict"];
        let culprit = self.value("culprit").map(|rank| json!([rank.parse::<u32>().unwrap()]));
        compare("status", &outcome.status.into(), Some(status.into()));
        compare("verdict", &verdict["kind"], self.value("verdict").or(kind).map(Value::from));
        compare("certainty", &verdict["certainty"], certainty.map(Value::from));
        compare("culprits", &verdict["culprit_ranks"], culprit);

        let codes = |severities| matrix::findings(report, severities).map(|finding| finding["code"].clone()).collect();
        match self.expectation() {
            // A suspicion raised during a pause is withdrawn by the end.
            "clean" => compare("accused of", &codes(&["error", "warning"]), Some(json!([]))),
            "warning" => compare("accused of", &codes(&["error"]), Some(json!([]))),
            _ => {}
        }
        if self.value("code").is_some() {
            let accusations = matrix::findings(report, &["error", "warning"]);
            let mut found: Vec<&str> = accusations.filter_map(|finding| finding["code"].as_str()).collect();
            let mut wanted: Vec<&str> = self.values("code").flat_map(str::split_whitespace).collect();
            found.sort_unstable();
            wanted.sort_unstable();
            compare("codes", &json!(found), Some(json!(wanted)));
        }
        if report["calls"] == 0 && self.ranks() > 0 {
            problems.push("no call was recorded".into());
        }
        if self.expectation() == "clean" && outcome.stderr.contains("error[") {
            problems.push("an error was reported on the way".into());
        }

        let is_here =
            |place: &&Value| place["file"].as_str().map(Path::new).and_then(Path::file_name) == self.path.file_name();
        let cited: BTreeSet<u64> =
            matrix::cited(report).filter(is_here).filter_map(|place| place["line"].as_u64()).collect();
        problems.extend(self.lines_marked("CITE").difference(&cited).map(|line| format!("line {line} is not cited")));
        problems.extend(self.lines_marked("SPARE").intersection(&cited).map(|line| format!("line {line} is cited")));
        for (key, stream) in [("says", &outcome.stderr), ("prints", &outcome.stdout)] {
            let missing = self.values(key).filter(|phrase| !stream.contains(phrase));
            problems.extend(missing.map(|phrase| format!("nothing {key} `{phrase}`")));
        }
        problems
    }

    fn lines_marked(&self, mark: &str) -> BTreeSet<u64> {
        (1..).zip(self.text.lines()).filter(|(_, line)| line.contains(mark)).map(|(number, _)| number).collect()
    }
}
