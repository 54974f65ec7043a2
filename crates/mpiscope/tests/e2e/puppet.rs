//! A job that a test steers through files, and so never has to guess how far it has come.

use std::fs;

use record::folder::Folder;
use record::node::{ProcessId, Shelf, Stat};
use serde_json::Value;

use crate::support::{Mpi, Running, Scratch, is_agent, wait_for};

/// Each rank writes its process id to `NAME.RANK`. Rank 0 then idles outside MPI, with the others
/// waiting for it, until the file `NAME.go` appears. After that the job ends, or deadlocks if told to.
const SOURCE: &str = r#"#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void checkpoint(int signal) { write(1, "checkpoint\n", 11); }

int main(int argc, char **argv) {
    int rank, size, value;
    char path[256];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(argv[2], "checkpoint"))
        signal(SIGTERM, checkpoint);
    MPI_Barrier(MPI_COMM_WORLD);
    sprintf(path, "%s.%d", argv[1], rank);
    FILE *file = fopen(path, "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    sprintf(path, "%s.go", argv[1]);
    while (rank == 0 && access(path, F_OK))
        usleep(5000);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(argv[2], "deadlock"))
        MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("%s is done\n", argv[1]);
    MPI_Finalize();
    return 0;
}
"#;

pub const RANKS: u32 = 2;

pub struct Puppet {
    pub scratch: Scratch,
    pub mpi: Mpi,
}

impl Puppet {
    pub fn new(mpi: Mpi) -> Self {
        let scratch = Scratch::new();
        scratch.compile_source(mpi, "puppet.c", SOURCE);
        Self { scratch, mpi }
    }

    /// `ending` is `finish`, `checkpoint` or `deadlock`.
    pub fn job(&self, name: &str, ending: &str) -> Vec<String> {
        self.mpi.launch(RANKS, &["./puppet", name, ending])
    }

    /// Starts the job `a` under mpiscope, and waits until its ranks are in place.
    pub fn start(&self, flags: &[&str], ending: &str) -> Running {
        let running = self.scratch.start(&mut self.scratch.run_command(flags, &self.job("a", ending)));
        self.ranks("a");
        running
    }

    pub fn rank(&self, name: &str, rank: u32) -> ProcessId {
        let read =
            || fs::read_to_string(self.scratch.path(&format!("{name}.{rank}"))).ok()?.strip_suffix('\n')?.parse().ok();
        Stat::of(wait_for("a rank to start", read)).unwrap().id
    }

    pub fn ranks(&self, name: &str) -> Vec<ProcessId> {
        (0..RANKS).map(|rank| self.rank(name, rank)).collect()
    }

    pub fn release(&self, name: &str) {
        self.scratch.write(&format!("{name}.go"), "");
    }

    /// The agent, once it has written about the ranks.
    pub fn agent(&self) -> ProcessId {
        wait_for("the agent's first snapshot", || (self.scratch.report()["ranks"] == RANKS).then_some(()));
        wait_for("the agent", || self.scratch.processes().into_iter().find(is_agent)).id
    }

    /// The child of `mpiscope run` that started the ranks.
    pub fn launcher(&self) -> ProcessId {
        self.scratch.processes().iter().find(|process| process.name.starts_with("mpirun")).unwrap().id
    }

    pub fn has_shared_memory(&self, attempt: &str) -> bool {
        Shelf::run_ids().contains(&Folder::open(self.scratch.path(attempt)).unwrap().manifest.unwrap().id)
    }

    #[track_caller]
    pub fn expect_nothing_left(&self) {
        wait_for("all processes to end", || self.scratch.processes().is_empty().then_some(()));
        assert!(!self.has_shared_memory("run/1"));
    }
}

/// The line of the puppet's source that holds `text`.
pub fn line_of(text: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.contains(text)).unwrap()
}

pub fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

/// Whether a finding's message holds `text`.
pub fn mentions(report: &Value, text: &str) -> bool {
    findings(report).iter().any(|finding| finding["message"].as_str().unwrap().contains(text))
}

pub fn cites(report: &Value, line: usize) -> bool {
    findings(report)
        .iter()
        .flat_map(|finding| finding["locations"].as_array().unwrap())
        .any(|place| place["line"] == line)
}
