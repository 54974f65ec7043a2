use model::Rank;
use model::replay::Party;
use record::log::Action;

use super::{Explanation, Wording, envelope, scope_name};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "potential-deadlock",
    title: "this run got past a deadlock only because its library was lenient",
    text: "\
A standard send may wait until its receive is posted, and a collective call until all members have made it. This
library buffered the message, or let the collective return early. Another MPI, another transport or a larger
message will hang here.

    MPI_Send(&count, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Recv(&count, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

Use `MPI_Sendrecv`, or post the receive with `MPI_Irecv` before the send. Make collective calls in the same order
on all ranks, and do not let a message cross one unless its receive is posted before.

mpiscope replays the run without buffering. If a rank on the cycle has used `MPI_ANY_SOURCE`, a test or a wait
for any before, the program might take another way in such a library, and this is only a warning.",
};

/// Of a cycle, this many ranks get a place.
const SHOWN: usize = 4;

pub(super) fn wording(scene: &Scene, cycle: &[Party], is_sure: bool) -> Wording {
    let ranks: Vec<Rank> = cycle.iter().map(|party| party.rank).collect();
    let label = |(party, next): (&Party, &Party)| match *party.action() {
        Action::Send { .. } => format!("send {}: may wait for its receive", envelope(scene, party)),
        Action::Collective { scope, .. } => {
            format!("on {}: may wait for rank {}", scope_name(scene, party, scope), next.rank)
        }
        _ => format!("waits for a message {}", envelope(scene, party)),
    };
    let labels: Vec<String> = cycle.iter().zip(cycle.iter().cycle().skip(1)).take(SHOWN).map(label).collect();
    let whom = if ranks.len() == 1 { "itself" } else { "each other" };
    let cause = if matches!(cycle[0].action(), Action::Send { .. }) {
        "another MPI or a larger message"
    } else {
        "another MPI"
    };
    let message = format!(
        "{cause} {} hang here: {} would wait for {whom}",
        if is_sure { "will" } else { "may" },
        words::ranks(&ranks)
    );
    let notes = (!is_sure)
        .then(|| "this assumes that earlier wildcards and tests come out as they did".into())
        .into_iter()
        .collect();
    Wording { notes, ..Wording::new(EXPLANATION, message, labels) }
}
