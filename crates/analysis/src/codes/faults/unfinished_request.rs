use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "unfinished-request",
    title: "a nonblocking operation is never completed",
    text: "\
Every request must be completed by a wait or a successful test, or be freed, before `MPI_Finalize`. Until then
a receive's data may not have arrived and a send's buffer is in use, and each such request holds memory.

    MPI_Irecv(&values[0], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    MPI_Isend(&values[1], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);     /* overwrites the first handle */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

Keep each request in a variable of its own, and check the count that `MPI_Waitall` is given. Cancel a receive
that is no longer needed, and then wait for it.",
};
