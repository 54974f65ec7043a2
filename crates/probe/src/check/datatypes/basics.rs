//! The predefined datatypes, which are known by the names that MPI gives them.

use std::ffi::CStr;

use mpi_api::abi::AbiKind;
use record::log::{Basic, Class};

use super::{Datatype, Extents, Footprint, pattern};
use crate::library::{Mpi, call};
use crate::loader;

/// The standard's groups of the types that reductions take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    CInteger,
    FortranInteger,
    Floating,
    Logical,
    Complex,
    Byte,
    /// Characters, and `MPI_PACKED`.
    Text,
    /// A value and its index.
    Pair,
    Unknown,
}

/// Room for any ABI's `MPI_Type_get_name`.
const LONGEST_NAME: usize = 256;

/// Holds what must be looked up before the recorder's lock is taken.
pub struct Basics {
    get_name: Option<usize>,
    /// One of Open MPI's datatypes. All begin with the same word.
    specimen: Option<usize>,
}

fn classify(name: &str) -> (Class, Group) {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    match name {
        "MPI_BYTE" => (Class::Byte, Group::Byte),
        "MPI_PACKED" => (Class::Other, Group::Text),
        "MPI_CHAR" | "MPI_WCHAR" | "MPI_CHARACTER" => (Class::Character, Group::Text),
        _ if !name.starts_with("MPI_") => (Class::Other, Group::Unknown),
        _ if has(&["COMPLEX"]) => (Class::Complex, Group::Complex),
        _ if has(&["BOOL", "LOGICAL"]) => (Class::Logical, Group::Logical),
        _ if has(&["FLOAT", "DOUBLE", "REAL"]) => (Class::Real, Group::Floating),
        _ if has(&["INTEGER", "AINT", "OFFSET", "COUNT"]) => (Class::Integer, Group::FortranInteger),
        _ if has(&["INT", "SHORT", "LONG", "SIGNED"]) => (Class::Integer, Group::CInteger),
        _ => (Class::Other, Group::Unknown),
    }
}

fn basic(name: &str, size: i64) -> Basic {
    let name = match name {
        "MPI_LONG_LONG_INT" => "MPI_LONG_LONG",
        "MPI_C_COMPLEX" => "MPI_C_FLOAT_COMPLEX",
        _ => name,
    };
    Basic { name: name.into(), class: classify(name).0, size: size as u32 }
}

fn predefined(name: &'static str, size: i64) -> Datatype {
    let (mut group, mut extent) = (classify(name).1, size);
    let mut blocks = vec![(0, size)];
    let value = name.strip_suffix("_INT").filter(|&value| !["MPI", "MPI_LONG_LONG"].contains(&value));
    let runs = if let Some(half) = name.strip_prefix("MPI_2") {
        group = Group::Pair;
        vec![(basic(&format!("MPI_{half}"), size / 2), 1)]
    } else if let Some(value) = value.filter(|_| size > 4) {
        // Laid out as a C struct.
        let alignment = ((size - 4) as u64).next_power_of_two().max(4) as i64;
        let index = (size - 4).max(4);
        (group, extent, blocks) = (Group::Pair, index + alignment, vec![(0, size - 4), (index, index + 4)]);
        vec![(basic(value, size - 4), 1), (basic("MPI_INT", 4), 1)]
    } else {
        vec![(basic(name, size), 1)]
    };
    let footprint = Footprint::union(blocks.into_iter().map(|(start, end)| (Footprint::block(end - start), start)));
    let footprint = footprint.unwrap_or_default();
    Datatype {
        extents: Extents { size, extent, bounds: footprint.bounds },
        pattern: (group != Group::Unknown && name != "MPI_PACKED" && size > 0).then(|| pattern::of(runs)),
        footprint,
        element: Some((name, group)),
        is_predefined: true,
        may_join: false,
        fields: Vec::new(),
    }
}

fn first_word(address: usize) -> Option<[u8; size_of::<usize>()]> {
    let mut word = [0; size_of::<usize>()];
    stacks::copy_memory(address, &mut word).then_some(word)
}

impl Basics {
    pub fn new() -> Self {
        let address = |found: std::ptr::NonNull<_>| found.as_ptr() as usize;
        Self {
            get_name: loader::next_definition(c"PMPI_Type_get_name").map(address),
            specimen: loader::variable(c"ompi_mpi_byte").map(address),
        }
    }

    /// `None` unless the handle, which may be anything, is that of a predefined datatype.
    pub fn describe(&self, mpi: &Mpi, handle: usize) -> Option<(&'static str, Datatype)> {
        // A derived type that the probe has not seen being made passes too, but has no such name.
        let is_datatype =
            |address| first_word(address).is_some_and(|word| Some(word) == self.specimen.and_then(first_word));
        if !mpi.is_predefined_type(handle, is_datatype) {
            return None;
        }
        let (mut name, mut length) = ([0u8; LONGEST_NAME], 0i32);
        let arguments = [handle, name.as_mut_ptr().expose_provenance(), (&raw mut length).expose_provenance()];
        // SAFETY: these are the procedure's three arguments.
        unsafe { call(self.get_name?, &arguments) }?;
        let name = CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?;
        if mpi.abi.kind == AbiKind::OpenMpi && !name.starts_with("MPI") {
            return None;
        }
        let name: &'static str = String::from(name).leak();
        Some((name, predefined(name, mpi.type_size(handle)? as i64)))
    }
}
