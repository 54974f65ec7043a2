//! Which instructions are atomic. On x86 an atomic load or store is a plain move, so only the source tells.
//!
//! A missed atomic becomes a false race, while a surplus one only hides a race, so doubt counts as evidence.

pub mod c;
mod debug_info;
mod evidence;
pub mod files;
pub mod fortran;
mod library;
mod openmp;
pub mod tokens;
mod unit;
mod vocabulary;

use std::collections::HashMap;

use record::Module;

use self::debug_info::DebugInfo;
pub use self::evidence::Atomicity;
use self::evidence::Evidence;
use self::files::{Dialect, Files, Origin};
use self::unit::{Place, Unit};

/// Units are parsed again rather than kept beyond this many rows, which take about 24 bytes each.
const MOST_ROWS: usize = 1 << 20;

/// What debug information and source text say of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceLine {
    /// Equal for instructions of the same source line, inlined at the same lines; 0 if there is no line information.
    pub line: u64,
    pub column: u32,
    pub atomicity: Atomicity,
}

/// For one module. It keeps no descriptor open.
pub struct Atomics {
    module: Module,
    reader: Option<Option<Reader>>,
}

struct Reader {
    info: DebugInfo,
    files: Files,
    units: HashMap<usize, (Unit, Dialect)>,
}

impl Atomics {
    /// Reads nothing yet.
    pub fn open(module: &Module) -> Self {
        Self { module: module.clone(), reader: None }
    }

    /// For the ELF virtual address of an instruction with an operand in memory.
    pub fn source(&mut self, address: u64) -> SourceLine {
        let reader = self.reader.get_or_insert_with(|| Reader::open(&self.module));
        reader.as_mut().and_then(|reader| reader.source(address)).unwrap_or_default()
    }
}

impl Reader {
    fn open(module: &Module) -> Option<Self> {
        let info = DebugInfo::open(module)?;
        Some(Self { files: Files::new(info.built), info, units: HashMap::new() })
    }

    fn source(&mut self, address: u64) -> Option<SourceLine> {
        let offset = self.info.unit_at(address)?;
        if !self.units.contains_key(&offset) {
            if self.units.values().map(|(unit, _)| unit.size()).sum::<usize>() > MOST_ROWS {
                self.units.clear();
            }
            let unit = Unit::parse(&self.info.dwarf(), offset, &mut self.files).unwrap_or_default();
            let dialect = self.files.dialect(unit.language, &unit.files);
            self.units.insert(offset, (unit, dialect));
        }
        let (unit, dialect) = &self.units[&offset];
        let (place, passed) = unit.places(address)?;
        let evidence = weigh(&mut self.files, unit, *dialect, address, place).map(|found| {
            let of_passed = passed.filter_map(|place| self.files.evidence(*dialect, place));
            of_passed.fold(found, |found, other| found | other.without_relaxation())
        });
        let atomicity = evidence.map_or(Atomicity::Unknown, Evidence::atomicity);
        let callers = unit.frames(address, place).skip(1).take_while(|_| place.line != 0);
        let mix = |key: u64, (caller, _)| key.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ self.files.line_key(caller);
        Some(SourceLine { line: callers.fold(self.files.line_key(place), mix), column: place.column, atomicity })
    }
}

/// From the innermost inlined function outwards. `None` if the source that would decide is missing.
fn weigh(files: &mut Files, unit: &Unit, dialect: Dialect, address: u64, innermost: Place) -> Option<Evidence> {
    let (mut found, mut is_in_library, mut is_decided) = (Evidence::NONE, true, false);
    for (depth, (place, role)) in unit.frames(address, innermost).enumerate() {
        match files.origin(place.file) {
            Origin::Library(header) if depth == 0 => {
                found = header.evidence(role);
                is_decided = true;
            }
            // `operator++` reaches `fetch_add`, and orders whatever the rest of the user's line says.
            Origin::Library(header) if is_in_library => found |= header.evidence(role).only_order(),
            Origin::Library(_) => {}
            Origin::User => {
                let of_line = match place.line {
                    // Clang gives no line to an instruction that it has merged from several.
                    0 if depth == 0 && (unit.has_atomic_header || files.has_moves(dialect, place.file)) => None,
                    _ => files.evidence(dialect, place),
                };
                let of_line = of_line.or((is_decided || !is_in_library).then_some(Evidence::NONE))?;
                // Clang inlines a whole region at its directive, whose `reduction` says nothing of the body.
                found |= if is_in_library { of_line } else { of_line.without_relaxation() };
                is_in_library = false;
            }
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::tokens::Tokens;
    use super::vocabulary::Vocabulary;
    use super::{c, fortran};

    /// The preprocessor can hide any bracket or quote, and a panic here would be in the user's process.
    #[test]
    fn any_part_of_a_file_can_be_read() {
        let in_c = [include_str!("../../tests/programs/atomics.c"), include_str!("../../tests/programs/atomics.h")];
        let others = [include_str!("../../tests/programs/atomics.f"), "R\"é(é\" 'é\\é\n    é é\nc$ompé\n\té\n#"];
        for text in in_c.into_iter().chain(others) {
            for (start, _) in text.char_indices() {
                let part: String = text[start..].chars().take(60).collect();
                let (tokens, mut vocabulary) = (Tokens::of(&part), Vocabulary::new(false));
                vocabulary.learn(&tokens);
                c::lines(&tokens, &vocabulary);
                fortran::lines(&part, true);
                fortran::lines(&part, false);
            }
        }
    }
}
