//! How two runs differ.

mod calls;
mod surroundings;

use finding::difference::{Comparison, Parting, Summary};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
pub use surroundings::launcher_name;

use crate::{Extent, HOW_TO_RECORD, History, Origin, Rank};

pub fn diff(names: [String; 2], runs: [&History; 2]) -> Comparison {
    let is_comparable = |rank: &Rank| runs.iter().all(|run| run.extent(*rank) != Extent::Headless);
    let common = runs[0].job.all_ranks().take(runs[1].job.ranks.len());
    let ranks: Vec<Rank> = common.filter(is_comparable).collect();
    let found: Vec<_> = ranks.into_par_iter().map(|rank| (rank, calls::first_difference(runs, rank))).collect();

    let (mut same, mut groups) = (Vec::new(), FxHashMap::<_, (Parting, Vec<Rank>)>::default());
    for (rank, parting) in found {
        let Some(parting) = parting else {
            same.push(rank);
            continue;
        };
        let places = parting.calls.clone().map(|call| (call.procedure, call.location.map(|place| place.to_string())));
        groups.entry((parting.differs_in, places)).or_insert((parting, Vec::new())).1.push(rank);
    }
    let mut calls: Vec<Parting> =
        groups.into_values().map(|(first, ranks)| Parting { ranks: ranks.into_iter().collect(), ..first }).collect();
    calls.sort_by_key(|parting| (parting.number, parting.ranks[0]));

    let summary = |side: usize| {
        let finding::JobReport { program, library, ranks, verdict, .. } = runs[side].report.clone();
        Summary { run: names[side].clone(), program, library, ranks, verdict }
    };
    let mut notices: Vec<String> = names.iter().zip(runs).flat_map(|(name, run)| lacks(name, run)).collect();
    if runs[0].origin() != runs[1].origin() {
        notices.push("the runs were recorded by different commands, so only messages, collective calls and communicators are compared".into());
    }
    notices.dedup();
    let surroundings = surroundings::changes(runs);
    Comparison { runs: [0, 1].map(summary), calls, same_ranks: same.into_iter().collect(), surroundings, notices }
}

fn lacks(name: &str, run: &History) -> Vec<String> {
    let (headless, cut, threaded) =
        (run.ranks_with(Extent::Headless), run.ranks_with(Extent::Cut), run.threaded_ranks());
    let remedy = if run.origin() == Origin::RecentCalls { format!(": {HOW_TO_RECORD}") } else { String::new() };
    let notices = [
        (!headless.is_empty(), format!("{name} lacks the first calls of {headless}, so none are compared{remedy}")),
        (!cut.is_empty(), format!("{name} lacks the last calls of {cut}")),
        (!threaded.is_empty(), format!("in {name}, threads of {threaded} call MPI in an order that may vary")),
        (!surroundings::has_settings(run), format!("{name} was made by an mpiscope that recorded no settings")),
    ];
    notices.into_iter().filter_map(|(holds, notice)| holds.then_some(notice)).collect()
}
