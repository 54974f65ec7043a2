//! The functions in a file's symbol tables.

use std::ops::Range;

use object::{Architecture, Object, ObjectSymbol, SymbolKind};

/// Symbols of the runtimes of GNU, Intel, LLVM, NVIDIA and Cray Fortran.
const FORTRAN_RUNTIME: [&str; 5] = ["_gfortran_", "for_set_reentrancy", "_FortranA", "pgf90_", "_F90_"];

#[derive(Default)]
pub struct SymbolTable {
    /// By start, with one name each.
    functions: Vec<Function>,
    names: String,
    pub uses_fortran: bool,
}

struct Function {
    addresses: Range<u64>,
    /// The highest end so far: an entry point may lie within another function.
    reach: u64,
    name: Range<usize>,
}

impl SymbolTable {
    pub fn of(file: &object::File) -> Self {
        let thumb_bit = u64::from(file.architecture() == Architecture::Arm);
        let mut table = Self::default();
        let mut found = Vec::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let Ok(name) = symbol.name() else { continue };
            table.uses_fortran |= FORTRAN_RUNTIME.iter().any(|prefix| name.starts_with(prefix));
            if symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && symbol.size() > 0 {
                let name = name.split_once('@').map_or(name, |(name, _version)| name);
                // Of several names for one function, the one that a programmer would have written.
                let obscurity = (symbol.is_local(), name.bytes().take_while(|&byte| byte == b'_').count(), name.len());
                found.push((symbol.address() & !thumb_bit, obscurity, symbol.size(), name));
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|(start, ..)| *start);
        let mut reach = 0;
        for (start, _, size, name) in found {
            let addresses = start..start.saturating_add(size);
            reach = addresses.end.max(reach);
            table.functions.push(Function {
                addresses,
                reach,
                name: table.names.len()..table.names.len() + name.len(),
            });
            table.names.push_str(name);
        }
        table
    }

    pub fn covering(&self, address: u64) -> Option<&str> {
        let before = &self.functions[..self.functions.partition_point(|function| function.addresses.start <= address)];
        let mut candidates = before.iter().rev().take_while(|function| function.reach > address);
        candidates
            .find(|function| function.addresses.contains(&address))
            .map(|function| &self.names[function.name.clone()])
    }
}
