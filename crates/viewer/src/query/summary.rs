//! What the page needs before it can draw: the names of things, and the job's report.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use finding::Location;
use serde::Deserialize;
use serde_json::{Value, json};
use timeline::{LaneIndex, ScopeIndex, SiteIndex, Time};

use super::Reading;
use crate::index::CallKey;

pub fn summary(reading: &Reading) -> Value {
    let (trace, calls) = (reading.trace, &reading.edition.calls.directory);
    let mut counts = vec![0; trace.functions.len()];
    let mut users: BTreeMap<ScopeIndex, Vec<LaneIndex>> = BTreeMap::new();
    for lane in reading.all_lanes() {
        reading.calls(lane).totals(|tally| {
            let key = CallKey(tally.key);
            counts.get_mut(key.function() as usize).into_iter().for_each(|count| *count += tally.count);
            if let Some(member) = trace.member(trace.lanes[lane as usize].rank, key.scope()) {
                let lanes = users.entry(member.scope).or_default();
                lanes.extend((lanes.last() != Some(&lane)).then_some(lane));
            }
        });
    }
    let sites = trace.sites.iter().map(|site| {
        let place = site.path.first();
        json!([site.function, place.map(Location::to_string), place.and_then(|place| place.function.as_ref())])
    });
    let ranks = trace.ranks.iter().map(|rank| json!([rank.host, rank.pid]));
    let lanes = reading.all_lanes().zip(&trace.lanes).map(|(index, lane)| {
        // The first thread lasts as long as its process. Of the others, only their calls are known.
        let process = &trace.ranks[lane.rank as usize];
        let span = if index == process.lanes.start { process.span.clone() } else { reading.calls(index).span() };
        json!([lane.rank, lane.thread, span.start, span.end])
    });
    let replayed = reading.edition.replayed.as_ref().map(|stored| &stored.directory);
    let report = &trace.report;
    json!({
        "program": report.program,
        "library": report.library,
        "command": trace.command,
        "is_live": trace.is_live,
        "end": trace.end,
        "whole_until": (trace.whole_until != Time::MAX).then_some(trace.whole_until),
        "ranks": ranks.collect::<Value>(),
        "lanes": lanes.collect::<Value>(),
        "functions": trace.functions,
        "counts": counts,
        "sites": sites.collect::<Value>(),
        "scopes": trace.scopes.iter().map(|scope| scope.name.as_str()).collect::<Value>(),
        "scope_users": Vec::from_iter(users),
        "variables": trace.variables,
        "pauses": calls.pauses,
        "notices": calls.notices,
        "is_replayed": replayed.is_some(),
        "causes": replayed.map_or(&[][..], |replayed| &replayed.causes),
        "only_sums_from": replayed.and_then(|replayed| replayed.only_sums_from),
        "verdict": report.verdict,
        "findings": report.findings,
        "activities": report.activities,
    })
}

#[derive(Deserialize)]
pub struct SiteQuestion {
    site: SiteIndex,
}

/// The program's own line, then its callers.
pub fn site<'a>(reading: &Reading<'a>, question: &SiteQuestion) -> Result<&'a [Location]> {
    Ok(&reading.trace.sites.get(question.site as usize).context("there is no such site")?.path)
}
