//! `buffer-type`, for a struct datatype against the record at which it points.

use finding::{Finding, Severity};
use record::memory::{Field, Fields, Home};
use symbols::{Kind, Type, Variable};

use super::buffer_type::{EXPLANATION, has_cast};
use super::layout::{clash, part_at, reading};
use super::subject::Subject;

enum Fit {
    Agrees,
    /// Bytes, unions, and whatever lies outside the variable.
    Unknown,
    /// With what lies there instead.
    Differs(String),
}

/// Whether a member may lie at the offset. One may lie in its base class's padding, or have no known size.
fn covers(layout: &Type, offset: u64) -> bool {
    match &layout.kind {
        _ if layout.size.is_some_and(|size| offset >= size) => false,
        Kind::Array(element) => {
            element.size.and_then(|size| offset.checked_rem(size)).is_none_or(|at| covers(element, at))
        }
        Kind::Record(members) => {
            members.iter().any(|member| offset.checked_sub(member.offset).is_some_and(|at| covers(&member.layout, at)))
        }
        _ => true,
    }
}

fn fit(variable: &Variable, offset: u64, field: &Field) -> Fit {
    let Some((_, unit)) = reading(field.basic.class, field.basic.size.into()).filter(|_| offset < variable.size) else {
        return Fit::Unknown;
    };
    let Some(part) = part_at(variable, offset) else {
        let is_padding = variable.layout.as_ref().is_some_and(|layout| !covers(layout, offset));
        return if is_padding { Fit::Differs("padding".into()) } else { Fit::Unknown };
    };
    let (Kind::Scalar(class), Some(size)) = (&part.layout.kind, part.layout.size) else { return Fit::Unknown };
    let member = format!("`{}`, which is {}", part.expression, part.layout.name);
    match clash(&field.basic, part.layout) {
        _ if reading(*class, size).is_none() => Fit::Unknown,
        // A long as two ints is meant.
        Some(clash) if clash.same_family && clash.sent_size < size && field.bytes.is_multiple_of(size) => Fit::Unknown,
        None if (offset - part.start).is_multiple_of(unit) => Fit::Agrees,
        _ if offset == part.start => Fit::Differs(member),
        _ => Fit::Differs(format!("the middle of {member}")),
    }
}

/// The message and a note, if the datatype is evidently meant for the record and does not fit it.
fn misfit(subject: &Subject, fields: &Fields, variable: &Variable) -> Option<(String, &'static str)> {
    let record =
        part_at(variable, variable.offset)?.records.into_iter().find(|record| record.start == variable.offset)?;
    let fits = |shift: u64| {
        fields.all.iter().map(move |field| {
            let offset = shift.saturating_add(field.offset);
            (offset, field, fit(variable, variable.offset.saturating_add(offset), field))
        })
    };
    // Addresses may lead from a record to other variables.
    let is_inside = fields.all.iter().all(|field| field.offset < record.end - record.start);
    if !is_inside || !fits(0).any(|(.., fit)| matches!(fit, Fit::Agrees)) {
        return None;
    }
    let first = |shift| {
        fits(shift).find_map(|(offset, field, fit)| {
            let Fit::Differs(what) = fit else { return None };
            Some(format!(
                "{} expects {} at byte {offset}, where there is {what}",
                subject.procedure(),
                field.basic.name
            ))
        })
    };
    let own = first(0).map(|message| (message, "take the displacements from `offsetof` or `MPI_Get_address`"));
    let next = || first(fields.stride?);
    own.or_else(|| Some((next()?, "the datatype's extent is not the record's size: see `MPI_Type_create_resized`")))
}

/// The records behind a pointer that the call names, as a variable.
fn behind(subject: &Subject, fields: &Fields, holder: &Variable) -> Option<Variable> {
    let (name, element) = subject.pointee(holder)?;
    // A longer stride may be meant, for records that are followed by other data.
    let size = element.size.and_then(|size| size.checked_mul(if fields.stride < Some(size) { 2 } else { 1 }))?;
    let layout = Type {
        name: element.name.clone(),
        size: Some(size),
        kind: Kind::Array(Box::new(element.clone())),
        ..Type::default()
    };
    Some(Variable { name, size, offset: 0, layout: Some(layout), ..holder.clone() })
}

pub(super) fn finding(subject: &Subject) -> Option<Finding> {
    let fields = subject.sighting.fields.as_ref().filter(|_| !has_cast(subject.statement()))?;
    let (message, note) = match (&subject.variable, &subject.sighting.home) {
        (Some(variable), _) if subject.is_direct(variable) => misfit(subject, fields, variable)?,
        (_, Home::Block { offset: 1.., .. }) => return None,
        _ => {
            let records = subject.holders().filter_map(|holder| behind(subject, fields, &holder));
            records.map(|records| misfit(subject, fields, &records)).collect::<Option<Vec<_>>>()?.into_iter().next()?
        }
    };
    let label = format!("the datatype does not describe `{}`", subject.sighting.argument);
    let mut finding = EXPLANATION.about(subject, Severity::Error, message, label);
    finding.notes.push(note.into());
    Some(finding)
}
