//! The first collective call at which a scope's members went different ways.
//!
//! Members may make one collective call from different sites. So a difference of sites counts only
//! if the sequences agree better once one is shifted, as they do after a skipped call.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::Arc;

use record::{Checkpoint, Flow, Process, SiteId, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use crate::{Member, Model, Rank, ScopeIndex, procedure, site_key};

/// Calls compared after a difference, and the largest shift tried.
const WINDOW: usize = 24;
const LARGEST_SHIFT: usize = 12;
/// A larger count of calls is damage.
const MOST_CALLS: u64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disagreement {
    /// Before the kept history it also stands for `Root`: checkpoints hash the two together.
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
    pub ordinals: RangeInclusive<u64>,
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

/// Where two variants part.
struct Difference {
    disagreement: Disagreement,
    ordinals: RangeInclusive<u64>,
    /// Both have kept the call.
    is_kept: bool,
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
        self.calls() - self.steps.len() as u64 + 1
    }

    fn calls(&self) -> u64 {
        self.member.view.collectives
    }

    fn from(&self, ordinal: u64) -> &[Step<'a>] {
        usize::try_from(ordinal - self.first_kept()).ok().and_then(|start| self.steps.get(start..)).unwrap_or_default()
    }

    /// Calls by site key, over the whole run.
    fn tallies(&self) -> FxHashMap<u64, (u64, SiteId)> {
        let channels = self.process.recording.channels.iter();
        let tallies =
            channels.filter(|channel| channel.flow == Flow::Collectives && channel.scope == self.member.view.id);
        tallies.map(|channel| (site_key(self.process, channel.site), (channel.count, channel.site))).collect()
    }

    fn side(&self, ranks: Vec<Rank>, key: Option<u64>, root: i32, bytes: u64) -> Side {
        let site = self.process.code.sites.iter().position(|site| Some(site.key) == key).map(|site| site as SiteId);
        let calls_from_site = key.and_then(|key| Some(self.tallies().get(&key)?.0)).unwrap_or(0);
        Side { ranks, site, root, bytes, calls_from_site }
    }

    fn checkpoint(&self, ordinal: u64) -> Option<Checkpoint> {
        self.member.view.checkpoints.get((ordinal / self.member.view.stride.max(1)).checked_sub(1)? as usize).copied()
    }
}

impl Model<'_> {
    /// `None` if the members agree as far as all of them have come.
    pub fn divergence(&self, scope: ScopeIndex) -> Option<Divergence> {
        let variants = self.variants(scope);
        // Two members that disagree imply two such neighbours in the order of progress, whose
        // histories also overlap most. Pairs with the largest variant come first, and win ties.
        let largest = variants.first()?;
        let mut by_progress: Vec<&Variant> = variants.iter().collect();
        by_progress.sort_by_key(|variant| Reverse(variant.calls()));
        let neighbours = by_progress.windows(2).map(|pair| [pair[0], pair[1]]);
        let pairs = variants[1..].iter().map(|other| [largest, other]).chain(neighbours);
        let (pair, Difference { disagreement, ordinals, is_kept }) = pairs
            .filter_map(|pair| Some((pair, compare(pair[0], pair[1])?)))
            .min_by_key(|(_, Difference { ordinals, disagreement, .. })| {
                (*ordinals.end(), *disagreement == Disagreement::Site, Reverse(*ordinals.start()))
            })?;

        // Members that made the same call there may still differ in how far they have come.
        let mut sides = pair.map(|variant| (variant, variant.ranks.clone()));
        for other in variants.iter().filter(|&other| pair.iter().all(|&variant| !std::ptr::eq(variant, other))) {
            let differs =
                |variant| compare(variant, other).is_some_and(|found| found.ordinals.start() <= ordinals.end());
            match pair.map(differs) {
                [false, true] => sides[0].1.extend(&other.ranks),
                [true, false] => sides[1].1.extend(&other.ranks),
                _ => {}
            }
        }
        sides.sort_by_key(|(_, ranks)| Reverse(ranks.len()));
        let missed = if is_kept { None } else { missed_site(sides[0].0, sides[1].0) };
        let sides = sides.map(|(variant, ranks)| {
            if is_kept {
                let step = variant.from(*ordinals.start())[0];
                variant.side(ranks, Some(step.key), step.root, step.bytes)
            } else {
                variant.side(ranks, missed, record::NO_PEER, UNKNOWN_BYTES)
            }
        });
        Some(Divergence { scope, disagreement, ordinals, sides })
    }

    /// The largest first.
    fn variants(&self, scope: ScopeIndex) -> Vec<Variant<'_>> {
        let mut variants = Vec::<Variant>::new();
        let (mut by_storage, mut by_steps) = (FxHashMap::default(), FxHashMap::default());
        for rank in self.scopes.get(scope).ranks() {
            let (Some(process), Some(member)) = (self.job.process(rank), self.scopes.member_of(rank, scope)) else {
                continue;
            };
            if process.recording.torn {
                continue;
            }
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
        variants.retain(|variant| (variant.steps.len() as u64..MOST_CALLS).contains(&variant.calls()));
        variants.sort_by_key(|variant| Reverse((variant.ranks.len(), variant.calls())));
        variants
    }
}

fn compare(first: &Variant, second: &Variant) -> Option<Difference> {
    let start = first.first_kept().max(second.first_kept());
    let (a, b) = (first.from(start), second.from(start));
    let within = (0..).zip(a.iter().zip(b)).find_map(|(index, (one, other))| {
        let by_site = || (one.key != other.key && is_shifted(&a[index..], &b[index..])).then_some(Disagreement::Site);
        let (disagreement, ordinal) = (one.conflict(other).or_else(by_site)?, start + index as u64);
        Some(Difference { disagreement, ordinals: ordinal..=ordinal, is_kept: true })
    });
    let earlier = (start > 1).then(|| before_history(first, second, start, within.as_ref())).flatten();
    earlier.map(|(disagreement, ordinals)| Difference { disagreement, ordinals, is_kept: false }).or(within)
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

/// `start` is the first call that both have kept, and `within` their first difference from there on.
fn before_history(
    first: &Variant,
    second: &Variant,
    start: u64,
    within: Option<&Difference>,
) -> Option<(Disagreement, RangeInclusive<u64>)> {
    let stride = first.member.view.stride.max(second.member.view.stride).max(1);
    let pairs = (stride..=first.calls().min(second.calls()))
        .step_by(usize::try_from(stride).ok()?)
        .map_while(|ordinal| Some((ordinal, first.checkpoint(ordinal)?, second.checkpoint(ordinal)?)));
    let first_unequal =
        |part: fn(Checkpoint) -> u32| pairs.clone().find(|&(_, a, b)| part(a) != part(b)).map(|(ordinal, ..)| ordinal);
    let (unequal_calls, unequal_sites) = (first_unequal(|point| point.calls), first_unequal(|point| point.sites));
    let agreed_up_to = unequal_sites
        .map_or_else(|| pairs.clone().last().map_or(0, |(ordinal, ..)| ordinal), |ordinal| ordinal - stride);

    let (a, b) = (first.from(start), second.from(start));
    let agreeing = within.map(|within| (within.ordinals.start() - start) as usize);
    // A call skipped before the history shows only once a run of calls from one site ends.
    let may_be_echo = agreeing.is_some_and(|length| {
        [a, b].iter().any(|steps| steps[..=length].iter().all(|step| step.key == steps[0].key))
            && is_shifted(&a[length..], &b[length..])
    });
    if let Some(end) = unequal_calls.filter(|end| end - stride + 1 < start) {
        let is_explained = !may_be_echo && within.is_some_and(|within| *within.ordinals.start() <= end);
        if !is_explained {
            // After a skipped call the sites may differ a little sooner than the procedures.
            let agreed = end - stride;
            let is_near = (agreed.saturating_sub(stride.max(WINDOW as u64))..agreed).contains(&agreed_up_to);
            return Some((Disagreement::Procedure, if is_near { agreed_up_to } else { agreed } + 1..=end));
        }
    }
    // Sequences that were out of step before the history still are where it starts.
    if agreeing.is_some_and(|length| length >= WINDOW) || agreed_up_to + 1 >= start {
        return None;
    }

    // Calls by site before the history starts. A site that only one side uses is that side's role.
    let [one, other] = [first, second].map(|variant| {
        let mut tallies = variant.tallies();
        for step in variant.from(start) {
            tallies.entry(step.key).and_modify(|(count, _)| *count = count.saturating_sub(1));
        }
        tallies
    });
    let has_roles = one.len() != other.len() || one.keys().any(|key| !other.contains_key(key));
    // A member that has yet to get there has made fewer calls, which is no sign of a fault.
    let is_uneven = first.calls().min(second.calls()) + 1 >= start
        && one.iter().any(|(key, (count, _))| other.get(key).is_some_and(|(theirs, _)| theirs != count));
    let is_out_of_step = a.iter().zip(b).take(WINDOW).any(|(a, b)| a.key != b.key);
    let end = match (unequal_sites.filter(|&ordinal| ordinal < start && !has_roles), within) {
        (Some(ordinal), _) if is_uneven || is_out_of_step => ordinal,
        _ if is_uneven => start,
        (_, Some(within)) if may_be_echo && within.disagreement == Disagreement::Site => *within.ordinals.end(),
        _ => return None,
    };
    Some((Disagreement::Site, agreed_up_to + 1..=end))
}

/// The key of the site that the side which is behind has missed most often.
fn missed_site(first: &Variant, second: &Variant) -> Option<u64> {
    let [ahead, behind] = if first.calls() >= second.calls() { [first, second] } else { [second, first] };
    let (own, theirs) = (ahead.tallies(), behind.tallies());
    // Members may make one call from two sites, which then have equal counts.
    let has_twin = |count, site| {
        let mut only_theirs = theirs.iter().filter(|(key, _)| !own.contains_key(key));
        only_theirs.any(|(_, &(other_count, other_site))| {
            (other_count, procedure(behind.process, other_site)) == (count, procedure(ahead.process, site))
        })
    };
    let missed = |(&key, &(count, site)): (&u64, &(u64, SiteId))| match theirs.get(&key) {
        Some(&(theirs, _)) => (count > theirs).then(|| (true, count - theirs, key)),
        // A site that it has never used may be the other's role, so it comes last.
        None => (count <= ahead.calls() - behind.calls() && !has_twin(count, site)).then_some((false, count, key)),
    };
    own.iter().filter_map(missed).max().map(|(.., key)| key)
}
