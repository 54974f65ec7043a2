//! How two runs differ, on one screen.

use finding::difference::{ChangeKind, Comparison, Parting};
use finding::{Ranks, VerdictKind, counted, grouped};

use super::page::{BOLD, FAINT, Limits, MARGIN, PLAIN, Page, SCREEN_ROWS};
use super::source_line::SourceLine;
use super::{Detail, frames};

const SIDES: [&str; 2] = ["A", "B"];
const MOST_GROUPS: usize = 6;
const CHANGES_PER_GROUP: usize = 4;

pub fn diff_text(comparison: &Comparison, detail: Detail) -> String {
    let with_groups = |groups: usize| {
        let mut page = Page::new(Limits::NONE);
        write(&mut page, comparison, groups);
        page
    };
    let fitting = || (2..=MOST_GROUPS).rev().map(with_groups).find(|page| page.rows <= SCREEN_ROWS);
    if detail == Detail::Full { with_groups(usize::MAX) } else { fitting().unwrap_or_else(|| with_groups(1)) }.text
}

fn write(page: &mut Page, Comparison { runs, calls, same_ranks, surroundings, notices }: &Comparison, groups: usize) {
    for (side, run) in SIDES.iter().zip(runs) {
        let about = format!("{}: {} ({}, {})", run.run, run.program, counted(run.ranks.into(), "rank"), run.library);
        page.line(&[(MARGIN, side), (PLAIN, " is "), (PLAIN, &about)]);
        if run.verdict.kind != VerdictKind::None {
            page.line(&[(PLAIN, "  verdict: "), (PLAIN, &run.verdict.summary)]);
        }
    }
    let (shown, rest) = page.split(calls, groups);
    shown.iter().for_each(|parting| write_parting(page, parting));
    if !rest.is_empty() {
        let ranks: Ranks = rest.iter().flat_map(|parting| parting.ranks.iter().copied()).collect();
        page.line(&[(FAINT, &format!("{ranks}: other differences, which `--full` shows"))]);
    }
    if !same_ranks.is_empty() {
        page.line(&[(BOLD, &format!("{same_ranks}:")), (PLAIN, " the same calls")]);
    }
    if surroundings.is_empty() {
        page.line(&[(PLAIN, "no difference in library, launcher, settings or control variables")]);
    }
    let (shown, rest) = page.split(surroundings, groups.saturating_mul(CHANGES_PER_GROUP));
    for change in shown {
        let kind = match change.kind {
            ChangeKind::ControlVariable => "control variable ",
            ChangeKind::Setting => "setting ",
            ChangeKind::Job | ChangeKind::Library => "",
        };
        let [first, second] = change.values.each_ref().map(|value| value.as_deref().unwrap_or("not set"));
        let name = format!("{kind}{}:", change.name);
        page.line(&[(BOLD, &name), (PLAIN, &format!(" {first} in A, {second} in B"))]);
    }
    if !rest.is_empty() {
        page.line(&[(FAINT, &format!("and {}, which `--full` shows", counted(rest.len() as u64, "other difference")))]);
    }
    notices.iter().for_each(|notice| page.line(&[(BOLD, "note: "), (PLAIN, notice)]));
}

fn write_parting(page: &mut Page, Parting { ranks, differs_in, number, calls }: &Parting) {
    let how = match *differs_in {
        "end" => "is where one run ends".into(),
        "match" => "matches another message".into(),
        part => format!("differs in its {part}"),
    };
    let whose = if ranks.len() > 1 { format!("rank {}'s ", ranks[0]) } else { String::new() };
    page.line(&[(BOLD, &format!("{ranks}:")), (PLAIN, &format!(" {whose}call {} {how}", grouped(*number)))]);
    let places = calls.each_ref().map(|call| {
        let location = call.location.as_ref()?;
        let source = SourceLine::new(location, call.procedure.as_deref().unwrap_or_default()).map(|line| line.text());
        Some((frames::position(location)?, source.map(|text| format!(" | {}", text.trim_start()))))
    });
    for (side, call) in calls.iter().enumerate() {
        page.line(&[(PLAIN, "  "), (MARGIN, SIDES[side]), (PLAIN, ": "), (PLAIN, &call.text)]);
        if let Some((position, source)) = places[side].as_ref().filter(|_| side == 1 || places[0] != places[1]) {
            page.line(&[(MARGIN, "     --> "), (PLAIN, position), (PLAIN, source.as_deref().unwrap_or_default())]);
        }
    }
}
