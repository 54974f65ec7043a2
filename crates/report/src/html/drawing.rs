//! The wait-for graph as SVG. Boxes stand in one column, so that long names fit and no arrow crosses a box.
//! Neighbours are joined directly. Other arrows run down the right side or up the left, in one lane for each
//! box that they lead to.

use finding::counted;
use maud::{Markup, html};
use unicode_width::UnicodeWidthChar;

use super::graph::Node;
use crate::text::printable;

const BOX_WIDTH: i32 = 740;
const BOX_HEIGHT: i32 = 72;
const GAP: i32 = 30;
const PADDING: i32 = 14;
/// What fits in a box at the style sheet's font size.
const COLUMNS: usize = 89;
const FIRST_LANE: i32 = 30;
const LANE: i32 = 14;
const BEND: i32 = 8;
const HEAD: i32 = 9;

/// `anchor` is the start of the ids of the job's activities.
pub fn draw(nodes: &[Node], anchor: &str) -> Markup {
    let pairs = (0..nodes.len()).flat_map(|from| (0..nodes.len()).map(move |to| (from, to)));
    let mut edges: Vec<(usize, usize)> = pairs.filter(|&(from, to)| nodes[from].awaits(&nodes[to])).collect();
    // Arrows to culprits lie on top.
    edges.sort_by_key(|&(_, to)| nodes[to].is_culprit);
    let left = Side::new(edges.iter().copied().filter(|&(from, to)| from > to + 1), 0, -1);
    let right = Side::new(edges.iter().copied().filter(|&(from, to)| from + 1 < to || from == to), BOX_WIDTH, 1);
    let margin = left.width().max(right.width());
    let (width, height) = (BOX_WIDTH + 2 * margin, top(nodes.len()) - GAP + 4);
    html! {
        svg.graph viewBox=(format!("{} -2 {width} {height}", -margin)) width=(width) role="group"
            aria-label="Wait-for graph" {
            @for &(from, to) in &edges {
                @let side = if from > to { &left } else { &right };
                @let (line, head) = match from.abs_diff(to) {
                    1 => straight(from, to, edges.contains(&(to, from))),
                    _ => side.route(from, to),
                };
                g.edge.culprit[nodes[to].is_culprit] {
                    title { (nodes[from].ranks) " → " (nodes[to].ranks) }
                    path d=(line) {}
                    path.head d=(head) {}
                }
            }
            @for (index, node) in nodes.iter().enumerate() {
                a href={ "#" (anchor) (node.activity) } { (draw_box(node, top(index))) }
            }
        }
    }
}

fn top(index: usize) -> i32 {
    index as i32 * (BOX_HEIGHT + GAP)
}

/// An arrow's line and head.
fn straight(from: usize, to: usize, is_mutual: bool) -> (String, String) {
    let (direction, start) = if from < to { (1, top(from) + BOX_HEIGHT) } else { (-1, top(from)) };
    let x = BOX_WIDTH / 2 + if is_mutual { direction * 24 } else { 0 };
    let back = -direction * HEAD;
    (format!("M{x} {start}v{}", direction * GAP + back), format!("M{x} {}l-5 {back}h10z", start + direction * GAP))
}

struct Side {
    edges: Vec<(usize, usize)>,
    /// For each node that arrows lead to, its lane, counted outwards.
    lanes: Vec<(usize, i32)>,
    x: i32,
    outwards: i32,
}

impl Side {
    fn new(edges: impl Iterator<Item = (usize, usize)>, x: i32, outwards: i32) -> Self {
        let edges: Vec<_> = edges.collect();
        let span = |target: usize| {
            let sources = edges.iter().filter(|edge| edge.1 == target).map(|edge| edge.0);
            sources.fold((target, target), |(first, last), source| (first.min(source), last.max(source)))
        };
        // Short arrows get the inner lanes, which spares crossings.
        let mut targets: Vec<usize> = edges.iter().map(|edge| edge.1).collect();
        targets.sort_by_key(|&target| (span(target).1 - span(target).0, target));
        targets.dedup();
        let mut lanes: Vec<(usize, i32)> = Vec::new();
        for target in targets {
            let overlaps = |other: usize| span(other).0 <= span(target).1 && span(target).0 <= span(other).1;
            let outermost = lanes.iter().filter(|&&(other, _)| overlaps(other)).map(|&(_, lane)| lane).max();
            lanes.push((target, outermost.map_or(0, |lane| lane + 1)));
        }
        Self { edges, lanes, x, outwards }
    }

    fn width(&self) -> i32 {
        self.lanes.iter().map(|&(_, lane)| FIRST_LANE + lane * LANE).max().unwrap_or(0) + 4
    }

    fn lane(&self, target: usize) -> i32 {
        self.lanes.iter().find(|&&(other, _)| other == target).map_or(0, |&(_, lane)| lane)
    }

    /// An arrow arrives at the near end of a box's side, and those that leave share the far half.
    fn route(&self, from: usize, to: usize) -> (String, String) {
        let onwards = if from > to { -1 } else { 1 };
        let middle = |index| top(index) + BOX_HEIGHT / 2;
        let leaving = self.edges.iter().filter(|edge| edge.0 == from);
        let further_out = leaving.clone().filter(|edge| self.lane(edge.1) > self.lane(to)).count() as i32;
        let start = middle(from) + onwards * (BOX_HEIGHT / 2 - BEND) * (further_out + 1) / (leaving.count() as i32 + 1);
        let end = middle(to) - onwards * BOX_HEIGHT / 4;

        let Self { x, outwards, .. } = *self;
        let lane = x + outwards * (FIRST_LANE + self.lane(to) * LANE);
        let (across, along, head) = (outwards * BEND, (end - start).signum() * BEND, outwards * HEAD);
        let line = format!(
            "M{x} {start}H{}q{across} 0 {across} {along}V{}q0 {along} {} {along}H{}",
            lane - across,
            end - along,
            -across,
            x + head
        );
        (line, format!("M{x} {end}l{head} -5v10z"))
    }
}

fn draw_box(node: &Node, top: i32) -> Markup {
    let who = match node.ranks.len() {
        count @ 10.. => format!("{}: {}", counted(count as u64, "rank"), node.ranks.to_string().replace("ranks ", "")),
        _ => node.ranks.to_string(),
    };
    let waits = match node.waits_for.len() {
        0 => String::new(),
        2.. if node.waits_for == node.ranks => "wait for each other".into(),
        _ => format!("{} for {}", node.ranks.verb("waits", "wait"), node.waits_for),
    };
    let location = node.location.as_deref().unwrap_or_default();
    let row = |y: i32, left: &str, right: &str, class: &str| {
        let right = fit(right, (COLUMNS / 2).max(COLUMNS.saturating_sub(left.chars().count() + 2)));
        html! {
            text class=(class) x=(PADDING) y=(y) { (fit(left, COLUMNS.saturating_sub(right.chars().count() + 2))) }
            @if !right.is_empty() { text.faint x=(BOX_WIDTH - PADDING) y=(y) text-anchor="end" { (right) } }
        }
    };
    html! {
        g.node.culprit[node.is_culprit] {
            title { (printable(&format!("{who} {} {location} {waits}", node.doing))) }
            rect y=(top) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="7" {}
            (row(top + 22, &who, &waits, "who"))
            (row(top + 41, &node.doing, "", "doing"))
            (row(top + 60, location, "", "faint"))
        }
    }
}

fn fit(text: &str, columns: usize) -> String {
    let (text, mut used) = (printable(text), 0);
    let is_beyond = |&(_, character): &(usize, char)| {
        used += character.width().unwrap_or(0);
        used > columns
    };
    match text.char_indices().find(is_beyond) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
