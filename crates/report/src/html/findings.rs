//! Findings, with their source lines.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use finding::{Finding, Location, Place, counted};
use maud::{Markup, html};

use super::sources::excerpt;
use super::{Sources, Text, prose};
use crate::Rule;
use crate::text::source_line::SourceLine;
use crate::text::{findings, frames};

/// With more findings than this, the others are folded away under their codes.
const MOST_OPEN: usize = 4;

pub fn list(all: &[Finding], rules: &[Rule], sources: &Sources) -> Markup {
    let all = findings::by_importance(all);
    let (open, rest) = all.split_at(if all.len() > MOST_OPEN { 1 } else { all.len() });
    let mut by_code: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for &finding in rest {
        by_code.entry((Reverse(finding.severity), finding.code.as_str())).or_default().push(finding);
    }
    html! {
        @for finding in open { (card(finding, rules, sources, true)) }
        @for ((_, code), group) in by_code {
            details.code open[!sources.is_empty()] {
                summary {
                    (badge(group[0])) " " (counted(group.len() as u64, "finding"))
                    @if let Some(rule) = rules.iter().find(|rule| rule.code == code) { ": " (rule.title) }
                }
                @for finding in group { (card(finding, rules, sources, false)) }
            }
        }
    }
}

fn badge(finding: &Finding) -> Markup {
    html! { span.badge.(findings::severity_name(finding.severity)) { (Text(&findings::title(finding))) } }
}

fn card(finding: &Finding, rules: &[Rule], sources: &Sources, is_open: bool) -> Markup {
    let (asides, places): (Vec<&Place>, Vec<&Place>) = finding.places.iter().partition(|place| place.aside);
    let first_line = places.first().and_then(|place| place.path.first()).filter(|_| !is_open);
    html! {
        details.finding.(findings::severity_name(finding.severity)) open[is_open] {
            summary {
                @if is_open { (badge(finding)) " " }
                strong { (prose(&finding.message)) }
                @if let Some(location) = first_line { " " span.faint { (Text(&location.to_string())) } }
            }
            .sides[!sources.is_empty()] {
                @for (index, group) in findings::by_line(&places).iter().enumerate() { (snippet(group, sources, index == 0)) }
            }
            @if !finding.notes.is_empty() {
                ul { @for note in &finding.notes { li { (prose(note)) } } }
            }
            @if !asides.is_empty() {
                details.asides {
                    summary { "Where ranks wait" }
                    @for group in findings::by_line(&asides) { (snippet(&group, sources, false)) }
                }
            }
            @if rules.iter().any(|rule| rule.code == finding.code) {
                p { a href={ "#code-" (finding.code) } { "About " (finding.code) } }
            }
        }
    }
}

/// `places` share one source line.
fn snippet(places: &[&Place], sources: &Sources, is_primary: bool) -> Markup {
    let unknown = Location::default();
    let (location, callee) = (places[0].path.first().unwrap_or(&unknown), &places[0].callee);
    html! {
        .snippet.primary[is_primary] {
            .position {
                (Text(frames::position(location).as_deref().unwrap_or("unknown line")))
                @if let Some(function) = &location.function { span.faint { " in " (Text(function)) } }
            }
            @match (excerpt(sources, location, callee), SourceLine::new(location, callee)) {
                (Some(excerpt), _) => (excerpt),
                (_, Some(source)) => {
                    @let [before, call, after] = source.around(callee);
                    pre { span.number { @if let Some(line) = location.line { (line) } } (before) mark { (call) } (after) }
                }
                _ if !callee.is_empty() => pre { mark { (Text(callee)) } },
                _ => {}
            }
            @for place in places {
                .label {
                    @if !place.ranks.is_empty() { b { (place.ranks) } @if !place.label.is_empty() { ": " } }
                    (Text(&place.label))
                    @for caller in place.path.iter().skip(1) {
                        @let name = html! { "called from " (Text(&frames::long_name(caller))) };
                        @match excerpt(sources, caller, "") {
                            Some(excerpt) => details { summary.faint { (name) } (excerpt) },
                            None => .faint { (name) },
                        }
                    }
                }
            }
        }
    }
}
