//! `mpiscope stress`: reruns a command under schedules that the standard allows, until it fails.

mod shrink;
mod trial;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use finding::{Ranks, counted};
use job::{STATUS_CANNOT_START, STATUS_ERRORS_FOUND, places};
use record::choices::{Kind, Schedule};

use self::trial::{Bench, Trial};
use crate::output::notice;
use crate::replay::site_words;

/// One kind can hide another's bug, so the first runs try them apart. Later runs draw them by the seed.
const OPENING: [&[Kind]; 9] = [
    &[Kind::Matches, Kind::Completions],
    &[Kind::Matches, Kind::Completions, Kind::NonblockingSends],
    &[Kind::Sends, Kind::NonblockingSends, Kind::Collectives],
    &[Kind::LateRanks],
    &[Kind::LateRanks],
    &[Kind::LateRanks],
    &[Kind::LateRanks],
    &[Kind::Matches, Kind::Completions, Kind::LateMessages],
    &Kind::ALL,
];
const MOST_RIVALS: usize = 64;
const SITES_NAMED: usize = 4;

#[derive(Args)]
#[command(after_help = "Exit status: 0 if every run passed; else that of the run that failed, as for `run`.")]
pub struct Arguments {
    /// How many runs must pass; the first is not perturbed
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(2..))]
    runs: u32,
    /// The same seed gives the same schedules [default: a new one]
    #[arg(long, value_name = "S")]
    seed: Option<u32>,
    /// Where to record; only the run that fails is kept [default: mpiscope-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How long without progress before an unproven hang counts as a failure
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = crate::run::parse_duration)]
    stall: Duration,
    #[command(flatten)]
    variables: crate::vars::Flags,
    /// The command that you would type without mpiscope; it must be fit to run many times
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn stress(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { runs, seed, out, stall, variables, command } = arguments;
    let seed = seed.unwrap_or_else(|| (record::sketch::mix(record::node::now()) % 100_000) as u32);
    let bench = Bench { out, stall, variables, command };
    notice(&format!("up to {runs} runs with --seed {seed}; only the output of one that fails is shown"));

    // `check` predicts which wildcards matter. What it finds beyond that need not make a run fail.
    let first = bench.survey()?;
    if ![0, STATUS_ERRORS_FOUND, STATUS_CANNOT_START].contains(&first.status) {
        return Ok(conclude(first, 1));
    } else if !first.visit.has_every_rank() {
        first.show_output();
        bail!("not every process of the command was observed, so none can be perturbed safely");
    } else if first.status == STATUS_ERRORS_FOUND {
        notice("`mpiscope check` finds errors in this command, whether or not a run fails");
    }
    let mut plan = Plan::after(&first, seed);
    first.discard();

    for run in 2..=runs {
        let mut trial = bench.perturb(plan.schedule(run - 2))?;
        // A program may cancel a send only when that is slow.
        if trial.status != 0 && !plan.may_cancel_sends && cancels(&trial) {
            plan.may_cancel_sends = true;
            trial.discard();
            trial = bench.perturb(plan.schedule(run - 2))?;
        }
        if trial.status != 0 {
            let kinds = listed(trial.perturbed_kinds().iter().map(|kind| kind.words().to_owned()));
            let under = if kinds.is_empty() { kinds } else { format!(" under {kinds}") };
            notice(&format!("run {run} failed{under}; looking for the least perturbation that fails"));
            return Ok(conclude(shrink::shrink(&bench, trial)?, run));
        }
        trial.discard();
    }
    notice(&format!("no failure in {}", counted(runs.into(), "run")));
    Ok(ExitCode::SUCCESS)
}

struct Plan {
    seed: u64,
    rivals: Vec<(u32, u32)>,
    /// Some libraries cannot cancel a send, and only hide that by buffering it.
    may_cancel_sends: bool,
}

impl Plan {
    fn after(survey: &Trial, seed: u32) -> Self {
        let races = survey.report.all_findings().filter(|finding| finding.code == "message-race");
        // Its places are the wildcard, the send that it took and the rival.
        let pair =
            |race: &finding::Finding| Some((*race.places.first()?.ranks.first()?, *race.places.get(2)?.ranks.first()?));
        Self {
            seed: seed.into(),
            rivals: races.filter_map(pair).take(MOST_RIVALS).collect(),
            may_cancel_sends: cancels(survey),
        }
    }

    fn schedule(&self, index: u32) -> Schedule {
        let seed = self.seed + u64::from(index);
        let drawn = record::sketch::mix(seed) % ((1 << Kind::ALL.len()) - 1) + 1;
        let mut kinds = match OPENING.get(index as usize) {
            Some(kinds) => kinds.to_vec(),
            None => Kind::ALL.into_iter().filter(|&kind| drawn >> kind as u8 & 1 == 1).collect(),
        };
        kinds.retain(|&kind| kind != Kind::NonblockingSends || !self.may_cancel_sends);
        Schedule {
            seed,
            kinds,
            rivals: if index == 0 { self.rivals.clone() } else { Vec::new() },
            ..Schedule::default()
        }
    }
}

fn cancels(trial: &Trial) -> bool {
    trial.ranks.iter().flat_map(|rank| &rank.process.code.sites).any(|site| site.procedure == "MPI_Cancel")
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn conclude(failure: Trial, run: u32) -> ExitCode {
    failure.show_output();
    let (kinds, status) = (failure.perturbed_kinds(), failure.status);
    if kinds.is_empty() {
        notice(&format!("found in run {run}: it fails with status {status} without any perturbation"));
    } else {
        notice(&format!("found in run {run}: it fails with status {status} under"));
    }
    for kind in kinds {
        let ranks: Ranks = failure.perturbed(|it| it == kind).map(|(rank, _)| rank).collect();
        let sites = failure.perturbed_sites(|it| it == kind);
        let more = sites.len().saturating_sub(SITES_NAMED);
        let named = sites.iter().take(SITES_NAMED).map(|&site| site_words(&failure.visit, site));
        let named = listed(named.chain((more > 0).then(|| format!("and {more} more"))));
        notice(&format!("  {} on {ranks}: {named}", kind.words()));
    }
    notice(&format!("to repeat it: mpiscope replay {}", places::for_shell(&failure.visit.folder().path)));
    status.into()
}
