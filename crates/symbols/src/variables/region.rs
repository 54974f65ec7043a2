//! The record in which GCC hands a parallel region its shared scalars. It lies in the frame of the function that
//! starts the region, where debug information has no variable for it. Only x86-64's calls are known.

use std::collections::BTreeSet;

use gimli::{Operation, X86_64};
use object::{Object, ObjectSection};
use record::memory::StackSpot;

use super::{Entry, Type, Variable, Variables};
use crate::elf::Elf;

/// DWARF's numbers for the registers, in the order of their encodings.
const REGISTERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

impl Variables {
    /// `body` is an address in the region that the spot's call starts.
    pub fn shared_with_region(&self, spot: &StackSpot, body: u64, binary: &Elf) -> Option<Variable> {
        let outlined = self.info.function_at(body).filter(|function| function.has(gimli::DW_AT_artificial))?;
        let members = members(&outlined)?;
        let member_at = |offset: i64| {
            members.iter().find_map(|(start, member)| {
                let within = u64::try_from(offset).ok()?.checked_sub(*start)?;
                Variable::described(member, Type::of(member), within).filter(|variable| within < variable.size)
            })
        };
        let mut found = self.offsets_in_record(spot, binary)?.into_iter().filter_map(member_at);
        found.next().filter(|_| found.next().is_none())
    }

    /// How far the spot may lie from the address that its call hands to the runtime.
    fn offsets_in_record(&self, spot: &StackSpot, binary: &Elf) -> Option<BTreeSet<i64>> {
        let function = self.info.function_at(spot.call)?;
        let call = call_site(&function, spot.call, 0)?;
        let callee = call.target(gimli::DW_AT_call_origin).as_ref().unwrap_or(&call).name()?;
        callee.contains("GOMP_parallel").then_some(())?;
        let is_second = |argument: &Entry| {
            matches!(
                argument.location(gimli::DW_AT_location, None).as_deref(),
                Some([Operation::Register { register: X86_64::RSI }])
            )
        };
        let argument = call.children().into_iter().find(is_second)?;
        let names = [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value];
        let (distance, offset) = match names.into_iter().find_map(|name| argument.location(name, None))?[..] {
            [Operation::FrameOffset { offset }] => (self.distance_from_base(&function, spot)?, offset),
            [Operation::RegisterOffset { register: X86_64::RSP, offset, .. }] => (spot.from_sp, offset),
            [Operation::RegisterOffset { register: X86_64::RBP, offset, .. }] => (spot.from_fp?, offset),
            // The calls that start loops push arguments, which moves the stack pointer.
            [Operation::RegisterOffset { register, offset: 0, .. }] if !callee.contains("loop") => {
                return binary.parsed(|file| {
                    let text = file.section_by_name(".text")?;
                    let code = function.ranges().filter_map(|at| text.data_range(at.start, at.end - at.start).ok()?);
                    let loads = code.flat_map(|code| (0..code.len()).filter_map(|at| frame_address(&code[at..], spot)));
                    Some(loads.filter(|&(loaded, _)| loaded == register.0).map(|(_, distance)| distance).collect())
                });
            }
            _ => return None,
        };
        Some([distance.checked_sub(offset)?].into())
    }
}

/// Those of the record that a region's function receives, with their offsets.
fn members<'a>(outlined: &Entry<'a>) -> Option<Vec<(u64, Entry<'a>)>> {
    let (children, entry) = (outlined.children(), outlined.ranges().next()?.start);
    let parameter = children.iter().find(|child| child.tag() == gimli::DW_TAG_formal_parameter)?;
    let record = std::iter::successors(parameter.type_entry(), Entry::type_entry).take(4).last()?;
    let listed = |member: Entry<'a>| Some((member.number(gimli::DW_AT_data_member_location)?, member));
    // The record lists nothing if it leads to an array of variable length. The function's variables then tell.
    let located = |variable: Entry<'a>| {
        let steps = variable.location(gimli::DW_AT_location, Some(entry))?;
        let (offset, more) = match steps[..] {
            [Operation::RegisterOffset { register: X86_64::RDI, offset, .. }] => (offset, 0),
            [Operation::RegisterOffset { register: X86_64::RDI, offset, .. }, Operation::PlusConstant { value }] => {
                (offset, value)
            }
            _ => return None,
        };
        Some((more.checked_add_signed(offset)?, variable))
    };
    Some(record.children().into_iter().filter_map(listed).chain(children.into_iter().filter_map(located)).collect())
}

fn call_site<'a>(scope: &Entry<'a>, call: u64, depth: usize) -> Option<Entry<'a>> {
    scope.children().into_iter().find_map(|child| match child.tag() {
        gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => {
            let end = child.address(gimli::DW_AT_call_return_pc).or_else(|| child.address(gimli::DW_AT_low_pc))?;
            (end.checked_sub(call)? <= 1).then_some(child)
        }
        gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine if depth < super::stack::DEEPEST_SCOPE => {
            call_site(&child, call, depth + 1)
        }
        _ => None,
    })
}

/// If the code begins with a `lea` or `mov` of an address in the frame: its register, and the spot's distance from it.
fn frame_address(code: &[u8], spot: &StackSpot) -> Option<(u16, i64)> {
    let register = |high: u8, low: u8| REGISTERS[usize::from(high << 3 | low & 7)];
    match *code {
        [rex @ (0x48 | 0x49), 0x89, operands @ 0xe0..=0xe7, ..] => Some((register(rex & 1, operands), spot.from_sp)),
        [rex @ (0x48 | 0x4c), 0x8d, operands, ref rest @ ..] => {
            let (distance, rest) = match (operands & 7, rest) {
                (4, [0x24, rest @ ..]) => (spot.from_sp, rest),
                (5, rest) => (spot.from_fp?, rest),
                _ => return None,
            };
            let displacement = match operands >> 6 {
                1 => i64::from(*rest.first()? as i8),
                2 => i32::from_le_bytes(*rest.first_chunk()?).into(),
                _ => return None,
            };
            Some((register(rex >> 2 & 1, operands >> 3), distance.checked_sub(displacement)?))
        }
        _ => None,
    }
}
