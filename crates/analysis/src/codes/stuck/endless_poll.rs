use model::Rank;

use super::{Case, Wording};
use crate::codes::Explanation;
use crate::scene::words;

pub const EXPLANATION: Explanation = Explanation {
    code: "endless-poll",
    title: "a rank keeps testing for something that no rank is going to send",
    text: "\
A rank calls `MPI_Test`, `MPI_Iprobe` or one of their kin in a loop, and every rank that could satisfy it is
itself waiting. The job looks busy, and gets nowhere.

    while (!arrived)
        MPI_Iprobe(0, STOP, comm, &arrived, MPI_STATUS_IGNORE);       /* rank 0 forgot this worker */

The loop may have another way out, such as a deadline. So this is never proven: it is a warning after
`--stall`, it is withdrawn if the job moves on, and the job is ended only under `--on-hang kill`.",
};

pub(super) fn wording(case: &Case) -> Option<Wording> {
    let pollers: Vec<Rank> = case.stuck.core.iter().copied().filter(|&rank| case.is_polling(rank)).collect();
    pollers.first()?;
    let polled = format!("{} polled for {}", words::subject(&pollers, "has", "have"), case.scene.waited(&pollers));
    let message = format!("{polled} for something that no rank is in a position to provide");
    Some(Wording {
        explanation: EXPLANATION,
        message,
        next: "find the send or the collective call that should end the loop".into(),
    })
}
