use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "buffer-modified",
    title: "a buffer is changed while MPI is sending it",
    text: "\
The buffer of a nonblocking send belongs to MPI until a wait or test has completed it, and that of a put or an
accumulate until the next fence, flush or unlock. Libraries copy a small message at once, so the mistake shows
only with larger ones, as wrong data at the receiver.

    MPI_Isend(&count, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    count = 0;
    MPI_Recv(values, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

Wait before refilling the buffer, or alternate between two. A variable whose scope has ended and a Fortran
temporary for an array section change in the same way. mpiscope compares checksums: of every buffer in a call
site's first rounds and of some after that, and of 2 MiB spread over a larger one.",
};
