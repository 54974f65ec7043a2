//! DWARF's entries, with the references between them followed.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::PathBuf;

use finding::Location;
use gimli::{
    AttributeValue, DebuggingInformationEntry, DwAt, DwTag, Dwarf, EndianArcSlice, Expression, Operation, Reader as _,
    RunTimeEndian, SectionId, Unit, UnitHeader, UnitOffset, UnitRef,
};
use object::{Object, ObjectSection};

/// Sections are copied, so that a rebuild cannot pull them away.
pub type Reader = EndianArcSlice<RunTimeEndian>;

type ParsedUnit = OnceCell<Option<Unit<Reader>>>;

/// A damaged file may hold a cycle of references.
const LONGEST_CHAIN: usize = 8;

pub struct Info {
    dwarf: Dwarf<Reader>,
    /// In the order of their offsets.
    units: Vec<(UnitHeader<Reader>, ParsedUnit)>,
    /// Each unit's code.
    code: OnceCell<Vec<(Range<u64>, usize)>>,
}

#[derive(Clone)]
pub struct Entry<'a> {
    info: &'a Info,
    unit: UnitRef<'a, Reader>,
    raw: DebuggingInformationEntry<Reader>,
}

/// Finds an entry again.
#[derive(Clone, Copy)]
pub struct Bookmark(usize, UnitOffset);

pub fn section(file: &object::File, name: &str) -> Reader {
    let data = file.section_by_name(name).and_then(|section| section.uncompressed_data().ok());
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    Reader::new(data.unwrap_or_default().into(), endian)
}

impl Info {
    pub fn load(file: &object::File) -> Option<Self> {
        let dwarf = Dwarf::load(|id: SectionId| Ok::<_, ()>(section(file, id.name()))).ok()?;
        let units = dwarf.units().map_while(Result::ok).map(|header| (header, OnceCell::new())).collect();
        Some(Self { dwarf, units, code: OnceCell::new() })
    }

    fn unit(&self, index: usize) -> Option<UnitRef<'_, Reader>> {
        let (header, parsed) = self.units.get(index)?;
        Some(parsed.get_or_init(|| self.dwarf.unit(header.clone()).ok()).as_ref()?.unit_ref(&self.dwarf))
    }

    pub fn entry(&self, Bookmark(unit, offset): Bookmark) -> Option<Entry<'_>> {
        let unit = self.unit(unit)?;
        Some(Entry { info: self, unit, raw: unit.entry(offset).ok()? })
    }

    /// A unit's entries of one kind, at any depth.
    fn all_in(&self, index: usize, tag: DwTag) -> impl Iterator<Item = (Bookmark, Entry<'_>)> {
        let mut cursor = self.unit(index).map(|unit| (unit, unit.unit.entries()));
        std::iter::from_fn(move || {
            let (unit, cursor) = cursor.as_mut()?;
            loop {
                let raw = cursor.next_dfs().ok()??;
                if raw.tag == tag {
                    return Some((Bookmark(index, raw.offset), Entry { info: self, unit: *unit, raw: raw.clone() }));
                }
            }
        })
    }

    pub fn all(&self, tag: DwTag) -> impl Iterator<Item = (Bookmark, Entry<'_>)> {
        (0..self.units.len()).flat_map(move |index| self.all_in(index, tag))
    }

    /// `None` also where the linker has folded several functions into one.
    pub fn function_at(&self, address: u64) -> Option<Entry<'_>> {
        let of_unit = |index| {
            let ranges = self.unit(index).and_then(|unit| unit.unit_ranges().ok());
            ranges.into_iter().flatten().map_while(Result::ok).map(move |range| (range.begin..range.end, index))
        };
        let code = self.code.get_or_init(|| (0..self.units.len()).flat_map(of_unit).collect());
        let units = code.iter().filter(|(range, _)| range.contains(&address));
        let functions = units.flat_map(|&(_, index)| self.all_in(index, gimli::DW_TAG_subprogram));
        let mut found = functions.map(|(_, function)| function).filter(|function| function.covers(address));
        let first = found.next()?;
        // Each unit that uses an inline function describes the one copy that the linker has kept.
        found.all(|other| other.name() == first.name()).then_some(first)
    }
}

impl<'a> Entry<'a> {
    pub fn tag(&self) -> DwTag {
        self.raw.tag
    }

    pub fn own(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.raw.attr_value(name)
    }

    /// The entry that has the attribute: this one, or the declaration that it completes.
    fn bearer(&self, name: DwAt) -> Option<Self> {
        let origin = |entry: &Self| {
            entry.follow(entry.own(gimli::DW_AT_abstract_origin).or_else(|| entry.own(gimli::DW_AT_specification))?)
        };
        std::iter::successors(Some(self.clone()), origin).take(LONGEST_CHAIN).find(|entry| entry.raw.has_attr(name))
    }

    fn follow(&self, reference: AttributeValue<Reader>) -> Option<Self> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Self { raw: self.unit.entry(offset).ok()?, ..*self }),
            AttributeValue::DebugInfoRef(offset) => {
                let units = &self.info.units;
                let index = units.partition_point(|(header, _)| header.offset().0 <= offset.0).checked_sub(1)?;
                self.info.entry(Bookmark(index, offset.to_unit_offset(&units[index].0)?))
            }
            _ => None,
        }
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.bearer(name).is_some()
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.bearer(name)?.raw.attr(name)?.udata_value()
    }

    fn text(&self, name: DwAt) -> Option<String> {
        let bearer = self.bearer(name)?;
        bearer.string(bearer.own(name)?)
    }

    fn string(&self, value: AttributeValue<Reader>) -> Option<String> {
        Some(self.unit.attr_string(value).ok()?.to_string_lossy().ok()?.into_owned())
    }

    pub fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    pub fn type_entry(&self) -> Option<Self> {
        self.target(gimli::DW_AT_type)
    }

    /// The entry to which an attribute refers.
    pub fn target(&self, name: DwAt) -> Option<Self> {
        let bearer = self.bearer(name)?;
        bearer.follow(bearer.own(name)?)
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        self.unit.attr_address(self.own(name)?).ok()?
    }

    pub fn children(&self) -> Vec<Self> {
        let mut found = Vec::new();
        let Ok(mut tree) = self.unit.entries_tree(Some(self.raw.offset)) else { return found };
        let Ok(mut children) = tree.root().map(|root| root.children()) else { return found };
        while let Ok(Some(child)) = children.next() {
            found.push(Self { raw: child.entry().clone(), ..*self });
        }
        found
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let ranges = self.unit.die_ranges(&self.raw).into_iter().flatten().map_while(Result::ok);
        // Code that the linker has dropped is left at address 0.
        ranges.map(|range| range.begin..range.end).filter(|range| range.start != 0 && !range.is_empty())
    }

    pub fn covers(&self, address: u64) -> bool {
        self.ranges().any(|range| range.contains(&address))
    }

    pub fn address_size(&self) -> u64 {
        self.unit.encoding().address_size.into()
    }

    fn root(&self) -> Option<Self> {
        Some(Self { raw: self.unit.entry(self.unit.header.root_offset()).ok()?, ..*self })
    }

    pub fn producer(&self) -> Option<String> {
        self.root()?.text(gimli::DW_AT_producer)
    }

    /// Of a function: true unless its compiler is known not to have optimised.
    pub fn may_be_optimised(&self) -> bool {
        let producer = self.producer().unwrap_or_default();
        if producer.starts_with("GNU") && producer.contains(" -g") {
            return producer.split(' ').rfind(|flag| flag.starts_with("-O")).is_some_and(|level| level != "-O0");
        }
        let lists_calls = self.has(gimli::DW_AT_call_all_calls) || self.has(gimli::DW_AT_GNU_all_call_sites);
        !producer.contains("clang") || lists_calls
    }

    pub fn is_fortran(&self) -> bool {
        matches!(self.root().and_then(|root| root.own(gimli::DW_AT_language)),
            Some(AttributeValue::Language(language)) if language.static_string().is_some_and(|name| name.contains("Fortran")))
    }

    /// The steps of a location that holds at `pc`; without one, of a location that always holds.
    pub fn location(&self, name: DwAt, pc: Option<u64>) -> Option<Vec<Operation<Reader>>> {
        let value = self.own(name)?;
        let expression: Expression<Reader> = value.exprloc_value().or_else(|| {
            let (pc, list) = (pc?, self.unit.attr_locations(value).ok()??);
            Some(list.map_while(Result::ok).find(|entry| (entry.range.begin..entry.range.end).contains(&pc))?.data)
        })?;
        let direct = |step| match step? {
            Operation::AddressIndex { index } => Ok(Operation::Address { address: self.unit.address(index)? }),
            step => Ok(step),
        };
        expression.operations(self.unit.encoding()).map(direct).collect::<gimli::Result<_>>().ok()
    }

    pub fn declared(&self) -> Location {
        let line = self.number(gimli::DW_AT_decl_line).and_then(|line| line.try_into().ok()).filter(|&line| line != 0);
        let file = self.bearer(gimli::DW_AT_decl_file).and_then(|bearer| bearer.own_file());
        Location { line: line.filter(|_| file.is_some()), file, ..Location::default() }
    }

    fn own_file(&self) -> Option<String> {
        let header = self.unit.line_program.as_ref()?.header();
        let AttributeValue::FileIndex(index) = self.own(gimli::DW_AT_decl_file)? else { return None };
        let file = header.file(index)?;
        let parts =
            [self.unit.comp_dir.clone().map(AttributeValue::String), file.directory(header), Some(file.path_name())];
        let path: PathBuf = parts.into_iter().flatten().filter_map(|part| self.string(part)).collect();
        Some(path.components().collect::<PathBuf>().to_string_lossy().into_owned())
    }
}
