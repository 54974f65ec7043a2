use model::Reading;
use record::OperationKind;

use super::{Case, Wording};
use crate::codes::Explanation;
use crate::scene::{Pending, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "unsafe-order",
    title: "ranks wait for each other in sends that only buffering could release",
    text: "\
`MPI_Send` may return at once if the library buffers the message, or wait until the receive is posted. Libraries
buffer small messages only, so such a program passes its tests and hangs on real data.

    MPI_Send(out, n, MPI_DOUBLE, right, 0, comm);                     /* on every rank of a ring */
    MPI_Recv(in, n, MPI_DOUBLE, left, 0, comm, MPI_STATUS_IGNORE);

Use `MPI_Sendrecv`, or post the receive with `MPI_Irecv` before the send. Raising the library's eager limit
only moves the size at which it hangs.

This is an error, but a library with more buffers could go on. So it is not proven, and the job is ended only
under `--on-hang kill`.",
};

pub(super) fn wording(case: &Case) -> Option<Wording> {
    let is_send = |group: &Vec<Pending>| group[0].operation.kind == OperationKind::Send;
    (case.stuck.reading == Reading::Possible && case.reasons.iter().any(is_send)).then(|| {
        let core = &case.stuck.core;
        let whom = if core.len() == 1 { "itself" } else { "each other" };
        let message =
            format!("{} for {whom}, in sends that the library does not buffer", words::subject(core, "waits", "wait"));
        Wording {
            explanation: EXPLANATION,
            message,
            next: "use MPI_Sendrecv, or post the receive with MPI_Irecv before the send".into(),
        }
    })
}
