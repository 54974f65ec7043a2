//! What a datatype holds and where, learnt by following its constructor.

mod basics;
mod footprint;
mod pattern;

use std::rc::Rc;

use mpi_api::constants::{Constants, HandleKind};
use record::log::{Basic, Pattern};
use record::memory::{Field, Fields};

pub use basics::{Basics, Group};
pub use footprint::Footprint;

use super::handles::{Detail, Handles};
use super::spec::{Given, Name};
use crate::library::ask;

/// A struct with more is not compared with its variable.
const MOST_FIELDS: usize = 48;

#[derive(Clone, Copy, Default)]
pub struct Extents {
    pub size: i64,
    pub extent: i64,
    /// The first byte of data, and the one past the last.
    bounds: (i64, i64),
}

pub struct Datatype {
    pub extents: Extents,
    /// `None` if it is unknown, too long, empty or packed.
    pub pattern: Option<Rc<Pattern>>,
    pub footprint: Footprint,
    /// The one predefined type that it is made of, if there is one: its name, and its group for reductions.
    pub element: Option<(&'static str, Group)>,
    pub is_predefined: bool,
    /// It has displacements in bytes, which may lead from one variable to another.
    pub may_join: bool,
    /// Those members of a struct that are blocks of one basic type.
    fields: Vec<Field>,
}

/// Only for a datatype that MPI has just made.
pub fn extents(datatype: usize) -> Option<Extents> {
    let (mut size, mut lower, mut extent, mut first, mut length) = (0i64, 0i64, 0i64, 0i64, 0i64);
    ask!(c"PMPI_Type_size_x", datatype, &raw mut size)?;
    ask!(c"PMPI_Type_get_extent_x", datatype, &raw mut lower, &raw mut extent)?;
    ask!(c"PMPI_Type_get_true_extent_x", datatype, &raw mut first, &raw mut length)?;
    let [size, extent, first, length] = [size, extent, first, length].map(crate::library::written_count);
    (size >= 0).then_some(Extents { size, extent, bounds: (first, first.saturating_add(length)) })
}

/// How many datatypes one that MPI has accepted is made from.
pub fn part_count(datatype: usize) -> Option<i64> {
    let (mut unwanted, mut large, mut small) = (0i64, 0i64, 0i32);
    let unwanted = &raw mut unwanted;
    let count = ask!(c"PMPI_Type_get_envelope_c", datatype, unwanted, unwanted, unwanted, &raw mut large, unwanted);
    count.map(|()| large).or_else(|| {
        ask!(c"PMPI_Type_get_envelope", datatype, unwanted, unwanted, &raw mut small, unwanted).map(|()| small.into())
    })
}

impl Datatype {
    /// One of which only the extents are known.
    pub fn opaque(extents: Extents) -> Self {
        let footprint = Footprint::within(extents.bounds, extents.size);
        Self {
            extents,
            pattern: None,
            footprint,
            element: None,
            is_predefined: false,
            may_join: true,
            fields: Vec::new(),
        }
    }

    /// The only basic type in it.
    pub fn basic(&self) -> Option<&Basic> {
        match &self.pattern.as_ref()?.runs[..] {
            [(basic, _)] => Some(basic),
            _ => None,
        }
    }

    /// What `count` of it expects to find at the pointer, if it is a struct that begins there.
    pub fn fields(&self, count: i64) -> Option<Fields> {
        let stride = u64::try_from(self.extents.extent).ok().filter(|_| count > 1);
        let is_record = (2..=MOST_FIELDS).contains(&self.fields.len()) && self.footprint.bounds.0 == 0;
        is_record.then(|| Fields { all: self.fields.clone(), stride })
    }

    /// Whether rows of the two surely differ in their first `bytes`.
    pub fn differs_from(&self, other: &Self, bytes: u64) -> bool {
        matches!((&self.pattern, &other.pattern), (Some(first), Some(second)) if pattern::differ(first, second, bytes))
    }

    /// The bytes of `count` of it in a row.
    pub fn row(&self, count: i64) -> Footprint {
        self.footprint.repeated(count, self.extents.extent)
    }
}

/// The datatype that a constructor has made.
pub fn derive(call: &Given, extents: Extents, handles: &Handles) -> Datatype {
    let known = |handle| match &handles.get(HandleKind::Datatype, handle)?.detail {
        Detail::Datatype(datatype) => Some(&**datatype),
        _ => None,
    };
    let mut fields = Vec::new();
    let derived = match known(call.handle(Name::Oldtype)) {
        Some(old) => {
            if matches!(call.spec.stem, "Type_create_resized" | "Type_dup") {
                fields.clone_from(&old.fields);
            }
            Some((old.pattern.clone(), old.element, arrange(call, old)))
        }
        None if call.has(Name::ArrayOfTypes) => {
            let count = call.number(Name::Count);
            let types = call.handles(Name::ArrayOfTypes, count).map(known);
            let places = call.integers(Name::ArrayOfDisplacements, count);
            let members = types.zip(call.integers(Name::ArrayOfBlocklengths, count).zip(places));
            let members =
                members.filter(|(member, (length, _))| *length > 0 && member.is_none_or(|it| it.extents.size > 0));
            members
                .map(|(member, (length, place))| Some((member?, length, place)))
                .collect::<Option<Vec<_>>>()
                .inspect(|members| fields = fields_of(members))
                .map(gather)
        }
        None => None,
    };
    let opaque = Datatype::opaque(extents);
    let Some((pattern, element, footprint)) = derived else { return opaque };
    let footprint = footprint.filter(Footprint::is_exact).unwrap_or(opaque.footprint);
    let in_bytes = call.spec.stem.contains("hvector") || call.spec.stem.contains("hindexed");
    let may_join = in_bytes || known(call.handle(Name::Oldtype)).is_none_or(|old| old.may_join);
    Datatype { extents, pattern, footprint, element, is_predefined: false, may_join, fields }
}

type Derived = (Option<Rc<Pattern>>, Option<(&'static str, Group)>, Option<Footprint>);

/// A struct, from its members' types, lengths and places.
fn gather(members: Vec<(&Datatype, i64, i64)>) -> Derived {
    let element = members.first().and_then(|first| first.0.element);
    (
        pattern::join(members.iter().map(|&(member, length, _)| (member, length))),
        element.filter(|_| members.iter().all(|member| member.0.element == element)),
        Footprint::union(members.iter().map(|&(member, length, place)| (member.row(length), place))),
    )
}

fn fields_of(members: &[(&Datatype, i64, i64)]) -> Vec<Field> {
    let of_member = |&(member, length, place): &(&Datatype, i64, i64)| {
        let Ok(offset) = u64::try_from(place) else { return Vec::new() };
        match member.basic().filter(|_| member.is_predefined) {
            Some(basic) => {
                vec![Field { offset, bytes: member.extents.size.saturating_mul(length) as u64, basic: basic.clone() }]
            }
            None => member
                .fields
                .iter()
                .map(|field| Field { offset: offset.saturating_add(field.offset), ..field.clone() })
                .collect(),
        }
    };
    members.iter().flat_map(of_member).take(MOST_FIELDS + 1).collect()
}

/// Where a constructor puts its copies of the old type.
fn arrange(call: &Given, old: &Datatype) -> Option<Footprint> {
    let (count, stem) = (call.number(Name::Count), call.spec.stem);
    let unit = if stem.contains("hvector") || stem.contains("hindexed") { 1 } else { old.extents.extent };
    if call.has(Name::Stride) {
        Some(old.row(call.number(Name::Blocklength)).repeated(count, call.number(Name::Stride).checked_mul(unit)?))
    } else if call.has(Name::ArrayOfDisplacements) {
        let lengths =
            call.integers(Name::ArrayOfBlocklengths, count).chain(std::iter::repeat(call.number(Name::Blocklength)));
        let blocks = call.integers(Name::ArrayOfDisplacements, count).zip(lengths);
        Footprint::union(blocks.map(|(place, length)| (old.row(length), place.saturating_mul(unit))))
    } else if call.has(Name::ArrayOfSubsizes) {
        let along = |name| call.integers(name, call.number(Name::Ndims));
        let mut axes: Vec<_> =
            along(Name::ArrayOfSizes).zip(along(Name::ArrayOfSubsizes).zip(along(Name::ArrayOfStarts))).collect();
        if call.int(Name::Order) == Constants::of(call.mpi.abi.kind).order_c {
            axes.reverse();
        }
        let (mut footprint, mut step, mut place) = (old.row(1), unit, 0i64);
        for (size, (length, start)) in axes {
            footprint = footprint.repeated(length, step);
            (place, step) = (place.checked_add(start.checked_mul(step)?)?, step.checked_mul(size)?);
        }
        Footprint::union([(footprint, place)])
    } else {
        (stem != "Type_create_darray").then(|| old.row(call.get(Name::Count).unwrap_or(1)))
    }
}
