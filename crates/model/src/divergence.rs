//! The first collective call at which a scope's members went different ways.
//!
//! Members may make one collective call from different sites. So a difference of sites counts only
//! if the sequences agree better once one is shifted, as they do after a skipped call.

use std::sync::Arc;

use record::{Checkpoint, Flow, Process, SiteId, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use crate::{Member, Model, Rank, ScopeIndex, procedure, site_key};

/// Calls compared after a difference, and the largest shift tried.
const WINDOW: usize = 24;
const LARGEST_SHIFT: usize = 12;
/// Of the ways in which members differ, the most common are compared.
const COMPARED_VARIANTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disagreement {
    Procedure,
    Root,
    Size,
    /// Legal in itself, and so only evidence.
    Site,
}

/// Members that made the same calls.
#[derive(Clone, Debug)]
pub struct Side {
    pub ranks: Vec<Rank>,
    /// In the first of those ranks. `None` if the call lies before the kept history and no site stands out.
    pub site: Option<SiteId>,
    pub root: i32,
    pub bytes: u64,
    /// How often they have called from that site.
    pub calls_from_site: u64,
}

#[derive(Clone, Debug)]
pub struct Divergence {
    pub scope: ScopeIndex,
    pub disagreement: Disagreement,
    /// The call's place in the scope's sequence: one number within the kept history, else a range.
    pub ordinals: std::ops::RangeInclusive<u64>,
    /// The majority, then those that differ from it.
    pub sides: [Side; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step<'a> {
    procedure: &'a str,
    key: u64,
    root: i32,
    bytes: u64,
}

impl Step<'_> {
    fn conflict(&self, other: &Self) -> Option<Disagreement> {
        if self.procedure != other.procedure {
            Some(Disagreement::Procedure)
        } else if self.root != other.root {
            Some(Disagreement::Root)
        } else {
            (self.bytes != other.bytes && ![self.bytes, other.bytes].contains(&UNKNOWN_BYTES))
                .then_some(Disagreement::Size)
        }
    }
}

/// Members with one sequence of calls.
struct Variant<'a> {
    ranks: Vec<Rank>,
    member: Member<'a>,
    process: &'a Process,
    /// The kept calls, which end with the member's last.
    steps: Vec<Step<'a>>,
}

impl<'a> Variant<'a> {
    fn first_kept(&self) -> u64 {
        (self.member.view.collectives + 1).saturating_sub(self.steps.len() as u64)
    }

    fn from(&self, ordinal: u64) -> &[Step<'a>] {
        self.steps.get((ordinal - self.first_kept()) as usize..).unwrap_or_default()
    }

    /// Calls by site key, over the whole run.
    fn tallies(&self) -> FxHashMap<u64, (u64, SiteId)> {
        let channels = self.process.recording.channels.iter();
        let tallies =
            channels.filter(|channel| channel.flow == Flow::Collectives && channel.scope == self.member.view.id);
        tallies.map(|channel| (site_key(self.process, channel.site), (channel.count, channel.site))).collect()
    }

    fn side(&self, key: Option<u64>, root: i32, bytes: u64) -> Side {
        let site = self.process.code.sites.iter().position(|site| Some(site.key) == key).map(|site| site as SiteId);
        let calls_from_site = key.and_then(|key| Some(self.tallies().get(&key)?.0)).unwrap_or(0);
        Side { ranks: self.ranks.clone(), site, root, bytes, calls_from_site }
    }

    fn checkpoint(&self, ordinal: u64) -> Option<Checkpoint> {
        self.member.view.checkpoints.get((ordinal / self.member.view.stride.max(1)).checked_sub(1)? as usize).copied()
    }
}

impl Model<'_> {
    /// `None` if the members agree as far as all of them have come.
    pub fn divergence(&self, scope: ScopeIndex) -> Option<Divergence> {
        let variants = self.variants(scope);
        let (majority, others) = variants.split_first()?;
        let mut found: Vec<Divergence> =
            others.iter().take(COMPARED_VARIANTS).filter_map(|other| compare(scope, majority, other)).collect();
        found.sort_by_key(|divergence| *divergence.ordinals.start());
        let mut found = found.into_iter();
        let mut first = found.next()?;
        // Members that differ at the same call in the same way may still differ in how far they have come.
        let is_alike =
            |other: &Divergence| (&other.ordinals, other.sides[1].root) == (&first.ordinals, first.sides[1].root);
        let alike: Vec<Rank> = found.filter(is_alike).flat_map(|other| other.sides[1].ranks.clone()).collect();
        first.sides[1].ranks.extend(alike);
        let agreeing = others.iter().take(COMPARED_VARIANTS).filter(|other| {
            compare(scope, majority, other).is_none_or(|other| other.ordinals.start() > first.ordinals.end())
                && other.member.view.collectives >= *first.ordinals.end()
        });
        first.sides[0].ranks.extend(agreeing.flat_map(|other| &other.ranks));
        Some(first)
    }

    /// The largest first.
    fn variants(&self, scope: ScopeIndex) -> Vec<Variant<'_>> {
        let mut variants = Vec::<Variant>::new();
        let (mut by_storage, mut by_steps) = (FxHashMap::default(), FxHashMap::default());
        for rank in self.scopes.get(scope).ranks() {
            let (Some(process), Some(member)) = (self.job.process(rank), self.scopes.member_of(rank, scope)) else {
                continue;
            };
            let (log, view) = (&process.recording.collectives, member.view);
            // Ranks of one node share equal logs, which saves reading each.
            let storage = (
                Arc::as_ptr(log).cast::<()>(),
                Arc::as_ptr(&process.code),
                view.id,
                view.collectives,
                view.checkpoints.last(),
            );
            let index = *by_storage.entry(storage).or_insert_with(|| {
                let step = |call: &record::CollectiveCall| Step {
                    procedure: procedure(process, call.site),
                    key: site_key(process, call.site),
                    root: call.root,
                    bytes: call.bytes,
                };
                let steps: Vec<Step> = log.iter().filter(|call| call.scope == view.id).map(step).collect();
                *by_steps.entry((view.collectives, view.checkpoints.last(), steps.clone())).or_insert_with(|| {
                    variants.push(Variant { ranks: Vec::new(), member, process, steps });
                    variants.len() - 1
                })
            });
            variants[index].ranks.push(rank);
        }
        variants.retain(|variant| {
            !variant.process.recording.torn && variant.steps.len() as u64 <= variant.member.view.collectives
        });
        variants.sort_by_key(|variant| std::cmp::Reverse((variant.ranks.len(), variant.member.view.collectives)));
        variants
    }
}

fn compare(scope: ScopeIndex, first: &Variant, second: &Variant) -> Option<Divergence> {
    let start = first.first_kept().max(second.first_kept());
    let (a, b) = (first.from(start), second.from(start));
    let within = a.iter().zip(b).enumerate().find_map(|(index, (one, other))| {
        let by_site = || (one.key != other.key && is_shifted(&a[index..], &b[index..])).then_some(Disagreement::Site);
        Some((index, one.conflict(other).or_else(by_site)?))
    });
    // Sequences that are out of step where the history starts were so before.
    let may_be_earlier = start > 1 && within.is_none_or(|(index, _)| index < WINDOW);
    let earlier = may_be_earlier.then(|| before_history(scope, first, second, start)).flatten();
    earlier.or_else(|| {
        let (index, disagreement) = within?;
        let ordinal = start + index as u64;
        let sides = [(first, a[index]), (second, b[index])]
            .map(|(variant, step)| variant.side(Some(step.key), step.root, step.bytes));
        Some(Divergence { scope, disagreement, ordinals: ordinal..=ordinal, sides })
    })
}

/// Whether dropping a few calls from one sequence makes it agree better with the other.
fn is_shifted(a: &[Step], b: &[Step]) -> bool {
    let differences = |a: &[Step], b: &[Step], length| {
        (a.len() >= length && b.len() >= length)
            .then(|| a.iter().zip(b).take(length).filter(|(a, b)| (a.key, a.root) != (b.key, b.root)).count())
    };
    (1..=LARGEST_SHIFT).any(|shift| {
        [(a, b), (b, a)].into_iter().any(|(ahead, behind)| {
            let shifted = ahead.get(shift..).unwrap_or_default();
            let length = WINDOW.min(shifted.len()).min(behind.len());
            length > 0
                && shifted[0].key == behind[0].key
                && differences(shifted, behind, length) < differences(ahead, behind, length)
        })
    })
}

fn before_history(scope: ScopeIndex, first: &Variant, second: &Variant, start: u64) -> Option<Divergence> {
    let stride = first.member.view.stride.max(second.member.view.stride).max(1);
    let pairs = (1..)
        .map_while(|step| Some((step * stride, first.checkpoint(step * stride)?, second.checkpoint(step * stride)?)));
    let first_unequal =
        |part: fn(Checkpoint) -> u32| pairs.clone().find(|&(_, a, b)| part(a) != part(b)).map(|(ordinal, ..)| ordinal);
    let (unequal_calls, unequal_sites) = (first_unequal(|point| point.calls), first_unequal(|point| point.sites));
    let compared_up_to = pairs.last().map_or(0, |(ordinal, ..)| ordinal);

    // Calls by site before the history starts. A site that only one side uses is that side's role.
    let [a, b] = [first, second].map(|variant| {
        let mut tallies = variant.tallies();
        variant
            .from(start)
            .iter()
            .for_each(|step| drop(tallies.entry(step.key).and_modify(|(count, _)| *count = count.saturating_sub(1))));
        tallies
    });
    let has_roles = a.len() != b.len() || a.keys().any(|key| !b.contains_key(key));
    let is_uneven = a.iter().any(|(key, (count, _))| b.get(key).is_some_and(|(other, _)| other != count));
    let (disagreement, ordinals) = match unequal_calls {
        Some(ordinal) if ordinal - stride < start => (Disagreement::Procedure, ordinal - stride + 1..=ordinal),
        _ => {
            let is_out_of_step =
                first.from(start).iter().zip(second.from(start)).take(WINDOW).any(|(a, b)| a.key != b.key);
            if !is_uneven && !(is_out_of_step && unequal_sites.is_some() && !has_roles) {
                return None;
            }
            let agreed_up_to = unequal_sites.map_or(compared_up_to, |ordinal| ordinal - stride);
            let end = unequal_sites.filter(|_| !has_roles).map_or(start, |ordinal| ordinal.min(start));
            (Disagreement::Site, Some(agreed_up_to + 1).filter(|&first| first <= end)?..=end)
        }
    };

    // The site that the side which is behind has missed most often.
    let [ahead, behind] =
        if first.member.view.collectives >= second.member.view.collectives { [first, second] } else { [second, first] };
    let behind = behind.tallies();
    let missed = |(key, (count, _)): (u64, (u64, SiteId))| Some((count.checked_sub(behind.get(&key)?.0 + 1)?, key));
    let key = ahead.tallies().into_iter().filter_map(missed).max().map(|(_, key)| key);
    let sides = [first, second].map(|variant| variant.side(key, record::NO_PEER, UNKNOWN_BYTES));
    Some(Divergence { scope, disagreement, ordinals, sides })
}
