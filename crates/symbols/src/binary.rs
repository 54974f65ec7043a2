//! All that can be learnt about one module.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use finding::Location;
use record::Module;
use record::memory::{Spot, StackSpot};

use crate::debug_file;
use crate::demangle::demangle;
use crate::elf::Elf;
use crate::table::SymbolTable;
use crate::variables::{Variable, Variables};

pub struct Binary {
    module: Module,
    file: Option<Elf>,
    is_the_one_that_ran: OnceCell<bool>,
    separate: OnceCell<Option<Elf>>,
    symbols: OnceCell<SymbolTable>,
    dwarf: OnceCell<Option<Dwarf>>,
    resolved: HashMap<u64, Vec<Location>>,
    variables: OnceCell<Option<Variables>>,
    named: HashMap<Spot, Option<Variable>>,
}

struct Dwarf {
    loader: Loader,
    supplement: Option<Elf>,
}

impl Binary {
    pub fn open(module: &Module) -> Self {
        let path = Path::new(&module.path);
        Self {
            module: module.clone(),
            file: path.is_absolute().then(|| Elf::open(path)).flatten(),
            is_the_one_that_ran: OnceCell::new(),
            separate: OnceCell::new(),
            symbols: OnceCell::new(),
            dwarf: OnceCell::new(),
            resolved: HashMap::new(),
            variables: OnceCell::new(),
            named: HashMap::new(),
        }
    }

    /// When it was built at the latest, in nanoseconds since 1970.
    pub fn built(&self) -> u64 {
        match (self.module.modified, &self.file) {
            (0, Some(file)) => file.stamp().1,
            (recorded, _) => recorded,
        }
    }

    pub fn function(&self, address: u64) -> Option<String> {
        let symbols = self.symbols();
        symbols.covering(address).map(|name| demangle(name, symbols.uses_fortran))
    }

    /// Innermost first; never empty.
    pub fn locations(&mut self, address: u64) -> Vec<Location> {
        if let Some(known) = self.resolved.get(&address) {
            return known.clone();
        }
        let mut locations = self.described(address).unwrap_or_default();
        let mut outermost = locations.pop().unwrap_or_default();
        // DWARF has only the bare name of a C++ function with internal linkage, such as `operator()`.
        if outermost.function.is_none() || self.symbols().covering(address).is_some_and(|name| name.starts_with("_Z")) {
            outermost.function = self.function(address);
        }
        locations.push(outermost);
        self.resolved.insert(address, locations.clone());
        locations
    }

    pub fn variable(&mut self, spot: &Spot) -> Option<Variable> {
        if !self.named.contains_key(spot) {
            self.named.insert(*spot, self.find_variable(spot));
        }
        self.named[spot].clone()
    }

    pub fn shared_with_region(&self, spot: &StackSpot, body: u64) -> Option<Variable> {
        self.variables()?.shared_with_region(spot, body, self.verified()?)
    }

    pub fn variables(&self) -> Option<&Variables> {
        self.variables.get_or_init(|| Variables::load(self.verified()?, self.file_with(".debug_info")?)).as_ref()
    }

    fn find_variable(&self, spot: &Spot) -> Option<Variable> {
        let address = match spot {
            Spot::Stack(spot) => return self.variables()?.on_stack(spot),
            Spot::Static { address, .. } => *address,
        };
        let (symbol, storage) = self.symbols().variable(address)?;
        self.variables().and_then(|variables| variables.filling(&storage, address)).or_else(|| {
            Some(Variable {
                name: demangle(symbol, self.symbols().uses_fortran),
                size: storage.end - storage.start,
                offset: address - storage.start,
                member: self.variables().and_then(|variables| variables.common_member(address)).map(Box::new),
                ..Variable::default()
            })
        })
    }

    fn described(&self, address: u64) -> Option<Vec<Location>> {
        let dwarf = self.dwarf.get_or_init(|| self.load_dwarf()).as_ref()?;
        let mapped = [self.file.as_ref(), self.separate.get().and_then(Option::as_ref), dwarf.supplement.as_ref()];
        if !mapped.into_iter().flatten().all(Elf::is_intact) {
            return None;
        }
        // Without its supplement or its `.dwo` files, DWARF still has the lines.
        let lines_only = || Some(vec![place(dwarf.loader.find_location(address).ok()??)]);
        inlined_calls(&dwarf.loader, address).filter(|calls| !calls.is_empty()).or_else(lines_only)
    }

    fn verified(&self) -> Option<&Elf> {
        let Module { ref build_id, size, modified, .. } = self.module;
        self.file.as_ref().filter(|file| {
            *self.is_the_one_that_ran.get_or_init(|| match build_id.is_empty() {
                true => file.stamp() == (size, modified),
                false => file.build_id().as_ref() == Some(build_id),
            })
        })
    }

    /// The module's own file if it has the section, or else its debug file.
    pub fn file_with(&self, section: &str) -> Option<&Elf> {
        let own = self.verified()?;
        if own.has_section(section) {
            return Some(own);
        }
        self.separate.get_or_init(|| debug_file::separate(own)).as_ref().filter(|file| file.has_section(section))
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            let file = self.file_with(".symtab").or(self.verified());
            file.and_then(|file| file.parsed(|file| Some(SymbolTable::of(file)))).unwrap_or_default()
        })
    }

    fn load_dwarf(&self) -> Option<Dwarf> {
        let file = self.file_with(".debug_info")?;
        let supplement = debug_file::supplement(file);
        let loader = Loader::new_with_sup(file.stable_path(), supplement.as_ref().map(Elf::stable_path)).ok()?;
        Some(Dwarf { loader, supplement })
    }
}

fn inlined_calls(loader: &Loader, address: u64) -> Option<Vec<Location>> {
    let mut frames = loader.find_frames(address).ok()?;
    let mut calls = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        let function = frame.function.and_then(|function| {
            let language = function.language.and_then(|language| language.static_string());
            let is_fortran = language.is_some_and(|language| language.contains("Fortran"));
            Some(demangle(&function.raw_name().ok()?, is_fortran))
        });
        calls.push(Location { function, ..frame.location.map(place).unwrap_or_default() });
    }
    Some(calls)
}

fn place(location: addr2line::Location) -> Location {
    let without_dots = |file| Path::new(file).components().collect::<PathBuf>().to_string_lossy().into_owned();
    Location {
        file: location.file.map(without_dots),
        line: location.line.filter(|&line| line != 0),
        column: location.column.filter(|&column| column != 0),
        ..Location::default()
    }
}
