use std::ops::Range;

use model::Rank;
use model::replay::{Party, operations_differ};
use record::log::{Action, Effect, Epoch};

use super::{Explanation, Wording, procedure};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "rma-conflict",
    title: "two accesses to the same bytes of a window have nothing between them",
    text: "\
Accesses in one epoch take effect in any order, or at once, even if one rank makes both. If they overlap and one
writes, the result is undefined. So it is if one of them is a rank's own buffer that lies in its window.

    MPI_Win_create(values, 4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

Put a fence or a flush between them, take an exclusive lock, or use `MPI_Accumulate` and its kin, which are atomic
for one basic type and one operation. Different operations get a warning. So do ranks that hold shared locks, since
one may have waited for the other by reading its own memory.

`mpiscope races` also sees a rank's loads and stores of its own window. Move them out of the epoch in which others
reach those bytes, or put them under `MPI_Win_lock` on the rank itself.",
};

pub(super) fn wording(scene: &Scene, parties: [&Party; 2], owner: Rank, range: &Range<i64>) -> Wording {
    let label = |party: &Party| match party.action() {
        Action::Access(access) => {
            let verb = match access.effect {
                Effect::Read | Effect::Accumulate { operation: 0, .. } => "reads",
                Effect::Write => "writes",
                Effect::Accumulate { .. } => "updates",
            };
            format!("{verb} them{}", if access.epoch == Epoch::Local { ", as its own buffer" } else { "" })
        }
        Action::Direct(access) => format!("{} them", if access.effect == Effect::Read { "reads" } else { "writes" }),
        _ => String::new(),
    };
    let name = |party: &Party| match party.action() {
        Action::Direct(access) if access.effect == Effect::Read => "a load",
        Action::Direct(_) => "a store",
        _ => procedure(scene, party),
    };
    let [one, other] = parties.map(|party| format!("{} on rank {}", name(party), party.rank));
    let message = format!(
        "{one} and {other} touch bytes {} to {} of rank {owner}'s window, in no order",
        range.start,
        range.end - 1
    );
    let mut wording = Wording::new(EXPLANATION, message, parties.map(label));
    if let [Action::Access(one), Action::Access(other)] = parties.map(Party::action)
        && operations_differ(one.effect, other.effect)
    {
        wording.notes.push(
            "their operations differ, so the result depends on their order, and MPI need not make them atomic".into(),
        );
    }
    wording
}
