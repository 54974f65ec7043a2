use std::ops::Range;

use finding::counted;
use model::Rank;
use model::replay::Party;
use record::log::Action;

use super::{Explanation, Wording, procedure};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "window-bounds",
    title: "a one-sided access lies outside its target's window",
    text: "\
The target's displacement, times the target's displacement unit, plus the data's extent must stay within the size
that the target gave. Few libraries check, so the access reads or overwrites other memory.

    MPI_Win_create(values, 4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(&count, 1, MPI_INT, 1, 4, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

The size is in bytes and the displacement in units: mixing the two up is the usual cause.
In a dynamic window the displacement is an address, which must lie in memory that the target has attached.",
};

pub(super) fn unattached(scene: &Scene, origin: &Party, owner: Rank, range: &Range<i64>) -> Wording {
    let (called, bytes) = (procedure(scene, origin), counted(range.end.abs_diff(range.start), "byte"));
    let message =
        format!("{called} on rank {} touches memory that rank {owner} has not attached to the window", origin.rank);
    Wording::new(EXPLANATION, message, [format!("{bytes} at the address {:#x}", range.start)])
}

pub(super) fn wording(
    scene: &Scene,
    origin: &Party,
    owner: Rank,
    range: &Range<i64>,
    bytes: u64,
    unit: u32,
) -> Wording {
    let displacement = if let Action::Access(access) = origin.action() { access.displacement } else { 0 };
    let touched = format!("bytes {} to {}", range.start, range.end - 1);
    let message = format!(
        "{} on rank {} touches {touched} of a window that has {} on rank {owner}",
        procedure(scene, origin),
        origin.rank,
        counted(bytes, "byte")
    );
    Wording::new(
        EXPLANATION,
        message,
        [format!("displacement {displacement}, in units of {}", counted(unit.into(), "byte"))],
    )
}
