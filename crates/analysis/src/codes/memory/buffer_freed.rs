use finding::{Finding, Severity};
use record::memory::{Release, Usage};

use super::subject::{Subject, mentions};
use crate::codes::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "buffer-freed",
    title: "memory was freed while MPI still had it",
    text: "\
A nonblocking call's buffer belongs to MPI until a wait or a test completes the request, and a window's memory until
`MPI_Win_free`. This one was freed or reallocated before that, or the function whose variable it was returned.
Small messages are often copied at once, so such a program passes its tests and fails on larger inputs.

    double *packed = calloc(1, sizeof(double));
    MPI_Isend(packed, 1, MPI_DOUBLE, peer, 0, comm, &request);
    free(packed);
    MPI_Recv(in, 1, MPI_DOUBLE, peer, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

A Fortran compiler does this for a section that is not contiguous, such as `field(1, :)`: it passes a copy, and frees
it when the call returns. Pack it into an array that lives until the wait, or describe it by `MPI_Type_vector`. In
C++, look for a `std::vector` that grows or goes out of scope.

For a window, and for the buffer of buffered sends, this is a warning, as no access may follow.",
};

pub(super) fn finding(subject: &Subject) -> Option<Finding> {
    let (sighting, procedure) = (subject.sighting, subject.procedure());
    let loss = sighting.loss.as_ref()?;
    let (severity, what, until) = match sighting.usage {
        Usage::Exposed if procedure.contains("Buffer") => {
            (Severity::Warning, format!("the buffer of {procedure}"), "it was detached")
        }
        Usage::Exposed => {
            (Severity::Warning, format!("the memory of a window from {procedure}"), "the window was freed")
        }
        _ => (Severity::Error, format!("the buffer of {procedure}"), "the operation had completed"),
    };
    let verb = if loss.release == Release::Reallocated { "reallocated" } else { "freed" };
    let message = match loss.release {
        Release::Returned => {
            let function = subject.frame_owner().unwrap_or("a function".into());
            let variable = subject.variable.as_ref().filter(|variable| subject.is_surely(variable));
            let name = variable.map_or("a variable".into(), |variable| format!("the variable `{}`", variable.name));
            format!("{what} is {name} of {function}, which returned before {until}")
        }
        _ => format!("{what} was {verb} before {until}"),
    };
    let mut finding = EXPLANATION.about(
        subject,
        severity,
        message,
        format!("MPI keeps using `{}` after this call", sighting.argument),
    );
    let release = subject.scene.frames_place(&subject.process.code.modules, &loss.path, format!("{verb} here"));
    let line = |place: &finding::Place| place.path.first().and_then(|line| Some((line.file.clone()?, line.line?)));
    let is_explicit =
        ["free", "realloc", "delete", "deallocate"].iter().any(|word| mentions(subject.statement(), word));
    if !is_explicit && line(&release).is_some() && line(&release) == line(&finding.places[0]) {
        finding.places.truncate(1);
        finding
            .notes
            .push("the call got a temporary copy, which the compiler frees as soon as the statement ends".into());
    } else if !release.path.is_empty() {
        finding.places.insert(1, release);
    }
    Some(finding)
}
