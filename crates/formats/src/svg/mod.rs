//! A timeline as a picture whose size has a bound, however long the trace.

mod summary;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use finding::{counted, printable};
use maud::{Markup, html};
use timeline::{Time, Trace};

use self::summary::{COLUMNS, Cell, MOST_ARROWS, Row, Summary, Total};
use crate::Selection;

/// For the functions that took longest; the last is for all others. Paul Tol's, which suit the colour-blind.
const COLOURS: [&str; 9] =
    ["#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee7733", "#332288", "#999999"];
const OTHERS: usize = COLOURS.len() - 1;
const OUTSIDE_MPI: &str = "#f0f0f0";
const LEFT: usize = 130;
const TOP: usize = 76;
const WIDTH: usize = LEFT + COLUMNS + 40;
const LINE: usize = 18;
const LEGEND_COLUMNS: usize = 3;
/// A bar has one of this many heights.
const LEVELS: usize = 8;

/// Returns the number of calls.
pub fn svg(selection: &Selection, mut out: impl Write) -> io::Result<u64> {
    let summary = Summary::of(selection);
    let mut ranking: Vec<usize> =
        (0..summary.totals.len()).filter(|&function| summary.totals[function].calls > 0).collect();
    ranking.sort_by(|&a, &b| summary.totals[b].time.total_cmp(&summary.totals[a].time));
    let bar = LEVELS * (64 / summary.rows.len().max(1)).clamp(1, 4);
    let picture = Picture { trace: selection.trace, summary, ranking, bar };
    out.write_all(picture.draw().0.as_bytes())?;
    out.flush().map(|()| picture.total(&picture.ranking).calls)
}

struct Picture<'a> {
    trace: &'a Trace,
    summary: Summary,
    /// The functions that were called, the longest first.
    ranking: Vec<usize>,
    /// A full bar's height.
    bar: usize,
}

impl Picture<'_> {
    fn pitch(&self) -> usize {
        self.bar + self.bar / 4 + 2
    }

    fn total(&self, functions: &[usize]) -> Total {
        let totals = functions.iter().map(|&function| self.summary.totals[function]);
        totals.fold(Total::default(), |a, b| Total { calls: a.calls.saturating_add(b.calls), time: a.time + b.time })
    }

    fn draw(&self) -> Markup {
        let (plot, entries, notes) = (self.summary.rows.len() * self.pitch(), self.legend_entries(), self.notes());
        let notes_top = TOP + plot + LINE * (2 + entries.len().div_ceil(LEGEND_COLUMNS));
        let height = notes_top + LINE * notes.len();
        let report = &self.trace.report;
        let calls = counted(self.total(&self.ranking).calls, "call");
        let title = printable(&format!(
            "{}: {}, {calls} shown",
            report.program,
            counted(self.trace.ranks.len() as u64, "rank")
        ));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height) viewBox={ "0 0 " (WIDTH) " " (height) }
                font-family="sans-serif" font-size="12" role="img" {
                title { (title) }
                defs {
                    pattern #hatch width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                        rect width="1.5" height="6" fill-opacity="0.6" {}
                    }
                    marker #head viewBox="0 0 6 6" refX="6" refY="3" markerWidth="7" markerHeight="7" orient="auto" {
                        path d="M0 0L6 3L0 6z" {}
                    }
                }
                rect width="100%" height="100%" fill="white" {}
                text x=(LEFT) y="28" font-size="16" font-weight="bold" { (title) }
                g transform={ "translate(" (LEFT) " " (TOP) ")" } {
                    (self.axis(plot))
                    (self.rows())
                    (self.arrows())
                    g #legend transform={ "translate(0 " (plot + LINE) ")" } {
                        @for (index, (fill, text)) in entries.iter().enumerate() {
                            @let (x, y) = (index % LEGEND_COLUMNS * (COLUMNS / LEGEND_COLUMNS), index / LEGEND_COLUMNS * LINE);
                            rect x=(x) y=(y) width="12" height="12" fill=(fill) {}
                            text x=(x + 18) y=(y + 10) { (text) }
                        }
                    }
                }
                @for (index, note) in notes.iter().enumerate() {
                    text x=(LEFT) y=(notes_top + LINE * index) fill="#555" { (printable(note)) }
                }
            }
        }
    }

    fn axis(&self, height: usize) -> Markup {
        let span = &self.summary.span;
        let (step, label) = ticks(span.end - span.start, span.end);
        let times = (span.start.div_ceil(step)..=span.end / step).map(|tick| tick * step);
        html! {
            g #axis text-anchor="middle" {
                @for time in times {
                    @let x = format!("{:.1}", self.summary.column(time));
                    line x1=(x) x2=(x) y1="-8" y2=(height) stroke="#bbb" {}
                    text x=(x) y="-14" { (label(time)) }
                }
            }
        }
    }

    fn label(&self, row: &Row) -> String {
        let [first, last] = [row.lanes[0], row.lanes[row.lanes.len() - 1]].map(|lane| &self.trace.lanes[lane as usize]);
        match row.lanes.len() {
            1 if self.trace.ranks[first.rank as usize].lanes.len() > 1 => {
                format!("rank {}, thread {}", first.rank, first.thread)
            }
            _ if first.rank == last.rank => format!("rank {}", first.rank),
            _ => format!("ranks {}-{}", first.rank, last.rank),
        }
    }

    fn rows(&self) -> Markup {
        let look = |cell: &Option<Cell>| {
            let Cell { function, share } = (*cell)?;
            let colour = self.ranking.iter().take(OTHERS).position(|&known| known == function).unwrap_or(OTHERS);
            Some((colour, ((share * LEVELS as f64).round() as usize * self.bar / LEVELS).clamp(1, self.bar)))
        };
        let mut paths = BTreeMap::<usize, String>::new();
        for (index, row) in self.summary.rows.iter().enumerate() {
            let (looks, mut x) = (row.cells.iter().map(look).collect::<Vec<_>>(), 0);
            for run in looks.chunk_by(|a, b| a == b) {
                if let Some((colour, height)) = run[0] {
                    let base = index * self.pitch() + self.bar;
                    let _ = write!(paths.entry(colour).or_default(), "M{x} {base}v-{height}h{}v{height}z", run.len());
                }
                x += run.len();
            }
        }
        let rows = || self.summary.rows.iter().enumerate().map(|(index, row)| (index * self.pitch(), row));
        html! {
            g #rows text-anchor="end" font-size=(self.pitch().min(14) - 2) {
                @for (y, row) in rows() {
                    text x="-8" y=(y + self.bar / 2 + 4) { (self.label(row)) }
                    rect y=(y) width=(COLUMNS) height=(self.bar) fill=(OUTSIDE_MPI) {}
                }
            }
            g #calls shape-rendering="crispEdges" {
                @for (colour, path) in paths { path fill=(COLOURS[colour]) d=(path) {} }
            }
            g #unfinished fill="url(#hatch)" {
                @for (y, span) in rows().filter_map(|(y, row)| Some((y, row.unfinished.as_ref()?))) {
                    @let width = (span.end - span.start).max(3.0);
                    rect x=(format!("{:.1}", span.start)) y=(y) width=(format!("{width:.1}")) height=(self.bar) {}
                }
            }
        }
    }

    fn arrows(&self) -> Markup {
        let point = |stamp: timeline::Stamp| {
            let row = self.summary.rows.partition_point(|row| row.lanes[0] <= stamp.lane) - 1;
            format!("{:.1} {}", self.summary.column(stamp.time), row * self.pitch() + self.bar / 2)
        };
        html! {
            g #messages stroke="black" stroke-width="0.7" marker-end="url(#head)" {
                @for message in self.summary.messages.iter().flatten() {
                    path d={ "M" (point(message.sent)) "L" (point(message.received)) } {}
                }
            }
        }
    }

    /// Fills and their texts.
    fn legend_entries(&self) -> Vec<(&str, String)> {
        let area = (self.summary.rows.iter().map(|row| row.lanes.len()).sum::<usize>().max(1) * COLUMNS) as f64;
        let entry = |name: &str, functions: &[usize]| {
            let total = self.total(functions);
            format!("{}: {:.1}%, {}", printable(name), 100.0 * total.time / area, counted(total.calls, "call"))
        };
        let (named, others) = self.ranking.split_at(self.ranking.len().min(OTHERS));
        let named = named.iter().map(|&function| entry(&self.trace.functions[function], &[function]));
        let mut entries: Vec<_> = COLOURS.into_iter().zip(named).collect();
        entries.extend((!others.is_empty()).then(|| (COLOURS[OTHERS], entry("other functions", others))));
        entries.push((OUTSIDE_MPI, "in none of these".into()));
        let has_unfinished = self.summary.rows.iter().any(|row| row.unfinished.is_some());
        entries.extend(has_unfinished.then(|| ("url(#hatch)", "a call that had not returned".into())));
        entries
    }

    fn notes(&self) -> Vec<String> {
        let key = "A bar's height is the share of that moment that was spent in these calls; its colour is the function that took most.";
        let arrows = match &self.summary.messages {
            Some(messages) => format!("Arrows: {}.", counted(messages.len() as u64, "message")),
            None => {
                format!("More than {MOST_ARROWS} messages are not drawn. A shorter time, or fewer ranks, shows them.")
            }
        };
        [key.into(), arrows].into_iter().chain(self.trace.all_notices().into_iter().take(4)).collect()
    }
}

/// A round step that divides the length into ten at most, and how to write its multiples.
fn ticks(length: Time, last: Time) -> (Time, impl Fn(Time) -> String) {
    let power = 10u64.pow((length / 10).max(1).ilog10());
    let step =
        [1, 2, 5].map(|factor| factor * power).into_iter().find(|step| length / step <= 10).unwrap_or(10 * power);
    let thousands = (last.max(1).ilog10() / 3).min(3);
    let (unit, decimals) =
        (["ns", "µs", "ms", "s"][thousands as usize], (3 * thousands).saturating_sub(step.ilog10()) as usize);
    (step, move |time| format!("{:.decimals$} {unit}", time as f64 / 1000f64.powi(thousands as i32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_tell_apart() {
        let first_labels = |start: Time, end: Time| {
            let (step, label) = ticks(end - start, end);
            [label(start), label(start + step)]
        };
        assert_eq!(first_labels(0, 1), ["0 ns", "1 ns"]);
        assert_eq!(first_labels(0, 340_000_000), ["0 ms", "50 ms"]);
        assert_eq!(first_labels(2_000_000_000, 2_000_015_000), ["2.000000 s", "2.000002 s"]);
        assert_eq!(first_labels(0, 9_000_000_000_000), ["0 s", "1000 s"]);
    }
}
