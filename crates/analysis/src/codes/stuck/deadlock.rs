use model::{Need, Rank};
use record::OperationKind;

use super::{Case, Wording, is_lock};
use crate::codes::Explanation;
use crate::scene::words;

pub const EXPLANATION: Explanation = Explanation {
    code: "deadlock",
    title: "ranks wait for each other",
    text: "\
Each of these ranks waits for a call that another of them would make only after its own wait has ended.

    MPI_Recv(in, n, MPI_DOUBLE, peer, 0, comm, MPI_STATUS_IGNORE);    /* on both ranks */
    MPI_Send(out, n, MPI_DOUBLE, peer, 0, comm);

Use `MPI_Sendrecv`, or post the receives with `MPI_Irecv` before any wait. If the report shows a near miss,
the message exists, and its tag, rank or communicator is wrong. Collectives on several communicators must come
in the same order on all ranks.

A deadlock is *proven* if no rank on the cycle could go on even if every send were buffered and every
collective returned as early as its data allows, and none has another thread that may call MPI. If that holds
for all ranks, mpiscope ends the job. Without a proof it waits for `--stall` and only warns.",
};

/// Steps of a cycle that are spelled out.
const LONGEST_CYCLE: usize = 6;

pub(super) fn wording(case: &Case) -> Wording {
    let core = &case.stuck.core;
    let message = format!(
        "{} for {}",
        words::subject(core, "waits", "wait"),
        if core.len() == 1 { "itself" } else { "each other" }
    );
    let next = match case.reasons.first().map(|group| group[0]) {
        Some(first) if is_lock(first) => "release the lock before waiting for other ranks, and take locks in one order",
        Some(first) if first.operation.kind == OperationKind::Collective => {
            "make all ranks call these collectives, and in the same order"
        }
        _ => "let one of these ranks make the call that the next one waits for, before it waits itself",
    }
    .into();
    Wording { explanation: EXPLANATION, message, next }
}

/// Follows the waits until they come back, if that takes more than two ranks.
pub(super) fn cycle(case: &Case) -> Option<String> {
    let (scene, core) = (case.scene, &case.stuck.core);
    let next = |&rank: &Rank| {
        let needs = case
            .stuck
            .reasons(scene.model, rank)
            .into_iter()
            .filter_map(|index| scene.model.prospect(rank, index).possible);
        let is_next = |other: &Rank| *other != rank && core.binary_search(other).is_ok();
        needs.into_iter().find_map(|need: Need| scene.model.ranks(&need).iter().copied().find(is_next))
    };
    let mut seen = rustc_hash::FxHashSet::default();
    let start = std::iter::successors(core.first().copied(), next).find(|&rank| !seen.insert(rank))?;
    let cycle: Vec<Rank> =
        std::iter::successors(Some(start), |rank| next(rank).filter(|&rank| rank != start)).collect();
    let mut steps: Vec<String> = cycle.iter().take(LONGEST_CYCLE).map(Rank::to_string).collect();
    steps.extend((cycle.len() > LONGEST_CYCLE).then(|| "...".into()));
    (cycle.len() > 2).then(|| format!("each waits for the next: rank {} -> {start}", steps.join(" -> ")))
}
