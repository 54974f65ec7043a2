//! One compilation unit's lines and inlined calls, as tables sorted by address.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use gimli::{AttributeValue, DebugInfoOffset, DebuggingInformationEntry, Dwarf, UnitOffset, UnitRef};

use super::debug_info::Slice;
use super::files::{FileId, Files, Language, Origin};
use super::library::{Header, Role};

/// A damaged file may hold a cycle of references.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

#[derive(Default)]
pub struct Unit {
    pub language: Language,
    /// By their index in the line table.
    pub files: Vec<FileId>,
    pub has_atomic_header: bool,
    /// Each holds up to the next. There is no place where a sequence ends.
    rows: Vec<(u64, Option<Place>)>,
    scopes: Vec<Scope>,
    /// The innermost scope from each address up to the next.
    innermost: Vec<(u64, Option<u32>)>,
}

/// A function, or an inlined call of one.
struct Scope {
    role: Role,
    caller: Option<(u32, Place)>,
}

impl Unit {
    pub fn parse(dwarf: &Dwarf<Slice>, offset: usize, files: &mut Files) -> Option<Self> {
        let unit = dwarf.unit(dwarf.debug_info.header_from_offset(DebugInfoOffset(offset)).ok()?).ok()?;
        let unit = unit.unit_ref(dwarf);
        let ids: Vec<FileId> = paths(unit)?.into_iter().map(|path| files.id(path)).collect();
        let is_atomic = |&id| matches!(files.origin(id), Origin::Library(header) if header != Header::Other);
        let has_atomic_header = ids.iter().any(is_atomic);
        let mut parsed = Self { language: language(unit), files: ids, has_atomic_header, ..Self::default() };
        parsed.read_rows(unit);
        // Without the scopes, the lines are still of use.
        let ranges = parsed.read_scopes(unit).unwrap_or_default();
        parsed.innermost = flattened(ranges);
        Some(parsed)
    }

    pub fn size(&self) -> usize {
        self.rows.len() + self.scopes.len() + self.innermost.len()
    }

    /// The instruction's place, and those of the statements that begin there without an instruction of their own.
    pub fn places(&self, address: u64) -> Option<(Place, impl Iterator<Item = Place>)> {
        let (last, earlier) = self.rows[..self.rows.partition_point(|row| row.0 <= address)].split_last()?;
        Some((last.1?, earlier.iter().rev().take_while(move |row| row.0 == address).filter_map(|row| row.1)))
    }

    /// The place within each function that has been inlined here, innermost first, with that function's role.
    pub fn frames(&self, address: u64, innermost: Place) -> impl Iterator<Item = (Place, Role)> {
        let before = &self.innermost[..self.innermost.partition_point(|&(start, _)| start <= address)];
        let scope = |index: u32| &self.scopes[index as usize];
        let first = (innermost, before.last().and_then(|&(_, index)| index).map(scope));
        let caller = move |(_, inner): &(Place, Option<&Scope>)| {
            inner.and_then(|inner| inner.caller).map(|(index, place)| (place, Some(scope(index))))
        };
        let frames = std::iter::successors(Some(first), caller);
        frames.map(|(place, scope)| (place, scope.map_or(Role::Other, |scope| scope.role)))
    }

    fn place(&self, file: u64, line: u64, column: u64) -> Option<Place> {
        Some(Place { file: *self.files.get(file as usize)?, line: line.try_into().ok()?, column: column as u32 })
    }

    fn read_rows(&mut self, unit: UnitRef<Slice>) {
        let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { return };
        let mut sequences: Vec<Vec<(u64, Option<Place>)>> = Vec::new();
        let mut sequence = Vec::new();
        while let Ok(Some((_, row))) = rows.next_row() {
            let column = if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
            let place = self.place(row.file_index(), row.line().map_or(0, u64::from), column);
            sequence.push((row.address(), place.filter(|_| !row.end_sequence())));
            if row.end_sequence() {
                // What has no instruction at the end of a function says nothing of the next one.
                sequence.retain(|&(address, place)| address < row.address() || place.is_none());
                sequences.push(std::mem::take(&mut sequence));
            }
        }
        sequences.retain(|sequence| sequence[0].0 != 0 && sequence.len() > 1);
        sequences.sort_by_key(|sequence| sequence[0].0);
        sequences.dedup_by_key(|sequence| sequence[0].0);
        self.rows = sequences.concat();
    }

    fn read_scopes(&mut self, unit: UnitRef<Slice>) -> gimli::Result<Vec<(Range<u64>, u32)>> {
        let (mut ranges, mut around, mut roles) = (Vec::new(), Vec::<(isize, u32)>::new(), HashMap::new());
        let (mut entries, mut entry) = (unit.entries_raw(None)?, DebuggingInformationEntry::null());
        while !entries.is_empty() {
            let (start, depth) = (entries.clone(), entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            around.truncate(around.partition_point(|&(outer, _)| outer < depth));
            let is_inlined = abbreviation.tag() == gimli::DW_TAG_inlined_subroutine;
            let has_code = |name| name == gimli::DW_AT_low_pc || name == gimli::DW_AT_ranges;
            let is_function = abbreviation.tag() == gimli::DW_TAG_subprogram
                && abbreviation.attributes().iter().any(|attribute| has_code(attribute.name()));
            if !is_inlined && !is_function {
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            entries = start;
            entries.read_entry(&mut entry)?;
            let index = self.scopes.len() as u32;
            let own = unit.die_ranges(&entry)?.map_while(Result::ok).filter(|range| range.begin != 0);
            ranges.extend(own.filter(|range| range.begin < range.end).map(|range| (range.begin..range.end, index)));
            let role = match entry.attr_value(gimli::DW_AT_abstract_origin) {
                _ if !self.has_atomic_header => Role::Other,
                Some(AttributeValue::UnitRef(origin)) => *roles.entry(origin).or_insert_with(|| role(unit, origin)),
                _ => role(unit, entry.offset),
            };
            let caller = around.last().filter(|_| is_inlined).map(|&(_, outer)| outer).zip(self.call(&entry));
            self.scopes.push(Scope { role, caller });
            around.push((depth, index));
        }
        Ok(ranges)
    }

    fn call(&self, entry: &DebuggingInformationEntry<Slice>) -> Option<Place> {
        let AttributeValue::FileIndex(file) = entry.attr_value(gimli::DW_AT_call_file)? else { return None };
        self.place(file, entry.attr(gimli::DW_AT_call_line)?.udata_value()?, 0)
    }
}

fn paths(unit: UnitRef<Slice>) -> Option<Vec<PathBuf>> {
    let header = unit.line_program.as_ref()?.header();
    let path = |index| {
        // Before DWARF 5 the files count from 1.
        let file = header.file(index).or(header.file(1))?;
        let parts = [unit.comp_dir.map(AttributeValue::String), file.directory(header), Some(file.path_name())];
        // Folder 0 is the compiler's own, which may be relative.
        let parts =
            parts.into_iter().skip(usize::from(file.directory_index() == 0 && file.directory(header).is_some()));
        let parts = parts.flatten().filter_map(|part| unit.attr_string(part).ok());
        Some(parts.map(|part| OsStr::from_bytes(part.slice())).collect::<PathBuf>().components().collect())
    };
    (0..header.file_names().len() as u64 + u64::from(header.version() < 5)).map(path).collect()
}

fn language(unit: UnitRef<Slice>) -> Language {
    let root = unit.entry(unit.header.root_offset()).ok();
    let name = match root.and_then(|root| root.attr_value(gimli::DW_AT_language)) {
        Some(AttributeValue::Language(language)) => language.static_string().unwrap_or_default(),
        _ => "",
    };
    match name {
        _ if name.contains("Fortran") => Language::Fortran,
        _ if name.contains("C_plus_plus") => Language::Cpp,
        _ if name.starts_with("DW_LANG_C") => Language::C,
        _ => Language::Unstated,
    }
}

fn role(unit: UnitRef<Slice>, offset: UnitOffset) -> Role {
    role_within(unit, offset, LONGEST_CHAIN).unwrap_or(Role::Other)
}

fn role_within(unit: UnitRef<Slice>, offset: UnitOffset, steps: usize) -> Option<Role> {
    let entry = unit.entry(offset).ok()?;
    if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
        return Some(Role::of(unit.attr_string(name).ok()?.to_string().ok()?));
    }
    let steps = steps.checked_sub(1)?;
    match entry.attr_value(gimli::DW_AT_abstract_origin).or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
        AttributeValue::UnitRef(origin) => role_within(unit, origin, steps),
        // With link-time optimisation the names are in other units. Parsing one for each call would be too slow.
        _ => None,
    }
}

/// Scopes are numbered from the outside inwards, which decides between equal ranges.
fn flattened(mut ranges: Vec<(Range<u64>, u32)>) -> Vec<(u64, Option<u32>)> {
    ranges.sort_unstable_by_key(|(range, scope)| (range.start, Reverse(range.end), *scope));
    let (mut flat, mut open) = (Vec::new(), Vec::<(u64, u32)>::new());
    for (range, scope) in ranges.into_iter().chain([(u64::MAX..u64::MAX, 0)]) {
        while let Some(&(end, _)) = open.last().filter(|(end, _)| *end <= range.start) {
            open.pop();
            flat.push((end, open.last().map(|&(_, outer)| outer)));
        }
        flat.push((range.start, Some(scope)));
        open.push((range.end.min(open.last().map_or(u64::MAX, |&(end, _)| end)), scope));
    }
    flat.pop();
    flat.shrink_to_fit();
    flat
}
