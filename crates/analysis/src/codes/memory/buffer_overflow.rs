use finding::{Finding, Severity, counted};
use record::memory::{Home, Spot, Usage};

use super::layout::{clash, first_clash, part_at};
use super::subject::Subject;
use crate::codes::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "buffer-overflow",
    title: "a buffer is larger than its variable or heap block",
    text: "\
The count and the datatype describe more memory than there is at that address. MPI then reads or overwrites
whatever lies behind it, and the job goes wrong later and elsewhere, if at all.

    double *sums = malloc(ranks * sizeof(double));
    MPI_Gather(out, 2, MPI_DOUBLE, sums, 2, MPI_DOUBLE, 0, comm);  /* needs 2 * ranks */

Common causes are a count in bytes, a receive buffer with room for one rank's part instead of all, and
`&pointer` in place of `pointer`.

It is an error where the memory is read or written. A receive that only offers too much room, and a window that
is only lent too much, get a warning: they go wrong once a message is that long, or an access that far.

Sizes come from the allocator, from debug information, and for static variables from the symbol table.",
};

/// What a buffer runs out of.
struct Bound {
    name: String,
    /// From the buffer's start.
    room: u64,
    is_whole: bool,
    /// What lies behind it, if that is known.
    next: Option<String>,
}

fn of_variable(subject: &Subject) -> Option<Bound> {
    let (variable, extent) = (subject.variable.as_ref()?, subject.sighting.extent);
    let room = variable.size.checked_sub(variable.offset).filter(|&room| extent.exceeds(room))?;
    // Whatever shares the slot ends before the next variable.
    let meets_next = variable.room.is_some_and(|room| extent.exceeds(room.saturating_sub(variable.offset)));
    let name = || format!("`{}`", variable.name);
    (meets_next || subject.is_surely(variable)).then(|| Bound {
        name: name(),
        room,
        is_whole: variable.offset == 0,
        next: None,
    })
}

/// A member may be followed by others of its type, but not by those of another.
fn of_member(subject: &Subject) -> Option<Bound> {
    let (variable, extent) = (subject.variable.as_ref()?, subject.sighting.extent);
    let basic = subject.sighting.basic.as_ref().filter(|_| !extent.has_gaps && extent.joined == 0)?;
    let range = variable.offset..variable.offset.checked_add(extent.bytes)?;
    let part = part_at(variable, range.start).filter(|part| clash(basic, part.layout).is_none())?;
    let is_number = matches!(part.layout.kind, symbols::Kind::Scalar(_)) && part.layout.size > Some(1);
    // Whole records may travel as so many words.
    let is_records =
        |record: &std::ops::Range<u64>| record.start == range.start && extent.bytes % (record.end - record.start) == 0;
    if !is_number || part.is_repeated && !subject.is_direct(variable) || part.records.iter().any(is_records) {
        return None;
    }
    let next = part_at(variable, first_clash(basic, variable.layout.as_ref()?, 0, &range)?)?;
    subject.is_surely(variable).then(|| Bound {
        name: format!("`{}`", part.expression),
        room: next.start.saturating_sub(range.start),
        is_whole: false,
        next: Some(format!("`{}`, which is {}", next.expression, next.layout.name)),
    })
}

fn bound(subject: &Subject) -> Option<Bound> {
    let within = |name, room, is_whole| {
        subject.sighting.extent.exceeds(room).then_some(Bound { name, room, is_whole, next: None })
    };
    match subject.sighting.home {
        Home::Block { size, offset, .. } => within("its heap block".into(), size.checked_sub(offset)?, offset == 0),
        Home::Variable(spot) => of_variable(subject).or_else(|| of_member(subject)).or_else(|| {
            let Spot::Stack(spot) = spot else { return None };
            let function = subject.frame_owner().unwrap_or("its function".into());
            within(format!("the stack frame of {function}"), spot.from_cfa.unsigned_abs(), false)
        }),
        Home::Unknown => None,
    }
}

pub(super) fn finding(subject: &Subject) -> Option<Finding> {
    let (sighting, procedure) = (subject.sighting, subject.procedure());
    let bytes = counted(sighting.extent.bytes, "byte");
    let label = format!("`{}` spans {bytes}", sighting.argument);
    let Bound { name, room, is_whole, next } = bound(subject)?;
    let (severity, deed) = match sighting.usage {
        Usage::Read => (Severity::Error, format!("reads {bytes} from")),
        Usage::Written => (Severity::Error, format!("writes {bytes} to")),
        Usage::Room => (Severity::Warning, format!("may write {bytes} to")),
        Usage::Exposed => (Severity::Warning, format!("is lent {bytes} of")),
    };
    let message = match next {
        Some(next) => format!("{procedure} {deed} {name}, and after {room} runs into {next}"),
        None if is_whole => format!("{procedure} {deed} {name}, which has only {room}"),
        None => format!("{procedure} {deed} {name}, which has only {room} left from that address on"),
    };
    let mut finding = EXPLANATION.about(subject, severity, message, label);
    finding.notes.extend(subject.pointer_hint());
    Some(finding)
}
