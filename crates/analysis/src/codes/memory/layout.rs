//! What a variable's type says about a range of its bytes.

use std::ops::Range;

use record::log::{Basic, Class};
use symbols::{Kind, Type, Variable};

/// The innermost part of a variable around one of its bytes.
pub struct Part<'v> {
    /// Such as `cell.mass`, or `cells(:)%mass`.
    pub expression: String,
    pub layout: &'v Type,
    pub start: u64,
    /// The storage of the array of which it is an element, if it is one.
    pub array: Option<Range<u64>>,
    /// It lies in an array of records.
    pub is_repeated: bool,
    /// The storage of each record around it.
    pub records: Vec<Range<u64>>,
}

/// Members such as `_M_elems` are the C++ library's own.
pub fn is_hidden(member: &str) -> bool {
    member.is_empty() || member.starts_with("_M_") || member.starts_with("__")
}

/// `None` in padding.
pub fn part_at(variable: &Variable, offset: u64) -> Option<Part<'_>> {
    let (expression, layout) = (variable.name.clone(), variable.layout.as_ref()?);
    let mut part = Part { expression, layout, start: 0, array: None, is_repeated: false, records: Vec::new() };
    let (subscript, separator) = if variable.is_fortran { ("(:)", '%') } else { ("[]", '.') };
    loop {
        let storage = part.start..part.start.checked_add(part.layout.size?)?;
        match &part.layout.kind {
            Kind::Array(element) => {
                part.start = offset - (offset - part.start).checked_rem(element.size?)?;
                part.array.get_or_insert(storage);
                part.layout = element;
            }
            Kind::Record(members) => {
                let within = offset - part.start;
                let member = members.iter().find(|member| {
                    within.checked_sub(member.offset).zip(member.layout.size).is_some_and(|(at, size)| at < size)
                })?;
                if part.array.take().is_some() {
                    part.is_repeated = true;
                    part.expression += subscript;
                }
                if !is_hidden(&member.name) {
                    part.expression.extend([separator].into_iter().chain(member.name.chars()));
                }
                part.records.push(storage);
                (part.start, part.layout) = (part.start + member.offset, &member.layout);
            }
            _ => return Some(part),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Whole,
    Floating,
}

/// How bits are read, and in units of what size. `None` for bytes, as which anything may be sent or kept.
pub fn reading(class: Class, size: u64) -> Option<(Family, u64)> {
    match class {
        Class::Integer | Class::Logical if size > 1 => Some((Family::Whole, size)),
        Class::Real => Some((Family::Floating, size)),
        Class::Complex => Some((Family::Floating, size / 2)),
        _ => None,
    }
}

/// A datatype and a declared type that read the same bytes differently.
#[derive(Clone, Copy)]
pub struct Clash {
    pub same_family: bool,
    pub sent_size: u64,
    pub declared_size: u64,
}

pub fn clash(basic: &Basic, declared: &Type) -> Option<Clash> {
    let sent = reading(basic.class, basic.size.into())?;
    let kept = match declared.kind {
        Kind::Scalar(class) => reading(class, declared.size?)?,
        Kind::Pointer(_) => (Family::Whole, declared.size?),
        _ => return None,
    };
    (sent != kept).then_some(Clash { same_family: sent.0 == kept.0, sent_size: sent.1, declared_size: kept.1 })
}

/// The offset of the first part within `range` that clashes with the datatype.
pub fn first_clash(basic: &Basic, layout: &Type, start: u64, range: &Range<u64>) -> Option<u64> {
    if start >= range.end || start.checked_add(layout.size?)? <= range.start {
        return None;
    }
    match &layout.kind {
        Kind::Array(element) => {
            let size = element.size?;
            let first = range.start.saturating_sub(start).checked_div(size)?;
            // After one whole element, the others hold nothing new.
            let mut elements = (first..layout.size? / size).take(2);
            elements.find_map(|index| first_clash(basic, element, start + index * size, range))
        }
        Kind::Record(members) => members
            .iter()
            .find_map(|member| first_clash(basic, &member.layout, start.checked_add(member.offset)?, range)),
        _ => clash(basic, layout).map(|_| start),
    }
}
