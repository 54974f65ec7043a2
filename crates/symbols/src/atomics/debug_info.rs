//! A module's DWARF, mapped rather than read, and which of its units describes an address.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};
use memmap2::Mmap;
use object::{Object, ObjectSection};
use record::Module;

use crate::binary::Binary;
use crate::elf::open_regular;

pub type Slice<'a> = EndianSlice<'a, LittleEndian>;

pub struct DebugInfo {
    /// When the module was built at the latest, in nanoseconds since 1970.
    pub built: u64,
    file: Mmap,
    sections: DwarfSections<Section>,
    /// Code and the offset of its unit, by address.
    code: Vec<(Range<u64>, usize)>,
}

enum Section {
    Mapped(Range<usize>),
    Decompressed(Vec<u8>),
}

impl DebugInfo {
    pub fn open(module: &Module) -> Option<Self> {
        let binary = Binary::open(module);
        let (file, _) = open_regular(&binary.file_with(".debug_info")?.stable_path())?;
        // SAFETY: linkers replace a file rather than write to it, and the running program has it mapped as well.
        let file = unsafe { Mmap::map(&file) }.ok()?;
        let parsed = object::File::parse(&*file).ok()?;
        let load = |id| Ok::<_, ()>(section(&parsed, id).unwrap_or(Section::Mapped(0..0)));
        let sections = DwarfSections::load(load).ok()?;
        let mut info = Self { built: binary.built(), file, sections, code: Vec::new() };
        info.code = code_of_units(&info.dwarf());
        Some(info)
    }

    pub fn dwarf(&self) -> Dwarf<Slice<'_>> {
        self.sections.borrow(|section| match section {
            Section::Mapped(range) => Slice::new(&self.file[range.clone()], LittleEndian),
            Section::Decompressed(bytes) => Slice::new(bytes, LittleEndian),
        })
    }

    pub fn unit_at(&self, address: u64) -> Option<usize> {
        let (range, unit) = self.code[..self.code.partition_point(|(range, _)| range.start <= address)].last()?;
        range.contains(&address).then_some(*unit)
    }
}

fn section(file: &object::File, id: SectionId) -> Option<Section> {
    // These are large, and would be decompressed for nothing.
    let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro);
    let section = file.section_by_name(id.name()).filter(|_| is_needed)?;
    let start = section.file_range()?.0 as usize;
    Some(match section.uncompressed_data().ok()? {
        Cow::Borrowed(bytes) => Section::Mapped(start..start + bytes.len()),
        Cow::Owned(bytes) => Section::Decompressed(bytes),
    })
}

/// GCC's index saves parsing each unit's header. Clang writes none.
fn code_of_units(dwarf: &Dwarf<Slice>) -> Vec<(Range<u64>, usize)> {
    let mut code = Vec::new();
    let mut indexes = dwarf.debug_aranges.headers();
    while let Ok(Some(index)) = indexes.next() {
        let mut entries = index.entries();
        while let Ok(Some(entry)) = entries.next() {
            code.push((entry.range().begin..entry.range().end, index.debug_info_offset().0));
        }
    }
    let indexed: HashSet<usize> = code.iter().map(|&(_, unit)| unit).collect();
    for header in dwarf.units().map_while(Result::ok).filter(|header| !indexed.contains(&header.offset().0)) {
        let ranges = dwarf.unit(header).and_then(|unit| dwarf.unit_ranges(&unit));
        let ranges = ranges.into_iter().flatten().map_while(Result::ok);
        code.extend(ranges.map(|range| (range.begin..range.end, header.offset().0)));
    }
    // Code that the linker has dropped is left at address 0.
    code.retain(|(range, _)| range.start != 0 && !range.is_empty());
    code.sort_by_key(|(range, _)| (range.start, range.end));
    code
}
