use model::replay::{Clash, Party};

use super::{Explanation, Wording, envelope};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "type-mismatch",
    title: "data is received as another type than it was sent as",
    text: "\
MPI does not convert between types. The bits arrive as they are, and are read as something else.

    if (rank == 0) MPI_Send(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&share, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

What must agree is the sequence of basic types, however the datatypes are built. A message may be shorter than
its receive, and `MPI_PACKED` matches anything. If the types look right, the receive may have taken another
message than was meant: compare the tags.

Types with the same bits, such as `MPI_INT` and `MPI_INTEGER`, or any type against `MPI_BYTE`, break the
standard too. They work between machines of one kind, so they get a warning.",
};

pub(super) fn wording(scene: &Scene, receiver: &Party, sender: &Party, clash: &Clash) -> Option<Wording> {
    let Clash::Types { sent, expected } = clash else { return None };
    let message = format!(
        "rank {} receives as {} what rank {} sends as {}",
        receiver.rank, expected.name, sender.rank, sent.name
    );
    let label = |verb, name: &str, party| format!("{verb} {name} {}", envelope(scene, party)).trim_end().to_owned();
    let labels = [label("expects", &expected.name, receiver), label("sends", &sent.name, sender)];
    Some(Wording { is_mild: clash.is_harmless(), ..Wording::new(EXPLANATION, message, labels) })
}
