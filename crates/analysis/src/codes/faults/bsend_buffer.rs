use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "bsend-buffer",
    title: "a buffered send has no buffer, or too small a one",
    text: "\
`MPI_Bsend` copies its message into the buffer that the program has given to `MPI_Buffer_attach`. That must hold
all messages that are under way, each with `MPI_BSEND_OVERHEAD` bytes more. Some libraries send a small
message without it, which hides the mistake.

    if (rank == 0) MPI_Bsend(values, 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(values, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

Size the buffer with `MPI_Pack_size`, or use `MPI_Isend`, which needs none.",
};
