//! Decides what a copy logs and tells, and where.

mod accesses;
mod atomics;
mod merging;

use rustc_hash::FxHashMap;

use crate::code::function::Function;
use crate::code::image::Image;
use crate::code::linear::Linear;
use crate::code::registers::{FLAGS, FRAME, RegSet};
use crate::code::unit::{Edge, Unit};
use crate::{SiteId, Step, sites};
use accesses::Access;

/// Something that a copy does and its original does not.
#[derive(Clone, Copy)]
pub enum Probe {
    /// Logs one access.
    Check {
        site: SiteId,
        address: Linear,
    },
    /// Makes the site's open run one that goes on at `first` by `stride`.
    Open {
        site: SiteId,
        first: Linear,
        stride: Linear,
    },
    /// Adds all accesses before `next` to the run that has been opened.
    Extend {
        site: SiteId,
        next: Linear,
    },
    /// Keeps the address for `Tell`.
    Remember {
        site: SiteId,
        address: Linear,
    },
    Tell {
        site: SiteId,
        step: Step,
    },
    NoteThreadLocals,
}

impl Probe {
    pub fn reads(&self) -> RegSet {
        match self {
            Self::Check { address, .. } | Self::Remember { address, .. } => address.registers(),
            Self::Open { first, stride, .. } => first.registers() | stride.registers(),
            Self::Extend { next, .. } => next.registers(),
            Self::Tell { .. } | Self::NoteThreadLocals => 0,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    /// Both are sorted by the instruction's index.
    pub before: Vec<(usize, Probe)>,
    pub after: Vec<(usize, Probe)>,
    /// By a loop's header, for those who come from outside the loop.
    pub entering: FxHashMap<usize, Vec<Probe>>,
    /// By the block that is left.
    pub leaving: FxHashMap<(usize, Edge), Vec<Probe>>,
    /// For each block of an innermost loop, the loop's header.
    pub headers: FxHashMap<usize, usize>,
}

impl Plan {
    pub fn new(unit: &mut Unit, function: &Function, image: &Image, is_watched: bool) -> Self {
        let mut plan = Self::default();
        let mut accesses = accesses::find(unit, function, image, is_watched, &mut plan);
        atomics::drop_seeds(unit, &mut accesses);
        let accesses = merging::merge(unit, accesses);
        for access in accesses {
            let probe = Probe::Check { site: sites::add(access.site), address: access.address };
            plan.before.push((cheapest_place(unit, &access), probe));
        }
        plan.before.sort_by_key(|&(op, _)| op);
        plan.after.sort_by_key(|&(op, _)| op);
        plan
    }
}

/// Saving the flags costs more than the check, so it goes before the instruction that sets them, if it can.
fn cheapest_place(unit: &Unit, access: &Access) -> usize {
    let needed = access.address.registers() | FRAME;
    let earlier = (access.stretch..access.op).rev().take(12).take_while(|&op| unit.ops[op].writes & needed == 0);
    [access.op].into_iter().chain(earlier).find(|&op| unit.ops[op].live & FLAGS == 0).unwrap_or(access.op)
}
