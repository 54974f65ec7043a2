//! Aligns the nodes' clocks by what the program itself has sent, so that no message arrives before it left.
//!
//! Each message, and each collective that needs everyone, bounds the difference between two clocks at one time. A
//! replay keeps the tightest bounds. A line through them gives each node its offset and drift, and a system of
//! differences at each of many knots then meets every bound that the lines leave broken.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Attendance, Listener, Message, Stamp, Trace, replay};

/// Times the pairs of nodes; fewer for each where there are many.
const MOST_WINDOWS: usize = 1024;
/// In nanoseconds. No clock wanders by a message's latency in less.
const SHORTEST_WINDOW: u64 = 4_000_000;
const FEWEST_WINDOWS: usize = 16;
const WINDOW_BUDGET: usize = 1 << 19;
/// Clocks are moved no further into their bounds than this, in nanoseconds: wide bounds say less than the clocks do.
const MARGIN: f64 = 10_000.0;
const LARGEST_DRIFT: f64 = 2e-3;
/// Covers the rounding of times, in nanoseconds.
const SLACK: f64 = 4.0;
/// Collectives that cannot return without everyone's data, whatever the library.
const SYNCHRONISING: [&str; 6] =
    ["MPI_Barrier", "MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall", "MPI_Reduce", "MPI_Gather"];

/// The default leaves each node to its own clock.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Alignment {
    /// By node: times of its own clock, and what is to be added at each.
    pub(crate) knots: Vec<Vec<(i64, i64)>>,
}

/// At a time of the first node, something took this long to the second, by their clocks.
#[derive(Clone, Copy)]
struct Bound {
    time: f64,
    delay: f64,
}

/// A pair's bounds within a stretch of time. Whatever the drift, the tightest is on their lower convex hull.
#[derive(Default)]
struct Window {
    bounds: Vec<Bound>,
    reduce_at: usize,
}

impl Window {
    fn reduce(&mut self) {
        self.bounds.sort_unstable_by(|a, b| a.time.total_cmp(&b.time).then(a.delay.total_cmp(&b.delay)));
        let mut hull: Vec<Bound> = Vec::new();
        for &next in &self.bounds {
            while let [.., a, b] = hull[..]
                && (b.time - a.time) * (next.delay - a.delay) <= (b.delay - a.delay) * (next.time - a.time)
            {
                hull.pop();
            }
            hull.push(next);
        }
        (self.reduce_at, self.bounds) = (2 * hull.len() + 8, hull);
    }

    /// Bounds come nearly in order, so most are settled against the newest corners alone.
    #[inline]
    fn add(&mut self, next: Bound) {
        while let [.., a, b] = self.bounds[..]
            && a.time <= b.time
            && b.time <= next.time
            && (b.time - a.time) * (next.delay - a.delay) < (b.delay - a.delay) * (next.time - a.time)
        {
            self.bounds.pop();
        }
        self.bounds.push(next);
        if self.bounds.len() > self.reduce_at + 64 {
            self.reduce();
        }
    }
}

struct Survey<'a> {
    trace: &'a Trace,
    /// By lane and by site.
    nodes: Vec<u32>,
    synchronises: Vec<bool>,
    window_length: u64,
    windows: FxHashMap<(u32, u32, u32), Window>,
}

impl Survey<'_> {
    #[inline]
    fn bound(&mut self, earlier: Stamp, later: Stamp) {
        let (from, to) = (self.nodes[earlier.lane as usize], self.nodes[later.lane as usize]);
        if from == to {
            return;
        }
        let bound = Bound { time: earlier.time as f64, delay: later.time.wrapping_sub(earlier.time) as i64 as f64 };
        self.windows.entry((from, to, (earlier.time / self.window_length) as u32)).or_default().add(bound);
        if self.windows.len() > WINDOW_BUDGET && self.trace.end / self.window_length > FEWEST_WINDOWS as u64 {
            self.window_length *= 2;
            for ((from, to, index), window) in std::mem::take(&mut self.windows) {
                self.windows.entry((from, to, index / 2)).or_default().bounds.extend(window.bounds);
            }
        }
    }
}

impl Listener for Survey<'_> {
    const WANTS_WAITS: bool = false;

    fn message(&mut self, message: &Message) {
        self.bound(message.sent, message.received);
    }

    /// All pairs would be too many, so each member is held against the first.
    fn meeting(&mut self, members: &[Attendance]) {
        let Some((hub, others)) = members.split_first() else { return };
        for (arrived, left) in others.iter().flat_map(|other| [(hub.arrived, other.left), (other.arrived, hub.left)]) {
            if let Some((arrived, left)) = arrived.zip(left.filter(|left| self.synchronises[left.site as usize])) {
                self.bound(arrived, left);
            }
        }
    }
}

/// What is added to a node's time.
#[derive(Clone, Copy, Default)]
struct Correction {
    offset: f64,
    drift: f64,
}

impl Correction {
    fn at(self, time: f64) -> f64 {
        self.offset + self.drift * time
    }
}

impl Trace {
    /// Whether the job ran on one node, so that there is nothing to align.
    pub fn has_one_clock(&self) -> bool {
        self.nodes.len() < 2
    }

    /// It takes a replay, unless the job ran on one node. The trace is left roughly aligned.
    pub fn find_alignment(&mut self) -> Alignment {
        if self.has_one_clock() {
            return Alignment::default();
        }
        self.align(&Alignment::default());
        let shifts = self.rough_shifts();
        self.align(&Alignment { knots: shifts.iter().map(|&shift| vec![(0, shift)]).collect() });
        let mut survey = Survey {
            trace: self,
            nodes: self.lanes.iter().map(|lane| self.ranks[lane.rank as usize].node as u32).collect(),
            synchronises: (0..self.sites.len() as u32)
                .map(|site| SYNCHRONISING.contains(&self.function(site)))
                .collect(),
            window_length: (self.end / MOST_WINDOWS as u64).max(SHORTEST_WINDOW),
            windows: FxHashMap::default(),
        };
        replay(self, &mut survey);
        survey.windows.values_mut().for_each(Window::reduce);
        let lines = fit_lines(self.nodes.len(), &survey.windows);
        let step = survey.window_length as f64;
        let remainders = meet_bounds(&lines, &survey.windows, step, self.end as f64);
        let knots = |(node, line): (usize, &Correction)| {
            let knot = |(index, remainders): (usize, &Vec<f64>)| {
                let aligned = index as f64 * step;
                let time = ((aligned - line.offset) / (1.0 + line.drift)).round();
                let own = (self.started as i64).wrapping_add(time as i64).wrapping_sub(shifts[node]);
                (own, shifts[node].wrapping_add((line.at(time) + remainders[node]).round() as i64))
            };
            remainders.iter().enumerate().map(knot).collect()
        };
        Alignment { knots: lines.iter().enumerate().map(knots).collect() }
    }

    /// `MPI_Init` returns on all ranks of a world at about one time. A node on which it does not is far off, and
    /// would make the survey hold all messages at once.
    fn rough_shifts(&self) -> Vec<i64> {
        let mut shifts = vec![None; self.nodes.len()];
        let world = self.member(0, 1).map(|member| &self.scopes[member.scope as usize].groups[0]);
        let processes = world.into_iter().flatten().flatten().map(|&rank| &self.ranks[rank as usize]);
        let mut first = None;
        for process in processes.filter(|process| !process.lanes.is_empty()) {
            shifts[process.node].get_or_insert_with(|| {
                let (entered, returned) = (process.span.start as i64, self.working_span_of(process).start as i64);
                let (first_entered, first_returned) = *first.get_or_insert((entered, returned));
                if entered > first_returned || returned < first_entered { first_returned - returned } else { 0 }
            });
        }
        shifts.into_iter().map(Option::unwrap_or_default).collect()
    }
}

/// Goes from node to node along the pairs that have bounds both ways, the busiest first.
fn fit_lines(nodes: usize, windows: &FxHashMap<(u32, u32, u32), Window>) -> Vec<Correction> {
    let mut pairs = FxHashMap::<(u32, u32), Vec<Bound>>::default();
    windows.iter().for_each(|(&(from, to, _), window)| pairs.entry((from, to)).or_default().extend(&window.bounds));
    let mut edges = vec![Vec::new(); nodes];
    for (&(from, to), bounds) in &pairs {
        edges[from as usize].extend(pairs.get(&(to, from)).map(|back| (bounds.len().min(back.len()), from, to)));
    }
    let mut lines: Vec<Option<Correction>> = vec![None; nodes];
    for root in 0..nodes {
        let mut frontier = std::collections::BinaryHeap::new();
        if lines[root].is_none() {
            lines[root] = Some(Correction::default());
            frontier.extend(&edges[root]);
        }
        while let Some(&(_, from, to)) = frontier.pop() {
            if let (Some(known), None) = (lines[from as usize], lines[to as usize]) {
                lines[to as usize] = Some(fit_line(known, &pairs[&(from, to)], &pairs[&(to, from)]));
                frontier.extend(&edges[to as usize]);
            }
        }
    }
    lines.into_iter().flatten().collect()
}

/// The least change to a clock that leaves a margin to the bounds from and to a node whose correction is known.
fn fit_line(known: Correction, inward: &[Bound], outward: &[Bound]) -> Correction {
    let offsets = |drift: f64| {
        let floor = |&Bound { time, delay }: &Bound| known.at(time) - delay - drift * (time + delay);
        let ceiling = |&Bound { time, delay }: &Bound| known.at(time + delay) + delay - drift * time;
        (inward.iter().map(floor).fold(f64::MIN, f64::max), outward.iter().map(ceiling).fold(f64::MAX, f64::min))
    };
    let merit = |drift: f64| {
        let (floor, ceiling) = offsets(drift);
        (ceiling - floor).min(2.0 * MARGIN) - drift.abs() * MARGIN
    };
    // The merit is concave.
    let (mut low, mut high) = (-LARGEST_DRIFT, LARGEST_DRIFT);
    for _ in 0..64 {
        let (first, second) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        if merit(first) < merit(second) { low = first } else { high = second }
    }
    let (floor, ceiling) = offsets(low);
    let margin = ((ceiling - floor) / 2.0).min(MARGIN);
    Correction { offset: (floor + margin).max(0.0).min(ceiling - margin), drift: low }
}

/// For each knot, what each node adds to its line. A window's tightest bound holds at all knots around it, and so
/// between them.
fn meet_bounds(
    lines: &[Correction],
    windows: &FxHashMap<(u32, u32, u32), Window>,
    step: f64,
    end: f64,
) -> Vec<Vec<f64>> {
    let aligned = |node: u32, time: f64| time + lines[node as usize].at(time);
    let last = (0..lines.len() as u32).map(|node| aligned(node, end)).fold(0.0, f64::max);
    let mut knots = vec![Vec::new(); ((last / step) as usize).min(4 * MOST_WINDOWS) + 2];
    for (&(from, to, _), window) in windows {
        let delay = |bound: &Bound| aligned(to, bound.time + bound.delay) - aligned(from, bound.time);
        let tightest = window.bounds.iter().map(delay).fold(f64::MAX, f64::min) - SLACK;
        let knot = |bound: Option<&Bound>| bound.map_or(0, |bound| (aligned(from, bound.time) / step) as usize);
        for knot in knots.iter_mut().take(knot(window.bounds.last()) + 2).skip(knot(window.bounds.first())) {
            knot.push((from as usize, to as usize, tightest));
        }
    }
    // A clock that has been moved stays there, so that time never jumps back.
    let mut remainders = vec![0.0; lines.len()];
    let solve = |mut bounds: Vec<(usize, usize, f64)>| {
        bounds.sort_unstable_by_key(|&(from, to, _)| (from, to));
        remainders = raise(remainders.clone(), &bounds).unwrap_or_else(|| remainders.clone());
        remainders.clone()
    };
    knots.into_iter().map(solve).collect()
}

/// Moves receivers' clocks on until no delay is negative. `None` if the bounds, sorted by sender, contradict each other.
fn raise(mut offsets: Vec<f64>, bounds: &[(usize, usize, f64)]) -> Option<Vec<f64>> {
    let mut queue: VecDeque<(usize, usize)> = (0..offsets.len()).map(|node| (node, 0)).collect();
    let mut budget = 64 * (bounds.len() + offsets.len());
    while let Some((node, chain)) = queue.pop_front() {
        let own = bounds[bounds.partition_point(|bound| bound.0 < node)..].iter().take_while(|bound| bound.0 == node);
        for &(_, to, delay) in own {
            budget = budget.checked_sub(1).filter(|_| chain <= offsets.len())?;
            if offsets[node] - delay > offsets[to] {
                offsets[to] = offsets[node] - delay;
                queue.push_back((to, chain + 1));
            }
        }
    }
    Some(offsets)
}
