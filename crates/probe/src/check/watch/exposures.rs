//! Logs the rank's own loads and stores of its windows, for the replay to hold against other ranks' accesses.

use record::ScopeId;
use record::log::{Access, Action, Effect, Epoch};
use rustc_hash::FxHashMap;

use super::Watch;
use crate::check::Checker;
use crate::check::spec::{Given, Name};
use crate::recorder::Recorder;

/// Further memory goes unwatched.
const MOST_EXPOSURES: usize = 1 << 10;
const MOST_ORIGINS: usize = 4 << 10;
const LONGEST_PATH: usize = 8;

/// Memory of this rank's in a window.
pub struct Exposure {
    pub window: usize,
    pub scope: ScopeId,
    pub rank: u32,
    pub start: i64,
    pub end: i64,
    /// Displacements into its window are addresses.
    pub is_attached: bool,
}

#[derive(Default)]
pub struct Exposures {
    all: Vec<Exposure>,
    /// For each of the detector's origins, if there was room for one.
    sites: FxHashMap<u64, Option<u16>>,
}

impl Watch {
    pub fn expose(&mut self, exposure: Exposure) {
        if self.exposures.all.len() < MOST_EXPOSURES && (0..exposure.end).contains(&exposure.start) {
            self.exposures.all.push(exposure);
            self.tell_exposures();
        }
    }

    pub fn detach(&mut self, window: usize, start: i64) {
        self.exposures.all.retain(|exposure| (exposure.window, exposure.start) != (window, start));
        self.tell_exposures();
    }

    /// `allocated`: where the memory begins, if MPI has allocated it.
    pub fn remove_window(&mut self, window: usize, allocated: Option<usize>) {
        self.exposures.all.retain(|exposure| exposure.window != window);
        self.tell_exposures();
        allocated.into_iter().for_each(|start| self.give_back(start));
    }

    fn tell_exposures(&self) {
        let mut ranges = self.exposures.all.iter().map(|exposure| (exposure.start, exposure.end)).collect();
        record::blocks::merge(&mut ranges);
        self.watcher.expose(&ranges);
    }

    fn site(&mut self, recorder: &mut Recorder, origin: u64) -> Option<u16> {
        let sites = &mut self.exposures.sites;
        if sites.len() == MOST_ORIGINS {
            return *sites.get(&origin)?;
        }
        *sites.entry(origin).or_insert_with(|| {
            let mut calls = [0; LONGEST_PATH];
            let count = self.watcher.calls(origin, &mut calls);
            recorder.site_of_access(&calls[..count])
        })
    }
}

impl Exposure {
    fn access(&self, effect: Effect, epoch: Epoch, ranges: &[(i64, i64)]) -> Option<Access> {
        let zero = if self.is_attached { 0 } else { self.start };
        let inside = ranges.iter().map(|&(start, end)| (start.max(self.start) - zero, end.min(self.end) - zero));
        let blocks: Vec<_> = inside.filter(|(start, end)| start < end).collect();
        let (scope, target, bounds) = (self.scope, self.rank, (blocks.first()?.0, blocks.last()?.1));
        Some(Access { scope, target, effect, epoch, displacement: 0, bounds, blocks, fetches: false })
    }
}

impl Checker {
    /// Those since the last call, ahead of the steps of the call at hand.
    pub(super) fn log_window_accesses(&mut self, call: &Given, recorder: &mut Recorder) {
        let own_rank = || self.windows.by_handle.get(&call.handle(Name::Win)).map(|window| window.rank.into());
        if call.spec.stem == "Win_sync" || call.spec.stem == "Win_unlock" && call.get(Name::Rank) == own_rank() {
            self.log.step(call.site, Action::Refresh);
        }
        let Some(watch) = self.watch.as_mut().filter(|watch| !watch.exposures.all.is_empty()) else { return };
        let mut accesses = Vec::new();
        watch.watcher.take_window_accesses(&mut |one| accesses.push((one.writes, one.origin, one.ranges.to_vec())));
        // A load may be what a store has waited for.
        accesses.sort_by_key(|&(writes, ..)| writes);
        for (writes, origin, ranges) in accesses {
            let effect = if writes { Effect::Write } else { Effect::Read };
            let Some(site) = watch.site(recorder, origin) else { continue };
            for exposure in &watch.exposures.all {
                let window = self.windows.by_handle.get(&exposure.window);
                let lock = window.and_then(|window| window.epochs.lock_on(exposure.rank as i32));
                if let Some(access) = exposure.access(effect, lock.map_or(Epoch::Local, |(_, epoch)| epoch), &ranges) {
                    self.log.step(site, Action::Direct(access.into()));
                }
            }
        }
    }
}
