//! The part of a trace that the user has asked for.

use std::ops::{Range, RangeInclusive};

use finding::{counted, printable};
use timeline::{Call, CallKind, LaneIndex, Message, Rank, Sample, SiteIndex, Stamp, Time, Trace};

/// An empty list allows all.
#[derive(Default)]
pub struct Filter {
    pub ranks: Vec<RangeInclusive<Rank>>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// Names in any case, with or without `MPI_`. A `*` stands for any text.
    pub functions: Vec<String>,
}

pub struct Selection<'a> {
    pub(crate) trace: &'a Trace,
    pub(crate) from: Time,
    pub(crate) to: Time,
    ranks: Vec<bool>,
    sites: Vec<bool>,
    has_samples: bool,
}

impl<'a> Selection<'a> {
    /// Refuses, in a sentence, what cannot be in the trace.
    pub fn new(trace: &'a Trace, filter: &Filter) -> Result<Self, String> {
        let (from, to, size) = (filter.from.unwrap_or(0), filter.to.unwrap_or(Time::MAX), trace.ranks.len() as Rank);
        if let Some(ranks) = filter.ranks.iter().find(|ranks| *ranks.start() >= size) {
            return Err(format!("there is no rank {}: the job has {}", ranks.start(), counted(size.into(), "rank")));
        }
        if from > to {
            return Err("--from is later than --to".into());
        }
        if from > trace.end {
            return Err(format!("--from is later than the trace's end, at {:.9} s", trace.end as f64 / 1e9));
        }
        let mut functions = vec![filter.functions.is_empty(); trace.functions.len()];
        for pattern in &filter.functions {
            let named = |index: &usize| matches(&plain(pattern), &plain(&trace.functions[*index]));
            if (0..functions.len()).filter(named).map(|index| functions[index] = true).count() == 0 {
                let mut known = trace.functions[1..].to_vec();
                known.sort();
                return Err(printable(&format!("the trace has no call of {pattern}; it has {}", known.join(", "))));
            }
        }
        let is_chosen = |rank| filter.ranks.is_empty() || filter.ranks.iter().any(|ranks| ranks.contains(&rank));
        let sites = trace.sites.iter().map(|site| functions[site.function as usize]).collect();
        Ok(Self {
            trace,
            from,
            to,
            ranks: (0..size).map(is_chosen).collect(),
            sites,
            has_samples: filter.functions.is_empty(),
        })
    }

    pub(crate) fn has_rank(&self, rank: Rank) -> bool {
        self.ranks[rank as usize]
    }

    /// None if only some functions are asked for.
    pub(crate) fn samples(&self, rank: Rank) -> Vec<Sample> {
        let mut samples = if self.has_samples && self.has_rank(rank) { self.trace.samples(rank) } else { Vec::new() };
        samples.retain(|sample| self.touches(sample.time, sample.time));
        samples
    }

    pub(crate) fn has_site(&self, site: SiteIndex) -> bool {
        self.sites[site as usize]
    }

    pub(crate) fn rank_of(&self, lane: LaneIndex) -> Rank {
        self.trace.lanes[lane as usize].rank
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = LaneIndex> {
        (0..self.trace.lanes.len() as LaneIndex).filter(|&lane| self.has_rank(self.rank_of(lane)))
    }

    pub(crate) fn blocks(&self, lane: LaneIndex) -> Range<usize> {
        let lane = &self.trace.lanes[lane as usize];
        let first = self.from.checked_sub(1).map_or(0, |before| lane.block_at(before));
        first..lane.block_at(self.to) + 1
    }

    #[inline]
    pub(crate) fn touches(&self, begin: Time, end: Time) -> bool {
        begin <= self.to && end >= self.from
    }

    /// For a call of a chosen lane.
    #[inline]
    pub(crate) fn has_call(&self, call: &Call) -> bool {
        call.kind != CallKind::Hidden && self.touches(call.begin, call.end) && self.has_site(call.site)
    }

    /// By its rank and function alone.
    pub(crate) fn has_place(&self, stamp: Stamp) -> bool {
        self.has_rank(self.rank_of(stamp.lane)) && self.has_site(stamp.site)
    }

    pub(crate) fn has_both_ends(&self, message: &Message) -> bool {
        [message.sent, message.received].iter().all(|&end| self.has_place(end) && self.touches(end.time, end.time))
    }
}

fn plain(name: &str) -> String {
    let name = name.to_lowercase();
    name.strip_prefix("mpi_").unwrap_or(&name).to_owned()
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.is_some_and(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1)).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        let names = ["MPI_Send", "MPI_Isend", "MPI_Sendrecv", "MPI_Wait"];
        let found = |pattern| names.map(|name| u8::from(matches(&plain(pattern), &plain(name))));
        assert_eq!(found("send"), [1, 0, 0, 0]);
        assert_eq!(found("mpi_send*"), [1, 0, 1, 0]);
        assert_eq!(found("*send"), [1, 1, 0, 0]);
        assert_eq!(found("*e*e*"), [0, 0, 1, 0]);
        assert_eq!(found("send*d"), [0; 4]);
    }
}
