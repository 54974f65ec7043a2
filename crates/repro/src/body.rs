//! Writes shared statements and loops as C.

use history::Rank;

use crate::fold::{Node, Shapes};
use crate::formula::{Column, Formulas};
use crate::series::Series;
use crate::share::{Shared, share};
use crate::statement::{COLOUR, NOBODY, NUMBER, PEER};

const COUNTERS: [&str; 5] = ["i", "j", "k", "m", "n"];

struct Writer<'a> {
    shapes: &'a Shapes,
    formulas: &'a mut Formulas,
    /// By rank: the counts of the loops that are open.
    nests: Vec<Vec<&'a Series>>,
    counters: Vec<String>,
    depth: usize,
    text: String,
}

/// The inside of a function. `programs` are by rank.
pub fn body(programs: &[Vec<Node>], shapes: &Shapes, formulas: &mut Formulas) -> String {
    let nests = vec![Vec::new(); programs.len()];
    let mut writer = Writer { shapes, formulas, nests, counters: Vec::new(), depth: 1, text: String::new() };
    writer.sequence(&share(programs), &(0..programs.len() as Rank).collect::<Vec<_>>());
    writer.text
}

fn ranks_of<'a>(shared: &'a Shared) -> impl Iterator<Item = Rank> + 'a {
    shared.members.iter().map(|&(rank, _)| rank)
}

impl<'a> Writer<'a> {
    fn line(&mut self, text: &str) {
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([text, "\n"]));
    }

    fn block(&mut self, head: &str, inside: impl FnOnce(&mut Self)) {
        self.line(&format!("{head} {{"));
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.line("}");
    }

    fn sequence(&mut self, all: &[Shared<'a>], among: &[Rank]) {
        for stretch in all.chunk_by(|first, second| ranks_of(first).eq(ranks_of(second))) {
            let ranks: Vec<Rank> = ranks_of(&stretch[0]).collect();
            let write = |writer: &mut Self| stretch.iter().for_each(|shared| writer.node(shared, &ranks));
            if ranks.len() == among.len() {
                write(self);
            } else {
                let condition = self.formulas.condition(&ranks, among);
                self.block(&format!("if ({condition})"), write);
            }
        }
    }

    fn formula(&mut self, shared: &Shared, hole: usize) -> String {
        let columns = shared.members.iter().map(|&(rank, node)| Column {
            rank,
            values: &node.holes[hole],
            nest: &self.nests[rank as usize],
        });
        self.formulas.of(&columns.collect::<Vec<_>>(), &self.counters)
    }

    fn node(&mut self, shared: &Shared<'a>, ranks: &[Rank]) {
        if !shared.sample().is_loop() {
            return self.statement(shared);
        }
        let count = self.formula(shared, 0);
        if count == "1" {
            return self.sequence(&shared.body, ranks);
        }
        let depth = self.counters.len();
        let name = COUNTERS.get(depth).map_or_else(|| format!("i{depth}"), |&name| name.into());
        let head = match count.contains("++") || count.contains('^') {
            true => format!("for (long {name} = 0, {name}_end = {count}; {name} < {name}_end; {name}++)"),
            false => format!("for (long {name} = 0; {name} < {count}; {name}++)"),
        };
        self.counters.push(name);
        shared.members.iter().for_each(|&(rank, node)| self.nests[rank as usize].push(&node.holes[0]));
        self.block(&head, |writer| writer.sequence(&shared.body, ranks));
        ranks.iter().for_each(|&rank| _ = self.nests[rank as usize].pop());
        self.counters.pop();
    }

    fn statement(&mut self, shared: &Shared) {
        let (mut line, mut hole) = (String::new(), 0);
        for character in self.shapes.text(shared.sample().shape).chars() {
            let stand_in = match character {
                NUMBER => None,
                PEER => Some("MPI_PROC_NULL"),
                COLOUR => Some("MPI_UNDEFINED"),
                _ => {
                    line.push(character);
                    continue;
                }
            };
            let is_used =
                |_: &_| shared.members.iter().any(|(_, node)| node.holes[hole].values().any(|one| one == NOBODY));
            line += &match (self.formula(shared, hole), stand_in.filter(is_used)) {
                (formula, None) => formula,
                (formula, Some(name)) if formula.parse() == Ok(NOBODY) => name.into(),
                (formula, Some(name)) => format!("or_else({formula}, {name})"),
            };
            hole += 1;
        }
        self.line(&line);
    }
}
