//! Jobs that span nodes. These tests need root, so only `scripts/test-clusters` runs them.

mod hosts;
mod launchers;
mod manners;
mod slurm;

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::puppet::{cites, findings};
use crate::support::{self, MPISCOPE, Running, wait_for};
use hosts::Hosts;

const SOURCE: &str = "across_nodes.c";
/// From the deadlock to its report.
const PROMPT: Duration = Duration::from_secs(5);

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(|word| if word == "mpiscope" { MPISCOPE } else { word }.to_owned()).collect()
}

fn line_of(text: &str) -> usize {
    let source = fs::read_to_string(support::program(SOURCE)).unwrap();
    1 + source.lines().position(|line| line.contains(&format!("/* {text} */"))).unwrap()
}

fn codes(report: &Value) -> Vec<&str> {
    findings(report).iter().map(|finding| finding["code"].as_str().unwrap()).collect()
}

impl Hosts {
    /// Starts a command line on the login node.
    fn start(&self, line: &str) -> Running {
        self.scratch.start(&mut self.command(hosts::LOGIN, &words(line)))
    }

    /// Waits until the job's ranks have met. Returns when that was.
    fn await_ranks(&self) -> SystemTime {
        wait_for("the ranks to meet", || fs::metadata(self.scratch.path("ready")).ok()?.modified().ok())
    }

    /// `told` is what the user has been shown so far.
    #[track_caller]
    fn expect_prompt_deadlock(&self, told: impl Fn() -> String) {
        wait_for("the report", || told().contains("error[deadlock]").then_some(()));
        let took = self.await_ranks().elapsed().unwrap();
        eprintln!("reported after {took:.1?}");
        assert!(took < PROMPT, "the report took {took:?}");
    }

    /// The program's ring of receives, with ranks on both nodes.
    #[track_caller]
    fn expect_proven_deadlock(&self, ranks: u32) {
        let report = self.scratch.report();
        let found = json!([report["ranks"], report["verdict"]["kind"], report["verdict"]["certainty"], codes(&report)]);
        assert_eq!(found, json!([ranks, "application", "proven", ["deadlock"]]), "{report:#}");
        assert!(cites(&report, line_of("the deadlock")), "{report:#}");
        assert!(hosts::NODES.iter().all(|node| self.has_recorded(node)));
        self.expect_nothing_left();
    }

    #[track_caller]
    fn expect_clean(&self, ranks: u32) {
        let report = self.scratch.report();
        let found = json!([report["ranks"], report["verdict"]["kind"], codes(&report)]);
        assert_eq!(found, json!([ranks, "none", []]), "{report:#}");
        self.expect_nothing_left();
    }

    fn has_recorded(&self, node: &str) -> bool {
        let mut files = fs::read_dir(self.scratch.path("run/1/nodes")).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with(node) && file.metadata().unwrap().len() > 0)
    }

    #[track_caller]
    fn expect_nothing_left(&self) {
        let is_clear = |node: &&str| {
            let mut shared = fs::read_dir(self.path_on(node, "/dev/shm".as_ref())).unwrap().flatten();
            self.processes(node).iter().all(|process| !["app", "mpiscope"].contains(&process.name.as_str()))
                && shared.all(|entry| !entry.file_name().to_string_lossy().starts_with("mpiscope"))
        };
        wait_for("the nodes to be clear", || hosts::NODES.iter().all(is_clear).then_some(()));
    }
}
