//! The functions and variables in a file's symbol tables.

use std::cmp::Reverse;
use std::ops::Range;

use object::{Architecture, Object, ObjectSymbol, SymbolKind};

/// Symbols of the runtimes of GNU, Intel, LLVM, NVIDIA and Cray Fortran.
const FORTRAN_RUNTIME: [&str; 5] = ["_gfortran_", "for_set_reentrancy", "_FortranA", "pgf90_", "_F90_"];

#[derive(Default)]
pub struct SymbolTable {
    /// By start, with one name each.
    functions: Vec<Symbol>,
    variables: Vec<Symbol>,
    names: String,
    pub uses_fortran: bool,
    /// The undefined symbols that are named like MPI's Fortran procedures.
    pub fortran_mpi_imports: Vec<String>,
}

struct Symbol {
    addresses: Range<u64>,
    /// The highest end so far: an entry point may lie within another function.
    reach: u64,
    name: Range<usize>,
}

impl SymbolTable {
    pub fn of(file: &object::File) -> Self {
        let thumb_bit = u64::from(file.architecture() == Architecture::Arm);
        let mut table = Self::default();
        let (mut functions, mut variables) = (Vec::new(), Vec::new());
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let Ok(name) = symbol.name() else { continue };
            table.uses_fortran |= FORTRAN_RUNTIME.iter().any(|prefix| name.starts_with(prefix));
            if symbol.is_undefined() && name.starts_with("mpi_") {
                table.fortran_mpi_imports.push(name.into());
            }
            if symbol.is_undefined() || symbol.size() == 0 {
                continue;
            }
            let name = name.split_once('@').map_or(name, |(name, _version)| name);
            // Of several names for one thing, the one that a programmer would have written.
            let obscurity = (symbol.is_local(), name.bytes().take_while(|&byte| byte == b'_').count(), name.len());
            match symbol.kind() {
                SymbolKind::Text => functions.push((symbol.address() & !thumb_bit, obscurity, symbol.size(), name)),
                SymbolKind::Data => variables.push((symbol.address(), Reverse(symbol.size()), obscurity, name)),
                _ => {}
            }
        }
        functions.sort_unstable();
        variables.sort_unstable();
        table.functions = table.list(functions.into_iter().map(|(start, _, size, name)| (start, size, name)));
        table.variables = table.list(variables.into_iter().map(|(start, size, _, name)| (start, size.0, name)));
        table
    }

    /// Keeps the first of those that start at one address.
    fn list<'a>(&mut self, sorted: impl Iterator<Item = (u64, u64, &'a str)>) -> Vec<Symbol> {
        let mut list: Vec<Symbol> = Vec::new();
        for (start, size, name) in sorted {
            if list.last().is_none_or(|last| last.addresses.start != start) {
                let addresses = start..start.saturating_add(size);
                let reach = addresses.end.max(list.last().map_or(0, |last| last.reach));
                list.push(Symbol { addresses, reach, name: self.names.len()..self.names.len() + name.len() });
                self.names.push_str(name);
            }
        }
        list
    }

    pub fn covering(&self, address: u64) -> Option<&str> {
        around(&self.functions, address).next().map(|function| &self.names[function.name.clone()])
    }

    /// The outermost variable around an address, with its storage.
    pub fn variable(&self, address: u64) -> Option<(&str, Range<u64>)> {
        let variable = around(&self.variables, address).last()?;
        Some((&self.names[variable.name.clone()], variable.addresses.clone()))
    }
}

/// Innermost first.
fn around(list: &[Symbol], address: u64) -> impl Iterator<Item = &Symbol> {
    let before = &list[..list.partition_point(|symbol| symbol.addresses.start <= address)];
    let candidates = before.iter().rev().take_while(move |symbol| symbol.reach > address);
    candidates.filter(move |symbol| symbol.addresses.contains(&address))
}
