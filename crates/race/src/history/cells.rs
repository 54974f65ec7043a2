//! A page that many accessors share finely. Each grain remembers its last write and two other accesses, so the cost
//! of an access does not depend on how many others there have been.

use std::ops::Range;

use super::bytes::{Bytes, PAGE, masks};
use super::who::Who;
use super::{Conflict, Visit};

/// Into the table; 0 is nobody.
type Index = u16;
/// The write, the first other access and the latest.
type Cell = [Index; 3];

const VACANT: Cell = [0; 3];
/// Cells are made for so many grains at a time.
const LINE: usize = 64;

struct Line {
    cells: [Cell; LINE],
    /// The grains that have no write, and reads by two threads that have followed nothing since the era began.
    /// A third such read could add nothing.
    saturated: u64,
}

pub struct Cells {
    shift: u32,
    table: Vec<Who>,
    /// When the table is this long, it is rid of those whom no cell names.
    table_limit: usize,
    lines: Box<[Option<Box<Line>>]>,
}

fn vacant_line() -> Box<Line> {
    Box::new(Line { cells: [VACANT; LINE], saturated: 0 })
}

#[inline(always)]
fn each_bit(mut word: u64, mut visit: impl FnMut(usize)) {
    while word != 0 {
        visit(word.trailing_zeros() as usize);
        word &= word - 1;
    }
}

/// Tells of conflicts with what a cell holds, and returns what it is to hold with `index` among them.
#[inline(always)]
fn judge(table: &[Who], held: Cell, index: Index, offset: usize, visit: &mut Visit) -> Cell {
    let who = visit.who;
    let mut is_spent = |index: Index| {
        let old = table[usize::from(index)];
        let precedes = old.precedes(&visit.view);
        if !precedes && who.conflicts_with(old) {
            (visit.tell)(Conflict { old, offset, is_array: false });
        }
        precedes && who.is_as_strong_as(old)
    };
    let [write, first, latest] = held;
    if write != 0 {
        is_spent(write);
    }
    let is_like = |index: Index| who.is_as_strong_as(table[usize::from(index)]);
    match (first == 0 || is_spent(first), latest == 0 || is_spent(latest)) {
        _ if who.is_plain_write() => [index, 0, 0],
        (true, true) => [write, index, 0],
        (true, false) => [write, index, latest],
        // The latest is the only one of its kind, so the first makes room.
        (false, false) if !is_like(latest) && is_like(first) => [write, index, latest],
        (false, _) => [write, first, index],
    }
}

impl Cells {
    pub fn new(shift: u32) -> Self {
        let lines = (0..(PAGE >> shift) / LINE).map(|_| None).collect();
        Self { shift, table: vec![Who::NOBODY], table_limit: PAGE >> shift >> 3, lines }
    }

    /// With some that no cell names any more.
    pub fn accessors(&self) -> &[Who] {
        &self.table
    }

    #[cold]
    fn refine(&mut self, shift: u32) {
        let parts = 1 << (self.shift - shift);
        let finer = |number: usize| {
            let line = self.lines[number / parts].as_ref()?;
            let cells = std::array::from_fn(|cell| line.cells[(number * LINE + cell) / parts % LINE]);
            Some(Box::new(Line { cells, saturated: 0 }))
        };
        (self.lines, self.shift) = ((0..self.lines.len() * parts).map(finer).collect(), shift);
    }

    #[inline(always)]
    fn enlist(&mut self, who: Who) -> Index {
        if self.table.last() != Some(&who) {
            if self.table.len() >= self.table_limit {
                self.compact();
            }
            self.table.push(who);
        }
        (self.table.len() - 1) as Index
    }

    #[cold]
    fn compact(&mut self) {
        let mut moved: Vec<Index> = vec![0; self.table.len()];
        for line in self.lines.iter().flatten() {
            line.cells.as_flattened().iter().for_each(|&index| moved[usize::from(index)] = 1);
        }
        moved[0] = 0;
        let mut kept = 1;
        for (old, new) in moved.iter_mut().enumerate().filter(|(_, is_named)| **is_named != 0) {
            (self.table[kept], *new) = (self.table[old], kept as Index);
            kept += 1;
        }
        self.table.truncate(kept);
        for line in self.lines.iter_mut().flatten() {
            line.cells.as_flattened_mut().iter_mut().for_each(|index| *index = moved[usize::from(*index)]);
        }
        self.table_limit = kept + (self.lines.iter().flatten().count() * LINE / 8).max(kept / 2).max(16);
        self.table.reserve_exact(self.table_limit - kept);
    }

    #[inline]
    pub fn record(&mut self, bytes: &Bytes, visit: &mut Visit) {
        if bytes.shift() < self.shift {
            self.refine(bytes.shift());
        }
        let (shift, index) = (self.shift, self.enlist(visit.who));
        let saturates = visit.view.is_pristine && visit.who.is_plain_read();
        let first = if visit.who.is_plain_write() { [index, 0, 0] } else { [0, index, 0] };
        let (table, lines, mut last) = (&self.table, &mut self.lines, (VACANT, first, false));
        bytes.each_word(shift, |number, grains| {
            let line = lines[number].get_or_insert_with(vacant_line);
            let wanted = if saturates { grains & !line.saturated } else { grains };
            let mut saturated = line.saturated & !wanted;
            each_bit(wanted, |grain| {
                let cell = &mut line.cells[grain];
                if *cell != last.0 {
                    let new = judge(table, *cell, index, (number * LINE + grain) << shift, visit);
                    let is_pair = |[one, other]: [Who; 2]| {
                        one.is_plain_read() && other.is_plain_read() && one.slot() != other.slot()
                    };
                    last =
                        (*cell, new, saturates && new[0] == 0 && is_pair([1, 2].map(|at| table[usize::from(new[at])])));
                }
                *cell = last.1;
                saturated |= u64::from(last.2) << grain;
            });
            if line.saturated != saturated {
                line.saturated = saturated;
            }
        });
    }

    pub fn forget(&mut self, range: Range<usize>, mut visit: Option<&mut Visit>) {
        let shift = Bytes::solid(range.clone()).shift();
        if shift < self.shift {
            self.refine(shift);
        }
        let mut last = VACANT;
        for (number, grains) in masks(range.start >> self.shift..range.end >> self.shift) {
            let Some(line) = &mut self.lines[number] else { continue };
            let cells = grains.trailing_zeros() as usize..LINE - grains.leading_zeros() as usize;
            if let Some(visit) = &mut visit {
                for grain in cells.clone() {
                    if std::mem::replace(&mut last, line.cells[grain]) != last {
                        judge(&self.table, last, 0, (number * LINE + grain) << self.shift, visit);
                    }
                }
            }
            line.cells[cells].fill(VACANT);
            line.saturated &= !grains;
        }
    }
}
