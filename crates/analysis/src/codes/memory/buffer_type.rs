use finding::{Finding, Severity};
use record::log::Basic;
use record::memory::Home;
use symbols::{Kind, Variable};

use super::layout::{Clash, clash, first_clash, part_at};
use super::subject::{Subject, declaration, mentions};
use crate::codes::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "buffer-type",
    title: "a buffer's datatype is not its variable's type",
    text: "\
The standard requires the datatype to match the type of the variable. If their sizes differ, MPI moves too few
bytes, or overwrites what lies next to the variable. If only their kinds differ, reductions compute nonsense.

    long part = rank, total;
    MPI_Allreduce(&part, &total, 1, MPI_INT, MPI_SUM, comm);  /* MPI_LONG */

Types come from debug information, so compile with `-g`. Heap memory has the type of the pointer or allocatable
array that the call names, as long as that is kept in memory: optimisers often keep it in a register.

A struct datatype is compared with the record's members, which shows forgotten padding and a missing
`MPI_Type_create_resized`.

Nothing is said of bytes and characters, of signed against unsigned, of complex numbers against pairs of reals, of
unions, common blocks and equivalences, or of work arrays that are lent to other types. Where the evidence leaves
room for such a purpose, this is a warning.",
};

struct Mismatch {
    severity: Severity,
    /// Such as "`count`, which is long".
    what: String,
}

/// How a buffer lies in an array of scalars.
struct InArray {
    from_start: bool,
    /// The array's size, if it is known.
    bytes: Option<u64>,
    is_direct: bool,
    is_fortran: bool,
}

/// Arrays are lent to other types as work space, so more than the clash must speak against them.
fn in_array(subject: &Subject, clash: Clash, array: InArray) -> Option<Severity> {
    let extent = subject.sighting.extent;
    let covers = |bytes| array.from_start && !extent.has_gaps && array.bytes == Some(bytes);
    let count_is_length = covers((extent.bytes / clash.sent_size).saturating_mul(clash.declared_size));
    let is_cast = !array.is_fortran && has_cast(subject.statement());
    if is_cast || !count_is_length && covers(extent.bytes) {
        return None;
    }
    match (array.is_direct, clash.same_family, count_is_length) {
        (true, true, _) | (true, _, true) => Some(Severity::Error),
        (false, true, true) => Some(Severity::Warning),
        (true, false, false) if array.from_start && clash.declared_size <= clash.sent_size => Some(Severity::Warning),
        _ => None,
    }
}

/// A cast to `void *` is only a habit.
pub(super) fn has_cast(statement: &str) -> bool {
    ["*)", "* )", "_cast<"].into_iter().flat_map(|cast| statement.match_indices(cast)).any(|(at, cast)| {
        let is_void = statement[..at].trim_end().ends_with("void") || statement[at + cast.len()..].starts_with("void");
        !is_void
    })
}

fn by_variable(subject: &Subject, basic: &Basic) -> Option<Mismatch> {
    let (variable, extent) = (subject.variable.as_ref()?, subject.sighting.extent);
    let part = part_at(variable, variable.offset).filter(|part| part.start == variable.offset)?;
    let clash = clash(basic, part.layout)?;
    let range = part.start..part.start.checked_add(extent.bytes)?;
    let is_direct = subject.is_direct(variable);
    let own = part.start..part.start + part.layout.size?;
    // A long as two ints, or a record as so many words, is meant.
    let is_repacked = part.records.iter().chain(part.array.is_none().then_some(&own)).any(|storage| {
        let is_filled = storage.start == range.start && extent.bytes % (storage.end - storage.start) == 0;
        let is_mixed = || is_mixed(basic, variable, storage);
        let is_several = extent.bytes > basic.size.into();
        is_filled
            && (storage == &range || storage != &own)
            && match clash.sent_size == clash.declared_size {
                true => is_mixed(),
                false => storage == &range && (is_several || clash.same_family) || is_several && is_mixed(),
            }
    });
    if is_repacked || part.is_repeated && !is_direct || !subject.is_surely(variable) {
        return None;
    }
    let (severity, is) = match &part.array {
        Some(array) => {
            let (from_start, bytes) = (array.start == part.start, Some(array.end - array.start));
            let array = InArray { from_start, bytes, is_direct, is_fortran: variable.is_fortran };
            (in_array(subject, clash, array)?, "holds")
        }
        // A wide scalar may be scratch space for whichever type a caller chooses.
        None if extent.bytes < clash.declared_size && !mentions(subject.statement(), &basic.name) => {
            (Severity::Warning, "is")
        }
        None => (Severity::Error, "is"),
    };
    let declared = if matches!(part.layout.kind, Kind::Pointer(_)) { "a pointer" } else { &part.layout.name };
    let declared = if is == "holds" && declared == "a pointer" { "pointers" } else { declared };
    Some(Mismatch { severity, what: format!("`{}`, which {is} {declared}", part.expression) })
}

/// Whether some of a record is of the datatype after all.
fn is_mixed(basic: &Basic, variable: &Variable, record: &std::ops::Range<u64>) -> bool {
    const ENOUGH: usize = 64;
    let clashes =
        |offset| variable.layout.as_ref().and_then(|layout| first_clash(basic, layout, 0, &(offset..offset + 1)));
    record.clone().step_by(basic.size as usize).take(ENOUGH).any(|offset| clashes(offset).is_none())
}

/// By the pointers that the call names.
fn by_pointer(subject: &Subject, basic: &Basic) -> Option<(Mismatch, Variable)> {
    let (from_start, bytes) = match subject.sighting.home {
        Home::Block { size, offset, .. } => (offset == 0, Some(size)),
        _ => (true, None),
    };
    let verdict = |holder: Variable| {
        let (expression, element) =
            subject.pointee(&holder).filter(|(_, element)| matches!(element.kind, Kind::Scalar(_)))?;
        let clash = clash(basic, element);
        // Old Fortran declares a dummy argument of any type as an array of one type.
        let is_evidence = !(holder.is_fortran && holder.is_parameter) && mentions(subject.statement(), &basic.name);
        let array = InArray { from_start, bytes, is_direct: true, is_fortran: holder.is_fortran };
        let severity = clash.filter(|_| is_evidence).and_then(|clash| in_array(subject, clash, array));
        let what = format!("`{expression}`, which holds {}", element.name);
        Some(severity.map(|severity| (Mismatch { severity, what }, holder.clone())))
    };
    subject.holders().filter_map(verdict).collect::<Option<Vec<_>>>()?.into_iter().next()
}

pub(super) fn finding(subject: &Subject) -> Option<Finding> {
    let basic = subject.sighting.basic.as_ref().filter(|basic| basic.size > 1)?;
    let (Mismatch { severity, what }, holder) = match by_variable(subject, basic) {
        Some(mismatch) => (mismatch, None),
        // A variable that agrees outweighs a pointer that does not.
        None if subject.variable.is_some() => return None,
        None => by_pointer(subject, basic).map(|(mismatch, holder)| (mismatch, Some(holder)))?,
    };
    let message = format!("{} uses {} for {what}", subject.procedure(), basic.name);
    let label = format!("`{}` is taken as {}, of {} bytes each", subject.sighting.argument, basic.name, basic.size);
    let mut finding = EXPLANATION.about(subject, severity, message, label);
    if let Some(holder) = holder.filter(|holder| holder.declared.line.is_some()) {
        finding.places.truncate(1);
        finding.places.push(declaration(&holder, holder.layout.as_ref()?.name.clone()));
    }
    finding.notes.extend(subject.pointer_hint());
    Some(finding)
}
