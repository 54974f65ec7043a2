//! `mpiscope replay`: reruns a command with the choices that a run has recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use finding::{Ranks, counted};
use job::{OnHang, RankChoices, Settings, Stage, Task, Visit, places};
use record::choices::{Departure, Kind, Script, SiteKey, Staging, Token};
use record::folder::{FolderKind, Manifest};
use record::node::Mode;

use crate::output::notice;
use crate::{Usage, run};

/// Added to twice the time for which the recorded run made progress.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);
/// A rank that is out of patience must have gone on before its wait counts as a hang.
const BEFORE_STALL: Duration = Duration::from_secs(2);
const PLACES_NAMED: usize = 4;

#[derive(Args)]
#[command(after_help = "Exit status: as for `run`.")]
pub struct Arguments {
    /// A run of `stress`, `check`, `trace` or `run --record` [default: the newest under mpiscope-runs]
    run: Option<PathBuf>,
    /// Where to record the rerun [default: mpiscope-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How long a rank waits for a recorded outcome before it goes its own way [default: 5s more than twice the
    /// recorded run; with CMD or --hold, for ever]
    #[arg(long, value_name = "DURATION", value_parser = run::parse_duration)]
    patience: Option<Duration>,
    /// What to do when a job hangs [default: as in the recorded run; with CMD or --hold, auto]
    #[arg(long, value_name = "ACTION")]
    on_hang: Option<run::OnHang>,
    /// Hold a rank for `mpiscope debug` at its first MPI error, finding or fatal signal
    #[arg(long)]
    hold: bool,
    /// Run this here instead of the recorded command, such as the same job under a debugger
    #[arg(value_name = "CMD", last = true)]
    command: Vec<OsString>,
}

pub fn replay(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { run, out, patience, on_hang, hold, command } = arguments;
    let attempts = places::attempts(run.as_deref()).map_err(|error| Usage(format!("{error:#}")))?;
    let recorded = Visit::open(attempts.last().cloned().unwrap_or_default())?;
    let (name, manifest) = (places::for_shell(&recorded.folder().path), recorded.folder().manifest.clone());
    let Some((rerun, manifest)) = manifest.and_then(|manifest| Some((manifest.rerun.clone()?, manifest))) else {
        let how = "`stress`, `check`, `trace` and `run --record` keep them, and `pack` does not";
        bail!(Usage(format!("{name} holds no choices to replay: {how}")));
    };
    let is_wrapped = !command.is_empty();
    // A debugger may stop a rank for any time.
    let is_attended = is_wrapped || hold;
    let (command, directory) = if is_wrapped {
        (command, None)
    } else {
        let instead = format!("name the command: mpiscope replay {name} -- mpirun ...");
        let is_stranger = format!("{name} is a copy or another user's run, so its command is not run; {instead}");
        ensure!(recorded.folder().is_own(), Usage(is_stranger));
        ensure!(manifest.kind != FolderKind::PerRank, Usage(format!("`exec` recorded no launcher; {instead}")));
        let directory = PathBuf::from(OsStr::from_bytes(&rerun.directory));
        ensure!(directory.is_dir(), Usage(format!("the run's directory {} is gone; {instead}", directory.display())));
        (rerun.command.iter().map(|word| OsStr::from_bytes(word).to_owned()).collect(), Some(directory))
    };

    let ranks = recorded.choices();
    tell_blind_spots(&recorded, &ranks);
    let scripts = ranks.iter().map(|rank| (rank.place, Script::of(&rank.log)));
    let scripts: Vec<_> = scripts.filter(|(_, script)| !script.is_empty()).collect();
    let choices = scripts.iter().map(|(_, script)| script.choices()).sum();
    let patience = patience.or_else(|| (!is_attended).then(|| usual_patience(&ranks)));
    let settings = Settings {
        stall: manifest.stall.max(patience.map_or(job::DEFAULT_STALL, |time| time.saturating_add(BEFORE_STALL))),
        on_hang: on_hang.map_or(if is_attended { OnHang::Auto } else { manifest.on_hang }, Into::into),
        stage: Some(Stage {
            staging: Staging { schedule: rerun.schedule, patience: Some(patience.unwrap_or(Duration::MAX)) },
            scripts,
            directory,
        }),
        command,
        out: out.clone(),
        holds: hold,
        // A setting can make MPI load a library, so a stranger's are not made.
        variables: if recorded.folder().is_own() { manifest.variables.clone() } else { Default::default() },
        task: task_of(manifest),
        probe: run::PROBE,
    };
    let exit = job::run(settings, run::VOICE)?;
    if let Some(rerun) = places::attempt_by(out.as_deref(), std::process::id()).and_then(|it| Visit::open(it).ok()) {
        tell_departures(&rerun, choices, has_perturbed(&ranks));
    }
    if let Some(status) = recorded.exit_status().filter(|&status| status != i32::from(exit.status())) {
        notice(&format!("the recorded run ended with status {status}, and this one with {}", exit.status()));
    }
    Ok(run::end_like(exit))
}

fn task_of(manifest: Manifest) -> Task {
    let suppressions = manifest.suppressions;
    match Mode::of(&manifest.id) {
        Mode::Races if !run::PROBE.detector.is_empty() => Task::Races { suppressions },
        Mode::Check | Mode::Races => Task::Check { suppressions },
        Mode::Trace => Task::Trace { max_size: None },
        Mode::Run => Task::Run,
    }
}

fn usual_patience(ranks: &[RankChoices]) -> Duration {
    let busy = ranks.iter().map(|rank| rank.process.watch.age.saturating_sub(rank.process.watch.no_progress_for));
    busy.max().unwrap_or_default().saturating_mul(2).saturating_add(LEAST_PATIENCE)
}

/// In a way that the recorded choices do not take over.
fn has_perturbed(ranks: &[RankChoices]) -> bool {
    let is_repeated = |kind| !matches!(kind, Kind::Matches | Kind::Completions);
    ranks
        .iter()
        .flat_map(|rank| rank.log.tokens())
        .any(|token| matches!(token, Token::Perturbed(kind, _) if is_repeated(kind)))
}

/// Such as `MPI_Recv at solver.c:19`.
pub fn site_words(visit: &Visit, site: SiteKey) -> String {
    let words = match visit.site(site) {
        Some((procedure, Some(location))) => format!("{procedure} at {location}"),
        Some((procedure, None)) => procedure,
        None => "a call".into(),
    };
    finding::printable(&words)
}

fn tell_blind_spots(recorded: &Visit, ranks: &[RankChoices]) {
    let unrecorded = |token| if let Token::Unrecorded(site) = token { Some(site) } else { None };
    let sites: BTreeSet<SiteKey> = ranks.iter().flat_map(|rank| rank.log.tokens()).filter_map(unrecorded).collect();
    for site in sites.into_iter().take(PLACES_NAMED) {
        notice(&format!("the choices of {} are not recorded, and may differ", site_words(recorded, site)));
    }
    let has_threads = |rank: &&RankChoices| rank.log.tokens().any(|token| token == Token::Threads);
    let threaded: Ranks = ranks.iter().filter(has_threads).map(|rank| rank.place.rank).collect();
    if !threaded.is_empty() {
        notice(&format!("the recording of {threaded} ends early: {}", Departure::Threads.explanation()));
    }
    let cut: Ranks = ranks.iter().filter(|rank| rank.log.is_cut).map(|rank| rank.place.rank).collect();
    if !cut.is_empty() {
        notice(&format!("the recorded choices of {cut} are cut short"));
    }
}

fn tell_departures(rerun: &Visit, recorded: u64, was_perturbed: bool) {
    let (ranks, mut followed) = (rerun.choices(), 0);
    // For each place and reason: the ranks, and the fewest choices that one of them had made.
    let mut departures = BTreeMap::<_, (Vec<u32>, u64)>::new();
    for rank in &ranks {
        for token in rank.log.tokens() {
            match token {
                Token::Chose { .. } => followed += 1,
                Token::Left { choices, site, reason } => {
                    // A rank that was waiting when the recorded run ended comes to the end, as it should.
                    let key = (reason == Departure::Ended, site, reason.explanation());
                    let (ranks, fewest) = departures.entry(key).or_insert((Vec::new(), choices));
                    ranks.push(rank.place.rank);
                    *fewest = choices.min(*fewest);
                    break;
                }
                _ => {}
            }
        }
    }
    let mut departures = Vec::from_iter(departures);
    departures.sort_by_key(|((is_at_end, ..), (_, choices))| (*is_at_end, *choices));
    for ((_, site, reason), (ranks, choices)) in departures.into_iter().take(PLACES_NAMED) {
        let (ranks, place) = (Ranks::from_iter(ranks), site_words(rerun, site));
        let after = counted(choices, "choice");
        notice(&format!("{ranks} left the recording after {after}, in {place}, and went on freely: {reason}"));
    }
    if was_perturbed && !ranks.is_empty() && !has_perturbed(&ranks) {
        notice("nothing was perturbed: a rebuild moves the call sites, so run `mpiscope stress` again");
    }
    if !ranks.is_empty() {
        notice(&format!("the rerun repeated {followed} of {}", counted(recorded, "recorded choice")));
    }
}
