use model::replay::Party;

use super::{Explanation, Wording, envelope};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "ready-send",
    title: "a ready send may start before its receive is posted",
    text: "\
`MPI_Rsend` and `MPI_Irsend` promise that the receive is already posted. Nothing in this program tells the sender
so. Most libraries treat a ready send as a standard one; those that trust the promise lose the message.

    if (rank == 0) MPI_Rsend(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&count, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

Use `MPI_Send`, or post the receive with `MPI_Irecv` and then tell the sender by a message or a barrier.",
};

pub(super) fn wording(scene: &Scene, sender: &Party, receiver: &Party) -> Wording {
    let message = format!(
        "rank {} makes a ready send with no word that rank {} has posted the receive",
        sender.rank, receiver.rank
    );
    Wording::new(
        EXPLANATION,
        message,
        [format!("ready send {}", envelope(scene, sender)), "may be posted later".into()],
    )
}
