//! Finds the loops in one rank's statements as they come.
//!
//! Only *shapes* are compared: a statement's text without its numbers, or a loop's body without its count. The numbers
//! are collected for each hole, and get their formulas later. So a tag that advances, or an inner loop whose count
//! varies, does not keep a loop from folding.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::series::Series;
use crate::statement::Statement;

/// These keep the work for each statement bounded: the longest body, and how many starts are tried for one.
const LONGEST_BODY: usize = 4096;
const STARTS_TRIED: usize = 64;

pub type Shape = u32;

/// Equal shapes have one number in all ranks.
#[derive(Default)]
pub struct Shapes {
    statements: FxHashMap<(u32, String), Shape>,
    loops: FxHashMap<Vec<Shape>, Shape>,
    /// Empty for a loop.
    texts: Vec<String>,
}

impl Shapes {
    pub fn text(&self, shape: Shape) -> &str {
        &self.texts[shape as usize]
    }

    fn of_statement(&mut self, line: u32, text: String) -> Shape {
        *self.statements.entry((line, text)).or_insert_with_key(|(_, text)| {
            self.texts.push(text.clone());
            self.texts.len() as Shape - 1
        })
    }

    fn of_loop(&mut self, body: &[Shape]) -> Shape {
        self.loops.get(body).copied().unwrap_or_else(|| {
            self.texts.push(String::new());
            *self.loops.entry(body.into()).or_insert(self.texts.len() as Shape - 1)
        })
    }
}

/// A statement, or a loop, with the numbers of all its executions.
pub struct Node {
    pub shape: Shape,
    /// A bit for each statement in it, by which loops are judged alike.
    pub contents: u128,
    /// For each hole; a loop's one hole is its count.
    pub holes: SmallVec<[Series; 4]>,
    pub body: Vec<Node>,
    /// The count of a loop's last execution, which may still grow.
    rounds: i32,
}

impl Node {
    pub fn is_loop(&self) -> bool {
        !self.body.is_empty()
    }

    /// `later` has the same shape.
    fn absorb(&mut self, later: Self) {
        if self.is_loop() {
            self.holes[0].push(std::mem::replace(&mut self.rounds, later.rounds));
        }
        self.holes.iter_mut().zip(&later.holes).for_each(|(own, later)| own.append(later));
        self.body.iter_mut().zip(later.body).for_each(|(own, later)| own.absorb(later));
    }

    /// How many levels down the loop lies that it ends with, and whose next round these statements are.
    fn depth_of_loop_over(&self, shapes: &[Shape]) -> Option<usize> {
        let deeper = self.body.last()?.depth_of_loop_over(shapes).map(|depth| depth + 1);
        let fits = || self.body.len() == shapes.len() && self.body.iter().map(|node| &node.shape).eq(shapes);
        deeper.or_else(|| (self.rounds < i32::MAX && fits()).then_some(0))
    }

    fn add_round(&mut self, depth: usize, round: impl Iterator<Item = Self>) {
        match self.body.last_mut() {
            Some(last) if depth > 0 => last.add_round(depth - 1, round),
            _ => {
                self.rounds += 1;
                self.body.iter_mut().zip(round).for_each(|(own, later)| own.absorb(later));
            }
        }
    }

    fn close(&mut self) {
        if self.is_loop() {
            self.holes[0].push(self.rounds);
            self.body.iter_mut().for_each(Self::close);
        }
    }
}

#[derive(Default)]
pub struct Folder {
    nodes: Vec<Node>,
    shapes: Vec<Shape>,
    /// Where each shape is among the nodes, and where loops are.
    places: FxHashMap<Shape, Vec<usize>>,
    loops: Vec<usize>,
    /// The bodies of the loops so far, by their last shapes.
    bodies: FxHashMap<Shape, Vec<Vec<Shape>>>,
}

impl Folder {
    pub fn add(&mut self, all: &mut Shapes, Statement { line, text, numbers }: Statement) {
        let (shape, holes) = (all.of_statement(line, text), numbers.into_iter().map(Series::of).collect());
        self.push(Node { shape, contents: 1 << (shape % u128::BITS), holes, body: Vec::new(), rounds: 0 });
        while self.extend_loop().or_else(|| self.begin_loop(all)).is_some() {}
    }

    pub fn finish(mut self) -> Vec<Node> {
        self.nodes.iter_mut().for_each(Node::close);
        self.nodes
    }

    fn push(&mut self, node: Node) {
        self.places.entry(node.shape).or_default().push(self.nodes.len());
        self.loops.extend(node.is_loop().then_some(self.nodes.len()));
        self.shapes.push(node.shape);
        self.nodes.push(node);
    }

    fn take_from(&mut self, start: usize) -> Vec<Node> {
        for shape in self.shapes.drain(start..) {
            self.places.get_mut(&shape).and_then(Vec::pop);
        }
        self.loops.truncate(self.loops.partition_point(|&place| place < start));
        self.nodes.split_off(start)
    }

    /// The last nodes may be one more round of the loop before them.
    fn extend_loop(&mut self) -> Option<()> {
        let round_of = |&place: &usize| Some((place, self.nodes[place].depth_of_loop_over(&self.shapes[place + 1..])?));
        let (place, depth) = self.loops.iter().rev().take(STARTS_TRIED).find_map(round_of)?;
        let round = self.take_from(place + 1);
        self.nodes[place].add_round(depth, round.into_iter());
        Some(())
    }

    /// The last nodes may repeat those before them. Or they are the body of an earlier loop, which this time may run
    /// only once, and must still have its shape.
    fn begin_loop(&mut self, all: &mut Shapes) -> Option<()> {
        let (shapes, end) = (&self.shapes, self.shapes.len());
        let last = *shapes.last()?;
        let lengths = self.places[&last].iter().rev().skip(1).take(STARTS_TRIED).map(|place| end - 1 - place);
        let repeated = lengths
            .take_while(|&length| length <= LONGEST_BODY.min(end / 2))
            .find(|&length| shapes[..end - length].ends_with(&shapes[end - length..]));
        let known = || self.bodies.get(&last)?.iter().find(|body| shapes.ends_with(body)).map(Vec::len);
        let length = repeated.or_else(known)?;

        let body = shapes[end - length..].to_vec();
        let shape = all.of_loop(&body);
        let bodies = self.bodies.entry(last).or_default();
        if bodies.len() < STARTS_TRIED && !bodies.contains(&body) {
            bodies.push(body);
        }
        let second = repeated.map(|_| self.take_from(end - length));
        let body = self.take_from(self.nodes.len() - length);
        let contents = body.iter().fold(0, |contents, node| contents | node.contents);
        let mut node = Node { shape, contents, holes: [Series::default()].into_iter().collect(), body, rounds: 1 };
        second.into_iter().for_each(|round| node.add_round(0, round.into_iter()));
        self.push(node);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    type Line = (u32, i32);

    fn fold(lines: &[Line]) -> (Shapes, Vec<Node>) {
        let (mut shapes, mut folder) = (Shapes::default(), Folder::default());
        lines.iter().for_each(|&(name, number)| folder.add(&mut shapes, Statement::new(&name.to_string(), &[number])));
        (shapes, folder.finish())
    }

    fn unfold(shapes: &Shapes, nodes: &[Node], visits: &mut FxHashMap<*const Node, usize>, lines: &mut Vec<Line>) {
        for node in nodes {
            let (visit, period) = (visits.entry(node).or_default(), node.holes[0].shortest_period());
            let number = period[std::mem::replace(visit, *visit + 1) % period.len()];
            match node.is_loop() {
                true => (0..number).for_each(|_| unfold(shapes, &node.body, visits, lines)),
                false => lines.push((shapes.text(node.shape).parse().unwrap(), number)),
            }
        }
    }

    fn size(nodes: &[Node]) -> usize {
        nodes.iter().map(|node| 1 + size(&node.body)).sum()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn folding_loses_nothing(lines in prop::collection::vec((0..3u32, 0..3), 0..300)) {
            let ((shapes, nodes), mut unfolded) = (fold(&lines), Vec::new());
            unfold(&shapes, &nodes, &mut FxHashMap::default(), &mut unfolded);
            prop_assert_eq!(unfolded, lines);
        }

        #[test]
        fn inner_loops_of_any_count_fold(counts in prop::collection::vec(1..6, 200)) {
            let step = |&count: &i32| [(0, 0)].into_iter().chain((0..count).flat_map(|tag| [(1, tag), (2, tag)]));
            let lines: Vec<Line> = counts.iter().flat_map(step).collect();
            // The first steps stay unfolded until the pattern shows, which takes longer for some counts.
            prop_assert!(size(&fold(&lines).1) <= 40, "{}", size(&fold(&lines).1));
        }
    }
}
