//! Communicators, windows and files, as this member sees them.

use std::cell::Cell;
use std::rc::Rc;

use mpi_api::constants::HandleKind::{self, *};
use record::log::{Action, BLOCKING, Exposure, Membership};
use record::{FaultKind, Gravity, NO_SCOPE, ScopeId};

use super::handles::{Detail, Object};
use super::spec::{Given, Name, Rule};
use super::{Answer, Checker};
use crate::library::{Mpi, Shape, Topology};
use crate::recorder::{Call, combine};

pub struct Scope {
    /// `NO_SCOPE` if its communication is not logged.
    pub id: ScopeId,
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    second_group: bool,
    pub topology: Option<Topology>,
    /// How many persistent collectives have been made on it.
    persistent: Cell<u64>,
    has_mapped: Cell<bool>,
    pub file: super::files::State,
}

#[derive(Clone)]
pub struct Description {
    shape: Shape,
    topology: Option<Topology>,
}

impl Scope {
    /// The size of the group in which peers are numbered.
    pub fn peers(&self) -> u32 {
        if self.is_inter() { self.remote_size } else { self.size }
    }

    pub fn is_inter(&self) -> bool {
        self.remote_size > 0
    }

    fn membership(&self) -> Membership {
        let Self { id: scope, rank, size, remote_size, second_group, .. } = *self;
        Membership { scope, rank, size, remote_size, second_group, window: None }
    }

    /// The scope for `MPI_Cart_map` and `MPI_Graph_map`, at the first such call only.
    pub fn first_mapping(&self) -> Option<Membership> {
        let is_first = !self.has_mapped.replace(true) && self.id != NO_SCOPE;
        is_first.then(|| Membership { scope: combine(!self.id, 0), ..self.membership() })
    }

    /// Members may start their persistent collectives in any order, so each is a scope of its own.
    pub fn next_persistent(&self) -> Membership {
        self.persistent.set(self.persistent.get() + 1);
        Membership { scope: combine(!self.id, self.persistent.get()), ..self.membership() }
    }
}

pub fn describe(mpi: &Mpi, comm: usize) -> Option<Description> {
    let shape = mpi.shape(comm)?;
    Some(Description { shape, topology: (shape.remote_size == 0).then(|| mpi.topology(comm, shape.rank)).flatten() })
}

/// A duplicate is like its parent, and may not be usable yet.
pub fn describe_new(call: &Given, name: Name) -> Option<Description> {
    let comm = call.handle(name);
    (comm != call.mpi.comm_null && !call.spec.stem.starts_with("Comm_dup")).then(|| describe(call.mpi, comm))?
}

impl Checker {
    /// The first communicator, window or file among the arguments, if the probe knows it.
    pub(super) fn scope(&self, call: &Given) -> Option<Rc<Scope>> {
        let object = call.spec.arguments.iter().find_map(|argument| match argument.rule {
            Rule::Handle(kind) | Rule::Freed(kind) if matches!(kind, Communicator | Window | File) => {
                Some(self.handles.get(kind, call.handle(argument.name)))
            }
            _ => None,
        });
        match &object??.detail {
            Detail::Scope(scope) => Some(Rc::clone(scope)),
            _ => None,
        }
    }

    /// The same for a call that communicates.
    pub(super) fn scope_in_use(&mut self, call: &Given) -> Option<Rc<Scope>> {
        self.scope(call).or_else(|| {
            self.log.unlogged(call.site);
            None
        })
    }

    /// The call has no step, yet may have had an effect.
    #[cold]
    pub(super) fn doubt_scope(&mut self, call: &Given) {
        let scope = self.scope(call).filter(|_| call.spec.family != super::spec::Family::Local);
        self.log.doubt(call.site, scope.map_or(NO_SCOPE, |scope| scope.id));
    }

    pub(super) fn open_predefined(&mut self, call: &Given, recording: &mut Call, handle: usize, known: &Description) {
        let detail = Detail::Scope(self.open(call, recording, handle, known.clone(), None));
        match self.handles.get_mut(Communicator, handle) {
            Some(object) => object.detail = detail,
            None => self.handles.insert(Communicator, handle, Object::lent(detail)),
        }
    }

    /// What a constructor has made, if that is a scope.
    pub(super) fn open_scope(
        &mut self,
        call: &Given,
        recording: &mut Call,
        kind: HandleKind,
        handle: usize,
        answer: Option<&Answer>,
    ) -> Detail {
        let description = match (answer, self.scope(call)) {
            _ if !matches!(kind, Communicator | Window | File) => return Detail::Unknown,
            _ if kind == Communicator && handle == call.mpi.comm_null => return Detail::Null,
            (Some(Answer::Scope(description)), _) => description.clone(),
            (_, Some(parent)) => Description {
                shape: Shape { rank: parent.rank, size: parent.size, remote_size: parent.remote_size },
                topology: parent.topology.clone().filter(|_| kind == Communicator),
            },
            _ => return Detail::Unknown,
        };
        let exposure = (kind == Window).then(|| Exposure {
            bytes: call.get(Name::Size).map(|size| size as u64),
            displacement_unit: call.get(Name::DispUnit).unwrap_or(1) as u32,
        });
        let scope = self.open(call, recording, handle, description, exposure);
        match kind {
            Window => self.add_window(call, handle, &scope),
            File => scope.file.open(call),
            _ => {}
        }
        // These have no parent that holds all members, so the new scope shows that they met.
        let is_first_meeting = call.spec.stem.contains("group") || call.spec.stem == "Intercomm_create";
        if is_first_meeting && scope.id != NO_SCOPE {
            let meeting = super::collectives::bare(call);
            self.log.step(call.site, Action::Collective { scope: scope.id, call: meeting.into(), request: BLOCKING });
        }
        Detail::Scope(scope)
    }

    fn open(
        &mut self,
        call: &Given,
        recording: &mut Call,
        handle: usize,
        Description { shape, topology }: Description,
        window: Option<Exposure>,
    ) -> Rc<Scope> {
        let slot = recording.scope_slot(handle);
        let recorded = recording.scope(slot);
        let scope = Scope {
            id: if recorded.bridge.id == 0 { recorded.id } else { NO_SCOPE },
            rank: shape.rank,
            size: shape.size,
            remote_size: shape.remote_size,
            second_group: recorded.second_group != 0,
            topology,
            persistent: Cell::new(0),
            has_mapped: Cell::new(false),
            file: Default::default(),
        };
        match scope.id {
            NO_SCOPE => self.log.unlogged(call.site),
            _ => self.log.step(call.site, Action::Open(Membership { window, ..scope.membership() })),
        }
        Rc::new(scope)
    }

    pub(super) fn close_scope(&mut self, call: &Given, kind: HandleKind, handle: usize) {
        // With a second owner, another thread has been given the handle in the meantime.
        let object = self.handles.get(kind, handle).filter(|object| object.owners.len() <= 1);
        if let Some(Object { detail: Detail::Scope(scope), .. }) = object {
            if scope.id != NO_SCOPE {
                self.log.step(call.site, Action::Close { scope: scope.id });
            }
            if kind == Window {
                self.remove_window(call.site, handle);
            }
        }
    }

    /// `None`, with a fault, if the argument is no rank among so many.
    pub(super) fn rank(&mut self, call: &Given, name: Name, rank: i64, ranks: u32) -> Option<u32> {
        u32::try_from(rank).ok().filter(|&rank| rank < ranks).or_else(|| {
            self.faults.raise(FaultKind::InvalidArgument, Gravity::Certain, call.site, |fault| {
                let abi = &call.mpi.abi;
                let named =
                    [(abi.any_source, "MPI_ANY_SOURCE"), (abi.proc_null, "MPI_PROC_NULL"), (abi.root, "MPI_ROOT")];
                let alias = named.into_iter().find(|&(value, _)| rank == value.into());
                let alias = alias.map_or(String::new(), |(_, name)| format!(" (this MPI's {name})"));
                let (label, last) = (call.label(name), i64::from(ranks) - 1);
                fault.message = format!("was given the rank {rank}{alias} in `{label}`, but the ranks are 0 to {last}");
            });
            None
        })
    }
}
