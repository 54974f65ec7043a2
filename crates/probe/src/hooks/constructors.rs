//! Making, naming and freeing communicators, windows and files.
//!
//! A scope's id hashes what all its members know without a message: the parent and its count of
//! children; or, where the members share no parent, their ranks and the count of such scopes.

use record::segment::{BridgeSlot, OperationSlot, ScopeSlot};
use record::trace::Role;
use record::{BridgeKind, NO_SCOPE, ScopeKind, Wait};

use super::{Collective, Handle, Pattern};
use crate::library::{Group, Mpi, Shape, element, text};
use crate::lifecycle;
use crate::recorder::{Call, combine, hash_bytes};
use crate::visit::Hook;

/// Open MPI translates each rank by a linear search, so a huge group is known by a sample.
const HASHED_MEMBERS: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Recipe {
    Duplicate,
    /// With the pointer to its request.
    DuplicateThrough(usize),
    /// Splits, topologies and merges: collective over the parent, with any members.
    Derived,
    Window,
    /// With its name.
    File(usize),
    /// `MPI_Comm_create_group`, with its tag.
    Subgroup(i32),
    /// From one or two groups, with the string tag if all members pass one.
    Groups(Option<usize>),
    Spawn,
    /// With the port's name and the root.
    Port(BridgeKind, usize, i32),
    /// `MPI_Comm_get_parent`, whose result is known since `MPI_Init`.
    Parent,
    Unknown,
}

/// What MPI says about a new scope.
#[derive(Default)]
struct Made {
    handle: usize,
    shape: Shape,
    /// Tells it from its siblings; or, without a common parent, from all others.
    key: u64,
    second_group: bool,
    sources: Vec<u32>,
}

pub struct Create {
    recipe: Recipe,
    parent_handle: Option<usize>,
    result: usize,
    /// The call as a collective on the parent, if it is one.
    collective: Option<Collective>,
    parent: ScopeSlot,
    birth_order: u64,
    entered: u64,
    made: Option<Made>,
}

impl Create {
    pub fn new(recipe: Recipe, parent_handle: Option<usize>, result: usize) -> Self {
        let collective = parent_handle.map(|parent| Collective::new(Handle::Other(parent), Pattern::Barrier));
        let collective = match recipe {
            Recipe::Subgroup(_) => None,
            Recipe::DuplicateThrough(request) => collective.map(|collective| collective.through(request)),
            _ => collective,
        };
        Self {
            recipe,
            parent_handle,
            result,
            collective,
            parent: ScopeSlot::default(),
            birth_order: 0,
            entered: 0,
            made: None,
        }
    }

    /// `None` if its members cannot arrive at one id.
    fn describe(&self, mpi: &Mpi, handle: usize) -> Option<Made> {
        let ScopeSlot { rank, size, remote_size, .. } = self.parent;
        let mut made = Made {
            handle,
            shape: Shape { rank, size, remote_size },
            second_group: self.parent.second_group != 0,
            ..Made::default()
        };
        if matches!(self.recipe, Recipe::Duplicate | Recipe::DuplicateThrough(_) | Recipe::Window | Recipe::File(_)) {
            made.sources = self.parent.sources[..self.parent.source_count.into()].to_vec();
            return Some(made);
        }
        made.shape = mpi.shape(handle)?;
        let inter = made.shape.remote_size > 0;
        made.second_group &= inter;
        let parent = self.parent_handle.map(|parent| mpi.handle(parent));
        let members = |group: Group, within: &Group, most| {
            let ranks = within.ranks_of(group.handle(), most)?;
            Some(ranks.into_iter().fold(0, |hash, rank| combine(hash, rank.into())))
        };
        let own = || Group::of_communicator(handle);
        match self.recipe {
            // A merge makes one communicator; any other siblings differ in their first members.
            Recipe::Derived if remote_size > 0 && !inter => {}
            Recipe::Derived => {
                made.key = members(own()?, &Group::of_communicator(parent?)?, 1)?;
                if inter {
                    let remote = members(Group::remote(handle)?, &Group::remote(parent?)?, 1)?;
                    made.key = if made.second_group { combine(remote, made.key) } else { combine(made.key, remote) };
                } else {
                    made.sources = mpi.sources(handle, made.shape.rank).unwrap_or_default();
                }
            }
            Recipe::Subgroup(tag) => {
                let members = members(own()?, &Group::of_communicator(parent?)?, HASHED_MEMBERS)?;
                made.key = combine(combine(self.parent.lineage(), tag as u64), members);
            }
            Recipe::Groups(tag) => {
                let (world, world_id) = lifecycle::world(mpi)?;
                let local = members(own()?, &world, HASHED_MEMBERS)?;
                let remote = if inter { members(Group::remote(handle)?, &world, HASHED_MEMBERS)? } else { local };
                // SAFETY: MPI has accepted the string.
                let tag = tag.map_or(0, |tag| hash_bytes(unsafe { text(tag) }));
                made.key = combine(combine(world_id ^ tag, local.min(remote)), local.max(remote));
                made.second_group = local > remote;
            }
            _ => {}
        }
        Some(made)
    }

    fn scope(&self, call: &mut Call, made: &Made) -> Option<ScopeSlot> {
        let child_id = record::child_lineage(self.parent.lineage(), self.birth_order, made.key);
        let link = BridgeSlot {
            id: combine(self.parent.id, self.birth_order),
            entered: self.entered,
            ..BridgeSlot::default()
        };
        let (lineage, bridge) = match self.recipe {
            Recipe::Groups(_) => (combine(made.key, call.count_use(made.key)?), BridgeSlot::default()),
            _ if self.parent.id == NO_SCOPE => return None,
            Recipe::Subgroup(_) => (combine(made.key, call.count_use(made.key)?), self.parent.bridge),
            Recipe::Spawn => return Some(bridged_scope(BridgeKind::Spawn, made.shape, link)),
            Recipe::Port(kind, name, root) => {
                // SAFETY: the name is significant at the root, where MPI has accepted it.
                let name = (root as u32 == self.parent.rank).then(|| hash_bytes(unsafe { text(name) }));
                return Some(bridged_scope(kind, made.shape, BridgeSlot { port: name.unwrap_or(0), ..link }));
            }
            _ => (child_id, self.parent.bridge),
        };
        let (id, Shape { rank, size, remote_size }) = (lineage ^ bridge.id, made.shape);
        let mut scope = ScopeSlot {
            id,
            rank,
            size,
            remote_size,
            bridge,
            second_group: made.second_group.into(),
            ..ScopeSlot::default()
        };
        scope.source_count =
            scope.sources.iter_mut().zip(&made.sources).map(|(room, source)| *room = *source).count() as u8;
        match self.recipe {
            Recipe::Window => scope.kind = ScopeKind::Window as u8,
            Recipe::File(name) => {
                scope.kind = ScopeKind::File as u8;
                // SAFETY: MPI has accepted the string.
                scope.set_name(unsafe { text(name) });
            }
            _ => {}
        }
        Some(scope)
    }
}

/// The two sides of a link know only its sizes in common, so the model tells links apart.
pub fn bridged_scope(kind: BridgeKind, shape: Shape, link: BridgeSlot) -> ScopeSlot {
    let Shape { rank, size, remote_size } = shape;
    ScopeSlot {
        id: combine(size.min(remote_size).into(), size.max(remote_size).into()) ^ link.id,
        rank,
        size,
        remote_size,
        second_group: matches!(kind, BridgeKind::Parent | BridgeKind::Connect).into(),
        bridge: BridgeSlot { kind: kind as u8, local_size: size, remote_size, returned: lifecycle::now(), ..link },
        ..ScopeSlot::default()
    }
}

impl Hook for Create {
    fn before(&mut self, call: &mut Call) -> Wait {
        self.entered = lifecycle::now();
        let slot = self.parent_handle.map_or(0, |parent| call.scope_slot(call.mpi.handle(parent)));
        self.parent = *call.scope(slot);
        let Some(collective) = &mut self.collective else {
            call.log_plainly();
            return if self.recipe == Recipe::Parent { Wait::Local } else { Wait::Opaque };
        };
        self.birth_order = call.count_child(slot);
        let wait = collective.before(call);
        if matches!(self.recipe, Recipe::Groups(_) | Recipe::Spawn | Recipe::Port(..)) {
            // It also waits for processes outside the parent.
            call.block_on(super::completion::opaque(call));
        }
        wait
    }

    fn inspect(&mut self, mpi: &Mpi) {
        // SAFETY: MPI has written the new handle there; for a nonblocking duplicate it does so at once too.
        let handle = unsafe {
            if matches!(self.recipe, Recipe::File(_)) { element(self.result, 0) } else { mpi.handle_at(self.result, 0) }
        };
        if self.recipe == Recipe::Window && crate::debugging::holds() {
            crate::debugging::guard_window(handle);
        }
        if handle != mpi.comm_null && !matches!(self.recipe, Recipe::Parent | Recipe::Unknown) {
            self.made = self.describe(mpi, handle);
        }
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        match &mut self.collective {
            // Opening a file that is not there is routine, and fails on all members alike.
            Some(collective) => collective.after(call, succeeded || matches!(self.recipe, Recipe::File(_))),
            None => call.progress(),
        }
        if let Some(made) = &self.made {
            match self.scope(call, made) {
                Some(scope) => call.add_scope(made.handle, scope),
                None => call.free_scope(made.handle),
            }
        }
    }
}

/// How the members of a scope part when they free it.
#[derive(Clone, Copy, PartialEq)]
pub enum Parting {
    /// `MPI_Comm_free`, which no library makes wait.
    Local,
    Together,
    File,
}

pub struct Release {
    pointer: usize,
    parting: Parting,
    handle: usize,
    id: record::ScopeId,
    collective: Option<Collective>,
}

impl Release {
    pub fn new(pointer: usize, parting: Parting) -> Self {
        Self { pointer, parting, handle: 0, id: NO_SCOPE, collective: None }
    }
}

impl Hook for Release {
    fn before(&mut self, call: &mut Call) -> Wait {
        let handle = match self.parting {
            // SAFETY: the argument points to the handle.
            Parting::File if self.pointer != 0 => Handle::File(unsafe { element(self.pointer, 0) }),
            _ => Handle::Other(super::handle_behind(call, self.pointer).unwrap_or(0) as usize),
        };
        self.handle = handle.value(call.mpi);
        let slot = call.scope_slot(self.handle);
        self.id = call.scope(slot).id;
        if self.parting == Parting::Local {
            let (peer, bytes) = (record::NO_PEER, record::UNKNOWN_BYTES);
            call.log(self.id, peer, 0, bytes);
            call.trace_operation(Role::Mention, &OperationSlot { scope: slot, peer, bytes, ..Default::default() });
            return Wait::Local;
        }
        self.collective.insert(Collective::new(handle, Pattern::Free)).before(call)
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if let Some(collective) = &mut self.collective {
            collective.after(call, succeeded);
        }
        // Another thread may have been given the handle in the meantime.
        let slot = call.scope_slot(self.handle);
        if succeeded && call.scope(slot).id == self.id {
            call.free_scope(self.handle);
        }
    }
}

/// `MPI_Comm_set_name` and `MPI_Win_set_name`: the handle and the name.
pub struct Rename(pub usize, pub usize);

impl Hook for Rename {
    fn before(&mut self, _: &mut Call) -> Wait {
        Wait::Local
    }

    fn after(&mut self, call: &mut Call, succeeded: bool) {
        if succeeded {
            let slot = call.scope_slot(call.mpi.handle(self.0));
            // SAFETY: MPI has accepted the string.
            call.scope(slot).set_name(unsafe { text(self.1) });
            call.define_scope(slot);
        }
    }
}
