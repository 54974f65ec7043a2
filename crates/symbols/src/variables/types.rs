//! Types, as far as they decide how memory is read.

use std::ops::Range;

use gimli::AttributeValue;
use record::log::Class;

use super::entries::Entry;

/// What is left of a type after this many entries is opaque.
const MOST_ENTRIES: u32 = 4096;
const DEEPEST: u32 = 48;
/// The same for all the records that a variable's pointers lead to.
const MOST_ENTRIES_BEHIND: u32 = 512;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Type {
    /// Such as `double`; for an array, that of its elements.
    pub name: String,
    /// `None` where it is not fixed, as with a flexible array member.
    pub size: Option<u64>,
    pub kind: Kind,
    /// Of an array, in the order of the source: each one's subscripts. Empty unless all are fixed.
    pub dimensions: Vec<Range<i64>>,
    /// `_Atomic` in C.
    pub is_atomic: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    Scalar(Class),
    /// With the scalar or record type that it points at, or at an array of, if it does.
    Pointer(Option<Box<Type>>),
    /// An allocatable or other array that lies elsewhere: the address of its elements comes first.
    Descriptor(Box<Type>),
    /// All dimensions as one.
    Array(Box<Type>),
    Record(Vec<Member>),
    /// Unions, bit fields, strings and whatever else says nothing certain about its bytes.
    #[default]
    Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Empty for a base class.
    pub name: String,
    pub offset: u64,
    pub layout: Type,
}

impl Type {
    pub(super) fn of(variable: &Entry) -> Self {
        Reading { entries_left: MOST_ENTRIES, entries_behind: MOST_ENTRIES_BEHIND }.type_of(variable, 0)
    }

    /// The word through which a variable of this type is reached, such as a dummy argument.
    pub(super) fn behind_word(self, word: u64) -> Self {
        let kind = match self.kind {
            Kind::Scalar(_) | Kind::Array(_) => Kind::Descriptor(Box::new(self.element().clone())),
            _ => Kind::Opaque,
        };
        Self { size: Some(word), kind, ..self }
    }

    /// The type itself, unless it is an array.
    pub fn element(&self) -> &Self {
        match &self.kind {
            Kind::Array(element) => element.element(),
            _ => self,
        }
    }

    fn opaque(name: String, size: Option<u64>) -> Self {
        Self { name, size, ..Self::default() }
    }
}

struct Reading {
    entries_left: u32,
    entries_behind: u32,
}

impl Reading {
    fn type_of(&mut self, entry: &Entry, depth: u32) -> Type {
        entry.type_entry().map_or_else(|| Type::opaque("void".into(), None), |entry| self.read(&entry, depth + 1))
    }

    fn read(&mut self, entry: &Entry, depth: u32) -> Type {
        let (name, size) = (entry.name().unwrap_or_default(), entry.number(gimli::DW_AT_byte_size));
        self.entries_left = self.entries_left.saturating_sub(1);
        if self.entries_left == 0 || depth > DEEPEST {
            return Type::opaque(name, None);
        }
        match entry.tag() {
            gimli::DW_TAG_base_type => Type { name, size, kind: Kind::Scalar(class(entry)), ..Type::default() },
            gimli::DW_TAG_enumeration_type => {
                Type { name, size, kind: Kind::Scalar(Class::Integer), ..Type::default() }
            }
            gimli::DW_TAG_typedef => match self.type_of(entry, depth) {
                // The C++ library's own aliases, such as `value_type`, would tell the reader nothing.
                named if !named.name.is_empty() => named,
                unnamed => Type { name, ..unnamed },
            },
            gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type => {
                self.type_of(entry, depth)
            }
            gimli::DW_TAG_atomic_type => Type { is_atomic: true, ..self.type_of(entry, depth) },
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                let target = self.element_behind(entry, depth);
                let name = target.as_ref().map_or("pointer".into(), |target| format!("{} *", target.name));
                Type {
                    name,
                    size: Some(entry.address_size()),
                    kind: Kind::Pointer(target.map(Box::new)),
                    ..Type::default()
                }
            }
            gimli::DW_TAG_array_type => self.array(entry, depth),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => self.record(entry, name, size, depth),
            _ => Type::opaque(name, size),
        }
    }

    /// A record's own pointers are not followed to further records: they may lead to every type of the program.
    fn element_behind(&mut self, pointer: &Entry, depth: u32) -> Option<Type> {
        let chain = std::iter::successors(pointer.type_entry(), Entry::type_entry).take(DEEPEST as usize);
        let target = match chain.last()?.tag() {
            gimli::DW_TAG_base_type => self.type_of(pointer, depth),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type if self.entries_behind > 0 => {
                let mut behind = Self { entries_left: self.entries_behind, entries_behind: 0 };
                let target = behind.type_of(pointer, depth);
                self.entries_behind = behind.entries_left;
                target
            }
            _ => return None,
        };
        matches!(target.element().kind, Kind::Scalar(_) | Kind::Record(_)).then(|| target.element().clone())
    }

    fn array(&mut self, entry: &Entry, depth: u32) -> Type {
        if entry.has(gimli::DW_AT_data_location) {
            let element = self.element_behind(entry, depth);
            let name = element.as_ref().map(|element| element.name.clone()).unwrap_or_default();
            let kind = element.map_or(Kind::Opaque, |element| Kind::Descriptor(Box::new(element)));
            return Type { name, size: Some(entry.address_size()), kind, ..Type::default() };
        }
        let element = self.type_of(entry, depth);
        let dimensions: Vec<Range<i64>> =
            entry.children().iter().map(subscripts).collect::<Option<_>>().unwrap_or_default();
        let bytes = element.size.filter(|_| !dimensions.is_empty());
        let size = bytes.and_then(|bytes| {
            dimensions.iter().try_fold(bytes, |all, one| all.checked_mul(one.end.abs_diff(one.start)))
        });
        // A vector register's type may be padded.
        let size = entry.number(gimli::DW_AT_byte_size).or(size).filter(|&size| size != 0);
        Type { name: element.name.clone(), size, kind: Kind::Array(Box::new(element)), dimensions, is_atomic: false }
    }

    fn record(&mut self, entry: &Entry, name: String, size: Option<u64>, depth: u32) -> Type {
        let mut members = Vec::new();
        for child in entry.children() {
            let is_part = [gimli::DW_TAG_member, gimli::DW_TAG_inheritance].contains(&child.tag());
            if !is_part || child.has(gimli::DW_AT_declaration) {
                continue;
            }
            let offset = child.number(gimli::DW_AT_data_member_location).filter(|_| !child.has(gimli::DW_AT_bit_size));
            let Some(offset) = offset else { return Type::opaque(name, size) };
            let layout = self.type_of(&child, depth);
            if !matches!(&layout.kind, Kind::Record(parts) if parts.is_empty()) {
                members.push(Member { name: child.name().unwrap_or_default(), offset, layout });
            }
        }
        let is_open_ended = members.last().is_some_and(|last| last.layout.size.is_none());
        match size.filter(|_| !is_open_ended) {
            None => Type::opaque(name, None),
            size => Type { name, size, kind: Kind::Record(members), ..Type::default() },
        }
    }
}

fn class(entry: &Entry) -> Class {
    match entry.own(gimli::DW_AT_encoding) {
        Some(AttributeValue::Encoding(encoding)) => match encoding {
            gimli::DW_ATE_signed | gimli::DW_ATE_unsigned => Class::Integer,
            gimli::DW_ATE_signed_char | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => Class::Character,
            gimli::DW_ATE_boolean => Class::Logical,
            gimli::DW_ATE_float => Class::Real,
            gimli::DW_ATE_complex_float => Class::Complex,
            _ => Class::Other,
        },
        _ => Class::Other,
    }
}

fn subscripts(dimension: &Entry) -> Option<Range<i64>> {
    let bound = |name| match dimension.own(name)? {
        AttributeValue::Sdata(value) => Some(value),
        value => value.udata_value().map(|value| value as i64),
    };
    let lower = match dimension.has(gimli::DW_AT_lower_bound) {
        true => bound(gimli::DW_AT_lower_bound)?,
        false => dimension.is_fortran().into(),
    };
    let end = match dimension.has(gimli::DW_AT_count) {
        true => lower.checked_add_unsigned(dimension.number(gimli::DW_AT_count)?)?,
        false => bound(gimli::DW_AT_upper_bound)?.checked_add(1)?,
    };
    (lower <= end).then_some(lower..end)
}
