//! The text to paste into a bug report. It names no file, function, host or communicator of the user's.

use std::collections::{BTreeMap, BTreeSet};

use finding::{Certainty, Ranks, Severity, VerdictKind, counted, printable};
use history::{History, Rank};

use crate::Repro;

const MOST_GROUPS: usize = 8;

fn verdict(history: &History) -> String {
    let verdict = &history.report.verdict;
    let cause = match verdict.kind {
        VerdictKind::None => return "no hang or crash".into(),
        VerdictKind::Slow => "a slow rank",
        VerdictKind::Environment => "the environment",
        VerdictKind::Library => "the MPI library",
        VerdictKind::Application => "the application",
    };
    let certainty = if verdict.certainty == Certainty::Proven { "proven" } else { "likely" };
    let culprits = Ranks::from_iter(verdict.culprit_ranks.iter().copied());
    format!("{cause} ({certainty}){}", if culprits.is_empty() { String::new() } else { format!(", at {culprits}") })
}

fn standstills(history: &History) -> Vec<String> {
    let mut groups = BTreeMap::<&str, Vec<Rank>>::new();
    for (rank, standstill) in history.job.all_ranks().filter_map(|rank| Some((rank, history.standstill(rank)?))) {
        groups.entry(&history.procedure(standstill.site).name).or_default().push(rank);
    }
    let describe = |(procedure, ranks)| format!("{} in {procedure}", Ranks::from_iter(ranks));
    groups.into_iter().take(MOST_GROUPS).map(describe).collect()
}

/// A value that may be a path or a list of hosts is left out.
fn assignments(all: &[(String, String)]) -> Vec<String> {
    let is_private = |name: &str, value: &str| value.contains('/') || name.to_uppercase().contains("HOST");
    let assignment =
        |(name, value): &(String, String)| format!("`{name}={}`", if is_private(name, value) { "..." } else { value });
    all.iter().map(assignment).collect()
}

impl Repro {
    /// In Markdown. `file` is the program's name, ready for a shell.
    pub fn bug_report(&self, history: &History, file: &str) -> String {
        let identity = history.job.processes().next().map(|process| process.identity.clone()).unwrap_or_default();
        let hosts: BTreeSet<&str> = history.job.processes().map(|process| process.identity.host.as_str()).collect();
        let problems = history.report.findings.iter().filter(|finding| finding.severity > Severity::Note);
        let codes: BTreeSet<&str> = problems.map(|finding| finding.code.as_str()).collect();
        let facts = [
            ("Library", identity.library.name.clone()),
            ("Fabric", identity.library.fabric.clone()),
            ("Launcher", history::launcher_name(identity.launch.launcher).into()),
            ("Job", format!("{} on {}", counted(self.ranks as u64, "rank"), counted(hosts.len() as u64, "host"))),
            ("Thread level", format!("MPI_THREAD_{:?}", identity.thread_level).to_uppercase()),
            ("Settings", assignments(identity.settings.as_deref().unwrap_or_default()).join(", ")),
            ("Control variables", assignments(&identity.control_variables).join(", ")),
            ("Verdict of mpiscope", verdict(history)),
            ("Findings", codes.into_iter().collect::<Vec<_>>().join(", ")),
            ("Calls in progress at the end", standstills(history).join("; ")),
        ];
        let item = |text: &str| format!("- {}\n", printable(text));
        let mut text = String::from("## The job\n\n");
        let known = facts.iter().filter(|(_, value)| !value.is_empty());
        text.extend(known.map(|(name, value)| item(&format!("{name}: {value}"))));
        text += &format!(
            "\n## To reproduce it\n\nThe attached program, written by mpiscope {}, makes the job's MPI calls with zeros \
             for data.\nIt prints `passed` if they all complete.\n\n    mpicc -o repro {}\n    mpirun -n {} ./repro\n",
            env!("CARGO_PKG_VERSION"),
            printable(file),
            self.ranks
        );
        if !self.caveats.is_empty() {
            text += "\nIt differs from the job in this:\n\n";
            text.extend(self.caveats.iter().map(|caveat| item(caveat)));
        }
        text
    }
}
