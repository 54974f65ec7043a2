//! C expressions for a hole's values, in terms of the rank and the loops' counters; tables where there is no rule.

use std::fmt::Write;

use history::Rank;
use rustc_hash::FxHashMap;

use crate::series::Series;

const TABLE_COLUMNS: usize = 110;

/// One rank's values of a hole, and the counts of the loops around it, outermost first.
pub struct Column<'a> {
    pub rank: Rank,
    pub values: &'a Series,
    pub nest: &'a [&'a Series],
}

/// The first value, and what each loop adds in a round; `None` for a loop that has no second round.
struct Line {
    base: i64,
    steps: Vec<Option<i64>>,
}

impl Column<'_> {
    fn line(&self, modulus: Option<i64>) -> Option<Line> {
        let (mut values, mut steps) = (self.values.values().map(i64::from), vec![None; self.nest.len()]);
        let base = values.clone().next()?;
        if self.values.constant().is_some() {
            let has_rounds = |counts: &&Series| (counts.constant() != Some(1)).then_some(0);
            return Some(Line { base, steps: self.nest.iter().map(has_rounds).collect() });
        }
        let mut counts: Vec<_> = self.nest.iter().map(|counts| counts.values()).collect();
        follow(base, modulus, &mut counts, &mut steps, &mut values.by_ref().peekable())?;
        Some(Line { base, steps })
    }
}

/// Runs the loops, learning each one's step from its first second round. `None` if a value is off the line.
fn follow(
    mut expected: i64,
    modulus: Option<i64>,
    counts: &mut [impl Iterator<Item = i32>],
    steps: &mut [Option<i64>],
    values: &mut std::iter::Peekable<impl Iterator<Item = i64>>,
) -> Option<()> {
    let ([own, counts @ ..], [step, steps @ ..]) = (counts, steps) else {
        return (values.next()? == expected).then_some(());
    };
    let reduce = |value: i64| modulus.map_or(value, |modulus| value.rem_euclid(modulus));
    for round in 0..own.next()? {
        if round > 0 {
            expected = reduce(expected + *step.get_or_insert(reduce(values.peek()? - expected)));
        }
        follow(expected, modulus, counts, steps, values)?;
    }
    Some(())
}

/// Such as `2 * i - 1`, from factors and what they multiply.
fn sum(terms: impl IntoIterator<Item = (String, String)>) -> String {
    let mut text = String::new();
    for (factor, name) in terms.into_iter().filter(|(factor, _)| factor != "0") {
        let (sign, factor) = match factor.strip_prefix('-').filter(|rest| !rest.contains(' ')) {
            Some(rest) => (if text.is_empty() { "-" } else { " - " }, rest),
            None => (if text.is_empty() { "" } else { " + " }, factor.as_str()),
        };
        text += sign;
        text += &match (factor, name.as_str()) {
            (_, "") if factor.contains('^') => grouped(factor),
            (_, "") => factor.into(),
            ("1", _) => name,
            _ => format!("{} * {name}", grouped(factor)),
        };
    }
    if text.is_empty() { "0".into() } else { text }
}

fn grouped(expression: &str) -> String {
    if expression.contains(' ') { format!("({expression})") } else { expression.into() }
}

/// Makes expressions, and collects the tables that they need.
pub struct Formulas {
    ranks: usize,
    tables: FxHashMap<Vec<i64>, String>,
    cursors: usize,
    pub definitions: String,
}

impl Formulas {
    pub fn new(ranks: usize) -> Self {
        Self { ranks, tables: FxHashMap::default(), cursors: 0, definitions: String::new() }
    }

    /// `counters` name the loops. The expression must be evaluated once for each value.
    pub fn of(&mut self, columns: &[Column], counters: &[String]) -> String {
        let lines = |modulus| columns.iter().map(|column| column.line(modulus)).collect::<Option<Vec<_>>>();
        if let Some(lines) = lines(None) {
            return self.along(columns, &lines, counters);
        }
        let values = columns.iter().flat_map(|column| column.values.values());
        let modulus = values.clone().max().filter(|_| values.min() >= Some(0)).map(|most| i64::from(most) + 1);
        match modulus.and_then(|modulus| Some((modulus, lines(Some(modulus))?))) {
            Some((modulus, lines)) => format!("{} % {modulus}", grouped(&self.along(columns, &lines, counters))),
            None => self.listed(columns),
        }
    }

    fn along(&mut self, columns: &[Column], lines: &[Line], counters: &[String]) -> String {
        let mut across = |pick: &dyn Fn(&Line) -> Option<i64>| {
            let known = columns.iter().zip(lines).filter_map(|(column, line)| Some((column.rank, pick(line)?)));
            self.by_rank(&known.collect::<Vec<_>>())
        };
        let base = across(&|line| Some(line.base));
        let steps = counters.iter().enumerate().map(|(depth, name)| (across(&|line| line.steps[depth]), name.clone()));
        let mut terms: Vec<_> = steps.filter(|(step, _)| step != "0").collect();
        if terms.is_empty() {
            return base;
        }
        terms.insert(0, (base, String::new()));
        sum(terms)
    }

    fn listed(&mut self, columns: &[Column]) -> String {
        let (mut all, mut known) = (Vec::new(), FxHashMap::default());
        let (mut starts, mut lengths) = (Vec::new(), Vec::new());
        for Column { rank, values, .. } in columns {
            let period = values.shortest_period();
            lengths.push((*rank, period.len() as i64));
            let start = known.entry(period).or_insert_with_key(|period| {
                all.extend(period.iter().copied().map(i64::from));
                all.len() - period.len()
            });
            starts.push((*rank, *start as i64));
        }
        self.cursors += 1;
        let cursor = format!("at{}", self.cursors);
        let _ = writeln!(self.definitions, "static long {cursor};");
        let offset = format!("{cursor}++ % {}", grouped(&self.by_rank(&lengths)));
        let index = sum([self.by_rank(&starts), offset].map(|term| (term, String::new())));
        format!("{}[{index}]", self.table(all))
    }

    fn table(&mut self, values: Vec<i64>) -> String {
        let name = format!("table{}", self.tables.len() + 1);
        let define = |values: &Vec<i64>| {
            let (mut line, text) = (format!("static const int {name}[] = {{"), &mut self.definitions);
            for (index, value) in values.iter().enumerate() {
                if line.len() > TABLE_COLUMNS {
                    let _ = writeln!(text, "{}", std::mem::replace(&mut line, "    ".into()).trim_end());
                }
                let _ = write!(line, "{value}{}", if index + 1 < values.len() { ", " } else { "};" });
            }
            let _ = writeln!(text, "{line}");
            name
        };
        self.tables.entry(values).or_insert_with_key(define).clone()
    }

    /// The points are sorted by rank. Other ranks never evaluate it.
    fn by_rank(&mut self, points: &[(Rank, i64)]) -> String {
        let Some(&(first, value)) = points.first() else { return "0".into() };
        let fits = |rule: &dyn Fn(i64) -> i64| points.iter().all(|&(rank, value)| rule(rank.into()) == value);
        let (first, ranks) = (i64::from(first), self.ranks as i64);
        let slope = points.get(1).map_or(0, |&(second, next)| (next - value) / (i64::from(second) - first));
        let offset = value - slope * first;
        let is_small = (slope * ranks).abs() + offset.abs() <= i32::MAX.into();
        if is_small && fits(&|rank| slope * rank + offset) {
            return sum([(slope.to_string(), "rank".into()), (offset.to_string(), String::new())]);
        }
        let shift = (value - first).rem_euclid(ranks);
        if fits(&|rank| (rank + shift) % ranks) {
            let shift = if shift > ranks / 2 { format!("RANKS - {}", ranks - shift) } else { shift.to_string() };
            return format!("(rank + {shift}) % RANKS");
        }
        if fits(&|rank| rank ^ first ^ value) {
            return format!("rank ^ {}", first ^ value);
        }
        let mut values = vec![0; self.ranks];
        points.iter().for_each(|&(rank, value)| values[rank as usize] = value);
        let cycle = points.iter().map(|&(_, value)| value + 1).max().unwrap_or(1).max(1);
        let block = points.iter().find(|&&(_, value)| value > 0).map_or(1, |&(rank, _)| i64::from(rank).max(1));
        match () {
            () if fits(&|rank| rank % cycle) => format!("rank % {cycle}"),
            () if fits(&|rank| rank / block) => format!("rank / {block}"),
            () => format!("{}[rank]", self.table(values)),
        }
    }

    /// A condition that holds for `chosen` and for no others of `among`. Both are sorted.
    pub fn condition(&mut self, chosen: &[Rank], among: &[Rank]) -> String {
        let others: Vec<Rank> = among.iter().copied().filter(|rank| chosen.binary_search(rank).is_err()).collect();
        let separates = |test: &dyn Fn(Rank) -> bool| {
            chosen.iter().all(|&rank| test(rank)) && !others.iter().any(|&rank| test(rank))
        };
        let (low, high) = (chosen[0], chosen[chosen.len() - 1]);
        let stride = |ranks: &[Rank]| ranks.get(1).map_or(1, |second| second - ranks[0]);
        let (own, other) = (stride(chosen), stride(&others));
        match (chosen, &others[..]) {
            ([only], _) => format!("rank == {only}"),
            (_, [only]) => format!("rank != {only}"),
            _ if separates(&|rank| rank <= high) => format!("rank <= {high}"),
            _ if separates(&|rank| rank >= low) => format!("rank >= {low}"),
            _ if separates(&|rank| (low..=high).contains(&rank)) => format!("rank >= {low} && rank <= {high}"),
            _ if separates(&|rank| rank % own == low % own) => format!("rank % {own} == {}", low % own),
            (_, [first, ..]) if separates(&|rank| rank % other != first % other) => {
                format!("rank % {other} != {}", first % other)
            }
            ([first, second], _) => format!("rank == {first} || rank == {second}"),
            (_, [first, second]) => format!("rank != {first} && rank != {second}"),
            _ => {
                let mut flags = vec![0; self.ranks];
                chosen.iter().for_each(|&rank| flags[rank as usize] = 1);
                format!("{}[rank]", self.table(flags))
            }
        }
    }
}
