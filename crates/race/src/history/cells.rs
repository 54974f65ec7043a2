//! A page that many accessors share finely. Each grain remembers its last write and two other accesses, so the cost
//! of an access does not depend on how many others there have been.

use std::ops::Range;

use super::bytes::{Bytes, PAGE};
use super::who::Who;
use super::{Conflict, Visit};

/// Into the table; 0 is nobody.
type Index = u16;

pub struct Cells {
    shift: u32,
    table: Vec<Who>,
    /// When the table is this long, it is rid of those whom no cell names.
    table_limit: usize,
    /// The write, the first other access and the latest. Each is empty until it is needed.
    planes: [Vec<Index>; 3],
}

impl Cells {
    pub fn new(shift: u32) -> Self {
        Self { shift, table: vec![Who::NOBODY], table_limit: PAGE >> shift >> 3, planes: Default::default() }
    }

    /// With some that no cell names any more.
    pub fn accessors(&self) -> &[Who] {
        &self.table
    }

    #[inline(always)]
    fn refine(&mut self, shift: u32) {
        if shift < self.shift {
            let parts = 1 << (self.shift - shift);
            for plane in &mut self.planes {
                *plane = plane.iter().flat_map(|&index| std::iter::repeat_n(index, parts)).collect();
            }
            self.shift = shift;
        }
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
        self.planes.iter().flatten().for_each(|&index| moved[usize::from(index)] = 1);
        moved[0] = 0;
        let mut kept = 1;
        for (old, new) in moved.iter_mut().enumerate().filter(|(_, is_named)| **is_named != 0) {
            (self.table[kept], *new) = (self.table[old], kept as Index);
            kept += 1;
        }
        self.table.truncate(kept);
        self.planes.iter_mut().flatten().for_each(|index| *index = moved[usize::from(*index)]);
        self.table_limit = kept + (PAGE >> self.shift >> 3).max(kept / 2);
        self.table.reserve_exact(self.table_limit - kept);
    }

    #[inline(always)]
    fn at(&self, plane: usize, cell: usize) -> Index {
        self.planes[plane].get(cell).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn set(&mut self, plane: usize, cell: usize, index: Index) {
        match self.planes[plane].get_mut(cell) {
            Some(named) => *named = index,
            None if index == 0 => {}
            None => {
                self.planes[plane] = vec![0; PAGE >> self.shift];
                self.planes[plane][cell] = index;
            }
        }
    }

    /// Tells of conflicts with what a cell holds, and returns what it is to hold with `index` among them.
    #[inline(always)]
    fn judge(&self, held: [Index; 3], index: Index, offset: usize, visit: &mut Visit) -> [Index; 3] {
        let who = visit.who;
        let mut is_spent = |index: Index| {
            let old = self.table[usize::from(index)];
            let precedes = old.precedes(&visit.view);
            if !precedes && who.conflicts_with(old) {
                (visit.tell)(Conflict { old, offset, is_array: false });
            }
            precedes && who.is_as_strong_as(old)
        };
        let [write, first, latest] = held;
        match held.map(|index| index == 0 || is_spent(index)) {
            _ if who.is_plain_write() => [index, 0, 0],
            [_, true, true] => [write, index, 0],
            [_, true, false] => [write, index, latest],
            // The latest is the only one of its kind, so the first makes room.
            [_, false, false]
                if !who.is_as_strong_as(self.table[usize::from(latest)])
                    && who.is_as_strong_as(self.table[usize::from(first)]) =>
            {
                [write, index, latest]
            }
            _ => [write, first, index],
        }
    }

    #[inline]
    pub fn record(&mut self, bytes: &Bytes, visit: &mut Visit) {
        self.refine(bytes.shift());
        let index = self.enlist(visit.who);
        let mut last: Option<([Index; 3], [Index; 3])> = None;
        bytes.each(|range| {
            for cell in range.start >> self.shift..range.end >> self.shift {
                let held = [self.at(0, cell), self.at(1, cell), self.at(2, cell)];
                let new = match last {
                    Some((before, after)) if before == held => after,
                    _ => last.insert((held, self.judge(held, index, cell << self.shift, visit))).1,
                };
                (0..3).filter(|&plane| new[plane] != held[plane]).for_each(|plane| self.set(plane, cell, new[plane]));
            }
        });
    }

    pub fn forget(&mut self, range: Range<usize>, visit: Option<&mut Visit>) {
        self.refine(Bytes::solid(range.clone()).shift());
        let cells = range.start >> self.shift..range.end >> self.shift;
        if let Some(visit) = visit {
            let mut last = [0; 3];
            for cell in cells.clone() {
                let held = [self.at(0, cell), self.at(1, cell), self.at(2, cell)];
                if std::mem::replace(&mut last, held) != held {
                    self.judge(held, 0, cell << self.shift, visit);
                }
            }
        }
        self.planes.iter_mut().filter_map(|plane| plane.get_mut(cells.clone())).for_each(|cells| cells.fill(0));
    }
}
