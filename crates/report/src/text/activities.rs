//! What each group of ranks is doing, with its pending operations and recent calls.

use finding::{Activity, Event, Location, Ranks, counted};

use super::frames;
use super::page::{BOLD, FAINT, Limits, PLAIN, Page};

pub fn write(page: &mut Page, activities: &[Activity]) {
    let (shown, hidden) = page.split(activities, page.limits.groups);
    for (index, activity) in shown.iter().enumerate() {
        page.line(&[(PLAIN, "  "), (BOLD, &activity.ranks.to_string()), (PLAIN, &describe(activity))]);
        if page.is_full_report() {
            write_list(page, "at", "", activity.path.iter().map(frames::long_name).collect());
        }
        if index < page.limits.detailed_groups {
            write_events(page, activity);
        } else if !activity.pending.is_empty() || !activity.recent.is_empty() {
            page.omit();
        }
    }
    if !hidden.is_empty() {
        let ranks: Ranks = hidden.iter().flat_map(|activity| activity.ranks.iter().copied()).collect();
        page.line(&[(FAINT, &format!("  and {}: {ranks}", counted(hidden.len() as u64, "more group")))]);
    }
}

/// The program's own line says more than the name of a library function that it called.
pub fn own_location(activity: &Activity) -> Option<&Location> {
    activity.path.iter().find(|frame| frame.line.is_some()).or(activity.path.first())
}

/// What follows the ranks' name.
pub fn describe(activity: &Activity) -> String {
    let mut text = format!(": {}", activity.doing);
    if let Some(location) = own_location(activity) {
        text += &format!(" ({location})");
    }
    if !activity.waits_for.is_empty() {
        text += &format!(", waiting for {}", activity.waits_for);
    }
    if activity.seconds_without_progress >= 1.0 {
        text += &format!("; no progress for {}", finding::duration(activity.seconds_without_progress));
    }
    text
}

fn write_events(page: &mut Page, activity: &Activity) {
    let ([pending, recent], whose) = (events(page, activity), whose_events(activity));
    write_list(page, "pending", &whose, pending);
    write_list(page, "recent", &whose, recent);
}

pub fn whose_events(activity: &Activity) -> String {
    match *activity.ranks {
        [first, _, ..] => format!(" on rank {first}"),
        _ => String::new(),
    }
}

pub fn all_events(activity: &Activity) -> [Vec<String>; 2] {
    events(&mut Page::new(Limits::NONE), activity)
}

/// The lines of pending operations, and of recent calls, that the page has room for.
fn events(page: &mut Page, activity: &Activity) -> [Vec<String>; 2] {
    let runs: Vec<Repeat> =
        activity.pending.chunk_by(|a, b| a == b).map(|run| Repeat { events: &run[..1], times: run.len() }).collect();
    let (shown, hidden) = page.split(&runs, page.limits.events);
    let mut pending: Vec<String> = shown.iter().flat_map(Repeat::lines).collect();
    let more = hidden.iter().map(|run| run.times as u64).sum::<u64>() + u64::from(activity.more_pending);
    if more > 0 {
        pending.push(format!("and {}", counted(more, "more operation")));
    }

    let mut recent: Vec<String> = Vec::new();
    for repeat in fold_backwards(&activity.recent, page.limits.events) {
        if recent.len() + repeat.events.len() > page.limits.events {
            page.omit();
            break;
        }
        recent.splice(..0, repeat.lines());
    }
    [pending, recent]
}

fn write_list(page: &mut Page, name: &str, whose: &str, lines: Vec<String>) {
    let width = "pending: ".len() + whose.len();
    for (index, line) in lines.iter().enumerate() {
        let lead = if index == 0 { format!("{name}{whose}:") } else { String::new() };
        page.line(&[(FAINT, &format!("    {lead:width$}")), (PLAIN, line)]);
    }
}

/// Events that came several times in a row.
struct Repeat<'a> {
    events: &'a [Event],
    times: usize,
}

impl Repeat<'_> {
    fn lines(&self) -> Vec<String> {
        let line = |event: &Event| match &event.location {
            Some(location) => format!("{} ({location})", event.text),
            None => event.text.clone(),
        };
        let mut lines: Vec<String> = self.events.iter().map(line).collect();
        match (lines.as_mut_slice(), self.times) {
            (_, 1) => {}
            ([only], times) => *only += &format!(", {times} times"),
            (all, times) => {
                let count = all.len();
                lines.push(format!("(these {count} calls, {times} times)"));
            }
        }
        lines
    }
}

/// Folds loops of up to `longest` calls, the newest first.
fn fold_backwards(mut events: &[Event], longest: usize) -> impl Iterator<Item = Repeat<'_>> {
    std::iter::from_fn(move || {
        let repeats = (1..=events.len().min(longest)).map(|period| {
            let last = &events[events.len() - period..];
            Repeat { events: last, times: events.rchunks(period).take_while(|chunk| *chunk == last).count() }
        });
        let best = repeats.rev().max_by_key(|repeat| repeat.events.len() * (repeat.times - 1))?;
        events = &events[..events.len() - best.events.len() * best.times];
        Some(best)
    })
}
