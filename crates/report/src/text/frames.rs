//! How code is named, with whatever is known of it.

use std::path::Path;

use finding::{JobReport, Location};
use unicode_width::UnicodeWidthStr;

use super::page::{Page, SCREEN_COLUMNS};

/// A C++ name can fill a screen by itself.
const BRIEF_NAME_CHARACTERS: usize = 60;

/// `src/solver.c:19`, relative to the working directory if it lies below it; else `a.out+0x1a2b`.
pub fn position(location: &Location) -> Option<String> {
    match location {
        Location { file: Some(file), line: Some(line), .. } => {
            let file = Path::new(file);
            let below_here = std::env::current_dir().ok().and_then(|here| file.strip_prefix(here).ok());
            let file = below_here.or(file.strip_prefix(".").ok()).unwrap_or(file);
            Some(format!("{}:{line}", file.display()))
        }
        Location { module: Some(module), address: Some(address), .. } => Some(format!("{module}+{address:#x}")),
        _ => location.module.clone(),
    }
}

pub fn function(page: &mut Page, location: &Location) -> Option<String> {
    let name = location.function.as_ref()?;
    match name.char_indices().nth(BRIEF_NAME_CHARACTERS) {
        Some((end, _)) if !page.is_full_report() => {
            page.omit();
            Some(format!("{}...", &name[..end]))
        }
        _ => Some(name.clone()),
    }
}

/// A line of the full report: `step (src/solver.c:40)`.
pub fn long_name(location: &Location) -> String {
    match (&location.function, position(location)) {
        (Some(function), Some(position)) => format!("{function} ({position})"),
        (None, Some(position)) => position,
        (_, None) => location.to_string(),
    }
}

fn short_name(page: &mut Page, location: &Location) -> String {
    match function(page, location) {
        Some(function) if has_line(location) => format!("{function} ({location})"),
        Some(function) => function,
        None => location.to_string(),
    }
}

fn has_line(location: &Location) -> bool {
    location.file.is_some() && location.line.is_some()
}

/// `step (solver.c:40) < ... < main (solver.c:52)`, to follow `used` columns on one line. The innermost
/// frame stays; then frames whose source is at hand, which are the program's own, outlast the others.
pub fn chain(page: &mut Page, frames: &[Location], used: usize) -> String {
    let mut names: Vec<Option<String>> = frames.iter().map(|frame| Some(short_name(page, frame))).collect();
    let mut expendable: Vec<usize> = (1..frames.len()).collect();
    expendable.sort_by_key(|&depth| (frames[depth].source.is_none(), !has_line(&frames[depth]), depth));
    loop {
        let mut shown: Vec<&str> = names.iter().map(|name| name.as_deref().unwrap_or("...")).collect();
        shown.dedup_by(|a, b| *a == "..." && *b == "...");
        let text = shown.join(" < ");
        match expendable.pop() {
            Some(depth) if used + text.width() > SCREEN_COLUMNS => names[depth] = None,
            _ => return text,
        }
        page.omit();
    }
}

/// How to get lines, if a place that the report points at has none.
pub fn debug_hint(job: &JobReport) -> Option<String> {
    let places = job.findings.iter().flat_map(|finding| &finding.places).map(|place| &place.path);
    let paths = places.chain(job.activities.iter().map(|activity| &activity.path));
    // A system library without lines is no loss while the program's call to it has one.
    let location = paths.filter(|path| !path.iter().any(has_line)).find_map(|path| path.first())?;
    let module = location.module.as_deref().unwrap_or("the program");
    Some(format!("{module} has no line information: build it with -g to see source lines"))
}
