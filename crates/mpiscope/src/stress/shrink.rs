//! Cuts a perturbation down to the least that fails in the same way: kinds first, then ranks and sites.

use std::collections::BTreeSet;

use anyhow::Result;
use record::choices::{Kind, Schedule};

use super::trial::{Bench, Trial};

const MOST_RUNS: u32 = 48;
/// A schedule travels in the environment.
const LONGEST_LIST: usize = 2048;

struct Shrinker<'a> {
    bench: &'a Bench,
    /// The last run that has failed.
    least: Trial,
    runs: u32,
}

pub fn shrink(bench: &Bench, failure: Trial) -> Result<Trial> {
    let mut shrinker = Shrinker { bench, least: failure, runs: 0 };
    if shrinker.still_fails(|schedule| schedule.kinds.clear())? {
        return Ok(shrinker.least);
    }
    shrinker.cut(shrinker.least.perturbed_kinds(), |schedule, kinds| schedule.kinds = kinds)?;

    let barriers = shrinker.least.perturbed_sites(|kind| kind == Kind::Collectives);
    let sites = shrinker.least.ranks.iter().flat_map(|rank| &rank.process.code.sites);
    let names =
        sites.filter(|site| barriers.contains(&(site.key as u32))).map(|site| mpi_api::base_name(&site.procedure));
    let names: BTreeSet<String> = names.map(String::from).collect();
    shrinker.cut(names, |schedule, names| schedule.collectives = Some(names))?;

    let is_local = |kind| kind != Kind::Collectives;
    let ranks: BTreeSet<u32> = shrinker.least.perturbed(is_local).map(|(rank, _)| rank).collect();
    shrinker.cut(ranks, |schedule, ranks| schedule.ranks = Some(ranks))?;
    shrinker.cut(shrinker.least.perturbed_sites(is_local), |schedule, sites| schedule.sites = Some(sites))?;
    Ok(shrinker.least)
}

impl Shrinker<'_> {
    fn still_fails(&mut self, change: impl FnOnce(&mut Schedule)) -> Result<bool> {
        if self.runs == MOST_RUNS {
            return Ok(false);
        }
        self.runs += 1;
        let mut schedule = self.least.schedule.clone();
        change(&mut schedule);
        let trial = self.bench.perturb(schedule)?;
        let fails = trial.fails_like(&self.least);
        if fails { std::mem::replace(&mut self.least, trial) } else { trial }.discard();
        Ok(fails)
    }

    fn cut<T: Clone>(&mut self, all: impl IntoIterator<Item = T>, keep: fn(&mut Schedule, Vec<T>)) -> Result<()> {
        let fails = |part: &[T]| Ok(part.len() <= LONGEST_LIST && self.still_fails(|it| keep(it, part.to_vec()))?);
        least_part(all.into_iter().collect(), fails).map(drop)
    }
}

/// Delta debugging: tries ever smaller pieces, alone and left out.
fn least_part<T: Clone>(mut items: Vec<T>, mut fails: impl FnMut(&[T]) -> Result<bool>) -> Result<Vec<T>> {
    let mut length = items.len().div_ceil(2);
    'shorter: while items.len() > 1 {
        let pieces = (0..items.len()).step_by(length).map(|start| start..items.len().min(start + length));
        let alone = pieces.clone().map(|piece| items[piece].to_vec());
        let left_out = pieces.map(|piece| [&items[..piece.start], &items[piece.end..]].concat());
        // Of two pieces, one left out is the other alone.
        for part in alone.chain(left_out.filter(|_| items.len() > 2 * length)).collect::<Vec<_>>() {
            if fails(&part)? {
                (length, items) = (length.min(part.len().div_ceil(2)), part);
                continue 'shorter;
            }
        }
        if length == 1 {
            break;
        }
        length = length.div_ceil(2);
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        for needed in [&[0][..], &[12], &[3, 4], &[1, 7, 11], &Vec::from_iter(0..13)] {
            let fails = |part: &[u32]| Ok(needed.iter().all(|item| part.contains(item)));
            assert_eq!(least_part((0..13).collect(), fails).unwrap(), needed);
        }
    }
}
