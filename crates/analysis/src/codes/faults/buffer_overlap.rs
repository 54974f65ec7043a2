use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "buffer-overlap",
    title: "two buffers overlap, and MPI writes one of them",
    text: "\
Memory that MPI writes must be no part of another buffer of the same call, or of any operation that is still in
progress. Otherwise the result depends on the library and on timing. Derived datatypes are compared byte by
byte, so the columns of a matrix do not overlap.

    MPI_Irecv(&values[0], 3, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&values[2], 2, MPI_INT, peer, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

A receive holds all of its buffer, even if the message is shorter. A one-sided call holds its buffers until the
next fence, flush or unlock. For one buffer in both roles, use `MPI_IN_PLACE` or `MPI_Sendrecv_replace`.",
};
