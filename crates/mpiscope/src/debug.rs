//! `mpiscope debug` and `mpiscope attach`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use finding::counted;
use job::debugging::{UnwatchedJob, has_gdb};

use crate::visit::{DetailChoice, LiveJobs};
use crate::{Usage, output};

#[derive(Args)]
pub struct Arguments {
    /// A run folder, or one attempt in it [default: the one live run under mpiscope-runs]
    run: Option<PathBuf>,
    /// Which rank [default: one that is held, or the culprit]
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// Which job, if the run has several going; `mpiscope status` numbers them
    #[arg(long, value_name = "N")]
    job: Option<usize>,
    /// More arguments for gdb, such as: -- -batch -ex bt. With any, no terminal is needed
    #[arg(value_name = "GDB_ARGUMENT", last = true)]
    gdb: Vec<OsString>,
}

pub fn debug(arguments: Arguments) -> Result<()> {
    let (mut visit, job) = LiveJobs::find(arguments.run, arguments.job)?.only_one("debug", "")?;
    let last = job.ranks.unwrap_or(1).saturating_sub(1);
    let rank = arguments.rank.or_else(|| visit.culprit(&job)).ok_or_else(|| {
        Usage(format!("no rank of {} stands out so far; choose one with --rank, from 0 to {last}", job.program))
    })?;
    ensure!(rank as usize <= last, Usage(format!("{} has no rank {rank}: its last is {last}", job.program)));
    let target = visit.target(&job, rank).ok_or_else(|| Usage(format!("rank {rank} has ended, or is not recorded")))?;
    output::notice(&target.description);
    let obstacle = if !target.is_here() {
        "it is on another node; this puts gdb on it"
    } else if !has_gdb() {
        "gdb is not on the PATH; install it, and then run this"
    } else if arguments.gdb.is_empty() && !io::stdin().is_terminal() {
        "there is no terminal for gdb; run this in one, or add `-- -batch -ex bt`"
    } else {
        return visit.become_debugger(&target, &arguments.gdb);
    };
    output::notice(&format!("{obstacle}{}:", target.caveat()));
    output::print(&target.command_line(&arguments.gdb))
}

#[derive(Args)]
#[command(mut_arg("full", |flag| flag.help("Show every stack, frame by frame, and those of MPI's own threads")))]
pub struct AttachArguments {
    /// The job's launcher, or any of its ranks, on this node
    pid: u32,
    #[command(flatten)]
    detail: DetailChoice,
}

pub fn attach(arguments: AttachArguments) -> Result<()> {
    let sight = UnwatchedJob::around(arguments.pid).map_err(|error| Usage(format!("{error:#}")))?.look();
    if !sight.seen.is_empty() {
        let heading =
            format!("{} ({}): {} on this node", sight.program, counted(sight.ranks as u64, "rank"), sight.seen);
        output::print(&report::stacks_text(&heading, &sight.stacks, arguments.detail.detail()))?;
    }
    sight.gaps.iter().for_each(|gap| output::notice(gap));
    ensure!(!sight.seen.is_empty(), "no rank's stacks could be taken");
    Ok(())
}
