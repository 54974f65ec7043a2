//! A job's communication as a short C program.
//!
//! Each rank's calls are translated into statements, and folded into loops. The ranks' programs are then laid over each
//! other, and each number gets a formula in the rank and the loops' counters.

mod body;
mod bug_report;
mod ending;
mod fold;
mod formula;
mod ledger;
mod program;
mod series;
mod share;
mod statement;
mod translate;

use finding::{Ranks, counted, grouped};
use history::{Extent, HOW_TO_RECORD, History, Origin};
use record::{Cause, Ending};

use fold::{Folder, Shapes};
use formula::Formulas;
use ledger::Ledger;
use program::Program;
use translate::{Context, Translator};

pub struct Repro {
    pub program: String,
    pub ranks: usize,
    /// In what it differs from the job, a sentence each.
    pub caveats: Vec<String>,
}

impl Repro {
    /// The error says what the run lacks, as the end of a sentence about it.
    pub fn of(history: &History) -> Result<Self, String> {
        check_enough(history)?;
        let world = history.job.worlds.first().cloned().unwrap_or_default();
        let mut ledger = Ledger::default();
        if !world.clone().all(|rank| history.has_finalized(rank)) {
            let mut survey = Context::new(history, Ledger::kept());
            world.clone().for_each(|rank| Translator::new(history, rank).translate(&mut survey, drop));
            ledger = survey.ledger.again(history);
        }

        let (mut context, mut shapes) = (Context::new(history, ledger), Shapes::default());
        let mut translators: Vec<_> = world.clone().map(|rank| Translator::new(history, rank)).collect();
        let recorded = translators.iter_mut().map(|translator| {
            let mut folder = Folder::default();
            translator.translate(&mut context, |statement| folder.add(&mut shapes, statement));
            folder.finish()
        });
        let recorded: Vec<_> = recorded.collect();
        if context.left_out.contains_key(history.procedure(0).name.as_str()) {
            return Err(format!("has calls that MPI_Pcontrol hid from its trace: {HOW_TO_RECORD}, without a pause"));
        }
        ending::complete(&mut context, &mut translators);
        let endings = translators.into_iter().map(|translator| {
            let mut folder = Folder::default();
            translator.statements.into_iter().for_each(|statement| folder.add(&mut shapes, statement));
            folder.finish()
        });
        let endings: Vec<_> = endings.collect();

        let (ranks, caveats) = (world.len(), caveats(&context));
        let mut formulas = Formulas::new(ranks);
        let [recorded, ending] = [recorded, endings].map(|programs| body::body(&programs, &shapes, &mut formulas));
        let program = Program {
            ranks,
            thread_level: history.job.processes().next().map(|first| first.identity.thread_level).unwrap_or_default(),
            demands: &context.demands,
            caveats: &caveats,
            tables: &formulas.definitions,
            recorded: &recorded,
            ending: &ending,
        };
        Ok(Self { program: program.text(), ranks, caveats })
    }
}

fn check_enough(history: &History) -> Result<(), String> {
    if history.job.is_without_mpi() {
        return Err("holds a program that made no MPI call".into());
    }
    let headless = history.ranks_with(Extent::Headless);
    if let Some(rank) = headless.iter().find(|&&rank| history.job.process(rank).is_none()) {
        return Err(format!("has no recording of rank {rank}; `mpiscope report` tells why"));
    }
    if !headless.is_empty() {
        return Err(format!("has only the last calls of {headless}: {HOW_TO_RECORD}"));
    }
    let needs_more = |name: &&str| ["MPI_Start", "MPI_Startall", "MPI_Cancel"].contains(name);
    let mut names = (0..history.site_count() as u32).map(|site| history.procedure(site).name.as_str());
    match names.find(needs_more).filter(|_| history.origin() == Origin::RecentCalls) {
        Some(name) => Err(format!("does not say which requests {name} was given: {HOW_TO_RECORD}")),
        None => Ok(()),
    }
}

fn caveats(context: &Context) -> Vec<String> {
    let history = context.history;
    // A run may be a stranger's, and its names go into a comment.
    let plain = |name: &str| name.chars().filter(|&one| one.is_ascii_alphanumeric() || one == '_').collect::<String>();
    let left_out = context.left_out.iter().map(|(name, &calls)| format!("{} ({})", plain(name), grouped(calls)));
    let (cut, threaded) = (history.ranks_with(Extent::Cut), history.threaded_ranks());
    let worlds = history.job.worlds.len().saturating_sub(1) as u64;
    let has_left = |process: &record::Process| {
        let is_own = |ending: &Ending| !matches!(ending.cause, Cause::Signal { from_outside: true, .. });
        !process.has_finished() && (process.recording.abort.is_some() || process.ending.as_ref().is_some_and(is_own))
    };
    let left: Ranks = history.job.known().filter(|(_, process)| has_left(process)).map(|(rank, _)| rank).collect();
    let possible = [
        (!left.is_empty(), format!("The crash, abort or early exit of {left} is not reproduced.")),
        (
            !context.left_out.is_empty(),
            format!("These calls are not reproduced: {}.", left_out.collect::<Vec<_>>().join(", ")),
        ),
        (worlds > 0, format!("It lacks {} that the job spawned or connected to.", counted(worlds, "world"))),
        (!cut.is_empty(), format!("The last calls of {cut} were not recorded.")),
        (!threaded.is_empty(), format!("One thread makes the calls of all threads of {threaded}, which may block it.")),
    ];
    let holding = possible.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat));
    holding.chain(context.changes.iter().map(|&change| change.into())).collect()
}
