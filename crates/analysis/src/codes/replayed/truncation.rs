use finding::counted;
use model::replay::Party;

use super::{Explanation, Wording, envelope};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "truncation",
    title: "a message is longer than its receive",
    text: "\
A receive's count is the most that it can take. A longer message is an error, which by default ends the job.

    if (rank == 0) MPI_Send(values, 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(values, 3, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

Make the counts agree, or ask for the size with `MPI_Probe` and `MPI_Get_count`. If they look right, the
receive may have taken another message than was meant: compare the tags.",
};

pub(super) fn wording(scene: &Scene, receiver: &Party, sender: &Party, sent: u64, room: u64) -> Wording {
    let (sent, room) = (counted(sent, "byte"), counted(room, "byte"));
    let message = format!("rank {} has room for {room}, and rank {} sends {sent}", receiver.rank, sender.rank);
    let labels =
        [format!("room for {room} {}", envelope(scene, receiver)), format!("sends {}", envelope(scene, sender))];
    Wording::new(EXPLANATION, message, labels)
}
