//! What the checks know of each procedure, and a call's arguments by name. `codegen/checks.rs` writes the tables.

use mpi_api::constants::HandleKind::{self, *};

use crate::entry::Entry;
use crate::library::{Mpi, element};

include!(concat!(env!("OUT_DIR"), "/specs.rs"));

pub struct Spec {
    /// The name of the blocking form, without `MPI_` and `_c`.
    pub stem: &'static str,
    pub family: Family,
    pub form: Form,
    pub arguments: &'static [Argument],
    /// Equal arguments have equal verdicts, whatever they point to.
    pub repeats: bool,
    pub changes_handles: bool,
    /// It may be called before `MPI_Init`, after `MPI_Finalize` and from any thread.
    pub is_anytime: bool,
    /// For each argument, the value from which on it makes no difference to the verdict.
    pub limits: &'static [u64],
    /// The positions of the status or statuses that it fills, and of its request or requests.
    pub status: Option<usize>,
    pub request: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Family {
    #[default]
    Local,
    Init,
    Finalize,
    Message,
    Probe,
    /// `MPI_Mrecv`.
    Claim,
    Start,
    Completion,
    /// `MPI_Cancel` and `MPI_Request_free`.
    Request,
    /// A collective that moves the program's data.
    Collective,
    /// One that does not: barriers and constructors.
    Together,
    Access,
    Epoch,
    File,
    /// Packing and local reductions.
    Copy,
    /// Attaching and detaching the buffer for buffered sends.
    Attachment,
    /// Attaching and detaching a window's memory.
    WindowMemory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

pub struct Argument {
    pub name: Name,
    pub label: &'static str,
    pub rule: Rule,
    pub width: Width,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Value,
    /// Must not be negative.
    Size,
    /// May be null.
    Address,
    /// Must not be null.
    Pointer,
    Status,
    /// An input array.
    Array,
    Handle(HandleKind),
    /// May be the null handle.
    Optional(HandleKind),
    /// Not always significant, so the procedure's family checks it.
    Conditional(HandleKind),
    /// These three point to a handle.
    Made(HandleKind),
    Changed(HandleKind),
    Freed(HandleKind),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Int,
    Word,
    Long,
}

impl Width {
    /// # Safety
    /// The array must be that long.
    pub unsafe fn read(self, array: usize, index: usize) -> i64 {
        // SAFETY: by the contract above.
        unsafe {
            match self {
                Self::Int => element::<i32>(array, index).into(),
                Self::Long if crate::library::counts_are_long() => element(array, index),
                Self::Word | Self::Long => element::<isize>(array, index) as i64,
            }
        }
    }
}

/// A call, as the program made it.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub mpi: &'a Mpi,
    pub entry: Entry,
    pub spec: &'static Spec,
    pub words: &'a [i64],
    pub site: u16,
    /// It was made from a callback of MPI's.
    pub is_nested: bool,
}

impl Given<'_> {
    #[inline(always)]
    pub fn position(&self, name: Name) -> Option<usize> {
        self.spec.arguments.iter().position(|argument| argument.name == name)
    }

    #[inline(always)]
    pub fn get(&self, name: Name) -> Option<i64> {
        Some(self.words[self.position(name)?])
    }

    /// Where its request or requests lie.
    #[inline(always)]
    pub fn requests(&self) -> usize {
        self.spec.request.map_or(0, |position| self.words[position] as usize)
    }

    #[inline(always)]
    pub fn ignores_status(&self) -> bool {
        self.spec.status.is_none_or(|position| self.words[position] as usize == self.mpi.abi.status_ignore)
    }

    pub fn has(&self, name: Name) -> bool {
        self.position(name).is_some()
    }

    /// The first of these names that the procedure has, or else the last.
    pub fn either(&self, names: &[Name]) -> Name {
        names.iter().copied().find(|&name| self.has(name)).unwrap_or(names[names.len() - 1])
    }

    /// 0 if the procedure has no such argument.
    #[inline(always)]
    pub fn number(&self, name: Name) -> i64 {
        self.get(name).unwrap_or(0)
    }

    #[inline(always)]
    pub fn int(&self, name: Name) -> i32 {
        self.number(name) as i32
    }

    #[inline(always)]
    pub fn address(&self, name: Name) -> usize {
        self.number(name) as usize
    }

    pub fn label(&self, name: Name) -> &'static str {
        self.position(name).map_or("", |position| self.spec.arguments[position].label)
    }

    pub fn width(&self, name: Name) -> Width {
        self.position(name).map_or(Width::Word, |position| self.spec.arguments[position].width)
    }

    /// The handle that an argument is, or points to. Files are pointers even where the others are integers.
    pub fn handle(&self, name: Name) -> usize {
        let Some(position) = self.position(name) else { return 0 };
        let word = self.words[position] as usize;
        match self.spec.arguments[position].rule {
            Rule::Made(_) | Rule::Changed(_) | Rule::Freed(_) if word == 0 => 0,
            // SAFETY: the argument points to a handle.
            Rule::Made(File) | Rule::Freed(File) => unsafe { element(word, 0) },
            // SAFETY: as above.
            Rule::Made(_) | Rule::Changed(_) | Rule::Freed(_) => unsafe { self.mpi.handle_at(word, 0) },
            Rule::Handle(File) | Rule::Optional(File) => word,
            _ => self.mpi.handle(word),
        }
    }

    /// An integer that a call has returned; `None` if the procedure has no such result.
    #[inline(always)]
    pub fn result(&self, name: Name) -> Option<i32> {
        // SAFETY: the argument points to an `int`.
        self.get(name).filter(|&pointer| pointer != 0).map(|pointer| unsafe { element(pointer as usize, 0) })
    }

    /// The entries of an array of integers, or none if it is null. `length` must be what the standard
    /// gives the array, and the array significant.
    pub fn integers(&self, name: Name, length: i64) -> impl ExactSizeIterator<Item = i64> + Clone + use<> {
        let (array, width) = (self.address(name), self.width(name));
        // SAFETY: the program owes MPI an array of that length.
        (0..if array == 0 { 0 } else { length.max(0) as usize }).map(move |index| unsafe { width.read(array, index) })
    }

    /// The same for an array of handles.
    #[inline(always)]
    pub fn handles(&self, name: Name, length: i64) -> impl ExactSizeIterator<Item = usize> + Clone {
        let array = self.address(name);
        // SAFETY: the program owes MPI an array of that length.
        (0..if array == 0 { 0 } else { length.max(0) as usize }).map(move |at| unsafe { self.mpi.handle_at(array, at) })
    }
}
