//! What the rows on the screen show: whatever is wide enough as itself, and the rest as each column's shares.
//!
//! The answer is the length of a [`Picture`] in 4 bytes, the picture as JSON, and then for each row its columns of
//! calls, of waits and of the critical path, as [`Columns::encode`] writes them. The last two come only if asked for.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use timeline::{CallKind, LaneIndex, ScopeIndex, SiteIndex, Time};

use super::arrows::{Arrows, arrows};
use super::columns::{Columns, Grid};
use super::{Reading, time_range};
use crate::index::{CallKey, Forest, Link, Node, Part, State, Step, WAIT_KINDS, Wait, survey_calls, survey_links};

const WIDEST: usize = 8192;
const MOST_ROWS: usize = 4096;
const FEWEST_COLUMNS: usize = 64;
/// So that a call of no duration still shows.
const LEAST_TIME: f32 = 0.01;

/// What one picture may cost.
pub struct Budget {
    /// Rows times columns.
    cells: usize,
    /// Lanes times columns.
    lane_cells: usize,
    blocks: usize,
    pub links: usize,
    /// A node is fine enough if it spans no more than this many columns.
    blur: u64,
}

/// While the view moves.
const DRAFT: Budget = Budget { cells: 80_000, lane_cells: 80_000, blocks: 400, links: 300_000, blur: 3 };
/// Once it rests.
const FINAL: Budget = Budget { cells: 600_000, lane_cells: 8_000_000, blocks: 30_000, links: 20_000_000, blur: 1 };

#[derive(Deserialize)]
pub struct Question {
    from: Time,
    to: Time,
    /// In pixels.
    width: usize,
    pub rows: Vec<Row>,
    /// A call, wait or step is sent as itself if it is this many pixels wide. Without it, none is.
    narrowest: Option<u32>,
    /// How many functions a column may name.
    shares: u8,
    /// The functions to leave out.
    #[serde(default)]
    hidden: Vec<u32>,
    #[serde(default)]
    waits: bool,
    #[serde(default)]
    path: bool,
    #[serde(default)]
    arrows: bool,
    #[serde(default)]
    pub draft: bool,
}

/// Shows the mean of its lanes.
#[derive(Deserialize)]
pub struct Row {
    pub lanes: Vec<LaneIndex>,
    #[serde(default)]
    pub only: Only,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Only {
    #[default]
    All,
    Scope(ScopeIndex),
    /// Calls that name no scope.
    Unscoped,
}

#[derive(Serialize)]
struct Picture {
    origin: Time,
    step: u64,
    columns: usize,
    /// Asking again without `draft` would show more.
    is_rough: bool,
    rows: Vec<Shapes>,
    arrows: Arrows,
}

#[derive(Default, Serialize)]
struct Shapes {
    /// Begin, end, site, depth, kind and count.
    calls: Vec<(Time, Time, SiteIndex, u8, u8, u64)>,
    /// Begin, end, kind and the awaited lane.
    waits: Vec<(Time, Time, u32, LaneIndex)>,
    /// Begin, end and the next lane.
    path: Vec<(Time, Time, LaneIndex)>,
    #[serde(skip)]
    columns: Vec<u8>,
    #[serde(skip)]
    is_rough: bool,
}

struct Painter<'a> {
    reading: &'a Reading<'a>,
    question: &'a Question,
    budget: &'a Budget,
    grid: Grid,
    /// By function.
    is_hidden: Vec<bool>,
    /// All that are read, in all rows.
    lanes: usize,
}

pub fn picture(reading: &Reading, question: &Question) -> Result<Vec<u8>> {
    let range = time_range(question.from, question.to)?;
    ensure!((1..=WIDEST).contains(&question.width) && question.rows.len() <= MOST_ROWS, "the picture is too large");
    question.rows.iter().try_for_each(|row| reading.check_lanes(&row.lanes))?;
    let budget = if question.draft { &DRAFT } else { &FINAL };
    let rows = question.rows.len().max(1);
    let pixels_in_a_column = (rows * question.width).div_ceil(budget.cells);
    let grid = Grid::new(&range, (question.width / pixels_in_a_column).max(FEWEST_COLUMNS.min(question.width)));
    // A row of more lanes than the budget allows shows an even sample of them.
    let most_lanes = (budget.lane_cells / rows / grid.columns).max(1);
    let sample = |row: &Row| row.lanes.iter().copied().step_by(row.lanes.len().div_ceil(most_lanes).max(1)).collect();
    let samples: Vec<Vec<LaneIndex>> = question.rows.iter().map(sample).collect();
    let is_hidden = (0..reading.trace.functions.len() as u32).map(|function| question.hidden.contains(&function));
    let lanes = samples.iter().map(Vec::len).sum::<usize>().max(1);
    let painter = Painter { reading, question, budget, grid, is_hidden: is_hidden.collect(), lanes };
    let (rows, arrows): (Vec<Shapes>, _) = rayon::join(
        || question.rows.par_iter().zip(&samples).map(|(row, lanes)| painter.row(row, lanes)).collect(),
        || if question.arrows { arrows(reading, question, &range, &samples, budget) } else { Arrows::default() },
    );
    let is_rough = question.draft && (pixels_in_a_column > 1 || arrows.is_rough || rows.iter().any(|row| row.is_rough));
    let picture = Picture { origin: grid.origin, step: grid.step, columns: grid.columns, is_rough, rows, arrows };
    let json = serde_json::to_vec(&picture)?;
    let length = (json.len() as u32).to_le_bytes();
    let parts = [&length[..], &json].into_iter().chain(picture.rows.iter().map(|row| row.columns.as_slice()));
    Ok(parts.collect::<Vec<_>>().concat())
}

impl Painter<'_> {
    fn row(&self, row: &Row, lanes: &[LaneIndex]) -> Shapes {
        let Question { from, to, width, narrowest, shares, .. } = *self.question;
        let mut shapes = Shapes { is_rough: lanes.len() < row.lanes.len(), ..Shapes::default() };
        let narrowest = narrowest.filter(|_| row.lanes.len() == 1);
        let wide = narrowest.map_or(f64::INFINITY, |pixels| (to - from) as f64 * f64::from(pixels) / width as f64);
        let (wide, whole) = (wide.ceil() as u64, (self.grid.step * lanes.len() as u64) as f32);

        let mut columns = Columns::new(&self.grid, self.is_hidden.len());
        lanes.iter().for_each(|&lane| self.add_calls(lane, row.only, wide, &mut columns, &mut shapes));
        columns.encode(whole, shares.max(1).into(), &mut shapes.columns);
        // Waits and steps are a lane's, whatever the scope.
        let lanes = if row.only == Only::All { lanes } else { &[] };
        if self.question.waits {
            let mut columns = Columns::new(&self.grid, WAIT_KINDS);
            for &lane in lanes {
                let keep = |wait: &Wait| shapes.waits.push((wait.begin, wait.end, wait.kind, wait.awaited));
                shapes.is_rough |= !self.add_links(self.reading.waits(lane), wide, &mut columns, keep);
            }
            columns.encode(whole, WAIT_KINDS, &mut shapes.columns);
        }
        if self.question.path {
            // The path is on one lane at a time, so a mean or a sample would hide it.
            let mut columns = Columns::new(&self.grid, 1);
            for &lane in if lanes.is_empty() { lanes } else { &row.lanes } {
                let keep = |step: &Step| shapes.path.push((step.begin, step.end, step.next));
                shapes.is_rough |= !self.add_links(self.reading.path(lane), wide, &mut columns, keep);
            }
            columns.encode(self.grid.step as f32, 1, &mut shapes.columns);
        }
        shapes
    }

    fn is_fine(&self, node: &Node) -> bool {
        node.duration() <= self.grid.step * self.budget.blur
    }

    /// A bit for each [`CallKey::scope`] that the row shows.
    fn scopes(&self, lane: LaneIndex, only: Only) -> u64 {
        let (trace, numbers) = (self.reading.trace, 0..CallKey::SCOPES);
        let scope = |number| trace.member(trace.lanes[lane as usize].rank, number).map(|member| member.scope);
        let wanted = match only {
            Only::All => return u64::MAX,
            Only::Scope(scope) => Some(scope),
            Only::Unscoped => None,
        };
        numbers.filter(|&number| scope(number) == wanted).map(|number| 1 << number).sum()
    }

    fn add_calls(&self, lane: LaneIndex, only: Only, wide: u64, columns: &mut Columns, shapes: &mut Shapes) {
        let (grid, scopes) = (&self.grid, self.scopes(lane, only));
        let is_shown = |key: CallKey| {
            scopes >> key.scope() & 1 == 1 && self.is_hidden.get(key.function() as usize) == Some(&false)
        };
        let mut is_blurred = false;
        let visit = |part: Part<State>| match part {
            Part::Summary(node) => {
                let extent = grid.extent(node.begin, node.end);
                is_blurred |= node.duration() > grid.step;
                for tally in node.tallies().filter(|tally| is_shown(CallKey(tally.key))) {
                    let time = tally.time.saturating_sub(tally.extra) as i64 as f32;
                    columns.add(CallKey(tally.key).function(), extent, time + LEAST_TIME);
                }
            }
            Part::Exact(state) if !is_shown(state.key) => {}
            Part::Exact(state) if state.end - state.begin >= wide => {
                let kind = u8::from(state.kind == CallKind::Polls) + 2 * u8::from(state.kind == CallKind::Unfinished);
                shapes.calls.push((state.begin, state.end, state.site, state.depth, kind, state.count));
            }
            Part::Exact(state) => {
                let (extent, time) = (grid.extent(state.begin, state.end), state.busy as i64 as f32);
                columns.add(state.key.function(), extent, time + LEAST_TIME);
                if let Some(parent) = state.parent {
                    columns.add(parent.function(), extent, -time);
                }
            }
        };
        // Any lane may read the blocks at both sides of an edge.
        let most_blocks = (self.budget.blocks / self.lanes).max(2);
        let calls = (lane, self.reading.calls(lane));
        survey_calls(self.reading.trace, calls, &grid.range(), |node| self.is_fine(node), most_blocks, visit);
        shapes.is_rough |= is_blurred;
    }

    /// Returns whether nothing was blurred.
    fn add_links<L: Link>(&self, forest: Forest, wide: u64, columns: &mut Columns, mut keep: impl FnMut(&L)) -> bool {
        let (grid, mut is_sharp) = (&self.grid, true);
        let visit = |part: Part<L>| match part {
            Part::Summary(node) => {
                let extent = grid.extent(node.begin, node.end);
                is_sharp &= node.duration() <= grid.step;
                node.tallies().for_each(|tally| columns.add(tally.key, extent, tally.time as i64 as f32));
            }
            Part::Exact(link) if link.span().end - link.span().start >= wide => keep(link),
            Part::Exact(link) => {
                let (span, tally) = (link.span(), link.tally());
                columns.add(tally.key, grid.extent(span.start, span.end), tally.time as i64 as f32);
            }
        };
        survey_links(forest, &grid.range(), |node| self.is_fine(node), self.budget.links / self.lanes, visit);
        is_sharp
    }
}
