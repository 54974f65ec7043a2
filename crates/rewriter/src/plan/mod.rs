//! Decides what a copy logs and tells, and where.

mod accesses;
mod atomics;
mod induction;
mod merging;
mod speculation;
mod spins;
mod summaries;

use rustc_hash::FxHashMap;

use crate::code::function::Function;
use crate::code::image::Image;
use crate::code::linear::Linear;
use crate::code::loops;
use crate::code::masked::Masked;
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
        /// The run has no gaps, so a loop may begin anywhere within it.
        is_dense: bool,
    },
    /// Adds all accesses before `next` to the run that has been opened.
    Extend {
        site: SiteId,
        next: Linear,
        is_dense: bool,
    },
    /// Logs the active elements, or all at once if there is a site for that.
    Elements {
        masked: Masked,
        each: SiteId,
        whole: Option<SiteId>,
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
            Self::Elements { masked, .. } => masked.address.registers(),
            Self::Tell { .. } | Self::NoteThreadLocals => 0,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    /// Both are sorted by the instruction's index.
    before: Vec<(usize, Probe)>,
    after: Vec<(usize, Probe)>,
    /// By a loop's header, for those who come from outside the loop.
    pub entering: FxHashMap<usize, Vec<Probe>>,
    /// By the block that is left.
    pub leaving: FxHashMap<(usize, Edge), Vec<Probe>>,
    /// For each block of an innermost loop, the loop's header.
    pub headers: FxHashMap<usize, usize>,
    /// The first site by line, column, and whether it writes, is atomic and is speculative.
    expressions: FxHashMap<(u64, u32, [bool; 3]), SiteId>,
}

impl Plan {
    pub fn new(unit: &mut Unit, function: &Function, image: &Image, is_watched: bool) -> Self {
        let mut plan = Self::default();
        let mut accesses = accesses::find(unit, function, image, is_watched, &mut plan);
        atomics::drop_seeds(unit, &mut accesses);
        let loops = if accesses.is_empty() { Vec::new() } else { loops::find(unit) };
        for body in &loops {
            plan.headers.extend(body.blocks.iter().map(|&block| (block, body.header())));
            spins::find(unit, function, image, body, &mut accesses, &mut plan);
        }
        plan.sort();
        accesses.retain(|access| !access.is_planned);
        let mut accesses = merging::merge(unit, accesses);
        for body in &loops {
            summaries::summarise(unit, body, &mut accesses, &mut plan);
        }
        for access in accesses.iter().filter(|access| !access.is_planned) {
            let probe = Probe::Check { site: plan.add_site(access), address: access.address };
            plan.before.push((cheapest_place(unit, access), probe));
        }
        plan.sort();
        plan
    }

    fn add_site(&mut self, access: &Access) -> SiteId {
        let Access { site, source, .. } = *access;
        // What an optimiser has moved out of a loop has any place, and several variables may have the same.
        if source.line == 0 || !self.headers.contains_key(&access.block) {
            return sites::add(site);
        }
        let expression = (source.line, source.column, [site.writes, site.is_atomic, site.is_speculative]);
        let id = sites::add_like(site, self.expressions.get(&expression).copied());
        self.expressions.entry(expression).or_insert(id);
        id
    }

    fn sort(&mut self) {
        self.before.sort_by_cached_key(|&(op, _)| op);
        self.after.sort_by_cached_key(|&(op, _)| op);
    }

    pub fn before(&self, op: usize) -> impl Iterator<Item = &Probe> + Clone {
        probes_at(&self.before, op)
    }

    pub fn after(&self, op: usize) -> impl Iterator<Item = &Probe> + Clone {
        probes_at(&self.after, op)
    }

    /// Whether the instruction orders threads.
    fn tells_at(&self, op: usize) -> bool {
        self.before(op).any(|probe| matches!(probe, Probe::Remember { .. }))
    }
}

fn probes_at(probes: &[(usize, Probe)], op: usize) -> impl Iterator<Item = &Probe> + Clone {
    let start = probes.partition_point(|&(other, _)| other < op);
    probes[start..].iter().take_while(move |&&(other, _)| other == op).map(|(_, probe)| probe)
}

/// Saving the flags costs more than the check, so it goes before the instruction that sets them, if it can.
fn cheapest_place(unit: &Unit, access: &Access) -> usize {
    let needed = access.address.registers() | FRAME;
    let earlier = (access.stretch..access.op).rev().take(12).take_while(|&op| unit.ops[op].writes & needed == 0);
    [access.op].into_iter().chain(earlier).find(|&op| unit.ops[op].live & FLAGS == 0).unwrap_or(access.op)
}
