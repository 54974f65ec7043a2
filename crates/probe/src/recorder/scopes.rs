//! Communicators, windows and files, and the collective calls made on them.

use std::collections::VecDeque;

use record::segment::{CHECKPOINTS, COLLECTIVE_HISTORY, CollectiveSlot, NO_SLOT, SCOPES, ScopeSlot};
use record::{Checkpoint, Gap};
use rustc_hash::FxHashMap;

use super::{Call, Recorder};

/// Freed scopes stay on record for a while, as other members may still be receiving on them.
const FREED_KEPT: usize = 64;
const COUNTED_KEYS: usize = 16 << 10;

pub struct Scopes {
    by_handle: FxHashMap<usize, u16>,
    /// Oldest first.
    freed: VecDeque<u16>,
    vacant: Vec<u16>,
    /// How many requests name each scope.
    pub(super) references: Box<[u32; SCOPES]>,
    /// How many scopes each has been the parent of.
    children: Box<[u64; SCOPES]>,
    /// How many scopes have been made with each key, by constructors that have no common parent.
    uses: FxHashMap<u64, u64>,
}

impl Default for Scopes {
    fn default() -> Self {
        Self {
            by_handle: FxHashMap::default(),
            freed: VecDeque::new(),
            vacant: Vec::new(),
            references: super::boxed_array(),
            children: super::boxed_array(),
            uses: FxHashMap::default(),
        }
    }
}

impl Recorder {
    /// `NO_SLOT` if the probe did not see the handle being made.
    pub fn scope_slot(&self, handle: usize) -> u16 {
        self.scopes.by_handle.get(&handle).copied().unwrap_or(NO_SLOT)
    }

    #[inline(always)]
    pub fn scope(&mut self, slot: u16) -> &mut ScopeSlot {
        &mut self.tables.scopes[usize::from(slot) % SCOPES]
    }

    /// From now on the scope's counts prove nothing.
    pub fn doubt(&mut self, slot: u16) {
        self.scope(slot).uncertain = 1;
    }

    /// Counts a constructor's call on a parent, and returns the count.
    pub fn count_child(&mut self, parent: u16) -> u64 {
        let children = &mut self.scopes.children[usize::from(parent)];
        *children += 1;
        *children
    }

    /// Counts a use of a key, and returns the count; `None` past the limit on keys.
    pub fn count_use(&mut self, key: u64) -> Option<u64> {
        let uses = &mut self.scopes.uses;
        if uses.len() == COUNTED_KEYS && !uses.contains_key(&key) {
            self.segment.note_gap(Gap::Scopes);
            return None;
        }
        Some(*uses.entry(key).and_modify(|count| *count += 1).or_insert(1))
    }

    pub fn free_scope(&mut self, handle: usize) {
        self.channels.forget_routes();
        let Some(slot) = self.scopes.by_handle.remove(&handle) else { return };
        self.scope(slot).freed = 1;
        self.scopes.freed.push_back(slot);
        if self.scopes.freed.len() > FREED_KEPT {
            // Two at a time, so that those which had to wait for their requests catch up.
            self.reclaim_oldest();
            self.reclaim_oldest();
        }
    }

    fn reclaim_oldest(&mut self) {
        let Some(slot) = self.scopes.freed.pop_front() else { return };
        if self.scopes.references[usize::from(slot)] > 0 {
            return self.scopes.freed.push_back(slot);
        }
        self.drop_channels(slot);
        self.scope(slot).id = 0;
        self.scopes.vacant.push(slot);
    }

    fn vacant_scope(&mut self) -> Option<u16> {
        let used = &mut self.tables.counters.scopes;
        self.scopes.vacant.pop().or_else(|| {
            (*used < SCOPES as u32).then(|| {
                *used += 1;
                *used as u16 - 1
            })
        })
    }
}

impl Call<'_> {
    pub fn add_scope(&mut self, handle: usize, scope: ScopeSlot) {
        // MPI may have freed the handle's last owner unseen.
        self.free_scope(handle);
        let Some(slot) = self.vacant_scope() else { return self.segment.note_gap(Gap::Scopes) };
        *self.scope(slot) = ScopeSlot { created_at: self.site, ..scope };
        self.scopes.children[usize::from(slot)] = 0;
        self.scopes.by_handle.insert(handle, slot);
        self.define_scope(slot);
    }

    /// Adds a collective call to its scope's sequence, and returns its place there.
    #[inline(always)]
    pub fn count_collective(&mut self, slot: u16, root: i32, bytes: u64) -> u64 {
        if slot == NO_SLOT {
            return 0;
        }
        let (site, keys) = (self.site, self.site_keys(self.site));
        let call = keys.calls.wrapping_add(root as u32);
        let scope = self.scope(slot);
        let roll = |hash: u32, value: u32| (hash.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b1);
        scope.running =
            Checkpoint { calls: roll(scope.running.calls, call), sites: roll(scope.running.sites, keys.sites) };
        scope.collectives += 1;
        if scope.collectives.trailing_zeros() >= scope.stride_log {
            add_checkpoint(scope);
        }
        let (scope, ordinal) = (scope.id, scope.collectives);
        let tables = &mut *self.tables;
        tables.collectives[tables.counters.collectives as usize % COLLECTIVE_HISTORY] =
            CollectiveSlot { scope, ordinal, bytes, root, site: site.into() };
        tables.counters.collectives += 1;
        ordinal
    }
}

/// When the table is full, every other checkpoint goes: so they span any run, evenly.
#[cold]
fn add_checkpoint(scope: &mut ScopeSlot) {
    let count = (scope.collectives >> scope.stride_log) as usize;
    scope.checkpoints[count - 1] = scope.running;
    if count == CHECKPOINTS {
        for index in 0..CHECKPOINTS / 2 {
            scope.checkpoints[index] = scope.checkpoints[2 * index + 1];
        }
        scope.stride_log += 1;
    }
}
