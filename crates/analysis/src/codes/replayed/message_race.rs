use model::replay::{Clash, Party, Risk};

use super::{Explanation, Wording, envelope};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "message-race",
    title: "a wildcard could have taken another message, and that would matter",
    text: "\
A receive or probe from `MPI_ANY_SOURCE` takes whichever message comes first. That is fine for a manager that
looks at the status. mpiscope warns only if the other match would leave a later receive without its message, would
not fit the buffer, or could not be told apart because the status is ignored.

    if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int i = 0; i < 2 && rank == 0; i++)
        MPI_Recv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

Name the source, give each kind of message its own tag, or read `status.MPI_SOURCE`. If the order cannot matter,
because the data says who sent it, suppress the finding.

The prediction assumes that the program would make the same calls after the other match, so it is a warning. It is
an error once a run has hung that way.",
};

pub(super) fn wording(scene: &Scene, risk: &Risk, [wildcard, taken, rival, later]: [&Party; 4]) -> Wording {
    let outcome = match risk {
        Risk::Deadlock => "a later receive would then wait for ever".into(),
        Risk::Lost => "a later receive needed the first, and hangs".into(),
        Risk::Mismatch(Clash::Sizes { sent, expected }) => format!("its {sent} bytes would not fit in {expected}"),
        Risk::Mismatch(Clash::Types { sent, expected }) => {
            format!("its {} would be read as {}", sent.name, expected.name)
        }
        Risk::UnknownSender => "the program cannot tell, since it ignores the status".into(),
    };
    let message = format!(
        "rank {} took rank {}'s message, and could have taken rank {}'s: {outcome}",
        wildcard.rank, taken.rank, rival.rank
    );
    let stranded = match risk {
        Risk::Deadlock => Some(taken.rank),
        Risk::Lost => Some(rival.rank),
        _ => None,
    };
    let mut labels = vec![
        envelope(scene, wildcard),
        format!("{}: taken", envelope(scene, taken)),
        format!("{}: could have come first", envelope(scene, rival)),
    ];
    labels.extend(stranded.map(|rank| format!("{}: cannot take rank {rank}'s instead", envelope(scene, later))));
    Wording::new(EXPLANATION, message, labels)
}
