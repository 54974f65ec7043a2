//! The objects that the program holds handles to. A handle is only ever looked up here, never followed.

use std::rc::Rc;

use mpi_api::abi::Predefined;
use mpi_api::constants::HandleKind::{self, *};
use mpi_api::constants::NAMED;
use record::{FaultKind, Gravity};
use rustc_hash::FxHashMap;

use super::datatypes::{self, Basics};
use super::left_overs::counted;
use super::scopes::Scope;
use super::spec::{Given, Name, Rule};
use super::{Answer, Checker, Progress};
use crate::library::Mpi;
use crate::loader;
use crate::recorder::Call;

const KINDS: [HandleKind; 9] = [Communicator, Datatype, Operation, Group, Window, File, Info, ErrorHandler, Session];
/// Of each kind. Beyond them a freed handle counts as unknown.
const FREED_KEPT: usize = 16 << 10;
/// A site that holds this many objects may be why MPI runs out of them.
const HOARD: u32 = 500;

#[derive(Clone, Default)]
pub enum Detail {
    #[default]
    Unknown,
    Null,
    Scope(Rc<Scope>),
    Datatype(Rc<datatypes::Datatype>),
    GroupSize(u32),
}

#[derive(Default)]
pub struct Object {
    pub detail: Detail,
    /// Only a predefined object has one.
    pub name: Option<&'static str>,
    pub is_uncommitted: bool,
    /// The site of each reference that the program must free: MPI may hand out one handle many times.
    pub owners: Vec<u16>,
    /// The references that inquiries have returned.
    borrowed: u32,
    /// The probe did not see it being made, so there may be more references.
    is_shared: bool,
    freed_at: Option<u16>,
}

impl Object {
    /// One that the program need not free.
    pub fn lent(detail: Detail) -> Self {
        Self { detail, is_shared: true, ..Self::default() }
    }
}

#[derive(Default)]
struct Registry {
    objects: FxHashMap<usize, Object>,
    freed: usize,
    /// How many references each site holds.
    held: FxHashMap<u16, u32>,
    /// MPI has accepted a handle whose making the probe did not see, so a freed one may be valid again.
    has_strangers: bool,
}

pub struct Handles {
    registries: [Registry; KINDS.len()],
    basics: Basics,
}

fn noun(kind: HandleKind) -> &'static str {
    match kind {
        Communicator => "communicator",
        Datatype => "datatype",
        Operation => "reduction operation",
        Group => "group",
        Window => "window",
        File => "file handle",
        Info => "MPI_Info object",
        ErrorHandler => "MPI_Errhandler",
        Session => "session",
    }
}

fn a_noun(kind: HandleKind) -> String {
    format!("{} {}", if matches!(kind, Info | ErrorHandler) { "an" } else { "a" }, noun(kind))
}

impl Handles {
    pub fn new(mpi: &Mpi) -> Self {
        let mut handles = Self { registries: Default::default(), basics: Basics::new() };
        for named in NAMED {
            let handle = match named.handle(mpi.abi.kind) {
                Predefined::Value(value) => Some(value),
                Predefined::AddressOf(symbol) => loader::variable(symbol).map(|found| found.addr().get()),
            };
            let object = Object::lent(if named.is_null() { Detail::Null } else { Detail::Unknown });
            if let Some(handle) = handle {
                handles.insert(named.0, handle, Object { name: Some(named.1), ..object });
            }
        }
        // The Fortran bindings make these without a call that the probe sees.
        handles.registries[ErrorHandler as usize].has_strangers = true;
        handles
    }

    pub fn get(&self, kind: HandleKind, handle: usize) -> Option<&Object> {
        self.registries[kind as usize].objects.get(&handle).filter(|object| object.freed_at.is_none())
    }

    pub fn get_mut(&mut self, kind: HandleKind, handle: usize) -> Option<&mut Object> {
        self.registries[kind as usize].objects.get_mut(&handle).filter(|object| object.freed_at.is_none())
    }

    pub fn insert(&mut self, kind: HandleKind, handle: usize, object: Object) {
        let registry = &mut self.registries[kind as usize];
        let old = registry.objects.insert(handle, object);
        registry.freed -= usize::from(old.is_some_and(|old| old.freed_at.is_some()));
    }

    /// A call has handed the program a reference.
    fn acquire(&mut self, kind: HandleKind, handle: usize, site: u16) -> Option<&mut Object> {
        if self.get(kind, handle).is_none() {
            self.insert(kind, handle, Object::default());
        }
        let registry = &mut self.registries[kind as usize];
        let object = registry.objects.get_mut(&handle).filter(|object| object.name.is_none())?;
        object.owners.push(site);
        *registry.held.entry(site).or_default() += 1;
        Some(object)
    }

    fn release(&mut self, kind: HandleKind, handle: usize, site: u16) {
        let registry = &mut self.registries[kind as usize];
        let is_live = |object: &&mut Object| object.name.is_none() && object.freed_at.is_none();
        let Some(object) = registry.objects.get_mut(&handle).filter(is_live) else { return };
        if object.borrowed > 0 {
            object.borrowed -= 1;
        } else if let Some(held) = object.owners.pop().and_then(|owner| registry.held.get_mut(&owner)) {
            *held -= 1;
        }
        if !object.owners.is_empty() || object.borrowed > 0 {
            return;
        }
        if object.is_shared {
            registry.objects.remove(&handle);
            return;
        }
        *object = Object { freed_at: Some(site), ..Object::default() };
        registry.freed += 1;
        if registry.freed > FREED_KEPT.max(registry.objects.len() / 2) {
            registry.objects.retain(|_, object| object.freed_at.is_none());
            registry.freed = 0;
        }
    }

    /// Looks a handle up, and gets to know a predefined datatype at its first use.
    fn find(&mut self, mpi: &Mpi, kind: HandleKind, handle: usize) -> Option<&Object> {
        if kind == Datatype && !self.registries[kind as usize].objects.contains_key(&handle) {
            let (name, datatype) = self.basics.describe(mpi, handle)?;
            self.insert(kind, handle, Object { name: Some(name), ..Object::lent(Detail::Datatype(datatype.into())) });
        }
        self.get(kind, handle)
    }
}

impl Checker {
    /// What a handle in an argument stands for; `None` if it is invalid. `gravity` is the most that such a fault gets.
    pub(super) fn resolve(
        &mut self,
        call: &Given,
        kind: HandleKind,
        name: Name,
        handle: usize,
        gravity: Gravity,
    ) -> Option<Detail> {
        let label = call.label(name);
        let (own, what, party) = match self.handles.find(call.mpi, kind, handle) {
            Some(Object { detail: Detail::Null, name, .. }) => {
                (Gravity::Certain, name.unwrap_or_default().into(), None)
            }
            Some(object) => return Some(object.detail.clone()),
            None => self.describe_stray(call, kind, handle),
        };
        let gravity = gravity.min(own);
        self.faults.raise(FaultKind::InvalidHandle, gravity, call.site, |fault| {
            fault.message = format!("was given {what} as `{label}`");
            fault.parties.extend(party.map(|site| (site.into(), "freed here".into())));
        });
        (gravity != Gravity::Certain).then_some(Detail::Unknown)
    }

    /// How grave it is to use a handle that names no live object of its kind, what it is, and where it was freed.
    #[cold]
    fn describe_stray(&mut self, call: &Given, kind: HandleKind, handle: usize) -> (Gravity, String, Option<u16>) {
        let registry = &self.handles.registries[kind as usize];
        // MPI shows callbacks objects of its own, and those that the program has let go.
        let gravity = if registry.has_strangers || call.is_nested { Gravity::Hunch } else { Gravity::Certain };
        if let Some(freed_at) = registry.objects.get(&handle).and_then(|object| object.freed_at) {
            return (gravity, format!("{} that has been freed", a_noun(kind)), Some(freed_at));
        }
        let other = KINDS.into_iter().filter(|_| handle != 0).find_map(|other| {
            let object = self.handles.find(call.mpi, other, handle)?;
            Some(object.name.map_or_else(|| a_noun(other), |name| format!("{name}, {}", a_noun(other))))
        });
        match other {
            Some(other) => (Gravity::Certain, format!("{other}, in place of {}", a_noun(kind)), None),
            None => (Gravity::Hunch, format!("{handle:#x}, which no call has returned as {},", a_noun(kind)), None),
        }
    }

    /// Whether every handle among the arguments is that of a live object.
    pub(super) fn knows_all(&self, call: &Given) -> bool {
        call.spec.arguments.iter().all(|argument| match argument.rule {
            Rule::Handle(kind) => self
                .handles
                .get(kind, call.handle(argument.name))
                .is_some_and(|object| !matches!(object.detail, Detail::Null)),
            _ => true,
        })
    }

    /// MPI has accepted the call, so the handles that the probe had a hunch about are valid.
    #[cold]
    pub(super) fn adopt_strangers(&mut self, call: &Given) {
        for argument in call.spec.arguments.iter().filter(|_| !call.is_nested) {
            let Rule::Handle(kind) = argument.rule else { continue };
            let (handle, registry) = (call.handle(argument.name), &mut self.handles.registries[kind as usize]);
            if registry.has_strangers || !registry.objects.contains_key(&handle) {
                registry.has_strangers = true;
                if self.handles.get(kind, handle).is_none() {
                    self.handles.insert(kind, handle, Object::lent(Detail::Unknown));
                }
            }
        }
    }

    #[inline(never)]
    pub(super) fn before_handles_change(&mut self, call: &Given, progress: &mut Progress) {
        for argument in call.spec.arguments {
            match argument.rule {
                Rule::Freed(_) => progress.handles.push(call.handle(argument.name)),
                Rule::Made(kind) => {
                    let held = self.handles.registries[kind as usize].held.get(&call.site);
                    if held.is_some_and(|&held| held >= HOARD) {
                        self.faults.note(FaultKind::Leak, Gravity::Hunch, call.site, |fault| {
                            let noun = noun(kind);
                            fault.message =
                                format!("has made {HOARD} or more {noun}s that are not freed, and MPI has run out");
                        });
                    }
                }
                _ => {}
            }
        }
    }

    #[inline(never)]
    pub(super) fn after_handles_change(
        &mut self,
        call: &Given,
        recording: &mut Call,
        progress: &Progress,
        answer: Option<&Answer>,
    ) {
        if let Some(&Answer::Parts(count)) = answer {
            call.handles(Name::ArrayOfDatatypes, count).for_each(|handle| self.lend_datatype(call, handle));
        }
        for argument in call.spec.arguments {
            let handle = || call.handle(argument.name);
            match (argument.rule, progress.handles.first()) {
                (Rule::Freed(kind), Some(&handle)) => {
                    self.close_scope(call, kind, handle);
                    self.handles.release(kind, handle, call.site);
                    self.plans.forget();
                }
                (Rule::Changed(kind), _) => {
                    self.handles.get_mut(kind, handle()).into_iter().for_each(|object| object.is_uncommitted = false);
                }
                (Rule::Made(Datatype), _) => self.add_datatype(call, handle(), answer),
                (Rule::Made(_), _) if call.spec.stem == "Comm_get_parent" => {}
                (Rule::Made(kind), _) => {
                    let detail = match answer {
                        Some(&Answer::GroupSize(size)) => Detail::GroupSize(size),
                        _ => self.open_scope(call, recording, kind, handle(), answer),
                    };
                    self.add(kind, handle(), call.site, detail);
                    if kind == Window {
                        self.exchange_memory(call, progress.begun.flights[0]);
                    }
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, kind: HandleKind, handle: usize, site: u16, detail: Detail) -> Option<&mut Object> {
        if self.handles.get(kind, handle).is_some() && matches!(kind, Communicator | Datatype | Window | File) {
            self.plans.forget();
        }
        let object = self.handles.acquire(kind, handle, site)?;
        object.detail = detail;
        Some(object)
    }

    fn add_datatype(&mut self, call: &Given, handle: usize, answer: Option<&Answer>) {
        match answer {
            Some(Answer::Datatype(extents)) if call.spec.stem.contains("f90") => {
                let datatype = datatypes::Datatype::opaque(*extents);
                self.handles.insert(Datatype, handle, Object::lent(Detail::Datatype(datatype.into())));
            }
            Some(Answer::Datatype(extents)) => {
                let old = self.handles.get(Datatype, call.handle(Name::Oldtype));
                let is_uncommitted = call.spec.stem != "Type_dup" || old.is_some_and(|old| old.is_uncommitted);
                let datatype = Detail::Datatype(datatypes::derive(call, *extents, &self.handles).into());
                self.add(Datatype, handle, call.site, datatype)
                    .into_iter()
                    .for_each(|object| object.is_uncommitted = is_uncommitted);
            }
            _ => self.lend_datatype(call, handle),
        }
    }

    /// An inquiry has returned a datatype: a predefined one, a copy, or one more reference to the original.
    fn lend_datatype(&mut self, call: &Given, handle: usize) {
        if self.handles.find(call.mpi, Datatype, handle).is_none() {
            self.handles.insert(Datatype, handle, Object::lent(Detail::Unknown));
        }
        self.handles.get_mut(Datatype, handle).into_iter().for_each(|object| object.borrowed += 1);
    }

    pub(super) fn report_leaks(&mut self) {
        for kind in KINDS.into_iter().filter(|kind| !matches!(kind, ErrorHandler | Session)) {
            let held = &self.handles.registries[kind as usize].held;
            let mut leaks: Vec<(u16, u32)> = held.iter().map(|(&site, &count)| (site, count)).collect();
            leaks.sort_unstable();
            for (site, count) in leaks.into_iter().filter(|&(_, count)| count > 0) {
                self.faults.raise(FaultKind::Leak, Gravity::Probable, site, |fault| {
                    let verb = if kind == File { "closed" } else { "freed" };
                    fault.message = format!("made {} that the program never {verb}", counted(count.into(), noun(kind)));
                });
            }
        }
    }
}
