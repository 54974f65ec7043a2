//! A selection as a grid of fixed size: for each row and pixel, the function that took longest, and MPI's share.

use std::ops::Range;

use rayon::prelude::*;
use timeline::{CallKind, LaneIndex, Listener, Message, Time};

use crate::Selection;

pub const COLUMNS: usize = 1000;
const MOST_ROWS: usize = 64;
/// More would hide the calls.
pub const MOST_ARROWS: usize = 500;

pub struct Summary {
    pub span: Range<Time>,
    pub rows: Vec<Row>,
    /// By function.
    pub totals: Vec<Total>,
    /// `None` if there are too many.
    pub messages: Option<Vec<Message>>,
}

pub struct Row {
    /// Several, if there are too many for a row each.
    pub lanes: Vec<LaneIndex>,
    pub cells: Vec<Option<Cell>>,
    /// The column from which a call never returned.
    pub unfinished: Option<Range<f64>>,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub function: usize,
    pub share: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub calls: u64,
    /// In columns.
    pub time: f64,
}

impl Summary {
    pub fn of(selection: &Selection) -> Self {
        let span = selection.from..selection.to.min(selection.trace.end).max(selection.from + 1);
        let mut summary = Self { span, rows: Vec::new(), totals: Vec::new(), messages: None };
        let lanes: Vec<LaneIndex> = selection.lanes().collect();
        let rows = lanes.par_chunks(lanes.len().div_ceil(MOST_ROWS).max(1)).map(|lanes| summary.row(selection, lanes));
        let mut arrows = Arrows { selection, messages: Vec::new() };
        let (rows, ()): (Vec<_>, _) = rayon::join(|| rows.collect(), || timeline::replay(selection.trace, &mut arrows));
        summary.messages = (arrows.messages.len() <= MOST_ARROWS).then_some(arrows.messages);
        summary.totals = vec![Total::default(); selection.trace.functions.len()];
        for (row, totals) in rows {
            summary.rows.push(row);
            for (sum, total) in summary.totals.iter_mut().zip(totals) {
                (sum.calls, sum.time) = (sum.calls.saturating_add(total.calls), sum.time + total.time);
            }
        }
        summary
    }

    fn columns_per_nanosecond(&self) -> f64 {
        COLUMNS as f64 / (self.span.end - self.span.start) as f64
    }

    pub fn column(&self, time: Time) -> f64 {
        (time.clamp(self.span.start, self.span.end) - self.span.start) as f64 * self.columns_per_nanosecond()
    }

    fn row(&self, selection: &Selection, lanes: &[LaneIndex]) -> (Row, Vec<Total>) {
        let (trace, mut unfinished) = (selection.trace, None::<Range<f64>>);
        let mut totals = vec![Total::default(); trace.functions.len()];
        // By function, then by column.
        let mut times = vec![Vec::<f64>::new(); trace.functions.len()];
        for &lane in lanes {
            trace.for_each_call(lane, selection.blocks(lane), |call, _| {
                if !selection.has_call(call) {
                    return;
                }
                let function = trace.sites[call.site as usize].function as usize;
                totals[function].calls = totals[function].calls.saturating_add(call.count);
                let (begin, end) = (self.column(call.begin), self.column(call.end));
                if call.kind == CallKind::Unfinished {
                    let known = unfinished.get_or_insert(begin..end);
                    *known = known.start.min(begin)..known.end.max(end);
                }
                if call.is_outermost() {
                    let is_folded = call.kind == CallKind::Polls;
                    let density =
                        if is_folded { call.busy as f64 / (call.end - call.begin).max(1) as f64 } else { 1.0 };
                    let times = &mut times[function];
                    times.resize(COLUMNS, 0.0);
                    for (column, time) in times.iter_mut().enumerate().take(end as usize + 1).skip(begin as usize) {
                        *time += (end.min(column as f64 + 1.0) - begin.max(column as f64)) * density;
                    }
                }
            });
        }
        totals.iter_mut().zip(&times).for_each(|(total, times)| total.time = times.iter().sum());
        let cell = |column: usize| {
            let times = times.iter().enumerate().filter_map(|(function, times)| Some((function, *times.get(column)?)));
            let share = times.clone().map(|(_, time)| time).sum::<f64>() / lanes.len() as f64;
            times
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .filter(|_| share > 0.0)
                .map(|(function, _)| Cell { function, share })
        };
        (Row { lanes: lanes.to_vec(), cells: (0..COLUMNS).map(cell).collect(), unfinished }, totals)
    }
}

struct Arrows<'a> {
    selection: &'a Selection<'a>,
    messages: Vec<Message>,
}

impl Listener for Arrows<'_> {
    const WANTS_WAITS: bool = false;

    fn message(&mut self, message: &Message) {
        if self.messages.len() <= MOST_ARROWS && self.selection.has_both_ends(message) {
            self.messages.push(*message);
        }
    }

    fn goes_on(&mut self, reached: Time) -> bool {
        self.messages.len() <= MOST_ARROWS && reached <= self.selection.to
    }
}
