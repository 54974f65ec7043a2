//! Addresses to functions, source lines and variables.
//!
//! Each step is taken only when an answer needs it: opening the file, its symbol table, its DWARF.
//! A file that is no longer the one that ran yields nothing but the module's name and the address.

mod atomics;
mod binary;
mod debug_file;
mod demangle;
mod elf;
mod outline;
mod source;
mod table;
mod variables;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use finding::Location;
use object::{Object, ObjectKind, ObjectSymbol};
use record::memory::{Spot, StackSpot};
use record::{Frame, Module};

pub use crate::atomics::{Atomicity, Atomics, SourceLine};
use crate::binary::Binary;
pub use crate::outline::{Construct, Mention, Outline, Role};
use crate::source::Sources;
pub use crate::source::unchanged_source;
pub use crate::variables::{Kind, Member, Type, Variable};

/// Whether the file is a program whose symbol table shows that it holds the function itself.
pub fn program_defines(path: &Path, function: &str) -> bool {
    let defines = |file: &object::File| {
        let is_program = file.kind() == ObjectKind::Executable || file.section_by_name(".interp").is_some();
        Some(is_program && file.symbol_by_name(function)?.is_definition())
    };
    elf::Elf::open(path).and_then(|elf| elf.parsed(defines)).unwrap_or(false)
}

pub enum Linking {
    Dynamic,
    Static,
    /// For another architecture than x86-64.
    Foreign,
}

/// `None` for a file that is no program, such as a script or a library.
pub fn linking(path: &Path) -> Option<Linking> {
    let linking = |file: &object::File| {
        let is_dynamic = file.section_by_name(".interp").is_some();
        // A static PIE differs from a library in that it has an entry and imports nothing.
        let is_static = file.sections().next().is_some()
            && (file.kind() == ObjectKind::Executable || file.entry() != 0 && file.imports().ok()?.next().is_none());
        match file.architecture() {
            _ if !is_dynamic && !is_static => None,
            object::Architecture::X86_64 => Some(if is_dynamic { Linking::Dynamic } else { Linking::Static }),
            _ => Some(Linking::Foreign),
        }
    };
    elf::Elf::open(path)?.parsed(linking)
}

#[derive(Default)]
pub struct Symbolizer {
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    binaries: HashMap<Module, Binary>,
    sources: Sources,
}

impl Symbolizer {
    /// For a recording from elsewhere, whose paths could name any of the reader's files: it opens none.
    pub fn without_files() -> Self {
        Self { cache: Mutex::new(Cache { sources: Sources::none(), ..Cache::default() }) }
    }

    pub fn opens_files(&self) -> bool {
        self.cache().sources.opens_files()
    }

    /// Keeps the module's file open, so that it still resolves after a rebuild. Reads nothing yet.
    pub fn pin(&self, module: &Module) {
        self.cache().binary(module);
    }

    /// The frame and what was inlined into it, innermost first; never empty.
    pub fn resolve(&self, modules: &[Module], frame: &Frame) -> Vec<Location> {
        self.locate(modules, frame, |cache, module, address| {
            let binary = cache.binary(module);
            let (mut locations, built) = (binary.locations(address), binary.built());
            for location in &mut locations {
                location.source = cache.sources.line(location, Some(built));
            }
            locations
        })
    }

    /// The same from the symbol table alone, for system libraries, whose debug files are large.
    pub fn name(&self, modules: &[Module], frame: &Frame) -> Location {
        let mut locations = self.locate(modules, frame, |cache, module, address| {
            vec![Location { function: cache.binary(module).function(address), ..Location::default() }]
        });
        locations.swap_remove(0)
    }

    /// The variable in which an address lies. Without debug information only static ones are known.
    pub fn variable(&self, modules: &[Module], spot: &Spot) -> Option<Variable> {
        let mut cache = self.cache();
        let binary = cache.binary(modules.get(spot.module() as usize)?);
        let (mut variable, built) = (binary.variable(spot)?, binary.built());
        variable.declared.source = cache.sources.line(&variable.declared, Some(built));
        Some(variable)
    }

    /// The shared scalar whose copy GCC keeps at a spot while a region runs. `path` is that of an access in the region.
    pub fn shared_with_region(&self, modules: &[Module], spot: &StackSpot, path: &[Frame]) -> Option<Variable> {
        let inner = &path[..path.iter().position(|frame| *frame == spot.frame())?];
        let body = inner.iter().rev().find_map(|frame| match *frame {
            Frame::Native { module, address } if module == spot.module => Some(address),
            _ => None,
        })?;
        self.cache().binary(modules.get(spot.module as usize)?).shared_with_region(spot, body)
    }

    /// Where a frame's function is declared, if an optimiser may have moved its code between lines.
    pub fn optimised_function(&self, modules: &[Module], frame: &Frame) -> Option<Location> {
        let Frame::Native { module, address } = *frame else { return None };
        let mut cache = self.cache();
        let binary = cache.binary(modules.get(module as usize)?);
        let (declared, built) = (binary.variables()?.optimised_function(address)?, binary.built());
        Some(Location { source: cache.sources.line(&declared, Some(built)), ..declared })
    }

    /// Another line of the same function and file as a resolved one that has its source.
    pub fn beside(&self, location: &Location, line: u32) -> Location {
        let other = Location { line: Some(line), column: None, address: None, ..location.clone() };
        Location { source: location.source.as_ref().and_then(|_| self.cache().sources.line(&other, None)), ..other }
    }

    /// The Fortran procedures of MPI that a module calls, such as `mpi_send_` or `mpi_send_f08ts_`.
    pub fn fortran_mpi_imports(&self, module: &Module) -> Vec<String> {
        self.cache().binary(module).symbols().fortran_mpi_imports.clone()
    }

    /// The text of the statement around a resolved line, with its continuation lines.
    pub fn statement(&self, location: &Location) -> Option<String> {
        location.source.as_ref().and_then(|_| self.cache().sources.statement(location))
    }

    /// That of a resolved line's file.
    pub fn outline(&self, location: &Location) -> Option<Arc<Outline>> {
        location.source.as_ref()?;
        self.cache().sources.outline(location.file.as_ref()?)
    }

    fn locate(
        &self,
        modules: &[Module],
        frame: &Frame,
        in_module: impl FnOnce(&mut Cache, &Module, u64) -> Vec<Location>,
    ) -> Vec<Location> {
        match *frame {
            Frame::Native { module, address } => {
                let module = modules.get(module as usize);
                let found = module.map(|module| in_module(&mut self.cache(), module, address));
                let name = module.map_or("?", Module::file_name);
                let placed = |location| Location { module: Some(name.to_owned()), address: Some(address), ..location };
                found.unwrap_or_else(|| vec![Location::default()]).into_iter().map(placed).collect()
            }
            Frame::Script { ref file, ref function, line } => {
                let location = Location {
                    function: Some(function.clone()),
                    file: Some(file.clone()),
                    line: (line != 0).then_some(line),
                    ..Location::default()
                };
                vec![Location { source: self.cache().sources.line(&location, None), ..location }]
            }
        }
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    fn binary(&mut self, module: &Module) -> &mut Binary {
        let nowhere = Module::default();
        let opened = if self.sources.opens_files() { module } else { &nowhere };
        self.binaries.entry(module.clone()).or_insert_with(|| Binary::open(opened))
    }
}
